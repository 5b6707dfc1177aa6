//! Compiled code on disk.
//!
//! An entry is a SHA-256 of its key and payload, then the payload. It is renamed into place, so
//! processes need no lock, and anything wrong with it is a miss.

use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const DEFAULT_MAX_BYTES: u64 = 512 << 20;
/// Entries get a folder of their own, so that eviction never touches the user's files.
const FOLDER: &str = "cuguard-kernels-1";

/// Where compiled code is kept between runs. It is safe to share between processes, and to delete.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct DiskCache {
    dir: PathBuf,
    max_bytes: u64,
}

fn checksum(key: &str, payload: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(key).chain_update(payload).finalize().into()
}

impl DiskCache {
    /// A cache of up to 512 MiB in a private folder inside `parent`.
    pub fn new(parent: impl AsRef<Path>) -> Self {
        Self { dir: parent.as_ref().join(FOLDER), max_bytes: DEFAULT_MAX_BYTES }
    }

    /// The default cache: inside `CUGUARD_CACHE_DIR` or the user's cache folder, and bounded by
    /// `CUGUARD_CACHE_MAX_BYTES`. It is `None` if that is 0, or if there is no such folder.
    pub fn from_env() -> Option<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let named =
            ["CUGUARD_CACHE_DIR", "XDG_CACHE_HOME", "LOCALAPPDATA"].into_iter().find_map(variable);
        let cache = Self::new(
            named.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")))?,
        );
        let Some(bound) = variable("CUGUARD_CACHE_MAX_BYTES") else { return Some(cache) };
        match bound.to_string_lossy().trim().parse() {
            Ok(0) => None,
            Ok(bytes) => Some(cache.max_bytes(bytes)),
            Err(_) => {
                log::warn!(
                    "CUGUARD_CACHE_MAX_BYTES is {bound:?}, not a number of bytes; using the default"
                );
                Some(cache)
            }
        }
    }

    /// Bounds the total size. The entries used longest ago go first.
    pub fn max_bytes(mut self, bytes: u64) -> Self {
        self.max_bytes = bytes;
        self
    }

    /// The folder that holds the entries.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub(crate) fn read(&self, key: &str) -> Option<Vec<u8>> {
        self.check_private().ok()?;
        let path = self.dir.join(key);
        let entry = fs::read(&path).ok()?;
        let (_, payload) =
            entry.split_first_chunk().filter(|(sum, payload)| **sum == checksum(key, payload))?;
        // Only the order of eviction depends on this.
        let _ = File::options()
            .write(true)
            .open(&path)
            .and_then(|file| file.set_modified(SystemTime::now()));
        Some(payload.into())
    }

    pub(crate) fn write(&self, key: &str, payload: &[u8]) -> io::Result<()> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.dir)?;
        self.check_private()?;
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(&checksum(key, payload))?;
        file.write_all(payload)?;
        file.persist(self.dir.join(key))?;
        self.evict()
    }

    /// Entries are loaded as code, so nobody else may be able to write them.
    fn check_private(&self) -> io::Result<()> {
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            // SAFETY: `geteuid` has no preconditions.
            let (folder, user) = (self.dir.metadata()?, unsafe { libc::geteuid() });
            if folder.uid() != user || folder.mode() & 0o022 != 0 {
                return Err(io::Error::other("another user can write to the folder"));
            }
        }
        Ok(())
    }

    fn evict(&self) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let file = entry.metadata().ok()?;
            Some((file.modified().ok()?, file.len(), entry.path()))
        };
        let mut entries: Vec<_> = self.dir.read_dir()?.flatten().filter_map(describe).collect();
        entries.sort_by(|a, b| b.cmp(a));
        let mut kept = 0;
        for (_, bytes, path) in entries {
            if bytes <= self.max_bytes - kept {
                kept += bytes;
            } else {
                // Another process may have got there first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
