//! Chains of a job's operations, with any numbers for their axes and lengths.

use super::numbers::{Numbers, fuzz};
use super::{SMALL, count};
use crate::support::*;
use cuguard::expr::{Array, Expr};
use cuguard::fft::Mode;
use cuguard::job::*;
use cuguard::nufft::Nufft;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

type Real = Expr<f32>;

#[derive(Clone, Copy)]
struct Choice {
    axis: isize,
    a: usize,
    b: usize,
    boundary: Boundary,
}

/// Each turns zeros into zeros.
const OPERATIONS: &[fn(Real, Choice) -> Real] = &[
    |x, it| x.slice(it.axis, it.a..it.b),
    |x, it| x.step_by(it.axis, it.a),
    |x, it| x.at(it.axis, it.a),
    |x, it| x.insert_axis([it.axis, it.a as isize]),
    |x, it| x.roll(it.axis, it.a as isize).flip(it.axis),
    |x, it| x.reshape([it.a as isize, -1]),
    |x, it| x.broadcast_to([&[it.a][..], &x.shape()].concat()),
    |x, it| x.pad(it.axis, it.a, it.b, it.boundary),
    |x, it| x.frames(it.axis, it.a, it.b),
    |x, it| x.overlap_add(it.axis, it.a),
    |x, it| concatenate(it.axis, &[x, x.step_by(it.axis, it.a)]),
    |x, it| stack(it.axis, &[x, x.fftshift(it.axis)]),
    |x, it| x.take(it.axis, arange(it.a) * it.b as i64, it.boundary),
    |x, it| x.scatter_add(it.axis, arange(it.a) * it.b as i64, 0.0, it.boundary),
    |x, it| {
        x.take_along_axis(
            it.axis,
            x.pad(it.axis, it.a, 0, Boundary::Zero).cast::<i64>() + it.b as i64,
            it.boundary,
        )
    },
    |x, it| x.sum(it.axis),
    |x, it| x.amax(it.axis),
    |x, it| x.fft((it.axis, it.a)).re(),
    |x, it| x.rfft((it.axis, it.a)).irfft((it.axis, it.b)),
    |x, it| x.dct((it.axis, it.a), it.b as u8),
    |x, it| x.convolve(it.axis, zeros(it.a) + 1.0, [Mode::Full, Mode::Same, Mode::Valid][it.b % 3]),
    |x, it| x.cumsum(it.axis).cummax(it.axis),
    |x, it| {
        x.sosfiltfilt(
            it.axis,
            zeros::<f64>([it.a, 1]) + constant::<f64>(&[0.5, 0.0, 0.0, 1.0, -0.5, 0.0], 6),
        )
    },
    |x, it| x.lfilter(it.axis, zeros::<f64>(it.a) + 1.0, zeros(it.b) + 1.0),
    |x, it| x.hilbert(it.axis).im().resample(it.axis, it.a),
    |x, it| x.zoom_fft(it.axis, it.a, [0.0, it.b as f64], 2.0).re(),
    |x, it| x * normal::<f32>(it.b as u64, it.a),
    |x, it| x * fftfreq::<f32>(it.a, 1.0),
    |x, it| repeat(it.a, x, |x| x.roll(it.axis, 1)),
    |x, it| match Nufft::<f32>::new(&[it.a, it.b][..1 + it.axis.unsigned_abs() % 2], 1e-2) {
        Ok(nufft) => {
            let points = nufft.sort(zeros::<f32>([nufft.modes().len(), x.len_along(-1)]));
            nufft.real_type2(points, nufft.type1(points, x))
        }
        Err(_) => x,
    },
];

fn choice(numbers: &mut Numbers) -> Choice {
    let axis =
        if numbers.rng.u8(..12) == 0 { numbers.any() as isize } else { numbers.one_of(&[0, -1]) };
    let boundary =
        numbers.one_of(&[Boundary::Zero, Boundary::Edge, Boundary::Reflect, Boundary::Wrap]);
    Choice { axis, a: numbers.any(), b: numbers.any(), boundary }
}

/// A job is run, with its gradient, if it and its numbers are small. Any other is only scheduled.
pub fn operations_of_jobs() -> Outcome {
    fuzz(400, |stream, numbers| {
        let steps = Vec::from_iter(
            (0..numbers.rng.usize(1..3))
                .map(|_| (numbers.rng.usize(..OPERATIONS.len()), choice(numbers))),
        );
        println!("the operations {:?}", Vec::from_iter(steps.iter().map(|(at, it)| (at, it.axis))));
        let (shape, numbers) = (numbers.shape(), steps.iter().map(|(_, it)| it.a.max(it.b)));
        let largest = Arc::new(AtomicUsize::new(numbers.chain([count(&shape)]).max().unwrap()));
        let noted = largest.clone();
        let job = Job::new(move |x: Real| {
            let note = |x: Real| (noted.fetch_max(count(&x.shape()), Ordering::Relaxed), x).1;
            steps.iter().fold(x, |x, &(at, it)| note(OPERATIONS[at](x, it)))
        });
        let (gradient, shapes) = (job.vjp(|x| x), [&shape[..], &[]]);
        let bytes = job
            .temporary_bytes(stream.context(), &shapes[..1])?
            .max(gradient.temporary_bytes(stream.context(), &shapes)?);
        if largest.load(Ordering::Relaxed).max(bytes / 16) <= SMALL {
            let zeros = Array::zeros(stream, &shape)?;
            for result in [job.call(stream, &zeros), gradient.call(stream, (&zeros, 0.0))] {
                assert!(
                    stream
                        .download(&result.expect("a job that was scheduled runs"))?
                        .iter()
                        .all(|&it| it == 0.0)
                );
            }
        }
        Ok(())
    })
}
