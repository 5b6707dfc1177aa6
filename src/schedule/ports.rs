//! Describes a stage of element-wise work to the engine, as a port with a closure.

use super::body::{Access, Body, BodyOperand};
use super::chain::Chain;
use super::storage::StorageId;
use super::tasks::{Addresses, Lowering, Place};
use crate::engine::native::{Linear, MemoryView, OperandPlace, Planner, Port, Response};
use crate::engine::recipe::{Buffer, Method};
use crate::expr::Mapping;
use crate::graph::{Atom, Index, NodeId, Reducer};
use crate::shape::{ElementType, dense_strides};
use std::sync::Arc;

/// The passes of one step, while they are being planned.
pub(super) struct Planning {
    pub planner: Planner,
    pub words: Addresses,
    /// For each word, the elements from one row along axis 0 to the next.
    pub row_strides: Vec<isize>,
    /// The length of axis 0 in a chunk.
    pub rows: Option<usize>,
    /// Whether a row's work depends on its number, so that a chunk could not stand for any other.
    pub counts_rows: bool,
    /// Each chain's arrays of partial results.
    pub partials: Vec<Vec<StorageId>>,
    /// The factors that are read from a copy in another order.
    pub reorderings: Vec<(Factor, Response)>,
    /// What the step's own chains compute.
    pub computed: Vec<NodeId>,
    /// Whether chains may share passes over images.
    pub has_images: bool,
    pub deck: Option<OnChip>,
}

/// A deck that a pass keeps in shared memory.
pub(super) struct OnChip {
    pub node: NodeId,
    /// The axis of its layers, among the node's axes and among the pass's.
    pub axes: [usize; 2],
    pub view: MemoryView,
}

impl Planning {
    /// For chains of which the first has transforms.
    pub fn new(method: Method, chains: &[&Chain]) -> Self {
        let format = chains[0].line.expect("it has a transform").format;
        Self {
            planner: Planner::new(method.hardware, method.design_rank, format),
            words: Addresses::default(),
            row_strides: Vec::new(),
            rows: None,
            counts_rows: false,
            partials: Vec::new(),
            reorderings: Vec::new(),
            computed: chains.iter().flat_map(|it| it.members()).map(|(id, ..)| id).collect(),
            has_images: false,
            deck: None,
        }
    }

    pub fn deck_along(&self) -> Option<(NodeId, usize)> {
        self.deck.as_ref().map(|it| (it.node, it.axes[0]))
    }

    pub fn note_reordering(&mut self, factor: Option<Factor>, response: Option<Response>) {
        if let Some((factor, response)) = factor.zip(response) {
            // The copy's rows lie at other distances.
            self.counts_rows |= self.row_strides[factor.word] != 0;
            self.reorderings.push((factor, response));
        }
    }
}

/// An array that a pass only multiplies its lines by.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    pub node: NodeId,
    pub word: usize,
    /// Whether the setup has it, and the pass comes later.
    pub is_fixed: bool,
}

fn linear(index: &Index) -> Linear {
    let add = |sum: Linear, (atom, by): &(Atom, i64)| {
        let Atom::Axis(axis) = atom else { unreachable!("a strided operand has plain sums") };
        sum + Linear::of(*axis) * *by as isize
    };
    index.terms.iter().fold(Linear::default() + index.origin as isize, add)
}

pub(super) fn view_of(
    access: &Access,
    buffer: Buffer,
    element: ElementType,
    strides: &[isize],
) -> MemoryView {
    let view = MemoryView::of(buffer, element, strides.iter().copied().enumerate());
    let view = view.starting_at(access.offset.origin as isize);
    access.bounds.iter().fold(view, |view, (index, len)| view.bounded(linear(index), *len))
}

