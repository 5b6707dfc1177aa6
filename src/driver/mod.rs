//! Devices, contexts, streams and events.
//!
//! There is no ambient device: every handle carries its context and keeps it alive, so any drop
//! order on any thread is right.

mod attachment;
mod context;
mod device;
mod event;
mod stream;

pub(crate) use attachment::{Attachment, PerContext};
pub use context::Context;
pub(crate) use device::Limits;
pub use device::{Device, DeviceAttribute};
pub use event::Event;
pub use stream::Stream;
