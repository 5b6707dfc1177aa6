//! Runs of operations that the scheduler fuses, and the programs that are made of them.

use super::builder::Builder;
use super::tracing::MOST_VARIABLES;
use crate::support::reference::programs::*;

/// What a program mostly has.
#[derive(Clone, Copy, PartialEq)]
pub enum Theme {
    Views,
    Transforms,
    Reductions,
    Loops,
    LongAxes,
    LongSpectra,
    Everything,
    /// Many steps on few elements, with values that are needed again much later.
    Sprawl,
    /// Transforms of rows, whose results are combined across a short axis.
    Layers,
}

#[derive(Clone, Copy)]
enum Motif {
    Work,
    Rearrange,
    Extend,
    Single,
    Filters,
    Inherit,
    Correlate,
    Spectral,
    Reduce,
    Centre,
    Convolve,
    Repeat,
    Rejoin,
    Combine,
}

/// Smooth ones, odd ones, primes for Rader's way, and some with a large factor for Bluestein's.
const LENGTHS: [usize; 26] = [
    1, 2, 3, 4, 4, 6, 8, 8, 9, 12, 15, 16, 16, 17, 18, 20, 24, 32, 32, 37, 45, 64, 94, 107, 128,
    200,
];
/// The first few are too long for the chip only across rows.
const LONG_LENGTHS: [usize; 9] = [2048, 4096, 6000, 8192, 10_007, 16_384, 19_683, 32_768, 40_000];
/// Beyond this, a loop has run away.
const HIGHEST_PEAK: f64 = 1e7;

impl Builder {
    fn first_shape(&mut self, theme: Theme) -> Vec<usize> {
        let mut shape = match theme {
            Theme::LongAxes => vec![self.pick(&LONG_LENGTHS)],
            Theme::LongSpectra => vec![self.pick(&[6000, 16_384, 19_683, 20_000, 32_768])],
            Theme::Views | Theme::Everything if self.one_in(20) => return Vec::new(),
            _ => vec![self.pick(&LENGTHS)],
        };
        for _ in 0..self.pick(&[0, 1, 1, 1, 2, 2, 3]) {
            let len = match theme {
                _ if self.one_in(50) => 0,
                Theme::LongAxes | Theme::LongSpectra => self.rng.usize(1..4),
                Theme::Reductions if self.rng.bool() => self.pick(&[18, 20, 34, 36]),
                _ => self.pick(&LENGTHS[..18]),
            };
            if 2 * len * shape.iter().map(|&len| len.max(1)).product::<usize>()
                <= self.most_elements
            {
                shape.insert(if self.one_in(3) { shape.len() } else { 0 }, len);
            }
        }
        shape
    }

    fn some_work(&mut self, id: ValueId) -> ValueId {
        (0..self.pick(&[0, 1, 1, 2])).fold(id, |id, _| self.element_wise(id))
    }

    /// Transforms there and back along the same axes, with work between them. It mostly keeps the shape.
    fn filter(&mut self, mut id: ValueId, axes: &[usize]) -> ValueId {
        if axes.iter().any(|&axis| axis >= self.shape(id).len()) {
            return id;
        }
        let (shape, lengths) = (self.shape(id), self.lengths(id, axes));
        let is_real = if self.is_complex(id) { self.one_in(5) } else { !self.one_in(4) };
        let kind = if is_real { Transform::Real } else { Transform::Complex };
        let starts_inverse = if is_real { self.is_complex(id) } else { self.one_in(4) };
        id = self.transform_to(id, (kind, starts_inverse), axes, &lengths);
        id = self.some_work(id);
        let is_inverse = !starts_inverse ^ (!is_real && self.one_in(8));
        id = self.transform_to(id, (kind, is_inverse), axes, &lengths);
        for &axis in axes {
            if self.shape(id)[axis] > shape[axis] {
                id = self.push(Op::Slice { axis, start: 0, end: shape[axis] }, &[id]);
            }
        }
        id
    }

