//! Counts each thread's heap allocations, and can refuse large ones.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

thread_local!(static COUNT: Cell<u64> = const { Cell::new(0) });

static LARGEST: AtomicUsize = AtomicUsize::new(usize::MAX);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call fails, or goes on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on to the caller.
        counted(layout, || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on to the caller.
        counted(layout, || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: passed on to the caller.
        unsafe { System.dealloc(address, layout) }
    }
}

pub fn count() -> u64 {
    COUNT.get()
}

fn counted(layout: Layout, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    COUNT.set(COUNT.get() + 1);
    if layout.size() > LARGEST.load(Ordering::Relaxed) { std::ptr::null_mut() } else { allocate() }
}

/// From now on, a larger allocation fails, which usually ends the process.
pub fn refuse_above(bytes: usize) {
    LARGEST.store(bytes, Ordering::Relaxed);
}
