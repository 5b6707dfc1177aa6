//! Turns a pass's sums of indices into addresses and guards.
//!
//! Each sum is worked out once for a thread. Its elements differ from that by constants, so most
//! guards are decided on the host, and the rest take one comparison.

use super::arrangement::ThreadIndex;
use super::linear::{IMAGE, Label, Lengths, Linear, ONE, PART};
use super::pass::Pass;
use super::port::{Bound, MemoryView};
use super::stages::LineElement;
use super::sums::Sweep;
use crate::codegen::{
    Cells, ComplexValue, Dynamic, Kernel, Predicate, PtxFloat, Shared, Space, Streamable, Value,
    Writable,
};
use crate::kernels::Divisor;

/// A thread's value of each index. Along the line, that is its first element's.
#[derive(Clone)]
pub(super) struct Position<'k> {
    k: Kernel<'k>,
    along: Label,
    indices: Vec<(Label, Value<'k, u32>)>,
    lengths: Lengths,
    /// False in threads beyond the last line. They redo that line, so that they need no guard
    /// until the write.
    pub has_line: Predicate<'k>,
}

/// Renumbers `len` lines, so that half of each block's count up from the first and the others down
/// from the last. Also returns whether the two have yet to meet.
fn from_both_ends(index: Value<u32>, len: u32, lines: u32) -> (Predicate, Value<u32>) {
    let counts_up = (index % lines).is_below(lines / 2);
    let distance = (index / lines).mul_add(lines / 2, index % (lines / 2));
    let exists = distance.is_below(counts_up.select(index.with(len.div_ceil(2)), len / 2));
    let distance = distance.min(len - 1);
    (exists, counts_up.select(distance, index.with(len - 1) - distance))
}

