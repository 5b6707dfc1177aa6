//! A C library that transforms `complex64` tensors on device 0, exchanging them by DLPack.
//!
//! `scripts/checks/pytorch_interop.py` calls it between PyTorch and CuPy. A call that fails prints
//! why and returns null or false. Any call may run a producer's deleter, which may take Python's
//! GIL, so release the GIL around them as `ctypes.CDLL` does.

use cuguard::dlpack::Tensor;
use cuguard::expr::Expr;
use cuguard::job::Job;
use cuguard::{Complex, Context, Result, Stream};
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::LazyLock;

type Array = Tensor<Complex<f32>>;

/// A transform's result, and the `CUstream` that computes it.
pub struct Spectrum {
    array: Array,
    stream: *mut c_void,
}

/// The context that PyTorch and CuPy use too.
static CONTEXT: LazyLock<Result<Context>> = LazyLock::new(|| Context::primary(0));
/// Planning waits for the device, so only the first call with each shape blocks.
static FFT: LazyLock<Job<Complex<f32>, Complex<f32>>> =
    LazyLock::new(|| Job::new(|signal: Expr<Complex<f32>>| signal.fft(..)));

/// Runs `work` on the caller's stream, and reports its error.
///
/// # Safety
/// `stream` must be a `CUstream` of the primary context that nobody captures, or destroys while a
/// [`Spectrum`] made on it has been neither exported nor dropped.
unsafe fn on_stream<T>(stream: *mut c_void, work: impl FnOnce(&Stream) -> Result<T>) -> Option<T> {
    // SAFETY: passed on to the caller.
    let adopt = |context| unsafe { Stream::from_raw_borrowed(&context, stream, ()) };
    let result = CONTEXT.clone().and_then(adopt).and_then(|stream| work(&stream));
    result.inspect_err(|error| eprintln!("dlpack_fft: {error}")).ok()
}

/// Consumes a managed tensor and enqueues its transform along every axis, without waiting.
///
/// # Safety
/// As for [`Tensor::import`] and [`on_stream`]. `versioned` must say which struct `managed` is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dlpack_fft_forward(
    managed: *mut c_void,
    versioned: bool,
    stream: *mut c_void,
) -> Option<Box<Spectrum>> {
    let transform = |stream: &Stream| {
        let import = if versioned { Array::import } else { Array::import_legacy };
        // SAFETY: passed on to the caller.
        let signal = unsafe { import(stream, managed) }?;
        let array = FFT.call(stream, signal.view())?.into();
        // Dropping `signal` here is safe: its deleter waits for the transform.
        Ok(Box::new(Spectrum { array, stream: stream.as_raw() }))
    };
    // SAFETY: passed on to the caller.
    unsafe { on_stream(stream, transform) }
}

/// The device address of a result of [`dlpack_fft_forward`].
#[unsafe(no_mangle)]
pub extern "C" fn dlpack_fft_address(spectrum: &Spectrum) -> u64 {
    spectrum.array.as_slice().as_raw()
}

/// Turns a result of [`dlpack_fft_forward`] into a managed tensor that is ready for use on `stream`.
/// With -1, the consumer orders its work by itself, on the stream that it gave the transform.
///
/// # Safety
/// As for [`on_stream`], which with -1 gets the transform's stream. `spectrum` must not be used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dlpack_fft_export(
    spectrum: Box<Spectrum>,
    versioned: bool,
    stream: *mut c_void,
) -> Option<NonNull<c_void>> {
    let export = if versioned { Array::export } else { Array::export_legacy };
    let stream = if stream.addr() == usize::MAX { spectrum.stream } else { stream };
    // SAFETY: passed on to the caller.
    unsafe { on_stream(stream, |stream| export(spectrum.array, stream)) }
}

/// Waits for `stream`, and calls the deleters of the inputs that are finished with.
///
/// # Safety
/// As for [`on_stream`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dlpack_fft_synchronize(stream: *mut c_void) -> bool {
    // SAFETY: passed on to the caller.
    unsafe { on_stream(stream, Stream::synchronize) }.is_some()
}
