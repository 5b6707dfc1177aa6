//! What a launch is given, and how it can end.

use std::ops::Range;

use crate::ptr::Bytes;

pub struct Launch<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: usize,
    /// The parameter block.
    pub arguments: &'a [u8],
    /// The addresses of the module's globals, in their order.
    pub globals: &'a [u64],
    /// Finds the allocation that holds an address.
    pub find: &'a dyn Fn(u64) -> Option<Allocation<'a>>,
}

impl Launch<'_> {
    pub fn threads_per_block(&self) -> usize {
        self.block.iter().product::<u32>() as usize
    }
}

#[derive(Clone, Copy)]
pub struct Allocation<'a> {
    pub base: u64,
    pub len: usize,
    pub bytes: &'a Bytes,
}

/// Bytes of the allocation at `base`, among which are some that the launch used.
pub struct Touch {
    pub base: u64,
    pub range: Range<usize>,
    pub writes: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// This global address is in no allocation.
    Unmapped(u64),
    OutOfBounds,
    Misaligned,
    /// A trap, or something that hardware would let pass with an undefined result.
    Other,
}

/// Why a thread stopped the launch.
pub struct Fault {
    pub cause: Cause,
    pub lane: usize,
    /// What the thread does, such as "reads unwritten memory".
    pub deed: String,
    /// Another lane that the deed ends by naming, and where in the source that was.
    pub other: Option<(usize, u32)>,
}

pub type Checked<T = ()> = Result<T, Box<Fault>>;

#[cold]
pub fn fault<T>(
    cause: Cause,
    lane: usize,
    deed: String,
    other: Option<(usize, u32)>,
) -> Checked<T> {
    Err(Box::new(Fault { cause, lane, deed, other }))
}

/// The coordinates of item `index` in a grid or a block.
pub fn coordinates(index: u64, shape: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = shape.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}
