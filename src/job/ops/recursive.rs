//! Recursive filters as SciPy describes them.

use super::indexing::Boundary;
use super::joining::{concatenate, stack};
use super::recording::{parts_of, shape_of};
use super::sections::{filtered, stacked, unstacked};
use super::sources::{arange, zeros};
use crate::error::{Result, ensure};
use crate::expr::axes::{axis_of, check_broadcast};
use crate::expr::{Expr, Inexact, Int, attempt, values_of};
use crate::graph::{Mode, ScanLine, Sections};
use crate::shape::spliced;
use num_complex::Complex;

/// The sections that one pass applies. The state of more would not stay in registers.
const SECTIONS_AT_ONCE: usize = 8;
const MOST_AXES: usize = 8;
const MOST_SECTIONS: usize = 256;
/// A thread's registers hold the state.
const HIGHEST_ORDER: usize = 64;

/// Coefficients and states are worked on in this type. The imaginary parts of real ones are never used.
type Wide = Expr<Complex<f64>>;

/// The signal's channels, along which coefficients and states broadcast.
#[derive(Clone, Copy)]
struct Channels<'a> {
    shape: &'a [usize],
    line: ScanLine,
}

impl<'a> Channels<'a> {
    fn new<T: Inexact, C: Inexact, S: Inexact>(shape: &'a [usize], axis: impl Int) -> Result<Self> {
        let (signal, state) = (T::TYPE, S::TYPE);
        ensure!(
            shape.len() <= MOST_AXES,
            "the signal has the shape {shape:?}; reshape it to at most {MOST_AXES} axes"
        );
        ensure!(
            signal.complex || !C::TYPE.complex,
            "the coefficients are complex and the signal is not; cast the signal"
        );
        ensure!(
            signal.complex == state.complex,
            "the signal is of {signal} and the state of {state}; make both real or both complex"
        );
        Ok(Self { shape, line: ScanLine { axis: axis_of(axis, shape)?, is_reversed: false } })
    }

    /// The signal's other axes, and then these.
    fn with(self, last: &[usize]) -> Vec<usize> {
        [&spliced(self.shape, self.line.axis..self.line.axis + 1, &[]), last].concat()
    }

    /// Refuses an array unless it has these last axes, and others that broadcast to the channels.
    fn check(self, name: &str, array: Wide, last: &[usize]) -> Result<()> {
        let (own, full) = (shape_of(array)?, self.with(last));
        ensure!(
            own.ends_with(last) && check_broadcast(&own, &full).is_ok(),
            "the {name} has the shape {own:?}; make it {last:?}, or {full:?} for each channel"
        );
        Ok(())
    }

    /// An array whose last axis has each channel's values, with that axis first and one of length 1 along the line.
    fn values_first(self, array: Wide) -> Wide {
        let rank = self.shape.len();
        let array = (array.shape().len()..rank).fold(array, |it, _| it.insert_axis(0));
        array
            .permute(Vec::from_iter([rank - 1].into_iter().chain(0..rank - 1)))
            .insert_axis(1 + self.line.axis)
    }

    /// The last axis of the coefficients has those of each section in turn, and so has that of the state.
    fn filter<T: Inexact>(
        self,
        signal: Expr<T>,
        sections: Sections,
        [coefficients, state]: [Wide; 2],
    ) -> Result<(Expr<T>, Wide)> {
        if self.shape.contains(&0) {
            return Ok((signal, state.broadcast_to(self.with(&[state.len_along(-1)]))));
        }
        let stacks = [(coefficients, sections.is_complex), (state, T::TYPE.complex)]
            .map(|(it, is_complex)| stacked(self.values_first(it), is_complex));
        let (values, end) = filtered((sections, self.line), &parts_of(signal)?, stacks)?;
        let end = unstacked::<Complex<f64>>(end, T::TYPE.complex).at(1 + self.line.axis, 0);
        Ok((values_of(&[values]), end.permute(Vec::from_iter((1..self.shape.len()).chain([0])))))
    }

    fn by_sections<T: Inexact, C: Inexact>(
        self,
        mut signal: Expr<T>,
        sos: Expr<C>,
        state: Option<Wide>,
    ) -> Result<(Expr<T>, Wide)> {
        let count = count_sections(sos)?;
        let state = state.unwrap_or_else(|| zeros([count, 2]));
        self.check("array of sections", sos.convert(), &[count, 6])?;
        self.check("state", state, &[count, 2])?;
        let sos = normalised(sos, sos.slice(-1, 3..4));
        let (coefficients, mut ends) =
            (concatenate(-1, &[sos.slice(-1, ..3), sos.slice(-1, 4..)]), Vec::new());
        for first in (0..count).step_by(SECTIONS_AT_ONCE) {
            let count = SECTIONS_AT_ONCE.min(count - first);
            let in_a_row = |all: Wide| {
                let (own, rank) = (all.slice(-2, first..first + count), all.shape().len());
                own.reshape(spliced(
                    &own.shape(),
                    rank.max(2) - 2..rank,
                    &[count * own.len_along(-1)],
                ))
            };
            let (next, end) = self.filter(
                signal,
                Sections { count, order: 2, is_complex: C::TYPE.complex },
                [coefficients, state].map(in_a_row),
            )?;
            signal = next;
            ends.push(end.reshape(self.with(&[count, 2])));
        }
        Ok((signal, concatenate(-2, &ends)))
    }

