//! Chooses cuFFT, NVRTC and nvJitLink so that they work together and on the GPUs at hand.
//!
//! The choice follows from what is installed, so it is the same whichever is opened first. Where
//! nothing matches, each library still opens, and only what needs the match fails.

use super::compiler::{NvJitLink, Nvrtc};
use super::cufft::Cufft;
use super::generations::{Generations, OLDEST_GPU_OF_13, known_gpus, usable_generations};
use crate::error::{Result, error};
use crate::library::{Library, Version};
use std::cmp::Reverse;

/// The first cuFFT with LTO callbacks.
const CUFFT_WITH_CALLBACKS: Version = Version::new(11, 3);

pub(super) static CUFFT: Generations<Cufft> =
    Generations::new(Library::Cufft, Cufft::start, |cufft| cufft.version);
pub(super) static NVRTC: Generations<Nvrtc> =
    Generations::new(Library::Nvrtc, Nvrtc::start, |nvrtc| nvrtc.version);
pub(super) static NVJITLINK: Generations<NvJitLink> =
    Generations::new(Library::NvJitLink, NvJitLink::start, |linker| linker.version);

/// A generation with both compilers beats one without, and one with cuFFT too beats that. Between
/// equals, the one that the search finds first wins.
fn rank(cuda: u32, own_place: Option<usize>) -> impl Ord {
    let compilers = NVRTC.place(cuda).filter(|_| NVJITLINK.place(cuda).is_some());
    let is_whole = compilers.is_some() && CUFFT.place(cuda).is_some();
    (is_whole, compilers.map(Reverse), Reverse(own_place))
}

/// cuFFT, whether or not it supports the GPUs.
pub(super) fn any_cufft() -> Result<&'static Cufft> {
    CUFFT.choose(|cuda| rank(cuda, CUFFT.place(cuda)), |cuda| CUFFT.open(cuda, |_| true))
}

pub(crate) fn cufft() -> Result<&'static Cufft> {
    let cufft = any_cufft()?;
    let is_of_13 = Library::Cufft.generation(cufft.version) > 12 && !cufft.is_simulated;
    match known_gpus().iter().max() {
        Some(&gpu) if is_of_13 && gpu < OLDEST_GPU_OF_13 => Err(error!(
            Unsupported,
            "cuFFT {} is CUDA 13's, which does not support compute capability {gpu}", cufft.version
        )
        .with_note(Library::Cufft.remedy_for(12))),
        _ => Ok(cufft),
    }
}

/// Of several copies, it takes one whose output an installed nvJitLink can link.
fn open_nvrtc(cuda: u32) -> Result<&'static Nvrtc> {
    // Asked here, since `open` holds the lock that this takes.
    let has_several = NVRTC.has_several(cuda);
    let can_be_linked = |nvrtc: &Nvrtc| {
        !has_several
            || NVJITLINK.versions(cuda).iter().max().is_none_or(|&newest| newest >= nvrtc.version)
    };
    NVRTC.open(cuda, can_be_linked).inspect(|nvrtc| nvrtc.preload_builtins())
}

pub(crate) fn nvrtc() -> Result<&'static Nvrtc> {
    NVRTC.choose(|cuda| rank(cuda, NVRTC.place(cuda)), open_nvrtc)
}

/// The usual NVRTC, unless only the other generation's knows `arch`, a number such as 61.
pub(crate) fn nvrtc_for(arch: u32) -> Result<&'static Nvrtc> {
    let knows = |nvrtc: &&Nvrtc| nvrtc.archs().is_ok_and(|archs| archs.contains(&arch));
    let usual = nvrtc()?;
    let others = || {
        let generations = usable_generations().into_iter();
        let others = generations.filter(|&cuda| cuda != usual.version.major());
        others.filter_map(|cuda| open_nvrtc(cuda).ok()).find(knows)
    };
    Ok(Some(usual).filter(knows).or_else(others).unwrap_or(usual))
}

/// The nvJitLink for the output of the usual NVRTC, or any if there is no NVRTC.
pub(crate) fn nvjitlink() -> Result<&'static NvJitLink> {
    match nvrtc() {
        Ok(nvrtc) => nvjitlink_for(nvrtc.version),
        Err(_) => NVJITLINK
            .choose(|cuda| Reverse(NVJITLINK.place(cuda)), |cuda| NVJITLINK.open(cuda, |_| true)),
    }
}

/// The nvJitLink for the output of this version of NVRTC. An older one is the last resort, since
/// it still links some inputs.
pub(crate) fn nvjitlink_for(nvrtc: Version) -> Result<&'static NvJitLink> {
    NVJITLINK.open(nvrtc.major(), |linker| linker.version >= nvrtc)
}

/// Fails unless this version of nvJitLink can link all that this version of NVRTC makes.
pub(crate) fn check_links(linker: Version, nvrtc: Version) -> Result<()> {
    if linker.major() == nvrtc.major() && linker >= nvrtc {
        return Ok(());
    }
    Err(error!(
        Unsupported,
        "nvJitLink {linker} cannot link the output of NVRTC {nvrtc}, which needs one at least as \
         new and of its generation; `pip install {}`, or set {} to such a library",
        Library::NvJitLink.package(nvrtc),
        Library::NvJitLink.variable()
    ))
}

/// Fails unless cuFFT has LTO callbacks and works with NVRTC and nvJitLink. It loads both, and
/// cuFFT then finds them by name.
pub(crate) fn check_callback_libraries() -> Result<()> {
    let cufft = cufft()?;
    let cuda = Library::Cufft.generation(cufft.version);
    if cufft.set_callback.is_none() {
        return Err(error!(
            Unsupported,
            "cuFFT {} has no LTO callbacks; they need cuFFT {CUFFT_WITH_CALLBACKS} (CUDA 12.6 \
             Update 2), so install a newer toolkit or `pip install --upgrade {} {} {}`",
            cufft.version,
            Library::Cufft.package(CUFFT_WITH_CALLBACKS),
            Library::Nvrtc.package(Version::new(12, 6)),
            Library::NvJitLink.package(Version::new(12, 6)),
        ));
    }
    let nvrtc = match nvrtc() {
        // This error names the package of cuFFT's generation.
        Err(_) if !cufft.is_simulated => open_nvrtc(cuda),
        usual => usual,
    }?;
    if nvrtc.version.major() != cuda && !cufft.is_simulated {
        return Err(error!(
            Unsupported,
            "cuFFT {} is CUDA {cuda}'s and cannot take callbacks from NVRTC {}; install the CUDA \
             {cuda} toolkit, or `pip install {} {}`",
            cufft.version,
            nvrtc.version,
            Library::Nvrtc.package(Library::Nvrtc.oldest(cuda)),
            Library::NvJitLink.package(Library::NvJitLink.oldest(cuda)),
        ));
    }
    let linker = nvjitlink_for(nvrtc.version)?;
    check_links(linker.version, nvrtc.version)?;
    // cuFFT gets the first copy that the process loaded, which may be another library's.
    let by_name =
        NVJITLINK.version_of(Library::NvJitLink.file_name(linker.version.major()).as_ref());
    by_name.map_or(Ok(()), |version| check_links(version, nvrtc.version))
}
