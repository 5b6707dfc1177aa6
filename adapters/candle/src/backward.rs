//! Makes a finished result a node of candle's graph, with any number of parents.

use crate::storage::Written;
use candle_core::backend::BackendDevice;
use candle_core::op::BackpropOp;
use candle_core::{
    CpuStorage, CudaStorage, CustomOp1, CustomOp2, CustomOp3, DType, Error, Layout, Result, Shape,
    Storage, Tensor,
};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

const NAME: &str = "cuguard";

/// Takes the gradient of a result to that of each of its parents.
pub type Pullback = Box<dyn Fn(&Tensor) -> Result<Vec<Tensor>> + Send + Sync>;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn untracked(Written { storage, shape }: Written) -> Tensor {
    Tensor::from_storage(Storage::Cuda(storage), shape, BackpropOp::none(), false)
}

/// The parents are on the result's device.
pub fn tracked(result: Written, parents: &[&Tensor], pullback: Pullback) -> Result<Tensor> {
    let node = |result, pullback| Node { result: Mutex::new(Some(result)), pullback };
    match *parents {
        [] => Ok(untracked(result)),
        [a] => a.apply_op1(node(result, pullback)),
        [a, b] => a.apply_op2(b, node(result, pullback)),
        [a, b, c] => a.apply_op3(b, c, node(result, pullback)),
        [a, b, ref rest @ ..] => {
            // A node of candle's has at most three parents. The rest hang from a link, which is one number that means
            // nothing. `backward` comes to it after the result and on the same thread, and finds their gradients waiting.
            let waiting = Arc::new(Mutex::new(FxHashMap::default()));
            let (left, shape) = (waiting.clone(), Shape::from(()));
            let take = move |_: &Tensor| {
                let gradients = lock(&left).remove(&thread::current().id());
                gradients.ok_or(Error::BackwardNotSupported { op: NAME })
            };
            let storage = result.storage.device.zeros_impl(&shape, DType::F32)?;
            let link = tracked(Written { storage, shape }, rest, Box::new(take))?;
            let leave = move |seed: &Tensor| {
                let mut gradients = pullback(seed)?;
                lock(&waiting).insert(thread::current().id(), gradients.split_off(2));
                gradients.push(Tensor::zeros((), DType::F32, seed.device())?);
                Ok(gradients)
            };
            tracked(result, &[a, b, &link], Box::new(leave))
        }
    }
}

/// An operation whose forward pass has been done, and only hands over its result.
struct Node {
    result: Mutex<Option<Written>>,
    pullback: Pullback,
}

impl Node {
    fn hand_over(&self) -> Result<(CudaStorage, Shape)> {
        let Written { storage, shape } = lock(&self.result).take().expect("a node is applied once");
        Ok((storage, shape))
    }

    fn gradients<const N: usize>(&self, seed: &Tensor) -> Result<[Option<Tensor>; N]> {
        let mut gradients = (self.pullback)(seed)?.into_iter();
        Ok(std::array::from_fn(|_| gradients.next()))
    }
}

macro_rules! custom_op {
    ($trait:ident, [$($parent:tt)+] -> $gradients:ty) => {
        impl $trait for Node {
            fn name(&self) -> &'static str {
                NAME
            }

            fn cpu_fwd(&self, $($parent: &CpuStorage, _: &Layout),+) -> Result<(CpuStorage, Shape)> {
                unreachable!("the parents are on a CUDA device")
            }

            fn cuda_fwd(&self, $($parent: &CudaStorage, _: &Layout),+) -> Result<(CudaStorage, Shape)> {
                self.hand_over()
            }

            fn bwd(&self, $($parent: &Tensor,)+ _: &Tensor, seed: &Tensor) -> Result<$gradients> {
                self.gradients(seed).map(|[$($parent),+]| ($($parent),+))
            }
        }
    };
}

custom_op!(CustomOp1, [_a] -> Option<Tensor>);
custom_op!(CustomOp2, [_a _b] -> (Option<Tensor>, Option<Tensor>));
custom_op!(CustomOp3, [_a _b _c] -> (Option<Tensor>, Option<Tensor>, Option<Tensor>));
