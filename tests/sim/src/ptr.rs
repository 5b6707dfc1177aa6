//! All access through raw pointers.

use std::alloc::{self, Layout};
use std::ffi::CStr;
use std::ops::Range;

use memmap2::MmapRaw;

use crate::status::{INVALID_VALUE, Status, require};

/// A pointer that a C caller passed in. There is no constructor, so each one is either null or
/// valid for what the entry point's C contract says.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Ptr<T>(*mut T);

// SAFETY: a graph keeps a pointer for later replays, and CUDA's contract keeps it valid for them.
unsafe impl<T> Send for Ptr<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Ptr<T> {}

impl<T: Copy> Ptr<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn addr(self) -> u64 {
        self.0 as u64
    }

    pub fn cast<U>(self) -> Ptr<U> {
        Ptr(self.0.cast())
    }

    pub fn at(self, index: usize) -> Self {
        if self.is_null() { self } else { Ptr(self.0.wrapping_add(index)) }
    }

    pub fn get(self) -> Status<T> {
        require(!self.is_null())?;
        // SAFETY: not null, so valid by the type's invariant.
        Ok(unsafe { self.0.read_unaligned() })
    }

    pub fn set(self, value: T) -> Status {
        self.write(&[value])
    }

    pub fn set_optional(self, value: T) {
        let _ = self.set(value);
    }

    pub fn read(self, count: usize) -> Status<Vec<T>> {
        require(count == 0 || !self.is_null())?;
        // SAFETY: valid for `count` values by the type's invariant.
        Ok(unsafe { read_values(self.0.cast(), count) })
    }

    pub fn write(self, values: &[T]) -> Status {
        require(!self.is_null())?;
        // SAFETY: valid for this many values by the type's invariant.
        unsafe { self.0.cast::<u8>().copy_from(values.as_ptr().cast(), size_of_val(values)) };
        Ok(())
    }
}

impl Ptr<u8> {
    pub fn text(self) -> Status<String> {
        require(!self.is_null())?;
        // SAFETY: the C contract makes it a NUL-terminated string.
        Ok(unsafe { CStr::from_ptr(self.0.cast()) }.to_string_lossy().into_owned())
    }

    /// Writes as much of `text` as fits before a NUL, and returns how much that was.
    pub fn set_text(self, text: &str, capacity: usize) -> Status<usize> {
        let len = text.len().min(capacity.checked_sub(1).ok_or(INVALID_VALUE)?);
        self.write(&text.as_bytes()[..len])?;
        self.at(len).set(0).map(|()| len)
    }
}

/// # Safety
/// `from` must hold `count` values of `T`, aligned or not.
unsafe fn read_values<T: Copy>(from: *const u8, count: usize) -> Vec<T> {
    let mut values = Vec::<T>::with_capacity(count);
    // SAFETY: the caller vouches for the source, and the copy fills the capacity just reserved.
    unsafe {
        values.as_mut_ptr().cast::<u8>().copy_from(from, count * size_of::<T>());
        values.set_len(count);
    }
    values
}

/// Reinterprets bytes as a `T`, which must be valid for any bit pattern.
pub fn from_bytes<T: Copy>(bytes: &[u8]) -> T {
    assert_eq!(bytes.len(), size_of::<T>(), "the type has the wrong size");
    // SAFETY: the size was just checked, and only plain numeric data is asked for.
    unsafe { bytes.as_ptr().cast::<T>().read_unaligned() }
}

/// The storage behind an allocation. It lends no references, as the host shares pinned memory.
pub struct Bytes(*mut u8, Layout, Storage);

enum Storage {
    Heap,
    /// The caller's own memory, for as long as it is registered.
    Registered,
    Mapped {
        _map: MmapRaw,
    },
}

// SAFETY: it owns its memory, or CUDA's contract keeps that valid.
unsafe impl Send for Bytes {}

impl Bytes {
    pub fn new(len: usize, align: usize) -> Self {
        let layout = Layout::from_size_align(len.max(1), align).expect("sizes are capped");
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc(layout) };
        if start.is_null() {
            alloc::handle_alloc_error(layout);
        }
        let bytes = Bytes(start, layout, Storage::Heap);
        bytes.fill(0..len, 0xCD);
        bytes
    }

    pub fn registered(start: Ptr<u8>, len: usize) -> Self {
        Bytes(start.0, Layout::array::<u8>(len).expect("the memory exists"), Storage::Registered)
    }

    pub fn mapped(map: MmapRaw) -> Self {
        let layout = Layout::array::<u8>(map.len()).expect("the memory exists");
        Bytes(map.as_mut_ptr(), layout, Storage::Mapped { _map: map })
    }

    /// Sets the first bytes, and zeros the rest.
    pub fn reset(&self, initial: &[u8]) {
        self.fill(0..self.1.size(), 0);
        self.write(0, initial);
    }

    pub fn addr(&self) -> u64 {
        self.0 as u64
    }

    #[inline]
    fn checked(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset.checked_add(len).is_some_and(|end| end <= self.1.size()));
        self.0.wrapping_add(offset)
    }

    pub fn read<T: Copy>(&self, offset: usize, count: usize) -> Vec<T> {
        let from = self.checked(offset, count.saturating_mul(size_of::<T>()));
        // SAFETY: the range was just checked, and only plain numeric data is asked for.
        unsafe { read_values(from, count) }
    }

    pub fn write<T: Copy>(&self, offset: usize, values: &[T]) {
        let len = size_of_val(values);
        // SAFETY: `checked` keeps the range inside the allocation.
        unsafe { self.checked(offset, len).copy_from(values.as_ptr().cast(), len) }
    }

    /// Reads a little-endian number of `N` bytes.
    #[inline]
    pub fn load<const N: usize>(&self, offset: usize) -> u64 {
        let mut word = [0; 8];
        // SAFETY: `checked` keeps the range inside the allocation, and bytes need no alignment.
        word[..N].copy_from_slice(&unsafe { *self.checked(offset, N).cast::<[u8; N]>() });
        u64::from_le_bytes(word)
    }

    #[inline]
    pub fn store<const N: usize>(&self, offset: usize, value: u64) {
        let bytes = *value.to_le_bytes().first_chunk().expect("a number has at most 8 bytes");
        // SAFETY: as in `load`.
        unsafe { *self.checked(offset, N).cast::<[u8; N]>() = bytes };
    }

    pub fn fill(&self, range: Range<usize>, byte: u8) {
        // SAFETY: `checked` keeps the range inside the allocation.
        unsafe { self.checked(range.start, range.len()).write_bytes(byte, range.len()) }
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        if let Storage::Heap = self.2 {
            // SAFETY: allocated in `new` with this layout.
            unsafe { alloc::dealloc(self.0, self.1) }
        }
    }
}
