//! Closures before, between and after transforms, against the `f64` reference.

use super::{Strided, unravel};
use crate::support::reference::{self, C64, assert_close, dense, download, upload};
use crate::support::transforms::{GENERATED, UNFUSED};
use crate::support::*;
use cuguard::expr::*;
use cuguard::fft::*;
use cuguard::*;
use fastrand::Rng;

type C32 = Complex<f32>;
const GUARD: f64 = 768.0;

/// A random argument, with its value at each element of the whole shape.
struct Random<E> {
    layout: Strided,
    buffer: DeviceBuffer<f32>,
    /// The scalar that it starts at.
    start: usize,
    values: Vec<C64>,
    element: std::marker::PhantomData<E>,
}

impl<E: bytemuck::Pod> Random<E> {
    const PARTS: usize = size_of::<E>() / 4;

    fn new(stream: &Stream, rng: &mut Rng, shape: &[usize], broadcasts: bool) -> Result<Self> {
        let (layout, start) = (Strided::new(rng, shape, broadcasts), usize::from(rng.u8(..4) == 0));
        let scalars =
            Vec::from_iter((0..start + layout.len * Self::PARTS).map(|_| 2.0 * rng.f32() - 1.0));
        let value = |place: &usize| {
            reference::widen(&scalars[start + place * Self::PARTS..][..Self::PARTS])
        };
        let (values, element) = (layout.places.iter().map(value).collect(), Default::default());
        Ok(Self { buffer: stream.upload(&scalars)?, layout, start, values, element })
    }

    fn view(&self) -> Result<View<'_, E>> {
        View::strided(
            self.buffer.slice(self.start..)?.cast()?,
            &self.layout.shape,
            &self.layout.strides,
        )
    }

    /// Checks what `write` leaves in the array, and that it leaves the gaps alone.
    fn check(
        &mut self,
        stream: &Stream,
        expected: &[C64],
        what: impl std::fmt::Debug,
        write: impl FnOnce(ViewMut<E>) -> Result<()>,
    ) -> Outcome {
        let (layout, start) = (&self.layout, self.start);
        let mut before = stream.download(&self.buffer)?;
        write(ViewMut::strided(
            self.buffer.slice_mut(start..)?.cast()?,
            &layout.shape,
            &layout.strides,
        )?)?;
        let (mut after, mut actual) = (stream.download(&self.buffer)?, Vec::new());
        for parts in
            layout.places.iter().map(|at| start + at * Self::PARTS..start + (at + 1) * Self::PARTS)
        {
            actual.push(reference::widen(&after[parts.clone()]));
            before[parts.clone()].fill(0.0);
            after[parts].fill(0.0);
        }
        assert_close(&actual, expected, 4e-6, &what);
        assert!(before == after, "{what:?} wrote between its elements");
        Ok(())
    }
}

/// It is not zero for zeros, and takes a real and a complex array, a scalar and two positions.
fn mixing<T: Element>(
    rank: usize,
    to_pair: fn(Expr<T>) -> Expr<C32>,
    from_pair: fn(Expr<C32>) -> Expr<T>,
) -> Map<(T, f32, C32, C32), T> {
    Map::new(|value: Expr<T>, real: Expr<f32>, pair: Expr<C32>, scalar: Expr<C32>| {
        let place = (position(rank - 1) + 2 * position(0)) % 5;
        from_pair(to_pair(value) * (pair + real) + scalar * place.cast::<f32>() + 0.25)
    })
}

const SCALAR: C32 = C32::new(0.125, -0.25);

/// The other arguments of a [`mixing`] closure.
struct Mixer {
    shape: Vec<usize>,
    real: Random<f32>,
    pair: Random<C32>,
}

impl Mixer {
    fn new(stream: &Stream, rng: &mut Rng, shape: &[usize]) -> Result<Self> {
        let (real, pair) =
            (Random::new(stream, rng, shape, true)?, Random::new(stream, rng, shape, true)?);
        Ok(Self { shape: shape.into(), real, pair })
    }

