//! No view outlives its buffer.

use cuguard::*;

fn misuse(stream: Stream, mut data: DeviceBuffer<f32>) -> Result<()> {
    let view = data.as_mut_slice();
    drop(data);
    stream.fill(view, 1.0)
}

fn main() {}
