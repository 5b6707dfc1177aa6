//! Running sums, products and extremes.

use super::recording::{added, parts_of};
use super::scans::Lines;
use super::sources::constant;
use crate::error::Result;
use crate::expr::axes::axis_of;
use crate::expr::{Element, Expr, Int, Ordered, with_job};
use crate::graph::{
    Function, NodeId, Parts, Recurrence, Running, ScanLine, ScanOutput, filled_with_zeros,
};
use crate::shape::ElementType;

/// The state before each run. `neutral` is one that changes no other.
fn starts<W: Element>(lines: &Lines, neutral: Expr<W>) -> Result<Expr<W>> {
    if lines.runs() == 1 {
        return Ok(neutral);
    }
    let above = Lines::of_states(
        lines.recurrence,
        lines.line.axis,
        lines.states(neutral, ScanOutput::Ends)?,
        None,
    )?;
    above.states(starts(&above, neutral)?, ScanOutput::Starts)
}

fn from_neutral<W: Element>(
    (running, line): (Running, ScanLine),
    inputs: &[NodeId],
    element: ElementType,
    neutral: Expr<W>,
) -> Result<Parts> {
    let lines = Lines::new(Recurrence::Running(running), line, inputs, None)?;
    let values = lines.scan(starts(&lines, neutral)?, ScanOutput::Values(element))?;
    with_job(|job| {
        job.graph.note_composite(Function::Running(running, line), inputs, &values);
        Ok(values)
    })
}

/// A running sum, product or affine recurrence of inputs that have elements, as an array of this type.
pub(in crate::job) fn scanned(
    running: Running,
    line: ScanLine,
    inputs: &[NodeId],
    element: ElementType,
) -> Result<Parts> {
    let (rank, parts) = (with_job(|job| Ok(job.graph.shape_of(inputs).len()))?, element.parts());
    let len = match running {
        Running::Product => parts + usize::from(element.primitive.is_float()),
        Running::Affine => 2 * parts,
        _ => parts,
    };
    let neutral = running.neutral(len).expect("an extreme starts from its first element");
    let neutral = constant::<f64>(&neutral, neutral.len()).with_trailing_axes(rank);
    match element.primitive.is_float() {
        true => from_neutral((running, line), inputs, element, neutral),
        false => from_neutral((running, line), inputs, element, neutral.cast::<i64>()),
    }
}

/// These work only in a [`Job`](crate::job::Job). Their results have the same bits on every run.
impl<T: Element> Expr<T> {
    #[track_caller]
    fn running<U: Element>(self, running: Running, axis: impl Int) -> Expr<U> {
        self.composed(|shape| {
            let line = ScanLine { axis: axis_of(axis, shape)?, is_reversed: false };
            let values = match running {
                _ if shape.contains(&0) => {
                    with_job(|job| Ok(filled_with_zeros(&mut job.graph, U::TYPE, shape)))
                }
                Running::Min | Running::Max => from_neutral(
                    (running, line),
                    &parts_of(self)?,
                    U::TYPE,
                    self.slice(axis, ..1).insert_axis(0),
                ),
                _ => scanned(running, line, &parts_of(self)?, U::TYPE),
            };
            added(|_| values)
        })
    }

    /// The running sum along an axis, which has the type of a [sum](Self::sum). Floats are added in `f64`.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
    /// let offsets = Job::new(|counts: Expr<u8>| counts.cumsum(0) - counts.cast::<u64>());
    /// assert_eq!(stream.download(&offsets.call(&stream, &stream.upload(&[200u8, 100, 7])?)?)?, [0, 200, 300]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn cumsum(self, axis: impl Int) -> Expr<T::Sum> {
        self.running(Running::Sum, axis)
    }

    /// The running product along an axis. A float overflows only where the exact product does.
    #[track_caller]
    pub fn cumprod(self, axis: impl Int) -> Expr<T::Sum> {
        self.running(Running::Product, axis)
    }
}

impl<T: Ordered> Expr<T> {
    /// The least value so far along an axis, as `minimum.accumulate`. From a NaN on, it is NaN.
    #[track_caller]
    pub fn cummin(self, axis: impl Int) -> Self {
        self.running(Running::Min, axis)
    }

    /// The greatest value so far along an axis.
    #[track_caller]
    pub fn cummax(self, axis: impl Int) -> Self {
        self.running(Running::Max, axis)
    }
}
