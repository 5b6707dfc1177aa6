//! Lets a pass that cuts or pads its lines work in place. The temporary with the shorter lines is *nested* in the other
//! array, and takes the start of each of its lines. That array is a temporary too, or a result that holds nothing yet.

use super::hazards::{Hazards, Overlay};
use super::storage::{Home, Storage, StorageId, owner_of};
use super::uses::Uses;
use crate::graph::{ArrayGraph, NodeId, NodeOp};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The first and the last group that uses some memory, each as its step and its place in that.
type Span = [(usize, usize); 2];

/// A pass that may write its result over its operand, line by line.
struct Meeting {
    turn: (usize, usize),
    axis: usize,
    short: StorageId,
    long: StorageId,
    pads: bool,
}

/// One block, whose nodes all have their storages.
pub(super) struct Nesting<'a> {
    pub graph: &'a ArrayGraph,
    pub uses: &'a Uses,
    pub hazards: &'a Hazards<'a>,
    pub homes: &'a FxHashMap<NodeId, StorageId>,
    pub storages: &'a mut [Storage],
}

/// The strides with which `short` lies in `long`, if its lines along `axis` are clearly shorter.
fn nested_strides(short: &Storage, long: &Storage, axis: usize) -> Option<Vec<isize>> {
    let [own, other] = [short, long].map(|it| it.element.bytes());
    let stride = |at: usize| match long.strides[at] * other as isize {
        _ if at != axis && short.shape[at] != long.shape[at] => None,
        _ if short.shape[at] == 1 => Some(0),
        _ if at == axis && own != other => (long.strides[at] == 1).then_some(1),
        bytes => (bytes % own as isize == 0).then_some(bytes / own as isize),
    };
    let is_shorter = 8 * short.shape[axis] * own <= 7 * long.shape[axis] * other;
    is_shorter.then(|| (0..short.shape.len()).map(stride).collect())?
}

