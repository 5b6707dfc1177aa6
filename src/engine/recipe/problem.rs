//! What a job computes, with no word of how.

use super::array::{Array, broadcast};
use super::layout::Layout;
use crate::engine::kernels::{DirectSum, SumAxis};
use crate::engine::options::{Direction, Mode};
use crate::error::{Result, ensure, error};
use crate::shape::{Dim, Format, dense_strides, element_count};
use std::sync::Arc;

/// A convolution's batches become this many axes at most, with those of its tiles.
const MOST_KERNEL_BATCH_AXES: usize = 8;

#[derive(Clone, Debug)]
pub(crate) enum Problem {
    Transform(Transform),
    Filter(Multiplication),
    Convolution(Box<Convolve>),
}

/// A multiplication by a number, and perhaps by the job's response.
#[derive(Clone, Debug)]
pub(crate) struct Weight {
    /// It is repeated along its axes of length 1.
    pub response: Option<Array>,
    pub scale: f64,
}

impl Weight {
    pub const fn scale(scale: f64) -> Self {
        Self { response: None, scale }
    }

    pub fn is_one(&self) -> bool {
        self.response.is_none() && self.scale == 1.0
    }
}

impl Default for Weight {
    fn default() -> Self {
        Self::scale(1.0)
    }
}

/// What a real inverse knows of its input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Spectrum {
    /// It may be overwritten.
    Any,
    /// It may be overwritten, and a real signal has it.
    Hermitian,
    /// It must be left as it is.
    Preserved,
}

/// Whether the user's functions load the input, and store the output before it is scaled.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Hooks {
    pub load: bool,
    pub store: bool,
}

impl Hooks {
    pub fn any(self) -> bool {
        self.load || self.store
    }
}

/// One of the user's functions, and the elements that it takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct UserHook {
    pub direction: Direction,
    pub stores: bool,
    pub format: Format,
    pub complex: bool,
}

/// `after * transform(input)`.
#[derive(Clone, Debug)]
pub(crate) struct Transform {
    pub layout: Arc<Layout>,
    pub direction: Direction,
    pub after: Weight,
    pub spectrum: Spectrum,
    pub hooks: Hooks,
}

impl Transform {
    pub fn plain(layout: &Arc<Layout>, direction: Direction) -> Self {
        let (after, hooks) = Default::default();
        Self { layout: layout.clone(), direction, after, spectrum: Spectrum::Any, hooks }
    }

    /// The load and then the store, where the user gave them.
    pub fn user_hooks(&self) -> impl Iterator<Item = UserHook> + use<> {
        let (direction, [input, output]) = (self.direction, self.layout.arrays(self.direction));
        let hook = |stores, &Array { format, complex, .. }| UserHook {
            direction,
            stores,
            format,
            complex,
        };
        [self.hooks.load.then(|| hook(false, input)), self.hooks.store.then(|| hook(true, output))]
            .into_iter()
            .flatten()
    }

    pub fn is_real_inverse(&self) -> bool {
        self.layout.is_real() && self.direction == Direction::Inverse
    }

    pub fn consumes_input(&self) -> bool {
        self.is_real_inverse() && self.spectrum != Spectrum::Preserved
    }
}

/// `inverse(forward(input) * response)` on dense arrays, whose batches broadcast.
#[derive(Clone, Debug)]
pub(crate) struct Multiplication {
    pub input: Arc<Layout>,
    pub output: Arc<Layout>,
    pub response: Array,
}

impl Multiplication {
    /// `batch` has the response's lengths on the axes that are not transformed. Without it they are 1.
    pub fn new(input: Layout, batch: Option<&[usize]>) -> Result<Self> {
        let batch_axes: Vec<_> =
            (0..input.shape.len()).filter(|axis| !input.axes.contains(axis)).collect();
        let own: Vec<_> = batch_axes.iter().map(|&axis| input.shape[axis]).collect();
        let batch = batch.map_or(vec![1; own.len()], <[_]>::to_vec);
        let both = broadcast([&own, &batch]).ok_or_else(|| {
            error!(
                InvalidArgument,
                "the response's batch {batch:?} does not broadcast with the signal's {own:?}"
            )
        })?;
        let with_batch = |mut shape: Vec<usize>, batch: &[usize]| {
            batch_axes.iter().zip(batch).for_each(|(&axis, &len)| shape[axis] = len);
            shape
        };
        let response = Array::new(
            "response",
            (input.format, true),
            &with_batch(input.halved_shape(), &batch),
            None,
        )?;
        let output = Layout::dense(
            input.format,
            input.is_real(),
            &with_batch(input.shape.clone(), &both),
            &input.axes,
        )?;
        Ok(Self { input: Arc::new(input), output: Arc::new(output), response })
    }

    /// Whether one input goes with several responses.
    pub fn is_bank(&self) -> bool {
        self.input.shape != self.output.shape
    }
}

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
        let both = broadcast([&inner, kernel_batch]).ok_or_else(|| {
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
        mode: Mode,
    ) -> Result<Self> {
        let (batch, own) = kernel.split_at(kernel.len() - rank);
        let batch = &batch[batch.iter().take_while(|&&len| len == 1).count()..];
        Self::new(element, [signal, own, batch], mode, false)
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

impl Problem {
    /// The input and the output.
    pub fn arrays(&self) -> [&Array; 2] {
        match self {
            Self::Transform(transform) => transform.layout.arrays(transform.direction),
            Self::Filter(filter) => [&filter.input.signal, &filter.output.signal],
            Self::Convolution(it) => [&it.arrays[0], &it.arrays[2]],
        }
    }

    /// What fault reports and logs call it.
    pub fn name(&self) -> String {
        match self {
            Self::Transform(it) => {
                format!("{:?} FFT of {:?}", it.direction, it.layout.signal.shape)
            }
            Self::Filter(it) => format!("filter of {:?}", it.input.signal.shape),
            Self::Convolution(it) => format!("convolution of {:?}", it.arrays[0].shape),
        }
    }
}
