//! Copies of what a stream's small uploads read, which stay until those have run.
//!
//! The driver puts a small pageable source into the stream's own commands, which is quicker than a copy
//! from pinned memory. But CUDA promises to have read a source on return only for a synchronous copy.
//! So sources are laid one after the other in chunks of the heap. New memory is slow to touch, so two
//! chunks take turns while the device keeps up. Any other is released after its last use.

use crate::error::Result;
use crate::raw::context::guard::Current;
use crate::raw::context::handle::Handle;
use crate::raw::release::deferred::{Payload, release_after};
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
    /// The one before, and the end of its uploads.
    full: Option<(Chunk, Fence)>,
}

/// What a turn no longer needs of the chunk before the last. Its drop may run the user's code.
pub(in crate::raw) struct Leftover {
    chunk: Option<Chunk>,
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

impl Chunks {
    /// Opens a chunk with room for `bytes`.
    #[cold]
    fn turn(&mut self, current: &Current, queue: &Queue, bytes: usize) -> Result<Option<Leftover>> {
        let end = queue.fence(queue.mark(current)?);
        let capacity = LARGEST_CHUNK.min(2 * self.open.capacity).max(bytes);
        let is_reusable = match &self.full {
            Some((chunk, end)) => chunk.capacity >= capacity && end.event.is_done()?,
            None => false,
        };
        let mut leftover =
            self.full.take().map(|(chunk, end)| Leftover { chunk: Some(chunk), end });
        let next = match leftover.as_mut().and_then(|it| it.chunk.take_if(|_| is_reusable)) {
            Some(chunk) => Chunk { used: 0, ..chunk },
            None => Chunk::new(capacity),
        };
        self.full = Some((std::mem::replace(&mut self.open, next), end));
        Ok(leftover)
    }
}

impl Drop for Leftover {
    fn drop(&mut self) {
        let context = &self.end.event.context;
        if let Some(chunk) = self.chunk.take() {
            let fences = Ok(smallvec![self.end.clone()]);
            release_after(
                context,
                "the sources of uploads",
                Payload::heap(Arc::new(chunk)),
                fences,
            );
        }
        // A thread that only uploads and awaits makes no other call that sweeps.
        context.releases().inspect(|releases| releases.sweep(None));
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

    /// Within a submission on `queue`, gives `upload` a copy of `data`. `leftover` outlives its locks.
    #[inline]
    pub fn with_copy(
        &self,
        current: &Current,
        queue: &Queue,
        data: &[u8],
        leftover: &mut Option<Leftover>,
        upload: impl FnOnce(*const u8) -> Result<()>,
    ) -> Result<()> {
        let mut chunks = lock(&self.chunks);
        if !chunks.open.has_room_for(data) {
            *leftover = chunks.turn(current, queue, data.len())?;
        }
        upload(chunks.open.push(data))
    }
}
