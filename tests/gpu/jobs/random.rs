//! Seeded programs of all the operations agree with the host, by default and under `Fusion::Off`.

mod builder;
mod comparison;
pub mod motifs;
mod placement;
pub mod tracing;

use crate::support::reference::programs::Program;
use crate::support::*;
use comparison::compare;
use cuguard::Context;
use motifs::{Theme, program};

/// `CUGUARD_TEST_SEEDS=100..200` takes those programs instead.
pub fn programs(theme: Theme, count: u64) -> impl Iterator<Item = Program> {
    let first = 1_000_000 * theme as u64;
    let seeds = match std::env::var("CUGUARD_TEST_SEEDS").as_deref().map(|it| it.split_once("..")) {
        Ok(Some((start, end))) => start.parse().unwrap()..end.parse().unwrap(),
        _ => first..first + count,
    };
    seeds.map(move |seed| program(seed, theme))
}

fn agree(theme: Theme, count: u64) -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    programs(theme, count).try_for_each(|program| match program.is_single {
        true => compare::<f32>(&stream, &program),
        false => compare::<f64>(&stream, &program),
    })
}

pub fn random_views_agree_with_the_host() -> Outcome {
    agree(Theme::Views, effort(100, 130))
}

pub fn random_transforms_agree_with_the_host() -> Outcome {
    agree(Theme::Transforms, effort(60, 40))
}

pub fn random_reductions_agree_with_the_host() -> Outcome {
    agree(Theme::Reductions, effort(60, 60))
}

pub fn random_loops_agree_with_the_host() -> Outcome {
    agree(Theme::Loops, effort(80, 60))
}

pub fn random_long_transforms_agree_with_the_host() -> Outcome {
    agree(Theme::LongAxes, effort(10, 40))
}

pub fn random_work_on_long_spectra_agrees_with_the_host() -> Outcome {
    agree(Theme::LongSpectra, effort(12, 30))
}

pub fn random_layers_agree_with_the_host() -> Outcome {
    agree(Theme::Layers, effort(60, 40))
}

pub fn random_mixtures_agree_with_the_host() -> Outcome {
    agree(Theme::Everything, effort(50, 40))
}

pub fn random_sprawling_jobs_agree_with_the_host() -> Outcome {
    agree(Theme::Sprawl, effort(20, 16))
}
