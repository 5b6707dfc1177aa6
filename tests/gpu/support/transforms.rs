//! Checks one transform against the f64 reference. Its plan runs twice in each direction, and guard
//! values surround and fill its arrays.

use super::reference::{self, C64, Float, assert_close, dense, offsets};
use super::{effort, logs};
use cuguard::fft::*;
use cuguard::*;
use fastrand::Rng;

pub const GENERATED: Fusion = Fusion::Exact { forward: Form::Generated, inverse: Form::Generated };
pub const UNFUSED: Fusion = Fusion::Exact { forward: Form::Unfused, inverse: Form::Unfused };
pub const LENGTHS: [usize; 16] = [1, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 31, 64, 131];
const SCALINGS: [Scaling; 4] = [Scaling::Backward, Scaling::Forward, Scaling::Ortho, Scaling::None];
/// Scalars before and after each array.
const MARGIN: usize = 8;
const GUARD: f64 = 768.0;

#[derive(Clone, Debug)]
pub struct Case {
    pub real: bool,
    pub shape: Vec<usize>,
    pub axes: Vec<usize>,
    /// The signal's and the spectrum's.
    pub strides: [Option<Vec<usize>>; 2],
    pub in_place: bool,
    pub scaling: Scaling,
    pub fusion: Fusion,
}

/// Axes in any order, with gaps between elements and rows.
pub fn random_strides(rng: &mut Rng, shape: &[usize]) -> Vec<usize> {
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
    pub fn dense(real: bool, shape: &[usize], axes: &[usize]) -> Self {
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

    pub fn random(rng: &mut Rng, lengths: &[usize], fusion: Fusion) -> Self {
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

    pub fn describe<K: Kind>(&self) -> FftPlanBuilder<K> {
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
    pub fn check<T: Float>(&self, stream: &Stream, rng: &mut Rng) -> Result<bool> {
        let (context, direction) = (stream.context(), Direction::Inverse);
        let fusion = if self.real {
            let plan =
                if self.in_place { self.describe::<Real<T>>().in_place() } else { self.describe() }
                    .build(context)?;
            let (arrays, hermitian) = self.check_forward(&plan, stream, rng)?;
            let any = reference::random::<T>(rng, hermitian.len(), true);
            // Only cuFFT as it is needs a spectrum that a real signal could have.
            let spectrum = if self.fusion == Fusion::Off { &hermitian } else { &any };
            self.run(stream, &arrays, direction, spectrum, false, &|from, to| match from {
                Some(from) => plan.inverse(stream, from.cast()?, to),
                None => plan.inverse_in_place(stream, to.cast()?),
            })?;
            let separate = Self { in_place: false, ..self.clone() };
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
        Ok(fusion != UNFUSED)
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

pub type Check = fn(&Case, &Stream, &mut Rng) -> Result<bool>;
pub const PRECISIONS: [Check; 2] = [Case::check::<f32>, Case::check::<f64>];

/// Runs every case, so that one run shows all that fail, and returns how many were fused.
pub fn check_all(cases: impl Iterator<Item = (Case, Check)>) -> Result<usize> {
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
    // cuFFT may refuse a callback or get it wrong. Nothing else may be turned down.
    let is_callbacks = |line: &String| line.contains("form Load") || line.contains("form Store");
    let (of_cufft, ours): (Vec<_>, Vec<_>) = logs::take().into_iter().partition(is_callbacks);
    println!("{all} cases, {fused} fused; callbacks that were not used: {of_cufft:?}");
    assert_eq!(ours, [""; 0]);
    assert_eq!(failed, 0);
    Ok(fused)
}

/// Checks `count` seeded cases, and returns how many were fused.
pub fn sweep(seed: u64, count: usize, fusion: Fusion) -> Result<usize> {
    let mut rng = Rng::with_seed(seed);
    check_all(
        (0..count).map(|index| (Case::random(&mut rng, &LENGTHS, fusion), PRECISIONS[index % 2])),
    )
}
