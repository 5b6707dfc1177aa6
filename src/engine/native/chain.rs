//! The passes of several transforms along one axis, with element-wise work before, between and after them.

use super::axis::{AxisStep, fold_on_read, on_both_halves, pack_pairs, packs};
use super::cascade::{CircularAxis, Packing, Response};
use super::design::is_smooth;
use super::linear::{Label, Linear};
use super::model::Size;
use super::planner::{AxisWork, Planner};
use super::port::{MemoryView, Op, Port};
use crate::engine::options::Direction::{self, Forward, Inverse};
use crate::engine::recipe::Buffer;
use crate::error::{Result, error};

/// What lies between two stages of element-wise work.
pub(crate) enum Link {
    Transform {
        direction: Direction,
        len: usize,
        is_real: bool,
        /// The length of the axis whose first part is the label before this one, if the line is its second part.
        part_of: Option<usize>,
    },
    /// An even number of complex transforms, with a stage before each and after the last, done `count` times.
    Loop { count: usize, stages: Vec<Port>, directions: Vec<Direction> },
}

/// Transforms along one axis. They are one, a smooth one and its inverse, or any that stay on chip. Real ones take
/// turns.
pub(crate) struct ChainWork {
    pub label: Label,
    /// Each is a port with a closure, and there is one more of them than links. One between two links may also be a
    /// plain array, a *factor*, which the line is multiplied by.
    pub stages: Vec<Port>,
    pub links: Vec<Link>,
    /// Whether the passes may read the only factor from a copy.
    pub may_reorder: bool,
    /// Whether the array that the last stage writes may be written from the first pass on.
    pub may_use_output: bool,
}

fn axis_step(label: Label, len: usize, is_real: bool) -> AxisStep {
    if is_real { AxisStep::Real { label, len } } else { AxisStep::Complex { label, len } }
}

impl Planner {
    /// Whether one transform of contiguous lines of this length takes one pass.
    pub fn transforms_on_chip(&mut self, len: usize, is_real: bool, direction: Direction) -> bool {
        let lines = [(false, len), (true, if is_real { len / 2 + 1 } else { len })];
        let mut ports = lines.map(|(is_spectrum, len)| {
            Port::new(
                MemoryView::new(Buffer::Nowhere, self.format, is_spectrum || !is_real, [(0, 1)]),
                &[len],
            )
        });
        ports.rotate_left(usize::from(direction == Inverse));
        let planned = self.transform(ports, &[axis_step(0, len, is_real)], direction, None);
        std::mem::take(&mut self.passes).len() == 1 && planned.is_ok()
    }

    /// Whether one pass is the best way to do several transforms of this length.
    pub fn chains_on_chip(&mut self, len: usize, is_real: bool, strided: bool) -> bool {
        // The scheduler has asked before it knew the size.
        let size = std::mem::replace(&mut self.size, Size::LARGE);
        let is_whole = (if is_real { packs(len) } else { is_smooth(len) })
            && (self.phasing.is_some()
                || self
                    .split(len >> u8::from(is_real), [strided; 2], AxisWork::Filter)
                    .is_some_and(|it| it.first.is_none()));
        self.size = size;
        is_whole
    }

    /// It returns the copy of a factor that the passes expect, if they read that in another order.
    pub fn chain(&mut self, work: ChainWork) -> Result<Option<Response>> {
        let ChainWork { label, mut stages, links, may_reorder, may_use_output } = work;
        let (mut to, mut from) = (stages.pop().expect("a link has two ends"), stages.remove(0));
        if let Some(&Link::Transform { len, .. }) = links.first() {
            from.check_span(label, len)?;
        }
        if let Some(&Link::Transform { len, .. }) = links.last() {
            to.check_span(label, len)?;
        }
        let is_summed = to.ops.iter().any(|op| matches!(op, Op::Sum(_)));
        match links[..] {
            [Link::Transform { direction, len, is_real, part_of: None }]
                if !(is_summed && self.chains_on_chip(len, is_real, from.is_strided(label))) =>
            {
                let earlier = self.passes.len();
                self.transform([from, to], &[axis_step(label, len, is_real)], direction, None)?;
                return match is_summed && self.passes.len() > earlier + 1 {
                    true => Err(error!(
                        Unsupported,
                        "a line of {len} points does not stay on chip to be summed"
                    )),
                    false => Ok(None),
                };
            }
            [
                Link::Transform { direction: Forward, len, is_real, part_of: None },
                Link::Transform { direction: Inverse, .. },
            ] if !is_summed
                && (!is_real || !self.chains_on_chip(len, true, from.is_strided(label))) =>
            {
                from.resize(label, len);
                let natural = stages.remove(0);
                let is_transposed = self.transposes_factor(&natural, label);
                let is_split =
                    is_real || self.first_part([&from, &to], label, AxisWork::Filter)?.is_some();
                let store_in =
                    (may_reorder && (is_split || is_transposed)).then_some(natural.view.buffer);
                let mut response = Response { natural, store_in, stored: None };
                let circles = [CircularAxis::whole(label, len)];
                let shared = to.only_output().filter(|_| may_use_output);
                match is_real {
                    true => self.convolve([from, to], &circles, Packing::Halved, &mut response),
                    false => self.cascade([from, to], &circles, &mut response, shared),
                }?;
                return Ok(store_in.map(|_| response));
            }
            [Link::Transform { direction: Forward, len, is_real: true, .. }, ..] => {
                pack_pairs(&mut from, label, len)
            }
            [Link::Transform { direction: Inverse, len, is_real: true, .. }, ..] => {
                fold_on_read(&mut from, label, len);
            }
            [Link::Transform { len, .. }, ..] => from.resize(label, len),
            _ => {}
        }
        let (mut ops, mut stages) = (Vec::new(), stages.into_iter().map(Port::with_its_work));
        for link in links {
            let (direction, len) = match link {
                Link::Transform { direction, len, is_real: true, .. } => (direction, len),
                Link::Transform { direction, part_of, .. } => {
                    let twiddle =
                        part_of.map(|n| Op::Twiddle { other: Linear::of(label - 1), n, direction });
                    let mut both = [twiddle, Some(Op::Transform(direction))];
                    both.rotate_left(usize::from(direction == Inverse));
                    ops.extend(both.into_iter().flatten());
                    ops.extend(stages.next().into_iter().flat_map(|stage| stage.ops));
                    continue;
                }
                Link::Loop { count, stages: body, directions } => {
                    let transforms =
                        directions.into_iter().map(|it| Some(Op::Transform(it))).chain([None]);
                    let round = body.into_iter().zip(transforms);
                    let round =
                        round.flat_map(|(stage, transform)| stage.ops.into_iter().chain(transform));
                    ops.push(Op::Loop { count, ops: round.collect() });
                    ops.extend(stages.next().into_iter().flat_map(|stage| stage.ops));
                    continue;
                }
            };
            ops.push(Op::Transform(direction));
            match (direction, stages.next()) {
                (Forward, None) => ops.push(Op::Unpack),
                (Forward, Some(mut stage)) => {
                    ops.push(on_both_halves(stage.ops.remove(0), label, len))
                }
                (Inverse, None) => pack_pairs(&mut to, label, len),
                (Inverse, Some(mut stage)) => {
                    pack_pairs(&mut stage, label, len);
                    ops.extend(stage.ops);
                }
            }
        }
        self.pass(from, ops, to, label).map(|()| None)
    }
}
