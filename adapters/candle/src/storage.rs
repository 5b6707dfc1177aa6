//! The memory of candle's tensors, as addresses and layouts.

use crate::elements::TensorKind;
use candle_core::cuda::CudaStorageSlice;
use candle_core::cuda::cudarc::driver::{
    CudaSlice, CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop,
};
use candle_core::{CudaDevice, CudaStorage, DType, Layout, Result, Shape, bail};
use cuguard::job::RawArray;
use smallvec::SmallVec;

/// Evaluates `$body` with the slice of whichever type a job can have.
macro_rules! with_slice {
    ($storage:expr, |$slice:ident| $body:expr) => {
        with_slice!($storage, $slice, $body, U8 U32 I16 I32 I64 BF16 F16 F32 F64)
    };
    ($storage:expr, $slice:ident, $body:expr, $($dtype:ident)+) => {
        match $storage {
            $(CudaStorageSlice::$dtype($slice) => $body,)+
            _ => unreachable!("no job has this type"),
        }
    };
}

/// The memory of an argument. Until it is dropped, work on the stream may read it.
pub struct Reading<'a> {
    address: u64,
    /// In real numbers, as is `layout`.
    len: usize,
    layout: &'a Layout,
    _noted: SyncOnDrop<'a>,
}

impl<'a> Reading<'a> {
    /// The storage is of a type that a job can have. If cudarc orders its streams, `stream` waits for the last write.
    pub fn new(
        storage: &'a CudaStorage,
        layout: &'a Layout,
        stream: &'a CudaStream,
    ) -> Result<Self> {
        with_slice!(&storage.slice, |slice| Self::of_slice(slice, layout, stream))
    }

    fn of_slice<T>(
        slice: &'a CudaSlice<T>,
        layout: &'a Layout,
        stream: &'a CudaStream,
    ) -> Result<Self> {
        if slice.context() != stream.context() {
            bail!("a tensor's memory is not of its device's context");
        }
        let (address, _noted) = slice.device_ptr(stream);
        let first = layout.start_offset().min(slice.len());
        let (address, len) = (address + (first * size_of::<T>()) as u64, slice.len() - first);
        Ok(Self { address, len, layout, _noted })
    }

    /// Whether its last axis, which has length 2, can be read as one complex number.
    pub fn is_interleaved(&self) -> bool {
        let mut axes = self.layout.dims().iter().zip(self.layout.stride()).rev();
        axes.next().is_some_and(|(_, &stride)| stride == 1)
            && axes.all(|(&len, stride)| len == 1 || stride.is_multiple_of(2))
    }

    /// cuguard checks that the layout stays inside the memory, which candle's constructors do not all ensure.
    pub fn real_array(&self) -> cuguard::Result<RawArray> {
        RawArray::new(self.address, self.len, self.layout.dims(), self.layout.stride())
    }

    /// For one that [is interleaved](Self::is_interleaved).
    pub fn complex_array(&self) -> cuguard::Result<RawArray> {
        let (shape, strides) = (self.layout.dims(), self.layout.stride());
        let strides = SmallVec::<[usize; 8]>::from_iter(strides.iter().map(|stride| stride / 2));
        let rank = shape.len() - 1;
        RawArray::new(self.address, self.len / 2, &shape[..rank], &strides[..rank])
    }
}

/// The memory of a result, from candle's allocator.
pub struct Written {
    pub storage: CudaStorage,
    pub shape: Shape,
}

impl Written {
    /// For a shape that cuguard has accepted, whose size in bytes cannot overflow.
    ///
    /// # Safety
    /// All of it must be written before it is read.
    pub unsafe fn uninit(device: &CudaDevice, kind: TensorKind, shape: &[usize]) -> Result<Self> {
        let shape = Shape::from([shape, if kind.is_complex { &[2] } else { &[] }].concat());
        // Without memory pools, CUDA refuses to allocate nothing.
        let len = shape.elem_count().max(1);
        macro_rules! allocated {
            ($($dtype:ident)+) => {
                match kind.dtype {
                    // SAFETY: passed on to the caller.
                    $(DType::$dtype => CudaStorageSlice::$dtype(unsafe { device.alloc(len) }?),)+
                    _ => unreachable!("no job has this type"),
                }
            };
        }
        let slice = allocated!(U8 U32 I16 I32 I64 BF16 F16 F32 F64);
        Ok(Self { storage: CudaStorage { slice, device: device.clone() }, shape })
    }

    /// Its address. If cudarc orders its streams, the work that is now on `stream` counts as the last write.
    pub fn note_write(&mut self, stream: &CudaStream) -> u64 {
        with_slice!(&mut self.storage.slice, |slice| slice.device_ptr_mut(stream).0)
    }
}
