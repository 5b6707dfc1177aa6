//! Collects a job's passes, gives them memory, and decides where an axis is split.

use super::caching::plan_caching;
use super::design::{Requirements, is_smooth};
use super::hardware::Hardware;
use super::images::PhaseDesign;
use super::linear::{IMAGE, Label, Lengths, PART};
use super::model::Size;
use super::pass::Pass;
use super::port::{MemoryView, Op, Port};
use crate::engine::lengths::{fast_lengths, prime_factors};
use crate::engine::recipe::{Arena, Buffer};
use crate::error::{Error, Result, error};
use crate::shape::{Format, MAX_RANK, element_count};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// Indices along an axis are 32 bits wide, with room for padding.
const LONGEST_AXIS: usize = 1 << 30;
/// The longest strided part that is split off an axis.
const LONGEST_COLUMN: usize = 2048;
/// The longest strided lines that one stage can do, and that take about as long as a copy.
const SINGLE_STAGE_BYTES: usize = 256;
const FAST_COLUMN_BYTES: usize = 8 << 10;
/// What joins the two parts of a split axis, for each element.
const TWIDDLE_OPERATIONS: usize = 12;
/// Rows of temporary arrays start on cache lines, if they are this long.
const SHORTEST_ALIGNED_ROW: usize = 100;

/// What is done along an axis, which decides what a split costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AxisWork {
    /// One transform, whose result is in order.
    Transform,
    /// A transform and its inverse, with other axes' passes in between.
    AroundOthers,
    /// A transform, a product and the inverse.
    Filter,
}

/// The cheapest way to do an axis.
#[derive(Clone, Copy)]
pub(super) struct Split {
    pub cost: f64,
    /// The length of the strided part that goes first, unless the axis is done whole.
    pub first: Option<usize>,
}

/// The designs of the phases that are yet to be added to a pass that keeps images on chip.
pub(super) struct Phasing {
    /// The first axis of an image.
    pub first: Label,
    /// In a block.
    pub images: usize,
    pub designs: std::vec::IntoIter<PhaseDesign>,
}

pub(crate) struct Planner {
    pub(super) hardware: Hardware,
    /// That of the passes which are being added.
    pub size: Size,
    /// While it is set, the passes are phases.
    pub(super) phasing: Option<Phasing>,
    /// Of the design that each pass gets. Splits and tiles are chosen by the best.
    rank: usize,
    /// What is computed, and stored between passes.
    pub format: Format,
    pub arena: Arena,
    pub passes: Vec<Pass>,
    next_label: Label,
    splits: FxHashMap<(usize, [bool; 2], AxisWork, Size), Option<Split>>,
}

impl Planner {
    pub fn new(hardware: Hardware, rank: usize, format: Format) -> Self {
        Self {
            hardware,
            size: Size::LARGE,
            phasing: None,
            rank,
            format: format.computed(),
            arena: Arena::default(),
            passes: Vec::new(),
            next_label: 2 * MAX_RANK,
            splits: FxHashMap::default(),
        }
    }

    /// Its passes, which take a batch whole or `in_chunks`.
    pub fn finish(mut self, in_chunks: bool) -> Vec<Pass> {
        plan_caching(&mut self.passes, in_chunks, self.hardware.cache_bytes);
        self.passes
    }

    pub fn new_label(&mut self) -> Label {
        self.next_label += 1;
        self.next_label
    }

    pub(super) fn requirements(
        &self,
        len: usize,
        transforms: usize,
        strided: [bool; 2],
    ) -> Requirements {
        Requirements {
            size: self.size,
            ..Requirements::new(len, self.format.bytes(true), transforms, strided)
        }
    }

    /// Its two permutations meet bank conflicts, and so count double.
    fn rader_requirements(&self, len: usize, strided: [bool; 2]) -> Requirements {
        Requirements { shuffles: 4, ..self.requirements(len - 1, 2, strided) }
    }

    /// The passes over memory that Rader's algorithm is worth, if it can do this length on chip.
    pub(super) fn rader_cost(&self, len: usize, strided: [bool; 2]) -> Option<f64> {
        let cost =
            is_smooth(len - 1).then(|| self.best_cost(self.rader_requirements(len, strided)))??;
        (prime_factors(len, len.isqrt()).1 == len).then_some(cost)
    }

    pub(super) fn best_cost(&self, requirements: Requirements) -> Option<f64> {
        requirements.designs(&self.hardware).first().map(|design| design.cost)
    }

    fn pass_cost(&self, len: usize, transforms: usize, strided: [bool; 2]) -> Option<f64> {
        self.best_cost(self.requirements(len, transforms, strided))
    }

    /// The passes over memory that a smooth axis is worth.
    pub fn axis_cost(&mut self, len: usize, strided: bool, role: AxisWork) -> f64 {
        self.split(len, [strided; 2], role).map_or(f64::INFINITY, |split| split.cost)
    }

    /// Whether a contiguous line of this length is filtered in one pass.
    pub fn filters_on_chip(&mut self, len: usize) -> bool {
        self.split(len, [false; 2], AxisWork::Filter).is_some_and(|split| split.first.is_none())
    }

