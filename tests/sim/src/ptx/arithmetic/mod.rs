//! What each instruction that only computes a value means.

#[macro_use]
mod formula;

mod atomic;
mod bits;
mod compare;
mod convert;
mod float;
mod integer;
mod rounding;

pub use atomic::Atomic;
pub use formula::{Formula, Term};

use super::read::Opcode;
use super::types::{Space, Type};

/// `None` if the instruction is not one of these, or is not implemented.
pub fn formula(opcode: &mut Opcode) -> Option<Formula> {
    if opcode.name == "cvt" {
        return convert::formula(opcode);
    }
    let ty = if opcode.name == "isspacep" { Type::PRED } else { opcode.take_type()? };
    let mut f = Formula::new(ty);
    match opcode.name {
        _ if ty.bits == 8 => return None,
        "cvta" if ty.is_wide() => {
            let window = opcode.take_with(Space::named)?.window();
            let shift = if opcode.take("to") { window.wrapping_neg() } else { window };
            let address = f.input(ty);
            f.map1(address, move |address: u64| address.wrapping_add(shift))
        }
        "isspacep" => {
            let (space, address) = (opcode.take_with(Space::named)?, f.input(Type::U64));
            f.map1(address, move |address: u64| Space::of(address) == space)
        }
        "setp" => compare::set_predicate(&mut f, opcode, ty)?,
        "mov" | "selp" => bits::formula(&mut f, opcode, ty)?,
        _ if ty.is_float() => float::formula(&mut f, opcode, ty)?,
        _ => bits::formula(&mut f, opcode, ty).or_else(|| integer::formula(&mut f, opcode, ty))?,
    };
    Some(f)
}
