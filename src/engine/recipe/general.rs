//! The plain way to do any transform or convolution: cuFFT calls, with element-wise kernels around them.

use super::array::Array;
use super::buffer::{Arena, Buffer};
use super::convolve::Convolve;
use super::cufft_cost::axis_passes;
use super::layout::Layout;
use super::method::Method;
use super::schedule::{Schedule, StridedArray, multiply};
use super::step::{Action, RecipeStep};
use super::tiles::Tiles;
use super::transform::{Multiplication, Spectrum, Transform, Weight};
use crate::engine::kernels::{Multiply, TileMove, Tiling};
use crate::engine::options::Direction;
use crate::error::{Result, error};
use crate::shape::{Dim, Dims, element_count};
use std::mem::take;
use std::sync::Arc;

pub(super) struct General {
    method: Method,
    pub steps: Vec<RecipeStep>,
    pub scratch_bytes: usize,
    pub pooled: Arena,
}

impl General {
    pub fn new(method: Method) -> Self {
        Self { method, steps: Vec::new(), scratch_bytes: 0, pooled: Arena::default() }
    }

    pub fn push(&mut self, action: Action, buffers: &[Buffer]) {
        self.steps.push(RecipeStep { action, buffers: buffers.into() });
    }

    fn multiply(&mut self, [from, to]: [Buffer; 2], array: &Array, weight: &Weight) {
        self.steps.push(multiply(
            &StridedArray::of(from, array),
            &StridedArray::of(to, array),
            &array.shape,
            weight,
        ));
    }

    /// Runs `work` between copies of the input and the output, which are aligned as cuFFT needs.
    pub fn realigned(
        &mut self,
        [input, output]: [&Array; 2],
        work: impl FnOnce(&mut Self, [Buffer; 2]) -> Result<()>,
    ) -> Result<()> {
        let copies @ [from, to] = [input, output].map(|array| self.pooled.take(array.bytes()));
        self.push(Action::Copy { bytes: input.bytes() }, &[from, Buffer::Input]);
        work(self, copies)?;
        let (parts, strides) = (1 + usize::from(output.complex), output.broadcast_strides());
        let axes = output
            .shape
            .iter()
            .zip(strides)
            .map(|(&len, stride)| Dim::new(len, parts * stride, parts * stride));
        let dims = axes.chain([Dim::new(parts, 1, 1)]).collect::<Dims>().simplified();
        let work = Multiply {
            format: output.format,
            dims,
            complex: false,
            has_factor: false,
            scale: 1.0,
            conjugate: false,
        };
        self.push(Action::Multiply(work), &[Buffer::Output, to]);
        Ok(())
    }

    pub fn transform(&mut self, transform: &Transform, buffers: [Buffer; 2]) -> Result<()> {
        let (layout, mark) = (&*transform.layout, self.pooled.mark());
        check_halves(layout)?;
        let widens = self.method.careful && layout.has_odd_real_rows();
        if widens || layout.is_resized() {
            if transform.hooks.any() {
                return Err(error!(
                    Unsupported,
                    "cuFFT's callbacks cannot be combined with padding or cutting"
                ));
            }
            self.through_copies(transform, widens, buffers)?;
        } else {
            self.directly(transform, buffers)?;
        }
        self.pooled.release_to(mark);
        Ok(())
    }

    /// Pads or cuts the input into a dense array, and takes the output from another. With
    /// `widens`, a real transform of odd length is done there as a complex one.
    fn through_copies(
        &mut self,
        transform: &Transform,
        widens: bool,
        [from, to]: [Buffer; 2],
    ) -> Result<()> {
        let Transform { layout, direction, after, .. } = transform;
        let inner = Arc::new(Layout::dense(
            layout.format,
            layout.is_real() && !widens,
            &layout.shape,
            &layout.axes,
        )?);
        let ([input, output], [inner_input, inner_output]) =
            (layout.arrays(*direction), inner.arrays(*direction));
        let there = self.pooled.take(inner_input.bytes());
        let back = if inner.is_real() { self.pooled.take(inner_output.bytes()) } else { there };

        let is_inverse = *direction == Direction::Inverse;
        let most = if is_inverse { layout.halved_shape() } else { layout.shape.clone() };
        let mut read: Vec<_> =
            input.shape.iter().zip(most).map(|(&len, most)| len.min(most)).collect();
        if widens || read != inner_input.shape {
            self.push(Action::Zero { bytes: inner_input.bytes() }, &[there]);
        }
        let (source, copy) = (StridedArray::of(from, input), StridedArray::of(there, inner_input));
        // Only the real part is kept, so each frequency but 0 can stand for its mirror image too.
        let doubled = layout.halved_axis().filter(|_| widens && is_inverse);
        let scale = if doubled.is_some() { 2.0 } else { 1.0 };
        self.steps.push(multiply(&source, &copy, &read, &Weight::scale(scale)));
        if let Some(axis) = doubled {
            read[axis] = 1;
            self.steps.push(multiply(&source, &copy, &read, &Weight::default()));
        }
        if transform.is_real_inverse() {
            self.push(Action::Hermitian(layout.hermitian_planes(inner_input)), &[there]);
        }
        let plain =
            Transform { spectrum: Spectrum::Hermitian, ..Transform::plain(&inner, *direction) };
        self.directly(&plain, [there, back])?;
        self.steps.push(multiply(
            &StridedArray::of(back, inner_output),
            &StridedArray::of(to, output),
            &output.shape,
            after,
        ));
        Ok(())
    }

