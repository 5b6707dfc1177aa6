//! The driver's status codes.

use std::ffi::{CStr, c_char};

use crate::ptr::Ptr;

pub type Status<T = ()> = Result<T, i32>;

/// A status code, and the line for the JIT error log.
pub type Rejection = (i32, String);

macro_rules! codes {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        // Some are only ever returned by injection.
        $(#[allow(dead_code)] pub const $name: i32 = $code;)*

        /// The code's name and description, each ending in a NUL.
        fn describe(code: i32) -> Option<[&'static str; 2]> {
            match code {
                0 => Some(["CUDA_SUCCESS\0", "no error\0"]),
                $($code => Some([
                    concat!("CUDA_ERROR_", stringify!($name), "\0"),
                    concat!($text, "\0"),
                ]),)*
                _ => None,
            }
        }
    };
}

codes! {
    INVALID_VALUE = 1, "invalid argument";
    OUT_OF_MEMORY = 2, "out of memory";
    NOT_INITIALIZED = 3, "the driver is not initialised";
    DEINITIALIZED = 4, "the driver is shutting down";
    NO_DEVICE = 100, "no device was found";
    INVALID_DEVICE = 101, "invalid device ordinal";
    INVALID_IMAGE = 200, "the kernel image is invalid";
    INVALID_CONTEXT = 201, "invalid context";
    NO_BINARY_FOR_GPU = 209, "the image has no code for this device";
    INVALID_PTX = 218, "the PTX did not compile";
    UNSUPPORTED_PTX_VERSION = 222, "the PTX is newer than the driver";
    INVALID_HANDLE = 400, "invalid handle";
    ILLEGAL_STATE = 401, "not possible in the present state";
    NOT_FOUND = 500, "no such symbol";
    NOT_READY = 600, "the work has not finished";
    ILLEGAL_ADDRESS = 700, "a kernel made an illegal memory access";
    LAUNCH_OUT_OF_RESOURCES = 701, "the launch needs too many resources";
    CONTEXT_IS_DESTROYED = 709, "the context is destroyed";
    HOST_MEMORY_ALREADY_REGISTERED = 712, "the memory is already registered";
    MISALIGNED_ADDRESS = 716, "a kernel used a misaligned address";
    LAUNCH_FAILED = 719, "a kernel failed";
    COOPERATIVE_LAUNCH_TOO_LARGE = 720, "too many blocks for a cooperative launch";
    NOT_PERMITTED = 800, "not permitted";
    NOT_SUPPORTED = 801, "not supported";
    STREAM_CAPTURE_UNSUPPORTED = 900, "not permitted during stream capture";
    STREAM_CAPTURE_INVALIDATED = 901, "an earlier error invalidated the capture";
    STREAM_CAPTURE_WRONG_THREAD = 908, "the capture was begun by another thread";
    INVALID_CLUSTER_SIZE = 912, "invalid cluster size";
    UNKNOWN = 999, "unknown error";
}

/// An `INVALID_VALUE` that is an answer to the caller, not a violation.
pub fn require(valid: bool) -> Status {
    if valid { Ok(()) } else { Err(INVALID_VALUE) }
}

fn text(code: i32, which: usize, out: Ptr<*const c_char>) -> Status {
    let text = describe(code).and_then(|d| CStr::from_bytes_with_nul(d[which].as_bytes()).ok());
    out.set(text.map_or(std::ptr::null(), CStr::as_ptr))?;
    require(text.is_some())
}

entries!(
    #[needs(Uncounted)]
    fn cuGetErrorName(_sim: &mut Sim, code: i32, out: Ptr<*const c_char>) -> Status {
        text(code, 0, out)
    }

    #[needs(Uncounted)]
    fn cuGetErrorString(_sim: &mut Sim, code: i32, out: Ptr<*const c_char>) -> Status {
        text(code, 1, out)
    }
);
