//! The GPUs that the simulator presents as, and the images that they load.

use super::reports::kernel;
use crate::compile::{ADD_ONE, hopper};
use crate::support::*;
use cuguard::*;
use std::ffi::{CStr, c_char};
use std::ptr::null_mut;

/// As `driver!`, but returns the status.
macro_rules! status {
    ($symbol:ident($($argument:expr),*)) => {{
        let call: unsafe extern "C" fn($(driver!(@infer $argument)),*) -> u32 =
            *driver::LIBRARY.get(stringify!($symbol)).unwrap();
        call($($argument),*)
    }};
}

/// Launches past the crate's own checks, and returns what the simulator holds against it.
fn objection(
    context: &Context,
    function: &Function,
    grid_y: u32,
    threads: u32,
    shared: u32,
) -> Result<String> {
    let (mut argument, raw) = (0u64, function.as_raw());
    let mut arguments = [&raw mut argument];
    // SAFETY: the kernel takes one pointer, which it does not use.
    let status = context.with_current(|| unsafe {
        status!(cuLaunchKernel(
            raw,
            1u32,
            grid_y,
            1u32,
            threads,
            1u32,
            1u32,
            shared,
            0usize,
            arguments.as_mut_ptr(),
            0usize
        ))
    })?;
    // SAFETY: zero is the default stream.
    context.with_current(|| unsafe { driver!(cuStreamSynchronize(0usize)) })?;
    let objection = simulator().unwrap().take_violations().concat();
    assert_eq!(status == 0, objection.is_empty(), "{objection}");
    Ok(objection)
}

/// `blocks` is how many an SM holds of 32 threads, of 512, and with 32 KiB of shared memory.
fn check_limits(arch: u32, shared_kib: u32, blocks: [usize; 3]) -> Outcome {
    set_variable("CUGUARD_SIM_GPU", format!("sm_{arch}"));
    let context = Context::primary(0)?;
    assert_eq!(Arch::of(context.device())?.to_string(), format!("sm_{arch}"));
    assert_eq!(context.device().attribute(DeviceAttribute::CLUSTER_LAUNCH)? != 0, arch >= 90);
    let load = |directive: &str| {
        context.load_ptx(&kernel("").replace('{', &format!("{directive} {{")))?.function("probe")
    };
    let (plain, most, exactly) = (load("")?, load(".maxntid 32, 2")?, load(".reqntid 64")?);
    for ((threads, shared), blocks) in [(32, 0), (512, 0), (32, 32 << 10)].into_iter().zip(blocks) {
        assert_eq!(plain.blocks_per_multiprocessor(threads, shared)?, blocks);
    }

    let (attribute, shared) = (FunctionAttribute::MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_kib << 10);
    assert!(plain.set_attribute(attribute, shared as i32 + 1).is_err());
    plain.set_attribute(attribute, shared as i32)?;
    for (function, fits, exceeds, why) in [
        (
            &plain,
            [1, 1, shared],
            [1, 1, shared + 1],
            format!("shared memory, where the limit is {shared}"),
        ),
        (&most, [1, 1, 49152], [1, 1, 49153], "where the limit is 49152".into()),
        (&plain, [1, 1024, 0], [1, 1025, 0], "blocks of [1025, 1, 1]".into()),
        (&plain, [65535, 1, 0], [65536, 1, 0], "a grid of [1, 65536, 1]".into()),
        (&most, [1, 64, 0], [1, 65, 0], "65 threads, where the limit is 64".into()),
        (&exactly, [1, 64, 0], [1, 32, 0], ".reqntid is [64, 1, 1]".into()),
    ] {
        let [fits, exceeds] = [fits, exceeds]
            .map(|[grid, threads, shared]| objection(&context, function, grid, threads, shared));
        let exceeds = exceeds?;
        assert_eq!(fits?, "");
        assert!(exceeds.contains(&why) && exceeds.contains("`probe` (PTX line 1)"), "{exceeds}");
    }
    let targeting =
        |arch: u32| context.load_ptx(&kernel("").replace("sm_61", &format!("sm_{arch}")));
    targeting(arch)?;
    refused(targeting(arch + 1), ErrorKind::Build, &[&format!("cannot run on sm_{arch}")]);
    Ok(())
}

pub fn pascal_has_its_limits() -> Outcome {
    check_limits(61, 48, [32, 4, 3])
}

pub fn turing_has_its_limits() -> Outcome {
    check_limits(75, 64, [16, 2, 2])
}

pub fn ampere_has_its_limits() -> Outcome {
    check_limits(86, 99, [16, 3, 3])
}

pub fn hopper_has_its_limits() -> Outcome {
    check_limits(90, 227, [32, 4, 6])
}

pub fn a_cubin_loads_but_does_not_run() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let text = format!(
        "{ADD_ONE} __device__ int table[3] = {{4, 5}}; struct Large {{ int words[2000]; }};\n\
         extern \"C\" __global__ void large(char index, Large large) {{ table[index] = large.words[7]; }}"
    );
    let stream = Context::primary(0)?.new_stream()?;
    let module =
        stream.context().load(&Source::new("add.cu", text).compile(Target::Cubin(hopper()))?)?;
    assert_eq!(stream.download(&module.global::<i32>("table")?)?, [4, 5, 0]);
    // SAFETY: the first launch is refused, and the second has no elements.
    unsafe {
        invalid(
            module.function("large")?.launch(&stream, ONE_THREAD, (0u8, 0u8)),
            &["argument 2", "8000"],
        );
        assert!(module.function("add_one")?.launch(&stream, ONE_THREAD, (0u64, 0usize)).is_err());
    }
    assert!(simulator().unwrap().take_violations().concat().contains("`add_one` is machine code"));
    Ok(())
}

pub fn linked_ptx_is_told_from_raw_ptx() -> Outcome {
    let (context, simulator) = (Context::primary(0)?, simulator().unwrap());
    let (mut log, mut link, mut module) = ([0 as c_char; 200], null_mut::<u8>(), null_mut::<u8>());
    // The options are the error log and its size.
    let (options, mut values) = ([5u32, 6], [log.as_mut_ptr() as usize, log.len()]);
    let (bad, good) = (kernel("nonsense;"), kernel("") + "\0");
    let (mut linked, mut len) = (null_mut::<u8>(), 0usize);
    // SAFETY: every pointer is to a local that outlives the link, or to the link's own output.
    context.with_current(|| unsafe {
        driver!(cuLinkCreate_v2(2u32, options.as_ptr(), values.as_mut_ptr(), &raw mut link));
        let add = |text: &str| {
            status!(cuLinkAddData_v2(
                link,
                1u32,
                text.as_ptr(),
                text.len(),
                0usize,
                0u32,
                0usize,
                0usize
            ))
        };
        assert_eq!(add(&bad), 218);
        assert!(CStr::from_ptr(log.as_ptr()).to_string_lossy().contains("line 2 (`nonsense;`)"));
        assert_eq!(add(&good), 0);
        driver!(cuLinkComplete(link, &raw mut linked, &raw mut len));
        for (image, raw_loads) in [(linked.cast_const(), 0), (linked, 0), (good.as_ptr(), 1)] {
            driver!(cuModuleLoadDataEx(&raw mut module, image, 0u32, 0usize, 0usize));
            driver!(cuModuleUnload(module));
            assert_eq!(simulator.call_count("compiled while loading"), raw_loads);
        }
        assert!(simulator.live_objects().iter().any(|object| object.starts_with("link")));
        driver!(cuLinkDestroy(link));
    })?;
    Ok(())
}
