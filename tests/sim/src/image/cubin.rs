//! Reads the declarations in a cubin. Its machine code cannot be run.

use object::elf::{FileHeader64, STT_OBJECT, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, SectionIndex};

use crate::device::GPU;
use crate::ptr::Ptr;
use crate::ptx::{Entry, Global, Program};
use crate::status::{NO_BINARY_FOR_GPU, Rejection};

type Header = FileHeader64<LE>;

/// In a symbol's `st_other`, tells kernels from device functions.
const IS_ENTRY: u8 = 0x10;

/// Copies the file as far as the end of its section headers, which follow the sections. The driver
/// is given no length either, and trusts the header.
fn copy(start: Ptr<u8>) -> Option<Vec<u8>> {
    let header = start.read(size_of::<Header>()).ok()?;
    let header = Header::parse(&*header).ok()?;
    let table = usize::from(header.e_shnum(LE)) * size_of::<SectionHeader64<LE>>();
    let end = (header.e_shoff(LE) as usize).checked_add(table).filter(|&end| end < 1 << 30)?;
    start.read(end).ok()
}

/// Reads the records of a kernel's `.nv.info` section: a format, a tag, and perhaps a payload.
fn read_info(entry: &mut Entry, mut info: &[u8]) -> Option<()> {
    while let [format, tag, low, high, ref rest @ ..] = *info {
        let len = if format == 4 { u16::from_le_bytes([low, high]).into() } else { 0 };
        let (payload, next) = rest.split_at_checked(len)?;
        let word =
            |index: usize| Some(u32::from_le_bytes(*payload.get(4 * index..)?.first_chunk()?));
        match tag {
            0x05 => entry.max_threads = Some(word(0)? * word(1)? * word(2)?),
            // The second form describes the parameters of a large block.
            0x17 | 0x45 => {
                let start = (word(1)? >> 16) as usize;
                let size = if tag == 0x17 { word(2)? >> 18 } else { word(2)? & 0xFFFF };
                entry.params.push(start..start + size as usize);
            }
            _ => {}
        }
        info = next;
    }
    entry.params.sort_by_key(|param| param.start);
    Some(())
}

/// `None` if the file is malformed.
pub fn parse(start: Ptr<u8>) -> Option<Result<Program, Rejection>> {
    let file = &*copy(start)?;
    let header = Header::parse(file).ok()?;
    // Version 8 of the ABI moved the architecture to the second byte of the flags.
    let arch = header.e_flags(LE).0.to_le_bytes()[usize::from(header.e_ident.abi_version >= 8)];
    if u32::from(arch) != GPU.arch {
        return Some(Err((
            NO_BINARY_FOR_GPU,
            format!("the cubin is for sm_{arch}, not sm_{}", GPU.arch),
        )));
    }
    let sections = header.sections(LE, file).ok()?;
    let symbols = sections.symbols(LE, file, object::elf::SHT_SYMTAB).ok()?;
    let mut program = Program::default();
    for (index, symbol) in symbols.enumerate() {
        let name = str::from_utf8(symbols.symbol_name(LE, symbol).ok()?).ok()?;
        let section: Option<SectionIndex> = symbols.symbol_section(LE, symbol, index).ok()?;
        let Some(section) = section.and_then(|index| sections.section(index).ok()) else {
            continue;
        };
        let section_name = str::from_utf8(sections.section_name(LE, section).ok()?).ok()?;
        let is_data = section_name.starts_with(".nv.global") || section_name == ".nv.constant3";
        if symbol.st_type() == STT_OBJECT && is_data {
            let (at, len) = (symbol.st_value(LE) as usize, symbol.st_size(LE) as usize);
            let initial = section.data(LE, file).ok()?.iter().skip(at).take(len).copied().collect();
            program.globals.push(Global { name: name.into(), len, initial });
        } else if symbol.st_other().0 & IS_ENTRY != 0
            && section_name.strip_prefix(".text.") == Some(name)
        {
            let own = |kind| {
                Some(sections.section_by_name(LE, format!(".nv.{kind}.{name}").as_bytes())?.1)
            };
            let shared = own("shared").map_or(0, |section| section.sh_size(LE) as u32);
            let static_shared = shared.saturating_sub(GPU.shared_reserved);
            let mut entry = Entry { name: name.into(), static_shared, ..Entry::default() };
            read_info(&mut entry, own("info")?.data(LE, file).ok()?)?;
            program.kernels.push((entry, None));
        }
    }
    Some(Ok(program))
}
