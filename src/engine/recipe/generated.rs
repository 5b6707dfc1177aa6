//! The lowering to the crate's own engine: describes each problem to its planner as ports and axes.

use super::array::Array;
use super::buffer::{Arena, Buffer};
use super::layout::Layout;
use super::method::Method;
use super::problem::{Convolve, ConvolvedAxis, Multiplication, Spectrum, Transform};
use super::tiles::Tiles;
use crate::engine::native::{
    AxisStep, AxisWork, CircularAxis, Label, Linear, MemoryView, Op, PREFETCHED_TIME, Packing,
    Planner, Port, Response, is_smooth,
};
use crate::engine::options::Direction;
use crate::error::{Result, error};
use crate::shape::{Format, dense_strides, element_count};
use std::cmp::Reverse;

/// A response above this size is read from memory for each tile, and not from the cache.
const CACHED_RESPONSE_BYTES: f64 = (16 << 20) as f64;

/// Addresses are worked out for padding too, which may be a few times an axis's length.
const WIDEST_AXIS: usize = 1 << 51;

fn port(buffer: Buffer, array: &Array) -> Port {
    Port::new(view(buffer, array), &array.shape)
}

fn view(buffer: Buffer, array: &Array) -> MemoryView {
    MemoryView::new(
        buffer,
        array.format,
        array.complex,
        array.broadcast_strides().into_iter().enumerate(),
    )
}

fn dense_port(buffer: Buffer, (format, complex): (Format, bool), shape: &[usize]) -> Port {
    Port::new(
        MemoryView::new(buffer, format, complex, dense_strides(shape).into_iter().enumerate()),
        shape,
    )
}

fn scaled(mut port: Port, scale: f64) -> Port {
    port.ops.extend((scale != 1.0).then_some(Op::Scale(scale)));
    port
}

/// The steps over `axes`, innermost first as given, with the halved one next to the real array.
fn axis_steps(
    axes: &[Label],
    shape: &[usize],
    halved: Option<Label>,
    direction: Direction,
) -> Vec<AxisStep> {
    let complex = axes.iter().filter(|&&label| Some(label) != halved && shape[label] > 1);
    let real = halved.map(|label| AxisStep::Real { label, len: shape[label] });
    let mut axis_steps: Vec<_> = real
        .into_iter()
        .chain(complex.map(|&label| AxisStep::Complex { label, len: shape[label] }))
        .collect();
    if direction == Direction::Inverse && halved.is_some() {
        axis_steps.reverse();
    }
    axis_steps.extend(axis_steps.is_empty().then_some(AxisStep::Copy));
    axis_steps
}

/// The steps of a transform, in the order of an input with these strides.
fn axis_steps_of(layout: &Layout, strides: &[usize], direction: Direction) -> Vec<AxisStep> {
    let mut axes = layout.axes.clone();
    axes.sort_by_key(|&axis| strides[axis]);
    axis_steps(&axes, &layout.shape, layout.halved_axis(), direction)
}

fn check_span(layout: &Layout, name: &str, strides: &[usize]) -> Result<()> {
    for (stride, len) in layout.axes.iter().map(|&axis| (strides[axis], layout.shape[axis])) {
        if stride.saturating_mul(len) > WIDEST_AXIS {
            return Err(error!(
                Unsupported,
                "{len} points with the {name}'s stride of {stride} span over 2^51 elements"
            ));
        }
    }
    Ok(())
}

/// The passes of a job, and those that store its response, if it has one.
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

    fn is_padded(&self) -> bool {
        self.circles.iter().any(|circle| circle.tiles.is_some())
    }

    /// Whether they have the frequencies that `layout` has, and no others.
    fn are_own_spectrum(&self, layout: &Layout) -> bool {
        !self.is_padded() && self.halved() == layout.halved_axis()
    }

    /// The shape of a kernel that fills the circles.
    fn shape(&self) -> Vec<usize> {
        let mut shape = self.batch.clone();
        self.circles.iter().for_each(|circle| shape[circle.label] = circle.len);
        shape
    }
}

impl Passes {
    fn new(method: &Method, format: Format) -> Self {
        let planner = || {
            Planner::new(method.hardware, method.design_rank, format, Arena::new(Buffer::Pooled))
        };
        Self { main: planner(), setup: planner(), stored_bytes: 0 }
    }

