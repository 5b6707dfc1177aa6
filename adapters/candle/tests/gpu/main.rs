//! The adapter's tests. One that lacks a GPU or PyTorch is ignored, unless `CUGUARD_REQUIRE_GPU` is set.

mod mistakes;
mod operations;
mod ordering;
mod pytorch;
mod support;
mod training;

use candle_core::Device;
use libtest_mimic::{Arguments, Trial};

macro_rules! trials {
    ($($module:ident::$test:ident),+ $(,)?) => {
        [$(Trial::test(concat!(stringify!($module), "::", stringify!($test)), || Ok($module::$test()?))),+]
    };
}

fn main() {
    let is_required = std::env::var_os("CUGUARD_REQUIRE_GPU").is_some();
    let has_gpu = is_required || Device::new_cuda(0).is_ok();
    let has_pytorch = is_required || (has_gpu && pytorch::is_installed());
    let on_gpu = trials![
        mistakes::mistakes_are_named,
        mistakes::a_nan_spoils_no_earlier_output_of_a_long_convolution,
        mistakes::a_layout_beyond_its_storage_is_refused,
        mistakes::a_second_derivative_is_refused,
        operations::many_arguments_and_results_have_gradients,
        operations::an_unused_result_does_not_spoil_a_gradient,
        operations::a_tensor_may_be_given_twice,
        operations::integers_masks_and_scalars_are_arguments,
        operations::empty_tensors_give_empty_results,
        operations::a_broadcast_larger_than_the_gpu_is_not_copied,
        operations::a_job_is_traced_once_for_each_layout,
        operations::transforms_outlive_their_place_in_the_cache,
        ordering::memory_may_be_dropped_and_reused_at_once,
        ordering::threads_share_a_device_and_a_graph,
        ordering::cudarcs_other_streams_are_ordered,
        training::a_filter_is_trained_until_it_matches_its_target,
    ];
    let mut trials = Vec::from(trials![mistakes::a_tensor_on_the_cpu_is_refused]);
    trials.extend(on_gpu.map(|it| it.with_ignored_flag(!has_gpu)));
    trials.extend(pytorch::trials().map(|it| it.with_ignored_flag(!has_pytorch)));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
