//! Compiling a tensor-core kernel: `raw` misses the disk cache, and `cuguard` hits it. Then
//! the cost of adding an entry to a cache that holds many, and to one that holds few. Then planning a long
//! transform whose length has a large prime factor.

use crate::bench::Bench;
use crate::contest::Contest;
use crate::failure::Result;
use crate::race::{Outcome, Side, race};
use crate::reference::{C32, Probes, dft_row, pick};
use cuguard::bytemuck::cast_slice;
use cuguard::fft::{FftPlan, Form, Kind, Real};
use cuguard::{Compiled, DiskCache, LaunchConfig, Source};
use std::cell::Cell;
use std::time::Instant;

fn check_product(bench: &Bench, code: &Compiled) -> Result {
    const N: usize = 64;
    let stream = &bench.stream;
    // Small integers are exact in tf32.
    let matrix = || (0..N * N).map(|_| f32::from(fastrand::i8(..))).collect::<Vec<_>>();
    let (a, b, mut c) = (matrix(), matrix(), stream.zeros::<f32>(N * N)?);
    let product = bench.context.load(code)?.function("product")?;
    let (left, right) = (stream.upload(&a)?, stream.upload(&b)?);
    let config = LaunchConfig::new([N / 16, N / 16, 1], [32, 1, 1]);
    // SAFETY: the arguments are the kernel's, and the grid has a warp for each tile.
    unsafe { product.launch(stream, config, (&mut c, &left, &right, N as u32)) }?;
    let element =
        |at: usize| (0..N).map(|k| f64::from(a[at / N * N + k] * b[k * N + at % N])).sum();
    Probes((0..N * N).map(element).enumerate().collect()).check_host(&stream.download(&c)?)
}

pub fn cases() -> Vec<crate::race::Case> {
    vec![
        crate::race::case("compile-cache", cache),
        crate::race::case("compile-cache-write", cache_write),
        crate::race::case("awkward-plan/4194303", awkward_real),
        crate::race::case("awkward-plan/10000019", awkward_complex),
    ]
}

fn cache(bench: &Bench) -> Result<Vec<Outcome>> {
    let folder = tempfile::tempdir()?;
    let source = Source::new("product.cu", include_str!("product.cu"));
    let source = source.cache(Some(DiskCache::new(folder.path())));
    let (salt, latest) = (Cell::new(0), Cell::new(None));
    let again = || {
        let (salted, start) = (source.clone().define("SALT", salt.get()), Instant::now());
        latest.set(Some(salted.compile_for(bench.context.device())?));
        Ok(start.elapsed().as_secs_f64())
    };
    let afresh = || {
        salt.set(fastrand::u64(..1 << 62));
        again()
    };
    // The cold side is checked first, which warms the cache for the other.
    race(bench, 3, vec![Side::new("raw", afresh), Side::new("cuguard", again)], |side| {
        (side.sample)()?;
        check_product(bench, &latest.take().ok_or("nothing was compiled")?)
    })
}

fn cache_write(bench: &Bench) -> Result<Vec<Outcome>> {
    let side = |name, entries: usize| -> Result<Side> {
        let folder = tempfile::tempdir()?;
        let cache = DiskCache::new(folder.path());
        let write = move || -> Result<f64> {
            // An empty source leaves as little as possible of the compiler in the time.
            let source = Source::new("empty.cu", "").define("SALT", fastrand::u64(..));
            let (source, start) =
                (source.cache(Some(DiskCache::new(folder.path()))), Instant::now());
            source.compile_for(bench.context.device())?;
            Ok(start.elapsed().as_secs_f64())
        };
        write()?;
        for entry in 0..entries {
            std::fs::write(cache.dir().join(entry.to_string()), [0; 1024])?;
        }
        let count = move || Result::Ok(cache.dir().read_dir()?.count());
        let before = count()?;
        write()?;
        if count()? != before + 1 {
            return Err("the compiled code was not cached".into());
        }
        Ok(Side { note: format!("{entries} entries"), ..Side::new(name, write) })
    };
    let sides = vec![side("cuguard", 20_000)?, side("cuguard-few", 20)?];
    race(bench, 30, sides, |side| (side.sample)().map(drop))
}

fn awkward_real(bench: &Bench) -> Result<Vec<Outcome>> {
    const LEN: usize = 4_194_303;
    let shapes: (&[usize], &[usize]) = (&[2, LEN], &[2, LEN / 2 + 1]);
    let probes =
        Probes::separable(cast_slice::<_, f32>(&bench.data), shapes, |axis, k| match axis {
            0 => pick(k),
            _ => dft_row(LEN, k, |_, weight| weight),
        });
    plan_rows::<Real<f32>>(bench, [2, LEN], 2 * (LEN / 2 + 1), &probes)
}

fn awkward_complex(bench: &Bench) -> Result<Vec<Outcome>> {
    const SHAPE: [usize; 2] = [1, 10_000_019];
    plan_rows::<C32>(bench, SHAPE, SHAPE[1], &Probes::transform(&bench.data, &SHAPE, &[1]))
}

/// It plans both directions, and checks the `len` results of the forward one. The side `cuguard-generated` checks
/// the crate's own tables even if the default takes cuFFT.
fn plan_rows<K: Kind<Scalar = f32>>(
    bench: &Bench,
    shape: [usize; 2],
    len: usize,
    probes: &Probes,
) -> Result<Vec<Outcome>> {
    let input = bench.input.as_slice().cast::<K::Signal>()?.slice(..shape[0] * shape[1])?;
    let builder = FftPlan::<K>::builder(&shape).axes(&[1]);
    let build = |fusion| Ok(builder.clone().fusion(fusion).build(&bench.context)?);
    let sample = |plan: &FftPlan<K>| {
        bench.complete(len, |out| Ok(plan.forward(&bench.stream, input, out)?))
    };
    Contest::<f32>::new(bench, len, probes)
        .cuguard(build, FftPlan::fusion, sample)
        .pinned(("cuguard-generated", Form::Generated), build, sample)
        .race()
}
