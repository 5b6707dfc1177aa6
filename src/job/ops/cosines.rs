//! Cosine and sine transforms, as Fourier transforms between views.
//!
//! Types 2 to 4 take the even samples forwards and the odd ones backwards, as Makhoul did, which needs no longer a
//! transform. Type 1 transforms the whole symmetric period. A sine transform of types 2 to 4 is the cosine one with
//! one side reversed, and signs that alternate on the other.

use super::indexing::Boundary;
use super::joining::concatenate;
use super::recording::{parts_of, reindexed, with_len};
use super::sources::along;
use super::transforms::Along;
use crate::engine::options::{Direction, Scaling};
use crate::error::{Result, ensure};
use crate::expr::{Expr, Float};
use crate::graph::{AxisTransform, CosineLine, Cosines, Function, Index, NodeOp, Piece, Placed};
use num_complex::Complex;
use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

impl CosineLine {
    fn indices(&self, count: usize) -> Expr<i64> {
        along(self.axis, count, self.rank)
    }

    /// `scale`, and if the transform is orthogonal, that times `end` where `is_end` holds.
    fn weights(&self, scale: f64, is_end: Expr<bool>, end: f64) -> Expr<f64> {
        if self.is_orthogonal { is_end.select(scale * end, scale) } else { scale.into() }
    }

    /// `exp(iπ halves / 2len)`, in `f64` so that it is rounded once.
    fn turns(&self, halves: Expr<f64>) -> Expr<Complex<f64>> {
        let angle = halves / (2 * self.len) as f64;
        Expr::complex(angle.cos_pi(), angle.sin_pi())
    }

    fn alternated<T: Float>(&self, x: Expr<T>) -> Expr<T> {
        (self.indices(self.len) & 1).eq(1).select(-x, x)
    }

    /// Where an element of Makhoul's order is in the line.
    fn unshuffled(&self, index: Index, shape: &[usize]) -> Index {
        let (len, middle) = (self.len as i64, self.len.div_ceil(2) as i64);
        let odd = Piece { start: middle, step: -2, origin: 2 * len - 1 };
        index.piecewise(&[Piece { start: 0, step: 2, origin: 0 }, odd], shape)
    }

    fn shuffled<T: Float>(&self, x: Expr<T>) -> Expr<T> {
        x.on_graph(|graph, parts, shape| {
            reindexed(graph, parts, (shape.into(), false), |mut indices, _| {
                indices[self.axis] = self.unshuffled(indices[self.axis].clone(), shape);
                indices
            })
        })
    }

    /// The line that has each element of some arrays of one shape at the place that `place` gives it, from the number
    /// of its array, its index and that shape.
    fn assembled<T: Float>(
        &self,
        arrays: &[Expr<T>],
        place: impl Fn(usize, Index, &[usize]) -> Index,
    ) -> Expr<T> {
        let values = arrays.iter().map(|&array| parts_of(array)).collect::<Result<Vec<_>>>();
        arrays[0].on_graph(|graph, _, own| {
            let piece = |(number, values)| {
                let mut indices = Index::identity(own);
                indices[self.axis] = place(number, indices[self.axis].clone(), own);
                Placed { values, indices }
            };
            let pieces = values?.into_iter().enumerate().map(piece).collect();
            Ok(graph
                .add_whole(NodeOp::Assembled { pieces, shape: with_len(own, self.axis, self.len) }))
        })
    }

    fn first<T: Float>(&self, x: Expr<T>) -> Expr<T> {
        let (&Self { axis, len, scale, .. }, index) = (self, self.indices(self.len));
        let is_end = index.eq(0) | index.eq(len as i64 - 1);
        let x = x * self.weights(1.0, is_end, SQRT_2).cast::<T>();
        let period = x.pad(axis, 0, len - 2, Boundary::Reflect);
        period.rfft(axis).re() * self.weights(scale, is_end, FRAC_1_SQRT_2).cast::<T>()
    }

    fn first_sine<T: Float>(&self, x: Expr<T>) -> Expr<T> {
        let halves = [x, -x.flip(self.axis)].map(|half| half.pad(self.axis, 1, 0, Boundary::Zero));
        concatenate(self.axis, &halves).rfft(self.axis).im().slice(self.axis, 1..=self.len)
            * -self.scale
    }

    fn second<T: Float>(&self, x: Expr<T>, is_reversed: bool) -> Expr<T> {
        let (&Self { axis, len, scale, .. }, k) = (self, self.indices(self.len / 2 + 1));
        let turns =
            self.turns(-k.cast::<f64>()) * self.weights(2.0 * scale, k.eq(0), FRAC_1_SQRT_2);
        let turned = self.shuffled(x).rfft(axis) * turns.cast::<Complex<T>>();
        let result = self.assembled(&[turned.re(), -turned.im()], |number, k, _| {
            let place = if number == 0 { k } else { k * -1 + len as i64 };
            if is_reversed { place * -1 + (len as i64 - 1) } else { place }
        });
        noted(Cosines::Second { line: *self, is_reversed }, x, result)
    }

    fn third<T: Float>(&self, x: Expr<T>, alternates: bool) -> Expr<T> {
        let (&Self { axis, len, scale, .. }, k) = (self, self.indices(self.len / 2 + 1));
        let turns = self.turns(k.cast()) * self.weights(scale, k.eq(0), SQRT_2);
        let partners = x.flip(axis).pad(axis, 1, 0, Boundary::Zero).slice(axis, ..len / 2 + 1);
        let spectrum =
            Expr::complex(x.slice(axis, ..len / 2 + 1), -partners) * turns.cast::<Complex<T>>();
        let shuffled = spectrum.irfft((axis, len, Scaling::None));
        let is_odd = self.indices(len).ge(len.div_ceil(2) as i64);
        let signed = if alternates { is_odd.select(-shuffled, shuffled) } else { shuffled };
        let result = self.assembled(&[signed], |_, index, shape| self.unshuffled(index, shape));
        noted(Cosines::Third { line: *self, alternates }, x, result)
    }

