//! The interpreter without the driver, so that a process that uses a real GPU can compare the two.

use super::decode::load;
use super::execute::{Allocation, Launch, run};
use crate::device::MAX_THREADS;
use crate::ptr::Bytes;

/// Runs the first kernel in `ptx` as an H100 would, with a pointer to each buffer as its arguments.
///
/// # Errors
/// Returns the log if the PTX does not load, and the report if the kernel does something wrong.
///
/// ```
/// let ptx = ".version 8.0 .target sm_61 .address_size 64
///     .entry k(.param .u64 p) { .reg .b64 a; ld.param.u64 a, [p]; red.global.add.u32 [a], 1; }";
/// let mut count = [0; 4];
/// cuguard_sim::interpret(ptx, [3, 1, 1], [50, 1, 1], 0, &mut [&mut count]).unwrap();
/// assert_eq!(u32::from_le_bytes(count), 150);
/// ```
pub fn interpret(
    ptx: &str,
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared: usize,
    buffers: &mut [&mut [u8]],
) -> Result<(), String> {
    let program = load(ptx, 90).map_err(|(_, log)| log)?;
    let Some((entry, Some(kernel))) = program.kernels.first() else {
        return Err("there is no kernel".into());
    };
    if !entry.params.iter().map(|param| param.len()).eq(buffers.iter().map(|_| 8)) {
        return Err(format!("`{}` does not take {} pointers", entry.name, buffers.len()));
    }
    if grid.contains(&0)
        || !(1..=MAX_THREADS).contains(&block.into_iter().fold(1, u32::saturating_mul))
    {
        return Err(format!("no GPU runs a grid of {grid:?} with blocks of {block:?}"));
    }
    let globals = program.globals.iter().map(|global| (global.len, &global.initial[..]));
    let contents = buffers.iter().map(|buffer| (buffer.len(), &buffer[..])).chain(globals);
    let memory: Vec<_> = contents
        .map(|(len, initial)| {
            let bytes = Bytes::new(len, 16);
            bytes.reset(initial);
            (len, bytes)
        })
        .collect();
    let addresses: Vec<u64> = (1..=memory.len() as u64).map(|slot| slot << 32).collect();
    let find = |address: u64| {
        let index = (address >> 32).checked_sub(1)? as usize;
        memory.get(index).map(|(len, bytes)| Allocation {
            base: addresses[index],
            len: *len,
            bytes,
        })
    };
    let (pointers, globals) = addresses.split_at(buffers.len());
    let arguments = bytemuck::cast_slice(pointers);
    let outcome =
        run(kernel, &Launch { grid, block, dynamic_shared, arguments, globals, find: &find });
    for (buffer, (len, bytes)) in buffers.iter_mut().zip(&memory) {
        buffer.copy_from_slice(&bytes.read(0, *len));
    }
    outcome.fault.map_or(Ok(()), |(_, report)| Err(report))
}