    fn directly(&mut self, transform: &Transform, [mut from, to]: [Buffer; 2]) -> Result<()> {
        let Transform { layout, direction, hooks, spectrum, .. } = transform;
        let ([input, output], mut after) = (layout.arrays(*direction), transform.after.clone());
        if transform.is_real_inverse() {
            let copies = *spectrum == Spectrum::Preserved;
            if copies {
                // The copy can do the scaling, unless a callback must see unscaled values.
                let scale = if hooks.any() { Weight::default() } else { take(&mut after) };
                let copy = self.pooled.take(input.bytes());
                self.multiply([from, copy], input, &scale);
                from = copy;
            }
            if copies || (self.method.careful && *spectrum == Spectrum::Any) {
                self.push(Action::Hermitian(layout.hermitian_planes(input)), &[from]);
            }
        }
        if hooks.any() {
            check_one_call(layout, *direction)?;
        }
        let (inlined, separate): (Vec<_>, Vec<_>) =
            transform.user_hooks().partition(|_| self.method.inlines_hooks);
        let walk = |array: &Array| {
            let dim = |(&len, &stride)| Dim::new(len, stride, stride);
            array.shape.iter().zip(&array.strides).map(dim).collect::<Dims>().simplified()
        };
        if let Some(&load) = separate.iter().find(|hook| !hook.stores) {
            let loaded = self.pooled.take(input.bytes());
            self.push(Action::User(load, walk(input)), &[loaded, from]);
            from = loaded;
        }
        let store = separate.into_iter().find(|hook| hook.stores);
        let (target, weight) = match store {
            Some(_) => (self.pooled.take(output.bytes()), Weight::default()),
            None => (to, take(&mut after)),
        };

        let mut schedule = Schedule::new(layout, *direction, [from, target], &weight);
        for step in &mut schedule.steps {
            if let Action::Cufft { call, .. } = &mut step.action {
                call.callbacks.clone_from(&inlined);
            }
        }
        self.steps.append(&mut schedule.steps);
        self.scratch_bytes = self.scratch_bytes.max(schedule.scratch_bytes);
        if let Some(store) = store {
            self.push(Action::User(store, walk(output)), &[to, target]);
        }
        if !after.is_one() {
            self.multiply([to, to], output, &after);
        }
        Ok(())
    }

    pub fn filter(&mut self, filter: &Multiplication, [from, to]: [Buffer; 2]) -> Result<()> {
        let Multiplication { input, output, response } = filter;
        let product =
            Weight { response: Some(response.clone()), scale: 1.0 / input.points() as f64 };
        let spectrum =
            if output.is_real() { self.pooled.take(output.spectrum.bytes()) } else { to };
        let forward = Transform::plain(input, Direction::Forward);
        if filter.is_bank() {
            let once = self.pooled.take(input.spectrum.bytes());
            self.transform(&forward, [from, once])?;
            let repeated = StridedArray {
                strides: input.spectrum.broadcast_strides(),
                ..StridedArray::of(once, &input.spectrum)
            };
            self.steps.push(multiply(
                &repeated,
                &StridedArray::of(spectrum, &output.spectrum),
                &output.spectrum.shape,
                &product,
            ));
        } else {
            self.transform(&Transform { after: product, ..forward }, [from, spectrum])?;
        }
        let inverse = Transform::plain(output, Direction::Inverse);
        self.transform(&Transform { spectrum: Spectrum::Hermitian, ..inverse }, [spectrum, to])
    }

    /// Takes the user's response to the job's own copy.
    pub fn store_response(&mut self, filter: &Multiplication) {
        self.push(
            Action::Copy { bytes: filter.response.bytes() },
            &[Buffer::Output, Buffer::Input],
        );
        if filter.input.is_real() {
            // NumPy's real inverse ignores the part that this removes; cuFFT's would not.
            self.push(
                Action::Hermitian(filter.input.hermitian_planes(&filter.response)),
                &[Buffer::Output],
            );
        }
    }

