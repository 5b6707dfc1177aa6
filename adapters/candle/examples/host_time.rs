//! Measures the host's time for a call through the adapter, and for the same job's own `call`.
//!
//! Every side allocates its result and drops it. They take turns in short bursts, which never fill the stream's queue.

use candle_core::{DType, Device, Tensor, Var};
use cuguard::expr::{Array, Expr};
use cuguard::fft::Real;
use cuguard::job::Job;
use cuguard::signal::{Stft, Window};
use cuguard::{Context, Stream};
use cuguard_candle::{Frames, Operation, Spectral};
use std::time::Instant;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
type Side<'a> = &'a dyn Fn() -> Result;

const SHAPE: [usize; 2] = [4, 1024];
const BURSTS: usize = 300;
const CALLS: usize = 50;

/// The median microseconds for a call of each side.
fn medians<const N: usize>(context: &Context, sides: [Side; N]) -> Result<[f64; N]> {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..BURSTS {
        for (side, times) in sides.iter().zip(&mut times) {
            context.synchronize()?;
            side()?;
            let start = Instant::now();
            (0..CALLS).try_for_each(|_| side())?;
            times.push(start.elapsed().as_secs_f64() * 1e6 / CALLS as f64);
        }
    }
    Ok(times.map(|mut times| *times.select_nth_unstable_by(BURSTS / 2, f64::total_cmp).1))
}

fn compare(
    name: &str,
    (context, device): (&Context, &Device),
    own: impl Fn(&Stream, &Array<f32>) -> cuguard::Result<()>,
    adapted: impl Fn(&Tensor) -> candle_core::Result<Tensor>,
) -> Result {
    let (private, shared) = (context.new_stream()?, context.per_thread_stream());
    let arrays = [Array::zeros(&private, &SHAPE)?, Array::zeros(&shared, &SHAPE)?];
    let (tensor, variable) =
        (Tensor::zeros(&SHAPE, DType::F32, device)?, Var::zeros(&SHAPE, DType::F32, device)?);
    let [on_private, on_shared, plain, tracked] = medians(
        context,
        [
            &|| Ok(own(&private, &arrays[0])?),
            &|| Ok(own(&shared, &arrays[1])?),
            &|| Ok(adapted(&tensor).map(drop)?),
            &|| Ok(adapted(&variable).map(drop)?),
        ],
    )?;
    // On a stream of its own, cuguard records no events.
    let [added, over_private] = [on_shared, on_private].map(|own| plain.max(tracked) - own);
    let times = [on_shared, on_private, plain, tracked, added, over_private];
    println!("{name:<12}{}", times.map(|it| format!("{it:>12.2}")).concat());
    Ok(())
}

fn main() -> Result {
    let (context, device) = (Context::primary(0)?, Device::new_cuda(0)?);
    println!("microseconds of host time for a call, on {}", context.device().name()?);
    let groups = ["the job's own call", "the adapter, with a", "the most added to"];
    let columns = ["same stream", "own stream", "Tensor", "Var", "same stream", "own stream"];
    println!("{:12}{}", "", groups.map(|it| format!("{it:>24}")).concat());
    println!("{:12}{}", "", columns.map(|it| format!("{it:>12}")).concat());
    let both = (&context, &device);

    let rfft = Job::new(|x: Expr<f32>| x.rfft(-1));
    compare("rfft", both, |stream, x| rfft.call(stream, x).map(drop), |x| x.rfft(-1))?;

    let window = Window::Hann.periodic(400);
    let (frames, builder) =
        (Frames::new(&window, 160), Stft::<Real<f32>>::builder(&SHAPE, &window, 160));
    let stft = Job::new(move |x: Expr<f32>| builder.apply(x));
    compare("stft", both, |stream, x| stft.call(stream, x).map(drop), |x| x.stft(&frames))?;

    let product = Job::new(|a: Expr<f32>, b: Expr<f32>| (a.rfft(-1) * b.rfft(-1)).irfft(-1));
    let operation = Operation::new(product.clone());
    let adapted = |x: &Tensor| operation.call(&[x, x]).map(|[result]| result);
    compare("two inputs", both, |stream, x| product.call(stream, (x, x)).map(drop), adapted)
}
