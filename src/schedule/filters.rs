//! Spells out a circular convolution for the crate's own kernels, as a transform, a product and the inverse.
//!
//! An axis whose length has a large prime factor is padded, and so is the response's impulse along it. One longer
//! transform there and back costs half of Bluestein's algorithm twice.

use super::loops::Engine;
use crate::codegen::Operation;
use crate::engine::native::{is_smooth, packs};
use crate::error::Result;
use crate::graph::Direction::{self, Forward, Inverse};
use crate::graph::{
    ArrayGraph, AxisTransform, ConvolutionKind, Convolving, Ends, FIXED_LEVEL, Hooks, Index,
    NodeId, NodeOp, Parts, Piece, Reindex, converted, filled_with_zeros, product, with_constant,
};
use crate::shape::{ElementType, Primitive, element_count};
use rustc_hash::FxHashMap;

fn circular(op: &NodeOp) -> Option<(&Convolving, &[usize])> {
    let NodeOp::Convolve(it) = op else { return None };
    let ConvolutionKind::Circular { axes } = &it.of.kind else { return None };
    Some((it, axes))
}

pub(super) fn has_filters(graph: &ArrayGraph) -> bool {
    graph.nodes.iter().any(|node| circular(&node.op).is_some())
}

pub(super) fn spelled_out(graph: &ArrayGraph, engine: &mut Engine) -> Result<ArrayGraph> {
    let (mut results, mut failure) = (FxHashMap::<NodeId, Parts>::default(), None);
    let new = graph.rewritten(|new, id, op| {
        if let NodeOp::Part { whole, part } = graph[id].op
            && let Some(parts) = results.get(&whole)
        {
            return parts[part];
        }
        match circular(&op).map(|(it, axes)| filtered(&mut new.graph, it, axes, engine)) {
            Some(Ok(parts)) => return results.entry(id).or_insert(parts)[0],
            Some(Err(error)) => failure = Some(error),
            None => {}
        }
        new.graph.add(op)
    });
    failure.map_or(Ok(new), Err)
}

/// The transform along some axes, not scaled, and cut to `shape` if there is one.
fn transformed(
    graph: &mut ArrayGraph,
    operand: Parts,
    (axes, direction, is_real): (&[AxisTransform], Direction, bool),
    shape: Option<&[usize]>,
) -> Parts {
    if axes.is_empty() {
        return operand;
    }
    let ends = |shape: &[usize]| {
        Ends { shape: shape.into(), scale: 1f64.to_bits(), hooks: Hooks::default() }.into()
    };
    let (axes, ends) = (axes.into(), shape.map(ends));
    graph.add_whole(NodeOp::Transform {
        operand,
        axes,
        direction,
        is_real,
        screen: None,
        ends,
        part_of: None,
    })
}

fn made_complex(graph: &mut ArrayGraph, mut parts: Parts) -> Parts {
    let (element, shape) = (graph.type_of(&parts), graph.shape_of(&parts).to_vec());
    parts.extend(filled_with_zeros(graph, element, &shape));
    parts
}

/// An impulse response on a longer circle, with its values at both the positive and the negative lags.
fn on_a_longer_circle(graph: &mut ArrayGraph, impulse: &[NodeId], padded: AxisTransform) -> Parts {
    let mut shape = graph.shape_of(impulse).to_vec();
    let len = std::mem::replace(&mut shape[padded.axis], padded.len) as i64;
    let (gap, mut indices) = (padded.len as i64 - len, Index::identity(&shape));
    let pieces = [
        Piece { start: i64::MIN, step: 1, origin: 0 },
        Piece { start: len, step: 0, origin: -1 },
        Piece { start: gap + 1, step: 1, origin: -gap },
    ];
    indices[padded.axis] = indices[padded.axis].clone().piecewise(&pieces, &shape);
    graph.view(impulse, Reindex { shape, indices, pads: true })
}

fn filtered(
    graph: &mut ArrayGraph,
    Convolving { signal, kernel, of, shape, .. }: &Convolving,
    axes: &[usize],
    engine: &mut Engine,
) -> Result<Parts> {
    let ElementType { primitive: primitive @ Primitive::Float(format), complex } = of.element
    else {
        unreachable!("it has floats")
    };
    let [mut signal, mut response] =
        [signal, kernel].map(|parts| converted(graph, parts, Primitive::Float(format.computed())));
    let halved = axes.last().filter(|_| !complex);
    let own = axes.iter().filter(|&axis| shape[*axis] > 1 || Some(axis) == halved);
    let own = Vec::from_iter(own.map(|&axis| AxisTransform { axis, len: shape[axis] }));
    // A lone real axis that cannot be halved in one pass goes through as a complex one.
    let is_widened = !complex && matches!(own[..], [only] if !packs(only.len));
    let is_real = !complex && !is_widened;
    let (mut circles, mut awkward) = (own.clone(), [Vec::new(), Vec::new()]);
    for circle in &mut circles[..own.len() - usize::from(is_real)] {
        if is_widened || !is_smooth(circle.len) {
            awkward[0].push(*circle);
            if !is_smooth(circle.len) {
                circle.len = engine.padded_len(*circle, format, shape)?;
            }
            awkward[1].push(*circle);
        }
    }

    let mut padded = shape.clone();
    circles.iter().for_each(|it| padded[it.axis] = it.len);
    element_count(&padded)?;

    response = transformed(graph, response, (&awkward[0], Inverse, is_widened), None);
    if is_widened {
        [signal, response] = [signal, response].map(|parts| made_complex(graph, parts));
    }
    for &circle in awkward[1].iter().filter(|circle| circle.len > shape[circle.axis]) {
        response = on_a_longer_circle(graph, &response, circle);
    }
    response = transformed(graph, response, (&awkward[1], Forward, false), None);
    let points: f64 = circles.iter().chain(&awkward[0]).map(|it| it.len as f64).product();
    let value = with_constant(graph, &response, Operation::Mul, points.recip());
    let response =
        graph.add_whole(NodeOp::Stored { value, level: FIXED_LEVEL, tag: graph.new_tag() });

    let spectrum = transformed(graph, signal, (&circles, Forward, is_real), None);
    let spectrum = product(graph, &spectrum, &response);
    let result = transformed(graph, spectrum, (&circles, Inverse, is_real), Some(shape));
    Ok(converted(graph, &result[..of.element.parts()], primitive))
}
