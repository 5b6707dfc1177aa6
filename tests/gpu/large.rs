//! Arrays whose offsets do not fit 32 bits.

use crate::support::reference::{self, C64, Float, assert_close, offsets};
use crate::support::transforms::{Case, GENERATED};
use crate::support::*;
use cuguard::fft::*;
use cuguard::*;

tests! {
    // One test, because each part needs half of the GPU's memory.
    the_largest_arrays_are_right [Gpu, Nvrtc, NoSanitizer],
}

const ARENA_BYTES: usize = 33 << 30;
const GUARD: f64 = 768.0;

const COUNT_OTHERS: &str = "
    extern \"C\" __global__ void count_others(const SCALAR* data, size_t len, SCALAR guard, unsigned* count) {
        for (size_t at = blockIdx.x * 256ull + threadIdx.x; at < len; at += gridDim.x * 256ull) {
            if (data[at] != guard) atomicAdd(count, 1);
        }
    }";

fn the_largest_arrays_are_right() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    more_than_2_to_the_31_points(&stream)?;
    wide_strides::<f32>(&stream, "float")?;
    wide_strides::<f64>(&stream, "double")?;
    let longest = FftPlan::<Complex<f32>>::builder(&[2_147_483_647]).build(stream.context());
    assert!(longest.unwrap_err().to_string().contains("2147483647 has a prime factor"));
    Ok(())
}

fn more_than_2_to_the_31_points(stream: &Stream) -> Outcome {
    let n = 9usize << 28;
    let plan = FftPlan::<Real<f32>>::builder(&[n])
        .scaling(Scaling::Forward)
        .in_place()
        .only(Direction::Forward)
        .build(stream.context())?;
    let (mut data, impulses) = (
        stream.zeros::<Complex<f32>>(plan.spectrum_len())?,
        [(12_345, 1.0), ((1 << 31) + 77, -2.0), (n - 1, 0.5)],
    );
    for (at, value) in impulses {
        stream.fill(data.as_mut_slice().cast::<f32>()?.slice_mut(at..=at)?, value)?;
    }
    plan.forward_in_place(stream, &mut data)?;
    for start in [0, 123_456_789, 1 << 30, n / 2 - 999] {
        let term = |k: usize, at: usize| {
            C64::cis(-std::f64::consts::TAU * (k * at % n) as f64 / n as f64) / n as f64
        };
        let expected: Vec<C64> = (start..start + 1000)
            .map(|k| impulses.iter().map(|&(at, value)| term(k, at) * f64::from(value)).sum())
            .collect();
        let actual = stream.download(data.slice(start..start + 1000)?)?;
        assert_close(
            &actual.iter().map(|value| reference::widen(&[value.re, value.im])).collect::<Vec<_>>(),
            &expected,
            1e-6,
            start,
        );
    }
    Ok(())
}

/// One array of each case reaches just under or over 2^31 or 2^32 elements, and the other is packed.
fn wide_strides<T: Float>(stream: &Stream, c_type: &str) -> Outcome {
    let source = Source::new("count.cu", COUNT_OTHERS).define("SCALAR", c_type);
    let module = stream.context().load(&source.compile_for(stream.context().device())?)?;
    let memory = stream.zeros(ARENA_BYTES / size_of::<T>())?;
    let mut arena = Arena::<T> { stream, memory, count_others: module.function("count_others")? };
    let layouts: [(&[usize], &[usize]); 4] =
        [(&[2, 1009], &[1]), (&[3, 1024], &[1]), (&[1024, 4], &[0]), (&[6, 16], &[0, 1])];
    for reach in [(1 << 31) - (1 << 14), (1 << 31) + (1 << 22), 4_299_161_600] {
        for ((shape, axes), variant) in
            layouts.into_iter().flat_map(|it| (0..4).map(move |n| (it, n)))
        {
            let (real, wide) = (variant < 2, variant % 2);
            let parts = if real && wide == 0 { 1 } else { 2 };
            let rows = if real && wide == 1 && axes == [0] { shape[0] / 2 + 1 } else { shape[0] };
            let mut case = Case::dense(real, shape, axes);
            case.strides[wide] = Some(vec![(reach / (rows - 1)).next_multiple_of(8), 1]);
            for fusion in [Fusion::Off, GENERATED] {
                case.fusion = fusion;
                if (reach + (1 << 14)) * parts <= arena.memory.len() {
                    arena.check(&case, wide, parts)?;
                }
            }
        }
    }
    Ok(())
}

