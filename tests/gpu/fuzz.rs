//! Gives every builder, parser and operation of a job seeded numbers from 0 to `usize::MAX`. Each must work or return an error,
//! with no panic, no fault, no large allocation and no hang. `CUGUARD_TEST_FUZZ` multiplies the cases.

mod jobs;
mod numbers;

use crate::support::reference::{self, C64};
use crate::support::*;
use cuguard::distributed::{MultiGpuPlan, Order};
use cuguard::expr::{Expr, Map, Reduce, View, ViewMut};
use cuguard::fft::*;
use cuguard::signal::*;
use cuguard::*;
use jobs::operations_of_jobs;
use numbers::{Numbers, fuzz};

tests! {
    plans [Simulator],
    filters_and_convolutions [Simulator],
    views [Simulator],
    copies [Simulator],
    operations_of_jobs [Simulator],
    short_time_jobs [Simulator],
    other_signal_jobs [Simulator],
    textures_and_tensor_maps [Simulator],
    plans_on_several_devices [Simulator],
    names_and_handles [Simulator],
}

type C32 = Complex<f32>;

/// Jobs with more elements than this are only planned.
const SMALL: usize = 20_000;

fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &len| count.saturating_mul(len))
}

fn counting(stream: &Stream, len: usize) -> Result<DeviceBuffer<f64>> {
    stream.upload(&Vec::from_iter((0..len).map(|at| at as f64)))
}

/// A linear job must turn zeros into zeros, in every element of its output.
fn maps_zeros<I: bytemuck::Pod, O: bytemuck::Pod>(
    stream: &Stream,
    [input, output]: [usize; 2],
    run: impl FnOnce(&DeviceBuffer<I>, &mut DeviceBuffer<O>) -> Result<()>,
) -> Result<()> {
    if input.max(output) <= SMALL {
        let mut spoiled =
            stream.upload(&vec![f32::NAN; output * size_of::<O>() / 4])?.cast().unwrap();
        run(&stream.zeros(input)?, &mut spoiled).expect("a job that was built runs");
        assert!(stream.download(spoiled.as_slice().cast::<f32>()?)?.iter().all(|&it| it == 0.0));
    }
    Ok(())
}

fn check_plan<K: Kind<Scalar = f64>>(stream: &Stream, numbers: &mut Numbers) -> Result<()> {
    let shape = numbers.shape();
    let axes = numbers.axes(shape.len());
    let mut builder = FftPlan::<K>::builder(&shape).axes(&axes).fusion(numbers.fusion());
    let mut padded = shape.clone();
    if let Some(lengths) = numbers.maybe(axes.len()) {
        builder = builder.lengths(&lengths);
        axes.iter()
            .zip(lengths)
            .for_each(|(&axis, len)| padded.get_mut(axis).into_iter().for_each(|it| *it = len));
    }
    let kept = numbers.maybe(axes.len());
    builder = kept.iter().fold(builder, |builder, it| builder.spectrum_lengths(it));
    builder =
        numbers.maybe(shape.len()).iter().fold(builder, |builder, it| builder.signal_strides(it));
    builder =
        numbers.maybe(shape.len()).iter().fold(builder, |builder, it| builder.spectrum_strides(it));
    let plan = builder.build(stream.context())?;
    let sizes = [plan.signal_len(), plan.spectrum_len(), count(&shape), count(&padded)];
    if sizes.into_iter().any(|it| it > SMALL) || count(&shape) == 0 {
        return Ok(());
    }
    let is_real = size_of::<K::Signal>() == 8;
    let stored = reference::random::<f64>(&mut numbers.rng, plan.signal_len(), !is_real);
    let (input, mut output) =
        (reference::upload::<f64, _>(stream, &stored)?, stream.zeros(plan.spectrum_len())?);
    plan.forward(stream, &input, &mut output).expect("a plan that was built runs");

    let common = Vec::from_iter(shape.iter().zip(&padded).map(|(a, b)| *a.min(b)));
    let mut signal = vec![C64::ZERO; count(&padded)];
    let places = [plan.signal_strides(), &reference::dense(&padded)]
        .map(|it| reference::offsets(&common, it));
    places[0].iter().zip(&places[1]).for_each(|(&from, &to)| signal[to] = stored[from]);
    let expected = reference::forward(&signal, &padded, &axes, is_real);
    if is_real {
        padded[axes[axes.len() - 1]] = padded[axes[axes.len() - 1]] / 2 + 1;
    }
    let [actual, expected] = [
        (stream.download(&output)?, plan.spectrum_strides()),
        (expected, &reference::dense(&padded)),
    ]
    .map(|(values, strides)| {
        Vec::from_iter(
            reference::offsets(plan.spectrum_shape(), strides).into_iter().map(|at| values[at]),
        )
    });
    // A few frequencies of a signal that repeats itself can all be zero.
    assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).norm() < 1e-9), "{builder:?}");
    Ok(())
}

