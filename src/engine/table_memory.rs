//! Puts a table in device memory: a short one from the host, and a long one by a kernel.

use super::kernels::ChirpTable;
use super::native::table_values;
use super::recipe::Table;
use crate::driver::Context;
use crate::error::Result;
use crate::memory::Allocation;
use crate::raw::{Access, Claim};
use crate::shape::Format;

/// The host makes such a chirp's tables in a few milliseconds, which is less than it takes to compile a kernel.
/// Rader's tables are always short, since their lines fit on chip.
const LONGEST_HOST_CHIRP: usize = 8192;

pub(super) fn make_table(context: &Context, table: Table, format: Format) -> Result<Allocation> {
    let format = format.computed();
    match table {
        Table::Chirp { len } if len > LONGEST_HOST_CHIRP => {
            write_on_device(context, ChirpTable { format, len, padded: None })
        }
        Table::ChirpSpectrum { len, padded } if len > LONGEST_HOST_CHIRP => {
            write_on_device(context, ChirpTable { format, len, padded: Some(padded) })
        }
        _ => upload(context, table, format),
    }
}

fn upload(context: &Context, table: Table, format: Format) -> Result<Allocation> {
    let values = table_values(table);
    let parts: &[f64] = bytemuck::cast_slice(&values);
    match format {
        Format::F64 => context.upload_settled(bytemuck::cast_slice(parts)),
        _ => context.upload_settled(bytemuck::cast_slice(&Vec::from_iter(
            parts.iter().map(|&part| part as f32),
        ))),
    }
}

fn write_on_device(context: &Context, table: ChirpTable) -> Result<Allocation> {
    let (launch, stream) = (table.prepare(context)?, context.setup_stream()?);
    let memory = context.allocate_settled(table.bytes())?;
    // SAFETY: the kernel writes only the table's bytes, which are claimed.
    unsafe {
        launch.submit(&stream, &[Claim::new(&memory.resource, Access::Write)], &[memory.address])
    }?;
    stream.raw.synchronize()?;
    memory.resource.settle();
    Ok(memory)
}
