//! Elementwise arithmetic around transforms, in each precision.

use super::walk::{Extra, Walk};
use super::{Dims, arguments};
use crate::compile::Program;
use crate::driver::{Context, PerContext, Stream};
use crate::error::Result;
use crate::exec::{Kernel, LaunchConfig};
use crate::memory::Region;
use crate::raw::{Access, Current, RawStream, Resource};
use std::sync::Arc;

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(not(feature = "half"), allow(dead_code))]
pub enum Format {
    F16,
    Bf16,
    F32,
    F64,
}

impl Format {
    pub(crate) fn name(self) -> &'static str {
        ["f16", "bf16", "f32", "f64"][self as usize]
    }

    /// The size of a real number, or with `complex` of a pair.
    pub(crate) fn bytes(self, complex: bool) -> usize {
        [2, 2, 4, 8][self as usize] << usize::from(complex)
    }

    pub(crate) fn is_half(self) -> bool {
        self.bytes(false) == 2
    }
}

static PROGRAMS: [Program; 4] = [
    Program::from_ptx(include_str!("ptx/f16.ptx")),
    Program::from_ptx(include_str!("ptx/bf16.ptx")),
    Program::from_ptx(include_str!("ptx/f32.ptx")),
    Program::from_ptx(include_str!("ptx/f64.ptx")),
];
static LOADED: [PerContext<Arithmetic>; 4] = [const { PerContext::new() }; 4];

/// Threads that fill or compare an array; each leaves one pair of partial sums.
const SWEEP: LaunchConfig = LaunchConfig::new([256, 1, 1], [256, 1, 1]);

/// The kernels of one format in one context.
pub(crate) struct Arithmetic {
    format: Format,
    /// By the scalars in a vector and in a factor, widest first.
    multiply: Vec<((usize, usize), Arc<Kernel>)>,
    hermitian: Arc<Kernel>,
    random: Arc<Kernel>,
    difference: Arc<Kernel>,
}

/// `to = from * factor * scale` over a walk whose `extra` is the factor's stride.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Multiply {
    /// Simplified.
    pub dims: Dims,
    pub complex: bool,
    /// Scalars in one factor: 0 for none, 1 for real, 2 for complex. Real data takes none.
    pub factor_parts: usize,
    pub scale: f64,
    pub conjugate: bool,
}

impl Arithmetic {
    pub fn of(context: &Context, format: Format) -> Result<Arc<Self>> {
        let module = PROGRAMS[format as usize].loaded(context)?;
        LOADED[format as usize].get(context, || {
            let kernel = |name: &str| module.kernel(&format!("cuguard_{name}_{}", format.name()));
            let variants = [(4, 0), (4, 1), (4, 2), (2, 0), (2, 1), (2, 2), (1, 0)];
            let multiply =
                (variants.into_iter().filter(|(lanes, _)| lanes * format.bytes(false) <= 16))
                    .map(|(lanes, parts)| {
                        Ok(((lanes, parts), kernel(&format!("multiply_{lanes}_{parts}"))?))
                    })
                    .collect::<Result<_>>()?;
            Ok(Self {
                format,
                multiply,
                hermitian: kernel("hermitian")?,
                random: kernel("random")?,
                difference: kernel("difference")?,
            })
        })
    }

    pub fn module(&self) -> &Arc<Resource> {
        &self.hermitian.module
    }

    /// Picks the widest vectors that the walk and the addresses allow.
    fn prepare(&self, work: &Multiply, data: u64, factor: u64) -> (&Kernel, Walk, LaunchConfig) {
        let (scalar, element_lanes) = (self.format.bytes(false), 1 << usize::from(work.complex));
        let fitting = self.multiply.iter().find_map(|&((lanes, parts), ref kernel)| {
            let aligned = data.is_multiple_of((lanes * scalar) as u64)
                && factor.is_multiple_of((lanes / 2 * parts * scalar).max(1) as u64);
            let dims = match lanes / element_lanes {
                _ if parts != work.factor_parts || !aligned => None,
                1 => Some(Walk::by_rows(&work.dims, lanes * scalar)),
                width => work
                    .dims
                    .widened(width, if parts == 0 { Extra::Unused } else { Extra::Stride })
                    .map(|dims| Walk::by_rows(&dims, lanes * scalar)),
            };
            dims.map(|(walk, config)| (&**kernel, walk, config))
        });
        fitting.expect("callers check that addresses are aligned to their elements")
    }

