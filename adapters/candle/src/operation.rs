//! Any job as an operation on tensors.

use crate::backward::{lock, tracked, untracked};
use crate::elements::{Arrangement, Elements, ExprsOf, Visitor};
use crate::runner::{Few, Runner};
use candle_core::{Result, Tensor, bail};
use cuguard::job::Job;
use lru::LruCache;
use std::fmt;
use std::num::NonZero;
use std::sync::{Arc, Mutex};

/// For each result, the sets of arguments whose gradient's job is kept.
const MOST_GRADIENTS: NonZero<usize> = NonZero::new(8).unwrap();

/// A [`Job`] as an operation on candle's tensors, through which `backward` goes.
///
/// ```no_run
/// use candle_core::{Device, Var};
/// use cuguard_candle::Operation;
/// use cuguard_candle::cuguard::{expr::Expr, job::Job};
///
/// let filter = Operation::new(Job::new(|image: Expr<f32>, response: Expr<f32>| {
///     let filtered = (image.rfft(..) * response).irfft(..);
///     (filtered, filtered.argmax(..))
/// }));
/// let device = Device::new_cuda(0)?;
/// let (image, response) = (Var::randn(0f32, 1.0, (64, 64), &device)?, Var::randn(0f32, 1.0, (64, 33), &device)?);
/// let [filtered, peak] = filter.call(&[&image, &response])?;
/// let gradients = filtered.sqr()?.mean_all()?.backward()?;
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// Keep an operation between calls, since it holds the job's kernels and those of its gradients. Threads may share it,
/// and a clone shares them too. `backward` saves nothing but the arguments, and does again what it needs of the job.
#[derive(Clone)]
pub struct Operation(Arc<Jobs>);

struct Jobs {
    forward: Runner,
    /// One for each result.
    gradients: Vec<Gradients>,
}

/// Whether each argument's gradient is wanted.
type Wanted = Vec<bool>;

/// The jobs that take the arguments and one result's gradient. Each gives an array for every argument, which is empty
/// unless that gradient is wanted.
struct Gradients {
    make: Box<dyn Fn(Wanted) -> Runner + Send + Sync>,
    known: Mutex<LruCache<Wanted, Arc<Runner>>>,
}

impl Operation {
    /// Wraps `job`. Nothing is compiled until it is called. Its gradients have the default [fusion](Job::fusion), and so
    /// has a call with a complex tensor whose strides keep the two parts apart.
    pub fn new<I: Elements, O: Elements>(job: Job<I, O>) -> Self {
        let mut gradients = Vec::new();
        O::each_result(job.clone(), &mut gradients);
        Self(Arc::new(Jobs { forward: Runner::new(job), gradients }))
    }

    /// Enqueues the job on the stream of the tensors' device, and returns its `N` results.
    ///
    /// There is a tensor for each `Expr` among the closure's arguments and results, counted through any tuples and
    /// arrays. A complex one has a last axis of 2, which the closure does not see, and a scalar has no axes.
    ///
    /// # Errors
    /// It fails if the number of arguments or results is wrong, if the tensors are not all on one CUDA device, or if
    /// one has not its `Expr`'s type. Where the job itself fails, the cause is an `Error::Cuda` with cuguard's error.
    pub fn call<const N: usize>(&self, arguments: &[&Tensor]) -> Result<[Tensor; N]> {
        self.call_named("a job", arguments)
    }

    pub(crate) fn call_named<const N: usize>(
        &self,
        name: &'static str,
        arguments: &[&Tensor],
    ) -> Result<[Tensor; N]> {
        let mut results = (self.results(name, arguments, N))
            .map_err(|error| error.context(format!("cannot apply {name}")))?
            .into_iter();
        Ok(std::array::from_fn(|_| results.next().expect("there are `N` results")))
    }

    fn results(
        &self,
        name: &'static str,
        arguments: &[&Tensor],
        count: usize,
    ) -> Result<Few<Tensor>> {
        let forward = &self.0.forward;
        if count != forward.results.len() {
            bail!("it has {} results, and {count} are asked for", forward.results.len());
        }
        let results = forward.run(arguments)?;
        let parents = Few::from_iter(arguments.iter().copied().filter(|it| has_gradient(it)));
        let mut tensors = Few::new();
        for (index, result) in results.into_iter().enumerate() {
            if parents.is_empty() || !forward.results[index].dtype.is_float() {
                tensors.push(untracked(result));
                continue;
            }
            let (this, saved) = (self.clone(), Few::from_iter(arguments.iter().copied().cloned()));
            let pullback = move |seed: &Tensor| {
                (this.0.gradients[index].at(&saved, seed))
                    .map_err(|error| error.context(format!("cannot take the gradient of {name}")))
            };
            tensors.push(tracked(result, &parents, Box::new(pullback))?);
        }
        Ok(tensors)
    }
}

fn has_gradient(tensor: &Tensor) -> bool {
    tensor.track_op() && tensor.dtype().is_float()
}

impl Gradients {
    /// The gradient of each argument that has one.
    fn at(&self, arguments: &[Tensor], seed: &Tensor) -> Result<Vec<Tensor>> {
        let wanted = Wanted::from_iter(arguments.iter().map(has_gradient));
        let make = || Arc::new((self.make)(wanted.clone()));
        let runner = lock(&self.known).get_or_insert_ref(&wanted, make).clone();
        let gradients = runner.run(&Vec::from_iter(arguments.iter().chain([seed])))?;
        // Left out of the graph, a gradient would pass for a constant in a second `backward`.
        let refuse = |_: &Tensor| {
            bail!(
                "candle cannot differentiate the gradient of a cuguard job; `detach` it, or make an `Operation` of the job's `vjp`"
            )
        };
        let own = gradients.into_iter().zip(arguments).filter(|(_, it)| has_gradient(it));
        own.map(|(gradient, argument)| tracked(gradient, &[argument], Box::new(refuse))).collect()
    }
}

impl<I: Arrangement> Visitor<I> for Vec<Gradients> {
    fn visit<T: Arrangement>(&mut self, job: Job<I, T>) {
        let make = Box::new(move |wanted| Runner::new(gradient_job(job.clone(), wanted)));
        self.push(Gradients { make, known: Mutex::new(LruCache::new(MOST_GRADIENTS)) });
    }
}

/// A `vjp` has its choice of arguments in its type, and here the choice comes with the tensors. So each argument gets a
/// blank beside it, which is chosen where the argument is not.
fn gradient_job<I: Arrangement, T: Arrangement>(
    job: Job<I, T>,
    wanted: Wanted,
) -> Job<(I, T), I::Gradients> {
    let with_blanks = Job::new(move |own: I::Exprs, _: ExprsOf<I::Gradients>| job.apply(own));
    let vjp =
        with_blanks.vjp(move |(own, blanks)| I::chosen(own, blanks, &mut wanted.iter().copied()));
    Job::new(move |own: I::Exprs, seed: T::Exprs| vjp.apply(((own, I::Gradients::blanks()), seed)))
}

impl fmt::Debug for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Operation({:?})", self.0.forward.results)
    }
}
