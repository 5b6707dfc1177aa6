//! Turns a layout into cuFFT calls and element-wise steps.
//!
//! cuFFT takes up to three nested axes and one batch axis. Axes are handled in groups that fit. A
//! group that does not is gathered into scratch memory, transformed there and scattered back, which
//! is far cheaper than a call for each row.

use super::array::Array;
use super::buffer::Buffer;
use super::cufft_call::{CufftCall, Embedding};
use super::layout::Layout;
use super::step::{Action, RecipeStep};
use super::transform::Weight;
use crate::engine::kernels::Multiply;
use crate::engine::lengths::prime_factors;
use crate::engine::options::Direction;
use crate::shape::{Dim, Dims};

/// A call is repeated over further batch axes only this often, or else if it is this large.
const FEW_CALLS: usize = 4;
const LARGE_CALL: usize = 1 << 18;

/// cuFFT's real transforms go to the wrong places when their strides reach over 2^32 elements.
/// This leaves a margin, for offsets that are signed or counted in scalars.
const WIDEST_STRIDED_REAL: usize = 1 << 31;
/// With a prime factor above 127 it refuses a large array, and counts the gap after the last row.
const WIDEST_WITH_LARGE_PRIMES: usize = 1 << 30;

const SCRATCH: Buffer = Buffer::Scratch(0);

#[derive(Debug, Default)]
pub(super) struct Schedule {
    pub steps: Vec<RecipeStep>,
    pub scratch_bytes: usize,
}

/// An array's elements in some buffer, perhaps with other strides.
#[derive(Clone)]
pub(super) struct StridedArray<'a> {
    pub buffer: Buffer,
    pub array: &'a Array,
    pub strides: Vec<usize>,
}

/// The step that weighs the elements of a box at the start of two arrays. If only one of them is
/// complex, it takes the real parts.
pub(super) fn multiply(
    from: &StridedArray,
    to: &StridedArray,
    shape: &[usize],
    weight: &Weight,
) -> RecipeStep {
    let complex = from.array.complex && to.array.complex;
    let stride = |view: &StridedArray, axis: usize| {
        view.strides[axis] << u8::from(view.array.complex && !complex)
    };
    let factor_strides = weight.response.as_ref().map(Array::broadcast_strides);
    let dim = |axis: usize| Dim {
        factor: factor_strides.as_ref().map_or(0, |strides| strides[axis]),
        ..Dim::new(shape[axis], stride(from, axis), stride(to, axis))
    };
    let work = Multiply {
        format: to.array.format,
        dims: (0..shape.len())
            .filter(|&axis| shape[axis] > 1)
            .map(dim)
            .collect::<Dims>()
            .simplified(),
        complex,
        has_factor: weight.response.is_some(),
        scale: weight.scale,
        conjugate: false,
    };
    let factor = weight.response.as_ref().map(|_| Buffer::Response);
    RecipeStep {
        action: Action::Multiply(work),
        buffers: [to.buffer, from.buffer].into_iter().chain(factor).collect(),
    }
}

impl<'a> StridedArray<'a> {
    pub fn of(buffer: Buffer, array: &'a Array) -> Self {
        Self { buffer, array, strides: array.strides.clone() }
    }

    /// The elements from the first that `axes` reach to the last.
    fn span(&self, axes: &[usize]) -> usize {
        axes.iter().map(|&axis| (self.array.shape[axis] - 1) * self.strides[axis]).sum::<usize>()
            + 1
    }

    fn embedding(&self, group: &[usize], distance: usize) -> Option<Embedding> {
        let stride = |axis: usize| if self.array.shape[axis] == 1 { 1 } else { self.strides[axis] };
        let mut embed = vec![self.array.shape[group[0]]];
        for pair in group.windows(2) {
            let (outer, inner) = (stride(pair[0]), stride(pair[1]));
            let nested = inner > 0
                && outer.is_multiple_of(inner)
                && outer / inner >= self.array.shape[pair[1]];
            embed.push(nested.then(|| outer / inner)?);
        }
        let stride = stride(*group.last()?);
        (stride > 0 && distance > 0).then_some(Embedding {
            complex: self.array.complex,
            embed,
            stride,
            distance,
        })
    }
}

struct Scheduler<'a> {
    layout: &'a Layout,
    direction: Direction,
    schedule: Schedule,
}

impl Schedule {
    /// The layout is not empty or resized.
    pub fn new(
        layout: &Layout,
        direction: Direction,
        buffers: [Buffer; 2],
        after: &Weight,
    ) -> Self {
        let mut planner = Scheduler { layout, direction, schedule: Self::default() };
        planner.plan(buffers, after);
        planner.schedule
    }
}

