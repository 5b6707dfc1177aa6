//! Times cuguard against raw CUDA, cudarc, VkFFT, cuFFTDx, cuFINUFFT and a device copy.
//!
//! `options.rs` has the command line. `benches/compare.py` adds CuPy and PyTorch, and the targets.

mod batch;
mod bench;
mod caches;
mod calls;
mod chains;
mod clips;
mod compile;
mod contest;
mod convolutions;
mod crowds;
#[cfg(feature = "nccl")]
mod distributed;
mod expressions;
mod failure;
mod filters;
mod graphs;
mod growth;
mod lengths;
mod nufft;
mod options;
mod passes;
mod peers;
mod pipeline;
mod race;
mod raw;
mod reference;
mod refit;
mod replays;
mod response;
mod service;
mod signals;
mod table;
mod transfers;
mod transforms;
mod whole_jobs;

use bench::Bench;
use caches::Caches;
use failure::{Result, contain};
use options::Options;
use race::{Case, case};
use std::process::ExitCode;

type Shapes = &'static [&'static [usize]];
type Family = (&'static str, fn(&Bench, &[usize]) -> Result<Vec<race::Outcome>>, Shapes);

/// The exit status after a device fault, on which `compare.py` goes on in a new process.
const CONTEXT_LOST: u8 = 3;

#[rustfmt::skip]
const SHAPES: Shapes = &[
    &[256], &[1000], &[1009], &[1024], &[1088], &[1296], &[4093], &[4096], &[8192], &[16384],
    &[65536], &[1 << 20], &[1024; 2], &[256; 3],
];
const INVERSE_SHAPES: Shapes =
    &[&[256], &[1000], &[1024], &[4096], &[16384], &[65536], &[1 << 20], &[1024; 2], &[256; 3]];
#[rustfmt::skip]
const NEIGHBOURS: Shapes = &[
    &[48], &[100], &[360], &[2000], &[3000], &[6000], &[10_000], &[30_000], &[100_000],
    &[480, 640], &[1080, 1920], &[100; 3],
];
const IMAGES: Shapes = &[&[8; 2], &[32; 2], &[64; 2], &[16; 3], &[128; 2]];
const REAL_IMAGES: Shapes = &[&[32; 2], &[64; 2], &[128; 2]];
const SINGLES: Shapes = &[&[1024], &[65536], &[256; 2], &[480, 640], &[1024; 2], &[64; 3]];
/// Fields, and how many of their last axes are transformed.
#[rustfmt::skip]
const STEPS: [(&[usize], usize); 8] = [
    (&[4096], 1), (&[256; 2], 2), (&[512; 2], 2), (&[1024; 2], 2), (&[2048; 2], 2), (&[4096; 2], 2),
    (&[64, 1024, 1024], 2), (&[256; 3], 3),
];
/// The start of each case's name, which its shape follows.
const FAMILIES: [Family; 15] = [
    ("forward/", transforms::forward, SHAPES),
    ("inverse/", transforms::inverse, INVERSE_SHAPES),
    ("irfft/", transforms::irfft, INVERSE_SHAPES),
    ("filter/", filters::complex, SHAPES),
    ("rfilter/", filters::real, &[&[1024], &[4096], &[1024; 2]]),
    ("filter64/", filters::double, &[&[1024]]),
    ("neighbour/", filters::neighbour, NEIGHBOURS),
    ("fir/", convolutions::fir, &[&[129], &[1025], &[16385]]),
    ("small-forward/", transforms::forward, IMAGES),
    ("small-forward/real-", transforms::rfft, REAL_IMAGES),
    ("small-filter/", filters::neighbour, IMAGES),
    ("small-filter/real-", filters::real_neighbour, REAL_IMAGES),
    ("tiny/rfft-", transforms::rfft, &[&[17], &[31]]),
    ("tiny/irfft-", transforms::irfft, &[&[17], &[31], &[8; 2]]),
    ("single/", replays::single, SINGLES),
];
/// Signals and their kernels.
const CONVOLUTIONS: [[&[usize]; 2]; 4] = [
    [&[2048; 2], &[31; 2]],
    [&[2048; 2], &[129; 2]],
    [&[256; 3], &[15; 3]],
    [&[64, 512, 512], &[31; 3]],
];
#[rustfmt::skip]
const SHORT_CONVOLUTIONS: &[[&[usize]; 2]] = &[
    [&[1 << 26], &[9]], [&[1 << 26], &[25]], [&[1 << 26], &[49]], [&[1 << 26], &[97]],
    [&[4096], &[1025]], [&[48_000], &[129]], [&[48_000], &[4097]], [&[1 << 20], &[257]],
    [&[4096; 2], &[3; 2]], [&[4096; 2], &[5; 2]], [&[4096; 2], &[9; 2]], [&[4096; 2], &[15; 2]],
    [&[512; 2], &[31; 2]], [&[256; 3], &[3; 3]], [&[256; 3], &[5; 3]], [&[256; 3], &[7; 3]],
];

fn spell(shape: &[usize]) -> String {
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

/// The cases that time the host come last, when `compare.py` has finished importing the peers.
fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (family, run, shapes) in FAMILIES {
        for &shape in shapes {
            cases.push(case(&format!("{family}{}", spell(shape)), move |bench| run(bench, shape)));
        }
    }
    for (shape, axes) in STEPS {
        let name = format!("step/{}", spell(shape));
        cases.push(case(&name, move |bench| replays::step(bench, shape, axes)));
    }
    for [signal, kernel] in CONVOLUTIONS {
        let name = format!("conv/{}-{}", spell(signal), spell(kernel));
        cases.push(case(&name, move |bench| convolutions::same(bench, signal, kernel)));
    }
    for &[signal, kernel] in SHORT_CONVOLUTIONS {
        let name = format!("short/{}-{}", spell(signal), spell(kernel));
        cases.push(case(&name, move |bench| convolutions::short(bench, signal, kernel)));
    }
    cases.extend(expressions::cases());
    cases.extend(signals::cases());
    cases.extend(chains::cases());
    cases.extend(whole_jobs::cases());
    cases.extend(nufft::cases());
    cases.extend([
        case("propagate", transforms::propagate),
        case("axis/0", |bench| transforms::axis(bench, 0)),
        case("axis/1", |bench| transforms::axis(bench, 1)),
        #[cfg(feature = "nccl")]
        case("distributed/512x512x512", distributed::one_rank),
        case("kernel/scale", passes::scale),
        case("kernel/multiply", passes::multiply),
        case("kernel/shift", passes::shift),
        case("kernel/box", passes::crop),
        case("upload", |bench| transfers::upload(bench, 1 << 30, 5)),
        case("upload/16MiB", |bench| transfers::upload(bench, 16 << 20, 40)),
        case("download", |bench| transfers::download(bench, 1 << 30, 5)),
        case("download/16MiB", |bench| transfers::download(bench, 16 << 20, 40)),
        case("pipeline", pipeline::pipeline),
        case("graph", graphs::replayed),
        case("graph-stream", graphs::streamed),
        case("launch", calls::launch),
        case("launch-8-threads", calls::launch_from_threads),
        case("fft-call", calls::fft),
        case("alloc", calls::alloc),
        case("small-upload", calls::small_upload),
        case("crowded", crowds::crowded),
        case("crowded-raw", crowds::crowded_raw),
        case("service", service::service),
        #[cfg(unix)]
        case("service-cpu", service::long_wait),
    ]);
    cases.extend(lengths::cases());
    cases.extend(growth::cases());
    cases.extend(compile::cases());
    cases
}

fn run() -> Result<ExitCode> {
    let options = Options::parse()?;
    let cases = options.select(cases())?;
    if options.list {
        cases.iter().for_each(|(name, _)| println!("{name}"));
        return Ok(ExitCode::SUCCESS);
    }

    log::set_logger(&table::Reasons).map_err(|error| error.to_string())?;
    log::set_max_level(log::LevelFilter::Debug);
    // SAFETY: nothing has started a thread yet.
    let bench = Bench::new(&options, unsafe { Caches::isolate() }?)?;
    if options.refit {
        return refit::refit(&bench).map(|()| ExitCode::SUCCESS);
    }
    let absences = peers::load(!options.no_fused_peers);
    let setup = [&[bench.describe()?], absences].concat().join(", ");
    let mut table = table::Table::new(&setup, options.rows.as_deref())?;
    for (name, run) in cases {
        table.begin(&name)?;
        table.add(&name, contain(|| bench.set_current(true).and_then(|()| run(&bench))))?;
        if let Err(error) = bench.context.synchronize() {
            eprintln!("error: the context did not survive {name}: {error}");
            return Ok(CONTEXT_LOST.into());
        }
    }
    table.finish().map(|()| ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    match run() {
        Ok(status) => status,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
