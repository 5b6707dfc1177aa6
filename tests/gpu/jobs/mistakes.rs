//! What a job refuses, and what it then says.

use super::{Field, Real};
use crate::support::*;
use cuguard::expr::{Array, Expr, InPlace, Map};
use cuguard::fft::{Fusion, Mode};
use cuguard::job::*;
use cuguard::*;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A closure of one line, with the place that its error has to name.
macro_rules! located {
    ($closure:expr) => {
        (format!("{}:{}:", file!(), line!()), $closure)
    };
}

type Mistake = (String, fn(Real, Real) -> Real);

/// The closure gets arrays of the shapes `[2, 3]` and `[4]`.
#[track_caller]
fn assert_refused(context: &Context, (place, closure): Mistake, words: &[&str]) {
    invalid(Job::new(closure).plan(context, &[&[2, 3], &[4]]), &[words, &[&place]].concat());
}

#[rustfmt::skip]
pub fn a_mistake_in_shapes_names_both_and_the_line() -> Outcome {
    let context = Context::primary(0)?;
    let mistakes: [Mistake; 14] = [
        located!(|a, b| a + b),
        located!(|a, b| (a / b).sin().sum(0)),
        located!(|a, b| a % b),
        located!(|mut a, b| { a += b; a }),
        located!(|a, b| a.hypot(b)),
        located!(|a, b| a.mul_add(a, b)),
        located!(|a, b| a.gt(0.0).select(b, 1.0)),
        located!(|a, b| (a.fft(0) * b.fft(0)).re()),
        located!(|a, b| (b * a.fft(0)).re()),
        located!(|a, b| Field::complex(a, b).abs()),
        located!(|a, b| concatenate(0, &[a, b])),
        located!(|a, b| stack(0, &[a, b])),
        located!(|a, b| repeat(3, a, |_| b)),
        located!(|a, b| a.scatter_add(0, arange(2), b, Boundary::Zero)),
    ];
    mistakes.into_iter().for_each(|it| assert_refused(&context, it, &["[2, 3]", "[4]"]));
    Ok(())
}

#[rustfmt::skip]
pub fn axes_and_lengths_that_do_not_fit_are_named() -> Outcome {
    let context = Context::primary(0)?;
    let mistakes: [(Mistake, &str); 17] = [
        (located!(|a, _| a.sum(2)), "axis 2 is out of range for the shape [2, 3]"),
        (located!(|a, _| a.flip([1, -1])), "[1, 1]"),
        (located!(|a, _| a.at(0, -3)), "the index -3"),
        (located!(|a, _| a.reshape([4, -1])), "[2, 3] cannot be reshaped to [4, -1]"),
        (located!(|a, _| a.permute(0)), "every axis"),
        (located!(|a, _| a.unstack::<2>(1)[0]), "2 elements"),
        (located!(|a, _| a.frames(1, 4, 1)), "a frame of 4"),
        (located!(|a, _| a.overlap_add(1, 1)), "no axis for the places"),
        (located!(|a, _| a.slice(0, ..0).amax(0)), "no elements"),
        (located!(|a, _| a.slice(0, ..0).pad(0, 1, 1, Boundary::Wrap)), "`Boundary::Wrap`"),
        (located!(|a, _| a.rfft((1, 0)).re()), "no points"),
        (located!(|a, _| a.dct(1, 5)), "the type is 5"),
        (located!(|a, _| a.convolve(Vec::<usize>::new(), a, Mode::Full)), "1 to 3 axes"),
        (located!(|a, _| a.fft(1).irfft(1)), "even or odd"),
        (located!(|_, b| (b.rfft(0) * b.rfft((0, 5))).irfft(0)), "even or odd"),
        (located!(|_, b| repeat(1, b.rfft(0), |_| b.rfft((0, 5))).irfft(0)), "even or odd"),
        (located!(|_, _| constant(&[1.0; 3], [2, 2])), "3 values"),
    ];
    mistakes.into_iter().for_each(|(it, words)| assert_refused(&context, it, &[words]));
    Ok(())
}

