//! The choice between forms.

use crate::support::products::*;
use crate::support::transforms::{GENERATED, UNFUSED};
use crate::support::*;
use cuguard::fft::*;
use cuguard::*;

tests! {
    each_form_of_a_plan_can_be_pinned [Gpu, Toolkit],
    each_form_of_a_filter_can_be_pinned [Gpu, Toolkit],
    each_design_of_the_engine_can_be_pinned,
    a_measured_choice_can_be_rebuilt [Gpu, Toolkit],
    a_skipped_callback_is_caught [Simulator, Toolkit],
    only_callbacks_need_a_compiler,
    the_default_generates_kernels_only_where_they_repay_it,
    the_default_plans_without_arrays_of_the_full_size,
    without_cufft_the_default_uses_its_own_kernels,
    a_pinned_form_makes_no_cufft_plan_that_it_will_not_run [Simulator],
    what_cannot_be_fused_says_why,
}

const FRAMES: (&[usize], &[usize]) = (&[3, 32, 48], &[1, 2]);
const BOTH: [Option<Factor>; 2] = [Some(Factor::Real), Some(Factor::Complex)];

fn pinned(forward: Form, inverse: Form) -> Fusion {
    Fusion::Exact { forward, inverse }
}

fn each_form_of_a_plan_can_be_pinned() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (sides, whole) =
        (pinned(Form::Load, Form::Store), pinned(Form::LoadAndStore, Form::LoadAndStore));
    assert_eq!(check_factors::<f32>(&stream, FRAMES, BOTH, sides)?, sides);
    assert_eq!(check_factors::<f32>(&stream, FRAMES, [None; 2], sides)?, sides);
    assert_eq!(check_factors::<f64>(&stream, (&[60, 5], &[0]), [BOTH[1], BOTH[0]], whole)?, whole);
    Ok(())
}

fn each_form_of_a_filter_can_be_pinned() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    for fusion in [pinned(Form::Store, Form::Unfused), pinned(Form::Unfused, Form::Load)] {
        assert_eq!(check_filter::<Complex<f32>>(&stream, FRAMES, fusion)?, fusion);
        assert_eq!(check_filter::<Real<f64>>(&stream, FRAMES, fusion)?, fusion);
        check_convolution::<Real<f32>>(&stream, [&[9000], &[65]], Mode::Full, false, fusion)?;
    }
    Ok(())
}

fn each_design_of_the_engine_can_be_pinned() -> Outcome {
    let (stream, dumps) = (Context::primary(0)?.new_stream()?, tempfile::tempdir()?);
    set_variable("CUGUARD_DUMP_PTX", dumps.path());
    let mut kernels = 0;
    for form in [Form::Generated, Form::GeneratedSecond, Form::GeneratedThird] {
        let fusion = pinned(form, form);
        assert_eq!(check_filter::<Complex<f32>>(&stream, (&[3, 360], &[1]), fusion)?, fusion);
        assert_eq!(check_factors::<f64>(&stream, FRAMES, BOTH, fusion)?, fusion);
        let earlier = std::mem::replace(&mut kernels, dumps.path().read_dir()?.count());
        assert!(kernels > earlier, "{form:?} has no kernel of its own");
    }
    Ok(())
}

fn a_measured_choice_can_be_rebuilt() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let chosen = check_filter::<Complex<f32>>(&stream, (&[256, 1024], &[1]), Fusion::Measured)?;
    assert_eq!(check_filter::<Complex<f32>>(&stream, (&[256, 1024], &[1]), chosen)?, chosen);
    assert_eq!(logs::take(), [""; 0]);
    Ok(())
}

/// The simulator accepts callbacks, and never runs them.
fn a_skipped_callback_is_caught() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    check_factors::<f64>(&stream, FRAMES, [None; 2], Fusion::Measured)?;
    check_filter::<Real<f32>>(&stream, FRAMES, Fusion::Measured)?;
    let reasons = logs::take();
    let is_caught = |reason: &String| reason.contains("cuFFT's fused result differs");
    assert!(reasons.len() == 6 && reasons.iter().all(is_caught), "{reasons:?}");
    refused(
        check_factors::<f32>(&stream, FRAMES, BOTH, pinned(Form::Load, Form::Load)),
        ErrorKind::Unsupported,
        &["Load", "differs"],
    );
    Ok(())
}

fn only_callbacks_need_a_compiler() -> Outcome {
    set_variable("CUGUARD_NVRTC_PATH", "no compiler");
    let stream = Context::primary(0)?.new_stream()?;
    assert_eq!(check_filter::<Real<f32>>(&stream, FRAMES, Fusion::On)?, GENERATED);
    assert_eq!(check_factors::<f32>(&stream, FRAMES, BOTH, Fusion::On)?, GENERATED);
    assert_eq!(logs::take(), [""; 0]);
    check_filter::<Real<f32>>(&stream, FRAMES, Fusion::Measured)?;
    let reasons = logs::take();
    assert!(reasons.len() == 2 && reasons.iter().all(|it| it.contains("NVRTC")), "{reasons:?}");
    let stored = check_filter::<Real<f32>>(&stream, FRAMES, pinned(Form::Store, Form::Unfused));
    refused(stored, ErrorKind::LibraryNotFound, &["Store", "NVRTC"]);
    Ok(())
}

