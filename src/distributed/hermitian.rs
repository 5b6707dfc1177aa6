//! Gives a spectrum on several devices the symmetry that cuFFT's real inverse relies on.
//!
//! At the lowest and the highest frequency of the last axis, each element must be the conjugate of its
//! mirror image along the other axes. NumPy ignores the part that is not, and cuFFT may not, so each
//! such pair is first replaced by its mean.

use super::multi_gpu_array::MultiGpuArray;
use crate::driver::Stream;
use crate::engine::kernels::{Hermitian, MirrorAxis};
use crate::error::Result;
use crate::fft::{Bin, Kind, format_of};
use crate::memory::{Owned, Region};
use crate::raw::Access;
use crate::shape::Dim;

/// The array holds the spectrum of a real signal whose last axis has an even length.
#[track_caller]
pub(super) fn make_hermitian<K: Kind>(array: &mut MultiGpuArray<K>) -> Result<()> {
    match *array.spectrum_part(0)?.1.whole_shape() {
        [rows, bins] => mend_columns(array, rows, bins),
        [rows, columns, bins] => mend_planes(array, [rows, columns, bins]),
        _ => unreachable!("a real array has two or three axes"),
    }
}

/// With two axes, each of the two columns lies whole on one device.
#[track_caller]
fn mend_columns<K: Kind>(array: &mut MultiGpuArray<K>, rows: usize, bins: usize) -> Result<()> {
    for (index, stream) in array.spread.plan.streams.iter().enumerate() {
        let (part, slab) = array.spectrum_part(index)?;
        let own = slab.offsets()[1]..slab.offsets()[1] + slab.shape()[1];
        for column in [0, bins - 1].into_iter().filter(|column| own.contains(column)) {
            let axis = MirrorAxis { len: rows, stride: slab.strides()[0], mirrored: true };
            // SAFETY: the part has this column in each of its rows.
            unsafe { mend::<K>(stream, part.slice(column - own.start..)?.region(), vec![axis]) }?;
        }
    }
    Ok(())
}

/// With three, an element's mirror image is on another device, so both planes visit the first one.
#[track_caller]
fn mend_planes<K: Kind>(
    array: &mut MultiGpuArray<K>,
    [rows, columns, bins]: [usize; 3],
) -> Result<()> {
    // The planes are stored as `[columns, rows, 2]`, in which each device has one range.
    let (streams, per_column) = (&array.spread.plan.streams, 2 * rows);
    let mut planes = Owned::<Bin<K>>::temporary(&streams[0], &[columns, per_column])?;
    let mut pieces = Vec::new();
    for (index, stream) in streams.iter().enumerate() {
        let (part, slab) = array.spectrum_part(index)?;
        let (first, count) = (slab.offsets()[1], slab.shape()[1]);
        let range = first * per_column..(first + count) * per_column;
        let piece = Owned::<Bin<K>>::temporary(stream, &[range.len()])?;
        let dims = [
            Dim::new(count, slab.strides()[1], per_column),
            Dim::new(rows, slab.strides()[0], 2),
            Dim::new(2, bins - 1, 1),
        ];
        let (from, to) = (part.region(), piece.slice().region());
        // SAFETY: the walk takes both ends of each line of the slab, which fill the piece.
        unsafe { stream.copy_strided(from, to, size_of::<Bin<K>>(), dims.into_iter()) }?;
        stream.copy_peer(piece.slice(), planes.slice_mut().slice_mut(range.clone())?)?;
        pieces.push((stream, part, piece, range, dims));
    }
    let axes = vec![
        MirrorAxis { len: columns, stride: per_column, mirrored: true },
        MirrorAxis { len: rows, stride: 2, mirrored: true },
        MirrorAxis { len: 2, stride: 1, mirrored: false },
    ];
    // SAFETY: these are the axes of `planes`.
    unsafe { mend::<K>(&streams[0], planes.slice().region(), axes) }?;
    for (stream, part, mut piece, range, dims) in pieces {
        stream.copy_peer(planes.slice().slice(range)?, piece.slice_mut())?;
        let back = dims.into_iter().map(|dim| Dim::new(dim.len, dim.to, dim.from));
        let (from, to) = (piece.slice().region(), part.region());
        // SAFETY: it is the walk above in reverse, and the array is borrowed for writing.
        unsafe { stream.copy_strided(from, to, size_of::<Bin<K>>(), back) }?;
    }
    Ok(())
}

/// # Safety
/// The axes must stay inside `data`, and reach no element twice.
#[track_caller]
unsafe fn mend<K: Kind>(stream: &Stream, data: Region, axes: Vec<MirrorAxis>) -> Result<()> {
    let launch = Hermitian { format: format_of::<K>(), axes }.prepare(stream.context())?;
    let claims = [data.claim(Access::Write, "the spectrum", &stream.raw)?];
    // SAFETY: the region is claimed, and the caller bounds the axes.
    unsafe { launch.submit(stream, &claims, &[data.address]) }
}
