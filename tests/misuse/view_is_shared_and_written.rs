//! A shared view cannot be written.

use cuguard::*;

fn misuse(stream: Stream, data: DeviceBuffer<f32>) -> Result<()> {
    stream.fill(data.slice(..)?, 1.0f32)
}

fn main() {}
