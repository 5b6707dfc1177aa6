//! Gives storages their addresses. Temporaries share memory if no task needs both.

use super::storage::{Home, Storage, StorageId, owner_of};
use super::tasks::{Place, Task, TaskTree};
use crate::engine::recipe::Arena;
use crate::graph::{ArrayGraph, NodeOp};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Base {
    /// One of the call's words.
    Word(usize),
    Temporary,
    Fixed,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub base: Base,
    pub offset: isize,
    /// What each round of the loop around its task adds to that.
    pub step: isize,
}

pub(super) struct Memory<'a> {
    graph: &'a ArrayGraph,
    storages: &'a [Storage],
    fixed: FxHashMap<StorageId, usize>,
    pub tables: Vec<(usize, Arc<[u8]>)>,
    pub fixed_bytes: usize,
}

/// Sizes that saturate are refused when they are allocated.
fn end_of(start: usize, bytes: usize) -> usize {
    start.saturating_add(bytes).checked_next_multiple_of(Arena::ALIGNMENT).unwrap_or(usize::MAX)
}

/// The tasks, by their numbers, from the first that needs each storage to the last.
type Lifetimes = BTreeMap<StorageId, RangeInclusive<usize>>;

impl<'a> Memory<'a> {
    pub fn new(graph: &'a ArrayGraph, storages: &'a [Storage]) -> Self {
        Self { graph, storages, fixed: FxHashMap::default(), tables: Vec::new(), fixed_bytes: 0 }
    }

    /// `next` is the number of the first task. What belongs outside a loop lasts through all of it.
    fn lifetimes(
        &self,
        trees: &[TaskTree<Task<Place>>],
        depth: usize,
        next: &mut usize,
    ) -> Lifetimes {
        let mut lifetimes = Lifetimes::new();
        for tree in trees {
            let first = *next;
            let own = match tree {
                TaskTree::Run(task) => {
                    *next += 1;
                    task.words
                        .iter()
                        .chain([&task.pooled])
                        .map(|it| (owner_of(self.storages, it.storage), first..=first))
                        .collect()
                }
                TaskTree::Repeat { body, .. } => self.lifetimes(body, depth + 1, next),
            };
            for (storage, own) in own {
                let own =
                    if self.storages[storage].depth <= depth { first..=*next - 1 } else { own };
                lifetimes
                    .entry(storage)
                    .and_modify(|all| *all = *all.start()..=*own.end())
                    .or_insert(own);
            }
        }
        lifetimes
    }

    /// Each temporary takes the first gap that holds it. Also returns the bytes of them all.
    fn temporaries(&self, lifetimes: Lifetimes) -> (FxHashMap<StorageId, usize>, usize) {
        let is_temporary = |(id, _): &(StorageId, _)| {
            self.storages[*id].home == Home::Temporary && self.storages[*id].bytes > 0
        };
        let mut all = Vec::from_iter(lifetimes.into_iter().filter(is_temporary));
        all.sort_by_key(|(id, tasks)| {
            (*tasks.start(), std::cmp::Reverse(self.storages[*id].bytes))
        });
        // The free gaps by their starts, and the blocks in use by their last tasks.
        let (mut gaps, mut in_use) =
            (BTreeMap::from([(0, usize::MAX)]), BTreeMap::<_, [usize; 2]>::new());
        let (mut starts, mut bytes) = (FxHashMap::default(), 0);
        for (id, tasks) in all {
            while let Some(done) =
                in_use.first_entry().filter(|it: &_| *it.key() < (*tasks.start(), 0))
            {
                let [start, end] = done.remove();
                let end = gaps.remove(&end).unwrap_or(end);
                let before = gaps.range(..start).next_back().filter(|(_, own)| **own == start);
                gaps.insert(before.map_or(start, |(&first, _)| first), end);
            }
            let fitting = gaps
                .iter()
                .map(|(&start, &end)| [start, end_of(start, self.storages[id].bytes), end]);
            let Some([start, used, end]) = { fitting }.find(|[_, used, end]| used <= end) else {
                return (starts, usize::MAX);
            };
            gaps.remove(&start);
            gaps.extend((used < end).then_some((used, end)));
            in_use.insert((*tasks.end(), id), [start, used]);
            starts.insert(id, start);
            bytes = bytes.max(used);
        }
        (starts, bytes)
    }

    /// The tasks with their addresses, and the temporary memory that they take.
    pub fn assign(
        &mut self,
        trees: Vec<TaskTree<Task<Place>>>,
    ) -> (Vec<TaskTree<Task<Address>>>, usize) {
        let (starts, bytes) = self.temporaries(self.lifetimes(&trees, 0, &mut 0));
        let mut address = |Place { storage: id, offset }| {
            let storage = &self.storages[id];
            let (base, start) = match storage.home {
                Home::Scalar(operand) => {
                    return Address {
                        base: Base::Word(2 * operand + offset as usize),
                        offset: 0,
                        step: 0,
                    };
                }
                Home::Caller(operand) => (Base::Word(2 * operand), 0),
                Home::Temporary => (
                    Base::Temporary,
                    starts.get(&owner_of(self.storages, id)).copied().unwrap_or(0),
                ),
                Home::Fixed | Home::Table(_) => (Base::Fixed, self.fixed_start(id)),
            };
            Address { base, offset: offset.wrapping_add_unsigned(start), step: 0 }
        };
        let assigned = TaskTree::try_map(trees, &mut |task| Ok(task.with_addresses(&mut address)));
        (assigned.expect("nothing in it fails"), bytes)
    }

    fn fixed_start(&mut self, id: StorageId) -> usize {
        *self.fixed.entry(id).or_insert_with(|| {
            let (start, storage) = (self.fixed_bytes, &self.storages[id]);
            if let Home::Table(node) = storage.home
                && let NodeOp::Table { bytes, .. } = &self.graph[node].op
            {
                self.tables.push((start, bytes.clone()));
            }
            self.fixed_bytes = end_of(start, storage.bytes);
            start
        })
    }
}
