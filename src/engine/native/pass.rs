//! One kernel's work, as plain data.

use super::design::{Design, Requirements};
use super::images::ImageDesign;
use super::linear::{IMAGE, Label, Linear};
use super::model::Size;
use super::port::{MemoryView, Op, Port};
use super::sums::Sweep;
use crate::codegen::Parameter;
use crate::engine::recipe::Buffer;
use crate::error::{Result, error};
use crate::shape::Format;

/// A pass numbers its lines, and the blocks that take them, in 32 bits.
pub(super) const MOST_LINES: usize = 1 << 30;

#[derive(Clone, Debug, Hash)]
pub(crate) struct Pass {
    pub(super) read: MemoryView,
    pub(super) ops: Vec<Op>,
    pub(super) write: MemoryView,
    /// The index along a line.
    pub(super) along: Label,
    /// The other indices, innermost first, with their lengths.
    pub(super) across: Vec<(Label, usize)>,
    /// In a template, these may take the places of those lengths.
    pub(super) open_lengths: Vec<Option<OpenLength>>,
    /// The last of those before neighbours were merged.
    pub(super) outermost: Option<Label>,
    /// Whether each block takes some lines from the start of a row and as many from its end. Those are each other's
    /// mirror images, so the block reads them from memory once.
    pub(super) pairs_lines: bool,
    pub(super) requirements: Requirements,
    pub(super) design: Design,
    pub(super) caching: Caching,
    /// If it has any, they do its work. Its lines are then whole images, and its design's threads the block's.
    pub(super) phases: Vec<Pass>,
    /// The shared memory that its images take between phases.
    pub(super) image_bytes: usize,
}

#[derive(Clone, Copy, Debug, Default, Hash)]
pub(super) struct Caching {
    /// A block asks the cache for the lines of the one this far ahead, unless it is 0.
    pub lookahead: usize,
    /// Whether what is read should leave the caches first.
    pub streams_reads: bool,
    pub streams_writes: bool,
}

#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct OpenLength {
    pub len: Parameter,
    /// The divisor of its [numbered length](Pass::numbered_lengths).
    pub numbered: [Parameter; 3],
}

impl Pass {
    /// `ops` go between those of the two ports. There is a line for each of `to`'s other indices.
    pub(super) fn new(
        from: Port,
        ops: Vec<Op>,
        to: Port,
        along: Label,
        requirements: Requirements,
        design: Design,
        cache_bytes: usize,
    ) -> Result<Self> {
        let others = to.lengths.iter().filter(|&(&label, &len)| label != along && len > 1);
        let mut across: Vec<_> = others.map(|(&label, &len)| (label, len)).collect();
        let closest = if requirements.strided[0] { &from.view } else { &to.view };
        // An index that the source lacks rereads it, so it goes outside the closest.
        across.sort_by_key(|&(label, _)| {
            Some(closest.stride(label)).filter(|&it| it > 0).unwrap_or(usize::MAX)
        });
        let all = || from.ops.iter().chain(&ops).chain(&to.ops);
        // Neighbouring blocks share a factor that the cache could not keep for later ones.
        let is_large = |factor: &&MemoryView| factor.reach(&to.lengths) > cache_bytes / 4;
        if let Some(factor) = all().flat_map(Op::factors).find(is_large)
            && let Some(outer) = across.get_mut(1..)
        {
            outer.sort_by_key(|&(label, _)| factor.stride(label) > 0);
        }
        let pass = Self::phase([from, to], ops, (along, across), (requirements, design));
        debug_assert!(pass.keeps_lines_apart(), "blocks would race in {pass:?}");
        pass.finished()
    }

    /// One whose lines are numbered as `across` says.
    pub(super) fn phase(
        [from, to]: [Port; 2],
        ops: Vec<Op>,
        (along, across): (Label, Vec<(Label, usize)>),
        (requirements, design): (Requirements, Design),
    ) -> Self {
        Self {
            read: from.view,
            ops: [from.ops, ops, to.ops].concat(),
            write: to.view,
            along,
            outermost: across.last().map(|&(label, _)| label),
            across,
            open_lengths: Vec::new(),
            pairs_lines: false,
            requirements,
            design,
            caching: Caching::default(),
            phases: Vec::new(),
            image_bytes: 0,
        }
    }

    /// The pass over a `batch` of images, whose axes come outermost first.
    pub(super) fn of_phases(
        phases: Vec<Self>,
        batch: impl DoubleEndedIterator<Item = (Label, usize)>,
        ImageDesign { block, strides, elements, .. }: ImageDesign,
    ) -> Result<Self> {
        let element_bytes = phases[0].requirements.element_bytes;
        let size = phases
            .iter()
            .map(|it| it.requirements.size)
            .find(|it| it.is_small())
            .unwrap_or(Size::LARGE);
        let requirements =
            Requirements { size, ..Requirements::new(elements, element_bytes, 1, [false; 2]) };
        let image_bytes = block.lines * strides[strides.len() - 1] * element_bytes;
        let nowhere = Port::new(MemoryView::new(Buffer::Nowhere, Format::F32, true, []), &[]);
        let across = batch.rev().filter(|&(_, len)| len > 1).collect();
        let whole = Self::phase(
            [nowhere.clone(), nowhere],
            Vec::new(),
            (IMAGE, across),
            (requirements, block),
        );
        let mut pass = Self { phases, image_bytes, ..whole }.finished()?;
        // A phase that goes along the images finds them at equal distances.
        for phase in pass.phases.iter_mut().filter(|phase| phase.along == IMAGE) {
            let [(label, _)] = pass.across[..] else {
                return Err(error!(
                    Unsupported,
                    "short rows go through shared memory only from one batch axis"
                ));
            };
            phase.visit_sums(&mut |sum| {
                sum.substitute(label, &(Linear::of(label) + Linear::of(IMAGE)))
            });
        }
        Ok(pass)
    }

