//! What a service does with each clip that comes: it plans a job for the clip's length, and runs it once.

use cuguard::expr::{Expr, Map, View};
use cuguard::fft::{Convolution, Mode, Real};
use cuguard::job::Job;
use cuguard::signal::{Mel, Stft, StftBuilder, Welch, WhisperFeatures, Window};
use cuguard::{Complex, DeviceBuffer, DeviceSlice, Result, Stream};

pub type Service = fn(&Stream, DeviceSlice<f32>) -> Result<DeviceBuffer<f32>>;

pub const SERVICES: [(&str, Service); 8] = [
    ("stft", stft),
    ("mel", mel),
    ("welch", welch),
    ("whisper", whisper),
    ("stft-filter", stft_filter),
    ("convolution", convolution),
    ("job-frames", job_of_frames),
    ("job-batch", job_of_a_batch),
];

fn frames(len: usize) -> StftBuilder<Real<f32>> {
    Stft::builder(&[len], &Window::Hann.periodic(400), 160)
}

fn filled(
    stream: &Stream,
    len: usize,
    write: impl FnOnce(&mut DeviceBuffer<f32>) -> Result<()>,
) -> Result<DeviceBuffer<f32>> {
    let mut output = stream.zeros(len)?;
    write(&mut output).map(|()| output)
}

fn stft(stream: &Stream, clip: DeviceSlice<f32>) -> Result<DeviceBuffer<f32>> {
    let stft = frames(clip.len()).build(stream.context())?;
    filled(stream, 2 * stft.output_len(), |out| {
        stft.forward(stream, clip, out.as_mut_slice().cast::<Complex<f32>>()?)
    })
}

fn mel(stream: &Stream, clip: DeviceSlice<f32>) -> Result<DeviceBuffer<f32>> {
    let mel = Mel::builder(&frames(clip.len()), 16_000.0, 40).build(stream.context())?;
    filled(stream, mel.output_len(), |out| mel.forward(stream, clip, out))
}

fn welch(stream: &Stream, clip: DeviceSlice<f32>) -> Result<DeviceBuffer<f32>> {
    let welch = Welch::<Real<f32>>::builder(&[clip.len()], &Window::Hann.periodic(256));
    let welch = welch.build(stream.context())?;
    filled(stream, welch.output_len(), |out| welch.power(stream, clip, out))
}

fn whisper(stream: &Stream, clip: DeviceSlice<f32>) -> Result<DeviceBuffer<f32>> {
    let features = WhisperFeatures::new(stream.context(), &[clip.len()], 80)?;
    filled(stream, features.output_len(), |out| features.forward(stream, clip, out))
}

fn stft_filter(stream: &Stream, clip: DeviceSlice<f32>) -> Result<DeviceBuffer<f32>> {
    let gate = Map::new(|z: Expr<Complex<f32>>| z * z.norm_sqr().min(1.0));
    let filter = frames(clip.len()).build_filter(stream.context(), &gate)?;
    filled(stream, clip.len(), |out| filter.apply(stream, clip, out))
}

fn convolution(stream: &Stream, clip: DeviceSlice<f32>) -> Result<DeviceBuffer<f32>> {
    const TAPS: usize = 4001;
    let builder = Convolution::<Real<f32>>::builder(&[clip.len()], &[TAPS]).mode(Mode::Same);
    let mut echo = builder.build(stream.context())?;
    echo.set_kernel(stream, clip.slice(..TAPS)?)?;
    filled(stream, clip.len(), |out| echo.apply(stream, clip, out))
}

fn job_of_frames(stream: &Stream, clip: DeviceSlice<f32>) -> Result<DeviceBuffer<f32>> {
    let levels = Job::new(|x: Expr<f32>| {
        let powers = x.frames(0, 512, 128).rfft(-1).norm_sqr();
        powers / powers.mean(0)
    });
    Ok(levels.call(stream, clip)?.into_buffer())
}

fn job_of_a_batch(stream: &Stream, clip: DeviceSlice<f32>) -> Result<DeviceBuffer<f32>> {
    let peaks = Job::new(|x: Expr<f32>| x.rfft(-2..).powi(2).irfft(-2..).amax(-1));
    let shape = [clip.len() / (24 * 32), 24, 32];
    let images = View::new(clip.slice(..shape.iter().product::<usize>())?, &shape)?;
    Ok(peaks.call(stream, images)?.into_buffer())
}
