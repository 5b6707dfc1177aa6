//! The choice between forms.

use crate::support::products::*;
use crate::support::transforms::{GENERATED, UNFUSED};
use crate::support::*;
use cuguard::fft::*;
use cuguard::*;

tests! {
    each_form_can_be_pinned,
    measuring_tries_several_designs,
    a_measured_choice_is_remembered,
    a_damaged_measurement_is_taken_again [Simulator],
    a_job_too_large_to_measure_follows_the_rule [Simulator],
    no_form_needs_a_compiler,
    the_default_generates_kernels_only_where_they_repay_it,
    the_default_plans_without_arrays_of_the_full_size,
    without_cufft_the_default_uses_its_own_kernels,
    a_pinned_form_makes_no_cufft_plan_that_it_will_not_run [Simulator],
    a_form_that_cannot_work_says_why,
}

const FRAMES: (&[usize], &[usize]) = (&[3, 32, 48], &[1, 2]);

fn pinned(forward: Form, inverse: Form) -> Fusion {
    Fusion::Exact { forward, inverse }
}

type Check = fn(&Stream, (&[usize], &[usize]), Fusion) -> Result<Fusion>;
const JOBS: [Check; 3] = [check_plan::<f32>, check_filter::<Real<f32>>, check_windowed];

fn each_form_can_be_pinned() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    for fusion in [UNFUSED, GENERATED] {
        for check in JOBS {
            assert_eq!(check(&stream, FRAMES, fusion)?, fusion);
        }
    }
    let mixed = pinned(Form::Unfused, Form::Generated);
    assert_eq!(check_plan::<f64>(&stream, FRAMES, mixed)?, mixed);
    Ok(())
}

/// Measuring compares each design's result with another form's, and would log a difference.
fn measuring_tries_several_designs() -> Outcome {
    let (stream, dumps) = (Context::primary(0)?.new_stream()?, tempfile::tempdir()?);
    set_variable("CUGUARD_DUMP_PTX", dumps.path());
    let passes = || {
        let is_pass =
            |file: &std::fs::DirEntry| file.file_name().to_string_lossy().contains("pass");
        dumps.path().read_dir().unwrap().flatten().filter(is_pass).count()
    };
    for check in JOBS {
        let before = passes();
        check(&stream, (&[3, 360], &[1]), GENERATED)?;
        let of_one_design = passes();
        check(&stream, (&[3, 360], &[1]), Fusion::Measured)?;
        assert!(of_one_design > before && passes() >= of_one_design + 2);
    }
    assert_eq!(logs::take(), [""; 0]);
    Ok(())
}

/// How many times planning has read the clock, where that can be told.
fn timings() -> Option<u64> {
    simulator().map(|simulator| simulator.call_count("cuEventElapsedTime"))
}

fn a_measured_choice_is_remembered() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    for check in JOBS {
        for shape in [[3, 32, 48], [4, 32, 48]] {
            let before = timings();
            let chosen = check(&stream, (&shape, &[1, 2]), Fusion::Measured)?;
            let after = timings();
            assert!(after.is_none() || after > before, "a new job was not measured");
            assert_eq!(check(&stream, (&shape, &[1, 2]), Fusion::Measured)?, chosen);
            assert_eq!(timings(), after);
        }
    }
    assert_eq!(logs::take(), [""; 0]);
    Ok(())
}

fn a_damaged_measurement_is_taken_again() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    check_windowed(&stream, FRAMES, Fusion::Measured)?;
    let once = timings().unwrap();
    for entry in DiskCache::from_env().unwrap().dir().read_dir()? {
        std::fs::write(entry?.path(), "the form Direct")?;
    }
    check_windowed(&stream, FRAMES, Fusion::Measured)?;
    assert_eq!(timings(), Some(2 * once));
    Ok(())
}

fn a_job_too_large_to_measure_follows_the_rule() -> Outcome {
    set_variable("CUGUARD_SIM_MEMORY", "16");
    let filter = Filter::<Complex<f32>>::builder(&[1536, 1024]).axes(&[1]).fusion(Fusion::Measured);
    assert_eq!(filter.build(&Context::primary(0)?)?.fusion(), GENERATED);
    assert!(matches!(&logs::take()[..], [reason] if reason.contains("not measuring")));
    Ok(())
}