    /// A real filter whose inverse has to find its length.
    fn inheriting_filter(&mut self, id: ValueId) -> ValueId {
        let (axes, id) = (self.axes(id), self.of_kind(id, false));
        let (lengths, norm) = (self.lengths(id, &axes), None);
        let transform = |is_inverse: bool| {
            let (axes, lengths, says_lengths) = (axes.clone(), lengths.clone(), !is_inverse);
            Op::Transform { kind: Transform::Real, is_inverse, axes, lengths, says_lengths, norm }
        };
        let spectrum = if axes.is_empty() { id } else { self.push(transform(false), &[id]) };
        if spectrum == id {
            return id;
        }
        let response = self.fresh_partner(&self.shape(spectrum));
        let product = self.push(Op::Binary(Binary::Mul), &[spectrum, response]);
        self.push(transform(true), &[product])
    }

    /// Work on the half spectra of two arrays along the longest axis, and some of its inverse.
    fn correlation(&mut self, id: ValueId) -> ValueId {
        let mut shape = self.shape(id);
        let Some(axis) = (0..shape.len()).max_by_key(|&axis| shape[axis]) else { return id };
        let len = shape[axis].max(1) << self.rng.u8(..2);
        shape.iter_mut().filter(|_| self.rng.bool()).for_each(|len| *len = (*len).min(1));
        shape[axis] = self.pick(&[len, len.div_ceil(3)]);
        let spectra = [id, self.input(&shape, false)].map(|signal| {
            let spectrum = self.transform_to(signal, (Transform::Real, false), &[axis], &[len]);
            if self.rng.bool() { self.element_wise(spectrum) } else { spectrum }
        });
        let mut id = self.push(Op::Binary(Binary::Mul), &spectra);
        id = self.some_work(id);
        let is_summed = axis == 1 && self.one_in(3);
        if is_summed {
            // So many terms are not element-wise work.
            let copies = Op::Pad {
                axes: vec![0],
                before: self.pick(&[0, 17]),
                after: 0,
                border: Border::Zero,
            };
            id = self.push(copies, &[id]);
            id = self.push(Op::Reduce(Reducer::Sum, vec![0]), &[id]);
        }
        let axis = axis - usize::from(is_summed);
        id = self.transform_to(id, (Transform::Real, true), &[axis], &[len]);
        let (start, end) = (self.pick(&[0, 0, len / 7]), self.pick(&[len, len / 2, len - len / 5]));
        self.push(Op::Slice { axis, start, end }, &[id])
    }

    fn filters(&mut self, id: ValueId) -> ValueId {
        let axes = self.axes(id);
        (0..self.pick(&[1, 1, 2, 3])).fold(id, |id, _| {
            let id = self.some_work(id);
            self.filter(id, &axes)
        })
    }

    /// A reduction along a transform's axis or across it, perhaps after a view.
    fn reduced_transform(&mut self, id: ValueId) -> ValueId {
        let mut id = if self.one_in(3) { self.filters(id) } else { self.transform(id) };
        id = self.some_work(id);
        match self.rng.u8(..5) {
            0 if !self.shape(id).is_empty() => id = self.reshape(id, 0),
            1 => id = self.rearrangement(id),
            _ => {}
        }
        let axes = self.axes(id);
        let first = self.reduction(id, &axes);
        if !self.one_in(3) {
            return first;
        }
        let other = self.element_wise(id);
        let second = self.reduction(other, &axes);
        self.push(Op::Binary(Binary::Add), &[first, second])
    }