impl<'k> Position<'k> {
    /// `thread_index.thread` is below `span`.
    pub fn new(
        k: Kernel<'k>,
        pass: &Pass,
        [block, line_count]: [Value<'k, u32>; 2],
        thread_index: ThreadIndex<Value<'k, u32>>,
        span: usize,
    ) -> Self {
        let (mut rest, mut has_line) =
            (block.mul_add(pass.design.lines as u32, thread_index.line), k.always());
        if pass.design.lines > 1 {
            (has_line, rest) = (rest.is_below(line_count), rest.min(line_count - 1));
        }
        let mut indices = vec![(pass.along, thread_index.thread)];
        for (at, (&(label, len), numbered)) in
            pass.across.iter().zip(pass.numbered_lengths()).enumerate()
        {
            let (mut index, is_inner) = (rest, at + 1 < pass.across.len());
            let open = pass.open_lengths[at].filter(|_| is_inner);
            if let Some(open) = open {
                index = Divisor::reserved(k, open.numbered).take(&mut rest);
            } else if is_inner {
                (index, rest) = (rest % numbered as u32, rest / numbered as u32);
            }
            if at == 0 && pass.pairs_lines {
                let (exists, paired) = from_both_ends(index, len as u32, pass.design.lines as u32);
                (has_line, index) = (has_line & exists, paired);
            } else if numbered > len || (at == 0 && open.is_some()) {
                let len = k.count(len, open.map(|it| it.len));
                (has_line, index) = (has_line & index.is_below(len), index.min(len - 1));
            }
            indices.push((label, index));
        }
        let lengths = pass.across.iter().copied().chain([(pass.along, span)]).collect();
        Self { k, along: pass.along, indices, lengths, has_line }
    }

    /// The position in a phase of `whole`. Threads beyond the block's last image redo that.
    pub fn in_phase(
        k: Kernel<'k>,
        [whole, phase]: [&Pass; 2],
        [block, image_count]: [Value<'k, u32>; 2],
        thread_index: ThreadIndex<Value<'k, u32>>,
        span: usize,
    ) -> Self {
        let (mut indices, mut rest) = (vec![(phase.along, thread_index.thread)], thread_index.line);
        let (mut line, thread) = (k.constant(0), k.constant(0));
        for (at, &(label, len)) in phase.across.iter().enumerate() {
            let mut index = rest;
            if at + 1 < phase.across.len() {
                (index, rest) = (rest % len as u32, rest / len as u32);
            }
            match label {
                IMAGE => line = index,
                _ => indices.push((label, index)),
            }
        }
        let mut position =
            Self::new(k, whole, [block, image_count], ThreadIndex { line, thread }, 1);
        if phase.along != IMAGE {
            indices.push((IMAGE, line.min(image_count - 1 - block * whole.design.lines as u32)));
        }
        position.indices.splice(..1, indices);
        position.lengths.extend(phase.across.iter().copied().chain([(phase.along, span)]));
        Self { along: phase.along, ..position }
    }

    /// In a phase, that of the line at the opposite frequencies of the same image, and that line's number in the block.
    pub fn mirrored(&self, phase: &Pass, mut line: Value<'k, u32>) -> (Self, Value<'k, u32>) {
        let (mut position, mut step) = (self.clone(), 1);
        for &(label, len) in phase.across.iter().filter(|it| it.0 != IMAGE) {
            let own = position.indices.iter_mut().find(|it| it.0 == label);
            let (_, index) = own.expect("it has each index");
            let opposite = (index.with(len as u32) - *index) % len as u32;
            line = (opposite - *index).mul_add(step, line);
            (*index, step) = (opposite, step * len as u32);
        }
        (position, line)
    }

    /// The position in one round of a sweep, where its index counts frames, or `is_hop`s. A line that has none of
    /// those redoes the last.
    pub fn in_round(&self, sweep: &Sweep, round: Value<'k, u32>, is_hop: bool) -> Self {
        let (k, [frames, run, hops]) = (self.k, sweep.open);
        let (most, open) =
            sweep.overlap.filter(|_| is_hop).map_or((sweep.frames, frames), |it| (it.hops, hops));
        let first =
            self.value(&Linear::of(sweep.label)) * k.count(sweep.run, run) - sweep.lead() as u32;
        let (index, count, mut position) = (first + round, k.count(most, open), self.clone());
        position.indices.retain(|&(label, _)| label != sweep.label);
        position.indices.push((sweep.label, index.min(count - 1)));
        position.lengths.insert(sweep.label, most);
        position.has_line = self.has_line & index.is_below(count);
        position
    }

    /// Whether all of a thread's elements are within a bound.
    pub fn is_within<F>(&self, bound: &Bound, line: &[LineElement<'k, F>]) -> Predicate<'k> {
        let (window, last) = (ExcessRange::new(self, bound), line.iter().map(|it| it.offset).max());
        window.admits(self, 0, 0) & window.admits(self, last.unwrap_or(0), 1)
    }

    /// The least and the greatest value that threads have for `sum`.
    pub fn range(&self, sum: &Linear) -> (isize, isize) {
        sum.range(&self.lengths)
    }

    /// What an element adds to its thread's value of `sum`.
    pub fn excess(&self, sum: &Linear, offset: usize) -> isize {
        sum.coefficient(self.along) * offset as isize
    }

    /// The thread's value of a sum that is known to fit.
    pub fn value(&self, sum: &Linear) -> Value<'k, u32> {
        let start = self.open_part(sum).cast::<u32>() + sum.origin as u32;
        self.indices.iter().fold(start, |total, &(label, index)| {
            index.mul_add(sum.coefficient(label) as u32, total)
        })
    }

    /// The thread's value of the terms of a sum that have parameters.
    fn open_part(&self, sum: &Linear) -> Value<'k, i64> {
        sum.open.iter().fold(self.k.constant(0), |total, &(label, by)| {
            let by = self.k.reserved::<i64>(by.word);
            match self.indices.iter().find(|&&(own, _)| own == label) {
                Some((_, index)) => index.cast::<i64>().mul_add(by, total),
                None if label == ONE => total + by,
                None => total,
            }
        })
    }

    /// Whether `sum` is `target` for the element at `offset`.
    pub fn is(&self, sum: &Linear, offset: usize, target: usize) -> Predicate<'k> {
        let ((least, greatest), needed) =
            (self.range(sum), target as isize - self.excess(sum, offset));
        match (least..=greatest).contains(&needed) {
            true => self.value(sum).equals(needed as u32),
            false => self.k.constant(false),
        }
    }
}

/// A [`Bound`] as the range in which an element's excess must lie.
struct ExcessRange<'k, 'a> {
    bound: &'a Bound,
    range: (isize, isize),
    first: Value<'k, i32>,
    end: Value<'k, i32>,
}

impl<'k, 'a> ExcessRange<'k, 'a> {
    fn new(position: &Position<'k>, bound: &'a Bound) -> Self {
        let start =
            position.k.constant(-bound.index.origin as i64) - position.open_part(&bound.index);
        let term = |total, &(label, index): &(Label, Value<'k, u32>)| match -bound
            .index
            .coefficient(label)
        {
            0 => total,
            coefficient => index.cast::<i64>().mul_add(coefficient as i64, total),
        };
        let first = position.indices.iter().fold(start, term);
        // An excess fits 31 bits, so clamping changes no comparison.
        let narrow =
            |edge: Value<'k, i64>| edge.max(i64::from(i32::MIN)).min(i64::from(i32::MAX)).cast();
        Self {
            bound,
            range: position.range(&bound.index),
            first: narrow(first),
            end: narrow(
                first
                    + bound
                        .open_len
                        .map_or(first.with(bound.len as i64), |it| position.k.reserved(it.word)),
            ),
        }
    }

    fn admits(&self, position: &Position<'k>, offset: usize, part: isize) -> Predicate<'k> {
        let (k, Bound { index, len, open_len }) = (position.k, self.bound);
        let excess = position.excess(index, offset) + part * index.coefficient(PART);
        let (least, greatest, len) = (
            self.range.0.saturating_add(excess),
            self.range.1.saturating_add(excess),
            *len as isize,
        );
        if greatest < 0 || (least >= len && open_len.is_none()) {
            return k.constant(false);
        }
        // Only padding lies further out, and far beyond either edge.
        let excess = excess.clamp((i32::MIN + 1) as isize, (i32::MAX - 1) as isize) as i32;
        let from_start = if least >= 0 { k.always() } else { self.first.is_below(excess + 1) };
        from_start & if greatest < len { k.always() } else { !self.end.is_below(excess + 1) }
    }
}

/// Which of a [`MemoryView`]'s elements exist for one thread, and how their parts lie.
pub(super) struct Reach<'k, 'a> {
    position: &'a Position<'k>,
    view: &'a MemoryView,
    windows: Vec<ExcessRange<'k, 'a>>,
    /// Scalars from an element's real part to its imaginary part, if it has one.
    gap: Option<isize>,
    /// Whether one access can move both parts.
    together: bool,
}

impl<'k, 'a> Reach<'k, 'a> {
    /// The view's address is `aligned` if it is to a complex number.
    pub fn new(position: &'a Position<'k>, view: &'a MemoryView, aligned: bool) -> Self {
        let can_fail = |bound: &&Bound| {
            let lengths = position.lengths.iter().map(|(&label, &len)| (label, len));
            let (least, greatest) = bound.index.range(&lengths.collect());
            let varies =
                [position.along, PART].iter().any(|&label| bound.index.coefficient(label) != 0);
            varies || least < 0 || greatest >= bound.len as isize
        };
        let windows = view
            .bounds
            .iter()
            .filter(can_fail)
            .map(|bound| ExcessRange::new(position, bound))
            .collect();
        let sums = || view.bounds.iter().map(|bound| &bound.index).chain([&view.offset]);
        let has_parts = sums().any(|sum| sum.coefficient(PART) != 0);
        let gap =
            if view.complex { Some(1) } else { has_parts.then(|| view.offset.coefficient(PART)) };
        let is_even = |sum: &Linear| {
            sum.origin % 2 == 0
                && sum.open.iter().all(|(_, by)| by.is_even)
                && sum
                    .terms
                    .iter()
                    .all(|(&label, &by)| if label == PART { by == 1 } else { by % 2 == 0 })
        };
        let keeps_pairs = |bound: &Bound| {
            bound.index.coefficient(PART) == 0
                || (is_even(&bound.index)
                    && bound.len.is_multiple_of(2)
                    && bound.open_len.is_none_or(|it| it.is_even))
        };
        let together = aligned
            && gap == Some(1)
            && is_even(&view.offset)
            && view.bounds.iter().all(keeps_pairs);
        Self { position, view, windows, gap, together }
    }

    pub fn parts(&self) -> usize {
        1 + usize::from(self.gap.is_some())
    }

    fn admissions(&self, offset: usize, part: usize) -> impl Iterator<Item = Predicate<'k>> {
        self.windows.iter().map(move |window| window.admits(self.position, offset, part as isize))
    }

    /// Whether this part of the element at `offset` is within the bounds.
    pub fn admits(&self, offset: usize, part: usize) -> Predicate<'k> {
        self.admissions(offset, part).fold(self.position.k.always(), |all, one| all & one)
    }
}

/// A [`MemoryView`]'s memory for one thread.
pub(super) struct ThreadView<'k, 'a, S> {
    pub reach: Reach<'k, 'a>,
    start: Cells<'k, S>,
}

impl<'k, 'a, S: Space> ThreadView<'k, 'a, S> {
    /// Takes the kernel's next address.
    pub fn new(position: &'a Position<'k>, view: &'a MemoryView, aligned: bool) -> Self {
        Self::starting_at(Cells::new(position.k.array(), view.primitive), position, view, aligned)
    }

