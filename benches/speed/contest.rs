//! Gathers the sides of one FFT job. A side that cannot be set up fails alone.

use crate::bench::{Bench, ROUNDS};
use crate::failure::Result;
use crate::race::{Outcome, Side, Timing, race};
use crate::reference::{Probes, Scalar};
use cuguard::fft::{Form, Fusion};
use std::marker::PhantomData;
use std::time::Instant;

/// Enough to rank a peer's variants.
const TRIAL_ROUNDS: usize = 6;

/// Every side writes `len` elements of the shared output, which is checked as `T`s.
pub struct Contest<'a, T> {
    bench: &'a Bench,
    len: usize,
    probes: &'a Probes,
    sides: Vec<Side<'a>>,
    planning: Vec<Outcome>,
    scalar: PhantomData<T>,
}

impl<'a, T: Scalar> Contest<'a, T> {
    pub fn new(bench: &'a Bench, len: usize, probes: &'a Probes) -> Self {
        Self { bench, len, probes, sides: Vec::new(), planning: Vec::new(), scalar: PhantomData }
    }

    /// Adds the default, `Fusion::Off` and, if asked for, `Fusion::Measured`.
    pub fn cuguard<P: 'a>(
        mut self,
        build: impl Fn(Fusion) -> Result<P>,
        chosen: fn(&P) -> Fusion,
        sample: impl Fn(&P) -> Result<f64> + Copy + 'a,
    ) -> Self {
        let side = |name, plan: P| {
            let note = match chosen(&plan) {
                Fusion::Exact { forward, inverse } => format!("{forward:?}/{inverse:?}"),
                _ => String::new(),
            };
            Side { note, ..Side::new(name, move || sample(&plan)) }
        };
        // The default goes first, so that it finds none of its kernels loaded.
        let default = Side::attempt("cuguard", |name| {
            self.bench.caches.empty()?;
            drop(self.time_planning("plan-cold", || build(Fusion::default()))?);
            Ok(side(name, self.time_planning("plan-cached", || build(Fusion::default()))?))
        });
        self.sides.push(default);
        let measured = self.bench.measured.then_some(("cuguard-measured", Fusion::Measured));
        for (name, fusion) in [("cuguard-off", Fusion::Off)].into_iter().chain(measured) {
            self.sides.push(Side::attempt(name, |name| Ok(side(name, build(fusion)?))));
        }
        self
    }

    /// Adds a side that runs in this form.
    pub fn pinned<P: 'a>(
        mut self,
        (name, form): (&'static str, Form),
        build: impl Fn(Fusion) -> Result<P>,
        sample: impl Fn(&P) -> Result<f64> + 'a,
    ) -> Self {
        self.sides.push(Side::attempt(name, |name| {
            let plan = build(Fusion::Exact { forward: form, inverse: form })?;
            Ok(Side::new(name, move || sample(&plan)))
        }));
        self
    }

    /// Adds a job that has no forms to choose from.
    pub fn ours(mut self, sample: impl FnMut() -> Result<f64> + 'a) -> Self {
        self.sides.push(Side::new("cuguard", sample));
        self
    }

    fn time_planning<P>(&mut self, side: &'static str, build: impl Fn() -> Result<P>) -> Result<P> {
        self.bench.stream.synchronize()?;
        // The kernels that the context keeps would hide the disk cache.
        self.bench.context.trim()?;
        let start = Instant::now();
        let plan = build()?;
        let timing = Timing::of(vec![start.elapsed().as_secs_f64()]);
        self.planning.push(Outcome { side, note: String::new(), timing });
        Ok(plan)
    }

    /// Adds cuFFT as it is, whose output is `gain` times the expected one.
    pub fn raw<S: FnMut() -> Result<f64> + 'a>(
        mut self,
        gain: usize,
        prepare: impl FnOnce() -> Result<S>,
    ) -> Self {
        let side = Side::attempt("raw", |name| Ok(Side::new(name, prepare()?)));
        self.sides.push(Side { gain: gain as f64, ..side });
        self
    }

    /// Adds the fastest right one of a peer's variants, if the peer is there.
    pub fn peer<L>(
        mut self,
        name: &'static str,
        library: &'a Option<L>,
        variants: impl FnOnce(&'a L) -> Result<Vec<Side<'a>>>,
    ) -> Self {
        if let Some(library) = library {
            let side = Side::attempt(name, |_| self.fastest(variants(library)?));
            self.sides.push(side);
        }
        self
    }

    fn fastest(&self, mut variants: Vec<Side<'a>>) -> Result<Side<'a>> {
        let trial = variants.iter_mut().map(|it| Side::new(it.name, &mut it.sample)).collect();
        let outcomes = race(self.bench, TRIAL_ROUNDS, trial, |side| self.check(side))?;
        let (mut right, mut dropped) = (Vec::new(), String::new());
        for (variant, outcome) in variants.into_iter().zip(outcomes) {
            match outcome.timing {
                Ok(timing) => right.push((timing.median_ns, variant)),
                Err(error) => dropped += &format!("; dropped {}: {error}", variant.note),
            }
        }
        match right.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((_, best)) => Ok(Side { note: best.note + &dropped, ..best }),
            None => Err(format!("no variant works{dropped}").into()),
        }
    }

    fn check(&self, side: &mut Side) -> Result {
        self.bench.check::<T>(side, self.probes)
    }

    pub fn race(mut self) -> Result<Vec<Outcome>> {
        let sides = std::mem::take(&mut self.sides);
        let outcomes = race(self.bench, ROUNDS, sides, |side| self.check(side))?;
        Ok(outcomes.into_iter().chain(self.planning).collect())
    }

    pub fn race_with_copy(self) -> Result<Vec<Outcome>> {
        let outcomes = self.bench.race_with_copy::<T>(self.len, self.probes, self.sides)?;
        Ok(outcomes.into_iter().chain(self.planning).collect())
    }
}
