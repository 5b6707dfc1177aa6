//! What a module declares, and a kernel's code once it is decoded.

use std::ops::Range;
use std::sync::Arc;

use super::arithmetic::Atomic;
use super::registers::{Map, Operand};
use super::types::{Space, Type};

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub name: String,
    /// Where each parameter lies in the parameter block.
    pub params: Vec<Range<usize>>,
    pub static_shared: u32,
    /// From `.maxntid` or `.reqntid`.
    pub max_threads: Option<u32>,
    /// From `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// The line that declares it, unless it is in a cubin.
    pub line: Option<usize>,
}

#[derive(Debug)]
pub struct Global {
    pub name: String,
    pub len: usize,
    /// The first bytes. The rest are zero.
    pub initial: Vec<u8>,
}

pub struct Kernel {
    pub(super) name: String,
    pub(super) source: Arc<str>,
    /// The last one is an unguarded [`Action::Exit`].
    pub(super) ops: Vec<Op>,
    /// How many narrow and wide rows the operations use.
    pub(super) rows: [usize; 2],
    pub(super) local_bytes: usize,
    pub(super) dynamic_shared_start: usize,
    /// The size of the smallest access that may be to shared memory.
    pub(super) shared_granule: usize,
    /// Whether it has a fence, an acquire or a release that reaches other blocks.
    pub(super) orders_blocks: bool,
    /// Whether it waits for the grid before it, and so may be started early.
    pub waits_for_grid: bool,
}

pub(super) struct Op {
    pub action: Action,
    /// A predicate, and the value that it must have.
    pub guard: (Operand, bool),
    /// The outputs, then the inputs.
    pub operands: [Operand; 6],
    pub outputs: u8,
    /// Where its instruction starts in the source.
    pub at: u32,
}

impl Op {
    pub fn is_guarded(&self) -> bool {
        self.guard.0 != Operand::None
    }

    pub fn always_exits(&self) -> bool {
        matches!(self.action, Action::Exit) && !self.is_guarded()
    }

    pub fn inputs(&self) -> &[Operand] {
        &self.operands[self.outputs.into()..]
    }
}

#[derive(Clone)]
pub(super) enum Action {
    Compute(Map),
    Read(Special),
    /// The first input is the address. A store's values, or an atomic's operands, follow.
    Access(Access),
    /// Goes to the operation with this index.
    Branch(usize),
    Exit,
    Trap,
    Sleep,
    Barrier,
    /// The first input is the mask of the lanes that take part.
    Warp(Collective),
}

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub transfer: Transfer,
    pub strength: Strength,
    pub space: Space,
    pub element: Type,
    pub count: usize,
    pub offset: u64,
}

impl Access {
    pub fn bytes(&self) -> usize {
        self.element.bytes() * self.count
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transfer {
    Load,
    Store,
    Update(Atomic),
}

impl Transfer {
    pub fn noun(self) -> &'static str {
        match self {
            Transfer::Load => "read",
            Transfer::Store => "write",
            Transfer::Update(_) => "atomic update",
        }
    }
}

/// What an access promises to other blocks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strength {
    Plain,
    /// An atomic update, or a load or store that is `volatile` or `relaxed`.
    Atomic,
    /// An acquire or a release, which also orders other accesses.
    Ordering,
}

/// A value that comes from the launch.
#[derive(Clone, Copy)]
pub(super) enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    /// A function of the thread's position in its block.
    Position(fn(u32) -> u32),
    ActiveMask,
    Timer,
    DynamicSharedStart,
    DynamicSharedSize,
    /// The address of the module's global with this index.
    Global(usize),
    /// The argument at this offset in the parameter block.
    Argument(usize, Type),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Collective {
    Barrier,
    Shuffle(Shuffle),
    Vote(Vote),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
}
