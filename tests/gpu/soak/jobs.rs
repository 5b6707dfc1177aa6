//! The kinds of job in a soak. Each makes what it needs, uses it once, checks it and drops it.

use crate::support::executor::block_on;
use crate::support::products::check_filter;
use crate::support::*;
use cuguard::distributed::{MultiGpuPlan, Order};
use cuguard::expr::{Expr, Map, Reduce};
use cuguard::fft::{FftPlan, Fusion, PlanCache, Real};
use cuguard::job::{Boundary, constant, repeat, uniform};
use cuguard::nufft::Nufft;
use cuguard::signal::{Fir, Stft, Window};
use cuguard::*;
use fastrand::Rng;

pub struct Kind {
    pub name: &'static str,
    /// Its share of a mixture. A slow kind has none, and runs once in each round.
    pub weight: usize,
    run: fn(&Job) -> Result<()>,
}

pub const KINDS: &[Kind] = &[
    Kind { name: "an upload and a future", weight: 10, run: |job| job.gives(0.0, |_, _| Ok(())) },
    Kind { name: "a filter on cuFFT", weight: 80, run: filter },
    Kind { name: "a module and a graph", weight: 100, run: graph },
    Kind { name: "a cached plan", weight: 140, run: cached_plan },
    Kind { name: "a reduction", weight: 10, run: reduction },
    Kind { name: "a short-time filter", weight: 10, run: short_time_filter },
    Kind { name: "a FIR filter", weight: 10, run: fir },
    Kind { name: "a job's gradient", weight: 10, run: gradient },
    Kind { name: "a recursive filter", weight: 10, run: recursive_filter },
    Kind { name: "chunks of frames", weight: 10, run: chunks },
    Kind { name: "points off the grid", weight: 10, run: off_the_grid },
    Kind { name: "managed memory", weight: 10, run: managed },
    Kind { name: "growable memory", weight: 10, run: growable },
    Kind { name: "a host function", weight: 10, run: host_function },
    Kind { name: "a multi-GPU plan", weight: 10, run: multi_gpu },
    #[cfg(feature = "nccl")]
    Kind { name: "a distributed plan", weight: 10, run: distributed },
    #[cfg(feature = "nccl")]
    Kind { name: "a communicator", weight: 0, run: communicator },
    Kind { name: "running out of memory", weight: 1, run: exhaust },
];

/// What outlives the jobs.
pub struct Fixtures {
    pub contexts: [Context; 3],
    pub plans: PlanCache,
    #[cfg(feature = "nccl")]
    ranks: distributed::Communicator,
}

impl Fixtures {
    pub fn new() -> Result<Self> {
        let contexts = [Context::primary(0)?, Context::create(0)?, Context::create(0)?];
        // This brings the sources of each pooled stream's uploads to their full size.
        for context in contexts.iter().cycle().take(3 * 32 * 16) {
            context.pooled_stream()?.enqueue_upload(&[0u8; 16 << 10])?;
        }
        Ok(Self {
            plans: PlanCache::new(8, 1 << 28),
            #[cfg(feature = "nccl")]
            ranks: lone_rank(&contexts[0])?,
            contexts,
        })
    }

    /// Runs one job, in a random context and on a new or a pooled stream.
    pub fn run(&self, kind: &Kind, rng: &mut Rng) -> Result<()> {
        let context = &self.contexts[rng.usize(..self.contexts.len())];
        let stream = if rng.bool() { context.new_stream()? } else { context.pooled_stream()? };
        let len = [64, 131, effort(100, 1000), effort(37, 4093)][rng.usize(..4)];
        (kind.run)(&Job { fixtures: self, stream, len, salt: rng.u32(..1000) })
    }
}

struct Job<'a> {
    fixtures: &'a Fixtures,
    stream: Stream,
    len: usize,
    salt: u32,
}

impl Job<'_> {
    fn context(&self) -> &Context {
        self.stream.context()
    }

    /// `work` gets 1024 ones and as many zeros, the first of which it turns into `expected`.
    fn gives(
        &self,
        expected: f32,
        work: impl FnOnce(&DeviceBuffer<f32>, &mut DeviceBuffer<f32>) -> Result<()>,
    ) -> Result<()> {
        let (ones, mut output) =
            (self.stream.enqueue_upload(&[1.0; 1024])?, self.stream.zeros(1024)?);
        work(&ones, &mut output)?;
        assert!((block_on(self.stream.download_async(&output))?[0] - expected).abs() < 1e-3);
        Ok(())
    }
}

fn filter(job: &Job) -> Result<()> {
    check_filter::<Real<f32>>(&job.stream, (&[3, job.len], &[1]), Fusion::Off).map(drop)
}

fn graph(job @ Job { stream, len, salt, .. }: &Job) -> Result<()> {
    let (rig, mut data) = (Rig::of(job.context().clone())?, stream.zeros::<u32>(*len)?);
    let graph = job.context().record(|stream| rig.mix(stream, &mut data, None, *salt))?;
    drop(rig);
    graph.replay(stream)?;
    graph.replay(&job.context().pooled_stream()?)?;
    assert_eq!(stream.download(&data)?, vec![4 * salt; *len]);
    Ok(())
}

fn cached_plan(job: &Job) -> Result<()> {
    let (context, stream, len) = (job.context(), &job.stream, job.len);
    let plan = job.fixtures.plans.get(context, &FftPlan::<Complex<f32>>::builder(&[len]))?;
    let (mut host, mut data) = (context.pinned_from(&vec![Complex::ONE; len])?, stream.zeros(len)?);
    stream.upload_pinned(&host, 0, &mut data)?;
    plan.forward_in_place(&context.pooled_stream()?, &mut data)?;
    stream.download_pinned(&data, &mut host, 0)?;
    assert!((host.as_slice()?[0] / len as f32 - 1.0).norm() < 1e-5);
    Ok(())
}

