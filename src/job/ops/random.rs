//! Random numbers from Philox4x32-10. Each is a function of the seed and of its place in the array, so no schedule
//! can change it.

use super::recording::{added, made, parts_of};
use super::sources::arange;
use crate::error::Result;
use crate::expr::axes::shape_of;
use crate::expr::{Expr, Float, IntoExpr, Ints, with_job};
use crate::graph::{FIXED_LEVEL, Index, NodeOp, Placed};
use crate::shape::{Format, Primitive, count_of};
use std::f64::consts::{PI, TAU};
use std::ops::RangeInclusive;

const ROUNDS: u32 = 10;
const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// The normal numbers that come from one counter lie this far apart, so that neighbouring threads write neighbours.
const LANES: usize = 32;
/// Those that one thread takes, which share the work on the key.
const COUNTERS: usize = 2;
/// So many are quicker stored together than computed one by one, and do not take much memory.
const STORED_COUNTS: RangeInclusive<usize> = 1 << 16..=1 << 27;

/// The low half, and then the high one.
fn halves(word: Expr<u64>) -> [Expr<u32>; 2] {
    [word.cast(), (word >> 32).cast()]
}

fn places(shape: &[usize]) -> Result<Expr<u64>> {
    Ok(arange(count_of(shape)?).reshape(shape).cast())
}

/// 128 bits for each of some numbers. The counter has the number, and then `stream`.
fn random_words(seed: Expr<u64>, numbers: Expr<u64>, stream: u32) -> [Expr<u64>; 2] {
    let ([low, high], key) = (halves(numbers), halves(seed));
    let round = |[a, b, c, d]: [Expr<u32>; 4], round: u32| {
        let [first, second] = [0, 1].map(|it| key[it] + KEY_STEPS[it].wrapping_mul(round));
        let ([a_low, a_high], [c_low, c_high]) =
            (halves(a.cast::<u64>() * MULTIPLIERS[0]), halves(c.cast::<u64>() * MULTIPLIERS[1]));
        [c_high ^ b ^ first, c_low, a_high ^ d ^ second, a_low]
    };
    let [a, b, c, d] =
        (0..ROUNDS).fold([low, high, stream.into(), 0.into()], round).map(Expr::cast::<u64>);
    [a << 32 | b, c << 32 | d]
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
        let [word, _] = random_words(seed.lift(), places(&shape_of(&shape)?)?, 0);
        Ok(match T::TYPE.primitive {
            Primitive::Float(Format::F64) => fraction::<f64>(word, 53, 0.0).cast(),
            Primitive::Float(Format::F16) => fraction::<f32>(word, 11, 0.0).cast(),
            Primitive::Float(Format::Bf16) => fraction::<f32>(word, 8, 0.0).cast(),
            _ => fraction::<f32>(word, 24, 0.0).cast(),
        })
    })
}

/// The sine and the cosine of at most half a turn, within 3e-7. Taylor's series for half the angle need no reduction.
fn on_the_circle<T: Float>(turns: Expr<T>) -> [Expr<T>; 2] {
    let term = |power: i32| {
        (1..=power).map(|it| PI / f64::from(it)).product::<f64>() * (-1f64).powi(power / 2)
    };
    let series = |highest: i32, factor: f64| {
        let terms = (0..=highest).rev().step_by(2).map(|it| Expr::literal(factor * term(it)));
        terms.reduce(|sum, term| sum.mul_add(turns * turns, term)).expect("it has terms")
    };
    let chord = turns * series(11, 2.0);
    [chord * series(12, 1.0), (chord * chord).mul_add(-0.5, 1.0)]
}

/// One of the two numbers of Box and Muller's way. The first fraction is above 0, so that it has a logarithm.
fn gaussian<T: Float>([radius, angle]: [Expr<u64>; 2], bits: u64, is_sine: Expr<bool>) -> Expr<T> {
    let turns = fraction::<T>(angle, bits, -(2f64.powi(bits as i32 - 1)));
    let [sine, cosine] = match size_of::<T>() {
        4 => on_the_circle(turns),
        _ => [(turns * TAU).sin(), (turns * TAU).cos()],
    };
    (fraction::<T>(radius, bits, 0.5).ln() * -2.0).sqrt() * is_sine.select::<T>(sine, cosine)
}

/// One of the numbers that some words give, which are two of `f64` and else four.
fn member<T: Float>(words: [Expr<u64>; 2], is_later: Expr<bool>, is_sine: Expr<bool>) -> Expr<T> {
    if size_of::<T>() == 8 {
        return gaussian::<f64>(words, 64, is_sine).cast();
    }
    let word = is_later.select::<u64>(words[1], words[0]);
    gaussian::<f32>([word, word << 32], 32, is_sine).cast()
}

/// The same numbers from a kernel in which each thread writes all that its words give.
fn stored_together<T: Float>(seed: Expr<u64>, shape: &[usize], members: usize) -> Result<Expr<T>> {
    let (count, group) = (count_of(shape)?, COUNTERS * members * LANES);
    let (threads, whole) = ([count.div_ceil(group), LANES], count.next_multiple_of(group));
    let counters = places(&[threads[0], group / members])?;
    let stored = if whole == count { shape } else { &[whole] };
    let piece = |at: usize| {
        let place = Index::along(0, &threads) * group as i64
            + Index::along(1, &threads)
            + (at * LANES) as i64;
        let words = random_words(
            seed,
            counters.slice(1, at / members * LANES..(at / members + 1) * LANES),
            1,
        );
        let values = parts_of(member::<T>(words, (at % 4 >= 2).into(), (at % 2 == 1).into()))?;
        Ok(Placed { values, indices: place.unravelled(stored, &threads) })
    };
    let pieces = (0..group / LANES).map(piece).collect::<Result<_>>()?;
    let all: Expr<T> =
        added(|graph| Ok(graph.add_whole(NodeOp::Assembled { pieces, shape: stored.into() })))?;
    Ok(if whole == count { all } else { all.slice(0, ..count).reshape(shape) })
}

/// Like [`uniform`], for normal numbers with mean 0 and variance 1. They are independent of the uniform ones of
/// the same seed.
#[track_caller]
pub fn normal<T: Float>(seed: impl IntoExpr<Expr<u64>>, shape: impl Ints) -> Expr<T> {
    made(|| {
        let (seed, shape, members) =
            (seed.lift(), shape_of(&shape)?, if size_of::<T>() == 8 { 2 } else { 4 });
        let of_seed = parts_of(seed)?[0];
        let varies = with_job(|job| {
            Ok(job.graph[of_seed].level() > FIXED_LEVEL && job.graph[of_seed].shape.is_empty())
        })?;
        if varies && STORED_COUNTS.contains(&count_of(&shape)?) {
            return stored_together(seed, &shape, members);
        }
        let (place, lanes) = (places(&shape)?, LANES as u64);
        let (row, shift) = (place >> u64::from(LANES.ilog2()), u64::from(members.ilog2()));
        let words = random_words(seed, (row >> shift) * lanes + (place & (lanes - 1)), 1);
        Ok(member(words, (row & 2).ne(0), (row & 1).ne(0)))
    })
}
