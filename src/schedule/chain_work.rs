//! Describes a chain to the crate's own engine, with a port for each of its stages.

use super::body::{BodyOperand, BodyWriter};
use super::chain::{Chain, Regrouping, reduced_axes};
use super::loops::{Engine, LineTransform};
use super::ports::{Factor, Planning};
use super::storage::{Home, StorageId, owner_of};
use super::summing::overlaps;
use super::tasks::{Lowering, Place};
use super::usage::Read;
use crate::codegen::Operation;
use crate::engine::native::{ChainWork, Link, Op, Port, Sum, Sweep};
use crate::expr::Writing;
use crate::graph::{Index, NodeId, NodeOp, Reducer, Summing};
use crate::shape::{ElementType, Primitive};

/// Most of a chain's work, which does not depend on how its sums are cut into runs.
#[derive(Clone)]
pub(super) struct Stages {
    ports: Vec<Port>,
    pub factor: Option<Factor>,
    partials: Vec<StorageId>,
}

/// The indices that a chain's lines have.
pub(super) struct Space<'a> {
    pub axis: usize,
    regrouping: Option<&'a Regrouping>,
}

impl Space<'_> {
    fn label(&self) -> usize {
        self.regrouping.map_or(self.axis, |it| it.axis)
    }

    /// The shape of a stage whose arrays have the shape `own`, and their indices in it.
    fn of_stage(&self, own: &[usize]) -> (Vec<usize>, Vec<Index>) {
        let Some(Regrouping { shape, axis, indices }) = self.regrouping else {
            return (own.into(), Index::identity(own));
        };
        let (mut shape, mut indices) = (shape.clone(), indices.clone());
        shape[*axis] = own[self.axis];
        indices[self.axis] = Index::along(*axis, &shape);
        (shape, indices)
    }
}

fn link_of(line: LineTransform) -> Link {
    let LineTransform { along, direction, is_real, part_of, .. } = line;
    Link::Transform { direction, len: along.len, is_real, part_of }
}

pub(super) fn reducer_of(op: &NodeOp) -> Reducer {
    let NodeOp::Reduce { reducer, .. } = op else { unreachable!("it is a reduction") };
    *reducer
}

/// The shape of a chain's last stage, and the axis along which its pass would reduce that.
pub(super) fn reduced_in_pass(chain: &Chain) -> (Vec<usize>, usize) {
    let space = space_of(chain);
    (space.of_stage(&chain.stages[chain.links.len()].shape).0, chain.swept.unwrap_or(space.label()))
}

pub(super) fn space_of(chain: &Chain) -> Space<'_> {
    Space {
        axis: chain.line.expect("it has a transform").along.axis,
        regrouping: chain.regrouping.as_ref(),
    }
}

