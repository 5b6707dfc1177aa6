//! Recursive filters whose coefficients and states are stacks, all in `f64`.

use super::indexing::Boundary;
use super::joining::concatenate;
use super::recording::{check_trace, parts_of};
use super::scans::Lines;
use super::sources::{arange, zeros};
use super::views::stepped;
use crate::error::Result;
use crate::expr::{Expr, Inexact, with_job};
use crate::graph::{Function, NodeId, Parts, Recurrence, ScanLine, ScanOutput, Sections};
use num_complex::Complex;

/// The runs that a long last run is cut into, to find the state after it.
const LAST_RUN: usize = 64;

/// The real parts of some values along the first axis, and then any imaginary ones.
pub(in crate::job) fn stacked<W: Inexact<Real = f64>>(
    values: Expr<W>,
    is_complex: bool,
) -> Expr<f64> {
    if is_complex { concatenate(0, &[values.re(), values.im()]) } else { values.re() }
}

pub(in crate::job) fn unstacked<W: Inexact>(stack: Expr<f64>, is_complex: bool) -> Expr<W> {
    let half = stack.len_along(0) / 2;
    if is_complex {
        Expr::<Complex<f64>>::complex(stack.slice(0, ..half), stack.slice(0, half..)).convert()
    } else {
        stack.convert()
    }
}

/// The filter, and the inputs of a block of its state.
fn block_of(recurrence: Recurrence) -> (Sections, usize) {
    match recurrence {
        Recurrence::Sections(it) => (it, 1 << u8::from(it.is_complex)),
        Recurrence::Matrix { of, is_precise } => (of, of.block_len() << u8::from(is_precise)),
        _ => unreachable!("it is no filter"),
    }
}

/// An unstable filter's responses overflow, and must still make zeros of zeros.
fn finite(responses: Expr<f64>) -> Expr<f64> {
    responses.is_nan().select(f64::MAX, responses.clamp(f64::MIN, f64::MAX))
}

/// What some steps make of the state if they have no input, as a stack of a matrix.
fn after_steps(lines: &Lines, steps: usize) -> Result<Expr<f64>> {
    let (sections, inputs) = block_of(lines.recurrence);
    let len = sections.block_len();
    let (coefficients, rows) =
        (lines.coefficients.expect("a filter has them").insert_axis(1), len.max(inputs));
    check_trace()?;
    // A new first axis of the lines numbers the columns.
    let (line, mut shape) = (
        ScanLine { axis: 1 + lines.line.axis, is_reversed: false },
        coefficients.shape().split_off(1),
    );
    (shape[0], shape[line.axis]) = (len, steps);
    let inputs = vec![parts_of(zeros::<f64>(&shape))?[0]; inputs];
    let columns =
        Lines { line, inputs, coefficients: Some(coefficients), shape, run: steps, ..*lines };
    let identity = arange(rows).insert_axis(1).eq(arange(len)).cast::<f64>();
    let matrix =
        columns.states(identity.with_trailing_axes(lines.shape.len()), ScanOutput::Ends)?;
    Ok(finite(
        matrix.reshape([&[rows * len], matrix.shape().get(2..).unwrap_or_default()].concat()),
    ))
}

/// Numbers as sums of two.
fn made_precise(stack: Expr<f64>) -> Expr<f64> {
    stack.pad(0, 0, stack.len_along(0), Boundary::Zero)
}

/// The recurrence from one run to the next, and its matrix.
///
/// That of a narrow filter of a high order has huge entries that all but cancel. Rounded to `f64`, its powers would grow
/// although the filter is stable. So it is a precise power of the matrix of one step, which is exact.
fn transition(lines: &Lines) -> Result<(Recurrence, Expr<f64>)> {
    match lines.recurrence {
        Recurrence::Sections(of) if of.order > 2 => {
            let (recurrence, mut matrix) =
                (Recurrence::Matrix { of, is_precise: true }, made_precise(after_steps(lines, 1)?));
            for bits in
                (0..lines.run.ilog2()).step_by(3).map(|done| (lines.run.ilog2() - done).min(3))
            {
                matrix = after_steps(
                    &Lines { recurrence, coefficients: Some(matrix), ..lines.clone() },
                    1 << bits,
                )?;
            }
            Ok((recurrence, matrix))
        }
        Recurrence::Sections(of) => {
            Ok((Recurrence::Matrix { of, is_precise: false }, after_steps(lines, lines.run)?))
        }
        own => Ok((own, after_steps(lines, lines.run)?)),
    }
}

