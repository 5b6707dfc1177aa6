//! Seeded random transforms against the f64 reference: kind, precision, shape, axes, layout,
//! placement and scaling. Every plan runs twice, and guard values surround and fill its arrays.

use crate::support::reference::{self, C64, Float, assert_close, dense, offsets};
use crate::support::*;
use cuguard::fft::*;
use cuguard::*;
use fastrand::Rng;

tests! {
    shard_0, shard_1, shard_2, shard_3,
    fused_shard_0 [Gpu, Toolkit], fused_shard_1 [Gpu, Toolkit], fused_shard_2 [Gpu, Toolkit], fused_shard_3 [Gpu, Toolkit],
    odd_real_rows_leave_their_padding_alone,
    generated_kernels_at_every_length [Gpu, Nvrtc],
    prime_lengths,
    a_prime_above_a_million,
    large_calls_repeat_over_a_second_batch_axis,
    half_precision [Half],
}

const LENGTHS: [usize; 16] = [1, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 31, 64, 131];
const SCALINGS: [Scaling; 4] = [Scaling::Backward, Scaling::Forward, Scaling::Ortho, Scaling::None];
/// Scalars before and after each array.
const MARGIN: usize = 8;
const GUARD: f64 = 768.0;

#[derive(Clone, Debug)]
struct Case {
    real: bool,
    shape: Vec<usize>,
    axes: Vec<usize>,
    /// The signal's and the spectrum's.
    strides: [Option<Vec<usize>>; 2],
    in_place: bool,
    scaling: Scaling,
    fusion: Fusion,
}

/// Axes in any order, with gaps between elements and rows.
fn random_strides(rng: &mut Rng, shape: &[usize]) -> Vec<usize> {
    let mut order: Vec<_> = (0..shape.len()).rev().collect();
    if rng.bool() {
        rng.shuffle(&mut order);
    }
    let (mut strides, mut next) = (vec![0; shape.len()], [1, 1, 2, 3][rng.usize(..4)]);
    for axis in order {
        strides[axis] = next;
        next = next * (shape[axis] + [0, 0, 1, 2][rng.usize(..4)]) + usize::from(rng.u8(..6) == 0);
    }
    strides
}

impl Case {
    fn dense(real: bool, shape: &[usize], axes: &[usize]) -> Self {
        Self {
            real,
            shape: shape.into(),
            axes: axes.into(),
            strides: [None, None],
            in_place: false,
            scaling: Scaling::Backward,
            fusion: Fusion::Off,
        }
    }

    fn random(rng: &mut Rng, lengths: &[usize], fusion: Fusion) -> Self {
        let shape = loop {
            let shape: Vec<_> =
                (0..rng.usize(1..=5)).map(|_| lengths[rng.usize(..lengths.len())]).collect();
            if shape.iter().product::<usize>() <= effort(3000, 40_000) {
                break shape;
            }
        };
        let mut axes: Vec<_> = (0..shape.len()).collect();
        if rng.bool() {
            rng.shuffle(&mut axes);
        }
        axes.drain(..rng.usize(..shape.len()));
        let mut case = Self {
            in_place: rng.u8(..3) == 0,
            scaling: SCALINGS[rng.usize(..4)],
            fusion,
            ..Self::dense(rng.bool(), &shape, &axes)
        };
        let mut halved = shape.clone();
        let last = axes[axes.len() - 1];
        halved[last] = if case.real { shape[last] / 2 + 1 } else { shape[last] };
        if rng.bool() && !(case.real && case.in_place) {
            let signal = rng.bool().then(|| random_strides(rng, &shape));
            case.strides = [
                signal.clone(),
                if case.in_place {
                    signal
                } else {
                    rng.bool().then(|| random_strides(rng, &halved))
                },
            ];
        }
        case
    }

    fn describe<K: Kind>(&self) -> FftPlanBuilder<K> {
        let mut builder = FftPlan::builder(&self.shape)
            .axes(&self.axes)
            .scaling(self.scaling)
            .fusion(self.fusion);
        if let Some(strides) = &self.strides[0] {
            builder = builder.signal_strides(strides);
        }
        self.strides[1].iter().fold(builder, |builder, strides| builder.spectrum_strides(strides))
    }

