//! What a linear convolution computes, with no word of how.

use super::array::Array;
use crate::engine::kernels::{DirectSum, SumAxis};
use crate::engine::options::Mode;
use crate::error::{Result, ensure, error};
use crate::shape::{Dim, Format, broadcast, dense_strides, element_count};

/// A convolution's batches become this many axes at most, with those of its tiles.
const MOST_KERNEL_BATCH_AXES: usize = 8;

/// A linear convolution along the last axes of dense arrays, whose batches broadcast.
#[derive(Clone, Debug)]
pub(crate) struct Convolve {
    /// The signal, the kernel and the output, in the user's shapes.
    pub arrays: [Array; 3],
    /// Their batches, in one number of axes.
    pub batches: [Vec<usize>; 3],
    pub axes: Vec<ConvolvedAxis>,
    pub correlates: bool,
}

/// One axis of a linear convolution.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ConvolvedAxis {
    pub signal: usize,
    pub kernel: usize,
    /// The part of the full result that is kept.
    pub start: usize,
    pub kept: usize,
}

impl Convolve {
    pub fn new(
        element: (Format, bool),
        [signal, kernel, kernel_batch]: [&[usize]; 3],
        mode: Mode,
        correlates: bool,
    ) -> Result<Self> {
        ensure!(
            (1..=signal.len().min(3)).contains(&kernel.len()),
            "the kernel must have 1 to 3 axes, and no more than the signal"
        );
        ensure!(
            kernel_batch.len() <= MOST_KERNEL_BATCH_AXES,
            "a batch of kernels has at most {MOST_KERNEL_BATCH_AXES} axes"
        );
        element_count(signal)?;
        let (batch, convolved) = signal.split_at(signal.len() - kernel.len());
        ensure!(
            element_count(kernel)? > 0 && !convolved.contains(&0),
            "an axis of length 0 cannot be convolved"
        );
        let pairs = || convolved.iter().zip(kernel);
        ensure!(
            mode != Mode::Valid || pairs().all(|(n, k)| n >= k) || pairs().all(|(n, k)| n <= k),
            "in the valid mode, one of the two must be at least as long as the other along every axis"
        );
        let overlap = |(&n, &k): (&usize, &usize)| {
            let (start, kept) = match mode {
                Mode::Full => (0, n + k - 1),
                Mode::Same => ((k - 1) / 2, n),
                Mode::Valid => (n.min(k) - 1, n.abs_diff(k) + 1),
            };
            ConvolvedAxis { signal: n, kernel: k, start, kept }
        };
        let axes: Vec<_> = pairs().map(overlap).collect();

        // As in NumPy, the batches line up at their ends.
        let (outer, inner) = batch.split_at(batch.len().saturating_sub(kernel_batch.len()));
        let inner = [&vec![1; kernel_batch.len() - inner.len()], inner].concat();
        let both = broadcast([&inner, kernel_batch]).map_err(|_| {
            error!(
                InvalidArgument,
                "the kernels' batch {kernel_batch:?} does not broadcast with the signal's {batch:?}"
            )
        })?;
        let kept: Vec<_> = axes.iter().map(|axis| axis.kept).collect();
        let arrays = [
            Array::new("signal", element, signal, None)?,
            Array::new("kernel", element, &[kernel_batch, kernel].concat(), None)?,
            Array::new("output", element, &[outer, &both, &kept].concat(), None)?,
        ];
        let outer = [outer.iter().product()];
        let batches = [[&outer, &inner[..]], [&[1], kernel_batch], [&outer, &both]]
            .map(|parts| parts.concat());
        Ok(Self { arrays, batches, axes, correlates })
    }

    /// That of two arrays along their last `rank` axes, with any others as their batches.
    pub fn of_arrays(
        element: (Format, bool),
        [signal, kernel]: [&[usize]; 2],
        rank: usize,
        (mode, correlates): (Mode, bool),
    ) -> Result<Self> {
        let (batch, own) = kernel.split_at(kernel.len() - rank);
        let batch = &batch[batch.iter().take_while(|&&len| len == 1).count()..];
        Self::new(element, [signal, own, batch], mode, correlates)
    }

    /// The output is not empty.
    pub(super) fn direct_sum(&self) -> DirectSum {
        let [signal, kernel, output] = std::array::from_fn(|which| {
            let (batch, array) = (&self.batches[which], &self.arrays[which]);
            let each = array.len / batch.iter().product::<usize>();
            let stride = |(stride, &len): (usize, &usize)| if len > 1 { stride * each } else { 0 };
            Vec::from_iter(dense_strides(batch).into_iter().zip(batch).map(stride))
        });
        let dim = |(at, &len): (usize, &usize)| Dim {
            factor: kernel[at],
            ..Dim::new(len, signal[at], output[at])
        };
        let axes = self.axes.iter().map(|axis| SumAxis {
            samples: axis.signal,
            taps: axis.kernel,
            outputs: axis.kept,
            origin: axis.start as isize - (axis.kernel - 1) as isize,
        });
        let (Array { format, complex, .. }, batch) =
            (&self.arrays[0], self.batches[2].iter().enumerate().map(dim));
        DirectSum::new((*format, *complex), batch.collect(), &Vec::from_iter(axes), self.correlates)
    }
}
