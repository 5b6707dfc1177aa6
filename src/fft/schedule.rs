//! Turns a layout into cuFFT calls and elementwise steps. Pure.
//!
//! cuFFT takes up to three nested axes and one batch axis. Axes are handled in groups that fit. A
//! group that does not is gathered into scratch memory, transformed there and scattered back, which
//! is far cheaper than a call for each row.

use super::layout::{Layout, Side};
use super::{Direction, Factor};
use crate::error::{Result, error};
use crate::kernels::{Dim, Dims, Multiply};

/// A call is repeated over further batch axes only this often, or else if it is this large.
const FEW_CALLS: usize = 4;
const LARGE_CALL: usize = 1 << 18;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    Input,
    Output,
    Scratch,
}

/// One array in cuFFT's terms.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Embedding {
    pub complex: bool,
    pub embed: Vec<usize>,
    pub stride: usize,
    pub distance: usize,
}

/// The arguments of one cuFFT plan.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Call {
    pub lengths: Vec<usize>,
    pub batch: usize,
    pub input: Embedding,
    pub output: Embedding,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum When {
    Before,
    After,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Action {
    /// The call, at each offset of `repeats`.
    Transform {
        call: Call,
        repeats: Dims,
    },
    Multiply {
        work: Multiply,
        factor: Option<When>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Step {
    pub from: Place,
    pub to: Place,
    pub action: Action,
}

/// Elementwise work around a transform.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Extras {
    pub before: Option<Factor>,
    pub after: Option<Factor>,
    pub scale: f64,
}

impl Extras {
    pub const NONE: Self = Self { before: None, after: None, scale: 1.0 };
}

#[derive(Debug, Default)]
pub(super) struct Schedule {
    pub steps: Vec<Step>,
    /// In complex elements.
    pub scratch_len: usize,
}

#[derive(Clone)]
struct View<'a> {
    place: Place,
    side: &'a Side,
    strides: Vec<usize>,
}

impl<'a> View<'a> {
    fn of(place: Place, side: &'a Side) -> Self {
        Self { place, side, strides: side.strides.clone() }
    }

    fn embedding(&self, group: &[usize], distance: usize) -> Option<Embedding> {
        let stride = |axis: usize| if self.side.shape[axis] == 1 { 1 } else { self.strides[axis] };
        let mut embed = vec![self.side.shape[group[0]]];
        for pair in group.windows(2) {
            let (outer, inner) = (stride(pair[0]), stride(pair[1]));
            let nested = inner > 0
                && outer.is_multiple_of(inner)
                && outer / inner >= self.side.shape[pair[1]];
            embed.push(nested.then(|| outer / inner)?);
        }
        let stride = stride(*group.last()?);
        (stride > 0 && distance > 0).then_some(Embedding {
            complex: self.side.complex,
            embed,
            stride,
            distance,
        })
    }
}

struct Planner<'a> {
    layout: &'a Layout,
    schedule: Schedule,
}

impl Schedule {
    pub fn new(layout: &Layout, direction: Direction, extras: Extras) -> Self {
        let mut planner = Planner { layout, schedule: Self::default() };
        if !layout.is_empty() {
            planner.plan(direction, extras);
        }
        planner.schedule
    }

    /// Callbacks need one cuFFT call to do it all, so that they see each element at its own offset.
    pub fn check_one_call(layout: &Layout, direction: Direction) -> Result<()> {
        match &Self::new(layout, direction, Extras::NONE).steps[..] {
            [Step { action: Action::Transform { repeats, .. }, .. }]
                if repeats.0.is_empty() && !layout.format.is_half() =>
            {
                Ok(())
            }
            _ => Err(error!(
                Unsupported,
                "a callback needs an f32 or f64 transform that is one cuFFT call: up to three nested \
                 axes and one batch stride"
            )),
        }
    }
}