    /// Like [`Self::axis_cost`], for a contiguous real axis of even length, in passes over the real array.
    pub fn real_axis_cost(&mut self, len: usize, role: AxisWork) -> f64 {
        const FOLDING: f64 = 1.2;
        match self.split(len.div_ceil(2), [false; 2], role) {
            Some(Split { cost, first: None }) => FOLDING * cost,
            // A long axis is transformed in order, and unpacked by a pass of its own.
            _ => 2.0 * self.axis_cost(len.div_ceil(2), false, AxisWork::Transform) + 1.5,
        }
    }

    pub(super) fn split(
        &mut self,
        len: usize,
        strided: [bool; 2],
        role: AxisWork,
    ) -> Option<Split> {
        if len > LONGEST_AXIS {
            return None;
        }
        if let Some(&known) = self.splits.get(&(len, strided, role, self.size)) {
            return known;
        }
        let (transforms, visits) = if role == AxisWork::Filter {
            (2, 1.0)
        } else {
            (1, 1.0 + f64::from(role == AxisWork::AroundOthers))
        };
        let whole = self
            .pass_cost(len, transforms, strided)
            .map(|cost| Split { cost: visits * cost, first: None });
        let first_visits = if role == AxisWork::Transform { 1.0 } else { 2.0 };
        let mut best = whole;
        // A split costs at least this much, so most axes need no search.
        if whole.is_none_or(|whole| whole.cost > first_visits + visits) {
            // A transform's last pass also puts the frequencies in order.
            let rest_strided = [strided[0], strided[1] || role == AxisWork::Transform];
            for first in likely_firsts(len, rest_strided) {
                let parts = self
                    .best_cost(Requirements {
                        operations: TWIDDLE_OPERATIONS,
                        ..self.requirements(first, 1, [true; 2])
                    })
                    .zip(self.split(len / first, rest_strided, role));
                let Some(cost) = parts.map(|(cost, rest)| first_visits * cost + rest.cost) else {
                    continue;
                };
                if best.is_none_or(|best| cost < best.cost) {
                    best = Some(Split { cost, first: Some(first) });
                }
            }
        }
        self.splits.insert((len, strided, role, self.size), best);
        best
    }

    /// The length to split off an axis between two ports, if it is not to be done whole.
    pub(super) fn first_part(
        &mut self,
        ports: [&Port; 2],
        label: Label,
        role: AxisWork,
    ) -> Result<Option<usize>> {
        if self.phasing.is_some() {
            return Ok(None);
        }
        let len = ports[0].len(label);
        let split = self.split(len, ports.map(|port| port.is_strided(label)), role);
        let first = split.ok_or_else(|| too_long(len))?.first;
        // A folding pass reads each element twice. With one stage it needs no shared memory, which
        // leaves the multiprocessor's own cache to serve the second read.
        let folds =
            role == AxisWork::Transform && ports[0].ops.iter().any(|op| op.mirror().is_some());
        let element_bytes = self.format.bytes(true);
        let radix = SINGLE_STAGE_BYTES / element_bytes;
        let suits = len.is_multiple_of(radix) && len / radix * element_bytes <= FAST_COLUMN_BYTES;
        Ok(first.map(|first| if folds && suits && len > radix { radix } else { first }))
    }

