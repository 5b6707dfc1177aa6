//! Batches of filters on large arrays, timed to completion.

use crate::batch::{Batch, Element};
use crate::bench::{Bench, ELEMENTS};
use crate::contest::Contest;
use crate::failure::Result;
use crate::peers::{cufftdx, peers, vkfft};
use crate::race::Outcome;
use crate::reference::{C32, C64, Sample, Scalar};
use crate::response::Response;
use cuguard::bytemuck::cast_slice;
use cuguard::fft::{Filter, Kind, Real};

#[derive(PartialEq)]
enum Rivals {
    All,
    OnlyOff,
}

pub fn complex(bench: &Bench, lengths: &[usize]) -> Result<Vec<Outcome>> {
    filter::<C32>(bench, Batch::of(bench, Element::Complex32, lengths)?, &bench.data, Rivals::All)
}

/// A shape that nobody tuned for, which must gain on `Fusion::Off` as those around it do.
pub fn neighbour(bench: &Bench, lengths: &[usize]) -> Result<Vec<Outcome>> {
    let batch = Batch::of(bench, Element::Complex32, lengths)?;
    filter::<C32>(bench, batch, &bench.data, Rivals::OnlyOff)
}

pub fn real(bench: &Bench, lengths: &[usize]) -> Result<Vec<Outcome>> {
    let data: &[f32] = cast_slice(&bench.data);
    filter::<Real<f32>>(bench, Batch::of(bench, Element::Real32, lengths)?, data, Rivals::All)
}

pub fn real_neighbour(bench: &Bench, lengths: &[usize]) -> Result<Vec<Outcome>> {
    let (batch, data) =
        (Batch::of(bench, Element::Real32, lengths)?, cast_slice::<_, f32>(&bench.data));
    filter::<Real<f32>>(bench, batch, data, Rivals::OnlyOff)
}

/// Half as many elements, and so as many bytes.
pub fn double(bench: &Bench, lengths: &[usize]) -> Result<Vec<Outcome>> {
    let data: Vec<_> = bench.data[..ELEMENTS / 2].iter().map(|it| it.widen()).collect();
    let input = bench.stream.upload(cast_slice(&data))?;
    let batch = Batch { element: Element::Complex64, lengths, input: input.as_slice() };
    filter::<C64>(bench, batch, &bench.data, Rivals::All)
}

/// `data` has the values of the batch's input.
fn filter<K: Kind<Scalar: Scalar>>(
    bench: &Bench,
    batch: Batch,
    data: &[impl Sample],
    rivals: Rivals,
) -> Result<Vec<Outcome>> {
    let Bench { context, stream, .. } = bench;
    let (shape, len, input) = (batch.shape(), batch.input.len(), batch.input.cast()?);
    let response = Response::random(&batch);
    let (probes, values) = (response.probes(data, &shape), stream.upload(&response.values())?);
    let builder = Filter::<K>::builder(&shape).axes(&batch.axes());
    let build = |fusion| {
        let mut filter = builder.clone().fusion(fusion).build(context)?;
        filter.set_response(stream, &values)?;
        Ok(filter)
    };
    let contest =
        Contest::<K::Scalar>::new(bench, len, &probes).cuguard(build, Filter::fusion, |filter| {
            bench.complete(len, |out| Ok(filter.apply(stream, input, out.cast()?)?))
        });
    if rivals == Rivals::OnlyOff {
        return contest.race_with_copy();
    }
    contest
        .peer(vkfft::SIDE, &peers().vkfft, |it| Ok(it.filter(bench, batch, &response)))
        .peer(cufftdx::SIDE, &peers().cufftdx, |it| it.filter(bench, batch, &response))
        .race_with_copy()
}
