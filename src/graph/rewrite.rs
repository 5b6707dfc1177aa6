//! Makes a new graph from the nodes that an old one needs.

use super::node::{NodeId, NodeOp, Parts};
use super::nodes::ArrayGraph;

pub(crate) struct Rewriter {
    pub graph: ArrayGraph,
    /// The new node for each old one that has been visited.
    pub renamed: Vec<Option<NodeId>>,
}

impl Rewriter {
    pub fn parts(&self, old: &[NodeId]) -> Parts {
        old.iter().map(|&id| self.renamed[id].expect("operands come first")).collect()
    }
}

impl ArrayGraph {
    /// `rewrite` gets each needed node with its operation on the new graph's nodes, and adds what takes its
    /// place.
    pub fn rewritten(
        &self,
        mut rewrite: impl FnMut(&mut Rewriter, NodeId, NodeOp) -> NodeId,
    ) -> Self {
        let is_needed = self.needed();
        let len = self.nodes.len();
        let mut new =
            Rewriter { graph: Self::with_capacity(len + len / 4), renamed: vec![None; len] };
        let mut pairs = self.pairs.clone();
        pairs.sort_by_key(|&[re, im]| re.max(im));
        let mut pairs = pairs.into_iter().peekable();
        for (id, node) in self.nodes.iter().enumerate().filter(|(id, _)| is_needed[*id]) {
            let mut op = node.op.clone();
            match &mut op {
                NodeOp::Loop(it) => it.variables.retain(|variable| is_needed[variable.state]),
                NodeOp::State { tag, .. } | NodeOp::Stored { tag: tag @ 1.., .. } => {
                    *tag = new.graph.new_tag()
                }
                _ => {}
            }
            op.visit_operands(&mut |id| *id = new.parts(&[*id])[0]);
            new.renamed[id] = Some(rewrite(&mut new, id, op));
            while let Some([re, im]) = pairs.next_if(|&[re, im]| re.max(im) <= id) {
                new.graph.pairs.extend(new.renamed[re].zip(new.renamed[im]).map(<[_; 2]>::from));
            }
        }
        new.graph.results = self.results.iter().map(|parts| new.parts(parts)).collect();
        new.graph.writes = self.writes.and_then(|id| new.renamed[id]);
        new.graph
    }
}
