//! Arithmetic on `f32` and `f64`. An approximate instruction gives a nearly exact result.

use std::num::FpCategory;

use super::formula::{Formula, Term};
use super::rounding::{self, Rounding};
use crate::ptx::read::Opcode;
use crate::ptx::types::Type;

/// Makes a subnormal number a zero of the same sign.
pub fn flush(f: &mut Formula, ty: Type, term: Term) -> Term {
    for_float!(ty, T => f.map1(term, |a: T| if a.is_subnormal() { T::copysign(0.0, a) } else { a }))
}

/// Clamps to between 0 and 1, with 0 for NaN.
pub fn saturate(f: &mut Formula, ty: Type, term: Term) -> Term {
    for_float!(ty, T => f.map1(term, |a: T| if a > 0.0 { a.min(1.0) } else { 0.0 }))
}

pub fn formula(f: &mut Formula, opcode: &mut Opcode, ty: Type) -> Option<Term> {
    let arity = match opcode.name {
        _ if ty.bits < 32 => return None,
        "fma" | "mad" => 3,
        "add" | "sub" | "mul" | "div" | "min" | "max" | "copysign" => 2,
        _ => 1,
    };
    let flushes = opcode.take("ftz");
    let mut terms: Vec<_> = (0..arity).map(|_| f.input(ty)).collect();
    if flushes {
        terms.iter_mut().for_each(|term| *term = flush(f, ty, *term));
    }
    let mut result = if opcode.take("approx") {
        approximate(f, opcode.name, ty, &terms, flushes)?
    } else {
        match opcode.take_with(Rounding::named) {
            Some(Rounding::Nearest) | None => nearest(f, opcode, ty, &terms)?,
            Some(mode) => directed(f, opcode.name, ty, &terms, mode)?,
        }
    };
    if flushes {
        result = flush(f, ty, result);
    }
    Some(if opcode.take("sat") { saturate(f, ty, result) } else { result })
}

fn nearest(f: &mut Formula, opcode: &mut Opcode, ty: Type, terms: &[Term]) -> Option<Term> {
    Some(for_float!(ty, T => match (opcode.name, terms) {
        ("neg", &[a]) => f.map1(a, |a: T| -a),
        ("abs", &[a]) => f.map1(a, T::abs),
        ("sqrt", &[a]) => f.map1(a, T::sqrt),
        ("rcp", &[a]) => f.map1(a, T::recip),
        ("testp", &[a]) => {
            let wanted = opcode.take_with(categories)?;
            f.output = Type::PRED;
            f.map1(a, move |a: T| wanted.contains(&a.classify()))
        }
        ("add", &[a, b]) => f.map2([a, b], |a: T, b: T| a + b),
        ("sub", &[a, b]) => f.map2([a, b], |a: T, b: T| a - b),
        ("mul", &[a, b]) => f.map2([a, b], |a: T, b: T| a * b),
        ("div", &[a, b]) => {
            opcode.take("full");
            f.map2([a, b], |a: T, b: T| a / b)
        }
        ("copysign", &[a, b]) => f.map2([a, b], |sign: T, size: T| size.copysign(sign)),
        ("min" | "max", &[a, b]) => {
            let (least, keeps_nan) = (opcode.name == "min", opcode.take("NaN"));
            f.map2([a, b], move |a: T, b: T| match (a.is_nan(), b.is_nan()) {
                (false, false) => if a.total_cmp(&b).is_lt() == least { a } else { b },
                (a_is_nan, _) => if a_is_nan == keeps_nan { a } else { b },
            })
        }
        ("fma" | "mad", &[a, b, c]) => f.map3([a, b, c], T::mul_add),
        _ => return None,
    }))
}

fn categories(name: &str) -> Option<&'static [FpCategory]> {
    use FpCategory::{Infinite, Nan, Normal, Subnormal, Zero};
    Some(match name {
        "finite" => &[Zero, Subnormal, Normal],
        "infinite" => &[Infinite],
        "number" => &[Zero, Subnormal, Normal, Infinite],
        "notanumber" => &[Nan],
        "normal" => &[Zero, Normal],
        "subnormal" => &[Subnormal],
        _ => return None,
    })
}

fn directed(f: &mut Formula, name: &str, ty: Type, terms: &[Term], mode: Rounding) -> Option<Term> {
    use rounding::{divide, fused, square_root};
    Some(for_float!(ty, T => match (name, terms) {
        ("sqrt", &[a]) => f.map1(a, move |a: T| square_root(a, mode)),
        ("rcp", &[a]) => f.map1(a, move |a: T| divide(1.0, a, mode)),
        ("add", &[a, b]) => f.map2([a, b], move |a: T, b: T| fused(a, 1.0, b, mode)),
        ("sub", &[a, b]) => f.map2([a, b], move |a: T, b: T| fused(a, 1.0, -b, mode)),
        // Adding a zero of the product's own sign changes nothing in any mode.
        ("mul", &[a, b]) => f.map2([a, b], move |a: T, b: T| fused(a, b, T::copysign(0.0, a * b), mode)),
        ("div", &[a, b]) => f.map2([a, b], move |a: T, b: T| divide(a, b, mode)),
        ("fma" | "mad", &[a, b, c]) => f.map3([a, b, c], move |a: T, b: T, c: T| fused(a, b, c, mode)),
        _ => return None,
    }))
}

fn approximate(
    f: &mut Formula,
    name: &str,
    ty: Type,
    terms: &[Term],
    flushes: bool,
) -> Option<Term> {
    let function: fn(f64) -> f64 = match name {
        "rcp" => f64::recip,
        "rsqrt" => |a| a.sqrt().recip(),
        _ if ty.is_wide() => return None,
        "sqrt" => f64::sqrt,
        "sin" => f64::sin,
        "cos" => f64::cos,
        "tanh" => f64::tanh,
        "ex2" => f64::exp2,
        "lg2" => f64::log2,
        // It multiplies by the reciprocal, which is zero for the largest divisors.
        "div" => {
            return Some(f.map2([terms[0], terms[1]], |a: f32, b: f32| {
                if b.recip().is_subnormal() { a * 0f32.copysign(b) } else { a / b }
            }));
        }
        _ => return None,
    };
    if !ty.is_wide() {
        return Some(f.map1(terms[0], move |a: f32| function(a.into()) as f32));
    }
    // With `.ftz`, the double-precision forms read and write only the upper word.
    let kept = if flushes { u64::MAX << 32 } else { u64::MAX };
    Some(f.map1(terms[0], move |a: u64| function(f64::from_bits(a & kept)).to_bits() & kept))
}
