//! The scheduler's choices for whole jobs, on a GPU like an H100.

use super::layouts::{completed, dense};
use super::*;
use crate::engine::native::{Hardware, Rates};
use crate::engine::options::Form;
use crate::engine::recipe::Method;
use crate::expr::{Closure, Expr, applied, trace_arrays, types_of};
use crate::schedule::{Address, CallOperand, Schedule, Task, TaskTree, schedule};
use num_complex::Complex;

type Real = Expr<f32>;
type Field = Expr<Complex<f32>>;

const HOPPER: Hardware = Hardware {
    shared_per_block: 227 << 10,
    shared_per_multiprocessor: 228 << 10,
    threads_per_multiprocessor: 2048,
    multiprocessors: 132,
    cache_bytes: 50 << 20,
    rates: Rates::HOPPER,
};

fn scheduled<A, C: Closure<A>>(closure: C, shapes: &[&[usize]]) -> Schedule {
    let [arguments, results] = types_of::<A, C>();
    let arguments = Vec::from_iter(arguments.into_iter().zip(shapes.iter().copied()));
    let graph = trace_arrays(&arguments, |arrays| applied(closure, &arrays)).unwrap();
    let operand =
        |shape: &&[usize]| if shape.is_empty() { CallOperand::Scalar } else { dense(shape) };
    let layout =
        Vec::from_iter(shapes.iter().map(operand).chain(results.iter().map(|_| dense(&[]))));
    let results = Vec::from_iter(graph.results.iter().map(|parts| graph.shape_of(parts)));
    schedule(&graph, &completed(&layout, &results).unwrap(), Method::new(Form::Generated, HOPPER))
        .unwrap()
}

/// The kernels that are compiled for some tasks.
fn kernels(trees: &[TaskTree<Task<Address>>]) -> usize {
    TaskTree::tasks(trees).iter().map(|task| task.recipe.steps.len()).sum()
}

/// Those outside the job's one loop, and those of a round.
fn outside_and_inside(schedule: &Schedule) -> [usize; 2] {
    let round = |tree: &TaskTree<_>| {
        if let TaskTree::Repeat { body, .. } = tree { kernels(body) } else { 0 }
    };
    let inside = schedule.main.iter().map(round).sum();
    [kernels(&schedule.main) - inside, inside]
}

fn split_step(count: usize, shape: &[usize]) -> Schedule {
    let step = move |u: Field, h: Field| {
        repeat(count, u, |u| ((u * Expr::cis(0.1 * u.norm_sqr())).fft(..) * h).ifft(..))
    };
    scheduled(step, &[shape, shape])
}

#[test]
fn a_split_step_of_one_row_is_one_launch() {
    let schedule = split_step(1000, &[4096]);
    assert_eq!((outside_and_inside(&schedule), schedule.temporary_bytes), ([1, 0], [0, 0]));
}

#[test]
fn a_split_step_takes_two_passes_for_each_axis_after_the_first() {
    for shape in [&[256, 256][..], &[2048, 2048], &[480, 640]] {
        let schedule = split_step(1000, shape);
        assert_eq!(outside_and_inside(&schedule), [3, 2]);
        // Both passes work in place on the state.
        assert_eq!(schedule.temporary_bytes, [0, shape[0] * shape[1] * 8]);
    }
    assert_eq!(outside_and_inside(&split_step(1000, &[256, 256, 256])), [5, 4]);
    assert_eq!(outside_and_inside(&split_step(1 << 30, &[256, 256])), [3, 2]);
}

#[test]
fn a_richardson_lucy_step_takes_four_passes() {
    let deblur = |observed: Real, response: Field| {
        let blur = |image: Real, by: Field| (image.rfft(..) * by).irfft(..);
        repeat(50, observed, |estimate| {
            estimate * blur(observed / blur(estimate, response), response.conj())
        })
    };
    assert_eq!(outside_and_inside(&scheduled(deblur, &[&[1024, 1024], &[1024, 513]]))[1], 4);
}

#[test]
fn shifts_padding_and_cropping_add_no_pass_to_a_filter() {
    let filter = |image: Field, response: Field| {
        let spectrum = image.pad(.., 256, 256, Boundary::Zero).ifftshift(..).fft(..).fftshift(..);
        (spectrum * response)
            .ifftshift(..)
            .ifft(..)
            .fftshift(..)
            .slice(0, 256..768)
            .slice(1, 256..768)
    };
    let schedule = scheduled(filter, &[&[512, 512], &[1024, 1024]]);
    // The one temporary is the spectrum.
    assert_eq!((kernels(&schedule.main), schedule.temporary_bytes), (3, [0, 1024 * 1024 * 8]));
}

#[test]
fn a_filter_of_a_volume_takes_its_planes_in_chunks() {
    let (shape, half) = ([64, 512, 512], [64, 512, 257]);
    let real = scheduled(|x: Real, by: Field| (x.rfft(..) * by).irfft(..), &[&shape, &half]);
    let complex = scheduled(|z: Field, by: Field| (z.fft(..) * by).ifft(..), &[&shape, &shape]);
    for schedule in [real, complex] {
        assert_eq!(
            (schedule.main.len(), kernels(&schedule.main)),
            (3, 5),
            "{}",
            schedule.explain()
        );
    }
}

