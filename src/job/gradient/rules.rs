//! Gives each node's cotangent to its operands, by the rule for its operation.

use super::scalars::{Term, of_clamp, of_complex, of_operation, only};
use super::scans::{of_filter, of_running};
use super::sweep::Sweep;
use super::views::unviewed;
use super::wholes::{of_convolution, of_gridding, of_reduction, of_sum_in_pass, of_transform};
use crate::codegen::Operation;
use crate::error::Result;
use crate::expr::{Expr, Exprs, Float, arrays_of, values_of, with_job};
use crate::graph::{
    Composite, Function, NodeId, NodeOp, Parts, Placed, Reindex, converted, filled_with_zeros,
};
use crate::job::ops::{adjoint_cosines, check_trace};
use crate::shape::{Format, Primitive};
use num_complex::Complex;

/// The nodes of what a rule has written with `Expr`s, unless that has failed the trace.
fn nodes_of(values: impl Exprs) -> Result<Parts> {
    check_trace()?;
    Ok(arrays_of(values)?.into_iter().flatten().collect())
}

fn nodes_of_all<T: Float>(values: &[Expr<T>]) -> Result<Parts> {
    values.iter().map(|&it| Ok(nodes_of(it)?[0])).collect()
}

/// Each node as a `T`, which is what it is computed in.
fn typed<T: Float>(nodes: &[NodeId]) -> Result<Vec<Expr<T>>> {
    let parts = with_job(|job| {
        Ok(Vec::from_iter(
            nodes.iter().map(|&id| converted(&mut job.graph, &[id], T::TYPE.primitive)),
        ))
    })?;
    Ok(parts.into_iter().map(|it| values_of(&[it])).collect())
}

