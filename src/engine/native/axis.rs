//! Transforms of any length along one axis, complex or real, and the jobs made of them.

use super::cascade::{CircularAxis, Packing, Response};
use super::design::is_smooth;
use super::linear::{Label, Linear, PART};
use super::planner::{AxisWork, Planner};
use super::port::{Folding, MemoryView, Op, Port};
use crate::engine::options::Direction::{self, Forward, Inverse};
use crate::engine::recipe::{Buffer, Table};
use crate::error::Result;
use crate::shape::Primitive;

/// One step of a transform over several axes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AxisStep {
    Complex {
        label: Label,
        len: usize,
    },
    Real {
        label: Label,
        len: usize,
    },
    /// Moves the data, where the step beside it cannot work in place.
    Copy,
}

/// Whether a real axis goes through as half as many complex numbers.
pub(crate) fn packs(len: usize) -> bool {
    len.is_multiple_of(2) && is_smooth(len)
}

pub(super) fn pack_pairs(signal: &mut Port, label: Label, len: usize) {
    signal.resize(label, len);
    // With a stride of 0, only a bound shows that an element has two parts.
    if signal.view.stride(label) == 0 {
        signal.bound(Linear::of(label), len);
    }
    signal.substitute(label, Linear::of(label) * 2 + Linear::of(PART), &[(label, len / 2)]);
}

/// The port that has element `around - i` at `i`.
fn mirrored(port: &Port, label: Label, around: usize) -> Port {
    let mut mirror = port.clone();
    mirror.resize(label, around + 1);
    mirror.substitute(label, Linear::of(label) * -1 + around as isize, &[]);
    mirror
}

/// Has a half spectrum's port give the complex line whose inverse is the real signal. Returns that line's length.
pub(super) fn fold_on_read(from: &mut Port, label: Label, len: usize) -> usize {
    fold_with(if packs(len) { Folding::Pack } else { Folding::Extend }, from, label, len)
}

fn fold_with(folding: Folding, from: &mut Port, label: Label, len: usize) -> usize {
    let points = if folding == Folding::Pack { len / 2 } else { len };
    let mut mirror = from.clone();
    if folding == Folding::Extend {
        // The highest frequency of an even length is its own mirror image.
        mirror.resize(label, mirror.len(label).min(len.div_ceil(2)));
    }
    let mirror = Box::new(mirrored(&mirror, label, points));
    from.resize(label, points);
    from.ops.push(Op::Fold { folding, mirror, frequency: Linear::of(label), n: len });
    points
}

/// Does `work` on the half spectrum of a real line of `len` points, which is on chip as the transform of its pairs.
pub(super) fn on_both_halves(work: Op, label: Label, len: usize) -> Op {
    let (mut mirror, image) = (work.clone(), Linear::of(label) * -1 + (len / 2) as isize);
    mirror.visit_sums(&mut |sum| sum.substitute(label, &image));
    Op::Packed(Box::new([work, mirror]))
}

impl Planner {
    /// Takes `from` to `to`, padding or cutting each axis on the way in, and cutting it on the way
    /// out. Between steps the data lies in `between` if that is large enough.
    pub fn transform(
        &mut self,
        [mut from, to]: [Port; 2],
        axis_steps: &[AxisStep],
        direction: Direction,
        between: Option<Port>,
    ) -> Result<()> {
        let mut largest = from.lengths.clone();
        for (index, axis_step) in axis_steps.iter().enumerate() {
            let (&AxisStep::Complex { label, len } | &AxisStep::Real { label, len }) = axis_step
            else {
                continue;
            };
            let halved = matches!(axis_step, AxisStep::Real { .. }) && direction == Inverse;
            from.resize(label, from.len(label).min(if halved { len / 2 + 1 } else { len }));
            let before = (index > 0).then(|| from.len(label));
            let after = (index + 1 < axis_steps.len()).then(|| to.len(label));
            largest.insert(label, before.max(after).unwrap_or(1));
        }
        let fits = |port: &Port| {
            port.view.primitive == Primitive::Float(self.format)
                && largest.iter().all(|(&label, &len)| len <= port.len(label))
        };
        let mut between = between.filter(fits);
        for (index, axis_step) in axis_steps.iter().enumerate() {
            let mut next = to.clone();
            if index + 1 < axis_steps.len() {
                next = match &between {
                    Some(port) => port.clone(),
                    None => between
                        .insert(
                            self.temporary(&largest, if to.view.complex { &to } else { &from })?,
                        )
                        .clone(),
                };
                next.lengths = from.lengths.clone();
                if let AxisStep::Complex { label, .. } | AxisStep::Real { label, .. } = *axis_step {
                    next.lengths.insert(label, to.len(label));
                }
            }
            let (ports, mark) =
                ([std::mem::replace(&mut from, next.clone()), next], self.arena.mark());
            match (*axis_step, direction) {
                (AxisStep::Complex { label, len }, _) => {
                    self.complex_axis(ports, label, len, direction)
                }
                (AxisStep::Real { label, len }, Forward) => self.real_forward(ports, label, len),
                (AxisStep::Real { label, len }, Inverse) => self.real_inverse(ports, label, len),
                (AxisStep::Copy, _) => self.copy(ports[0].clone(), ports[1].clone()),
            }?;
            self.arena.release_to(mark);
        }
        Ok(())
    }

