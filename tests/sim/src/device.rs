//! Initialisation, and the devices: two small H100s unless the environment says otherwise.

use std::sync::LazyLock;

use crate::context;
use crate::memory;
use crate::ptr::Ptr;
use crate::status::{INVALID_DEVICE, NO_DEVICE, Status, require};

pub const USUAL_MEMORY: usize = 1 << 30;
/// An allocation's slot of addresses has room for no more than 2.5 GiB.
pub static MEMORY: LazyLock<usize> =
    LazyLock::new(|| (setting("CUGUARD_SIM_MEMORY", 1024).clamp(0, 2560) as usize) << 20);
pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
/// The shared memory that a block gets without opting in to more.
pub const SHARED: u32 = 48 << 10;
pub const TEXTURE_ALIGNMENT: u32 = 512;
pub const TEXTURE_PITCH_ALIGNMENT: u32 = 32;

/// The limits that differ between GPUs. Sizes are in bytes.
pub struct Gpu {
    pub arch: u32,
    pub sms: u32,
    pub threads_per_sm: u32,
    pub blocks_per_sm: u32,
    pub shared_opt_in: u32,
    pub shared_per_sm: u32,
    /// What the system takes from an SM's shared memory for each block.
    pub shared_reserved: u32,
    l2: u32,
    /// Its clock and its memory's in MHz, the bits of its bus, and how much faster `f32` is than `f64`.
    speeds: [u32; 4],
}

impl Gpu {
    pub fn has_clusters(&self) -> bool {
        self.arch >= 90
    }
}

/// The fields of [`Gpu`] in order, with shared memory in KiB and L2 in MiB.
const GPUS: [[u32; 12]; 8] = [
    [61, 20, 2048, 32, 48, 96, 0, 2, 1733, 5005, 256, 32], // GTX 1080
    [70, 80, 2048, 32, 96, 96, 0, 6, 1530, 877, 4096, 2],  // V100
    [75, 40, 1024, 16, 64, 64, 0, 4, 1590, 5001, 256, 32], // T4
    [80, 108, 2048, 32, 163, 164, 1, 40, 1410, 1215, 5120, 2], // A100
    [86, 82, 1536, 16, 99, 100, 1, 6, 1695, 9751, 384, 64], // RTX 3090
    [89, 128, 1536, 24, 99, 100, 1, 72, 2520, 10501, 384, 64], // RTX 4090
    [90, 132, 2048, 32, 227, 228, 1, 50, 1980, 2619, 5120, 2], // H100
    [120, 170, 1536, 24, 99, 100, 1, 96, 2407, 14001, 512, 64], // RTX 5090
];

/// The GPU that every device presents as.
pub static GPU: LazyLock<Gpu> = LazyLock::new(|| {
    let name = std::env::var("CUGUARD_SIM_GPU").unwrap_or_else(|_| "sm_90".into());
    let row = GPUS.into_iter().find(|row| name == format!("sm_{}", row[0]));
    let [arch, sms, threads_per_sm, blocks_per_sm, opt_in, per_sm, reserved, l2, speeds @ ..] = row
        .unwrap_or_else(|| {
            panic!("CUGUARD_SIM_GPU is {name}, not sm_ and one of {:?}", GPUS.map(|row| row[0]))
        });
    Gpu {
        arch,
        sms,
        threads_per_sm,
        blocks_per_sm,
        shared_opt_in: opt_in << 10,
        shared_per_sm: per_sm << 10,
        shared_reserved: reserved << 10,
        l2: l2 << 20,
        speeds,
    }
});

static COUNT: LazyLock<i32> = LazyLock::new(|| setting("CUGUARD_SIM_DEVICES", 2));

pub fn setting(name: &str, default: i32) -> i32 {
    std::env::var(name).ok().and_then(|value| value.parse().ok()).unwrap_or(default)
}

pub fn has_pools() -> bool {
    static POOLS: LazyLock<bool> = LazyLock::new(|| setting("CUGUARD_SIM_POOLS", 1) != 0);
    *POOLS
}

/// Whether devices have managed and virtual memory, and can register memory and share it.
pub fn has_memory_kinds() -> bool {
    setting("CUGUARD_SIM_MEMORY_KINDS", 1) != 0
}

pub fn check(device: i32) -> Status {
    if (0..*COUNT).contains(&device) { Ok(()) } else { Err(INVALID_DEVICE) }
}

fn reported_arch(device: i32) -> u32 {
    if device == 0 { GPU.arch } else { setting("CUGUARD_SIM_OTHER_ARCH", GPU.arch as i32) as u32 }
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
        13 => 1000 * GPU.speeds[0], // clock, kHz
        14 => TEXTURE_ALIGNMENT,
        16 => GPU.sms,
        33 => 1 + device as u32,    // PCI bus
        36 => 1000 * GPU.speeds[1], // memory clock, kHz
        37 => GPU.speeds[2],        // memory bus width
        38 => GPU.l2,
        39 => GPU.threads_per_sm,
        40 => 3, // copy engines
        51 => TEXTURE_PITCH_ALIGNMENT,
        69 => 1 << 28, // the largest textures: 1-D, and 2-D by width, height and pitch
        70 => 131_072,
        71 => 65_000,
        72 => 2_097_120,
        75 => reported_arch(device) / 10,
        76 => reported_arch(device) % 10,
        81 => GPU.shared_per_sm,
        // Managed memory and its concurrent use, registration, virtual memory, sharing.
        83 | 89 | 99 | 102 | 125 => has_memory_kinds().into(),
        87 => GPU.speeds[3], // f32 to f64
        88 => setting("CUGUARD_SIM_PAGEABLE_ACCESS", 0) as u32,
        97 => GPU.shared_opt_in,
        106 => GPU.blocks_per_sm,
        111 => GPU.shared_reserved,
        115 => has_pools().into(),
        120 | 127 => GPU.has_clusters().into(), // clusters and tensor maps
        // Overlap, mapped and unified addresses, priorities, cooperative launch.
        15 | 19 | 31 | 41 | 78 | 95 => 1,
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
        out.set(*MEMORY)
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