    fn arguments(&self) -> Result<(View<'_, f32>, View<'_, C32>, C32)> {
        Ok((self.real.view()?, self.pair.view()?, SCALAR))
    }

    fn after<A>(&self, first: A) -> Result<(A, View<'_, f32>, View<'_, C32>, C32)> {
        self.arguments().map(|(real, pair, scalar)| (first, real, pair, scalar))
    }

    fn on_host(&self, values: &[C64], is_real: bool) -> Vec<C64> {
        let mix = |(flat, value): (usize, &C64)| {
            let index = unravel(flat, &self.shape);
            let place = ((index[index.len() - 1] + 2 * index[0]) % 5) as f64;
            let mixed = value * (self.pair.values[flat] + self.real.values[flat])
                + reference::widen(&[SCALAR.re, SCALAR.im]) * place
                + 0.25;
            if is_real { mixed.re.into() } else { mixed }
        };
        values.iter().enumerate().map(mix).collect()
    }
}

trait Signal: Kind<Scalar = f32, Signal: Element<Stored = <Self as Kind>::Signal>> {
    const REAL: bool = size_of::<Self::Signal>() == 4;

    fn mixing(rank: usize) -> Map<(Self::Signal, f32, C32, C32), Self::Signal>;
}

impl Signal for Real<f32> {
    fn mixing(rank: usize) -> Map<(f32, f32, C32, C32), f32> {
        mixing(rank, Expr::cast, Expr::re)
    }
}

impl Signal for C32 {
    fn mixing(rank: usize) -> Map<(C32, f32, C32, C32), C32> {
        mixing(rank, |it| it, |it| it)
    }
}

/// Pads with zeros or cuts.
fn resized(values: &[C64], from: &[usize], to: &[usize]) -> Vec<C64> {
    let element = |flat| {
        let index = unravel(flat, to);
        let place: usize = index.iter().zip(dense(from)).map(|(at, by)| at * by).sum();
        if index.iter().zip(from).all(|(at, len)| at < len) { values[place] } else { C64::ZERO }
    };
    (0..to.iter().product()).map(element).collect()
}

fn halved(shape: &[usize], axes: &[usize], is_real: bool) -> Vec<usize> {
    let len = |axis| {
        if is_real && axes.last() == Some(&axis) { shape[axis] / 2 + 1 } else { shape[axis] }
    };
    (0..shape.len()).map(len).collect()
}

type Case = (Vec<usize>, Vec<usize>);

/// One of each way in which the engine does an axis, and then seeded small shapes.
fn cases(seed: u64) -> Vec<Case> {
    let fixed: [(&[usize], &[usize]); 9] = [
        (&[3, 1024], &[1]),
        (&[2, 101], &[1]),
        (&[2, 334], &[1]),
        (&[2, 45], &[1]),
        (&[2, 36, 20], &[1, 2]),
        (&[60, 5], &[0]),
        (&[3, 2], &[1]),
        (&[1, 4], &[0]),
        (&[effort(40_000, 1 << 18)], &[0]),
    ];
    let mut rng = Rng::with_seed(seed);
    let random = (0..effort(8, 24)).map(|_| {
        let shape = Vec::from_iter(
            (0..rng.usize(1..=3)).map(|_| [1, 2, 3, 4, 6, 8, 15, 37][rng.usize(..8)]),
        );
        let mut axes = Vec::from_iter(0..shape.len());
        rng.shuffle(&mut axes);
        axes.truncate(rng.usize(1..=shape.len()));
        (shape, axes)
    });
    fixed.into_iter().map(|(shape, axes)| (shape.into(), axes.into())).chain(random).collect()
}

type Check = fn(&Stream, &Case, Fusion, &mut Rng) -> Outcome;

