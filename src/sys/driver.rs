//! The driver's entry points, split by whether they need a current context.

use super::bindings::*;
use super::loader::{LibraryCell, Opened};
use super::locations::GENERATIONS;
use super::table::{optional_tables, table};
use crate::error::{Error, ErrorKind, Result, error};
use crate::library::{Library, Version};
use std::ffi::{CStr, c_char, c_int};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

const OLDEST: Version = Version::new(12, 4);

table! {
    /// Calls that need no current context.
    GlobalCalls {
        cuInit cuGetErrorName cuGetErrorString cuGetProcAddress_v2 cuDeviceGetCount cuDeviceGet
        cuDeviceGetName cuDeviceGetUuid_v2 cuDeviceTotalMem_v2 cuDeviceGetAttribute
        cuDeviceCanAccessPeer cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuCtxCreate_v2
        cuCtxDestroy_v2 cuCtxGetCurrent cuCtxPushCurrent_v2 cuCtxPopCurrent_v2 cuCtxGetId
        cuThreadExchangeStreamCaptureMode
    }
}

table! {
    /// Calls that act on the current context.
    ContextCalls {
        cuCtxGetDevice cuCtxSynchronize cuCtxGetStreamPriorityRange
        cuStreamCreateWithPriority cuStreamDestroy_v2 cuStreamSynchronize cuStreamQuery
        cuStreamWaitEvent cuStreamGetPriority cuStreamGetCtx cuStreamIsCapturing
        cuStreamBeginCapture_v2 cuStreamEndCapture cuGraphInstantiateWithFlags cuGraphDestroy
        cuGraphExecDestroy cuGraphLaunch
        cuEventCreate cuEventDestroy_v2 cuEventRecord cuEventQuery cuEventSynchronize
        cuEventElapsedTime
        cuMemGetInfo_v2 cuMemPoolCreate cuMemPoolDestroy cuMemPoolSetAttribute
        cuMemPoolGetAttribute cuMemPoolTrimTo cuMemAllocFromPoolAsync cuMemAlloc_v2
        cuMemFreeAsync cuMemFree_v2 cuMemHostAlloc cuMemFreeHost cuMemcpyHtoDAsync_v2
        cuMemcpyDtoHAsync_v2 cuMemcpyDtoDAsync_v2 cuMemcpyPeerAsync cuMemsetD8Async
        cuMemsetD32Async cuPointerGetAttribute cuMemcpy3DAsync_v2
        cuLinkCreate_v2 cuLinkAddData_v2 cuLinkComplete cuLinkDestroy
        cuModuleLoadDataEx cuModuleUnload cuModuleGetFunction cuModuleGetGlobal_v2
        cuModuleGetFunctionCount cuModuleEnumerateFunctions cuFuncGetName cuFuncGetParamInfo
        cuFuncGetAttribute cuFuncSetAttribute cuOccupancyMaxActiveBlocksPerMultiprocessor
        cuOccupancyMaxPotentialBlockSize cuLaunchKernelEx
    }
}

optional_tables! {
    /// More calls that act on the current context. A driver may lack any of these groups.
    OptionalCalls {
        registration: RegistrationCalls { cuMemHostRegister_v2 cuMemHostUnregister }
        host_functions: HostFunctionCalls { cuLaunchHostFunc }
        managed: ManagedCalls { cuMemAllocManaged cuMemPrefetchAsync_v2 cuMemAdvise_v2 }
        virtual_memory: VirtualMemoryCalls {
            cuMemGetAllocationGranularity cuMemAddressReserve cuMemAddressFree cuMemCreate
            cuMemRelease cuMemMap cuMemUnmap cuMemSetAccess
        }
        ipc: IpcCalls {
            cuIpcGetMemHandle cuIpcOpenMemHandle_v2 cuIpcCloseMemHandle cuIpcGetEventHandle
            cuIpcOpenEventHandle
        }
        textures: TextureCalls { cuTexObjectCreate cuTexObjectDestroy }
        tensor_maps: TensorMapCalls { cuTensorMapEncodeTiled }
    }
}

pub(crate) struct Driver {
    pub calls: GlobalCalls,
    in_context: ContextCalls,
    optional: OptionalCalls,
    pub version: Version,
    /// The test simulator interprets PTX, and cannot run machine code.
    pub runs_only_ptx: bool,
    pub path: PathBuf,
}

pub(super) static SLOT: LibraryCell<Driver> = LibraryCell::new(Library::Driver);

