//! Reads the declarations in a cubin, which is a 64-bit little-endian ELF file.

use std::ffi::CStr;

use super::{Entry, Global, Image, Rejection};
use crate::device::GPU;
use crate::kernels;
use crate::status::NO_BINARY_FOR_GPU;

const SECTION_HEADER: usize = 64;
const SYMBOL: usize = 24;
const NO_BITS: usize = 8;
/// In a symbol's `st_other`, tells kernels from device functions.
const IS_ENTRY: u8 = 0x10;

struct Section<'a> {
    name: &'a str,
    len: usize,
    data: &'a [u8],
}

fn number(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    Some(bytes.get(at..)?.get(..width)?.iter().rfold(0, |value, &byte| value << 8 | byte as usize))
}

fn name(table: &[u8], at: usize) -> Option<&str> {
    CStr::from_bytes_until_nul(table.get(at..)?).ok()?.to_str().ok()
}

/// How far the file reaches: to the end of its section headers, which follow the sections.
pub fn len(header: &[u8]) -> Option<usize> {
    let end = number(header, 40, 8)?.checked_add(number(header, 60, 2)? * SECTION_HEADER)?;
    (header[4] == 2 && end < 1 << 30).then_some(end)
}

fn sections(file: &[u8]) -> Option<Vec<Section<'_>>> {
    let headers: Vec<_> = file.get(number(file, 40, 8)?..)?.chunks_exact(SECTION_HEADER).collect();
    let data = |header| match number(header, 4, 4)? {
        NO_BITS => None,
        _ => file.get(number(header, 24, 8)?..)?.get(..number(header, 32, 8)?),
    };
    let names = data(headers.get(number(file, 62, 2)?)?)?;
    let section = |&header| {
        let name = name(names, number(header, 0, 4)?)?;
        Some(Section { name, len: number(header, 32, 8)?, data: data(header).unwrap_or_default() })
    };
    headers.iter().map(section).collect()
}

/// Reads the records of a kernel's `.nv.info` section: a format, a tag, and perhaps a payload.
fn read_info(entry: &mut Entry, mut info: &[u8]) -> Option<()> {
    while let [format, tag, ..] = *info {
        let len = if format == 4 { number(info, 2, 2)? } else { 0 };
        let field = |at: usize, width| number(info, 4 + at, width);
        match tag {
            0x05 => entry.max_threads = (field(0, 4)? * field(4, 4)? * field(8, 4)?) as u32,
            0x17 => entry.params.push(field(6, 2)?..field(6, 2)? + (field(8, 4)? >> 18)),
            _ => {}
        }
        info = info.get(4 + len..)?;
    }
    entry.params.sort_by_key(|param| param.start);
    Some(())
}

/// `None` if the file is malformed.
pub fn parse(file: &[u8]) -> Option<Result<Image, Rejection>> {
    // Version 8 of the ABI moved the architecture to the second byte of the flags.
    let arch = number(file, if *file.get(8)? >= 8 { 49 } else { 48 }, 1)?;
    if arch != GPU.arch as usize {
        return Some(Err((
            NO_BINARY_FOR_GPU,
            format!("the cubin is for sm_{arch}, not sm_{}", GPU.arch),
        )));
    }
    let sections = sections(file)?;
    let section = |name: &str| sections.iter().find(|section| section.name == name);
    let mut image = Image::default();
    for symbol in section(".symtab")?.data.chunks_exact(SYMBOL) {
        let name = name(section(".strtab")?.data, number(symbol, 0, 4)?)?;
        let Some(home) = sections.get(number(symbol, 6, 2)?) else { continue };
        let is_data = home.name.starts_with(".nv.global") || home.name == ".nv.constant3";
        if symbol[4] & 0xF == 1 && is_data {
            let (at, len) = (number(symbol, 8, 8)?, number(symbol, 16, 8)?);
            let initial = home.data.iter().skip(at).take(len).copied().collect();
            image.globals.push(Global { name: name.into(), len, initial });
        } else if symbol[5] & IS_ENTRY != 0 && home.name.strip_prefix(".text.") == Some(name) {
            let mut entry = Entry::new(name);
            read_info(&mut entry, section(&format!(".nv.info.{name}")).map_or(&[], |s| s.data))?;
            // Large parameter blocks are described in another form.
            if entry.params.is_empty() {
                for &size in kernels::find(name).map_or(&[][..], |twin| twin.params) {
                    entry.push_param(size, 1 << size.trailing_zeros().min(3));
                }
            }
            let shared = section(&format!(".nv.shared.{name}")).map_or(0, |s| s.len as u32);
            entry.static_shared = shared.saturating_sub(GPU.shared_reserved);
            image.entries.push(entry);
        }
    }
    Some(Ok(image))
}
