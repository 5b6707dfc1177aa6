//! A copy cannot change pinned memory while the host is looking at it.

use cuguard::*;

fn misuse(stream: Stream, device: DeviceBuffer<f32>, mut host: PinnedBuffer<f32>) -> Result<f32> {
    let view = host.as_slice()?;
    stream.download_pinned(&device, &mut host, 0)?;
    Ok(view[0])
}

fn main() {}
