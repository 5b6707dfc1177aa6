//! One of our kernels with everything that it needs but its addresses.

use crate::driver::Stream;
use crate::error::Result;
use crate::exec::{LaunchConfig, RawFunction};
use crate::raw::{Access, Callee, Claim, Current, Listed, Queue};
use smallvec::SmallVec;
use std::panic::Location;
use std::sync::Arc;

/// The words that a kernel reads with `Kernel::parameter`, in that order.
#[derive(Default)]
pub(crate) struct Numbers(SmallVec<[u64; 32]>);

impl Numbers {
    #[inline]
    pub fn starting_with(words: &[u64]) -> Self {
        Self(SmallVec::from_slice(words))
    }

    #[inline]
    pub fn push(&mut self, values: impl IntoIterator<Item = usize>) {
        // For a few values, this is several times as quick as `extend`.
        for value in values {
            self.0.push(value as u64);
        }
    }

    pub fn push_float(&mut self, value: f64) {
        self.0.push(value.to_bits());
    }
}

/// Declares some of a kernel's numbers once, so that the host pushes them in the order that it reads them.
macro_rules! named_numbers {
    ($visibility:vis struct $name:ident { $($(#[$note:meta])* $field:ident,)+ }) => {
        $visibility struct $name<T = usize> {
            $($(#[$note])* pub $field: T,)+
        }

        impl $name {
            #[inline]
            pub fn push(self, numbers: &mut $crate::kernels::Numbers) {
                numbers.push([$(self.$field),+]);
            }
        }

        impl<T> $name<T> {
            fn read(mut parameter: impl FnMut() -> T) -> Self {
                Self { $($field: parameter()),+ }
            }
        }
    };
}
pub(crate) use named_numbers;

pub(crate) struct Launch {
    pub kernel: Arc<RawFunction>,
    config: LaunchConfig,
    numbers: Numbers,
}

impl Launch {
    /// `config` is within the device's limits, and not empty.
    #[inline]
    pub fn new(kernel: Arc<RawFunction>, config: LaunchConfig, numbers: Numbers) -> Self {
        assert_eq!(kernel.parameter_sizes.get(1).unwrap_or(&0), &size_of_val(&*numbers.0));
        Self { kernel, config, numbers }
    }

    /// Lets the GPU set up its grid while the kernel before it ends, which saves about a third of a launch.
    ///
    /// Its kernel must be one that was compiled from the crate's own PTX, since only those wait.
    #[cfg(feature = "fft")]
    pub fn start_early(&mut self, context: &crate::driver::Context) {
        self.config.starts_early = super::load::starts_kernels_early(context);
    }

    /// The kernel takes as many of `addresses` as it has arrays.
    ///
    /// # Safety
    /// The submission must claim the kernel's module, and all that the kernel touches from these
    /// addresses, which must be as aligned as the launch was prepared for.
    #[inline]
    pub unsafe fn enqueue(
        &self,
        current: &Current,
        stream: &Queue,
        addresses: &[u64],
    ) -> Result<()> {
        assert!(self.kernel.parameter_sizes[0] <= size_of_val(addresses));
        let mut arguments =
            [addresses, &self.numbers.0].map(|words| words.as_ptr().cast_mut().cast());
        // SAFETY: both parameters' sizes have been checked, and the caller answers for the rest.
        unsafe { self.kernel.enqueue(current, stream, &self.config, &mut arguments) }
    }

    /// Submits the kernel by itself.
    ///
    /// # Safety
    /// As for [`Self::enqueue`], apart from the claim on the module.
    #[track_caller]
    pub unsafe fn submit(
        &self,
        stream: &Stream,
        memory: &[Claim],
        addresses: &[u64],
    ) -> Result<()> {
        let claims =
            (Claim::new(&self.kernel.module, Access::Keep), Listed(memory.iter().copied()));
        stream.raw.submit_to(
            Callee::Driver,
            &claims,
            #[inline(always)]
            |current| {
                // SAFETY: passed on to the caller.
                unsafe { self.enqueue(current, &stream.raw, addresses) }
            },
        )?;
        stream.raw.launched(&self.kernel.name, Location::caller())
    }

    /// Submits several kernels as one, each with its addresses.
    ///
    /// # Safety
    /// As for [`Self::submit`].
    #[track_caller]
    pub unsafe fn submit_all(
        launches: &[(Self, impl AsRef<[u64]>)],
        stream: &Stream,
        memory: &[Claim],
    ) -> Result<()> {
        let modules = launches.iter().map(|(it, _)| Claim::new(&it.kernel.module, Access::Keep));
        stream.raw.submit(memory.iter().copied().chain(modules), |current| {
            launches.iter().try_for_each(|(launch, addresses)| {
                // SAFETY: passed on to the caller.
                unsafe { launch.enqueue(current, &stream.raw, addresses.as_ref()) }
            })
        })?;
        stream.raw.launched(&launches[0].0.kernel.name, Location::caller())
    }
}
