//! The graph, which works out each node's shape and type as it is added, and merges equal nodes.

use super::composite::{Composite, Function};
use super::gridding::GridStep;
use super::index::Index;
use super::node::{
    AxisTransform, ConvolutionKind, Convolved, Convolving, Loop, NodeId, NodeOp, Parts, Reindex,
    Summing,
};
use super::options::Direction;
use super::recurrence::ScanOutput;
use crate::codegen::Operation;
use crate::shape::{ElementType, Primitive, broadcast};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

/// How often a node is computed. At this level it depends on no argument but a setting, so that is once, or once for
/// each setting.
pub(crate) const FIXED_LEVEL: u32 = 0;
/// In each call. Each level after this is in each round of one more loop.
pub(crate) const MAIN_LEVEL: u32 = 1;

/// What a real inverse can learn of its length from the transform that made its operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Halved {
    Unknown,
    /// The axis is counted from the end, so that broadcasting keeps it.
    Along {
        from_end: usize,
        len: usize,
    },
    /// Its operands disagree.
    Ambiguous,
}

#[derive(Clone, Debug)]
pub(crate) struct GraphNode {
    pub op: NodeOp,
    pub operands: SmallVec<[NodeId; 3]>,
    pub shape: Vec<usize>,
    pub element: ElementType,
    pub halved: Halved,
    /// A bit for each level at which something that it depends on changes.
    levels: u32,
}

impl GraphNode {
    pub fn level(&self) -> u32 {
        self.levels.ilog2()
    }

