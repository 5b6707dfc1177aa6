//! Writes the kernel of a pass: the read, each operation in turn, and the write.

use super::access::{Position, ThreadView};
use super::linear::{IMAGE, PART};
use super::pass::{Caching, Pass};
use super::port::{Op, OperandPlace};
use super::sums::Sweep;
use super::writer::{Line, Writer, parts, with_parts};
use crate::codegen::{Input, Kernel, Output, Ptx, PtxFloat, Value, WARP};
use crate::engine::recipe::Buffer;

const CACHE_LINE_BYTES: usize = 128;

/// What the launch of a pass's kernel needs.
#[derive(Clone, Default)]
pub(crate) struct Needs {
    /// One for each of the kernel's addresses.
    pub buffers: Vec<Buffer>,
    pub shared_bytes: usize,
}

impl Pass {
    /// The kernel of a template with this many parameters. `alignment` is that of the caller's input and output, in
    /// bytes.
    pub fn emit(&self, parameters: usize, alignment: usize) -> (Ptx, Needs) {
        let mut needs = Needs::default();
        let ptx = Ptx::emit(format!("cuguard_pass_{}", self.requirements.len), |k| {
            k.reserve_parameters(parameters);
            (needs.buffers, needs.shared_bytes) = match self.requirements.element_bytes {
                16 => write::<f64>(k, self, alignment),
                _ => write::<f32>(k, self, alignment),
            }
        });
        (ptx, needs)
    }

    /// How many places along the reduced axis the threads' first elements take, if it ends in reductions.
    pub fn partial_results(&self) -> Option<usize> {
        let Some(Op::Map(work)) = self.ops.last() else { return None };
        let Some(OperandPlace::Array { view, .. }) = work.slots.last() else { return None };
        let (step, [len, radix]) =
            (view.bounds.first()?.index.coefficient(self.along), self.places(true));
        (step > 0).then(|| step as usize * self.design.threads.min(len / radix))
    }

    /// The length of a line after all its transforms or before them, and the radix of the butterflies
    /// in whose places it is.
    fn places(&self, is_transformed: bool) -> [usize; 2] {
        let (len, radices) = (self.requirements.len, &self.design.radices);
        match self.ops.iter().any(|op| matches!(op, Op::Rader(..))) {
            true => [len + 1, 1],
            false if is_transformed && self.requirements.transforms % 2 == 1 => {
                [len, radices[radices.len() - 1]]
            }
            false => [len, radices[0]],
        }
    }
}

fn write<F: PtxFloat>(k: Kernel, pass: &Pass, alignment: usize) -> (Vec<Buffer>, usize) {
    k.bound_launches(pass.geometry(1)[1], pass.design.blocks);
    let line_count = k.parameter();
    if pass.phases.is_empty() {
        let mut writer = Writer::<F>::new(k, pass, alignment, line_count);
        match pass.sweep() {
            Some(sweep) => write_sweep(&mut writer, &sweep),
            None => write_lines(&mut writer),
        }
        return (writer.buffers, writer.group.shared_bytes());
    }
    let (mut buffers, mut shared_bytes) = (Vec::new(), pass.image_bytes);
    for (at, phase) in pass.phases.iter().enumerate() {
        let caching =
            Caching { lookahead: if at == 0 { pass.caching.lookahead } else { 0 }, ..pass.caching };
        let mut phase = phase.clone();
        phase.caching = caching;
        let mut writer = Writer::<F>::new(k, &phase, alignment, line_count);
        // The exchanges use the memory of the images, which other threads may yet have to read.
        (writer.whole, writer.group.repeats) = (Some(pass), at > 0);
        writer.group.among(pass.design.threads);
        if at > 0 {
            k.barrier();
        }
        let busy = phase.geometry(1)[1].next_multiple_of(WARP);
        let takes_part = match writer.group.is_busy.filter(|_| !writer.group.exchanges()) {
            Some(is_busy) => is_busy & writer.position().has_line,
            // A barrier does not wait for warps that have ended.
            None if at + 1 == pass.phases.len() && busy < pass.design.threads => {
                k.thread()[0].is_below(busy as u32)
            }
            None => k.always(),
        };
        k.either::<u32>(takes_part, |takes_part| {
            takes_part.then(|| write_lines(&mut writer));
            Vec::new()
        });
        shared_bytes = shared_bytes.max(writer.group.shared_bytes());
        buffers.extend(writer.buffers);
    }
    (buffers, shared_bytes)
}

fn write_lines<F: PtxFloat>(writer: &mut Writer<F>) {
    let pass = writer.pass;
    let (position, line) = read_and_apply(writer, &pass.ops);
    match pass.write.buffer {
        Buffer::Nowhere => {}
        Buffer::Shared => {
            if writer.group.exchanges() {
                writer.k.barrier();
            }
            ThreadView::on_chip(&position, &pass.write).store(&line)
        }
        _ => {
            let output = writer.access::<Output>(&position, &pass.write);
            output.streamed_if(pass.caching.streams_writes).store(&line);
        }
    }
}

