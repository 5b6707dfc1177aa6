//! A transform or a filter with the user's closures around it, as plain data.

use super::array::Array;
use super::buffer::Buffer;
use super::layout::Layout;
use crate::engine::native::{Linear, Sum};
use crate::engine::options::Direction;
use crate::error::Result;
use crate::expr::{Binding, Mapping, OperandKind};
use crate::shape::{ElementType, dense_strides};
use std::ops::Range;
use std::sync::Arc;

/// Where a closure runs, which says what it takes from the transforms and gives to them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Moment {
    Before,
    Between,
    /// After the transform, where it gives the terms of a sum.
    Terms,
    After,
}

/// One closure, with the layout of what a call gives it.
#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub mapping: Arc<Mapping>,
    pub moment: Moment,
    /// The call's operands for it.
    pub binding: Binding,
    /// Where their words start among the call's.
    pub first_word: usize,
    /// For each of those operands, where its elements lie if its strides do not say.
    pub piecewise: Vec<Option<Arc<PiecewiseLayout>>>,
}

/// A dense array in which a closure's elements lie in patches, such as a signal's mirrored ends.
/// An element that is in no patch reads as zero, and is not written.
#[derive(Debug)]
pub(crate) struct PiecewiseLayout {
    /// But for `axis`, the array's indices are the closure's own.
    pub shape: Vec<usize>,
    pub axis: usize,
    /// The index along `axis` as a sum of the closure's, and the range in which that holds. No
    /// element is in two.
    pub patches: Vec<(Linear, Range<usize>)>,
}

/// One of a closure's inputs or outputs.
#[derive(Clone, Copy)]
pub(crate) enum StageOperand<'a> {
    /// What a transform gives to the closure, or takes from it.
    Carried,
    Scalar {
        word: usize,
    },
    Array {
        word: usize,
        strides: &'a [isize],
        aligned: bool,
    },
    Patches {
        word: usize,
        layout: &'a PiecewiseLayout,
        aligned: bool,
    },
}

/// How far apart neighbours are along each axis, in either direction.
pub(super) fn magnitudes(strides: &[isize]) -> Vec<usize> {
    strides.iter().map(|stride| stride.unsigned_abs()).collect()
}

impl Stage {
    /// The stage with a dense array for each operand.
    fn dense(mapping: Arc<Mapping>, moment: Moment, shape: &[usize], first_word: usize) -> Self {
        let (binding, piecewise) = Default::default();
        let mut stage = Self { mapping, moment, binding, first_word, piecewise };
        let count = stage.given_types().len();
        (stage.binding, stage.piecewise) = (Binding::dense(shape, count), vec![None; count]);
        stage
    }

    /// The types of the operands that a call gives.
    pub fn given_types(&self) -> &[ElementType] {
        let types = &self.mapping.formula.types;
        let [takes, gives] =
            [Moment::Before, Moment::After].map(|end| usize::from(self.moment != end));
        &types[takes..types.len() - gives]
    }

    /// The formula's inputs, and then its outputs.
    pub fn operands(&self) -> Vec<(ElementType, StageOperand<'_>)> {
        let (mut next, mut rows) = (self.first_word, self.binding.rows());
        let given = self.binding.roles.iter().zip(self.given_types()).zip(&self.piecewise);
        let given = given.map(|((role, element), layout)| {
            let word = next;
            next += if *role == OperandKind::Scalar { element.parts() } else { 1 };
            match *role {
                OperandKind::Scalar => StageOperand::Scalar { word },
                OperandKind::Array { aligned } => {
                    let strides = rows.next().expect("each array has strides");
                    match layout {
                        Some(layout) => StageOperand::Patches { word, layout, aligned },
                        None => StageOperand::Array { word, strides, aligned },
                    }
                }
            }
        });
        let carried = |end| (self.moment != end).then_some(StageOperand::Carried);
        let operands =
            carried(Moment::Before).into_iter().chain(given).chain(carried(Moment::After));
        self.mapping.formula.types.iter().copied().zip(operands).collect()
    }

    /// Whether an array has an element of its own for each of the stage's.
    pub fn is_whole(&self, strides: &[isize]) -> bool {
        strides.iter().zip(&self.binding.shape).all(|(&stride, &len)| stride != 0 || len == 1)
    }

    /// The caller's array, if the stage only copies it and cuFFT could take it as it is.
    pub(super) fn bypass(&self) -> Option<Buffer> {
        let dense = Binding::dense(&self.binding.shape, 1);
        let Binding { roles, strides, .. } = &self.binding;
        (self.mapping.formula.is_identity() && *roles == dense.roles && *strides == dense.strides)
            .then_some(Buffer::Operand(self.first_word))
    }

    /// The binding and the addresses of the stage as a kernel of its own, which carries its data in
    /// the dense array `carried`.
    pub(super) fn alone(&self, carried: Buffer) -> (Binding, Vec<Buffer>) {
        let own = Binding::dense(&self.binding.shape, 1);
        let mut binding =
            Binding { is_wide: self.binding.is_wide, ..Binding::dense(&own.shape, 0) };
        let mut buffers = Vec::new();
        for (element, operand) in self.operands() {
            let (role, strides) = match operand {
                StageOperand::Carried => {
                    buffers.push(carried);
                    (own.roles[0], &own.strides[..])
                }
                StageOperand::Scalar { word } => {
                    buffers.extend((word..).take(element.parts()).map(Buffer::Operand));
                    (OperandKind::Scalar, &[][..])
                }
                StageOperand::Array { word, strides, aligned } => {
                    buffers.push(Buffer::Operand(word));
                    (OperandKind::Array { aligned }, strides)
                }
                StageOperand::Patches { .. } => unreachable!("only a pass takes patches"),
            };
            binding.roles.push(role);
            binding.strides.extend_from_slice(strides);
        }
        (binding, buffers)
    }

