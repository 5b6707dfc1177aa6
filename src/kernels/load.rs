//! Compiles emitted PTX through the driver's linker, keeps the result on disk, and loads it.

use crate::codegen::Ptx;
use crate::compile::{DiskCache, stamp};
use crate::driver::{Context, PerContext};
use crate::error::Result;
use crate::exec::{Image, Kernel, Module};
use crate::sync::lock;
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

/// Names a folder that gets the PTX of every kernel that is loaded.
const DUMP_VARIABLE: &str = "CUGUARD_DUMP_PTX";

/// Kernels by the digest of their text, for as long as some plan holds them.
type InUse = Mutex<HashMap<String, Weak<Kernel>>>;

static IN_USE: PerContext<InUse> = PerContext::new();

/// A kernel that is ready to be loaded. Threads can compile side by side, but not load.
pub(crate) enum Loadable {
    InUse(Arc<Kernel>),
    New { name: String, digest: String, image: Image },
}

fn in_use(context: &Context) -> Result<Arc<InUse>> {
    IN_USE.get(context, || Ok(Mutex::default()))
}

impl Loadable {
    pub fn compile(context: &Context, ptx: Ptx) -> Result<Self> {
        let digest = format!("{:x}", Sha256::digest(&ptx.text));
        if let Some(kernel) = lock(&*in_use(context)?).get(&digest).and_then(Weak::upgrade) {
            return Ok(Self::InUse(kernel));
        }
        dump(&ptx, &digest);
        let image = compile(context, &ptx, &digest).map_err(|error| {
            error.during(format_args!("compile cuguard's own kernel `{}`", ptx.name))
        })?;
        Ok(Self::New { name: ptx.name, digest, image })
    }

    pub fn load(self, context: &Context) -> Result<Arc<Kernel>> {
        let (name, digest, image) = match self {
            Self::InUse(kernel) => return Ok(kernel),
            Self::New { name, digest, image } => (name, digest, image),
        };
        let kernel = Module::load(context, &image, &[])?.function(&name)?.kernel;
        let in_use = in_use(context)?;
        let mut in_use = lock(&in_use);
        in_use.retain(|_, kernel| kernel.strong_count() > 0);
        in_use.insert(digest, Arc::downgrade(&kernel));
        Ok(kernel)
    }
}

fn dump(ptx: &Ptx, digest: &str) {
    if let Some(folder) = std::env::var_os(DUMP_VARIABLE).filter(|folder| !folder.is_empty()) {
        let path = Path::new(&folder).join(format!("{}-{}.ptx", ptx.name, &digest[..8]));
        if let Err(error) = std::fs::create_dir_all(&folder).and(std::fs::write(&path, &ptx.text)) {
            log::warn!("cannot write {}, as {DUMP_VARIABLE} asks: {error}", path.display());
        }
    }
}

fn compile(context: &Context, ptx: &Ptx, digest: &str) -> Result<Image> {
    let (driver, capability) = (context.raw().driver, context.limits().compute_capability);
    let compiler = format!("{} {} {capability}", driver.version, stamp(&driver.path));
    let key = format!("{:x}", Sha256::new().chain_update(digest).chain_update(compiler).finalize());
    let cache = DiskCache::from_env();
    if let Some(cubin) = cache.as_ref().and_then(|cache| cache.read(&key)) {
        // SAFETY: the cache's checksum shows that this is the whole output of the linker.
        return Ok(unsafe { Image::compiled(&cubin) });
    }
    let image = Image::ptx(&ptx.text)?;
    let cubin = context.retry_after_trim(None, || image.linked(context))?;
    if let Some(cache) = cache
        && let Err(error) = cache.write(&key, cubin.as_bytes())
    {
        log::warn!("cannot cache compiled code in {}: {error}", cache.dir().display());
    }
    Ok(cubin)
}

/// One of the few forms that a kernel is compiled in.
pub(super) trait Variant: Copy + PartialEq + Send + Sync + 'static {
    fn emit(self) -> Ptx;
}

/// The variants of one kernel that each context has loaded. They stay until the context or the
/// catalog is dropped.
pub(crate) struct Catalog<V>(PerContext<Kernel, V>);

impl<V: Clone + PartialEq + Send + Sync + 'static> Catalog<V> {
    pub const fn new() -> Self {
        Self(PerContext::new())
    }

    pub(super) fn get(&self, context: &Context, variant: V) -> Result<Arc<Kernel>>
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
    ) -> Result<Arc<Kernel>> {
        self.0.get_for(context, variant, || Loadable::compile(context, emit())?.load(context))
    }
}
