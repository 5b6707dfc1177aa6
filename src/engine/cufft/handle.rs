//! What every cuFFT plan needs: checked calls, and a handle that outlives its last use.

use crate::engine::options::Direction;
use crate::error::Result;
use crate::raw::{RawContext, Release, Resource};
use crate::sys::Cufft;
use crate::sys::bindings::*;
use std::ffi::c_int;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

macro_rules! fft {
    ($current:ident, $cufft:ident.$symbol:ident($($argument:expr),* $(,)?)) => {
        $current.check_cufft(stringify!($symbol), ($current.cufft_calls($cufft).usual.$symbol)($($argument),*))
    };
    ($current:ident, $cufft:ident.multi_gpu.$symbol:ident($($argument:expr),* $(,)?)) => {
        match &$current.cufft_calls($cufft).multi_gpu {
            Ok(calls) => $current.check_cufft(stringify!($symbol), (calls.$symbol)($($argument),*)),
            Err(error) => Err(error.clone()),
        }
    };
}

pub(super) use fft;

/// A new plan, which is destroyed after the resource's last use, and before `kept` is dropped.
/// cuFFT will allocate about `work_bytes` for it.
pub(super) fn create(
    cufft: &'static Cufft,
    context: &Arc<RawContext>,
    kept: impl Send + Sync + 'static,
    work_bytes: usize,
) -> Result<(cufftHandle, Arc<Resource>)> {
    let (mut handle, kept) = (0, AssertUnwindSafe(kept));
    // SAFETY: the output is a local.
    context.enter(|current| unsafe { fft!(current, cufft.cufftCreate(&mut handle)) })?;
    let destroy = Release::deferred("a cuFFT plan", move |current| {
        let _kept = kept;
        // SAFETY: the plan is ours, and its last execution has finished.
        unsafe { fft!(current, cufft.cufftDestroy(handle)) }
    })
    .holding(move || work_bytes);
    Ok((handle, Resource::new(context, destroy)))
}

pub(super) fn sign(direction: Direction) -> c_int {
    if direction == Direction::Forward { CUFFT_FORWARD } else { CUFFT_INVERSE as _ }
}
