//! Leaves the spectra of long real lines in the order that two passes give, if nothing needs them in any other.
//!
//! Such a line is `first` rows of `rest` samples. Its columns are real, so only half of their frequencies have a row to
//! transform. Row `i` then has frequency `i + first * j` at `j`, and those above the middle are the conjugates of the
//! ones that no row has. Element-wise work is done in that order, and saves the passes that would sort and unpack.

use super::groups::array_factors;
use super::loops::Engine;
use crate::codegen::Operation::{self, Add, Cast, Less, Mul, MulAdd, Neg, Select, Sub};
use crate::graph::Direction::{self, Forward, Inverse};
use crate::graph::{
    ArrayGraph, AxisTransform, FIXED_LEVEL, Index, NodeId, NodeOp, Parts, Piece, Reindex,
};
use crate::shape::{Primitive, spliced};
use rustc_hash::{FxHashMap, FxHashSet};

/// An axis that has half of a spectrum.
#[derive(Clone, Copy, PartialEq)]
struct SplitAxis {
    /// So that broadcasting keeps it.
    from_end: usize,
    first: usize,
    rest: usize,
}

impl SplitAxis {
    fn len(self) -> usize {
        self.first * self.rest
    }

    fn axis_in(self, shape: &[usize]) -> usize {
        shape.len() - self.from_end
    }

    /// The shape with these two axes in the place of this one.
    fn replaced(self, shape: &[usize], lengths: [usize; 2]) -> Vec<usize> {
        let axis = self.axis_in(shape);
        spliced(shape, axis..axis + 1, &lengths)
    }

    fn split_shape(self, shape: &[usize]) -> Vec<usize> {
        self.replaced(shape, [self.first / 2 + 1, self.rest])
    }

    /// The indices over a `split` shape, with the one that `joined` makes of the two parts in their place.
    fn joined(self, split: &[usize], joined: impl Fn(Index, Index) -> Index) -> Vec<Index> {
        let (own, axis) = (Index::identity(split), self.axis_in(split) - 1);
        spliced(&own, axis..axis + 2, &[joined(own[axis].clone(), own[axis + 1].clone())])
    }

    fn frequency(self, row: Index, place: Index) -> Index {
        row + place * self.first as i64
    }
}

/// The axis of a real transform that is too long to stay on chip.
fn long_axis(
    graph: &ArrayGraph,
    id: NodeId,
    engine: &mut Engine,
) -> Option<(SplitAxis, Direction)> {
    let (NodeOp::Transform { screen: None, is_real: true, .. }, shape) =
        (&graph[id].op, &graph[id].shape)
    else {
        return None;
    };
    let line = engine.line_transform(graph, id).filter(|&it| !engine.stays_on_chip(it, shape))?;
    let (first, AxisTransform { axis, len }) = (engine.real_split(line)?, line.along);
    Some((SplitAxis { from_end: shape.len() - axis, first, rest: len / first }, line.direction))
}

/// For each node, the axis along which it has the frequencies of some `sources`, each by itself.
fn spectral_axes(
    graph: &ArrayGraph,
    sources: &FxHashMap<NodeId, SplitAxis>,
) -> Vec<Option<SplitAxis>> {
    let mut all = Vec::<Option<SplitAxis>>::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        let mut taken = node.operands.iter().filter_map(|&it| all[it]);
        let taken = taken.next().filter(|&first| taken.all(|it| it == first));
        let moved = |taken: SplitAxis| {
            let (source, shape) = (graph.shape_of(&node.operands), &node.shape);
            let own = match &node.op {
                NodeOp::Apply(..) | NodeOp::Part { .. } => return Some(taken),
                NodeOp::View(_, reindex) if node.operands.len() == 1 => {
                    reindex.keeps(taken.axis_in(source), taken.len() / 2 + 1)?
                }
                NodeOp::Reduce { axes, reducer, .. } if reducer.adds() => {
                    taken.axis_in(source) - axes.binary_search(&taken.axis_in(source)).err()?
                }
                _ => return None,
            };
            Some(SplitAxis { from_end: shape.len() - own, ..taken })
        };
        all.push(sources.get(&id).copied().or(taken.and_then(moved)));
    }
    all
}

/// Writes the nodes of split spectra.
struct Splitter<'a> {
    graph: &'a mut ArrayGraph,
    split: SplitAxis,
}

/// A node in split order. If it `is_flipped`, it has the other sign above the middle.
#[derive(Clone, Copy)]
struct Signed {
    node: NodeId,
    is_flipped: bool,
}

