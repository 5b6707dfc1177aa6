//! Which sums a pass can do on chip, after its transforms.

use super::loops::LineTransform;
use crate::engine::native::{FrameOverlap, Sum, Sweep};
use crate::graph::{ArrayGraph, Atom, Direction, Index, NodeId, NodeOp, Summing};

/// Whether the sum `id` can take the lines that the transform `last` leaves.
pub(super) fn takes_lines(
    graph: &ArrayGraph,
    id: NodeId,
    last: NodeId,
    line: LineTransform,
) -> bool {
    let NodeOp::Summed { operand, axis, summing, .. } = &graph[id].op else { return false };
    let (terms, carried) = (graph.type_of(operand), graph[last].element);
    match summing {
        Summing::Overlaps { hop } => {
            let is_halved = line.is_real && line.direction == Direction::Forward;
            axis + 1 == line.along.axis && *hop <= line.along.len && terms == carried && !is_halved
        }
        Summing::Bands(bands) => {
            let is_alike = carried.complex && terms.primitive == carried.primitive;
            *axis == line.along.axis && is_alike && bands.bands.len() <= bands.len
        }
    }
}

/// A pass rounds the axis of the sum `id` up to whole hops. This says whether the places beyond its end lie outside
/// an array with these indices too, and do not wrap into it.
pub(super) fn drops_excess(graph: &ArrayGraph, id: NodeId, indices: &[Index]) -> bool {
    let NodeOp::Summed { axis, summing: Summing::Overlaps { .. }, .. } = graph[id].op else {
        return true;
    };
    indices
        .iter()
        .any(|index| matches!(index.terms[..], [(Atom::Axis(own), 1 | -1)] if own == axis))
}

/// The sum of frames of `len` places along `label` into `hops` hops, in about this many runs.
pub(super) fn overlaps(
    label: usize,
    [frames, len]: [usize; 2],
    [hops, hop]: [usize; 2],
    runs: usize,
) -> Sum {
    // A run repeats the frames that lead into it, which must not be most of its work.
    let lead = len.div_ceil(hop) - 1;
    let run = hops.div_ceil(runs).max(lead).min(hops);
    let overlap = FrameOverlap { hop, hops, lead: if run == hops { 0 } else { lead } };
    Sum::Sweep(Sweep::new(label, [frames, run], Some(overlap)))
}
