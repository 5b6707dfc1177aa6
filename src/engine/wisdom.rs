//! Times methods for [`Fusion::Measured`](crate::fft::Fusion::Measured), and remembers the fastest in the disk cache.

use crate::cache::{DiskCache, digest};
use crate::driver::{Context, Stream};
use crate::engine::recipe::Method;
use crate::error::Result;
use crate::library::Library;
use std::fmt::Debug;
use std::time::Duration;

const TIMED_RUNS: usize = 7;

/// The entry of one job, on one model of GPU and with one set of libraries.
pub(crate) struct Wisdom {
    cache: Option<DiskCache>,
    key: String,
}

impl Wisdom {
    pub fn of(context: &Context, job: &impl Debug) -> Result<Self> {
        let libraries = [Library::Driver, Library::Cufft].map(|library| library.version().ok());
        let (version, gpu) = (env!("CARGO_PKG_VERSION"), context.device().name()?);
        let key = digest(&format!("fastest {version} {gpu} {libraries:?} {job:?}"));
        Ok(Self { cache: DiskCache::from_env(), key })
    }

    /// An entry that names none of `methods` is a miss.
    pub fn recall(&self, methods: &[Method]) -> Option<Method> {
        let name = self.cache.as_ref()?.read(&self.key)?;
        methods.iter().copied().find(|method| method.to_string().as_bytes() == name)
    }

    pub fn remember(&self, method: Method) {
        self.cache
            .iter()
            .for_each(|cache| cache.write_or_warn(&self.key, method.to_string().as_bytes()));
    }
}

/// `run` enqueues its work on `stream`.
pub(crate) fn median_time(stream: &Stream, run: impl Fn() -> Result<()>) -> Result<Duration> {
    // Enqueued back to back, so that the device is not waiting for the host between marks.
    let mark = |_| run().and_then(|()| stream.record_timed_event());
    let marks = (0..=TIMED_RUNS).map(mark).collect::<Result<Vec<_>>>()?;
    let mut times =
        marks.windows(2).map(|pair| pair[1].elapsed_since(&pair[0])).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[TIMED_RUNS / 2])
}
