//! Shapes, strides and extents. Pure and overflow-checked: every bound that keeps a transform
//! inside its buffers comes from here.

use super::Direction;
use crate::error::{Result, ensure, error};
use crate::kernels::{Dim, Dims, Format, dense_strides, element_count, extent};
use crate::memory::Region;

/// Steps that the search for an overlap may take before it assumes one.
const OVERLAP_SEARCH_STEPS: usize = 1 << 20;

/// A transform as the user describes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Request {
    pub format: Format,
    pub real: bool,
    pub shape: Vec<usize>,
    pub axes: Option<Vec<usize>>,
    pub signal_strides: Option<Vec<usize>>,
    pub spectrum_strides: Option<Vec<usize>>,
    pub padded: bool,
}

/// The signal's or the spectrum's array.
#[derive(Clone, Debug)]
pub(super) struct Side {
    pub name: &'static str,
    pub complex: bool,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
    /// Elements that a buffer needs.
    pub len: usize,
    /// Whether a longer buffer is a mistake, as it is unless the user gave strides.
    exact: bool,
    pub overlaps: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub format: Format,
    /// As given; a real transform halves the last.
    pub axes: Vec<usize>,
    pub signal: Side,
    pub spectrum: Side,
    /// Whether a real signal's rows are padded so that it can share a buffer with its spectrum.
    pub padded: bool,
}

/// Whether two indices share an offset. [`extent`] has accepted the layout.
fn overlaps(shape: &[usize], strides: &[usize]) -> bool {
    /// Whether steps along `dims`, largest stride first, can add up to `gap`.
    fn reaches(dims: &[(i64, i64)], gap: i64, moved: bool, budget: &mut usize) -> bool {
        let Some((&(most, stride), rest)) = dims.split_first() else { return moved && gap == 0 };
        let slack: i64 = rest.iter().map(|(most, stride)| most * stride).sum();
        let lowest = if moved { (-(slack - gap).div_euclid(stride)).max(-most) } else { 0 };
        (lowest..=(gap + slack).div_euclid(stride).min(most)).any(|steps| {
            *budget = budget.saturating_sub(1);
            *budget == 0 || reaches(rest, gap - steps * stride, moved || steps != 0, budget)
        })
    }
    if shape.contains(&0) {
        return false;
    }
    let axes = shape.iter().zip(strides).filter(|(len, _)| **len > 1);
    let mut dims: Vec<_> = axes.map(|(&len, &stride)| (len as i64 - 1, stride as i64)).collect();
    dims.sort_by_key(|&(_, stride)| -stride);
    dims.iter().any(|&(_, stride)| stride == 0)
        || reaches(&dims, 0, false, &mut { OVERLAP_SEARCH_STEPS })
}

impl Side {
    fn new(
        name: &'static str,
        complex: bool,
        shape: Vec<usize>,
        given: Option<&[usize]>,
    ) -> Result<Self> {
        let strides = given.map_or_else(|| dense_strides(&shape), <[_]>::to_vec);
        ensure!(
            strides.len() == shape.len(),
            "the {name} has {} strides for the {} axes of {shape:?}",
            strides.len(),
            shape.len()
        );
        let len = extent(&shape, &strides).ok_or_else(|| {
            error!(
                InvalidArgument,
                "the extent of the {name}'s shape {shape:?} with strides {strides:?} overflows"
            )
        })?;
        Ok(Self {
            name,
            complex,
            overlaps: overlaps(&shape, &strides),
            exact: given.is_none(),
            shape,
            strides,
            len,
        })
    }

    /// Whether it is row-major with no gaps.
    pub fn is_dense(&self) -> bool {
        (self.shape.iter().zip(&self.strides).zip(dense_strides(&self.shape)))
            .all(|((&len, &stride), dense)| len == 1 || stride == dense)
    }

    /// A walk over the whole array between two sets of strides.
    pub fn walk(&self, from: &[usize], to: &[usize], extra: Option<&[usize]>) -> Dims {
        let dim = |axis: usize| Dim {
            len: self.shape[axis],
            from: from[axis],
            to: to[axis],
            extra: extra.map_or(0, |extra| extra[axis]),
        };
        (0..self.shape.len()).map(dim).collect::<Dims>().simplified()
    }
}

