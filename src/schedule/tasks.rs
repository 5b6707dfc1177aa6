//! Turns groups into tasks, each of which is a recipe with its addresses. Chains of transforms are in `passes` and
//! `decks`, reductions in `reductions`, scans in `scans`, points in `gridding`, and cuFFT and convolutions in `wholes`.

use super::body::{Body, BodyOperand, BodyWriter};
use super::chain::{Block, Chain, ChainStage, Group, StageStore};
use super::placing::Storages;
use super::storage::{Home, StorageId};
use super::tiling::Tiling;
use super::uses::Uses;
use crate::engine::recipe::{Action, Buffer, FULLY_ALIGNED, Method, Recipe, RecipeStep};
use crate::error::Result;
use crate::expr::{Binding, Mapping, NARROW, OperandKind, Writing};
use crate::graph::{ArrayGraph, FIXED_LEVEL, Index, NodeId, NodeOp, Placed};
use crate::shape::{ElementType, Format};
use std::slice::from_ref;
use std::sync::Arc;

/// Some bytes into a storage, or one part of a scalar.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub storage: StorageId,
    pub offset: isize,
}

impl Place {
    pub fn start(storage: StorageId) -> Self {
        Self { storage, offset: 0 }
    }
}

pub(crate) struct Task<A> {
    pub recipe: Recipe,
    pub words: Vec<A>,
    /// The memory that the recipe takes for itself.
    pub pooled: A,
    /// Of its input and its output, in bytes.
    pub alignment: usize,
    /// What it reads and writes, roughly.
    pub moved_bytes: usize,
}

impl<A> Task<A> {
    pub(super) fn with_addresses<B>(self, mut address: impl FnMut(A) -> B) -> Task<B> {
        let Self { recipe, words, pooled, alignment, moved_bytes } = self;
        let words = words.into_iter().map(&mut address).collect();
        Task { recipe, words, pooled: address(pooled), alignment, moved_bytes }
    }
}

pub(crate) enum TaskTree<T> {
    Run(T),
    Repeat { count: usize, body: Vec<Self> },
}

impl<T> TaskTree<T> {
    pub fn try_map<U>(
        trees: Vec<Self>,
        change: &mut impl FnMut(T) -> Result<U>,
    ) -> Result<Vec<TaskTree<U>>> {
        let tree = |tree| match tree {
            Self::Run(task) => change(task).map(TaskTree::Run),
            Self::Repeat { count, body } => {
                Ok(TaskTree::Repeat { count, body: Self::try_map(body, change)? })
            }
        };
        trees.into_iter().map(tree).collect()
    }

    /// Each task once, in order.
    pub fn tasks(trees: &[Self]) -> Vec<&T> {
        Vec::from_iter(trees.iter().flat_map(|tree| match tree {
            Self::Run(task) => vec![task],
            Self::Repeat { body, .. } => Self::tasks(body),
        }))
    }
}

pub(super) struct Lowering<'a> {
    pub graph: &'a ArrayGraph,
    pub uses: &'a Uses,
    pub storages: Storages<'a>,
    pub method: Method,
    /// What the passes of the calls add to the end of the setup.
    pub reorderings: Vec<Task<Place>>,
}

/// Gives a recipe's steps their addresses.
#[derive(Clone, Default)]
pub(super) struct Addresses(pub Vec<Place>);

impl Addresses {
    pub fn add(&mut self, place: Place) -> Buffer {
        self.0.push(place);
        Buffer::Operand(self.0.len() - 1)
    }
}

/// Joins the neighbouring axes that every array sees as one, which saves divisions.
fn merge_axes(binding: &mut Binding) {
    let rows = Vec::from_iter(binding.rows().map(<[_]>::to_vec));
    let mut axes = Vec::<(usize, usize)>::new();
    for (axis, &len) in binding.shape.iter().enumerate().filter(|(_, len)| **len > 1) {
        match axes.last_mut() {
            Some((outer, all))
                if rows.iter().all(|row| row[*outer] == row[axis] * len as isize) =>
            {
                (*outer, *all) = (axis, *all * len)
            }
            _ => axes.push((axis, len)),
        }
    }
    axes.extend(axes.is_empty().then_some((0, 1)));
    binding.shape = axes.iter().map(|&(_, len)| len).collect();
    binding.strides = rows.iter().flat_map(|row| axes.iter().map(|&(axis, _)| row[axis])).collect();
}