    /// Convolves along `circles`, all smooth but a halved first one.
    pub fn convolve(
        &mut self,
        [mut from, mut to]: [Port; 2],
        circles: &[CircularAxis],
        packing: Packing,
        response: &mut Response,
    ) -> Result<()> {
        let mut shared = None;
        if packing == Packing::Complex {
            return self.cascade([from, to], circles, response, shared);
        }
        let (circle @ CircularAxis { label, len, .. }, inner) = (circles[0], &circles[1..]);
        self.enter_circle([&mut from, &mut to], &circle);
        if inner.is_empty() && packs(len) {
            let mut packed = [from.clone(), to.clone()];
            packed.iter_mut().for_each(|port| pack_pairs(port, label, len));
            if self.first_part(packed.each_ref(), label, AxisWork::Filter)?.is_none() {
                let product = response.product(self, &to, label)?;
                let product = on_both_halves(product, label, len);
                let ops = vec![Op::Transform(Forward), product, Op::Transform(Inverse)];
                let [from, to] = packed;
                return self.pass(from, ops, to, label);
            }
            if let Some(first) = self.real_split(len).filter(|_| response.store_in.is_some()) {
                return self.split_real_filter([from, to], (label, len), first, response);
            }
        }
        let mut spectra = [from.clone(), to.clone()];
        spectra.iter_mut().for_each(|port| port.resize(label, len / 2 + 1));
        let [there, mut back] = self.between(spectra.each_ref(), inner, &mut shared)?;
        self.real_forward([from, there.clone()], label, len)?;
        if inner.is_empty() {
            back.view = there.view;
            back.ops.push(response.product(self, &to, label)?);
        } else {
            self.cascade([there, back.clone()], inner, response, shared)?;
        }
        self.real_inverse([back, to], label, len)
    }

    /// A real filter of a long axis. Its columns are real, so only half of their frequencies have rows to filter.
    /// Those rows have both halves of the spectrum, which takes a copy of the response.
    fn split_real_filter(
        &mut self,
        mut ports: [Port; 2],
        (label, len): (Label, usize),
        first: usize,
        response: &mut Response,
    ) -> Result<()> {
        let (other, rest) = (self.new_label(), len / first);
        for port in &mut ports {
            port.resize(label, len);
            let place = Linear::of(label) * rest as isize + Linear::of(other);
            port.substitute(label, place, &[(label, first), (other, rest)]);
        }
        let (frequency, halved) =
            (Linear::of(label) + Linear::of(other) * first as isize, first / 2 + 1);
        // A response that is the same along the line has one element there, which is no cut spectrum.
        response.natural.lengths.insert(label, len / 2 + 1);
        fold_with(Folding::Extend, &mut response.natural, label, len);
        response.natural.substitute(label, frequency, &[(label, halved), (other, rest)]);

        let spectra = ports.clone().map(|mut port| {
            port.resize(label, halved);
            port
        });
        let [there, back] =
            self.between(spectra.each_ref(), &[CircularAxis::whole(other, rest)], &mut None)?;
        let twiddle = |direction| Op::Twiddle { other: Linear::of(label), n: len, direction };
        let product = response.product(self, &back, other)?;
        let ops = [
            twiddle(Forward),
            Op::Transform(Forward),
            product,
            Op::Transform(Inverse),
            twiddle(Inverse),
        ];
        let [from, to] = ports;
        self.real_forward([from, there.clone()], label, first)?;
        self.pass(there, ops.into(), back.clone(), other)?;
        self.real_inverse([back, to], label, first)
    }