/// Runs each case in both forms, on as many threads as compiling can use.
fn check_cases(seed: u64, checks: [Check; 2]) -> Outcome {
    let (context, cases, threads) = (Context::primary(0)?, cases(seed), effort(1, 8));
    on_threads(threads, |thread| {
        let stream = context.new_stream()?;
        for (index, case) in cases.iter().enumerate().skip(thread).step_by(threads) {
            let mut rng = Rng::with_seed(seed << 16 | index as u64);
            for (check, fusion) in checks.iter().flat_map(|it| [(it, GENERATED), (it, UNFUSED)]) {
                check(&stream, case, fusion, &mut rng)?;
            }
        }
        Ok(())
    })
}

fn check_transforms<K: Signal>(
    stream: &Stream,
    (shape, axes): &Case,
    fusion: Fusion,
    rng: &mut Rng,
) -> Outcome {
    let (context, rank, whole) = (stream.context(), shape.len(), halved(shape, axes, K::REAL));
    let along = |shape: &[usize]| Vec::from_iter(axes.iter().map(|&axis| shape[axis]));
    // The array that is read may be longer or shorter than the transform, and the other shorter.
    let mut vary = |shape: &[usize], most: usize| {
        let (mut shape, varies) = (shape.to_vec(), rng.u8(..3) == 0);
        axes.iter()
            .filter(|_| varies)
            .for_each(|&axis| shape[axis] = rng.usize(1..=shape[axis] + most));
        shape
    };
    let shapes = [[vary(shape, 3), vary(&whole, 0)], [vary(&whole, 3), vary(shape, 0)]];
    let builder = |signal: &[usize], spectrum: &[usize]| {
        let builder = FftPlan::<K>::builder(signal).axes(axes).lengths(&along(shape));
        builder.spectrum_lengths(&along(spectrum)).scaling(Scaling::Ortho).fusion(fusion)
    };
    let scale = (along(shape).iter().product::<usize>() as f64).sqrt().recip();
    let (on_signal, on_spectrum) = (K::mixing(rank), C32::mixing(rank));

    let [from, to] = &shapes[0];
    let plan = builder(from, to).build_forward(context, &on_signal, &on_spectrum)?;
    assert_eq!(
        (plan.input_shape(), plan.output_shape(), plan.fusion()),
        (&from[..], &to[..], fusion)
    );
    let (input, [before, after]) = (
        Random::<K::Signal>::new(stream, rng, from, false)?,
        [from, to].map(|it| Mixer::new(stream, rng, it).unwrap()),
    );
    let signal = resized(&before.on_host(&input.values, K::REAL), from, shape);
    let spectrum = reference::scaled(reference::forward(&signal, shape, axes, K::REAL), scale);
    let (expected, what) =
        (after.on_host(&resized(&spectrum, &whole, to), false), (&plan, shape, axes, fusion));
    Random::<C32>::new(stream, rng, to, false)?.check(stream, &expected, what, |output| {
        plan.run(stream, (before.after(input.view()?)?, after.arguments()?), output)
    })?;

    let [from, to] = &shapes[1];
    let plan = builder(to, from).build_inverse(context, &on_spectrum, &on_signal)?;
    let (input, [before, after]) = (
        Random::<C32>::new(stream, rng, from, false)?,
        [from, to].map(|it| Mixer::new(stream, rng, it).unwrap()),
    );
    let spectrum = resized(&before.on_host(&input.values, false), from, &whole);
    let signal = reference::scaled(reference::inverse(&spectrum, shape, axes, K::REAL), scale);
    let (expected, what) = (
        after.on_host(&resized(&signal, shape, to), K::REAL),
        (&plan, shape, axes, fusion, "inverse"),
    );
    Random::<K::Signal>::new(stream, rng, to, false)?.check(stream, &expected, what, |output| {
        plan.run(stream, (before.after(input.view()?)?, after.arguments()?), output)
    })
}