fn plans() -> Outcome {
    fuzz(300, check_plan::<Real<f64>>)?;
    fuzz(300, check_plan::<Complex<f64>>)
}

fn filters_and_convolutions() -> Outcome {
    fuzz(150, |stream, numbers| {
        let shape = numbers.shape();
        let builder = Filter::<Real<f32>>::builder(&shape).axes(&numbers.axes(shape.len()));
        let builder =
            numbers.maybe(1).iter().fold(builder, |builder, it| builder.response_batch(it));
        let mut filter = builder.fusion(numbers.fusion()).build(stream.context())?;
        let lengths = [filter.signal_len().max(filter.response_len()), filter.output_len()];
        maps_zeros(stream, lengths, |input, output| {
            filter.set_response(stream, &stream.upload(&vec![C32::ONE; filter.response_len()])?)?;
            filter.apply(stream, input.slice(..filter.signal_len())?, output)
        })
    })?;
    fuzz(150, |stream, numbers| {
        let (signal, kernel, batch) = (numbers.shape(), numbers.shape(), numbers.maybe(1));
        let builder = Convolution::<C32>::builder(&signal, &kernel).mode(numbers.one_of(&[
            Mode::Full,
            Mode::Same,
            Mode::Valid,
        ]));
        let builder = batch.iter().fold(builder, |builder, it| builder.kernel_batch(it));
        let mut job = builder.fusion(numbers.fusion()).build(stream.context())?;
        let taps = count(&kernel).saturating_mul(count(&batch.unwrap_or_default()));
        maps_zeros(stream, [count(&signal).max(taps), job.output_len()], |input, output| {
            job.set_kernel(stream, &stream.upload(&vec![C32::ONE; taps])?)?;
            job.apply(stream, input.slice(..count(&signal))?, output)
        })
    })
}

fn views() -> Outcome {
    let (copy, sum) = (Map::new(|x: Expr<f64>| x), Reduce::sum(|x: Expr<f64>| x));
    fuzz(1500, |stream, numbers| {
        let shape = numbers.shape();
        let [from, to] = [(); 2].map(|()| numbers.list(shape.len()));
        let (input, mut output) = (counting(stream, 500)?, stream.zeros(500)?);
        let view = View::strided(&input, &shape, &from)?;
        // A view that repeats its elements can ask for years of honest work.
        if count(&shape) > SMALL {
            return Ok(());
        }
        let places =
            |strides| if count(&shape) == 0 { vec![] } else { reference::offsets(&shape, strides) };
        sum.run(stream, &view, output.slice_mut(..1)?)?;
        assert_eq!(stream.download(&output)?[0], places(&from).iter().sum::<usize>() as f64);
        copy.run(stream, view, ViewMut::strided(&mut output, &shape, &to)?)?;
        let output = stream.download(&output)?;
        assert!(
            places(&from).into_iter().zip(places(&to)).all(|(from, to)| output[to] == from as f64)
        );
        Ok(())
    })
}

