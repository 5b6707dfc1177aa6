//! `cvt`. A short integer result is extended to 32 bits, since its register may be that wide.

use super::float::{flush, saturate};
use super::formula::{Formula, Term};
use super::rounding::{Rounding, encode, narrow};
use crate::ptx::read::Opcode;
use crate::ptx::types::{Class, Type};

pub fn formula(opcode: &mut Opcode) -> Option<Formula> {
    if let Some(half) = opcode.take_with(|word| Type::named(word.strip_suffix("x2")?)) {
        return pair(opcode, half);
    }
    let (to, from) = (opcode.take_type()?, opcode.take_type()?);
    let (flushes, saturates) = (opcode.take("ftz"), opcode.take("sat"));
    let mode = opcode.take_with(Rounding::named);
    let whole = opcode.take_with(|word| Rounding::named(word.strip_suffix('i')?));
    let mut f = Formula::new(to);
    f.is_loose = true;
    let mut value = f.input(from);
    if flushes && from == Type::F32 {
        value = flush(&mut f, from, value);
    }
    value = match (from.is_float(), to.is_float()) {
        (false, false) => between_integers(&mut f, value, from, to, saturates),
        (false, true) => to_float(&mut f, value, from, to, mode?),
        (true, false) => to_integer(&mut f, value, from, to, whole?),
        (true, true) => {
            let mut value = widen(&mut f, value, from);
            if let Some(whole) = whole {
                value = f.map1(value, move |a: f64| whole.to_whole(a));
            }
            let is_exact = from.bits <= to.bits;
            shorten(&mut f, value, to, mode.or(is_exact.then_some(Rounding::Nearest))?)
        }
    };
    if flushes && to == Type::F32 {
        value = flush(&mut f, to, value);
    }
    if saturates && to.is_float() {
        (to.bits >= 32).then(|| saturate(&mut f, to, value))?;
    }
    Some(f)
}

/// Two `f32` to a word of two halves, the first in the upper one.
fn pair(opcode: &mut Opcode, half: Type) -> Option<Formula> {
    let (mode, mut f) = (opcode.take_with(Rounding::named)?, Formula::new(Type::U32));
    (half.is_float() && half.bits == 16 && opcode.take("f32")).then_some(())?;
    let both = f.inputs(Type::F32);
    f.map2(both, move |a: f32, b: f32| {
        (narrow(a.into(), half, mode) << 16 | narrow(b.into(), half, mode)) as u32
    });
    Some(f)
}

fn limits(ty: Type) -> (i128, i128) {
    let count = 1 << ty.bits;
    if ty.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

/// From a 64-bit word to the row that `to` lives in.
fn truncate(f: &mut Formula, value: Term, to: Type) -> Term {
    if to.is_wide() { value } else { f.map1(value, |a: u64| a as u32) }
}

fn between_integers(f: &mut Formula, value: Term, from: Type, to: Type, saturates: bool) -> Term {
    let (least, most) = limits(to);
    let value = for_integer!(from, T => match (saturates, to.is_wide()) {
        (true, _) => {
            let clamped = f.map1(value, move |a: T| i128::from(a).clamp(least, most) as u64);
            truncate(f, clamped, to)
        }
        (false, true) => f.map1(value, |a: T| i128::from(a) as u64),
        (false, false) => f.map1(value, |a: T| i128::from(a) as u32),
    });
    f.extend(value, to)
}

fn to_float(f: &mut Formula, value: Term, from: Type, to: Type, mode: Rounding) -> Term {
    for_integer!(from, T => match (to, mode) {
        (Type::F32 | Type::F64, Rounding::Nearest) => for_float!(to, F => f.map1(value, |a: T| a as F)),
        _ => {
            let bits = f.map1(value, move |a: T| {
                let a = i128::from(a);
                encode(a < 0, a.unsigned_abs() as u64, 0, to, mode)
            });
            truncate(f, bits, to)
        }
    })
}

fn to_integer(f: &mut Formula, value: Term, from: Type, to: Type, mode: Rounding) -> Term {
    let (value, (least, most)) = (widen(f, value, from), limits(to));
    let for_nan = if from.is_wide() || to.is_wide() { to.extend(1 << (to.bits - 1)) } else { 0 };
    let value = f.map1(value, move |a: f64| {
        if a.is_nan() { for_nan } else { (mode.to_whole(a) as i128).clamp(least, most) as u64 }
    });
    truncate(f, value, to)
}

/// From any float to `f64`, which is exact.
fn widen(f: &mut Formula, value: Term, from: Type) -> Term {
    match (from.class, from.bits) {
        (Class::Brain, _) => f.map1(value, |a: u32| f64::from(f32::from_bits(a << 16))),
        (_, 16) => f.map1(value, |a: u32| half::f16::from_bits(a as u16).to_f64_const()),
        (_, 32) => f.map1(value, |a: f32| f64::from(a)),
        _ => f.map1(value, |a: f64| a),
    }
}

/// From `f64` to any float.
fn shorten(f: &mut Formula, value: Term, to: Type, mode: Rounding) -> Term {
    match (to, mode) {
        (Type::F64, _) => value,
        (Type::F32, Rounding::Nearest) => f.map1(value, |a: f64| a as f32),
        _ => f.map1(value, move |a: f64| narrow(a, to, mode) as u32),
    }
}
