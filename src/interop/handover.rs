//! Memory that another library uses until it says so, with work that may still be running then.

use crate::driver::{Context, Stream};
use crate::error::Result;
use crate::memory::{Allocation, DeviceSliceMut};
use crate::raw::{Access, Claim, RawStream, Unfenced, log_cleanup, log_if_long};
use bytemuck::Pod;
use std::sync::{Arc, Weak};

/// How many released handovers may wait for a synchronisation before the next one makes it.
const MOST_UNFENCED: usize = 1024;

/// It holds raw owners only: an import of our own export waits in its context, and must not keep
/// that alive.
pub(super) struct Handover {
    memory: Allocation,
    consumer: Consumer,
}

enum Consumer {
    /// We keep its stream valid, so the release can follow it.
    Held(Arc<RawStream>),
    /// Its stream may be destroyed before the release.
    Unheld(Weak<Unfenced>),
}

impl Handover {
    /// Makes `consumer` wait for the work on `memory`.
    pub fn new<T: Pod>(memory: DeviceSliceMut<T>, consumer: &Stream) -> Result<Self> {
        let (context, region) = (consumer.context(), memory.region());
        consumer.raw.check_not_recorder("export a tensor")?;
        consumer.with_pointers(memory, drop)?;
        let consumer = match consumer.raw.keeps_its_stream() {
            true => Consumer::Held(consumer.raw.clone()),
            false => {
                limit_backlog(context)?;
                Consumer::Unheld(Arc::downgrade(context.unfenced()))
            }
        };
        region.resource.outlive_borrowed_streams();
        Ok(Self { memory: region.to_owned(), consumer })
    }

    /// Lets the memory go once the consumer's work so far has finished.
    pub fn release(self) {
        let Allocation { resource, bytes, .. } = self.memory;
        match self.consumer {
            _ if crate::sys::fork::in_child() => {}
            Consumer::Held(stream) => {
                let ordered = stream.submit([Claim::new(&resource, Access::Write)], |_| Ok(()));
                if ordered.is_err() {
                    log_cleanup("an exported tensor", ordered);
                    std::mem::forget(resource);
                }
            }
            Consumer::Unheld(unfenced) => {
                // If no handle to the context is left, a new list synchronises as it is dropped.
                let unfenced =
                    unfenced.upgrade().unwrap_or_else(|| Unfenced::new(&resource.context));
                unfenced.add(resource, bytes);
            }
        }
    }
}

/// This happens here and not in the deleter, which a garbage collector may call during a capture.
fn limit_backlog(context: &Context) -> Result<()> {
    let (count, bytes) = context.unfenced().backlog();
    let is_long = count >= MOST_UNFENCED || (count > 0 && bytes > context.pool_retention()?);
    if is_long && context.raw().gate.check_not_recording("export a tensor").is_ok() {
        log_if_long("release exported tensors", || context.synchronize())?;
    }
    Ok(())
}
