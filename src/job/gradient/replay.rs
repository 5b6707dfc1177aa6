//! Copies the source's nodes into the job that is being traced. A loop's body is copied each time that it is needed.

use super::source::Source;
use crate::error::Result;
use crate::expr::with_job;
use crate::graph::{ArrayGraph, Composite, NodeId, NodeOp, Parts};
use crate::job::ops::repeat_arrays;
use rustc_hash::FxHashMap;

pub(super) struct Replay<'a> {
    pub source: &'a Source,
    /// The latest copy of each node.
    copies: Vec<NodeId>,
    /// What stands for each argument and each of a loop's states.
    given: FxHashMap<NodeId, Parts>,
}

impl<'a> Replay<'a> {
    pub fn new(source: &'a Source, arguments: &[Parts]) -> Self {
        let given = source.arguments.iter().copied().zip(arguments.iter().cloned()).collect();
        Self { source, copies: vec![NodeId::MAX; source.graph.nodes.len()], given }
    }

    pub fn values(&self, nodes: &[NodeId]) -> Parts {
        nodes.iter().map(|&id| self.copies[id]).collect()
    }

    /// A node's operation on the copies of its operands.
    pub fn op(&self, id: NodeId) -> NodeOp {
        let mut op = self.source.graph[id].op.clone();
        op.visit_operands(&mut |operand| *operand = self.copies[*operand]);
        op
    }

    /// Copies a [block](Source::block).
    pub fn run(&mut self, of_loop: Option<NodeId>) -> Result<()> {
        let source = self.source;
        for id in source.block(of_loop) {
            match &source.graph[id].op {
                NodeOp::Argument { .. } | NodeOp::State { .. } | NodeOp::Final { .. } => {}
                NodeOp::Loop(it) => {
                    let last = self.advanced(id, it.count, self.initial(id))?;
                    self.given
                        .extend(it.variables.iter().map(|it| source.finals[&it.state]).zip(last));
                }
                _ => with_job(|job| job.check_size().map(|()| self.copy(&mut job.graph, id)))?,
            }
        }
        Ok(())
    }

    fn copy(&mut self, graph: &mut ArrayGraph, id: NodeId) {
        let (source, mut op) = (self.source, self.op(id));
        match &mut op {
            NodeOp::Stored { tag, .. } => *tag = graph.new_tag(),
            NodeOp::Either { tag, .. }
            | NodeOp::Summed { tag, .. }
            | NodeOp::Reduce { tag: tag @ 1.., .. } => *tag = self.copies[*tag - 1] + 1,
            _ => {}
        }
        self.copies[id] = match source.graph[id].op {
            NodeOp::Part { whole, part } if self.given.contains_key(&whole) => {
                self.given[&whole][part]
            }
            _ => graph.add(op),
        };
        if let Some(pair) = source.pairs.get(&id) {
            graph.note_pair(&self.values(pair));
        }
        if let Some(Composite { function, inputs, outputs }) = source.composite_of(id)
            && outputs.iter().max() == Some(&id)
        {
            graph.note_composite(function.clone(), &self.values(inputs), &self.values(outputs));
        }
    }

    pub fn initial(&self, of_loop: NodeId) -> Vec<Parts> {
        self.source
            .graph
            .as_loop(of_loop)
            .variables
            .iter()
            .map(|it| self.values(&it.initial))
            .collect()
    }

    /// A loop's states after one round.
    pub fn round(&mut self, of_loop: NodeId, states: Vec<Parts>) -> Result<Vec<Parts>> {
        let variables = &self.source.graph.as_loop(of_loop).variables;
        self.given.extend(variables.iter().map(|it| it.state).zip(states));
        self.run(Some(of_loop))?;
        Ok(variables.iter().map(|it| self.values(&it.next)).collect())
    }

    /// The same after several.
    pub fn advanced(
        &mut self,
        of_loop: NodeId,
        count: usize,
        states: Vec<Parts>,
    ) -> Result<Vec<Parts>> {
        match count {
            1 => self.round(of_loop, states),
            _ => repeat_arrays(count, states, |states| self.round(of_loop, states)),
        }
    }
}