/// The state before each run, where the first has `start`, and each adds its own of `terms` to what it makes of that.
fn carried(lines: &Lines, terms: Expr<f64>, start: Expr<f64>) -> Result<Expr<f64>> {
    let (recurrence, matrix) = transition(lines)?;
    let gains_digits = recurrence != lines.recurrence
        && matches!(recurrence, Recurrence::Matrix { is_precise: true, .. });
    let [own_terms, start] =
        [terms, start].map(|it| if gains_digits { made_precise(it) } else { it });
    let above = Lines::of_states(recurrence, lines.line.axis, own_terms, Some(matrix))?;
    Ok(above.states(starts(&above, start)?, ScanOutput::Starts)?.slice(0, ..terms.len_along(0)))
}

fn at_rest(lines: &Lines, like: Expr<f64>) -> Expr<f64> {
    zeros(like.len_along(0)).with_trailing_axes(lines.shape.len())
}

fn ends_from_rest(lines: &Lines, like: Expr<f64>) -> Result<Expr<f64>> {
    lines.states(at_rest(lines, like), ScanOutput::Ends)
}

fn starts(lines: &Lines, start: Expr<f64>) -> Result<Expr<f64>> {
    match lines.runs() {
        1 => Ok(start),
        _ => carried(lines, ends_from_rest(lines, start)?, start),
    }
}

/// Corrects the runs' starts by how far each run's end is from the next start. Near the unit circle, the matrices lose
/// digits that a signal in `f64` has.
fn refined(lines: &Lines, starts: Expr<f64>) -> Result<Expr<f64>> {
    let axis = 1 + lines.line.axis;
    let gaps = lines.states(starts, ScanOutput::Ends)?
        - starts.slice(axis, 1..).pad(axis, 0, 1, Boundary::Zero);
    Ok(starts + carried(lines, gaps, at_rest(lines, starts))?)
}

/// The state after the last run.
fn last_state(lines: &Lines, starts: Expr<f64>, is_refined: bool) -> Result<Expr<f64>> {
    let (ScanLine { axis, is_reversed }, done) = (lines.line, (lines.runs() - 1) * lines.run);
    let (left, first) = (lines.shape[axis] - done, if is_reversed { 0 } else { done });
    let last_of = |stack: Expr<f64>| stack.slice(1 + axis, stack.len_along(1 + axis) - 1..);
    let (start, is_carried) = (last_of(starts), lines.runs() > 1 && !is_refined);
    // Where a whole run would end by itself is known already.
    if is_carried && left == lines.run {
        let terms = last_of(ends_from_rest(lines, start)?).pad(1 + axis, 0, 1, Boundary::Zero);
        return carried(lines, terms, start).map(last_of);
    }
    let inputs =
        with_job(|job| stepped(&mut job.graph, &lines.inputs, (axis, left), [first as i64, 1]))?;
    // One thread would take longer for a long run than three launches do, but refining those takes more.
    let is_cut = is_carried && left > 4 * LAST_RUN;
    let last = Lines {
        run: if is_cut { LAST_RUN } else { left },
        ..Lines::new(lines.recurrence, lines.line, &inputs, lines.coefficients)?
    };
    match is_cut {
        true => last_state(&last, self::starts(&last, start)?, false),
        false => last.states(start, ScanOutput::Ends),
    }
}

/// Filters a signal that has elements, and also returns the last state. The stacks have a length of 1 along the line.
pub(in crate::job) fn filtered(
    (sections, line): (Sections, ScanLine),
    signal: &[NodeId],
    [coefficients, start]: [Expr<f64>; 2],
) -> Result<(Parts, Expr<f64>)> {
    let lines = Lines::new(Recurrence::Sections(sections), line, signal, Some(coefficients))?;
    let (element, mut starts) =
        (with_job(|job| Ok(job.graph.type_of(signal)))?, starts(&lines, start)?);
    let is_refined = element.primitive.bytes() == 8 && lines.runs() > 1;
    if is_refined {
        starts = refined(&lines, starts)?;
    }
    let (values, end) =
        (lines.scan(starts, ScanOutput::Values(element))?, last_state(&lines, starts, is_refined)?);
    let (inputs, state) =
        ([signal, &parts_of(coefficients)?, &parts_of(start)?].concat(), parts_of(end)?);
    with_job(|job| {
        for (gives_state, outputs) in [(false, &values), (true, &state)] {
            job.graph.note_composite(
                Function::Filter { sections, line, gives_state },
                &inputs,
                outputs,
            );
        }
        Ok((values, end))
    })
}
