//! The job of each transform, and a cache of their operations.

use crate::backward::lock;
use crate::elements::Elements;
use crate::operation::Operation;
use crate::options::{Along, Frames, LogMel};
use candle_core::{DType, Result, bail};
use cuguard::Complex;
use cuguard::expr::{Expr, Float};
use cuguard::fft::{Mode, Precision, Real};
use cuguard::half::{bf16, f16};
use cuguard::job::{Boundary, Job, Results};
use cuguard::signal::{SignalKind, WhisperFeatures};
use lru::LruCache;
use rustc_hash::FxBuildHasher;
use std::num::NonZero;
use std::sync::{LazyLock, Mutex};

/// Each of these keeps the kernels of its own latest shapes.
const MOST_OPERATIONS: NonZero<usize> = NonZero::new(64).unwrap();

type Cache = LruCache<(Transform, DType), Operation, FxBuildHasher>;

static OPERATIONS: LazyLock<Mutex<Cache>> =
    LazyLock::new(|| Mutex::new(LruCache::with_hasher(MOST_OPERATIONS, FxBuildHasher)));

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Transform {
    Fft(Along),
    Ifft(Along),
    Rfft(Along),
    Irfft(Along),
    Dct(Along, u8),
    Idct(Along, u8),
    /// These two give the frames before the frequencies, as the kernels write them.
    Stft(Frames),
    LogMel(LogMel),
    Istft(Frames, usize),
    Whisper(usize),
    LongConv,
}

/// Calls a method of `Expr` that takes cuguard's own form of an [`Along`].
macro_rules! along {
    ($x:ident.$method:ident($along:ident $(, $more:ident)?)) => {
        match &$along.lengths {
            Some(lengths) => $x.$method((&$along.axes[..], &lengths[..], $along.scaling) $(, $more)?),
            None => $x.$method((&$along.axes[..], $along.scaling) $(, $more)?),
        }
    };
}

impl Transform {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Fft(_) => "fft",
            Self::Ifft(_) => "ifft",
            Self::Rfft(_) => "rfft",
            Self::Irfft(_) => "irfft",
            Self::Dct(..) => "dct",
            Self::Idct(..) => "idct",
            Self::Stft(_) => "stft",
            Self::LogMel(_) => "log_mel",
            Self::Istft(..) => "istft",
            Self::Whisper(_) => "whisper_features",
            Self::LongConv => "long_conv",
        }
    }

    pub fn operation(self, dtype: DType) -> Result<Operation> {
        let key = (self, dtype);
        if let Some(known) = lock(&OPERATIONS).get(&key) {
            return Ok(known.clone());
        }
        let operation = match (key.0.clone(), dtype) {
            (it, DType::F16) => it.new_operation::<f16, f32>(),
            (it, DType::BF16) => it.new_operation::<bf16, f32>(),
            (it, DType::F32) => it.new_operation::<f32, f32>(),
            (it, DType::F64) => it.new_operation::<f64, f64>(),
            (it, _) => bail!(
                "cannot apply {} to {dtype:?}; convert it to F16, BF16, F32 or F64 with `to_dtype`",
                it.name()
            ),
        };
        // Dropping kernels may block, so it happens once the lock is let go.
        let _evicted = lock(&OPERATIONS).push(key, operation.clone());
        Ok(operation)
    }

    /// For tensors of `T`. The work is done in `W`, so a half is rounded only once, as it is written.
    fn new_operation<T, W>(self) -> Operation
    where
        T: Float + Elements + Results<Exprs = Expr<T>>,
        Complex<T>: Elements + Results<Exprs = Expr<Complex<T>>>,
        W: Float + Precision,
        Real<W>: SignalKind<Scalar = W, Signal = W>,
    {
        macro_rules! operation {
            (|$($x:ident: $from:ty as $work:ty),+| -> $to:ty $body:block) => {
                Operation::new(Job::new(move |$($x: Expr<$from>),+| {
                    $(let $x = $x.cast::<$work>();)+
                    $body.cast::<$to>()
                }))
            };
        }
        match self {
            Self::Fft(it) => {
                operation!(|z: Complex<T> as Complex<W>| -> Complex<T> { along!(z.fft(it)) })
            }
            Self::Ifft(it) => {
                operation!(|z: Complex<T> as Complex<W>| -> Complex<T> { along!(z.ifft(it)) })
            }
            Self::Rfft(it) => operation!(|x: T as W| -> Complex<T> { along!(x.rfft(it)) }),
            Self::Irfft(it) => {
                operation!(|z: Complex<T> as Complex<W>| -> T { along!(z.irfft(it)) })
            }
            Self::Dct(it, kind) => operation!(|x: T as W| -> T { along!(x.dct(it, kind)) }),
            Self::Idct(it, kind) => operation!(|x: T as W| -> T { along!(x.idct(it, kind)) }),
            Self::Stft(it) => {
                operation!(|x: T as W| -> Complex<T> { it.builder::<W>(&x.shape()).apply(x) })
            }
            Self::LogMel(it) => operation!(|x: T as W| -> T { it.apply(x) }),
            Self::Istft(it, len) => {
                operation!(|z: Complex<T> as Complex<W>| -> T { istft(z, &it, len) })
            }
            Self::Whisper(bands) => {
                operation!(|x: T as W| -> T { WhisperFeatures::apply(x, bands) })
            }
            Self::LongConv => operation!(|x: T as W, kernel: T as W| -> T { long_conv(x, kernel) }),
        }
    }
}

/// The spectra have the frequencies before the frames.
fn istft<T: Float>(spectra: Expr<Complex<T>>, frames: &Frames, len: usize) -> Expr<T>
where
    Real<T>: SignalKind<Scalar = T, Signal = T>,
{
    let (shape, count) = (spectra.shape(), spectra.len_along(-1));
    let channels = &shape[..shape.len().saturating_sub(2)];
    let order = Vec::from_iter((0..channels.len()).chain([channels.len() + 1, channels.len()]));
    let builder = frames.builder::<T>(&[channels, &[len]].concat()).frames(count);
    builder.apply_inverse(spectra.permute(order))
}

fn long_conv<T: Float>(signal: Expr<T>, kernel: Expr<T>) -> Expr<T> {
    let len = signal.len_along(-1);
    // A convolution refuses an empty axis.
    let filled = |it: Expr<T>| it.pad(-1, 0, usize::from(it.len_along(-1) == 0), Boundary::Zero);
    filled(signal).convolve(-1, filled(kernel.slice(-1, ..len)), Mode::Full).slice(-1, ..len)
}
