//! The user's own device functions, which a plan calls as it loads and stores.

use crate::memory::{Allocation, DeviceSlice, DeviceSliceMut, Region};
use crate::nvrtc::Source;
use crate::raw::Access;
use bytemuck::Pod;
use std::fmt;

/// Your own device function that cuFFT calls for each element that it loads or stores. See
/// [`FftPlanBuilder::callback`](crate::fft::FftPlanBuilder::callback).
///
/// The function must not be `extern "C"`, and must have one of these signatures, in which `E` is
/// `float`, `double`, `float2` or `double2`:
///
/// ```c
/// __device__ E load(void* input, unsigned long long offset, void* data, void* shared);
/// __device__ void store(void* output, unsigned long long offset, E value, void* data, void* shared);
/// ```
///
/// ```no_run
/// # use cuguard::{*, fft::*};
/// # fn f(context: Context, text: &str, window: DeviceBuffer<f32>) -> Result<()> {
/// let windowed = Callback::new(Source::new("window.cu", text), "load").data(&window);
/// let builder = FftPlan::<Real<f32>>::builder(&[4096]);
/// let plan = unsafe { builder.callback(Hook::Load(Direction::Forward), windowed) }.build(&context)?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Callback {
    pub(crate) source: Source,
    pub(crate) function: String,
    pub(crate) data: Option<(Allocation, Access)>,
}

impl Callback {
    /// The function of this name in `source`.
    pub fn new(source: Source, function: impl Into<String>) -> Self {
        Self { source, function: function.into(), data: None }
    }

    /// Passes a buffer or slice as `data`, to be read only. The plan keeps it alive and orders its use,
    /// and you may still change it between executions. Building the plan fails if it is managed memory.
    pub fn data<'a, T: Pod>(self, data: impl Into<DeviceSlice<'a, T>>) -> Self {
        self.with_data(data.into().region(), Access::Read)
    }

    /// Like [`data`](Self::data), for data that the callback also writes.
    pub fn data_mut<'a, T: Pod>(self, data: impl Into<DeviceSliceMut<'a, T>>) -> Self {
        self.with_data(data.into().region(), Access::Write)
    }

    fn with_data(self, data: Region, access: Access) -> Self {
        Self { data: Some((data.to_owned(), access)), ..self }
    }
}

impl fmt::Debug for Callback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Callback").field("function", &self.function).finish_non_exhaustive()
    }
}
