//! The entry points of NVRTC and nvJitLink. Neither needs a context, or a GPU.

use super::bindings::*;
use super::loader::{Opened, Slot, preload_beside, usable_generations};
use super::table::table;
use crate::error::{Result, error};
use crate::library::{Library, Version};
use std::ffi::CStr;
use std::path::PathBuf;

table! {
    NvrtcCalls {
        nvrtcVersion nvrtcGetErrorString nvrtcGetNumSupportedArchs nvrtcGetSupportedArchs
        nvrtcCreateProgram nvrtcDestroyProgram nvrtcAddNameExpression nvrtcCompileProgram
        nvrtcGetLoweredName nvrtcGetProgramLogSize nvrtcGetProgramLog nvrtcGetCUBINSize
        nvrtcGetCUBIN nvrtcGetPTXSize nvrtcGetPTX nvrtcGetLTOIRSize nvrtcGetLTOIR
    }
}

table! {
    NvJitLinkCalls {
        nvJitLinkVersion nvJitLinkCreate nvJitLinkDestroy nvJitLinkAddData nvJitLinkComplete
        nvJitLinkGetLinkedCubinSize nvJitLinkGetLinkedCubin nvJitLinkGetErrorLogSize
        nvJitLinkGetErrorLog nvJitLinkGetInfoLogSize nvJitLinkGetInfoLog
    }
}

pub(crate) struct Nvrtc {
    pub calls: NvrtcCalls,
    pub version: Version,
    pub path: PathBuf,
}

pub(crate) struct NvJitLink {
    pub calls: NvJitLinkCalls,
    pub version: Version,
    pub path: PathBuf,
}

pub(super) static NVRTC: Slot<Nvrtc> = Slot::new(Library::Nvrtc);
pub(super) static NVJITLINK: Slot<NvJitLink> = Slot::new(Library::NvJitLink);

pub(crate) fn nvrtc() -> Result<&'static Nvrtc> {
    NVRTC.get(usable_generations, Nvrtc::start)
}

/// It links NVRTC's output, so it is of NVRTC's generation where there is an NVRTC.
pub(crate) fn nvjitlink() -> Result<&'static NvJitLink> {
    let generations =
        || nvrtc().map_or_else(|_| usable_generations(), |nvrtc| vec![nvrtc.version.major()]);
    NVJITLINK.get(generations, NvJitLink::start)
}

impl Nvrtc {
    fn start(opened: &Opened) -> Result<Self> {
        let calls = NvrtcCalls::resolve(opened)?;
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the call only writes the two integers.
        let status = unsafe { (calls.nvrtcVersion)(&mut major, &mut minor) };
        let path = opened.file_of(calls.nvrtcVersion as _);
        preload_beside(&path, &format!("libnvrtc-builtins.so.{major}.{minor}"));
        preload_beside(&path, &format!("nvrtc-builtins64_{major}{minor}"));
        let nvrtc = Self { calls, version: Version::new(major as _, minor as _), path };
        nvrtc.check("nvrtcVersion", status)?;
        Ok(nvrtc)
    }

    pub fn check(&self, call: &str, status: nvrtcResult) -> Result<()> {
        if status == NVRTC_SUCCESS {
            return Ok(());
        }
        // SAFETY: NVRTC returns a static string for every value.
        let name = unsafe { CStr::from_ptr((self.calls.nvrtcGetErrorString)(status)) };
        Err(error!(Build, "{call} failed with {} ({status})", name.to_string_lossy())
            .with_code(Library::Nvrtc, status as _))
    }
}

impl NvJitLink {
    fn start(opened: &Opened) -> Result<Self> {
        let calls = NvJitLinkCalls::resolve(opened)?;
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the call only writes the two integers.
        let status = unsafe { (calls.nvJitLinkVersion)(&mut major, &mut minor) };
        let path = opened.file_of(calls.nvJitLinkVersion as _);
        let linker = Self { calls, version: Version::new(major, minor), path };
        linker.check("nvJitLinkVersion", status)?;
        Ok(linker)
    }

    pub fn check(&self, call: &str, status: nvJitLinkResult) -> Result<()> {
        let name = match status {
            NVJITLINK_SUCCESS => return Ok(()),
            NVJITLINK_ERROR_UNRECOGNIZED_OPTION => "NVJITLINK_ERROR_UNRECOGNIZED_OPTION",
            NVJITLINK_ERROR_INVALID_INPUT => "NVJITLINK_ERROR_INVALID_INPUT",
            NVJITLINK_ERROR_PTX_COMPILE => "NVJITLINK_ERROR_PTX_COMPILE",
            NVJITLINK_ERROR_NVVM_COMPILE => "NVJITLINK_ERROR_NVVM_COMPILE",
            NVJITLINK_ERROR_INTERNAL => "NVJITLINK_ERROR_INTERNAL",
            _ => "a status of nvJitLink.h",
        };
        Err(error!(Build, "{call} failed with {name} ({status})")
            .with_code(Library::NvJitLink, status as _))
    }
}
