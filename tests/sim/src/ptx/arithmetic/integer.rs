//! Integer arithmetic.

use super::formula::{Formula, Term};
use crate::ptx::read::Opcode;
use crate::ptx::types::Type;

pub fn formula(f: &mut Formula, opcode: &mut Opcode, ty: Type) -> Option<Term> {
    let (name, a) = (opcode.name, f.input(ty));
    match name {
        _ if ty == Type::PRED => return None,
        "neg" => return Some(for_word!(ty, T => f.map1(a, T::wrapping_neg))),
        "abs" if ty.is_wide() => return Some(f.map1(a, i64::wrapping_abs)),
        "abs" => return Some(f.map1(a, i32::wrapping_abs)),
        _ => {}
    }
    let both = [a, f.input(ty)];
    Some(match name {
        "add" if ty.bits == 32 && opcode.take("sat") => f.map2(both, i32::saturating_add),
        "sub" if ty.bits == 32 && opcode.take("sat") => f.map2(both, i32::saturating_sub),
        "add" | "addc" | "sub" | "subc" => sum(f, opcode, ty, both),
        "mul" => product(f, opcode, ty, both)?,
        "mad" | "madc" => {
            let terms = [product(f, opcode, ty, both)?, f.input(f.output)];
            sum(f, opcode, f.output, terms)
        }
        // PTX leaves division by zero open.
        "div" => {
            for_integer!(ty, T => f.map2(both, |a: T, b: T| if b == 0 { !0 } else { a.wrapping_div(b) }))
        }
        "rem" => {
            for_integer!(ty, T => f.map2(both, |a: T, b: T| if b == 0 { !0 } else { a.wrapping_rem(b) }))
        }
        "min" => for_integer!(ty, T => f.map2(both, T::min)),
        "max" => for_integer!(ty, T => f.map2(both, T::max)),
        _ => return None,
    })
}

fn product(f: &mut Formula, opcode: &mut Opcode, ty: Type, both: [Term; 2]) -> Option<Term> {
    let part = opcode.take_one_of(&["lo", "hi", "wide"])?;
    if part == "wide" {
        f.output.bits *= 2;
    }
    Some(match (part, ty.bits) {
        ("lo", _) | ("wide", 16) => for_word!(ty, T => f.map2(both, T::wrapping_mul)),
        ("hi", 16) => f.map2(both, |a: u32, b: u32| a.wrapping_mul(b) >> 16),
        ("hi", _) => for_integer!(ty, T => f.map2(both, |a: T, b: T| {
            (i128::from(a).wrapping_mul(b.into()) >> T::BITS) as T
        })),
        (_, 32) if ty.is_signed() => {
            f.map2(both, |a: i32, b: i32| i64::from(a).wrapping_mul(b.into()))
        }
        (_, 32) => f.map2(both, |a: u32, b: u32| u64::from(a).wrapping_mul(b.into())),
        _ => return None,
    })
}

/// A sum or a difference, which may take the carry flag in and give it out.
fn sum(f: &mut Formula, opcode: &mut Opcode, ty: Type, [a, b]: [Term; 2]) -> Term {
    let (subtracts, takes_carry) = (opcode.name.starts_with("sub"), opcode.name.ends_with('c'));
    let exact = move |a: i128, b: i128, carry: bool| {
        let b = b + i128::from(carry && takes_carry);
        if subtracts { a - b } else { a + b }
    };
    if ty.bits >= 32 && opcode.take("cc") {
        f.carry = Some(for_word!(ty, T => f.map3([a, b, Term::Carry], move |a: T, b: T, carry| {
            exact(a.into(), b.into(), carry) >> T::BITS != 0
        })));
    }
    for_word!(ty, T => match (takes_carry, subtracts) {
        (true, _) => f.map3([a, b, Term::Carry], move |a: T, b: T, carry| exact(a.into(), b.into(), carry) as T),
        (false, true) => f.map2([a, b], T::wrapping_sub),
        (false, false) => f.map2([a, b], T::wrapping_add),
    })
}