impl<'a> Planner<'a> {
    fn plan(&mut self, direction: Direction, extras: Extras) {
        let layout = self.layout;
        let (input, output) = layout.sides(direction);
        let (mut input, output) = (View::of(Place::Input, input), View::of(Place::Output, output));
        if let Some(factor) = extras.before {
            // A real inverse may destroy its input, and its output could not hold the product.
            let product = if layout.is_real() { input.clone() } else { output.clone() };
            self.multiply(&input, &product, Some((When::Before, factor)), 1.0);
            input = product;
        }

        let halved = layout.halved_axis();
        let mut rest: Vec<_> = layout
            .axes
            .iter()
            .copied()
            .filter(|&axis| Some(axis) != halved && layout.signal.shape[axis] > 1)
            .collect();
        rest.sort_by_key(|&axis| std::cmp::Reverse(layout.spectrum.strides[axis]));
        rest.extend(halved);
        let first = (!rest.is_empty()).then(|| self.take_group(&mut rest, &input, &output));
        // The other groups work in place on whichever array is complex and writable.
        let real_goes_last = layout.is_real() && direction == Direction::Inverse;
        let home = if real_goes_last { &input } else { &output };
        let mut passes: Vec<_> = first.into_iter().map(|group| (group, &input, &output)).collect();
        while !rest.is_empty() {
            passes.push((self.take_group(&mut rest, home, home), home, home));
        }
        if real_goes_last {
            passes.reverse();
        }

        let after = extras.after.map(|factor| (When::After, factor));
        let mut result = input.clone();
        for (index, (group, from, to)) in passes.iter().enumerate() {
            result = self.pass(group, from, to);
            if result.place != to.place && index + 1 < passes.len() {
                self.multiply(&result, to, None, 1.0);
            }
        }
        if result.place != Place::Output || after.is_some() || extras.scale != 1.0 {
            self.multiply(&result, &output, after, extras.scale);
        }
    }

    /// Takes the most axes from the end of `rest` that cuFFT can do directly, or else up to three.
    fn take_group(&self, rest: &mut Vec<usize>, from: &View, to: &View) -> Vec<usize> {
        // A halved axis of length 1 has no stride for others to nest around.
        let most = if rest.last().is_some_and(|&axis| self.layout.signal.shape[axis] == 1) {
            1
        } else {
            rest.len().min(3)
        };
        let size = (1..=most)
            .rev()
            .find(|size| self.direct(&rest[rest.len() - size..], from, to).is_some());
        rest.split_off(rest.len() - size.unwrap_or(most))
    }