fn read_and_apply<'k, F: PtxFloat>(
    writer: &mut Writer<'k, '_, F>,
    ops: &[Op],
) -> (Position<'k>, Line<'k, F>) {
    let (pass, mut position) = (writer.pass, writer.position());
    let [len, radix] = pass.places(false);
    let mut places = writer.group.spread(len, radix);
    if let Some(whole) = writer.whole.filter(|_| pass.along == IMAGE) {
        let first =
            writer.k.block().mul_add(whole.design.lines as u32, writer.group.thread_index.thread);
        for place in &mut places {
            place.exists = place.exists & (first + place.offset as u32).is_below(writer.line_count);
        }
    }
    let mut line = writer.read(&position, &pass.read, places);
    // A closure that only reads the line must not queue behind what a later block wants.
    let only_reads = |op: &&Op| matches!(op, Op::Map(_)) && op.operations() == 0 && !op.reorders();
    let (read, ops) = ops.split_at(ops.iter().take(1).take_while(only_reads).count());
    line = read.iter().fold(line, |line, op| writer.apply(&position, op, line));
    prefetch(writer);
    for op in ops {
        line = writer.apply(&position, op, line);
        if matches!(op, Op::Transform(_) | Op::Rader(..))
            && pass.requirements.strided[0] != pass.requirements.strided[1]
        {
            position = writer.position();
        }
    }
    (position, line)
}

fn write_sweep<'k, F: PtxFloat>(writer: &mut Writer<'k, '_, F>, sweep: &Sweep) {
    let (k, pass) = (writer.k, writer.pass);
    let [before @ .., Op::Sum(_), after] = &pass.ops[..] else {
        unreachable!("only a closure follows a sweep")
    };
    let places @ [len, radix] = pass.places(true);
    writer.group.repeats = true;
    let mut zeros = writer.group.spread(len, radix);
    if before.iter().any(|op| matches!(op, Op::Unpack)) {
        zeros.push(writer.highest(zeros[0].value));
    }
    let sums = k.rounds(
        k.count(sweep.run, sweep.open[1]) + sweep.lead() as u32,
        parts(&zeros),
        |round, sums| {
            writer.round = Some(round);
            let (position, line) = read_and_apply(writer, before);
            let added =
                |(&sum, part): (&Value<'k, F>, _)| position.has_line.select(sum + part, sum);
            let sums = Vec::from_iter(sums.iter().zip(parts(&line)).map(added));
            let Some(overlap) = sweep.overlap else { return sums };

            let line = with_parts(line, &sums);
            let mut position = writer.position_of_line().in_round(sweep, round, true);
            position.has_line = position.has_line & !round.is_below(overlap.lead as u32);
            writer.apply(&position, after, line.clone());
            let is_packed = pass.write.offset.coefficient(PART) != 0;
            writer.group.moved_up(&line, places, overlap.hop << u8::from(!is_packed))
        },
    );
    if sweep.overlap.is_none() {
        let line = with_parts(zeros, &sums);
        writer.apply(&writer.position_of_line(), after, line);
    }
}

/// Asks for the lines that a later block or round will read, so that memory is busy while this one
/// computes.
fn prefetch<F: PtxFloat>(writer: &mut Writer<F>) {
    let (k, pass @ Pass { requirements, design, caching, .. }) = (writer.k, writer.pass);
    if caching.lookahead == 0 || pass.along == IMAGE {
        return;
    }
    // Neighbouring threads read one piece of memory, so they take turns to ask for it.
    let (radix, mut thread_index) = (design.radices[0], writer.group.thread_index);
    let (group, gap) =
        ((CACHE_LINE_BYTES / requirements.element_bytes).min(radix), requirements.len / radix);
    thread_index.thread = (k.thread()[0] % group as u32).mul_add(gap as u32, thread_index.thread);
    let span = design.threads + (group - 1) * gap;
    let of_block = |block| writer.position_in(block, thread_index, span);
    let later = match pass.sweep().zip(writer.round) {
        Some((sweep, round)) => of_block(k.block()).in_round(&sweep, round + 1, false),
        None => of_block((k.block() + caching.lookahead as u32).min(k.block_count() - 1)),
    };
    let read = Some(&pass.read).filter(|view| view.buffer != Buffer::Nowhere);
    for view in read.into_iter().chain(pass.ops.iter().flat_map(Op::sources)) {
        let input = writer.access::<Input>(&later, view);
        for elements in writer.group.places(0).chunks(radix) {
            (0..radix)
                .step_by(group)
                .for_each(|first| input.prefetch(&elements[first.min(radix - group)]));
        }
    }
}
