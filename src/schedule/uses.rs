//! Finds which arrays each kernel's node reads, and so which nodes read each array.

use super::loops::Engine;
use super::usage::{Read, Usage};
use crate::graph::{ArrayGraph, NodeId, NodeOp, Parts};
use rustc_hash::FxHashMap;

/// What each whole node reads, and what reads it.
#[derive(Default)]
pub(super) struct Uses {
    pub of: FxHashMap<NodeId, Usage>,
    pub readers: FxHashMap<NodeId, Vec<NodeId>>,
}

impl Uses {
    pub fn readers_of(&self, whole: NodeId) -> &[NodeId] {
        self.readers.get(&whole).map_or(&[], Vec::as_slice)
    }
}

/// That of a node which takes whole arrays. It lacks those that have no parts.
fn of_arrays(graph: &ArrayGraph, arrays: &[&Parts]) -> Usage {
    let wholes =
        arrays.iter().filter(|parts| !parts.is_empty()).filter_map(|it| graph.whole_of(it));
    Usage { reads: wholes.map(Read::anywhere).collect(), size: 0 }
}

/// Finds what each node that takes a kernel reads. A loop reads all that its body takes from outside. A node
/// that is wanted in some place counts among its own readers.
pub(super) fn uses_of(graph: &ArrayGraph, needed: &[NodeId], engine: &mut Engine) -> Uses {
    let (mut uses, mut wanted) = (Uses::default(), graph.results.clone());
    let mut on_chip = FxHashMap::default();
    for &id in needed.iter().filter(|&&id| graph[id].op.is_computed()) {
        let usage = match &graph[id].op {
            NodeOp::Loop(it) => {
                let stays = engine.loop_on_chip(graph, it).is_some();
                let mut usage = Usage::default();
                for variable in &it.variables {
                    let Usage { reads, size } = Usage::of(graph, &variable.initial);
                    usage.reads.extend(
                        reads
                            .into_iter()
                            .map(|it| if stays { it } else { Read::anywhere(it.whole) }),
                    );
                    usage.size += size;
                    wanted.extend(
                        [&variable.initial, &variable.next].into_iter().filter(|_| !stays).cloned(),
                    );
                }
                let nexts = it.variables.iter().flat_map(|variable| variable.next.clone());
                let body = graph.reachable(nexts.clone(), it.level).into_iter();
                let taken = body
                    .filter_map(|id| uses.of.get(&id))
                    .flat_map(|it| it.reads.iter().map(|read| read.whole));
                let last =
                    it.variables.iter().flat_map(|variable| Usage::of(graph, &variable.next).reads);
                let mut outer = Vec::from_iter(
                    taken.chain(last.map(|it| it.whole)).filter(|&id| graph[id].level() < it.level),
                );
                outer.sort_unstable();
                outer.dedup();
                usage.reads.extend(outer.into_iter().map(Read::anywhere));
                if stays {
                    on_chip.insert(id, usage);
                    continue;
                }
                usage
            }
            NodeOp::Final { of_loop, .. } => {
                let Some(usage) = on_chip.remove(of_loop) else { continue };
                usage
            }
            NodeOp::Convolve(it) => of_arrays(graph, &[&it.signal, &it.kernel, &it.response]),
            NodeOp::Gridding(it) => of_arrays(graph, &[&it.points, &it.values]),
            NodeOp::Scan(it) => {
                let mut usage = Usage::of(graph, &it.inputs);
                usage.reads.extend(
                    it.stacks.iter().map(|&it| {
                        Read::anywhere(graph.strided_source(it).expect("it is stored").0)
                    }),
                );
                usage
            }
            NodeOp::Updated { base, .. } => {
                let operands = &graph[id].operands;
                let mut usage = Usage::of(graph, &operands[..operands.len() - base.len()]);
                usage.reads.push(Read::anywhere(graph.whole_of(base).expect("it is stored")));
                usage
            }
            _ => Usage::of(graph, &graph[id].operands),
        };
        for read in &usage.reads {
            let readers = uses.readers.entry(read.whole).or_default();
            readers.extend((readers.last() != Some(&id)).then_some(id));
        }
        uses.of.insert(id, usage);
    }
    for whole in wanted.iter().filter_map(|parts| graph.whole_of(parts)) {
        uses.readers.entry(whole).or_default().push(whole);
    }
    uses
}
