//! A stream-ordered pool of the driver's. The device's default pool is the application's.

use crate::error::Result;
use crate::raw::context::guard::{Current, cu};
use crate::raw::context::handle::Handle;
use crate::raw::stream::queue::Queue;
use crate::sync::lock;
use crate::sys::bindings::*;
use std::ffi::c_int;
use std::sync::{Mutex, OnceLock};

/// To find finished frees on other streams, the driver polls every stream that has used the pool,
/// at microseconds each. So only allocations of this size ask it to. Smaller ones reuse such memory
/// once those streams have been waited for.
const WORTH_POLLING: usize = 4 << 20;

/// The handle is created on first use.
pub(in crate::raw) struct DriverPool {
    handle: OnceLock<Handle<CUmemPoolHandle_st>>,
    /// The lock makes creation happen once.
    first_retention: Mutex<usize>,
    latest_frees: Mutex<LatestFrees>,
}

/// The large frees that one stream has made since any other made or took one. That stream finds
/// them without polling.
#[derive(Default)]
struct LatestFrees {
    queue: u64,
    bytes: usize,
}

impl DriverPool {
    pub fn new(retention: usize) -> Self {
        let first_retention = Mutex::new(retention);
        Self { handle: OnceLock::new(), first_retention, latest_frees: Mutex::default() }
    }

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
        let retention = lock(&self.first_retention);
        if let Some(handle) = self.handle.get() {
            return Ok(handle.0);
        }
        let properties = CUmemPoolProps {
            allocType: CU_MEM_ALLOCATION_TYPE_PINNED,
            location: location(CU_MEM_LOCATION_TYPE_DEVICE, current.device()),
            ..Default::default()
        };
        let mut pool = std::ptr::null_mut();
        // SAFETY: both pointers are to locals.
        unsafe { cu!(current.cuMemPoolCreate(&mut pool, &properties)) }?;
        set_polling(current, pool, false)
            .and_then(|()| set_threshold(current, pool, *retention))
            .inspect_err(|_| {
            // SAFETY: the pool is new and empty.
            let _ = unsafe { cu!(current.cuMemPoolDestroy(pool)) };
        })?;
        Ok(self.handle.get_or_init(|| Handle(pool)).0)
    }

    #[inline]
    pub fn allocate(&self, current: &Current, queue: &Queue, bytes: usize) -> Result<CUdeviceptr> {
        let (pool, mut address) = (self.get(current)?, 0);
        let polls = bytes >= WORTH_POLLING && !self.take_own_frees(queue, bytes);
        // Threads may race on the setting, which changes only where a block comes from.
        if polls {
            set_polling(current, pool, true)?;
        }
        let stream = queue.handle.0;
        // SAFETY: the pool and the stream are live, and the output is a local.
        let allocated = current.call_pool("cuMemAllocFromPoolAsync", |calls| unsafe {
            (calls.cuMemAllocFromPoolAsync)(&mut address, bytes, pool, stream)
        });
        if polls {
            crate::raw::context::cleanup::log_cleanup(
                "a pool's setting",
                set_polling(current, pool, false),
            );
        }
        allocated.map(|()| address)
    }

    fn take_own_frees(&self, queue: &Queue, bytes: usize) -> bool {
        let mut latest = lock(&self.latest_frees);
        let left = latest.bytes.checked_sub(bytes).filter(|_| latest.queue == queue.id);
        latest.bytes = left.unwrap_or(0);
        left.is_some()
    }

    /// # Safety
    /// The `bytes` at `address` must be an allocation of this pool, whose every use `queue` follows.
    #[inline]
    pub unsafe fn free(
        &self,
        current: &Current,
        queue: &Queue,
        address: CUdeviceptr,
        bytes: usize,
    ) -> Result<()> {
        let stream = queue.handle.0;
        // SAFETY: passed on to the caller.
        current.call_pool("cuMemFreeAsync", |calls| unsafe {
            (calls.cuMemFreeAsync)(address, stream)
        })?;
        if bytes >= WORTH_POLLING {
            let mut latest = lock(&self.latest_frees);
            let earlier = if latest.queue == queue.id { latest.bytes } else { 0 };
            *latest = LatestFrees { queue: queue.id, bytes: earlier + bytes };
        }
        queue.note_free(current)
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

    pub fn destroy(&mut self, current: &Current) -> Result<()> {
        // SAFETY: the handle is taken, so this happens once; CUDA keeps it for frees still in flight.
        self.handle.take().map_or(Ok(()), |pool| unsafe { cu!(current.cuMemPoolDestroy(pool.0)) })
    }
}

pub(crate) fn location(kind: CUmemLocationType, id: c_int) -> CUmemLocation {
    // SAFETY: the struct is a type and an id. From CUDA 13.2 on, the id is inside a union, so the
    // field has no name that every header shares.
    unsafe { std::mem::transmute([kind as c_int, id]) }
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