impl Layout {
    pub fn new(request: &Request) -> Result<Self> {
        let Request { format, real, shape, padded, .. } = request;
        element_count(shape)?;
        let axes = request.axes.clone().unwrap_or_else(|| (0..shape.len()).collect());
        check_axes(shape, &axes)?;
        let Some(&last) = axes.last() else {
            return Err(error!(InvalidArgument, "a transform needs at least one axis"));
        };
        for &axis in &axes {
            ensure!(
                shape[axis] > 0,
                "axis {axis} of {shape:?} has length 0, which cannot be transformed"
            );
            if format.is_half() && !shape[axis].is_power_of_two() {
                return Err(error!(
                    Unsupported,
                    "cuFFT transforms {} only at powers of two, and axis {axis} has length {}",
                    format.name(),
                    shape[axis]
                ));
            }
        }
        if format.is_half() && element_count(shape)? > u32::MAX as usize {
            return Err(error!(
                Unsupported,
                "cuFFT transforms {} only below 2^32 elements, and the shape is {shape:?}",
                format.name()
            ));
        }
        let mut halved = shape.clone();
        if *real {
            halved[last] = shape[last] / 2 + 1;
        }
        let mut signal =
            Side::new("signal", !real, shape.clone(), request.signal_strides.as_deref())?;
        let spectrum =
            Side::new("spectrum", true, halved.clone(), request.spectrum_strides.as_deref())?;
        if *padded {
            ensure!(
                signal.exact && spectrum.exact,
                "an in-place real plan has its own padded layout, and takes no strides"
            );
            halved[last] *= 2;
            (signal.strides, signal.len) = (dense_strides(&halved), 2 * spectrum.len);
        }
        Ok(Self { format: *format, axes, signal, spectrum, padded: *padded })
    }

    pub fn is_real(&self) -> bool {
        !self.signal.complex
    }

    pub fn is_empty(&self) -> bool {
        self.signal.len == 0
    }

    /// Whether the input and the output may be the same memory.
    pub fn works_in_place(&self) -> bool {
        let Self { signal, spectrum, .. } = self;
        let agree =
            |axis: usize| signal.shape[axis] == 1 || signal.strides[axis] == spectrum.strides[axis];
        self.padded || (!self.is_real() && (0..signal.shape.len()).all(agree))
    }

    /// The axis that a real transform halves.
    pub fn halved_axis(&self) -> Option<usize> {
        self.axes.last().copied().filter(|_| self.is_real())
    }

    /// The `n` of `1/n`.
    pub fn points(&self) -> usize {
        self.axes.iter().map(|&axis| self.signal.shape[axis]).product()
    }

    /// The input and the output.
    pub fn sides(&self, direction: Direction) -> (&Side, &Side) {
        match direction {
            Direction::Forward => (&self.signal, &self.spectrum),
            Direction::Inverse => (&self.spectrum, &self.signal),
        }
    }

    /// Refuses a direction that would write to an array that overlaps itself.
    pub fn check_writable(&self, direction: Direction) -> Result<()> {
        let (input, output) = self.sides(direction);
        let consumed = (self.is_real() && direction == Direction::Inverse).then_some(input);
        for Side { name, shape, strides, overlaps, .. } in [output].into_iter().chain(consumed) {
            ensure!(
                !overlaps,
                "the {name}, of shape {shape:?} and strides {strides:?}, overlaps itself, so it cannot be written"
            );
        }
        Ok(())
    }

    /// The spectrum's shape with 1 on the batch axes: the shape of a factor or a response.
    pub fn factor_shape(&self) -> Vec<usize> {
        (self.spectrum.shape.iter().enumerate())
            .map(|(axis, &len)| if self.axes.contains(&axis) { len } else { 1 })
            .collect()
    }

    pub fn factor_len(&self) -> usize {
        self.factor_shape().iter().product()
    }

    pub fn check_factor_len(&self, len: usize, name: &str) -> Result<()> {
        let needed = self.factor_len();
        ensure!(
            len == needed,
            "the {name} has {len} elements but its shape {:?} needs {needed}",
            self.factor_shape()
        );
        Ok(())
    }