pub fn fused_transforms_agree_with_the_reference() -> Outcome {
    check_cases(7, [check_transforms::<Real<f32>>, check_transforms::<C32>])
}

/// It works in place, and keeps some of what the output had.
fn check_filter<K: Signal>(
    stream: &Stream,
    (shape, axes): &Case,
    fusion: Fusion,
    rng: &mut Rng,
) -> Outcome {
    let (on_signal, on_spectrum) = (K::mixing(shape.len()), C32::mixing(shape.len()));
    let keep = Map::new(|a: Expr<K::Signal>, b: Expr<K::Signal>| {
        (position(0) % 3).eq(2).select::<K::Signal>(b, a)
    });
    let filter = Filter::<K>::builder(shape).axes(axes).fusion(fusion);
    let filter = filter.build_fused(stream.context(), &on_signal, &on_spectrum, &keep)?;
    let mut data = Random::<K::Signal>::new(stream, rng, shape, false)?;
    let [before, between] =
        [shape, &halved(shape, axes, K::REAL)].map(|it| Mixer::new(stream, rng, it).unwrap());
    let spectrum = reference::forward(&before.on_host(&data.values, K::REAL), shape, axes, K::REAL);
    let points: usize = axes.iter().map(|&axis| shape[axis]).product();
    let filtered = reference::inverse(&between.on_host(&spectrum, false), shape, axes, K::REAL);
    let choose = |flat: usize| match unravel(flat, shape)[0] % 3 {
        2 => data.values[flat],
        _ => filtered[flat] / points as f64,
    };
    let expected = Vec::from_iter((0..filtered.len()).map(choose));
    data.check(stream, &expected, (&filter, axes, fusion, K::REAL), |data| {
        filter.run(stream, (before.after(InPlace(0))?, between.arguments()?, InPlace(0)), data)
    })
}

pub fn fused_filters_agree_with_the_reference() -> Outcome {
    check_cases(8, [check_filter::<Real<f32>>, check_filter::<C32>])
}

/// Samples in, and the power and the loud bins out. Then a round trip with no closures at all.
fn check_types<T>(stream: &Stream, fusion: Fusion) -> Outcome
where
    T: reference::Float + Float,
{
    let (context, mut rng, shape) = (stream.context(), Rng::with_seed(9), [5, 64]);
    let samples = Vec::from_iter((0..5 * 64).map(|_| rng.i16(-100..100)));
    let before = Map::new(|sample: Expr<i16>| sample.cast::<T>() / T::round(128.0));
    let after =
        Map::new(|z: Expr<Complex<T>>| (z.cast::<Complex<f64>>().norm_sqr(), position(1).ge(30)));
    let builder = FftPlan::<Real<T>>::builder(&shape).axes(&[1]).fusion(fusion);
    let plan = builder.build_forward(context, &before, &after)?;
    let (mut powers, mut flags) =
        (stream.zeros(plan.output_len())?, stream.zeros(plan.output_len())?);
    plan.run(stream, (&stream.upload(&samples)?, ()), (&mut powers, &mut flags))?;
    let signal = Vec::from_iter(samples.iter().map(|&it| C64::from(f64::from(it) / 128.0)));
    let expected = Vec::from_iter(
        reference::forward(&signal, &shape, &[1], true).iter().map(|it| it.norm_sqr().into()),
    );
    assert_close(&download::<f64, _>(stream, &powers)?, &expected, 2.0 * T::TOLERANCE, fusion);
    assert!(stream.download(&flags)?.into_iter().eq((0..5 * 33).map(|at| u8::from(at % 33 >= 30))));

    let (mut spectrum, mut back) =
        (stream.zeros(5 * 33)?, stream.upload(&[T::round(GUARD); 1 + 5 * 64])?);
    builder.build_forward(context, (), ())?.run(
        stream,
        (&upload::<T, T>(stream, &signal)?, ()),
        &mut spectrum,
    )?;
    let (inverse, kept) =
        (builder.build_inverse(context, (), ())?, download::<T, _>(stream, &spectrum)?);
    for start in [1, 0] {
        inverse.run(stream, (&spectrum, ()), back.slice_mut(start..start + 5 * 64)?)?;
        assert_close(
            &download::<T, _>(stream, &back)?[start..][..5 * 64],
            &signal,
            2.0 * T::TOLERANCE,
            fusion,
        );
    }
    assert_eq!(download::<T, _>(stream, &spectrum)?, kept);
    Ok(())
}

