//! Each line's own indices, and the axes that a reduction drops.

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
