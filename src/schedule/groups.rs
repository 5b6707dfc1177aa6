//! Puts whole nodes into groups, each of which is one kernel or the passes along one axis, and orders the groups.
//!
//! Nodes are taken in order. One may join a group if all else that it needs comes before that group, or if nothing
//! has read the group yet, which can then wait. So the order never has a circle.

use super::chain::{
    Block, Chain, ChainStage, Group, Inverse, Regrouping, StageStore, reduced_axes,
};
use super::images::joint;
use super::loops::{Engine, LARGEST_STAGE, LineTransform, MOST_LINKS};
use super::summing::{drops_excess, takes_lines};
use super::usage::Read;
use super::uses::{Uses, uses_of};
use super::views::{inverse, regrouping};
use crate::engine::native::is_smooth;
use crate::engine::recipe::Chunks;
use crate::graph::{ArrayGraph, Direction, NodeId, NodeOp, ScanOutput, factors_of};
use rustc_hash::FxHashMap;

const MOST_STORES: usize = 8;
const MOST_REDUCTIONS: usize = 4;
/// The groups that are done chunk by chunk together.
const LONGEST_RUN: usize = 8;

struct Open {
    group: Group,
    /// The node at whose turn it runs.
    position: NodeId,
    is_read: bool,
}

struct Grouper<'a> {
    graph: &'a ArrayGraph,
    uses: &'a Uses,
    engine: &'a mut Engine,
    groups: Vec<Open>,
    group_of: FxHashMap<NodeId, usize>,
    /// The latest group that ends in a shape, or in reductions of it along some axes.
    latest: FxHashMap<(Vec<usize>, Vec<usize>), usize>,
}

/// How a node would join a chain.
enum Joining {
    Store(Option<Inverse>),
    Link(LineTransform),
    Reduction { regrouping: Option<Regrouping>, swept: Option<usize> },
}

/// The two arrays whose product a transform takes, if it does.
pub(super) fn array_factors(graph: &ArrayGraph, id: NodeId) -> Option<[NodeId; 2]> {
    let [first, second] = factors_of(graph, &graph[id].operands)?.map(|it| graph.whole_of(&it));
    Some([first?, second?])
}