    fn scale(&self, direction: Direction) -> f64 {
        let n = self.axes.iter().map(|&axis| self.shape[axis] as f64).product::<f64>();
        match (self.scaling, direction) {
            (Scaling::Ortho, _) => n.powf(-0.5),
            (Scaling::Backward, Direction::Inverse) | (Scaling::Forward, Direction::Forward) => {
                1.0 / n
            }
            _ => 1.0,
        }
    }

    /// Returns whether the plan was fused.
    fn check<T: Float>(&self, stream: &Stream, rng: &mut Rng) -> Result<bool> {
        let (context, direction) = (stream.context(), Direction::Inverse);
        let fusion = if self.real {
            let plan =
                if self.in_place { self.describe::<Real<T>>().in_place() } else { self.describe() }
                    .build(context)?;
            let (arrays, hermitian) = self.check_forward(&plan, stream, rng)?;
            self.run(stream, &arrays, direction, &hermitian, false, &|from, to| match from {
                Some(from) => plan.inverse(stream, from.cast()?, to),
                None => plan.inverse_in_place(stream, to.cast()?),
            })?;
            let (separate, any) = (
                Self { in_place: false, ..self.clone() },
                reference::random::<T>(rng, hermitian.len(), true),
            );
            separate.run(stream, &arrays, direction, &any, true, &|from, to| {
                plan.inverse_preserving(stream, from.unwrap().cast()?, to)
            })?;
            plan.fusion()
        } else {
            let plan = self.describe::<Complex<T>>().build(context)?;
            let (arrays, spectrum) = self.check_forward(&plan, stream, rng)?;
            self.run::<T>(stream, &arrays, direction, &spectrum, true, &|from, to| match from {
                Some(from) => plan.inverse(stream, from.cast()?, to.cast()?),
                None => plan.inverse_in_place(stream, to.cast()?),
            })?;
            plan.fusion()
        };
        Ok(fusion != Fusion::Exact { forward: Form::Unfused, inverse: Form::Unfused })
    }

    /// Returns the plan's arrays, and a spectrum of modest size that its signal could have.
    fn check_forward<K: Kind<Scalar: Float>>(
        &self,
        plan: &FftPlan<K>,
        stream: &Stream,
        rng: &mut Rng,
    ) -> Result<([Array; 2], Vec<C64>)> {
        let parts = if self.real { 1 } else { 2 };
        if !(self.real && self.in_place) {
            assert_eq!(
                plan.signal_strides(),
                self.strides[0].clone().unwrap_or(dense(&self.shape))
            );
        }
        let arrays = [
            Array {
                offsets: offsets(&self.shape, plan.signal_strides()),
                parts,
                len: plan.signal_len() * parts,
            },
            Array {
                offsets: offsets(plan.spectrum_shape(), plan.spectrum_strides()),
                parts: 2,
                len: plan.spectrum_len() * 2,
            },
        ];
        let signal = reference::random::<K::Scalar>(rng, arrays[0].offsets.len(), !self.real);
        self.run::<K::Scalar>(stream, &arrays, Direction::Forward, &signal, true, &|from, to| {
            match from {
                Some(from) => plan.forward(stream, from.cast()?, to.cast()?),
                None => plan.forward_in_place(stream, to.cast()?),
            }
        })?;
        let ortho = Self { scaling: Scaling::Ortho, ..self.clone() }.scale(Direction::Forward);
        Ok((
            arrays,
            reference::scaled(
                reference::forward(&signal, &self.shape, &self.axes, self.real),
                ortho,
            ),
        ))
    }

