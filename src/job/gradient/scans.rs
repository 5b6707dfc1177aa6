//! The rules for running values and recursive filters. Each is a recurrence in the other direction.

use crate::error::Result;
use crate::expr::{Expr, Inexact, values_of, with_job};
use crate::graph::{NodeId, Parts, Running, ScanLine, Sections, converted};
use crate::job::ops::{filtered, parts_of, scanned, stacked, unstacked};
use crate::job::{Boundary, arange, concatenate, zeros};
use crate::shape::{Format, Primitive};

fn turned(line: ScanLine) -> ScanLine {
    ScanLine { is_reversed: !line.is_reversed, ..line }
}

/// At each step what the step before has, and 0 at the first.
fn delayed<W: Inexact>(values: Expr<W>, ScanLine { axis, is_reversed }: ScanLine) -> Expr<W> {
    let (len, after) = (values.len_along(axis), usize::from(is_reversed));
    values.slice(axis, after..len - 1 + after).pad(axis, 1 - after, after, Boundary::Zero)
}

/// The terms for each of the operands.
pub(super) fn of_running<W: Inexact>(
    (running, line): (Running, ScanLine),
    operands: &[Parts],
    [result, cotangent]: [Parts; 2],
) -> Result<Vec<Parts>> {
    let [x, y] = [operands[0].clone(), result].map(|it| values_of::<Expr<W>>(&[it]));
    let [zero, one] = [0.0, 1.0].map(Expr::<W>::literal);
    // All that reaches each step's value, if each step passes on this much of the one before.
    let gathered = |passed: Expr<W>| {
        let inputs = [parts_of(delayed(passed.conj(), turned(line)))?, cotangent.clone()].concat();
        scanned(Running::Affine, turned(line), &inputs, W::TYPE)
            .map(|it| values_of::<Expr<W>>(&[it]))
    };
    let terms = match running {
        Running::Sum => return Ok(vec![scanned(running, turned(line), &cotangent, W::TYPE)?]),
        Running::Product => {
            let is_first = delayed(one.broadcast_to(x.shape()), line).eq(zero);
            let (before, sums) = (is_first.select::<W>(one, delayed(y, line)), gathered(x)?);
            // After a 0, the sums may overflow where the products do not.
            vec![(before.eq(zero) & (sums * zero).is_nan()).select(zero, before.conj() * sums)]
        }
        Running::Min | Running::Max => {
            let is_taken = x.eq(y) | x.is_nan();
            vec![is_taken.select(gathered(is_taken.select(zero, one))?, zero)]
        }
        Running::Affine => vec![gathered(x)? * delayed(y, line).conj(), gathered(x)?],
    };
    terms.into_iter().map(parts_of).collect()
}

/// The terms for a filter's signal, its coefficients and its first state, from the cotangent of its result or of its
/// last state.
pub(super) fn of_filter<W: Inexact<Real = f64>>(
    (sections, line): (Sections, ScanLine),
    operands: &[NodeId],
    (cotangent, is_of_state): (Parts, bool),
) -> Result<[Parts; 3]> {
    let (signal, stacks) = operands.split_at(operands.len() - 2);
    let [coefficients, start] =
        [0, 1].map(|at| values_of::<Expr<f64>>(&[Parts::from_slice(&stacks[at..=at])]));
    let widened = |parts: &[NodeId]| {
        with_job(|job| Ok(converted(&mut job.graph, parts, Primitive::Float(Format::F64))))
    };
    let (signal, rank) = (values_of::<Expr<W>>(&[widened(signal)?]), start.shape().len() - 1);

    // From here on, time goes forward along the last axis, and a stack's values follow an axis of 1 in its place.
    let order = Vec::from_iter((0..rank).filter(|&it| it != line.axis).chain([line.axis]));
    let places =
        Vec::from_iter((0..rank).filter_map(|axis| order.iter().position(|&it| it == axis)));
    let oriented = |it: Expr<W>| if line.is_reversed { it.flip(-1) } else { it };
    let values_last = |stack, is_complex| {
        unstacked::<W>(stack, is_complex)
            .permute(Vec::from_iter(order.iter().map(|it| it + 1).chain([0])))
    };
    let values_first = |it: Expr<W>, is_complex| {
        parts_of(stacked(it.permute([&[rank], &places[..]].concat()), is_complex))
    };
    let cotangents = match is_of_state {
        true => (
            zeros(signal.permute(&order).shape()),
            Some(values_last(values_of(std::slice::from_ref(&cotangent)), W::TYPE.complex)),
        ),
        false => (oriented(values_of::<Expr<W>>(&[widened(&cotangent)?]).permute(&order)), None),
    };
    let given = [
        oriented(signal.permute(&order)),
        values_last(coefficients, sections.is_complex),
        values_last(start, W::TYPE.complex),
    ];
    let [of_signal, of_coefficients, of_start] = by_sections(sections, given, cotangents)?;
    let of_signal = if is_of_state {
        parts_of(oriented(of_signal).permute(&places))?
    } else {
        // Filters from rest commute, so for the signal alone the sections go in one pass.
        let conjugates =
            stacked(unstacked::<W>(coefficients, sections.is_complex).conj(), sections.is_complex);
        let rest = zeros([&start.shape()[..1], &vec![1; rank]].concat());
        filtered((sections, turned(line)), &cotangent, [conjugates, rest])?.0
    };
    Ok([
        of_signal,
        values_first(of_coefficients, sections.is_complex)?,
        values_first(of_start, W::TYPE.complex)?,
    ])
}

