//! The passes of a convolution, which goes through overlapping tiles.

use super::buffer::Buffer;
use super::convolve::Convolve;
use super::method::Method;
use super::tiles::Tiles;
use crate::engine::kernels::TileAxis;
use crate::engine::native::{
    AxisStep, AxisWork, CircularAxis, Label, Linear, MemoryView, Op, PREFETCHED_TIME, Packing,
    Planner, Port, Response,
};
use crate::engine::options::Direction;
use crate::error::Result;
use crate::shape::{Format, dense_strides, element_count};

/// A response above this size is read from memory for each tile, and not from the cache.
const CACHED_RESPONSE_BYTES: f64 = (16 << 20) as f64;

fn dense_port(buffer: Buffer, (format, complex): (Format, bool), shape: &[usize]) -> Port {
    Port::new(
        MemoryView::new(buffer, format, complex, dense_strides(shape).into_iter().enumerate()),
        shape,
    )
}

/// The passes of a convolution, and those that store its response.
pub(super) struct Passes {
    pub main: Planner,
    pub setup: Planner,
    pub stored_bytes: usize,
}

/// A circular convolution whose response is still to be found.
struct CircularAxes {
    /// In the order of the passes.
    circles: Vec<CircularAxis>,
    packing: Packing,
    /// The response's lengths on the other axes.
    batch: Vec<usize>,
}

impl CircularAxes {
    fn halved(&self) -> Option<Label> {
        (self.packing == Packing::Halved).then_some(self.circles[0].label)
    }

    /// The shape of a kernel that fills the circles.
    fn shape(&self) -> Vec<usize> {
        let mut shape = self.batch.clone();
        self.circles.iter().for_each(|circle| shape[circle.label] = circle.len);
        shape
    }
}

impl Passes {
    /// Adds the setup that transforms `kernel`, and returns its spectrum.
    fn response_of(
        &mut self,
        kernel: Port,
        format: Format,
        circles: &CircularAxes,
    ) -> Result<Port> {
        let (shape, halved) = (circles.shape(), circles.halved());
        let mut halved_shape = shape.clone();
        halved.into_iter().for_each(|label| halved_shape[label] = shape[label] / 2 + 1);
        let buffer = self.setup.arena.take(element_count(&halved_shape)? * format.bytes(true));
        let response = dense_port(buffer, (format, true), &halved_shape);
        let complex = (0..shape.len()).rev().filter(|&label| {
            let is_convolved = circles.circles.iter().any(|circle| circle.label == label);
            is_convolved && Some(label) != halved && shape[label] > 1
        });
        let real = halved.map(|label| AxisStep::Real { label, len: shape[label] });
        let complex = complex.map(|label| AxisStep::Complex { label, len: shape[label] });
        let mut steps = Vec::from_iter(real.into_iter().chain(complex));
        steps.extend(steps.is_empty().then_some(AxisStep::Copy));
        let between = Some(response.clone());
        self.setup.transform([kernel, response.clone()], &steps, Direction::Forward, between)?;
        Ok(response)
    }

