//! What the examples share: finding a device, and ending with a readable error.

#![allow(dead_code, reason = "not every example needs every item")]

use cuguard::{Complex, Context, ErrorKind, Library};
use std::process::ExitCode;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Returning an error from `main` would print its `Debug` form.
pub fn exit_code(result: Result) -> ExitCode {
    result
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// The first GPU, or the simulator.
pub fn open_context() -> Result<Context> {
    find_driver()?;
    Ok(Context::primary(0)?)
}

/// With no driver it chooses the test suite's simulator, unless `CUGUARD_REQUIRE_GPU` is set. The
/// library itself never falls back.
pub fn find_driver() -> Result {
    let no_driver =
        Library::Driver.version().is_err_and(|error| error.kind() == ErrorKind::LibraryNotFound);
    if no_driver && std::env::var_os("CUGUARD_REQUIRE_GPU").is_none() {
        eprintln!("No NVIDIA driver was found, so this runs on the CPU simulator.");
        for library in [Library::Driver, Library::Cufft, Library::Nccl] {
            // SAFETY: the simulator implements the entry points of these libraries.
            unsafe { library.set_path(cuguard_sim::library_path()) }?;
        }
    }
    Ok(())
}

/// Seeded noise in the unit square.
pub fn noise(len: usize) -> Vec<Complex<f32>> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..len).map(|_| Complex::new(random.f32() - 0.5, random.f32() - 0.5)).collect()
}

/// Compares `spectrum` with the CPU's transform of each `row` elements of `signal`, and returns the
/// relative L2 error if it is small.
pub fn check_transform(
    signal: &[Complex<f32>],
    spectrum: &[Complex<f32>],
    row: usize,
) -> Result<f64> {
    let widen = |value: &Complex<f32>| Complex::<f64>::new(value.re.into(), value.im.into());
    let mut expected: Vec<_> = signal.iter().map(widen).collect();
    rustfft::FftPlanner::new().plan_fft_forward(row).process(&mut expected);
    let wrong: f64 =
        spectrum.iter().zip(&expected).map(|(got, want)| (widen(got) - want).norm_sqr()).sum();
    let error = (wrong / expected.iter().map(Complex::norm_sqr).sum::<f64>()).sqrt();
    if error <= 1e-6 {
        Ok(error)
    } else {
        Err(format!("the transform differs from the CPU's by {error:.1e}").into())
    }
}
