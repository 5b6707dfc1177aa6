//! The operations that a node can be.

use super::bands::Bands;
use super::gridding::Gridding;
use super::index::{Atom, Index};
use super::options::{Direction, Mode};
use super::recurrence::{Recurrence, ScanLine, ScanOutput};
use crate::codegen::Operation;
use crate::shape::{ElementType, Format, Primitive};
use smallvec::SmallVec;
use std::sync::Arc;

/// A node's place in its graph, which is after those of its operands.
pub(crate) type NodeId = usize;

/// The scalar nodes of a real or a complex array. They have one shape.
pub(crate) type Parts = SmallVec<[NodeId; 2]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NodeOp {
    Constant(Primitive, u64),
    /// Its operands broadcast.
    Apply(Operation, SmallVec<[NodeId; 3]>),
    /// The `i64` indices along an axis of this length.
    Arange(usize),
    View(NodeId, Arc<Reindex>),
    Part {
        whole: NodeId,
        part: usize,
    },
    /// Two ways to one value. The first is better only if the whole node with this tag can join a pass.
    Either {
        fused: NodeId,
        plain: NodeId,
        tag: usize,
    },

    /// One at the fixed level is a *setting*, such as a filter's response. Only the setup may read it.
    Argument {
        slot: usize,
        level: u32,
        element: ElementType,
        shape: Vec<usize>,
    },
    /// Constants from the host.
    Table {
        bytes: Arc<[u8]>,
        element: ElementType,
        shape: Vec<usize>,
    },
    /// Scalars that are put in memory, at `level` or deeper. Those with different tags are kept apart.
    Stored {
        value: Parts,
        level: u32,
        tag: usize,
    },
    /// Only its ends scale it. If `is_real`, the last of its axes has only half of its frequencies.
    Transform {
        operand: Parts,
        axes: SmallVec<[AxisTransform; 3]>,
        direction: Direction,
        is_real: bool,
        /// The scalar argument with the address of a flag, if a pass is to screen the operand for NaNs.
        screen: Option<usize>,
        ends: Option<Box<Ends>>,
        /// If its axis and the one before it are the two parts of a longer one, the length of that. It then has the
        /// twiddles that join them.
        part_of: Option<usize>,
    },
    /// The axes are sorted, and the result lacks them.
    Reduce {
        operand: Parts,
        reducer: Reducer,
        axes: Vec<usize>,
        /// That of its `Either`, or 0 if it has none.
        tag: usize,
    },
    /// A sum that only a pass can do. The result has one axis in the place of `axis`, or of that and the next.
    Summed {
        operand: Parts,
        axis: usize,
        summing: Summing,
        tag: usize,
    },
    /// An array whose every element is in one of the pieces. Their values have one shape.
    Assembled {
        pieces: Vec<Placed>,
        shape: Vec<usize>,
    },
    /// The writes of one of the crate's own closures, each a value, its address and a condition. The first value
    /// has the shape that the others broadcast to.
    Writes(Vec<[NodeId; 3]>),
    /// Zeros of the shape `shape`, to which each value is added at its indices, if those are within it.
    Scatter {
        added: Placed,
        shape: Vec<usize>,
    },
    /// `base` with some elements replaced. In a loop that has no other use for it, only those are written.
    Updated {
        placed: Placed,
        base: Parts,
    },
    Scan(Box<Scanning>),
    Gridding(Box<Gridding<Parts>>),
    Convolve(Box<Convolving>),
    /// What a convolution makes of its kernel before it starts, in `len` complex numbers.
    Response {
        kernel: Parts,
        of: Arc<Convolved>,
        len: usize,
    },
    /// What a loop's variable is at the start of a round. The tag tells apart those of different loops.
    State {
        element: ElementType,
        shape: Vec<usize>,
        level: u32,
        tag: usize,
    },
    Loop(Box<Loop>),
    /// What a variable is after its loop.
    Final {
        of_loop: NodeId,
        state: NodeId,
    },
}

/// Values with their indices in some array, as sums over their own shape. Those outside it are left out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Placed {
    pub values: Parts,
    pub indices: Vec<Index>,
}

impl Placed {
    fn visit_operands(&mut self, visit: &mut dyn FnMut(&mut NodeId)) {
        self.values.iter_mut().for_each(&mut *visit);
        self.indices.iter_mut().for_each(|index| index.visit_values(visit));
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Summing {
    /// Frames that start this far apart.
    Overlaps {
        hop: usize,
    },
    Bands(Arc<Bands>),
}

/// A recurrence that goes along each *run* of a line by itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scanning {
    pub recurrence: Recurrence,
    pub line: ScanLine,
    /// The steps of a run. A line's last may have fewer.
    pub run: usize,
    /// These have one shape, which has elements.
    pub inputs: Vec<NodeId>,
    /// The stack of each run's first state, and that of any coefficients. They broadcast to the runs.
    pub stacks: Vec<NodeId>,
    pub output: ScanOutput,
}

/// How a view finds its elements in its source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reindex {
    pub shape: Vec<usize>,
    /// One for each axis of the source, as sums over `shape`. The nodes in them broadcast to it.
    pub indices: Vec<Index>,
    /// Whether an index may lie outside the source, which gives 0.
    pub pads: bool,
}

impl Reindex {
    /// The view's axis that is the whole of this one of its source, which has `len` elements, and is nothing else.
    pub fn keeps(&self, axis: usize, len: usize) -> Option<usize> {
        let [(Atom::Axis(own), 1)] = self.indices[axis].terms[..] else { return None };
        let uses = self.indices.iter().filter(|index| index.mentions(own)).count();
        (self.indices[axis].origin == 0 && self.shape[own] == len && uses == 1).then_some(own)
    }
}

