//! Checks a call's operands, and lays them over one shape by NumPy's rules.
//!
//! These checks are all that keeps a kernel inside its buffers.

use super::layout::{PerAxis, ViewLayout};
use super::operands::{Arguments, Given, Outputs, sealed::List};
use crate::error::{Error, Result, ensure, error};
use crate::memory::Region;
use crate::raw::{Access, Claim, RawStream};
use crate::shape::{ElementType, dense_strides, element_count};
use smallvec::SmallVec;
use std::fmt;

/// Indices and offsets of a magnitude below this are worked out in 32 bits.
pub(crate) const NARROW: usize = 1 << 31;

/// A kernel's addresses: that of each array's element `[0, .., 0]`, and the bits of each part of each scalar.
pub(crate) type Words = SmallVec<[u64; 16]>;

/// What an operand is to the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum OperandKind {
    Scalar,
    /// It is `aligned` if one access can take two neighbouring primitives.
    Array {
        aligned: bool,
    },
}

impl OperandKind {
    #[inline]
    fn of_array(address: u64, element: ElementType) -> Self {
        Self::Array { aligned: address & (2 * element.primitive.bytes() as u64 - 1) == 0 }
    }
}

/// All that a kernel needs to know of some operands, but for their addresses and values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Binding {
    pub shape: PerAxis,
    pub roles: SmallVec<[OperandKind; 16]>,
    /// For each array in turn, the stride along each axis, with 0 where it is repeated.
    pub strides: SmallVec<[isize; 16]>,
    /// Whether an offset may reach [`NARROW`].
    pub is_wide: bool,
}

impl Binding {
    /// For this many dense, aligned arrays.
    #[inline]
    pub fn dense(shape: &[usize], arrays: usize) -> Self {
        let mut binding = Self { shape: shape.into(), ..Self::default() };
        for _ in 0..arrays {
            let strides = dense_strides(shape).into_iter().zip(shape);
            binding
                .strides
                .extend(strides.map(|(stride, &len)| if len == 1 { 0 } else { stride as isize }));
            binding.roles.push(OperandKind::Array { aligned: true });
        }
        binding
    }

    /// The strides of each array.
    #[inline]
    pub fn rows(&self) -> impl Iterator<Item = &[isize]> + Clone {
        self.strides.chunks_exact(self.shape.len())
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }
}

/// The arguments of one call, and then its outputs.
pub(crate) struct Call<'a> {
    list: List<'a>,
    arguments: usize,
    /// How many of the first arguments are a job's own, which the user does not count.
    hidden: usize,
}

/// How errors name an operand.
#[derive(Clone, Copy)]
pub(crate) enum Name {
    /// One of the arguments that a signal job puts before the user's.
    Signal,
    Argument(usize),
    Output(usize),
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signal => write!(f, "the signal"),
            Self::Argument(index) => write!(f, "argument {index}"),
            Self::Output(index) => write!(f, "output {index}"),
        }
    }
}

impl<'a> Call<'a> {
    #[inline]
    pub fn new<I, O>(arguments: &'a impl Arguments<I>, outputs: &'a impl Outputs<O>) -> Self {
        let mut list = List::default();
        arguments.list(&mut list);
        let count = list.0.len();
        outputs.list(&mut list);
        Self { list, arguments: count, hidden: 0 }
    }

    /// One whose outputs are yet to be allocated.
    #[inline]
    pub fn of_arguments<I>(arguments: &'a impl Arguments<I>) -> Self {
        let mut list = List::default();
        arguments.list(&mut list);
        Self { arguments: list.0.len(), list, hidden: 0 }
    }

    /// Has errors count the arguments from the one after the first `hidden`.
    #[inline]
    pub fn hide(&mut self, hidden: usize) {
        self.hidden = hidden;
    }

    #[inline]
    pub fn operands(&self) -> &[Given<'a>] {
        &self.list.0
    }

    pub fn name(&self, index: usize) -> Name {
        match index.checked_sub(self.arguments) {
            Some(output) => Name::Output(output),
            None => index.checked_sub(self.hidden).map_or(Name::Signal, Name::Argument),
        }
    }

    /// The claims on its arrays. An output must share no memory with another operand, which
    /// borrows rule out except for two lookups of one module global.
    #[inline(always)]
    pub fn claims(&self, stream: &RawStream) -> Result<SmallVec<[Claim<'a>; 8]>> {
        let mut claims = SmallVec::new();
        for (index, given) in self.operands().iter().enumerate() {
            let (region, access) = match *given {
                Given::Array(region, _) | Given::Padded(region, _) => {
                    (region, if index < self.arguments { Access::Read } else { Access::Write })
                }
                Given::Address(region, access) => (region, access),
                _ => continue,
            };
            let what = if access == Access::Write { "an output" } else { "an argument" };
            claims.push(region.claim(access, what, stream)?);
            if access == Access::Write {
                self.check_apart(index, region)?;
            }
        }
        Ok(claims)
    }

