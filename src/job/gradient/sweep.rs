//! The cotangents of the source's nodes, while they are being added up.

use super::replay::Replay;
use super::source::Source;
use crate::codegen::Operation;
use crate::error::Result;
use crate::expr::with_job;
use crate::graph::{
    ArrayGraph, Index, NodeId, NodeOp, Parts, Reducer, converted, filled_with_zeros,
};
use crate::job::ops::{reduced, reindexed};
use crate::shape::{ElementType, Primitive};
use rustc_hash::FxHashMap;

/// A scalar node with 0, or a whole node with one of its parts.
type Key = (NodeId, usize);

pub(super) struct Sweep<'a> {
    pub replay: Replay<'a>,
    /// Each has its node's shape. A node that has none is left out, and not multiplied by zeros.
    pub cotangents: FxHashMap<Key, NodeId>,
}

/// The type of a value's cotangent. That of a half is not rounded.
fn computed(element: ElementType) -> Primitive {
    Primitive::Float(element.format().computed())
}

/// Adds up the copies of an array of `shape` that broadcasting has made.
fn unbroadcast(graph: &mut ArrayGraph, spread: Parts, shape: &[usize]) -> Result<Parts> {
    let own = graph.shape_of(&spread).to_vec();
    if own == shape {
        return Ok(spread);
    }
    let added = own.len() - shape.len();
    let axes =
        Vec::from_iter((0..own.len()).filter(|&axis| axis < added || shape[axis - added] == 1));
    let sum = reduced(graph, &spread, Reducer::Sum, axes)?;
    reindexed(graph, &sum, (shape.into(), false), |indices, _| {
        indices.into_iter().filter(|index| *index != Index::default()).collect()
    })
}

impl<'a> Sweep<'a> {
    pub fn after_replay(source: &'a Source, arguments: &[Parts]) -> Result<Self> {
        let mut replay = Replay::new(source, arguments);
        replay.run(None).map(|()| Self { replay, cotangents: FxHashMap::default() })
    }

    pub fn key(&self, id: NodeId) -> Key {
        match self.replay.source.graph[id].op {
            NodeOp::Part { whole, part } => (whole, part),
            _ => (id, 0),
        }
    }

    /// Adds to the cotangents of a value's parts. The value broadcasts to `terms`.
    pub fn add(&mut self, value: &[NodeId], terms: &[NodeId]) -> Result<()> {
        let source = self.replay.source;
        if !value.iter().any(|&part| source.is_active[part]) {
            return Ok(());
        }
        with_job(|job| {
            let graph = &mut job.graph;
            let terms = converted(graph, terms, computed(source.graph.type_of(value)));
            let terms = unbroadcast(graph, terms, source.graph.shape_of(value))?;
            let mut sums = Parts::new();
            for (&part, term) in
                value.iter().zip(terms).filter(|(part, _)| source.is_active[**part])
            {
                let sum = self.cotangents.entry(self.key(part));
                let add = |sum: &mut NodeId| {
                    *sum = graph.add(NodeOp::Apply(Operation::Add, [*sum, term][..].into()))
                };
                sums.push(*sum.and_modify(add).or_insert(term));
            }
            graph.note_pair(&sums);
            Ok(())
        })
    }

    /// Takes the cotangents with these keys, of a value like `node`, with zeros for those that are missing.
    fn take_or_zeros(&mut self, keys: impl Iterator<Item = Key>, node: NodeId) -> Result<Parts> {
        let node = &self.replay.source.graph[node];
        with_job(|job| {
            let zeros = |graph: &mut ArrayGraph| {
                filled_with_zeros(graph, ElementType::real(computed(node.element)), &node.shape)[0]
            };
            let parts = keys
                .map(|key| self.cotangents.remove(&key).unwrap_or_else(|| zeros(&mut job.graph)));
            let parts = Parts::from_iter(parts);
            job.graph.note_pair(&parts);
            Ok(parts)
        })
    }

    pub fn whole_or_zeros(&mut self, whole: NodeId) -> Result<Parts> {
        let parts = self.replay.source.graph[whole].element.parts();
        self.take_or_zeros((0..parts).map(|part| (whole, part)), whole)
    }

    pub fn value_or_zeros(&mut self, value: &[NodeId]) -> Result<Parts> {
        let keys = Vec::from_iter(value.iter().map(|&part| self.key(part)));
        self.take_or_zeros(keys.into_iter(), value[0])
    }

    /// Whether a scalar node has a cotangent, or any part of a whole one.
    pub fn reaches(&self, id: NodeId) -> bool {
        self.cotangents.contains_key(&self.key(id)) || self.cotangents.contains_key(&(id, 1))
    }
}
