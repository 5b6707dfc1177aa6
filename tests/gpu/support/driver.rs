//! The driver as another library in the process would call it.

use std::ffi::c_void;
use std::sync::LazyLock;

pub type Handle = *mut c_void;

pub static LIBRARY: LazyLock<libloading::Library> = LazyLock::new(|| {
    // SAFETY: it is the library that the crate has already loaded.
    unsafe { libloading::Library::new(cuguard::Library::Driver.path().unwrap()) }.unwrap()
});

/// Calls a driver function whose parameters have the types of these arguments, and expects success.
macro_rules! driver {
    ($symbol:ident($($argument:expr),*)) => {{
        let call: unsafe extern "C" fn($(driver!(@infer $argument)),*) -> u32 =
            *$crate::support::driver::LIBRARY.get(stringify!($symbol)).unwrap();
        assert_eq!(call($($argument),*), 0, stringify!($symbol));
    }};
    (@infer $argument:expr) => { _ };
}

pub fn current() -> Handle {
    let mut context = std::ptr::null_mut();
    // SAFETY: the output is a local.
    unsafe { driver!(cuCtxGetCurrent(&raw mut context)) };
    context
}

pub fn push(context: &cuguard::Context) {
    // SAFETY: the context is live.
    unsafe { driver!(cuCtxPushCurrent_v2(context.as_raw())) };
}

pub fn pop() -> Handle {
    let mut context = std::ptr::null_mut();
    // SAFETY: the output is a local.
    unsafe { driver!(cuCtxPopCurrent_v2(&raw mut context)) };
    context
}

/// A stream that the crate did not make.
pub fn new_stream(context: &cuguard::Context) -> Handle {
    let mut stream = std::ptr::null_mut();
    // SAFETY: the output is a local, and flag 1 means non-blocking.
    context
        .with_current(|| unsafe {
            driver!(cuStreamCreateWithPriority(&raw mut stream, 1u32, 0i32))
        })
        .unwrap();
    stream
}

/// Such a stream, which the crate has taken over.
pub fn adopted_stream(context: &cuguard::Context) -> cuguard::Result<cuguard::Stream> {
    // SAFETY: the stream is new.
    unsafe { cuguard::Stream::from_raw_owned(context, new_stream(context)) }
}

/// Memory that the crate did not allocate.
pub fn allocate(context: &cuguard::Context, bytes: usize) -> u64 {
    let mut address = 0u64;
    // SAFETY: the output is a local.
    context.with_current(|| unsafe { driver!(cuMemAlloc_v2(&raw mut address, bytes)) }).unwrap();
    address
}

/// Copies with a foreign call, ordered by the crate.
pub fn copy(
    stream: &cuguard::Stream,
    from: &cuguard::DeviceBuffer<u32>,
    to: &mut cuguard::DeviceBuffer<u32>,
) -> cuguard::Result<()> {
    let bytes = 4 * from.len().min(to.len());
    // SAFETY: both buffers are lent and hold this many bytes.
    stream.with_pointers((from, to), |(from, to)| unsafe {
        driver!(cuMemcpyDtoDAsync_v2(to, from, bytes, stream.as_raw()))
    })
}
