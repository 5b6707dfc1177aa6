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
use crate::expr::{ElementInputs, Evaluated, ThreadInputs, combine_elements};
use crate::shape::{ElementType, Format, Primitive};
use std::cell::RefCell;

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
        let outputs = &work.slots[formula.inputs().len()..];
        let computed = self.compute(work, (&domain, copies), &line);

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

        let first_reduced = reduce((k, position), work, (&domain, copies), &line, &mut results);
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

    /// The results for the copies of each element in turn.
    fn compute<F: PtxFloat>(
        &mut self,
        work: &Evaluation,
        (domain, copies): (&Reach<'k, '_>, usize),
        line: &[LineElement<'k, F>],
    ) -> Vec<Evaluated<'k>> {
        let (k, position, formula) = (self.k, self.position, &work.mapping.formula);
        let (inputs, count) = (&work.slots[..formula.inputs().len()], line.len() * copies);
        let views = Vec::from_iter(inputs.iter().map(|slot| match slot {
            OperandPlace::Array { view, .. } => views_of(view, copies),
            _ => Vec::new(),
        }));
        let (loops, group_len) = (formula.needs_rounds(count), formula.group_len());
        let mut line = line.to_vec();
        if loops {
            let variable = |part| Dynamic::of(part, computed::<F>()).variable().typed();
            for element in &mut line {
                element.value = ComplexValue::from_parts(&element.value.parts().map(variable));
            }
        }
        // ptxas moves no load across a branch, so with branches, only a line's worth of registers is loaded ahead.
        let ahead_bytes = match group_len {
            _ if loops => 0,
            None => usize::MAX,
            Some(_) if inputs.iter().any(|slot| matches!(slot, OperandPlace::Carried)) => 0,
            Some(_) => 2 * size_of::<F>(),
        };
        let sources = self.sources(work, &views, &line, ahead_bytes);

        let (last_loaded, loads) = (RefCell::new(Vec::new()), formula.loads());
        let fetch = |index: usize| {
            let (at, copy) = (index / copies, index % copies);
            // The copies of an element are fetched in turn, and are in one group.
            if copy == 0 {
                last_loaded.replace(sources.iter().map(|source| source(at)).collect());
            }
            // What is the same for both copies has been loaded once.
            let own = |(parts, element): (&Vec<Dynamic<'k>>, &ElementType)| {
                parts.chunks(element.parts()).cycle().nth(copy).unwrap_or(&[]).to_vec()
            };
            let positions = work.positions.iter().map(|sum| {
                let excess =
                    position.excess(sum, line[at].offset) + copy as isize * sum.coefficient(PART);
                Dynamic::of(position.value(sum) + excess as u32, Primitive::Unsigned(4))
            });
            let inputs = last_loaded.borrow().iter().zip(formula.inputs()).map(own).collect();
            // A missing element must not load from another line, which may be being written.
            let may_load = if loads {
                line[at].exists & domain.admits(line[at].offset, copy)
            } else {
                k.always()
            };
            ElementInputs { inputs, positions: positions.collect(), may_load }
        };
        if loops {
            let scalar = |(slot, source): (&OperandPlace, &Source<'k, '_>)| {
                matches!(slot, OperandPlace::Scalar { .. }).then(|| source(0))
            };
            let spare = |index: usize| {
                let parts = line[index / copies].value.parts().into_iter();
                let own = parts.skip(index % copies).step_by(copies);
                own.map(|part| Dynamic::of(part, computed::<F>())).collect()
            };
            let scalars = inputs.iter().zip(&sources).map(scalar).collect();
            let spare = (0..count).map(spare).collect();
            return formula.evaluate_in_rounds(k, ThreadInputs { fetch: &fetch, scalars, spare });
        }
        let len = group_len.unwrap_or(1);
        let group = |first: usize| Vec::from_iter((first..count.min(first + len)).map(fetch));
        (0..count).step_by(len).flat_map(|first| formula.evaluate(k, &group(first))).collect()
    }

    /// One for each input. Arrays are loaded now as far as `ahead_bytes` of each element go, and else when asked for.
    fn sources<'v, F: PtxFloat>(
        &mut self,
        work: &Evaluation,
        views: &'v [Vec<MemoryView>],
        line: &'v [LineElement<'k, F>],
        mut ahead_bytes: usize,
    ) -> Vec<Source<'k, 'v>>
    where
        'a: 'v,
    {
        let formula = &work.mapping.formula;
        let source = |(index, (slot, views)): (usize, (&OperandPlace, &'v Vec<MemoryView>))| {
            if !formula.reads(index) {
                return Box::new(|_| Vec::new()) as Source;
            }
            let source = self.source(slot, &work.domain, views, line);
            // An array that is broadcast is likely to be in a cache.
            let is_whole = matches!(slot, OperandPlace::Array { is_whole: true, .. });
            if ahead_bytes == 0 || (!is_whole && ahead_bytes <= 2 * size_of::<F>()) {
                return source;
            }
            let loaded = Vec::from_iter((0..line.len()).map(source));
            let bytes = views.len() * 2 * formula.inputs()[index].primitive.bytes();
            ahead_bytes = ahead_bytes.saturating_sub(bytes);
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
            OperandPlace::Array { ref view, .. } if view.buffer == Buffer::Shared => {
                cells(views.iter().map(|it| ThreadView::on_chip(self.position, it)).collect(), line)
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
    (k, position): (Kernel<'k>, &Position<'k>),
    work: &Evaluation,
    (domain, copies): (&Reach<'k, '_>, usize),
    line: &[LineElement<'k, F>],
    results: &mut [Vec<Vec<Dynamic<'k>>>],
) -> usize {
    let (types, mut end) = (work.mapping.formula.outputs(), results[0].len());
    if work.reducers.is_empty() {
        return end;
    }
    // In the order of their indices, ties need no comparison, and an extreme shares its own with its index.
    let mut order = Vec::from_iter(0..line.len());
    order.sort_by_key(|&at| line[at].offset);
    let sums = work.domain.bounds.iter().map(|it| &it.index);
    let in_order = sums.clone().all(|it| position.range(it).0 >= 0)
        && sums.chain(&work.positions).all(|it| position.excess(it, 1) >= 0);
    for &reducer in work.reducers.iter().rev() {
        let outputs = end - 1 - usize::from(reducer.finds_index())..end;
        let parts = types[outputs.start].parts();
        for copy in 0..copies {
            let own = copy * parts..(copy + 1) * parts;
            let elements =
                order.iter().map(|&at| (&line[at], &results[at])).map(|(element, results)| {
                    let values = results[outputs.clone()].iter().flat_map(|it| &it[own.clone()]);
                    (
                        element.exists & domain.admits(element.offset, copy),
                        values.copied().collect(),
                    )
                });
            let combined = combine_elements(k, (reducer, in_order), elements);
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