    fn run<T: Float>(
        &self,
        stream: &Stream,
        arrays: &[Array; 2],
        direction: Direction,
        values: &[C64],
        preserves: bool,
        transform: Transform<T>,
    ) -> Result<()> {
        let (input, output) = (&arrays[direction as usize], &arrays[1 - direction as usize]);
        let unscaled =
            if direction == Direction::Forward { reference::forward } else { reference::inverse };
        let expected = reference::scaled(
            unscaled(values, &self.shape, &self.axes, self.real),
            self.scale(direction),
        );
        let (stored, what) =
            (input.store::<T>(values), (self, direction, preserves, std::any::type_name::<T>()));
        for _ in 0..2 {
            let (mut from, mut to) =
                (stream.upload(&stored)?, stream.upload(&output.store::<T>(&[]))?);
            let from_inside = from.slice_mut(MARGIN..MARGIN + input.len)?;
            let result = if self.in_place {
                transform(None, from_inside).and_then(|()| stream.download(&from))?
            } else {
                transform(Some(from_inside), to.slice_mut(MARGIN..MARGIN + output.len)?)?;
                let left = stream.download(&from)?;
                assert!(
                    if preserves { left == stored } else { input.guards_hold(&left, true) },
                    "the input changed for {what:?}"
                );
                stream.download(&to)?
            };
            assert_close(&output.load(&result), &expected, T::TOLERANCE, what);
            // The padding of a real row in place belongs to the spectrum.
            assert!(
                output.guards_hold(&result, self.strides != [None, None] || !self.real),
                "a guard value changed for {what:?}"
            );
        }
        Ok(())
    }
}

/// Takes the input, or `None` in place, and the output.
type Transform<'a, T> = &'a dyn Fn(Option<DeviceSliceMut<T>>, DeviceSliceMut<T>) -> Result<()>;

/// Where an array's elements lie among `len` scalars.
struct Array {
    offsets: Vec<usize>,
    parts: usize,
    len: usize,
}

impl Array {
    fn places(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.offsets
            .iter()
            .map(|offset| MARGIN + offset * self.parts..MARGIN + (offset + 1) * self.parts)
    }

    fn store<T: Float>(&self, values: &[C64]) -> Vec<T> {
        let mut scalars = vec![T::round(GUARD); self.len + 2 * MARGIN];
        self.places().zip(values).for_each(|(place, value)| {
            scalars[place].copy_from_slice(&[value.re, value.im].map(T::round)[..self.parts])
        });
        scalars
    }

    fn load<T: Float>(&self, scalars: &[T]) -> Vec<C64> {
        self.places().map(|place| reference::widen(&scalars[place])).collect()
    }

    fn guards_hold<T: Float>(&self, scalars: &[T], in_gaps_too: bool) -> bool {
        let (mut scalars, guard) = (scalars.to_vec(), T::round(GUARD));
        self.places()
            .chain((!in_gaps_too).then_some(MARGIN..MARGIN + self.len))
            .for_each(|place| scalars[place].fill(guard));
        scalars.iter().all(|&scalar| scalar == guard)
    }
}

type Check = fn(&Case, &Stream, &mut Rng) -> Result<bool>;
const PRECISIONS: [Check; 2] = [Case::check::<f32>, Case::check::<f64>];

/// Runs every case, so that one run shows all that fail, and returns how many were fused.
fn check_all(cases: impl Iterator<Item = (Case, Check)>) -> Result<usize> {
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, Rng::with_seed(0));
    let (mut failed, mut fused, mut all) = (0, 0, 0);
    for (case, check) in cases {
        let run = || {
            check(&case, &stream, &mut rng).unwrap_or_else(|error| panic!("{error} for {case:?}"))
        };
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)) {
            Ok(was_fused) => fused += usize::from(was_fused),
            Err(_) => failed += 1,
        }
        all += 1;
        assert!(failed < 12, "too many of the first {all} cases failed");
    }
    let rejected: Vec<_> = logs::take()
        .into_iter()
        .filter(|line| !line.contains("only a dense") && !line.contains("one cuFFT call"))
        .collect();
    println!("{all} cases, {fused} fused; fused forms that were rejected: {rejected:?}");
    assert_eq!(failed, 0);
    Ok(fused)
}

fn sweep(seed: u64, count: usize, fusion: Fusion) -> Result<usize> {
    let mut rng = Rng::with_seed(seed);
    check_all(
        (0..count).map(|index| (Case::random(&mut rng, &LENGTHS, fusion), PRECISIONS[index % 2])),
    )
}

