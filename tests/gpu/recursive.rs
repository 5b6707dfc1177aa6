//! Running values, recursive filters and the rest of a signal chain, against their definitions on the host.

mod chunks;
mod design;
mod filters;
mod gradients;
mod host;
mod mistakes;
mod running;
mod spectra;

use chunks::*;
use design::*;
use filters::*;
use gradients::*;
use mistakes::*;
use running::*;
use spectra::*;

tests! {
    random_running_values_agree_with_the_host,
    integers_and_bools_run_exactly,
    running_values_keep_their_range_and_their_nans,
    a_long_sum_has_the_same_bits_each_time,
    scans_join_their_neighbours_and_serve_in_loops,
    random_sections_agree_with_the_host,
    long_channels_end_in_their_own_states,
    random_polynomials_agree_with_the_host,
    filtering_both_ways_agrees_with_the_host,
    hard_filters_are_as_accurate_as_a_plain_loop,
    narrow_filters_of_a_high_order_stay_stable,
    a_nan_reaches_only_later_outputs,
    an_unstable_filter_grows_from_where_its_input_starts,
    running_values_have_two_derivatives,
    a_long_product_has_its_gradient,
    corners_of_running_values_are_those_of_pytorch,
    sections_have_two_derivatives,
    polynomials_and_spectra_have_two_derivatives,
    butterworth_filters_have_their_response,
    notches_and_windowed_taps_are_those_of_scipy,
    analytic_signals_and_resampling_follow_their_definitions,
    chirps_follow_their_definition,
    channelizers_mix_filter_and_decimate,
    chunked_transforms_give_the_whole_signals_values,
    resamplers_take_any_chunk,
    what_a_replay_could_not_carry_on_is_refused,
    mistakes_in_filters_are_named,
    mistakes_in_designs_and_chunks_are_named,
}
