//! What it takes to compute some scalar nodes in one kernel: which arrays that reads and where, and how much code
//! it is.

use crate::graph::{ArrayGraph, Atom, Index, NodeId, NodeOp};
use rustc_hash::{FxHashMap, FxHashSet};

/// An index with more atoms is computed as a value, or a row of reshapes would double it each time.
pub(super) const MOST_COMPLEX_INDEX: usize = 12;
/// The instructions that a quotient, a remainder or a checked access takes, roughly.
const ATOM_SIZE: usize = 6;

/// The lists of indices at which a kernel needs its nodes, by number.
#[derive(Default)]
pub(super) struct Places {
    all: Vec<Vec<Index>>,
    known: FxHashMap<Vec<Index>, usize>,
}

impl Places {
    pub fn add(&mut self, indices: Vec<Index>) -> usize {
        *self.known.entry(indices).or_insert_with_key(|indices| {
            self.all.push(indices.clone());
            self.all.len() - 1
        })
    }

    pub fn get(&self, place: usize) -> &[Index] {
        &self.all[place]
    }

    /// Where an array of `own` is read, when it is broadcast to `shape` and that is read at `place`.
    pub fn broadcast(&mut self, place: usize, shape: &[usize], own: &[usize]) -> usize {
        if own == shape { place } else { self.add(Index::broadcast(&self.all[place], own)) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Read {
    pub whole: NodeId,
    /// `None` if it is read in some way that no index describes.
    pub indices: Option<Vec<Index>>,
    /// Whether each element is read for the same element of the reader, which has its shape.
    pub is_identity: bool,
}

impl Read {
    pub fn anywhere(whole: NodeId) -> Self {
        Self { whole, indices: None, is_identity: false }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Usage {
    pub reads: Vec<Read>,
    /// In the units of a formula's size.
    pub size: usize,
}

/// That of one scalar node, without its operands.
pub(super) fn size_of_op(graph: &ArrayGraph, op: &NodeOp) -> usize {
    match op {
        NodeOp::Apply(operation, operands) => operation.size(graph[operands[0]].element.primitive),
        NodeOp::View(_, reindex) => {
            let atoms: usize = reindex.indices.iter().map(Index::complexity).sum();
            ATOM_SIZE * (atoms + usize::from(reindex.pads)) / 2
        }
        NodeOp::Constant(..) => 0,
        _ => 1,
    }
}

impl Usage {
    /// The first of `roots` has the shape that the others broadcast to.
    pub fn of(graph: &ArrayGraph, roots: &[NodeId]) -> Self {
        Self::within(graph, roots, usize::MAX).expect("there is no limit")
    }

    /// The same for a graph that has not been cut, where it may have no end. It gives up on what could not be
    /// part of a pass, and that keeps the time linear in the graph.
    pub fn nearby(graph: &ArrayGraph, roots: &[NodeId]) -> Option<Self> {
        Self::within(graph, roots, 2000)
    }

    fn within(graph: &ArrayGraph, roots: &[NodeId], most_visits: usize) -> Option<Self> {
        let (shape, mut places) = (graph.shape_of(roots), Places::default());
        let start = places.add(Index::identity(shape));
        let at_start = |&root: &NodeId| (root, places.broadcast(start, shape, &graph[root].shape));
        let mut pending = Vec::from_iter(roots.iter().map(at_start));
        let (mut seen, mut usage) = (FxHashSet::default(), Self::default());
        while let Some((id, place)) = pending.pop() {
            if !seen.insert((id, place)) {
                continue;
            }
            if seen.len() > most_visits {
                return None;
            }
            let node = &graph[id];
            usage.size += size_of_op(graph, &node.op);
            let mut operand = |operand: NodeId| {
                (operand, places.broadcast(place, &node.shape, &graph[operand].shape))
            };
            match &node.op {
                NodeOp::View(source, reindex) => {
                    pending.extend(node.operands[1..].iter().copied().map(&mut operand));
                    // The place tells apart one node's values, where a kernel would have its register.
                    let name = |node: NodeId| place * graph.nodes.len() + node;
                    let at_source = |(axis, index): (usize, &Index)| {
                        let index = index.substituted(places.get(place), shape, &mut { name });
                        match index.complexity() > MOST_COMPLEX_INDEX {
                            true => Index::of(Atom::Value(name(id))) + axis as i64,
                            false => index,
                        }
                    };
                    let indices = reindex.indices.iter().enumerate().map(at_source).collect();
                    pending.push((*source, places.add(indices)));
                }
                _ if node.op.is_whole() => usage.reads.push(Read {
                    whole: id,
                    indices: Some(places.get(place).into()),
                    is_identity: place == start && node.shape == shape,
                }),
                _ => pending.extend(node.operands.iter().copied().map(operand)),
            }
        }
        Some(usage)
    }

    /// The only read of `whole`, if it has one and no other.
    pub fn only_read(&self, whole: NodeId) -> Option<&Read> {
        let mut reads = self.reads.iter().filter(|read| read.whole == whole);
        reads.next().filter(|_| reads.next().is_none())
    }

    /// The arrays that it reads element by element, and in no other way.
    pub fn in_line(&self) -> impl Iterator<Item = NodeId> {
        let is_in_line = |read: &&Read| read.is_identity && self.only_read(read.whole).is_some();
        self.reads.iter().filter(is_in_line).map(|read| read.whole)
    }
}
