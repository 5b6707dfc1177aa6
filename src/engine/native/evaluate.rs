//! Writes a user's closure into a pass.

use super::access::{Position, Reach, ThreadView};
use super::linear::{Linear, PART};
use super::pass::Caching;
use super::port::{Evaluation, MemoryView, OperandPlace};
use super::stages::LineElement;
use crate::codegen::{
    ComplexValue, Dynamic, Input, Kernel, Output, PtxFloat, ReadOnly, Space, Value,
};
use crate::engine::recipe::Buffer;
use crate::expr::{ElementInputs, combine_elements};
use crate::shape::{ElementType, Format, Primitive};

/// The views through which a pass takes an array. Two real elements that travel as one complex
/// number are two *copies* of the closure's work, and a complex array needs a view for each.
fn views_of(view: &MemoryView, copies: usize) -> Vec<MemoryView> {
    let of_copy = |copy: usize| {
        let mut view = view.clone();
        view.visit_sums(&mut |sum| sum.substitute(PART, &(Linear::default() + copy as isize)));
        view
    };
    if view.complex { (0..copies).map(of_copy).collect() } else { vec![view.clone()] }
}

/// Gives the parts that an input has at the line's element of this index.
type Source<'k, 'v> = Box<dyn Fn(usize) -> Vec<Dynamic<'k>> + 'v>;

pub(super) struct Evaluator<'k, 'a> {
    pub k: Kernel<'k>,
    pub position: &'a Position<'k>,
    pub caching: Caching,
    /// Gains one for each address that the kernel takes.
    pub buffers: &'a mut Vec<Buffer>,
}

impl<'k, 'a> Evaluator<'k, 'a> {
    /// Returns the line with the closure's results, or after writing those, as it was.
    pub fn evaluate<F: PtxFloat>(
        mut self,
        work: &Evaluation,
        mut line: Vec<LineElement<'k, F>>,
    ) -> Vec<LineElement<'k, F>> {
        let (k, position, formula) = (self.k, self.position, &work.mapping.formula);
        let domain = Reach::new(position, &work.domain, false);
        let copies = if work.domain.complex { 1 } else { domain.parts() };
        let (inputs, outputs) = work.slots.split_at(formula.inputs().len());
        let views = Vec::from_iter(inputs.iter().map(|slot| match slot {
            OperandPlace::Array { view, .. } => views_of(view, copies),
            _ => Vec::new(),
        }));
        let group_len = formula.group_len();
        let sources = self.sources(work, &views, &line, group_len.is_some());
        let given = |at: usize| {
            let loaded = Vec::from_iter(sources.iter().map(|source| source(at)));
            let offset = line[at].offset;
            (0..copies).map(move |copy| {
                // What is the same for both copies has been loaded once.
                let own = |(parts, element): (&Vec<Dynamic<'k>>, &ElementType)| {
                    parts.chunks(element.parts()).cycle().nth(copy).unwrap_or(&[]).to_vec()
                };
                let positions = work.positions.iter().map(|sum| {
                    let excess =
                        position.excess(sum, offset) + copy as isize * sum.coefficient(PART);
                    Dynamic::of(position.value(sum) + excess as u32, Primitive::Unsigned(4))
                });
                let inputs = loaded.iter().zip(formula.inputs()).map(own).collect();
                ElementInputs { inputs, positions: positions.collect() }
            })
        };
        let mut computed = Vec::new();
        let mut pending = (0..line.len()).flat_map(given).peekable();
        while pending.peek().is_some() {
            let group = Vec::from_iter(pending.by_ref().take(group_len.unwrap_or(1)));
            computed.extend(formula.evaluate(k, &group));
        }
        drop(pending);
        drop(sources);

        // For each element and output, the parts of each copy in turn.
        let mut results = vec![vec![Vec::new(); outputs.len()]; line.len()];
        for (index, computed) in computed.iter().enumerate() {
            let (at, copy) = (index / copies, index % copies);
            results[at].iter_mut().zip(&computed.outputs).for_each(|(all, it)| all.extend(it));
            if computed.scatters() {
                let exists = domain.admits(line[at].offset, copy) & line[at].exists;
                computed.scatter(exists & position.has_line);
            }
        }

