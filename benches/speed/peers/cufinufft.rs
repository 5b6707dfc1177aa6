//! cuFINUFFT's plans of types 1 and 2.

use super::library::{check, open};
use crate::failure::Result;
use crate::raw::{Handle, handle};
use cuguard::Stream;

pub const SIDE: &str = "cufinufft";

/// The same as `Options` in `benches/peers/cufinufft.cu`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Options {
    pub kind: usize,
    pub rank: usize,
    pub modes: [usize; 3],
    pub sign: isize,
    pub batch: usize,
    pub is_double: usize,
    pub method: usize,
    pub tolerance: f64,
    pub oversampling: f64,
}

pub struct Cufinufft {
    plan: unsafe extern "C" fn(&Options, Handle, &mut Handle) -> i32,
    set_points: unsafe extern "C" fn(&Options, Handle, usize, &[u64; 3]) -> i32,
    run: unsafe extern "C" fn(&Options, Handle, u64, u64) -> i32,
    bytes: unsafe extern "C" fn(&Options, Handle) -> usize,
    free: unsafe extern "C" fn(&Options, Handle),
}

pub struct Plan<'a> {
    library: &'a Cufinufft,
    pub options: Options,
    handle: Handle,
    count: usize,
    /// The address of each axis's coordinates, from the last on.
    axes: [u64; 3],
    /// What it has allocated.
    pub bytes: usize,
}

impl Cufinufft {
    pub fn load() -> Result<Self> {
        let library = open(SIDE)?;
        // SAFETY: the types are those of `cufinufft.cu`, and the library stays loaded.
        unsafe {
            Ok(Self {
                plan: *library.get("nu_plan")?,
                set_points: *library.get("nu_set_points")?,
                run: *library.get("nu_run")?,
                bytes: *library.get("nu_bytes")?,
                free: *library.get("nu_free")?,
            })
        }
    }

    /// # Safety
    /// Each of `axes` that the options name must have `count` coordinates, for as long as the plan lives.
    pub unsafe fn plan(
        &self,
        stream: &Stream,
        options: Options,
        count: usize,
        axes: [u64; 3],
    ) -> Result<Plan<'_>> {
        let mut made = 0;
        stream.synchronize()?;
        // SAFETY: the options are those of the plan, and the caller answers for the points.
        unsafe {
            let before = (self.bytes)(&options, 0);
            check("nu_plan", (self.plan)(&options, handle(stream), &mut made))?;
            let mut plan = Plan { library: self, options, handle: made, count, axes, bytes: 0 };
            plan.set_points()?;
            stream.synchronize()?;
            plan.bytes = (self.bytes)(&options, made).saturating_sub(before);
            Ok(plan)
        }
    }
}

impl Plan<'_> {
    pub fn set_points(&self) -> Result {
        // SAFETY: whoever made the plan answers for its points.
        check("nu_set_points", unsafe {
            (self.library.set_points)(&self.options, self.handle, self.count, &self.axes)
        })
    }

    /// # Safety
    /// Both addresses must hold the plan's batch, and no unordered work may use them.
    pub unsafe fn run(&self, strengths: u64, modes: u64) -> Result {
        // SAFETY: the caller's promise.
        check("nu_run", unsafe { (self.library.run)(&self.options, self.handle, strengths, modes) })
    }
}

impl Drop for Plan<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing uses the plan afterwards.
        unsafe { (self.library.free)(&self.options, self.handle) }
    }
}