    /// The even length of the strided part of a real filter's axis, where the rest is filtered on chip.
    pub fn real_split(&mut self, len: usize) -> Option<usize> {
        let cost = |first: usize| {
            let columns = self.requirements(first / 2, 1, [true; 2]);
            let columns =
                self.best_cost(Requirements { shuffles: 1, takes_scalars: true, ..columns })?;
            // The rows have one more frequency than half of the columns' points.
            Some(
                2.0 * columns
                    + self.pass_cost(len / first, 2, [false; 2])? * (1.0 + 2.0 / first as f64),
            )
        };
        let firsts =
            (4..=LONGEST_COLUMN.min(len / 2)).step_by(2).filter(|first| len.is_multiple_of(*first));
        let costs =
            firsts.filter(|_| is_smooth(len)).filter_map(|first| Some((cost(first)?, first)));
        costs.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, first)| first)
    }

    /// Whether neighbouring threads of the next phase would take different rows of a factor.
    pub(super) fn transposes_factor(&self, factor: &Port, label: Label) -> bool {
        let Some(Phasing { first, designs, .. }) = &self.phasing else { return false };
        let is_row = factor
            .lengths
            .range(*first..)
            .any(|(&other, &len)| len > 1 && factor.view.stride(other) > factor.view.stride(label));
        is_row && factor.view.stride(label) <= 2 && designs.as_slice()[0].requirements.strided[0]
    }

    /// The smooth length from `least` on that is cheapest to filter.
    pub fn padded_len(&mut self, least: usize, strided: bool) -> Result<usize> {
        let costs = fast_lengths(least)
            .into_iter()
            .map(|len| (len as f64 * self.axis_cost(len, strided, AxisWork::Filter), len));
        let best = costs.filter(|(cost, _)| cost.is_finite()).min_by(|a, b| a.0.total_cmp(&b.0));
        best.map(|(_, len)| len).ok_or_else(|| too_long(least))
    }

    /// Adds the pass that does `ops` along an index.
    pub(super) fn pass(&mut self, from: Port, ops: Vec<Op>, to: Port, along: Label) -> Result<()> {
        if let Some(Phasing { first, images, designs }) = &mut self.phasing {
            let PhaseDesign { requirements, design, .. } =
                designs.next().expect("each phase has a design");
            let others = to.lengths.range(*first..).rev().map(|(&label, &len)| (label, len));
            let across =
                others.chain([(IMAGE, *images)]).filter(|&(label, len)| label != along && len > 1);
            let across = across.collect();
            self.passes.push(Pass::phase([from, to], ops, (along, across), (requirements, design)));
            return Ok(());
        }
        let count = |matches: fn(&&Op) -> bool| ops.iter().filter(matches).count();
        let loops = count(|op| matches!(op, Op::Loop { .. }));
        let (len, transforms) =
            (from.len(along), count(|op| matches!(op, Op::Transform(_))) + 2 * loops);
        let sweeps = to.ops.iter().any(|op| op.sweep().is_some());
        let mut strided = [&from, &to].map(|port| len == 1 || port.is_strided(along));
        // Threads cannot change places between one round and the next.
        if sweeps || loops > 0 {
            strided = [strided[0]; 2];
        }
        let mut requirements = match ops[..] {
            [Op::Rader(..)] => self.rader_requirements(len, strided),
            _ => Requirements {
                shuffles: count(|op| matches!(op, Op::Unpack | Op::Packed(_))),
                ..self.requirements(len, transforms.max(1), strided)
            },
        };
        requirements.sweeps = sweeps;
        requirements.takes_scalars = [&from, &to].iter().any(|it| {
            it.view.stride(PART) > 1 && it.view.stride(along) == 2 * it.view.stride(PART)
        });
        requirements.operations =
            rounded([&from.ops, &ops, &to.ops].into_iter().flatten().map(Op::operations).sum());
        requirements.reorders = from.ops.iter().any(Op::reorders);
        let design =
            requirements.designs(&self.hardware).iter().take(self.rank + 1).next_back().cloned();
        let design = design.ok_or_else(|| too_long(len))?;
        self.passes.push(Pass::new(
            from,
            ops,
            to,
            along,
            requirements,
            design,
            self.hardware.cache_bytes,
        )?);
        Ok(())
    }

    /// Adds a pass that does only the two ports' own work.
    pub fn copy(&mut self, from: Port, to: Port) -> Result<()> {
        let nowhere = self.new_label();
        self.pass(from, Vec::new(), to, nowhere)
    }

    /// A complex array in scratch memory, with its indices in the order that `like` has them.
    pub(super) fn temporary(&mut self, lengths: &Lengths, like: &Port) -> Result<Port> {
        let (port, bytes) = self.arrange(Buffer::Input, lengths, like)?;
        Ok(port.moved_to(self.arena.take(bytes)))
    }

    /// Such an array in `buffer`, and the bytes that it takes.
    pub(super) fn arrange(
        &self,
        buffer: Buffer,
        lengths: &Lengths,
        like: &Port,
    ) -> Result<(Port, usize)> {
        let mut labels: Vec<_> =
            lengths.keys().copied().filter(|label| lengths[label] > 1).collect();
        labels.sort_by_key(|&label| {
            (like.view.stride(label) == 0, like.view.stride(label), Reverse(label))
        });
        let (element, mut count, mut strides) = (self.format.bytes(true), 1, Vec::new());
        for label in labels {
            strides.push((label, count));
            let is_row = count == 1 && lengths[&label] >= SHORTEST_ALIGNED_ROW;
            let len = lengths[&label].next_multiple_of(if is_row { 64 / element } else { 1 });
            count = element_count(&[count, len])?;
        }
        let view = MemoryView::new(buffer, self.format, true, strides);
        Ok((Port { view, ops: Vec::new(), lengths: lengths.clone() }, count * element))
    }
}

/// A number of operations, to one of a few steps, so that closures of about one size share their designs.
pub(super) fn rounded(operations: usize) -> usize {
    operations / 16 * 16
}

/// The few divisors of a long axis that are worth trying as its strided part. Contiguous lines can
/// be longer than strided ones, and an axis that two parts cannot hold starts with a fast one.
fn likely_firsts(len: usize, rest_strided: [bool; 2]) -> Vec<usize> {
    const FEW: usize = 4;
    let balanced = (len as f64 / if rest_strided == [false; 2] { 16.0 } else { 1.0 }).sqrt();
    let ideal = if balanced > LONGEST_COLUMN as f64 { 256.0 } else { balanced };
    let mut divisors: Vec<_> =
        (2..=LONGEST_COLUMN.min(len / 2)).filter(|first| len.is_multiple_of(*first)).collect();
    let distance = |first: &usize| (*first as f64 / ideal).ln().abs();
    divisors.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    divisors.truncate(FEW);
    divisors
}

fn too_long(len: usize) -> Error {
    error!(Unsupported, "generated kernels cannot transform {len} points; their limit is 2^30")
}
