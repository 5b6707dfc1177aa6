//! Bad input gets an error that names its cause.

use crate::support::{noise, refused};
use candle_core::op::BackpropOp;
use candle_core::{DType, Device, Result, Tensor, Var};
use cuguard::expr::Expr;
use cuguard::job::Job;
use cuguard_candle::{Frames, LogMel, Operation, Spectral};

pub fn a_tensor_on_the_cpu_is_refused() -> Result<()> {
    let x = noise(1, (4, 8, 2), &Device::Cpu)?;
    refused(x.fft(-1), &["fft", "Cpu", "CUDA device", "to_device"]);
    refused(x.long_conv(&x), &["long_conv", "Cpu"]);
    refused(Operation::new(Job::new(|x: Expr<f32>| -x)).call::<1>(&[&x]), &["argument 0", "Cpu"]);
    Ok(())
}

pub fn mistakes_are_named() -> Result<()> {
    let device = Device::new_cuda(0)?;
    let (x, z) = (noise(1, (3, 10), &device)?, noise(2, (3, 6, 2), &device)?);
    refused(x.fft(-1), &["fft", "length 2", "[3, 10]"]);
    refused(x.rfft(2), &["rfft", "axis 2", "[3, 10]"]);
    refused(x.rfft((-1, 0)), &["no points"]);
    refused(z.irfft(-1), &["irfft", "give the lengths"]);
    refused(x.dct(-1, 5), &["dct", "5"]);
    refused(Tensor::zeros(8, DType::U32, &device)?.rfft(0), &["rfft", "U32", "to_dtype"]);
    refused(x.stft(&Frames::new(&[1.0; 4], 0)), &["stft", "hop"]);
    refused(x.stft(&Frames::new(&[1.0; 64], 4)), &["too short"]);
    refused(x.istft(&Frames::new(&[1.0; 4], 2), 8), &["istft", "[3, 10]"]);
    refused(z.istft(&Frames::new(&[1.0; 8], 2), 8), &["istft", "shape"]);
    refused(x.log_mel(&LogMel::new(Frames::new(&[1.0; 4], 2), 8000.0, 0)), &["log_mel", "bands"]);
    refused(x.long_conv(&noise(1, (2, 4), &device)?), &["long_conv", "broadcast"]);
    refused(x.long_conv(&Tensor::zeros(4, DType::F64, &device)?), &["argument 1", "F64", "F32"]);
    refused(x.long_conv(&noise(1, 4, &Device::Cpu)?), &["argument 1", "Cpu"]);
    refused(x.long_conv(&noise(1, 4, &Device::new_cuda(0)?)?), &["argument 1", "another `Device`"]);

    let scalar = noise(1, (), &device)?;
    refused(scalar.long_conv(&x), &["long_conv", "axis"]);
    refused(scalar.stft(&Frames::new(&[1.0; 4], 2)), &["stft", "axes"]);
    refused(scalar.whisper_features(80), &["whisper_features", "axes"]);

    let (add, line) = (Operation::new(Job::new(|a: Expr<f32>, b: Expr<f32>| a + b)), line!());
    refused(add.call::<1>(&[&x]), &["1 tensors", "2 arguments"]);
    refused(add.call::<2>(&[&x, &x]), &["1 results", "2 are"]);
    refused(add.call::<1>(&[&x, &z]), &["[3, 10]", "[3, 6, 2]", &format!("mistakes.rs:{line}")]);
    Ok(())
}

pub fn a_nan_spoils_no_earlier_output_of_a_long_convolution() -> Result<()> {
    let device = Device::new_cuda(0)?;
    let mut signal = [1f32; 600];
    signal[400] = f32::NAN;
    let kernel = Tensor::ones(600, DType::F32, &device)?;
    let sums = Tensor::new(&signal, &device)?.long_conv(&kernel)?.to_vec1::<f32>()?;
    assert!((0..400).all(|at| (sums[at] - (at + 1) as f32).abs() < 1e-3), "{sums:?}");
    assert!(sums[400..].iter().all(|it| it.is_nan()));
    Ok(())
}

pub fn a_layout_beyond_its_storage_is_refused() -> Result<()> {
    let small = noise(1, 8, &Device::new_cuda(0)?)?;
    let (storage, layout) = small.storage_and_layout();
    let false_shape =
        Tensor::from_storage(storage.try_clone(layout)?, (5, 2), BackpropOp::none(), false);
    refused(false_shape.rfft(0), &["reaches beyond"]);
    refused(false_shape.fft(0), &["reaches beyond"]);
    refused(false_shape.narrow(0, 4, 1)?.fft(0), &["reaches beyond"]);
    Ok(())
}

pub fn a_second_derivative_is_refused() -> Result<()> {
    let x = Var::from_tensor(&noise(1, 8, &Device::new_cuda(0)?)?)?;
    let [energy] = Operation::new(Job::new(|x: Expr<f32>| x.powi(4).sum(..))).call(&[&x])?;
    let gradients = energy.backward()?;
    let slope = gradients.get(&x).expect("it has a gradient");
    refused(slope.sum_all()?.backward(), &["cannot differentiate the gradient", "detach"]);
    Ok(())
}
