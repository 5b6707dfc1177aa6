//! Builds the jobs that take a user's [`Map`](crate::expr::Map)s, and their operands as a map takes them.

use super::fused::{Fused, Shapes};
use super::ops::{stepped, transformed};
use super::source::JobSource;
use crate::driver::Context;
use crate::engine::options::{Direction, Form, Fusion, Scaling};
use crate::engine::recipe::Layout;
use crate::error::{Result, ensure};
use crate::expr::{
    Binding, Element, Expr, Map, Mapping, arrays_of, attempt, trace_arrays, values_of, with_job,
};
use crate::graph::Parts;
use crate::shape::ElementType;
use std::sync::Arc;

/// The operands of such a job so far, each with the shape that it broadcasts to.
#[derive(Default)]
pub(crate) struct FusedBuilder {
    types: Vec<ElementType>,
    shapes: Vec<Vec<usize>>,
    arguments: usize,
    /// How many of the first arguments make the input, and how many of those the user does not count.
    inputs: usize,
    hidden: usize,
    /// The input's, and the outputs'.
    ends: [Vec<usize>; 2],
}

/// The arguments of a job that is being traced, and its results so far.
pub(crate) struct Operands {
    arguments: std::vec::IntoIter<Parts>,
    results: Vec<Parts>,
}

impl Operands {
    pub fn next<T: Element>(&mut self) -> Expr<T> {
        values_of(self.arguments.next().as_slice())
    }

    /// The results of a map over `shape`, which takes `first` and then the next arguments.
    fn through(
        &mut self,
        mapping: &Mapping,
        first: Option<Parts>,
        shape: &[usize],
    ) -> Result<Vec<Parts>> {
        let inputs =
            first.into_iter().chain(&mut self.arguments).take(mapping.formula.inputs().len());
        with_job(|job| job.inline(&mapping.formula, &Vec::from_iter(inputs), shape))
    }

    pub fn apply<T: Element>(&mut self, mapping: &Mapping, first: Expr<T>) -> Result<Expr<T>> {
        Ok(values_of(&self.through(mapping, arrays_of(first)?.pop(), &first.shape())?))
    }

    /// Gives the results of a map as the job's.
    pub fn finish<T: Element>(&mut self, mapping: &Mapping, first: Expr<T>) -> Result<()> {
        self.results = self.through(mapping, arrays_of(first)?.pop(), &first.shape())?;
        Ok(())
    }

    pub fn give<T: Element>(&mut self, result: Expr<T>) -> Result<()> {
        self.results = arrays_of(result)?;
        Ok(())
    }
}

impl<T: Element> Map<T, T> {
    /// Its work on a whole array, in a job.
    pub(crate) fn inlined(&self, array: Expr<T>) -> Expr<T> {
        let mut none = Operands { arguments: Vec::new().into_iter(), results: Vec::new() };
        attempt(|| none.apply(self.mapping()?, array)).unwrap_or_else(|| array.stand_in())
    }
}

impl FusedBuilder {
    fn with(mut self, types: &[ElementType], shape: &[usize]) -> Self {
        self.types.extend(types);
        self.shapes.resize(self.types.len(), shape.into());
        self
    }

    /// One whose first argument is a signal of the job's own.
    pub fn of_signal<T: Element>(shape: &[usize]) -> Self {
        let ends = [shape.into(), Vec::new()];
        Self { arguments: 1, inputs: 1, hidden: 1, ends, ..Self::default() }.with(&[T::TYPE], shape)
    }

    /// Adds the arguments of a map over `shape`, apart from its first if there is an input already.
    pub fn then(mut self, mapping: &Mapping, shape: &[usize]) -> Result<Self> {
        mapping.check(&Binding::dense(shape, mapping.formula.types.len()))?;
        let is_first = self.ends[0].is_empty();
        self = self.with(&mapping.formula.inputs()[usize::from(!is_first)..], shape);
        self.arguments = self.types.len();
        if is_first {
            (self.inputs, self.ends[0]) = (self.arguments, shape.into());
        }
        Ok(self)
    }