fn the_default_generates_kernels_only_where_they_repay_it() -> Outcome {
    let (context, rows) = (Context::primary(0)?, |rows| [rows, 1024]);
    let filter =
        |shape: [usize; 2]| Filter::<Complex<f32>>::builder(&shape).axes(&[1]).build(&context);
    assert_eq!((filter(rows(4))?.fusion(), filter(rows(512))?.fusion()), (UNFUSED, GENERATED));
    // cuFFT's forward transform is one pass already, but its inverse needs another for the scale.
    let plan = FftPlan::<Complex<f32>>::builder(&rows(512)).axes(&[1]).build(&context)?;
    assert_eq!(plan.fusion(), pinned(Form::Unfused, Form::Generated));
    assert!(
        simulator().is_none_or(|it| it.call_count("cuLaunch") + it.call_count("cufftXtExec") == 0)
    );
    let handles = plan.raw_handles(Direction::Inverse);
    assert_eq!((handles.len(), plan.raw_handles(Direction::Inverse)), (1, handles));
    Ok(())
}

/// The pool keeps all that it ever held, so it would show even an array that came and went.
fn the_default_plans_without_arrays_of_the_full_size() -> Outcome {
    const POOL_GRANULE: usize = 32 << 20;
    let context = Context::primary(0)?;
    context.set_pool_retention(usize::MAX)?;
    let filter = Filter::<Complex<f32>>::builder(&[1 << 16, 1024]).axes(&[1]).build(&context)?;
    let plan = FftPlan::<Real<f32>>::builder(&[1024, 1 << 16]).axes(&[1]).only(Direction::Inverse);
    let plan = plan.build(&context)?;
    let _fir = Convolution::<Real<f32>>::builder(&[1 << 26], &[1025]).build(&context)?;
    let (work, reserved) = (plan.work_area_bytes(), context.pool_usage()?.reserved);
    assert_eq!(filter.work_area_bytes(), 0);
    assert!(reserved <= work + 2 * POOL_GRANULE, "{reserved} bytes, with a work area of {work}");
    Ok(())
}

fn without_cufft_the_default_uses_its_own_kernels() -> Outcome {
    set_variable("CUGUARD_CUFFT_PATH", "not installed");
    let stream = Context::primary(0)?.new_stream()?;
    assert_eq!(check_filter::<Real<f32>>(&stream, FRAMES, Fusion::Auto)?, GENERATED);
    assert_eq!(check_factors::<f64>(&stream, FRAMES, [None; 2], Fusion::Auto)?, GENERATED);
    check_convolution::<Real<f32>>(&stream, [&[90], &[7]], Mode::Full, false, Fusion::Auto)?;
    assert_eq!(logs::take(), [""; 0]);
    let off = check_filter::<Real<f32>>(&stream, FRAMES, Fusion::Off);
    refused(off, ErrorKind::LibraryNotFound, &["cuFFT"]);
    Ok(())
}

fn a_pinned_form_makes_no_cufft_plan_that_it_will_not_run() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    check_filter::<Complex<f32>>(&stream, FRAMES, GENERATED)?;
    check_factors::<f32>(&stream, FRAMES, BOTH, GENERATED)?;
    assert_eq!(simulator().unwrap().call_count("cufft"), 0);
    check_factors::<f32>(&stream, FRAMES, BOTH, pinned(Form::Generated, Form::Unfused))?;
    assert_eq!(simulator().unwrap().call_count("cufftCreate"), 1);
    Ok(())
}

fn what_cannot_be_fused_says_why() -> Outcome {
    let (context, of) = (Context::primary(0)?, FftPlan::<Complex<f32>>::builder);
    let strided = of(&[8]).signal_strides(&[2]);
    refused(
        strided.fusion(pinned(Form::Unfused, Form::Store)).build(&context),
        ErrorKind::Unsupported,
        &["dense"],
    );
    invalid(
        of(&[8]).fusion(pinned(Form::Store, Form::Store)).build(&context),
        &["nothing to fuse"],
    );
    // SAFETY: each plan is refused.
    let with = |builder: FftPlanBuilder<_>, name| unsafe {
        builder.callback(Hook::Load(Direction::Forward), Callback::new(Source::new("", ""), name))
    };
    invalid(with(of(&[8]), "a(); b").build(&context), &["not an identifier"]);
    invalid(with(of(&[8]).fusion(Fusion::On), "load").build(&context), &["cannot be combined"]);
    refused(with(of(&[2; 4]), "load").build(&context), ErrorKind::Unsupported, &["one cuFFT call"]);
    Ok(())
}