    /// Makes a few layers of an array, transforms those, and combines them. It mostly keeps the shape.
    fn combined_layers(&mut self, mut id: ValueId) -> ValueId {
        let (mut shape, layers) = (self.shape(id), self.pick(&[2, 2, 3, 4, 7]));
        let count = layers * shape.iter().product::<usize>();
        if !(1..5).contains(&shape.len()) || !(1..=self.most_elements).contains(&count) {
            return id;
        }
        let row = shape.len() - 1;
        let (axis, is_complex) = (self.rng.usize(..=row), self.rng.bool());
        shape.insert(axis, 1);
        id = self.push(Op::Reshape(shape.clone()), &[id]);
        shape[axis] = layers;
        let weights = self.input(&shape, is_complex);
        id = self.push(Op::Binary(Binary::Mul), &[weights, id]);
        let others = (0..=row).filter(|&it| it != axis && self.one_in(4));
        let axes = Vec::from_iter(others.chain([row + 1]));
        id = if self.one_in(4) { self.filter(id, &axes) } else { self.transform_along(id, &axes) };
        id = self.some_work(id);
        let mut rest = self.shape(id);
        rest.remove(axis);
        if self.one_in(3) {
            id = self.push(Op::Reduce(Reducer::Sum, vec![axis]), &[id]);
        } else {
            let taken = Vec::from_iter((0..self.rng.usize(1..5)).map(|_| {
                let start = self.rng.usize(..layers);
                let layer = self.push(Op::Slice { axis, start, end: start + 1 }, &[id]);
                self.push(Op::Reshape(rest.clone()), &[layer])
            }));
            id = taken[1..].iter().fold(taken[0], |all, &layer| {
                let op = self.pick(&[Binary::Add, Binary::Mul]);
                self.push(Op::Binary(op), &[all, layer])
            });
        }
        id = self.some_work(id);
        match self.rng.u8(..6) {
            0 => self.filter(id, &[row]),
            1 | 2 => self.transform_along(id, &[row]),
            3 => self.centred(id),
            _ => id,
        }
    }

    /// An array less a reduction of it.
    fn centred(&mut self, id: ValueId) -> ValueId {
        let (mut shape, axes) = (self.shape(id), self.axes(id));
        let reduced = self.reduction(id, &axes);
        axes.iter().for_each(|&axis| shape[axis] = 1);
        let reduced = self.push(Op::Reshape(shape), &[reduced]);
        self.push(Op::Binary(Binary::Sub), &[id, reduced])
    }

    /// Something of `id` that has the shape and the kind of `like`, or broadcasts to it.
    fn fitted(&mut self, mut id: ValueId, like: ValueId) -> ValueId {
        let (own, shape) = (self.shape(id), self.shape(like));
        if !shape.ends_with(&own) {
            let [has, needs] = [&own, &shape].map(|it| it.iter().product::<usize>());
            let border = if has == 0 { Border::Zero } else { Border::Wrap };
            let after = needs.saturating_sub(has);
            let most_elements = std::mem::replace(&mut self.most_elements, usize::MAX);
            id = self.push(Op::Reshape(vec![has]), &[id]);
            id = self.push(Op::Pad { axes: vec![0], before: 0, after, border }, &[id]);
            id = self.push(Op::Slice { axis: 0, start: 0, end: needs }, &[id]);
            id = self.push(Op::Reshape(shape), &[id]);
            self.most_elements = most_elements;
        }
        self.of_kind(id, self.is_complex(like))
    }

    fn next_state(
        &mut self,
        state: ValueId,
        states: &[ValueId],
        theme: Theme,
        depth: usize,
    ) -> ValueId {
        let from = if self.one_in(4) { self.pick(states) } else { state };
        let next = match self.rng.u8(..14) {
            4.. if theme == Theme::Layers => self.combined_layers(from),
            0 => self.pick(states),
            1 => self.any_value(),
            2 if depth < 2 => self.repeat(from, theme, depth + 1),
            3 => self.centred(from),
            4 => self.rearrangement(from),
            5 | 6 => self.motif(from, Theme::Everything, depth + 1),
            7 => from,
            _ => self.filters(from),
        };
        let next = self.some_work(next);
        self.fitted(next, state)
    }

    fn repeat(&mut self, id: ValueId, theme: Theme, depth: usize) -> ValueId {
        let (before, mut initial) = (self.clone(), vec![id]);
        for _ in 1..self.pick(&[1, 1, 1, 2, 2, MOST_VARIABLES]) {
            initial.push(if self.rng.bool() {
                self.any_value()
            } else {
                self.partner(&self.shape(id))
            });
        }
        let (outer, first) = (std::mem::take(&mut self.steps), self.host.values.len());
        let states = Vec::from_iter(first..first + initial.len());
        initial.iter().for_each(|&id| self.host.values.push(self.host.values[id].clone()));
        let next =
            Vec::from_iter(states.iter().map(|&it| self.next_state(it, &states, theme, depth)));
        let (body, count) =
            (std::mem::replace(&mut self.steps, outer), self.pick(&[0, 1, 2, 2, 3, 3, 4]));
        let step = Step::Repeat { count, initial, body, next };
        self.host.values.truncate(first);
        self.host.peak = 0.0;
        self.host.run(&step);
        self.steps.push(step);
        if self.host.peak > HIGHEST_PEAK {
            self.rng = std::mem::replace(self, before).rng;
            return id;
        }
        if self.one_in(4) { self.pick(&states) } else { first }
    }

