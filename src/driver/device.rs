//! A GPU and what it can do. None of this needs a context.

use crate::error::{Result, error, text_of};
use crate::library::Version;
use crate::raw::global;
use crate::sys::bindings::*;
use crate::sys::driver;

/// One GPU. Asking about it needs no context.
///
/// ```
/// # use cuguard::*; cuguard_doctest::start!();
/// for ordinal in 0..Device::count()? {
///     let device = Device::get(ordinal)?;
///     println!("{} has {} bytes", device.name()?, device.total_memory()?);
/// }
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Device {
    pub(crate) handle: CUdevice,
}

/// A property of a [`Device`]: a `CU_DEVICE_ATTRIBUTE_*` value.
///
/// ```
/// # use cuguard::*; cuguard_doctest::start!(context, stream);
/// let multiprocessors = context.device().attribute(DeviceAttribute::MULTIPROCESSOR_COUNT)?;
/// let config = LaunchConfig::new([4 * multiprocessors as usize, 1, 1], [256, 1, 1]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeviceAttribute(CUdevice_attribute);

impl DeviceAttribute {
    /// The number of multiprocessors.
    pub const MULTIPROCESSOR_COUNT: Self = Self(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    /// Threads in a warp.
    pub const WARP_SIZE: Self = Self(CU_DEVICE_ATTRIBUTE_WARP_SIZE);
    /// The most threads in a block.
    pub const MAX_THREADS_PER_BLOCK: Self = Self(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    /// The most threads resident on one multiprocessor.
    pub const MAX_THREADS_PER_MULTIPROCESSOR: Self =
        Self(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    /// The most bytes of static shared memory in a block.
    pub const MAX_SHARED_MEMORY_PER_BLOCK: Self =
        Self(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
    /// The most bytes of static and dynamic shared memory in a block.
    pub const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: Self =
        Self(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    /// Bytes of L2 cache.
    pub const L2_CACHE_SIZE: Self = Self(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    /// 1 if the device can run cooperative launches.
    pub const COOPERATIVE_LAUNCH: Self = Self(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH);
    /// 1 if the device can launch clusters.
    pub const CLUSTER_LAUNCH: Self = Self(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH);

    /// Any other attribute, by its value in `cuda.h`.
    pub const fn from_raw(value: u32) -> Self {
        Self(value as _)
    }
}

impl Device {
    /// How many devices this process can see.
    ///
    /// # Errors
    /// It fails with `ErrorKind::LibraryNotFound` if the driver cannot be opened, and with `Unsupported`
    /// if the driver is too old. Having no device is also an error, of the kind `NoDevice`, whose text
    /// says what to check.
    pub fn count() -> Result<usize> {
        let (driver, mut count) = (driver()?, 0);
        // SAFETY: the output is a local.
        unsafe { global!(driver.cuDeviceGetCount(&mut count)) }?;
        Ok(count as usize)
    }

    /// The device with this ordinal, counted from 0.
    ///
    /// # Errors
    /// It fails with `ErrorKind::NoDevice` if `ordinal` is not below [`count`](Self::count), and
    /// whenever `count` itself fails.
    pub fn get(ordinal: usize) -> Result<Self> {
        let (driver, count, mut handle) = (driver()?, Self::count()?, 0);
        if ordinal >= count {
            return Err(error!(
                NoDevice,
                "there is no device {ordinal}: this process sees {count}; check CUDA_VISIBLE_DEVICES"
            ));
        }
        // SAFETY: the output is a local.
        unsafe { global!(driver.cuDeviceGet(&mut handle, ordinal as _)) }?;
        Ok(Self { handle })
    }

    /// The device's ordinal.
    pub fn ordinal(self) -> usize {
        self.handle as usize
    }

    /// The `CUdevice`.
    pub fn as_raw(self) -> i32 {
        self.handle
    }

    /// The product's name.
    ///
    /// # Errors
    /// It fails only [as any call can](crate::Error).
    pub fn name(self) -> Result<String> {
        let (driver, mut name) = (driver()?, [0u8; 256]);
        // SAFETY: the driver writes at most the given length.
        unsafe {
            global!(driver.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as _, self.handle))
        }?;
        Ok(text_of(&name))
    }

    /// The identifier that stays the same across processes and reboots.
    ///
    /// # Errors
    /// It fails only [as any call can](crate::Error).
    pub fn uuid(self) -> Result<[u8; 16]> {
        let (driver, mut uuid) = (driver()?, CUuuid::default());
        // SAFETY: the output is a local.
        unsafe { global!(driver.cuDeviceGetUuid_v2(&mut uuid, self.handle)) }?;
        Ok(bytemuck::cast(uuid.bytes))
    }

    /// Bytes of memory on the device.
    ///
    /// # Errors
    /// It fails only [as any call can](crate::Error).
    pub fn total_memory(self) -> Result<usize> {
        let (driver, mut bytes) = (driver()?, 0);
        // SAFETY: the output is a local.
        unsafe { global!(driver.cuDeviceTotalMem_v2(&mut bytes, self.handle)) }?;
        Ok(bytes)
    }

    /// The compute capability, such as 9.0 for an H100.
    ///
    /// # Errors
    /// It fails only [as any call can](crate::Error).
    pub fn compute_capability(self) -> Result<Version> {
        let major =
            self.attribute(DeviceAttribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR))?;
        let minor =
            self.attribute(DeviceAttribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR))?;
        Ok(Version::new(major as _, minor as _))
    }

    /// The value of one attribute.
    ///
    /// # Errors
    /// It fails with `ErrorKind::Other` if the driver does not know the attribute.
    pub fn attribute(self, attribute: DeviceAttribute) -> Result<i32> {
        let (driver, mut value) = (driver()?, 0);
        // SAFETY: the output is a local, and the driver refuses attributes that it does not know.
        unsafe { global!(driver.cuDeviceGetAttribute(&mut value, attribute.0, self.handle)) }
            .map_err(|error| {
                error.during(format_args!(
                    "read attribute {} of device {}",
                    attribute.0, self.handle
                ))
            })?;
        Ok(value)
    }

    /// An attribute that is a count or a size.
    pub(crate) fn limit(self, attribute: CUdevice_attribute) -> Result<usize> {
        self.attribute(DeviceAttribute(attribute)).map(|value| value as usize)
    }

    /// Refuses a device that lacks `feature`.
    pub(crate) fn require(self, Feature(attribute, name): Feature) -> Result<()> {
        match self.limit(attribute)? {
            0 => Err(error!(Unsupported, "device {} does not support {name}", self.handle)),
            _ => Ok(()),
        }
    }

    /// Whether this device can reach the memory of `peer` directly.
    ///
    /// # Errors
    /// It fails only [as any call can](crate::Error).
    pub fn can_access_peer(self, peer: Self) -> Result<bool> {
        let (driver, mut can) = (driver()?, 0);
        // SAFETY: the output is a local.
        unsafe { global!(driver.cuDeviceCanAccessPeer(&mut can, self.handle, peer.handle)) }?;
        Ok(can != 0)
    }
}

/// Something that not every device can do: the attribute that tells, and its name in errors.
pub(crate) struct Feature(CUdevice_attribute, &'static str);

impl Feature {
    pub const REGISTRATION: Self =
        Self(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, "pinning memory that already exists");
    /// Elsewhere, the host faults if it touches any managed memory while any kernel runs.
    pub const MANAGED_MEMORY: Self = Self(
        CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
        "managed memory that the host can use while kernels run; use a pinned buffer",
    );
    pub const VIRTUAL_MEMORY: Self = Self(
        CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
        "virtual memory, which a growable buffer needs",
    );
    pub const IPC: Self =
        Self(CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED, "sharing between processes");
    pub const TENSOR_MAPS: Self = Self(
        CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED,
        "tensor maps, which need compute capability 9.0 or later",
    );
}

/// What launches and allocations are checked against, read once for each context.
pub(crate) struct Limits {
    pub block: [usize; 3],
    pub grid: [usize; 3],
    pub shared_memory: usize,
    pub multiprocessors: usize,
    pub total_memory: usize,
    pub compute_capability: Version,
    pub shared_memory_per_multiprocessor: usize,
    pub threads_per_multiprocessor: usize,
    pub l2_bytes: usize,
    pub clock_khz: usize,
    pub memory_clock_khz: usize,
    pub memory_bus_bits: usize,
    pub f32_to_f64_ratio: usize,
    pub has_pools: bool,
}

impl Limits {
    pub fn of(device: Device) -> Result<Self> {
        let get = |attribute| device.limit(attribute);
        // The values for y and z follow the one for x.
        let xyz = |x| Result::Ok([get(x)?, get(x + 1)?, get(x + 2)?]);
        Ok(Self {
            block: xyz(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            grid: xyz(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            shared_memory: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            multiprocessors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            total_memory: device.total_memory()?,
            compute_capability: device.compute_capability()?,
            shared_memory_per_multiprocessor: get(
                CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
            )?,
            threads_per_multiprocessor: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            l2_bytes: get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            clock_khz: get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
            memory_clock_khz: get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?,
            memory_bus_bits: get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?,
            f32_to_f64_ratio: get(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?,
            has_pools: get(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
        })
    }
}