pub fn fused_jobs_of_other_types() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    for fusion in [GENERATED, Fusion::Off, Fusion::On, Fusion::Measured, Fusion::Auto] {
        check_types::<f32>(&stream, fusion)?;
        check_types::<f64>(&stream, fusion)?;
        #[cfg(feature = "half")]
        check_types::<half::f16>(&stream, fusion)?;
    }
    Ok(())
}

fn launches() -> Option<u64> {
    simulator().map(|simulator| simulator.call_count("cuLaunchKernelEx"))
}

/// Three chunks and a part, in a cache of 50 or 60 MiB. The rows differ only by their gains.
pub fn fused_jobs_in_chunks() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let (stream, shape) = (Context::primary(0)?.new_stream()?, [165, 255, 256]);
    let image = reference::random::<f32>(&mut Rng::with_seed(10), 255 * 256, false);
    let gains = Vec::from_iter((0..165).map(|row| 1.0 + row as f32));
    let before =
        Map::new(|pixel: Expr<f32>, gain: Expr<f32>, twice: Expr<f32>| pixel * gain * twice);
    let after = Map::new(|z: Expr<C32>| z.abs());
    let plan = FftPlan::<Real<f32>>::builder(&shape).axes(&[1, 2]).fusion(GENERATED);
    let plan = plan.build_forward(stream.context(), &before, &after)?;
    let (mut sizes, gains_buffer, start) =
        (stream.zeros(plan.output_len())?, stream.upload(&gains)?, launches());
    let pixels = upload::<f32, f32>(&stream, &image)?;
    let arguments =
        (View::new(&pixels, &shape[1..])?, View::new(&gains_buffer, &[165, 1, 1])?, 2.0);
    plan.run(&stream, (arguments, ()), &mut sizes)?;
    assert!(launches().zip(start).is_none_or(|(end, start)| end - start >= 6));
    let spectrum = reference::forward(&image, &shape[1..], &[0, 1], true);
    for (row, gain) in download::<f32, _>(&stream, &sizes)?.chunks(spectrum.len()).zip(gains) {
        let expected =
            Vec::from_iter(spectrum.iter().map(|it| C64::from(2.0 * f64::from(gain) * it.norm())));
        assert_close(row, &expected, 2e-6, gain);
    }
    Ok(())
}

/// Each row is a chunk, and the second starts at an odd element.
pub fn chunks_keep_alignment_and_positions() -> Outcome {
    const ROW: usize = 9 << 18;
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let stream = Context::primary(0)?.new_stream()?;
    let (mut impulses, mut sizes) = (stream.zeros::<f32>(3 * ROW + 2)?, stream.zeros(3 * ROW / 2)?);
    stream.fill(impulses.slice_mut(ROW + 1..=ROW + 1)?, 2.0)?;
    let (rows, plan) = (
        View::strided(&impulses, &[3, ROW], &[ROW + 1, 1])?,
        FftPlan::<Real<f32>>::builder(&[3, ROW]),
    );
    let (plan, counted) =
        (plan.axes(&[1]).spectrum_lengths(&[ROW / 2]).fusion(GENERATED), |z: Expr<C32>| {
            z.re() + position(0).cast::<f32>()
        });
    for (after, expected, is_chunked) in [
        (Map::new(Expr::<C32>::re), [0.0, 2.0, 0.0], true),
        (Map::new(counted), [0.0, 3.0, 2.0], false),
    ] {
        let start = launches().unwrap();
        plan.build_forward(stream.context(), (), &after)?.run(&stream, (&rows, ()), &mut sizes)?;
        assert_eq!(launches().unwrap() - start >= 6, is_chunked);
        for (row, wanted) in stream.download(&sizes)?.chunks(ROW / 2).zip(expected) {
            assert!(row.iter().all(|size| (size - wanted).abs() < 1e-5), "{} for {wanted}", row[0]);
        }
    }
    Ok(())
}

