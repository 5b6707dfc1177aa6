//! The kernel that writes the two tables of Bluestein's algorithm, for any length.
//!
//! Each entry is worked out by itself in `f64`, so the spectrum takes no transform and no other memory. At the
//! frequency `θ = k / padded`, from 0 to 1/2, it is the sum of `exp(πi j² / len - 2πi j θ)` over `|j| < len`.
//! Poisson's formula turns that into two stationary points and the two ends:
//!
//! ```text
//! sum = S (1 + R) - Re R - 2i Im R Γ       S = √(i len) exp(-πi len θ²)       R = (-1)^len exp(2πi len θ)
//! Γ = i / (2√π) ∫ exp(-t²) cot(πθ - t √(π / (i len))) dt
//! ```
//!
//! The midpoint rule gives the integral to within rounding, once the nearest pole of the cotangent is allowed for.
//! That adds `S q / (1 + q)` to `Γ`, where `q = exp((i - 1) θ π √(2π len) / STEP)`.

use crate::codegen::{
    ComplexValue, Dynamic, Floats, Kernel, Operation, Output, Ptx, PtxFloat, Value, with_float,
};
use crate::driver::Context;
use crate::error::Result;
use crate::exec::LaunchConfig;
use crate::kernels::{Catalog, Divisor, Index, Launch, Numbers, THREADS, Variant};
use crate::shape::{Format, Primitive};
use num_complex::Complex;
use std::f64::consts::{FRAC_PI_4, PI, TAU};

/// Between the nodes of the midpoint rule, whose error is `exp(-π² / STEP²)`.
const STEP: f64 = 0.5;
/// On each side of 0. The next would have a weight below 1e-16.
const NODES: usize = 12;
/// In a shorter chirp's spectrum, a second pole would matter.
const SHORTEST: usize = 128;

static KERNELS: Catalog<ChirpKernel> = Catalog::new();

/// A table of complex numbers, whose address is the kernel's only one.
#[derive(Clone, Copy)]
pub(crate) struct ChirpTable {
    pub format: Format,
    pub len: usize,
    /// The points of the spectrum, from `2 * len - 2` to 2^30, unless the table is the chirp itself.
    pub padded: Option<usize>,
}

/// One kernel writes both tables, since a plan needs both and a second compilation would cost more than a branch.
#[derive(Clone, Copy, PartialEq)]
struct ChirpKernel(Format);

impl ChirpTable {
    pub fn bytes(self) -> usize {
        self.padded.unwrap_or(self.len) * self.format.bytes(true)
    }

    pub fn prepare(self, context: &Context) -> Result<Launch> {
        let Self { format, len, padded } = self;
        let points = padded.unwrap_or(len);
        assert!(len >= SHORTEST && points <= 1 << 30);
        // The spectrum is even, so a thread writes two entries.
        let threads = padded.map_or(len, |padded| padded / 2 + 1);
        let mut numbers = Numbers::default();
        numbers.push([threads, len]);
        <Divisor>::push(&mut numbers, points);
        Spectrum::push(&mut numbers, len, points);
        let config = LaunchConfig::covering([threads, 1, 1], [THREADS, 1, 1]);
        Ok(Launch::new(KERNELS.get(context, ChirpKernel(format))?, config, numbers))
    }
}

impl Variant for ChirpKernel {
    fn emit(self) -> Ptx {
        let Self(format) = self;
        Ptx::emit(format!("cuguard_chirp_{}", format.name()), |k| {
            with_float!(format, write(k, format))
        })
    }
}

type Real<'k> = Value<'k, f64>;

fn write<F: PtxFloat>(k: Kernel, format: Format) {
    let table = Floats::<F, Output>::new(k.array(), format);
    let (threads, len) = (k.parameter::<u64>(), k.parameter::<u64>());
    let (points, spectrum) = (<Divisor>::read(k), Spectrum::read(k));
    let index = k.block().mul_add(THREADS as u32, k.thread()[0]).cast::<u64>();
    let is_chirp = points.len.equals(len);
    k.when(index.is_below(threads), || {
        let entry = k.either(is_chirp, |is_chirp| {
            let value = match is_chirp {
                true => half_turns(index * index, k.constant(0.0), points).conj(),
                false => spectrum.at(index, len, points),
            };
            value.parts().map(Value::cast::<F>).into()
        });
        table.far_step(index, 2).store(&entry, k.always());
        table.far_step(points.len - index, 2).store(&entry, !(is_chirp | index.equals(0)));
    });
}

