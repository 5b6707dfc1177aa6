//! Fourier transforms and convolutions.

use super::recording::{added, parts_of, shape_of};
use super::views::stepped;
use crate::codegen::Operation;
use crate::engine::options::{Direction, Mode, Scaling};
use crate::engine::recipe::Convolve;
use crate::error::{Result, ensure, error};
use crate::expr::axes::{self, axes_of};
use crate::expr::{Axes, Element, Expr, Float, Indexed, Inexact, Ints};
use crate::graph::{
    ArrayGraph, AxisTransform, ConvolutionKind, FIXED_LEVEL, Halved, NodeOp, Parts, converted,
    filled_with_zeros, with_constant,
};
use crate::shape::{ElementType, Primitive, count_of};
use num_complex::Complex;

pub(super) mod sealed {
    /// The axes of a transform, with what else the caller has said.
    #[derive(Debug)]
    pub struct Described {
        pub(in super::super) axes: Vec<usize>,
        pub(in super::super) lengths: Option<Vec<usize>>,
        pub(in super::super) scaling: super::Scaling,
    }

    pub trait Describe {
        fn describe(&self, shape: &[usize]) -> super::Result<Described>;
    }
}

use sealed::{Describe, Described};

/// Where a transform goes, and how. This trait is sealed.
///
/// It is some [`Axes`], or a tuple of them with a length for each, with a [`Scaling`], or with both. The lengths
/// are the signal's, as NumPy's `n` and `s`, and the array is padded with zeros or cut to fit them.
///
/// ```
/// # use cuguard::{*, expr::*, fft::Scaling, job::*};
/// let spectra = Job::new(|x: Expr<f32>| {
///     let whole = x.fft(..); //                             fftn(x)
///     let rows = x.rfft((-1, 1024)); //                     rfft(x, n=1024)
///     let images = x.rfft((-2.., [64, 64], Scaling::Ortho)); // rfft2(x, s=(64, 64), norm="ortho")
///     (whole, rows, images)
/// });
/// ```
pub trait Along: Describe {}

impl<D: Describe> Along for D {}

impl<A: Axes> Describe for A {
    fn describe(&self, shape: &[usize]) -> Result<Described> {
        Ok(Described { axes: axes_of(self, shape)?, lengths: None, scaling: Scaling::default() })
    }
}

impl<A: Axes> Describe for (A, Scaling) {
    fn describe(&self, shape: &[usize]) -> Result<Described> {
        Ok(Described { scaling: self.1, ..self.0.describe(shape)? })
    }
}

fn with_lengths(axes: &impl Axes, lengths: &impl Ints, shape: &[usize]) -> Result<Described> {
    let (described, lengths) = (axes.describe(shape)?, axes::shape_of(lengths)?);
    let axes = &described.axes;
    ensure!(lengths.len() == axes.len(), "there are the lengths {lengths:?} for the axes {axes:?}");
    Ok(Described { lengths: Some(lengths), ..described })
}

impl<A: Axes, L: Ints> Describe for (A, L) {
    fn describe(&self, shape: &[usize]) -> Result<Described> {
        with_lengths(&self.0, &self.1, shape)
    }
}

impl<A: Axes, L: Ints> Describe for (A, L, Scaling) {
    fn describe(&self, shape: &[usize]) -> Result<Described> {
        Ok(Described { scaling: self.2, ..with_lengths(&self.0, &self.1, shape)? })
    }
}

impl Described {
    /// Each axis with the signal's length along it, which by default is the array's.
    pub(super) fn lines(&self, shape: &[usize]) -> Result<Vec<AxisTransform>> {
        let line = |(at, &axis): (usize, &usize)| {
            let len = self.lengths.as_ref().map_or(shape[axis], |lengths| lengths[at]);
            ensure!(
                len > 0,
                "a transform along axis {axis} of the shape {shape:?} would have no points"
            );
            Ok(AxisTransform { axis, len })
        };
        self.axes.iter().enumerate().map(line).collect()
    }
}

fn inherited_len(graph: &ArrayGraph, spectrum: &Parts, axis: usize) -> Result<usize> {
    let shape = graph.shape_of(spectrum);
    match graph.halved_of(spectrum) {
        Halved::Along { from_end, len }
            if from_end == shape.len() - axis && len / 2 + 1 == shape[axis] =>
        {
            Ok(len)
        }
        _ => Err(error!(
            InvalidArgument,
            "the signal's length along axis {axis} of the half spectrum {shape:?} may be even or odd, and no single \
             `rfft` says which; give the lengths, as in `irfft((axes, lengths))`"
        )),
    }
}

