//! cuFFT's LTO callbacks: the user's own, and those that fusion generates.

use super::cufft::check_callback_support;
use super::layout::{Layout, Side};
use super::{Direction, Factor};
use crate::compile::{Compiled, Source, Target, is_identifier, known_arch};
use crate::driver::Context;
use crate::error::{Result, c_string, ensure, error};
use crate::kernels::{Dim, Format};
use crate::memory::{Allocation, DeviceSlice, DeviceSliceMut, Region};
use crate::raw::Access;
use bytemuck::Pod;
use std::ffi::CString;
use std::fmt;

/// Where in a plan a [`Callback`] runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Hook {
    /// As the transform in this direction reads its input.
    Load(Direction),
    /// As the transform in this direction writes its output, before the plan's scaling.
    Store(Direction),
}

/// Your own device function that cuFFT calls for each element that it loads or stores. See
/// [`FftPlanBuilder::callback`](super::FftPlanBuilder::callback).
///
/// With `E` as `float`, `double`, `float2` or `double2`, and not `extern "C"`, it is one of:
///
/// ```c
/// __device__ E load(void* input, unsigned long long offset, void* data, void* shared);
/// __device__ void store(void* output, unsigned long long offset, E value, void* data, void* shared);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Callback {
    source: Source,
    function: String,
    data: Option<(Allocation, Access)>,
}

impl Callback {
    /// The function of this name in `source`.
    pub fn new(source: Source, function: impl Into<String>) -> Self {
        Self { source, function: function.into(), data: None }
    }

    /// Passes a buffer or slice as `data`, to be read only. The plan keeps it alive and orders its
    /// use, and you may still change it between executions.
    pub fn data<'a, T: Pod>(self, data: impl Into<DeviceSlice<'a, T>>) -> Self {
        self.with_data(data.into().region(), Access::Read)
    }

    /// Like [`data`](Self::data), for data that the callback also writes.
    pub fn data_mut<'a, T: Pod>(self, data: impl Into<DeviceSliceMut<'a, T>>) -> Self {
        self.with_data(data.into().region(), Access::Write)
    }

    fn with_data(self, data: Region, access: Access) -> Self {
        if !crate::sys::fork::in_child() {
            data.resource.always_lock();
        }
        Self { data: Some((data.to_owned(), access)), ..self }
    }

    /// Multiplies `side` by `scale`, and by `factor` if there is one. The layout is dense.
    pub(super) fn weighing(
        layout: &Layout,
        side: &Side,
        stores: bool,
        factor: Option<&(Factor, Allocation)>,
        scale: f64,
    ) -> Self {
        let source =
            elementwise_source("callback.cu", include_str!("callback.cu"), layout, side, scale)
                .define("COMPLEX", u8::from(side.complex))
                .define("STORES", u8::from(stores))
                .define("FACTOR_PARTS", factor.map_or(0, |(factor, _)| factor.parts()));
        let data = factor.map(|(_, values)| (values.clone(), Access::Read));
        Self {
            source,
            function: if stores { "cuguard_store" } else { "cuguard_load" }.into(),
            data,
        }
    }

    pub(super) fn compile(&self, context: &Context, stores: bool) -> Result<Installed> {
        ensure!(
            is_identifier(&self.function),
            "the callback's name {:?} is not an identifier",
            self.function
        );
        if let Some((data, _)) =
            self.data.as_ref().filter(|(data, _)| data.resource.context.id != context.id())
        {
            return Err(error!(
                WrongContext,
                "the callback's data belongs to {} but the plan to {}",
                data.resource.context,
                context.raw()
            ));
        }
        check_callback_support()?;
        let code = self.source.compile(Target::LtoIr(known_arch(context.device())?))?;
        Ok(Installed {
            code,
            name: c_string(&self.function, "the name")?,
            stores,
            data: self.data.clone(),
        })
    }
}

/// Source with the macros that describe the elements of a dense `side`. `FACTOR_INDEX` is the
/// index of the factor that goes with the element at `offset`.
pub(super) fn elementwise_source(
    name: &str,
    text: &str,
    layout: &Layout,
    side: &Side,
    scale: f64,
) -> Source {
    let scalar = if layout.format == Format::F64 { "double" } else { "float" };
    let dims = side.walk(&side.strides, &side.strides, Some(&layout.factor_strides()));
    // Constants let the compiler turn the divisions into shifts or multiplications.
    let term = |dim: &Dim| format!(" + offset / {}u % {}u * {}u", dim.to, dim.len, dim.extra);
    let terms: String = dims.0.iter().filter(|dim| dim.extra > 0).map(term).collect();
    Source::new(name, text)
        .define("SCALAR", scalar)
        .define("ELEMENT", format_args!("{scalar}{}", if side.complex { "2" } else { "" }))
        .define("SCALE", format_args!("{scale:e}"))
        .define(
            "INDEX_TYPE",
            if side.len <= i32::MAX as usize { "unsigned" } else { "unsigned long long" },
        )
        .define("FACTOR_INDEX", format_args!("offset * 0{terms}"))
}

/// A compiled callback.
pub(super) struct Installed {
    pub code: Compiled,
    pub name: CString,
    pub stores: bool,
    pub data: Option<(Allocation, Access)>,
}

impl Installed {
    pub fn data_address(&self) -> u64 {
        self.data.as_ref().map_or(0, |(data, _)| data.address)
    }
}

impl fmt::Debug for Callback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Callback").field("function", &self.function).finish_non_exhaustive()
    }
}