impl Splitter<'_> {
    fn apply(&mut self, operation: Operation, operands: &[NodeId]) -> NodeId {
        self.graph.add(NodeOp::Apply(operation, operands.into()))
    }

    fn with_sign(&mut self, Signed { node, is_flipped }: Signed, flipped: bool) -> NodeId {
        if is_flipped == flipped {
            return node;
        }
        let (split, all) = (self.split, self.graph.add(NodeOp::Arange(self.split.len())));
        let shape = split.split_shape(&vec![1; split.from_end]);
        let indices = vec![split.joined(&shape, |i, j| split.frequency(i, j)).swap_remove(0)];
        let frequency = self.graph.view(&[all], Reindex { shape, indices, pads: false })[0];
        let middle = self.graph.add(NodeOp::Constant(Primitive::Signed(8), split.len() as u64 / 2));
        let (is_above, negated) =
            (self.apply(Less, &[middle, frequency]), self.apply(Neg, &[node]));
        self.apply(Select, &[is_above, negated, node])
    }

    /// An array in the order of the frequencies, as one that broadcasts with the split ones.
    fn reordered(&mut self, node: NodeId) -> Signed {
        let (split, own) = (self.split, self.graph[node].shape.clone());
        let node = match own.len().checked_sub(split.from_end).map(|axis| own[axis]) {
            None => node,
            Some(1) => {
                let shape = split.replaced(&own, [1; 2]);
                let indices = split.joined(&shape, |i, _| i);
                self.graph.view(&[node], Reindex { shape, indices, pads: false })[0]
            }
            Some(halved) => {
                let (shape, below) =
                    (split.split_shape(&own), Piece { start: 0, step: 1, origin: 0 });
                let above = Piece { start: halved as i64, step: -1, origin: split.len() as i64 };
                let indices = split.joined(&shape, |i, j| {
                    split.frequency(i, j).piecewise(&[below, above], &shape)
                });
                let value = self.graph.view(&[node], Reindex { shape, indices, pads: false });
                // A row would take each element from another cache line.
                self.graph.add_whole(NodeOp::Stored { value, level: FIXED_LEVEL, tag: 0 })[0]
            }
        };
        Signed { node, is_flipped: false }
    }

    /// Signs pass through sums and products, so a product of spectra needs no change of sign at all.
    fn applied(&mut self, operation: Operation, operands: &[Signed]) -> Signed {
        let flips = Vec::from_iter(operands.iter().map(|it| it.is_flipped));
        let kept = match (operation, &flips[..]) {
            (Neg | Cast(Primitive::Float(_)), &[a]) => Some(a),
            (Mul, &[a, b]) => Some(a ^ b),
            (Add | Sub, &[a, b]) if a == b => Some(a),
            (MulAdd, &[a, b, c]) if a ^ b == c => Some(c),
            _ => None,
        };
        let nodes = Vec::from_iter(
            operands.iter().map(|&it| self.with_sign(it, kept.is_some() && it.is_flipped)),
        );
        Signed { node: self.apply(operation, &nodes), is_flipped: kept == Some(true) }
    }

    /// The parts of a value with the signs that the transforms of rows have.
    fn as_rows(&mut self, parts: &[Signed]) -> Parts {
        let nodes = Vec::from_iter(
            parts.iter().enumerate().map(|(part, &it)| self.with_sign(it, part == 1)),
        );
        let largest =
            nodes.iter().map(|&it| &self.graph[it]).max_by_key(|it| (it.count(), it.shape.len()));
        let shape = largest.expect("a value has a part").shape.clone();
        let parts =
            Parts::from_iter(nodes.iter().map(|&it| self.graph.broadcast_to(&[it], &shape)[0]));
        self.graph.note_pair(&parts);
        parts
    }

    /// Along the columns, or along the rows of an array that has both parts of the axis.
    fn transformed(&mut self, operand: Parts, direction: Direction, is_real: bool) -> NodeId {
        let (split, rows) = (self.split, self.split.axis_in(self.graph.shape_of(&operand)));
        let (along, part_of) = match is_real {
            true => (AxisTransform { axis: rows - 1, len: split.first }, None),
            false => (AxisTransform { axis: rows, len: split.rest }, Some(split.len())),
        };
        let axes = [along].into_iter().collect();
        self.graph.add(NodeOp::Transform {
            operand,
            axes,
            direction,
            is_real,
            screen: None,
            ends: None,
            part_of,
        })
    }

    fn forward(&mut self, signal: &[NodeId]) -> NodeId {
        let (split, own) = (self.split, self.graph.shape_of(signal));
        let stored = own[split.axis_in(own)];
        let shape = split.replaced(own, [stored.div_ceil(split.rest), split.rest]);
        let indices = split.joined(&shape, |i, j| i * split.rest as i64 + j);
        let rows = self
            .graph
            .view(signal, Reindex { shape, indices, pads: !stored.is_multiple_of(split.rest) });
        let columns = self.transformed(rows, Forward, true);
        let columns = self.graph.parts_of(columns);
        self.transformed(columns, Forward, false)
    }

    /// The signal, which has this shape.
    fn inverse(&mut self, spectrum: &[Signed], shape: &[usize]) -> NodeId {
        let (rows, axis) = (self.as_rows(spectrum), self.split.axis_in(shape));
        let rows = self.transformed(rows, Inverse, false);
        let rows = self.graph.parts_of(rows);
        let columns = self.transformed(rows, Inverse, true);
        let (columns, own) = (self.graph.parts_of(columns), Index::identity(shape));
        let place = own[axis].clone().unravelled(&[self.split.first, self.split.rest], shape);
        let indices = spliced(&own, axis..axis + 1, &place);
        self.graph.view(&columns, Reindex { shape: shape.into(), indices, pads: false })[0]
    }

    /// The same view of an array whose axis is `source`.
    fn viewed(&mut self, node: NodeId, reindex: &Reindex, source: SplitAxis) -> NodeId {
        let (split, shape) = (self.split, self.split.split_shape(&reindex.shape));
        let (at, own) = (split.joined(&shape, |i, _| i), split.axis_in(&reindex.shape));
        let mut indices = Vec::from_iter(
            reindex.indices.iter().map(|it| it.substituted(&at, &shape, &mut |it| it)),
        );
        indices.insert(indices.len() + 1 - source.from_end, Index::along(own + 1, &shape));
        self.graph.view(&[node], Reindex { shape, indices, pads: reindex.pads })[0]
    }
}

