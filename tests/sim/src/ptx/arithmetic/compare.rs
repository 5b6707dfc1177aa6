//! `setp`.

use super::bits::logic;
use super::float::flush;
use super::formula::{Formula, Term};
use crate::ptx::read::Opcode;
use crate::ptx::types::Type;

/// The outcomes that satisfy a comparison: less, equal, greater and unordered.
fn outcomes(name: &str, ty: Type) -> Option<[bool; 4]> {
    let (name, unordered) = match name.strip_suffix('u') {
        Some(name) if ty.is_float() => (name, true),
        _ => (name, false),
    };
    Some(match name {
        "eq" => [false, true, false, unordered],
        "ne" => [true, false, true, unordered],
        "lt" | "lo" => [true, false, false, unordered],
        "le" | "ls" => [true, true, false, unordered],
        "gt" | "hi" => [false, false, true, unordered],
        "ge" | "hs" => [false, true, true, unordered],
        "num" => [true, true, true, false],
        "nan" => [false, false, false, true],
        _ => return None,
    })
}

#[inline]
fn satisfies<T: PartialOrd>(a: T, b: T, [less, equal, greater, unordered]: [bool; 4]) -> bool {
    let (lt, eq, gt) = (a < b, a == b, a > b);
    lt & less | eq & equal | gt & greater | !(lt | eq | gt) & unordered
}

pub fn set_predicate(f: &mut Formula, opcode: &mut Opcode, ty: Type) -> Option<Term> {
    let wanted = opcode.take_with(|name| outcomes(name, ty))?;
    let mut both = f.inputs(ty);
    if ty == Type::F32 && opcode.take("ftz") {
        both = both.map(|term| flush(f, ty, term));
    }
    f.output = Type::PRED;
    let holds = match ty {
        Type::F32 | Type::F64 => {
            for_float!(ty, T => f.map2(both, move |a: T, b: T| satisfies(a, b, wanted)))
        }
        _ if ty.is_float() => return None,
        _ => for_integer!(ty, T => f.map2(both, move |a: T, b: T| satisfies(a, b, wanted))),
    };
    let Some(name) = opcode.take_one_of(&["and", "or", "xor"]) else { return Some(holds) };
    let other = f.input(Type::PRED);
    Some(logic(f, name, Type::PRED, [holds, other]))
}
