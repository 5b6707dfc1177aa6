//! Arrays whose rows are shorter than a job takes them to be, so that one schedule serves many lengths.

use super::layout::ViewLayout;
use super::view::{View, ViewMut};
use crate::error::{Result, ensure, error};
use crate::shape::count_of;
use bytemuck::Pod;

/// A view whose last axis a [`Job`](crate::job::Job) takes to have a greater length. It reads zeros beyond the real
/// one, and writes nothing there. Calls with different real lengths then share one plan, and cost no more than
/// calls that repeat a length.
///
/// ```
/// # use cuguard::{*, expr::*, job::*}; cuguard_doctest::start!(context, stream);
/// let next = Job::new(|x: Expr<i32>| x.roll(-1, -1));
/// for (chunk, expected) in [(&[1, 2, 3][..], &[2, 3, 0][..]), (&[4, 5], &[5, 0])] {
///     let (shape, mut output) = ([chunk.len()], stream.zeros(chunk.len())?);
///     let chunk = stream.upload(chunk)?;
///     let (from, to) = (View::new(&chunk, &shape)?, ViewMut::new(&mut output, &shape)?);
///     next.run(&stream, from.padded_to(8)?, to.padded_to(8)?)?;
///     assert_eq!(stream.download(&output)?, expected);
/// }
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Padded<V> {
    pub(super) view: V,
    pub(super) rows: PaddedRows,
}

/// Rows of `len` elements that follow each other in a slice, from its element `first` on.
#[derive(Clone, Debug)]
pub(crate) struct PaddedRows {
    /// The dense layout that a job sees. Only its rows' first `len` elements exist.
    pub seen: ViewLayout,
    pub first: usize,
    pub len: usize,
}

impl PaddedRows {
    fn new(layout: &ViewLayout, padded: usize) -> Result<Self> {
        let ViewLayout { shape, strides, first } = layout;
        ensure!(
            layout.is_dense(),
            "only a dense view can be padded, and {shape:?} has the strides {strides:?}"
        );
        let Some((&len, outer)) = shape.split_last().filter(|(len, _)| **len <= padded) else {
            return Err(error!(
                InvalidArgument,
                "the shape {shape:?} has no last axis of at most {padded} elements to pad"
            ));
        };
        let seen = [outer, &[padded]].concat();
        count_of(&seen)?;
        Ok(Self { seen: ViewLayout::row_major(&seen), first: *first, len })
    }
}

impl<T: Pod> View<'_, T> {
    /// The view as a job's argument whose last axis has `len` elements. See [`Padded`].
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` unless the view is dense and row-major, and has a last axis of at
    /// most that length.
    pub fn padded_to(self, len: usize) -> Result<Padded<Self>> {
        Ok(Padded { rows: PaddedRows::new(&self.layout, len)?, view: self })
    }
}

impl<T: Pod> ViewMut<'_, T> {
    /// The view as a job's output whose last axis has `len` elements. See [`Padded`].
    ///
    /// # Errors
    /// It fails as [`View::padded_to`] does.
    pub fn padded_to(self, len: usize) -> Result<Padded<Self>> {
        Ok(Padded { rows: PaddedRows::new(&self.layout, len)?, view: self })
    }
}
