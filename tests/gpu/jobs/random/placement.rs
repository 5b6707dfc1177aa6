//! Arrays in device memory with random strides and alignment, and guard values between and around their elements.

use super::tracing::Scalar;
use crate::support::reference::programs::Tensor;
use crate::support::reference::{C64, offsets, widen};
use cuguard::bytemuck::Pod;
use cuguard::expr::{View, ViewMut};
use cuguard::{DeviceBuffer, Result, Stream};
use fastrand::Rng;

/// In real numbers, at each end.
const MARGIN: usize = 8;

#[derive(Clone, Debug)]
pub struct Placement {
    shape: Vec<usize>,
    strides: Vec<usize>,
    flipped: Vec<usize>,
    /// In real numbers.
    start: usize,
    parts: usize,
}

impl Placement {
    pub fn random(rng: &mut Rng, shape: &[usize], is_complex: bool) -> Self {
        let (mut order, is_dense) = (Vec::from_iter((0..shape.len()).rev()), rng.u8(..3) > 0);
        let (mut strides, mut flipped, mut stride) = (vec![0; shape.len()], Vec::new(), 1);
        if !is_dense && rng.bool() {
            rng.shuffle(&mut order);
        }
        for axis in order {
            stride += usize::from(!is_dense && rng.u8(..3) == 0);
            (strides[axis], stride) = (stride, stride * shape[axis].max(1));
            flipped.extend((!is_dense && rng.u8(..3) == 0).then_some(axis));
        }
        let (start, parts) = (MARGIN + usize::from(rng.u8(..6) == 0), 1 + usize::from(is_complex));
        Self { shape: shape.into(), strides, flipped, start, parts }
    }

    /// The real numbers from the first element to the end of the last.
    fn span(&self) -> std::ops::Range<usize> {
        let steps =
            self.shape.iter().zip(&self.strides).map(|(len, by)| len.saturating_sub(1) * by);
        self.start..self.start + (steps.sum::<usize>() + 1) * self.parts
    }

    /// Where each element starts.
    fn places(&self) -> Vec<usize> {
        let mut places = offsets(&self.shape, &self.strides);
        for &axis in self.flipped.iter().filter(|_| !self.shape.contains(&0)) {
            let inner: usize = self.shape[axis + 1..].iter().product();
            for block in places.chunks_mut(inner * self.shape[axis]) {
                block.reverse();
                block.chunks_mut(inner).for_each(<[_]>::reverse);
            }
        }
        places.into_iter().map(|offset| self.start + offset * self.parts).collect()
    }
}

pub struct Placed<T> {
    placement: Placement,
    buffer: DeviceBuffer<T>,
}

/// A NaN that no arithmetic gives, so that both a read of it and a write over it show.
fn guard<T: Scalar>() -> T {
    cuguard::bytemuck::pod_read_unaligned(&[0xff; 8][..size_of::<T>()])
}

impl<T: Scalar> Placed<T> {
    /// Without values, its elements are guards too.
    pub fn new(stream: &Stream, placement: &Placement, values: Option<&Tensor>) -> Result<Self> {
        let mut memory = vec![guard::<T>(); placement.span().end + MARGIN];
        for (place, value) in
            placement.places().into_iter().zip(values.iter().flat_map(|it| &it.values))
        {
            let parts = [value.re, value.im].map(T::round);
            memory[place..][..placement.parts].copy_from_slice(&parts[..placement.parts]);
        }
        Ok(Self { placement: placement.clone(), buffer: stream.upload(&memory)? })
    }

    pub fn view<E: Pod>(&self) -> Result<View<'_, E>> {
        let Placement { shape, strides, flipped, .. } = &self.placement;
        View::strided(self.buffer.slice(self.placement.span())?.cast()?, shape, strides)?
            .flip(flipped)
    }

    pub fn view_mut<E: Pod>(&mut self) -> Result<ViewMut<'_, E>> {
        let Placement { shape, strides, flipped, .. } = &self.placement;
        let memory = self.buffer.slice_mut(self.placement.span())?.cast()?;
        ViewMut::strided(memory, shape, strides)?.flip(flipped)
    }

    /// Its elements. It asserts that the guards are whole.
    pub fn download(&self, stream: &Stream) -> Result<Vec<C64>> {
        let (mut memory, parts) = (stream.download(&self.buffer)?, self.placement.parts);
        let take = |place: usize| {
            let value = widen(&memory[place..][..parts]);
            memory[place..][..parts].fill(guard());
            value
        };
        let values = self.placement.places().into_iter().map(take).collect();
        let bytes: &[u8] = cuguard::bytemuck::cast_slice(&memory);
        assert!(
            bytes == vec![0xff; bytes.len()],
            "a guard of {:?} was overwritten",
            self.placement
        );
        Ok(values)
    }
}