    fn motif(&mut self, id: ValueId, theme: Theme, depth: usize) -> ValueId {
        use Motif::*;
        let choices: &[Motif] = match theme {
            Theme::Views => &[
                Work, Work, Rearrange, Rearrange, Rearrange, Extend, Extend, Extend, Extend, Reduce,
            ],
            Theme::Transforms => &[
                Work, Rearrange, Rearrange, Extend, Single, Single, Single, Filters, Filters,
                Filters, Inherit,
            ],
            Theme::Reductions => {
                &[Work, Rearrange, Spectral, Spectral, Spectral, Spectral, Reduce, Centre]
            }
            Theme::Sprawl => &[
                Work, Work, Work, Work, Rearrange, Extend, Single, Filters, Centre, Repeat, Rejoin,
                Rejoin, Rejoin,
            ],
            Theme::Loops => &[Work, Rearrange, Single, Repeat, Repeat, Repeat, Repeat],
            Theme::LongAxes => &[
                Work, Rearrange, Single, Single, Filters, Filters, Inherit, Spectral, Spectral,
                Convolve, Repeat,
            ],
            Theme::LongSpectra => &[Correlate],
            Theme::Layers => &[Combine, Combine, Combine, Repeat],
            Theme::Everything => &[
                Work, Work, Rearrange, Rearrange, Extend, Extend, Single, Filters, Inherit,
                Spectral, Reduce, Centre, Convolve, Convolve, Repeat,
            ],
        };
        match self.pick(choices) {
            Rearrange => self.rearrangement(id),
            Extend => self.extension(id),
            Single => self.transform(id),
            Filters => self.filters(id),
            Correlate => self.correlation(id),
            Inherit => self.inheriting_filter(id),
            Spectral => self.reduced_transform(id),
            Reduce => {
                let axes = self.axes(id);
                self.reduction(id, &axes)
            }
            Centre => self.centred(id),
            Combine => self.combined_layers(id),
            Rejoin => {
                let earlier = self.any_value();
                let fitted = self.fitted(id, earlier);
                self.push(Op::Binary(Binary::Add), &[fitted, earlier])
            }
            Convolve => self.convolution(id),
            Repeat if depth < 2 => self.repeat(id, theme, depth),
            Work | Repeat => self.element_wise(id),
        }
    }
}

pub fn program(seed: u64, theme: Theme) -> Program {
    let is_single = !seed.is_multiple_of(3);
    let most_elements = match theme {
        Theme::LongAxes => 82_000,
        Theme::LongSpectra => 200_000,
        Theme::Sprawl => 600,
        _ => 3000,
    };
    let mut builder = Builder::new(seed, is_single, most_elements);
    let (shape, is_complex) = (builder.first_shape(theme), builder.rng.bool());
    builder.most_elements *= if theme == Theme::Layers { 7 } else { 1 };
    let (mut last, mut wanted) = (builder.input(&shape, is_complex), Vec::new());
    let most_motifs = match theme {
        Theme::Sprawl => 30,
        Theme::Views => 9,
        Theme::Everything => 6,
        Theme::Transforms => 4,
        Theme::LongSpectra => 1,
        _ => 2,
    };
    for _ in 0..builder.rng.usize(1..=most_motifs) {
        if builder.one_in(6) {
            wanted.push(std::mem::replace(&mut last, builder.any_value()));
        }
        last = builder.motif(last, theme, 0);
    }
    match builder.rng.u8(..5) {
        0 => last = builder.rearrangement(last),
        // So that the first argument can be in place.
        1 => last = builder.fitted(last, 0),
        _ => {}
    }
    wanted.insert(0, last);
    wanted.extend((0..builder.pick(&[0, 0, 0, 1, 1, 3])).map(|_| builder.any_value()));
    builder.finish(seed, is_single, &wanted)
}