    /// # Safety
    /// The submission must claim [`Self::module`] and all that the walk touches. Addresses must be
    /// aligned to their elements, and `to` must be `from` with the same strides or apart from it.
    pub unsafe fn enqueue_multiply(
        &self,
        current: &Current,
        stream: &RawStream,
        work: &Multiply,
        [to, from, factor]: [u64; 3],
    ) -> Result<()> {
        let (kernel, walk, config) = self.prepare(work, to | from, factor);
        let (even, odd) = (work.scale, if work.conjugate { -work.scale } else { work.scale });
        // SAFETY: these are the kernel's parameters, and the caller answers for the memory.
        unsafe {
            kernel.enqueue(current, stream, &config, arguments![to, from, factor, even, odd, walk])
        }
    }

    /// Submits a multiplication with no factor by itself.
    ///
    /// # Safety
    /// The walk must stay inside both regions; otherwise as for [`Self::enqueue_multiply`].
    #[track_caller]
    pub unsafe fn scale(
        &self,
        stream: &Stream,
        work: &Multiply,
        from: Region,
        to: Region,
    ) -> Result<()> {
        let claims = [
            from.claim(Access::Read, "the input", &stream.raw)?,
            to.claim(Access::Write, "the output", &stream.raw)?,
            crate::raw::Claim::new(self.module(), Access::Keep),
        ];
        // SAFETY: the module and both regions are claimed.
        stream.raw.submit(claims, |current| unsafe {
            self.enqueue_multiply(current, &stream.raw, work, [to.address, from.address, 0])
        })
    }

    /// Makes complex `data` Hermitian over the dimensions whose `extra` is set.
    ///
    /// # Safety
    /// The walk's `to` strides must stay inside `data`, which is aligned, and not overlap.
    #[track_caller]
    pub unsafe fn make_hermitian(&self, stream: &Stream, data: Region, dims: &Dims) -> Result<()> {
        let (walk, config) = Walk::by_elements(dims);
        let claims = [data.claim(Access::Write, "the spectrum", &stream.raw)?];
        // SAFETY: these are the kernel's parameters, and the caller bounds the walk.
        unsafe {
            super::submit(stream, &self.hermitian, config, &claims, arguments![data.address, walk])
        }
    }

    fn scalars_in(&self, region: Region) -> usize {
        region.bytes / self.format.bytes(false)
    }

    /// Fills one of our own allocations with values that depend only on `seed`.
    pub fn fill_random(&self, stream: &Stream, data: Region, seed: u64) -> Result<()> {
        let (count, claims) =
            (self.scalars_in(data), [data.claim(Access::Write, "trial data", &stream.raw)?]);
        // SAFETY: these are the kernel's parameters, and it writes `count` scalars.
        unsafe {
            super::submit(
                stream,
                &self.random,
                SWEEP,
                &claims,
                arguments![data.address, count, seed],
            )
        }
    }

    /// The relative L2 distance between two of our own allocations.
    pub fn distance(&self, stream: &Stream, actual: Region, expected: Region) -> Result<f64> {
        let mut sums = stream.zeros::<[f64; 2]>(SWEEP.grid()[0] * SWEEP.block()[0])?;
        let (count, to) =
            (self.scalars_in(actual).min(self.scalars_in(expected)), sums.as_mut_slice().region());
        let claims = [(to, Access::Write), (actual, Access::Read), (expected, Access::Read)];
        let claims = claims
            .into_iter()
            .map(|(region, access)| region.claim(access, "trial data", &stream.raw))
            .collect::<Result<Vec<_>>>()?;
        // SAFETY: these are the kernel's parameters; it reads `count` scalars of each array and
        // writes a pair for each thread.
        unsafe {
            super::submit(
                stream,
                &self.difference,
                SWEEP,
                &claims,
                arguments![to.address, actual.address, expected.address, count],
            )
        }?;
        let sums = stream.download(&sums)?;
        let total = |which: usize| sums.iter().map(|pair| pair[which]).sum::<f64>();
        Ok((total(0) / total(1)).sqrt())
    }
}
