//! cuguard's handles to the streams of candle's devices.

use candle_core::CudaDevice;
use candle_core::cuda::DeviceId;
use cuguard::{Context, Result, Stream};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

/// `CU_STREAM_PER_THREAD`.
const PER_THREAD: usize = 2;
/// The devices of candle whose streams a thread remembers.
const MOST_DEVICES: usize = 16;

/// One for each GPU that has been used. A job's kernels last only as long as their context has a handle.
static CONTEXTS: Mutex<Vec<Context>> = Mutex::new(Vec::new());

thread_local! {
    // candle's default stream is another one on each thread.
    static STREAMS: RefCell<VecDeque<(DeviceId, Stream)>> = const { RefCell::new(VecDeque::new()) };
}

/// The stream on which `device` puts this thread's work.
pub fn stream_of(device: &CudaDevice) -> Result<Stream> {
    let remembered = |streams: &RefCell<VecDeque<(DeviceId, Stream)>>| {
        let mut streams = streams.borrow_mut();
        if let Some((_, stream)) = streams.iter().find(|(id, _)| *id == device.id()) {
            return Ok(stream.clone());
        }
        let stream = adopted(device)?;
        streams.truncate(MOST_DEVICES - 1);
        streams.push_front((device.id(), stream.clone()));
        Ok(stream)
    };
    // A thread that is ending remembers nothing.
    STREAMS.try_with(remembered).unwrap_or_else(|_| adopted(device))
}

fn adopted(device: &CudaDevice) -> Result<Stream> {
    let theirs = device.cuda_stream();
    let (owner, handle) = (theirs.context(), theirs.cu_stream());
    let context = {
        let mut all = CONTEXTS.lock().unwrap_or_else(PoisonError::into_inner);
        match all.iter().find(|it| it.as_raw() == owner.cu_ctx().cast()) {
            Some(known) => known.clone(),
            None => {
                // SAFETY: the `Arc` that is passed as the owner keeps the context valid.
                let new =
                    unsafe { Context::from_raw_borrowed(owner.cu_ctx().cast(), owner.clone()) }?;
                all.push(new.clone());
                new
            }
        }
    };
    if handle.addr() == PER_THREAD {
        return Ok(Stream::clone(&context.per_thread_stream()));
    }
    // SAFETY: the `Arc` keeps the stream valid. cuguard refuses a stream that is being captured, and candle, like
    // CUDA, leaves it to the program not to begin a capture while another thread is using the stream.
    unsafe { Stream::from_raw_borrowed(&context, handle.cast(), theirs) }
}