impl Lowering<'_> {
    /// A stage as the engine takes it. Its lines go through memory in the order of its largest array, which is one
    /// that it writes if it `prefers_outputs`.
    pub(super) fn port(
        &self,
        planning: &mut Planning,
        Body { formula, operands }: Body,
        reducers: Vec<Reducer>,
        (domain, shape): (ElementType, &[usize]),
        prefers_outputs: bool,
    ) -> Port {
        let partials: usize = reducers.iter().map(|it| 1 + usize::from(it.finds_index())).sum();
        let (mut slots, mut leading) = (Vec::new(), None);
        planning.counts_rows |= formula.positions.contains(&0);
        let strides_of =
            |access: &Access| access.offset.strides(shape.len()).expect("it is a plain sum");
        // Says whether an array has an element for each of the stage's.
        let mut consider = |slot: usize, element: ElementType, strides: Vec<isize>| {
            let is_whole = strides.iter().zip(shape).all(|(&stride, &len)| stride != 0 || len == 1);
            if is_whole && slot + partials < operands.len() {
                let is_preferred = (slot >= formula.inputs().len()) == prefers_outputs;
                leading = leading.take().max(Some((is_preferred, element.bytes(), strides)));
            }
            is_whole
        };
        for (slot, (operand, &element)) in operands.iter().zip(&formula.types).enumerate() {
            let word = planning.words.0.len();
            let mut add = |storage, offset, row_stride| {
                planning.row_strides.push(row_stride);
                planning.words.add(Place { storage, offset })
            };
            slots.push(match *operand {
                BodyOperand::Carried => OperandPlace::Carried,
                BodyOperand::Layer(layer) => {
                    let OnChip { axes, view, .. } = planning.deck.as_ref().expect("it has layers");
                    OperandPlace::Array {
                        view: view.clone().at(axes[1], layer),
                        aligned: true,
                        is_whole: false,
                    }
                }
                BodyOperand::Scalar(storage) | BodyOperand::Address(storage) => {
                    for part in 0..element.parts() {
                        add(storage, part as isize, 0);
                    }
                    OperandPlace::Scalar { word, element }
                }
                BodyOperand::Strided(ref access) => {
                    let strides = strides_of(access);
                    let scalars_in_a_chunk =
                        planning.rows.unwrap_or(0) * element.parts() * strides[0].unsigned_abs();
                    let aligned = self.storages.all[access.storage].aligned
                        && scalars_in_a_chunk.is_multiple_of(2);
                    let view =
                        view_of(access, add(access.storage, 0, strides[0]), element, &strides);
                    planning.counts_rows |= access
                        .bounds
                        .iter()
                        .any(|(index, _)| index.terms.iter().any(|it| it.0 == Atom::Axis(0)));
                    // Chunks that wrote between each other's elements would share cache lines.
                    let interleaves =
                        strides[1..].iter().any(|it| it.unsigned_abs() > strides[0].unsigned_abs());
                    planning.counts_rows |= slot >= formula.inputs().len() && interleaves;
                    let is_whole = consider(slot, element, strides);
                    OperandPlace::Array { view, aligned, is_whole }
                }
                BodyOperand::Patches(ref patches) => {
                    let (storage, buffer) =
                        (&self.storages.all[patches[0].storage], add(patches[0].storage, 0, 0));
                    let views = patches
                        .iter()
                        .map(|it| view_of(it, buffer, element, &strides_of(it)))
                        .collect();
                    let in_order = (storage.shape == shape).then(|| {
                        MemoryView::of(buffer, element, storage.strides.iter().copied().enumerate())
                    });
                    planning.counts_rows = true;
                    consider(slot, element, strides_of(&patches[0]));
                    OperandPlace::Patches { views, aligned: storage.aligned, in_order }
                }
            });
        }
        let dense = || dense_strides(shape).into_iter().map(usize::cast_signed).collect();
        let strides: Vec<_> = leading.map_or_else(dense, |(.., strides)| strides);
        let domain = MemoryView::of(
            Buffer::Nowhere,
            domain,
            strides.into_iter().map(isize::abs).enumerate(),
        );
        let mut shape = shape.to_vec();
        shape[0] = planning.rows.unwrap_or(shape[0]);
        Port::of_closure(Arc::new(Mapping::new(formula)), slots, reducers, domain, &shape)
    }
}
