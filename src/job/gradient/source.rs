//! The graph that is differentiated, with what is looked up in it.

use crate::error::{Result, ensure, error};
use crate::expr::{trace_arrays, with_job};
use crate::graph::{ArrayGraph, Composite, MAIN_LEVEL, NodeId, NodeOp, Parts};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) type ArrayFunction<'a> = dyn Fn(&[Parts]) -> Result<Vec<Parts>> + 'a;

pub(super) struct Source {
    pub graph: ArrayGraph,
    /// The node of each argument, and of those whose gradients are wanted.
    pub arguments: Vec<NodeId>,
    pub chosen: Vec<NodeId>,
    /// For each node, whether it may change smoothly with those.
    pub is_active: Vec<bool>,
    /// The parts of each complex value, by the one that is computed last.
    pub pairs: FxHashMap<NodeId, [NodeId; 2]>,
    /// The node of each state after its loop.
    pub finals: FxHashMap<NodeId, NodeId>,
    /// The composite that each node is an output of, if any.
    composites: FxHashMap<NodeId, usize>,
}

impl Source {
    /// Traces the first function for arguments like these, of which the second picks some.
    pub fn traced([function, choose]: [&ArrayFunction; 2], given: &[Parts]) -> Result<Self> {
        let like =
            with_job(|job| {
                let graph = &job.graph;
                Ok(Vec::from_iter(given.iter().map(|it| {
                    (graph.type_of(it), graph.shape_of(it).to_vec(), graph.halved_of(it))
                })))
            })?;
        let (types, mut arguments, mut picked) =
            (Vec::from_iter(like.iter().map(|it| (it.0, &it.1[..]))), Vec::new(), Vec::new());
        let graph = trace_arrays(&types, |own| {
            with_job(|job| {
                for (parts, &(.., halved)) in own.iter().zip(&like) {
                    parts.iter().for_each(|&part| job.graph.nodes[part].halved = halved);
                    arguments.extend(job.graph.whole_of(parts));
                }
                Ok(())
            })?;
            picked = choose(&own)?;
            function(&own)
        })?;
        let argument = |parts: &Parts| {
            let is_argument =
                |id: &NodeId| arguments.contains(id) && graph[*id].element.primitive.is_float();
            graph.whole_of(parts).filter(is_argument).ok_or_else(|| {
                error!(InvalidArgument, "a gradient is for arguments that are floats, and the `Expr<{}>` that was chosen is none", graph.type_of(parts))
            })
        };
        let chosen = picked.iter().map(argument).collect::<Result<_>>()?;
        let source = Self::new(graph, arguments, chosen);
        source.check_points().map(|()| source)
    }

    /// Sorted points are integers, so their coordinates would get a gradient of 0, which is wrong.
    fn check_points(&self) -> Result<()> {
        let points = self.graph.nodes.iter().filter_map(|node| match &node.op {
            NodeOp::Gridding(it) if self.is_active[it.points[0]] => Some(it.points[0]),
            _ => None,
        });
        // Every state of a loop is active, whatever it depends on.
        let moves_them = self.graph.needed_by(points.collect());
        ensure!(
            !self.chosen.iter().any(|&it| moves_them[it]),
            "a non-uniform transform has no gradient for its coordinates; choose only its values"
        );
        Ok(())
    }

    fn new(graph: ArrayGraph, arguments: Vec<NodeId>, chosen: Vec<NodeId>) -> Self {
        let (mut is_active, mut finals, mut pairs) =
            (Vec::new(), FxHashMap::default(), graph.pairs.clone());
        for (id, node) in graph.nodes.iter().enumerate() {
            let takes_active = node.operands.iter().any(|&it| is_active[it]);
            let is_smooth = node.element.primitive.is_float() && node.count() > 0;
            is_active.push(match node.op {
                NodeOp::Loop(_) => takes_active,
                NodeOp::State { .. } => is_smooth,
                _ => is_smooth && (takes_active || chosen.contains(&id)),
            });
            match node.op {
                NodeOp::Final { state, .. } => finals.extend([(state, id)]),
                NodeOp::Part { part: 1, .. } => pairs.push([id - 1, id]),
                _ => {}
            }
        }
        let last = |pair: [NodeId; 2]| {
            pair.into_iter().max_by_key(|&it| (graph[it].level().max(MAIN_LEVEL), it))
        };
        let pairs = pairs.into_iter().filter_map(|pair| Some((last(pair)?, pair))).collect();
        let mut composites = FxHashMap::default();
        for (at, Composite { outputs, .. }) in graph.composites.iter().enumerate() {
            if outputs.iter().all(|it| !composites.contains_key(it)) {
                composites.extend(outputs.iter().map(|&it| (it, at)));
            }
        }
        Self { graph, arguments, chosen, is_active, pairs, finals, composites }
    }

    pub fn composite_of(&self, id: NodeId) -> Option<&Composite> {
        self.composites.get(&id).map(|&at| &self.graph.composites[at])
    }

    /// The nodes that a loop computes in each round, or without one, those in no loop.
    pub fn block(&self, of_loop: Option<NodeId>) -> impl DoubleEndedIterator<Item = NodeId> {
        let (traced, level) = match of_loop.map(|id| (id, self.graph.as_loop(id))) {
            Some((id, it)) => (it.variables.first().map_or(id, |first| first.state)..id, it.level),
            None => (0..self.graph.nodes.len(), MAIN_LEVEL),
        };
        traced.filter(move |&id| self.graph[id].level().max(MAIN_LEVEL) == level)
    }

    /// The active values from outside a loop that its rounds take.
    pub fn taken_by(&self, of_loop: NodeId) -> Vec<Parts> {
        let (graph, it) = (&self.graph, self.graph.as_loop(of_loop));
        let inside = (it.variables[0].state..of_loop).filter(|&id| graph[id].level() >= it.level);
        let taken = inside.flat_map(|id| {
            let inputs = self.composite_of(id).into_iter().flat_map(|it| &it.inputs);
            inputs.chain(&graph[id].operands)
        });
        let taken = taken.chain(it.variables.iter().flat_map(|variable| &variable.next)).copied();
        let mut left = FxHashSet::from_iter(
            taken.filter(|&id| self.is_active[id] && graph[id].level() < it.level),
        );
        let mut order = Vec::from_iter(left.iter().copied());
        order.sort_unstable();
        let value = |id: NodeId| {
            let pair =
                self.pairs.get(&id).filter(|pair| pair.iter().all(|part| left.contains(part)));
            let parts = pair.map_or(Parts::from_slice(&[id]), |&pair| pair.into());
            parts.iter().all(|part| left.remove(part)).then_some(parts)
        };
        order.into_iter().rev().filter_map(value).collect()
    }
}
