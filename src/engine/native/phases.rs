//! Plans the pass of some chains that keep whole images on chip. Each chain becomes a phase.

use super::axis::{pack_pairs, packs};
use super::cascade::Response;
use super::chain::{ChainWork, Link};
use super::design::{Requirements, is_smooth};
use super::images::{ImageDesign, ImageWork};
use super::linear::{IMAGE, Label};
use super::pass::Pass;
use super::planner::{Phasing, Planner, rounded};
use super::port::{MemoryView, Port};
use crate::engine::options::Direction;
use crate::engine::recipe::Buffer;
use crate::error::Result;
use crate::shape::is_along_memory;
use std::mem::replace;

/// The transforms of a chain, as far as they decide whether it can be a phase.
pub(crate) struct LineWork<'a> {
    pub label: Label,
    pub len: usize,
    pub is_real: bool,
    pub directions: Vec<Direction>,
    /// Of the whole array before it and after, each with whether it is complex.
    pub ends: [(&'a [usize], bool); 2],
    /// Those of its closures.
    pub operations: usize,
    /// If it takes its lines from a deck, the length of that, and else 1.
    pub layers: usize,
}

impl Planner {
    fn requirements_of(&self, chain: &LineWork, strided: bool) -> Requirements {
        let LineWork { len, is_real, ref directions, operations, .. } = *chain;
        let (is_packed, forward) =
            (is_real && packs(len), |it: &&Direction| **it == Direction::Forward);
        Requirements {
            shuffles: directions.iter().filter(forward).count() * usize::from(is_packed),
            operations: rounded(operations),
            ..self.requirements(len >> u8::from(is_packed), directions.len(), [strided; 2])
        }
    }

    /// That of a chain's own pass.
    pub fn line_cost(&self, chain: &LineWork) -> f64 {
        let strided = !is_along_memory(chain.label, chain.ends[0].0);
        self.best_cost(self.requirements_of(chain, strided)).unwrap_or(f64::INFINITY)
    }

    /// How some chains would share a pass in which the axes from `first` on stay on chip, if they can.
    pub fn image_design(&self, first: Label, chains: &[LineWork]) -> Option<ImageDesign> {
        let work = |chain: &LineWork| {
            let LineWork { label, len, ends, layers, .. } = *chain;
            let shapes = ends.map(|(shape, complex)| {
                let (mut shape, row) = (shape[first..].to_vec(), shape.len() - 1 - first);
                // An odd row of real numbers has a line for each, and takes half of this room.
                shape[row] >>=
                    u8::from(!complex && label == row + first && shape[row].is_multiple_of(2));
                shape
            });
            let requirements = self.requirements_of(chain, true);
            is_smooth(len).then_some(ImageWork {
                axis: label - first,
                shapes,
                requirements,
                layers,
            })
        };
        let (shape, complex) = chains[0].ends[0];
        let bytes = shape[first..].iter().product::<usize>() * self.format.bytes(complex);
        // One chain gains only by the way that it takes rows from a batch.
        let can_gain = chains.len() > 1 || (first > 0 && first + 1 == shape.len());
        (can_gain && bytes <= self.hardware.shared_per_block).then_some(())?;
        let work = chains.iter().map(work).collect::<Option<Vec<_>>>()?;
        ImageDesign::new(&work, &self.hardware, self.size)
    }

    /// The images in shared memory. A real row lies where its spectrum would.
    pub fn on_chip(&self, design: &ImageDesign, first: Label, complex: bool) -> MemoryView {
        let rank = design.strides.len() - 1;
        let stride = |(axis, &stride): (usize, &usize)| {
            let is_doubled = !complex && axis + 1 != rank;
            (if axis == rank { IMAGE } else { first + axis }, stride << u8::from(is_doubled))
        };
        MemoryView::new(
            Buffer::Shared,
            self.format,
            complex,
            design.strides.iter().enumerate().map(stride),
        )
    }

    /// Adds the pass. The views of the ports where one chain meets the next are left to it. It
    /// returns what [`Self::chain`] does for each.
    pub fn image(
        &mut self,
        first: Label,
        design: ImageDesign,
        chains: Vec<ChainWork>,
    ) -> Result<Vec<Option<Response>>> {
        let lengths = chains[0].stages[0].lengths.clone();
        let designs = design.phases.clone().into_iter();
        let earlier = std::mem::take(&mut self.passes);
        self.phasing = Some(Phasing { first, images: design.block.lines, designs });
        let responses = match design.is_paired() {
            true => self.paired_phases(chains, Port::new(self.on_chip(&design, first, true), &[])),
            false => self.phases(first, &design, chains),
        };
        self.phasing = None;
        let phases = replace(&mut self.passes, earlier);
        let responses = responses?;
        let batch = (0..first).map(|label| (label, lengths[&label]));
        self.passes.push(Pass::of_phases(phases, batch, design)?);
        Ok(responses)
    }

    fn phases(
        &mut self,
        first: Label,
        design: &ImageDesign,
        mut chains: Vec<ChainWork>,
    ) -> Result<Vec<Option<Response>>> {
        let (last, row) = (chains.len() - 1, first + design.strides.len() - 2);
        let mut staging = [None, None];
        for (at, ChainWork { stages, links, .. }) in chains.iter_mut().enumerate() {
            assert!(
                links.iter().all(|it| matches!(it, Link::Transform { .. })),
                "a loop is no phase"
            );
            for (end, stage) in [0, links.len()].into_iter().enumerate() {
                let port = &mut stages[stage];
                let view = self.on_chip(design, first, port.view.complex);
                let shape = Vec::from_iter(port.lengths.values().copied());
                let view = view.without_unit_axes(&shape);
                let is_inner = at != [0, last][end];
                // The layers of a deck are operands of the closure.
                if is_inner && !(design.is_deck && end == 0) {
                    port.view = view;
                } else if !is_inner && design.staged[end] {
                    let inner = Port { view, ops: Vec::new(), lengths: port.lengths.clone() };
                    let mut ports = [replace(port, inner.clone()), inner];
                    if !port.view.complex && shape[row].is_multiple_of(2) {
                        ports.iter_mut().for_each(|it| pack_pairs(it, row, shape[row]));
                    }
                    ports.rotate_left(end);
                    staging[end] = Some(ports);
                }
            }
        }
        let (along, [before, after]) = (if row > first { first } else { IMAGE }, staging);
        before.map_or(Ok(()), |[from, to]| self.pass(from, Vec::new(), to, along))?;
        let responses = chains.into_iter().map(|it| self.chain(it)).collect::<Result<_>>()?;
        after.map_or(Ok(()), |[from, to]| self.pass(from, Vec::new(), to, along))?;
        Ok(responses)
    }
}
