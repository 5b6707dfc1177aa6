//! A context's own stream-ordered memory pool. The device's default pool is the application's.

use super::{Current, Handle, RawStream, cu, log_cleanup};
use crate::error::{ErrorKind, Result};
use crate::sync::lock;
use crate::sys::bindings::*;
use std::ffi::c_int;
use std::sync::{Mutex, OnceLock};

/// By default the pool keeps this fraction of the device's memory across a synchronisation.
const RETAINED_FRACTION: usize = 16;

/// Looking for finished frees on other streams costs a microsecond for each stream, so only
/// allocations of this size do it. Smaller ones reuse them once those streams have been waited for.
const WORTH_POLLING: usize = 4 << 20;

/// Created on first use.
#[derive(Default)]
pub(crate) struct Pool {
    handle: OnceLock<Handle<CUmemPoolHandle_st>>,
    /// Devices already considered for peer access. The lock also makes creation happen once.
    peers: Mutex<Vec<c_int>>,
}

impl Pool {
    pub fn exists(&self) -> bool {
        self.handle.get().is_some()
    }

    #[inline]
    fn get(&self, current: &Current) -> Result<CUmemoryPool> {
        match self.handle.get() {
            Some(handle) => Ok(handle.0),
            None => self.create(current),
        }
    }

    #[cold]
    fn create(&self, current: &Current) -> Result<CUmemoryPool> {
        let _once = lock(&self.peers);
        if let Some(handle) = self.handle.get() {
            return Ok(handle.0);
        }
        let retention = current.memory_info()?.1 / RETAINED_FRACTION;
        let properties = CUmemPoolProps {
            allocType: CU_MEM_ALLOCATION_TYPE_PINNED,
            location: location(current.device()),
            ..Default::default()
        };
        let mut pool = std::ptr::null_mut();
        // SAFETY: both pointers are to locals.
        unsafe { cu!(current.cuMemPoolCreate(&mut pool, &properties)) }.map_err(
            |error| match error.kind() {
                ErrorKind::Unsupported => {
                    error.with_note("the device must support stream-ordered memory pools")
                }
                _ => error,
            },
        )?;
        set_polling(current, pool, false)
            .and_then(|()| set_threshold(current, pool, retention))
            .inspect_err(|_| {
                // SAFETY: the pool is new and empty.
                let _ = unsafe { cu!(current.cuMemPoolDestroy(pool)) };
            })?;
        Ok(self.handle.get_or_init(|| Handle(pool)).0)
    }

    #[inline]
    pub fn allocate(
        &self,
        current: &Current,
        stream: &RawStream,
        bytes: usize,
    ) -> Result<CUdeviceptr> {
        let (pool, mut address, polls) = (self.get(current)?, 0, bytes >= WORTH_POLLING);
        // Threads may race on the setting, which changes only where a block comes from.
        if polls {
            set_polling(current, pool, true)?;
        }
        // SAFETY: the pool and the stream are live, and the output is a local.
        let allocated = unsafe {
            cu!(current.cuMemAllocFromPoolAsync(&mut address, bytes, pool, stream.handle.0))
        };
        if polls {
            log_cleanup("a pool's setting", set_polling(current, pool, false));
        }
        allocated.map(|()| address)
    }

    pub fn attribute(&self, current: &Current, attribute: CUmemPool_attribute) -> Result<usize> {
        let (pool, mut value) = (self.get(current)?, 0u64);
        // SAFETY: callers ask only for byte counts, which are 64 bits wide.
        unsafe { cu!(current.cuMemPoolGetAttribute(pool, attribute, (&raw mut value).cast())) }?;
        Ok(value as usize)
    }

    pub fn set_retention(&self, current: &Current, bytes: usize) -> Result<()> {
        set_threshold(current, self.get(current)?, bytes)
    }

    pub fn trim(&self, current: &Current) -> Result<()> {
        // SAFETY: the pool is live, and trimming touches no allocation.
        self.handle.get().map_or(Ok(()), |pool| unsafe { cu!(current.cuMemPoolTrimTo(pool.0, 0)) })
    }

    /// Maps the pool on `peer` the first time that `can_access` is asked and agrees.
    pub fn share_with(
        &self,
        current: &Current,
        peer: c_int,
        can_access: impl FnOnce() -> Result<bool>,
    ) -> Result<()> {
        let pool = self.get(current)?;
        let mut peers = lock(&self.peers);
        if peers.contains(&peer) {
            return Ok(());
        }
        peers.push(peer);
        if can_access()? {
            let access = CUmemAccessDesc {
                location: location(peer),
                flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
            };
            // SAFETY: the pool is live and the list has one entry.
            unsafe { cu!(current.cuMemPoolSetAccess(pool, &access, 1)) }?;
        }
        Ok(())
    }

    pub(super) fn destroy(&self, current: &Current) -> Result<()> {
        // SAFETY: only the context's `Drop` calls this; CUDA keeps the pool for frees still in flight.
        self.handle.get().map_or(Ok(()), |pool| unsafe { cu!(current.cuMemPoolDestroy(pool.0)) })
    }
}

fn location(device: c_int) -> CUmemLocation {
    // SAFETY: the struct is a type and an id. From CUDA 13.2 on, the id is inside a union, so the
    // field has no name that every header shares.
    unsafe { std::mem::transmute([CU_MEM_LOCATION_TYPE_DEVICE as c_int, device]) }
}

fn set_polling(current: &Current, pool: CUmemoryPool, polls: bool) -> Result<()> {
    let (attribute, mut value) = (CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC, c_int::from(polls));
    // SAFETY: the pool is live and the attribute is an `int`.
    unsafe { cu!(current.cuMemPoolSetAttribute(pool, attribute, (&raw mut value).cast())) }
}

fn set_threshold(current: &Current, pool: CUmemoryPool, bytes: usize) -> Result<()> {
    let (attribute, mut value) = (CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, bytes as u64);
    // SAFETY: the pool is live and the attribute is 64 bits wide.
    unsafe { cu!(current.cuMemPoolSetAttribute(pool, attribute, (&raw mut value).cast())) }
}