fn no_form_needs_a_compiler() -> Outcome {
    set_variable("CUGUARD_NVRTC_PATH", "no compiler");
    let stream = Context::primary(0)?.new_stream()?;
    for check in JOBS {
        assert_eq!(check(&stream, FRAMES, Fusion::On)?, GENERATED);
        check(&stream, FRAMES, Fusion::Measured)?;
    }
    assert_eq!(logs::take(), [""; 0]);
    Ok(())
}

fn the_default_generates_kernels_only_where_they_repay_it() -> Outcome {
    let (context, rows) = (Context::primary(0)?, |rows| [rows, 1024]);
    let filter =
        |shape: [usize; 2]| Filter::<Complex<f32>>::builder(&shape).axes(&[1]).build(&context);
    assert_eq!([filter(rows(4))?.fusion(), filter(rows(512))?.fusion()], [GENERATED; 2]);
    assert_eq!(
        FftPlan::<Complex<f32>>::builder(&rows(4)).axes(&[1]).build(&context)?.fusion(),
        UNFUSED
    );
    // cuFFT's forward transform is one pass already, but its inverse needs another for the scale.
    let plan = FftPlan::<Complex<f32>>::builder(&rows(512)).axes(&[1]).build(&context)?;
    assert_eq!(plan.fusion(), pinned(Form::Unfused, Form::Generated));
    assert!(
        simulator().is_none_or(|it| it.call_count("cuLaunch") + it.call_count("cufftXtExec") == 0)
    );
    let handles = [Direction::Forward, Direction::Inverse].map(|it| plan.raw_handles(it).len());
    assert_eq!(handles, [1, 0]);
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
    assert_eq!(check_plan::<f64>(&stream, FRAMES, Fusion::Auto)?, GENERATED);
    check_convolution::<Real<f32>>(&stream, [&[90], &[7]], Mode::Full, false, Fusion::Auto)?;
    assert_eq!(logs::take(), [""; 0]);
    let off = check_filter::<Real<f32>>(&stream, FRAMES, Fusion::Off);
    refused(off, ErrorKind::LibraryNotFound, &["cuFFT"]);
    Ok(())
}

fn a_pinned_form_makes_no_cufft_plan_that_it_will_not_run() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    check_filter::<Complex<f32>>(&stream, FRAMES, GENERATED)?;
    check_plan::<f32>(&stream, FRAMES, GENERATED)?;
    assert_eq!(simulator().unwrap().call_count("cufft"), 0);
    check_plan::<f32>(&stream, FRAMES, pinned(Form::Generated, Form::Unfused))?;
    assert_eq!(simulator().unwrap().call_count("cufftCreate"), 1);
    Ok(())
}

fn a_form_that_cannot_work_says_why() -> Outcome {
    let (context, of) = (Context::primary(0)?, FftPlan::<Complex<f32>>::builder);
    let mixed =
        Filter::<Complex<f32>>::builder(&[8]).fusion(pinned(Form::Generated, Form::Unfused));
    invalid(mixed.build(&context), &["one form for both directions"]);
    invalid(
        of(&[8]).fusion(pinned(Form::Unfused, Form::Direct)).build(&context),
        &["only a convolution"],
    );
    // SAFETY: each plan is refused.
    let with = |builder: FftPlanBuilder<_>, name| unsafe {
        builder.callback(Hook::Load(Direction::Forward), Callback::new(Source::new("", ""), name))
    };
    invalid(with(of(&[8]), "a(); b").build(&context), &["not an identifier"]);
    invalid(with(of(&[8]).fusion(Fusion::On), "load").build(&context), &["cannot be combined"]);
    invalid(PlanCache::new(1, 1).get(&context, &with(of(&[8]), "load")), &["cannot be cached"]);
    refused(with(of(&[2; 4]), "load").build(&context), ErrorKind::Unsupported, &["one cuFFT call"]);
    Ok(())
}
