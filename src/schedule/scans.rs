//! The task of a scan.

use super::body::{BodyOperand, BodyWriter};
use super::tasks::{Addresses, Lowering, Place, Task};
use crate::engine::recipe::{Action, Recipe, RecipeStep};
use crate::expr::{NARROW, Scan, ScanCode, ScanWalk, Writing};
use crate::graph::{Index, NodeId, NodeOp, Recurrence, ScanOutput, Scanning};
use crate::shape::Format;

/// The words of a kernel's parameters that each of its two formulas may take for arrays.
const WORDS_OF_A_FORMULA: usize = 72;

fn name_of(Scanning { recurrence, output, .. }: &Scanning) -> String {
    let own = match recurrence {
        Recurrence::Running(running) => format!("running {running:?}").to_lowercase(),
        Recurrence::Sections(_) | Recurrence::Matrix { .. } => "recursive filter".into(),
    };
    if matches!(output, ScanOutput::Values(_)) { own } else { format!("states of a {own}") }
}

impl Lowering<'_> {
    /// Where a stack starts, and its strides.
    fn stack(&self, id: NodeId) -> (Place, Vec<isize>) {
        let (whole, indices) = self.graph.strided_source(id).expect("it is stored");
        let (storage, shape) = (self.storages.of[&whole], &self.graph[id].shape);
        let access =
            BodyWriter::new(self.graph, &self.storages, shape, false).access(storage, &indices);
        let offset = access.expect("it is inside its array").offset;
        let bytes = offset.origin as isize * self.graph[whole].element.bytes() as isize;
        (Place { storage, offset: bytes }, offset.strides(shape.len()).expect("it is a plain sum"))
    }

    /// `then` is the stored node that it computes in the place of its own values.
    pub(super) fn scan(&mut self, id: NodeId, then: Option<NodeId>) -> Task<Place> {
        let (graph, mut words) = (self.graph, Addresses::default());
        let NodeOp::Scan(it) = &graph[id].op else { unreachable!("it is a scan") };
        let (&Scanning { recurrence, line, run, output, .. }, shape) =
            (&**it, graph.shape_of(&it.inputs));
        let mut at = Index::identity(shape);
        if line.is_reversed {
            at[line.axis] = at[line.axis].clone() * -1 + (shape[line.axis] as i64 - 1);
        }
        let [mut before, mut after] =
            [(); 2].map(|()| BodyWriter::new(graph, &self.storages, shape, false));
        before.most_strided = WORDS_OF_A_FORMULA / (shape.len() + 2);
        after.most_strided = before.most_strided;
        for (term, &input) in before.values(&it.inputs, &at).into_iter().zip(&it.inputs) {
            before.output(graph[input].element, BodyOperand::Carried, &[term]);
        }
        let (written, gives_values) =
            (self.storages.of[&then.unwrap_or(id)], matches!(output, ScanOutput::Values(_)));
        if let ScanOutput::Values(element) = output {
            let own = Vec::from_iter(
                (0..element.parts()).map(|part| after.input(element, BodyOperand::Carried, part)),
            );
            after.carried = Some(id);
            let parts = then.map_or(own, |then| after.values(&graph[then].operands, &at));
            after.store(written, &at, &parts, Writing::Replaces);
        }
        let bodies = [before, after].map(BodyWriter::finish);
        let [(mut reads, read), (writes, wrote)] = bodies.each_ref().map(|body| {
            let in_memory = body.operands.iter().filter(|it| **it != BodyOperand::Carried);
            self.bind(shape, &Vec::from_iter(in_memory.cloned()), &mut words)
        });

        // The kernel does not touch a stack that the scan lacks.
        let (ids, own) =
            ([it.stacks[0], it.stacks[it.stacks.len() - 1]], &self.storages.all[written]);
        let [start, coefficients] = ids.map(|it| &graph[it]);
        for stack in [start, coefficients] {
            let runs = |axis: usize| {
                if axis == line.axis { shape[axis].div_ceil(run) } else { shape[axis] }
            };
            assert!(
                stack.shape.len() == 1 + shape.len()
                    && (0..shape.len())
                        .all(|axis| [1, runs(axis)].contains(&stack.shape[1 + axis]))
            );
        }
        assert!(recurrence.coefficients() <= coefficients.shape[0]);
        let [first, second] = ids.map(|it| self.stack(it));
        let third =
            if gives_values { first.clone() } else { (Place::start(written), own.strides.clone()) };
        let stacks = [first, second, third];
        let is_wide = |storage: usize| {
            let [least, most] = self.storages.all[storage].reach();
            most.abs_diff(least) >= NARROW
        };
        reads.is_wide |=
            stacks.iter().any(|(place, _)| is_wide(place.storage)) || own.bytes >= NARROW;
        let places = stacks.each_ref().map(|(place, _)| words.add(*place));
        let [before, after] = bodies.map(|it| it.formula);
        let scan = Scan {
            before,
            code: ScanCode {
                recurrence,
                output,
                state: (start.element.primitive, start.shape[0]),
                after: gives_values.then_some(after),
            },
            walk: ScanWalk {
                bindings: [reads, writes],
                stacks: stacks.map(|(_, strides)| strides),
                axis: line.axis,
                run,
            },
        };
        let buffers = [read, wrote, places.into()].concat();
        let steps = vec![RecipeStep { action: Action::Scan(scan.into()), buffers }];
        self.task(
            Recipe::of_steps(
                format!("{} along axis {} of {shape:?}", name_of(it), line.axis),
                Format::F32,
                steps,
            ),
            words.0,
        )
    }
}