    /// Refuses an operand that shares memory with `written`, which is the one at `index`.
    #[inline]
    fn check_apart(&self, index: usize, written: Region) -> Result<()> {
        let is_array = !matches!(self.operands()[index], Given::Address(..));
        for (at, other) in self.operands().iter().enumerate() {
            let other = match *other {
                Given::Array(other, _) | Given::Padded(other, _) if at != index => other,
                // One of the crate's own jobs may read and write one buffer by address.
                Given::Address(other, _) if is_array => other,
                _ => continue,
            };
            ensure!(
                written.check_disjoint(other).is_ok(),
                "{} overlaps {}; give one of them a buffer of its own",
                self.name(index),
                self.name(at)
            );
        }
        Ok(())
    }

    /// Lays the first operands, which have these types, over the shape that they broadcast to.
    #[inline(always)]
    pub fn bind_first(
        &self,
        types: &[ElementType],
        binding: &mut Binding,
        words: &mut Words,
    ) -> Result<()> {
        binding.shape = self.shape(types)?;
        (0..types.len()).try_for_each(|index| {
            self.bind(index, types, binding, words)
                .map_err(|error| self.conflict(index, types, &binding.shape).unwrap_or(error))
        })
    }

    /// The error for a plain argument that does not fit `shape`. It also names the operands that
    /// gave the shape, since the mistake may as well be theirs.
    #[cold]
    fn conflict(&self, index: usize, types: &[ElementType], shape: &[usize]) -> Option<Error> {
        let len = self.plain_len(index, types).filter(|_| index < self.arguments)?;
        let name = self.name(index);
        let is_view = |&at: &usize| matches!(self.operands()[at], Given::Array(_, Some(_)));
        let views = (0..types.len()).filter(is_view).map(|at| self.name(at).to_string());
        let views = Vec::from_iter(views).join(" and ");
        let plain = (0..index).find(|&at| self.plain_len(at, types) == Some(shape[0]));
        Some(match (plain, shape) {
            (Some(other), &[other_len]) => error!(
                InvalidArgument,
                "{name} has {len} elements, but {} has {other_len}; make them equally long, or give \
                 each a `View`, with shapes that broadcast",
                self.name(other)
            ),
            _ => error!(
                InvalidArgument,
                "the shape is {shape:?}, from {views}, and {name} has {len} elements, which do not \
                 fill its last axes; only views decide the shape, so give {name} a `View` too, with a \
                 shape that broadcasts"
            ),
        })
    }

    /// The number of elements in an operand, if it is a plain buffer.
    #[inline]
    fn plain_len(&self, index: usize, types: &[ElementType]) -> Option<usize> {
        let Given::Array(region, None) = self.operands()[index] else { return None };
        Some(region.bytes >> types[index].bytes().trailing_zeros())
    }

    /// Refuses to repeat a transform's input unless the caller asks for that. The first operands, which
    /// have these types, make the input. If there are arrays among them, one must have the whole
    /// `shape`, or the first must be a view.
    #[inline]
    pub fn check_whole_input(&self, types: &[ElementType], shape: &[usize]) -> Result<()> {
        let (count, operands) = (shape.iter().product(), &self.operands()[..types.len()]);
        let first = operands.iter().position(|given| !matches!(given, Given::Scalar(_)));
        let Some((first, len)) = first.and_then(|at| Some((at, self.plain_len(at, types)?))) else {
            return Ok(());
        };
        let is_whole = |(index, given): (usize, &Given)| match given {
            Given::Array(_, Some(layout)) => layout.count() == count,
            Given::Array(_, None) => self.plain_len(index, types) == Some(count),
            Given::InPlace(_) | Given::Address(..) | Given::Padded(..) => true,
            Given::Scalar(_) => false,
        };
        ensure!(
            operands.iter().enumerate().any(is_whole),
            "{} has {len} elements, but the input has the shape {shape:?}; give it all {count}, or to \
             repeat it, a `View` that broadcasts to that shape",
            self.name(first)
        );
        Ok(())
    }

    /// The shape that the first operands, which have these types, broadcast to.
    #[inline(always)]
    fn shape(&self, types: &[ElementType]) -> Result<PerAxis> {
        let (mut shape, operands) = (PerAxis::new(), &self.operands()[..types.len()]);
        let mut plain_len = 1;
        for (index, (given, element)) in operands.iter().zip(types).enumerate() {
            match given {
                Given::Array(_, Some(layout)) => {
                    self.broadcast(&mut shape, index, &layout.shape)?
                }
                Given::Array(region, None) if plain_len == 1 => {
                    plain_len = region.bytes >> element.bytes().trailing_zeros();
                }
                _ => {}
            }
        }
        // Beside a view of several axes, a plain buffer only fills the shape. Or it would change its
        // meaning whenever the last axis happened to have length 1.
        match &mut shape[..] {
            [] => shape.push(plain_len),
            [only @ 1] => *only = plain_len,
            _ => {}
        }
        element_count(&shape).map(|_| shape)
    }