/// The same zeros in a node of their own, from which a real inverse can inherit its length.
fn as_half_spectrum(graph: &mut ArrayGraph, zeros: Parts, line: AxisTransform) -> Parts {
    let from_end = graph.shape_of(&zeros).len() - line.axis;
    let own = graph.add(NodeOp::Stored { value: zeros, level: FIXED_LEVEL, tag: graph.new_tag() });
    graph.nodes[own].halved = Halved::Along { from_end, len: line.len };
    graph.parts_of(own)
}

pub(in crate::job) fn transformed(
    graph: &mut ArrayGraph,
    operand: &Parts,
    along: impl Along,
    direction: Direction,
    is_real: bool,
    screen: Option<usize>,
) -> Result<Parts> {
    let (shape, element) = (graph.shape_of(operand).to_vec(), graph.type_of(operand));
    let described = along.describe(&shape)?;
    let (mut lines, is_inverse) = (described.lines(&shape)?, direction == Direction::Inverse);
    let halved = lines.last().filter(|_| is_real).map(|line| line.axis);
    ensure!(
        halved.is_some() || !is_real,
        "a real transform needs an axis, and has none of the shape {shape:?}"
    );
    if let Some(line) =
        lines.last_mut().filter(|_| is_real && is_inverse && described.lengths.is_none())
    {
        line.len = inherited_len(graph, operand, line.axis)?;
    }
    let (mut signal, mut spectrum) = (shape.clone(), shape.clone());
    for &AxisTransform { axis, len } in &lines {
        (signal[axis], spectrum[axis]) =
            (len, if Some(axis) == halved { len / 2 + 1 } else { len });
    }
    count_of(&signal)?;
    let (taken, given) = if is_inverse { (spectrum, signal) } else { (signal, spectrum) };
    if shape.contains(&0) {
        let complex = !(is_real && is_inverse);
        let zeros = filled_with_zeros(graph, ElementType { complex, ..element }, &given);
        let halved = lines.last().filter(|_| is_real && !is_inverse);
        return Ok(halved.map_or(zeros.clone(), |&line| as_half_spectrum(graph, zeros, line)));
    }

    let mut parts = converted(graph, operand, Primitive::Float(element.format().computed()));
    for axis in (0..shape.len()).filter(|&axis| taken[axis] < shape[axis]) {
        parts = stepped(graph, &parts, (axis, taken[axis]), [0, 1])?;
    }
    let scale = described.scaling.factor(direction, lines.iter().map(|line| line.len).product());
    lines.retain(|line| line.len > 1 || Some(line.axis) == halved);
    if !lines.is_empty() {
        parts = graph.add_whole(NodeOp::Transform {
            operand: parts,
            axes: lines.into(),
            direction,
            is_real,
            screen,
            ends: None,
            part_of: None,
        });
    }
    if scale != 1.0 {
        parts = with_constant(graph, &parts, Operation::Mul, scale);
    }
    Ok(converted(graph, &parts, element.primitive))
}

/// A job's argument for the word that tells a direct sum to add the samples which are not finite.
pub(crate) type ScreenFlag = Indexed<u32, true>;

impl<T: Element> Expr<T> {
    #[track_caller]
    fn transform<U: Element>(
        self,
        along: impl Along,
        direction: Direction,
        is_real: bool,
    ) -> Expr<U> {
        self.on_graph(|graph, parts, _| transformed(graph, parts, along, direction, is_real, None))
    }

    /// The transform along the last axis, of a real or a complex array. Its pass takes each NaN or infinity as 0,
    /// and then sets `flag`, which is an argument.
    pub(crate) fn screened_transform<U: Element>(self, flag: ScreenFlag) -> Expr<U> {
        let flag = parts_of(flag.address());
        self.on_graph(|graph, parts, _| {
            let argument = graph.whole_of(&flag?).map(|whole| &graph[whole].op);
            let Some(&NodeOp::Argument { slot, .. }) = argument else {
                unreachable!("it is an argument")
            };
            transformed(graph, parts, -1, Direction::Forward, !T::TYPE.complex, Some(slot))
        })
    }
}

