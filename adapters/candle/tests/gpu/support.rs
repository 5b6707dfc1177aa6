//! What the tests share.

use candle_core::{DType, Device, Result, Shape, Tensor};
use std::fmt::Debug;

/// The same numbers from -1 to 1 for the same seed.
pub fn noise(seed: u64, shape: impl Into<Shape>, device: &Device) -> Result<Tensor> {
    let (shape, mut state) = (shape.into(), seed);
    let next = |_| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    Tensor::from_vec(Vec::from_iter((0..shape.elem_count()).map(next)), shape, device)
}

pub fn values(tensor: &Tensor) -> Result<Vec<f64>> {
    tensor.to_device(&Device::Cpu)?.to_dtype(DType::F64)?.flatten_all()?.to_vec1()
}

/// Compares by the relative L2 error, and returns that.
#[track_caller]
pub fn assert_close(actual: &Tensor, expected: &Tensor, tolerance: f64) -> Result<f64> {
    assert_eq!(actual.dims(), expected.dims());
    let (actual, expected) = (values(actual)?, values(expected)?);
    let wrong: f64 = actual.iter().zip(&expected).map(|(a, b)| (a - b).powi(2)).sum();
    let error = (wrong / expected.iter().map(|it| it * it).sum::<f64>()).sqrt();
    assert!(error <= tolerance, "the relative error is {error:.1e}, and may be {tolerance:.0e}");
    Ok(error)
}

#[track_caller]
pub fn refused<T: Debug>(result: Result<T>, words: &[&str]) {
    let message = result.expect_err("it must be refused").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "not all of {words:?} in: {message}");
}
