//! Writes each operation of a pass.

use super::access::{Position, ThreadView};
use super::arrangement::ThreadIndex;
use super::bands::sum_bands;
use super::evaluate::Evaluator;
use super::linear::Linear;
use super::pass::Pass;
use super::port::{Folding, MemoryView, Op, Port};
use super::roots::{Roots, powers};
use super::stages::{LineElement, ThreadGroup};
use super::sums::Sum;
use super::tables::{generator_powers, root};
use crate::codegen::{ComplexValue, Input, Kernel, Predicate, PtxFloat, ReadOnly, Space, Value};
use crate::engine::kernels::screen;
use crate::engine::options::Direction;
use crate::engine::recipe::Buffer;
use num_complex::Complex;

pub(super) type Line<'k, F> = Vec<LineElement<'k, F>>;

pub(super) struct Writer<'k, 'a, F> {
    pub k: Kernel<'k>,
    pub pass: &'a Pass,
    /// The pass whose phase it is, if it is one.
    pub whole: Option<&'a Pass>,
    alignment: usize,
    pub group: ThreadGroup<'k, 'a, F>,
    pub line_count: Value<'k, u32>,
    /// Of the sweep that is being written.
    pub round: Option<Value<'k, u32>>,
    /// The stage in whose places the elements are.
    stage: usize,
    goes_back: bool,
    pub buffers: Vec<Buffer>,
}

fn map<'k, F: PtxFloat>(
    line: Line<'k, F>,
    mut change: impl FnMut(&LineElement<'k, F>) -> ComplexValue<'k, F>,
) -> Line<'k, F> {
    line.into_iter().map(|element| LineElement { value: change(&element), ..element }).collect()
}

/// The real and the imaginary part of each element in turn.
pub(super) fn parts<'k, F: PtxFloat>(line: &[LineElement<'k, F>]) -> Vec<Value<'k, F>> {
    line.iter().flat_map(|element| element.value.parts()).collect()
}

pub(super) fn with_parts<'k, F: PtxFloat>(
    line: Line<'k, F>,
    parts: &[Value<'k, F>],
) -> Line<'k, F> {
    let values = parts.chunks(2).map(ComplexValue::from_parts);
    line.into_iter().zip(values).map(|(place, value)| LineElement { value, ..place }).collect()
}

/// The inverse is the forward transform between two swaps of the parts, which cost nothing.
fn oriented<F: PtxFloat>(line: Line<F>, direction: Direction) -> Line<F> {
    match direction {
        Direction::Forward => line,
        Direction::Inverse => {
            map(line, |LineElement { value, .. }| ComplexValue { re: value.im, im: value.re })
        }
    }
}

/// Drops the imaginary part where `condition` holds, as NumPy's real inverse does.
fn real_where<'k, F: PtxFloat>(
    condition: Predicate<'k>,
    value: ComplexValue<'k, F>,
) -> ComplexValue<'k, F> {
    ComplexValue { im: (!condition).select(value.im, F::of(0.0)), ..value }
}

/// Takes the transform of a real signal's pairs to its spectrum, or with `turn` conjugated, back.
fn fold<'k, F: PtxFloat>(
    own: ComplexValue<'k, F>,
    image: ComplexValue<'k, F>,
    turn: ComplexValue<'k, F>,
) -> ComplexValue<'k, F> {
    (own - image.conj()).times_add(turn, own + image.conj())
}

/// The results of a [`fold`] for an element and for its image, times `scale`. The second follows from the first.
fn fold_both<'k, F: PtxFloat>(
    [own, image]: [ComplexValue<'k, F>; 2],
    turn: ComplexValue<'k, F>,
    scale: f64,
) -> (ComplexValue<'k, F>, ComplexValue<'k, F>) {
    let sum = own + image.conj();
    let first = (own - image.conj()).times_add(turn, sum).scaled(scale);
    (
        first,
        sum.scale_add(sum.real(2.0 * scale), ComplexValue { re: -first.re, im: -first.im }).conj(),
    )
}

