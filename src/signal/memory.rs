//! A job's own arrays: its tables and state, and the temporaries of a call.

use crate::driver::{Context, Stream};
use crate::error::{Result, ensure};
use crate::expr::Float;
use crate::memory::{Allocation, DeviceSlice, DeviceSliceMut, Region, byte_size};
use crate::raw::Access;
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

impl<T: Float> Owned<T> {
    pub fn rounded(context: &Context, values: impl IntoIterator<Item = f64>) -> Result<Self> {
        Self::table(context, &Vec::from_iter(values.into_iter().map(T::nearest)))
    }
}

/// Refuses a buffer that does not hold exactly this shape.
pub(crate) fn check_len(name: &str, len: usize, shape: &[usize]) -> Result<()> {
    let needed = element_count(shape)?;
    ensure!(len == needed, "the {name} has {len} elements but its shape {shape:?} needs {needed}");
    Ok(())
}

/// Refuses a stream or a buffer of another context, before a job of several steps begins.
pub(crate) fn check_buffers(context: &Context, stream: &Stream, buffers: &[Region]) -> Result<()> {
    context.raw().check_stream("the job", &stream.raw.context, "build it there too")?;
    let claim = |it: &Region| it.claim(Access::Read, "a buffer", &stream.raw).map(drop);
    buffers.iter().try_for_each(claim)?;
    // Only two lookups of one module global can overlap. The output comes last.
    let Some((output, inputs)) = buffers.split_last() else { return Ok(()) };
    inputs.iter().try_for_each(|input| input.check_disjoint(*output))
}