    fn starting_at(
        array: Cells<'k, S>,
        position: &'a Position<'k>,
        view: &'a MemoryView,
        aligned: bool,
    ) -> Self {
        let mut array = array.offset(view.offset.origin);
        if !view.offset.open.is_empty() {
            array = array.far_step(position.open_part(&view.offset).cast(), 1);
        }
        let start = (position.indices.iter())
            .fold(array, |at, &(label, index)| at.step(index, view.offset.coefficient(label)));
        Self { reach: Reach::new(position, view, aligned), start }
    }

    pub fn streamed_if(self, condition: bool) -> Self
    where
        S: Streamable,
    {
        Self { start: if condition { self.start.streamed() } else { self.start }, ..self }
    }

    /// The accesses that an element takes, and the scalars in each.
    fn accesses(
        &self,
        offset: usize,
        exists: Predicate<'k>,
    ) -> (Vec<(Cells<'k, S>, Predicate<'k>)>, usize) {
        let reach @ &Reach { position, view, gap, together, .. } = &self.reach;
        let mut real = self.start.offset(position.excess(&view.offset, offset));
        if let Some((_, stride)) =
            view.offset.open.iter().find(|&&(label, _)| label == position.along)
        {
            real = real.far_step(position.k.reserved(stride.word), offset);
        }
        let access = |part: usize| {
            let guard = reach.admissions(offset, part).fold(exists, |all, one| all & one);
            (real.offset(part as isize * gap.unwrap_or(0)), guard)
        };
        let lanes = if together { 2 } else { 1 };
        ((0..reach.parts() / lanes).map(access).collect(), lanes)
    }

