//! Times cuguard against raw CUDA, cudarc and a device copy: `speed [--rows FILE] [FILTER...]`.
//!
//! A filter is a prefix of case names. `benches/compare.py` adds CuPy and PyTorch, and the targets.

mod bench;
mod calls;
mod compile;
mod graphs;
mod growth;
mod jobs;
mod passes;
mod pipeline;
mod race;
mod raw;
mod reference;
mod table;
mod transfers;

use bench::Bench;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Case = (String, Box<dyn Fn(&Bench) -> Result<Vec<race::Outcome>>>);

const SHAPES: [&[usize]; 9] =
    [&[256], &[1000], &[1024], &[4096], &[16384], &[65536], &[1 << 20], &[1024; 2], &[256; 3]];

fn case(name: &str, run: impl Fn(&Bench) -> Result<Vec<race::Outcome>> + 'static) -> Case {
    (name.into(), Box::new(run))
}

/// The cases that time the host come last, when `compare.py` has finished importing the peers.
fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (family, run) in [
        ("forward", jobs::forward as fn(&Bench, &[usize]) -> _),
        ("inverse", jobs::inverse),
        ("irfft", jobs::irfft),
        ("filter", jobs::filter),
    ] {
        for lengths in SHAPES {
            let shape = lengths.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
            cases.push(case(&format!("{family}/{shape}"), move |bench| run(bench, lengths)));
        }
    }
    cases.extend([
        case("propagate", jobs::propagate),
        case("axis/0", |bench| jobs::axis(bench, 0)),
        case("axis/1", |bench| jobs::axis(bench, 1)),
        case("fir", jobs::fir),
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
        case("crowded", calls::crowded),
    ]);
    cases.extend(growth::cases());
    cases.extend(compile::cases());
    cases
}

/// Turns a panic, whose message the hook has already printed, into an error.
fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("panicked".into()))
}

fn run() -> Result {
    let (mut filters, mut rows) = (Vec::new(), None);
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--bench" => {}
            "--rows" => rows = Some(arguments.next().ok_or("--rows needs a file")?),
            _ => filters.push(argument),
        }
    }
    let mut cases = cases();
    for filter in &filters {
        if !cases.iter().any(|(name, _)| name.starts_with(filter)) {
            return Err(format!("no case starts with `{filter}`").into());
        }
    }
    cases.retain(|(name, _)| filters.is_empty() || filters.iter().any(|it| name.starts_with(it)));

    log::set_logger(&table::Reasons).map_err(|error| error.to_string())?;
    log::set_max_level(log::LevelFilter::Debug);
    let bench = Bench::new()?;
    let mut table = table::Table::new(&bench.describe()?, rows)?;
    for (name, run) in cases {
        table.add(&name, contain(|| bench.set_current(true).and_then(|()| run(&bench))))?;
    }
    table.finish()
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
