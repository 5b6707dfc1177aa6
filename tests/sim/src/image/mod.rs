//! What a module image declares. Its code is never looked at.

mod cubin;
mod ptx;

use std::ops::Range;

use crate::device::MAX_THREADS;
use crate::ptr::Ptr;
use crate::status::{INVALID_IMAGE, INVALID_VALUE};

#[derive(Debug, Default)]
pub struct Image {
    pub entries: Vec<Entry>,
    pub globals: Vec<Global>,
}

#[derive(Debug)]
pub struct Entry {
    pub name: String,
    /// Where each parameter lies in the parameter block.
    pub params: Vec<Range<usize>>,
    pub static_shared: u32,
    pub max_threads: u32,
}

impl Entry {
    fn new(name: &str) -> Entry {
        Entry { name: name.into(), params: Vec::new(), static_shared: 0, max_threads: MAX_THREADS }
    }

    fn push_param(&mut self, size: usize, align: usize) {
        let start = self.params.last().map_or(0, |last| last.end).next_multiple_of(align.max(1));
        self.params.push(start..start + size);
    }
}

#[derive(Debug)]
pub struct Global {
    pub name: String,
    pub len: usize,
    /// The first bytes. The rest are zero.
    pub initial: Vec<u8>,
}

/// A status code, and the line for the JIT error log.
pub type Rejection = (i32, String);

pub fn parse(image: Ptr<u8>) -> Result<Image, Rejection> {
    let text = image.text().map_err(|_| (INVALID_VALUE, "no image".into()))?;
    if !text.starts_with("\x7fELF") {
        return ptx::parse(&text);
    }
    // The driver is given no length either, and trusts the header.
    let bytes = image.read(64).ok().and_then(|header| image.read(cubin::len(&header)?).ok());
    bytes.and_then(|b| cubin::parse(&b)).unwrap_or(Err((INVALID_IMAGE, "malformed cubin".into())))
}