    fn broadcast(&self, shape: &mut PerAxis, index: usize, own: &[usize]) -> Result<()> {
        let mut pairs = shape.iter().rev().zip(own.iter().rev());
        ensure!(
            pairs.all(|(&len, &own)| len == own || len == 1 || own == 1),
            "{} has the shape {own:?}, which does not broadcast with the {shape:?} before it",
            self.name(index)
        );
        while shape.len() < own.len() {
            shape.insert(0, 1);
        }
        let pairs = shape.iter_mut().rev().zip(own.iter().rev());
        pairs.filter(|(len, _)| **len == 1).for_each(|(len, &own)| *len = own);
        Ok(())
    }

    /// Lays the operand with this index over the binding's shape. `types` has every operand's.
    #[inline(always)]
    pub fn bind(
        &self,
        index: usize,
        types: &[ElementType],
        binding: &mut Binding,
        words: &mut Words,
    ) -> Result<()> {
        let index = match self.operands()[index] {
            Given::InPlace(output) => self.output_for(index, output, types)?,
            _ => index,
        };
        let element = types[index];
        let (region, layout) = match self.operands()[index] {
            Given::Array(region, layout) => (region, layout),
            Given::Scalar(bits) => {
                bits[..element.parts()].iter().for_each(|&part| words.push(part));
                binding.roles.push(OperandKind::Scalar);
                return Ok(());
            }
            Given::Address(region, _) => {
                words.push(region.address);
                binding.roles.push(OperandKind::Scalar);
                return Ok(());
            }
            Given::Padded(..) => {
                return Err(error!(
                    InvalidArgument,
                    "{} is `Padded`, which only a `Job` takes",
                    self.name(index)
                ));
            }
            Given::InPlace(_) => unreachable!("no output is `InPlace`"),
        };
        let len = region.bytes >> element.bytes().trailing_zeros();
        match (layout, &*binding.shape) {
            (None, &[only]) if only == len => binding.strides.push(isize::from(len != 1)),
            _ => self.push_strides(index, len, layout, binding)?,
        }
        let address = region.address + layout.map_or(0, |it| it.first * element.bytes()) as u64;
        binding.roles.push(OperandKind::of_array(address, element));
        binding.is_wide |= len >= NARROW;
        words.push(address);
        Ok(())
    }

    /// Adds the strides of an array of `len` elements, if it fits the binding's shape.
    fn push_strides(
        &self,
        index: usize,
        len: usize,
        layout: Option<&ViewLayout>,
        binding: &mut Binding,
    ) -> Result<()> {
        let first = binding.strides.len();
        let Binding { shape, strides, .. } = binding;
        shape.iter().for_each(|_| strides.push(0));
        let mut axes = strides[first..].iter_mut().zip(shape.iter()).rev();
        let (mut covered, mut fits) = (1, true);
        match layout {
            Some(layout) => {
                for (&own, &step) in layout.shape.iter().zip(&layout.strides).rev() {
                    match axes.next() {
                        _ if own == 1 => {}
                        Some((stride, &len)) if len == own => {
                            (*stride, covered) = (step, covered * own)
                        }
                        _ => fits = false,
                    }
                }
            }
            None => {
                while covered != len
                    && let Some((stride, &own)) = axes.next()
                {
                    *stride = if own == 1 { 0 } else { covered as isize };
                    covered *= own;
                }
                fits = covered == len;
            }
        }
        if !fits || (index >= self.arguments && covered != binding.count()) {
            return Err(self.misfit(index, len, &binding.shape));
        }
        Ok(())
    }

    /// The operand that `InPlace(output)` stands for.
    pub fn output_for(&self, index: usize, output: usize, types: &[ElementType]) -> Result<usize> {
        let (name, outputs) = (self.name(index), types.get(self.arguments..).unwrap_or(&[]));
        ensure!(
            output < outputs.len(),
            "{name} is `InPlace({output})`, but no such output can be read"
        );
        let (own, other) = (types[index], outputs[output]);
        ensure!(
            own == other,
            "{name} is `InPlace({output})` and has the type {own}, but that output has {other}"
        );
        Ok(self.arguments + output)
    }

    #[cold]
    fn misfit(&self, index: usize, len: usize, shape: &[usize]) -> Error {
        let (name, is_output) = (self.name(index), index >= self.arguments);
        match (self.operands()[index], is_output) {
            (Given::Array(_, Some(layout)), _) => error!(
                InvalidArgument,
                "{name} has the shape {:?}, which {} {shape:?}",
                layout.shape,
                if is_output { "is not the result's" } else { "does not broadcast to" }
            ),
            (_, true) => error!(
                InvalidArgument,
                "{name} has {len} elements, but the result has the shape {shape:?}"
            ),
            (_, false) => error!(
                InvalidArgument,
                "{name} has {len} elements, which do not broadcast to the shape {shape:?}; a plain \
                 buffer must fill its last axes, so give any other a `View` that broadcasts"
            ),
        }
    }
}
