//! Attaches a compiler's, linker's or JIT's log to an error, with the remedy for common causes.

use crate::error::{Error, ErrorKind};
use crate::sys::bindings::*;

pub(crate) fn with_build_log(error: Error, log: &str) -> Error {
    let mut error = error.or_kind(ErrorKind::Build).with_log(log);
    for (kernel, used, limit) in log.lines().filter_map(shared_memory_excess) {
        error = error.with_note(shared_memory_remedy(kernel, used, limit));
    }
    if error.is_driver_code(CUDA_ERROR_UNSUPPORTED_PTX_VERSION as _)
        || log.contains("Unsupported .version")
    {
        error = error.with_note(
            "the PTX is from a newer toolkit than the driver or linker: update the driver, generate it \
             with an older toolkit, or compile to a cubin",
        );
    }
    if error.is_driver_code(CUDA_ERROR_NO_BINARY_FOR_GPU as _)
        || log.contains("higher than default SM version")
    {
        error = error.with_note(
            "the image has no code for this GPU: compile it for `Arch::of(device)`, or use a `Program`, \
             which does that for each device",
        );
    }
    error
}

pub(crate) fn shared_memory_remedy(kernel: &str, used: u64, limit: u64) -> String {
    format!(
        "`{kernel}` declares {used} bytes of static shared memory, above the limit of {limit}: \
         declare it `extern __shared__` and give the size to `LaunchConfig::shared_memory`"
    )
}

/// Reads a line that names a kernel in quotes, then its shared memory and the limit in hexadecimal.
fn shared_memory_excess(line: &str) -> Option<(&str, u64, u64)> {
    let (before, after) = line.split_once("uses too much shared data")?;
    let mut sizes = after.split("0x").skip(1).map(|text| {
        u64::from_str_radix(text.split(|c: char| !c.is_ascii_hexdigit()).next()?, 16).ok()
    });
    Some((before.rsplit('\'').nth(1)?, sizes.next()??, sizes.next()??))
}