/// The signal has `len` points along `axis`. The operand is padded or cut to fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AxisTransform {
    pub axis: usize,
    pub len: usize,
}

/// The work around a plan's transform. cuFFT's steps do it too, so it takes no kernel that has to be compiled,
/// and they read and write the caller's arrays in any layout.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ends {
    /// The result is cut to this shape.
    pub shape: Vec<usize>,
    /// The bits of the `f64` that it is multiplied by.
    pub scale: u64,
    pub hooks: Hooks,
}

/// Whether the user's functions load a transform's input, and store its output before that is scaled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Hooks {
    pub load: bool,
    pub store: bool,
}

impl Hooks {
    pub fn any(self) -> bool {
        self.load || self.store
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ConvolutionKind {
    /// Along the last `rank` axes. If it `may_sum`, direct sums take the place of passes where they are faster.
    Linear { rank: usize, mode: Mode, correlates: bool, may_sum: bool },
    /// A filter along these axes, whose kernel is given as its spectrum.
    Circular { axes: Vec<usize> },
}

/// A convolution without its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Convolved {
    pub kind: ConvolutionKind,
    /// That of the signal.
    pub element: ElementType,
    /// The signal's and the kernel's.
    pub shapes: [Vec<usize>; 2],
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Convolving {
    pub signal: Parts,
    /// The scheduler leaves it only for direct sums.
    pub kernel: Parts,
    /// The scheduler adds it, unless all the sums are direct.
    pub response: Parts,
    pub of: Arc<Convolved>,
    pub shape: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Loop {
    pub count: usize,
    /// That of its variables' states, and so of its body.
    pub level: u32,
    pub variables: Vec<LoopVariable>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LoopVariable {
    pub state: NodeId,
    pub initial: Parts,
    pub next: Parts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reducer {
    Sum,
    Mean,
    Min,
    Max,
    ArgMin,
    ArgMax,
}

impl Reducer {
    pub fn name(self) -> &'static str {
        ["sum", "mean", "min", "max", "argmin", "argmax"][self as usize]
    }

    pub fn adds(self) -> bool {
        matches!(self, Self::Sum | Self::Mean)
    }

    pub fn finds_index(self) -> bool {
        matches!(self, Self::ArgMin | Self::ArgMax)
    }

    /// The type of its result for elements of this type, as in NumPy.
    pub fn result_type(self, element: ElementType) -> ElementType {
        let primitive = match (self, element.primitive) {
            (Self::ArgMin | Self::ArgMax, _) => return ElementType::real(Primitive::Signed(8)),
            (Self::Min | Self::Max, same) | (_, same @ Primitive::Float(_)) => same,
            (Self::Mean, _) => Primitive::Float(Format::F64),
            (Self::Sum, Primitive::Unsigned(_)) => Primitive::Unsigned(8),
            (Self::Sum, _) => Primitive::Signed(8),
        };
        ElementType { primitive, ..element }
    }
}

impl NodeOp {
    pub fn is_whole(&self) -> bool {
        use NodeOp::*;
        !matches!(
            self,
            Constant(..) | Apply(..) | Arange(_) | View(..) | Part { .. } | Either { .. }
        )
    }

    /// Whether a kernel computes it, so that it can be written wherever it is wanted.
    pub fn is_computed(&self) -> bool {
        use NodeOp::*;
        self.is_whole() && !matches!(self, Argument { .. } | Table { .. } | State { .. })
    }

    pub fn visit_operands(&mut self, visit: &mut dyn FnMut(&mut NodeId)) {
        use NodeOp::*;
        match self {
            Constant(..) | Arange(_) | Argument { .. } | Table { .. } | State { .. } => {}
            Apply(_, operands) => operands.iter_mut().for_each(visit),
            View(source, reindex) => {
                visit(source);
                if reindex.indices.iter().any(|index| index.complexity() > 0) {
                    Arc::make_mut(reindex).indices.iter_mut().for_each(|it| it.visit_values(visit));
                }
            }
            Part { whole, .. } => visit(whole),
            Either { fused, plain, .. } => [fused, plain].into_iter().for_each(visit),
            Writes(writes) => writes.iter_mut().flatten().for_each(visit),
            Stored { value: parts, .. }
            | Summed { operand: parts, .. }
            | Response { kernel: parts, .. }
            | Transform { operand: parts, .. }
            | Reduce { operand: parts, .. } => parts.iter_mut().for_each(visit),
            Scatter { added, .. } => added.visit_operands(visit),
            Updated { placed, base } => {
                placed.visit_operands(visit);
                base.iter_mut().for_each(visit)
            }
            Assembled { pieces, .. } => pieces.iter_mut().for_each(|it| it.visit_operands(visit)),
            Scan(it) => it.inputs.iter_mut().chain(&mut it.stacks).for_each(visit),
            Gridding(it) => it.points.iter_mut().chain(&mut it.values).for_each(visit),
            Convolve(it) => {
                it.signal.iter_mut().chain(&mut it.kernel).chain(&mut it.response).for_each(visit)
            }
            Loop(it) => {
                for LoopVariable { state, initial, next } in &mut it.variables {
                    [state].into_iter().chain(initial).chain(next).for_each(&mut *visit);
                }
            }
            Final { of_loop, state } => [of_loop, state].into_iter().for_each(visit),
        }
    }
}
