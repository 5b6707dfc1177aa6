//! Element-wise steps on a real or a complex value, for code that writes a graph without `Expr`.

use super::node::{NodeId, NodeOp, Parts};
use super::nodes::ArrayGraph;
use crate::codegen::Operation::{self, Mul, MulAdd, Neg};
use crate::shape::{ElementType, Primitive};

pub(crate) fn filled_with_zeros(
    graph: &mut ArrayGraph,
    element: ElementType,
    shape: &[usize],
) -> Parts {
    let zero = graph.add(NodeOp::Constant(element.primitive, 0));
    graph.broadcast_to(&[zero; 2][..element.parts()], shape)
}

/// Applies an operation to each part, with any `others` as its further operands.
fn each_part(
    graph: &mut ArrayGraph,
    parts: &[NodeId],
    operation: Operation,
    others: &[NodeId],
) -> Parts {
    let apply = |&part: &NodeId| {
        graph.add(NodeOp::Apply(operation, [part].iter().chain(others).copied().collect()))
    };
    let applied = Parts::from_iter(parts.iter().map(apply));
    graph.note_pair(&applied);
    applied
}

pub(crate) fn converted(graph: &mut ArrayGraph, parts: &[NodeId], to: Primitive) -> Parts {
    match graph.type_of(parts).primitive == to {
        true => parts.into(),
        false => each_part(graph, parts, Operation::Cast(to), &[]),
    }
}

/// Applies an operation to each part of a float array and a constant.
pub(crate) fn with_constant(
    graph: &mut ArrayGraph,
    parts: &[NodeId],
    operation: Operation,
    value: f64,
) -> Parts {
    let primitive = graph.type_of(parts).primitive;
    let bits =
        if primitive.bytes() == 8 { value.to_bits() } else { (value as f32).to_bits().into() };
    let constant = graph.add(NodeOp::Constant(primitive, bits));
    each_part(graph, parts, operation, &[constant])
}

/// The sum of two values of one type.
pub(crate) fn sum(graph: &mut ArrayGraph, x: &[NodeId], y: &[NodeId]) -> Parts {
    let add = |(&x, &y)| graph.add(NodeOp::Apply(Operation::Add, [x, y].into_iter().collect()));
    let parts = Parts::from_iter(x.iter().zip(y).map(add));
    graph.note_pair(&parts);
    parts
}

/// The product of two complex values, spelled as an `Expr` spells it.
pub(crate) fn product(graph: &mut ArrayGraph, x: &[NodeId], y: &[NodeId]) -> Parts {
    let mut apply = |operation, all: &[NodeId]| graph.add(NodeOp::Apply(operation, all.into()));
    let (both_imaginary, crossed) = (apply(Mul, &[x[1], y[1]]), apply(Mul, &[x[1], y[0]]));
    let negated = apply(Neg, &[both_imaginary]);
    let parts = [apply(MulAdd, &[x[0], y[0], negated]), apply(MulAdd, &[x[0], y[1], crossed])];
    graph.note_pair(&parts);
    parts.into()
}

/// The two values whose [`product`] this is, if it is one.
pub(crate) fn factors_of(graph: &ArrayGraph, value: &[NodeId]) -> Option<[[NodeId; 2]; 2]> {
    let operands = |id: NodeId, operation| match &graph[id].op {
        NodeOp::Apply(own, operands) if *own == operation => Some(&operands[..]),
        _ => None,
    };
    let &[re, im] = value else { return None };
    let (re, im) = (operands(re, MulAdd)?, operands(im, MulAdd)?);
    let (both_imaginary, crossed) =
        (operands(operands(re[2], Neg)?[0], Mul)?, operands(im[2], Mul)?);
    let (x, y) = ([re[0], crossed[0]], [re[1], im[1]]);
    (im[0] == x[0] && crossed[1] == y[0] && both_imaginary == [x[1], y[1]]).then_some([x, y])
}

/// The whole node that the whole node `own` is multiplied by, if the value is such a product.
pub(crate) fn other_factor(graph: &ArrayGraph, value: &[NodeId], own: NodeId) -> Option<NodeId> {
    let [a, b] = factors_of(graph, value)?.map(|parts| graph.whole_of(&parts));
    if a == Some(own) { b } else { a.filter(|_| b == Some(own)) }
}
