//! Arguments and outputs whose rows are shorter than the job takes them to be.

use super::{Field, Real};
use crate::support::reference::{C64, assert_close, random};
use crate::support::*;
use cuguard::expr::{Array, Expr, InPlace, Map, View, ViewMut};
use cuguard::fft::Fusion;
use cuguard::job::*;
use cuguard::*;
use fastrand::Rng;

const ROWS: usize = 3;
const PADDED: usize = 48;
const GUARD: C64 = C64::new(7e77, -7e77);

pub fn padded_rows_give_what_real_zeros_do() -> Outcome {
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, Rng::with_seed(5));
    let closures: [fn(Field) -> Field; 5] = [
        |z| z.flip(..).roll(1, 30) + 1.0,
        |z| (z.fft(..) * 0.5).conj().ifft(..),
        |z| z - z.sum(1).insert_axis(1),
        |z| repeat(2, z, |z| z.fft(1).fft(1) * 0.01),
        // Overlap-save, whose last pass writes the output through a slice and a reshape.
        |z| {
            let tiles = z.pad(1, 4, 0, Boundary::Zero).frames(1, 16, 12);
            tiles.fft(2).conj().ifft(2).slice(2, 4..).reshape([ROWS, PADDED])
        },
    ];
    for job in
        closures.map(Job::new).into_iter().flat_map(|it| [it.clone(), it.fusion(Fusion::Off)])
    {
        let mut loads = None;
        for len in [PADDED, 0, 1, 29] {
            let values = random::<f64>(&mut rng, ROWS * len, true);
            let at = |place: usize| {
                (place % PADDED < len).then(|| values[place / PADDED * len + place % PADDED])
            };
            let zeros = Vec::from_iter((0..ROWS * PADDED).map(|it| at(it).unwrap_or_default()));
            let whole = job.call(&stream, &Array::upload(&stream, &zeros, &[ROWS, PADDED])?)?;
            let whole = stream.download(&whole)?;
            let expected = Vec::from_iter(whole.chunks(PADDED).flat_map(|row| row[..len].to_vec()));

            let guarded = [&[GUARD; PADDED][..], &values, &[GUARD; PADDED]].concat();
            let (input, inner) = (stream.upload(&guarded)?, PADDED..PADDED + values.len());
            for is_in_place in [false, true] {
                let mut output = stream.upload(&guarded)?;
                let from =
                    View::new(input.slice(inner.clone())?, &[ROWS, len])?.padded_to(PADDED)?;
                let to = ViewMut::new(output.slice_mut(inner.clone())?, &[ROWS, len])?
                    .padded_to(PADDED)?;
                if is_in_place {
                    job.run(&stream, InPlace(0), to)
                } else {
                    job.run(&stream, from, to)
                }?;
                let mut output = stream.download(&output)?;
                let actual = Vec::from_iter(output.drain(inner.clone()));
                assert_eq!(output, [GUARD; 2 * PADDED]);
                if len > 0 {
                    assert_close(&actual, &expected, 1e-13, len);
                }
            }
            let now = simulator().map(|it| it.call_count("cuModule"));
            assert_eq!(*loads.get_or_insert(now), now, "a new length loaded a kernel");
        }
    }
    Ok(())
}

/// The threads beyond the last element have positions that wrap round, and must not load what others write there.
pub fn spare_threads_read_nothing_of_a_padded_view() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    for shape in [&[1, 998][..], &[1, 5, 198], &[1]] {
        let mut array = Array::<f64>::zeros(&stream, shape)?;
        let job = Job::new(|x: Real| x + 1.0);
        job.run(
            &stream,
            InPlace(0),
            array.view_mut().padded_to(shape[shape.len() - 1].next_multiple_of(4))?,
        )?;
        assert!(stream.download(&array)?.iter().all(|&it| it == 1.0), "{shape:?}");
    }
    Ok(())
}

/// A transform pads its lines. The index of a place in that padding lies in the next line, which another block writes.
pub fn the_padding_of_a_line_loads_nothing_by_index() -> Outcome {
    const LINES: usize = 70;
    let stream = Context::primary(0)?.new_stream()?;
    let values = Vec::from_iter((0..LINES * 100).map(|it| (it % 251) as f32 + 1.0));
    // The longer closure is evaluated in rounds.
    for (steps, len) in [(0, 256), (10, 16384)] {
        let job = Job::new(move |x: Expr<f32>| {
            let stored = x.rfft(0).irfft(0);
            let turned = stored.reshape([LINES, 10, 10]).permute([0, 2, 1]).reshape([LINES, 100]);
            let same = (0..steps).fold(turned, |x, _| x * x / x);
            same.rfft((1, len)).irfft(1).slice(1, ..100)
        });
        let found = job.call(&stream, &Array::upload(&stream, &values, &[LINES, 100])?)?;
        for (at, found) in stream.download(&found)?.into_iter().enumerate() {
            let expected = values[at - at % 100 + at % 10 * 10 + at % 100 / 10];
            assert!((found - expected).abs() < 1e-3, "{found} for {expected} at {at}");
        }
    }
    Ok(())
}

pub fn only_a_dense_view_is_padded_and_only_for_a_job() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (array, mut output) = (Array::<f64>::zeros(&stream, &[2, 3])?, stream.zeros(6)?);
    let invalid = ErrorKind::InvalidArgument;
    refused(array.view().padded_to(2), invalid, &["[2, 3]", "at most 2"]);
    refused(array.view().flip(1)?.padded_to(4), invalid, &["dense", "[3, -1]"]);
    refused(array.view().at(0, 0)?.at(0, 0)?.padded_to(4), invalid, &["no last axis"]);
    refused(array.view().padded_to(usize::MAX), invalid, &[]);
    let outcome = Map::new(|x: Real| x).run(&stream, array.view().padded_to(3)?, &mut output);
    refused(outcome, invalid, &["argument 0", "`Job`"]);
    let (job, to) = (Job::new(|x: Real| x), ViewMut::new(&mut output, &[2, 3])?.padded_to(5)?);
    refused(job.run(&stream, array.view().padded_to(4)?, to), invalid, &["[2, 5]", "[2, 4]"]);
    Ok(())
}