impl Lowering<'_> {
    /// The work of a chain in a pass over images. It may find the node `before` on chip, and its own result `stays` there.
    pub(super) fn chain_work(
        &mut self,
        planning: &mut Planning,
        chain: &Chain,
        on_chip: (Option<NodeId>, bool),
    ) -> (ChainWork, Option<Factor>) {
        let stages = self.stages(planning, chain, 1, on_chip);
        let factor = stages.factor;
        (self.joined(planning, chain, stages, 1), factor)
    }

    /// The arrays of a chain's partial results, of which there are `len` along the reduced axis.
    fn add_partials(&mut self, chain: &Chain, len: usize) -> Vec<StorageId> {
        let (graph, (mut shape, reduced)) = (self.graph, reduced_in_pass(chain));
        shape.get_mut(reduced).into_iter().for_each(|own| *own = len);
        let of_reduction = |&id: &NodeId| {
            reducer_of(&graph[id].op).partial_types(graph.type_of(&graph[id].operands))
        };
        let types = chain.reductions.iter().flat_map(of_reduction);
        types.map(|it| self.storages.add(Home::Temporary, it, &shape, false)).collect()
    }

    /// `partial_len` is the number of partial results along a line that is reduced.
    pub(super) fn stages(
        &mut self,
        planning: &mut Planning,
        chain: &Chain,
        partial_len: usize,
        (before, stays): (Option<NodeId>, bool),
    ) -> Stages {
        let (graph, space) = (self.graph, space_of(chain));
        let partials =
            if chain.swept.is_none() { self.add_partials(chain, partial_len) } else { Vec::new() };
        let (mut ports, mut factor) = (Vec::new(), None);
        for (at, stage) in chain.stages.iter().enumerate() {
            if let Some((port, own)) = self.factor(planning, chain, at) {
                factor = Some(own);
                ports.push(port);
                continue;
            }
            let (carried, (mut shape, mut indices)) = (
                at.checked_sub(1).map(|link| chain.links[link]).or(before),
                space.of_stage(&stage.shape),
            );
            // Each round of an overlapping sum finishes one hop.
            if let Some(&NodeOp::Summed { axis, summing: Summing::Overlaps { hop }, .. }) =
                carried.map(|it| &graph[it].op)
            {
                shape.splice(axis..=axis, [shape[axis].div_ceil(hop), hop]);
                indices = Index::identity(&shape);
                indices[axis] = indices.remove(axis + 1) + indices[axis].clone() * hop as i64;
            }
            let domain = chain.links.get(at).map_or_else(
                || graph[chain.links[at - 1]].element,
                |&link| graph.type_of(self.operand_of(link)),
            );
            // The terms of a sum lie in the places of the line before it.
            let is_terms =
                chain.links.get(at).is_some_and(|&link| chain.summed(graph) == Some(link));
            let domain = carried.filter(|_| is_terms).map_or(domain, |link| graph[link].element);
            let mut writer = BodyWriter::new(graph, &self.storages, &shape, true);
            (writer.carried, writer.line, writer.deck) =
                (carried, Some(domain), planning.deck_along());
            let is_stored = at > 0 && !(stays && at == chain.links.len());
            if let Some((link, &storage)) = carried
                .filter(|_| is_stored)
                .and_then(|link| Some((link, self.storages.of.get(&link)?)))
            {
                let element = graph[link].element;
                let parts = Vec::from_iter(
                    (0..element.parts())
                        .map(|part| writer.input(element, BodyOperand::Carried, part)),
                );
                writer.store(storage, &indices, &parts, Writing::Replaces);
            }
            self.write_stores(&mut writer, stage, &indices);
            let mut reducers = Vec::new();
            if let Some(&link) = chain.links.get(at) {
                carry(&mut writer, self, self.operand_of(link), &indices);
            } else {
                reducers = self.write_terms(&mut writer, chain, &shape, space.label(), &partials);
            }
            ports.push(self.port(planning, writer.finish(), reducers, (domain, &shape), at > 0));
        }
        if let NodeOp::Transform { screen: Some(slot), .. } = graph[chain.links[0]].op {
            let flag = self.storages.add(
                Home::Scalar(slot),
                ElementType::real(Primitive::Unsigned(8)),
                &[],
                false,
            );
            ports[0].ops.push(Op::Screen(planning.words.add(Place::start(flag))));
            planning.row_strides.push(0);
        }
        Stages { ports, factor, partials }
    }

    /// Joins the stages on each side of a sum. One across frames is made in so many `runs`.
    pub(super) fn joined(
        &mut self,
        planning: &mut Planning,
        chain: &Chain,
        Stages { mut ports, factor, mut partials }: Stages,
        runs: usize,
    ) -> ChainWork {
        let (graph, space) = (self.graph, space_of(chain));
        if let Some(NodeOp::Summed { operand, axis, summing, .. }) =
            chain.summed(graph).map(|it| &graph[it].op)
        {
            let (after, terms) =
                ports.pop().zip(ports.pop()).expect("a sum has a stage on each side");
            let sum = match summing {
                Summing::Bands(bands) => Sum::Bands(bands.clone()),
                Summing::Overlaps { hop } => {
                    let lengths = [*axis, axis + 1].map(|it| graph.shape_of(operand)[it]);
                    overlaps(*axis, lengths, [after.len(*axis), *hop], runs)
                }
            };
            ports.push(terms.summed_into(sum, after, space.label()));
        }
        if let Some(label) = chain.swept {
            partials = self.add_partials(chain, runs);
            let (partial, frames) = (partials[0], reduced_in_pass(chain).0[label]);
            let partial_shape = self.storages.all[partial].shape.clone();
            let mut writer = BodyWriter::new(graph, &self.storages, &partial_shape, true);
            let element = self.storages.all[partial].element;
            let parts = Vec::from_iter(
                (0..element.parts()).map(|part| writer.input(element, BodyOperand::Carried, part)),
            );
            writer.store(partial, &Index::identity(&partial_shape), &parts, Writing::Replaces);
            let after =
                self.port(planning, writer.finish(), Vec::new(), (element, &partial_shape), true);
            let sweep = Sweep::new(label, [frames, frames.div_ceil(runs)], None);
            let terms = ports.pop().expect("a chain has a last stage");
            ports.push(terms.summed_into(Sum::Sweep(sweep), after, space.label()));
        }
        let links = Vec::from_iter(
            chain.links[..ports.len() - 1].iter().map(|&id| self.link(planning, id)),
        );
        planning.partials.push(partials);
        let may_use_output = self.is_output_free(chain);
        ChainWork {
            label: space.label(),
            stages: ports,
            links,
            may_reorder: factor.is_some(),
            may_use_output,
        }
    }

    /// Whether a chain reads nothing that it also writes, apart from elements that its first link takes from the very
    /// places where it leaves them.
    fn is_output_free(&self, chain: &Chain) -> bool {
        let storage = |id: &NodeId| self.storages.of.get(id).map(|&it| &self.storages.all[it]);
        let written =
            Vec::from_iter(chain.members().filter_map(|(id, ..)| self.storages.of.get(&id)));
        let keeps_order = chain.tail().stores.iter().all(|it| it.is_in_line);
        let is_free = |id: NodeId, read: &Read| {
            let is_shared =
                self.storages.of.get(&read.whole).is_some_and(|it| written.contains(&it))
                    || storage(&read.whole)
                        .is_some_and(|it| it.terms.may_be_the_result || it.host.is_some());
            !is_shared || (id == chain.links[0] && read.is_identity && keeps_order)
        };
        let reads = || {
            chain
                .members()
                .flat_map(|(id, ..)| self.uses.of[&id].reads.iter().map(move |it| (id, it)))
        };
        // A result that is nested in its operand lies otherwise than the elements that it replaces.
        let is_nested_in = |read: &Read| {
            let (Some(&id), Some(own)) = (self.storages.of.get(&read.whole), storage(&read.whole))
            else {
                return false;
            };
            let mut results = written.iter().map(|&&it| &self.storages.all[it]);
            results
                .any(|it| it.host == Some(owner_of(&self.storages.all, id)) && it.bytes < own.bytes)
        };
        reads().all(|(id, read)| is_free(id, read) && !is_nested_in(read))
    }

    fn operand_of(&self, link: NodeId) -> &[NodeId] {
        match self.graph[link].op {
            NodeOp::Final { of_loop, .. } => &self.graph.as_loop(of_loop).variables[0].initial,
            _ => &self.graph[link].operands,
        }
    }

    /// Gives the terms of a chain's reductions, and returns those that its threads are to combine.
    fn write_terms(
        &self,
        writer: &mut BodyWriter,
        chain: &Chain,
        shape: &[usize],
        reduced: usize,
        partials: &[StorageId],
    ) -> Vec<Reducer> {
        let (graph, identity, mut partials) = (self.graph, Index::identity(shape), partials.iter());
        if chain.swept.is_some() {
            carry(writer, self, &graph[chain.reductions[0]].operands, &identity);
            return Vec::new();
        }
        for &id in &chain.reductions {
            let axes = reduced_axes(graph, id);
            let mut values = vec![writer.values(&graph[id].operands, &identity)];
            if reducer_of(&graph[id].op).finds_index() {
                let (indices, lengths): (Vec<_>, Vec<_>) =
                    axes.iter().map(|&it| (identity[it].clone(), shape[it])).unzip();
                values.push(vec![writer.index(&Index::flat(&indices, &lengths))]);
            }
            for (parts, &storage) in values.iter().zip(&mut partials) {
                let own = &self.storages.all[storage];
                let parts = Vec::from_iter(
                    parts
                        .iter()
                        .map(|&it| writer.apply(Operation::Cast(own.element.primitive), &[it])),
                );
                let mut access =
                    writer.access(storage, &identity).expect("there are partial results");
                access.bounds = vec![(identity[reduced].clone(), own.shape[reduced])];
                writer.output(own.element, BodyOperand::Strided(access), &parts);
            }
        }
        chain.reductions.iter().map(|&id| reducer_of(&graph[id].op)).collect()
    }

    fn link(&self, planning: &mut Planning, id: NodeId) -> Link {
        let (graph, mut engine) = (self.graph, Engine::new(self.method));
        let NodeOp::Final { of_loop, state } = graph[id].op else {
            return link_of(engine.line_transform(graph, id).expect("it is a link"));
        };
        let (of_loop, shape) = (graph.as_loop(of_loop), &graph[id].shape);
        let transforms = engine.loop_on_chip(graph, of_loop).expect("it is a link");
        let operands = transforms
            .iter()
            .map(|&it| &graph[it].operands[..])
            .chain([&of_loop.variables[0].next[..]]);
        let stage = |(carried, operand): (NodeId, &[NodeId])| {
            let mut writer = BodyWriter::new(graph, &self.storages, shape, true);
            writer.carried = Some(carried);
            let domain = carry(&mut writer, self, operand, &Index::identity(shape));
            self.port(planning, writer.finish(), Vec::new(), (domain, shape), false)
        };
        let stages = [state]
            .into_iter()
            .chain(transforms.iter().copied())
            .zip(operands)
            .map(stage)
            .collect();
        let directions = transforms
            .iter()
            .filter_map(|&it| engine.line_transform(graph, it))
            .map(|it| it.direction);
        Link::Loop { count: of_loop.count, stages, directions: directions.collect() }
    }
}

/// Gives a value to the transform or the sum that follows, and returns its type.
fn carry(
    writer: &mut BodyWriter,
    lowering: &Lowering,
    value: &[NodeId],
    indices: &[Index],
) -> ElementType {
    let (parts, element) = (writer.values(value, indices), lowering.graph.type_of(value));
    writer.output(element, BodyOperand::Carried, &parts);
    element
}