#[test]
fn a_long_convolution_passes_over_its_signal_once() {
    let convolve = |u: Real, kernel: Real| {
        (u.rfft((-1, 8192)) * kernel.rfft((-1, 8192))).irfft(-1).slice(-1, ..4096)
    };
    let schedule = scheduled(convolve, &[&[8, 768, 4096], &[768, 4096]]);
    // The other pass and the temporary are for the kernel's spectrum.
    assert_eq!((kernels(&schedule.main), schedule.temporary_bytes), (2, [0, 768 * 4104 * 8]));
}

#[test]
fn long_spectra_are_never_put_in_order() {
    let convolve = |u: Real, kernel: Real| {
        let spectrum = u.rfft((-1, 1 << 16)) * kernel.rfft((-1, 1 << 16)).conj();
        (spectrum / spectrum.abs()).irfft(-1).slice(-1, 100..30_000)
    };
    // The kernel takes two passes, and the signal three.
    assert_eq!(kernels(&scheduled(convolve, &[&[2, 8, 30_000], &[8, 1 << 15]]).main), 5);
}

#[test]
fn scatters_share_a_kernel_and_a_sum_that_of_its_map() {
    let spread = |values: Field, index: Expr<i32>| {
        let sums: Field = zeros(1000).scatter_add(0, index, values, Boundary::Zero);
        sums / zeros::<f32>(1000).scatter_add(0, index, values.norm_sqr(), Boundary::Zero)
    };
    // They clear their arrays, scatter and divide.
    assert_eq!(scheduled(spread, &[&[5000], &[5000]]).main.len(), 3);
    let update = |r: Real, step: Real| (r - step, (r - step).powi(2).sum(..));
    assert_eq!(kernels(&scheduled(update, &[&[1000], &[1000]]).main), 1);
}

#[test]
fn overlap_save_is_one_pass() {
    let filter = |x: Real, response: Field| {
        (x.frames(1, 1024, 900).rfft(2) * response).irfft(2).slice(2, 124..).reshape([2, -1])
    };
    let schedule = scheduled(filter, &[&[2, 124 + 900 * 50], &[513]]);
    assert_eq!((kernels(&schedule.main), schedule.temporary_bytes), (1, [0, 0]));
}

#[test]
fn small_images_take_one_pass() {
    for image in [&[8, 8][..], &[32, 32], &[64, 64], &[128, 128], &[16, 16, 16]] {
        let shape = [&[1 << 14], image].concat();
        let filters = [
            scheduled(|z: Field| z.fft(1..), &[&shape]),
            scheduled(|x: Real| x.rfft(1..), &[&shape]),
            scheduled(|z: Field| z.fft(1..).powi(2).ifft(1..), &[&shape]),
            scheduled(|x: Real| x.rfft(1..).powi(2).irfft(1..), &[&shape]),
        ];
        assert_eq!(
            filters.map(|it| (kernels(&it.main), it.temporary_bytes)),
            [(1, [0, 0]); 4],
            "{image:?}"
        );
    }
}

#[test]
fn a_filter_bank_stores_no_powers() {
    let bank = |samples: Expr<Complex<i8>>, window: Real| {
        let taps = samples.cast::<Complex<f32>>().frames(0, 8, 1) * window;
        taps.sum(1).fft(-1).norm_sqr().reshape([16, -1, 4096]).mean(1)
    };
    let schedule = scheduled(bank, &[&[16384 + 7, 4096], &[8, 4096]]);
    let tasks = TaskTree::tasks(&schedule.main);
    assert_eq!((tasks.len(), tasks[0].recipe.passes().count()), (2, 1));
    assert!(schedule.temporary_bytes[1] < 16384 * 4096 * 4 / 16);
}

#[test]
fn a_matched_filter_stores_no_correlations() {
    let matched = |series: Real, bank: Field| {
        (series.rfft(-1) * bank).ifft((-1, 1 << 20)).abs().max_with_index(1)
    };
    let schedule = scheduled(matched, &[&[1 << 20], &[256, (1 << 19) + 1]]);
    assert!(schedule.temporary_bytes[1] < (256 << 20) * 4 / 4, "{:?}", schedule.temporary_bytes);
}

#[test]
fn a_sum_joins_only_a_line_that_stays_on_chip() {
    let overlapped = |z: Field| z.permute([1, 0]).fft(-1).ifft(-1).overlap_add(0, 1024);
    let summed = |z: Field| z.permute([1, 0]).fft(-1).ifft(-1).sum(0);
    for shape in [2048, 4096, 8192, 16384].map(|len| [len, 2000]) {
        for schedule in [scheduled(overlapped, &[&shape]), scheduled(summed, &[&shape])] {
            let recipe = &TaskTree::tasks(&schedule.main)[0].recipe;
            let is_summed = recipe.name.contains("overlap_add") || recipe.name.contains("sum");
            assert!(!is_summed || recipe.steps.len() == 1, "{}", schedule.explain());
        }
    }
}

