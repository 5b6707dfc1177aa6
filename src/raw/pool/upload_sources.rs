//! Copies of what a stream's small uploads read, which stay until those have run.
//!
//! The driver puts a small pageable source into the stream's own commands, which is quicker than a copy
//! from pinned memory. But CUDA promises to have read a source on return only for a synchronous copy.
//! So sources are laid one after the other in chunks of the heap. New memory is slow to touch, so two
//! chunks take turns while the device keeps up. Any other is released after its last use.

use crate::error::Result;
use crate::raw::context::guard::Current;
use crate::raw::context::handle::Handle;
use crate::raw::release::deferred::release_heap_after;
use crate::raw::stream::event::Fence;
use crate::raw::stream::queue::Queue;
use crate::raw::tracking::claim::Claim;
use crate::raw::tracking::resource::{Release, Resource};
use crate::raw::tracking::uses::Access;
use crate::sync::lock;
use smallvec::smallvec;
use std::sync::{Arc, Mutex};

/// The driver takes a pageable source of up to 64 KiB without waiting for the stream.
pub(crate) const LARGEST_SOURCE: usize = 16 << 10;
/// A stream's chunks double up to this size, so that one which uploads little holds little.
const LARGEST_CHUNK: usize = 128 << 10;
/// A chunk has its pages to itself, since the user may pin those of a neighbour.
const PAGE: usize = 4096;
/// Each source starts a cache line.
const ALIGNMENT: usize = 64;

pub(in crate::raw) struct UploadSources {
    /// An upload is enqueued under this lock, so that the event which ends a chunk follows it.
    chunks: Arc<Mutex<Chunks>>,
    /// Keeps `chunks` until the stream's last upload has run.
    resource: Arc<Resource>,
}

struct Chunks {
    open: Chunk,
    /// The one before.
    full: Option<FullChunk>,
}

pub(in crate::raw) struct FullChunk {
    chunk: Chunk,
    /// Follows the last upload from it.
    end: Fence,
}

struct Chunk {
    _memory: Vec<u8>,
    start: Handle<u8>,
    capacity: usize,
    used: usize,
}

impl Chunk {
    fn new(bytes: usize) -> Self {
        let capacity = bytes.next_multiple_of(PAGE);
        let mut memory = Vec::<u8>::with_capacity(capacity + PAGE);
        let start = Handle(memory.as_mut_ptr().map_addr(|address| address.next_multiple_of(PAGE)));
        Self { _memory: memory, start, capacity, used: 0 }
    }

    #[inline]
    fn has_room_for(&self, data: &[u8]) -> bool {
        data.len() <= self.capacity - self.used
    }

    #[inline]
    fn push(&mut self, data: &[u8]) -> *const u8 {
        assert!(self.has_room_for(data));
        let copy = self.start.0.wrapping_add(self.used);
        self.used += data.len().next_multiple_of(ALIGNMENT);
        // SAFETY: the chunk has room, and no upload that has yet to run reads its unused part.
        unsafe { copy.copy_from_nonoverlapping(data.as_ptr(), data.len()) };
        copy
    }
}

impl FullChunk {
    /// It may drop the user's values, and so is never called under a lock.
    pub fn release(self) {
        let context = self.end.event.context.clone();
        release_heap_after(&context, Arc::new(self.chunk), Ok(smallvec![self.end]));
    }
}

impl Chunks {
    /// Opens a chunk with room for `bytes`, and returns one that is no longer wanted.
    #[cold]
    fn turn(
        &mut self,
        current: &Current,
        queue: &Queue,
        bytes: usize,
    ) -> Result<Option<FullChunk>> {
        let end = queue.fence(queue.mark(current)?);
        let capacity = LARGEST_CHUNK.min(2 * self.open.capacity).max(bytes);
        let is_reusable = match &self.full {
            Some(full) => full.chunk.capacity >= capacity && full.end.event.is_done()?,
            None => false,
        };
        let next = match self.full.take_if(|_| is_reusable) {
            Some(full) => Chunk { used: 0, ..full.chunk },
            None => Chunk::new(capacity),
        };
        Ok(self.full.replace(FullChunk { chunk: std::mem::replace(&mut self.open, next), end }))
    }
}

impl UploadSources {
    /// For the uploads on `queue`, the first of which has `bytes`.
    #[cold]
    pub fn new(queue: &Arc<Queue>, bytes: usize) -> Result<Self> {
        let chunks = Arc::new(Mutex::new(Chunks { open: Chunk::new(bytes.max(PAGE)), full: None }));
        let release = Release::Heap(chunks.clone());
        let resource = match queue.is_foreign() {
            true => Resource::new(&queue.context, release),
            false => Resource::written_on(queue, release)?,
        };
        Ok(Self { chunks, resource })
    }

    /// What an upload must claim. The tail of a stream of our own covers all its uploads without that.
    #[inline]
    pub fn claim(&self, queue: &Queue) -> Option<Claim<'_>> {
        queue.is_foreign().then(|| Claim::new(&self.resource, Access::Read))
    }

    /// Within a submission on `queue`, gives `upload` a copy of `data`. The caller releases `unwanted`.
    #[inline]
    pub fn with_copy(
        &self,
        current: &Current,
        queue: &Queue,
        data: &[u8],
        unwanted: &mut Option<FullChunk>,
        upload: impl FnOnce(*const u8) -> Result<()>,
    ) -> Result<()> {
        let mut chunks = lock(&self.chunks);
        if !chunks.open.has_room_for(data) {
            *unwanted = chunks.turn(current, queue, data.len())?;
        }
        upload(chunks.open.push(data))
    }
}
