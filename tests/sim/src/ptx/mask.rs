//! Sets of lanes.

use std::ops::{BitAnd, BitOr, Range, Sub};

pub const WARP: usize = 32;
pub const MAX_LANES: usize = 1024;

/// A word for each warp, with a bit for each lane.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Mask(pub [u32; MAX_LANES / WARP]);

impl Mask {
    #[inline]
    pub fn is_empty(&self) -> bool {
        *self == Mask::default()
    }

    pub fn insert(&mut self, lane: usize) {
        self.0[lane / WARP] |= 1 << (lane % WARP);
    }

    /// The part that lies in these warps.
    pub fn within(&self, warps: Range<usize>) -> Mask {
        let mut part = Mask::default();
        part.0[warps.clone()].copy_from_slice(&self.0[warps]);
        part
    }

    #[inline]
    pub fn lanes(&self) -> impl Iterator<Item = usize> {
        let warps = self.0.iter().enumerate();
        warps.flat_map(|(warp, &word)| bits(word).map(move |lane| warp * WARP + lane))
    }
}

/// The positions of the bits that are set.
#[inline]
pub fn bits(mut word: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        lowest
    })
}

macro_rules! operators {
    ($($trait:ident $method:ident $word:expr;)*) => {$(
        impl $trait for Mask {
            type Output = Mask;

            #[inline]
            fn $method(self, other: Mask) -> Mask {
                Mask(std::array::from_fn(|warp| $word(self.0[warp], other.0[warp])))
            }
        }
    )*};
}

operators! {
    BitAnd bitand |a: u32, b: u32| a & b;
    BitOr bitor |a: u32, b: u32| a | b;
    Sub sub |a: u32, b: u32| a & !b;
}
