//! Transforms on several devices and several ranks, against `f64` and the ordinary plan.

#[cfg(feature = "nccl")]
mod messages;
mod multi_gpu;
#[cfg(feature = "nccl")]
mod ranks;
#[cfg(feature = "nccl")]
mod threads;
#[cfg(feature = "nccl")]
mod transforms;

use crate::support::reference::{self, C64, Float};
use cuguard::distributed::Slab;
use cuguard::fft::{FftPlan, Scaling};
use cuguard::signal::SignalKind;
use cuguard::*;
use multi_gpu::*;
#[cfg(feature = "nccl")]
use {messages::*, threads::*, transforms::*};

tests! {
    several_devices_transform_a_row,
    several_devices_transform_an_image,
    several_devices_transform_a_volume,
    sixteen_devices_transform_a_row,
    sixteen_devices_transform_an_image,
    a_real_inverse_takes_any_spectrum,
    parts_lie_where_their_slabs_say,
    long_rows_reach_the_host,
    work_on_parts_is_ordered_with_transforms,
    cuffts_limits_are_clear_errors,
    devices_of_two_architectures_are_refused [Simulator],
    dropped_plans_on_several_devices_leave_no_objects [Simulator],
    dropped_plans_on_several_devices_leave_no_memory [Gpu, Patience],
    a_failed_call_on_several_devices_leaks_nothing [Simulator],
    ranks_pass_messages [Nccl],
    bad_calls_leave_a_communicator_usable [Nccl],
    calls_that_differ_fail_on_both_sides [Nccl],
    messages_follow_and_precede_other_work [Nccl],
    a_rank_that_never_comes_is_an_error [Nccl],
    a_rank_that_dies_is_an_error [Nccl],
    a_silent_rank_is_an_error [Nccl],
    a_late_rank_leaves_the_device_idle [Nccl],
    a_late_rank_in_a_ring_leaves_far_devices_idle [Nccl, Simulator],
    a_rank_with_earlier_work_leaves_the_other_device_idle [Nccl, Simulator],
    a_rank_that_fails_in_nccl_is_lost_at_once [Nccl, Simulator],
    an_old_nccl_is_refused [Nccl, Simulator],
    threads_can_be_ranks [Nccl, TwoDevices],
    threads_cannot_share_a_plan [Nccl],
    one_thread_owns_a_devices_communicators [Nccl],
    lone_ranks_on_one_device_take_turns [Nccl],
    a_message_amid_a_call_of_all_ranks_closes_the_communicator [Nccl],
    a_message_amid_a_call_of_both_ranks_closes_the_communicator [Nccl],
    a_call_of_all_ranks_in_a_host_function_closes_the_communicator [Nccl],
    ranks_pass_messages_on_default_streams [Nccl],
    one_rank_transforms [Nccl],
    two_ranks_transform [Nccl],
    three_ranks_transform [Nccl],
    four_ranks_transform [Nccl],
    ranks_that_differ_all_fail_to_plan [Nccl],
    one_rank_that_cannot_plan_fails_them_all [Nccl, Simulator],
    one_rank_that_fails_to_transform_fails_them_all [Nccl, Simulator],
    a_rank_takes_three_times_its_share [Nccl, Simulator],
    a_lone_rank_and_empty_messages_need_no_transfer [Nccl],
    a_failure_to_join_leaks_nothing [Nccl, Simulator],
    a_failed_call_between_ranks_leaks_nothing [Nccl, Simulator],
}

/// A random signal and a random spectrum, with the answers to both.
struct Problem {
    shape: Vec<usize>,
    scaling: Scaling,
    signal: Vec<C64>,
    transformed: Vec<C64>,
    /// It is not Hermitian.
    spectrum: Vec<C64>,
    inverted: Vec<C64>,
    /// What both directions together multiply by.
    gain: f64,
}

impl Problem {
    /// Every rank gets the same one for a seed.
    fn new<K: SignalKind<Scalar: Float>>(shape: &[usize], seed: usize) -> Self {
        let (mut rng, points) = (fastrand::Rng::with_seed(seed as u64), shape.iter().product());
        let (is_real, axes) =
            (size_of::<K::Signal>() == size_of::<K::Scalar>(), Vec::from_iter(0..shape.len()));
        let n = points as f64;
        let (scaling, scales) = [
            (Scaling::Backward, [1.0, 1.0 / n]),
            (Scaling::Ortho, [1.0 / n.sqrt(); 2]),
            (Scaling::Forward, [1.0 / n, 1.0]),
            (Scaling::None, [1.0; 2]),
        ][rng.usize(..4)];
        let signal = reference::random::<K::Scalar>(&mut rng, points, !is_real);
        let transformed =
            reference::scaled(reference::forward(&signal, shape, &axes, is_real), scales[0]);
        let spectrum = reference::random::<K::Scalar>(&mut rng, transformed.len(), true);
        let inverted =
            reference::scaled(reference::inverse(&spectrum, shape, &axes, is_real), scales[1]);
        let gain = n * scales[0] * scales[1];
        Self { shape: shape.into(), scaling, signal, transformed, spectrum, inverted, gain }
    }

    fn on_one_gpu<K: SignalKind<Scalar: Float>>(&self, stream: &Stream) -> Result<Vec<C64>> {
        let plan =
            FftPlan::<K>::builder(&self.shape).scaling(self.scaling).build(stream.context())?;
        let signal = reference::upload::<K::Scalar, _>(stream, &self.signal)?;
        let mut spectrum = stream.zeros(plan.spectrum_len())?;
        plan.forward(stream, &signal, &mut spectrum)?;
        reference::download::<K::Scalar, _>(stream, &spectrum)
    }

    #[track_caller]
    fn check<K: SignalKind<Scalar: Float>>(&self, actual: &[C64], expected: &[C64]) {
        let what = (std::any::type_name::<K>(), &self.shape, self.scaling);
        reference::assert_close(actual, expected, 3.0 * <K::Scalar as Float>::TOLERANCE, what);
    }
}

/// A slab's elements of the whole, in its own row-major order.
fn cut(whole: &[C64], slab: &Slab) -> Vec<C64> {
    let strides = reference::dense(slab.whole_shape());
    let first: usize = slab.offsets().iter().zip(&strides).map(|(at, stride)| at * stride).sum();
    reference::offsets(slab.shape(), &strides).into_iter().map(|at| whole[first + at]).collect()
}