    fn fourth<T: Float>(&self, x: Expr<T>) -> Expr<T> {
        let index = self.indices(self.len);
        let before = self.turns(index.cast::<f64>() * -2.0);
        let before = index.lt(self.len.div_ceil(2) as i64).select(before, -before);
        let after = self.turns(-index.cast::<f64>() - 0.5) * (2.0 * self.scale);
        ((before.cast::<Complex<T>>() * self.shuffled(x)).fft(self.axis)
            * after.cast::<Complex<T>>())
        .re()
    }
}

fn noted<T: Float>(cosines: Cosines, input: Expr<T>, result: Expr<T>) -> Expr<T> {
    let input = parts_of(input);
    result.on_graph(|graph, parts, _| {
        graph.note_composite(Function::Cosines(cosines), &input?, parts);
        Ok(parts.clone())
    })
}

/// The two types are each other's transposes, but for the weight of frequency 0.
pub(in crate::job) fn adjoint_cosines<T: Float>(cosines: Cosines, x: Expr<T>) -> Expr<T> {
    let weighted = |line: CosineLine, x: Expr<T>, lowest: f64| {
        if line.is_orthogonal { x } else { line.indices(line.len).eq(0).select(x * lowest, x) }
    };
    match cosines {
        Cosines::Second { line, is_reversed } => {
            line.third(weighted(line, if is_reversed { x.flip(line.axis) } else { x }, 2.0), false)
        }
        Cosines::Third { line, alternates } => {
            weighted(line, line.second(if alternates { line.alternated(x) } else { x }, false), 0.5)
        }
    }
}

fn transformed<T: Float>(
    x: Expr<T>,
    shape: &[usize],
    along: impl Along,
    kind: u8,
    is_sine: bool,
    direction: Direction,
) -> Result<Expr<T>> {
    ensure!((1..=4).contains(&kind), "the type is {kind}; make it 1, 2, 3 or 4");
    let kind =
        if direction == Direction::Inverse && matches!(kind, 2 | 3) { 5 - kind } else { kind };
    let described = along.describe(shape)?;
    described.lines(shape)?.into_iter().try_fold(x, |x, AxisTransform { axis, len }| {
        let period = match (kind, is_sine) {
            (1, false) => 2 * (len - 1),
            (1, true) => 2 * (len + 1),
            _ => 2 * len,
        };
        ensure!(
            period > 0,
            "a cosine transform of type 1 needs 2 points, and has 1 along axis {axis}"
        );
        let (is_orthogonal, scale) =
            (described.scaling == Scaling::Ortho, described.scaling.factor(direction, period));
        let line = CosineLine { axis, len, rank: shape.len(), is_orthogonal, scale };
        let x = x.slice(axis, ..len).pad(axis, 0, len.saturating_sub(shape[axis]), Boundary::Zero);
        Ok(match (kind, is_sine) {
            _ if x.shape().contains(&0) => x,
            (1, false) => line.first(x),
            (1, true) => line.first_sine(x),
            (2, false) => line.second(x, false),
            (2, true) => line.second(line.alternated(x), true),
            (3, false) => line.third(x, false),
            (3, true) => line.third(x.flip(axis), true),
            (_, false) => line.fourth(x),
            (_, true) => line.alternated(line.fourth(x.flip(axis))),
        })
    })
}

/// These work only in a [`Job`](crate::job::Job). `kind` is SciPy's `type`, from 1 to 4.
impl<T: Float> Expr<T> {
    #[track_caller]
    fn cosines(self, along: impl Along, kind: u8, is_sine: bool, direction: Direction) -> Self {
        self.composed(|shape| match size_of::<T>() {
            8 => transformed::<f64>(self.cast(), shape, along, kind, is_sine, direction)
                .map(Expr::cast),
            _ => transformed::<f32>(self.cast(), shape, along, kind, is_sine, direction)
                .map(Expr::cast),
        })
    }

    /// The cosine transform, as SciPy's `dctn`.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, fft::Scaling, job::*}; cuguard_doctest::start!(context, stream);
    /// let jpeg = Job::new(|blocks: Expr<f32>| blocks.dct((-2.., Scaling::Ortho), 2));
    /// let flat = jpeg.call(&stream, &Array::upload(&stream, &[1.0f32; 64], &[1, 8, 8])?)?;
    /// assert!((stream.download(&flat)?[0] - 8.0).abs() < 1e-5);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn dct(self, along: impl Along, kind: u8) -> Self {
        self.cosines(along, kind, false, Direction::Forward)
    }

    /// Its inverse, as `idctn`.
    #[track_caller]
    pub fn idct(self, along: impl Along, kind: u8) -> Self {
        self.cosines(along, kind, false, Direction::Inverse)
    }

    /// The sine transform, as `dstn`.
    #[track_caller]
    pub fn dst(self, along: impl Along, kind: u8) -> Self {
        self.cosines(along, kind, true, Direction::Forward)
    }

    /// Its inverse, as `idstn`.
    #[track_caller]
    pub fn idst(self, along: impl Along, kind: u8) -> Self {
        self.cosines(along, kind, true, Direction::Inverse)
    }
}
