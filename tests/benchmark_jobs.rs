//! The benchmark's whole jobs give the host's answers, at their reduced sizes.

#[allow(dead_code, reason = "the benchmark uses the rest")]
#[path = "../benches/speed/failure.rs"]
mod failure;

#[allow(dead_code, reason = "the benchmark uses the rest")]
#[path = "../benches/speed/whole_jobs"]
mod whole_jobs {
    mod definitions;
    mod host;
    mod problem;
    pub mod problems;
    mod vorticity;
}

use cuguard::fft::Fusion;
use whole_jobs::problems::{PROBLEMS, Size};

#[test]
fn each_job_agrees_with_the_host() {
    cuguard_doctest::start!(context, stream);
    let mut failures = Vec::new();
    for (name, make) in PROBLEMS {
        let problem = make(&stream, Size::Reduced).unwrap();
        for fusion in [Fusion::default(), Fusion::Off] {
            if let Err(error) = failure::contain(|| problem.check_against_host(&stream, fusion)) {
                failures.push(format!("{name} with {fusion:?}: {error}"));
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