    pub fn new(method: &Method, problem: &Convolve) -> Result<Self> {
        let element @ (format, complex) = (problem.arrays[0].format, problem.arrays[0].complex);
        let planner = || Planner::new(method.hardware, method.design_rank, format);
        let mut product = Self { main: planner(), setup: planner(), stored_bytes: 0 };
        let batch_axes = problem.batches[0].len();
        let circles_of = |planner: &mut Planner, tiles: &[Tiles]| {
            let circle = |(axis, &[input, _, output]): (usize, &Tiles)| CircularAxis {
                tiles: Some([input, output]),
                ..CircularAxis::whole(batch_axes + axis, input.tile)
            };
            let mut circles: Vec<_> = tiles.iter().enumerate().map(circle).collect();
            let mut packing = Packing::Complex;
            if !complex {
                circles.rotate_right(1);
                // Two tiles travel as one complex one, unless only half of that fits on chip.
                let len = circles[0].len;
                let is_better_halved = tiles.len() == 1
                    && planner.filters_on_chip(len / 2)
                    && !planner.filters_on_chip(len);
                circles[0].paired = circles[0].count() > 1 && !is_better_halved;
                packing = if circles[0].paired { Packing::Complex } else { Packing::Halved };
            }
            CircularAxes {
                circles,
                packing,
                batch: [&problem.batches[1][..], &vec![1; tiles.len()]].concat(),
            }
        };
        let tiles = problem.cheapest_tiles(|tiles| {
            let circles = circles_of(&mut product.main, tiles);
            convolution_cost(&mut product.main, &circles, (format, problem.is_clip()))
        });
        let circles = circles_of(&mut product.main, &tiles);

        let [mut signal, mut kernel, output] =
            [(0, Buffer::Input), (1, Buffer::Input), (2, Buffer::Output)].map(|(which, buffer)| {
                let lengths: Vec<_> = tiles.iter().map(|all| all[which].array).collect();
                dense_port(buffer, element, &[&problem.batches[which][..], &lengths].concat())
            });
        signal.ops.push(Op::Screen(Buffer::Flag));
        if problem.correlates {
            for label in (batch_axes..).take(tiles.len()) {
                kernel.substitute(
                    label,
                    Linear::of(label) * -1 + (kernel.len(label) as isize - 1),
                    &[],
                );
            }
            kernel.ops.extend(complex.then_some(Op::Conjugate));
        }
        let natural = product.response_of(kernel, format.computed(), &circles)?;
        let mut response = Response { natural, store_in: Some(Buffer::Response), stored: None };
        product.main.convolve(
            [signal, output],
            &circles.circles,
            circles.packing,
            &mut response,
        )?;

        // The setup ends by scaling the response, and putting it in the order that its pass reads.
        let (stored, stored_bytes) = response.stored.expect("one pass reads the response");
        let points: f64 = circles.circles.iter().map(|circle| circle.len as f64).product();
        response.natural.ops.push(Op::Scale(points.recip().to_bits()));
        product.setup.copy(response.natural, stored.moved_to(Buffer::Output))?;
        Ok(Self { stored_bytes, ..product })
    }
}

/// In passes over one signal. Each axis's passes see the array as the axes before it have tiled it. What a
/// clip's last tile wastes is left out.
fn convolution_cost(
    planner: &mut Planner,
    circles: &CircularAxes,
    (format, is_clip): (Format, bool),
) -> f64 {
    let (innermost, mut volume, mut cost) = (circles.batch.len() - 1, 1.0, 0.0);
    for (index, circle) in circles.circles.iter().enumerate() {
        let tiles = if circle.paired { circle.count().next_multiple_of(2) } else { circle.count() };
        let share =
            |[_, output]: [TileAxis; 2]| (output.array as f64 / output.step as f64).max(1.0);
        let tiles = circle.tiles.filter(|_| is_clip).map_or(tiles as f64, share);
        volume *= tiles * circle.len as f64
            / circle.tiles.map_or(circle.len, |[input, _]| input.array) as f64;
        let role = if index + 1 == circles.circles.len() {
            AxisWork::Filter
        } else {
            AxisWork::AroundOthers
        };
        cost += volume
            * match Some(circle.label) == circles.halved() {
                true => planner.real_axis_cost(circle.len, role),
                false => planner.axis_cost(circle.len, circle.label != innermost, role),
            };
    }
    if let [only] = &circles.circles[..]
        && planner.filters_on_chip(only.len >> u8::from(circles.halved().is_some()))
    {
        cost *= PREFETCHED_TIME;
    }
    let response: f64 = circles.circles.iter().map(|circle| circle.len as f64).product();
    let is_cached = response * format.computed().bytes(true) as f64 <= CACHED_RESPONSE_BYTES;
    cost + if is_cached { 0.0 } else { 0.5 * volume }
}
