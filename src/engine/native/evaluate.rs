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
use crate::expr::combine_elements;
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
        let mut loaded = vec![vec![Vec::new(); inputs.len()]; line.len()];
        for (index, slot) in inputs.iter().enumerate().filter(|(index, _)| formula.reads(*index)) {
            for (all, parts) in loaded.iter_mut().zip(self.load(slot, &work.domain, copies, &line))
            {
                all[index] = parts;
            }
        }

        let mut scatters = Vec::new();
        // For each element and output, the parts of each copy in turn.
        let results = line.iter().zip(loaded).map(|(element, loaded)| {
            let mut results = vec![Vec::new(); outputs.len()];
            for copy in 0..copies {
                // What is the same for both copies has been loaded once.
                let own = |(parts, element): (&Vec<Dynamic<'k>>, &ElementType)| {
                    parts.chunks(element.parts()).cycle().nth(copy).unwrap_or(&[]).to_vec()
                };
                let inputs = Vec::from_iter(loaded.iter().zip(formula.inputs()).map(own));
                let positions = work.positions.iter().map(|sum| {
                    let excess = position.excess(sum, element.offset)
                        + copy as isize * sum.coefficient(PART);
                    Dynamic::of(position.value(sum) + excess as u32, Primitive::Unsigned(4))
                });
                let computed = formula.evaluate(k, &inputs, &Vec::from_iter(positions));
                results
                    .iter_mut()
                    .zip(&computed.outputs)
                    .for_each(|(all, parts)| all.extend(parts));
                scatters.push((computed, element, copy));
            }
            results
        });
        let mut results = Vec::from_iter(results);
        for (computed, element, copy) in scatters.into_iter().filter(|(it, ..)| it.scatters()) {
            computed
                .scatter(domain.admits(element.offset, copy) & element.exists & position.has_line);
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

    /// The parts that an input has at each element.
    fn load<F: PtxFloat>(
        &mut self,
        slot: &OperandPlace,
        domain: &MemoryView,
        copies: usize,
        line: &[LineElement<'k, F>],
    ) -> Vec<Vec<Dynamic<'k>>> {
        fn cells<'k, F, S: Space>(
            accesses: Vec<ThreadView<'k, '_, S>>,
            line: &[LineElement<'k, F>],
        ) -> Vec<Vec<Dynamic<'k>>> {
            let parts = |element| accesses.iter().flat_map(|it| it.load_cells(element)).collect();
            line.iter().map(parts).collect()
        }
        let (k, streams) = (self.k, self.caching.streams_reads);
        match *slot {
            OperandPlace::Carried => {
                let given = |part| Dynamic::of(part, computed::<F>()).cast(domain.primitive);
                line.iter().map(|element| element.value.parts().map(given).into()).collect()
            }
            OperandPlace::Scalar { word, element } => {
                self.buffers.extend((word..).take(element.parts()).map(Buffer::Operand));
                let parts = (0..element.parts()).map(|_| k.dynamic_argument(element.primitive));
                vec![parts.collect(); line.len()]
            }
            // It may be an output too.
            OperandPlace::Array { ref view, aligned, is_whole: true } => {
                let access = |view| self.access::<Input>(view, aligned).streamed_if(streams);
                cells(views_of(view, copies).iter().map(access).collect(), line)
            }
            OperandPlace::Array { ref view, aligned, .. } => {
                let access = |view| self.access::<ReadOnly>(view, aligned);
                cells(views_of(view, copies).iter().map(access).collect(), line)
            }
            OperandPlace::Patches { ref views, aligned, .. } => {
                let parts = self.load_patches(views, aligned, line);
                let given = |part: &Value<'k, F>| Dynamic::of(*part, computed::<F>());
                let each = parts.chunks(parts.len() / line.len());
                each.map(|parts| parts.iter().map(given).collect()).collect()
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