impl<'k, 'a, F: PtxFloat> Writer<'k, 'a, F> {
    pub fn new(
        k: Kernel<'k>,
        pass: &'a Pass,
        alignment: usize,
        line_count: Value<'k, u32>,
    ) -> Self {
        let group = ThreadGroup::new(k, &pass.requirements, &pass.design);
        Self {
            k,
            pass,
            whole: None,
            alignment,
            group,
            line_count,
            round: None,
            stage: 0,
            goes_back: false,
            buffers: Vec::new(),
        }
    }

    /// The position of the thread's line, or in a sweep, of this round's frame.
    pub fn position(&self) -> Position<'k> {
        let position = self.position_of_line();
        match self.pass.sweep().zip(self.round) {
            Some((sweep, round)) => position.in_round(&sweep, round, false),
            None => position,
        }
    }

    pub fn position_of_line(&self) -> Position<'k> {
        self.position_in(self.k.block(), self.group.thread_index, self.pass.design.threads)
    }

    /// That of any thread of any block. `thread_index.thread` is below `span`.
    pub fn position_in(
        &self,
        block: Value<'k, u32>,
        thread_index: ThreadIndex<Value<'k, u32>>,
        span: usize,
    ) -> Position<'k> {
        let (k, place) = (self.k, [block, self.line_count]);
        match self.whole {
            Some(whole) => Position::in_phase(k, [whole, self.pass], place, thread_index, span),
            None => Position::new(k, self.pass, place, thread_index, span),
        }
    }

    pub fn access<'p, S: Space>(
        &mut self,
        position: &'p Position<'k>,
        view: &'p MemoryView,
    ) -> ThreadView<'k, 'p, S> {
        self.buffers.push(view.buffer);
        let is_callers = matches!(view.buffer, Buffer::Input | Buffer::Output);
        ThreadView::new(position, view, !is_callers || self.alignment >= 2 * view.primitive.bytes())
    }

    pub fn read(
        &mut self,
        position: &Position<'k>,
        view: &MemoryView,
        places: Line<'k, F>,
    ) -> Line<'k, F> {
        if view.buffer == Buffer::Nowhere {
            return places;
        }
        if view.buffer == Buffer::Shared {
            let images = ThreadView::on_chip(position, view);
            return map(places, |element| images.load(element));
        }
        let input =
            self.access::<Input>(position, view).streamed_if(self.pass.caching.streams_reads);
        map(places, |element| input.load(element))
    }

    pub fn apply(&mut self, position: &Position<'k>, op: &Op, line: Line<'k, F>) -> Line<'k, F> {
        match op {
            Op::Transform(direction) => self.transform(line, *direction),
            Op::Rader(direction, response) => {
                oriented(self.rader(oriented(line, *direction), response), *direction)
            }
            Op::Scale(scale) => map(line, |element| element.value.scaled(f64::from_bits(*scale))),
            Op::Conjugate => map(line, |element| element.value.conj()),
            Op::Screen(flag) => {
                self.buffers.push(*flag);
                let screened = screen(self.k, self.k.array(), &parts(&line));
                with_parts(line, &screened)
            }
            Op::Weigh(view) => {
                let factor = self.access::<ReadOnly>(position, view);
                map(line, |element| element.value * factor.load(element))
            }
            Op::Twiddle { other, n, direction } => {
                self.twiddle(position, line, other, *n, *direction)
            }
            Op::Fold { folding, mirror, frequency, n } => {
                self.fold(position, line, *folding, mirror, frequency, *n)
            }
            Op::Unpack => self.unpack(position, line),
            Op::Packed(ops) => match &**ops {
                [Op::Weigh(own), Op::Weigh(image)] if !self.pass.requirements.mirrors => {
                    self.weigh_packed(position, line, [own, image])
                }
                ops => self.map_packed(position, line, ops),
            },
            Op::Map(work) => {
                let (k, caching, buffers) = (self.k, self.pass.caching, &mut self.buffers);
                Evaluator { k, position, caching, buffers }.evaluate(work, line)
            }
            Op::Sum(Sum::Bands(bands)) => sum_bands(self.k, &mut self.group, &line, bands),
            Op::Loop { count, ops } => {
                self.group.repeats = true;
                let last =
                    self.k.rounds(self.k.constant(*count as u32), parts(&line), |_, carried| {
                        let line = with_parts(line.clone(), carried);
                        parts(&ops.iter().fold(line, |line, op| self.apply(position, op, line)))
                    });
                with_parts(line, &last)
            }
            Op::Sum(Sum::Sweep(_)) => unreachable!("a sweep is a loop around the work before it"),
        }
    }

    fn transform(&mut self, line: Line<'k, F>, direction: Direction) -> Line<'k, F> {
        let (line, goes_back) = (oriented(line, direction), self.goes_back);
        self.goes_back = !goes_back;
        self.stage = if goes_back { 0 } else { self.pass.design.radices.len() - 1 };
        oriented(if goes_back { self.group.back(line) } else { self.group.there(line) }, direction)
    }

    /// In the order of a generator's powers, the elements after the first are a convolution with
    /// the roots of unity. The first is added to each result, by way of their frequency 0.
    fn rader(&mut self, line: Line<'k, F>, response: &MemoryView) -> Line<'k, F> {
        let order = generator_powers(self.pass.requirements.len + 1);
        let (first, others) = self.group.gather(&line, &order);
        let (spectrum, position) = (self.group.there(others), self.position());
        let (total, response) =
            (first + spectrum[0].value, self.access::<ReadOnly>(&position, response));
        let mut product = map(spectrum, |element| element.value * response.load(element));
        product[0].value = (product[0].value + first)
            .where_else(self.group.thread_index.thread.equals(0), product[0].value);
        let others = self.group.back(product);
        self.group.scatter(total, others, &order)
    }

    /// A butterfly's elements are evenly spaced, so their twiddles are powers of one root.
    fn twiddle(
        &self,
        position: &Position<'k>,
        mut line: Line<'k, F>,
        other: &Linear,
        n: usize,
        direction: Direction,
    ) -> Line<'k, F> {
        let (len, radix) = (self.pass.requirements.len, self.pass.design.radices[self.stage]);
        let (roots, other) = (Roots::<F>::new(self.k, n, n - 1), position.value(other));
        for elements in line.chunks_mut(radix) {
            // Threads with no butterfly must still stay inside the tables.
            let first =
                (self.group.thread_index.thread + elements[0].offset as u32).min(len as u32 - 1);
            let twiddles = powers(roots.at(first * other), radix, |power| {
                roots.at(other * (power * len / radix) as u32)
            });
            for (element, twiddle) in elements.iter_mut().zip(twiddles) {
                element.value = element.value
                    * if direction == Direction::Forward { twiddle } else { twiddle.conj() };
            }
        }
        line
    }

    /// For each element, `-i` times the `n`th root of unity to the power of its frequency.
    fn turns(
        &self,
        position: &Position<'k>,
        line: &[LineElement<'k, F>],
        frequency: &Linear,
        n: usize,
    ) -> Vec<ComplexValue<'k, F>> {
        if position.range(frequency) == (0, 0) {
            let turn =
                |it: &LineElement<'k, F>| root(position.excess(frequency, it.offset) as usize, n);
            return line.iter().map(|it| it.value.constant(turn(it) * -Complex::I)).collect();
        }
        let first = Roots::<F>::new(self.k, n, position.range(frequency).1 as usize)
            .at(position.value(frequency));
        let turn = |element: &LineElement<'k, F>| match position.excess(frequency, element.offset) {
            0 => first,
            excess => first * first.constant(root(excess as usize, n)),
        };
        line.iter().map(|element| turn(element).times_minus_i()).collect()
    }

    fn fold(
        &mut self,
        position: &Position<'k>,
        line: Line<'k, F>,
        folding: Folding,
        mirror: &Port,
        frequency: &Linear,
        n: usize,
    ) -> Line<'k, F> {
        let images = self.read(position, &mirror.view, line.clone());
        let mut images = mirror
            .ops
            .iter()
            .fold(images, |images, op| self.apply(position, op, images))
            .into_iter();
        let turns = (folding != Folding::Extend).then(|| self.turns(position, &line, frequency, n));
        let mut turns = turns.into_iter().flatten();
        map(line, |&LineElement { offset, value, .. }| {
            let image = images.next().expect("each element has an image").value;
            let lowest = position.is(frequency, offset, 0);
            let highest = || {
                if n.is_multiple_of(2) {
                    position.is(frequency, offset, n / 2)
                } else {
                    lowest.with(false)
                }
            };
            match (folding, turns.next()) {
                (Folding::Pack, Some(turn)) => {
                    fold(real_where(lowest, value), real_where(lowest, image), turn.conj())
                }
                // The transform of the pairs repeats, so each end lacks an element that the other has.
                (_, Some(turn)) => {
                    fold(image.where_else(highest(), value), value.where_else(lowest, image), turn)
                        .scaled(0.5)
                }
                (_, None) => real_where(highest(), real_where(lowest, value)) + image.conj(),
            }
        })
    }

    fn unpack(&mut self, position: &Position<'k>, line: Line<'k, F>) -> Line<'k, F> {
        let (len, lowest) = (self.pass.requirements.len, line[0].value);
        let turns = self.turns(position, &line, &Linear::of(self.pass.along), 2 * len);
        let mut others = self.group.mirror_images(&line).into_iter().zip(turns);
        let mut line = map(line, |element| {
            let (image, turn) = others.next().expect("each element has an image");
            fold(element.value, image.value, turn).scaled(0.5)
        });
        line.push(self.highest(ComplexValue { re: lowest.re - lowest.im, im: lowest.real(0.0) }));
        line
    }

    /// The element that a line gains when it is unpacked.
    pub fn highest(&self, value: ComplexValue<'k, F>) -> LineElement<'k, F> {
        let is_first = self.group.thread_index.thread.equals(0);
        let exists = self
            .group
            .is_busy
            .filter(|_| self.group.exchanges())
            .map_or(is_first, |it| it & is_first);
        LineElement { offset: self.pass.requirements.len, exists, value }
    }

    /// An element and its image give two frequencies, whose results give them both anew.
    fn map_packed(
        &mut self,
        position: &Position<'k>,
        line: Line<'k, F>,
        ops: &[Op; 2],
    ) -> Line<'k, F> {
        let (pass, own_line) = (self.pass, self.group.thread_index.line);
        let mirror = pass.requirements.mirrors.then(|| position.mirrored(pass, own_line));
        self.group.mirror_line = mirror.as_ref().map(|it| it.1);
        let (frequency, mut pairs) = (Linear::of(self.pass.along), self.group.pair_up(&line));
        let turns = self.turns(position, &pairs[0], &frequency, 2 * self.pass.requirements.len);
        let [own, images] = &mut pairs;
        for ((own, image), &turn) in own.iter_mut().zip(images).zip(&turns) {
            (own.value, image.value) = fold_both([own.value, image.value], turn, 0.5);
        }
        let [own, images] = pairs;
        let mut own = self.apply(position, &ops[0], own);
        let mut images = self.apply(mirror.as_ref().map_or(position, |it| &it.0), &ops[1], images);
        for ((own, image), turn) in own.iter_mut().zip(&mut images).zip(turns) {
            let lowest = position.is(&frequency, own.offset, 0) & self.k.constant(mirror.is_none());
            let both = [own.value, image.value].map(|it| real_where(lowest, it));
            (own.value, image.value) = fold_both(both, turn.conj(), 1.0);
        }
        self.group.unpair(line, [own, images])
    }

    /// Unpacking, the product and packing are together one sum of an element and its image.
    fn weigh_packed(
        &mut self,
        position: &Position<'k>,
        line: Line<'k, F>,
        views: [&MemoryView; 2],
    ) -> Line<'k, F> {
        let frequency = Linear::of(self.pass.along);
        let turns = self.turns(position, &line, &frequency, 2 * self.pass.requirements.len);
        let mut others = self.group.mirror_images(&line).into_iter().zip(turns);
        let responses = views.map(|view| self.access::<ReadOnly>(position, view));
        map(line, |element| {
            let (image, turn) = others.next().expect("each element has an image");
            let lowest = position.is(&frequency, element.offset, 0);
            let [own, opposite] =
                responses.each_ref().map(|response| real_where(lowest, response.load(element)));
            let (sum, difference) = (own + opposite.conj(), own - opposite.conj());
            let crossed = image.value.conj() * (difference * turn.im).times_minus_i();
            element.value.times_add(difference.scale_add(turn.re, sum), crossed)
        })
    }
}
