//! The benchmark's whole jobs and layers give their answers, at their reduced sizes.

#[allow(dead_code, reason = "the benchmark uses the rest")]
#[path = "../benches/speed/failure.rs"]
mod failure;

#[allow(dead_code, reason = "the benchmark uses the rest")]
#[path = "../benches/speed/whole_jobs"]
mod whole_jobs {
    mod definitions;
    mod host;
    pub mod layers;
    mod problem;
    pub mod problems;
    mod vorticity;
}

use cuguard::fft::Fusion;
use whole_jobs::problems::{PROBLEMS, Size};

#[test]
fn each_job_gives_its_answer() {
    cuguard_doctest::start!(context, stream);
    let mut failures = Vec::new();
    for (name, make) in PROBLEMS.iter().chain(whole_jobs::layers::LAYERS) {
        let problem = make(&stream, Size::Reduced).unwrap();
        for fusion in [Fusion::default(), Fusion::Off] {
            if let Err(error) = failure::contain(|| problem.check_answer(&stream, fusion)) {
                failures.push(format!("{name} with {fusion:?}: {error}"));
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