    /// Transforms `group` and returns where the result is: `to`, or the scratch memory.
    fn pass(&mut self, group: &[usize], from: &View<'a>, to: &View<'a>) -> View<'a> {
        if let Some(action) = self.direct(group, from, to) {
            self.schedule.steps.push(Step { from: from.place, to: to.place, action });
            return to.clone();
        }
        let shape = &self.layout.spectrum.shape;
        let order =
            (0..shape.len()).filter(|axis| !group.contains(axis)).chain(group.iter().copied());
        let (mut strides, mut len) = (vec![0; shape.len()], 1);
        for axis in order.rev() {
            (strides[axis], len) = (len, len * shape[axis]);
        }
        self.schedule.scratch_len = len;
        // A real array lies in the same memory as its spectrum, in padded rows.
        let packed = |side: &'a Side| {
            let padded = |(axis, stride): (usize, &usize)| {
                if side.complex || Some(&axis) == group.last() { *stride } else { 2 * stride }
            };
            View {
                place: Place::Scratch,
                side,
                strides: strides.iter().enumerate().map(padded).collect(),
            }
        };
        let (gathered, transformed) = (packed(from.side), packed(to.side));
        self.multiply(from, &gathered, None, 1.0);
        let action =
            self.direct(group, &gathered, &transformed).expect("cuFFT can express a packed layout");
        self.schedule.steps.push(Step { from: Place::Scratch, to: Place::Scratch, action });
        transformed
    }

    fn direct(&self, group: &[usize], from: &View, to: &View) -> Option<Action> {
        let shape = if from.side.complex { &to.side.shape } else { &from.side.shape };
        let others = (0..shape.len()).filter(|axis| !group.contains(axis));
        let dim = |axis: usize| Dim {
            len: shape[axis],
            from: from.strides[axis],
            to: to.strides[axis],
            extra: 0,
        };
        let mut repeats = others.map(dim).collect::<Dims>().simplified();
        let longest = (0..repeats.0.len()).max_by_key(|&index| repeats.0[index].len);
        let span = |view: &View| {
            group
                .iter()
                .map(|&axis| (view.side.shape[axis] - 1) * view.strides[axis])
                .sum::<usize>()
                + 1
        };
        let mut batch = longest.map_or_else(
            || Dim { len: 1, from: span(from), to: span(to), extra: 0 },
            |index| repeats.0.remove(index),
        );

        if let Some(real) = [from, to].into_iter().find(|view| !view.side.complex) {
            let complex = if from.side.complex { from } else { to };
            let row = *group.last()?;
            let unit_rows = shape[row] == 1 || real.strides[row] == 1;
            let real_stride = |dim: &Dim| if from.side.complex { dim.to } else { dim.from };
            // Every call's real pointer needs a complex number's alignment.
            if repeats.0.iter().any(|dim| real_stride(dim) % 2 == 1)
                || (self.layout.format.is_half() && !unit_rows)
            {
                return None;
            }
            let padded = self.layout.padded || real.place == Place::Scratch;
            // Given room, cuFFT takes an odd row for a padded one, and writes an element past its end.
            if shape[row] % 2 == 1 && !padded && !real.side.is_dense() {
                return None;
            }
            if padded {
                let shares_rows = |axis: usize| {
                    axis == row
                        || shape[axis] == 1
                        || real.strides[axis] == 2 * complex.strides[axis]
                };
                if !(real.strides[row] == 1
                    && complex.strides[row] == 1
                    && (0..shape.len()).all(shares_rows))
                {
                    return None;
                }
                if batch.len == 1 {
                    *(if from.side.complex { &mut batch.to } else { &mut batch.from }) =
                        2 * span(complex);
                }
            }
        }
        let lengths: Vec<_> = group.iter().map(|&axis| shape[axis]).collect();
        if repeats.count() > FEW_CALLS && batch.len * lengths.iter().product::<usize>() < LARGE_CALL
        {
            return None;
        }
        let call = Call {
            lengths,
            batch: batch.len,
            input: from.embedding(group, batch.from)?,
            output: to.embedding(group, batch.to)?,
        };
        Some(Action::Transform { call, repeats })
    }

    fn multiply(&mut self, from: &View, to: &View, factor: Option<(When, Factor)>, scale: f64) {
        let factor_strides = factor.map(|_| self.layout.factor_strides());
        let work = Multiply {
            dims: to.side.walk(&from.strides, &to.strides, factor_strides.as_deref()),
            complex: to.side.complex,
            factor_parts: factor.map_or(0, |(_, factor)| factor.parts()),
            scale,
            conjugate: false,
        };
        let action = Action::Multiply { work, factor: factor.map(|(when, _)| when) };
        self.schedule.steps.push(Step { from: from.place, to: to.place, action });
    }
}

#[cfg(test)]
mod tests {
    use super::super::layout::Request;
    use super::*;

    /// How many cuFFT calls and how many kernels a complex forward transform takes.
    fn cost(shape: &[usize], axes: &[usize]) -> (usize, usize) {
        let (format, axes) = (crate::kernels::Format::F32, Some(axes.into()));
        let request = Request {
            format,
            real: false,
            shape: shape.into(),
            axes,
            signal_strides: None,
            spectrum_strides: None,
            padded: false,
        };
        let steps =
            Schedule::new(&Layout::new(&request).unwrap(), Direction::Forward, Extras::NONE).steps;
        steps.iter().fold((0, 0), |(calls, kernels), step| match &step.action {
            Action::Transform { repeats, .. } => (calls + repeats.count(), kernels),
            Action::Multiply { .. } => (calls, kernels + 1),
        })
    }

    #[test]
    fn strides_serve_where_they_can_and_rows_never_get_a_call_each() {
        assert_eq!(cost(&[8, 9, 10, 11], &[2, 3]), (1, 0));
        assert_eq!(cost(&[64, 1024, 1024], &[0]), (1, 0));
        assert_eq!(cost(&[8, 9, 10], &[0, 2]), (1, 0));
        assert_eq!(cost(&[8, 9, 10, 11], &[0, 1, 2, 3]), (2, 0));
        assert_eq!(cost(&[64, 1024, 1024], &[1]), (64, 0));
        assert_eq!(cost(&[1000, 8, 1000], &[1]), (1, 2));
    }
}
