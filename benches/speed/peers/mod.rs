//! The fused peers, from the libraries that `scripts/build-peers` makes of `benches/peers/`.

pub mod cufftdx;
pub mod vkfft;

use crate::Result;
use crate::race::Side;
use libloading::Library;

#[derive(Default)]
pub struct Peers {
    pub vkfft: Option<vkfft::Vkfft>,
    pub cufftdx: Option<cufftdx::Cufftdx>,
    /// Why a peer is not there.
    pub absences: Vec<String>,
}

impl Peers {
    pub fn load() -> Self {
        // VkFFT needs NVRTC, and finds it wherever it is once cuguard has loaded it.
        let _ = cuguard::Library::Nvrtc.version();
        let mut absences = Vec::new();
        let mut absent = |name, error| absences.push(format!("no {name} ({error})"));
        let vkfft = vkfft::Vkfft::load().map_err(|error| absent(vkfft::SIDE, error)).ok();
        let cufftdx = cufftdx::Cufftdx::load().map_err(|error| absent(cufftdx::SIDE, error)).ok();
        Self { vkfft, cufftdx, absences }
    }
}

/// Looks in `peers/` of the GPU bundle or of `target/`. The library stays loaded, since it has a
/// CUDA runtime inside that cleans up at exit.
fn open(name: &str) -> Result<&'static Library> {
    let (program, file) = (std::env::current_exe()?, libloading::library_filename(name));
    let mut paths = program.ancestors().take(4).map(|folder| folder.join("peers").join(&file));
    let path = paths.find(|path| path.exists()).ok_or("run scripts/build-peers")?;
    // SAFETY: the library is built from our harness, and loading it only registers its kernels.
    let library = unsafe { Library::new(&path) }.map_err(|error| format!("{error:?}"))?;
    Ok(Box::leak(Box::new(library)))
}

/// One of the ways in which the peer `side` can do a job. If it cannot be prepared, it fails alone.
fn variant<'a, S: FnMut() -> Result<f64> + 'a>(
    side: &'static str,
    note: String,
    prepare: impl FnOnce() -> Result<S>,
) -> Side<'a> {
    Side { note, ..Side::attempt(side, |name| Ok(Side::new(name, prepare()?))) }
}

fn check(function: &str, status: i32) -> Result {
    match status {
        0 => Ok(()),
        _ => Err(format!("{function} returned {status}").into()),
    }
}
