//! Checks, warms up and times the sides of one case.

use crate::bench::{Bench, ELEMENTS, POISON, ROUNDS};
use crate::failure::{Result, contain};
use crate::reference::{Probes, Scalar};

/// One way to do a case's work.
pub struct Side<'a> {
    pub name: &'static str,
    pub note: String,
    /// The side's output is this many times the expected one.
    pub gain: f64,
    /// How many times over it does what another case does once, each of which adds to its error.
    pub steps: usize,
    /// Does the work, waits for it, and returns the seconds that one call took.
    pub sample: Box<dyn FnMut() -> Result<f64> + 'a>,
}

impl<'a> Side<'a> {
    pub fn new(name: &'static str, sample: impl FnMut() -> Result<f64> + 'a) -> Self {
        Self { name, note: String::new(), gain: 1.0, steps: 1, sample: Box::new(sample) }
    }

    /// The side that `prepare` makes for this name, or else one that fails with its error.
    pub fn attempt(name: &'static str, prepare: impl FnOnce(&'static str) -> Result<Self>) -> Self {
        contain(|| prepare(name))
            .unwrap_or_else(|error| Self::new(name, move || Err(error.to_string().into())))
    }
}

pub struct Outcome {
    pub side: &'static str,
    pub note: String,
    pub timing: Result<Timing>,
}

pub struct Timing {
    pub median_ns: f64,
    /// The interquartile range over the median.
    pub spread: f64,
}

impl Timing {
    pub fn of(mut seconds: Vec<f64>) -> Result<Self> {
        seconds.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quarter| seconds[seconds.len() * quarter / 4]);
        if median <= 0.0 {
            return Err("the time is lost in the noise".into());
        }
        Ok(Self { median_ns: median * 1e9, spread: (high - low) / median })
    }
}

/// A name, and what races the sides of that case.
pub type Case = (String, Box<dyn Fn(&Bench) -> Result<Vec<Outcome>>>);

pub fn case(name: &str, run: impl Fn(&Bench) -> Result<Vec<Outcome>> + 'static) -> Case {
    (name.into(), Box::new(run))
}

/// `check` must spoil the side's output, take one sample and verify the output. A side that fails
/// drops out, and the others go on.
pub fn race(
    bench: &Bench,
    rounds: usize,
    mut sides: Vec<Side>,
    mut check: impl FnMut(&mut Side) -> Result,
) -> Result<Vec<Outcome>> {
    // cuguard's users have no current context, so it must pay for entering one.
    let bind = |side: &Side| bench.set_current(!side.name.starts_with("cuguard"));
    let checked = |side: &mut Side| contain(|| bind(side).and_then(|()| check(side)));
    let mut samples: Vec<_> = sides.iter_mut().map(checked).map(|it| it.map(|()| vec![])).collect();

    let (warm_up, count) = (rounds / 6, sides.len());
    for round in 0..warm_up + rounds {
        for index in (round..round + count).map(|turn| turn % count) {
            let (side, Ok(seconds)) = (&mut sides[index], &mut samples[index]) else { continue };
            match contain(|| bind(side).and_then(|()| (side.sample)())) {
                Ok(sample) => seconds.extend((round >= warm_up).then_some(sample)),
                Err(error) => samples[index] = Err(error),
            }
        }
    }
    // The caller's raw objects are about to be destroyed.
    bench.set_current(true)?;
    let outcome = |(side, seconds): (Side, Result<_>)| Outcome {
        side: side.name,
        note: side.note,
        timing: seconds.and_then(Timing::of),
    };
    Ok(sides.into_iter().zip(samples).map(outcome).collect())
}

impl Bench {
    /// Checks a side that writes `T`s to the shared output.
    pub fn check<T: Scalar>(&self, side: &mut Side, probes: &Probes) -> Result {
        self.with_output(ELEMENTS, |output| Ok(self.stream.fill(output, POISON)?))?;
        (side.sample)()?;
        self.with_output(ELEMENTS, |output| {
            probes.check_device::<T>(
                &self.stream,
                output.as_slice().cast()?,
                [side.gain, side.steps as f64],
            )
        })
    }

    /// Races sides that write `len` elements of the shared output, and a copy of as many.
    pub fn race_with_copy<'a, T: Scalar>(
        &'a self,
        len: usize,
        probes: &Probes,
        mut sides: Vec<Side<'a>>,
    ) -> Result<Vec<Outcome>> {
        let source = self.input.slice(..len)?;
        let copy = move || self.complete(len, |out| Ok(self.stream.copy(source, out)?));
        sides.push(Side::new("copy", copy));
        let copied = Probes::transform(&self.data, &[len], &[]);
        race(self, ROUNDS, sides, |side| match side.name {
            "copy" => self.check::<f32>(side, &copied),
            _ => self.check::<T>(side, probes),
        })
    }
}