    pub fn prefetch<F>(&self, element: &LineElement<'k, F>) {
        self.accesses(element.offset, element.exists)
            .0
            .into_iter()
            .for_each(|(place, guard)| place.prefetch(guard));
    }

    /// The one or two parts that the view has.
    pub fn load_parts<F: PtxFloat>(&self, element: &LineElement<'k, F>) -> Vec<Value<'k, F>> {
        let (accesses, lanes) = self.accesses(element.offset, element.exists);
        accesses.into_iter().flat_map(|(place, guard)| place.floats().load(lanes, guard)).collect()
    }

    /// Like [`Self::load_parts`], for an array of any type.
    pub fn load_cells<F>(&self, element: &LineElement<'k, F>) -> Vec<Dynamic<'k>> {
        let (accesses, lanes) = self.accesses(element.offset, element.exists);
        accesses.into_iter().flat_map(|(place, guard)| place.load(lanes, guard)).collect()
    }

    pub fn load<F: PtxFloat>(&self, element: &LineElement<'k, F>) -> ComplexValue<'k, F> {
        let mut parts = self.load_parts(element);
        parts.push(element.value.real(0.0));
        ComplexValue::from_parts(&parts)
    }
}

impl<'k, 'a> ThreadView<'k, 'a, Shared> {
    pub fn on_chip(position: &'a Position<'k>, view: &'a MemoryView) -> Self {
        Self::starting_at(Cells::new(position.k.shared(), view.primitive), position, view, true)
    }
}

impl<'k, S: Writable> ThreadView<'k, '_, S> {
    fn store_with<'v, F, T: 'v>(
        &self,
        line: &[LineElement<'k, F>],
        parts: impl Iterator<Item = &'v [T]>,
        store: impl Fn(Cells<'k, S>, &[T], Predicate<'k>),
    ) {
        let &Position { k, has_line, .. } = self.reach.position;
        // In this order, the stores that share a cache line follow each other.
        let mut ordered = Vec::from_iter(line.iter().zip(parts));
        ordered.sort_by_key(|(element, _)| element.offset);
        k.when(has_line, || {
            k.each_when(ordered.iter().map(|it| (it.0.exists, it)).collect(), |(element, parts)| {
                let (accesses, lanes) = self.accesses(element.offset, k.always());
                for ((place, guard), parts) in accesses.into_iter().zip(parts.chunks(lanes)) {
                    store(place, parts, guard);
                }
            })
        });
    }

    pub fn store<F: PtxFloat>(&self, line: &[LineElement<'k, F>]) {
        let parts = Vec::from_iter(line.iter().flat_map(|element| element.value.parts()));
        self.store_with(line, parts.chunks(2), |place, parts, guard| {
            place.floats().store(parts, guard)
        });
    }

    /// Writes other values in the elements' places.
    pub fn store_cells<F>(&self, line: &[LineElement<'k, F>], parts: &[&[Dynamic<'k>]]) {
        self.store_with(line, parts.iter().copied(), Cells::store);
    }
}
