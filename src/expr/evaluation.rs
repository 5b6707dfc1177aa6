//! The code that a formula becomes inside any kernel.
//!
//! A thread takes its elements in *groups*. Each element goes as far as the next division or new angle, and then the
//! group takes that step together, with one branch for rare operands.

use super::formula::{Formula, Node, Writing};
use super::pieces::{Pieces, Place};
use crate::codegen::{
    Cells, Dynamic, Frame, Input, Kernel, Operation, Output, Predicate, ReducedAngle,
};
use crate::shape::{ElementType, Primitive};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// More elements than this overlap no better.
const LARGEST_GROUP: usize = 8;
/// With fewer, a pass would have so many branches that it compiled for long. It is half as many in `f64`.
const SMALLEST_GROUP: usize = 4;
/// The registers that a group may hold across a branch, beside a pass's line.
const GROUP_REGISTERS: usize = 40;

/// What a formula takes for one element.
pub(crate) struct ElementInputs<'k> {
    /// The parts of each input that it [reads](Formula::reads).
    pub inputs: Vec<Vec<Dynamic<'k>>>,
    /// They follow [`Formula::positions`].
    pub positions: Vec<Dynamic<'k>>,
    /// Where it is false, nothing is loaded by index.
    pub may_load: Predicate<'k>,
}

impl Formula {
    /// Those of `nodes` that a group takes together, in order.
    fn joint_steps(&self, nodes: Range<usize>) -> Vec<usize> {
        let mut angles = FxHashSet::default();
        let is_joint = |&index: &usize| match &self.nodes[index] {
            Some(Node::Apply(Operation::Circular(_), operands)) => angles.insert(operands[0]),
            Some(Node::Apply(Operation::Div, _)) => self.primitives[index].is_float(),
            _ => false,
        };
        nodes.filter(is_joint).collect()
    }

    /// How many elements should be evaluated together, or `None` if they would share nothing.
    pub fn group_len(&self) -> Option<usize> {
        let last_uses = self.last_uses();
        let words = |node: usize| self.primitives[node].bytes().div_ceil(4);
        let fitting = |step: usize| {
            let is_held = |&it: &usize| {
                last_uses[it] >= step && matches!(self.nodes[it], Some(Node::Apply(..)))
            };
            // The step adds up to two values of its own.
            let held = (0..step).filter(is_held).chain([step; 2]).map(words).sum::<usize>();
            (GROUP_REGISTERS / held).clamp(SMALLEST_GROUP / words(step), LARGEST_GROUP)
        };
        let steps = self.joint_steps(0..self.nodes.len());
        steps.into_iter().map(fitting).min().map(|len| 1 << len.ilog2())
    }

    /// Writes the code for one group of elements.
    pub fn evaluate<'k>(
        &self,
        k: Kernel<'k>,
        elements: &[ElementInputs<'k>],
    ) -> Vec<Evaluated<'k>> {
        let mut group = Vec::from_iter(elements.iter().map(|given| Progress::new(self, given)));
        match Pieces::of(self) {
            Some(pieces) => group.iter_mut().for_each(|element| element.call(k, &pieces)),
            None => self.compute(k, &mut group, 0..self.nodes.len()),
        }
        group.iter_mut().map(|element| self.evaluated(|node| element.value(k, node))).collect()
    }

    /// `value` gives that of each node which is a result or a store's operand.
    pub(super) fn evaluated<'k>(
        &self,
        mut value: impl FnMut(usize) -> Dynamic<'k>,
    ) -> Evaluated<'k> {
        let mut results = self.results.iter().map(|&it| value(it));
        let parts = |element: &ElementType| results.by_ref().take(element.parts()).collect();
        let outputs = self.outputs().iter().map(parts).collect();
        let store = |node: &Node| match *node {
            Node::Store(writing, operands) => Some((writing, operands.map(&mut value))),
            _ => None,
        };
        Evaluated { outputs, stores: self.nodes.iter().flatten().filter_map(store).collect() }
    }

    fn compute<'k>(&self, k: Kernel<'k>, group: &mut [Progress<'k, '_>], nodes: Range<usize>) {
        let mut next = nodes.start;
        for step in self.joint_steps(nodes.clone()) {
            group.iter_mut().for_each(|element| element.advance(k, next..step));
            match self.nodes[step].as_ref().expect("the step is needed") {
                Node::Apply(Operation::Div, operands) => {
                    let pair =
                        |it: &mut Progress<'k, '_>| [0, 1].map(|at| it.value(k, operands[at]));
                    let quotients = k.divide(&Vec::from_iter(group.iter_mut().map(pair)));
                    for (element, quotient) in group.iter_mut().zip(quotients) {
                        element.values.insert(step, quotient);
                    }
                    next = step + 1;
                }
                function => {
                    let angle = function.operands()[0];
                    let angles = Vec::from_iter(group.iter_mut().map(|it| it.value(k, angle)));
                    for (element, reduced) in group.iter_mut().zip(k.reduce_angles(&angles)) {
                        element.angles.insert(angle, reduced);
                    }
                    next = step;
                }
            }
        }
        group.iter_mut().for_each(|element| element.advance(k, next..nodes.end));
    }
}