    pub fn transform(method: &Method, transform: &Transform) -> Result<Self> {
        let mut passes = Self::new(method, transform.layout.format);
        // A plan reserves its work area before it knows that it will preserve an input.
        if transform.spectrum != Spectrum::Preserved {
            passes.main.arena = Arena::new(Buffer::Scratch);
        }
        let Transform { layout, direction, after, .. } = transform;
        let [input, output] = layout.arrays(*direction);
        for array in [input, output] {
            check_span(layout, array.name, &array.broadcast_strides())?;
        }
        let mut axis_steps = axis_steps_of(layout, &input.strides, *direction);
        let mut between = match output.complex {
            true => Some(port(Buffer::Output, output)),
            false => transform.consumes_input().then(|| port(Buffer::Input, input)),
        };
        // In place, a real line shares its memory with others unless it is the innermost.
        if layout.padded
            && layout.shape[layout.axes[layout.axes.len() - 1] + 1..].iter().any(|&len| len > 1)
        {
            between = None;
            if axis_steps.len() == 1 {
                axis_steps.insert(usize::from(*direction == Direction::Forward), AxisStep::Copy);
            }
        }
        let mut ports =
            [port(Buffer::Input, input), scaled(port(Buffer::Output, output), after.scale)];
        for &axis in layout.axes.iter().filter(|&&axis| layout.shape[axis] == 1) {
            ports[0].resize(axis, 1);
        }
        passes.main.transform(ports, &axis_steps, *direction, between)?;
        Ok(passes)
    }

    /// Takes setup memory for a dense array.
    fn dense_temporary(
        &mut self,
        element @ (format, complex): (Format, bool),
        shape: &[usize],
    ) -> Result<Port> {
        Ok(dense_port(
            self.setup.arena.take(element_count(shape)? * format.bytes(complex)),
            element,
            shape,
        ))
    }

    /// Adds the setup that transforms `kernel` into a response, and returns that.
    fn response_of(
        &mut self,
        kernel: Port,
        format: Format,
        circles: &CircularAxes,
    ) -> Result<Port> {
        let (shape, halved) = (circles.shape(), circles.halved());
        let mut halved_shape = shape.clone();
        halved.into_iter().for_each(|label| halved_shape[label] = shape[label] / 2 + 1);
        let response = self.dense_temporary((format.computed(), true), &halved_shape)?;
        let mut axes: Vec<_> = circles.circles.iter().map(|circle| circle.label).collect();
        axes.sort_by_key(|&label| Reverse(label));
        let axis_steps = axis_steps(&axes, &shape, halved, Direction::Forward);
        self.setup.transform(
            [kernel, response.clone()],
            &axis_steps,
            Direction::Forward,
            Some(response.clone()),
        )?;
        Ok(response)
    }

    /// Adds the main passes, and the end of the setup, which scales and reorders the response.
    fn finish(
        mut self,
        ports: [Port; 2],
        circles: &CircularAxes,
        natural: Port,
        shared: Option<Port>,
    ) -> Result<Self> {
        let mut response = Response { natural, store_in: Some(Buffer::Response), stored: None };
        self.main.convolve(ports, &circles.circles, circles.packing, &mut response, shared)?;
        let (stored, bytes) = response.stored.expect("one pass reads the response");
        let points: f64 = circles.circles.iter().map(|circle| circle.len as f64).product();
        self.setup.copy(scaled(response.natural, 1.0 / points), stored.moved_to(Buffer::Output))?;
        Ok(Self { stored_bytes: bytes, ..self })
    }

