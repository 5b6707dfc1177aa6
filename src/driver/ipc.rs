//! The handles that other processes open, and events between processes. Buffers are in `memory`.

use super::{Context, Event, Feature, Stream};
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::raw::{Handle, RawEvent, cu};
use crate::sys::bindings::*;
use bytemuck::cast;
use std::fmt;

const MAGIC: &[u8; 7] = b"cuguard";
const MEMORY: u8 = b'M';
const EVENT: u8 = b'E';

/// Names a buffer or an event for another process on this machine. It is plain data, to be sent
/// through a pipe, a socket or a file, and it keeps nothing alive.
///
/// ```no_run
/// # use cuguard::*;
/// # fn send(_: Vec<u8>) {}
/// # fn receive() -> Vec<u8> { vec![] }
/// # fn f(stream: Stream) -> Result<()> {
/// // In one process:
/// let (mut data, memory) = unsafe { stream.zeros_for_ipc::<f32>(1024) }?;
/// stream.fill(&mut data, 1.0)?;
/// let (_filled, event) = stream.record_event_for_ipc()?;
/// send(memory.to_bytes());
/// send(event.to_bytes());
///
/// // In the other, while the first keeps the buffer and the event:
/// let (memory, event) = (IpcHandle::from_bytes(&receive())?, IpcHandle::from_bytes(&receive())?);
/// stream.wait_event(&unsafe { stream.context().open_event(&event) }?)?;
/// let data = unsafe { stream.open_buffer::<f32>(&memory) }?;
/// assert_eq!(stream.download(&data)?, [1.0; 1024]);
/// # Ok(()) }
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct IpcHandle {
    /// The size of a buffer, or `None` for an event.
    pub(crate) bytes: Option<usize>,
    pub(crate) opaque: [u8; 64],
}

impl IpcHandle {
    /// The handle as bytes, of which there are 80.
    pub fn to_bytes(&self) -> Vec<u8> {
        let kind = if self.bytes.is_some() { MEMORY } else { EVENT };
        let bytes = self.bytes.unwrap_or(0) as u64;
        [&MAGIC[..], &[kind], &bytes.to_le_bytes(), &self.opaque].concat()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the bytes do not have that form and length. Whether
    /// they name a live buffer or event shows only when the handle is opened.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let parse = || {
            let (&kind, rest) = bytes.strip_prefix(MAGIC)?.split_first()?;
            let (&size, opaque) = rest.split_first_chunk()?;
            let bytes = (kind == MEMORY).then_some(u64::from_le_bytes(size) as usize);
            [MEMORY, EVENT]
                .contains(&kind)
                .then_some(Self { bytes, opaque: opaque.try_into().ok()? })
        };
        parse().ok_or_else(|| {
            error!(
                InvalidArgument,
                "these {} bytes are not from `IpcHandle::to_bytes`",
                bytes.len()
            )
        })
    }

    /// Says why the driver may have refused to open a handle, which its statuses do not.
    pub(crate) fn explain(error: Error) -> Error {
        let likely =
            [CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_INVALID_HANDLE, CUDA_ERROR_INVALID_CONTEXT];
        match likely.iter().any(|&code| error.is_driver_code(code as _)) {
            true => error.or_kind(ErrorKind::InvalidArgument).with_note(
                "the handle must come from another process on this machine, which is still running",
            ),
            false => error,
        }
    }
}

impl Stream {
    /// Like [`record_event`](Self::record_event), and also returns a handle with which another process
    /// can [open](Context::open_event) the event.
    ///
    /// # Errors
    /// It fails with `ErrorKind::Unsupported` if the device cannot share events between processes, and
    /// with `Capture` if the stream is being recorded.
    pub fn record_event_for_ipc(&self) -> Result<(Event, IpcHandle)> {
        let context = self.context();
        context.device().require(Feature::IPC)?;
        let event = Event::record_new(self, |current| RawEvent::shareable(context.raw(), current))?;
        let mut handle = CUipcEventHandle::default();
        // SAFETY: the event is live and the output is a local.
        context.raw().enter(|current| unsafe {
            cu!(current.ipc.cuIpcGetEventHandle(&mut handle, event.raw.handle.0))
        })?;
        Ok((event, IpcHandle { bytes: None, opaque: cast(handle.reserved) }))
    }
}

impl Context {
    /// Opens an event of another process's [`Stream::record_event_for_ipc`].
    ///
    /// If that process dies before it reaches the event, the event never finishes, and nor does a stream
    /// that waits for it. Where that matters, wait on the host with a time limit first.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the handle is a buffer's, or is not from another
    /// process that is still running, and with `Unsupported` if the device cannot share events between
    /// processes.
    ///
    /// # Safety
    /// The handle must be as the other process made it, and that process must not drop its event while
    /// this one is in use.
    pub unsafe fn open_event(&self, handle: &IpcHandle) -> Result<Event> {
        ensure!(handle.bytes.is_none(), "this is the handle of a buffer; use `open_buffer`");
        self.device().require(Feature::IPC)?;
        let (theirs, mut ours) =
            (CUipcEventHandle { reserved: cast(handle.opaque) }, std::ptr::null_mut());
        // SAFETY: the caller vouches for the handle, and the output is a local.
        let opened = self
            .raw()
            .enter(|current| unsafe { cu!(current.ipc.cuIpcOpenEventHandle(&mut ours, theirs)) });
        opened.map_err(|error| IpcHandle::explain(error).during("open a shared event"))?;
        Ok(Event::opened(self, RawEvent { context: self.raw().clone(), handle: Handle(ours) }))
    }
}

impl fmt::Debug for IpcHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.bytes {
            Some(bytes) => write!(f, "IpcHandle(a buffer of {bytes} bytes)"),
            None => f.write_str("IpcHandle(an event)"),
        }
    }
}