impl<'a> Scheduler<'a> {
    fn plan(&mut self, [from, to]: [Buffer; 2], after: &Weight) {
        let layout = self.layout;
        let [input, output] = layout.arrays(self.direction);
        let (input, output) = (StridedArray::of(from, input), StridedArray::of(to, output));

        let halved = layout.halved_axis();
        let is_complex = |&axis: &usize| Some(axis) != halved && layout.shape[axis] > 1;
        let mut rest: Vec<_> = layout.axes.iter().copied().filter(is_complex).collect();
        rest.sort_by_key(|&axis| std::cmp::Reverse(layout.spectrum.strides[axis]));
        rest.extend(halved);
        let first = (!rest.is_empty()).then(|| self.take_group(&mut rest, &input, &output));
        // The other groups work in place on whichever array is complex and writable.
        let real_goes_last = layout.is_real() && self.direction == Direction::Inverse;
        let in_place = if real_goes_last { &input } else { &output };
        let mut passes: Vec<_> = first.into_iter().map(|group| (group, &input, &output)).collect();
        while !rest.is_empty() {
            passes.push((self.take_group(&mut rest, in_place, in_place), in_place, in_place));
        }
        if real_goes_last {
            passes.reverse();
        }

        let (mut result, mut has_arrived) = (input.clone(), input.buffer == to);
        for (index, (group, from, to)) in passes.iter().enumerate() {
            result = self.pass(group, from, to);
            has_arrived = result.buffer == to.buffer;
            if !has_arrived && index + 1 < passes.len() {
                self.multiply(&result, to, &Weight::default());
            }
        }
        if !has_arrived || !after.is_one() {
            self.multiply(&result, &output, after);
        }
    }

    /// Takes the most axes from the end of `rest` that cuFFT can do directly, or else up to three.
    fn take_group(
        &self,
        rest: &mut Vec<usize>,
        from: &StridedArray,
        to: &StridedArray,
    ) -> Vec<usize> {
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
    fn pass(
        &mut self,
        group: &[usize],
        from: &StridedArray<'a>,
        to: &StridedArray<'a>,
    ) -> StridedArray<'a> {
        if let Some(action) = self.direct(group, from, to) {
            self.schedule.steps.push(RecipeStep { action, buffers: vec![to.buffer, from.buffer] });
            return to.clone();
        }
        let shape = &self.layout.spectrum.shape;
        let order =
            (0..shape.len()).filter(|axis| !group.contains(axis)).chain(group.iter().copied());
        let (mut strides, mut len) = (vec![0; shape.len()], 1);
        for axis in order.rev() {
            (strides[axis], len) = (len, len * shape[axis]);
        }
        self.schedule.scratch_bytes = len * self.layout.format.bytes(true);
        // A real array lies in the same memory as its spectrum, in padded rows.
        let packed = |array: &'a Array| {
            let padded = |(axis, stride): (usize, &usize)| {
                if array.complex || Some(&axis) == group.last() { *stride } else { 2 * stride }
            };
            StridedArray {
                buffer: SCRATCH,
                array,
                strides: strides.iter().enumerate().map(padded).collect(),
            }
        };
        let (gathered, transformed) = (packed(from.array), packed(to.array));
        self.multiply(from, &gathered, &Weight::default());
        let action =
            self.direct(group, &gathered, &transformed).expect("cuFFT can express a packed layout");
        self.schedule.steps.push(RecipeStep { action, buffers: vec![SCRATCH; 2] });
        transformed
    }

    fn direct(&self, group: &[usize], from: &StridedArray, to: &StridedArray) -> Option<Action> {
        let shape = if from.array.complex { &to.array.shape } else { &from.array.shape };
        let others = (0..shape.len()).filter(|axis| !group.contains(axis));
        let dim = |axis: usize| Dim::new(shape[axis], from.strides[axis], to.strides[axis]);
        let mut repeats = others.map(dim).collect::<Dims>().simplified();
        let longest = (0..repeats.0.len()).max_by_key(|&index| repeats.0[index].len);
        let mut batch = longest.map_or_else(
            || Dim::new(1, from.span(group), to.span(group)),
            |index| repeats.0.remove(index),
        );

        let lengths: Vec<_> = group.iter().map(|&axis| shape[axis]).collect();
        let widest = match lengths.iter().any(|&len| prime_factors(len, 127).1 > 1) {
            true => WIDEST_WITH_LARGE_PRIMES,
            false if from.array.complex && to.array.complex => usize::MAX,
            false => WIDEST_STRIDED_REAL,
        };
        let is_too_wide = |(view, distance): (&StridedArray, usize)| {
            let reach = (batch.len - 1) * distance + view.span(group);
            reach > widest && !self.is_packed(view, group, batch.len, reach)
        };
        if [(from, batch.from), (to, batch.to)].into_iter().any(is_too_wide) {
            return None;
        }

        if let Some(real) = [from, to].into_iter().find(|view| !view.array.complex) {
            let complex = if from.array.complex { from } else { to };
            let row = *group.last()?;
            let unit_rows = shape[row] == 1 || real.strides[row] == 1;
            let real_stride = |dim: &Dim| if from.array.complex { dim.to } else { dim.from };
            // Every call's real pointer needs a complex number's alignment.
            if repeats.0.iter().any(|dim| real_stride(dim) % 2 == 1)
                || (self.layout.format.is_half() && !unit_rows)
            {
                return None;
            }
            let padded = self.layout.padded || real.buffer == SCRATCH;
            // Given room, cuFFT takes an odd row for a padded one, and writes an element past its end.
            if shape[row] % 2 == 1 && !padded && !real.array.is_dense() {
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
                    *(if from.array.complex { &mut batch.to } else { &mut batch.from }) =
                        2 * complex.span(group);
                }
            }
        }
        if repeats.count() > FEW_CALLS && batch.len * lengths.iter().product::<usize>() < LARGE_CALL
        {
            return None;
        }
        let call = CufftCall {
            format: self.layout.format,
            lengths,
            batch: batch.len,
            input: from.embedding(group, batch.from)?,
            output: to.embedding(group, batch.to)?,
            callbacks: Vec::new(),
        };
        Some(Action::Cufft { call, direction: self.direction, repeats })
    }

    /// Whether the rows lie back to back, perhaps padded, so that gathering would change nothing.
    fn is_packed(&self, view: &StridedArray, group: &[usize], batch: usize, reach: usize) -> bool {
        let (shape, row) = (&view.array.shape, group[group.len() - 1]);
        let is_padded = !view.array.complex && (self.layout.padded || view.buffer == SCRATCH);
        let rows: usize = group[..group.len() - 1].iter().map(|&axis| shape[axis]).product();
        (shape[row] == 1 || view.strides[row] == 1)
            && reach <= batch * rows * (shape[row] + 2 * usize::from(is_padded))
    }

    fn multiply(&mut self, from: &StridedArray, to: &StridedArray, weight: &Weight) {
        self.schedule.steps.push(multiply(from, to, &to.array.shape, weight));
    }
}

