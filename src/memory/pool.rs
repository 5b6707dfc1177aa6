//! The controls over what a context's pool keeps.

use crate::driver::Context;
use crate::error::Result;
use crate::sys::fork;

/// How much device memory a context's pool holds.
///
/// ```
/// # use cuguard::*; cuguard_doctest::start!(context, stream);
/// let usage = context.pool_usage()?;
/// if usage.reserved - usage.used > 1 << 30 {
///     context.trim()?;
/// }
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolUsage {
    /// Bytes in live buffers, plans and graphs.
    pub used: usize,
    /// Bytes taken from the device, `used` included.
    pub reserved: usize,
}

impl Context {
    /// How much device memory this context's pool holds.
    ///
    /// # Errors
    /// It fails only [as any call can](crate::Error).
    pub fn pool_usage(&self) -> Result<PoolUsage> {
        Ok(PoolUsage { used: self.pool().used()?, reserved: self.pool().reserved()? })
    }

    /// How many bytes the pool may keep across a synchronisation, to make later allocations fast.
    /// The default is a sixteenth of the device's memory.
    ///
    /// On a device without memory pools, the rest goes back at a synchronisation that finds all the
    /// context's streams idle.
    ///
    /// # Errors
    /// It fails only [as any call can](crate::Error).
    pub fn pool_retention(&self) -> Result<usize> {
        self.pool().retention()
    }

    /// Sets [`pool_retention`](Self::pool_retention).
    ///
    /// # Errors
    /// It fails only [as any call can](crate::Error).
    pub fn set_pool_retention(&self, bytes: usize) -> Result<()> {
        self.pool().set_retention(bytes)
    }

    /// How many bytes of dropped pinned buffers the context keeps, so that new buffers can reuse that
    /// memory without pinning it again. The default is 64 MiB.
    ///
    /// # Errors
    /// It fails only where CUDA cannot be used: in a forked child, or in a host function.
    pub fn pinned_retention(&self) -> Result<usize> {
        fork::check().map(|()| self.pool().pinned.retention())
    }

    /// Sets [`pinned_retention`](Self::pinned_retention).
    ///
    /// # Errors
    /// It fails only where CUDA cannot be used: in a forked child, or in a host function.
    pub fn set_pinned_retention(&self, bytes: usize) -> Result<()> {
        fork::check().map(|()| self.pool().pinned.set_retention(bytes))
    }

    /// Bytes that are free on the device, not counting what pools have reserved.
    ///
    /// # Errors
    /// It fails only [as any call can](crate::Error).
    pub fn free_memory(&self) -> Result<usize> {
        self.raw().enter(|current| Ok(current.memory_info()?.0))
    }

    /// Gives back what the context holds but does not use: the pool's spare memory, the staging
    /// buffers, the kernels that it has kept for later plans, and dropped modules, plans and pinned
    /// buffers, whose last use it waits for.
    ///
    /// A dropped buffer's memory is spare only once its stream has been synchronised.
    ///
    /// # Errors
    /// It fails only [as any call can](crate::Error).
    pub fn trim(&self) -> Result<()> {
        self.release_staging()?;
        self.release_dropped()?;
        self.pool().trim()
    }
}
