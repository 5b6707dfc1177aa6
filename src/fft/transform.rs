//! One direction of a plan, as a job.

use super::routine::Signature;
use crate::engine::options::Direction;
use crate::engine::recipe::{Array, Layout};
use crate::graph::{AxisTransform, Ends, Hooks, NodeOp};
use crate::job::{JobSource, PlanRules};
use std::cmp::Reverse;

/// The transform of `layout` in a direction, times `scale`.
pub(super) fn transform_job(
    layout: &Layout,
    direction: Direction,
    (scale, hooks): (f64, Hooks),
) -> (Signature, JobSource) {
    // The scheduler works best on row-major arrays, so the job takes the axes in the order of their strides.
    let mut order = Vec::from_iter(0..layout.shape.len());
    if layout.spectrum.has_own_strides {
        order.sort_by_key(|&axis| Reverse(layout.spectrum.strides[axis]));
    }
    let permuted = |list: &[usize]| Vec::from_iter(order.iter().map(|&axis| list[axis]));
    let [input, output] = layout.arrays(direction).map(|array| Array {
        shape: permuted(&array.shape),
        strides: permuted(&array.strides),
        ..array.clone()
    });
    let along = |&own: &usize| {
        let axis = order.iter().position(|&it| it == own).expect("each axis has its place");
        AxisTransform { axis, len: layout.shape[own] }
    };
    let (axes, is_real) = (layout.axes.iter().map(along).collect(), layout.is_real());
    let ends = Some(Ends { shape: output.shape.clone(), scale: scale.to_bits(), hooks }.into());
    let signature = Signature {
        input,
        setting: None,
        output,
        consumes_input: is_real && direction == Direction::Inverse,
        works_in_place: layout.works_in_place(),
        bare_alignment: layout.format.bytes(true),
    };
    let name = format!("{direction:?} FFT of {:?}", layout.signal.shape);
    let rules = PlanRules { name, can_be_direct: false, reserves_temporaries: true };
    let source =
        signature.source((rules, layout.favoured_form(&[], false)), |graph, mut arguments| {
            let operand = arguments.remove(0);
            graph.add_whole(NodeOp::Transform {
                part_of: None,
                operand,
                axes,
                direction,
                is_real,
                screen: None,
                ends,
            })
        });
    (signature, source)
}
