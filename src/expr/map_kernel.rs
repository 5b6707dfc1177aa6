//! The kernel that writes a formula's results.

use super::binding::Binding;
use super::formula::Formula;
use super::formula_kernels::FormulaKernels;
use super::layout::PerAxis;
use super::walk::{
    IndexType, OperandWalk, Operands, WalkVariant, check_shape, push_walk, spare_words,
    strides_along, unroll,
};
use crate::codegen::Kernel;
use crate::driver::Context;
use crate::error::{Result, ensure};
use crate::exec::LaunchConfig;
use crate::kernels::{Launch, THREADS};
use std::fmt;
use std::hash::{Hash, Hasher};
#[cfg(feature = "fft")]
use {
    super::formula_kernels::{compile, find},
    crate::kernels::{Lookup, Ready},
};

const NAME: &str = "cuguard_map";

/// For each thread. On Hopper, both half and twice as many are slower.
const BYTES_IN_FLIGHT: usize = 32;

/// A formula with the kernels that it has been compiled to.
pub(crate) struct Mapping {
    pub formula: Formula,
    /// Whether neighbouring threads write neighbouring elements of the last output. If not, they take a
    /// binding's elements in row-major order.
    pub follows_output: bool,
    unroll: usize,
    kernels: FormulaKernels<WalkVariant>,
}

impl Mapping {
    pub fn new(formula: Formula) -> Self {
        let (follows_output, unroll) =
            (!formula.outputs().is_empty(), unroll(&formula, BYTES_IN_FLIGHT));
        Self { formula, follows_output, unroll, kernels: FormulaKernels::new() }
    }

    /// Refuses a binding that [`Self::prepare`] would.
    pub fn check(&self, binding: &Binding) -> Result<()> {
        check_shape(&self.formula, binding)
    }

    /// The launch for a binding of all the formula's inputs and outputs, unless that is empty.
    #[inline(always)]
    pub fn prepare(&self, context: &Context, binding: &Binding) -> Result<Option<Launch>> {
        let (formula, count) = (&self.formula, binding.count());
        check_shape(formula, binding)?;
        if count == 0 {
            return crate::sys::fork::check().map(|()| None);
        }
        let threads = count.div_ceil(self.unroll);
        ensure!(
            threads.div_ceil(THREADS) <= context.limits().grid[0],
            "the shape {:?} is too large for one kernel",
            binding.shape
        );
        let arrangement = WalkVariant::of(formula, binding);
        let wanted = (formula, &arrangement, ());
        let (kernel, mut numbers) = self.kernels.get(
            context,
            wanted,
            spare_words(formula, binding),
            (|| NAME.into(), self.writer(&arrangement)),
        )?;
        let mut order = PerAxis::new();
        (0..arrangement.rank).for_each(|axis| order.push(axis));
        match binding.strides.len().checked_sub(order.len()).filter(|_| self.follows_output) {
            Some(last) => {
                order.sort_unstable_by_key(|&axis| binding.strides[last + axis].unsigned_abs())
            }
            None => order.reverse(),
        }
        numbers.push([count]);
        let axis = |&axis: &usize| (binding.shape[axis], strides_along(formula, binding, axis));
        push_walk(&mut numbers, arrangement.is_wide, order.iter().map(axis));
        let config = LaunchConfig::covering([threads, 1, 1], [THREADS, 1, 1]);
        Ok(Some(Launch::new(kernel, config, numbers)))
    }

    /// Looks for the kernel that [`Self::prepare`] would want for a binding that it takes.
    #[cfg(feature = "fft")]
    pub fn find(&self, context: &Context, binding: &Binding) -> Result<Lookup<Formula, ()>> {
        let wanted = (&self.formula, &WalkVariant::of(&self.formula, binding), ());
        find(context, wanted, (NAME, spare_words(&self.formula, binding)))
    }

    /// The slow part of preparing it. Several threads can do this at once.
    #[cfg(feature = "fft")]
    pub fn compile(
        &self,
        context: &Context,
        lookup: Lookup<Formula, ()>,
        binding: &Binding,
    ) -> Result<Ready<()>> {
        compile(context, lookup, NAME.into(), self.writer(&WalkVariant::of(&self.formula, binding)))
    }

    #[inline(always)]
    fn writer(&self, arrangement: &WalkVariant) -> impl FnOnce(Kernel, &Formula) {
        move |k: Kernel, formula: &Formula| match arrangement.is_wide {
            false => self.write::<u32>(k, formula, arrangement),
            true => self.write::<u64>(k, formula, arrangement),
        }
    }

    fn write<I: IndexType>(&self, k: Kernel, formula: &Formula, arrangement: &WalkVariant) {
        let WalkVariant { roles, rank, .. } = arrangement;
        let operands = Operands::new(k, formula, roles);
        let (count, rows) = (k.parameter::<I>(), arrangement.arrays() + formula.positions.len());
        let walk = OperandWalk::read(k, *rank, rows);

        let number = |value: usize| I::from(value as u32);
        let [block, thread] = [k.block(), k.thread()[0]].map(|it| it.cast::<I>());
        let first = block.mul_add(number(THREADS * self.unroll), thread);
        let element = |turn: usize| {
            let index = first + number(turn * THREADS);
            (index.is_below(count), walk.advance(vec![k.constant(number(0)); rows], index))
        };
        operands.evaluate(&Vec::from_iter((0..self.unroll).map(element)));
    }
}

impl fmt::Debug for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.formula.fmt(f)
    }
}

impl Hash for Mapping {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.formula.hash(state);
    }
}
