//! A real inverse destroys its input, so it needs it exclusively.

use cuguard::{fft::*, *};

fn misuse(plan: FftPlan<Real<f32>>, stream: Stream, spectrum: DeviceBuffer<Complex<f32>>) -> Result<()> {
    plan.inverse(&stream, &spectrum, &mut stream.zeros(1)?)
}

fn main() {}