pub fn fused_closures_take_no_pass() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (signal, spectrum) =
        (Map::new(|x: Expr<f32>| x.abs()), Map::new(|z: Expr<C32>, by: Expr<f32>| z * by));
    for (shape, axes, passes) in [([4, 256], &[1][..], 1), ([256, 256], &[0, 1], 3)] {
        let filter = Filter::<Real<f32>>::builder(&shape).axes(axes).fusion(GENERATED);
        let (filter, mut data) = (
            filter.build_fused(stream.context(), &signal, &spectrum, &signal)?,
            stream.zeros(shape[0] * shape[1])?,
        );
        let compilations = || simulator().unwrap().call_count("cuLinkComplete");
        let (start, compiled) = (launches().unwrap(), compilations());
        for gain in [1.0, 2.0] {
            filter.run(&stream, (InPlace(0), gain, ()), &mut data)?;
        }
        assert_eq!([launches().unwrap() - start, compilations() - compiled], [2 * passes, passes]);
    }
    Ok(())
}

pub fn fused_jobs_are_recorded_and_ordered() -> Outcome {
    let rig = Rig::primary()?;
    let ([first, second], times) = (rig.streams(), Map::new(|z: Expr<C32>, by: Expr<f32>| z * by));
    for fusion in [GENERATED, UNFUSED] {
        let filter = Filter::<Real<f32>>::builder(&[6, 74]).fusion(fusion);
        let filter = filter.build_fused(&rig.context, (), &times, ())?;
        let (mut data, mut gain) = (first.upload(&[1.0f32; 6 * 74])?, first.upload(&[2.0f32])?);
        let graph =
            rig.context.record(|stream| filter.run(stream, (InPlace(0), &gain, ()), &mut data))?;
        graph.replay(&first)?;
        rig.hold(&first)?;
        first.fill(&mut gain, 3.0)?;
        filter.run(&second, (InPlace(0), &gain, ()), &mut data)?;
        drop(filter);
        graph.replay(&first)?;
        assert_close(
            &download::<f32, _>(&second, &data)?,
            &[C64::from(18.0); 6 * 74],
            3e-6,
            fusion,
        );
    }
    Ok(())
}

