//! Initialisation, and the devices: two small H100s unless the environment says otherwise.

use std::sync::LazyLock;

use crate::context;
use crate::memory;
use crate::ptr::Ptr;
use crate::status::{INVALID_DEVICE, NO_DEVICE, Status, require};

pub const MEMORY: usize = 1 << 30;
pub const ARCH: u32 = 90;
pub const SMS: u32 = 132;
pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const THREADS_PER_SM: u32 = 2048;
pub const BLOCKS_PER_SM: u32 = 32;
pub const SHARED: u32 = 48 << 10;
pub const SHARED_OPT_IN: u32 = 232_448;
/// What the system takes from an SM's shared memory for each block.
pub const SHARED_RESERVED: u32 = 1024;
pub const SHARED_PER_SM: u32 = SHARED_OPT_IN + SHARED_RESERVED;

static COUNT: LazyLock<i32> = LazyLock::new(|| setting("CUGUARD_SIM_DEVICES", 2));

fn setting(name: &str, default: i32) -> i32 {
    std::env::var(name).ok().and_then(|value| value.parse().ok()).unwrap_or(default)
}

pub fn check(device: i32) -> Status {
    if (0..*COUNT).contains(&device) { Ok(()) } else { Err(INVALID_DEVICE) }
}

/// The value of a `CUdevice_attribute`. Features that are not listed are absent.
fn attribute(attribute: usize, device: i32) -> u32 {
    match attribute {
        1 => MAX_THREADS,
        2..=4 => MAX_BLOCK[attribute - 2],
        5..=7 => MAX_GRID[attribute - 5],
        8 => SHARED,
        9 | 12 | 82 => 65536, // constant memory; registers per block and per SM
        10 => 32,             // warp size
        11 => i32::MAX as u32, // pitch
        13 => 1_980_000,      // clock, kHz
        16 => SMS,
        33 => 1 + device as u32, // PCI bus
        36 => 2_619_000,         // memory clock, kHz
        37 => 5120,              // memory bus width
        38 => 50 << 20,          // L2 cache
        39 => THREADS_PER_SM,
        40 => 3, // copy engines
        75 => ARCH / 10,
        76 => ARCH % 10,
        81 => SHARED_PER_SM,
        97 => SHARED_OPT_IN,
        106 => BLOCKS_PER_SM,
        111 => SHARED_RESERVED,
        // Overlap, mapped and unified addresses, priorities, cooperative launch, pools, clusters.
        15 | 19 | 31 | 41 | 78 | 95 | 115 | 120 => 1,
        _ => 0,
    }
}

fn proc_address(name: &str) -> Option<*const ()> {
    Some(match name {
        "cuInit" => cuInit as _,
        "cuDriverGetVersion" => cuDriverGetVersion as _,
        "cuDeviceGet" => cuDeviceGet as _,
        "cuDeviceGetCount" => cuDeviceGetCount as _,
        "cuDeviceGetAttribute" => cuDeviceGetAttribute as _,
        "cuCtxGetCurrent" => context::cuCtxGetCurrent as _,
        "cuCtxGetDevice" => context::cuCtxGetDevice as _,
        "cuCtxGetId" => context::cuCtxGetId as _,
        "cuCtxSetCurrent" => context::cuCtxSetCurrent as _,
        "cuCtxPushCurrent" => context::cuCtxPushCurrent_v2 as _,
        "cuCtxPopCurrent" => context::cuCtxPopCurrent_v2 as _,
        "cuMemGetInfo" => memory::cuMemGetInfo_v2 as _,
        "cuMemAlloc" => memory::cuMemAlloc_v2 as _,
        "cuMemFree" => memory::cuMemFree_v2 as _,
        _ => return None,
    })
}

entries!(
    #[needs(Nothing)]
    fn cuInit(sim: &mut Sim, flags: u32) -> Status {
        require(flags == 0)?;
        check(0).map_err(|_| NO_DEVICE)?;
        sim.initialised = true;
        Ok(())
    }

    #[needs(Nothing)]
    fn cuDriverGetVersion(_sim: &mut Sim, out: Ptr<i32>) -> Status {
        out.set(setting("CUGUARD_SIM_DRIVER_VERSION", 13000))
    }

    #[needs(Nothing)]
    fn cuGetProcAddress_v2(
        _sim: &mut Sim,
        name: Ptr<u8>,
        out: Ptr<*const ()>,
        _version: i32,
        _flags: u64,
        status: Ptr<u32>,
    ) -> Status {
        let address = proc_address(&name.text()?);
        status.set_optional(address.is_none().into());
        out.set(address.unwrap_or(std::ptr::null()))?;
        address.map(drop).ok_or(crate::status::NOT_FOUND)
    }

    #[needs(Init)]
    fn cuDeviceGetCount(_sim: &mut Sim, out: Ptr<i32>) -> Status {
        out.set(*COUNT)
    }

    #[needs(Init)]
    fn cuDeviceGet(_sim: &mut Sim, out: Ptr<i32>, ordinal: i32) -> Status {
        check(ordinal)?;
        out.set(ordinal)
    }

    #[needs(Init)]
    fn cuDeviceGetName(_sim: &mut Sim, out: Ptr<u8>, capacity: i32, device: i32) -> Status {
        check(device)?;
        out.set_text("cuguard simulator", capacity.max(0) as usize).map(drop)
    }

    #[needs(Init)]
    fn cuDeviceGetUuid_v2(_sim: &mut Sim, out: Ptr<[u8; 16]>, device: i32) -> Status {
        check(device)?;
        let mut uuid = *b"cuguard-sim-gpu0";
        uuid[15] = device as u8;
        out.set(uuid)
    }

    #[needs(Init)]
    fn cuDeviceTotalMem_v2(_sim: &mut Sim, out: Ptr<usize>, device: i32) -> Status {
        check(device)?;
        out.set(MEMORY)
    }

    #[needs(Init)]
    fn cuDeviceGetAttribute(_sim: &mut Sim, out: Ptr<u32>, which: u32, device: i32) -> Status {
        check(device)?;
        require((1..148).contains(&which))?;
        out.set(attribute(which as usize, device))
    }

    #[needs(Init)]
    fn cuDeviceCanAccessPeer(_sim: &mut Sim, out: Ptr<i32>, device: i32, peer: i32) -> Status {
        check(device).and(check(peer))?;
        out.set((device != peer).into())
    }
);
