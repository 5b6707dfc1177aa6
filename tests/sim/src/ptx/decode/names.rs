//! What names mean inside a function.

use super::emit::register;
use crate::ptx::kernel::Special;
use crate::ptx::registers::Operand;
use crate::ptx::types::Space;

#[derive(Clone, Copy)]
pub enum Meaning {
    Register {
        operand: Operand,
        bits: u32,
    },
    /// A variable whose address is known now.
    Fixed(Space, usize),
    /// A variable whose address comes with the launch.
    Late(Space, Special),
}

/// The registers that `.reg .b32 %r<9>` declares.
pub struct Family<'a> {
    pub prefix: &'a str,
    pub first: u32,
    pub count: u32,
    pub bits: u32,
}

/// The declarations between one pair of braces.
#[derive(Default)]
pub struct Scope<'a> {
    pub families: Vec<Family<'a>>,
    pub names: rustc_hash::FxHashMap<&'a str, Meaning>,
    /// The operation that each label stands before.
    pub labels: rustc_hash::FxHashMap<&'a str, usize>,
    /// Branches whose labels are still to be looked up.
    pub branches: Vec<(usize, &'a str)>,
}

impl Scope<'_> {
    pub fn find(&self, name: &str) -> Option<Meaning> {
        let member = self.families.iter().find_map(|family| {
            let index: u32 = name.strip_prefix(family.prefix)?.parse().ok()?;
            let operand = (index < family.count)
                .then(|| register(family.first + index, family.bits == 64))?;
            Some(Meaning::Register { operand, bits: family.bits })
        });
        member.or_else(|| self.names.get(name).copied())
    }
}

pub fn special_register(name: &str) -> Option<Special> {
    if let Some((name, axis)) = name.split_once('.') {
        let axis = ["x", "y", "z"].iter().position(|known| *known == axis)?;
        return Some(match name {
            "%tid" => Special::Thread(axis),
            "%ntid" => Special::BlockSize(axis),
            "%ctaid" => Special::Block(axis),
            "%nctaid" => Special::GridSize(axis),
            _ => return None,
        });
    }
    Some(match name {
        "%laneid" => Special::Position(|thread| thread % 32),
        "%warpid" => Special::Position(|thread| thread / 32),
        "%lanemask_eq" => Special::Position(|thread| 1 << (thread % 32)),
        "%lanemask_lt" => Special::Position(|thread| !(u32::MAX << (thread % 32))),
        "%lanemask_le" => Special::Position(|thread| !(!1 << (thread % 32))),
        "%lanemask_ge" => Special::Position(|thread| u32::MAX << (thread % 32)),
        "%lanemask_gt" => Special::Position(|thread| !1 << (thread % 32)),
        "WARP_SZ" => Special::Position(|_| 32),
        "%globaltimer" | "%clock" | "%clock64" => Special::Timer,
        "%dynamic_smem_size" => Special::DynamicSharedSize,
        _ => return None,
    })
}