    /// The distances that decide in which order passes go through the stage: those of its last whole array.
    pub fn leading_strides(&self) -> Vec<usize> {
        let whole = self.binding.rows().filter(|strides| self.is_whole(strides)).last();
        whole.map_or_else(|| dense_strides(&self.binding.shape), magnitudes)
    }

    /// The stage of a chunk with this many rows along axis 0.
    fn in_chunks(&mut self, rows: usize) {
        let (types, rank) = (self.given_types().to_vec(), self.binding.shape.len());
        let Binding { shape, roles, strides, .. } = &mut self.binding;
        let arrays = roles.iter_mut().zip(types).filter(|(role, _)| **role != OperandKind::Scalar);
        for ((role, element), strides) in arrays.zip(strides.chunks(rank)) {
            if rows * strides[0].unsigned_abs() * element.parts() % 2 == 1 {
                *role = OperandKind::Array { aligned: false };
            }
        }
        shape[0] = rows;
    }
}

/// `after(transform(before(..)))`, or with a closure between, `after(inverse(between(forward(before(..)))))`.
#[derive(Clone, Debug)]
pub(crate) struct Staged {
    /// It is dense, since the call's arrays bring their own strides.
    pub layout: Arc<Layout>,
    /// That of the last transform.
    pub direction: Direction,
    pub scale: f64,
    /// In the order of their moments.
    pub stages: Vec<Stage>,
    /// What adds up the terms that one closure gives, for the last to take.
    pub sum: Option<Sum>,
    /// Whether what the first closure gives is [screened](crate::engine::kernels::screen). That closure's first
    /// argument is then the flag's address. Only a pass can do this.
    pub screens: bool,
    /// Whether a closure may read an output, which then cannot hold the data between passes.
    pub reads_output: bool,
}

impl Staged {
    /// With dense arrays. A `sum` comes with the shape that it leaves, and with one more mapping, for
    /// its terms. Otherwise three mappings make a filter.
    pub fn new(
        layout: Arc<Layout>,
        (direction, scale): (Direction, f64),
        mappings: &[Arc<Mapping>],
        sum: Option<(Sum, Vec<usize>)>,
    ) -> Result<Self> {
        let [input, output] = layout.arrays(direction).map(|array| &array.shape);
        let is_filter = mappings.len() - usize::from(sum.is_some()) == 3;
        let mut places = match is_filter {
            true => vec![(Moment::Before, output), (Moment::Between, input)],
            false => vec![(Moment::Before, input)],
        };
        match &sum {
            Some((_, last)) => places.extend([(Moment::Terms, output), (Moment::After, last)]),
            None => places.push((Moment::After, output)),
        }
        let (mut stages, mut words) = (Vec::new(), 0);
        for (mapping, (moment, shape)) in mappings.iter().zip(places) {
            let stage = Stage::dense(mapping.clone(), moment, shape, words);
            mapping.check(&stage.alone(Buffer::Nowhere).0)?;
            words += stage.given_types().len();
            stages.push(stage);
        }
        Ok(Self {
            layout,
            direction,
            scale,
            stages,
            sum: sum.map(|(sum, _)| sum),
            screens: false,
            reads_output: true,
        })
    }

    pub fn before(&self) -> &Stage {
        &self.stages[0]
    }

    pub(super) fn flag(&self) -> Option<Buffer> {
        self.screens.then(|| Buffer::Operand(self.before().first_word))
    }

    pub fn between(&self) -> Option<&Stage> {
        self.stages.iter().find(|stage| stage.moment == Moment::Between)
    }

    pub fn after(&self) -> &Stage {
        &self.stages[self.stages.len() - 1]
    }

    /// An output that can hold the last transform's data between its passes, with its strides.
    pub(super) fn spare_output(&self) -> Option<(Buffer, &[isize])> {
        let (after, result) = (self.after(), self.arrays()[1]);
        let is_free = !self.reads_output && self.sum.is_none() && result.complex;
        match after.operands().get(after.mapping.formula.inputs().len()).filter(|_| is_free)? {
            &(element, StageOperand::Array { word, strides, aligned: true }) => (element
                == ElementType::float(result.format, true))
            .then_some((Buffer::Operand(word), strides)),
            _ => None,
        }
    }

    /// What the first closure gives, and what the last takes.
    pub fn arrays(&self) -> [&Array; 2] {
        match self.between() {
            Some(_) => [&self.layout.signal; 2],
            None => self.layout.arrays(self.direction),
        }
    }

    /// For each of the call's words, the bytes from one row along axis 0 to the next. A position
    /// along that axis, patches or a sum make rows differ, and then there are none.
    pub(super) fn row_bytes(&self) -> Option<Vec<isize>> {
        let mut words = Vec::new();
        for (element, operand) in self.stages.iter().flat_map(Stage::operands) {
            match operand {
                StageOperand::Carried => {}
                StageOperand::Scalar { .. } => words.resize(words.len() + element.parts(), 0),
                StageOperand::Array { strides, .. } => {
                    words.push(strides[0] * element.bytes() as isize)
                }
                StageOperand::Patches { .. } => return None,
            }
        }
        let counts_rows = |stage: &Stage| stage.mapping.formula.positions.contains(&0);
        (self.sum.is_none()
            && !self.layout.axes.contains(&0)
            && !self.stages.iter().any(counts_rows))
        .then_some(words)
    }

    pub(super) fn in_chunks(mut self, layout: Arc<Layout>) -> Self {
        self.stages.iter_mut().for_each(|stage| stage.in_chunks(layout.shape[0]));
        Self { layout, ..self }
    }
}