/// The forward transforms whose frequencies reach nothing but inverses.
fn splittable(
    graph: &ArrayGraph,
    long: &FxHashMap<NodeId, (SplitAxis, Direction)>,
) -> FxHashMap<NodeId, SplitAxis> {
    let forwards = long.iter().filter(|(_, (_, direction))| *direction == Forward);
    let mut sources = FxHashMap::from_iter(forwards.map(|(&id, &(split, _))| (id, split)));
    let (axes, is_needed) = (spectral_axes(graph, &sources), graph.needed());
    let mut in_order = FxHashSet::from_iter(graph.results.iter().flatten().copied());
    for (id, node) in graph.nodes.iter().enumerate().rev().filter(|(id, _)| is_needed[*id]) {
        let takes_split = match long.get(&id) {
            Some(&(split, Inverse)) => {
                // The engine splits the product with a given response by itself, and fuses more around it.
                let factors = array_factors(graph, id);
                node.operands.iter().all(|&it| axes[it].is_none_or(|it| it == split))
                    && factors.is_none_or(|both| both.iter().all(|&it| axes[it].is_some()))
            }
            Some(_) => false,
            None => axes[id].is_some() && !in_order.contains(&id),
        };
        in_order.extend(node.operands.iter().filter(|_| !takes_split));
    }
    sources.retain(|id, _| !in_order.contains(id));
    sources
}

pub(super) fn split(graph: ArrayGraph, engine: &mut Engine) -> ArrayGraph {
    let long = (0..graph.nodes.len()).filter_map(|id| Some((id, long_axis(&graph, id, engine)?)));
    let long = FxHashMap::from_iter(long);
    if long.len() < 2 {
        return graph;
    }
    let axes = spectral_axes(&graph, &splittable(&graph, &long));
    let (mut flipped, mut inverses) = (FxHashSet::default(), FxHashSet::default());
    let mut new = graph.rewritten(|new, id, op| {
        let old = &graph[id].operands;
        let (nodes, taken) = (new.parts(old), old.iter().find_map(|&it| axes[it]));
        let Some(split) = axes[id].or(taken) else {
            return if old.iter().any(|it| inverses.contains(it)) {
                nodes[0]
            } else {
                new.graph.add(op)
            };
        };
        let mut splitter = Splitter { graph: &mut new.graph, split: taken.unwrap_or(split) };
        if taken.is_none() {
            return splitter.forward(&nodes);
        }
        let signed = |(old, node): (&NodeId, NodeId)| match axes[*old] {
            Some(_) => Signed { node, is_flipped: flipped.contains(old) },
            None => splitter.reordered(node),
        };
        let operands = Vec::from_iter(old.iter().zip(nodes).map(signed));
        let Signed { node, is_flipped } = match op {
            NodeOp::Apply(operation, _) => splitter.applied(operation, &operands),
            NodeOp::Part { part, .. } => {
                Signed { node: splitter.graph.add(op), is_flipped: part == 1 }
            }
            NodeOp::View(source, reindex) => {
                let own = std::mem::replace(&mut splitter.split, split);
                Signed { node: splitter.viewed(source, &reindex, own), ..operands[0] }
            }
            NodeOp::Reduce { reducer, axes, tag, .. } => {
                let (operand, own) =
                    (splitter.as_rows(&operands), splitter.split.axis_in(graph.shape_of(old)));
                let axes = axes.iter().map(|&axis| axis + usize::from(axis > own)).collect();
                return splitter.graph.add(NodeOp::Reduce { operand, reducer, axes, tag });
            }
            _ => {
                inverses.insert(id);
                return splitter.inverse(&operands, &graph[id].shape);
            }
        };
        flipped.extend(is_flipped.then_some(id));
        node
    });
    let ArrayGraph { nodes, pairs, .. } = &mut new;
    pairs.retain(|&[re, im]| nodes[re].shape == nodes[im].shape);
    new
}
