//! Where a transform's elements lie, and how they are stored.

use half::{bf16, f16};
use rustfft::num_complex::Complex64;

use crate::ptr::from_bytes;

#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    F16,
    Bf16,
    F32,
    F64,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Element {
    pub precision: Precision,
    pub complex: bool,
}

impl Element {
    /// From a `cudaDataType`.
    pub fn new(data_type: u32) -> Option<Element> {
        let precision = match data_type {
            0 | 4 => Precision::F32,
            1 | 5 => Precision::F64,
            2 | 6 => Precision::F16,
            14 | 15 => Precision::Bf16,
            _ => return None,
        };
        Some(Element { precision, complex: matches!(data_type, 4..=6 | 15) })
    }

    pub fn scalar_size(self) -> usize {
        match self.precision {
            Precision::F16 | Precision::Bf16 => 2,
            Precision::F32 => 4,
            Precision::F64 => 8,
        }
    }

    pub fn size(self) -> usize {
        self.scalar_size() << u8::from(self.complex)
    }

    pub fn decode(self, bytes: &[u8]) -> Complex64 {
        let mut parts = bytes.chunks_exact(self.scalar_size()).map(|part| match self.precision {
            Precision::F16 => from_bytes::<f16>(part).to_f64(),
            Precision::Bf16 => from_bytes::<bf16>(part).to_f64(),
            Precision::F32 => from_bytes::<f32>(part).into(),
            Precision::F64 => from_bytes(part),
        });
        Complex64::new(parts.next().unwrap_or(0.0), parts.next().unwrap_or(0.0))
    }

    pub fn encode(self, value: Complex64, bytes: &mut [u8]) {
        for (part, x) in bytes.chunks_exact_mut(self.scalar_size()).zip([value.re, value.im]) {
            match self.precision {
                Precision::F16 => part.copy_from_slice(&f16::from_f64(x).to_ne_bytes()),
                Precision::Bf16 => part.copy_from_slice(&bf16::from_f64(x).to_ne_bytes()),
                Precision::F32 => part.copy_from_slice(&(x as f32).to_ne_bytes()),
                Precision::F64 => part.copy_from_slice(&x.to_ne_bytes()),
            }
        }
    }
}

/// One side of a transform: the length and step, in elements, of the batch and then of each axis.
#[derive(Clone)]
pub struct Layout(Vec<(usize, usize)>);

impl Layout {
    /// `None` if a row does not fit in its embedding or the layout overflows.
    pub fn new(
        dims: &[usize],
        embed: &[usize],
        stride: usize,
        dist: usize,
        batch: usize,
    ) -> Option<Layout> {
        let mut axes = vec![(batch, dist)];
        for (axis, &len) in dims.iter().enumerate() {
            if axis > 0 && embed[axis] < len {
                return None;
            }
            axes.push((len, embed[axis + 1..].iter().try_fold(stride, |s, &e| s.checked_mul(e))?));
        }
        let fits = |&(len, step): &(usize, usize)| (len - 1).saturating_mul(step) < 1 << 56;
        axes.iter().all(fits).then_some(Layout(axes))
    }

    /// Contiguous but for rows of `row` elements.
    pub fn packed(dims: &[usize], row: usize, batch: usize) -> Option<Layout> {
        let embed = [&dims[..dims.len() - 1], &[row]].concat();
        Layout::new(dims, &embed, 1, embed.iter().product(), batch)
    }

    /// From the first element to the end of the last.
    pub fn extent(&self) -> usize {
        1 + self.0.iter().map(|(len, step)| (len - 1) * step).sum::<usize>()
    }

    /// Every element's offset, in row-major order.
    pub fn offsets(&self) -> Vec<usize> {
        self.0.iter().fold(vec![0], |starts, &(len, step)| {
            starts.iter().flat_map(|start| (0..len).map(move |i| start + i * step)).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_advanced_layout() {
        let layout = Layout::new(&[2, 2], &[0, 3], 2, 100, 2).unwrap();
        assert_eq!(layout.offsets(), [0, 2, 6, 8, 100, 102, 106, 108]);
        assert_eq!(layout.extent(), 109);
        assert!(Layout::new(&[2, 4], &[2, 3], 1, 8, 1).is_none());
    }

    #[test]
    fn pads_rows_and_overlaps_frames() {
        assert_eq!(Layout::packed(&[3], 4, 2).unwrap().offsets(), [0, 1, 2, 4, 5, 6]);
        assert_eq!(Layout::new(&[3], &[3], 1, 1, 2).unwrap().offsets(), [0, 1, 2, 1, 2, 3]);
    }
}
