//! What cuFFT is to compute, with no word of how.

use super::array::Array;
use super::layout::Layout;
use crate::engine::options::Direction;
use crate::error::{Result, error};
use crate::graph::Hooks;
use crate::shape::{Format, broadcast};
use std::sync::Arc;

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
        let both = broadcast([&own[..], &batch]).ok().filter(|_| batch.len() == own.len());
        let both = both.ok_or_else(|| {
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
