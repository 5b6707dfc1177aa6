//! Cuts a large formula into pieces that are compiled apart, so that the time to compile it grows only as its size.
//!
//! A value that outlives its piece waits in a slot of local memory, which a later value may take over.

use super::formula::{Formula, Node};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// A formula up to this size stays whole.
const LARGEST_WHOLE: usize = 1536;
const PIECE_SIZE: usize = 384;

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub node: usize,
    pub slot: usize,
}

pub(super) struct Piece {
    pub nodes: Range<usize>,
    /// It loads all of these before it stores any of those that it leaves.
    pub takes: Vec<Place>,
    pub leaves: Vec<Place>,
}

pub(super) struct Pieces {
    /// The kernel stores these first, and loads the results last.
    pub inputs: Vec<Place>,
    pub all: Vec<Piece>,
    pub results: Vec<Place>,
    pub slots: usize,
}

#[derive(Default)]
struct Slots {
    by_node: BTreeMap<usize, usize>,
    free: Vec<usize>,
}

impl Slots {
    fn count(&self) -> usize {
        self.by_node.len() + self.free.len()
    }

    fn fill(&mut self, node: usize) -> Place {
        let slot = self.free.pop().unwrap_or(self.by_node.len());
        self.by_node.insert(node, slot);
        Place { node, slot }
    }

    fn find(&self, node: usize) -> Option<Place> {
        self.by_node.get(&node).map(|&slot| Place { node, slot })
    }
}

impl Pieces {
    /// `None` if it stays whole.
    pub fn of(formula: &Formula) -> Option<Self> {
        if formula.size <= LARGEST_WHOLE {
            return None;
        }
        let (nodes, last_uses, mut slots) = (&formula.nodes, formula.last_uses(), Slots::default());
        // Only the kernel itself can read these.
        let is_given = |&it: &usize| {
            matches!(
                nodes[it],
                Some(Node::Input { .. } | Node::Position { .. } | Node::Parameter(..))
            )
        };
        let is_computed = |&it: &usize| matches!(nodes[it], Some(Node::Apply(..)));
        let inputs = (0..nodes.len()).filter(is_given).map(|it| slots.fill(it)).collect();
        let piece = |range: Range<usize>| {
            let operands = nodes[range.clone()].iter().flatten().flat_map(Node::operands);
            let operands = BTreeSet::from_iter(operands.copied());
            let takes = Vec::from_iter(operands.into_iter().filter_map(|it| slots.find(it)));
            for spent in takes.iter().filter(|it| last_uses[it.node] < range.end) {
                slots.free.extend(slots.by_node.remove(&spent.node));
            }
            let left = range.clone().filter(is_computed).filter(|&it| last_uses[it] >= range.end);
            Piece { leaves: left.map(|it| slots.fill(it)).collect(), nodes: range, takes }
        };
        let all = ranges(formula).into_iter().map(piece).collect();
        let results = slots.by_node.iter().map(|(&node, &slot)| Place { node, slot }).collect();
        Some(Self { inputs, all, results, slots: slots.count() })
    }
}

fn ranges(formula: &Formula) -> Vec<Range<usize>> {
    let (mut ranges, mut start, mut size) = (Vec::new(), 0, 0);
    for (index, node) in formula.nodes.iter().enumerate() {
        size += node.as_ref().map_or(0, |node| node.size(&formula.primitives));
        if size >= PIECE_SIZE || index + 1 == formula.nodes.len() {
            ranges.push(start..index + 1);
            (start, size) = (index + 1, 0);
        }
    }
    ranges
}