impl Nesting<'_> {
    /// The nodes of each such array that the block fills.
    fn tenants(&self, is_vacant: impl Fn(StorageId) -> bool) -> BTreeMap<StorageId, Vec<NodeId>> {
        let mut tenants = BTreeMap::<_, Vec<_>>::new();
        for (id, &storage) in self.hazards.nodes().filter_map(|id| Some((id, self.homes.get(&id)?)))
        {
            tenants.entry(storage).or_default().push(id);
        }
        tenants.retain(|&id, _| match &self.storages[id] {
            result @ Storage { home: Home::Caller(_), .. } => {
                is_vacant(id) && result.suits_passes()
            }
            other => other.home == Home::Temporary,
        });
        tenants
    }

    fn is_temporary(&self, storage: StorageId) -> bool {
        self.storages[storage].home == Home::Temporary
    }

    /// The temporary memory that it takes.
    fn bytes(&self, storage: StorageId) -> i128 {
        if self.is_temporary(storage) { self.storages[storage].bytes as i128 } else { 0 }
    }

    fn users<'a>(&'a self, tenants: &'a [NodeId]) -> impl Iterator<Item = NodeId> + 'a {
        tenants.iter().flat_map(|id| self.uses.readers_of(*id).iter().chain([id])).copied()
    }

    /// A temporary has none if anything but the block's own kernels wants its memory.
    fn span(&self, storage: StorageId, tenants: &[NodeId]) -> Option<Span> {
        let is_wanted = |&id: &NodeId| {
            self.uses.readers_of(id).contains(&id)
                || matches!(self.graph[id].op, NodeOp::Final { .. })
        };
        let turns =
            self.users(tenants).map(|id| self.hazards.turn_of(id)).collect::<Option<Vec<_>>>()?;
        let is_free = !self.is_temporary(storage) || !tenants.iter().any(is_wanted);
        is_free.then_some([*turns.iter().min()?, *turns.iter().max()?])
    }

    fn meetings(&self, id: NodeId) -> Option<impl Iterator<Item = Meeting>> {
        let (axis, turn) = self.hazards.line_of(id).zip(self.hazards.turn_of(id))?;
        let (written, mut reads) = (*self.homes.get(&id)?, &self.uses.of.get(&id)?.reads);
        // Back to those of the pass's first transform.
        while let Some(read) = reads.iter().find(|it| self.hazards.turn_of(it.whole) == Some(turn))
        {
            reads = &self.uses.of.get(&read.whole)?.reads;
        }
        let meeting = move |old: NodeId| {
            let read = *self.homes.get(&old)?;
            let [from, to] = [read, written].map(|it| &self.storages[it]);
            let pads = from.bytes < to.bytes;
            let [short, long] = if pads { [read, written] } else { [written, read] };
            (from.shape.len() == to.shape.len()
                && (!pads || from.element == to.element)
                && self.hazards.may_overwrite((old, Overlay::ByLine(axis)), id))
            .then_some(Meeting { turn, axis, short, long, pads })
        };
        Some(reads.iter().filter_map(move |read| meeting(read.whole)))
    }

    /// Nests what it can, as long as no step then holds more memory than the one that gains did.
    pub fn apply(self, is_vacant: impl Fn(StorageId) -> bool) {
        let tenants = self.tenants(is_vacant);
        let mut spans = FxHashMap::from_iter(
            tenants.iter().filter_map(|(&storage, ids)| Some((storage, self.span(storage, ids)?))),
        );
        let takes_strides =
            |id| matches!(self.graph[id].op, NodeOp::Transform { .. } | NodeOp::Stored { .. });
        let mut meetings = Vec::from_iter(
            tenants.values().flatten().filter_map(|&id| self.meetings(id)).flatten(),
        );
        meetings.retain(|it| {
            self.is_temporary(it.short)
                && spans.contains_key(&it.short)
                && self.users(&tenants[&it.short]).all(takes_strides)
        });
        // An array then has its place before anything is nested in it.
        meetings.sort_by_key(|it| (Reverse(self.storages[it.short].bytes), it.short, it.long));
        if meetings.is_empty() {
            return;
        }

        let mut held = vec![0i128; spans.values().map(|[_, last]| last.0 + 2).fold(0, usize::max)];
        for (&storage, [first, last]) in &spans {
            held[first.0] += self.bytes(storage);
            held[last.0 + 1] -= self.bytes(storage);
        }
        (1..held.len()).for_each(|step| held[step] += held[step - 1]);

        for Meeting { turn, axis, short, long, pads } in meetings {
            let host = owner_of(self.storages, long);
            let (Some(&own), Some(&other)) = (spans.get(&short), spans.get(&host)) else {
                continue;
            };
            let [before, after] = if pads { [own, other] } else { [other, own] };
            let [freed, taken] = [short, host].map(|it| self.bytes(it));
            let longer = (own[0].0..=own[1].0).filter(|&step| step != turn.0);
            // A result must stay to the end, so nothing can follow it.
            let gains = (pads || self.is_temporary(host))
                && [before[1], after[0]] == [turn; 2]
                && !self.storages[host].is_private
                && (taken == 0
                    || longer.clone().all(|step| held[step] - freed + taken <= held[turn.0]));
            let strides = nested_strides(&self.storages[short], &self.storages[long], axis);
            let Some(strides) = strides.filter(|_| gains) else { continue };
            longer.for_each(|step| held[step] += taken - freed);
            held[turn.0] -= freed;
            spans.remove(&short);
            spans.insert(host, [before[0], after[1]]);
            let Storage { home, aligned, terms, .. } = self.storages[host];
            let nested = &mut self.storages[short];
            (nested.home, nested.aligned, nested.terms) = (home, aligned, terms);
            (nested.strides, nested.host, nested.is_private) = (strides, Some(host), false);
        }
    }
}
