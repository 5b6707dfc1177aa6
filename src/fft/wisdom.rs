//! Remembers in the disk cache which method [`Fusion::Measured`](super::Fusion::Measured) found fastest.

use crate::engine::recipe::{Method, Problem};
use crate::cache::{DiskCache, digest};
use crate::driver::Context;
use crate::error::Result;
use crate::library::Library;

/// The entry of one problem, on one model of GPU and with one set of libraries.
pub(super) struct Wisdom {
    cache: Option<DiskCache>,
    key: String,
}

impl Wisdom {
    pub fn of(context: &Context, problem: &Problem) -> Result<Self> {
        let libraries = [Library::Driver, Library::Cufft].map(|library| library.version().ok());
        let (version, gpu) = (env!("CARGO_PKG_VERSION"), context.device().name()?);
        let key = digest(&format!("fastest {version} {gpu} {libraries:?} {problem:?}"));
        Ok(Self { cache: DiskCache::from_env(), key })
    }

    /// An entry that names none of `methods` is a miss.
    pub fn recall(&self, methods: &[Method]) -> Option<Method> {
        let name = self.cache.as_ref()?.read(&self.key)?;
        methods.iter().copied().find(|method| method.to_string().as_bytes() == name)
    }

    pub fn remember(&self, method: Method) {
        self.cache
            .iter()
            .for_each(|cache| cache.write_or_warn(&self.key, method.to_string().as_bytes()));
    }
}