impl Lowering<'_> {
    pub fn tasks_of(&mut self, block: &Block) -> Result<Vec<TaskTree<Task<Place>>>> {
        let (mut trees, mut taken) = (Vec::new(), 0);
        for (at, step) in block.steps.iter().enumerate() {
            let step = &step[taken..];
            let on_decks = block.steps.get(at + 1).and_then(|next| self.on_decks([step, next]));
            taken = usize::from(on_decks.is_some());
            trees.extend(self.tasks_of_step(&step[..step.len() - taken])?);
            trees.extend(on_decks.into_iter().flatten().map(TaskTree::Run));
        }
        trees.extend(block.copies.iter().filter_map(|&copy| self.copy(copy)).map(TaskTree::Run));
        Ok(trees)
    }

    fn tasks_of_step(&mut self, step: &[Group]) -> Result<Vec<TaskTree<Task<Place>>>> {
        let zeroing = self.zeroing(step);
        let tasks = match step.first() {
            None => Vec::new(),
            Some(Group::Chain(chain)) if chain.line.is_some() => self.passes(step)?,
            Some(Group::Chain(chain)) if chain.reductions.is_empty() => {
                Vec::from_iter(self.map(chain))
            }
            Some(Group::Chain(chain)) => vec![self.reduce(chain)],
            Some(&Group::Single(id)) => match &self.graph[id].op {
                NodeOp::Updated { placed, base } => self.update(id, placed, base),
                NodeOp::Gridding(it) => vec![self.gridding(id, it)],
                _ => vec![self.whole(id)?],
            },
            Some(&Group::Scan(id, then)) => vec![self.scan(id, then)],
            Some(Group::Loop(id, body)) => {
                self.storages.depth += 1;
                let body = self.tasks_of(body)?;
                self.storages.depth -= 1;
                return Ok(vec![TaskTree::Repeat { count: self.graph.as_loop(*id).count, body }]);
            }
        };
        Ok(zeroing.into_iter().chain(tasks).map(TaskTree::Run).collect())
    }

    pub fn task(&mut self, recipe: Recipe, words: Vec<Place>) -> Task<Place> {
        let mut storages = Vec::from_iter(words.iter().map(|it| it.storage));
        storages.sort_unstable();
        storages.dedup();
        let bytes = |&storage: &StorageId| self.storages.all[storage].bytes;
        let moved_bytes = storages.iter().map(bytes).fold(0, usize::saturating_add);
        let pooled = self.scratch(recipe.pooled_bytes);
        Task { recipe, words, pooled, alignment: FULLY_ALIGNED, moved_bytes }
    }

    pub fn scratch(&mut self, bytes: usize) -> Place {
        let byte = ElementType::real(crate::shape::Primitive::Unsigned(1));
        Place::start(self.storages.add(Home::Temporary, byte, &[bytes], false))
    }

    /// Computes a stage's stored nodes, and writes those that something else reads. `at` has the stage's own indices.
    pub fn write_stores(&self, writer: &mut BodyWriter, stage: &ChainStage, at: &[Index]) {
        for StageStore { node, inverse, .. } in &stage.stores {
            let storage = self.storages.of.get(node).copied();
            match &self.graph[*node].op {
                NodeOp::Assembled { pieces, .. } => {
                    let storage = storage.expect("something reads it");
                    pieces.iter().for_each(|piece| writer.place(storage, piece, Writing::Replaces))
                }
                NodeOp::Scatter { added, .. } => {
                    writer.place(storage.expect("something reads it"), added, Writing::Adds)
                }
                NodeOp::Writes(writes) => writer.write_by_address(writes),
                _ => {
                    let mut at_own = |own: &[Index]| writer.indices_at(own, &stage.shape, at);
                    let indices = inverse.as_ref().map_or(at.into(), |it| at_own(&it.indices));
                    let window = inverse.iter().flat_map(|it| &it.window);
                    let window = Vec::from_iter(
                        window.map(|(it, len)| (at_own(from_ref(it)).remove(0), *len)),
                    );
                    let parts = writer.values(&self.graph[*node].operands, &indices);
                    writer.computed.push(*node);
                    if let Some(storage) = storage {
                        writer.store_within(
                            (storage, &indices),
                            &window,
                            &parts,
                            Writing::Replaces,
                        );
                    }
                }
            }
        }
    }

    /// Lays some operands over `shape` for a kernel with no transforms, and returns their addresses.
    pub fn bind(
        &self,
        shape: &[usize],
        operands: &[BodyOperand],
        words: &mut Addresses,
    ) -> (Binding, Vec<Buffer>) {
        let (mut binding, mut buffers) = (Binding::dense(shape, 0), Vec::new());
        for operand in operands {
            let mut add = |storage, offset| buffers.push(words.add(Place { storage, offset }));
            let role = match *operand {
                BodyOperand::Carried | BodyOperand::Layer(_) | BodyOperand::Patches(_) => {
                    unreachable!("only a pass has such operands")
                }
                BodyOperand::Scalar(storage) => {
                    (0..self.storages.all[storage].element.parts())
                        .for_each(|part| add(storage, part as isize));
                    OperandKind::Scalar
                }
                BodyOperand::Address(storage) => {
                    add(storage, 0);
                    OperandKind::Scalar
                }
                BodyOperand::Strided(ref access) => {
                    let own = &self.storages.all[access.storage];
                    add(
                        access.storage,
                        access.offset.origin as isize * own.element.bytes() as isize,
                    );
                    binding
                        .strides
                        .extend(access.offset.strides(shape.len()).expect("it is a plain sum"));
                    binding.is_wide |= own.reach()[1].abs_diff(own.reach()[0]) >= NARROW;
                    OperandKind::Array { aligned: own.aligned }
                }
            };
            binding.roles.push(role);
        }
        (binding, buffers)
    }

    fn map_step(&self, shape: &[usize], body: Body, words: &mut Addresses) -> RecipeStep {
        let (mut binding, buffers) =
            self.bind(if shape.is_empty() { &[1] } else { shape }, &body.operands, words);
        let mut mapping = Mapping::new(body.formula);
        if mapping.formula.positions.is_empty() {
            merge_axes(&mut binding);
            if let Some(tiling) = Tiling::of(&binding, &Vec::from_iter(0..binding.shape.len())) {
                (binding, mapping.follows_output) = (tiling.applied(&binding, &[]), false);
            }
        }
        RecipeStep { action: Action::Map(Arc::new(mapping), binding.into()), buffers }
    }

    fn map_task(&mut self, name: &str, shape: &[usize], body: Body) -> Option<Task<Place>> {
        let mut words = Addresses::default();
        let is_idle = shape.contains(&0) || body.operands.is_empty();
        let step = (!is_idle).then(|| self.map_step(shape, body, &mut words))?;
        Some(self.task(
            Recipe::of_steps(format!("{name} of {shape:?}"), Format::F32, vec![step]),
            words.0,
        ))
    }

    fn map(&mut self, chain: &Chain) -> Option<Task<Place>> {
        let stage = chain.stages.first().filter(|stage| !stage.shape.contains(&0))?;
        if let Some(copy) = self.kept_copy(stage) {
            return Some(copy);
        }
        let mut writer = BodyWriter::new(self.graph, &self.storages, &stage.shape, false);
        self.write_stores(&mut writer, stage, &Index::identity(&stage.shape));
        self.map_task("map", &stage.shape, writer.finish())
    }

    /// If all that the setup's stage does is to keep a dense array as it is, that needs no kernel.
    fn kept_copy(&mut self, stage: &ChainStage) -> Option<Task<Place>> {
        let [StageStore { node, .. }] = stage.stores[..] else { return None };
        let NodeOp::Stored { value, .. } = &self.graph[node].op else { return None };
        let storage = |id| self.storages.of.get(&id).copied();
        let both = [storage(node)?, storage(self.graph.whole_of(value)?)?];
        let [to, from] = both.map(|it| &self.storages.all[it]);
        (self.graph[node].level() == FIXED_LEVEL && to.is_dense() && from.is_dense())
            .then_some(())?;
        let (name, action) = (format!("copy of {:?}", to.shape), Action::Copy { bytes: to.bytes });
        let step = RecipeStep { action, buffers: vec![Buffer::Operand(0), Buffer::Operand(1)] };
        Some(
            self.task(
                Recipe::of_steps(name, Format::F32, vec![step]),
                both.map(Place::start).into(),
            ),
        )
    }

    fn copy(&mut self, [from, to]: [StorageId; 2]) -> Option<Task<Place>> {
        let (shape, element) =
            (self.storages.all[from].shape.clone(), self.storages.all[from].element);
        let (mut writer, indices) =
            (BodyWriter::new(self.graph, &self.storages, &shape, false), Index::identity(&shape));
        let parts =
            Vec::from_iter((0..element.parts()).map(|part| writer.load(from, &indices, part)));
        writer.store(to, &indices, &parts, Writing::Replaces);
        self.map_task("copy", &shape, writer.finish())
    }

    fn update(&mut self, id: NodeId, placed: &Placed, base: &[NodeId]) -> Vec<Task<Place>> {
        let base = self.graph.whole_of(base).expect("it is stored");
        let ([from, to], shape) =
            ([base, id].map(|it| self.storages.of[&it]), self.graph.shape_of(&placed.values));
        let copy = (from != to).then(|| self.copy([from, to])).flatten();
        let mut writer = BodyWriter::new(self.graph, &self.storages, shape, false);
        writer.place(to, placed, Writing::Replaces);
        copy.into_iter().chain(self.map_task("update", shape, writer.finish())).collect()
    }

    /// Clears the arrays that the scatters of a step add to.
    fn zeroing(&mut self, step: &[Group]) -> Option<Task<Place>> {
        let members = step.iter().filter_map(Group::chain).flat_map(Chain::members);
        let scatters =
            members.filter(|&(id, ..)| matches!(self.graph[id].op, NodeOp::Scatter { .. }));
        let mut words = Addresses::default();
        let steps = Vec::from_iter(scatters.map(|(id, ..)| RecipeStep {
            action: Action::Zero { bytes: self.graph[id].count() * self.graph[id].element.bytes() },
            buffers: vec![words.add(Place::start(self.storages.of[&id]))],
        }));
        let recipe = Recipe::of_steps("zeros to scatter into".into(), Format::F32, steps);
        (!words.0.is_empty()).then(|| self.task(recipe, words.0))
    }
}
