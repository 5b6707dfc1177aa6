//! The gradients of jobs, against finite differences in `f64` and against PyTorch's values at corners.

mod calls;
mod corners;
pub mod differences;
mod functions;
mod loops;
mod random;
mod signals;

use calls::*;
use corners::*;
use cuguard::Complex;
use cuguard::expr::Expr;
use functions::*;
use loops::*;
use random::*;
use signals::*;

tests! {
    random_views_have_their_gradients,
    random_transforms_have_their_gradients,
    random_reductions_have_their_gradients,
    random_loops_have_their_gradients,
    random_long_spectra_have_their_gradients,
    random_mixtures_have_their_gradients,
    random_mixtures_have_second_derivatives,
    each_real_function_has_two_derivatives,
    each_complex_function_has_two_derivatives,
    complex_functions_are_smooth_on_the_axes,
    sums_in_passes_have_their_gradients,
    corners_are_those_of_pytorch,
    ties_of_a_reduction_are_those_of_pytorch,
    long_loops_agree_with_their_unrolled_forms,
    nested_loops_have_two_derivatives,
    a_loop_keeps_the_root_of_its_count_of_states,
    a_state_that_does_not_matter_spreads_no_nan,
    signal_jobs_give_the_same_inside_a_job,
    signal_jobs_have_their_gradients,
    whispers_features_have_their_gradient,
    a_linear_jobs_vjp_is_its_adjoint,
    a_gradient_descends_inside_a_recorded_loop,
    halves_have_gradients_of_their_own_type [Half],
    mistakes_in_a_gradient_are_named,
}

type Real = Expr<f64>;
type Field = Expr<Complex<f64>>;
