//! Where a context's device memory comes from, and the way that it goes back.

use super::block_cache::{Block, BlockCache, ByteCounts, MemoryKind};
use super::driver_pool::DriverPool;
use super::pinned_pool::PinnedPool;
use crate::error::Result;
use crate::raw::context::cleanup::log_cleanup;
use crate::raw::context::guard::Current;
use crate::raw::context::owner::RawContext;
use crate::raw::release::backlog::Backlog;
use crate::raw::release::deferred::{Payload, release_after};
use crate::raw::release::queue::ReleaseQueue;
use crate::raw::stream::queue::Queue;
use crate::raw::stream::stream_list::StreamList;
use crate::raw::tracking::uses::Uses;
use crate::raw::tracking::waiting::log_if_long;
use crate::sys::bindings::*;
use crate::sys::fork;
use std::sync::{Arc, OnceLock};

/// By default the pool keeps this fraction of the device's memory across a synchronisation.
const RETAINED_FRACTION: usize = 16;

/// Each allocation holds its pool, so the pool goes after the last of them.
pub(crate) struct Pool {
    source: Allocator,
    pub pinned: PinnedPool,
    /// See [`Self::setup_queue`].
    setup: OnceLock<Arc<Queue>>,
    pub(in crate::raw) streams: StreamList,
    pub(in crate::raw) context: Arc<RawContext>,
}

enum Allocator {
    Driver(DriverPool),
    Plain(BlockCache),
}

impl Pool {
    pub fn new(context: &Arc<RawContext>, total_memory: usize, has_pools: bool) -> Arc<Self> {
        let retention = total_memory / RETAINED_FRACTION;
        let source = match has_pools && !crate::raw::context::switch::is_on("CUGUARD_NO_POOLS") {
            true => Allocator::Driver(DriverPool::new(retention)),
            false => Allocator::Plain(BlockCache::new(MemoryKind::Device, retention)),
        };
        let (setup, streams) = Default::default();
        let pinned = PinnedPool::new(context);
        Arc::new(Self { source, pinned, setup, streams, context: context.clone() })
    }

    /// The context's release queue, whose backlog may hold as much as the pool keeps by default.
    pub fn new_release_queue(self: &Arc<Self>, total_memory: usize) -> Arc<ReleaseQueue> {
        let pool = Arc::downgrade(self);
        let streams_are_idle = move || {
            let is_idle = pool.upgrade().map_or(Ok(true), |pool| pool.streams.is_idle());
            // After a fault the streams would never be seen idle.
            is_idle.unwrap_or_else(|error| {
                log_cleanup("dropped handles", Err(error));
                true
            })
        };
        let releases =
            ReleaseQueue::new(Backlog::new(total_memory / RETAINED_FRACTION, streams_are_idle));
        self.context.releases.get_or_init(|| Arc::downgrade(&releases));
        releases
    }

    /// The one stream on which plans and recordings get their memory ready. It is never made to wait
    /// for another, so waiting for it is brief. A stream each would slow every large allocation.
    pub fn setup_queue(&self) -> Result<&Arc<Queue>> {
        fork::check()?;
        if self.setup.get().is_none() {
            // Losing a race only wastes a stream.
            let _ = self.setup.set(Queue::create(&self.context, 0)?);
        }
        Ok(self.setup.wait())
    }

    #[inline]
    pub(in crate::raw) fn is_setup(&self, queue: &Arc<Queue>) -> bool {
        self.setup.get().is_some_and(|setup| Arc::ptr_eq(setup, queue))
    }

    /// At least `bytes`, which work on `queue` may use at once.
    #[inline]
    pub(in crate::raw) fn allocate(&self, queue: &Queue, bytes: usize) -> Result<Block> {
        self.context.enter_relaxed_on_demand(|current| {
            queue.check_not_captured(current, "allocate")?;
            match &self.source {
                Allocator::Driver(pool) => {
                    // The free may need that stream, and by then there may be no memory for it.
                    if queue.is_foreign() {
                        self.setup_queue()?;
                    }
                    Ok(Block { address: pool.allocate(current, queue, bytes)?, bytes })
                }
                Allocator::Plain(cache) => cache.allocate(current, Some(queue), bytes),
            }
        })
    }

