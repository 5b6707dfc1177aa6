//! Sums, means and extremes along some axes.

use super::views::at_index;
use crate::codegen::Operation;
use crate::error::{Result, ensure};
use crate::expr::axes::axes_of;
use crate::expr::{Axes, Element, Expr, Ordered};
use crate::graph::{
    ArrayGraph, Function, NodeId, NodeOp, Parts, Reducer, converted, filled_with_zeros,
    with_constant,
};
use std::ops::Range;

/// A sum of up to this many terms is element-wise work, which joins its neighbours' kernel.
const MOST_UNROLLED: usize = 16;
/// So many terms are added in turn, and not in pairs.
const LONGEST_RUN: usize = 8;
/// A thread that adds up a longer row by itself reads memory too far from its neighbours, which tells from this
/// many rows on.
const LONGEST_UNROLLED_ROW_BYTES: usize = 32;
const MANY_ROWS: usize = 1 << 12;
/// With this many results, a pass that adds up such a sum on chip has enough lines to fill a GPU.
const FEWEST_SWEPT: usize = 1 << 20;

/// The sum of some indices along an axis.
fn added_pairwise(
    graph: &mut ArrayGraph,
    terms: &Parts,
    axis: usize,
    range: Range<usize>,
) -> Result<Parts> {
    if range.len() == 1 {
        return at_index(graph, terms, axis, range.start);
    }
    let (factors, shape) = (factors_of_parts(graph, terms), graph.shape_of(terms).to_vec());
    // Each product of a short run is added by the instruction that multiplies.
    let (operation, operands) = match factors.filter(|_| range.len() <= LONGEST_RUN) {
        Some(factors) => {
            let earlier = added_pairwise(graph, terms, axis, range.start..range.end - 1)?;
            let [a, b] = factors.map(|parts| {
                let spread =
                    Parts::from_iter(parts.iter().map(|&it| graph.broadcast_to(&[it], &shape)[0]));
                at_index(graph, &spread, axis, range.end - 1)
            });
            (Operation::MulAdd, vec![a?, b?, earlier])
        }
        None => {
            let middle = range.start + range.len() / 2;
            let [front, back] = [range.start..middle, middle..range.end]
                .map(|it| added_pairwise(graph, terms, axis, it));
            (Operation::Add, vec![front?, back?])
        }
    };
    let of_part =
        |part| graph.add(NodeOp::Apply(operation, operands.iter().map(|it| it[part]).collect()));
    let sum = Parts::from_iter((0..terms.len()).map(of_part));
    graph.note_pair(&sum);
    Ok(sum)
}

/// The two sides of a value whose every part is a product.
fn factors_of_parts(graph: &ArrayGraph, parts: &Parts) -> Option<[Parts; 2]> {
    let side = |side: usize| {
        let factor = |&part: &NodeId| match &graph[part].op {
            NodeOp::Apply(Operation::Mul, factors) => Some(factors[side]),
            _ => None,
        };
        parts.iter().map(factor).collect::<Option<Parts>>()
    };
    Some([side(0)?, side(1)?])
}

pub(in crate::job) fn reduced(
    graph: &mut ArrayGraph,
    operand: &Parts,
    reducer: Reducer,
    mut axes: Vec<usize>,
) -> Result<Parts> {
    axes.sort_unstable();
    let (shape, element) = (graph.shape_of(operand).to_vec(), graph.type_of(operand));
    let (total, result) =
        (axes.iter().map(|&axis| shape[axis]).product(), reducer.result_type(element));
    let kept = Vec::from_iter(
        (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]),
    );
    ensure!(
        reducer.adds() || total > 0,
        "there are no elements along the axes {axes:?} of the shape {shape:?}"
    );
    let partial = reducer.partial_types(element)[0];
    let results: usize = kept.iter().product();
    let inner = (0..shape.len()).rev().take_while(|axis| axes.contains(axis) || shape[*axis] == 1);
    let row_bytes = inner.map(|axis| shape[axis]).product::<usize>() * element.bytes();
    let is_short =
        total <= MOST_UNROLLED && (row_bytes <= LONGEST_UNROLLED_ROW_BYTES || results < MANY_ROWS);
    let mut sum = match total {
        _ if kept.contains(&0) || (total == 1 && reducer.finds_index()) => {
            return Ok(filled_with_zeros(graph, result, &kept));
        }
        0 => filled_with_zeros(graph, partial, &kept),
        _ if total == 1 || (reducer.adds() && is_short) => {
            let mut sum = converted(graph, operand, partial.primitive);
            for &axis in axes.iter().rev() {
                sum = added_pairwise(graph, &sum, axis, 0..shape[axis])?;
            }
            sum
        }
        _ => {
            return Ok(graph.add_whole(NodeOp::Reduce {
                operand: operand.clone(),
                reducer,
                axes,
                tag: 0,
            }));
        }
    };
    if reducer == Reducer::Mean {
        sum = with_constant(graph, &sum, Operation::Div, total as f64);
    }
    let sum = converted(graph, &sum, result.primitive);
    let may_join_a_pass = total > 1 && results >= FEWEST_SWEPT && element.primitive.is_float();
    let in_pass =
        |tag| NodeOp::Reduce { operand: operand.clone(), reducer, axes: axes.clone(), tag };
    let sum = if may_join_a_pass { graph.either(&sum, in_pass) } else { sum };
    for (&term, &sum) in operand.iter().zip(&sum).filter(|_| total > 1) {
        graph.note_composite(Function::Reduced { reducer, axes: axes.clone() }, &[term], &[sum]);
    }
    Ok(sum)
}

