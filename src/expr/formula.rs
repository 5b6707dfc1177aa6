//! A traced closure as plain data, and the code that it becomes inside any kernel.

use crate::codegen::{Dynamic, Kernel, Operation};
use crate::shape::{ElementType, Primitive};
use smallvec::SmallVec;

/// A function of the math library is about as much code as this many plain operations.
const CALL_SIZE: usize = 50;

/// One real value. Complex arithmetic is spelled out while tracing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Input {
        slot: usize,
        part: usize,
    },
    Position {
        axis: usize,
    },
    Constant(Primitive, u64),
    /// Its operands are earlier nodes.
    Apply(Operation, SmallVec<[usize; 3]>),
}

impl Node {
    pub fn size(&self) -> usize {
        match self {
            Self::Apply(Operation::Call("reciprocal" | "copysign"), _) => 1,
            Self::Apply(Operation::Call(_) | Operation::Rem, _) => CALL_SIZE,
            Self::Input { .. } => 0,
            _ => 1,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Formula {
    /// Those that no result needs are left out.
    nodes: Vec<Option<Node>>,
    /// The parts of each output in turn.
    results: Vec<usize>,
    /// Those of its inputs, and then of its outputs.
    pub types: Vec<ElementType>,
    input_count: usize,
    /// The axes whose positions it takes.
    pub positions: Vec<usize>,
    /// A bit for each input that a result depends on.
    reads: u64,
    /// Its operations, as a measure of the code that it becomes.
    pub size: usize,
}

impl Formula {
    pub(super) fn new(
        nodes: Vec<Node>,
        results: Vec<usize>,
        [inputs, outputs]: [Vec<ElementType>; 2],
    ) -> Self {
        let mut is_needed = vec![false; nodes.len()];
        results.iter().for_each(|&result| is_needed[result] = true);
        let (mut positions, mut reads, mut size) = (Vec::new(), 0, 0);
        for (index, node) in nodes.iter().enumerate().rev() {
            match node {
                _ if !is_needed[index] => continue,
                Node::Input { slot, .. } => reads |= 1 << slot,
                Node::Position { axis } => positions.push(*axis),
                Node::Apply(_, operands) => operands.iter().for_each(|&it| is_needed[it] = true),
                Node::Constant(..) => {}
            }
            size += node.size();
        }
        let nodes = nodes.into_iter().zip(is_needed).map(|(node, needed)| needed.then_some(node));
        let (input_count, types) = (inputs.len(), [inputs, outputs].concat());
        Self { nodes: nodes.collect(), results, types, input_count, positions, reads, size }
    }

    /// The formula whose outputs are its inputs.
    pub(super) fn identity(types: Vec<ElementType>) -> Self {
        let parts = |(slot, element): (usize, &ElementType)| {
            (0..element.parts()).map(move |part| Node::Input { slot, part })
        };
        let nodes = Vec::from_iter(types.iter().enumerate().flat_map(parts));
        let results = (0..nodes.len()).collect();
        Self::new(nodes, results, [types.clone(), types])
    }

    pub fn inputs(&self) -> &[ElementType] {
        &self.types[..self.input_count]
    }

    pub fn outputs(&self) -> &[ElementType] {
        &self.types[self.input_count..]
    }

    pub fn reads(&self, slot: usize) -> bool {
        self.reads >> slot & 1 == 1
    }

    /// Whether its one output is its one input.
    pub fn is_identity(&self) -> bool {
        let is_own = |(part, &node): (usize, &usize)| {
            self.nodes[node] == Some(Node::Input { slot: 0, part })
        };
        self.input_count == 1
            && self.inputs() == self.outputs()
            && self.results.iter().enumerate().all(is_own)
    }

    /// Writes the code for one element. `inputs` has the parts of each input that it
    /// [reads](Self::reads), and `positions` follows [`Self::positions`]. Returns each output's parts.
    pub fn evaluate<'k>(
        &self,
        k: Kernel<'k>,
        inputs: &[Vec<Dynamic<'k>>],
        positions: &[Dynamic<'k>],
    ) -> Vec<Vec<Dynamic<'k>>> {
        let mut values: Vec<Option<Dynamic>> = Vec::with_capacity(self.nodes.len());
        let known = |values: &[Option<Dynamic<'k>>], node: usize| {
            values[node].expect("what is needed has been computed")
        };
        for node in &self.nodes {
            let value = node.as_ref().map(|node| match *node {
                Node::Input { slot, part } => inputs[slot][part],
                Node::Position { axis } => {
                    let index = self.positions.iter().take_while(|&&it| it != axis).count();
                    positions[index].cast(Primitive::Signed(8))
                }
                Node::Constant(primitive, bits) => k.dynamic_constant(primitive, bits),
                Node::Apply(operation, ref operands) => {
                    let operands = Vec::from_iter(operands.iter().map(|&it| known(&values, it)));
                    operands[0].apply(operation, &operands[1..])
                }
            });
            values.push(value);
        }
        let mut results = self.results.iter().map(|&node| known(&values, node));
        self.outputs()
            .iter()
            .map(|output| results.by_ref().take(output.parts()).collect())
            .collect()
    }
}
