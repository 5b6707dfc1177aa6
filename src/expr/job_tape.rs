//! The graph of the job that is being traced, with the checks that element-wise work on arrays needs.

use super::axes::axis_of;
use super::formula::Node;
use crate::error::{Result, ensure};
use crate::graph::{ArrayGraph, Index, MAIN_LEVEL, NodeId, NodeOp, Parts, Reindex};
use crate::shape::{ElementType, broadcast};

/// Scheduling this many takes about a second.
const MOST_NODES: usize = 100_000;

pub(crate) struct JobTape {
    pub graph: ArrayGraph,
    arguments: Vec<NodeId>,
    /// The first node of each loop whose body is being traced, outermost first.
    pub open_loops: Vec<NodeId>,
}

impl JobTape {
    /// Also returns the parts of each argument.
    pub(super) fn new(arguments: &[(ElementType, &[usize])]) -> (Self, Vec<Parts>) {
        let mut graph = ArrayGraph::default();
        let argument = |(slot, &(element, shape)): (usize, &(ElementType, &[usize]))| {
            graph.add_whole(NodeOp::Argument { slot, element, shape: shape.into() })
        };
        let arrays = Vec::from_iter(arguments.iter().enumerate().map(argument));
        let arguments = arrays.iter().map(|parts| parts[0]).collect();
        (Self { graph, arguments, open_loops: Vec::new() }, arrays)
    }

    pub(super) fn check_size(&self) -> Result<()> {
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
        nodes.iter().try_fold(Vec::new(), |all, &node| broadcast(&all, &self.graph[node].shape))
    }

    pub(super) fn add(&mut self, node: Node) -> Result<NodeId> {
        self.check_size()?;
        Ok(match node {
            Node::Constant(primitive, bits) => self.graph.add(NodeOp::Constant(primitive, bits)),
            Node::Apply(operation, operands) => {
                self.common_shape(&operands)?;
                self.graph.add(NodeOp::Apply(operation, operands))
            }
            Node::Position { axis } => {
                let shape = self.common_shape(&self.arguments)?;
                let indices = vec![Index::along(axis_of(axis, &shape)?, &shape)];
                let along = self.graph.add(NodeOp::Arange(shape[axis]));
                self.graph.view(&[along], Reindex { shape, indices, pads: false })[0]
            }
            Node::Input { .. } | Node::Load(..) | Node::Store(..) => {
                unreachable!("only a formula has such nodes")
            }
        })
    }

    pub(super) fn paired(&mut self, parts: [NodeId; 2]) -> Result<[NodeId; 2]> {
        let shape = self.common_shape(&parts)?;
        let parts = parts.map(|part| self.graph.broadcast_to(&[part], &shape)[0]);
        self.graph.note_pair(&parts);
        Ok(parts)
    }
}
