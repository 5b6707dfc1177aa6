//! Fused forms and users' callbacks.

use crate::filter::{check_convolution, check_factors, check_filter};
use crate::support::reference::{self, C64, assert_close};
use crate::support::*;
use cuguard::fft::*;
use cuguard::*;

tests! {
    each_form_of_a_plan_can_be_pinned [Gpu, Toolkit],
    each_form_of_a_filter_can_be_pinned [Gpu, Toolkit],
    a_measured_choice_can_be_rebuilt [Gpu, Toolkit],
    users_callbacks_run_with_their_data_ordered [Gpu, Toolkit],
    a_skipped_callback_is_caught [Simulator, Toolkit],
    without_a_compiler_measuring_runs_unfused,
    what_cannot_be_fused_says_why,
}

const UNFUSED: Fusion = Fusion::Exact { forward: Form::Unfused, inverse: Form::Unfused };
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
    assert_eq!(
        check_factors::<f64>(&stream, (&[60, 5], &[0]), [BOTH[1], BOTH[0]], Fusion::On)?,
        whole
    );
    let generated = pinned(Form::Generated, Form::Generated);
    assert_eq!(
        check_factors::<f32>(&stream, (&[32, 3, 512], &[0, 2]), BOTH, Fusion::On)?,
        generated
    );
    assert_eq!(
        check_factors::<f64>(&stream, (&[5, 64, 3], &[1]), [BOTH[1], BOTH[0]], generated)?,
        generated
    );
    assert_eq!(
        check_filter::<Complex<f32>>(&stream, (&[3, 64, 128], &[1, 2]), generated)?,
        generated
    );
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

fn a_measured_choice_can_be_rebuilt() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let chosen = check_filter::<Complex<f32>>(&stream, (&[256, 1024], &[1]), Fusion::Measured)?;
    assert_eq!(check_filter::<Complex<f32>>(&stream, (&[256, 1024], &[1]), chosen)?, chosen);
    assert_eq!(logs::take(), [""; 0]);
    Ok(())
}

const CALLBACKS: &str = "
    __device__ float windowed(void* input, unsigned long long offset, void* window, void*) {
        return ((float*)input)[offset] * ((float*)window)[offset % 64];
    }
    __device__ void with_power(void* output, unsigned long long offset, float2 value, void* power, void*) {
        ((float2*)output)[offset] = value;
        ((float*)power)[offset] = value.x * value.x + value.y * value.y;
    }";

fn users_callbacks_run_with_their_data_ordered() -> Outcome {
    let (rig, source) = (Rig::primary()?, Source::new("callbacks.cu", CALLBACKS));
    let [a, b, c] = rig.streams();
    let (mut window, mut power) = (a.zeros::<f32>(64)?, a.zeros::<f32>(4 * 33)?);
    let (load, store) = (
        Callback::new(source.clone(), "windowed").data(&window),
        Callback::new(source, "with_power").data_mut(&mut power),
    );
    let builder = FftPlan::<Real<f32>>::builder(&[4, 64]).axes(&[1]).only(Direction::Forward);
    // SAFETY: the functions have the signatures of a real load and a complex store, and their data fits.
    let plan = unsafe {
        builder
            .callback(Hook::Load(Direction::Forward), load)
            .callback(Hook::Store(Direction::Forward), store)
    }
    .build(&rig.context)?;
    let values = reference::random::<f32>(&mut fastrand::Rng::with_seed(12), 256, false);
    let (signal, mut spectrum) = (reference::upload::<f32, _>(&b, &values)?, b.zeros(4 * 33)?);
    plan.forward(&b, &signal, &mut spectrum)?;
    rig.hold(&a)?;
    a.fill(&mut window, 0.5)?;
    drop(window);
    plan.forward(&b, &signal, &mut spectrum)?;
    let expected = reference::scaled(reference::forward(&values, &[4, 64], &[1], true), 0.5);
    assert_close(
        &reference::download::<f32, _>(&c, &power)?,
        &expected.iter().map(|value| value.norm_sqr().into()).collect::<Vec<C64>>(),
        2e-6,
        "power",
    );
    assert_close(&reference::download::<f32, _>(&c, &spectrum)?, &expected, 1e-6, "spectrum");
    Ok(())
}

/// The simulator accepts callbacks and generated kernels, and never runs them.
fn a_skipped_callback_is_caught() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    assert_eq!(check_factors::<f32>(&stream, FRAMES, BOTH, Fusion::On)?, UNFUSED);
    assert_eq!(check_factors::<f64>(&stream, FRAMES, [None; 2], Fusion::Measured)?, UNFUSED);
    assert_eq!(check_filter::<Real<f32>>(&stream, FRAMES, Fusion::Measured)?, UNFUSED);
    assert_eq!(check_filter::<Complex<f64>>(&stream, (&[32, 512], &[0, 1]), Fusion::On)?, UNFUSED);
    let reasons = logs::take();
    assert!(
        reasons.len() == 15
            && reasons.iter().all(|reason| reason.contains("differs from the unfused result")),
        "{reasons:?}"
    );
    refused(
        check_factors::<f32>(&stream, FRAMES, BOTH, pinned(Form::Load, Form::Load)),
        ErrorKind::Unsupported,
        &["Load", "differs"],
    );
    Ok(())
}

fn without_a_compiler_measuring_runs_unfused() -> Outcome {
    set_variable("CUGUARD_NVRTC_PATH", "no compiler");
    let stream = Context::primary(0)?.new_stream()?;
    assert_eq!(check_filter::<Real<f32>>(&stream, FRAMES, Fusion::Measured)?, UNFUSED);
    assert!(logs::take()[0].contains("not fusing"));
    assert!(
        check_filter::<Real<f32>>(&stream, FRAMES, Fusion::On)
            .unwrap_err()
            .to_string()
            .contains("cannot fuse")
    );
    Ok(())
}

fn what_cannot_be_fused_says_why() -> Outcome {
    let (context, of) = (Context::primary(0)?, FftPlan::<Complex<f32>>::builder);
    let strided = of(&[8]).signal_strides(&[2]);
    assert_eq!(strided.clone().fusion(Fusion::On).build(&context)?.fusion(), UNFUSED);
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
