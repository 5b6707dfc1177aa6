//! Which of a pass's numbers its kernel can take as parameters, so that it serves signals of any length.

use super::linear::{Label, Linear, ONE, PART};
use super::model::Size;
use super::pass::{MOST_LINES, OpenLength, Pass};
use super::port::{Bound, MemoryView, Op};
use super::sums::{Sum, Sweep};
use crate::engine::recipe::Buffer;
use crate::expr::Mapping;
use crate::kernels::{Divisor, Opener, Template};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

impl Linear {
    /// A thread's elements must differ by constants along `fixed`.
    fn open(&mut self, opener: &mut Opener, fixed: Label) {
        if let Some(parameter) = opener.open(self.origin as u64) {
            (self.origin, self.open) = (0, vec![(ONE, parameter)]);
        }
        self.terms.retain(|&label, &mut by| {
            let parameter =
                (label != PART && label != fixed).then(|| opener.open(by as u64)).flatten();
            self.open.extend(parameter.map(|it| (label, it)));
            parameter.is_none()
        });
    }
}

impl MemoryView {
    fn open(&mut self, opener: &mut Opener, along: Label) {
        if self.buffer == Buffer::Shared {
            return;
        }
        self.offset.open(opener, PART);
        for Bound { index, len, open_len } in &mut self.bounds {
            index.open(opener, along);
            *open_len = opener.open(*len as u64).inspect(|_| *len = 0);
        }
    }
}

impl Sweep {
    fn open(&mut self, opener: &mut Opener) {
        let counts = [&mut self.frames, &mut self.run]
            .into_iter()
            .chain(self.overlap.as_mut().map(|it| &mut it.hops));
        for (count, open) in counts.zip(&mut self.open) {
            *open = opener.open(*count as u64).inspect(|_| *count = MOST_LINES);
        }
    }
}

impl Op {
    fn open(&mut self, opener: &mut Opener, along: Label) {
        match self {
            Self::Weigh(view) => view.open(opener, along),
            Self::Packed(ops) => ops.iter_mut().for_each(|op| op.open(opener, along)),
            Self::Loop { ops, .. } => ops.iter_mut().for_each(|op| op.open(opener, along)),
            Self::Fold { mirror, .. } => {
                mirror.lengths.clear();
                mirror.view.open(opener, along);
                mirror.ops.iter_mut().for_each(|op| op.open(opener, along));
            }
            Self::Sum(Sum::Sweep(sweep)) => sweep.open(opener),
            Self::Map(work) => {
                work.mapping = Arc::new(Mapping::new(work.mapping.formula.opened(opener)));
                work.positions.iter_mut().for_each(|sum| sum.open(opener, along));
                work.visit_views(&mut |view| view.open(opener, along));
            }
            _ => {}
        }
    }
}

impl Pass {
    /// The parts of a recipe's memory that it uses, whose places depend on the lengths.
    fn temporaries(&mut self) -> Vec<Buffer> {
        let mut all = Vec::new();
        self.visit_views(&mut |view| {
            if let Buffer::Pooled(_) | Buffer::Scratch(_) = view.buffer {
                let known = all.iter().position(|&it| it == view.buffer);
                all.extend(known.is_none().then_some(view.buffer));
                view.buffer = Buffer::Pooled(known.unwrap_or(all.len() - 1));
            }
        });
        all
    }

    /// Its own buffers, for those of the kernel that was written from its template.
    pub fn buffers_for(&self, of_kernel: &[Buffer]) -> Vec<Buffer> {
        let temporaries = self.clone().temporaries();
        let own = |&buffer: &Buffer| {
            if let Buffer::Pooled(at) = buffer { temporaries[at] } else { buffer }
        };
        of_kernel.iter().map(own).collect()
    }

    fn open_lengths(&mut self, opener: &mut Opener) {
        let (numbered, mut bounded) = (self.numbered_lengths(), Vec::new());
        self.visit_views(&mut |view| {
            bounded.extend(view.bounds.iter().flat_map(|it| it.index.terms.keys().copied()))
        });
        let tabled =
            self.ops.iter().flat_map(Op::table_indices).flat_map(|it| it.terms.keys().copied());
        let tabled = Vec::from_iter(tabled);
        for (at, ((label, len), &numbered)) in self.across.iter_mut().zip(&numbered).enumerate() {
            let is_outermost = at + 1 == self.open_lengths.len();
            if tabled.contains(label) || (at == 0 && self.pairs_lines) {
                continue;
            }
            // The count of lines is all that ends the outermost index.
            if is_outermost && !bounded.contains(label) {
                *len = MOST_LINES;
            } else if let Some(own) = opener.open(*len as u64) {
                let numbered = Divisor::<u32>::words(numbered).map(|it| opener.derived(it as u64));
                (*len, self.open_lengths[at]) =
                    (MOST_LINES, Some(OpenLength { len: own, numbered }));
            }
        }
    }

    fn open_work(&mut self, opener: &mut Opener) {
        (self.requirements.size, self.requirements.operations) = (Size::LARGE, 0);
        self.read.open(opener, self.along);
        self.ops.iter_mut().for_each(|op| op.open(opener, self.along));
        self.write.open(opener, self.along);
        self.phases.iter_mut().for_each(|phase| phase.open_work(opener));
    }
}

impl Template for Pass {
    fn opened(&self, opener: &mut Opener) -> Self {
        let mut pass = Self { open_lengths: vec![None; self.across.len()], ..self.clone() };
        pass.temporaries();
        pass.open_lengths(opener);
        pass.open_work(opener);
        pass
    }

    /// The design follows the size of the array.
    fn hash_family(&self, state: &mut impl Hasher) {
        (self.requirements, &self.read, &self.ops, &self.write).hash(state);
        self.phases.iter().for_each(|phase| phase.hash_family(state));
    }
}
