//! Jobs that may be over in microseconds, so every side is replayed from a graph.

use crate::batch::{Batch, Element};
use crate::bench::{Bench, ROUNDS};
use crate::contest::Contest;
use crate::failure::Result;
use crate::race::{Outcome, Side, race};
use crate::reference::{C32, C64, Probes, outer, phases, sample_indices};
use crate::response::Response;
use cuguard::bytemuck::cast_slice;
use cuguard::expr::{Expr, Float, InPlace, Map, View, ViewMut};
use cuguard::fft::{FftPlan, Filter, Fusion, Real, Scaling};
use cuguard::job::{Job, repeat};
use cuguard::{Complex, DeviceSliceMut, Graph, Stream};

/// The steps or calls in one graph, which spread the cost of starting it.
const RECORDED: usize = 32;
/// From this many elements on, a graph takes so long that a few rounds are enough.
const SLOW: usize = 1 << 22;

type Field<T> = Expr<Complex<T>>;

impl Bench {
    /// Records work that writes `len` elements of the shared output.
    fn record(
        &self,
        len: usize,
        work: impl FnOnce(&Stream, DeviceSliceMut<C32>) -> cuguard::Result<()>,
    ) -> Result<Graph> {
        self.with_output(len, |out| Ok(self.context.record(|recorder| work(recorder, out))?))
    }

    /// The seconds for each of a graph's steps.
    fn replay(&self, graph: &Graph) -> Result<f64> {
        Ok(self.complete(0, |_| Ok(graph.replay(&self.stream)?))? / RECORDED as f64)
    }
}

fn kick<T: Float>(u: Field<T>) -> Field<T> {
    u * Expr::cis(u.norm_sqr() * 0.1)
}

fn split_steps<T: Float>(axes: isize) -> Job<(Complex<T>, Complex<T>), Complex<T>> {
    Job::new(move |u: Field<T>, h: Field<T>| {
        repeat(RECORDED, u, |u| (h * kick(u).fft(-axes..)).ifft(-axes..))
    })
}

/// Some of the values that cuFFT gives in `f64`.
fn stepped_exactly(stream: &Stream, start: &View<C32>, h: &View<C32>) -> Result<Probes> {
    let widen = Job::new(|z: Field<f32>| z.cast::<C64>());
    let (start, h) = (widen.call(stream, start)?, widen.call(stream, h)?);
    let steps = split_steps::<f64>(h.shape().len() as isize).fusion(Fusion::Off);
    let (end, mut probes) = (steps.call(stream, (&start, &h))?, Vec::new());
    for index in sample_indices(end.len()).take(64) {
        let value = stream.download(end.as_slice().slice(index..=index)?)?[0];
        probes.extend([(2 * index, value.re), (2 * index + 1, value.im)]);
    }
    Ok(Probes(probes))
}

/// One step of a split-step solver along the last `axes` axes.
pub fn step(bench: &Bench, shape: &[usize], axes: usize) -> Result<Vec<Outcome>> {
    let (Bench { context, stream, .. }, first) = (bench, shape.len() - axes);
    let (len, lengths) = (shape.iter().product(), &shape[first..]);
    let dispersion = outer::<f32>(&Vec::from_iter(lengths.iter().map(|&n| phases(n))));
    let (scale, dispersion) = (1.0 / dispersion.len() as f32, stream.upload(&dispersion)?);
    let (start, h) =
        (View::new(bench.input.slice(..len)?, shape)?, View::new(&dispersion, lengths)?);
    let probes = stepped_exactly(stream, &start, &h)?;
    let side = |name, graph: Graph| Side {
        steps: RECORDED,
        ..Side::new(name, move || bench.replay(&graph))
    };

    let ours = Side::attempt("cuguard", |name| {
        let plan = split_steps::<f32>(axes as isize).plan(context, &[shape, lengths])?;
        Ok(side(name, bench.record(len, |recorder, out| plan.run(recorder, (&start, &h), out))?))
    });
    let raw = Side::attempt("raw", |name| {
        let builder = FftPlan::<C32>::builder(shape).axes(&Vec::from_iter(first..shape.len()));
        let plan = builder.scaling(Scaling::None).fusion(Fusion::Off).build(context)?;
        let kick = Map::new(kick::<f32>);
        let disperse = Map::new(move |z: Field<f32>, h: Field<f32>| z * h * scale);
        let steps = |stream: &Stream, mut out: DeviceSliceMut<C32>| {
            for step in 0..RECORDED {
                match step {
                    0 => kick.run(stream, &start, ViewMut::new(&mut out, shape)?),
                    _ => kick.run(stream, InPlace(0), &mut out),
                }?;
                plan.forward_in_place(stream, &mut out)?;
                disperse.run(stream, (InPlace(0), &h), ViewMut::new(&mut out, shape)?)?;
                plan.inverse_in_place(stream, &mut out)?;
            }
            Ok(())
        };
        // A map's kernels cannot be loaded during a recording.
        bench.with_output(len, |out| Ok(steps(stream, out)?))?;
        Ok(side(name, bench.record(len, steps)?))
    });
    let rounds = if len < SLOW { ROUNDS } else { ROUNDS / 3 };
    race(bench, rounds, vec![ours, raw], |side| bench.check::<f32>(side, &probes))
}

/// A filter of one real array.
pub fn single(bench: &Bench, lengths: &[usize]) -> Result<Vec<Outcome>> {
    let (Bench { context, stream, .. }, len) = (bench, lengths.iter().product::<usize>() / 2);
    let batch = Batch { element: Element::Real32, lengths, input: bench.input.slice(..len)? };
    let (response, data) = (Response::random(&batch), cast_slice::<_, f32>(&bench.data));
    let (probes, values) =
        (response.probes(data, &batch.shape()), stream.upload(&response.values())?);
    let build = |fusion| {
        let mut filter = Filter::<Real<f32>>::builder(lengths).fusion(fusion).build(context)?;
        filter.set_response(stream, &values)?;
        let graph = bench.record(len, |recorder, out| {
            let (input, mut out) = (batch.input.cast()?, out.cast()?);
            (0..RECORDED).try_for_each(|_| filter.apply(recorder, input, &mut out))
        })?;
        Ok((filter.fusion(), graph))
    };
    Contest::<f32>::new(bench, len, &probes)
        .cuguard(build, |(fusion, _)| *fusion, |(_, graph)| bench.replay(graph))
        .race()
}
