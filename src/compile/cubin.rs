//! A check that CUDA 12's compiler and linker skip, leaving the driver to refuse the image later
//! with no reason given.

use super::Arch;
use crate::error::{Result, error, text_of};
use crate::exec::shared_memory_remedy;
use crate::library::Version;

const STATIC_SHARED_LIMIT: u64 = 48 << 10;

/// The name and size of each section of a 64-bit ELF file.
fn sections(elf: &[u8]) -> Option<Vec<(String, u64)>> {
    let number = |at: usize, bytes: usize| {
        Some(
            elf.get(at..)?
                .get(..bytes)?
                .iter()
                .rev()
                .fold(0, |sum, &byte| sum << 8 | usize::from(byte)),
        )
    };
    let (table, entry_bytes, count) = (number(0x28, 8)?, number(0x3a, 2)?, number(0x3c, 2)?);
    let header = |index: usize| table + index * entry_bytes;
    let names = number(header(number(0x3e, 2)?) + 0x18, 8)?;
    let section = |index| {
        let name = text_of(elf.get(names + number(header(index), 4)?..)?);
        Some((name, number(header(index) + 0x20, 8)? as u64))
    };
    (0..count).map(section).collect()
}

/// `maker` is the version of the library that made the cubin.
pub(super) fn check_shared_memory(cubin: &[u8], arch: Arch, maker: Version) -> Result<()> {
    // Architecture-specific targets may declare more.
    if maker.major() > 12 || !arch.suffix.is_empty() {
        return Ok(());
    }
    let reserved = if arch.number >= 90 { 1024 } else { 0 };
    for (section, size) in sections(cubin).unwrap_or_default() {
        let used = size.saturating_sub(reserved);
        if let Some(kernel) =
            section.strip_prefix(".nv.shared.").filter(|_| used > STATIC_SHARED_LIMIT)
        {
            return Err(error!(
                Build,
                "{}",
                shared_memory_remedy(kernel, used, STATIC_SHARED_LIMIT)
            ));
        }
    }
    Ok(())
}
