//! Calls a job on candle's tensors, with no regard to gradients.

use crate::elements::{Arrangement, ExprsOf, TensorKind, kinds_of};
use crate::storage::{Reading, Written};
use crate::streams::stream_of;
use candle_core::backend::BackendDevice;
use candle_core::{CudaDevice, Device, Error, Result, Storage, Tensor, bail};
use cuguard::Stream;
use cuguard::job::{Job, RawArray};
use smallvec::SmallVec;

pub type Few<T> = SmallVec<[T; 2]>;
type Failure = Box<dyn std::error::Error + Send + Sync>;
type Allocate<'a> = &'a mut dyn FnMut(&[usize]) -> std::result::Result<u64, Failure>;

/// A job without its types.
trait AnyJob: Send + Sync {
    /// # Safety
    /// As for [`Job::call_raw`].
    unsafe fn call(
        &self,
        stream: &Stream,
        arguments: &[RawArray],
        allocate: Allocate,
    ) -> Result<()>;
}

impl<I, O> AnyJob for Job<I, O> {
    unsafe fn call(
        &self,
        stream: &Stream,
        arguments: &[RawArray],
        allocate: Allocate,
    ) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.call_raw(stream, arguments, allocate) }.map_err(Error::Cuda)
    }
}

pub struct Runner {
    interleaved: Box<dyn AnyJob>,
    /// For complex tensors whose strides keep the two parts apart. It takes them as real arrays.
    split: Box<dyn AnyJob>,
    arguments: Vec<TensorKind>,
    pub results: Vec<TensorKind>,
}

impl Runner {
    pub fn new<I: Arrangement, O: Arrangement>(job: Job<I, O>) -> Self {
        let own = job.clone();
        let split = Job::new(move |split: ExprsOf<I::Split>| own.apply(I::joined(split)));
        Self {
            interleaved: Box::new(job),
            split: Box::new(split),
            arguments: kinds_of::<I>(),
            results: kinds_of::<O>(),
        }
    }

    pub fn run(&self, tensors: &[&Tensor]) -> Result<Few<Written>> {
        let device = self.checked_device(tensors)?;
        let (theirs, stream) = (device.cuda_stream(), stream_of(device).map_err(from_cuguard)?);

        // The locks keep an operation in place from writing or replacing the memory meanwhile. Each is taken once,
        // since a second read would wait behind a writer that waits for the first.
        let keys = Few::from_iter(tensors.iter().map(|it| key_of(&it.storage_and_layout().0)));
        let firsts = (0..keys.len()).filter(|&at| !keys[..at].contains(&keys[at]));
        let mut order = Few::from_iter(firsts);
        order.sort_unstable_by_key(|&at| keys[at]);
        let locked = Few::from_iter(order.iter().map(|&at| tensors[at].storage_and_layout().0));
        let mut readings = Few::new();
        for (tensor, key) in tensors.iter().zip(keys) {
            let storage = locked.iter().map(|it| &**it).find(|it| key_of(it) == key);
            match storage {
                // An operation in place can also change the type.
                Some(whole @ Storage::Cuda(storage)) if whole.dtype() == tensor.dtype() => {
                    readings.push(Reading::new(storage, tensor.layout(), &theirs)?)
                }
                _ => bail!("a tensor's storage is not of its own type and device"),
            }
        }

        let arguments = || readings.iter().zip(&self.arguments);
        let is_interleaved = arguments().all(|(it, kind)| !kind.is_complex || it.is_interleaved());
        let mut arrays = Few::new();
        for (it, kind) in arguments() {
            let array = if kind.is_complex && is_interleaved {
                it.complex_array()
            } else {
                it.real_array()
            };
            arrays.push(array.map_err(from_cuguard)?);
        }
        let mut results = Few::<Written>::new();
        let mut allocate = |shape: &[usize]| {
            // SAFETY: the job writes all of it, and it is dropped unread if the job fails.
            let mut result =
                unsafe { Written::uninit(device, self.results[results.len()], shape) }?;
            let address = result.note_write(&theirs);
            results.push(result);
            Ok(address)
        };
        let job = if is_interleaved { &self.interleaved } else { &self.split };
        // SAFETY: the arrays have the job's types and lie inside candle's memory, and the results are new. The stream is
        // the one on which candle's own kernels would use and free that memory, and cudarc notes the uses as for those.
        unsafe { job.call(&stream, &arrays, &mut allocate) }?;
        for result in &mut results {
            result.note_write(&theirs);
        }
        Ok(results)
    }

    /// The device of tensors that fit the job's arguments.
    fn checked_device<'a>(&self, tensors: &[&'a Tensor]) -> Result<&'a CudaDevice> {
        let (given, needed) = (tensors.len(), self.arguments.len());
        if given != needed {
            bail!("there are {given} tensors for its {needed} arguments");
        }
        let mut first = None;
        for (index, (tensor, kind)) in tensors.iter().zip(&self.arguments).enumerate() {
            let Device::Cuda(device) = tensor.device() else {
                bail!(
                    "argument {index} is on {:?}, and cuguard runs only on a CUDA device; move it with `to_device`",
                    tensor.device().location()
                );
            };
            if !first.get_or_insert(device).same_device(device) {
                bail!(
                    "argument {index} is on another `Device` than argument 0; move it with `to_device`"
                );
            }
            let (dtype, wanted, shape) = (tensor.dtype(), kind.dtype, tensor.dims());
            if dtype != wanted {
                bail!(
                    "argument {index} is {dtype:?} and must be {wanted:?}; convert it with `to_dtype`"
                );
            }
            if kind.is_complex && shape.last() != Some(&2) {
                bail!(
                    "argument {index} is complex, so its last axis must have length 2, but its shape is {shape:?}"
                );
            }
        }
        first.ok_or_else(|| Error::msg("a job with no arguments has no device to run on"))
    }
}

/// Tells the storages of tensors apart, for as long as those live.
fn key_of(storage: &Storage) -> usize {
    std::ptr::from_ref(storage).addr()
}

fn from_cuguard(error: cuguard::Error) -> Error {
    Error::Cuda(error.into())
}