    pub fn giving(mut self, mapping: &Mapping, shape: &[usize]) -> Self {
        self.ends[1] = shape.into();
        self.with(mapping.formula.outputs(), shape)
    }

    pub fn giving_one<T: Element>(mut self, shape: &[usize]) -> Self {
        self.ends[1] = shape.into();
        self.with(&[T::TYPE], shape)
    }

    /// It compiles nothing yet, since each call's strides decide the kernels.
    pub fn build<A, O>(
        self,
        context: &Context,
        fusion: Fusion,
        trace: impl Fn(&mut Operands) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Fused<A, O>> {
        self.build_preferring(context, fusion, None, trace)
    }

    fn build_preferring<A, O>(
        self,
        context: &Context,
        fusion: Fusion,
        preferred: Option<Form>,
        trace: impl Fn(&mut Operands) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Fused<A, O>> {
        let Self { mut types, shapes, arguments, inputs, hidden, ends } = self;
        let trace = move |arguments: &[(ElementType, &[usize])]| {
            trace_arrays(arguments, |arguments| {
                let mut operands =
                    Operands { arguments: arguments.into_iter(), results: Vec::new() };
                trace(&mut operands).map(|()| operands.results)
            })
        };
        let results = types.split_off(arguments);
        let source = JobSource::new([types, results], preferred, trace);
        Fused::lazy(context, (source, fusion), Shapes::Broadcast { shapes, inputs, hidden }, ends)
    }

    /// The transforms of a dense layout in some directions, with a map before each and one after the last.
    pub fn around<A, O>(
        layout: &Layout,
        directions: &[Direction],
        scaling: Scaling,
        mappings: &[Arc<Mapping>],
        (context, mut fusion): (&Context, Fusion),
    ) -> Result<Fused<A, O>> {
        let mut shapes =
            Vec::from_iter(directions.iter().map(|&it| layout.arrays(it)[0].shape.clone()));
        shapes.push(layout.arrays(directions[directions.len() - 1])[1].shape.clone());
        let builder = mappings
            .iter()
            .zip(&shapes)
            .try_fold(Self::default(), |all, (it, shape)| all.then(it, shape))?;
        let builder = builder.giving(&mappings[directions.len()], &shapes[directions.len()]);

        if let Fusion::Exact { forward, inverse } = fusion {
            let forms =
                Vec::from_iter(directions.iter().map(|&it| [forward, inverse][it as usize]));
            ensure!(
                forms[0] == forms[forms.len() - 1],
                "a fused filter has one form for both directions, and cannot have {forward:?} and {inverse:?}"
            );
            fusion = forms[0].pinned();
        }
        let preferred = layout.favoured_form(&[], true);
        let (axes, lengths) =
            (layout.axes.clone(), Vec::from_iter(layout.axes.iter().map(|&it| layout.shape[it])));
        let (is_real, mappings, directions) =
            (layout.is_real(), mappings.to_vec(), directions.to_vec());
        builder.build_preferring(context, fusion, preferred, move |operands| {
            let mut values = operands.through(&mappings[0], None, &shapes[0])?;
            for ((&direction, mapping), shape) in
                directions.iter().zip(&mappings[1..]).zip(&shapes[1..])
            {
                let result = with_job(|job| {
                    let along = (&axes, &lengths, scaling);
                    let whole =
                        transformed(&mut job.graph, &values[0], along, direction, is_real, None)?;
                    axes.iter().try_fold(whole, |kept, &axis| {
                        stepped(&mut job.graph, &kept, (axis, shape[axis]), [0, 1])
                    })
                })?;
                values = operands.through(mapping, Some(result), shape)?;
            }
            operands.results = values;
            Ok(())
        })
    }
}
