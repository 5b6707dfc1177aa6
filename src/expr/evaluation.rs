//! The code that a formula becomes inside any kernel.
//!
//! A thread takes its elements in *groups*. Each element goes as far as the next division or new angle, and then the
//! group takes that step together, with one branch for rare operands.

use super::formula::{Formula, Node, Writing};
use crate::codegen::{Cells, Dynamic, Input, Kernel, Operation, Output, Predicate, ReducedAngle};
use crate::shape::Primitive;
use rustc_hash::{FxHashMap, FxHashSet};

/// More elements than this overlap no better.
const LARGEST_GROUP: usize = 8;
/// The registers that a group may hold across a branch, beside a pass's line.
const GROUP_REGISTERS: usize = 40;

/// What a formula takes for one element.
pub(crate) struct ElementInputs<'k> {
    /// The parts of each input that it [reads](Formula::reads).
    pub inputs: Vec<Vec<Dynamic<'k>>>,
    /// They follow [`Formula::positions`].
    pub positions: Vec<Dynamic<'k>>,
}

impl Formula {
    /// The nodes that a group takes together, in order.
    fn joint_steps(&self) -> Vec<usize> {
        let mut angles = FxHashSet::default();
        let is_joint = |&index: &usize| match &self.nodes[index] {
            Some(Node::Apply(Operation::Circular(_), operands)) => angles.insert(operands[0]),
            node => matches!(node, Some(Node::Apply(Operation::Div, _))),
        };
        (0..self.nodes.len()).filter(is_joint).collect()
    }

    /// How many elements should be evaluated together, or `None` if they would share nothing.
    pub fn group_len(&self) -> Option<usize> {
        let mut last_use = vec![0; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            node.iter().flat_map(Node::operands).for_each(|&it| last_use[it] = index);
        }
        self.results.iter().for_each(|&it| last_use[it] = usize::MAX);
        let is_computed = |index: usize| matches!(self.nodes[index], Some(Node::Apply(..)));
        let held = |step| (0..step).filter(|&it| last_use[it] >= step && is_computed(it)).count();
        // The step adds up to two values of its own.
        let values = self.joint_steps().into_iter().map(held).max()? + 2;
        let words = self.types.iter().map(|it| it.primitive.bytes().div_ceil(4)).max();
        let fitting = GROUP_REGISTERS / (values * words.unwrap_or(1));
        Some(1 << fitting.clamp(1, LARGEST_GROUP).ilog2())
    }

    /// Writes the code for one group of elements.
    pub fn evaluate_group<'k>(
        &self,
        k: Kernel<'k>,
        elements: &[ElementInputs<'k>],
    ) -> Vec<Evaluated<'k>> {
        let mut group = Vec::from_iter(elements.iter().map(|given| Progress {
            formula: self,
            given,
            values: Vec::new(),
            angles: FxHashMap::default(),
            stores: Vec::new(),
        }));
        for step in self.joint_steps() {
            group.iter_mut().for_each(|element| element.advance(k, step));
            match self.nodes[step].as_ref().expect("the step is needed") {
                Node::Apply(Operation::Div, operands) => {
                    let pairs = group.iter().map(|it| [0, 1].map(|at| it.value(operands[at])));
                    let quotients = k.divide(&Vec::from_iter(pairs));
                    for (element, quotient) in group.iter_mut().zip(quotients) {
                        element.values.push(Some(quotient));
                    }
                }
                function => {
                    let angle = function.operands()[0];
                    let angles = Vec::from_iter(group.iter().map(|it| it.value(angle)));
                    for (element, reduced) in group.iter_mut().zip(k.reduce_angles(&angles)) {
                        element.angles.insert(angle, reduced);
                    }
                }
            }
        }
        group.into_iter().map(|element| element.finish(k)).collect()
    }
}

/// One element, part of the way through a formula.
struct Progress<'k, 'a> {
    formula: &'a Formula,
    given: &'a ElementInputs<'k>,
    /// Those of the nodes so far.
    values: Vec<Option<Dynamic<'k>>>,
    /// By the node that has the angle.
    angles: FxHashMap<usize, ReducedAngle<'k>>,
    stores: Vec<(Writing, [Dynamic<'k>; 3])>,
}

impl<'k> Progress<'k, '_> {
    fn value(&self, node: usize) -> Dynamic<'k> {
        self.values[node].expect("what is needed has been computed")
    }

    /// Computes the nodes before `end`.
    fn advance(&mut self, k: Kernel<'k>, end: usize) {
        for node in &self.formula.nodes[self.values.len()..end] {
            let value = node.as_ref().and_then(|node| self.compute(k, node));
            self.values.push(value);
        }
    }

    fn compute(&mut self, k: Kernel<'k>, node: &Node) -> Option<Dynamic<'k>> {
        let operands = Vec::from_iter(node.operands().iter().map(|&it| self.value(it)));
        Some(match *node {
            Node::Input { slot, part } => self.given.inputs[slot][part],
            Node::Position { axis } => {
                let index = self.formula.positions.iter().take_while(|&&it| it != axis).count();
                self.given.positions[index].cast(Primitive::Signed(8))
            }
            Node::Constant(primitive, bits) => k.dynamic_constant(primitive, bits),
            Node::Parameter(primitive, word) => k.dynamic_reserved(primitive, word),
            Node::Apply(Operation::Load(primitive), _) => {
                Cells::<Input>::at(operands[0], primitive).load(1, operands[1].typed())[0]
            }
            Node::Apply(Operation::Circular(function), ref angle) => {
                self.angles[&angle[0]].apply(function)
            }
            Node::Apply(operation, _) => operands[0].apply(operation, &operands[1..]),
            Node::Store(writing, _) => {
                self.stores.push((writing, [operands[0], operands[1], operands[2]]));
                return None;
            }
        })
    }

    fn finish(mut self, k: Kernel<'k>) -> Evaluated<'k> {
        let formula = self.formula;
        self.advance(k, formula.nodes.len());
        let mut results = formula.results.iter().map(|&it| self.value(it));
        let outputs =
            formula.outputs().iter().map(|it| results.by_ref().take(it.parts()).collect());
        Evaluated { outputs: outputs.collect(), stores: self.stores }
    }
}

pub(crate) struct Evaluated<'k> {
    /// The parts of each.
    pub outputs: Vec<Vec<Dynamic<'k>>>,
    stores: Vec<(Writing, [Dynamic<'k>; 3])>,
}

impl<'k> Evaluated<'k> {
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
