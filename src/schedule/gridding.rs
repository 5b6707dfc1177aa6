//! The task of a step between points and a fine grid.

use super::tasks::{Lowering, Place, Task};
use crate::engine::kernels::{GridWork, key_count};
use crate::engine::recipe::{Action, Buffer, Recipe, RecipeStep};
use crate::graph::{FineGrid, GridStep, Gridding, NodeId, Parts};
use crate::shape::{ElementType, Primitive};

impl Lowering<'_> {
    pub(super) fn gridding(&mut self, id: NodeId, it: &Gridding<Parts>) -> Task<Place> {
        let &Gridding { step, ref grid, count, ref points, ref values } = it;
        let (stencil, others) = (grid.stencil, if values.is_empty() { points } else { values });
        let words =
            vec![Place::start(self.storages.of[&id]), self.start_of(points), self.start_of(others)];
        let arrays @ [result, points, values] =
            [0, 1, 2].map(|at| &self.storages.all[words[at].storage]);
        let [of_result, of_points, of_values] = arrays.map(|it| it.shape.iter().product::<usize>());
        let (name, element, batch, taken) = match step {
            GridStep::Count { .. } => ("count", points.element, 1, of_values),
            GridStep::Place => ("place", points.element, 1, key_count(grid, count)),
            GridStep::Spread => ("spread", values.element, of_values / count, count),
            GridStep::Interpolate => {
                ("interpolate at", values.element, of_result / count, grid.cells())
            }
        };
        // The kernels rely on these to stay inside their arrays.
        assert!(arrays.iter().all(|it| it.is_dense()) && of_values == batch * taken);
        assert!(
            count.max(grid.cells()) <= FineGrid::MOST
                && grid.lens.iter().all(|&len| len >= stencil.window.width)
        );
        assert!(match step {
            GridStep::Count { .. } | GridStep::Place => of_points == count * stencil.rank,
            _ => {
                (of_points, points.element)
                    == (count * stencil.record_len(), ElementType::real(Primitive::Unsigned(4)))
                    && element.primitive == Primitive::Float(stencil.format)
            }
        });

        let is_aligned = [result, values].iter().all(|it| it.aligned || !it.element.complex);
        let work = GridWork {
            step,
            grid: grid.clone(),
            count,
            batch,
            element,
            is_aligned,
            settles: false,
        };
        let ([output, points, given], pooled) = ([0, 1, 2].map(Buffer::Operand), Buffer::Pooled(0));
        let doing = |action, buffers: &[Buffer]| RecipeStep { action, buffers: buffers.into() };
        let gridding = |settles, buffers: &[Buffer]| {
            doing(Action::Gridding(GridWork { settles, ..work.clone() }), buffers)
        };
        // Records from elsewhere may leave some points out, which must not show what the memory held.
        let clear = doing(Action::Zero { bytes: result.bytes }, &[output]);
        let (steps, pooled_bytes) = match step {
            GridStep::Place => {
                let copy = doing(Action::Copy { bytes: values.bytes }, &[pooled, given]);
                (vec![copy, gridding(false, &[output, points, pooled])], values.bytes)
            }
            GridStep::Spread if grid.runs_of_a_slot.is_some() => {
                let (bytes, all) = (work.slot_bytes(), [output, points, given, pooled]);
                (
                    vec![
                        clear,
                        doing(Action::Zero { bytes }, &[pooled]),
                        gridding(false, &all),
                        gridding(true, &all),
                    ],
                    bytes,
                )
            }
            _ => (vec![clear, gridding(false, &[output, points, given])], 0),
        };
        let name = format!(
            "{name} {count} points, with {} taps on a grid of {:?}",
            stencil.window.width, grid.lens
        );
        self.task(Recipe { pooled_bytes, ..Recipe::of_steps(name, stencil.format, steps) }, words)
    }
}
