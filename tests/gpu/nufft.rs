//! The non-uniform transforms, against their direct sums on the host.

mod accuracy;
mod edges;
mod host;
mod inside_jobs;
mod mistakes;

use accuracy::*;
use edges::*;
use inside_jobs::*;
use mistakes::*;

tests! {
    random_transforms_in_f32_keep_their_tolerance,
    random_transforms_in_f64_keep_their_tolerance,
    the_worst_mode_at_the_worst_point_keeps_it_too,
    random_transforms_of_type_3_keep_their_tolerance,
    a_million_modes_keep_the_tolerance_in_f32,
    many_points_in_one_place_add_up_exactly_enough,
    crowds_among_scattered_points_add_up_exactly_enough,
    tiny_strengths_keep_the_tolerance,
    extents_of_type_3_may_be_huge_or_none,
    any_finite_coordinate_wraps,
    a_point_that_is_not_finite_gives_what_the_direct_sum_does,
    no_points_and_an_empty_batch_give_empty_sums,
    forged_points_stay_inside_the_arrays,
    the_normal_operator_is_both_transforms,
    transforms_have_two_derivatives,
    points_may_move_in_a_loop_that_has_a_gradient,
    each_axis_is_one_pass_over_the_lines_that_matter,
    long_lines_are_cut_and_padded_in_place,
    a_large_batch_is_gridded_in_slabs,
    transforms_take_any_layout_and_are_recorded,
    mistakes_in_transforms_are_named,
    mistakes_in_type_3_are_named,
}