impl Sweep<'_> {
    /// Sweeps a [block](super::source::Source::block), which has just been replayed.
    pub fn run(&mut self, of_loop: Option<NodeId>) -> Result<()> {
        let source = self.replay.source;
        for id in source.block(of_loop).rev().filter(|&id| source.is_active[id]) {
            match (&source.graph[id].op, source.graph[id].element.primitive) {
                (NodeOp::Loop(_), _) => self.reverse_loop(id),
                (_, Primitive::Float(Format::F64)) => self.visit::<f64>(id),
                _ => self.visit::<f32>(id),
            }?;
        }
        Ok(())
    }

    fn visit<T: Float>(&mut self, id: NodeId) -> Result<()> {
        let (source, node) = (self.replay.source, &self.replay.source.graph[id]);
        if let Some(composite @ Composite { outputs, .. }) = source.composite_of(id) {
            // By then, all that takes any of the outputs has been visited.
            let is_due =
                outputs.iter().min() == Some(&id) && outputs.iter().any(|&it| self.reaches(it));
            return if is_due { self.through_composite::<T>(composite) } else { Ok(()) };
        }
        match &node.op {
            _ if !self.reaches(id) => Ok(()),
            &NodeOp::Apply(operation, ref operands) => {
                self.through_operation::<T>(operation, operands, id)
            }
            NodeOp::View(..) => self.through_view(id),
            &NodeOp::Either { fused, .. } => {
                let cotangent = self.value_or_zeros(&[id])?;
                self.add(&[fused], &cotangent)
            }
            // These keep their cotangents for a whole node, for a loop, or as the result.
            NodeOp::Part { .. }
            | NodeOp::State { .. }
            | NodeOp::Final { .. }
            | NodeOp::Argument { .. } => Ok(()),
            _ => self.through_whole::<T>(id),
        }
    }

    /// Adds a term for each of some real operands.
    fn add_each<T: Float>(
        &mut self,
        operands: &[NodeId],
        terms: Vec<Option<Expr<T>>>,
    ) -> Result<()> {
        let mut terms =
            operands.iter().zip(terms).filter_map(|(&operand, term)| Some((operand, term?)));
        terms.try_for_each(|(operand, term)| self.add(&[operand], &nodes_of(term)?))
    }

    fn through_operation<T: Float>(
        &mut self,
        operation: Operation,
        operands: &[NodeId],
        id: NodeId,
    ) -> Result<()> {
        let cotangent = self.value_or_zeros(&[id])?;
        let g: Expr<T> = values_of(std::slice::from_ref(&cotangent));
        match operation {
            Operation::Cast(_) => return self.add(operands, &cotangent),
            Operation::Select => {
                let condition: Expr<bool> = values_of(&[self.replay.values(&operands[..1])]);
                return self.add_each(
                    &operands[1..],
                    vec![Some(only(condition, g)), Some(only(!condition, g))],
                );
            }
            _ => {}
        }
        let (own, result) =
            (typed::<T>(&self.replay.values(operands))?, typed(&self.replay.values(&[id]))?[0]);
        let term = |(at, &operand): (usize, &NodeId)| {
            let wanted = self.replay.source.is_active[operand];
            wanted.then(|| of_operation(operation, (&own, at), result, g)).flatten()
        };
        let terms = operands.iter().enumerate().map(term).collect();
        self.add_each(operands, terms)
    }

    fn through_composite<T: Float>(
        &mut self,
        Composite { function, inputs, outputs }: &Composite,
    ) -> Result<()> {
        if let Function::Quotient = function {
            return self.through_operation::<T>(Operation::Div, inputs, outputs[0]);
        }
        let (cotangent, own) =
            (self.value_or_zeros(outputs)?, typed::<T>(&self.replay.values(inputs))?);
        let real = || values_of::<Expr<T>>(std::slice::from_ref(&cotangent));
        match *function {
            Function::Complex(function) => {
                let [result, cotangent] =
                    [self.replay.values(outputs), cotangent].map(|it| values_of(&[it]));
                let mut inputs = &inputs[..];
                for term in of_complex(function, &own, result, cotangent) {
                    let term = match term {
                        Term::Real(real) => nodes_of(real),
                        Term::Complex(complex) => nodes_of(complex),
                    }?;
                    self.add(inputs.split_off(..term.len()).expect("it has the operand"), &term)?;
                }
                Ok(())
            }
            Function::Clamp => self.add_each(inputs, of_clamp(&own, real()).map(Some).into()),
            Function::Reduced { reducer, ref axes } => {
                self.add(inputs, &nodes_of(of_reduction(reducer, axes, own[0], real()))?)
            }
            Function::Cosines(cosines) => {
                self.add(inputs, &nodes_of(adjoint_cosines(cosines, real()))?)
            }
            Function::Running(running, line) => {
                let of_type =
                    if outputs.len() == 2 { of_running::<Complex<T>> } else { of_running::<T> };
                let operands = Vec::from_iter(
                    nodes_of_all(&own)?.chunks(outputs.len()).map(Parts::from_slice),
                );
                let result = nodes_of_all(&typed::<T>(&self.replay.values(outputs))?)?;
                let terms = of_type((running, line), &operands, [result, cotangent])?;
                inputs
                    .chunks(outputs.len())
                    .zip(terms)
                    .try_for_each(|(operand, term)| self.add(operand, &term))
            }
            Function::Filter { sections, line, gives_state } => {
                let (signal, stacks) = inputs.split_at(inputs.len() - 2);
                let of_type =
                    if signal.len() == 2 { of_filter::<Complex<f64>> } else { of_filter::<f64> };
                let (operands, stacks) = (self.replay.values(inputs), [&stacks[..1], &stacks[1..]]);
                let terms = of_type((sections, line), &operands, (cotangent, gives_state))?;
                [signal, stacks[0], stacks[1]]
                    .into_iter()
                    .zip(terms)
                    .try_for_each(|(operand, term)| self.add(operand, &term))
            }
            Function::Quotient => unreachable!("it has been dealt with"),
        }
    }

    /// Both parts of a complex value go together, so that a pass can add them up.
    fn through_view(&mut self, id: NodeId) -> Result<()> {
        let (graph, NodeOp::View(_, reindex)) = (&self.replay.source.graph, self.replay.op(id))
        else {
            unreachable!()
        };
        let view = |id: NodeId| {
            if let NodeOp::View(source, reindex) = &graph[id].op {
                Some((&graph[*source].shape, reindex))
            } else {
                None
            }
        };
        let is_pair = self.replay.source.pairs.get(&id) == Some(&[id - 1, id])
            && view(id - 1) == view(id)
            && graph[id].operands[0] != id - 1
            && graph[id - 1].level() == graph[id].level()
            && self.replay.source.composite_of(id - 1).is_none()
            && self.reaches(id - 1);
        let parts = Parts::from_iter(id - usize::from(is_pair)..=id);
        let (cotangent, sources) = (
            self.value_or_zeros(&parts)?,
            Parts::from_iter(parts.iter().map(|&it| graph[it].operands[0])),
        );
        let term = with_job(|job| {
            unviewed(&mut job.graph, cotangent, &reindex.indices, graph.shape_of(&sources))
        })?;
        self.add(&sources, &term)
    }

    fn through_whole<T: Float>(&mut self, id: NodeId) -> Result<()> {
        let (graph, cotangent, op) =
            (&self.replay.source.graph, self.whole_or_zeros(id)?, self.replay.op(id));
        let operands = &graph[id].operands;
        // What was placed at some indices takes what lies there.
        let gathered = |placed: &Placed| {
            with_job(|job| {
                let (shape, indices) =
                    (job.graph.shape_of(&placed.values).into(), placed.indices.clone());
                Ok(job.graph.view(&cotangent, Reindex { shape, indices, pads: true }))
            })
        };
        match &op {
            NodeOp::Stored { .. } => self.add(operands, &cotangent),
            &NodeOp::Transform { ref axes, direction, is_real, .. } => {
                let term = of_transform::<T>(cotangent, axes, (direction, is_real))?;
                self.add(
                    operands,
                    &with_job(|job| Ok(job.graph.resized(&term, graph.shape_of(operands))))?,
                )
            }
            NodeOp::Reduce { operand, reducer, axes, .. } => {
                let of_part = |(own, &part)| {
                    Some(of_reduction(
                        *reducer,
                        axes,
                        own,
                        values_of(&[Parts::from_slice(&[part])]),
                    ))
                };
                self.add_each::<T>(
                    operands,
                    typed(operand)?.into_iter().zip(&cotangent).map(of_part).collect(),
                )
            }
            NodeOp::Summed { axis, summing, .. } => self.add(
                operands,
                &of_sum_in_pass::<T>(cotangent, (*axis, summing), graph.shape_of(operands))?,
            ),
            NodeOp::Scatter { added, .. } => {
                self.add(&operands[..added.values.len()], &gathered(added)?)
            }
            NodeOp::Updated { placed, base } => {
                self.add(&operands[..base.len()], &gathered(placed)?)?;
                let rest = with_job(|job| {
                    let (element, shape) =
                        (job.graph.type_of(&cotangent), graph.shape_of(operands));
                    let placed = Placed {
                        values: filled_with_zeros(&mut job.graph, element, shape),
                        ..placed.clone()
                    };
                    Ok(job.graph.add_whole(NodeOp::Updated { placed, base: cotangent.clone() }))
                })?;
                self.add(&operands[operands.len() - base.len()..], &rest)
            }
            NodeOp::Convolve(it) => {
                for (operand, other) in
                    operands.chunks(it.signal.len()).zip([&it.kernel, &it.signal])
                {
                    if operand.iter().any(|&part| self.replay.source.is_active[part]) {
                        let term =
                            with_job(|job| of_convolution(&mut job.graph, it, &cotangent, other))?;
                        self.add(operand, &term)?;
                    }
                }
                Ok(())
            }
            NodeOp::Gridding(it) => {
                let term = with_job(|job| of_gridding(&mut job.graph, it, cotangent.clone()))?;
                self.add(&operands[it.points.len()..], &term)
            }
            NodeOp::Assembled { .. } | NodeOp::Scan(_) => unreachable!("only a composite has one"),
            NodeOp::Writes(_) | NodeOp::Response { .. } => {
                unreachable!("a job's closure makes none")
            }
            NodeOp::Constant(..)
            | NodeOp::Apply(..)
            | NodeOp::Arange(_)
            | NodeOp::View(..)
            | NodeOp::Part { .. }
            | NodeOp::Either { .. }
            | NodeOp::Argument { .. }
            | NodeOp::Table { .. }
            | NodeOp::State { .. }
            | NodeOp::Loop(_)
            | NodeOp::Final { .. } => unreachable!("no kernel of its own computes it"),
        }
    }
}
