//! The arrays of a transform, and how they relate to its lengths.

use super::array::Array;
use super::method::favoured_form;
use crate::engine::kernels::{Hermitian, MirrorAxis};
use crate::engine::options::{Direction, Form};
use crate::error::{Result, ensure, error};
use crate::shape::{Format, check_axes, dense_strides, element_count};

/// A transform as the user describes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Request {
    pub format: Format,
    pub real: bool,
    pub shape: Vec<usize>,
    pub axes: Option<Vec<usize>>,
    pub lengths: Option<Vec<usize>>,
    pub spectrum_lengths: Option<Vec<usize>>,
    pub signal_strides: Option<Vec<usize>>,
    pub spectrum_strides: Option<Vec<usize>>,
    pub padded: bool,
}

impl Request {
    /// A dense transform over all the axes.
    pub fn new(format: Format, real: bool, shape: &[usize]) -> Self {
        Self {
            format,
            real,
            shape: shape.into(),
            axes: None,
            lengths: None,
            spectrum_lengths: None,
            signal_strides: None,
            spectrum_strides: None,
            padded: false,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub format: Format,
    /// As given; a real transform halves the last.
    pub axes: Vec<usize>,
    /// The signal's shape once it has been padded or cut to the transform's lengths.
    pub shape: Vec<usize>,
    pub signal: Array,
    pub spectrum: Array,
    /// Whether a real signal's rows are padded so that it can share a buffer with its spectrum.
    pub padded: bool,
}

/// `shape` with `lengths`, if there are any, on `axes`.
fn with_lengths(shape: &[usize], axes: &[usize], lengths: Option<&[usize]>) -> Result<Vec<usize>> {
    let (mut shape, lengths) = (shape.to_vec(), lengths.map(<[_]>::to_vec));
    if let Some(lengths) = lengths {
        ensure!(
            lengths.len() == axes.len(),
            "there are {} lengths for the axes {axes:?}",
            lengths.len()
        );
        axes.iter().zip(lengths).for_each(|(&axis, len)| shape[axis] = len);
    }
    element_count(&shape)?;
    for &axis in axes {
        ensure!(
            shape[axis] > 0,
            "axis {axis} of {shape:?} has length 0, which cannot be transformed"
        );
    }
    Ok(shape)
}

impl Layout {
    pub fn new(request: &Request) -> Result<Self> {
        let &Request { format, real, padded, .. } = request;
        element_count(&request.shape)?;
        let axes = request.axes.clone().unwrap_or_else(|| (0..request.shape.len()).collect());
        check_axes(&request.shape, &axes)?;
        let Some(&last) = axes.last() else {
            return Err(error!(InvalidArgument, "a transform needs at least one axis"));
        };
        let signal_shape = with_lengths(&request.shape, &axes, None)?;
        let shape = with_lengths(&signal_shape, &axes, request.lengths.as_deref())?;
        let mut halved = shape.clone();
        if real {
            halved[last] = shape[last] / 2 + 1;
        }
        let kept = with_lengths(&halved, &axes, request.spectrum_lengths.as_deref())?;
        let mut signal = Array::new(
            "signal",
            (format, !real),
            &signal_shape,
            request.signal_strides.as_deref(),
        )?;
        let spectrum =
            Array::new("spectrum", (format, true), &kept, request.spectrum_strides.as_deref())?;
        if padded {
            ensure!(
                !signal.has_own_strides
                    && !spectrum.has_own_strides
                    && signal_shape == shape
                    && kept == halved,
                "an in-place real plan has its own padded layout, and takes no strides or lengths"
            );
            halved[last] *= 2;
            (signal.strides, signal.len) = (dense_strides(&halved), 2 * spectrum.len);
        }
        Ok(Self { format, axes, shape, signal, spectrum, padded })
    }

    /// A dense transform whose arrays have its own lengths.
    pub fn dense(format: Format, real: bool, shape: &[usize], axes: &[usize]) -> Result<Self> {
        Self::new(&Request { axes: Some(axes.into()), ..Request::new(format, real, shape) })
    }

    /// The form that the default takes without comparing costs, for these arrays and any `others`.
    pub fn favoured_form(&self, others: &[&Array], fuses: bool) -> Option<Form> {
        let arrays = [&[&self.signal, &self.spectrum], others].concat();
        // The way round cuFFT's pairing takes several slow passes.
        favoured_form(&arrays, fuses).or(self.has_odd_real_rows().then_some(Form::Generated))
    }

    /// cuFFT transforms such rows in pairs, so that one row's NaN or rounding spoils another.
    pub fn has_odd_real_rows(&self) -> bool {
        let is_odd = |axis: usize| self.shape[axis] % 2 == 1 && self.shape[axis] > 1;
        self.halved_axis().is_some_and(is_odd) && self.points() < self.shape.iter().product()
    }

    pub fn is_real(&self) -> bool {
        !self.signal.complex
    }

    /// The axis that a real transform halves.
    pub fn halved_axis(&self) -> Option<usize> {
        self.axes.last().copied().filter(|_| self.is_real())
    }

    /// The shape of all the frequencies that the transform has.
    pub fn halved_shape(&self) -> Vec<usize> {
        let len = |(axis, &len): (usize, &usize)| {
            if Some(axis) == self.halved_axis() { len / 2 + 1 } else { len }
        };
        self.shape.iter().enumerate().map(len).collect()
    }

    /// Whether either array is padded or cut.
    pub fn is_resized(&self) -> bool {
        self.signal.shape != self.shape || self.spectrum.shape != self.halved_shape()
    }

    /// Whether the input and the output may be the same memory.
    pub fn works_in_place(&self) -> bool {
        let Self { signal, spectrum, .. } = self;
        let agree = || signal.broadcast_strides() == spectrum.broadcast_strides();
        self.padded || (!self.is_real() && !self.is_resized() && agree())
    }

    /// The `n` of `1/n`.
    pub fn points(&self) -> usize {
        self.axes.iter().map(|&axis| self.shape[axis]).product()
    }

    /// The input and the output.
    pub fn arrays(&self, direction: Direction) -> [&Array; 2] {
        match direction {
            Direction::Forward => [&self.signal, &self.spectrum],
            Direction::Inverse => [&self.spectrum, &self.signal],
        }
    }

    /// Refuses a direction that would write an element twice, or leave one unwritten.
    pub fn check_writable(&self, direction: Direction) -> Result<()> {
        let [input, output] = self.arrays(direction);
        let consumed = (self.is_real() && direction == Direction::Inverse).then_some(input);
        for Array { name, shape, strides, overlaps, .. } in [output].into_iter().chain(consumed) {
            ensure!(
                !overlaps,
                "the {name}, of shape {shape:?} and strides {strides:?}, overlaps itself, so it cannot be written"
            );
        }
        let made =
            if direction == Direction::Forward { self.halved_shape() } else { self.shape.clone() };
        ensure!(
            output.shape.iter().zip(&made).all(|(kept, made)| kept <= made),
            "the {}, of shape {:?}, is larger than the transform's {made:?}, so it can only be read",
            output.name,
            output.shape
        );
        Ok(())
    }

    /// Mends the planes of a real transform's spectrum, or of an array like it, that must be
    /// Hermitian: frequency 0 and, for an even length, the highest.
    pub fn hermitian_planes(&self, array: &Array) -> Hermitian {
        let axis = |axis: usize| match (self.shape[axis], array.strides[axis]) {
            (n, stride) if Some(axis) == self.halved_axis() => {
                MirrorAxis { len: 2 - n % 2, stride: n / 2 * stride, mirrored: false }
            }
            (_, stride) => {
                MirrorAxis { len: array.shape[axis], stride, mirrored: self.axes.contains(&axis) }
            }
        };
        Hermitian { format: self.format, axes: (0..self.shape.len()).map(axis).collect() }
    }
}
