//! The compiled peers, from the libraries that `scripts/build-peers` makes of `benches/peers/`.

pub mod cufftdx;
pub mod cufinufft;
mod library;
pub mod vkfft;

use std::sync::OnceLock;

static LOADED: OnceLock<Peers> = OnceLock::new();

#[derive(Default)]
pub struct Peers {
    pub vkfft: Option<vkfft::Vkfft>,
    pub cufftdx: Option<cufftdx::Cufftdx>,
    pub cufinufft: Option<cufinufft::Cufinufft>,
    absences: Vec<String>,
}

/// Loads the peers if they are wanted, and says why any of them is not there.
pub fn load(are_wanted: bool) -> &'static [String] {
    let load = || {
        // The peers need these, and find them wherever they are once cuguard has loaded them.
        let _ = [cuguard::Library::Nvrtc, cuguard::Library::Cufft].map(|it| it.version());
        let mut absences = Vec::new();
        let mut absent = |name, error| absences.push(format!("no {name} ({error})"));
        let vkfft = vkfft::Vkfft::load().map_err(|error| absent(vkfft::SIDE, error)).ok();
        let cufftdx = cufftdx::Cufftdx::load().map_err(|error| absent(cufftdx::SIDE, error)).ok();
        let cufinufft =
            cufinufft::Cufinufft::load().map_err(|error| absent(cufinufft::SIDE, error)).ok();
        Peers { vkfft, cufftdx, cufinufft, absences }
    };
    &LOADED.get_or_init(|| are_wanted.then(load).unwrap_or_default()).absences
}

pub fn peers() -> &'static Peers {
    LOADED.get().expect("the peers are loaded before any case runs")
}