    /// The circles of a filter, whose response has the shape `batch`.
    fn circles_of(&mut self, layout: &Layout, batch: &[usize]) -> Result<CircularAxes> {
        let mut axes = layout.axes.clone();
        axes.sort_unstable();
        let complex_axes: Vec<_> = axes
            .iter()
            .copied()
            .filter(|&axis| Some(axis) != layout.halved_axis() && layout.shape[axis] > 1)
            .collect();
        // A lone real axis that cannot be halved in one pass goes through as a complex one.
        let halves = |&axis: &Label| {
            !complex_axes.is_empty()
                || (layout.shape[axis].is_multiple_of(2) && is_smooth(layout.shape[axis]))
        };
        let halved = layout.halved_axis().filter(halves);
        let mut order: Vec<_> =
            layout.halved_axis().into_iter().chain(complex_axes.iter().copied()).collect();
        order.extend(order.is_empty().then_some(axes[0]));

        let circle = |label: Label| {
            let len = layout.shape[label];
            if Some(label) == halved || is_smooth(len) {
                return Ok(CircularAxis::whole(label, len));
            }
            // Circular convolution is the middle of the linear one with two periods of the kernel.
            let padded = self.main.padded_len(2 * len, label + 1 < layout.shape.len())?;
            let [input, _, output] =
                ConvolvedAxis { signal: len, kernel: 2 * len, start: len, kept: len }.tiles(padded);
            Ok(CircularAxis { tiles: Some([input, output]), ..CircularAxis::whole(label, padded) })
        };
        let circles = order.into_iter().map(circle).collect::<Result<Vec<_>>>()?;
        let packing = if halved.is_some() { Packing::Halved } else { Packing::Complex };
        Ok(CircularAxes { circles, packing, batch: batch.into() })
    }

    pub fn filter(method: &Method, filter: &Multiplication) -> Result<Self> {
        let (layout, format) = (&*filter.input, filter.input.format);
        let mut product = Self::new(method, format);
        let circles = product.circles_of(layout, &filter.response.shape)?;
        let mut response = port(Buffer::Input, &filter.response);
        if !circles.are_own_spectrum(layout) {
            let impulse = product.impulse_response(filter, response, &circles)?;
            response = product.response_of(impulse, format, &circles)?;
        }
        let ports =
            [port(Buffer::Input, &layout.signal), port(Buffer::Output, &filter.output.signal)];
        let in_output =
            !layout.is_real() && !format.is_half() && !circles.is_padded() && !filter.is_bank();
        let shared = in_output.then(|| ports[1].clone());
        product.finish(ports, &circles, response, shared)
    }

    /// Adds the setup that inverts a filter's response, with two periods along the padded axes.
    fn impulse_response(
        &mut self,
        filter: &Multiplication,
        response: Port,
        circles: &CircularAxes,
    ) -> Result<Port> {
        let (layout, mut shape) = (&*filter.input, circles.batch.clone());
        let periods = |circle: &CircularAxis| 1 + usize::from(circle.tiles.is_some());
        circles
            .circles
            .iter()
            .for_each(|circle| shape[circle.label] = layout.shape[circle.label] * periods(circle));
        let impulse =
            self.dense_temporary((layout.format.computed(), !layout.is_real()), &shape)?;
        let mut repeated = scaled(impulse.clone(), 1.0 / layout.points() as f64);
        for circle in circles.circles.iter().filter(|circle| circle.tiles.is_some()) {
            let (label, period, len) =
                (circle.label, self.setup.new_label(), layout.shape[circle.label]);
            repeated.substitute(
                label,
                Linear::of(label) + Linear::of(period) * len as isize,
                &[(label, len), (period, 2)],
            );
        }
        let axis_steps =
            axis_steps(&layout.axes, &layout.shape, layout.halved_axis(), Direction::Inverse);
        self.setup.transform([response, repeated], &axis_steps, Direction::Inverse, None)?;
        Ok(impulse)
    }

    pub fn convolution(method: &Method, problem: &Convolve) -> Result<Self> {
        let element @ (format, complex) = (problem.arrays[0].format, problem.arrays[0].complex);
        let (mut product, batch_axes) = (Self::new(method, format), problem.batches[0].len());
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
            convolution_cost(&mut product.main, &circles, format)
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
        let response = product.response_of(kernel, format, &circles)?;
        product.finish([signal, output], &circles, response, None)
    }
}

/// In passes over one signal. Each axis's passes see the array as the axes before it have tiled it.
fn convolution_cost(planner: &mut Planner, circles: &CircularAxes, format: Format) -> f64 {
    let (innermost, mut volume, mut cost) = (circles.batch.len() - 1, 1.0, 0.0);
    for (index, circle) in circles.circles.iter().enumerate() {
        let tiles = if circle.paired { circle.count().next_multiple_of(2) } else { circle.count() };
        volume *= tiles as f64 * circle.len as f64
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