        let first_reduced = reduce(k, work, (&domain, copies), &line, &mut results);
        for (index, slot) in outputs.iter().enumerate() {
            let written = if index < first_reduced { line.len() } else { 1 };
            let (patches, aligned) = match slot {
                OperandPlace::Array { view, aligned, .. } => (std::slice::from_ref(view), *aligned),
                OperandPlace::Patches { views, aligned, .. } => (&views[..], *aligned),
                _ => {
                    for (element, results) in line.iter_mut().zip(&results) {
                        element.value = carried(&domain, element, &results[index]);
                    }
                    continue;
                }
            };
            for views in patches.iter().map(|patch| views_of(patch, copies)) {
                for (which, view) in views.iter().enumerate() {
                    let shares = Vec::from_iter(results[..written].iter().map(|results| {
                        let len = results[index].len() / views.len();
                        &results[index][which * len..][..len]
                    }));
                    let access = self.access::<Output>(view, aligned);
                    access
                        .streamed_if(self.caching.streams_writes)
                        .store_cells(&line[..written], &shares);
                }
            }
        }
        line
    }

    fn access<'v, S: Space>(&mut self, view: &'v MemoryView, aligned: bool) -> ThreadView<'k, 'v, S>
    where
        'a: 'v,
    {
        self.buffers.push(view.buffer);
        ThreadView::new(self.position, view, aligned)
    }

    /// One for each input. ptxas moves no load across a branch, so if the closure `branches`, only as much is
    /// loaded at once as a line has registers for. The rest is loaded where it is needed.
    fn sources<'v, F: PtxFloat>(
        &mut self,
        work: &Evaluation,
        views: &'v [Vec<MemoryView>],
        line: &'v [LineElement<'k, F>],
        branches: bool,
    ) -> Vec<Source<'k, 'v>>
    where
        'a: 'v,
    {
        let is_carried = |slot: &OperandPlace| matches!(slot, OperandPlace::Carried);
        let has_line = work.slots[..views.len()].iter().any(is_carried);
        let mut free_bytes = if has_line { 0 } else { 2 * size_of::<F>() };
        let source = |(index, (slot, views)): (usize, (&OperandPlace, &'v Vec<MemoryView>))| {
            if !work.mapping.formula.reads(index) {
                return Box::new(|_| Vec::new()) as Source;
            }
            let source = self.source(slot, &work.domain, views, line);
            let bytes = views.len() * 2 * work.mapping.formula.inputs()[index].primitive.bytes();
            let is_whole = matches!(slot, OperandPlace::Array { is_whole: true, .. });
            if branches && !(is_whole && free_bytes > 0) {
                return source;
            }
            free_bytes = free_bytes.saturating_sub(bytes);
            let loaded = Vec::from_iter((0..line.len()).map(source));
            Box::new(move |at: usize| loaded[at].clone())
        };
        work.slots.iter().zip(views).enumerate().map(source).collect()
    }

    fn source<'v, F: PtxFloat>(
        &mut self,
        slot: &OperandPlace,
        domain: &MemoryView,
        views: &'v [MemoryView],
        line: &'v [LineElement<'k, F>],
    ) -> Source<'k, 'v>
    where
        'a: 'v,
    {
        fn cells<'k, 'v, F, S: Space + 'v>(
            accesses: Vec<ThreadView<'k, 'v, S>>,
            line: &'v [LineElement<'k, F>],
        ) -> Source<'k, 'v> {
            Box::new(move |at| accesses.iter().flat_map(|it| it.load_cells(&line[at])).collect())
        }
        let (k, streams) = (self.k, self.caching.streams_reads);
        match *slot {
            OperandPlace::Carried => {
                let primitive = domain.primitive;
                let given = move |part| Dynamic::of(part, computed::<F>()).cast(primitive);
                Box::new(move |at| line[at].value.parts().map(given).into())
            }
            OperandPlace::Scalar { word, element } => {
                self.buffers.extend((word..).take(element.parts()).map(Buffer::Operand));
                let parts = (0..element.parts()).map(|_| k.dynamic_argument(element.primitive));
                let parts = Vec::from_iter(parts);
                Box::new(move |_| parts.clone())
            }
            // It may be an output too.
            OperandPlace::Array { aligned, is_whole: true, .. } => {
                let access = |view| self.access::<Input>(view, aligned).streamed_if(streams);
                cells(views.iter().map(access).collect(), line)
            }
            OperandPlace::Array { aligned, .. } => {
                let access = |view| self.access::<ReadOnly>(view, aligned);
                cells(views.iter().map(access).collect(), line)
            }
            OperandPlace::Patches { ref views, aligned, .. } => {
                let parts = self.load_patches(views, aligned, line);
                let (len, given) =
                    (parts.len() / line.len(), |it| Dynamic::of(it, computed::<F>()));
                Box::new(move |at| parts[at * len..][..len].iter().copied().map(given).collect())
            }
        }
    }

    /// A thread that has all its elements in the first patch takes a branch with no guards.
    fn load_patches<F: PtxFloat>(
        &mut self,
        views: &[MemoryView],
        aligned: bool,
        line: &[LineElement<'k, F>],
    ) -> Vec<Value<'k, F>> {
        let mut unbounded = [views[0].clone()];
        let is_inside = self.position.is_within(&unbounded[0].bounds.remove(0), line);
        self.k.either(is_inside, |is_inside| {
            let views = if is_inside { &unbounded } else { views };
            let accesses = Vec::from_iter(views.iter().map(|it| self.access::<Input>(it, aligned)));
            let load = |element: &LineElement<'k, F>| {
                accesses[1..].iter().fold(accesses[0].load_parts(element), |others, access| {
                    let parts = access.load_parts(element).into_iter().zip(others).enumerate();
                    let chosen = |(part, (own, other)): (usize, (Value<'k, F>, Value<'k, F>))| {
                        access.reach.admits(element.offset, part).select(own, other)
                    };
                    parts.map(chosen).collect()
                })
            };
            line.iter().flat_map(load).collect()
        })
    }
}