    fn finished(self) -> Result<Self> {
        let mut pass = self;
        pass.merge_indices();
        pass.pairs_lines = pass.can_pair_lines();
        let lengths = pass.across.iter().map(|&(_, len)| len);
        if lengths.fold(1, usize::saturating_mul) > MOST_LINES {
            return Err(error!(Unsupported, "a generated kernel takes at most 2^30 lines"));
        }
        Ok(pass)
    }

    fn can_pair_lines(&self) -> bool {
        let [(label, _), _, ..] = self.across[..] else { return false };
        let is_mirrored = |mirror: &MemoryView| mirror.offset.coefficient(label) < 0;
        let Design { radices, lines, .. } = &self.design;
        self.ops.iter().filter_map(Op::mirror).any(is_mirrored)
            && matches!(radices[..], [radix] if radix > 1)
            && lines.is_multiple_of(2)
            && self.numbered_lengths()[0].is_multiple_of(*lines)
    }

    /// Blocks run in any order, so in place each line may only move along itself.
    fn keeps_lines_apart(&self) -> bool {
        let shift = self.write.offset.clone() + self.read.offset.clone() * -1;
        let step = self.read.offset.coefficient(self.along);
        let is_fixed = |&(label, _): &(Label, usize)| shift.coefficient(label) == 0;
        self.read.buffer != self.write.buffer
            || self.read.buffer == Buffer::Nowhere
            || (self.across.iter().all(is_fixed)
                && shift.origin.checked_rem(step).unwrap_or(shift.origin) == 0)
    }

    pub(super) fn sweep(&self) -> Option<Sweep> {
        self.ops.iter().find_map(Op::sweep)
    }

    pub(super) fn visit_views(&mut self, visit: &mut dyn FnMut(&mut MemoryView)) {
        visit(&mut self.read);
        visit(&mut self.write);
        self.ops.iter_mut().for_each(|op| op.visit_views(visit));
        self.phases.iter_mut().for_each(|phase| phase.visit_views(visit));
    }

    fn visit_sums(&mut self, visit: &mut dyn FnMut(&mut Linear)) {
        self.read.visit_sums(visit);
        self.write.visit_sums(visit);
        self.ops.iter_mut().for_each(|op| op.visit_sums(visit));
        self.phases.iter_mut().for_each(|phase| phase.visit_sums(visit));
    }

    /// Makes one index of neighbours that every sum sees as one.
    fn merge_indices(&mut self) {
        for outer in (1..self.across.len()).rev() {
            let [(inner_label, inner_len), (label, len)] =
                [outer - 1, outer].map(|at| self.across[at]);
            let mut follows =
                self.sweep().is_none_or(|it| ![inner_label, label].contains(&it.label));
            self.visit_sums(&mut |sum| {
                follows &= Some(sum.coefficient(label))
                    == sum.coefficient(inner_label).checked_mul(inner_len as isize)
            });
            if follows {
                self.across[outer - 1].1 *= len;
                self.across.remove(outer);
            }
        }
    }

    /// The lengths that lines are numbered by. Where it wastes little, a row of strided lines gets
    /// whole blocks, so that each block starts on a cache line.
    pub(super) fn numbered_lengths(&self) -> Vec<usize> {
        let mut lengths: Vec<_> = self.across.iter().map(|&(_, len)| len).collect();
        if let [row, _, ..] = &mut lengths[..]
            && self.requirements.strided.contains(&true)
            && *row >= 8 * self.design.lines
        {
            *row = row.next_multiple_of(self.design.lines);
        }
        lengths
    }

    /// The kernel's one number. It is not compiled in, so batches of any size share the kernel.
    pub fn line_count(&self) -> usize {
        self.numbered_lengths().iter().product()
    }

    /// Whether fewer lines are the same pass over fewer values of this index.
    pub fn is_outermost(&self, label: Label) -> bool {
        self.outermost == Some(label)
    }

    /// The lines that one multiprocessor works on at once.
    pub fn lines_at_once(&self) -> usize {
        self.design.blocks * self.design.lines
    }

    /// The blocks of the grid for this many lines, and the threads of each.
    pub fn geometry(&self, lines: usize) -> [usize; 2] {
        let groups = if self.phases.is_empty() { self.design.lines } else { 1 };
        [lines.div_ceil(self.design.lines), groups * self.design.threads]
    }
}
