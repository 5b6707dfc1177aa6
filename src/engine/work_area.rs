//! Scratch memory for transforms. It is tracked like a buffer, so executions that share it are
//! ordered on the device, whatever their streams.

use crate::driver::Context;
use crate::error::Result;
use crate::memory::Allocation;
use crate::sync::lock;
use std::fmt;
use std::sync::{Arc, Mutex};

/// Scratch memory that several plans share, at the price of never running at the same time. It
/// grows to fit each plan that is built with it. Clones refer to the same one.
///
/// ```
/// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
/// let area = WorkArea::new(&context);
/// let plan = |len| FftPlan::<Complex<f32>>::builder(&[len]).work_area(&area).build(&context);
/// let (small, large) = (plan(1 << 10)?, plan(1 << 16)?);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct WorkArea {
    pub(crate) memory: Arc<WorkMemory>,
    context: Context,
}

impl WorkArea {
    /// An empty work area for plans of `context`.
    pub fn new(context: &Context) -> Self {
        Self { memory: Arc::default(), context: context.clone() }
    }

    /// Its size in bytes: the largest that a plan has needed.
    pub fn bytes(&self) -> usize {
        self.memory.get().map_or(0, |allocation| allocation.bytes)
    }

    /// The context whose plans can use it.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The memory for a new plan: the shared one, or else its own.
    pub(crate) fn memory_for(shared: Option<&Self>, context: &Context) -> Result<Arc<WorkMemory>> {
        match shared {
            Some(area) if area.context != *context => Err(crate::error::error!(
                WrongContext,
                "the work area belongs to {} but the plan to {}",
                area.context.raw(),
                context.raw()
            )),
            Some(area) => Ok(area.memory.clone()),
            None => Ok(Arc::default()),
        }
    }
}

#[derive(Default)]
pub(crate) struct WorkMemory(Mutex<Option<Allocation>>);

impl WorkMemory {
    pub fn get(&self) -> Option<Allocation> {
        if crate::sys::fork::in_child() { None } else { lock(&self.0).clone() }
    }

    /// Work in flight, and graphs, keep a smaller allocation alive for as long as they need it.
    pub fn reserve(&self, context: &Context, bytes: usize) -> Result<()> {
        let too_small = |memory: &Option<Allocation>| {
            bytes > memory.as_ref().map_or(0, |allocation| allocation.bytes)
        };
        if too_small(&self.get()) {
            let larger = context.allocate_settled(bytes)?;
            let mut larger = Some(larger);
            let mut memory = lock(&self.0);
            if too_small(&memory) {
                std::mem::swap(&mut *memory, &mut larger);
            }
        }
        Ok(())
    }
}

impl fmt::Debug for WorkArea {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkArea")
            .field("bytes", &self.bytes())
            .field("context", &self.context)
            .finish()
    }
}