/// Combines the results of a thread's elements in those of its first, for each output that is reduced. Returns
/// the first such output.
fn reduce<'k, F>(
    k: Kernel<'k>,
    work: &Evaluation,
    (domain, copies): (&Reach<'k, '_>, usize),
    line: &[LineElement<'k, F>],
    results: &mut [Vec<Vec<Dynamic<'k>>>],
) -> usize {
    let (types, mut end) = (work.mapping.formula.outputs(), results[0].len());
    for &reducer in work.reducers.iter().rev() {
        let outputs = end - 1 - usize::from(reducer.finds_index())..end;
        let parts = types[outputs.start].parts();
        for copy in 0..copies {
            let own = copy * parts..(copy + 1) * parts;
            let elements = line.iter().zip(&*results).map(|(element, results)| {
                let values = results[outputs.clone()].iter().flat_map(|it| &it[own.clone()]);
                (element.exists & domain.admits(element.offset, copy), values.copied().collect())
            });
            let combined = combine_elements(k, reducer, elements);
            for (output, values) in
                results[0][outputs.clone()].iter_mut().zip(combined.chunks(parts))
            {
                output[own.clone()].copy_from_slice(values);
            }
        }
        end = outputs.start;
    }
    end
}

fn computed<F>() -> Primitive {
    Primitive::Float(if size_of::<F>() == 8 { Format::F64 } else { Format::F32 })
}

/// A closure's result as a transform takes it. Padding stays zero, whatever the closure makes of it.
fn carried<'k, F: PtxFloat>(
    domain: &Reach<'k, '_>,
    element: &LineElement<'k, F>,
    parts: &[Dynamic<'k>],
) -> ComplexValue<'k, F> {
    let zero = element.value.real(0.0);
    let part = |index: usize| -> Value<'k, F> {
        parts
            .get(index)
            .map_or(zero, |part| domain.admits(element.offset, index).select(part.typed(), zero))
    };
    ComplexValue { re: part(0), im: part(1) }
}