pub fn values_stay_in_their_loops_and_closures() -> Outcome {
    static LEAKED: Mutex<Option<Real>> = Mutex::new(None);
    let stream = Context::primary(0)?.new_stream()?;
    let data = stream.upload(&[1.0, 2.0])?;
    let leaky = Job::new(|x: Real| *LEAKED.lock().unwrap().insert(x + 1.0));
    assert_eq!(stream.download(&leaky.call(&stream, &data)?)?, [2.0, 3.0]);
    let uses: [fn(Real, Real) -> Real; 4] = [
        |_, leaked| leaked,
        |x, leaked| x + leaked,
        |_, leaked| leaked.flip(0),
        |x, leaked| repeat(2, x, |x| x * leaked),
    ];
    for used in uses {
        let of_another_job = Job::new(move |x: Real| used(x, LEAKED.lock().unwrap().unwrap()));
        invalid(of_another_job.call(&stream, &data), &["made outside it"]);
        let of_a_loop = Job::new(move |x: Real| {
            let mut leaked = x;
            let last = repeat(2, x, |x| {
                leaked = x * 2.0;
                leaked
            });
            used(last, leaked)
        });
        invalid(of_a_loop.call(&stream, &data), &["body of a `repeat`"]);
    }
    let maps: [fn(Real) -> Real; 4] =
        [|x| x.sum(0), |x| x.fft(0).re(), |x| x + zeros::<f64>(2), |x| repeat(2, x, |x| x)];
    for map in maps {
        invalid(Map::new(map).run(&stream, &data, &mut stream.zeros(2)?), &["`Job`", file!()]);
    }
    Ok(())
}

pub fn a_job_that_is_too_large_says_so() -> Outcome {
    fn nested(x: Real, depth: usize) -> Real {
        if depth == 0 { x * x } else { repeat(2, x, |x| nested(x, depth - 1)) }
    }
    let context = Context::primary(0)?;
    let long = Job::new(|x: Real| (0..100_001).fold(x, |x, _| -x));
    invalid(long.plan(&context, &[&[4]]), &["100000 operations", "`repeat`"]);
    Job::new(|x: Real| nested(x, 8)).plan(&context, &[&[4]])?;
    invalid(Job::new(|x: Real| nested(x, 9)).plan(&context, &[&[4]]), &["8 deep"]);
    Ok(())
}

pub fn wrong_operands_are_refused_and_leave_the_job_usable() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let job = Job::new(|x: Real, y: Real| ((x + y).sum(0), x.argmax(..)));
    let x = Array::upload(&stream, &[1.0, 2.0, 3.0, 6.0, 5.0, 4.0], &[2, 3])?;
    let (mut sums, mut place) = (stream.zeros::<f64>(3)?, stream.zeros::<i64>(1)?);
    let (mut column, mut longer) = (Array::zeros(&stream, &[3, 1])?, stream.zeros::<f64>(4)?);
    invalid(job.run(&stream, (&x, 1.0), (&mut column, &mut place)), &["[3, 1]", "[3]"]);
    invalid(job.run(&stream, (&x, 1.0), (&mut longer, &mut place)), &["4 elements", "[3]"]);
    invalid(job.call(&stream, (&x, &longer)), &["[2, 3]", "[4]"]);
    invalid(job.call(&stream, (&x, InPlace(0))), &["`InPlace(0)`"]);
    invalid(job.run(&stream, (&x, InPlace(1)), (&mut sums, &mut place)), &["`InPlace(1)`"]);
    invalid(job.run(&stream, (&x, InPlace(2)), (&mut sums, &mut place)), &["`InPlace(2)`"]);
    invalid(job.run(&stream, (InPlace(0), 1.0), (&mut sums, &mut place)), &["[3]", "[]"]);
    invalid(job.plan(stream.context(), &[&[2, 3]]), &["1 shapes", "2 arguments"]);
    invalid(
        job.plan(stream.context(), &[&[3, 2], &[]])?.call(&stream, (&x, 1.0)),
        &["[2, 3]", "[3, 2]"],
    );
    for expected in [[7.0; 3], [21.0; 3]] {
        job.run(&stream, (&x, InPlace(0)), (&mut sums, &mut place))?;
        assert_eq!((stream.download(&sums)?, stream.download(&place)?), (expected.into(), vec![3]));
    }
    Ok(())
}

/// What fails elsewhere must not come back into the job as its operand, which has another type or value.
pub fn work_on_another_thread_or_in_a_map_is_refused() -> Outcome {
    fn elsewhere<T: Send>(work: impl FnOnce() -> T + Send) -> T {
        std::thread::scope(|scope| scope.spawn(work).join().unwrap())
    }
    let context = Context::primary(0)?;
    let closures: [fn(Real) -> Real; 4] = [
        |x| elsewhere(|| x.flip(0)),
        |x| elsewhere(|| x.unstack::<1>(0)[0]),
        |x| elsewhere(|| Field::complex(x, x.sum(0))).abs(),
        |x| {
            let mut leaked = x;
            Map::new(|y: Real| {
                leaked = x.cast::<u8>().cast();
                y
            });
            leaked
        },
    ];
    for closure in closures {
        invalid(Job::new(closure).plan(&context, &[&[4]]), &["made outside it"]);
    }
    Ok(())
}

