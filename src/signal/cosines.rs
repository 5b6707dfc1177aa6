//! A cosine or sine transform along one axis, as a Fourier transform between two closures.
//!
//! Types 2 to 4 take the even samples forwards and the odd ones backwards, as Makhoul did, which
//! needs no longer a transform. Type 1 transforms the whole symmetric period. A sine transform of
//! types 2 to 4 is the cosine one with one side reversed, and signs that alternate on the other.

use super::kind::GENERATED;
use super::memory::Owned;
use crate::driver::{Context, Stream};
use crate::error::Result;
use crate::expr::{Expr, Float, Indexed, Map, Scattered, View, Whole, position};
use crate::fft::{FftPlan, Fused, Precision, Real, Scaling};
use num_complex::Complex;
use std::f64::consts::{FRAC_1_SQRT_2, PI, SQRT_2};

/// One axis of an array, and what is done along it.
#[derive(Clone, Copy)]
pub(super) struct Line {
    /// The elements before the axis, along it, and after it.
    pub shape: [usize; 3],
    pub kind: u8,
    pub is_sine: bool,
    /// Whether the ends are weighed so that the transform is orthogonal.
    pub is_orthogonal: bool,
    pub scale: f64,
}

impl Line {
    /// The length of the periodic signal that the transform stands for.
    pub fn period(&self) -> usize {
        match (self.kind, self.is_sine) {
            (1, false) => 2 * (self.shape[1] - 1),
            (1, true) => 2 * (self.shape[1] + 1),
            _ => 2 * self.shape[1],
        }
    }

    fn len(&self) -> i64 {
        self.shape[1] as i64
    }

    /// Where an element of the line is, and whether the line has it.
    fn place(&self, mut at: Expr<i64>, is_reversed: bool) -> (Expr<i64>, Expr<bool>) {
        let exists = at.cast::<u64>().lt(self.len() as u64);
        if is_reversed {
            at = self.len() - 1 - at;
        }
        ((position(0) * self.len() + at) * self.shape[2] as i64 + position(2), exists)
    }

    fn get<T: Float>(&self, array: Indexed<T>, at: Expr<i64>, is_reversed: bool) -> Expr<T> {
        let (index, exists) = self.place(at, is_reversed);
        array.get(index, exists)
    }

    fn set<T: Float>(
        &self,
        array: Indexed<T, true>,
        at: Expr<i64>,
        is_reversed: bool,
        value: Expr<T>,
    ) -> Scattered {
        let (index, exists) = self.place(at, is_reversed);
        array.set(index, exists, value)
    }

    /// The sample that Makhoul's order has at this position.
    fn shuffled(&self) -> Expr<i64> {
        (2 * position(1)).min(2 * self.len() - 1 - 2 * position(1))
    }

    /// `value`, negated for a sine transform where `at` is odd.
    fn signed<T: Float>(&self, at: Expr<i64>, value: Expr<T>) -> Expr<T> {
        if self.is_sine { (at & 1).eq(0).select(value, -value) } else { value }
    }

    /// `scale * exp(iπ (step * k + shift) / period)` for each `k`. If it is orthogonal, the first is
    /// multiplied by `first`.
    fn turns(
        &self,
        count: usize,
        [scale, first]: [f64; 2],
        [step, shift]: [f64; 2],
    ) -> Vec<Complex<f64>> {
        let size = |k| if k == 0 && self.is_orthogonal { scale * first } else { scale };
        let angle = |k| PI * (step * k as f64 + shift) / self.period() as f64;
        (0..count).map(|k| Complex::from_polar(size(k), angle(k))).collect()
    }
}

/// Each closure takes an array and its own table.
type Arguments<T> = ((Indexed<T>, Complex<T>), (Indexed<T, true>, Complex<T>));

pub(super) struct Cosines<T> {
    plan: Fused<Arguments<T>, Scattered>,
    tables: [Owned<Complex<T>>; 2],
}

