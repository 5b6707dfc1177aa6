//! The signal jobs, against their definitions summed directly in `f64`.

mod advice;
mod cosines;
mod filters;
mod scales;
mod spectra;

use crate::support::reference::{self, C64, Float};
use crate::support::*;
use advice::*;
use cosines::*;
use cuguard::signal::SignalKind;
use cuguard::*;
use fastrand::Rng;
use filters::*;
use scales::*;
use spectra::*;

tests! {
    short_time_transforms_follow_their_definition,
    inverses_follow_their_definition,
    short_time_filters_are_the_two_transforms,
    short_time_filters_take_nothing_in_place,
    short_time_filters_do_not_overwrite_their_arguments,
    short_time_transforms_take_closures_and_no_memory,
    mel_spectrograms_follow_their_definition,
    whisper_features_follow_their_definition,
    welch_follows_its_definition,
    many_frames_go_in_blocks,
    frames_may_be_too_long_for_the_chip,
    long_signals_are_summed_in_runs,
    inverses_keep_frames_apart,
    impossible_frames_are_refused,
    advice_on_inverses_works,
    errors_count_only_the_users_arguments,
    empty_mel_bands_are_warned_of,
    welch_covers_the_range,
    mel_is_normalized_by_its_window,
    mel_rounds_half_an_odd_rate_down,
    windows_have_scipys_values,
    cosine_and_sine_transforms_follow_their_definitions,
    impossible_cosine_transforms_are_refused,
    filters_take_chunks_of_any_size,
    resamplers_follow_their_definition,
    long_filters_follow_their_definition,
    chunks_of_long_filters_have_the_bits_of_the_whole,
    a_long_filters_padding_spreads_nothing,
    a_sample_reaches_only_its_own_outputs,
    replays_carry_a_signal_on,
    bad_chunks_change_nothing,
}

trait Signal: SignalKind<Scalar: Float> {
    const REAL: bool = size_of::<Self::Signal>() == size_of::<Self::Scalar>();
    const TOLERANCE: f64 = 3.0 * <Self::Scalar as Float>::TOLERANCE;

    fn random(rng: &mut Rng, count: usize) -> Vec<C64> {
        reference::random::<Self::Scalar>(rng, count, !Self::REAL)
    }

    fn upload(stream: &Stream, values: &[C64]) -> Result<DeviceBuffer<Self::Signal>> {
        reference::upload::<Self::Scalar, _>(stream, values)
    }

    /// An output whose every element must be written.
    fn spoiled<E: bytemuck::Pod>(stream: &Stream, count: usize) -> Result<DeviceBuffer<E>> {
        reference::upload::<Self::Scalar, _>(stream, &vec![C64::new(f64::NAN, f64::NAN); count])
    }

    #[track_caller]
    fn check<E: bytemuck::Pod>(
        stream: &Stream,
        actual: &DeviceBuffer<E>,
        expected: &[C64],
        what: impl std::fmt::Debug,
    ) -> Outcome {
        let actual = reference::download::<Self::Scalar, _>(stream, actual)?;
        reference::assert_close(
            &actual,
            expected,
            Self::TOLERANCE,
            (std::any::type_name::<Self>(), what),
        );
        Ok(())
    }
}

impl<K: SignalKind<Scalar: Float>> Signal for K {}

type Check = fn(&Stream, &mut Rng) -> Outcome;

/// The check for each kind of signal.
macro_rules! each_kind {
    ($check:ident) => {
        &[$check::<Real<f32>>, $check::<Complex<f32>>, $check::<Real<f64>>, $check::<Complex<f64>>]
    };
}

use each_kind;

/// Runs seeded cases, which take the checks in turn, on as many threads as compiling can use.
fn sweep(cases: usize, checks: &[Check]) -> Outcome {
    let (context, threads) = (Context::primary(0)?, effort(1, 8));
    let cases = if harness::wrapper().is_some() { cases / 4 } else { cases };
    on_threads(threads, |thread| {
        let stream = context.new_stream()?;
        (thread..cases).step_by(threads).try_for_each(|seed| {
            checks[seed % checks.len()](&stream, &mut Rng::with_seed(seed as u64))
        })
    })
}

fn one_of<T: Clone>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())].clone()
}

fn random_batch(rng: &mut Rng) -> Vec<usize> {
    one_of(rng, &[vec![], vec![1], vec![3], vec![2, 2]])
}
