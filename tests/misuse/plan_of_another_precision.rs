//! The precision is part of a plan's type.

use cuguard::{fft::*, *};

fn misuse(plan: FftPlan<Real<f32>>, stream: Stream, signal: DeviceBuffer<f64>) -> Result<()> {
    plan.forward(&stream, &signal, &mut stream.zeros(1)?)
}

fn main() {}
