//! Reports what this machine has for cuguard, and how to get what it lacks.
//!
//! Many programs need only some of it, so a missing part is a finding and not a failure.

use cuguard::{Context, Device, DiskCache, Library, Result, Source};

fn main() {
    let libraries = [
        (Library::Driver, "anything on a GPU"),
        (Library::Cufft, "Fourier transforms"),
        (Library::Nvrtc, "compiling CUDA C++ at run time"),
        (Library::NvJitLink, "linking and fused transforms"),
    ];
    for (library, purpose) in libraries {
        let found = library
            .version()
            .and_then(|version| Ok(format!("{version}, from {}", library.path()?.display())));
        report(
            &library.to_string(),
            found.unwrap_or_else(|error| format!("MISSING, and needed for {purpose}\n{error}")),
        );
    }
    report("headers", headers());
    report(
        "cache",
        match DiskCache::from_env() {
            Some(cache) => cache.dir().display().to_string(),
            None => "off; set CUGUARD_CACHE_DIR, and leave CUGUARD_CACHE_MAX_BYTES above 0".into(),
        },
    );
    match Device::count() {
        Ok(count) => {
            for ordinal in 0..count {
                report(
                    &format!("device {ordinal}"),
                    device(ordinal).unwrap_or_else(|error| format!("UNUSABLE\n{error}")),
                );
            }
        }
        Err(_) if Library::Driver.version().is_err() => {
            report("devices", "none without the driver".into())
        }
        Err(error) => report("devices", format!("MISSING\n{error}")),
    }
}

fn report(topic: &str, finding: String) {
    println!("{topic:13}{}", finding.replace('\n', &format!("\n{:13}", "")));
}

fn headers() -> String {
    match Source::toolkit_include_dirs() {
        Ok(dirs) if dirs.is_empty() => "MISSING, and needed to include cuda_fp16.h and the like\n\
            install the CUDA toolkit of NVRTC's version, or `pip install nvidia-cuda-runtime` of \
            that version (`nvidia-cuda-runtime-cu12` for CUDA 12), or set CUGUARD_INCLUDE_PATH"
            .into(),
        Ok(dirs) => dirs.iter().map(|dir| dir.display().to_string()).collect::<Vec<_>>().join("\n"),
        Err(_) => "not looked for without NVRTC".into(),
    }
}

/// Opens a context too, since a device can be listed and still refuse work.
fn device(ordinal: usize) -> Result<String> {
    let context = Context::primary(ordinal)?;
    let device = context.device();
    Ok(format!(
        "{}, compute capability {}, {} of {} MiB free",
        device.name()?,
        device.compute_capability()?,
        context.free_memory()? >> 20,
        device.total_memory()? >> 20
    ))
}
