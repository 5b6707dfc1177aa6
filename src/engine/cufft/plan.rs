//! The owner of a cuFFT plan.
//!
//! Creating, planning and destroying can each change the thread's context, so each call gets a
//! guard of its own.

use super::handle::{create, fft, sign};
use crate::driver::Context;
use crate::engine::hook::LtoCallback;
use crate::engine::lengths::prime_factors;
use crate::engine::options::Direction;
use crate::engine::recipe::{CufftCall, Embedding};
use crate::error::{Error, ErrorKind, Result, error};
use crate::library::Version;
use crate::raw::{Activity, Current, Queue, Resource};
use crate::shape::Format;
use crate::sync::lock;
use crate::sys::bindings::*;
use crate::sys::{Cufft, cufft};
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

pub(crate) struct CufftPlan {
    cufft: &'static Cufft,
    pub handle: cufftHandle,
    pub resource: Arc<Resource>,
    pub work_bytes: usize,
    /// What the plan was last given. A plan is not thread-safe, so the lock spans each execution.
    bound: Mutex<LastSet>,
}

#[derive(Default)]
struct LastSet {
    stream: Option<usize>,
    work_area: Option<u64>,
}

/// Says why cuFFT may have refused a call, which its statuses do not.
fn explain(error: Error, call: &CufftCall, total_memory: usize) -> Error {
    // A large prime factor makes cuFFT pad to twice the length or more.
    const LONGEST_AWKWARD: usize = 1 << 27;
    let elements = call.batch * call.lengths.iter().product::<usize>();
    let is_large = elements > LONGEST_AWKWARD;
    match call.lengths.iter().find(|&&len| prime_factors(len, 127).1 > 1) {
        Some(len) if is_large => error.or_kind(ErrorKind::Unsupported).with_note(format_args!(
            "the length {len} has a prime factor above 127, which takes cuFFT several times the memory, \
             and which it refuses at about 2^31 points or 2^32 elements; pad it to `next_fast_len`"
        )),
        _ if elements > total_memory / call.format.bytes(false) => {
            error.or_kind(ErrorKind::OutOfMemory).with_note(format_args!(
                "its {elements} elements do not fit in the device's {total_memory} bytes"
            ))
        }
        _ => error,
    }
}

fn check_format(context: &Context, format: Format) -> Result<()> {
    let needed = match format {
        Format::F16 => Version::new(5, 3),
        Format::Bf16 => Version::new(8, 0),
        Format::F32 | Format::F64 => return Ok(()),
    };
    match context.limits().compute_capability {
        own if own < needed => Err(error!(
            Unsupported,
            "cuFFT transforms {} only from compute capability {needed} on, and this GPU has {own}; \
             the default `Fusion::Auto` does it on any GPU",
            format.name()
        )),
        _ => Ok(()),
    }
}

fn data_type(format: Format, complex: bool) -> cudaDataType {
    let (real_type, complex_type) = match format {
        Format::F16 => (CUDA_R_16F, CUDA_C_16F),
        Format::Bf16 => (CUDA_R_16BF, CUDA_C_16BF),
        Format::F32 => (CUDA_R_32F, CUDA_C_32F),
        Format::F64 => (CUDA_R_64F, CUDA_C_64F),
    };
    if complex { complex_type } else { real_type }
}

impl CufftPlan {
    pub(crate) fn new(
        context: &Context,
        call: &CufftCall,
        callbacks: &[LtoCallback],
    ) -> Result<Self> {
        check_format(context, call.format)?;
        context
            .retry_after_trim(None, || Self::make(context, call, callbacks))
            .map_err(|error| explain(error, call, context.limits().total_memory))
    }

    fn make(context: &Context, call: &CufftCall, callbacks: &[LtoCallback]) -> Result<Self> {
        let (raw, cufft, format) = (context.raw(), cufft()?, call.format);
        let _permit = raw.gate.enter(Activity::Disruptive, "plan a transform")?;
        let (handle, resource) = create(cufft, raw, (), 0)?;
        // SAFETY: the plan is new. We give it work areas whose use we can order.
        raw.enter(|current| unsafe { fft!(current, cufft.cufftSetAutoAllocation(handle, 0)) })?;

        let mut data: Vec<_> =
            callbacks.iter().map(|callback| callback.data as *mut c_void).collect();
        for (callback, data) in callbacks.iter().zip(&mut data) {
            let set = cufft
                .set_callback
                .ok_or_else(|| error!(Unsupported, "cuFFT has no LTO callbacks"))?;
            let (code, complex) = (
                &callback.code,
                if callback.stores { call.output.complex } else { call.input.complex },
            );
            // The eight types run load before store, complex before real, and single before double.
            let kind = CUFFT_CB_LD_COMPLEX
                + 4 * cufftXtCallbackType::from(callback.stores)
                + 2 * cufftXtCallbackType::from(!complex)
                + cufftXtCallbackType::from(format == Format::F64);
            raw.enter(|current| {
                // SAFETY: the name, the code and the slot for the data outlive the planning.
                let status = unsafe {
                    set(
                        handle,
                        callback.name.as_ptr(),
                        code.as_ptr().cast(),
                        code.len(),
                        kind,
                        data,
                    )
                };
                current.check_cufft("cufftXtSetJITCallback", status)
            })?;
        }

        let wide = |values: &[usize]| values.iter().map(|&value| value as i64).collect::<Vec<_>>();
        let arguments = |side: &Embedding| {
            (
                wide(&side.embed),
                side.stride as i64,
                side.distance as i64,
                data_type(format, side.complex),
            )
        };
        let (mut inembed, istride, idist, itype) = arguments(&call.input);
        let (mut onembed, ostride, odist, otype) = arguments(&call.output);
        let (mut lengths, mut work_bytes) = (wide(&call.lengths), 0);
        // SAFETY: the three lists have the rank's length, and the output is a local.
        raw.enter(|current| unsafe {
            fft!(
                current,
                cufft.cufftXtMakePlanMany(
                    handle,
                    lengths.len() as _,
                    lengths.as_mut_ptr(),
                    inembed.as_mut_ptr(),
                    istride,
                    idist,
                    itype,
                    onembed.as_mut_ptr(),
                    ostride,
                    odist,
                    otype,
                    call.batch as i64,
                    &mut work_bytes,
                    data_type(format, true),
                )
            )
        })?;
        Ok(Self { cufft, handle, resource, work_bytes, bound: Mutex::default() })
    }

    /// # Safety
    /// The submission must claim the plan, its callbacks' data, `work_bytes` at `work_area`, and
    /// the call's whole extent at `input` and `output`, which must be aligned.
    #[inline(always)]
    pub unsafe fn enqueue(
        &self,
        current: &Current,
        stream: &Queue,
        direction: Direction,
        [input, output, work_area]: [u64; 3],
    ) -> Result<()> {
        let (cufft, handle, stream) = (self.cufft, self.handle, stream.handle.0);
        let mut bound = lock(&self.bound);
        // SAFETY: the lock gives us the plan alone, and the caller answers for the memory.
        unsafe {
            if bound.stream.take() != Some(stream.addr()) {
                fft!(current, cufft.cufftSetStream(handle, stream))?;
            }
            bound.stream = Some(stream.addr());
            if self.work_bytes > 0 && bound.work_area.take() != Some(work_area) {
                fft!(current, cufft.cufftSetWorkArea(handle, work_area as _))?;
            }
            bound.work_area = Some(work_area);
            fft!(current, cufft.cufftXtExec(handle, input as _, output as _, sign(direction)))
        }
    }
}