/// What the host works out for all the entries of a spectrum.
struct Spectrum<'k> {
    /// `√(i len)`.
    height: ComplexValue<'k, f64>,
    /// The half turns of `q` for each unit of `θ`.
    pole_rate: Real<'k>,
    /// The chirp's last value if its two ends share a place on the circle, where the sum has them both. Else 0.
    doubled_end: ComplexValue<'k, f64>,
    /// The cotangents at `t` and `-t` add up to `sin 2πθ` over `sin² πθ` less this square. Each has its weight.
    nodes: [(ComplexValue<'k, f64>, Real<'k>); NODES],
}

impl<'k> Spectrum<'k> {
    fn push(numbers: &mut Numbers, len: usize, padded: usize) {
        let size = len as f64;
        let height = Complex::from_polar(size.sqrt(), FRAC_PI_4);
        let sign = if len.is_multiple_of(2) { 1.0 } else { -1.0 };
        let end = Complex::cis(PI / size) * sign * f64::from(padded == 2 * len - 2);
        let nodes = (0..NODES).flat_map(|node| {
            let t = (node as f64 + 0.5) * STEP;
            let square = (t * PI.sqrt() / height).sin().powi(2);
            [square.re, square.im, 2.0 * STEP / PI.sqrt() * (-t * t).exp()]
        });
        let others = [height.re, height.im, (TAU * size).sqrt() / STEP, end.re, end.im];
        others.into_iter().chain(nodes).for_each(|value| numbers.push_float(value));
    }

    fn read(k: Kernel<'k>) -> Self {
        let complex = || ComplexValue { re: k.parameter(), im: k.parameter() };
        Self {
            height: complex(),
            pole_rate: k.parameter(),
            doubled_end: complex(),
            nodes: [(); NODES].map(|()| (complex(), k.parameter())),
        }
    }

    /// The sum over `padded`, at an index up to half of that.
    fn at(&self, index: Index<'k>, len: Index<'k>, padded: Divisor<'k>) -> ComplexValue<'k, f64> {
        let (size, one) = (padded.len.cast::<f64>(), index.with(1.0));
        let frequency = index.cast::<f64>() / size;
        // `len * index²` has up to 87 bits, so it is divided in two steps.
        let mut upper = len * index;
        let mut lower = padded.take(&mut upper) * index;
        let fraction = padded.take(&mut lower).cast::<f64>() / size;
        let stationary =
            self.height * half_turns(upper.mul_add(index, lower), fraction, padded).conj();
        let end = half_turns(len * index.mul_add(2, padded.len), index.with(0.0), padded);

        let ComplexValue { re: cosine, im: sine } = cis_pi(frequency);
        let terms = self.nodes.iter().rev().map(|&(square, weight)| {
            reciprocal(ComplexValue { re: sine * sine - square.re, im: -square.im }) * weight
        });
        let rule = terms.reduce(|sum, term| sum + term).expect("it has nodes") * (sine * cosine);
        let angle = frequency * self.pole_rate;
        let q = cis_pi(angle) * call("exp", angle * -PI);
        let pole = stationary * q * reciprocal(ComplexValue { re: q.re + one, ..q });

        let ends = (rule + pole.times_minus_i().scaled(2.0)) * end.im;
        let sum = stationary.times_add(ComplexValue { re: end.re + one, ..end }, ends);
        let sum = self.doubled_end.scale_add((index & 1).equals(0).select(-one, one), sum);
        ComplexValue { re: (sum.re - end.re) / size, im: sum.im / size }
    }
}

/// `exp(πi (whole + fraction) / divisor)`. Whole turns are taken off exactly.
fn half_turns<'k>(
    mut whole: Index<'k>,
    fraction: Real<'k>,
    divisor: Divisor<'k>,
) -> ComplexValue<'k, f64> {
    let rest = divisor.take(&mut whole);
    let centred = (rest - (whole & 1) * divisor.len).cast::<i64>();
    cis_pi((centred.cast::<f64>() + fraction) / divisor.len.cast::<f64>())
}

fn cis_pi(angle: Real) -> ComplexValue<f64> {
    ComplexValue { re: call("cospi", angle), im: call("sinpi", angle) }
}

fn reciprocal(z: ComplexValue<f64>) -> ComplexValue<f64> {
    z.conj() * call("reciprocal", z.re.mul_add(z.re, z.im * z.im))
}

fn call<'k>(function: &'static str, argument: Real<'k>) -> Real<'k> {
    let argument = Dynamic::of(argument, Primitive::Float(Format::F64));
    argument.apply(Operation::Call(function), &[]).typed()
}
