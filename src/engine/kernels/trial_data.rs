//! The kernels that make and compare the data of a trial, which tries a fused form before its use.

use crate::codegen::{Floats, Input, Kernel, Output, Ptx, PtxFloat, WARP, with_float};
use crate::driver::Stream;
use crate::error::Result;
use crate::exec::LaunchConfig;
use crate::kernels::{Catalog, Index, Launch, Numbers, Variant};
use crate::memory::Region;
use crate::raw::Access;
use crate::shape::Format;

static KERNELS: Catalog<TrialKernel> = Catalog::new();

const THREADS: usize = 256;
const MOST_BLOCKS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum TrialKernel {
    Random(Format),
    Difference(Format),
}

impl TrialKernel {
    /// Also returns the number of warps.
    fn prepare(
        self,
        stream: &Stream,
        scalars: usize,
        seed: Option<usize>,
    ) -> Result<(Launch, usize)> {
        let (blocks, mut numbers) =
            (scalars.div_ceil(THREADS).clamp(1, MOST_BLOCKS), Numbers::default());
        numbers.push([scalars].into_iter().chain(seed));
        let config = LaunchConfig::new([blocks, 1, 1], [THREADS, 1, 1]);
        Ok((
            Launch::new(KERNELS.get(stream.context(), self)?, config, numbers),
            blocks * THREADS / WARP,
        ))
    }
}

/// Fills one of our own allocations with values in [-1, 1] that depend only on `seed`.
pub(crate) fn fill_random(
    stream: &Stream,
    format: Format,
    data: Region,
    seed: usize,
) -> Result<()> {
    let scalars = data.bytes / format.bytes(false);
    let (launch, _) = TrialKernel::Random(format).prepare(stream, scalars, Some(seed))?;
    let claims = [data.claim(Access::Write, "trial data", &stream.raw)?];
    // SAFETY: the kernel writes the scalars of the claimed region, which is aligned.
    unsafe { launch.submit(stream, &claims, &[data.address]) }
}

/// The relative L2 distance between two of our own allocations.
pub(crate) fn distance(
    stream: &Stream,
    format: Format,
    actual: Region,
    expected: Region,
) -> Result<f64> {
    let scalars = actual.bytes.min(expected.bytes) / format.bytes(false);
    let (launch, warps) = TrialKernel::Difference(format).prepare(stream, scalars, None)?;
    let mut sums = stream.zeros::<[f64; 2]>(warps)?;
    let to = sums.as_mut_slice().region();
    let claims = [
        to.claim(Access::Write, "trial data", &stream.raw)?,
        actual.claim(Access::Read, "trial data", &stream.raw)?,
        expected.claim(Access::Read, "trial data", &stream.raw)?,
    ];
    // SAFETY: the kernel reads scalars that both regions have, and writes a pair for each warp.
    unsafe { launch.submit(stream, &claims, &[to.address, actual.address, expected.address]) }?;
    let sums = stream.download(&sums)?;
    let total = |which: usize| sums.iter().map(|pair| pair[which]).sum::<f64>();
    Ok((total(0) / total(1)).sqrt())
}

impl Variant for TrialKernel {
    fn emit(self) -> Ptx {
        match self {
            Self::Random(format) => Ptx::emit(format!("cuguard_random_{}", format.name()), |k| {
                with_float!(format, random(k, format))
            }),
            Self::Difference(format) => {
                Ptx::emit(format!("cuguard_difference_{}", format.name()), |k| {
                    with_float!(format, difference(k, format))
                })
            }
        }
    }
}

/// The loop in which the grid's threads take turns over the scalars.
fn scalars(k: Kernel<'_>) -> [Index<'_>; 3] {
    let thread = k.block().mul_add(THREADS as u32, k.thread()[0]);
    [thread.cast(), k.parameter(), (k.block_count() * THREADS as u32).cast()]
}

/// SplitMix64's mix of the index.
fn random<F: PtxFloat>(k: Kernel, format: Format) {
    let (to, range, seed) =
        (Floats::<F, Output>::new(k.array(), format), scalars(k), k.parameter::<u64>());
    k.for_each(range, |index| {
        let mut bits = (index + (seed << 48) + 1) * 0x9e37_79b9_7f4a_7c15;
        for (shift, multiplier) in
            [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)]
        {
            bits = (bits ^ (bits >> shift)) * multiplier;
        }
        let value = bits.to_bits::<i64>().cast::<F>() * F::of(0.5f64.powi(63));
        to.far_step(index, 1).store(&[value], k.always());
    });
}

/// Each warp's share of the sums of `(actual - expected)²` and of `expected²`.
fn difference<F: PtxFloat>(k: Kernel, format: Format) {
    let to = k.array::<f64, Output>();
    let arrays = [(); 2].map(|()| Floats::<F, Input>::new(k.array(), format));
    let range @ [thread, ..] = scalars(k);
    let sums = k.repeat(range, [k.constant(0f64); 2], |index, [off, whole]| {
        let [actual, expected] =
            arrays.map(|it| it.far_step(index, 1).load(1, k.always())[0].cast::<f64>());
        let error = actual - expected;
        [error.mul_add(error, off), expected.mul_add(expected, whole)]
    });
    let lanes = (0..WARP.ilog2()).map(|bit| 1 << bit);
    let sums = sums.map(|sum| lanes.clone().fold(sum, |sum, lanes| sum + sum.shuffle_xor(lanes)));
    to.far_step(thread / WARP as u64, 2).store(&sums, (thread % WARP as u64).equals(0));
}
