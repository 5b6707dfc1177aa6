//! Large closures, whose code must stay small enough to compile quickly.

use crate::support::transforms::GENERATED;
use crate::support::*;
use cuguard::expr::*;
use cuguard::job::Job;
use cuguard::*;
use std::fs;

type C32 = Complex<f32>;

/// Runs `work`, and returns the text of each function and kernel that it compiled.
fn emitted(work: impl FnOnce() -> Result<()>) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    set_variable("CUGUARD_DUMP_PTX", folder.path());
    work().unwrap();
    let mut bodies = Vec::new();
    for file in fs::read_dir(folder.path()).unwrap() {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        bodies.extend(text.split("\tret;").map(String::from));
    }
    assert!(!bodies.is_empty(), "nothing was compiled");
    bodies
}

fn most(bodies: &[String], pattern: &str) -> usize {
    bodies.iter().map(|body| body.matches(pattern).count()).max().unwrap_or(0)
}

/// It reads the same on the device and on the host, and keeps every step's value until its end.
macro_rules! divisions {
    ($x:expr, $by:expr, $count:expr) => {{
        let steps = (0..$count).scan($x, |x, step| {
            *x = (*x + step as f32) / (*x * *x + $by);
            Some(*x)
        });
        Vec::from_iter(steps).into_iter().rev().fold($x, |sum, step| sum + step)
    }};
}

pub fn functions_in_a_pass_have_no_branch_for_each_element() -> Outcome {
    // The branches follow from the design, which differs between GPUs.
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let context = Context::primary(0)?;
    let branches = |middle: fn(Expr<C32>) -> Expr<C32>| {
        let job = Job::new(move |x: Expr<C32>| middle(x.fft(-1)).ifft(-1)).fusion(GENERATED);
        let bodies = emitted(|| job.plan(&context, &[&[4096, 1024]]).map(drop));
        assert_eq!(most(&bodies, ".local"), 0);
        most(&bodies, " bra") + most(&bodies, "div.rn") + most(&bodies, "sqrt.rn")
    };
    let plain = branches(|z| z * z);
    assert_eq!(branches(|z| z.sqrt() / z.conj()), plain);
    assert_eq!(branches(|z| z.ln() * z.re().tanh()), plain);
    assert_eq!(branches(|z| z * z.norm_sqr().powf(0.3)), plain);
    // Each of four groups has a branch around a loop.
    assert!(branches(|z| z * Expr::cis(0.1 * z.norm_sqr())) <= plain + 4 * 2);
    assert!(branches(|z| z * (z.re() / z.im())) <= plain + 4 * 3);
    Ok(())
}

pub fn the_largest_maps_are_compiled_in_pieces() -> Outcome {
    const COUNT: usize = 550;
    let stream = Context::primary(0)?.new_stream()?;
    let closure = |x: Expr<f32>, by: Expr<f32>| {
        let (is_large, index) = (x.gt(2.0), position(0) * 3);
        let sum = divisions!(x, by, COUNT);
        is_large.select::<f32>(sum, -sum) + index.cast::<f32>()
    };
    let values = Vec::from_iter((0..40).map(|at| 0.1 * at as f32));
    let expected = values.iter().enumerate().map(|(at, &x)| {
        divisions!(x, 1.5, COUNT) * if x > 2.0 { 1.0 } else { -1.0 } + (3 * at) as f32
    });
    let (expected, input) = (Vec::from_iter(expected), stream.upload(&values)?);
    let (mut out, mut greatest) = (stream.zeros(values.len())?, stream.zeros(1)?);
    let bodies = emitted(|| {
        Map::new(closure).run(&stream, (&input, 1.5), &mut out)?;
        Reduce::max(closure).run(&stream, (&input, 1.5), &mut greatest)
    });
    assert_eq!(stream.download(&out)?, expected);
    assert_eq!(stream.download(&greatest)?, [expected.into_iter().fold(f32::MIN, f32::max)]);
    assert!(most(&bodies, "div.rn") <= 20 && most(&bodies, ";") <= 1500);

    let too_many = Map::new(|x: Expr<f32>| divisions!(x, 1.5, 2 * COUNT));
    invalid(too_many.run(&stream, &input, &mut out), &["16384 operations", "division"]);
    Ok(())
}

/// With few divisions the closures are unrolled, with more they loop, and with many they leave the pass.
pub fn long_closures_keep_a_pass_small() -> Outcome {
    const LEN: usize = 1024;
    let stream = Context::primary(0)?.new_stream()?;
    let values = Vec::from_iter((0..2 * LEN).map(|at| (at as f32).sin()));
    let gains = Vec::from_iter((0..LEN).map(|at| 1.0 + at as f32 / LEN as f32));
    let (input, on_device) = (Array::upload(&stream, &values, &[2, LEN])?, stream.upload(&gains)?);
    for (count, is_one_pass) in [(2, true), (6, true), (45, false), (145, false)] {
        let job = || {
            Job::new(move |x: Expr<f32>, gain: Expr<f32>, by: Expr<f32>| {
                let z = divisions!(x * gain + position(1).cast::<f32>() * 1e-3, by, count).rfft(-1);
                let z = Expr::complex(z.im(), divisions!(z.re() * 1e-3, by, count));
                divisions!(z.irfft(-1), by, count) * gain
            })
        };
        let run = |job: &Job<_, _>| stream.download(&job.call(&stream, (&input, &on_device, 4.0))?);
        let (fused, mut actual) = (job().fusion(GENERATED), Vec::<f32>::new());
        let bodies = emitted(|| run(&fused).map(|values| actual = values));
        let (instructions, branches) = (most(&bodies, ";"), most(&bodies, " bra"));
        assert!(instructions <= 24_000 && branches <= 260, "{count}: {instructions}, {branches}");
        let steps =
            fused.plan(stream.context(), &[&[2, LEN], &[LEN], &[]])?.explain().lines().count();
        assert_eq!(steps == 1, is_one_pass, "{count} divisions take {steps} steps");
        for (actual, expected) in actual.iter().zip(run(&job().fusion(fft::Fusion::Off))?) {
            assert!(
                (actual - expected).abs() <= 1e-3 * expected.abs().max(1.0),
                "{count}: {actual} is not {expected}"
            );
        }
    }
    Ok(())
}

/// A cut inside a complex division would take a kernel for each value that is open there.
pub fn a_long_chain_is_cut_between_its_operations() -> Outcome {
    const COUNT: usize = 60;
    let step = |z: Expr<C32>, by: usize| (z + by as f32) / (z.conj() - 2.0);
    let job = Job::new(move |z: Expr<C32>| (0..COUNT).fold(z, step));
    let explanation = job.plan(&Context::primary(0)?, &[&[64]])?.explain();
    assert!(explanation.lines().count() <= COUNT / 8, "{explanation}");
    Ok(())
}
