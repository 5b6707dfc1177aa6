//! The entry points of NVRTC and nvJitLink. Neither needs a context, or a GPU.

use super::bindings::*;
use super::loader::{Opened, preload_beside};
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

impl Nvrtc {
    pub(super) fn start(opened: &Opened) -> Result<Self> {
        let calls = NvrtcCalls::resolve(opened)?;
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the call only writes the two integers.
        let status = unsafe { (calls.nvrtcVersion)(&mut major, &mut minor) };
        let path = opened.file_of(calls.nvrtcVersion as _);
        let nvrtc = Self { calls, version: Version::new(major as _, minor as _), path };
        nvrtc.check("nvrtcVersion", status)?;
        Ok(nvrtc)
    }

    /// NVRTC opens this part of itself by name.
    pub(super) fn preload_builtins(&self) {
        let (major, minor) = (self.version.major(), self.version.minor());
        preload_beside(&self.path, &format!("libnvrtc-builtins.so.{major}.{minor}"));
        preload_beside(&self.path, &format!("nvrtc-builtins64_{major}{minor}"));
    }

    /// The architectures that it compiles for, as numbers such as 90.
    pub fn archs(&self) -> Result<Vec<u32>> {
        let mut count = 0;
        // SAFETY: the list has room for as many as NVRTC said.
        unsafe {
            let status = (self.calls.nvrtcGetNumSupportedArchs)(&mut count);
            self.check("nvrtcGetNumSupportedArchs", status)?;
            let mut numbers = vec![0u32; count as usize];
            let status = (self.calls.nvrtcGetSupportedArchs)(numbers.as_mut_ptr().cast());
            self.check("nvrtcGetSupportedArchs", status).map(|()| numbers)
        }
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
    pub(super) fn start(opened: &Opened) -> Result<Self> {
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
