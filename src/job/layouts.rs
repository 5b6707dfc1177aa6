//! What a call's operands are to a schedule, and their words.
//!
//! A view lies within its buffer, and a schedule stays within its operands' layouts. These checks see to it that
//! the two are the same.

use crate::error::{Result, ensure};
use crate::expr::{Binding, Call, Given, OperandKind, ViewLayout, Words};
use crate::memory::Region;
use crate::schedule::{ArrayLayout, CallOperand};
use crate::shape::ElementType;
use smallvec::SmallVec;

/// The arguments, and then the outputs. A dense output has no axes here, since it takes its result's shape.
pub(crate) type CallLayout = SmallVec<[CallOperand; 6]>;

pub(super) fn dense(shape: &[usize]) -> CallOperand {
    normalised(ViewLayout::row_major(shape), true)
}

pub(super) fn normalised(layout: ViewLayout, aligned: bool) -> CallOperand {
    CallOperand::Array(ArrayLayout::new(layout, aligned))
}

/// A call with the types of all its operands, which are those of its arguments and then of its results.
pub(super) struct TypedCall<'a, 'c> {
    pub call: &'c Call<'a>,
    pub types: &'c [ElementType],
    pub arguments: usize,
}

impl TypedCall<'_, '_> {
    /// Outputs that the call has yet to be given are taken as dense, and have no words. If it was `planned` for some
    /// shapes, the arguments must have those, and plain buffers take them.
    pub fn layout(&self, planned: Option<&[Vec<usize>]>, words: &mut Words) -> Result<CallLayout> {
        let (operands, mut layouts) = (self.call.operands(), CallLayout::new());
        for (index, given) in operands.iter().enumerate() {
            let (layout, own) = match *given {
                Given::Scalar(bits) => (CallOperand::Scalar, bits),
                Given::InPlace(output) => (
                    CallOperand::InPlace(self.call.output_for(
                        index,
                        output,
                        &self.types[..operands.len()],
                    )?),
                    [0; 2],
                ),
                Given::Array(region, view) => {
                    let address = region.address
                        + view.map_or(0, |it| it.first * self.types[index].bytes()) as u64;
                    (self.array(index, (region, view), address, planned)?, [address, 0])
                }
                Given::Padded(region, rows) => {
                    let mut array = ArrayLayout::new(rows.seen.clone(), false);
                    array.terms.is_padded = true;
                    let address = region.address + (rows.first * self.types[index].bytes()) as u64;
                    (CallOperand::Array(array), [address, rows.len as u64])
                }
                Given::Address(region, _) => (CallOperand::Scalar, [region.address, 0]),
            };
            layouts.push(layout);
            words.extend(own);
        }
        layouts.resize(self.types.len(), dense(&[]));
        for (index, planned) in planned.into_iter().flatten().enumerate() {
            let (name, shape) = (self.call.name(index), shape_of(&layouts, index));
            ensure!(
                shape == planned,
                "{name} has the shape {shape:?}, but the job was planned for {planned:?}"
            );
        }
        Ok(layouts)
    }

    fn array(
        &self,
        index: usize,
        (region, view): (Region, Option<&ViewLayout>),
        address: u64,
        planned: Option<&[Vec<usize>]>,
    ) -> Result<CallOperand> {
        let (element, operands) = (self.types[index], self.call.operands());
        let (aligned, len) = (
            address.is_multiple_of(2 * element.primitive.bytes() as u64),
            region.bytes / element.bytes(),
        );
        let output = index.checked_sub(self.arguments);
        let is_this = |given: &Given| matches!(*given, Given::InPlace(own) if Some(own) == output);
        let argument =
            if index < self.arguments { Some(index) } else { operands.iter().position(is_this) };
        let layout = match (view, argument) {
            (_, None) if view.is_none_or(ViewLayout::is_dense) => ViewLayout::row_major(&[]),
            (Some(view), _) => view.clone(),
            (None, _) => match planned.zip(argument) {
                Some((shapes, argument)) => {
                    ViewLayout::dense(len, &shapes[argument]).map_err(|error| {
                        error.during(format_args!("take {}", self.call.name(index)))
                    })?
                }
                None => ViewLayout::row_major(&[len]),
            },
        };
        Ok(normalised(layout, aligned))
    }

    /// Like [`Self::layout`], where each operand broadcasts to one of `shapes` as a map's does.
    pub fn broadcast_layout(&self, shapes: &[Vec<usize>], words: &mut Words) -> Result<CallLayout> {
        let (operands, mut layouts) = (self.call.operands(), CallLayout::new());
        for (index, (given, shape)) in operands.iter().zip(shapes).enumerate() {
            let (mut binding, mut own) =
                (Binding { shape: shape[..].into(), ..Binding::default() }, Words::new());
            layouts.push(if let Given::InPlace(output) = *given {
                let output = self.call.output_for(index, output, &self.types[..operands.len()])?;
                let name = self.call.name(index);
                ensure!(
                    shapes[output] == *shape,
                    "{name} is `InPlace`, but its closure does not work on the output's elements"
                );
                CallOperand::InPlace(output)
            } else {
                self.call.bind(index, self.types, &mut binding, &mut own)?;
                let layout = ViewLayout {
                    shape: binding.shape,
                    strides: binding.strides[..].into(),
                    first: 0,
                };
                match binding.roles[0] {
                    OperandKind::Scalar => CallOperand::Scalar,
                    OperandKind::Array { aligned } => normalised(layout, aligned),
                }
            });
            own.resize(2, 0);
            words.extend(own);
        }
        layouts.extend(shapes[operands.len()..].iter().map(|shape| dense(shape)));
        Ok(layouts)
    }

    /// Refuses outputs that do not have their results' shapes.
    pub fn check_outputs(&self, results: &[ViewLayout]) -> Result<()> {
        for ((index, given), result) in
            self.call.operands().iter().enumerate().skip(self.arguments).zip(results)
        {
            let (name, shape) = (self.call.name(index), &result.shape[..]);
            match *given {
                Given::Array(_, Some(view)) => check_shape(name, &view.shape, shape)?,
                Given::Padded(_, rows) => check_shape(name, &rows.seen.shape, shape)?,
                Given::Array(region, None) => {
                    let len = region.bytes / self.types[index].bytes();
                    ensure!(
                        len == result.count(),
                        "{name} has {len} elements, but the result has the shape {shape:?}"
                    );
                }
                _ => unreachable!("an output is an array"),
            }
        }
        Ok(())
    }
}

fn check_shape(name: impl std::fmt::Display, own: &[usize], result: &[usize]) -> Result<()> {
    ensure!(own == result, "{name} has the shape {own:?}, but the result has the shape {result:?}");
    Ok(())
}

pub(super) fn shape_of(layout: &[CallOperand], index: usize) -> &[usize] {
    CallOperand::array(layout, index).map_or(&[], |(_, it)| &it.layout.shape)
}

/// The same layout with the results' shapes in its dense outputs.
pub(super) fn completed(layout: &[CallOperand], results: &[&[usize]]) -> Result<Vec<CallOperand>> {
    let (mut complete, first) = (layout.to_vec(), layout.len() - results.len());
    for (index, result) in (first..).zip(results) {
        let (_, own) = CallOperand::array(layout, index).expect("an output is an array");
        if own.layout.shape.is_empty() && !layout.contains(&CallOperand::InPlace(index)) {
            complete[index] = normalised(ViewLayout::row_major(result), own.aligned);
        }
        check_shape(format_args!("output {}", index - first), shape_of(&complete, index), result)?;
    }
    Ok(complete)
}
