//! Each line's own indices, and the axes that a reduction drops.

use crate::support::transforms::GENERATED;
use crate::support::*;
use cuguard::expr::{Array, Expr};
use cuguard::job::*;
use cuguard::*;

pub fn each_line_takes_its_own_indices() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let x = Array::upload(&stream, &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], &[1, 3, 2])?;
    let index = Array::upload(&stream, &[2, 0, -1, 3, 1, i32::MIN, 1, 1], &[2, 2, 2])?;
    for (boundary, expected) in [
        (Boundary::Zero, [5.0, 2.0, 0.0, 0.0, 3.0, 0.0, 3.0, 4.0]),
        (Boundary::Edge, [5.0, 2.0, 1.0, 6.0, 3.0, 2.0, 3.0, 4.0]),
        (Boundary::Wrap, [5.0, 2.0, 5.0, 2.0, 3.0, 4.0, 3.0, 4.0]),
    ] {
        let job =
            Job::new(move |x: Expr<f32>, index: Expr<i32>| x.take_along_axis(1, index, boundary));
        assert_eq!(stream.download(&job.call(&stream, (&x, &index))?)?, expected);
        let counts = job.vjp(|(x, _)| x).call(&stream, ((&x, &index), 1.0))?;
        let count =
            |value: u8| expected.iter().filter(|&&it| it == f32::from(value)).count() as f32;
        assert_eq!(stream.download(&counts)?, [1, 2, 3, 4, 5, 6].map(count));
    }
    let job =
        Job::new(|x: Expr<f32>, index: Expr<i32>| x.take_along_axis(1, index, Boundary::Edge));
    let one = Array::upload(&stream, &[2, 1], &[1, 2, 1])?;
    assert_eq!(stream.download(&job.call(&stream, (&x, &one))?)?, [5.0, 6.0, 3.0, 4.0]);
    invalid(job.plan(stream.context(), &[&[4, 3], &[4]]), &["[4]", "[4, 3]", "`insert_axis`"]);
    invalid(job.plan(stream.context(), &[&[4, 3], &[5, 3]]), &["[5, 3]", "broadcast"]);
    invalid(job.plan(stream.context(), &[&[4, 0], &[4, 1]]), &["no element"]);
    Ok(())
}

/// One load takes both parts only where they are aligned together.
pub fn complex_numbers_are_taken_from_any_address() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (parts, index) =
        (stream.upload(&[0.0f32, 1.0, 2.0, 3.0, 4.0])?, stream.upload(&[1, 2, 0])?);
    let job = Job::new(|z: Expr<Complex<f32>>, at: Expr<i32>| z.take(0, at, Boundary::Zero));
    for first in [0u8, 1] {
        let z = parts.slice(usize::from(first)..usize::from(first) + 4)?.cast::<Complex<f32>>()?;
        let from = |re: u8| Complex::new(f32::from(first + re), f32::from(first + re + 1));
        assert_eq!(
            stream.download(&job.call(&stream, (z, &index))?)?,
            [from(2), Complex::ZERO, from(0)]
        );
    }
    Ok(())
}

/// A thread of a pass holds elements from all over its line.
pub fn the_first_of_equal_peaks_wins_in_a_pass() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    // In a large batch, a thread has several butterflies.
    for [rows, len] in [[24, 60], [24, 1009], [24, 30_000], [6000, 640], [1000, 4000]] {
        let job = Job::new(move |x: Expr<f32>| {
            let (places, firsts) =
                (arange(len / 2 + 1), arange(rows).insert_axis(1) * 7 % (len as i64 / 2));
            let heights = places.ge(firsts).select::<f32>(1.0, f32::NEG_INFINITY) + x.rfft(1).re();
            (heights.max_with_index(1).1, (heights - f32::INFINITY).argmax(1))
        });
        let zeros = Array::upload(&stream, &vec![0.0f32; rows * len], &[rows, len])?;
        let (peaks, of_none) = job.fusion(GENERATED).call(&stream, &zeros)?;
        let expected = Vec::from_iter((0..rows).map(|row| (row * 7 % (len / 2)) as i64));
        assert_eq!(
            [stream.download(&peaks)?, stream.download(&of_none)?],
            [expected, vec![0; rows]],
            "{len}"
        );
    }
    Ok(())
}

pub fn several_axes_are_inserted_at_once() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let centred = Job::new(|x: Expr<f32>| x - x.mean([-1, 0]).insert_axis([-1, 0]));
    let x = Array::upload(&stream, &[1.0f32, 3.0, 10.0, 30.0, 5.0, 7.0, 50.0, 70.0], &[2, 2, 2])?;
    assert_eq!(
        stream.download(&centred.call(&stream, &x)?)?,
        [-3.0, -1.0, -30.0, -10.0, 1.0, 3.0, 10.0, 30.0]
    );
    invalid(
        Job::new(|x: Expr<f32>| x.insert_axis([2, -1])).plan(stream.context(), &[&[4]]),
        &["[2, -1]", "twice"],
    );
    Ok(())
}