    fn by_polynomials<T: Inexact, C: Inexact>(
        self,
        signal: Expr<T>,
        [b, a]: [Expr<C>; 2],
        state: Option<Wide>,
    ) -> Result<(Expr<T>, Wide)> {
        let [taps, poles] = [b, a].map(|it| it.shape().last().copied().unwrap_or(0));
        ensure!(
            taps > 0 && poles > 0,
            "`b` and `a` have the shapes {:?} and {:?}; give each a last axis with a coefficient",
            b.shape(),
            a.shape()
        );
        ensure!(
            poles <= HIGHEST_ORDER + 1,
            "`a` has {poles} coefficients; make them at most {}, or use sections",
            HIGHEST_ORDER + 1
        );
        let order = taps.max(poles) - 1;
        let state = state.unwrap_or_else(|| zeros(order));
        self.check("array `b`", b.convert(), &[taps])?;
        self.check("array `a`", a.convert(), &[poles])?;
        self.check("state", state, &[order])?;
        let [b, a] = [b, a].map(|it| normalised(it, a.slice(-1, ..1)));
        let lengthened =
            |it: Wide, len: usize| it.pad(-1, 0, len - it.len_along(-1), Boundary::Zero);
        let recursive = |signal, b: Wide, order: usize, state| {
            let [b, a] = [b, a].map(|it| lengthened(it, order + 1));
            // Their channels may differ.
            let both = lengthened(b, 2 * order + 1)
                + a.slice(-1, 1..).pad(-1, order + 1, 0, Boundary::Zero);
            self.filter(
                signal,
                Sections { count: 1, order, is_complex: C::TYPE.complex },
                [both, state],
            )
        };
        if (poles > 1 && order <= HIGHEST_ORDER) || self.shape.contains(&0) {
            return recursive(signal, b, order, state);
        }

        // Taps with no feedback, or very many, are a convolution, whose end goes to the state.
        let (axis, len, rank) = (self.line.axis, self.shape[self.line.axis], self.shape.len());
        let along = |it: Wide| {
            self.values_first(it)
                .at(1 + axis, 0)
                .permute(Vec::from_iter((1..=axis).chain([0]).chain(axis + 1..rank)))
        };
        let sums = signal.convolve(axis, along(b).convert(), Mode::Full).convert::<Complex<f64>>()
            + along(state).pad(axis, 0, len, Boundary::Zero);
        let rest = sums
            .slice(axis, len..)
            .permute(Vec::from_iter((0..rank).filter(|&it| it != axis).chain([axis])));
        let signal = sums.slice(axis, ..len).convert();
        if poles == 1 {
            return Ok((signal, rest));
        }
        let (signal, end) =
            recursive(signal, Wide::literal(1.0).insert_axis(0), poles - 1, zeros(poles - 1))?;
        Ok((signal, rest + lengthened(end, order)))
    }

    /// Each end is continued by its image through the end point, and the filter is at rest before that.
    fn there_and_back<T: Inexact, C: Inexact>(
        self,
        signal: Expr<T>,
        sos: Expr<C>,
    ) -> Result<Expr<T>> {
        let (count, axis, len) = (count_sections(sos)?, self.line.axis, self.shape[self.line.axis]);
        self.check("array of sections", sos.convert(), &[count, 6])?;
        if self.shape.contains(&0) {
            return Ok(signal);
        }
        // SciPy's margin is shorter for sections of the first order. A filter at rest stays so on the last value.
        let [b, a] = [2, 5].map(|at| sos.at(-1, at).eq(Expr::<C>::literal(0.0)).sum(-1));
        let longest = 3 * (2 * count + 1);
        let margin = (longest as i64 - 3 * b.min(a).amin(..)).min(len as i64 - 1);
        let distances = (arange(longest) + 1).min(margin);
        let beyond =
            |x: Expr<T>| x.slice(axis, ..1) * 2.0 - x.take(axis, distances, Boundary::Edge);
        let (shape, resting) =
            (spliced(self.shape, axis..axis + 1, &[longest]), steady_states(sos)?);
        // It comes in from the far end of a margin.
        let pass = |margin: Expr<T>, signal: Expr<T>, is_reversed: bool| {
            let farthest =
                margin.at(axis, -1).convert::<Complex<f64>>().insert_axis(-1).insert_axis(-1);
            let inwards = Channels { shape: &shape, line: ScanLine { axis, is_reversed: true } };
            let (_, state) = inwards.by_sections(margin, sos, Some(resting * farthest))?;
            Channels { line: ScanLine { axis, is_reversed }, ..self }.by_sections(
                signal,
                sos,
                Some(state),
            )
        };
        let (forward, state) = pass(beyond(signal), signal, false)?;
        let (tail, _) = Channels { shape: &shape, ..self }.by_sections(
            beyond(signal.flip(axis)),
            sos,
            Some(state),
        )?;
        Ok(pass(tail.take(axis, distances - 1, Boundary::Edge), forward, true)?.0)
    }
}