pub fn a_closure_that_changes_or_swallows_a_panic_is_refused() -> Outcome {
    static LEN: AtomicUsize = AtomicUsize::new(4);
    let stream = Context::primary(0)?.new_stream()?;
    let growing = Job::new(|x: Real| x.sum(..).broadcast_to(LEN.fetch_add(1000, Relaxed)));
    let plan = growing.plan(stream.context(), &[&[4]])?;
    let (x, mut out) = (Array::upload(&stream, &[1.0; 4], &[4])?, stream.zeros(4)?);
    invalid(plan.run(&stream, x.view().flip(0)?, &mut out), &["[1004]", "[4]"]);
    plan.run(&stream, &x, &mut out)?;
    assert_eq!(stream.download(&out)?, [4.0; 4]);

    let stumbling = Job::new(|x: Real| {
        repeat(2, x, |x| {
            let _ = std::panic::catch_unwind(|| {
                repeat(2, x, |_| std::panic::resume_unwind(Box::new(())))
            });
            x + 1.0
        })
    });
    invalid(stumbling.call(&stream, &x), &["`repeat` had panicked"]);
    Ok(())
}

pub fn a_scatter_of_too_many_values_is_refused() -> Outcome {
    let count =
        Job::new(|x: Expr<i64>| x.scatter_add(0, arange((1 << 45) + 1), 1i64, Boundary::Edge));
    invalid(count.plan(&Context::primary(0)?, &[&[1]]), &["too large"]);
    Ok(())
}

/// Each works or is refused, with no panic and no large allocation on the host.
pub fn huge_numbers_give_a_result_or_an_error() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    allocations::refuse_above(256 << 20);
    let data = Array::upload(&stream, &[1.0; 6], &[2, 3])?;
    let cases: [fn(Real, usize) -> Real; 22] = [
        |x, n| x.pad(1, n, 0, Boundary::Zero),
        |x, n| x.pad(.., n, n, Boundary::Reflect),
        |x, n| x.pad(1, n, 1, Boundary::Wrap).slice(1, -3..),
        |x, n| x.pad(1, n, 1, Boundary::Reflect).slice(1, ..3),
        |x, n| x.pad(1, n, 0, Boundary::Zero).step_by(1, n).fft(1).re(),
        |x, n| x.step_by(1, n),
        |x, n| x.roll(.., n as isize),
        |x, n| x.frames(1, 2, n),
        |x, n| x.frames(1, n, 1),
        |x, n| x.overlap_add(0, n),
        |x, n| x.slice(0, ..1).overlap_add(0, n),
        |x, n| x.broadcast_to([n, 2, 3]).sin(),
        |x, n| x.slice(0, ..0).reshape([n, 0, n]).sum(1),
        |x, n| x.broadcast_to([n, 2, 3]).insert_axis(0) + zeros::<f64>([n, 1, 1, 1]),
        |x, n| x.broadcast_to([n, 2, 3]).fft(2).re(),
        |x, n| x.broadcast_to([n, 2, 3]).convolve(0, x.insert_axis(0), Mode::Full),
        |x, n| x.fft((1, n)).re(),
        |x, n| x.rfft((.., [n, n])).irfft(..),
        |x, n| x.dst((1, n), 1),
        |x, n| x.take(1, arange(n), Boundary::Wrap),
        |_, n| fftfreq::<f64>(n, 1.0) + normal::<f64>(1, n),
        |x, n| repeat(n, x, |x| x),
    ];
    let mut failures = Vec::new();
    for (number, case) in cases.into_iter().enumerate() {
        for n in
            [1 << 40, (1 << 45) + 1, 1 << 58, 1 << 61, isize::MAX as usize, 1 << 63, usize::MAX]
        {
            for fusion in [Fusion::Auto, Fusion::Off] {
                let job = Job::new(move |x: Real| case(x, n)).fusion(fusion);
                let call = std::panic::AssertUnwindSafe(|| job.call(&stream, &data));
                match std::panic::catch_unwind(call)
                    .map(|it| it.map_err(|error| (error.kind(), error)))
                {
                    Ok(Ok(result)) if result.len() <= 12 => {}
                    Ok(Err((
                        ErrorKind::InvalidArgument
                        | ErrorKind::OutOfMemory
                        | ErrorKind::Unsupported,
                        _,
                    ))) => {}
                    other => {
                        failures.push(format!("case {number} with {n} under {fusion:?}: {other:?}"))
                    }
                }
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
    Ok(())
}