impl Grouper<'_> {
    /// The transform that a link does first.
    fn first_transform(&mut self, id: NodeId) -> Option<LineTransform> {
        let NodeOp::Final { of_loop, .. } = self.graph[id].op else {
            return self.engine.line_transform(self.graph, id);
        };
        let transforms = self.engine.loop_on_chip(self.graph, self.graph.as_loop(of_loop))?;
        self.engine.line_transform(self.graph, transforms[0])
    }

    /// The shape of what a link or a reduction takes.
    fn operand_shape(&self, id: NodeId) -> &[usize] {
        match &self.graph[id].op {
            NodeOp::Transform { .. }
            | NodeOp::Reduce { .. }
            | NodeOp::Summed { .. }
            | NodeOp::Scatter { .. }
            | NodeOp::Assembled { .. } => self.graph.shape_of(&self.graph[id].operands),
            _ => &self.graph[id].shape,
        }
    }

    fn joining(&mut self, at: usize, id: NodeId, link: Option<LineTransform>) -> Option<Joining> {
        let Group::Chain(chain) = &self.groups[at].group else { return None };
        let (graph, usage, shape) =
            (self.graph, &self.uses.of[&id], self.operand_shape(id).to_vec());
        let own = Vec::from_iter(
            usage.reads.iter().filter(|it| self.group_of.get(&it.whole) == Some(&at)),
        );
        let is_in_line = chain.tail().shape == shape
            && chain.regrouping.is_none()
            && own.iter().all(|read| read.is_identity && chain.carries(read.whole));
        // Through a view, only the last link's own result can be followed.
        let viewed = match own[..] {
            [Read { whole, indices, .. }] if chain.links.last() == Some(whole) => indices.as_ref(),
            _ => None,
        };
        if !chain.has_room(usage, link.is_some() || chain.line.is_some()) {
            return None;
        }
        let is_loop = |&link: &NodeId| matches!(graph[link].op, NodeOp::Final { .. });
        let is_open = chain.reductions.is_empty() && chain.tail().stores.len() < MOST_STORES;
        let is_bare = chain.stages.iter().all(|stage| stage.stores.is_empty())
            && chain
                .links
                .iter()
                .all(|&link| !is_loop(&link) && self.uses.readers_of(link).len() == 1);
        match &graph[id].op {
            NodeOp::Stored { .. } => {
                let indices = if is_in_line {
                    None
                } else {
                    Some(inverse(viewed?, &shape, &chain.tail().shape)?)
                };
                let keeps_sums = |Inverse { indices, .. }: &Inverse| {
                    chain.summed(graph).is_none_or(|it| drops_excess(graph, it, indices))
                };
                (is_open && indices.as_ref().is_none_or(keeps_sums))
                    .then_some(Joining::Store(indices))
            }
            _ if chain.summed(graph).is_some() => None,
            NodeOp::Assembled { .. } | NodeOp::Writes(_) => {
                (is_open && is_in_line).then_some(Joining::Store(None))
            }
            // In a pass, its addresses would take the registers of the line.
            NodeOp::Scatter { .. } => {
                (is_open && is_in_line && chain.line.is_none()).then_some(Joining::Store(None))
            }
            NodeOp::Summed { .. } => {
                let (line, &last) = chain.line.zip(chain.links.last())?;
                let fits = is_open
                    && is_in_line
                    && is_bare
                    && !own.is_empty()
                    && takes_lines(graph, id, last, line);
                (fits && self.engine.can_sum(line, chain.links.len(), &shape))
                    .then_some(Joining::Link(line))
            }
            NodeOp::Reduce { reducer, axes, operand, .. } => {
                let Some(line) = chain.line else {
                    // A map that feeds it can write its arrays on the way, if that reads them in their order.
                    let is_inner = axes.last().is_some_and(|&last| last + 1 == shape.len());
                    let is_alike = match chain.reductions.first() {
                        Some(&first) => reduced_axes(graph, first) == axes,
                        None => is_inner && !own.is_empty(),
                    };
                    return (is_alike && is_in_line && chain.reductions.len() < MOST_REDUCTIONS)
                        .then_some(Joining::Reduction { regrouping: None, swept: None });
                };
                let regrouping = match is_in_line {
                    true => None,
                    false => Some(regrouping(
                        viewed.filter(|_| is_bare)?,
                        &shape,
                        &chain.tail().shape,
                        line.along.axis,
                    )?),
                };
                if axes.contains(&regrouping.as_ref().map_or(line.along.axis, |it| it.axis)) {
                    let is_alike =
                        chain.reductions.iter().all(|&it| reduced_axes(graph, it) == axes);
                    return (is_alike
                        && chain.reductions.len() < MOST_REDUCTIONS
                        && !own.is_empty())
                    .then_some(Joining::Reduction { regrouping, swept: None });
                }
                // The sum takes the place of the line, in its registers.
                let (term, last) = (graph.type_of(operand), graph[*chain.links.last()?].element);
                let fits = term.primitive == last.primitive && (last.complex || !term.complex);
                let swept = axes
                    .iter()
                    .copied()
                    .max_by_key(|&axis| shape[axis])
                    .filter(|&it| shape[it] > 1)?;
                (is_bare
                    && !own.is_empty()
                    && fits
                    && reducer.adds()
                    && self.engine.can_sum(line, chain.links.len(), &chain.tail().shape))
                .then_some(Joining::Reduction { regrouping, swept: Some(swept) })
            }
            _ => {
                let link =
                    link.filter(|_| is_in_line && !own.is_empty() && chain.reductions.is_empty())?;
                // A real inverse works on each frequency twice, so it must have nothing to store there.
                let is_bare = chain.tail().stores.is_empty()
                    && chain.links.last().is_some_and(|&last| self.uses.readers_of(last) == [id]);
                if link.is_real && link.direction == Direction::Inverse && !is_bare {
                    return None;
                }
                let Some(line) = chain.line else { return Some(Joining::Link(link)) };
                let follows = link == LineTransform { direction: link.direction, ..line }
                    && (!link.is_real || link.direction != line.direction)
                    && chain.links.len() < MOST_LINKS;
                let is_filter = matches!(chain.links[..], [first] if !is_loop(&first) && !is_loop(&id))
                    && [line.direction, link.direction] == [Direction::Forward, Direction::Inverse]
                    && is_smooth(link.along.len)
                    && (!link.is_real
                        || (array_factors(graph, id).is_some()
                            && self.engine.real_split(link).is_some()));
                (follows && (is_filter || self.engine.stays_on_chip(link, &shape)))
                    .then_some(Joining::Link(link))
            }
        }
    }

    /// Has a scan compute this node, if that is all that needs the scan's values, each for its own element.
    fn follow_a_scan(&mut self, id: NodeId) -> Option<usize> {
        let (graph, usage) = (self.graph, &self.uses.of[&id]);
        let gives_values = |&scan: &NodeId| matches!(&graph[scan].op, NodeOp::Scan(it) if matches!(it.output, ScanOutput::Values(_)));
        let scan =
            usage.in_line().filter(gives_values).find(|&it| self.uses.readers_of(it) == [id]);
        let scan = scan.filter(|_| matches!(graph[id].op, NodeOp::Stored { .. }))?;
        let at = *self.group_of.get(&scan)?;
        self.groups[at] = Open { group: Group::Scan(scan, Some(id)), position: id, is_read: false };
        Some(at)
    }

    fn add(&mut self, id: NodeId) {
        let (graph, usage, link) = (self.graph, &self.uses.of[&id], self.first_transform(id));
        let mut sources = Vec::from_iter(
            usage.reads.iter().filter_map(|it| self.group_of.get(&it.whole).copied()),
        );
        sources.sort_unstable_by_key(|&at| std::cmp::Reverse(self.groups[at].position));
        sources.dedup();
        if let Some(at) = self.follow_a_scan(id) {
            sources.iter().filter(|&&it| it != at).for_each(|&it| self.groups[it].is_read = true);
            self.group_of.insert(id, at);
            return;
        }
        let key = (self.operand_shape(id).to_vec(), reduced_axes(graph, id).to_vec());
        let is_chained = link.is_some()
            || matches!(
                graph[id].op,
                NodeOp::Stored { .. }
                    | NodeOp::Reduce { .. }
                    | NodeOp::Summed { .. }
                    | NodeOp::Assembled { .. }
                    | NodeOp::Scatter { .. }
                    | NodeOp::Writes(_)
            );

        // A pass gains most from the node, and the largest array is the one to keep on chip.
        let mut candidates = sources.clone();
        candidates.sort_by_key(
            |&at| !matches!(&self.groups[at].group, Group::Chain(it) if it.line.is_some()),
        );
        candidates.extend(self.latest.get(&key));
        let joined = candidates.into_iter().filter(|_| is_chained).find_map(|at| {
            let latest_other =
                sources.iter().find(|&&it| it != at).map(|&it| self.groups[it].position);
            let waits = latest_other > Some(self.groups[at].position);
            if waits && self.groups[at].is_read {
                return None;
            }
            Some((at, self.joining(at, id, link)?, waits))
        });
        let (at, joining, waits) = joined.unwrap_or_else(|| {
            let group = if is_chained {
                Group::Chain(Chain::new(&key.0))
            } else {
                self.group_of_its_own(id)
            };
            self.groups.push(Open { group, position: id, is_read: false });
            let joining = match graph[id].op {
                NodeOp::Reduce { .. } => Joining::Reduction { regrouping: None, swept: None },
                _ => link.map_or(Joining::Store(None), Joining::Link),
            };
            (self.groups.len() - 1, joining, false)
        });
        sources.iter().filter(|&&it| it != at).for_each(|&it| self.groups[it].is_read = true);
        self.group_of.insert(id, at);
        let open = &mut self.groups[at];
        if waits {
            open.position = id;
        }
        let Group::Chain(chain) = &mut open.group else { return };
        if let NodeOp::Summed { tag, .. } | NodeOp::Reduce { tag: tag @ 1.., .. } = graph[id].op
            && chain.line.is_none()
        {
            self.engine.unfused.push(tag);
        }
        chain.reads += usage.reads.len();
        let tail = &mut chain.stages[chain.links.len()];
        tail.size += usage.size;
        match joining {
            Joining::Store(inverse) => {
                let is_in_line = inverse.is_none() && matches!(graph[id].op, NodeOp::Stored { .. });
                tail.stores.push(StageStore { node: id, is_in_line, inverse })
            }
            Joining::Link(line) => {
                // A loop may be as large as a pass.
                let size = if matches!(graph[id].op, NodeOp::Final { .. }) {
                    LARGEST_STAGE / 2
                } else {
                    0
                };
                chain.stages.push(ChainStage {
                    shape: graph[id].shape.clone(),
                    stores: Vec::new(),
                    size,
                });
                chain.links.push(id);
                chain.line = Some(line);
            }
            Joining::Reduction { regrouping, swept } => {
                chain.reductions.push(id);
                (chain.regrouping, chain.swept) = (regrouping, swept);
            }
        }
        if chain.line.is_none() {
            self.latest.insert(key, at);
        }
    }

    fn group_of_its_own(&mut self, id: NodeId) -> Group {
        let it = match &self.graph[id].op {
            NodeOp::Loop(it) => it,
            NodeOp::Scan(_) => return Group::Scan(id, None),
            _ => return Group::Single(id),
        };
        let body =
            self.graph.reachable(it.variables.iter().flat_map(|it| it.next.clone()), it.level);
        Group::Loop(id, block_of(self.graph, self.uses, self.engine, body, it.level))
    }

    /// Whether a chain could be done in chunks after those of `run`, or share a pass over images with the last.
    fn continues(&self, run: &[Group], chain: &Chain) -> bool {
        let is_large = |chain: &Chain| {
            let Some((line, &last)) = chain.line.zip(chain.links.last()) else { return false };
            let (shape, element) = (&self.graph[last].shape, self.graph[last].element);
            let row = shape[1..].iter().product::<usize>() * element.bytes();
            line.along.axis > 0
                && chain.keeps_its_lines(self.graph)
                && Chunks::new(&self.engine.method.hardware, shape[0], row, |_| true).is_some()
        };
        let kind =
            |chain: &Chain| (chain.tail().shape.first().copied(), chain.line.map(|it| it.format));
        let shares_images = matches!(run.last(), Some(Group::Chain(last)) if {
            let (own, first) = (&self.graph[last.links.last().copied().unwrap_or(0)], joint(self.graph, self.uses, [last, chain]));
            let bytes = |first: usize| own.shape[first..].iter().product::<usize>() * own.element.bytes();
            first.is_some_and(|first| bytes(first) <= self.engine.method.hardware.shared_per_block)
        });
        let earlier = run.iter().map(|group| match group {
            Group::Chain(it) if shares_images || (is_large(it) && kind(it) == kind(chain)) => {
                Some(it.members())
            }
            _ => None,
        });
        let Some(earlier) =
            earlier.collect::<Option<Vec<_>>>().filter(|_| shares_images || is_large(chain))
        else {
            return false;
        };
        let earlier = FxHashMap::from_iter(
            earlier.into_iter().flatten().map(|(id, _, in_line)| (id, in_line)),
        );
        let reads = chain.members().flat_map(|(id, _, in_line)| {
            let in_line = in_line || chain.reductions.contains(&id);
            self.uses.of[&id].reads.iter().map(move |read| (read, in_line))
        });
        let joints = Vec::from_iter(reads.filter_map(|(read, in_line)| {
            Some(*earlier.get(&read.whole)? && in_line && read.is_identity)
        }));
        run.len() < LONGEST_RUN && !joints.is_empty() && !joints.contains(&false)
    }
}

