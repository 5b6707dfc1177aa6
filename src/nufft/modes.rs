//! Takes fine grids to their modes and back. Each axis is cut or padded beside its own transform, so that the others
//! skip the lines which are thrown away or all zeros. The modes are the last axes, with frequency 0 at `len / 2`.

use crate::expr::{Expr, Float};
use crate::fft::Scaling;
use crate::graph::{FineGrid, Kaiser};
use crate::job::{Boundary, arange, concatenate};
use num_complex::Complex;
use std::f64::consts::PI;

type Field<F> = Expr<Complex<F>>;

/// What undoes a window at some frequencies.
pub(super) fn correction(window: Kaiser, frequency: Expr<f64>) -> Expr<f64> {
    let (beta, square) = (window.beta(), (frequency * (PI * window.width as f64)).powi(2));
    let root = (beta * beta - square).sqrt();
    (square / (root + beta)).exp() * root / ((1.0 - (-2.0 * root).exp()) * window.spectrum_scale())
}

#[derive(Clone, Copy)]
pub(super) struct Modes<'a> {
    pub grid: &'a FineGrid,
    pub lens: &'a [usize],
}

/// One axis, counted from the end.
#[derive(Clone, Copy)]
struct Line {
    window: Kaiser,
    axis: isize,
    cells: usize,
    modes: usize,
}

impl Line {
    /// With as many modes below 0 as above.
    fn symmetric(self) -> Self {
        Self { modes: self.modes | 1, ..self }
    }

    /// The corrections of the modes from this one on.
    fn corrections<F: Float>(self, first: usize) -> Expr<F> {
        let mode = arange(self.modes - first) + (first as i64 - self.modes as i64 / 2);
        let own = correction(self.window, mode.cast::<f64>() / self.cells as f64);
        own.cast::<F>().with_trailing_axes((self.axis..-1).len())
    }

    fn cut<F: Float>(self, grids: Field<F>) -> Field<F> {
        let spectrum =
            grids.ifft((self.axis, Scaling::None)).roll(self.axis, self.modes as isize / 2);
        spectrum.slice(self.axis, ..self.modes) * self.corrections::<F>(0)
    }

    fn padded<F: Float>(self, modes: Field<F>) -> Field<F> {
        let padded = (modes * self.corrections::<F>(0)).pad(
            self.axis,
            0,
            self.cells - self.modes,
            Boundary::Zero,
        );
        padded.roll(self.axis, -(self.modes as isize / 2))
    }
}

impl Modes<'_> {
    fn lines(self) -> impl DoubleEndedIterator<Item = Line> + Clone {
        (0..self.lens.len()).map(move |at| Line {
            window: self.grid.stencil.window,
            axis: at as isize - self.lens.len() as isize,
            cells: self.grid.lens[at],
            modes: self.lens[at],
        })
    }

    fn last_and_others(self) -> (Line, impl DoubleEndedIterator<Item = Line>) {
        let mut others = self.lines().map(Line::symmetric);
        (others.next_back().expect("it has an axis"), others)
    }

    fn mirrored<F: Float>(self, modes: Field<F>) -> Field<F> {
        modes.flip(-(self.lens.len() as isize)..).conj()
    }

    pub fn of_grids<F: Float>(self, grids: Field<F>) -> Field<F> {
        let mut others = self.lines();
        let first = others.next().expect("it has an axis");
        first.cut(others.rfold(grids, |it, line| line.cut(it).stored()))
    }

    pub fn of_real_grids<F: Float>(self, grids: Expr<F>) -> Field<F> {
        let (last, others) = self.last_and_others();
        let half = grids.rfft(-1).slice(-1, ..last.modes / 2 + 1).conj()
            * last.corrections::<F>(last.modes / 2);
        let half = others.rfold(half, |it, line| line.cut(it.stored())).stored();
        let whole = concatenate(-1, &[self.mirrored(half.slice(-1, 1..)), half]);
        self.lines().fold(whole, |it, line| it.slice(line.axis, ..line.modes))
    }

    pub fn to_grids<F: Float>(self, modes: Field<F>) -> Field<F> {
        self.lines().fold(modes, |it, line| line.padded(it).fft(line.axis))
    }

    /// The real parts of the same.
    pub fn to_real_grids<F: Float>(self, modes: Field<F>) -> Expr<F> {
        let (last, others) = self.last_and_others();
        let whole = self
            .lines()
            .fold(modes, |it, line| it.pad(line.axis, 0, 1 - line.modes % 2, Boundary::Zero));
        let half = (whole + self.mirrored(whole)).slice(-1, last.modes / 2..);
        let half = others.fold(half, |it, line| line.padded(it).fft(line.axis));
        (half.conj() * (last.corrections::<F>(last.modes / 2) * 0.5)).irfft((
            -1,
            last.cells,
            Scaling::None,
        ))
    }
}