fn reduction(job: &Job) -> Result<()> {
    let sum = Reduce::sum(|x: Expr<f32>| x);
    job.gives(1024.0, |ones, output| sum.run(&job.stream, ones, output.slice_mut(..1)?))
}

fn short_time_filter(job: &Job) -> Result<()> {
    let frames = Stft::<Real<f32>>::builder(&[1024], &Window::Hann.periodic(64), 16);
    job.gives(1.0, |ones, output| {
        frames.build_filter(job.context(), ())?.apply(&job.stream, ones, output)
    })
}

fn fir(job: &Job) -> Result<()> {
    job.gives(3.0, |ones, output| {
        Fir::<Real<f32>>::new(job.context(), 2, &[3.0; 40])?.process(&job.stream, ones, output)
    })
}

fn gradient(job: &Job) -> Result<()> {
    let loss = job::Job::new(|x: Expr<f32>, seed: Expr<u64>| {
        let shuffled = x.take(0, (uniform::<f32>(seed, 1024) * 1e3).cast::<i32>(), Boundary::Wrap);
        (repeat(3, x, |x| (x.rfft(0) * 2.0).irfft(0)) + 0.0 * shuffled).sum(..)
    });
    job.gives(8.0, |ones, output| {
        loss.vjp(|(x, _)| x).run(&job.stream, ((ones, u64::from(job.salt)), 1.0), output)
    })
}

fn recursive_filter(job: &Job) -> Result<()> {
    let filter = job::Job::new(|x: Expr<f32>| {
        x.cumsum(0).sosfilt(0, constant::<f64>(&[2.0, 0.0, 0.0, 1.0, -0.5, 0.0], [1, 6]))
    });
    job.gives(2.0, |ones, output| filter.run(&job.stream, ones, output))
}

fn chunks(job: &Job) -> Result<()> {
    let frames = Stft::<Real<f32>>::builder(&[0], &Window::Hann.periodic(64), 16);
    job.gives(32.0, |ones, output| {
        let mut stft = frames.build_chunked(job.context())?;
        let len = 2 * 33 * stft.process_frames(100);
        stft.process(&job.stream, ones.slice(..100)?, output.slice_mut(..len)?.cast()?)
    })
}

fn off_the_grid(job: &Job) -> Result<()> {
    let nufft = Nufft::<f32>::new(&[4], 1e-5)?;
    let both = job::Job::new(move |x: Expr<f32>| {
        nufft.real_type2(nufft.sort(x), nufft.type1(nufft.sort(x), x / 1024.0))
    });
    job.gives(4.0, |ones, output| both.run(&job.stream, ones, output))
}

fn managed(job: &Job) -> Result<()> {
    job.gives(2.0, |ones, output| {
        let mut managed = job.context().managed_zeros::<f32>(1024)?;
        Map::new(|x: Expr<f32>| x + x).run(&job.stream, ones, &mut managed)?;
        job.stream.copy(&managed, output)
    })
}

fn growable(job: &Job) -> Result<()> {
    job.gives(2.0, |ones, output| {
        let mut growable = job.context().growable::<f32>(1 << 24)?;
        job.stream.resize(&mut growable, 1024)?;
        Map::new(|x: Expr<f32>| x + x).run(&job.stream, ones, &mut growable)?;
        job.stream.copy(&growable, output)
    })
}

fn host_function(job: &Job) -> Result<()> {
    job.gives(0.0, |ones, _| {
        let held = job.stream.duplicate(ones)?;
        job.stream.run_on_host(move || drop(held))
    })
}

fn multi_gpu(job: &Job) -> Result<()> {
    job.gives(1024.0, |_, output| {
        let plan = MultiGpuPlan::<Real<f32>>::builder(&[32, 32]).build(&[0, 0])?;
        let mut array = plan.zeros(Order::Natural)?;
        array.upload_signal(&[1.0; 1024])?;
        plan.forward(&mut array)?;
        job.stream.copy_peer(array.spectrum_part(0)?.0.cast()?.slice(..1)?, output.slice_mut(..1)?)
    })
}

#[cfg(feature = "nccl")]
fn lone_rank(context: &Context) -> Result<distributed::Communicator> {
    use distributed::Communicator;
    Communicator::builder(&Communicator::new_id(context)?, 0, 1).build(context)
}

#[cfg(feature = "nccl")]
fn communicator(job: &Job) -> Result<()> {
    lone_rank(job.fixtures.ranks.context()).map(drop)
}

#[cfg(feature = "nccl")]
fn distributed(job: &Job) -> Result<()> {
    // A communicator's calls must come in one order, so threads take turns.
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let (ranks, _turn) = (&job.fixtures.ranks, TURN.lock().unwrap());
    let job = Job { stream: ranks.context().pooled_stream()?, ..*job };
    job.gives(512.0, |ones, output| {
        let plan = distributed::DistributedPlan::<Real<f32>>::builder(&[32, 16]).build(ranks)?;
        plan.forward(&job.stream, ones.slice(..512)?, output.slice_mut(..576)?.cast()?)?;
        ranks.all_reduce(&job.stream, output, distributed::Combine::Sum)
    })
}

fn exhaust(job: &Job) -> Result<()> {
    let over_half = job.context().device().total_memory()? / 20 * 11;
    // SAFETY: the memory is never read.
    let hog = || unsafe { job.stream.uninit::<u8>(over_half) };
    refused(hog().and_then(|_first| hog()), ErrorKind::OutOfMemory, &[]);
    Ok(())
}