/// These work only in a [`Job`](crate::job::Job). Halves are transformed in `f32`, and rounded once.
impl<T: Inexact> Expr<T> {
    /// The Fourier transform of a real or a complex array, as `fftn`.
    #[track_caller]
    pub fn fft(self, along: impl Along) -> Expr<Complex<T::Real>> {
        self.convert::<Complex<T::Real>>().transform(along, Direction::Forward, false)
    }

    /// Its inverse, as `ifftn`.
    #[track_caller]
    pub fn ifft(self, along: impl Along) -> Expr<Complex<T::Real>> {
        self.convert::<Complex<T::Real>>().transform(along, Direction::Inverse, false)
    }

    /// The linear convolution with `kernel` along 1 to 3 axes, as SciPy's `fftconvolve`. Along the others, the two
    /// broadcast. It has the ways and the accuracy of a [`Convolution`](crate::fft::Convolution).
    ///
    /// ```
    /// # use cuguard::{*, expr::*, fft::Mode, job::*}; cuguard_doctest::start!(context, stream);
    /// let slope = Job::new(|x: Expr<f32>| x.convolve(-1, constant(&[1.0f32, -1.0], 2), Mode::Valid));
    /// let steps = slope.call(&stream, &stream.upload(&[1.0f32, 4.0, 9.0])?)?;
    /// assert_eq!(stream.download(&steps)?, [3.0, 5.0]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn convolve(self, axes: impl Axes, kernel: Self, mode: Mode) -> Self {
        self.composed(|own| {
            let rank = own.len().max(shape_of(kernel)?.len());
            let with_rank = |array: Self| {
                Ok((shape_of(array)?.len()..rank).fold(array, |it, _| it.insert_axis(0)))
            };
            let [signal, kernel]: [Result<Self>; 2] = [self, kernel].map(with_rank);
            let (signal, kernel) = (signal?, kernel?);
            let mut axes = axes_of(&axes, &shape_of(signal)?)?;
            axes.sort_unstable();
            let order = Vec::from_iter(
                (0..rank).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()),
            );
            let [signal, kernel] =
                [parts_of(signal.permute(&order))?, parts_of(kernel.permute(&order))?];
            let convolved: Self =
                added(|graph| convolved(graph, [signal, kernel], axes.len(), mode))?;
            Ok(convolved.permute(Vec::from_iter(
                (0..rank).filter_map(|axis| order.iter().position(|&it| it == axis)),
            )))
        })
    }
}

pub(in crate::job) fn convolved(
    graph: &mut ArrayGraph,
    operands: [Parts; 2],
    rank: usize,
    mode: Mode,
) -> Result<Parts> {
    let (element, shapes) =
        (graph.type_of(&operands[0]), operands.each_ref().map(|it| graph.shape_of(it)));
    let format = element.format().computed();
    let problem = Convolve::of_arrays((format, element.complex), shapes, rank, (mode, false))
        .map_err(|error| {
            error.during(format_args!("convolve the shapes {:?} and {:?}", shapes[0], shapes[1]))
        })?;
    let shape = problem.arrays[2].shape.clone();
    if shape.contains(&0) {
        return Ok(filled_with_zeros(graph, element, &shape));
    }
    let operands = operands.map(|parts| converted(graph, &parts, Primitive::Float(format)));
    let kind = ConvolutionKind::Linear { rank, mode, correlates: false, may_sum: true };
    let result = graph.convolve(operands, kind, &shape);
    Ok(converted(graph, &result, element.primitive))
}

impl<T: Float> Expr<T> {
    /// The transform of a real array, as `rfftn`. The axis that is listed last keeps `n / 2 + 1` frequencies. It
    /// works only in a [`Job`](crate::job::Job).
    #[track_caller]
    pub fn rfft(self, along: impl Along) -> Expr<Complex<T>> {
        self.transform(along, Direction::Forward, true)
    }
}

impl<T: Float> Expr<Complex<T>> {
    /// The real array whose half spectrum this is, as `irfftn`. It works only in a [`Job`](crate::job::Job).
    ///
    /// A half spectrum does not show whether its signal's length is even or odd. So give the lengths, unless the
    /// spectrum comes from an [`rfft`](Expr::rfft) in the same job, whose length it then inherits.
    #[track_caller]
    pub fn irfft(self, along: impl Along) -> Expr<T> {
        self.transform(along, Direction::Inverse, true)
    }
}