pub fn fused_jobs_refuse_what_they_cannot_do() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (context, times) = (stream.context(), Map::new(|z: Expr<C32>, by: Expr<C32>| z * by));
    let plan = || FftPlan::<C32>::builder(&[2, 8]);
    invalid(plan().signal_strides(&[9, 1]).build_forward(context, (), ()), &["views"]);
    invalid(plan().only(Direction::Forward).build_inverse(context, (), ()), &["`only`"]);
    invalid(plan().lengths(&[2, 4]).build_inverse(context, (), ()), &["larger than the transform"]);
    let direct = Fusion::Exact { forward: Form::Direct, inverse: Form::Unfused };
    invalid(plan().fusion(direct).build_forward(context, (), ()), &["Direct", "convolution"]);
    let counts = Map::new(|z: Expr<C32>| z * position(2).cast::<f32>());
    invalid(plan().build_forward(context, (), &counts), &["axis 2", "[2, 8]"]);
    #[cfg(feature = "half")]
    refused(
        Filter::<Real<half::f16>>::builder(&[8]).build_fused(context, (), (), ()),
        ErrorKind::Unsupported,
        &["overflow f16"],
    );
    let filter = Filter::<C32>::builder(&[2, 8]).axes(&[1]);
    invalid(filter.clone().response_batch(&[2]).build_fused(context, (), &times, ()), &["view"]);

    let (filter, mut data, three) =
        (filter.build_fused(context, (), &times, ())?, stream.zeros(16)?, stream.zeros(3)?);
    invalid(
        filter.run(&stream, (InPlace(0), &three, ()), &mut data),
        &["argument 1", "3 elements", "[2, 8]"],
    );
    invalid(
        filter.run(&stream, (InPlace(0), View::new(&three, &[3, 1])?, ()), &mut data),
        &["[3, 1]", "broadcast"],
    );
    invalid(
        filter.run(&stream, (C32::ONE, C32::ONE, ()), data.slice_mut(..8)?),
        &["output 0", "8 elements"],
    );
    let reshapes = plan().lengths(&[4, 4]).build_forward(context, (), ())?;
    invalid(reshapes.run(&stream, (InPlace(0), ()), &mut data), &["argument 0", "InPlace"]);
    let elsewhere = Context::create(0)?.new_stream()?;
    crossed(
        filter.run(&elsewhere, (C32::ONE, C32::ONE, ()), &mut elsewhere.zeros(16)?),
        context,
        elsewhere.context(),
    );

    filter.run(&stream, (C32::ONE, C32::I, ()), &mut data)?;
    assert_eq!(stream.download(&data)?, [C32::I; 16]);
    let empty = FftPlan::<C32>::builder(&[0, 8]).axes(&[1]).build_forward(context, (), &times)?;
    Ok(empty.run(&stream, (C32::ONE, data.slice(..8)?), &mut stream.zeros(0)?)?)
}

/// It is too long for a pass, so it becomes kernels of its own.
pub fn a_long_closure_runs_beside_the_passes() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let long = Map::new(|z: Expr<C32>| (0..1100).fold(z, |sum, _| sum + z));
    let plan = FftPlan::<C32>::builder(&[8]).fusion(GENERATED);
    let spectrum =
        plan.build_forward(stream.context(), (), &long)?.call(&stream, (C32::ONE, ()))?;
    assert_eq!(stream.download(&spectrum)?[..2], [C32::from(8.0 * 1101.0), C32::ZERO]);
    Ok(())
}

pub fn fused_inputs_are_whole_unless_viewed() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (context, builder) = (stream.context(), FftPlan::<C32>::builder(&[4, 8]).axes(&[1]));
    let times = Map::new(|a: Expr<C32>, b: Expr<C32>| a * b);
    let (forward, inverse) =
        (builder.build_forward(context, (), ())?, builder.build_inverse(context, (), ())?);
    let windowed = builder.build_forward(context, &times, ())?;
    let filter = Filter::<C32>::builder(&[4, 8]).axes(&[1]).build_fused(context, (), (), ())?;
    let (ones, mut out) = (stream.upload(&[C32::ONE; 32])?, stream.zeros(32)?);
    let row = ones.slice(..8)?;
    for len in [1, 7, 8] {
        let (short, has) = (ones.slice(..len)?, format!("argument 0 has {len} elements"));
        let words = [&has[..], "[4, 8]", "all 32", "`View`"];
        invalid(forward.run(&stream, (short, ()), &mut out), &words);
        invalid(inverse.run(&stream, (short, ()), &mut out), &words);
        invalid(filter.run(&stream, (short, (), ()), &mut out), &words);
        invalid(windowed.run(&stream, ((short, row), ()), &mut out), &words);
        invalid(windowed.run(&stream, ((short, View::new(row, &[8])?), ()), &mut out), &words);
        invalid(
            windowed.run(&stream, ((C32::ONE, short), ()), &mut out),
            &["argument 1", "all 32"],
        );
    }
    assert_eq!(stream.download(&out)?, [C32::ZERO; 32]);

    let check = |run: &dyn Fn(&mut DeviceBuffer<C32>) -> Result<()>| -> Outcome {
        let mut out = stream.zeros(32)?;
        run(&mut out)?;
        let expected =
            Vec::from_iter((0..32).map(|at| C64::from(if at % 8 == 0 { 8.0 } else { 0.0 })));
        assert_close(&download::<f32, _>(&stream, &out)?, &expected, 1e-6, "ones");
        Ok(())
    };
    check(&|out| forward.run(&stream, (View::new(row, &[8])?, ()), out))?;
    check(&|out| forward.run(&stream, (C32::ONE, ()), out))?;
    check(&|out| windowed.run(&stream, ((&ones, row), ()), out))?;
    check(&|out| windowed.run(&stream, ((row, &ones), ()), out))?;
    check(&|out| windowed.run(&stream, ((View::new(row, &[1, 8])?, row), ()), out))?;
    let made = Map::new(|| position(1).lt(8).cast::<C32>());
    let made = builder.build_forward(context, &made, ())?;
    check(&|out| made.run(&stream, ((), ()), out))
}

