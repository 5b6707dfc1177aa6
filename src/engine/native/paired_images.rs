//! A real filter of whole images, done on the complex image whose elements are pairs of neighbours in a row.
//!
//! Its rows are then transformed last, and not first. So the first phase reads memory across them, which needs no trip
//! through shared memory, and no phase has the one further column of a half spectrum. The product needs each
//! frequency's mirror image, which is in another row.

use super::axis::{on_both_halves, pack_pairs, packs};
use super::cascade::Response;
use super::chain::{ChainWork, Link};
use super::design::{Requirements, is_smooth};
use super::images::{ImageDesign, ImageWork};
use super::linear::Label;
use super::phases::LineWork;
use super::planner::{Planner, rounded};
use super::port::{Op, Port};
use crate::engine::options::Direction::{Forward, Inverse};
use crate::error::Result;

/// The axes and their lengths, from the rows on, if the chains take each of an image's there and back.
fn there_and_back(first: Label, chains: &[LineWork]) -> Option<Vec<(Label, usize)>> {
    let transforms = Vec::from_iter(chains.iter().flat_map(|chain| {
        chain.directions.iter().map(|&it| ((chain.label, chain.len), chain.is_real, it))
    }));
    let (there, back) = transforms.split_at(transforms.len() / 2);
    let (axes, rank) = (Vec::from_iter(there.iter().map(|it| it.0)), chains[0].ends[0].0.len());
    let way = |to| axes.iter().enumerate().map(move |(at, &axis)| (axis, at == 0, to));
    let &(row, len) = axes.first()?;
    let has_each = (first..rank).all(|label| axes.iter().any(|it| it.0 == label));
    let is_filter = way(Forward).eq(there.iter().copied())
        && way(Inverse).rev().eq(back.iter().copied())
        && chains.len() + 1 == transforms.len();
    let is_image = has_each && axes.len() == rank - first && axes.len() > 1 && row + 1 == rank;
    (is_filter && is_image && packs(len) && axes.iter().all(|it| is_smooth(it.1))).then_some(axes)
}

impl Planner {
    /// The chains do no work of their own but at the two ends, and in the middle one.
    pub fn paired_design(&self, first: Label, chains: &[LineWork]) -> Option<ImageDesign> {
        let axes = there_and_back(first, chains)?;
        let (row, pairs) = (axes[0].0, axes[0].1 / 2);
        let mut shape = [&chains[0].ends[0].0[first..row], &[pairs]].concat();
        let mut work = Vec::new();
        let order = axes[1..].iter().copied();
        for (label, len) in order.clone().chain([(row, pairs)]).chain(order.rev()) {
            let (before, is_row) = (shape.clone(), label == row);
            shape[label - first] = len;
            let requirements = Requirements {
                mirrors: is_row,
                shuffles: usize::from(is_row),
                ..self.requirements(len, 1 + usize::from(is_row), [true; 2])
            };
            let shapes = [before, shape.clone()];
            work.push(ImageWork { axis: label - first, shapes, requirements, layers: 1 });
        }
        // These have the closures, and there are as many phases as chains.
        for at in [0, chains.len() / 2, chains.len() - 1] {
            work[at].requirements.operations = rounded(chains[at].operations);
        }
        ImageDesign::new(&work, &self.hardware, self.size)
    }

    /// Adds the phases of that design. `on_chip` has the view of its images. It returns what [`Self::chain`] would
    /// for each chain.
    pub(super) fn paired_phases(
        &mut self,
        mut chains: Vec<ChainWork>,
        on_chip: Port,
    ) -> Result<Vec<Option<Response>>> {
        let (middle, last) = (chains.len() / 2, chains.len() - 1);
        let axis_of = |chain: &ChainWork| match chain.links[0] {
            Link::Transform { len, .. } => (chain.label, len),
            Link::Loop { .. } => unreachable!("a loop is no phase"),
        };
        let axes = Vec::from_iter(chains[..=middle].iter().map(axis_of));
        let (row, len) = axes[0];
        let [mut from, natural, mut to] =
            [(0, 0), (middle, 1), (last, 1)].map(|(at, stage)| chains[at].stages.remove(stage));
        for port in [&mut from, &mut to] {
            axes.iter().try_for_each(|&(label, len)| port.check_span(label, len))?;
            pack_pairs(port, row, len);
        }
        let mut images = Port { lengths: from.lengths.clone(), ..on_chip };
        for &(label, len) in &axes[1..] {
            from.resize(label, len);
            images.lengths.insert(label, len);
            let from = std::mem::replace(&mut from, images.clone());
            self.pass(from, vec![Op::Transform(Forward)], images.clone(), label)?;
        }
        let store_in = chains[middle].may_reorder.then_some(natural.view.buffer);
        let mut response = Response { natural, store_in, stored: None };
        let product = on_both_halves(response.product(self, &images, row)?, row, len);
        let ops = vec![Op::Transform(Forward), product, Op::Transform(Inverse)];
        self.pass(images.clone(), ops, images.clone(), row)?;
        for (at, &(label, _)) in axes.iter().enumerate().skip(1).rev() {
            let to = if at == 1 { &to } else { &images };
            self.pass(images.clone(), vec![Op::Transform(Inverse)], to.clone(), label)?;
        }
        let mut responses = Vec::from_iter(chains.iter().map(|_| None));
        responses[middle] = store_in.map(|_| response);
        Ok(responses)
    }
}