impl<T: Precision + Float<Stored = T>> Cosines<T> {
    pub fn new(context: &Context, line: Line) -> Result<Self> {
        type Pair<T> = Expr<Complex<T>>;
        let (Line { shape: [outer, len, inner], is_sine, scale, .. }, n) = (line, line.len());
        let real = |len| {
            FftPlan::<Real<T>>::builder(&[outer, len, inner])
                .axes(&[1])
                .scaling(Scaling::None)
                .fusion(GENERATED)
        };
        let (at, unused) = (|| position(1), || vec![Complex::ONE]);
        let (plan, tables) = match line.kind {
            1 if is_sine => {
                let odd = Map::new(|x: Indexed<T>, _: Pair<T>| {
                    line.get(x, at() - 1, false) - line.get(x, 2 * n + 1 - at(), false)
                });
                let write = Map::new(|z: Pair<T>, y: Indexed<T, true>, by: Pair<T>| {
                    line.set(y, at() - 1, false, z.im() * by.re())
                });
                (
                    real(line.period()).build_forward(context, &odd, &write)?,
                    [unused(), vec![(-scale).into()]],
                )
            }
            1 => {
                let even = Map::new(|x: Indexed<T>, by: Pair<T>| {
                    line.get(x, at().min(2 * n - 2 - at()), false) * by.re()
                });
                let write = Map::new(|z: Pair<T>, y: Indexed<T, true>, by: Pair<T>| {
                    line.set(y, at(), false, z.re() * by.re())
                });
                let mut tables = [(line.period(), [1.0, SQRT_2]), (len, [scale, FRAC_1_SQRT_2])]
                    .map(|(count, sizes)| line.turns(count, sizes, [0.0; 2]));
                tables.iter_mut().for_each(|table| table[len - 1] = table[0]);
                (real(line.period()).build_forward(context, &even, &write)?, tables)
            }
            2 => {
                let read = Map::new(|x: Indexed<T>, _: Pair<T>| {
                    line.signed(line.shuffled(), line.get(x, line.shuffled(), false))
                });
                let write = Map::new(|z: Pair<T>, y: Indexed<T, true>, turn: Pair<T>| {
                    // The highest frequency of an even length is its own partner.
                    let partner = (2 * at()).eq(n).select::<i64>(n, n - at());
                    line.set(y, partner, is_sine, -(z * turn).im());
                    line.set(y, at(), is_sine, (z * turn).re())
                });
                let turns = line.turns(len / 2 + 1, [2.0 * scale, FRAC_1_SQRT_2], [-1.0, 0.0]);
                (real(len).build_forward(context, &read, &write)?, [unused(), turns])
            }
            3 => {
                let read = Map::new(|x: Indexed<T>, turn: Pair<T>| {
                    Expr::complex(line.get(x, at(), is_sine), -line.get(x, n - at(), is_sine))
                        * turn
                });
                let write = Map::new(|value: Expr<T>, y: Indexed<T, true>, _: Pair<T>| {
                    line.set(y, line.shuffled(), false, line.signed(line.shuffled(), value))
                });
                let turns = line.turns(len / 2 + 1, [scale, SQRT_2], [1.0, 0.0]);
                (real(len).build_inverse(context, &read, &write)?, [turns, unused()])
            }
            _ => {
                let read = Map::new(|x: Indexed<T>, turn: Pair<T>| {
                    turn * line.get(x, line.shuffled(), is_sine)
                });
                let write = Map::new(|z: Pair<T>, y: Indexed<T, true>, turn: Pair<T>| {
                    line.set(y, at(), false, line.signed(at(), (z * turn).re()))
                });
                let mut before = line.turns(len, [1.0; 2], [-2.0, 0.0]);
                before[len.div_ceil(2)..].iter_mut().for_each(|turn| *turn = -*turn);
                let plan = FftPlan::<Complex<T>>::builder(&line.shape).axes(&[1]).fusion(GENERATED);
                let after = line.turns(len, [2.0 * scale, 1.0], [-1.0, -0.5]);
                (plan.build_forward(context, &read, &write)?, [before, after])
            }
        };
        let [before, after] = tables.map(|table| {
            let rounded = table.iter().map(|z| Complex::new(T::nearest(z.re), T::nearest(z.im)));
            Owned::table(context, &Vec::from_iter(rounded))
        });
        Ok(Self { plan, tables: [before?, after?] })
    }

    /// The two may be one array, since a line is read whole before any of it is written.
    #[track_caller]
    pub fn run(&self, stream: &Stream, from: Whole<T>, to: Whole<T, true>) -> Result<()> {
        let [before, after] =
            self.tables.each_ref().map(|table| View::new(table.slice(), &[table.slice().len(), 1]));
        self.plan.run(stream, ((from, before?), (to, after?)), Scattered)
    }
}