fn copies() -> Outcome {
    fuzz(1500, |stream, numbers| {
        let [planes, rows, columns, from, to, from_rows, to_rows] = [(); 7].map(|()| numbers.any());
        let (input, mut output) = (counting(stream, 900)?, stream.zeros(900)?);
        stream.copy_pitched(
            &input,
            &mut output,
            Pitched::new([rows, columns], from, to).planes(planes, from_rows, to_rows),
        )?;
        if count(&[planes, rows, columns]) > 0 {
            let last = |pitch, height| ((planes - 1) * height + rows - 1) * pitch + columns - 1;
            assert_eq!(stream.download(&output)?[last(to, to_rows)], last(from, from_rows) as f64);
        }
        Ok(())
    })?;
    fuzz(1500, |stream, numbers| {
        let (shape, zeros) = (numbers.shape(), [0; 20]);
        let [origin, extent] = [(); 2].map(|()| numbers.list(shape.len()));
        let [len, part] = [&shape, &extent].map(|it| count(it).min(SMALL));
        let (input, mut output) = (counting(stream, len)?, stream.zeros(len)?);
        fftshift(stream, &shape, &numbers.axes(shape.len()), &input, &mut output)?;
        assert_eq!(stream.download(&output)?.iter().sum::<f64>(), (0..len).sum::<usize>() as f64);
        let (from, to) = (BoxAt::new(&shape, &origin), BoxAt::new(&extent, &zeros[..extent.len()]));
        if stream.copy_box(&input, from, output.slice_mut(..part.min(len))?, to, &extent).is_ok()
            && part > 0
        {
            let first: usize =
                origin.iter().zip(reference::dense(&shape)).map(|(at, stride)| at * stride).sum();
            assert_eq!(stream.download(&output)?[0], first as f64);
        }
        Ok(())
    })
}

fn frames(numbers: &mut Numbers) -> (StftBuilder<Real<f32>>, usize) {
    let (shape, window) = (numbers.shape(), Window::Hamming.periodic(numbers.small()));
    let builder = Stft::builder(&shape, &window, numbers.any());
    let builder =
        numbers.maybe(1).iter().flatten().fold(builder, |builder, &it| builder.fft_len(it));
    let builder =
        numbers.maybe(1).iter().flatten().fold(builder, |builder, &it| builder.frames(it));
    (
        builder.centering(numbers.one_of(&[Centering::Reflect, Centering::Zero, Centering::None])),
        count(&shape),
    )
}

fn short_time_jobs() -> Outcome {
    fuzz(100, |stream, numbers| {
        let (frames, len) = frames(numbers);
        let stft = frames.build(stream.context())?;
        maps_zeros(stream, [len, stft.output_len()], |input, output| {
            stft.forward(stream, input, output)
        })
    })?;
    fuzz(100, |stream, numbers| {
        let (frames, len) = frames(numbers);
        let istft = frames.build_inverse(stream.context())?;
        maps_zeros(stream, [count(istft.spectrum_shape()), len], |input, output| {
            istft.inverse(stream, input, output)
        })?;
        let filter = frames.build_filter(stream.context(), ())?;
        let len = len.max(if count(istft.spectrum_shape()) > SMALL { usize::MAX } else { 0 });
        maps_zeros(stream, [len; 2], |input, output| filter.apply(stream, input, output))
    })?;
    fuzz(100, |stream, numbers| {
        let (frames, len) = frames(numbers);
        let mel =
            Mel::builder(&frames, numbers.any() as f64, numbers.any()).build(stream.context())?;
        maps_zeros(stream, [len, mel.output_len()], |input, output| {
            mel.forward(stream, input, output)
        })
    })
}

fn other_signal_jobs() -> Outcome {
    fuzz(100, |stream, numbers| {
        let (shape, window) = (numbers.shape(), Window::Hamming.periodic(numbers.small()));
        let builder = Welch::<Real<f32>>::builder(&shape, &window);
        let builder =
            numbers.maybe(1).iter().flatten().fold(builder, |builder, &it| builder.overlap(it));
        let builder =
            numbers.maybe(1).iter().flatten().fold(builder, |builder, &it| builder.fft_len(it));
        let welch = builder.build(stream.context())?;
        let lengths = [count(&shape), welch.output_len()];
        maps_zeros(stream, lengths, |input, output| welch.power(stream, input, output))?;
        maps_zeros(stream, lengths, |input, output| welch.cross(stream, input, input, output))
    })?;
    fuzz(100, |stream, numbers| {
        let shape = numbers.shape();
        let dct = Dct::<f32>::builder(&shape)
            .axes(&numbers.axes(shape.len()))
            .cosine(numbers.rng.u8(..6));
        let dct = dct.build(stream.context())?;
        maps_zeros(stream, [count(&shape); 2], |input, output| dct.forward(stream, input, output))
    })?;
    fuzz(100, |stream, numbers| {
        let ([channels, up, down], samples) = ([(); 3].map(|()| numbers.any()), numbers.small());
        let resampler =
            Resampler::<Real<f32>>::builder(channels, up, down).build(stream.context())?;
        resampler.output_samples(numbers.any());
        // Each output then meets millions of taps, which is too much for the interpreter.
        if resampler.period() > 1000 {
            return Ok(());
        }
        let lengths = [samples, resampler.output_samples(samples)].map(|it| count(&[channels, it]));
        maps_zeros(stream, lengths, |input, output| resampler.resample(stream, input, output))
    })?;
    fuzz(60, |stream, numbers| {
        let (channels, taps) = (numbers.any(), vec![C32::ONE; numbers.small()]);
        let mut fir = Fir::<C32>::new(stream.context(), channels, &taps)?;
        let len = count(&[channels, numbers.small()]);
        maps_zeros(stream, [len; 2], |input, output| fir.process(stream, input, output))
    })?;
    fuzz(30, |stream, numbers| {
        let (shape, bands) = (numbers.shape(), numbers.any());
        let features = WhisperFeatures::new(stream.context(), &shape, bands)?;
        assert_eq!(features.output_len(), count(&[count(&shape[..shape.len() - 1]), bands, 3000]));
        Ok(())
    })
}

