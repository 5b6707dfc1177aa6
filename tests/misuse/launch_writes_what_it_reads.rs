//! One buffer cannot be both written and read through two arguments.

use cuguard::*;

fn misuse(add: Function, stream: Stream, mut data: DeviceBuffer<f32>) -> Result<()> {
    unsafe { add.launch(&stream, LaunchConfig::for_elements(1), (&mut data, &data)) }
}

fn main() {}
