//! The rules for transforms, reductions, convolutions and gridding.

use crate::codegen::Operation;
use crate::error::Result;
use crate::expr::{Expr, Float, values_of, with_job};
use crate::graph::Direction::{self, Forward, Inverse};
use crate::graph::{
    ArrayGraph, AxisTransform, ConvolutionKind, Convolving, GridStep, Gridding, Mode, NodeOp,
    Parts, Reducer, Summing,
};
use crate::job::arange;
use crate::job::ops::{
    along, convolved, framed, gridded, parts_of, parts_of_sums, stepped, summed_in_bands,
};
use num_complex::Complex;

/// A half spectrum times `factor`, at each frequency that also stands for its opposite.
fn weighted<T: Float>(
    spectrum: Parts,
    AxisTransform { axis, len }: AxisTransform,
    factor: f64,
) -> Result<Parts> {
    let spectrum: Expr<Complex<T>> = values_of(&[spectrum]);
    let frequency = along(axis, len / 2 + 1, spectrum.shape().len());
    let is_single = frequency.eq(0) | frequency.eq(if len % 2 == 0 { len as i64 / 2 } else { 0 });
    parts_of(spectrum * is_single.select::<T>(Expr::literal(1.0), Expr::literal(factor)))
}

/// The transform in the other direction. Neither is scaled.
pub(super) fn of_transform<T: Float>(
    cotangent: Parts,
    axes: &[AxisTransform],
    (direction, is_real): (Direction, bool),
) -> Result<Parts> {
    let transformed = |operand: Parts, direction| {
        let op = NodeOp::Transform {
            operand,
            axes: axes.into(),
            direction,
            is_real,
            screen: None,
            ends: None,
            part_of: None,
        };
        with_job(|job| Ok(job.graph.add_whole(op)))
    };
    match (direction, axes.last().filter(|_| is_real)) {
        (Forward, None) => transformed(cotangent, Inverse),
        (Inverse, None) => transformed(cotangent, Forward),
        (Forward, Some(&halved)) => transformed(weighted::<T>(cotangent, halved, 0.5)?, Inverse),
        (Inverse, Some(&halved)) => weighted::<T>(transformed(cotangent, Forward)?, halved, 2.0),
    }
}

/// Elements that tie for an extreme share its cotangent. With a reducer that finds an index, the first gets all.
pub(super) fn of_reduction<T: Float>(
    reducer: Reducer,
    axes: &[usize],
    x: Expr<T>,
    cotangent: Expr<T>,
) -> Expr<T> {
    let (shape, zero) = (x.shape(), Expr::<T>::literal(0.0));
    let lengths = |is_reduced: bool| {
        Vec::from_iter(
            (0..shape.len()).map(|it| if axes.contains(&it) == is_reduced { shape[it] } else { 1 }),
        )
    };
    let (kept, total) = (lengths(false), lengths(true).iter().product::<usize>());
    let cotangent = cotangent.reshape(&kept);
    match reducer {
        Reducer::Sum => cotangent.broadcast_to(&shape),
        Reducer::Mean => (cotangent / total as f64).broadcast_to(&shape),
        Reducer::Min | Reducer::Max => {
            let extreme = if reducer == Reducer::Min { x.amin(axes) } else { x.amax(axes) };
            let ties = x.eq(extreme.reshape(&kept));
            cotangent / ties.sum(axes).cast::<T>().reshape(&kept) * ties.cast::<T>()
        }
        Reducer::ArgMin | Reducer::ArgMax => {
            let place = if reducer == Reducer::ArgMin { x.argmin(axes) } else { x.argmax(axes) };
            arange(total).reshape(lengths(true)).eq(place.reshape(&kept)).select(cotangent, zero)
        }
    }
}

/// `shape` is that of the terms.
pub(super) fn of_sum_in_pass<T: Float>(
    cotangent: Parts,
    (axis, summing): (usize, &Summing),
    shape: &[usize],
) -> Result<Parts> {
    match summing {
        Summing::Overlaps { hop } => {
            with_job(|job| framed(&mut job.graph, &cotangent, axis, [shape[axis + 1], *hop]))
        }
        Summing::Bands(bands) => {
            parts_of(summed_in_bands::<T>(values_of(&[cotangent]), axis, bands.transposed())?)
        }
    }
}

/// One operand's cotangent is the correlation of the whole result's with the `other` operand.
pub(super) fn of_convolution(
    graph: &mut ArrayGraph,
    it: &Convolving,
    cotangent: &Parts,
    other: &Parts,
) -> Result<Parts> {
    let ConvolutionKind::Linear { rank, .. } = it.of.kind else {
        unreachable!("a job's convolutions are linear")
    };
    let (mut whole, mut reversed) = (cotangent.clone(), other.clone());
    for axis in it.shape.len() - rank..it.shape.len() {
        let (full, len) =
            (it.of.shapes[0][axis] + it.of.shapes[1][axis] - 1, graph.shape_of(other)[axis]);
        whole = stepped(graph, &whole, (axis, full), [-(((full - it.shape[axis]) / 2) as i64), 1])?;
        reversed = stepped(graph, &reversed, (axis, len), [len as i64 - 1, -1])?;
    }
    if let [_, im] = &mut reversed[..] {
        *im = graph.add(NodeOp::Apply(Operation::Neg, [*im][..].into()));
    }
    convolved(graph, [whole, reversed], rank, Mode::Valid)
}

/// Spreading and interpolating are each other's adjoints.
pub(super) fn of_gridding(
    graph: &mut ArrayGraph,
    it: &Gridding<Parts>,
    cotangent: Parts,
) -> Result<Parts> {
    if it.step == GridStep::Interpolate {
        return gridded(
            graph,
            Gridding { step: GridStep::Spread, values: cotangent, ..it.clone() },
        );
    }
    let primitive = graph.type_of(&it.values).primitive;
    let values = parts_of_sums(graph, &cotangent, it.values.len(), primitive)?;
    gridded(graph, Gridding { step: GridStep::Interpolate, values, ..it.clone() })
}
