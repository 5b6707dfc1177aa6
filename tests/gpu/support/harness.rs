//! Runs each test in a child process, on the back end that it needs, or reports it as ignored.
//!
//! A test also fails if it logs an error or writes to standard error, and on the simulator if it
//! leaves a violation or a live object, or faults the device without saying that it does.

use super::{logs, simulator};
use cuguard::{Device, Library, Source};
use libtest_mimic::{Arguments, Failed, Trial};
use std::env;
use std::io::{Read, Seek};
use std::process::Command;
use std::time::{Duration, Instant};

const CHILD: &str = "CUGUARD_TEST_CHILD";

pub struct Test {
    pub path: &'static str,
    pub body: fn() -> super::Outcome,
    pub needs: &'static [Need],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Gpu,
    Simulator,
    TwoDevices,
    /// Compute capability 9.0 or later.
    Hopper,
    Nvrtc,
    /// NVRTC with its headers, and nvJitLink.
    Toolkit,
    /// No toolkit is where the crate would find it unaided, and `rustc` is at hand.
    NoSystemCuda,
    Dlpack,
    Half,
    Ndarray,
    /// The feature, and on a GPU the library.
    Nccl,
    /// It faults the device or forks, or the sanitizer's own waits would block it or end its capture.
    NoSanitizer,
    /// Objects outlive it on purpose, or it never reaches the simulator.
    NoLeakCheck,
    /// It runs only with `--ignored`.
    Patience,
}

/// A test's function, which does not exist if its first need is a feature that is off.
macro_rules! body {
    ($name:ident Dlpack $($rest:ident)*) => { body!($name if "dlpack") };
    ($name:ident Ndarray $($rest:ident)*) => { body!($name if "ndarray") };
    ($name:ident Nccl $($rest:ident)*) => { body!($name if "nccl") };
    ($name:ident if $feature:literal) => {{
        #[cfg(not(feature = $feature))]
        let $name = || Err("this test needs a feature that is off".into());
        $name
    }};
    ($name:ident $($need:ident)*) => { $name };
}

macro_rules! tests {
    ($($name:ident $([$($need:ident),+])?,)+) => {
        pub const TESTS: &[$crate::support::harness::Test] = &[$($crate::support::harness::Test {
            path: concat!(module_path!(), "::", stringify!($name)),
            body: body!($name $($($need)+)?),
            needs: &[$($($crate::support::harness::Need::$need),+)?],
        }),+];
    };
}

/// The command, such as compute-sanitizer, that each test's process runs under.
pub fn wrapper() -> Option<String> {
    env::var("CUGUARD_TEST_WRAPPER").ok()
}