/// A section says that `a * y = b * x + start - end`, where the products are convolutions and the end follows the last
/// sample. Each term comes from the multipliers of those equations, which are the cotangent filtered by `1 / a`.
fn by_sections<W: Inexact<Real = f64>>(
    sections: Sections,
    [signal, coefficients, start]: [Expr<W>; 3],
    (mut cotangent, of_end): (Expr<W>, Option<Expr<W>>),
) -> Result<[Expr<W>; 3]> {
    let (Sections { count, order, .. }, shape) = (sections, signal.shape());
    let (rank, len) = (shape.len(), shape[shape.len() - 1]);
    let own = |all: Expr<W>, at: usize| {
        all.slice(-1, at * (all.len_along(-1) / count)..(at + 1) * (all.len_along(-1) / count))
    };
    let one_section = |signal: Expr<W>, stacks: [Expr<W>; 2], is_reversed| {
        let stacks = stacks.map(|it| {
            stacked(it.permute(Vec::from_iter([rank].into_iter().chain(0..rank))), W::TYPE.complex)
        });
        let single = (
            Sections { count: 1, order, is_complex: W::TYPE.complex },
            ScanLine { axis: rank - 1, is_reversed },
        );
        filtered(single, &parts_of(signal)?, stacks)
            .map(|(values, _)| values_of::<Expr<W>>(&[values]))
    };
    let mut signals = vec![signal];
    for at in 0..count {
        signals.push(one_section(signals[at], [own(coefficients, at), own(start, at)], false)?);
    }
    let (mut of_coefficients, mut of_start) = (Vec::new(), Vec::new());
    for at in (0..count).rev() {
        let conjugates = own(coefficients, at).conj();
        let (b, a) = (conjugates.slice(-1, ..order + 1), conjugates.slice(-1, order + 1..));
        let tail = of_end.map(|it| own(it, at).at(-2, 0).pad(-1, len, 0, Boundary::Zero));
        let driven = tail.map_or(cotangent, |tail| {
            cotangent - (tail.frames(-1, order + 1, 1).slice(-1, 1..) * a).sum(-1)
        });
        let place = arange(sections.width());
        let poles =
            place.gt(order as i64).select(conjugates, place.eq(0).cast::<f64>().convert::<W>());
        let rest = zeros([vec![1; rank], vec![order]].concat());
        let multipliers =
            one_section(driven, [poles, rest], true)?.pad(-1, 0, order, Boundary::Zero);
        let multipliers = tail.map_or(multipliers, |tail| multipliers + tail);
        let ahead = multipliers.frames(-1, order + 1, 1);
        let [with_input, with_output] =
            [at, at + 1].map(|it| (ahead * signals[it].conj().insert_axis(-1)).sum(-2));
        of_coefficients.insert(0, concatenate(-1, &[with_input, -with_output.slice(-1, 1..)]));
        of_start.insert(0, multipliers.slice(-1, ..order));
        cotangent = (ahead * b).sum(-1);
    }
    let [of_coefficients, of_start] =
        [of_coefficients, of_start].map(|all| concatenate(-1, &all).insert_axis(-2));
    Ok([cotangent, of_coefficients, of_start])
}
