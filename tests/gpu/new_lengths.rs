//! A service that meets ever new lengths soon needs no new kernels.

#[path = "../../benches/speed/clips.rs"]
mod clips;

use crate::support::*;
use clips::SERVICES;
use cuguard::expr::{Expr, Map};
use cuguard::job::{Boundary, Job};
use cuguard::*;
use fastrand::Rng;
use tempfile::TempDir;

tests! {
    new_lengths_load_nothing_and_change_no_bit,
    a_dropped_job_leaves_its_kernels_until_a_trim,
    padding_may_reach_far_beyond_a_length_that_varies,
    closures_that_differ_in_a_constant_share_a_kernel,
}

/// Counts the crate's kernels as they are loaded.
struct Loads(TempDir);

impl Loads {
    fn watch() -> Self {
        let folder = tempfile::tempdir().unwrap();
        set_variable("CUGUARD_DUMP_PTX", folder.path());
        Self(folder)
    }

    fn take(&self) -> usize {
        let files = self.0.path().read_dir().unwrap();
        files.map(|file| std::fs::remove_file(file.unwrap().path()).unwrap()).count()
    }
}

fn noise(stream: &Stream, len: usize) -> Result<DeviceBuffer<f32>> {
    let mut rng = Rng::with_seed(1);
    stream.upload(&Vec::from_iter((0..len).map(|_| rng.f32() - 0.5)))
}

fn new_lengths_load_nothing_and_change_no_bit() -> Outcome {
    let (stream, loads) = (Context::primary(0)?.new_stream()?, Loads::watch());
    let (samples, mut rng) = (noise(&stream, 30_000)?, Rng::with_seed(2));
    // The simulator takes long over Whisper's thirty seconds.
    for (name, service) in
        SERVICES.into_iter().filter(|it| it.0 != "whisper" || simulator().is_none())
    {
        let run = |len: usize| stream.download(&service(&stream, samples.slice(..len)?)?);
        let lengths = Vec::from_iter((0..20).map(|_| rng.usize(20_000..30_000)));
        let (first, later) = lengths.split_at(12);
        first.iter().try_for_each(|&len| run(len).map(drop))?;
        loads.take();
        let outputs = later.iter().map(|&len| run(len)).collect::<Result<Vec<_>>>()?;
        assert_eq!(loads.take(), 0, "{name}");
        for (&len, output) in later.iter().zip(outputs).take(2) {
            stream.context().trim()?;
            assert!(run(len)? == output, "{name} of {len} samples");
        }
    }
    Ok(())
}

fn a_dropped_job_leaves_its_kernels_until_a_trim() -> Outcome {
    let (stream, loads) = (Context::primary(0)?.new_stream()?, Loads::watch());
    let (samples, (_, service)) = (noise(&stream, 2000)?, SERVICES[0]);
    let loaded = || service(&stream, samples.as_slice()).map(|_| loads.take() > 0);
    assert_eq!([loaded()?, loaded()?], [true, false]);
    stream.context().trim()?;
    assert!(loaded()?);
    Ok(())
}

/// The line's padding would lie over 2^31 elements into the signal.
fn padding_may_reach_far_beyond_a_length_that_varies() -> Outcome {
    const ROW: usize = 1 << 20;
    let stream = Context::primary(0)?.new_stream()?;
    let sums = Job::new(|x: Expr<f32>| {
        let rows = x.pad(0, 0, 4 * ROW - x.len_along(0), Boundary::Zero).reshape([4, -1]);
        rows.slice(1, ..4).cast::<Complex<f32>>().fft((0, 4096))
    });
    let ones = stream.upload(&vec![1.0f32; 3 * ROW + 4])?;
    for extra in 0..4 {
        let spectra = stream.download(&sums.call(&stream, ones.slice(..3 * ROW + extra)?)?)?;
        let expected = [0, 1, 2, 3].map(|column| if column < extra { 4.0 } else { 3.0 });
        assert_eq!(spectra[..4], expected.map(Complex::from));
    }
    Ok(())
}

fn closures_that_differ_in_a_constant_share_a_kernel() -> Outcome {
    let (stream, loads) = (Context::primary(0)?.new_stream()?, Loads::watch());
    let (input, mut output) = (stream.upload(&[7i32, -300])?, stream.zeros(2)?);
    for by in 3..12 {
        let mix = Map::new(move |x: Expr<i32>| (x / by).cast::<f64>() * (f64::from(by) / 7.5));
        mix.run(&stream, &input, &mut output)?;
        assert_eq!(
            stream.download(&output)?,
            [7, -300].map(|x| f64::from(x / by) * (f64::from(by) / 7.5))
        );
        assert!(loads.take() == 0 || by < 7, "{by}");
    }
    Ok(())
}
