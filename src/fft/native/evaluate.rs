//! Writes a user's closure into a pass.

use super::access::{Access, Position, Reach};
use super::linear::{Linear, PART};
use super::pass::Caching;
use super::port::{Evaluation, Slot, View};
use super::stages::Element;
use crate::codegen::{ComplexValue, Dynamic, Float, Input, Kernel, Output, ReadOnly, Value};
use crate::fft::recipe::Buffer;
use crate::shape::{ElementType, Format, Primitive};

/// Gives the parts that an input has at an element.
type Source<'k, 'a, F> = Box<dyn Fn(&Element<'k, F>) -> Vec<Dynamic<'k>> + 'a>;

/// The views through which a pass takes an array. Two real elements that travel as one complex
/// number are two *copies* of the closure's work, and a complex array needs a view for each.
fn views_of(slot: &Slot, copies: usize) -> Vec<View> {
    let of_copy = |view: &View, copy: usize| {
        let mut view = view.clone();
        view.visit_sums(&mut |sum| sum.substitute(PART, &(Linear::default() + copy as isize)));
        view
    };
    match slot {
        Slot::Array { view, .. } if view.complex => {
            (0..copies).map(|it| of_copy(view, it)).collect()
        }
        Slot::Array { view, .. } => vec![view.clone()],
        _ => Vec::new(),
    }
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
    pub fn evaluate<F: Float>(
        mut self,
        work: &Evaluation,
        mut line: Vec<Element<'k, F>>,
    ) -> Vec<Element<'k, F>> {
        let (k, position, formula) = (self.k, self.position, &work.mapping.formula);
        let domain = Reach::new(position, &work.domain, false);
        let copies = if work.domain.complex { 1 } else { domain.parts() };
        let views = Vec::from_iter(work.slots.iter().map(|slot| views_of(slot, copies)));
        let (inputs, outputs) = work.slots.split_at(formula.inputs().len());
        let sources =
            Vec::from_iter(inputs.iter().zip(&views).enumerate().map(|(index, (slot, views))| {
                formula.reads(index).then(|| self.source(slot, views, &work.domain))
            }));
        let loaded = Vec::from_iter(line.iter().map(|element| {
            Vec::from_iter(
                sources
                    .iter()
                    .map(|source| source.as_ref().map_or_else(Vec::new, |it| it(element))),
            )
        }));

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
        let results = Vec::from_iter(results);
        for (computed, element, copy) in scatters.into_iter().filter(|_| outputs.is_empty()) {
            computed
                .scatter(domain.admits(element.offset, copy) & element.exists & position.has_line);
        }

        for (index, (slot, views)) in outputs.iter().zip(&views[inputs.len()..]).enumerate() {
            let &Slot::Array { aligned, .. } = slot else {
                for (element, results) in line.iter_mut().zip(&results) {
                    element.value = carried(&domain, element, &results[index]);
                }
                continue;
            };
            for (which, view) in views.iter().enumerate() {
                self.buffers.push(view.buffer);
                let access = Access::<Output>::new(position, view, aligned)
                    .streamed_if(self.caching.streams_writes);
                for (element, results) in line.iter().zip(&results) {
                    let mut shares = results[index].chunks(results[index].len() / views.len());
                    access.store_cells(element, shares.nth(which).expect("each view has a share"));
                }
            }
        }
        line
    }

    fn source<'v, F: Float>(
        &mut self,
        slot: &Slot,
        views: &'v [View],
        domain: &View,
    ) -> Source<'k, 'v, F>
    where
        'a: 'v,
    {
        let (k, position, streams) = (self.k, self.position, self.caching.streams_reads);
        self.buffers.extend(views.iter().map(|view| view.buffer));
        match *slot {
            Slot::Carried => {
                let primitive = domain.primitive;
                let given = move |part| Dynamic::of(part, computed::<F>()).cast(primitive);
                Box::new(move |element| element.value.parts().map(given).into())
            }
            Slot::Scalar { word, element } => {
                self.buffers.extend((word..).take(element.parts()).map(Buffer::Operand));
                let parts = Vec::from_iter(
                    (0..element.parts()).map(|_| k.dynamic_argument(element.primitive)),
                );
                Box::new(move |_| parts.clone())
            }
            // It may be an output too.
            Slot::Array { aligned, is_whole: true, .. } => {
                let access =
                    |view| Access::<Input>::new(position, view, aligned).streamed_if(streams);
                let accesses = Vec::from_iter(views.iter().map(access));
                Box::new(move |element| {
                    accesses.iter().flat_map(|it| it.load_cells(element)).collect()
                })
            }
            Slot::Array { aligned, .. } => {
                let accesses = Vec::from_iter(
                    views.iter().map(|view| Access::<ReadOnly>::new(position, view, aligned)),
                );
                Box::new(move |element| {
                    accesses.iter().flat_map(|it| it.load_cells(element)).collect()
                })
            }
        }
    }
}

fn computed<F>() -> Primitive {
    Primitive::Float(if size_of::<F>() == 8 { Format::F64 } else { Format::F32 })
}

/// A closure's result as a transform takes it. Padding stays zero, whatever the closure makes of it.
fn carried<'k, F: Float>(
    domain: &Reach<'k, '_>,
    element: &Element<'k, F>,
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