    fn complex_axis(
        &mut self,
        mut ports: [Port; 2],
        label: Label,
        len: usize,
        direction: Direction,
    ) -> Result<()> {
        ports.iter_mut().for_each(|port| port.resize(label, len));
        if is_smooth(len) {
            return self.smooth_axis(ports, label, direction, false);
        }
        let strided = ports.each_ref().map(|port| port.is_strided(label));
        // The chirp is even, so its two ends can share a place on the circle.
        let padded = self.padded_len(2 * len - 2, strided[0])?;
        let chirp_cost =
            self.axis_cost(padded, strided[0], AxisWork::Filter) * padded as f64 / len as f64;
        if self.rader_cost(len, strided).is_none_or(|cost| cost > chirp_cost) {
            return self.chirp_axis(ports, label, padded, direction);
        }
        let ([from, to], response) = (ports, self.table(Table::RaderSpectrum { len }, label));
        self.pass(from, vec![Op::Rader(direction, response)], to, label)
    }

    fn table(&self, table: Table, along: Label) -> MemoryView {
        MemoryView::new(Buffer::Table(table), self.format, true, [(along, 1)])
    }

    /// A long axis is done as columns, twiddles, and rows that are written as columns. `may_overwrite` says
    /// that `from` is our own, and may be overwritten.
    fn smooth_axis(
        &mut self,
        [mut from, mut to]: [Port; 2],
        label: Label,
        direction: Direction,
        may_overwrite: bool,
    ) -> Result<()> {
        let Some(first) = self.first_part([&from, &to], label, AxisWork::Transform)? else {
            return self.pass(from, vec![Op::Transform(direction)], to, label);
        };
        let (other, len) = (self.new_label(), from.len(label));
        let lengths = [(label, first), (other, len / first)];
        from.substitute(
            label,
            Linear::of(label) * (len / first) as isize + Linear::of(other),
            &lengths,
        );
        to.substitute(label, Linear::of(label) + Linear::of(other) * first as isize, &lengths);
        let between =
            if may_overwrite { from.clone() } else { self.temporary(&from.lengths, &from)? };
        let twiddle = Op::Twiddle { other: Linear::of(other), n: len, direction };
        self.pass(from, vec![Op::Transform(direction), twiddle], between.clone(), label)?;
        self.smooth_axis([between, to], other, direction, true)
    }

    /// Bluestein's algorithm: between two products with a chirp, any transform is a convolution
    /// with that chirp, which can be padded to a fast length.
    fn chirp_axis(
        &mut self,
        [mut from, mut to]: [Port; 2],
        label: Label,
        padded: usize,
        direction: Direction,
    ) -> Result<()> {
        let len = from.len(label);
        let chirp = Op::Weigh(self.table(Table::Chirp { len }, label));
        let conjugate = (direction == Inverse).then_some(Op::Conjugate);
        from.ops.extend(conjugate.clone().into_iter().chain([chirp.clone()]));
        to.ops.splice(..0, [chirp].into_iter().chain(conjugate));
        [&mut from, &mut to].into_iter().for_each(|port| port.resize(label, padded));
        let view = self.table(Table::ChirpSpectrum { len, padded }, label);
        let natural = Port { view, ops: Vec::new(), lengths: [(label, padded)].into() };
        let mut response = Response { natural, store_in: None, stored: None };
        self.cascade([from, to], &[CircularAxis::whole(label, padded)], &mut response, None)
    }

    fn real_forward(
        &mut self,
        [mut from, mut to]: [Port; 2],
        label: Label,
        len: usize,
    ) -> Result<()> {
        if !packs(len) {
            return self.complex_axis([from, to], label, len, Forward);
        }
        let half = len / 2;
        pack_pairs(&mut from, label, len);
        to.resize(label, half + 1);
        if self.first_part([&from, &to], label, AxisWork::Transform)?.is_none() {
            return self.pass(from, vec![Op::Transform(Forward), Op::Unpack], to, label);
        }
        let mut packed = self.temporary(&from.lengths, &from)?;
        self.smooth_axis([from, packed.clone()], label, Forward, false)?;
        let mirror = Box::new(mirrored(&packed, label, half));
        packed.resize(label, half + 1);
        packed.ops.push(Op::Fold {
            folding: Folding::Unpack,
            mirror,
            frequency: Linear::of(label),
            n: len,
        });
        self.copy(packed, to)
    }

    fn real_inverse(
        &mut self,
        [mut from, mut to]: [Port; 2],
        label: Label,
        len: usize,
    ) -> Result<()> {
        if packs(len) {
            pack_pairs(&mut to, label, len);
        }
        let points = fold_on_read(&mut from, label, len);
        self.complex_axis([from, to], label, points, Inverse)
    }
}
