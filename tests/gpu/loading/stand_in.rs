//! A library that passes for NVRTC, nvJitLink or cuFFT while one is being chosen, and can do nothing
//! else. Its version is the text that the tests append to each copy of the file.

use std::ffi::{CStr, c_char, c_void};

unsafe extern "C" {
    fn dladdr(address: *const c_void, info: *mut [*const c_char; 4]) -> i32;
}

fn version() -> (i32, i32) {
    let mut info = [std::ptr::null(); 4];
    // SAFETY: the array has the layout of `Dl_info`, which starts with the file's name.
    let path = unsafe {
        dladdr(version as *const c_void, &mut info);
        CStr::from_ptr(info[0])
    };
    let file = std::fs::read(path.to_str().unwrap()).unwrap();
    let (major, minor) = str::from_utf8(&file[file.len() - 4..]).unwrap().split_once('.').unwrap();
    (major.parse().unwrap(), minor.parse().unwrap())
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcVersion(major: &mut i32, minor: &mut i32) -> i32 {
    (*major, *minor) = version();
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvJitLinkVersion(major: &mut i32, minor: &mut i32) -> i32 {
    (*major, *minor) = version();
    0
}

#[unsafe(no_mangle)]
extern "C" fn cufftGetVersion(number: &mut i32) -> i32 {
    let (major, minor) = version();
    *number = major * 1000 + minor * 100;
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetNumSupportedArchs(count: &mut i32) -> i32 {
    *count = 2;
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetSupportedArchs(archs: &mut [i32; 2]) -> i32 {
    *archs = if version().0 > 12 { [90, 120] } else { [61, 90] };
    0
}

/// It tells a test which copy failed.
#[unsafe(no_mangle)]
extern "C" fn nvrtcGetErrorString(_: i32) -> *const c_char {
    if version().0 > 12 { c"the stand-in of 13" } else { c"the stand-in of 12" }.as_ptr()
}

macro_rules! failing {
    ($($name:ident)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> i32 {
            5
        }
    )+};
}

failing! {
    nvrtcCreateProgram nvrtcDestroyProgram nvrtcAddNameExpression nvrtcCompileProgram
    nvrtcGetLoweredName nvrtcGetProgramLogSize nvrtcGetProgramLog nvrtcGetCUBINSize nvrtcGetCUBIN
    nvrtcGetPTXSize nvrtcGetPTX nvrtcGetLTOIRSize nvrtcGetLTOIR
    nvJitLinkCreate nvJitLinkDestroy nvJitLinkAddData nvJitLinkComplete nvJitLinkGetLinkedCubinSize
    nvJitLinkGetLinkedCubin nvJitLinkGetErrorLogSize nvJitLinkGetErrorLog nvJitLinkGetInfoLogSize
    nvJitLinkGetInfoLog
    cufftCreate cufftDestroy cufftSetAutoAllocation cufftXtMakePlanMany cufftSetWorkArea
    cufftSetStream cufftXtExec cufftXtSetJITCallback __cufftXtSetJITCallback_12_7
}
