//! Closures over whole arrays.

mod chunks;
mod decks;
mod fusions;
mod images;
mod lines;
mod mistakes;
mod noise;
mod overlays;
mod padded;
pub mod random;
mod raw;
mod running;
mod sums;
mod types;

use crate::support::{effort, simulator};
use chunks::*;
use cuguard::expr::Expr;
use cuguard::job::Fused;
use cuguard::{Complex, Result, Stream};
use decks::*;
use fusions::*;
use images::*;
use lines::*;
use mistakes::*;
use noise::*;
use overlays::*;
use padded::*;
use random::*;
use raw::*;
use running::*;
use sums::*;
use types::*;

tests! {
    a_filter_of_images_in_chunks,
    real_images_are_filtered_in_pairs,
    products_of_fields_share_a_pass_with_their_transforms,
    coils_are_summed_in_the_pass_of_their_rows,
    a_deck_waits_for_all_that_it_reads,
    a_deck_overwrites_nothing_unread,
    chunks_give_what_a_small_batch_does,
    a_deck_takes_its_chains_out_of_their_chunks,
    the_peaks_of_long_inverses_in_chunks,
    slabs_add_up_their_sums_and_follow_any_strides,
    random_sprawling_jobs_agree_with_the_host,
    random_views_agree_with_the_host,
    random_transforms_agree_with_the_host,
    random_reductions_agree_with_the_host,
    random_loops_agree_with_the_host,
    random_long_transforms_agree_with_the_host,
    random_work_on_long_spectra_agrees_with_the_host,
    random_layers_agree_with_the_host,
    random_mixtures_agree_with_the_host,
    a_filter_bank_adds_up_its_powers_in_the_pass,
    turned_loops_and_those_on_chip_do_each_round_once,
    nothing_is_overwritten_before_it_is_read,
    a_view_of_a_long_filter_overwrites_nothing_unread,
    nested_arrays_overwrite_nothing_unread,
    a_long_real_filter_takes_one_gain_for_each_line,
    a_gain_for_each_line_keeps_memory_of_its_own,
    padded_transforms_grow_in_place,
    padded_transforms_grow_in_a_vacant_result,
    what_a_loop_reads_lasts_through_all_its_rounds,
    a_nan_reaches_only_its_own_outputs_of_a_convolution,
    a_real_inverse_inherits_its_length_even_with_no_rows,
    each_line_takes_its_own_indices,
    complex_numbers_are_taken_from_any_address,
    the_first_of_equal_peaks_wins_in_a_pass,
    several_axes_are_inserted_at_once,
    a_small_matrix_times_a_large_one,
    peaks_of_products_keep_their_places,
    many_short_rows_are_summed,
    random_bands_of_a_spectrum,
    inverses_overlap_at_any_hop,
    views_of_overlapped_frames_agree_with_cufft,
    sums_of_filtered_columns_agree_with_cufft,
    a_raw_call_takes_any_strides_and_asks_for_each_result,
    a_raw_call_refuses_what_does_not_fit,
    padded_rows_give_what_real_zeros_do,
    spare_threads_read_nothing_of_a_padded_view,
    the_padding_of_a_line_loads_nothing_by_index,
    only_a_dense_view_is_padded_and_only_for_a_job,
    one_function_serves_f32_and_f64,
    halves_are_transformed_and_summed [Half],
    scattered_halves_are_rounded_once [Half],
    integers_are_summed_widely_and_scattered_with_wrapping,
    tiny_values_are_scattered_exactly,
    bools_are_carried_padded_and_reduced,
    uniform_numbers_are_those_of_philox,
    normal_numbers_have_their_moments,
    no_schedule_changes_the_random_numbers,
    new_scalars_and_planned_calls_load_nothing [Simulator],
    jobs_are_recorded_ordered_and_shared,
    a_recording_outlives_its_job,
    arrays_and_plans_of_another_context_are_refused,
    a_dropped_job_frees_its_kernels_and_memory [Simulator],
    a_measured_job_is_timed_once,
    planning_grows_with_the_nodes_and_not_with_the_rounds,
    a_mistake_in_shapes_names_both_and_the_line,
    axes_and_lengths_that_do_not_fit_are_named,
    values_stay_in_their_loops_and_closures,
    work_on_another_thread_or_in_a_map_is_refused,
    a_closure_that_changes_or_swallows_a_panic_is_refused,
    a_scatter_of_too_many_values_is_refused,
    a_job_that_is_too_large_says_so,
    wrong_operands_are_refused_and_leave_the_job_usable,
    huge_numbers_give_a_result_or_an_error [Simulator],
}

type Real = Expr<f64>;
type Field = Expr<Complex<f64>>;

/// Leaves NaNs where the next temporaries and results will be.
pub fn poison_the_pool(stream: &Stream) -> Result<()> {
    stream.fill(&mut stream.zeros::<u32>(effort(1 << 16, 1 << 24))?, u32::MAX)
}

/// Other GPUs than Hopper have other limits, and so other schedules.
#[track_caller]
fn assert_explains<I, O>(plan: &Fused<I, O>, words: &str) {
    let name = plan.context().device().name().unwrap();
    let is_hopper = simulator().is_some() || name.contains("H100") || name.contains("H200");
    assert!(!is_hopper || plan.explain().contains(words), "{}", plan.explain());
}
