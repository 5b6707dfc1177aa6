//! The graph of the job that is being traced, with the checks that element-wise work on arrays needs.

use super::axes::axis_of;
use super::formula::{Formula, Node};
use crate::error::{Result, ensure};
use crate::graph::{ArrayGraph, Index, MAIN_LEVEL, NodeId, NodeOp, Parts, Reindex};
use crate::shape::{ElementType, broadcast, count_of};

/// Scheduling this many takes about a second.
const MOST_NODES: usize = 100_000;

pub(crate) struct JobTape {
    pub graph: ArrayGraph,
    arguments: Vec<NodeId>,
    writes: Vec<[NodeId; 3]>,
    /// The first node of each loop whose body is being traced, outermost first.
    pub open_loops: Vec<NodeId>,
}

impl JobTape {
    /// Also returns the parts of each argument.
    pub(super) fn new(arguments: &[(ElementType, &[usize])]) -> (Self, Vec<Parts>) {
        const USUAL_NODES: usize = 100;
        let mut graph = ArrayGraph::with_capacity(USUAL_NODES);
        let argument = |(slot, &(element, shape)): (usize, &(ElementType, &[usize]))| {
            graph.add_whole(NodeOp::Argument {
                slot,
                level: MAIN_LEVEL,
                element,
                shape: shape.into(),
            })
        };
        let arrays = Vec::from_iter(arguments.iter().enumerate().map(argument));
        let arguments = arrays.iter().map(|parts| parts[0]).collect();
        (Self { graph, arguments, writes: Vec::new(), open_loops: Vec::new() }, arrays)
    }

    pub fn check_size(&self) -> Result<()> {
        ensure!(
            self.graph.nodes.len() <= MOST_NODES,
            "the job has more than {MOST_NODES} operations; write its loops with `repeat`, or split it"
        );
        Ok(())
    }

    pub(super) fn check_scope(&self, node: NodeId) -> Result<()> {
        let depth = self.graph[node].level().checked_sub(MAIN_LEVEL + 1);
        let is_open =
            |depth: u32| self.open_loops.get(depth as usize).is_some_and(|&it| it <= node);
        ensure!(
            depth.is_none_or(is_open),
            "the closure uses an `Expr` from the body of a `repeat` outside it; make that value a part \
             of the loop's state"
        );
        Ok(())
    }

    pub(super) fn common_shape(&self, nodes: &[NodeId]) -> Result<Vec<usize>> {
        let shape = broadcast(nodes.iter().map(|&node| &self.graph[node].shape[..]))?;
        count_of(&shape).map(|_| shape)
    }

    pub(super) fn add(&mut self, node: Node) -> Result<NodeId> {
        self.check_size()?;
        Ok(match node {
            Node::Constant(primitive, bits) => self.graph.add(NodeOp::Constant(primitive, bits)),
            Node::Parameter(..) => unreachable!("only a kernel's template has parameters"),
            Node::Apply(operation, operands) => {
                self.common_shape(&operands)?;
                self.graph.add(NodeOp::Apply(operation, operands))
            }
            Node::Position { axis } => self.position(axis, &self.common_shape(&self.arguments)?)?,
            Node::Store(_, [address, condition, value]) => {
                self.writes.push([value, address, condition]);
                value
            }
            Node::Input { .. } => unreachable!("a job's arguments are in its graph"),
        })
    }

    fn position(&mut self, axis: usize, shape: &[usize]) -> Result<NodeId> {
        let indices = vec![Index::along(axis_of(axis, shape)?, shape)];
        let along = self.graph.add(NodeOp::Arange(shape[axis]));
        Ok(self.graph.view(&[along], Reindex { shape: shape.into(), indices, pads: false })[0])
    }

    /// Does the work of a map on arrays that broadcast to `shape`, and returns its outputs in that shape.
    pub fn inline(
        &mut self,
        formula: &Formula,
        inputs: &[Parts],
        shape: &[usize],
    ) -> Result<Vec<Parts>> {
        let mut nodes = Vec::<NodeId>::new();
        for node in &formula.nodes {
            nodes.push(match node.clone() {
                None => 0,
                Some(Node::Input { slot, part }) => inputs[slot][part],
                Some(Node::Position { axis }) => self.position(axis, shape)?,
                Some(Node::Apply(operation, own)) => {
                    self.add(Node::Apply(operation, own.iter().map(|&it| nodes[it]).collect()))?
                }
                Some(Node::Store(writing, own)) => {
                    self.add(Node::Store(writing, own.map(|it| nodes[it])))?
                }
                Some(constant) => self.add(constant)?,
            });
        }
        let mut results =
            formula.results.iter().map(|&it| self.graph.broadcast_to(&[nodes[it]], shape)[0]);
        let outputs = Vec::from_iter(
            formula.outputs().iter().map(|it| Parts::from_iter(results.by_ref().take(it.parts()))),
        );
        self.graph
            .pairs
            .extend(outputs.iter().filter_map(|parts| <[NodeId; 2]>::try_from(&parts[..]).ok()));
        Ok(outputs)
    }

    pub(super) fn finish(mut self, results: Vec<Parts>) -> Result<ArrayGraph> {
        ensure!(
            self.open_loops.is_empty(),
            "the closure went on after the body of a `repeat` had panicked"
        );
        let shape = self.common_shape(self.writes.as_flattened())?;
        if let Some([first, ..]) = self.writes.first_mut() {
            *first = self.graph.broadcast_to(&[*first], &shape)[0];
            self.graph.writes = Some(self.graph.add(NodeOp::Writes(self.writes)));
        }
        self.graph.results = results;
        Ok(self.graph)
    }

    pub(super) fn paired(&mut self, parts: [NodeId; 2]) -> Result<[NodeId; 2]> {
        let shape = self.common_shape(&parts)?;
        let parts = parts.map(|part| self.graph.broadcast_to(&[part], &shape)[0]);
        self.graph.note_pair(&parts);
        Ok(parts)
    }
}
