//! Sorts opcodes by the operands that they take and the operations that they become.

use crate::ptx::arithmetic::{self, Atomic, Formula};
use crate::ptx::kernel::{Access, Collective, Shuffle, Strength, Transfer, Vote};
use crate::ptx::read::Opcode;
use crate::ptx::types::{Space, Type};

pub enum Form {
    Formula(Formula),
    /// `mov`, which can also pack and unpack.
    Move(Formula),
    Access {
        access: Access,
        has_result: bool,
    },
    Branch,
    Call,
    Return,
    Exit,
    Trap,
    Sleep,
    Barrier,
    Warp(Collective),
    ActiveMask,
    /// One that reaches other blocks.
    Fence,
    /// For the grid before, which here has always ended.
    GridWait,
    /// Hints, and fences within a block, mean nothing where each access happens at once.
    Ignored,
}

impl Form {
    /// `None` if the instruction, or one of its modifiers, is not implemented.
    pub fn of(text: &str) -> Option<Form> {
        let opcode = &mut Opcode::new(text);
        if matches!(opcode.name, "bra" | "call" | "ret") {
            opcode.take("uni");
        }
        let name = opcode.name;
        let form = match name {
            "membar" | "fence" if !opcode.take("cta") => return Some(Form::Fence),
            "prefetch" | "prefetchu" | "membar" | "fence" => return Some(Form::Ignored),
            "ld" | "ldu" | "st" | "atom" | "red" => Form::Access {
                access: access(opcode)?,
                has_result: !matches!(opcode.name, "st" | "red"),
            },
            "griddepcontrol" if opcode.take("wait") => Form::GridWait,
            "bra" => Form::Branch,
            "call" => Form::Call,
            "ret" => Form::Return,
            "exit" => Form::Exit,
            "trap" => Form::Trap,
            "nanosleep" if opcode.take("u32") => Form::Sleep,
            "activemask" if opcode.take("b32") => Form::ActiveMask,
            "bar" | "barrier" | "shfl" | "vote" if opcode.take("sync") => synchronising(opcode)?,
            "mov" => Form::Move(arithmetic::formula(opcode)?),
            _ => Form::Formula(arithmetic::formula(opcode)?),
        };
        opcode.is_used_up().then_some(form)
    }

    /// The first architecture that has the instruction, or 0 where that is not checked.
    pub fn oldest_target(&self) -> u32 {
        match self {
            Form::Access {
                access: Access { transfer: Transfer::Update(_), element: Type::F64, .. },
                ..
            } => 60,
            Form::GridWait => 90,
            _ => 0,
        }
    }

    pub fn orders_blocks(&self) -> bool {
        match self {
            Form::Access { access, .. } => access.strength == Strength::Ordering,
            form => matches!(form, Form::Fence),
        }
    }
}

fn strength(opcode: &mut Opcode) -> Strength {
    const ORDERINGS: [&str; 6] = ["weak", "volatile", "relaxed", "acquire", "release", "acq_rel"];
    let scope = opcode.take_one_of(&["cta", "gpu", "sys"]);
    match opcode.take_one_of(&ORDERINGS) {
        _ if scope == Some("cta") => Strength::Plain,
        Some("acquire" | "release" | "acq_rel") => Strength::Ordering,
        Some("volatile" | "relaxed") => Strength::Atomic,
        _ if matches!(opcode.name, "atom" | "red") => Strength::Atomic,
        _ => Strength::Plain,
    }
}

fn access(opcode: &mut Opcode) -> Option<Access> {
    const CACHING: [&str; 8] = ["nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"];
    opcode.ignore(|word| {
        let is_hint = word.starts_with("L1::") || word.starts_with("L2::");
        is_hint || CACHING.contains(&word)
    });
    let element = opcode.take_type().filter(|&ty| ty != Type::PRED)?;
    let (transfer, count) = match opcode.name {
        "atom" | "red" => {
            (Transfer::Update(opcode.take_with(|name| Atomic::named(name, element))?), 1)
        }
        name => (
            if name == "st" { Transfer::Store } else { Transfer::Load },
            if opcode.take("v4") { 4 } else { 1 + usize::from(opcode.take("v2")) },
        ),
    };
    let space = opcode.take_with(Space::named).unwrap_or(Space::Generic);
    Some(Access { transfer, strength: strength(opcode), space, element, count, offset: 0 })
}

fn synchronising(opcode: &mut Opcode) -> Option<Form> {
    let name = opcode.name;
    Some(Form::Warp(match name {
        "shfl" if opcode.take("b32") => {
            Collective::Shuffle(opcode.take_with(|mode| match mode {
                "up" => Some(Shuffle::Up),
                "down" => Some(Shuffle::Down),
                "bfly" => Some(Shuffle::Butterfly),
                "idx" => Some(Shuffle::Index),
                _ => None,
            })?)
        }
        "vote" if opcode.take("pred") => Collective::Vote(opcode.take_with(|mode| match mode {
            "all" => Some(Vote::All),
            "any" => Some(Vote::Any),
            "uni" => Some(Vote::Uniform),
            _ => None,
        })?),
        "vote" if opcode.take("ballot") && opcode.take("b32") => Collective::Vote(Vote::Ballot),
        "bar" if opcode.take("warp") => Collective::Barrier,
        "bar" | "barrier" => {
            opcode.ignore(|word| matches!(word, "cta" | "aligned"));
            return Some(Form::Barrier);
        }
        _ => return None,
    }))
}
