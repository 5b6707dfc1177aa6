//! Users' own jobs, against the same work in candle's operations.

use crate::support::{assert_close, noise, values};
use candle_core::{D, Device, Result, Tensor, Var};
use cuguard::Complex;
use cuguard::expr::Expr;
use cuguard::job::{Boundary, Job};
use cuguard_candle::{Operation, Spectral};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

type Real = Expr<f32>;

fn gradient(result: &Tensor, of: &Tensor) -> Result<Tensor> {
    Ok(result.backward()?.remove(of).expect("it has a gradient"))
}

pub fn many_arguments_and_results_have_gradients() -> Result<()> {
    let device = Device::new_cuda(0)?;
    let job = Job::new(|[a, b, c]: [Real; 3], (d, e): (Real, Real), f: Real, g: Real| {
        (a * b + c * d, [e * f * g * a, b - g], a.argmax(..))
    });
    let operation = Operation::new(job);
    // Each bit says whether an argument is a variable.
    for variables in [0b111_1111, 0b101_1010, 0b010_0101, 0b100_0010, 0b000_1000] {
        let argument = |index: u64| {
            let tensor = noise(index, 9, &device)?;
            if variables >> index & 1 == 1 {
                Ok(Var::from_tensor(&tensor)?.into_inner())
            } else {
                Ok(tensor)
            }
        };
        let owned = (0..7).map(argument).collect::<Result<Vec<_>>>()?;
        let arguments @ [a, b, c, d, e, f, g] = std::array::from_fn(|index| &owned[index]);
        let [first, second, third, peak] = operation.call(&arguments)?;
        let ours = ((first * second)? + third.sqr()?)?;
        let theirs = ((((a * b)? + (c * d)?)? * (((e * f)? * g)? * a)?)? + (b - g)?.sqr()?)?;
        assert_close(&ours, &theirs, 1e-6)?;
        assert_eq!(values(&peak)?, values(&a.to_device(&Device::Cpu)?.argmax(0)?)?);
        for variable in arguments.into_iter().filter(|it| it.is_variable()) {
            assert_close(&gradient(&ours, variable)?, &gradient(&theirs, variable)?, 1e-5)?;
        }
    }
    Ok(())
}

pub fn an_unused_result_does_not_spoil_a_gradient() -> Result<()> {
    let x = Var::new(&[0f32, 4.0], &Device::new_cuda(0)?)?;
    let [_, tripled] = Operation::new(Job::new(|x: Real| (x.sqrt(), x * 3.0))).call(&[&x])?;
    assert_eq!(values(&gradient(&tripled, &x)?)?, [3.0, 3.0]);
    Ok(())
}

pub fn a_tensor_may_be_given_twice() -> Result<()> {
    let x = Var::new(&[1f32, 2.0, 3.0], &Device::new_cuda(0)?)?;
    let multiply = Operation::new(Job::new(|a: Real, b: Real| a * b));
    let [squares] = multiply.call(&[&x, &x])?;
    assert_eq!(values(&gradient(&squares, &x)?)?, [2.0, 4.0, 6.0]);
    let [neighbours] = multiply.call(&[&x.narrow(0, 0, 2)?, &x.narrow(0, 1, 2)?])?;
    assert_eq!(values(&neighbours)?, [2.0, 6.0]);
    Ok(())
}

pub fn integers_masks_and_scalars_are_arguments() -> Result<()> {
    let device = Device::new_cuda(0)?;
    let pick = Job::new(|x: Real, index: Expr<u32>, keep: Expr<bool>, gain: Real| {
        let picked = keep.select(x.take(0, index, Boundary::Edge) * gain, 0.0);
        (picked, picked.gt(5.0))
    });
    let (x, gain) = (Var::new(&[1f32, 2.0, 3.0], &device)?, Var::new(4f32, &device)?);
    let (index, keep) =
        (Tensor::new(&[2u32, 0, 9, 1], &device)?, Tensor::new(&[1u8, 1, 1, 0], &device)?);
    let [picked, is_large] = Operation::new(pick).call(&[&x, &index, &keep, &gain])?;
    assert_eq!(values(&picked)?, [12.0, 4.0, 12.0, 0.0]);
    assert_eq!(is_large.to_vec1::<u8>()?, [1, 0, 1, 0]);
    assert_eq!(values(&gradient(&picked, &x)?)?, [4.0, 0.0, 8.0]);
    assert_eq!(gradient(&picked, &gain)?.to_scalar::<f32>()?, 7.0);

    let level =
        Operation::new(Job::new(|z: Expr<Complex<i16>>| z.cast::<Complex<f32>>().norm_sqr()));
    let samples = Tensor::new(&[[3i16, 4], [-1, 2]], &device)?;
    assert_eq!(values(&level.call::<1>(&[&samples])?[0])?, [25.0, 5.0]);
    assert_eq!(values(&level.call::<1>(&[&samples.t()?])?[0])?, [10.0, 20.0]);
    Ok(())
}

pub fn empty_tensors_give_empty_results() -> Result<()> {
    let none = noise(1, (2, 10), &Device::new_cuda(0)?)?.narrow(0, 2, 0)?;
    let spectra = none.rfft(-1)?;
    assert_eq!((spectra.dims(), spectra.irfft((-1, 10))?.dims()), (&[0, 6, 2][..], &[0, 10][..]));
    Ok(())
}

pub fn a_broadcast_larger_than_the_gpu_is_not_copied() -> Result<()> {
    let row = noise(1, 1 << 16, &Device::new_cuda(0)?)?;
    let some_rows = Operation::new(Job::new(|x: Real| x.step_by(0, 1 << 22) * 2.0));
    let [rows] = some_rows.call(&[&row.broadcast_as((1 << 24, 1 << 16))?])?;
    assert_close(&rows, &(row * 2.0)?.broadcast_as((4, 1 << 16))?, 0.0)?;
    Ok(())
}

pub fn a_job_is_traced_once_for_each_layout() -> Result<()> {
    let traces = Arc::new(AtomicUsize::new(0));
    let counted = traces.clone();
    let operation = Operation::new(Job::new(move |x: Real| {
        counted.fetch_add(1, Ordering::Relaxed);
        x * x
    }));
    let step = || {
        let x = Var::from_tensor(&noise(1, 5, &Device::new_cuda(0)?)?)?;
        assert_close(&gradient(&operation.call::<1>(&[&x])?[0], &x)?, &x.affine(2.0, 0.0)?, 0.0)
    };
    step()?;
    let first = traces.load(Ordering::Relaxed);
    step()?;
    std::thread::scope(|scope| scope.spawn(step).join().expect("the thread finishes"))?;
    assert_eq!(traces.load(Ordering::Relaxed), first);
    Ok(())
}

pub fn transforms_outlive_their_place_in_the_cache() -> Result<()> {
    let x = Var::new(&[1f32, 2.0, 3.0], &Device::new_cuda(0)?)?;
    let total = x.rfft((0, 4))?.get(0)?.narrow(D::Minus1, 0, 1)?;
    // A refused transform takes a place too, and compiles nothing.
    assert!((10..200).all(|axis| x.rfft(axis).is_err()));
    assert_eq!((values(&total)?, values(&gradient(&total, &x)?)?), (vec![6.0], vec![1.0; 3]));
    Ok(())
}
