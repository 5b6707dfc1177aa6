//! Signals whose length is new with each call.

use crate::bench::{Bench, per_call};
use crate::clips::{SERVICES, Service};
use crate::failure::Result;
use crate::race::{Case, Outcome, Side, case, race};
use crate::reference::Probes;
use cuguard::Context;
use cuguard::bytemuck::cast_slice;
use cuguard::fft::Real;
use cuguard::signal::Fir;
use std::cell::Cell;
use std::ops::Range;
use std::time::Instant;

/// One to thirty seconds of speech.
const CLIPS: Range<usize> = 16_000..480_000;
const ROUNDS: usize = 60;
/// A call that takes this many seconds has loaded a kernel.
const STALL: f64 = 0.01;

pub fn cases() -> Vec<Case> {
    let named = |(name, service)| {
        case(&format!("new-length/{name}"), move |bench| new_length(bench, service))
    };
    SERVICES.into_iter().map(named).chain([case("fir-chunks", fir_chunks)]).collect()
}

/// To plan, run and wait. The check is against a new context, whose kernels have the length compiled in.
fn new_length(bench: &Bench, service: Service) -> Result<Vec<Outcome>> {
    let (stream, samples) = (&bench.stream, bench.input.as_slice().cast::<f32>()?);
    let stalls = Cell::new(0);
    let sample = || {
        let (clip, start) = (samples.slice(..fastrand::usize(CLIPS))?, Instant::now());
        service(stream, clip).and_then(|_| stream.synchronize())?;
        let seconds = start.elapsed().as_secs_f64();
        stalls.set(stalls.get() + usize::from(seconds > STALL));
        Ok(seconds)
    };
    let mut outcomes = race(bench, ROUNDS, vec![Side::new("cuguard", sample)], |_| Ok(()))?;
    outcomes[0].note = format!("{} lengths stalled", stalls.get());

    let (len, apart) = (fastrand::usize(CLIPS), Context::create(0)?.new_stream()?);
    let clip = apart.upload(&cast_slice::<_, f32>(&bench.data)[..len])?;
    let expected = apart.download(&service(&apart, clip.as_slice())?)?;
    match stream.download(&service(stream, samples.slice(..len)?)?)? == expected {
        true => Ok(outcomes),
        false => Err(format!("at {len} samples, the output differs from a new context's").into()),
    }
}

fn fir_chunks(bench: &Bench) -> Result<Vec<Outcome>> {
    const LONGEST: usize = 65_536;
    const CHUNKS: usize = 200;
    let (stream, values) = (&bench.stream, cast_slice::<_, f32>(&bench.data));
    let (samples, taps) = (bench.input.as_slice().cast::<f32>()?, &values[LONGEST..][..4097]);
    let side = |name, next_len: fn() -> usize| {
        let mut fir = Fir::<Real<f32>>::new(&bench.context, 1, taps)?;
        Result::Ok(Side::new(name, move || {
            bench.with_output(CHUNKS * LONGEST / 2, |out| {
                let (mut out, mut done) = (out.cast::<f32>()?, 0);
                fir.reset(stream).and_then(|()| stream.synchronize())?;
                let start = Instant::now();
                for _ in 0..CHUNKS {
                    let chunk = done..done + next_len();
                    done = chunk.end;
                    fir.process(stream, samples.slice(chunk.clone())?, out.slice_mut(chunk)?)?;
                }
                stream.synchronize()?;
                Ok(per_call(start.elapsed(), CHUNKS))
            })
        }))
    };
    let output = |at: usize| {
        let terms = taps.iter().zip(values[..=at].iter().rev());
        (at, terms.map(|(&tap, &sample)| f64::from(tap) * f64::from(sample)).sum())
    };
    let probes = Probes((0..64).map(|_| output(fastrand::usize(..CHUNKS * LONGEST / 4))).collect());
    let sides = vec![
        side("cuguard", || fastrand::usize(1..=LONGEST))?,
        side("cuguard-equal", || LONGEST / 2)?,
    ];
    race(bench, 18, sides, |side| bench.check::<f32>(side, &probes))
}
