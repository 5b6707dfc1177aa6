//! The places where a plan calls the user's device code, and what it needs of that code.

use super::options::Direction;
use super::recipe::UserHook;
use crate::driver::Context;
use crate::error::Result;
use crate::kernels::Launch;
use crate::memory::Allocation;
use crate::raw::Access;
use crate::shape::Dims;
use std::ffi::CString;
use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

/// What a [probe](HookCode::probe) multiplies each element by.
pub(crate) const PROBE_GAIN: f64 = 3.0;

/// Where in a plan a [`Callback`](crate::fft::Callback) runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Hook {
    /// As the transform in this direction reads its input.
    Load(Direction),
    /// As the transform in this direction writes its output, before the plan's scaling.
    Store(Direction),
}

impl Hook {
    pub(crate) fn of(UserHook { stores, direction, .. }: UserHook) -> Self {
        if stores { Self::Store(direction) } else { Self::Load(direction) }
    }
}

pub(crate) type Callbacks = Vec<(Hook, Arc<dyn HookCode>)>;

/// A device function for a hook. Only the feature `nvrtc` has any.
pub(crate) trait HookCode: Debug + Send + Sync + RefUnwindSafe + UnwindSafe {
    /// Refuses what can be told without compiling.
    fn check(&self, context: &Context) -> Result<()>;

    fn data(&self) -> Option<(&Allocation, Access)>;

    fn for_cufft(&self, context: &Context, hook: UserHook) -> Result<LtoCallback>;

    /// A kernel that calls the function at each offset of a walk. Its addresses are the
    /// destination's, the source's and the data's.
    fn as_kernel(&self, context: &Context, hook: UserHook, dims: &Dims) -> Result<Launch>;

    /// A function for the same hook that only multiplies.
    fn probe(&self, hook: UserHook) -> Arc<dyn HookCode>;
}

/// A callback that is ready to be linked into a cuFFT plan.
pub(crate) struct LtoCallback {
    pub code: Vec<u8>,
    pub name: CString,
    pub stores: bool,
    /// The address that it gets as its `data`.
    pub data: u64,
}