/// The driver, initialised.
pub(crate) fn driver() -> Result<&'static Driver> {
    static READY: AtomicBool = AtomicBool::new(false);
    let driver = uninitialised()?;
    if !READY.load(Ordering::Acquire) {
        super::fork::watch();
        // SAFETY: zero is the only valid flag.
        driver.check("cuInit", unsafe { (driver.calls.cuInit)(0) }).map_err(|error| {
            error.with_note(format_args!(
                "the driver is {}; check that `nvidia-smi` lists a GPU and that \
                 CUDA_VISIBLE_DEVICES does not hide it",
                driver.path.display()
            ))
        })?;
        READY.store(true, Ordering::Release);
    }
    Ok(driver)
}

/// Enough to read the version, which leaves the process free to fork.
pub(super) fn uninitialised() -> Result<&'static Driver> {
    SLOT.get(|| GENERATIONS.into(), Driver::start)
}

impl Driver {
    fn start(opened: &Opened) -> Result<Self> {
        let mut number = 0;
        // SAFETY: the type is the header's, and the call only writes the integer.
        let status = unsafe {
            let get: <cuDriverGetVersion as super::table::Nullable>::Function =
                std::mem::transmute(opened.required("cuDriverGetVersion")?);
            get(&mut number)
        };
        let version = Version::new(number as u32 / 1000, number as u32 % 1000 / 10);
        if status == CUDA_SUCCESS && version < OLDEST {
            return Err(error!(
                Unsupported,
                "the NVIDIA driver supports CUDA {version}, which is too old"
            )
            .with_note(Library::Driver.remedy()));
        }
        let calls = GlobalCalls::resolve(opened)?;
        let path = opened.file_of(calls.cuInit as _);
        let runs_only_ptx = opened.optional("cuguard_runs_only_ptx").is_some();
        let in_context = ContextCalls::resolve(opened)?;
        let optional = OptionalCalls::resolve(opened);
        let driver = Self { calls, in_context, optional, version, runs_only_ptx, path };
        driver.check("cuDriverGetVersion", status)?;
        Ok(driver)
    }

    /// # Safety
    /// Only the context guard may call this, and it lends the table only while its context is
    /// current, or to a call that takes the context from its stream.
    pub unsafe fn in_context(&self) -> &ContextCalls {
        &self.in_context
    }

    /// # Safety
    /// As for [`Self::in_context`].
    pub unsafe fn optional(&self) -> &OptionalCalls {
        &self.optional
    }

    #[inline]
    pub fn check(&self, call: &str, status: CUresult) -> Result<()> {
        if status == CUDA_SUCCESS { Ok(()) } else { Err(self.failure(call, status, None)) }
    }

    #[cold]
    pub fn failure(&self, call: &str, status: CUresult, device: Option<c_int>) -> Error {
        let lookup = |get: unsafe extern "C" fn(CUresult, *mut *const c_char) -> CUresult| {
            let mut text = std::ptr::null();
            // SAFETY: on success the driver points `text` at a static string.
            unsafe {
                let known = get(status, &mut text) == CUDA_SUCCESS && !text.is_null();
                if known { CStr::from_ptr(text).to_string_lossy() } else { "unknown".into() }
            }
        };
        let (name, meaning) =
            (lookup(self.calls.cuGetErrorName), lookup(self.calls.cuGetErrorString));
        let place = device.map(|device| format!(" on device {device}")).unwrap_or_default();
        Error::new(
            kind_of(status),
            format!("{call} failed{place} with {name} ({status}): {meaning}"),
        )
        .with_code(Library::Driver, status as _)
    }
}

fn kind_of(status: CUresult) -> ErrorKind {
    match status {
        CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        CUDA_ERROR_NO_DEVICE | CUDA_ERROR_INVALID_DEVICE | CUDA_ERROR_STUB_LIBRARY => {
            ErrorKind::NoDevice
        }
        CUDA_ERROR_NOT_SUPPORTED | CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => ErrorKind::Unsupported,
        CUDA_ERROR_NOT_FOUND => ErrorKind::NotFound,
        CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED..=CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD => {
            ErrorKind::Capture
        }
        CUDA_ERROR_ECC_UNCORRECTABLE
        | CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_LAUNCH_TIMEOUT
        | CUDA_ERROR_ASSERT
        | CUDA_ERROR_HARDWARE_STACK_ERROR..=CUDA_ERROR_LAUNCH_FAILED => ErrorKind::DeviceFault,
        // Contained, tensor memory leak, MPS client terminated and external device: not all of them
        // are in every supported header.
        226 | 721 | 810 | 911 => ErrorKind::DeviceFault,
        _ => ErrorKind::Other,
    }
}
