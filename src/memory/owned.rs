//! A job's own arrays: its tables and state, and the temporaries of a call.

use super::{Allocation, DeviceSlice, DeviceSliceMut, byte_size};
use crate::driver::{Context, Stream};
use crate::error::Result;
use crate::shape::element_count;
use bytemuck::Pod;
use std::marker::PhantomData;

pub(crate) struct Owned<T>(Allocation, PhantomData<T>);

impl<T: Pod> Owned<T> {
    pub fn table(context: &Context, values: &[T]) -> Result<Self> {
        Ok(Self(context.upload_settled(bytemuck::cast_slice(values))?, PhantomData))
    }

    pub fn zeros(context: &Context, shape: &[usize]) -> Result<Self> {
        Ok(Self(context.allocate_settled(byte_size::<T>(element_count(shape)?)?)?, PhantomData))
    }

    /// The call must write each element before it reads it.
    pub fn temporary(stream: &Stream, shape: &[usize]) -> Result<Self> {
        Ok(Self(stream.allocate(byte_size::<T>(element_count(shape)?)?)?, PhantomData))
    }

    pub fn slice(&self) -> DeviceSlice<'_, T> {
        DeviceSlice::new(&self.0.resource, self.0.address, self.0.bytes / size_of::<T>())
    }

    pub fn slice_mut(&mut self) -> DeviceSliceMut<'_, T> {
        self.slice().into_mut()
    }
}
