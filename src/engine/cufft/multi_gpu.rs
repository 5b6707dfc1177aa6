//! The owners of cufftXt's plans and arrays, which span several devices.
//!
//! cuFFT starts every device's work after what one stream has so far, and has that stream wait for it
//! all. So an execution is one loan on the first device's stream, with a claim on each part.

use super::handle::{create, fft, sign};
use crate::driver::Stream;
use crate::engine::options::Direction;
use crate::error::Result;
use crate::memory::Allocation;
use crate::raw::{Access, Activity, Claim, Current, Handle, LoanTo, Permit, Release, Resource};
use crate::shape::Format;
use crate::sync::lock;
use crate::sys::bindings::*;
use crate::sys::{Cufft, cufft};
use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

pub(crate) struct XtPlan {
    cufft: &'static Cufft,
    /// One for each part, in its device's primary context.
    pub streams: Vec<Stream>,
    /// One for both directions, or for a real transform one for each. Each has its own work areas.
    handles: Vec<(cufftHandle, Arc<Resource>)>,
    /// A plan is not thread-safe.
    turn: Mutex<()>,
}

/// An array that cuFFT has allocated for a plan.
pub(crate) struct XtMemory {
    descriptor: Handle<cudaLibXtDesc>,
    /// Each keeps the descriptor alive.
    pub parts: Vec<Allocation>,
}

impl XtPlan {
    /// The shape and the number of streams are within cuFFT's limits.
    pub fn new(
        streams: Vec<Stream>,
        shape: &[usize],
        format: Format,
        is_real: bool,
    ) -> Result<Self> {
        let kinds: &[_] = match (format, is_real) {
            (Format::F64, false) => &[CUFFT_Z2Z],
            (Format::F64, true) => &[CUFFT_D2Z, CUFFT_Z2D],
            (_, false) => &[CUFFT_C2C],
            (_, true) => &[CUFFT_R2C, CUFFT_C2R],
        };
        let mut plan = Self { cufft: cufft()?, streams, handles: vec![], turn: Mutex::default() };
        for &kind in kinds {
            plan.handles.push(plan.retry_after_trim(|| plan.make(shape, kind))?);
        }
        Ok(plan)
    }

    fn make(&self, shape: &[usize], kind: cufftType) -> Result<(cufftHandle, Arc<Resource>)> {
        let (cufft, _passes) = (self.cufft, self.keep_recordings_out("plan a transform")?);
        let contexts = Vec::from_iter(self.streams.iter().map(|it| it.raw.context.clone()));
        let mut devices = Vec::from_iter(contexts.iter().map(|context| context.device));
        let mut lengths = Vec::from_iter(shape.iter().map(|&len| len as i64));
        let (mut work_bytes, stream) = (vec![0; devices.len()], &self.streams[0].raw);
        // The work areas are about as large as the array, whose elements take about 8 bytes.
        let estimate = shape.iter().fold(8usize, |bytes, &len| bytes.saturating_mul(len));
        let (handle, resource) = create(cufft, &stream.context, contexts, estimate)?;
        // SAFETY: each list has the length that the calls are told, and the plan's last execution is
        // before the stream's end.
        unsafe {
            let (count, devices) = (devices.len() as _, devices.as_mut_ptr());
            self.enter(|current| {
                fft!(current, cufft.multi_gpu.cufftXtSetGPUs(handle, count, devices))
            })?;
            let (rank, lengths, work) =
                (lengths.len() as _, lengths.as_mut_ptr(), work_bytes.as_mut_ptr());
            let dense = null_mut();
            self.enter(|current| {
                fft!(
                    current,
                    cufft.multi_gpu.cufftMakePlanMany64(
                        handle, rank, lengths, dense, 1, 0, dense, 1, 0, kind, 1, work
                    )
                )
            })?;
            self.enter(|current| fft!(current, cufft.cufftSetStream(handle, stream.handle.0)))?;
        }
        Ok((handle, resource))
    }

    fn enter<R>(&self, work: impl FnOnce(&Current) -> Result<R>) -> Result<R> {
        self.streams[0].raw.context.enter(work)
    }

    /// It enters each gate once and in one order, or it could stand back for a recording that waits for it.
    fn keep_recordings_out(&self, action: &str) -> Result<Vec<Permit>> {
        let contexts = self.streams.iter().map(|it| (it.raw.context.id, &it.raw.context.gate));
        let gates = BTreeMap::from_iter(contexts).into_values();
        gates.map(|gate| gate.enter(Activity::Disruptive, action)).collect()
    }

    /// A lack of memory does not say on which device, so each makes room in turn.
    fn retry_after_trim<R>(&self, attempt: impl Fn() -> Result<R>) -> Result<R> {
        self.streams.iter().fold(attempt(), |so_far, stream| {
            so_far.or_else(|error| stream.context().make_room(error).and_then(|()| attempt()))
        })
    }

    /// A permuted line is a matrix of this many rows, strings in a row, and elements in a string.
    pub fn strings(&self) -> Result<[usize; 3]> {
        let (cufft, handle, mut factors) =
            (self.cufft, self.handles[0].0, cufftXt1dFactors::default());
        let (answer, _turn) = ((&raw mut factors).cast(), lock(&self.turn));
        // SAFETY: the answer is a local of the type that this query fills.
        self.enter(|current| unsafe {
            fft!(current, cufft.multi_gpu.cufftXtQueryPlan(handle, answer, CUFFT_QUERY_1D_FACTORS))
        })?;
        Ok([factors.factor2, factors.stringCount, factors.substringLength].map(|it| it as usize))
    }