    /// Whether the two are computed as often, and in the same loops.
    pub fn changes_with(&self, other: &Self) -> bool {
        self.level() == other.level() && (self.levels ^ other.levels) >> (MAIN_LEVEL + 1) == 0
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ArrayGraph {
    pub nodes: Vec<GraphNode>,
    known: FxHashMap<NodeOp, NodeId>,
    /// The parts of the complex values that it was written with. Those that are stored are kept together.
    pub pairs: Vec<[NodeId; 2]>,
    /// Only a graph that has just been traced has these.
    pub composites: Vec<Composite>,
    pub results: Vec<Parts>,
    /// The node of its writes by address, if it has any.
    pub writes: Option<NodeId>,
}

impl std::ops::Index<NodeId> for ArrayGraph {
    type Output = GraphNode;

    fn index(&self, id: NodeId) -> &GraphNode {
        &self.nodes[id]
    }
}

impl ArrayGraph {
    pub fn with_capacity(nodes: usize) -> Self {
        let known = FxHashMap::with_capacity_and_hasher(nodes, FxBuildHasher);
        Self { nodes: Vec::with_capacity(nodes), known, ..Self::default() }
    }

    /// The caller has checked that the operands fit the operation.
    pub fn add(&mut self, mut op: NodeOp) -> NodeId {
        if let Some(&known) = self.known.get(&op) {
            return known;
        }
        let mut operands = SmallVec::<[NodeId; 3]>::new();
        op.visit_operands(&mut |id| operands.push(*id));
        let inherited = operands.iter().fold(1, |all, &id| all | self[id].levels);
        let levels = match &op {
            NodeOp::Argument { level, .. } => 1 << level,
            NodeOp::State { level, .. } | NodeOp::Stored { level, .. } => inherited | 1 << level,
            NodeOp::Loop(it) => inherited & !(1 << it.level),
            NodeOp::Final { of_loop, .. } => self[*of_loop].levels,
            _ => inherited,
        };
        let (shape, element) = self.shape_and_type(&op);
        let halved = self.halved(&op, &shape);
        self.known.insert(op.clone(), self.nodes.len());
        self.nodes.push(GraphNode { op, operands, shape, element, halved, levels });
        self.nodes.len() - 1
    }

    /// Adds a whole node, and returns its parts.
    pub fn add_whole(&mut self, op: NodeOp) -> Parts {
        let whole = self.add(op);
        self.parts_of(whole)
    }

    pub fn parts_of(&mut self, whole: NodeId) -> Parts {
        (0..self[whole].element.parts())
            .map(|part| self.add(NodeOp::Part { whole, part }))
            .collect()
    }

    /// The value `plain`, or the same from a whole node, which `fused` makes with the tag that it gets.
    pub fn either(&mut self, plain: &[NodeId], fused: impl FnOnce(usize) -> NodeOp) -> Parts {
        if self.shape_of(plain).contains(&0) {
            return plain.into();
        }
        let tag = plain[0] + 1;
        let both = self.add_whole(fused(tag)).into_iter().zip(plain);
        both.map(|(fused, &plain)| self.add(NodeOp::Either { fused, plain, tag })).collect()
    }

    /// The whole node that these are the parts of, if there is one.
    pub fn whole_of(&self, parts: &[NodeId]) -> Option<NodeId> {
        let NodeOp::Part { whole, .. } = self[parts[0]].op else { return None };
        let is_own = |(part, &id): (usize, &NodeId)| self[id].op == NodeOp::Part { whole, part };
        (parts.len() == self[whole].element.parts() && parts.iter().enumerate().all(is_own))
            .then_some(whole)
    }

    pub fn shape_of(&self, parts: &[NodeId]) -> &[usize] {
        &self[parts[0]].shape
    }

    pub fn type_of(&self, parts: &[NodeId]) -> ElementType {
        ElementType { primitive: self[parts[0]].element.primitive, complex: parts.len() == 2 }
    }

    pub fn halved_of(&self, nodes: &[NodeId]) -> Halved {
        nodes.iter().fold(Halved::Unknown, |all, &id| match (all, self[id].halved) {
            (Halved::Unknown, one) | (one, Halved::Unknown) => one,
            (all, own) if all == own => all,
            _ => Halved::Ambiguous,
        })
    }

    pub fn as_loop(&self, id: NodeId) -> &Loop {
        let NodeOp::Loop(it) = &self[id].op else { unreachable!("node {id} is no loop") };
        it
    }

    /// A number that no node has as its tag yet, once the next has been added.
    pub fn new_tag(&self) -> usize {
        self.nodes.len() + 1
    }

    pub fn view(&mut self, parts: &[NodeId], reindex: Reindex) -> Parts {
        let is_same = reindex.shape == self.shape_of(parts)
            && reindex.indices == Index::identity(&reindex.shape);
        if is_same {
            return parts.into();
        }
        let reindex = std::sync::Arc::new(reindex);
        let viewed =
            Parts::from_iter(parts.iter().map(|&id| self.add(NodeOp::View(id, reindex.clone()))));
        self.note_pair(&viewed);
        viewed
    }

    /// The real whole node that `id` is, or that it only slices and permutes, with its indices as plain sums over the
    /// shape of `id`.
    pub fn strided_source(&self, mut id: NodeId) -> Option<(NodeId, Vec<Index>)> {
        /// A later view may undo a reshape, but indices must not grow without bound.
        const SIMPLE: usize = 4;
        let shape = &self[id].shape;
        let mut at = Index::identity(shape);
        while let NodeOp::View(source, reindex) = &self[id].op {
            let inner = |it: &Index| it.substituted(&at, shape, &mut |node| node);
            (id, at) = (*source, reindex.indices.iter().map(inner).collect());
            let mut all = at.iter().zip(&self[id].shape);
            all.all(|(index, &len)| index.complexity() <= SIMPLE && index.is_within(len, shape))
                .then_some(())?;
        }
        let is_plain = at.iter().all(|index| index.strides(shape.len()).is_some());
        self.whole_of(&[id]).filter(|_| is_plain).map(|whole| (whole, at))
    }

    /// Keeps the parts of a complex value that has just been made.
    pub fn note_pair(&mut self, parts: &[NodeId]) {
        if let [re, im] = *parts
            && re != im
            && re.max(im) + 1 == self.nodes.len()
            && self.pairs.last() != Some(&[re, im])
        {
            self.pairs.push([re, im]);
        }
    }

    /// Notes that each of `outputs` is a function of all the `inputs`, unless it was there without them.
    pub fn note_composite(&mut self, function: Function, inputs: &[NodeId], outputs: &[NodeId]) {
        let follows = |&output: &NodeId| {
            inputs.iter().all(|&it| it < output && self[it].level() <= self[output].level())
        };
        if outputs.iter().all(follows) {
            self.composites.push(Composite {
                function,
                inputs: inputs.into(),
                outputs: outputs.into(),
            });
        }
    }

    /// The first elements of a value, with zeros beyond its ends.
    pub fn resized(&mut self, parts: &[NodeId], shape: &[usize]) -> Parts {
        let pads = shape.iter().zip(self.shape_of(parts)).any(|(new, old)| new > old);
        self.view(parts, Reindex { shape: shape.into(), indices: Index::identity(shape), pads })
    }

    /// Adds a convolution whose result has this shape.
    pub fn convolve(
        &mut self,
        [signal, kernel]: [Parts; 2],
        kind: ConvolutionKind,
        shape: &[usize],
    ) -> Parts {
        let shapes = [&signal, &kernel].map(|it| self.shape_of(it).to_vec());
        let of = Convolved { kind, element: self.type_of(&signal), shapes }.into();
        let it = Convolving { signal, kernel, response: Parts::new(), of, shape: shape.into() };
        self.add_whole(NodeOp::Convolve(it.into()))
    }

    /// The parts broadcast to `shape`.
    pub fn broadcast_to(&mut self, parts: &[NodeId], shape: &[usize]) -> Parts {
        let indices = Index::broadcast(&Index::identity(shape), self.shape_of(parts));
        self.view(parts, Reindex { shape: shape.into(), indices, pads: false })
    }

    fn shape_and_type(&self, op: &NodeOp) -> (Vec<usize>, ElementType) {
        use NodeOp::*;
        let real = ElementType::real;
        match op {
            Constant(primitive, _) => (Vec::new(), real(*primitive)),
            Apply(operation, operands) => {
                let primitive = match *operation {
                    Operation::Less | Operation::LessOrEqual | Operation::Equal => Primitive::Bool,
                    Operation::Cast(to) | Operation::Load(to) => to,
                    Operation::Select => self[operands[1]].element.primitive,
                    _ => self[operands[0]].element.primitive,
                };
                let shape = broadcast(operands.iter().map(|&id| &self[id].shape[..]));
                (shape.expect("the operands broadcast"), real(primitive))
            }
            Arange(len) => (vec![*len], real(Primitive::Signed(8))),
            View(source, reindex) => (reindex.shape.clone(), self[*source].element),
            Part { whole, .. } => {
                (self[*whole].shape.clone(), real(self[*whole].element.primitive))
            }
            Argument { element, shape, .. }
            | Table { element, shape, .. }
            | State { element, shape, .. } => (shape.clone(), *element),
            Stored { value, .. } => (self.shape_of(value).into(), self.type_of(value)),
            Transform { operand, axes, direction, is_real, ends, .. } => {
                let (mut shape, is_forward) =
                    (self.shape_of(operand).to_vec(), *direction == Direction::Forward);
                axes.iter().for_each(|it| shape[it.axis] = it.len);
                if let Some(AxisTransform { axis, len }) =
                    axes.last().filter(|_| *is_real && is_forward)
                {
                    shape[*axis] = len / 2 + 1;
                }
                let shape = ends.as_ref().map_or(shape, |it| it.shape.clone());
                (shape, ElementType { complex: is_forward || !is_real, ..self.type_of(operand) })
            }
            Reduce { operand, reducer, axes, .. } => {
                let all = self.shape_of(operand).iter().enumerate();
                let kept = all.filter(|(axis, _)| !axes.contains(axis)).map(|(_, &len)| len);
                (kept.collect(), reducer.result_type(self.type_of(operand)))
            }
            Either { plain, .. } => (self[*plain].shape.clone(), self[*plain].element),
            Summed { operand, axis, summing, .. } => {
                let mut shape = self.shape_of(operand).to_vec();
                shape[*axis] = match summing {
                    Summing::Overlaps { hop } => (shape[*axis] - 1) * hop + shape.remove(axis + 1),
                    Summing::Bands(bands) => bands.bands.len(),
                };
                (shape, self.type_of(operand))
            }
            Assembled { pieces, shape } => (shape.clone(), self.type_of(&pieces[0].values)),
            Writes(writes) => (self[writes[0][0]].shape.clone(), real(Primitive::Bool)),
            Response { kernel, len, .. } => {
                (vec![*len], ElementType { complex: true, ..self.type_of(kernel) })
            }
            Scatter { added, shape } => (shape.clone(), self.type_of(&added.values)),
            Updated { base, .. } => (self.shape_of(base).into(), self.type_of(base)),
            Scan(it) => {
                let (mut shape, start) = (self.shape_of(&it.inputs).to_vec(), &self[it.stacks[0]]);
                match it.output {
                    ScanOutput::Values(element) => return (shape, element),
                    ScanOutput::Starts => {}
                    ScanOutput::Ends => shape[it.line.axis] = shape[it.line.axis].div_ceil(it.run),
                }
                ([&start.shape[..1], &shape].concat(), start.element)
            }
            Gridding(it) => {
                let values = if it.values.is_empty() { &it.points } else { &it.values };
                let element = match it.step {
                    GridStep::Count { .. } | GridStep::Place => real(Primitive::Unsigned(4)),
                    GridStep::Spread => real(Primitive::Float(it.grid.sums)),
                    GridStep::Interpolate => self.type_of(values),
                };
                (it.shape(self.shape_of(values), values.len()), element)
            }
            Convolve(it) => (it.shape.clone(), self.type_of(&it.signal)),
            Loop(_) => (Vec::new(), real(Primitive::Bool)),
            Final { state, .. } => (self[*state].shape.clone(), self[*state].element),
        }
    }

    fn halved(&self, op: &NodeOp, shape: &[usize]) -> Halved {
        // `moved` says where the operand's halved axis is in this node, if it is kept as it is.
        let follow = |operand: &[NodeId], moved: &dyn Fn(usize) -> Option<usize>| {
            let (own, Halved::Along { from_end, len }) =
                (self.shape_of(operand), self.halved_of(operand))
            else {
                return self.halved_of(operand);
            };
            let axis = moved(own.len() - from_end).filter(|&axis| shape[axis] == len / 2 + 1);
            axis.map_or(Halved::Unknown, |axis| Halved::Along { from_end: shape.len() - axis, len })
        };
        match op {
            NodeOp::Apply(_, operands) => self.halved_of(operands),
            NodeOp::Part { whole: id, .. }
            | NodeOp::Either { plain: id, .. }
            | NodeOp::Final { state: id, .. } => self[*id].halved,
            NodeOp::View(source, reindex) => follow(&[*source], &|axis| {
                (0..shape.len()).rfind(|&own| reindex.indices[axis] == Index::along(own, shape))
            }),
            NodeOp::Transform { axes, direction: Direction::Forward, is_real: true, .. } => {
                let AxisTransform { axis, len } = axes[axes.len() - 1];
                Halved::Along { from_end: shape.len() - axis, len }
            }
            NodeOp::Transform { operand, axes, .. } => {
                follow(operand, &|axis| axes.iter().all(|it| it.axis != axis).then_some(axis))
            }
            NodeOp::Reduce { operand, axes, .. } => follow(operand, &|axis| {
                axes.binary_search(&axis).err().map(|reduced_before| axis - reduced_before)
            }),
            _ => Halved::Unknown,
        }
    }

    /// Which nodes the results need.
    pub fn needed(&self) -> Vec<bool> {
        self.needed_by(self.results.iter().flatten().copied().chain(self.writes).collect())
    }

    /// Which nodes some others need. A loop needs only those variables that something reads.
    pub fn needed_by(&self, mut pending: Vec<NodeId>) -> Vec<bool> {
        let mut variables = FxHashMap::default();
        for node in &self.nodes {
            if let NodeOp::Loop(it) = &node.op {
                variables.extend(it.variables.iter().map(|variable| (variable.state, variable)));
            }
        }
        let mut is_needed = vec![false; self.nodes.len()];
        while let Some(id) = pending.pop() {
            if std::mem::replace(&mut is_needed[id], true) {
                continue;
            }
            match &self[id].op {
                NodeOp::Loop(_) => {}
                NodeOp::State { .. } => {
                    pending.extend(variables[&id].initial.iter().chain(&variables[&id].next))
                }
                _ => pending.extend(&self[id].operands),
            }
        }
        is_needed
    }

    /// The nodes at `level` or deeper that `roots` need through such nodes, in order.
    pub fn reachable(&self, roots: impl IntoIterator<Item = NodeId>, level: u32) -> Vec<NodeId> {
        let (mut found, mut pending) = (rustc_hash::FxHashSet::default(), Vec::from_iter(roots));
        while let Some(id) = pending.pop() {
            if self[id].level() >= level && found.insert(id) {
                pending.extend(&self[id].operands);
            }
        }
        let mut found = Vec::from_iter(found);
        found.sort_unstable();
        found
    }
}