/// These work only in a [`Job`](crate::job::Job), and have the types and the rules of a
/// [`Reduce`](crate::expr::Reduce). The result lacks the reduced axes. Several reductions of arrays of one shape
/// along the same axes share one read.
impl<T: Element> Expr<T> {
    #[track_caller]
    fn reduce<U: Element>(self, reducer: Reducer, axes: impl Axes) -> Expr<U> {
        self.on_graph(|graph, parts, shape| {
            // NumPy has no sums of complex integers. They are added as a mean of them is.
            let is_widened = T::TYPE.complex && !T::TYPE.primitive.is_float();
            let parts =
                converted(graph, parts, if is_widened { U::TYPE } else { T::TYPE }.primitive);
            reduced(graph, &parts, reducer, axes_of(&axes, shape)?)
        })
    }

    /// The sum along some axes.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
    /// // einsum("ij,j->i", matrix, vector)
    /// let apply = Job::new(|matrix: Expr<f32>, vector: Expr<f32>| (matrix * vector).sum(-1));
    /// let matrix = Array::upload(&stream, &[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;
    /// let product = apply.call(&stream, (&matrix, &stream.upload(&[10.0f32, 1.0])?))?;
    /// assert_eq!(stream.download(&product)?, [12.0, 34.0]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn sum(self, axes: impl Axes) -> Expr<T::Sum> {
        self.reduce(Reducer::Sum, axes)
    }

    /// The mean along some axes.
    #[track_caller]
    pub fn mean(self, axes: impl Axes) -> Expr<T::Mean> {
        self.reduce(Reducer::Mean, axes)
    }
}

impl<T: Ordered> Expr<T> {
    /// The least value along some axes. For `bool`, whether all are true.
    #[track_caller]
    pub fn amin(self, axes: impl Axes) -> Self {
        self.reduce(Reducer::Min, axes)
    }

    /// The greatest value along some axes. For `bool`, whether any is true.
    #[track_caller]
    pub fn amax(self, axes: impl Axes) -> Self {
        self.reduce(Reducer::Max, axes)
    }

    /// The index of the first least value. Over several axes, it counts through them in row-major order.
    #[track_caller]
    pub fn argmin(self, axes: impl Axes) -> Expr<i64> {
        self.reduce(Reducer::ArgMin, axes)
    }

    /// The index of the first greatest value.
    #[track_caller]
    pub fn argmax(self, axes: impl Axes) -> Expr<i64> {
        self.reduce(Reducer::ArgMax, axes)
    }

    /// [`amin`](Self::amin) and [`argmin`](Self::argmin).
    #[track_caller]
    pub fn min_with_index(self, axes: impl Axes + Clone) -> (Self, Expr<i64>) {
        self.with_index([Reducer::Min, Reducer::ArgMin], axes)
    }

    /// [`amax`](Self::amax) and [`argmax`](Self::argmax).
    #[track_caller]
    pub fn max_with_index(self, axes: impl Axes + Clone) -> (Self, Expr<i64>) {
        self.with_index([Reducer::Max, Reducer::ArgMax], axes)
    }

    /// Where several elements tie, a gradient goes only to the one at that index.
    #[track_caller]
    fn with_index(
        self,
        [of_value, reducer]: [Reducer; 2],
        axes: impl Axes + Clone,
    ) -> (Self, Expr<i64>) {
        let value = self.on_graph(|graph, parts, shape| {
            let mut axes = axes_of(&axes, shape)?;
            axes.sort_unstable();
            let value = reduced(graph, parts, of_value, axes.clone())?;
            graph.note_composite(Function::Reduced { reducer, axes }, parts, &value);
            Ok(value)
        });
        (value, self.reduce(reducer, axes))
    }
}