fn count_sections<C: Inexact>(sos: Expr<C>) -> Result<usize> {
    let shape = shape_of(sos)?;
    let count = if let [.., count, 6] = shape[..] { count } else { 0 };
    ensure!(
        (1..=MOST_SECTIONS).contains(&count),
        "the array of sections has the shape {shape:?}; give it 1 to {MOST_SECTIONS} rows of 6 coefficients"
    );
    Ok(count)
}

fn normalised<C: Inexact>(coefficients: Expr<C>, by: Expr<C>) -> Wide {
    let [all, by] = [coefficients, by].map(|it| it.convert::<Complex<f64>>());
    if C::TYPE.complex { all / by } else { (all.re() / by.re()).convert() }
}

/// The state in which the sections rest under a constant input of 1.
fn steady_states<C: Inexact>(sos: Expr<C>) -> Result<Wide> {
    let (count, own) = (count_sections(sos)?, normalised(sos, sos.slice(-1, 3..4)));
    let [b0, b1, b2, _, a1, a2] = own.unstack(-1);
    let gains = (b0 + b1 + b2) / (a1 + a2 + 1.0);
    let second = b2 - a2 * gains;
    let earlier = gains.slice(-1, ..count - 1).pad(-1, 1, 0, Boundary::Zero);
    let inputs =
        arange(count).eq(0).select::<Complex<f64>>(Wide::literal(1.0), earlier).cumprod(-1);
    Ok(stack(-1, &[(b1 - a1 * gains + second) * inputs, second * inputs]))
}

/// These work only in a [`Job`](crate::job::Job), and have SciPy's meaning.
///
/// Coefficients and states may have any precision, and the filter computes in `f64`. The *channels* are the signal's
/// other axes. Coefficients and states are shared by them all, or have further axes in front that broadcast to them.
impl<T: Inexact> Expr<T> {
    /// Filters along an axis by second-order sections, which are rows of `[b0, b1, b2, a0, a1, a2]`.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
    /// let decay = Job::new(|x: Expr<f32>| x.sosfilt(-1, constant::<f64>(&[1.0, 0.0, 0.0, 1.0, -0.5, 0.0], [1, 6])));
    /// assert_eq!(stream.download(&decay.call(&stream, &stream.upload(&[8.0f32, 0.0, 0.0])?)?)?, [8.0, 4.0, 2.0]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn sosfilt<C: Inexact>(self, axis: impl Int, sos: Expr<C>) -> Self {
        self.composed(|shape| {
            Ok(Channels::new::<T, C, T>(shape, axis)?.by_sections(self, sos, None)?.0)
        })
    }

    /// The same from a state with the last axes `[sections, 2]`. It also returns the state for the next chunk, which has
    /// the channels' axes in front. With a state in `f64`, cutting a signal into chunks loses no accuracy.
    #[track_caller]
    pub fn sosfilt_from<C: Inexact, S: Inexact>(
        self,
        axis: impl Int,
        sos: Expr<C>,
        state: Expr<S>,
    ) -> (Self, Expr<S>) {
        let both = attempt(|| {
            Channels::new::<T, C, S>(&shape_of(self)?, axis)?.by_sections(
                self,
                sos,
                Some(state.convert()),
            )
        });
        both.map_or((self, state), |(signal, end)| (signal, end.convert()))
    }

    /// For an array of sections, the state in which they rest under a constant input of 1.
    #[track_caller]
    pub fn sosfilt_zi(self) -> Self {
        self.composed(|_| Ok(steady_states(self)?.convert()))
    }

    /// Filters forwards and then backwards, which shifts no phase. The ends are continued as SciPy does by default, or
    /// as far as a shorter signal allows.
    #[track_caller]
    pub fn sosfiltfilt<C: Inexact>(self, axis: impl Int, sos: Expr<C>) -> Self {
        self.composed(|shape| Channels::new::<T, C, T>(shape, axis)?.there_and_back(self, sos))
    }

    /// Filters along an axis by the ratio of two polynomials. `a` has at most 65 coefficients, and `b` any number.
    #[track_caller]
    pub fn lfilter<C: Inexact>(self, axis: impl Int, b: Expr<C>, a: Expr<C>) -> Self {
        self.composed(|shape| {
            Ok(Channels::new::<T, C, T>(shape, axis)?.by_polynomials(self, [b, a], None)?.0)
        })
    }

    /// The same from a state whose last axis is one shorter than the longer of `b` and `a`. It also returns the next.
    #[track_caller]
    pub fn lfilter_from<C: Inexact, S: Inexact>(
        self,
        axis: impl Int,
        b: Expr<C>,
        a: Expr<C>,
        state: Expr<S>,
    ) -> (Self, Expr<S>) {
        let both = attempt(|| {
            Channels::new::<T, C, S>(&shape_of(self)?, axis)?.by_polynomials(
                self,
                [b, a],
                Some(state.convert()),
            )
        });
        both.map_or((self, state), |(signal, end)| (signal, end.convert()))
    }
}
