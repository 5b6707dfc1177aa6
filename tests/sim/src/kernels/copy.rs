//! Twins of the kernels in `src/kernels/cuda/copy.cu`.

use super::walk::{Pieces, WALK_BYTES, Walk, take};
use super::{Fault, Kernel, Launch};

pub fn find(name: &str) -> Option<Kernel> {
    fn of<Word: Copy + Default>(verb: &str) -> Option<Kernel> {
        const TILING: &[usize] = &[8, 8, size_of::<Tiling>()];
        Some(match verb {
            "copy" => Kernel { params: &[8, 8, WALK_BYTES], run: copy::<Word> },
            "gather" => Kernel { params: TILING, run: tiles::<Word, true> },
            "scatter" => Kernel { params: TILING, run: tiles::<Word, false> },
            _ => return None,
        })
    }
    match name.strip_prefix("cuguard_")?.split_once('_')? {
        (verb, "1") => of::<u8>(verb),
        (verb, "2") => of::<u16>(verb),
        (verb, "4") => of::<u32>(verb),
        (verb, "8") => of::<u64>(verb),
        (verb, "16") => of::<u128>(verb),
        _ => None,
    }
}

fn copy<Word: Copy>(launch: &mut Launch) -> Result<(), Fault> {
    let (to, from, walk): (u64, u64, Walk) = (launch.arg(0), launch.arg(1), launch.arg(2));
    let bytes = size_of::<Word>() as u64;
    for index in walk.indices(launch, bytes) {
        let (source, target) =
            walk.coordinates(index).fold((from, to), |(source, target), (dim, i)| {
                (source + (i + dim.extra) % dim.len * dim.from * bytes, target + i * dim.to * bytes)
            });
        let word = launch.read::<Word>(source, 1)?;
        launch.write(target, &word)?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
#[repr(C)]
struct TileAxis {
    array: u64,
    tile: u64,
    count: u64,
    step: u64,
    extent: u64,
    offset: u64,
    origin: i64,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Tiling {
    pieces: Pieces,
    reversed: u64,
    axes: [TileAxis; 3],
}

fn tiles<Word: Copy + Default, const GATHER: bool>(launch: &mut Launch) -> Result<(), Fault> {
    let (to, from, Tiling { pieces, reversed, axes }): (u64, u64, _) =
        (launch.arg(0), launch.arg(1), launch.arg(2));
    let bytes = size_of::<Word>() as u64;
    assert!(pieces.reach(launch, bytes) >= axes[0].extent);
    for mut rest in 0..pieces.rows() * axes[0].extent {
        let within = axes.map(|axis| take(&mut rest, axis.extent));
        let in_tiles =
            (0..3).rev().fold(rest, |at, d| at * axes[d].tile + axes[d].offset + within[d]);
        let tile = axes.map(|axis| take(&mut rest, axis.count));
        let in_array = (0..3).rev().try_fold(rest, |at, d| {
            let coordinate =
                (tile[d] * axes[d].step + within[d]).checked_add_signed(axes[d].origin)?;
            (coordinate < axes[d].array).then_some(at * axes[d].array + coordinate)
        });
        let (source, target) = match in_array {
            Some(at) if GATHER => {
                (Some(if reversed > 0 { reversed - 1 - at } else { at }), in_tiles)
            }
            Some(at) => (Some(in_tiles), at),
            None if GATHER => (None, in_tiles),
            None => continue,
        };
        let word =
            source.map_or(Ok(vec![Word::default()]), |at| launch.read(from + at * bytes, 1))?;
        launch.write(to + target * bytes, &word)?;
    }
    Ok(())
}
