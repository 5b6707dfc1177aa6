//! Devices, contexts, streams and events.
//!
//! There is no ambient device: every handle carries its context and keeps it alive, so any drop
//! order on any thread is right.

mod attachment;
mod context;
mod device;
mod event;
mod future;
mod host_function;
mod ipc;
mod per_thread;
mod refused;
mod stream;

pub(crate) use attachment::{Attachment, PerContext};
pub use context::Context;
pub use device::{Device, DeviceAttribute};
pub(crate) use device::{Feature, Limits};
pub use event::Event;
pub use ipc::IpcHandle;
pub use per_thread::PerThreadStream;
pub use refused::Refused;
pub use stream::Stream;
