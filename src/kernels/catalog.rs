//! The variants of a kernel that each context has loaded.

use crate::codegen::Ptx;
use crate::driver::{Context, PerContext};
use crate::error::Result;
use crate::exec::RawFunction;
use std::sync::Arc;

/// One of the few forms that a kernel is compiled in.
pub(crate) trait Variant: Copy + PartialEq + Send + Sync + 'static {
    fn emit(self) -> Ptx;
}

/// The variants of one kernel that each context has loaded. They stay until the context or the
/// catalog is dropped.
pub(crate) struct Catalog<V>(PerContext<RawFunction, V>);

impl<V: Clone + PartialEq + Send + Sync + 'static> Catalog<V> {
    pub const fn new() -> Self {
        Self(PerContext::new())
    }

    pub(crate) fn get(&self, context: &Context, variant: V) -> Result<Arc<RawFunction>>
    where
        V: Variant,
    {
        self.get_with(context, &variant, || variant.emit())
    }

    #[inline]
    pub fn get_with(
        &self,
        context: &Context,
        variant: &V,
        emit: impl FnOnce() -> Ptx,
    ) -> Result<Arc<RawFunction>> {
        self.0.get_for(context, variant, || load(context, emit()))
    }
}

#[cfg(feature = "expr")]
fn load(context: &Context, ptx: Ptx) -> Result<Arc<RawFunction>> {
    super::load::Compiled::new(context, ptx)?.load(context)
}

/// The core has only a few small copy kernels, which are not worth the disk cache's dependencies.
#[cfg(not(feature = "expr"))]
fn load(context: &Context, ptx: Ptx) -> Result<Arc<RawFunction>> {
    Ok(context.load_ptx(&ptx.text(Ptx::PORTABLE))?.function(&ptx.name)?.kernel)
}
