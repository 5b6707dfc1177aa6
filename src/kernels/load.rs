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
use std::sync::{Arc, Mutex, OnceLock, Weak};

/// Names a folder that gets the PTX of every kernel that is loaded.
const DUMP_VARIABLE: &str = "CUGUARD_DUMP_PTX";

/// Kernels by the digest of their text, for as long as some plan holds them.
static IN_USE: PerContext<Mutex<HashMap<String, Weak<Kernel>>>> = PerContext::new();

pub(crate) fn load(context: &Context, ptx: &Ptx) -> Result<Arc<Kernel>> {
    let (digest, in_use) =
        (format!("{:x}", Sha256::digest(&ptx.text)), IN_USE.get(context, || Ok(Mutex::default()))?);
    if let Some(kernel) = lock(&in_use).get(&digest).and_then(Weak::upgrade) {
        return Ok(kernel);
    }
    let kernel = load_afresh(context, ptx, &digest)?;
    let mut in_use = lock(&in_use);
    in_use.retain(|_, kernel| kernel.strong_count() > 0);
    in_use.insert(digest, Arc::downgrade(&kernel));
    Ok(kernel)
}

fn load_afresh(context: &Context, ptx: &Ptx, digest: &str) -> Result<Arc<Kernel>> {
    if let Some(folder) = std::env::var_os(DUMP_VARIABLE).filter(|folder| !folder.is_empty()) {
        let path = Path::new(&folder).join(format!("{}-{}.ptx", ptx.name, &digest[..8]));
        if let Err(error) = std::fs::create_dir_all(&folder).and(std::fs::write(&path, &ptx.text)) {
            log::warn!("cannot write {}, as {DUMP_VARIABLE} asks: {error}", path.display());
        }
    }
    let module = compile(context, ptx, digest).and_then(|image| Module::load(context, &image, &[]));
    let function = module.and_then(|module| module.function(&ptx.name));
    function
        .map(|function| function.kernel)
        .map_err(|error| error.during(format_args!("load cuguard's own kernel `{}`", ptx.name)))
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

/// The variants of one kernel that each context has loaded. They stay for as long as it does.
pub(super) struct Catalog<V>(PerContext<Entries<V>>);

type Entries<V> = Mutex<Vec<(V, Arc<Entry>)>>;

#[derive(Default)]
struct Entry {
    kernel: OnceLock<Arc<Kernel>>,
    /// Makes threads that race wait for one compilation.
    loading: Mutex<()>,
}

impl<V: Variant> Catalog<V> {
    pub const fn new() -> Self {
        Self(PerContext::new())
    }

    pub fn get(&self, context: &Context, variant: V) -> Result<Arc<Kernel>> {
        let entries = self.0.get(context, || Ok(Entries::default()))?;
        let entry = {
            let mut entries = lock(&entries);
            let known = entries.iter().position(|(known, _)| *known == variant);
            let index = known.unwrap_or_else(|| {
                entries.push((variant, Arc::default()));
                entries.len() - 1
            });
            entries[index].1.clone()
        };
        if entry.kernel.get().is_none() {
            let _loading = lock(&entry.loading);
            if entry.kernel.get().is_none() {
                let _ = entry.kernel.set(load(context, &variant.emit())?);
            }
        }
        Ok(entry.kernel.wait().clone())
    }
}
