//! What `atom` and `red` leave in memory.

use crate::ptx::types::Type;

#[derive(Clone, Copy, PartialEq)]
pub enum Atomic {
    Add,
    Min,
    Max,
    Increment,
    Decrement,
    And,
    Or,
    Xor,
    Exchange,
    CompareAndSwap,
}

impl Atomic {
    pub fn named(name: &str, ty: Type) -> Option<Atomic> {
        Some(match name {
            "add" if ty.bits >= 32 => Atomic::Add,
            _ if ty.is_float() => return None,
            "min" => Atomic::Min,
            "max" => Atomic::Max,
            "inc" => Atomic::Increment,
            "dec" => Atomic::Decrement,
            "and" => Atomic::And,
            "or" => Atomic::Or,
            "xor" => Atomic::Xor,
            "exch" => Atomic::Exchange,
            "cas" => Atomic::CompareAndSwap,
            _ => return None,
        })
    }

    pub fn apply(self, ty: Type, in_global_memory: bool, operands: [u64; 3]) -> u64 {
        let [old, b, c] = operands.map(|value| ty.extend(value));
        let is_less = if ty.is_signed() { (old as i64) < b as i64 } else { old < b };
        match self {
            Atomic::Add if ty == Type::F32 => {
                let flush = |a: f32| if in_global_memory && a.is_subnormal() { a * 0.0 } else { a };
                let [old, b] = [old, b].map(|bits| flush(f32::from_bits(bits as u32)));
                flush(old + b).to_bits().into()
            }
            Atomic::Add if ty == Type::F64 => (f64::from_bits(old) + f64::from_bits(b)).to_bits(),
            Atomic::Add => old.wrapping_add(b),
            Atomic::Min if is_less => old,
            Atomic::Max if !is_less => old,
            Atomic::Increment if is_less => old.wrapping_add(1),
            Atomic::Increment => 0,
            Atomic::Decrement if old != 0 && old <= b => old - 1,
            Atomic::Min | Atomic::Max | Atomic::Decrement | Atomic::Exchange => b,
            Atomic::And => old & b,
            Atomic::Or => old | b,
            Atomic::Xor => old ^ b,
            Atomic::CompareAndSwap if old == b => c,
            Atomic::CompareAndSwap => old,
        }
    }
}
