//! Compiles emitted PTX through the driver's linker, keeps the result on disk, and loads it.

use crate::cache::{DiskCache, digest, stamp};
use crate::codegen::Ptx;
use crate::driver::Context;
use crate::error::Result;
use crate::exec::{Image, Module, RawFunction};
use std::path::Path;
use std::sync::Arc;

/// Names a folder that gets the PTX of every kernel that is loaded.
const DUMP_VARIABLE: &str = "CUGUARD_DUMP_PTX";

/// A kernel that is ready to be loaded. Threads can compile side by side, but not load.
pub(crate) struct Compiled {
    name: String,
    image: Image,
}

pub(crate) fn starts_kernels_early(context: &Context) -> bool {
    context.limits().compute_capability.major() >= Ptx::STARTS_EARLY
}

impl Compiled {
    pub fn new(context: &Context, ptx: Ptx) -> Result<Self> {
        let text = ptx.text(context.limits().compute_capability.major());
        let digest = digest(&text);
        dump(&ptx, &digest);
        let image = compile(context, &text, &digest).map_err(|error| {
            error.during(format_args!("compile cuguard's own kernel `{}`", ptx.name))
        })?;
        Ok(Self { name: ptx.name, image })
    }

    pub fn load(self, context: &Context) -> Result<Arc<RawFunction>> {
        Ok(Module::load(context, &self.image, &[])?.function(&self.name)?.kernel)
    }
}

fn dump(ptx: &Ptx, digest: &str) {
    if let Some(folder) = std::env::var_os(DUMP_VARIABLE).filter(|folder| !folder.is_empty()) {
        let path = Path::new(&folder).join(format!("{}-{}.ptx", ptx.name, &digest[..8]));
        if let Err(error) =
            std::fs::create_dir_all(&folder).and(std::fs::write(&path, ptx.text(Ptx::PORTABLE)))
        {
            log::warn!("cannot write {}, as {DUMP_VARIABLE} asks: {error}", path.display());
        }
    }
}

fn compile(context: &Context, text: &str, of_text: &str) -> Result<Image> {
    let (driver, capability) = (context.raw().driver, context.limits().compute_capability);
    let key = digest(&format!("{of_text} {} {} {capability}", driver.version, stamp(&driver.path)));
    let cache = DiskCache::from_env();
    if let Some(cubin) = cache.as_ref().and_then(|cache| cache.read(&key)) {
        // SAFETY: the cache's checksum shows that this is the whole output of the linker.
        return Ok(unsafe { Image::compiled(&cubin) });
    }
    let image = Image::ptx(text)?;
    let cubin = context.retry_after_trim(None, || image.linked(context))?;
    cache.inspect(|cache| cache.write_or_warn(&key, cubin.as_bytes()));
    Ok(cubin)
}
