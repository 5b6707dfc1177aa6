//! Calls on the tensors of a library that allocates and orders its memory itself.

use super::closure::Job;
use super::layouts::{CallLayout, dense, normalised};
use crate::driver::Stream;
use crate::error::{Error, Result, ensure};
use crate::expr::{ViewLayout, Words};
use crate::raw::Claim;

/// Another library's tensor, as an argument of [`Job::call_raw`]. It owns and borrows nothing.
#[derive(Clone, Debug)]
pub struct RawArray {
    address: u64,
    layout: ViewLayout,
}

impl RawArray {
    /// An array whose first element is at `address`, from where its memory holds `len` elements. The strides are in
    /// elements. They may be 0, or make elements overlap.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless there are at most 16 axes with a stride for each, and every
    /// element is among the `len`.
    #[inline]
    pub fn new(address: u64, len: usize, shape: &[usize], strides: &[usize]) -> Result<Self> {
        Ok(Self { address, layout: ViewLayout::strided(len, shape, strides)? })
    }
}

impl<I, O> Job<I, O> {
    /// Like [`call`](Self::call), on memory that another library allocates and orders, as if the job were one of that
    /// library's own kernels. Nothing is adopted, so the arrays cost no call of the driver.
    ///
    /// There is an argument for each `Expr` among the closure's, counted through any tuples and arrays. `allocate` gets
    /// the shape of each result in turn, and returns the address of memory for a dense, row-major array. The job writes
    /// all of that. An array with no elements may have any address.
    ///
    /// ```
    /// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
    /// let (matrix, mut sums) = (stream.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?, stream.zeros::<f32>(3)?);
    /// let add_rows = Job::new(|x: Expr<f32>| x.sum(1));
    /// stream.with_pointers((&matrix, &mut sums), |(matrix, sums)| {
    ///     let transposed = RawArray::new(matrix as u64, 6, &[3, 2], &[1, 3])?;
    ///     let allocate = |shape: &[usize]| {
    ///         assert_eq!(shape, [3]);
    ///         Ok::<_, Error>(sums as u64)
    ///     };
    ///     // SAFETY: both hold `f32`, and are lent to this stream.
    ///     unsafe { add_rows.call_raw(&stream, &[transposed], allocate) }
    /// })??;
    /// assert_eq!(stream.download(&sums)?, [5.0, 7.0, 9.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the number of arguments is wrong, if an argument is not aligned for
    /// one of its real numbers, or a result for two of them. If `allocate` fails, nothing is enqueued and that error is
    /// returned. Otherwise it fails as `call` does.
    ///
    /// # Safety
    /// Each address must be that of enough elements of its `Expr`'s type, in memory that the stream's context can use.
    /// A result must overlap no other array. The stream must already follow all other work that writes an argument or
    /// uses a result. Later work of that kind, and the release of the memory, must follow this call's in the stream's
    /// order, even if the call fails. In a recording, all this holds for each replay.
    #[track_caller]
    pub unsafe fn call_raw<E: From<Error>>(
        &self,
        stream: &Stream,
        arguments: &[RawArray],
        mut allocate: impl FnMut(&[usize]) -> Result<u64, E>,
    ) -> Result<(), E> {
        let (context, mut words) = (stream.context(), Words::new());
        let during = |error: Error| error.during("run a job");
        let layout = self.raw_layout(arguments, &mut words).map_err(during)?;
        let executable =
            self.planner(context).and_then(|it| it.executable(context, layout)).map_err(during)?;
        let results = executable.summary.results.iter().zip(&self.source.types[arguments.len()..]);
        for (index, (result, element)) in results.enumerate() {
            let (address, bytes) = (allocate(&result.shape)?, 2 * element.primitive.bytes());
            check_alignment(("result", index), (address, result), bytes).map_err(during)?;
            words.extend([address, 0]);
        }
        // SAFETY: it was scheduled for these layouts, and the caller orders the memory in place of any claim.
        Ok(unsafe { executable.run(stream, None::<Claim>, &words) }.map_err(during)?)
    }

    fn raw_layout(&self, arguments: &[RawArray], words: &mut Words) -> Result<CallLayout> {
        let (given, needed) = (arguments.len(), self.source.arguments);
        ensure!(given == needed, "there are {given} arrays for its {needed} arguments");
        let mut all = CallLayout::new();
        for (index, RawArray { address, layout }) in arguments.iter().enumerate() {
            let bytes = self.source.types[index].primitive.bytes();
            check_alignment(("argument", index), (*address, layout), bytes)?;
            all.push(normalised(layout.clone(), address.is_multiple_of(2 * bytes as u64)));
            words.extend([*address, 0]);
        }
        all.resize(self.source.types.len(), dense(&[]));
        Ok(all)
    }
}

fn check_alignment(
    (role, index): (&str, usize),
    (address, layout): (u64, &ViewLayout),
    bytes: usize,
) -> Result<()> {
    ensure!(
        address.is_multiple_of(bytes as u64) || layout.count() == 0,
        "{role} {index} at {address:#x} lacks the {bytes}-byte alignment that it needs"
    );
    Ok(())
}