pub fn run(modules: &[&'static [Test]]) -> ! {
    let mut tests = modules.iter().copied().flatten();
    if let Ok(path) = env::var(CHILD) {
        run_here(tests.find(|test| test.path == path).expect("the parent names a test"));
    }
    let arguments = Arguments::from_args();
    let gpu_required = env::var_os("CUGUARD_REQUIRE_GPU").is_some();
    let devices = match Device::get(0).and_then(Device::name) {
        Ok(name) => {
            eprintln!("running on the GPU: {name}");
            Device::count().unwrap()
        }
        Err(error) if gpu_required => panic!("a GPU is required: {error}"),
        Err(_) => {
            eprintln!("running on the simulator: there is no NVIDIA GPU here");
            0
        }
    };
    // Asked first, since a library that is loaded opens by its bare name.
    let is_bare_host = !has_system_cuda() && Command::new("rustc").arg("-V").output().is_ok();
    let has_nvrtc = Library::Nvrtc.version().is_ok();
    let has_toolkit = Library::NvJitLink.version().is_ok()
        && Source::toolkit_include_dirs().is_ok_and(|dirs| !dirs.is_empty());
    let trials = tests.map(|test| {
        let has = |need| test.needs.contains(&need);
        let simulated =
            devices == 0 || has(Need::Simulator) || (has(Need::TwoDevices) && devices < 2);
        let possible = test.needs.iter().all(|need| match need {
            Need::Gpu => !simulated,
            Need::Hopper => is_hopper(simulated),
            Need::Nvrtc => has_nvrtc,
            Need::Toolkit => has_toolkit,
            Need::NoSystemCuda => is_bare_host,
            Need::Ndarray => cfg!(feature = "ndarray"),
            Need::Dlpack => cfg!(feature = "dlpack"),
            Need::Half => cfg!(feature = "half"),
            Need::Nccl => cfg!(feature = "nccl") && (simulated || Library::Nccl.version().is_ok()),
            Need::NoSanitizer => wrapper().is_none(),
            Need::Patience => false,
            Need::Simulator | Need::TwoDevices | Need::NoLeakCheck => true,
        });
        let name = test.path.split_once("::").unwrap().1;
        let (ignored, chatty) = (!possible || (simulated && gpu_required), arguments.nocapture);
        Trial::test(name, move || run_in_child(test, simulated, chatty)).with_ignored_flag(ignored)
    });
    libtest_mimic::run(&arguments, trials.collect()).exit()
}

fn is_hopper(simulated: bool) -> bool {
    match simulated {
        true => {
            env::var("CUGUARD_SIM_GPU").ok().is_none_or(|it| ["sm_90", "sm_120"].contains(&&*it))
        }
        false => Device::get(0).and_then(Device::compute_capability).unwrap().major() >= 9,
    }
}

fn has_system_cuda() -> bool {
    let names = ["libnvrtc.so.12", "libnvrtc.so.13", "libcufft.so.11", "libcufft.so.12"];
    ["/usr/local/cuda", "/opt/cuda"].iter().any(|folder| std::path::Path::new(folder).exists())
        // SAFETY: these are NVIDIA's libraries, whose initialisers and finalisers are sound.
        || names.iter().any(|&name| unsafe { libloading::Library::new(name) }.is_ok())
}

fn run_in_child(test: &Test, simulated: bool, chatty: bool) -> Result<(), Failed> {
    let mut words: Vec<std::ffi::OsString> =
        wrapper().unwrap_or_default().split_whitespace().map(Into::into).collect();
    words.push(env::current_exe()?.into());
    let (cache, mut outputs) =
        (tempfile::tempdir()?, [tempfile::tempfile()?, tempfile::tempfile()?]);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env(CHILD, test.path).env("CUGUARD_CACHE_DIR", cache.path());
    if simulated {
        command.envs(
            ["CUGUARD_DRIVER_PATH", "CUGUARD_CUFFT_PATH", "CUGUARD_NCCL_PATH", super::SIMULATED]
                .map(|name| (name, cuguard_sim::library_path())),
        );
    }
    let mut child =
        command.stdout(outputs[0].try_clone()?).stderr(outputs[1].try_clone()?).spawn()?;
    let (start, patience) = (
        Instant::now(),
        Duration::from_secs(if test.needs.contains(&Need::Patience) { 1800 } else { 240 }),
    );
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if start.elapsed() > patience => child.kill()?,
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    };
    let [stdout, stderr] = outputs.each_mut().map(|file| {
        let mut text = String::new();
        file.rewind().and_then(|()| file.read_to_string(&mut text)).map(|_| text).unwrap()
    });
    if !status.success() || !stderr.is_empty() {
        let report = format!("{status} after {:.0?}\n{stdout}{stderr}", start.elapsed());
        // The summary repeats it, but a long run on a GPU may be stopped before that.
        if !simulated {
            eprintln!("{} failed: {report}", test.path);
        }
        return Err(report.into());
    }
    if chatty {
        println!("[{} took {:.1?}]\n{stdout}", test.path, start.elapsed());
    }
    Ok(())
}

fn run_here(test: &Test) -> ! {
    logs::install();
    let outcome = std::panic::catch_unwind(test.body);
    // First, since what the simulator saw is the likely cause of any other failure.
    if let Some(simulator) = simulator() {
        assert_eq!(simulator.take_violations(), [""; 0]);
        if !test.needs.contains(&Need::NoSanitizer) {
            assert_eq!(simulator.fault(), None, "the device faulted");
        }
    }
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).unwrap();
    assert_eq!(logs::finish(), [""; 0], "errors were logged");
    if let Some(simulator) = simulator().filter(|_| !test.needs.contains(&Need::NoLeakCheck)) {
        assert_eq!(simulator.live_objects(), [""; 0]);
    }
    std::process::exit(0)
}