    pub fn convolve(&mut self, tiled: &Tiled, [from, to]: [Buffer; 2]) -> Result<()> {
        let Tiled { filter, tilings: [gather, _, scatter], .. } = tiled;
        let tiles = self.pooled.take(filter.input.signal.bytes());
        let filtered =
            if filter.is_bank() { self.pooled.take(filter.output.signal.bytes()) } else { tiles };
        let flag = (gather.movement == TileMove::GatherScreened).then_some(Buffer::Flag);
        self.push(Action::Tiles(gather.clone()), &[&[tiles, from], flag.as_slice()].concat());
        self.filter(filter, [tiles, filtered])?;
        self.push(Action::Tiles(scatter.clone()), &[to, filtered]);
        Ok(())
    }

    /// Takes the user's kernel to the response of the tiles' filter.
    pub fn store_kernel(&mut self, tiled: &Tiled, [from, to]: [Buffer; 2]) -> Result<()> {
        let (Tiled { kernel, tilings: [_, gather, _], .. }, signal) = (tiled, &tiled.kernel.signal);
        let tile = self.pooled.take(signal.bytes());
        self.push(Action::Tiles(gather.clone()), &[tile, from]);
        if gather.movement == TileMove::GatherReversed && signal.complex {
            let dims = Dims::from_iter([Dim::new(signal.len, 1, 1)]).simplified();
            let conjugate = Multiply {
                format: signal.format,
                dims,
                complex: true,
                has_factor: false,
                scale: 1.0,
                conjugate: true,
            };
            self.push(Action::Multiply(conjugate), &[tile, tile]);
        }
        self.transform(&Transform::plain(kernel, Direction::Forward), [tile, to])
    }
}

/// Callbacks need one cuFFT call to do it all, so that they see each element at its own offset.
fn check_one_call(layout: &Layout, direction: Direction) -> Result<()> {
    let one = Weight::default();
    match &Schedule::new(layout, direction, [Buffer::Input, Buffer::Output], &one).steps[..] {
        [RecipeStep { action: Action::Cufft { repeats, .. }, .. }]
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

fn check_halves(layout: &Layout) -> Result<()> {
    let Layout { format, shape, axes, .. } = layout;
    let limit = match axes.iter().find(|&&axis| !shape[axis].is_power_of_two()) {
        _ if !format.is_half() => return Ok(()),
        Some(&axis) => format!("at powers of two, and axis {axis} has length {}", shape[axis]),
        None if element_count(shape)? > u32::MAX as usize => {
            format!("below 2^32 elements, and the shape is {shape:?}")
        }
        None => return Ok(()),
    };
    Err(error!(Unsupported, "cuFFT transforms {} only {limit}", format.name()))
}

/// A convolution as a filter of a batch of tiles.
pub(super) struct Tiled {
    pub filter: Multiplication,
    /// The transform of the kernels' tiles.
    kernel: Arc<Layout>,
    /// The signal's, the kernel's and the output's.
    tilings: [Tiling; 3],
}

impl Tiled {
    pub fn new(problem: &Convolve, screens: bool) -> Result<Self> {
        let &Array { format, complex, .. } = &problem.arrays[0];
        let tiles = problem.cheapest_tiles(|tiles: &[Tiles]| {
            let volume: f64 =
                tiles.iter().map(|[axis, ..]| axis.count as f64 * axis.tile as f64).product();
            let passes = |(index, [axis, ..]): (usize, &Tiles)| match axis.tile.is_power_of_two() {
                false if format.is_half() => f64::INFINITY,
                is_power => {
                    axis_passes(axis.tile, index + 1 < tiles.len(), format)
                        * if is_power { 1.0 } else { 1.15 }
                }
            };
            // Gathering, the product and scattering are a pass each.
            volume * (3.0 + 2.0 * tiles.iter().enumerate().map(passes).sum::<f64>())
        });
        let gather_kernel =
            if problem.correlates { TileMove::GatherReversed } else { TileMove::Gather };
        let tiling = |which: usize, movement| Tiling {
            movement,
            batch: problem.batches[which].iter().product(),
            axes: tiles.iter().map(|all| all[which]).collect(),
            format,
            complex,
        };
        let (tile, counts): (Vec<_>, Vec<_>) =
            tiles.iter().map(|[axis, ..]| (axis.tile, axis.count)).unzip();
        let [signal_batch, kernel_batch, _] = &problem.batches;
        let axes = Vec::from_iter((1..=tile.len()).map(|axis| signal_batch.len() + axis));
        let of_tiles = |batch: &[usize], count| {
            Layout::dense(format, !complex, &[batch, &[count], &tile].concat(), &axes)
        };
        Ok(Self {
            filter: Multiplication::new(
                of_tiles(signal_batch, element_count(&counts)?)?,
                Some(&[kernel_batch, &[1][..]].concat()),
            )?,
            kernel: Arc::new(of_tiles(kernel_batch, 1)?),
            tilings: [
                tiling(0, if screens { TileMove::GatherScreened } else { TileMove::Gather }),
                tiling(1, gather_kernel),
                tiling(2, TileMove::Scatter),
            ],
        })
    }
}