#[test]
fn reductions_share_a_read_and_maps_a_kernel() {
    let statistics = |x: Real| (x.exp().sum(1), x.exp().max_with_index(1));
    assert_eq!(kernels(&scheduled(statistics, &[&[4096, 512]]).main), 1);
    let schedule = scheduled(|z: Field| (z.exp().abs(), z.exp().arg()), &[&[1000]]);
    assert_eq!((kernels(&schedule.main), schedule.temporary_bytes), (1, [0, 0]));
}

#[test]
fn what_needs_no_argument_is_computed_once_and_what_needs_no_state_before_the_loop() {
    let smooth = |x: Real, decay: Real| {
        let response = (-fftfreq::<f32>(1 << 20, 0.01).powi(2)).exp().fft(0);
        repeat(10, x, |x| x.roll(0, 1) * decay.exp().rfft(0).irfft(0) + response.re())
    };
    let schedule = scheduled(smooth, &[&[1 << 20], &[1 << 20]]);
    // The roll reads other threads' elements, so the state is computed elsewhere and copied.
    assert_eq!(outside_and_inside(&schedule)[1], 2);
    assert!(kernels(&schedule.setup) >= 2 && schedule.fixed_bytes == 8 << 20);
}

#[test]
fn temporaries_share_memory() {
    let stencil = |x: Real| (0..200).fold(x, |x, _| 0.5 * (x.roll(0, 1) + x.roll(1, -1).sin()));
    let schedule = scheduled(stencil, &[&[512, 512]]);
    assert!(kernels(&schedule.main) >= 20 && schedule.temporary_bytes[1] <= 3 * 512 * 512 * 4);
}

/// The time is not checked here. A search that followed a chain to its start would overflow the stack, or not end.
#[test]
fn long_chains_are_cut() {
    let chain = |z: Field| (0..5000).fold(z, |z, _| z * z + z.conj());
    assert!((20..2000).contains(&kernels(&scheduled(chain, &[&[64]]).main)));
    // The imaginary part depends on no argument, and is cut by itself.
    let negations = |x: Real| (0..5000).fold(x.cast(), |z: Field, _| -z);
    assert!(kernels(&scheduled(negations, &[&[64]]).main) < 200);
    let mirrors = |x: Real| (0..40).fold(x, |x, _| x.pad(0, 1, 1, Boundary::Reflect));
    assert!(kernels(&scheduled(mirrors, &[&[8]]).main) < 10);
    let shuffles = |x: Real| {
        (0..500).fold(x, |x, _| x.reshape([6, 35]).permute([1, 0]).reshape([10, 21]).flip(0))
    };
    assert!((1..1000).contains(&kernels(&scheduled(shuffles, &[&[210]]).main)));
}

fn is_in_slabs(schedule: &Schedule) -> bool {
    TaskTree::tasks(&schedule.main).iter().any(|task| task.words.iter().any(|it| it.step != 0))
}

#[test]
fn only_a_batch_whose_rows_are_independent_goes_in_slabs() {
    let shapes: [&[usize]; 2] = [&[4096, 1], &[1 << 16]];
    let energies = |x: Real, row: Real| {
        let spectra = (x * row).sin().fft(1);
        (spectra * spectra.flip(1)).re()
    };
    let schedule =
        scheduled(move |x, row| (energies(x, row).sum(0), energies(x, row).amax(1)), &shapes);
    assert!(
        is_in_slabs(&schedule) && schedule.temporary_bytes[1] <= 400 << 20,
        "{}",
        schedule.explain()
    );

    let centred = move |x, row| (energies(x, row) - energies(x, row).mean(0)).amax(1);
    let rolled = move |x, row| energies(x, row).roll(0, 1).amax(1);
    let numbered = move |x: Real, row| {
        energies(x + arange(4096).cast::<f32>().reshape([4096, 1]), row).amax(1)
    };
    let iterated = move |x, row| repeat(3, row, |row| energies(x, row).sum(0));
    assert!(
        !is_in_slabs(&scheduled(centred, &shapes)) && !is_in_slabs(&scheduled(rolled, &shapes))
    );
    assert!(
        !is_in_slabs(&scheduled(numbered, &shapes)) && !is_in_slabs(&scheduled(iterated, &shapes))
    );
}

#[test]
fn a_shared_spectrum_is_computed_again_for_each_inverse() {
    let bands =
        |x: Real, low: Real, high: Real| ((x.rfft(1) * low).irfft(1), (x.rfft(1) * high).irfft(1));
    let schedule = scheduled(bands, &[&[4096, 1024], &[513], &[513]]);
    assert_eq!(
        (kernels(&schedule.main), schedule.temporary_bytes[1]),
        (2, 0),
        "{}",
        schedule.explain()
    );
}