/// One element, part of the way through a formula.
struct Progress<'k, 'a> {
    formula: &'a Formula,
    given: &'a ElementInputs<'k>,
    may_load: Predicate<'k>,
    /// Those of the nodes so far.
    values: FxHashMap<usize, Dynamic<'k>>,
    /// By the node that has the angle.
    angles: FxHashMap<usize, ReducedAngle<'k>>,
}

impl<'k, 'a> Progress<'k, 'a> {
    fn new(formula: &'a Formula, given: &'a ElementInputs<'k>) -> Self {
        Self {
            formula,
            given,
            may_load: given.may_load,
            values: Default::default(),
            angles: Default::default(),
        }
    }

    /// A node with no operands is made when it is first wanted.
    fn value(&mut self, k: Kernel<'k>, node: usize) -> Dynamic<'k> {
        let (formula, given) = (self.formula, self.given);
        *self.values.entry(node).or_insert_with(|| match formula.nodes[node] {
            Some(Node::Input { slot, part }) => given.inputs[slot][part],
            Some(Node::Position { axis }) => {
                let index = formula.positions.iter().take_while(|&&it| it != axis).count();
                given.positions[index].cast(Primitive::Signed(8))
            }
            Some(Node::Constant(primitive, bits)) => k.dynamic_constant(primitive, bits),
            Some(Node::Parameter(primitive, word)) => k.dynamic_reserved(primitive, word),
            _ => unreachable!("what is needed has been computed"),
        })
    }

    fn advance(&mut self, k: Kernel<'k>, nodes: Range<usize>) {
        for node in nodes {
            let Some(Node::Apply(operation, own)) = &self.formula.nodes[node] else { continue };
            let operands = Vec::from_iter(own.iter().map(|&it| self.value(k, it)));
            let value = match *operation {
                Operation::Load(primitive) => {
                    let guard = self.may_load & operands[1].typed();
                    Cells::<Input>::at(operands[0], primitive).load(1, guard)[0]
                }
                Operation::Circular(function) => self.angles[&own[0]].apply(function),
                operation => operands[0].apply(operation, &operands[1..]),
            };
            self.values.insert(node, value);
        }
    }

    /// Computes each piece in a function of its own.
    fn call(&mut self, k: Kernel<'k>, pieces: &Pieces) {
        let (formula, frame) = (self.formula, Frame::new(k, pieces.slots + 1));
        let load = |frame: Frame<'k>, places: &[Place]| {
            let value = |it: &Place| (it.node, frame.load(it.slot, formula.primitives[it.node]));
            FxHashMap::from_iter(places.iter().map(value))
        };
        pieces.inputs.iter().for_each(|it| frame.store(it.slot, self.value(k, it.node)));
        frame.store(pieces.slots, Dynamic::of(self.may_load, Primitive::Bool));
        for piece in &pieces.all {
            frame.call(|frame| {
                let values = load(frame, &piece.takes);
                let may_load = frame.load(pieces.slots, Primitive::Bool).typed();
                let mut own = [Self { values, may_load, ..Self::new(formula, self.given) }];
                formula.compute(k, &mut own, piece.nodes.clone());
                piece.leaves.iter().for_each(|it| frame.store(it.slot, own[0].values[&it.node]));
            });
        }
        self.values = load(frame, &pieces.results);
    }
}

pub(crate) struct Evaluated<'k> {
    /// The parts of each.
    pub outputs: Vec<Vec<Dynamic<'k>>>,
    stores: Vec<(Writing, [Dynamic<'k>; 3])>,
}

impl<'k> Evaluated<'k> {
    pub(super) fn values(&self) -> Vec<Dynamic<'k>> {
        let stored = self.stores.iter().flat_map(|(_, operands)| operands);
        self.outputs.iter().flatten().chain(stored).copied().collect()
    }

    pub fn scatters(&self) -> bool {
        !self.stores.is_empty()
    }

    /// Makes the formula's writes by index, where the element exists.
    pub fn scatter(&self, exists: Predicate<'k>) {
        for &(writing, [address, condition, value]) in &self.stores {
            let (place, guard) =
                (Cells::<Output>::at(address, value.primitive), exists & condition.typed());
            match writing {
                Writing::Replaces => place.store(&[value], guard),
                Writing::Adds => place.add_atomically(value, guard),
            }
        }
    }
}
