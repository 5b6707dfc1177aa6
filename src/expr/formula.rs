//! A traced closure as plain data.

use crate::codegen::Operation;
use crate::shape::{ElementType, Format, Primitive};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// One real value. Complex arithmetic is spelled out while tracing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Input {
        slot: usize,
        part: usize,
    },
    Position {
        axis: usize,
    },
    Constant(Primitive, u64),
    /// A constant that the kernel takes from this word of its launch.
    Parameter(Primitive, usize),
    /// Its operands are earlier nodes.
    Apply(Operation, SmallVec<[usize; 3]>),
    /// An address, a condition and a value. It is needed although it gives nothing.
    Store(Writing, [usize; 3]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Writing {
    Replaces,
    /// Atomically.
    Adds,
}

impl Node {
    pub(super) fn operands(&self) -> &[usize] {
        match self {
            Self::Apply(_, operands) => operands,
            Self::Store(_, operands) => operands,
            _ => &[],
        }
    }

    /// How much code it becomes, given the types of all the nodes.
    pub(super) fn size(&self, primitives: &[Primitive]) -> usize {
        match self {
            Self::Apply(operation, operands) => operation.size(primitives[operands[0]]),
            Self::Input { .. } => 0,
            _ => 1,
        }
    }
}

/// The type of each node.
fn primitives_of(nodes: &[Node], inputs: &[ElementType]) -> Vec<Primitive> {
    use Operation::*;
    let mut all = Vec::<Primitive>::new();
    for node in nodes {
        all.push(match *node {
            Node::Input { slot, .. } => inputs[slot].primitive,
            Node::Position { .. } => Primitive::Signed(8),
            Node::Constant(own, _)
            | Node::Parameter(own, _)
            | Node::Apply(Cast(own) | Load(own), _) => own,
            Node::Apply(Half(_), _) => Primitive::Float(Format::F32),
            Node::Apply(Less | LessOrEqual | Equal, _) => Primitive::Bool,
            Node::Apply(Select, ref operands) => all[operands[1]],
            _ => all[node.operands()[0]],
        });
    }
    all
}

/// A formula that is being written. Equal nodes are one.
#[derive(Default)]
pub(crate) struct FormulaNodes {
    nodes: Vec<Node>,
    known: FxHashMap<Node, usize>,
    inputs: usize,
}

impl FormulaNodes {
    pub fn add(&mut self, node: Node) -> usize {
        *self.known.entry(node).or_insert_with_key(|node| {
            self.inputs += usize::from(matches!(node, Node::Input { .. }));
            self.nodes.push(node.clone());
            self.nodes.len() - 1
        })
    }

    /// How many there are, apart from the inputs.
    pub(super) fn operations(&self) -> usize {
        self.nodes.len() - self.inputs
    }

    pub(super) fn stores(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node, Node::Store(..)))
    }

    /// `results` has the parts of each output in turn.
    pub fn finish(self, results: Vec<usize>, types: [Vec<ElementType>; 2]) -> Formula {
        Formula::new(self.nodes, results, types)
    }
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Formula {
    /// Those that no result needs are left out.
    pub(super) nodes: Vec<Option<Node>>,
    /// The type of each.
    pub(super) primitives: Vec<Primitive>,
    /// The parts of each output in turn.
    pub(super) results: Vec<usize>,
    /// Those of its inputs, and then of its outputs.
    pub types: Vec<ElementType>,
    input_count: usize,
    /// The axes whose positions it takes.
    pub positions: Vec<usize>,
    /// For each input, whether a result depends on it.
    reads: Vec<bool>,
    /// How much code it becomes, in the units of [`Operation::size`].
    pub size: usize,
}

impl Formula {
    fn new(
        nodes: Vec<Node>,
        results: Vec<usize>,
        [inputs, outputs]: [Vec<ElementType>; 2],
    ) -> Self {
        let mut is_needed =
            Vec::from_iter(nodes.iter().map(|node| matches!(node, Node::Store(..))));
        results.iter().for_each(|&result| is_needed[result] = true);
        let (mut positions, mut reads) = (Vec::new(), vec![false; inputs.len()]);
        for (index, node) in nodes.iter().enumerate().rev() {
            match node {
                _ if !is_needed[index] => continue,
                Node::Input { slot, .. } => reads[*slot] = true,
                Node::Position { axis } => positions.push(*axis),
                _ => node.operands().iter().for_each(|&it| is_needed[it] = true),
            }
        }
        let primitives = primitives_of(&nodes, &inputs);
        let nodes = nodes.into_iter().zip(is_needed).map(|(node, needed)| needed.then_some(node));
        let (input_count, types) = (inputs.len(), [inputs, outputs].concat());
        let nodes = Vec::from_iter(nodes);
        let size = nodes.iter().flatten().map(|node| node.size(&primitives)).sum();
        Self { nodes, primitives, results, types, input_count, positions, reads, size }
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

    /// For each node, the last that takes it. A result or a store's operand is taken after them all.
    pub(super) fn last_uses(&self) -> Vec<usize> {
        let (end, mut uses) = (self.nodes.len(), vec![0; self.nodes.len()]);
        for (index, node) in self.nodes.iter().enumerate() {
            let user = if matches!(node, Some(Node::Store(..))) { end } else { index };
            node.iter().flat_map(Node::operands).for_each(|&it| uses[it] = uses[it].max(user));
        }
        self.results.iter().for_each(|&it| uses[it] = end);
        uses
    }

    /// Whether it reads memory at addresses that it works out.
    pub fn loads(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node, Some(Node::Apply(Operation::Load(_), _))))
    }

    pub fn reads(&self, slot: usize) -> bool {
        self.reads.get(slot) == Some(&true)
    }
}