/// Memory that holds a guard value wherever the wide array does not lie.
struct Arena<'a, T> {
    stream: &'a Stream,
    memory: DeviceBuffer<T>,
    count_others: Function,
}

impl<T: Float> Arena<'_, T> {
    /// Takes packed values to the wide array and back. `wide` is 0 for the signal, 1 for the spectrum.
    fn check(&mut self, case: &Case, wide: usize, parts: usize) -> Outcome {
        let (stream, context, guard) = (self.stream, self.stream.context(), T::round(GUARD));
        let signal = reference::random::<T>(
            &mut fastrand::Rng::with_seed(14),
            case.shape.iter().product(),
            !case.real,
        );
        let spectrum = reference::forward(&signal, &case.shape, &case.axes, case.real);
        let (expected, packed) = if wide == 0 { (signal, spectrum) } else { (spectrum, signal) };
        let packed_parts = if case.real && wide == 1 { 1 } else { 2 };
        let scalars = packed.iter().flat_map(|it| [it.re, it.im].into_iter().take(packed_parts));
        let mut small = stream.upload(&Vec::from_iter(scalars.map(T::round)))?;
        let plans = match case.real {
            true => Ok(case.describe::<Real<T>>().build(context)?),
            false => Err(case.describe::<Complex<T>>().build(context)?),
        };
        let run =
            |forwards, from: DeviceSliceMut<T>, to: DeviceSliceMut<T>| match (&plans, forwards) {
                (Ok(real), true) => real.forward(stream, &from, to.cast()?),
                (Ok(real), false) => real.inverse(stream, from.cast()?, to),
                (Err(complex), true) => complex.forward(stream, from.cast()?, to.cast()?),
                (Err(complex), false) => complex.inverse(stream, from.cast()?, to.cast()?),
            };
        let row_len = if case.real && wide == 1 && case.axes != [0] {
            case.shape[1] / 2 + 1
        } else {
            case.shape[1]
        };
        let starts =
            offsets(&[expected.len() / row_len], &case.strides[wide].as_ref().unwrap()[..1]);
        let rows: Vec<_> =
            starts.iter().map(|start| start * parts..(start + row_len) * parts).collect();

        stream.fill(&mut self.memory, guard)?;
        run(wide == 1, small.as_mut_slice(), self.memory.as_mut_slice())?;
        let mut actual = Vec::new();
        for row in &rows {
            actual.extend(
                stream
                    .download(self.memory.slice(row.clone())?)?
                    .chunks(parts)
                    .map(reference::widen),
            );
        }
        assert_close(&actual, &expected, 2.0 * T::TOLERANCE, case);
        stream.fill(&mut small, guard)?;
        run(wide == 0, self.memory.as_mut_slice(), small.as_mut_slice())?;
        let back: Vec<_> =
            stream.download(&small)?.chunks(packed_parts).map(reference::widen).collect();
        assert_close(&back, &packed, 3.0 * T::TOLERANCE, case);

        rows.into_iter().try_for_each(|row| stream.fill(self.memory.slice_mut(row)?, guard))?;
        let (mut count, config) =
            (stream.zeros::<u32>(1)?, LaunchConfig::new([4096, 1, 1], [256, 1, 1]));
        // SAFETY: the kernel reads the whole arena, in blocks of 256, and adds to one counter.
        unsafe {
            self.count_others.launch(
                stream,
                config,
                (&self.memory, self.memory.len(), ByValue(guard), &mut count),
            )
        }?;
        assert_eq!(stream.download(&count)?, [0], "guard values changed for {case:?}");
        Ok(())
    }
}