fn block_of(
    graph: &ArrayGraph,
    uses: &Uses,
    engine: &mut Engine,
    nodes: Vec<NodeId>,
    level: u32,
) -> Block {
    let (groups, group_of, latest) = Default::default();
    let mut grouper = Grouper { graph, uses, engine, groups, group_of, latest };
    for id in nodes.into_iter().filter(|&id| graph[id].level() == level) {
        match graph[id].op {
            _ if uses.of.contains_key(&id) => grouper.add(id),
            NodeOp::Final { of_loop, .. } => {
                grouper.group_of.insert(id, grouper.group_of[&of_loop]);
            }
            _ => {}
        }
    }
    let (mut groups, mut block) = (std::mem::take(&mut grouper.groups), Block::default());
    groups.sort_unstable_by_key(|open| open.position);
    for Open { group, .. } in groups {
        match (block.steps.last_mut(), &group) {
            (Some(run), Group::Chain(chain)) if grouper.continues(run, chain) => run.push(group),
            _ => block.steps.push(vec![group]),
        }
    }
    block
}

/// The groups at each of two levels that lie in no loop.
pub(super) fn blocks_of(
    graph: &ArrayGraph,
    levels: [u32; 2],
    engine: &mut Engine,
) -> ([Block; 2], Uses) {
    let is_needed = graph.needed();
    let needed = Vec::from_iter((0..graph.nodes.len()).filter(|&id| is_needed[id]));
    let uses = uses_of(graph, &needed, engine);
    (levels.map(|level| block_of(graph, &uses, engine, needed.clone(), level)), uses)
}