    /// An array of zeros.
    pub fn allocate(&self) -> Result<XtMemory> {
        let (cufft, (handle, plan)) = (self.cufft, &self.handles[0]);
        let descriptor = self.retry_after_trim(|| {
            let _passes = self.keep_recordings_out("allocate an array on several devices")?;
            let (mut made, _turn) = (null_mut(), lock(&self.turn));
            // SAFETY: the output is a local.
            self.enter(|current| unsafe {
                fft!(
                    current,
                    cufft.multi_gpu.cufftXtMalloc(*handle, &mut made, CUFFT_XT_FORMAT_INPLACE)
                )
            })?;
            Ok(Handle(made))
        })?;
        // SAFETY: cuFFT has just filled both structs.
        let places = unsafe { *(*descriptor.0).descriptor };
        let bytes = places.size[..self.streams.len()].iter().sum();
        // The plan keeps every part's context alive.
        let kept = AssertUnwindSafe((descriptor, plan.clone()));
        let free = Release::deferred("an array on several devices", move |current| {
            let kept = kept;
            // SAFETY: the descriptor is ours, and each part's last use has finished.
            unsafe { fft!(current, cufft.multi_gpu.cufftXtFree(kept.0.0.0)) }
        });
        let whole = Resource::new(&plan.context, free.holding(move || bytes));
        let part = |(index, stream): (usize, &Stream)| {
            let release = Release::Part { parent: whole.clone() };
            let (address, bytes) = (places.data[index] as u64, places.size[index]);
            let part = Allocation {
                resource: Resource::new(&stream.raw.context, release),
                address,
                bytes,
            };
            stream.set_bytes(part.region(), 0).map(|()| part)
        };
        let parts = self.streams.iter().enumerate().map(part).collect::<Result<_>>()?;
        Ok(XtMemory { descriptor, parts })
    }

    /// Transforms in place, which leaves the array in the other order.
    ///
    /// # Safety
    /// The memory must be this plan's, and in an order that cuFFT takes for this transform.
    pub unsafe fn execute(
        &self,
        memory: &mut XtMemory,
        is_permuted: bool,
        direction: Direction,
    ) -> Result<()> {
        let (cufft, array) = (self.cufft, memory.describe(is_permuted));
        let (handle, plan) = &self.handles[direction as usize % self.handles.len()];
        // SAFETY: the plan, with its work areas, and every part are lent for the call.
        self.lend(plan, memory.parts.iter(), |current| unsafe {
            fft!(
                current,
                cufft.multi_gpu.cufftXtExecDescriptor(*handle, array, array, sign(direction))
            )
        })
    }

    /// Puts a permuted array in natural order, through a second one. It waits for every device.
    ///
    /// # Safety
    /// The memory must be this plan's, which must be complex.
    pub unsafe fn reorder(&self, memory: &mut XtMemory) -> Result<()> {
        let (cufft, (handle, plan), mut natural) = (self.cufft, &self.handles[0], self.allocate()?);
        let (to, from) = (natural.describe(false).cast(), memory.describe(true).cast());
        let _passes = self.keep_recordings_out("reorder an array on several devices")?;
        self.lend(plan, memory.parts.iter().chain(&natural.parts), |current| {
            // The copy is on no stream of ours, so the host orders it on both sides.
            self.streams[0].raw.synchronize()?;
            // SAFETY: both arrays are this plan's, and lent until every device has been waited for.
            let copied = unsafe {
                fft!(
                    current,
                    cufft.multi_gpu.cufftXtMemcpy(*handle, to, from, CUFFT_COPY_DEVICE_TO_DEVICE)
                )
            };
            self.streams.iter().map(|it| it.raw.context.synchronize()).fold(copied, Result::and)
        })?;
        // Graphs may have recorded work on the old parts, so those stay.
        (self.streams.iter().zip(&natural.parts).zip(&memory.parts))
            .try_for_each(|((stream, from), to)| stream.copy_bytes(from.region(), to.region()))
    }

    fn lend<'a>(
        &self,
        plan: &'a Arc<Resource>,
        parts: impl Iterator<Item = &'a Allocation>,
        call: impl FnOnce(&Current) -> Result<()>,
    ) -> Result<()> {
        let resources = parts.map(|part| &part.resource).chain([plan]);
        let claims = Vec::from_iter(resources.map(|it| Claim::new(it, Access::Write)));
        let _turn = lock(&self.turn);
        self.streams[0].raw.lend(&claims, LoanTo::Transfer, || self.enter(call))?
    }
}

impl XtMemory {
    /// Tells cuFFT the order, which the caller's own writes may have changed.
    fn describe(&mut self, is_permuted: bool) -> *mut cudaLibXtDesc {
        let order =
            if is_permuted { CUFFT_XT_FORMAT_INPLACE_SHUFFLED } else { CUFFT_XT_FORMAT_INPLACE };
        // SAFETY: the parts keep the descriptor alive, and only its owner touches it.
        unsafe { (*self.descriptor.0).subFormat = order as _ };
        self.descriptor.0
    }
}