/// The simulator reports one that reaches beyond its memory.
fn textures_and_tensor_maps() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    fuzz(2000, |stream, numbers| {
        let (shape, data) = (numbers.shape(), stream.zeros::<f32>(4096)?);
        let builder = numbers
            .maybe(1)
            .iter()
            .flatten()
            .fold(Texture::builder(&shape), |builder, &it| builder.pitch(it));
        builder.build(stream.context(), &data)?;
        assert!(count(&shape) <= data.len());
        Ok(())
    })?;
    fuzz(4000, |stream, numbers| {
        let (shape, data) = (numbers.shape(), stream.zeros::<f32>(4096)?);
        let builder = TensorMap::builder(&shape, &numbers.list(shape.len()));
        let strides = numbers.maybe(shape.len());
        strides
            .iter()
            .fold(builder, |builder, it| builder.strides(it))
            .build(stream.context(), &data)?;
        assert!(strides.is_some() || count(&shape) <= data.len());
        Ok(())
    })
}

fn plans_on_several_devices() -> Outcome {
    fuzz(600, |_, numbers| {
        let shape = Vec::from_iter(numbers.shape().iter().map(|len| len.saturating_add(30)));
        let plan = MultiGpuPlan::<Real<f32>>::builder(&shape).build(&vec![0; numbers.small()])?;
        if count(&shape) <= 4 * SMALL {
            let (mut array, mut spectrum) =
                (plan.zeros(Order::Natural)?, vec![C32::ONE; count(plan.spectrum_shape())]);
            array.upload_signal(&vec![1.0; count(&shape)])?;
            plan.forward(&mut array)
                .and_then(|()| array.download_spectrum(&mut spectrum))
                .expect("it runs");
            assert!((spectrum.iter().sum::<C32>() / count(&shape) as f32 - 1.0).norm() < 1e-5);
        }
        Ok(())
    })
}

/// What is accepted must come back as it was written.
fn names_and_handles() -> Outcome {
    fuzz(5000, |_, numbers| {
        let pieces = ["sm_", "compute_", "9", "0", "a", "f", "é", "-", "+", "\0", "4294967296"];
        let name = String::from_iter((0..numbers.rng.usize(..5)).map(|_| numbers.one_of(&pieces)));
        let arch: Arch = name.parse()?;
        assert_eq!(arch.to_string().parse::<Arch>()?, arch);
        Ok(())
    })?;
    fuzz(2000, |stream, numbers| {
        let mut bytes = stream.record_event_for_ipc()?.1.to_bytes();
        let at = numbers.rng.usize(..bytes.len());
        bytes[at] = numbers.rng.u8(..);
        bytes.resize(if numbers.rng.bool() { bytes.len() } else { numbers.small() }, 0);
        let written = IpcHandle::from_bytes(&bytes)?.to_bytes();
        // An event has no use for the size that comes before the driver's 64 bytes.
        assert_eq!((&written[..8], &written[16..]), (&bytes[..8], &bytes[16..]));
        Ok(())
    })
}
