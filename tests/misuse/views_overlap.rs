//! Two exclusive views cannot overlap.

use cuguard::*;

fn misuse(stream: Stream, mut data: DeviceBuffer<f32>) -> Result<()> {
    let (a, b) = (data.slice_mut(0..8)?, data.slice_mut(4..12)?);
    stream.copy(&a, b)
}

fn main() {}
