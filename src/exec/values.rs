//! The values that a launch passes to a kernel's parameters.

use crate::error::{Result, ensure, error, out_of_line};
use bytemuck::Pod;
use smallvec::SmallVec;
use std::ffi::c_void;
use std::ptr::null_mut;

pub(crate) trait Values {
    /// Visits the bytes of each value.
    fn walk(&self, visit: &mut impl FnMut(&[u8]));

    #[inline(always)]
    fn count(&self) -> usize {
        let mut count = 0;
        self.walk(&mut |_| count += 1);
        count
    }

    #[inline(always)]
    fn check(&self, parameter_sizes: &[usize]) -> Result<()> {
        let (given, expected) = (self.count(), parameter_sizes.len());
        ensure!(given == expected, "it takes {expected} arguments but was given {given}");
        let (mut index, mut mismatch) = (0, None);
        self.walk(&mut |value| {
            if mismatch.is_none() && value.len() != parameter_sizes[index] {
                mismatch = Some((index + 1, value.len(), parameter_sizes[index]));
            }
            index += 1;
        });
        let Some((position, given, expected)) = mismatch else { return Ok(()) };
        Err(out_of_line(move || {
            error!(
                InvalidArgument,
                "argument {position} has {given} bytes but the parameter has {expected}; check for an f64 \
                 given for a float, or a usize for an int"
            )
        }))
    }

    /// Lends the address of each value, as `cuLaunchKernelEx` takes them.
    #[inline(always)]
    fn with_addresses<R>(&self, call: impl FnOnce(&mut [*mut c_void]) -> R) -> R {
        let (mut few, mut many, count) = ([null_mut(); 16], Vec::new(), self.count());
        let addresses = few.get_mut(..count).unwrap_or_else(|| {
            many.resize(count, null_mut());
            &mut many
        });
        let mut index = 0;
        self.walk(&mut |value| {
            addresses[index] = value.as_ptr().cast_mut().cast();
            index += 1;
        });
        call(addresses)
    }
}

/// One value.
pub(super) struct Plain<T>(pub T);

impl<T: Pod> Values for Plain<T> {
    #[inline(always)]
    fn walk(&self, visit: &mut impl FnMut(&[u8])) {
        visit(bytemuck::bytes_of(&self.0));
    }
}

impl Values for () {
    #[inline(always)]
    fn walk(&self, _: &mut impl FnMut(&[u8])) {}
}

impl<A: Values> Values for &A {
    #[inline(always)]
    fn walk(&self, visit: &mut impl FnMut(&[u8])) {
        A::walk(self, visit);
    }
}

/// Any number of values.
#[derive(Default)]
pub(super) struct Packed {
    /// Each value starts on a word.
    words: SmallVec<[u64; 32]>,
    pub sizes: SmallVec<[usize; 16]>,
}

impl Packed {
    // Inlined, a value's size is a constant and the loop is one store.
    #[inline(always)]
    pub fn push(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            self.words.push(u64::from_ne_bytes(word));
        }
        self.sizes.push(bytes.len());
    }
}

impl Values for Packed {
    #[inline]
    fn walk(&self, visit: &mut impl FnMut(&[u8])) {
        let mut rest: &[u8] = bytemuck::cast_slice(&self.words);
        for &size in &self.sizes {
            visit(&rest[..size]);
            rest = &rest[size.next_multiple_of(8)..];
        }
    }
}