/// A real line's frequencies meet the closure in pairs, whose middle falls differently for each length.
pub fn real_filters_give_each_frequency_its_own_factor() -> Outcome {
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, Rng::with_seed(9));
    let product = Map::new(|z: Expr<Complex<f64>>, factor: Expr<Complex<f64>>| z * factor);
    for len in [2, 4, 6, 10, 16, 42, 62, 90, 100, 250, 256, 462, 1000, 1024, 1250, 4374] {
        let (shape, bins) = ([3, len], len / 2 + 1);
        let signal = reference::random::<f64>(&mut rng, 3 * len, false);
        let factors = reference::random::<f64>(&mut rng, bins, true);
        let builder = Filter::<Real<f64>>::builder(&shape).axes(&[1]).fusion(GENERATED);
        let filter = builder.build_fused(stream.context(), (), &product, ())?;
        let mut data = reference::upload::<f64, f64>(&stream, &signal)?;
        filter.run(&stream, (InPlace(0), &stream.upload(&factors)?, ()), &mut data)?;
        let spectrum = reference::forward(&signal, &shape, &[1], true);
        let spectrum = reference::weigh(&spectrum, &factors, &[3, bins], &[1]);
        let expected = reference::inverse(&spectrum, &shape, &[1], true);
        let actual = reference::download::<f64, _>(&stream, &data)?;
        reference::assert_close(&reference::scaled(actual, len as f64), &expected, 1e-14, len);
    }
    Ok(())
}

/// Both calls have one layout, but only the first may keep its data in the output between passes.
pub fn an_output_holds_the_data_between_passes_unless_it_is_read() -> Outcome {
    // Where `f64` is slow, these axes are split.
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let (stream, shape) = (Context::primary(0)?.new_stream()?, [48, 300]);
    let plus = Map::new(|z: Expr<C64>, term: Expr<C64>| z + term);
    let plan = FftPlan::<C64>::builder(&shape).fusion(GENERATED);
    let plan = plan.build_forward(stream.context(), (), &plus)?;
    let values = reference::random::<f64>(&mut Rng::with_seed(4), plan.output_len(), true);
    let (input, mut output) = (stream.upload(&values)?, stream.zeros(values.len())?);
    let spectrum = reference::forward(&values, &shape, &[0, 1], false);
    let allocations = || simulator().map(|it| it.call_count("cuMemAlloc"));
    for times in [1.0, 2.0] {
        let before = allocations();
        match times {
            1.0 => plan.run(&stream, (&input, &input), &mut output)?,
            _ => plan.run(&stream, (&input, InPlace(0)), &mut output)?,
        }
        assert!(before.is_none() || (allocations() > before) == (times == 2.0));
        let expected = Vec::from_iter(spectrum.iter().zip(&values).map(|(z, x)| z * times + x));
        reference::assert_close(&stream.download(&output)?, &expected, 1e-14, times);
    }
    Ok(())
}
