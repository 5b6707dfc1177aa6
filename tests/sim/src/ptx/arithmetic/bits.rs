//! Moves, logic, shifts and bit fields.

use super::formula::{Formula, Term};
use crate::ptx::read::Opcode;
use crate::ptx::types::Type;

/// Leaves the formula as it was if the instruction is not one of these.
pub fn formula(f: &mut Formula, opcode: &mut Opcode, ty: Type) -> Option<Term> {
    Some(match opcode.name {
        "mov" | "not" | "cnot" => {
            let a = f.input(ty);
            match opcode.name {
                "mov" => for_word!(ty, T => f.map1(a, |a: T| a)),
                "not" if ty != Type::PRED => for_word!(ty, T => f.map1(a, |a: T| !a)),
                _ => for_word!(ty, T => f.map1(a, |a: T| T::from(a == 0))),
            }
        }
        "and" | "or" | "xor" => {
            let both = f.inputs(ty);
            logic(f, opcode.name, ty, both)
        }
        "selp" => {
            let terms = [f.input(ty), f.input(ty), f.input(Type::PRED)];
            for_word!(ty, T => f.map3(terms, |a: T, b: T, first: bool| if first { a } else { b }))
        }
        "shl" => {
            let terms = [f.input(ty), f.input(Type::U32)];
            for_word!(ty, T => f.map2(terms, T::unbounded_shl))
        }
        "shr" => {
            let terms = [f.input(ty), f.input(Type::U32)];
            for_integer!(ty, T => f.map2(terms, T::unbounded_shr))
        }
        "popc" | "clz" | "brev" | "bfind" if ty.bits >= 32 => scan(f, opcode, ty),
        "bfe" if ty.bits >= 32 => {
            let terms = [f.input(ty), f.input(Type::U32), f.input(Type::U32)];
            for_integer!(ty, T => f.map3(terms, |a: T, start: u32, len: u32| {
                let spare = T::BITS.saturating_sub(len & 0xFF);
                a.unbounded_shr(start & 0xFF).unbounded_shl(spare).unbounded_shr(spare)
            }))
        }
        "bfi" if ty.bits >= 32 => {
            let terms = [f.input(ty), f.input(ty), f.input(Type::U32), f.input(Type::U32)];
            for_word!(ty, T => f.map4(terms, |field: T, base: T, start: u32, len: u32| {
                let place = (!T::MAX.unbounded_shl(len & 0xFF)).unbounded_shl(start & 0xFF);
                base & !place | field.unbounded_shl(start & 0xFF) & place
            }))
        }
        "shf" if ty.bits == 32 => {
            let left = opcode.take_one_of(&["l", "r"])? == "l";
            let wraps = opcode.take_one_of(&["wrap", "clamp"])? == "wrap";
            let terms = f.inputs(ty);
            f.map3(terms, move |low: u32, high: u32, by: u32| {
                let (pair, by) = (join(low, high), if wraps { by % 32 } else { by.min(32) });
                (if left { pair << by >> 32 } else { pair >> by }) as u32
            })
        }
        "prmt" if ty.bits == 32 => {
            let terms = f.inputs(ty);
            f.map3(terms, permute)
        }
        "lop3" if ty.bits == 32 => {
            let terms = f.inputs(ty);
            f.map4(terms, look_up)
        }
        _ => return None,
    })
}

/// `name` is `and`, `or` or `xor`.
pub fn logic(f: &mut Formula, name: &str, ty: Type, both: [Term; 2]) -> Term {
    for_word!(ty, T => match name {
        "and" => f.map2(both, |a: T, b: T| a & b),
        "or" => f.map2(both, |a: T, b: T| a | b),
        _ => f.map2(both, |a: T, b: T| a ^ b),
    })
}

fn scan(f: &mut Formula, opcode: &mut Opcode, ty: Type) -> Term {
    let a = f.input(ty);
    if opcode.name == "brev" {
        return for_word!(ty, T => f.map1(a, T::reverse_bits));
    }
    f.output = Type::U32;
    for_word!(ty, T => match opcode.name {
        "popc" => f.map1(a, T::count_ones),
        "clz" => f.map1(a, T::leading_zeros),
        _ => {
            let (signed, as_shift) = (ty.is_signed(), opcode.take("shiftamt"));
            f.map1(a, move |a: T| match if signed && a.cast_signed() < 0 { !a } else { a } {
                0 => u32::MAX,
                a if as_shift => a.leading_zeros(),
                a => a.ilog2(),
            })
        }
    })
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Each of four nibbles picks a byte and, with its top bit, asks for that byte's sign instead.
fn permute(low: u32, high: u32, picks: u32) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|index| {
        let pick = picks >> (4 * index);
        let byte = join(low, high).to_le_bytes()[pick as usize & 7];
        if pick & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    }))
}

/// Applies a truth table to each bit of three words.
fn look_up(a: u32, b: u32, c: u32, table: u32) -> u32 {
    (0..8).filter(|row| table >> row & 1 == 1).fold(0, |result, row| {
        let matches = |word: u32, bit: u32| if row & bit == 0 { !word } else { word };
        result | matches(a, 4) & matches(b, 2) & matches(c, 1)
    })
}
