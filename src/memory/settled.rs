//! Memory for plans and tables. It is ready on every stream, so its first use costs no event.

use super::Allocation;
use crate::driver::{Context, Stream};
use crate::error::Result;

impl Context {
    /// Zeroed bytes that have been on no stream yet.
    pub(crate) fn allocate_settled(&self, bytes: usize) -> Result<Allocation> {
        let memory = self.allocate_unsettled(bytes)?;
        self.settle(&memory).map(|()| memory)
    }

    /// A copy of `data` that has been on no stream yet.
    pub(crate) fn upload_settled(&self, data: &[u8]) -> Result<Allocation> {
        let upload =
            |stream: &Stream, memory: &Allocation| stream.upload_bytes(data, memory.region());
        let memory = self.filled(data.len(), upload)?;
        self.settle(&memory).map(|()| memory)
    }

    /// Zeroed bytes that the setup stream may still write, before they are [settled](Self::settle).
    pub(crate) fn allocate_unsettled(&self, bytes: usize) -> Result<Allocation> {
        self.filled(bytes, |stream, memory| stream.set_bytes(memory.region(), 0))
    }

    /// Waits for the setup stream, which is the only one that has used `memory`.
    pub(crate) fn settle(&self, memory: &Allocation) -> Result<()> {
        self.setup_stream()?.raw.synchronize()?;
        memory.resource.settle();
        Ok(())
    }

    fn filled(
        &self,
        bytes: usize,
        fill: impl FnOnce(&Stream, &Allocation) -> Result<()>,
    ) -> Result<Allocation> {
        let stream = self.setup_stream()?;
        self.releases().sweep(None);
        let memory = stream.allocate(bytes)?;
        fill(&stream, &memory).map(|()| memory)
    }
}
