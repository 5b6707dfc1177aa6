//! 2-D and 3-D copies, a row at a time.

use crate::ptr::Ptr;
use crate::state::Id;
use crate::status::INVALID_VALUE;

const HOST: u32 = 1;
const DEVICE: u32 = 2;

/// `CUDA_MEMCPY3D`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Copy3d {
    from: Side,
    to: Side,
    width: usize,
    height: usize,
    depth: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Side {
    /// x, y, z and the level of detail.
    origin: [usize; 4],
    kind: u32,
    host: Ptr<u8>,
    device: u64,
    _array_and_reserved: [usize; 2],
    pitch: usize,
    height: usize,
}

impl Side {
    fn fits(&self, copy: &Copy3d) -> bool {
        self.origin == [0; 4]
            && matches!(self.kind, HOST | DEVICE)
            && (copy.width..=i32::MAX as usize).contains(&self.pitch)
            && self.height >= copy.height
    }

    fn offset(&self, plane: usize, row: usize) -> usize {
        (plane * self.height + row) * self.pitch
    }

    fn address(&self, offset: usize) -> u64 {
        offset as u64 + if self.kind == HOST { self.host.addr() } else { self.device }
    }
}

entries!(
    #[needs(Context)]
    fn cuMemcpy3DAsync_v2(sim: &mut Sim, copy: Ptr<Copy3d>, stream: Id) -> Status {
        let copy @ Copy3d { from, to, width, height, depth } = copy.get()?;
        if !from.fits(&copy) || !to.fits(&copy) {
            return Err(sim.refuse(INVALID_VALUE, "a side's kind, pitch or height does not fit"));
        }
        let pageable = [from, to].map(|side| side.kind == HOST && sim.is_pageable(side.host));
        sim.submit(stream, move |sim, op| {
            for (plane, row) in
                (0..depth).flat_map(|plane| (0..height).map(move |row| (plane, row)))
            {
                let (source, destination) = (from.offset(plane, row), to.offset(plane, row));
                let bytes = match pageable[0] {
                    true => from.host.at(source).read(width)?,
                    false => sim.load(op, from.address(source), width)?,
                };
                match pageable[1] {
                    true => to.host.at(destination).write(&bytes)?,
                    false => sim.store(op, to.address(destination), bytes)?,
                }
            }
            Ok(())
        })?;
        if pageable.contains(&true) { sim.wait_for_pageable(stream) } else { Ok(()) }
    }
);