#[cfg(test)]
mod tests {
    use super::super::layout::Request;
    use super::*;
    use crate::shape::Format;

    /// How many cuFFT calls and how many kernels a forward transform takes.
    fn cost_of(request: Request) -> (usize, usize) {
        let (layout, one) = (Layout::new(&request).unwrap(), Weight::default());
        let schedule =
            Schedule::new(&layout, Direction::Forward, [Buffer::Input, Buffer::Output], &one);
        schedule.steps.iter().fold((0, 0), |(calls, kernels), step| match &step.action {
            Action::Cufft { repeats, .. } => (calls + repeats.count(), kernels),
            _ => (calls, kernels + 1),
        })
    }

    fn request(real: bool, shape: &[usize], axes: &[usize]) -> Request {
        Request { axes: Some(axes.into()), ..Request::new(Format::F32, real, shape) }
    }

    #[test]
    fn strides_serve_where_they_can_and_rows_never_get_a_call_each() {
        let cost = |shape, axes| cost_of(request(false, shape, axes));
        assert_eq!(cost(&[8, 9, 10, 11], &[2, 3]), (1, 0));
        assert_eq!(cost(&[64, 1024, 1024], &[0]), (1, 0));
        assert_eq!(cost(&[8, 9, 10], &[0, 2]), (1, 0));
        assert_eq!(cost(&[8, 9, 10, 11], &[0, 1, 2, 3]), (2, 0));
        assert_eq!(cost(&[64, 1024, 1024], &[1]), (64, 0));
        assert_eq!(cost(&[1000, 8, 1000], &[1]), (1, 2));
    }

    #[test]
    fn wide_arrays_that_cufft_cannot_take_are_gathered_unless_their_rows_are_packed() {
        let (rows, columns) = (request(true, &[2, 1009], &[1]), request(true, &[1024, 4], &[0]));
        for wide in [
            Request { spectrum_strides: Some(vec![4_299_161_600, 1]), ..rows.clone() },
            Request { signal_strides: Some(vec![4_202_504, 1]), ..columns },
            request(true, &[1024, 4_202_504], &[0]),
            Request { signal_strides: Some(vec![1 << 30, 1]), ..request(false, &[2, 1009], &[1]) },
        ] {
            assert_eq!(cost_of(wide), (1, 2));
        }
        for narrow_or_packed in [
            Request { spectrum_strides: Some(vec![1 << 29, 1]), ..rows },
            request(true, &[4_202_504, 1024], &[1]),
            Request { padded: true, ..request(true, &[3, 1 << 16, 1 << 16], &[1, 2]) },
        ] {
            assert_eq!(cost_of(narrow_or_packed), (1, 0));
        }
    }
}