macro_rules! shards {
    ($($plain:ident $fused:ident $seed:literal;)+) => {$(
        fn $plain() -> Outcome {
            Ok(sweep($seed, effort(150, 600), Fusion::Off).map(drop)?)
        }

        fn $fused() -> Outcome {
            assert!(sweep($seed, effort(20, 600), Fusion::On)? > 0);
            Ok(())
        }
    )+};
}

shards! { shard_0 fused_shard_0 0; shard_1 fused_shard_1 1; shard_2 fused_shard_2 2; shard_3 fused_shard_3 3; }

/// cuFFT by itself writes the element after each such row, the last included.
fn odd_real_rows_leave_their_padding_alone() -> Outcome {
    let case = |(rows, n): (usize, usize)| Case {
        strides: [Some(vec![n + 1, 1]), None],
        ..Case::dense(true, &[rows, n], &[1])
    };
    let cases =
        [1, 2, 16].into_iter().flat_map(|rows| [3, 9, 31, 63, 131].map(|n| case((rows, n))));
    Ok(check_all(cases.flat_map(|case| PRECISIONS.map(|check| (case.clone(), check)))).map(drop)?)
}

fn generated_kernels_at_every_length() -> Outcome {
    let fusion = Fusion::Exact { forward: Form::Generated, inverse: Form::Generated };
    let case = |shape: &[usize], axes: &[usize], in_place| Case {
        in_place,
        scaling: Scaling::Ortho,
        fusion,
        ..Case::dense(false, shape, axes)
    };
    let lengths = (4..=14).step_by(effort(5, 1)).map(|power| 1 << power);
    let lines = lengths.flat_map(|n| [case(&[3, n], &[1], false), case(&[2, n, 21], &[1], true)]);
    let cases = lines.chain([case(&[16, 3, 64, 32], &[3, 0, 2], false)]);
    let in_each_precision = |case: Case| {
        PRECISIONS.map(|check| (case.clone(), check)).into_iter().take(if case.shape[1] > 8192 {
            1
        } else {
            2
        })
    };
    Ok(check_all(cases.flat_map(in_each_precision)).map(|fused| assert!(fused > 0))?)
}

fn in_each_kind(shapes: &[(&[usize], &[usize])], placements: &[bool]) -> Outcome {
    let kinds = placements.iter().flat_map(|&in_place| [(in_place, false), (in_place, true)]);
    let cases = kinds.flat_map(|(in_place, real)| {
        shapes.iter().map(move |(shape, axes)| Case { in_place, ..Case::dense(real, shape, axes) })
    });
    Ok(check_all(cases.flat_map(|case| PRECISIONS.map(|check| (case.clone(), check)))).map(drop)?)
}

fn prime_lengths() -> Outcome {
    in_each_kind(&[(&[3, 4093], &[1]), (&[4093, 2], &[0]), (&[131, 131], &[0, 1])], &[false, true])
}

fn a_prime_above_a_million() -> Outcome {
    if simulator().is_some() {
        return Ok(check_all([(Case::dense(true, &[1_000_003], &[0]), PRECISIONS[0])].into_iter())
            .map(drop)?);
    }
    in_each_kind(&[(&[1_000_003], &[0])], &[false])
}

fn large_calls_repeat_over_a_second_batch_axis() -> Outcome {
    let case = |real| {
        (Case { scaling: Scaling::None, ..Case::dense(real, &[5, 256, 1024], &[1]) }, PRECISIONS[0])
    };
    Ok(check_all([false, true].into_iter().take(effort(1, 2)).map(case)).map(drop)?)
}

fn half_precision() -> Outcome {
    #[cfg(feature = "half")]
    {
        let (mut rng, checks): (_, [Check; 2]) =
            (Rng::with_seed(5), [Case::check::<half::f16>, Case::check::<half::bf16>]);
        check_all((0..effort(100, 300)).map(|index| {
            (Case::random(&mut rng, &[1, 2, 4, 8, 16, 64], Fusion::Off), checks[index % 2])
        }))?;
        let odd = FftPlan::<Real<half::f16>>::builder(&[8, 12]).build(&Context::primary(0)?);
        refused(odd, ErrorKind::Unsupported, &["f16", "powers of two", "length 12"]);
    }
    Ok(())
}
