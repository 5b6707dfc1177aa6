//! Work that is still pending while candle frees memory, and while other threads and streams go on.

use crate::support::{assert_close, noise, values};
use candle_core::cuda::WrapErr;
use candle_core::op::BackpropOp;
use candle_core::{CudaStorage, Device, Result, Storage, Tensor, Var};
use cuguard::expr::Expr;
use cuguard::job::{Job, repeat};
use cuguard_candle::{Operation, Spectral};

const LEN: usize = 1 << 20;
const ROUNDS: usize = 500;

/// Gives `x * ROUNDS` for a level `x`, and keeps reading it long after the call has returned.
fn slow() -> Operation {
    Operation::new(Job::new(|x: Expr<f32>| repeat(ROUNDS - 1, x, |sum| sum.roll(0, 1) + x)))
}

fn assert_level(tensor: &[f64], level: usize) {
    assert!(tensor.iter().all(|&it| it == (level * ROUNDS) as f64), "not all come from {level}");
}

pub fn memory_may_be_dropped_and_reused_at_once() -> Result<()> {
    let slow = slow();
    for device in [Device::new_cuda(0)?, Device::new_cuda_with_stream(0)?] {
        let ones = Tensor::new(&[1f32], &device)?.broadcast_as(LEN)?;
        let result = |level: usize| {
            let [sum] = slow.call(&[&(&ones * level as f64)?])?;
            drop((&ones * f64::NAN)?);
            sum + 0.0
        };
        for (level, sum) in (1..).zip((1..6).map(result).collect::<Result<Vec<_>>>()?) {
            assert_level(&values(&sum)?, level);
        }
    }
    Ok(())
}

pub fn threads_share_a_device_and_a_graph() -> Result<()> {
    let sum = Operation::new(Job::new(|[a, b, c, d]: [Expr<f32>; 4]| a + b + c + d));
    for device in [Device::new_cuda(0)?, Device::new_cuda_with_stream(0)?] {
        let [a, b, c, d] = [1, 2, 3, 4].map(|seed| Var::from_tensor(&noise(seed, 100, &device)?));
        let (a, b, c, d) = (a?, b?, c?, d?);
        let [total] = sum.call(&[&a, &b, &c, &d])?;
        // As for candle's own operations, since each thread has a default stream of its own.
        device.synchronize()?;
        let work = |seed: u64| {
            for round in 0..20 {
                let x = noise(20 * seed + round, 100, &device)?;
                assert_close(&x.rfft(0)?.irfft((0, 100))?, &x, 1e-5)?;
                let gradients = (&total * &x)?.backward()?;
                assert_close(gradients.get(&d).expect("it has a gradient"), &x, 0.0)?;
            }
            device.synchronize()
        };
        std::thread::scope(|scope| {
            let threads = Vec::from_iter((0..4).map(|seed| scope.spawn(move || work(seed))));
            threads.into_iter().try_for_each(|it| it.join().expect("the thread finishes"))
        })?;
    }
    Ok(())
}

pub fn cudarcs_other_streams_are_ordered() -> Result<()> {
    let (device, slow) = (Device::new_cuda_with_stream(0)?, slow());
    let device = device.as_cuda_device()?;
    let other = device.cuda_stream().context().new_stream().w()?;
    // The first round compiles, which would hide a missing wait.
    for level in 1..4 {
        let source = other.clone_htod(&vec![level as f32; LEN]).w()?;
        let mut late = other.alloc_zeros::<f32>(LEN).w()?;
        (0..ROUNDS).try_for_each(|_| other.memset_zeros(&mut late)).w()?;
        other.memcpy_dtod(&source, &mut late).w()?;
        let storage = Storage::Cuda(CudaStorage::wrap_cuda_slice(late, device.clone()));
        let [sum] = slow.call(&[&Tensor::from_storage(storage, LEN, BackpropOp::none(), false)])?;
        let Storage::Cuda(storage) = &*sum.storage_and_layout().0 else {
            panic!("it is on the GPU")
        };
        let read = other.clone_dtoh(storage.as_cuda_slice::<f32>()?).w()?;
        assert_level(&Vec::from_iter(read.into_iter().map(f64::from)), level);
    }
    Ok(())
}
