//! Expressions, in maps, in reductions and fused into transforms.

mod angles;
mod edges;
mod functions;
mod fused;
mod integer_pairs;
mod maps;
mod model;
mod quotients;
mod reductions;
mod series;
mod sizes;
mod trees;
mod types;

use crate::support::reference::offsets;
use crate::support::transforms::random_strides;
use angles::*;
use edges::*;
use fastrand::Rng;
use functions::*;
use fused::*;
use integer_pairs::*;
use maps::*;
use quotients::*;
use reductions::*;
use sizes::*;
use trees::*;
use types::*;

tests! {
    fused_transforms_agree_with_the_reference,
    fused_filters_agree_with_the_reference,
    real_filters_give_each_frequency_its_own_factor,
    fused_jobs_of_other_types,
    fused_jobs_in_chunks,
    an_output_holds_the_data_between_passes_unless_it_is_read,
    chunks_keep_alignment_and_positions [Simulator],
    fused_closures_take_no_pass [Simulator],
    fused_jobs_are_recorded_and_ordered,
    fused_jobs_refuse_what_they_cannot_do,
    a_long_closure_runs_beside_the_passes,
    functions_in_a_pass_have_no_branch_for_each_element [Simulator],
    long_closures_keep_a_pass_small,
    a_long_chain_is_cut_between_its_operations,
    the_largest_maps_are_compiled_in_pieces,
    fused_inputs_are_whole_unless_viewed,
    random_trees_agree_with_the_host,
    real_functions_are_accurate,
    angles_of_any_size_are_accurate,
    huge_angles_are_right_inside_a_pass,
    quotients_and_roots_are_correctly_rounded,
    special_functions_are_accurate,
    complex_functions_are_accurate,
    complex_functions_have_numpys_special_values,
    complex_functions_cover_the_range_of_f32,
    complex_functions_cover_the_range_of_f64,
    whole_powers_cover_the_range,
    casts_round_once,
    bf16_is_rounded_alike_on_old_gpus [Half],
    generic_closures_take_literals,
    one_closure_serves_real_and_complex,
    constants_decide_types,
    integer_pairs_are_mapped_and_reduced,
    integer_pairs_are_transformed,
    views_broadcast_as_in_numpy,
    plain_buffers_fill_the_last_axes,
    several_outputs_are_updated_in_place,
    new_values_and_lengths_compile_nothing [Simulator],
    maps_are_ordered_recorded_and_shared,
    bad_calls_are_refused,
    errors_name_both_sides_of_a_mismatch,
    bad_closures_are_refused,
    arrays_beyond_32_bits [Gpu, NoSanitizer],
    strides_beyond_32_bits,
    reductions_agree_with_the_host,
    reductions_of_every_type,
    integers_are_summed_in_64_bits,
    ties_nan_and_empty_axes_follow_numpy,
    long_sums_are_accurate_and_repeatable,
}

/// An array that broadcasts to some shape, in a buffer with gaps.
#[derive(Debug)]
struct Strided {
    shape: Vec<usize>,
    strides: Vec<usize>,
    /// The elements of its buffer.
    len: usize,
    /// Where each element of the whole shape is.
    places: Vec<usize>,
}

impl Strided {
    fn new(rng: &mut Rng, whole: &[usize], broadcasts: bool) -> Self {
        let own = |&len: &usize| if broadcasts && rng.u8(..3) == 0 { 1 } else { len };
        let shape: Vec<_> = whole.iter().map(own).collect();
        let strides = random_strides(rng, &shape);
        let steps = strides.iter().zip(&shape).map(|(&by, &len)| if len == 1 { 0 } else { by });
        let places = offsets(whole, &Vec::from_iter(steps));
        let spare = shape.iter().take_while(|&&len| broadcasts && len == 1).count();
        let first = rng.usize(..=spare.min(shape.len() - 1));
        let len =
            offsets(&shape, &strides).iter().max().map_or(0, |last| last + 1) + rng.usize(..3);
        Self { shape: shape[first..].into(), strides: strides[first..].into(), len, places }
    }
}

/// The index along each axis of a row-major array's element.
fn unravel(mut flat: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (at, &len) in index.iter_mut().zip(shape).rev() {
        (*at, flat) = (flat % len, flat / len);
    }
    index
}
