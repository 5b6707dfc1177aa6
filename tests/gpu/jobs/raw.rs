//! Calls on memory that another library allocates and orders.

use crate::support::*;
use cuguard::expr::Expr;
use cuguard::job::{Job, RawArray};
use cuguard::{Complex, Context, Error};

pub fn a_raw_call_takes_any_strides_and_asks_for_each_result() -> Outcome {
    // A thread that has used its default stream keeps the context until it ends.
    on_its_own_thread(call_on_each_kind_of_stream)
}

fn call_on_each_kind_of_stream() -> Outcome {
    let context = Context::primary(0)?;
    let job = Job::new(|z: Expr<Complex<f32>>, gain: Expr<f32>| {
        ((z * gain).fft(1).re(), z.im().argmax(..), z.slice(0, ..0))
    });
    for stream in [&context.new_stream()?, &context.per_thread_stream()] {
        let numbers = stream.upload(&Vec::from_iter((0..9).map(|it| it as f32)))?;
        let (mut spectra, mut peak) = (stream.zeros::<f32>(4)?, stream.zeros::<i64>(1)?);
        let mut shapes = Vec::new();
        stream.with_pointers(
            (&numbers, &mut spectra, &mut peak),
            |(numbers, spectra, peak)| {
                // The transpose of [[1 + 2i, 3 + 4i], [5 + 6i, 7 + 8i]], which is aligned only as its parts are.
                let z = RawArray::new(numbers as u64 + 4, 4, &[2, 2], &[1, 2])?;
                let gain = RawArray::new(numbers as u64 + 8, 1, &[], &[])?;
                let allocate = |shape: &[usize]| {
                    shapes.push(shape.to_vec());
                    Ok::<_, Error>([spectra as u64, peak as u64, 1][shapes.len() - 1])
                };
                // SAFETY: the arrays have the job's types and the results' sizes, and are lent to this stream.
                unsafe { job.call_raw(stream, &[z, gain], allocate) }
            },
        )??;
        assert_eq!(shapes, [vec![2, 2], vec![], vec![0, 2]]);
        assert_eq!(stream.download(&spectra)?, [12.0, -8.0, 20.0, -8.0]);
        assert_eq!(stream.download(&peak)?, [3]);
    }
    Ok(())
}

pub fn a_raw_call_refuses_what_does_not_fit() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (job, data) = (Job::new(|x: Expr<f32>| x.sum(0)), stream.zeros::<f32>(8)?);
    let at = |offset: u64, shape: &[usize]| {
        RawArray::new(data.as_raw() + offset, 4, shape, &vec![1; shape.len()])
    };
    invalid(at(0, &[5]), &["[5]", "beyond"]);
    invalid(RawArray::new(0, 4, &[2, 2], &[1]), &["1 strides"]);

    // SAFETY: each of these calls is refused before it enqueues anything.
    let call = |arguments: &[RawArray], result: u64| unsafe {
        job.call_raw(&stream, arguments, |_| Ok::<_, Error>(data.as_raw() + result))
    };
    invalid(call(&[], 16), &["0 arrays", "1 arguments"]);
    invalid(call(&[at(2, &[3])?], 16), &["argument 0", "4-byte alignment"]);
    invalid(call(&[at(0, &[4])?], 20), &["result 0", "8-byte alignment"]);
    invalid(call(&[at(0, &[])?], 16), &["axis 0", "raw.rs"]);

    let no_room = |_: &[usize]| Err::<u64, Box<dyn std::error::Error>>("no room".into());
    // SAFETY: as above.
    let refusal = unsafe { job.call_raw(&stream, &[at(0, &[4])?], no_room) };
    assert_eq!(refusal.unwrap_err().to_string(), "no room");
    Ok(())
}
