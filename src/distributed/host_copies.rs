//! Copies between a slab on a device and the whole, dense array on the host.

use super::slab::Slab;
use crate::driver::Stream;
use crate::error::Result;
use crate::memory::{DeviceSlice, DeviceSliceMut, Pitched};
use crate::shape::{Dim, Dims, dense_strides};
use bytemuck::Pod;

/// Rows this long go faster one by one, and their pitch could be more than a pitched copy takes.
const LONG_ROW_BYTES: usize = 4 << 20;

/// Rows that one call copies.
struct Batch {
    /// Where they start on the host and on the device, and how far apart they are on each.
    starts: [usize; 2],
    pitches: [usize; 2],
    shape: [usize; 2],
}

fn batches<T>(slab: &Slab) -> impl Iterator<Item = Batch> {
    let whole = dense_strides(slab.whole_shape());
    let first: usize = slab.offsets().iter().zip(&whole).map(|(at, stride)| at * stride).sum();
    let axes = slab.shape().iter().zip(whole).zip(slab.strides());
    let mut dims =
        Dims::from_iter(axes.map(|((&len, from), &to)| Dim::new(len, from, to))).simplified();
    let is_contiguous = dims.0.first().is_some_and(|dim| (dim.from, dim.to) == (1, 1));
    let columns = if is_contiguous { dims.0.remove(0).len } else { 1 };
    let rows = match dims.0.is_empty() || columns * size_of::<T>() >= LONG_ROW_BYTES {
        true => Dim::new(1, columns, columns),
        false => dims.0.remove(0),
    };
    (0..dims.count()).map(move |index| {
        let (host, device) = dims.offsets(index);
        Batch {
            starts: [first + host, device],
            pitches: [rows.from, rows.to],
            shape: [rows.len, columns],
        }
    })
}

pub(super) fn upload<T: Pod>(
    stream: &Stream,
    whole: &[T],
    (mut part, slab): (DeviceSliceMut<T>, &Slab),
) -> Result<()> {
    batches::<T>(slab).try_for_each(|Batch { starts: [from, to], pitches, shape }| match shape {
        [1, len] => stream.upload_into(&whole[from..][..len], part.slice_mut(to..to + len)?),
        _ => {
            let layout = Pitched::new(shape, pitches[0], pitches[1]);
            stream.upload_pitched(&whole[from..], part.slice_mut(to..)?, layout)
        }
    })
}

pub(super) fn download<T: Pod>(
    stream: &Stream,
    (part, slab): (DeviceSlice<T>, &Slab),
    whole: &mut [T],
) -> Result<()> {
    batches::<T>(slab).try_for_each(|Batch { starts: [to, from], pitches, shape }| match shape {
        [1, len] => stream.download_into(part.slice(from..from + len)?, &mut whole[to..][..len]),
        _ => {
            let layout = Pitched::new(shape, pitches[1], pitches[0]);
            stream.download_pitched(part.slice(from..)?, &mut whole[to..], layout)
        }
    })
}
