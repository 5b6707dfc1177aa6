//! Where and how an array lies in memory.

use super::hazards::Overlay;
use super::operands::Terms;
use crate::engine::recipe::FULLY_ALIGNED;
use crate::graph::NodeId;
use crate::shape::{ElementType, dense_strides};

pub(super) type StorageId = usize;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Home {
    /// The operand with this index.
    Caller(usize),
    Scalar(usize),
    Table(NodeId),
    /// What the setup leaves for every call.
    Fixed,
    Temporary,
}

#[derive(Clone)]
pub(super) struct Storage {
    pub home: Home,
    pub element: ElementType,
    pub shape: Vec<usize>,
    /// They are 0 along axes of length 1.
    pub strides: Vec<isize>,
    pub aligned: bool,
    pub terms: Terms,
    /// If it is padded, a scalar whose parts are its address and the real length of its rows.
    pub real_rows: Option<StorageId>,
    pub bytes: usize,
    /// The loops around the block that it belongs to.
    pub depth: usize,
    /// Whether only the chains of one step use it, so that a chunk of it would do.
    pub is_private: bool,
    /// The larger array in which it takes the start of each line, if any. Nothing else uses that meanwhile.
    pub host: Option<StorageId>,
}

/// The storage whose memory this one lies in.
pub(super) fn owner_of(all: &[Storage], id: StorageId) -> StorageId {
    all[id].host.unwrap_or(id)
}

impl Storage {
    pub fn is_dense(&self) -> bool {
        let mut axes = self.shape.iter().zip(&self.strides).zip(dense_strides(&self.shape));
        axes.all(|((&len, &stride), dense)| len == 1 || stride == dense as isize)
            && !self.terms.is_padded
    }

    /// Passes over a caller's transposed or thinned array would be slow.
    pub fn suits_passes(&self) -> bool {
        self.strides.iter().rfind(|stride| **stride != 0).is_none_or(|it| *it == 1)
            && !self.terms.is_padded
    }

    /// In bytes.
    pub fn alignment(&self) -> usize {
        let of_pairs = self.element.primitive.bytes() << u8::from(self.aligned);
        if self.terms.is_fully_aligned { FULLY_ALIGNED } else { of_pairs }
    }

    fn has_rows_outermost(&self) -> bool {
        let inner = self.shape.iter().zip(&self.strides).skip(1);
        let reach: isize = inner.map(|(&len, stride)| (len as isize - 1) * stride.abs()).sum();
        self.strides.iter().all(|it| *it >= 0) && self.strides.first().is_some_and(|&it| it > reach)
    }

    /// How it lies in `other`, if the two start at one address.
    pub fn overlay(&self, other: &Self) -> Overlay {
        let axis = |it: &Self, axis: usize| {
            (
                it.shape.get(axis).copied(),
                it.strides.get(axis).map(|by| by * it.element.bytes() as isize),
            )
        };
        let axes = 0..self.shape.len().max(other.shape.len());
        let is_row =
            |at: usize| [self, other].iter().all(|it| matches!(it.strides.get(at), Some(0 | 1)));
        match Vec::from_iter(axes.filter(|&at| axis(self, at) != axis(other, at)))[..] {
            [] if self.element == other.element => Overlay::ByElement,
            [only] if is_row(only) => Overlay::ByLine(only),
            [first, ..] if first > 0 && [self, other].iter().all(|it| it.has_rows_outermost()) => {
                Overlay::ByRow
            }
            _ => Overlay::Anyhow,
        }
    }

    /// The least and the greatest offset of an element.
    pub fn reach(&self) -> [isize; 2] {
        let steps =
            self.shape.iter().zip(&self.strides).map(|(&len, stride)| (len as isize - 1) * stride);
        steps.fold([0; 2], |[least, most], step| [least + step.min(0), most + step.max(0)])
    }
}
