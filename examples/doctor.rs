//! Reports what this machine has for cuguard, and how to get what it lacks.
//!
//! Many programs need only some of it, so a missing part is a finding and not a failure.

use cuguard::fft::{Callback, Direction, FftPlan, Hook};
use cuguard::{Arch, Complex, Context, Device, DiskCache, Library, Linker, Result, Source, Target};

const LOAD: &str = "__device__ float2 load(void* input, unsigned long long at, void*, void*) {
    return ((float2*)input)[at];
}";

fn main() {
    // The choice of libraries allows for the devices once the driver has been asked about them.
    let device_count = Device::count();
    let libraries = [
        (Library::Driver, "anything on a GPU"),
        (Library::Cufft, "Fourier transforms"),
        (Library::Nvrtc, "compiling CUDA C++ at run time"),
        (Library::NvJitLink, "linking and callbacks"),
        (Library::Nccl, "transforms across processes"),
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
    match device_count {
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
        Ok(dirs) if dirs.is_empty() => {
            // The compiler's error names the packages that match it.
            let source = Source::new("doctor.cu", "#include <cuda_fp16.h>").cache(None);
            let error = "sm_80".parse().and_then(|arch| source.compile(Target::Ptx(arch))).err();
            let remedy = error.map(|error| error.to_string()).unwrap_or_default();
            let remedy = remedy.lines().next().unwrap_or_default();
            format!("MISSING, and needed to include cuda_fp16.h and the like\n{remedy}")
        }
        Ok(dirs) => dirs.iter().map(|dir| dir.display().to_string()).collect::<Vec<_>>().join("\n"),
        Err(_) => "not looked for without NVRTC".into(),
    }
}

/// Opens a context too, since a device can be listed and still refuse work.
fn device(ordinal: usize) -> Result<String> {
    let context = Context::primary(ordinal)?;
    let device = context.device();
    Ok(format!(
        "{}, compute capability {}, {} of {} MiB free{}",
        device.name()?,
        device.compute_capability()?,
        context.free_memory()? >> 20,
        device.total_memory()? >> 20,
        trials(&context)
    ))
}

/// Libraries that each open may still not suit each other or the device, so this puts them to work.
fn trials(context: &Context) -> String {
    let source = Source::new("doctor.cu", LOAD).cache(None);
    let plan = || FftPlan::<Complex<f32>>::builder(&[64]).only(Direction::Forward);
    let compile = || source.compile_for(context.device()).map(drop);
    let link = || {
        // PTX names an older architecture if the device is newer than NVRTC.
        let arch = match source.compile_for(context.device())?.target() {
            Target::Ptx(arch) => arch,
            _ => Arch::of(context.device())?,
        };
        Linker::new(arch).unit(&source.compile(Target::LtoIr(arch))?).link().map(drop)
    };
    let transform = || plan().build(context).map(drop);
    let call_back = || {
        let callback = Callback::new(source.clone(), "load");
        // SAFETY: the function reads the one element that it is asked for.
        unsafe { plan().callback(Hook::Load(Direction::Forward), callback) }
            .build(context)
            .map(drop)
    };
    let trials: [(_, &[_], &dyn Fn() -> Result<()>); 4] = [
        ("transforms", &[Library::Cufft], &transform),
        ("compiling", &[Library::Nvrtc], &compile),
        ("linking", &[Library::Nvrtc, Library::NvJitLink], &link),
        ("callbacks", &[Library::Cufft, Library::Nvrtc, Library::NvJitLink], &call_back),
    ];
    let describe = |(name, needs, trial): (_, &[Library], &dyn Fn() -> Result<()>)| match needs
        .iter()
        .find(|library| library.version().is_err())
    {
        Some(library) => format!("\n{name}: not without {library}"),
        None => trial().map_or_else(
            |error| format!("\n{name}: FAILED, {error}"),
            |()| format!("\n{name}: ok"),
        ),
    };
    trials.map(describe).concat()
}
