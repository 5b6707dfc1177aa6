//! Opens each library once, from the first place that has it.

use super::locations::{GENERATIONS, entries_named};
use crate::error::{Result, ensure, error};
use crate::library::Library;
use crate::sync::lock;
use std::error::Error as _;
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

/// An open library. It is never closed: CUDA's libraries start threads and register exit handlers.
pub(crate) struct Opened {
    library: Library,
    handle: &'static libloading::Library,
    path: PathBuf,
}

impl Opened {
    /// # Safety
    /// `F` must be the symbol's function-pointer type.
    pub(super) unsafe fn optional<F: Copy>(&self, symbol: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type, and the library is never closed.
        unsafe { self.handle.get::<F>(symbol) }.ok().map(|function| *function)
    }

    /// # Safety
    /// As for [`Self::optional`].
    pub(super) unsafe fn required<F: Copy>(&self, symbol: &str) -> Result<F> {
        // SAFETY: passed on to the caller.
        unsafe { self.optional(symbol) }.ok_or_else(|| {
            let (path, library) = (self.path.display(), self.library);
            error!(Unsupported, "{path} has no symbol `{symbol}`: it is not the {library} library of CUDA 12.4 or later")
                .with_note(library.remedy())
        })
    }

    /// The file that holds `function`, which the loader may have found by name alone.
    pub(super) fn file_of(&self, function: *const c_void) -> PathBuf {
        #[cfg(unix)]
        // SAFETY: `dladdr` fills the zeroed struct, with a name that lives as long as the library.
        unsafe {
            use std::os::unix::ffi::OsStrExt;
            let mut info: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(function, &mut info) != 0 && !info.dli_fname.is_null() {
                let name = std::ffi::CStr::from_ptr(info.dli_fname).to_bytes();
                return std::ffi::OsStr::from_bytes(name).into();
            }
        }
        #[cfg(not(unix))]
        let _ = function;
        self.path.clone()
    }
}

/// The one copy of a library's table.
pub(super) struct Slot<T> {
    library: Library,
    table: OnceLock<T>,
    /// The path set through the API. The lock also makes loading happen once.
    path: Mutex<Option<PathBuf>>,
}

impl<T> Slot<T> {
    pub const fn new(library: Library) -> Self {
        Self { library, table: OnceLock::new(), path: Mutex::new(None) }
    }

    /// `generations` gives the CUDA major versions that may be used, best first.
    #[inline]
    pub fn get(
        &self,
        generations: impl FnOnce() -> Vec<u32>,
        build: impl Fn(&Opened) -> Result<T>,
    ) -> Result<&T> {
        super::fork::check()?;
        if let Some(table) = self.table.get() {
            return Ok(table);
        }
        let generations = generations();
        let path = lock(&self.path);
        if let Some(table) = self.table.get() {
            return Ok(table);
        }
        let table = load(self.library, path.clone(), &generations, build)?;
        Ok(self.table.get_or_init(|| table))
    }

    pub fn set_path(&self, path: &Path) -> Result<()> {
        super::fork::check()?;
        let mut chosen = lock(&self.path);
        ensure!(
            self.table.get().is_none() || chosen.as_deref() == Some(path),
            "the {} library is already loaded; set its path before its first use",
            self.library
        );
        *chosen = Some(path.to_owned());
        Ok(())
    }
}

/// The generations that the installed driver can run; with no driver, any will do for compiling.
pub(super) fn usable_generations() -> Vec<u32> {
    let newest = super::driver::uninitialised().map_or(u32::MAX, |driver| driver.version.major());
    GENERATIONS.into_iter().filter(|&cuda| cuda <= newest).collect()
}

fn load<T>(
    library: Library,
    chosen: Option<PathBuf>,
    generations: &[u32],
    build: impl Fn(&Opened) -> Result<T>,
) -> Result<T> {
    let mut names: Vec<_> = generations.iter().map(|&cuda| library.file_name(cuda)).collect();
    names.dedup();
    let inside = |dir: &Path| names.iter().map(|name| dir.join(name)).collect::<Vec<_>>();
    let variable = || std::env::var_os(library.variable()).filter(|path| !path.is_empty());
    // An explicit path is final: falling back would hide a typo behind some other version.
    let candidates = match chosen.or_else(|| variable().map(PathBuf::from)) {
        Some(dir) if dir.is_dir() => inside(&dir),
        Some(file) => vec![file],
        None => (inside("".as_ref()).into_iter())
            .chain(library.folders().iter().flat_map(|dir| inside(dir)))
            .collect(),
    };

    let mut tried = String::new();
    let mut unusable = None;
    for path in candidates {
        match open(&path) {
            Ok(handle) => match build(&Opened { library, handle, path }) {
                Ok(table) => return Ok(table),
                // A second driver in one process is never right, but another toolkit may be.
                Err(error) if library == Library::Driver => return Err(error),
                Err(error) => unusable = unusable.or(Some(error)),
            },
            Err(error) => {
                let reason = error.source().map_or(error.to_string(), ToString::to_string);
                let reason = reason.trim_start_matches(&format!("{}: ", path.display()));
                tried += &format!("\n  {}: {reason}", path.display());
            }
        }
    }
    Err(unusable.unwrap_or_else(|| {
        error!(
            LibraryNotFound,
            "cannot open the {library} library; {}. Tried:{tried}",
            library.remedy()
        )
    }))
}

fn open(path: &Path) -> Result<&'static libloading::Library, libloading::Error> {
    // SAFETY: the file is one of NVIDIA's libraries, whose initialisers are sound, or the one
    // that the user named in its place.
    let handle = unsafe { libloading::Library::new(path) }?;
    Ok(Box::leak(Box::new(handle)))
}

/// Loads the files beside `file` whose names start with `prefix`, so that a library which opens
/// them by name finds them outside the loader's path.
pub(super) fn preload_beside(file: &Path, prefix: &str) {
    for path in file.parent().map(|dir| entries_named(dir, prefix)).unwrap_or_default() {
        // If it is really needed, the library's own error will name it.
        let _ = open(&path);
    }
}