    /// Zero on the batch axes, over which a factor is broadcast.
    pub fn factor_strides(&self) -> Vec<usize> {
        let shape = self.factor_shape();
        dense_strides(&shape)
            .into_iter()
            .zip(shape)
            .map(|(stride, len)| if len > 1 { stride } else { 0 })
            .collect()
    }

    /// The planes of a real transform's spectrum, or of an array like it, that must be Hermitian:
    /// frequency 0 and, for an even length, the highest.
    pub fn hermitian_planes(&self, shape: &[usize], strides: &[usize]) -> Dims {
        let dim = |axis: usize| match self.signal.shape[axis] {
            n if Some(axis) != self.halved_axis() => Dim {
                len: shape[axis],
                from: 0,
                to: strides[axis],
                extra: usize::from(n > 1 && self.axes.contains(&axis)),
            },
            n => Dim { len: 2 - n % 2, from: 0, to: n / 2 * strides[axis], extra: 0 },
        };
        (0..shape.len()).map(dim).collect()
    }

    pub fn bytes(&self, side: &Side) -> usize {
        side.len * self.format.bytes(side.complex)
    }

    /// Checks that `region` can hold `side`. cuFFT checks nothing.
    #[inline]
    pub fn check_buffer(&self, side: &Side, region: Region) -> Result<()> {
        // cuFFT reads real data in pairs.
        let alignment = self.format.bytes(true);
        let fits = region.bytes == self.bytes(side) && region.address & (alignment as u64 - 1) == 0;
        if fits { Ok(()) } else { self.check_unusual_buffer(side, region, alignment) }
    }

    #[inline(never)]
    fn check_unusual_buffer(&self, side: &Side, region: Region, alignment: usize) -> Result<()> {
        let Side { name, shape, len, exact, .. } = side;
        let (bytes, at_least) = (self.bytes(side), if *exact { "" } else { "at least " });
        ensure!(
            region.bytes == bytes || (region.bytes > bytes && !exact),
            "the {name} has {} elements but its shape {shape:?} needs {at_least}{len}",
            region.bytes / self.format.bytes(side.complex)
        );
        region.check_alignment(alignment, format_args!("the {name}"))
    }
}

pub(super) fn check_axes(shape: &[usize], axes: &[usize]) -> Result<()> {
    for (index, axis) in axes.iter().enumerate() {
        ensure!(*axis < shape.len(), "axis {axis} is out of range for the shape {shape:?}");
        ensure!(!axes[..index].contains(axis), "axis {axis} is repeated in {axes:?}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extent_and_overlap_agree_with_brute_force() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut overlapping = 0;
        for _ in 0..20_000 {
            let shape: Vec<_> = (0..rng.usize(1..5)).map(|_| rng.usize(0..5)).collect();
            let strides: Vec<_> = shape.iter().map(|_| rng.usize(0..24)).collect();
            let mut offsets = vec![0];
            for (&len, &stride) in shape.iter().zip(&strides) {
                offsets = offsets
                    .iter()
                    .flat_map(|offset| (0..len).map(move |i| offset + i * stride))
                    .collect();
            }
            offsets.sort_unstable();
            let repeated = offsets.windows(2).any(|pair| pair[0] == pair[1]);
            assert_eq!(extent(&shape, &strides), Some(offsets.last().map_or(0, |last| last + 1)));
            assert_eq!(overlaps(&shape, &strides), repeated, "{shape:?} {strides:?}");
            overlapping += usize::from(repeated);
        }
        assert!((2_000..18_000).contains(&overlapping));
    }

    #[test]
    fn extent_overflows_exactly_where_wide_arithmetic_says() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let mut huge =
                || (0..3).map(|_| (rng.usize(..) >> rng.u32(2..64)).max(1)).collect::<Vec<_>>();
            let (shape, strides) = (huge(), huge());
            let wide = 1 + shape
                .iter()
                .zip(&strides)
                .map(|(&len, &stride)| (len as u128 - 1) * stride as u128)
                .sum::<u128>();
            assert_eq!(
                extent(&shape, &strides),
                (wide <= isize::MAX as u128 / 64).then_some(wide as usize)
            );
        }
    }
}
