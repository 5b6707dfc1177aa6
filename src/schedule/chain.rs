//! The nodes that share a kernel, as plain data.

use super::loops::{LARGEST_PASS, LARGEST_STAGE, LineTransform};
use super::usage::Usage;
use crate::graph::{ArrayGraph, Index, NodeId, NodeOp};

/// What a kernel without transforms may have.
const LARGEST_MAP: usize = 1024;
const MOST_READS: usize = 40;

/// An array's indices in terms of a stage's. Elements outside the array are left out.
#[derive(Clone)]
pub(super) struct Inverse {
    pub indices: Vec<Index>,
    /// So are those where one of these is below 0, or not below its length.
    pub window: Vec<(Index, usize)>,
}

#[derive(Clone)]
pub(super) struct StageStore {
    pub node: NodeId,
    /// Whether each thread writes it at the places of its own elements.
    pub is_in_line: bool,
    /// Unless it has the stage's indices.
    pub inverse: Option<Inverse>,
}

/// The element-wise work before a chain's first link, between two, or after its last.
#[derive(Clone)]
pub(super) struct ChainStage {
    pub shape: Vec<usize>,
    pub stores: Vec<StageStore>,
    pub size: usize,
}

/// A chain's lines numbered as what follows sees them, where that has split or reordered the other axes.
#[derive(Clone)]
pub(super) struct Regrouping {
    pub shape: Vec<usize>,
    pub axis: usize,
    /// The last stage's indices in terms of those.
    pub indices: Vec<Index>,
}

/// Transforms along one axis, with the work around them. With no links it is a map, or some reductions.
#[derive(Clone)]
pub(super) struct Chain {
    /// Each is a transform, the final state of a loop that stays on chip, or at the end, a sum of the lines.
    pub links: Vec<NodeId>,
    /// What its transforms have in common.
    pub line: Option<LineTransform>,
    pub stages: Vec<ChainStage>,
    /// These have the same axes, and take their elements from the last stage.
    pub reductions: Vec<NodeId>,
    pub regrouping: Option<Regrouping>,
    /// The axis along which each line adds up a run of others, if its reduction is not along the line.
    pub swept: Option<usize>,
    pub reads: usize,
}

pub(super) enum Group {
    Chain(Chain),
    /// A node that has a recipe of its own.
    Single(NodeId),
    /// With the stored node that it computes in the place of its own values, if any.
    Scan(NodeId, Option<NodeId>),
    Loop(NodeId, Block),
}

/// Steps in order. A step is one group, or several chains that may be done chunk by chunk.
#[derive(Default)]
pub(super) struct Block {
    pub steps: Vec<Vec<Group>>,
    /// Arrays that could not be computed in their places, and are copied there at the end.
    pub copies: Vec<[usize; 2]>,
}

impl Group {
    pub fn chain(&self) -> Option<&Chain> {
        if let Self::Chain(chain) = self { Some(chain) } else { None }
    }
}

impl Chain {
    pub fn new(shape: &[usize]) -> Self {
        let stages = vec![ChainStage { shape: shape.into(), stores: Vec::new(), size: 0 }];
        Self {
            links: Vec::new(),
            line: None,
            stages,
            reductions: Vec::new(),
            regrouping: None,
            swept: None,
            reads: 0,
        }
    }

    pub fn tail(&self) -> &ChainStage {
        &self.stages[self.links.len()]
    }

    /// Its last link, if that adds up the lines before it.
    pub fn summed(&self, graph: &ArrayGraph) -> Option<NodeId> {
        self.links.last().copied().filter(|&link| matches!(graph[link].op, NodeOp::Summed { .. }))
    }

    /// Whether each of its lines stays by itself, at the same indices on the other axes.
    pub fn keeps_its_lines(&self, graph: &ArrayGraph) -> bool {
        self.line.is_some()
            && self.regrouping.is_none()
            && self.swept.is_none()
            && self.summed(graph).is_none()
    }

    /// Whether the last stage has this node's values at hand.
    pub fn carries(&self, whole: NodeId) -> bool {
        let is_own = |store: &StageStore| store.node == whole && store.is_in_line;
        self.links.last() == Some(&whole) || self.tail().stores.iter().any(is_own)
    }

    pub fn has_room(&self, usage: &Usage, is_pass: bool) -> bool {
        let total: usize = self.stages.iter().map(|stage| stage.size).sum();
        let [stage, all] = if is_pass { [LARGEST_STAGE, LARGEST_PASS] } else { [LARGEST_MAP; 2] };
        self.tail().size + usage.size <= stage
            && total + usage.size <= all
            && self.reads + usage.reads.len() <= MOST_READS
    }

    /// Each node that it computes, with the stages at which that reads and is written, and whether it is
    /// written along the lines.
    pub fn members(&self) -> impl Iterator<Item = (NodeId, [usize; 2], bool)> {
        let links = self.links.iter().enumerate().map(|(at, &link)| (link, [at, at + 1], true));
        let stores = self.stages.iter().enumerate().flat_map(|(at, stage)| {
            stage.stores.iter().map(move |store| (store.node, [at; 2], store.is_in_line))
        });
        let last = self.links.len();
        links.chain(stores).chain(self.reductions.iter().map(move |&it| (it, [last; 2], false)))
    }
}

pub(super) fn reduced_axes(graph: &ArrayGraph, id: NodeId) -> &[usize] {
    if let NodeOp::Reduce { axes, .. } = &graph[id].op { axes } else { &[] }
}
