//! The tasks of the nodes whose recipes the engine writes: a transform by cuFFT, and a convolution.

use super::loops::format_of;
use super::storage::Storage;
use super::tasks::{Lowering, Place, Task};
use crate::engine::options::Form;
use crate::engine::recipe::{
    Convolve, Layout, Lowered, Method, Multiplication, Recipe, Request, Spectrum, Transform, Weight,
};
use crate::error::Result;
use crate::graph::{ConvolutionKind, Convolved, Convolving, Direction, NodeId, NodeOp};

/// `alignment` is that of the input and the output of the recipe that will be used, in bytes.
pub(super) fn convolution(of: &Convolved, method: Method, alignment: usize) -> Result<Lowered> {
    let Convolved { kind, element, shapes: [signal, kernel] } = of;
    let format = element.format();
    match *kind {
        ConvolutionKind::Linear { rank, mode, correlates, may_sum } => {
            let element = (format, element.complex);
            let linear = Convolve::of_arrays(element, [signal, kernel], rank, (mode, correlates))?;
            let sums = may_sum
                && method.form == Form::Generated
                && linear.favoured_form(method.hardware) == Some(Form::Direct);
            let form = if sums { Form::Direct } else { method.form };
            linear.lower(&Method { form, ..method }, alignment)
        }
        ConvolutionKind::Circular { ref axes } => {
            let batch = (0..kernel.len()).filter(|axis| !axes.contains(axis));
            let batch = Vec::from_iter(batch.map(|axis| kernel[axis]));
            let layout = Layout::dense(format, !element.complex, signal, axes)?;
            Multiplication::new(layout, Some(&batch))?.lower(&method, alignment)
        }
    }
}

impl Lowering<'_> {
    pub(super) fn start_of(&self, parts: &[NodeId]) -> Place {
        Place::start(self.storages.of[&self.graph.whole_of(parts).expect("it is stored")])
    }

    pub(super) fn whole(&mut self, id: NodeId) -> Result<Task<Place>> {
        let node = &self.graph[id];
        let input = match &node.op {
            NodeOp::Convolve(it) => &it.signal[..],
            _ => &node.operands,
        };
        let mut words = vec![self.start_of(input), Place::start(self.storages.of[&id])];
        let ends = [0, 1].map(|word| &self.storages.all[words[word].storage]);
        let alignment = ends[0].alignment().min(ends[1].alignment());
        let recipe = match &node.op {
            NodeOp::Convolve(it) => {
                let Convolving { signal, kernel, response, of, .. } = &**it;
                // A recipe does not read what the node lacks.
                let others = [response, kernel].map(|it| if it.is_empty() { signal } else { it });
                words.extend(others.map(|parts| self.start_of(parts)));
                convolution(of, self.method, alignment)?.main
            }
            NodeOp::Response { of, .. } => convolution(of, self.method, alignment)?.setup,
            _ => self.by_cufft(id, ends, alignment)?,
        };
        Ok(Task { alignment, ..self.task(recipe, words) })
    }

    fn by_cufft(&self, id: NodeId, mut arrays: [&Storage; 2], alignment: usize) -> Result<Recipe> {
        let NodeOp::Transform { ref axes, direction, is_real, ref ends, .. } = self.graph[id].op
        else {
            unreachable!("any other node is in a chain")
        };
        let terms = arrays[0].terms;
        arrays.rotate_left(usize::from(direction == Direction::Inverse));
        let ([signal, spectrum], padded) = (arrays, is_real && terms.may_be_the_result);
        let strides = |array: &Storage| {
            let strides = array.strides.iter().map(|stride| stride.unsigned_abs());
            (!padded && !array.is_dense()).then(|| strides.collect())
        };
        let layout = Layout::new(&Request {
            axes: Some(axes.iter().map(|it| it.axis).collect()),
            lengths: Some(axes.iter().map(|it| it.len).collect()),
            spectrum_lengths: Some(axes.iter().map(|it| spectrum.shape[it.axis]).collect()),
            signal_strides: strides(signal),
            spectrum_strides: strides(spectrum),
            padded,
            ..Request::new(format_of(self.graph, id), is_real, &signal.shape)
        })?;
        let mut transform = Transform::plain(&layout.into(), direction);
        if let Some(ends) = ends {
            (transform.after, transform.hooks) =
                (Weight::scale(f64::from_bits(ends.scale)), ends.hooks);
            transform.spectrum =
                if terms.is_consumed { Spectrum::Any } else { Spectrum::Preserved };
        }
        transform.lower(&self.method, alignment)
    }
}