    /// Takes `block` back after its `uses`, without waiting for them. If it can, it frees in the order
    /// of `origin`, whose next allocation can then reuse the memory at once.
    #[inline]
    pub(in crate::raw) fn free(
        self: Arc<Self>,
        block: Block,
        origin: Option<&Arc<Queue>>,
        uses: &mut Uses,
    ) -> Result<()> {
        let pool = match &self.source {
            Allocator::Driver(pool) => pool,
            Allocator::Plain(cache) => {
                return uses.fences(true).map(|fences| cache.put(block, fences));
            }
        };
        let free_on = |origin: &Arc<Queue>| {
            self.context.enter_relaxed_on_demand(|current| {
                // The free would go to this thread's stream, or become part of the owner's graph.
                if !origin.is_usable_here() || origin.is_captured_by_owner(current)? {
                    return Ok(false);
                }
                uses.precede(origin, current)?;
                // SAFETY: the block is ours, and the stream now follows every use of it.
                unsafe { pool.free(current, origin, block.address, block.bytes) }.map(|()| true)
            })
        };
        if !origin.map_or(Ok(false), free_on)? {
            let releases = self.context.releases();
            self.free_when_finished(block, uses);
            // A thread that only awaits another's buffers makes no other call that sweeps.
            if origin.is_some_and(|origin| !origin.is_usable_here()) {
                releases.inspect(|releases| releases.sweep(None));
            }
        }
        Ok(())
    }

    fn free_when_finished(self: Arc<Self>, Block { address, bytes }: Block, uses: &mut Uses) {
        let context = self.context.clone();
        let free = move |current: &Current| match &self.source {
            Allocator::Driver(pool) => {
                let setup = self.setup_queue()?;
                // Small blocks are reused only after a wait for their stream, which the user cannot
                // make. This one is brief, and serves the earlier blocks.
                let wait = |is_idle| if is_idle { setup.wait_until_idle() } else { Ok(()) };
                let waited = setup.is_idle().and_then(wait);
                // SAFETY: the block is ours, and its last use has finished.
                unsafe { pool.free(current, setup, address, bytes) }.and(waited)
            }
            Allocator::Plain(_) => unreachable!("plain blocks go straight to their cache"),
        };
        release_after(&context, "device memory", Payload::Block(Box::new(free)), uses.fences(true));
    }

    fn figure(
        &self,
        attribute: CUmemPool_attribute,
        plain: fn(ByteCounts) -> usize,
    ) -> Result<usize> {
        fork::check()?;
        match &self.source {
            Allocator::Driver(pool) => {
                self.context.enter(|current| pool.attribute(current, attribute))
            }
            Allocator::Plain(cache) => Ok(plain(cache.figures())),
        }
    }

    pub fn used(&self) -> Result<usize> {
        self.figure(CU_MEMPOOL_ATTR_USED_MEM_CURRENT, |figures| figures.used)
    }

    pub fn reserved(&self) -> Result<usize> {
        self.figure(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, |figures| figures.reserved)
    }

    pub fn retention(&self) -> Result<usize> {
        self.figure(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, |figures| figures.retention)
    }

    pub fn set_retention(&self, bytes: usize) -> Result<()> {
        self.context.enter(|current| match &self.source {
            Allocator::Driver(pool) => pool.set_retention(current, bytes),
            Allocator::Plain(cache) => {
                cache.set_retention(bytes);
                Ok(())
            }
        })
    }

    /// Follows a synchronisation. A driver's pool applies its retention by itself. Plain blocks are
    /// freed only while our streams are idle, when that stalls nobody.
    #[inline]
    pub fn apply_retention(&self) {
        let Allocator::Plain(cache) = &self.source else { return };
        let ByteCounts { used, reserved, retention } = cache.figures();
        if reserved - used > retention {
            let trim = || match self.streams.is_idle()? {
                true => self.context.enter(|current| cache.trim(current, retention)),
                false => Ok(()),
            };
            log_cleanup("spare memory", log_if_long("release spare memory", trim));
        }
    }

    /// Waits for the work before every free so far, after which [`Self::trim`] gives all of it back.
    pub fn wait_for_frees(&self) -> Result<()> {
        match &self.source {
            Allocator::Driver(_) => self.streams.wait_for_frees(),
            Allocator::Plain(cache) => cache.wait_for_spares(),
        }
    }

    /// Gives back the memory of the frees that are known to have finished, and all spare pinned memory.
    pub fn trim(&self) -> Result<()> {
        self.pinned.trim()?;
        self.streams.prune();
        // The user cannot synchronise this stream.
        self.setup.get().map_or(Ok(()), |setup| setup.wait_until_idle())?;
        self.context.enter(|current| match &self.source {
            Allocator::Driver(pool) => pool.trim(current),
            Allocator::Plain(cache) => cache.trim(current, 0),
        })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if fork::in_child() {
            return;
        }
        log_cleanup("pinned memory", self.pinned.trim());
        let released = match &mut self.source {
            // Pool memory would outlive the context.
            Allocator::Driver(pool) if pool.exists() => self.context.enter(|it| pool.destroy(it)),
            Allocator::Driver(_) => Ok(()),
            Allocator::Plain(cache) => self
                .context
                .enter(|current| cache.wait_for_spares().and_then(|()| cache.trim(current, 0))),
        };
        log_cleanup("a memory pool", released);
    }
}
