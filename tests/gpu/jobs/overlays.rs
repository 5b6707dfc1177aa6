//! Passes that write where their operands lie.

use super::Field;
use super::sums::assert_forms_agree;
use crate::support::reference::{C64, assert_close, random};
use crate::support::transforms::GENERATED;
use crate::support::*;
use cuguard::expr::{Array, InPlace};
use cuguard::fft::Fusion;
use cuguard::job::*;
use cuguard::*;
use fastrand::Rng;

/// A line that takes several passes goes through its output, which a view may have put in another order.
pub fn a_view_of_a_long_filter_overwrites_nothing_unread() -> Outcome {
    const SHAPE: [usize; 2] = [2, 16384];
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(1));
    let closures: [fn(Field) -> Field; 6] = [
        |z| z.fft(1).ifft(1).flip(1),
        |z| z.fft(..).ifft(1).flip(1),
        |z| z.fft(..).ifft(1).roll(1, 5000),
        |z| z.fft(..).fft(1).flip(1),
        |z| z.fft(..).ifft(1).flip(0),
        |z| repeat(2, z, |w| (w.fft(1) * z).ifft(1).flip(1)),
    ];
    let values = random::<f64>(rng, SHAPE.iter().product(), true);
    for (case, closure) in closures.into_iter().enumerate() {
        let (job, mut data) = (Job::new(closure), Array::<C64>::upload(&stream, &values, &SHAPE)?);
        let expected = stream.download(&job.clone().fusion(Fusion::Off).call(&stream, &data)?)?;
        assert_close(&stream.download(&job.call(&stream, &data)?)?, &expected, 1e-13, case);
        job.run(&stream, InPlace(0), &mut data)?;
        assert_close(&stream.download(&data)?, &expected, 1e-13, ("in place", case));
    }
    Ok(())
}

/// Each axis is padded by its own pass, and the last array is the only one that takes memory.
pub fn padded_transforms_grow_in_place() -> Outcome {
    fn padded(z: Field) -> Field {
        (0..3)
            .fold(z, |it, axis| it.pad(axis, 1, it.len_along(axis), Boundary::Zero).fft(axis))
            .cumsum(0)
    }
    for shape in [[12, 40, 62], [2, 3, 12000], [3, 12000, 2], [12000, 2, 2], [2, 2, 2049]] {
        assert_forms_agree(padded, &shape, 0)?;
    }
    let bytes = Job::new(padded).temporary_bytes(&Context::primary(0)?, &[&[127, 127, 127]])?;
    assert!(bytes < 256 * 256 * 256 * 17, "{bytes}");
    Ok(())
}

/// In place, the result's memory holds an argument until the last pass.
pub fn padded_transforms_grow_in_a_vacant_result() -> Outcome {
    const SHAPE: [usize; 2] = [64, 100];
    let (stream, rng) = (Context::primary(0)?.new_stream()?, &mut Rng::with_seed(3));
    let job = Job::new(|z: Field, gain: Field| z.fft((0, 64)).fft((1, 100)) * gain);
    let job = job.fusion(GENERATED);
    assert_eq!(job.temporary_bytes(stream.context(), &[&[30, 40], &SHAPE])?, 0);
    let z = Array::upload(&stream, &random::<f64>(rng, 30 * 40, true), &[30, 40])?;
    let mut gain = Array::upload(&stream, &random::<f64>(rng, 64 * 100, true), &SHAPE)?;
    let expected = stream.download(&job.clone().fusion(Fusion::Off).call(&stream, (&z, &gain))?)?;
    assert_close(&stream.download(&job.call(&stream, (&z, &gain))?)?, &expected, 1e-13, "apart");
    job.run(&stream, (&z, InPlace(0)), &mut gain)?;
    assert_close(&stream.download(&gain)?, &expected, 1e-13, "in place");
    Ok(())
}

/// Neither a line that comes from another's place, nor one that goes through its result in narrower elements, may be
/// written over its operand too soon.
pub fn nested_arrays_overwrite_nothing_unread() -> Outcome {
    let flipped = |z: Field| z.fft(0).flip(0).fft((1, 512)).cumsum(0);
    assert_forms_agree(flipped, &[300, 256], 0)?;

    let (stream, shape) = (Context::primary(0)?.new_stream()?, [2, 32_768]);
    let values = random::<f64>(&mut Rng::with_seed(2), shape.iter().product(), true);
    let narrowed =
        Job::new(|z: Field| z.fft(0).cast::<Complex<f32>>().fft(1).ifft(1).ifft(0).cast::<C64>());
    let found = narrowed.call(&stream, &Array::<C64>::upload(&stream, &values, &shape)?)?;
    assert_close(&stream.download(&found)?, &values, 1e-6, shape);
    Ok(())
}

/// It is read through a cache that does not follow the kernel's own writes.
pub fn a_gain_for_each_line_keeps_memory_of_its_own() -> Outcome {
    let job = Job::new(|x: Field, gains: Field| (x * gains.fft(0)).fft(-1).cumsum(0));
    let bytes = job.temporary_bytes(&Context::primary(0)?, &[&[8, 1024], &[8, 1]])?;
    assert!(bytes > 8 * 1024 * size_of::<C64>(), "{bytes}");
    Ok(())
}
