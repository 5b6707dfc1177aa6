//! Errors that explain themselves.

use crate::compile::{ADD_ONE, hopper};
use crate::support::*;
use cuguard::*;

tests! {
    a_later_error_names_the_kernel_that_faulted [NoSanitizer],
    sync_mode_blames_the_launch_and_its_line [NoSanitizer],
    a_fault_is_named_when_cufft_is_first_to_meet_it [NoSanitizer],
    too_much_static_shared_memory_comes_with_its_remedy [Toolkit],
    compiler_logs_reach_the_error [Nvrtc],
    jit_logs_reach_the_error,
    a_cubin_for_another_gpu_says_so [Nvrtc],
    an_unknown_kernel_lists_the_known_ones [Nvrtc],
}

/// Runs a harmless kernel, then one that writes out of bounds. Also returns that launch's line.
fn fault(rig: &Rig, stream: &Stream) -> Result<(Result<()>, u32)> {
    let (mut data, stray) = (stream.zeros::<f32>(1)?, rig.module.function("write_far_away")?);
    rig.hold_for(stream, 1)?;
    // SAFETY: not safe, on purpose: the address is unmapped, and the process ends with the test.
    Ok((unsafe { stray.launch(stream, ONE_THREAD, (&mut data,)) }, line!()))
}

/// Lets the fault happen without the crate seeing it.
fn let_it_happen() {
    std::thread::sleep(std::time::Duration::from_secs(1));
}

fn a_later_error_names_the_kernel_that_faulted() -> Outcome {
    let (rig, bystander) = (Rig::primary()?, Context::create(0)?.new_stream()?);
    let [stream] = rig.streams();
    let kept = (
        stream.zeros::<u8>(1)?,
        fft::FftPlan::<Complex<f32>>::builder(&[131]).build(&rig.context)?,
        rig.context.pinned_zeros::<u8>(1)?,
    );
    fault(&rig, &stream)?.0?;
    let_it_happen();
    let words = [
        "an earlier fault on the device is the cause",
        "newest first: `write_far_away`, `spin`",
        "CUGUARD_SYNC=1",
    ];
    let error = refused(rig.context.load_ptx(PTX), ErrorKind::DeviceFault, &words);
    assert_eq!(error.code().map(ErrorCode::value), Some(700));
    refused(
        bystander.zeros::<u8>(1).and_then(|data| bystander.download(&data)),
        ErrorKind::DeviceFault,
        &words,
    );
    drop((kept, stream, rig, bystander));
    assert!(logs::take().iter().all(|line| line.contains("earlier fault")));
    Ok(())
}

fn sync_mode_blames_the_launch_and_its_line() -> Outcome {
    set_variable("CUGUARD_SYNC", "1");
    let rig = Rig::primary()?;
    let [stream] = rig.streams();
    // Recording cannot wait, and must still work.
    rig.context.record(|stream| rig.hold_for(stream, 1))?.replay(&stream)?;
    let (launched, line) = fault(&rig, &stream)?;
    let place = format!("`write_far_away`, launched at {}:{line}:", file!());
    refused(launched, ErrorKind::DeviceFault, &[&place, "faulted", "CUDA_ERROR_ILLEGAL_ADDRESS"]);
    refused(rig.context.load_ptx(PTX), ErrorKind::DeviceFault, &["earlier fault", &place]);
    drop((stream, rig));
    logs::take();
    Ok(())
}

fn a_fault_is_named_when_cufft_is_first_to_meet_it() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], plan) =
        (rig.streams(), fft::FftPlan::<Complex<f32>>::builder(&[8]).build(&rig.context)?);
    let (mut data, stray) = (stream.zeros(8)?, rig.module.function("write_far_away")?);
    // SAFETY: as in `fault`.
    unsafe { stray.launch(&stream, ONE_THREAD, (&mut data,)) }?;
    let_it_happen();
    refused(
        plan.forward_in_place(&stream, &mut data).and_then(|()| stream.synchronize()),
        ErrorKind::DeviceFault,
        &["`write_far_away`"],
    );
    drop((plan, data, stray, stream, rig));
    logs::take();
    Ok(())
}

fn too_much_static_shared_memory_comes_with_its_remedy() -> Outcome {
    let source = Source::new("matmul.cu", MATMUL).define("STATIC_SHARED", 1);
    let words =
        ["`tensor_product`", "61440", "49152", "extern __shared__", "LaunchConfig::shared_memory"];
    for arch in ["sm_80".parse()?, hopper()] {
        refused(source.compile(Target::Cubin(arch)), ErrorKind::Build, &words);
        let unit = source.clone().relocatable().compile(Target::Ptx(arch))?;
        refused(Linker::new(arch).unit(&unit).link(), ErrorKind::Build, &words);
    }
    Ok(())
}

fn compiler_logs_reach_the_error() -> Outcome {
    let error = refused(
        Source::new("typo.cu", "\n__global__ void k() { nonsense; }")
            .compile(Target::Cubin(hopper())),
        ErrorKind::Build,
        &["typo.cu(2)"],
    );
    assert!(
        error.log().unwrap().contains("nonsense")
            && error.code().unwrap().library() == Library::Nvrtc
    );
    let missing = Source::new("k.cu", "#include <absent.h>")
        .include_dir("/my/headers")
        .compile(Target::Cubin(hopper()));
    refused(missing, ErrorKind::Build, &["absent.h", "folders searched", "/my/headers"]);
    Ok(())
}

fn jit_logs_reach_the_error() -> Outcome {
    let context = Context::primary(0)?;
    assert!(
        refused(context.load_ptx("nonsense"), ErrorKind::Build, &["CUDA_ERROR_INVALID"])
            .log()
            .is_some()
    );
    let from_the_future = PTX.replace(".version 8.4", ".version 99.0");
    refused(
        context.load_ptx(&from_the_future),
        ErrorKind::Build,
        &["newer toolkit", "update the driver"],
    );
    Ok(())
}

fn a_cubin_for_another_gpu_says_so() -> Outcome {
    let context = Context::primary(0)?;
    let other = if context.device().compute_capability()?.major() == 8 { "sm_90" } else { "sm_80" };
    let loaded =
        context.load(&Source::new("add.cu", ADD_ONE).compile(Target::Cubin(other.parse()?))?);
    refused(loaded, ErrorKind::Build, &["no code for this GPU", "Arch::of"]);
    Ok(())
}

fn an_unknown_kernel_lists_the_known_ones() -> Outcome {
    let program = Program::new(Source::new("add.cu", ADD_ONE.replace("extern \"C\"", "")));
    refused(
        program.function(&Context::primary(0)?, "add_one"),
        ErrorKind::NotFound,
        &["`add_one`", "_Z7add_onePfm", "extern \"C\""],
    );
    Ok(())
}
