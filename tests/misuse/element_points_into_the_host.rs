//! Elements are plain data, so nothing on the device can point into the host.

use cuguard::*;

fn misuse(stream: Stream) -> Result<()> {
    stream.upload(&[String::new()])?;
    Ok(())
}

fn main() {}
