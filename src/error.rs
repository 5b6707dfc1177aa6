//! One error type for the whole crate. It is plain data and holds no handle, so it can outlive
//! everything it speaks of.

use crate::library::Library;
use std::fmt;

/// The result of a fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in words that say what to do about it.
///
/// Match on [`kind`](Self::kind); the text is for people and may change.
///
/// ```
/// # use cuguard::*; cuguard_doctest::start!(context, stream);
/// let error = stream.zeros::<f32>(1 << 40).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::OutOfMemory);
/// println!("try a smaller batch: {error}");
/// # Ok::<(), Error>(())
/// ```
///
/// # Failures that any call can have
/// Each function lists its own causes of failure under "Errors", with their [`ErrorKind`]s. Any call that
/// uses CUDA can also fail in these ways, which the functions do not repeat:
///
/// - [`DeviceFault`](ErrorKind::DeviceFault): device code has faulted. A fault surfaces in whichever call
///   comes next, and CUDA cannot be used again in this process.
/// - [`Forked`](ErrorKind::Forked): this process was forked from one that had already used CUDA.
/// - [`InvalidArgument`](ErrorKind::InvalidArgument): the call was made inside a
///   [host function](crate::Stream::run_on_host), where CUDA cannot be used.
/// - [`OutOfMemory`](ErrorKind::OutOfMemory): the driver had no memory for an object of its own, such as
///   an event.
/// - [`Other`](ErrorKind::Other), as a rule: an NVIDIA library failed for a reason that the crate does
///   not check for. [`code`](Self::code) has its status.
///
/// A call that puts work on a stream can also be refused because of that stream:
///
/// - [`Capture`](ErrorKind::Capture): the stream belonged to a [recording](crate::Context::record) that
///   has ended, or it is someone else's stream and its owner is capturing it.
/// - [`InvalidArgument`](ErrorKind::InvalidArgument): it is another thread's
///   [per-thread stream](crate::PerThreadStream).
#[derive(Clone, thiserror::Error)]
#[error("{}{}{}", .0.message, if .0.log.is_some() { "\n" } else { "" }, self.log().unwrap_or(""))]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    code: Option<ErrorCode>,
    message: String,
    log: Option<String>,
}

/// The class of an [`Error`].
///
/// ```
/// # use cuguard::*; cuguard_doctest::start!();
/// let context = match Context::primary(0) {
///     Err(error) if matches!(error.kind(), ErrorKind::LibraryNotFound | ErrorKind::NoDevice) => None,
///     result => Some(result?),
/// };
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An NVIDIA library could not be opened.
    LibraryNotFound,
    /// There is no CUDA device, or none with that ordinal.
    NoDevice,
    /// The driver, a library or the device is too old, or lacks the feature.
    Unsupported,
    /// An argument was refused. Nothing was enqueued and every handle is still usable.
    InvalidArgument,
    /// A handle of one context was used with another.
    WrongContext,
    /// Memory ran out even after trimming. Drop something, synchronise, and try again.
    OutOfMemory,
    /// Device code could not be compiled, linked or loaded; see [`Error::log`].
    Build,
    /// A module has no kernel or global of that name.
    NotFound,
    /// Device code faulted. CUDA cannot be used again in this process.
    DeviceFault,
    /// The call cannot be part of, or run beside, the recording of a graph.
    Capture,
    /// This process was forked from one that had already used CUDA.
    Forked,
    /// A file could not be read.
    Io,
    /// Any other failure of an NVIDIA library; see [`Error::code`].
    Other,
    /// The ranks of a communicator made calls that do not match. It is still usable.
    Disagreement,
    /// Another rank died, never came or took too long. The communicator is closed, and all else works.
    RankLost,
}

/// The status that an NVIDIA library returned. It is a number because libraries keep adding more.
///
/// ```
/// # use cuguard::*; cuguard_doctest::start!(context, stream);
/// let code = context.load_ptx("this is not PTX").unwrap_err().code().unwrap();
/// assert_eq!(code.library(), Library::Driver);
/// println!("it returned the status {}", code.value());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ErrorCode {
    library: Library,
    value: u32,
}

impl ErrorCode {
    /// The library whose header defines the value.
    pub fn library(self) -> Library {
        self.library
    }

    /// The value, such as 700 for `CUDA_ERROR_ILLEGAL_ADDRESS`.
    pub fn value(self) -> u32 {
        self.value
    }
}

impl Error {
    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The library's status, or `None` if the crate refused the call itself.
    pub fn code(&self) -> Option<ErrorCode> {
        self.0.code
    }

    /// The log of the compiler, JIT or linker. The error's text ends with it too.
    pub fn log(&self) -> Option<&str> {
        self.0.log.as_deref()
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, code: None, message: message.into(), log: None }))
    }

    pub(crate) fn with_code(mut self, library: Library, value: u32) -> Self {
        self.0.code = Some(ErrorCode { library, value });
        self
    }

    /// Reclassifies a failure that the status alone did not explain.
    pub(crate) fn or_kind(mut self, kind: ErrorKind) -> Self {
        if self.0.kind == ErrorKind::Other {
            self.0.kind = kind;
        }
        self
    }

    pub(crate) fn with_log(mut self, log: &str) -> Self {
        self.0.log = Some(log.trim().to_owned()).filter(|log| !log.is_empty());
        self
    }

    /// Says what was being attempted.
    pub(crate) fn during(mut self, action: impl fmt::Display) -> Self {
        self.0.message = format!("cannot {action}: {}", self.0.message);
        self
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    /// Adds a cause or a remedy.
    pub(crate) fn with_note(mut self, note: impl fmt::Display) -> Self {
        self.0.message = format!("{}; {note}", self.0.message);
        self
    }

    pub(crate) fn is_driver_code(&self, value: u32) -> bool {
        self.0.code == Some(ErrorCode { library: Library::Driver, value })
    }
}

// `unwrap` and `main` print this form, so it keeps a compiler's log readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

/// An [`Error`] of the named kind, from a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns [`ErrorKind::InvalidArgument`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::out_of_line(|| $crate::error::error!(InvalidArgument, $($message)+)));
        }
    };
}

pub(crate) use {ensure, error};

/// Keeps the making of an error out of the code that every call runs.
#[cold]
#[inline(never)]
pub(crate) fn out_of_line(make: impl FnOnce() -> Error) -> Error {
    make()
}

/// Text as CUDA takes it. `what` names it in the error for an interior NUL.
pub(crate) fn c_string(text: &str, what: impl fmt::Display) -> Result<std::ffi::CString> {
    std::ffi::CString::new(text).map_err(|nul| {
        let line = text[..nul.nul_position()].matches('\n').count() + 1;
        error!(InvalidArgument, "{what} has a NUL character on line {line}; it must be UTF-8 text")
    })
}

/// The text before the first NUL of a buffer that CUDA filled.
pub(crate) fn text_of(buffer: &[u8]) -> String {
    String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
