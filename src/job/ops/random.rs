//! Random numbers from Philox4x32-10. Each is a function of the seed and of its place in the array, so no schedule
//! can change it.

use super::recording::made;
use super::sources::arange;
use crate::error::Result;
use crate::expr::axes::shape_of;
use crate::expr::{Expr, Float, IntoExpr, Ints};
use crate::shape::{Format, Primitive, count_of};

const ROUNDS: u32 = 10;
const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// The low half, and then the high one.
fn halves(word: Expr<u64>) -> [Expr<u32>; 2] {
    [word.cast(), (word >> 32).cast()]
}

/// 128 bits for each element. The counter has the element's place, and then `stream`.
fn random_words(seed: Expr<u64>, shape: &impl Ints, stream: u32) -> Result<[Expr<u64>; 2]> {
    let shape = shape_of(shape)?;
    let ([low, high], key) =
        (halves(arange(count_of(&shape)?).reshape(&shape).cast()), halves(seed));
    let round = |[a, b, c, d]: [Expr<u32>; 4], round: u32| {
        let [first, second] = [0, 1].map(|it| key[it] + KEY_STEPS[it].wrapping_mul(round));
        let ([a_low, a_high], [c_low, c_high]) =
            (halves(a.cast::<u64>() * MULTIPLIERS[0]), halves(c.cast::<u64>() * MULTIPLIERS[1]));
        [c_high ^ b ^ first, c_low, a_high ^ d ^ second, a_low]
    };
    let [a, b, c, d] =
        (0..ROUNDS).fold([low, high, stream.into(), 0.into()], round).map(Expr::cast::<u64>);
    Ok([a << 32 | b, c << 32 | d])
}

/// The top `bits` of a word as a fraction of 1, plus `offset` in the last place.
fn fraction<T: Float>(word: Expr<u64>, bits: u64, offset: f64) -> Expr<T> {
    let top = word >> (64 - bits);
    let top: Expr<T> = if bits <= 32 { top.cast::<u32>().cast() } else { top.cast() };
    (top + offset) * 0.5f64.powi(bits as i32)
}

/// Random numbers that are spread evenly from 0 to below 1.
///
/// The same seed and shape give the same numbers, in any job and on any GPU. So give each array, and each round of
/// a loop, a seed of its own. Any two seeds will do, such as `seed` and `seed + 1`.
///
/// ```
/// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
/// let pi = Job::new(|seed: Expr<u64>| {
///     let [x, y] = uniform::<f32>(seed, [2, 2000]).unstack(0);
///     x.hypot(y).lt(1.0).mean(..) * 4.0
/// });
/// assert!((stream.download(&pi.call(&stream, 7)?)?[0] - 3.14).abs() < 0.15);
/// # Ok::<(), Error>(())
/// ```
#[track_caller]
pub fn uniform<T: Float>(seed: impl IntoExpr<Expr<u64>>, shape: impl Ints) -> Expr<T> {
    made(|| {
        let [word, _] = random_words(seed.lift(), &shape, 0)?;
        Ok(match T::TYPE.primitive {
            Primitive::Float(Format::F64) => fraction::<f64>(word, 53, 0.0).cast(),
            Primitive::Float(Format::F16) => fraction::<f32>(word, 11, 0.0).cast(),
            Primitive::Float(Format::Bf16) => fraction::<f32>(word, 8, 0.0).cast(),
            _ => fraction::<f32>(word, 24, 0.0).cast(),
        })
    })
}

/// Box and Muller's way. The first fraction is above 0, so that it has a logarithm.
fn gaussian<T: Float>([radius, angle]: [Expr<u64>; 2], bits: u64) -> Expr<T> {
    (fraction::<T>(radius, bits, 0.5).ln() * -2.0).sqrt()
        * (fraction::<T>(angle, bits, 0.0) * 2.0).cos_pi()
}

/// Like [`uniform`], for normal numbers with mean 0 and variance 1. They are independent of the uniform ones of
/// the same seed.
#[track_caller]
pub fn normal<T: Float>(seed: impl IntoExpr<Expr<u64>>, shape: impl Ints) -> Expr<T> {
    made(|| {
        let words = random_words(seed.lift(), &shape, 1)?;
        Ok(if size_of::<T>() == 8 {
            gaussian::<f64>(words, 64).cast()
        } else {
            gaussian::<f32>(words, 32).cast()
        })
    })
}
