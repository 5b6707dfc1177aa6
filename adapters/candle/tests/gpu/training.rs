//! Gradient descent through the transforms.

use crate::support::{assert_close, noise};
use candle_core::{DType, Device, Result, Var};
use cuguard::signal::Window;
use cuguard_candle::{Frames, Spectral};

/// The filter is known only by the spectrograms of what it makes of some noise.
pub fn a_filter_is_trained_until_it_matches_its_target() -> Result<()> {
    let device = Device::new_cuda(0)?;
    let (signals, target) = (noise(1, (4, 2, 500), &device)?, noise(2, (2, 24), &device)?);
    let frames = Frames::new(&Window::Hann.periodic(64), 32).normalized();
    let wanted = signals.long_conv(&target)?.stft(&frames)?;
    let taps = Var::zeros(target.shape(), DType::F32, &device)?;
    for _ in 0..60 {
        let loss = (signals.long_conv(&taps)?.stft(&frames)? - &wanted)?.sqr()?.mean_all()?;
        let slope = loss.backward()?.remove(&taps).expect("the taps have a gradient");
        taps.set(&(taps.as_tensor() - (slope * 8.0)?)?)?;
    }
    println!("the trained filter's relative error is {:.1e}", assert_close(&taps, &target, 1e-5)?);
    Ok(())
}
