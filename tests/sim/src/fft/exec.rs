//! One execution of a plan: its memory accesses, and the damage that cuFFT may do on the way.

use super::EXEC_FAILED;
use super::layout::{Element, Layout};
use super::math::Axes;
use crate::memory::Span;
use crate::order::{Mode, Op};
use crate::state::Sim;
use crate::status::Status;

/// A NaN in every precision.
const SCRIBBLE: u8 = 0xFF;

pub struct Side {
    pub element: Element,
    pub apart: Layout,
    /// Differs only in the default layout, which pads real rows.
    pub in_place: Layout,
}

pub struct Transform {
    pub axes: Axes,
    pub input: Side,
    pub output: Side,
    pub work_size: usize,
}

#[derive(Clone, Copy)]
pub struct Arguments {
    pub device: i32,
    pub input: u64,
    pub output: u64,
    pub work_area: u64,
    pub inverse: bool,
}

fn overlap(a: &Span, b: &Span) -> bool {
    a.base == b.base && a.range.start < b.range.end && b.range.start < a.range.end
}

impl Transform {
    pub fn run(&self, sim: &mut Sim, op: Op, args: Arguments) -> Status {
        let in_place = args.input == args.output;
        let [from, to] =
            [&self.input, &self.output].map(|s| if in_place { &s.in_place } else { &s.apart });
        let (source, target) = (self.input.element, self.output.element);
        let destroys_input = !target.complex && !in_place;

        let mut access = |address, len, mode| {
            let span = sim.access(op, address, len, mode).map_err(|_| EXEC_FAILED)?;
            if !sim.reachable(&sim.memory.blocks[&span.base], args.device) {
                return Err(sim.refuse(EXEC_FAILED, format!("{address:#x} is on another device")));
            }
            Ok(span)
        };
        let input_mode = if destroys_input { Mode::Write } else { Mode::Read };
        let input = access(args.input, from.extent() * source.size(), input_mode)?;
        let output = access(args.output, to.extent() * target.size(), Mode::Write)?;
        if self.work_size > 0 {
            let work = access(args.work_area, self.work_size, Mode::Write)?;
            if overlap(&work, &input) || overlap(&work, &output) {
                sim.violation("the work area overlaps the data");
            }
            sim.memory.bytes(&work).fill(work.range.clone(), SCRIBBLE);
        }
        if !in_place && overlap(&input, &output) {
            sim.violation("the input and the output overlap without being the same");
        }

        let mut bytes = sim.memory.read(&input);
        let places = from.offsets().into_iter().map(|i| i * source.size()..(i + 1) * source.size());
        let data = places.clone().map(|place| source.decode(&bytes[place])).collect();
        if destroys_input {
            places.for_each(|place| bytes[place].fill(SCRIBBLE));
            sim.memory.write(&input, &bytes);
        }
        let result = self.axes.between([source.complex, target.complex], data, args.inverse);

        let mut bytes = sim.memory.read(&output);
        let (mut written, mut collides) = (vec![false; to.extent()], false);
        for (index, value) in to.offsets().into_iter().zip(result) {
            collides |= std::mem::replace(&mut written[index], true);
            target.encode(value, &mut bytes[index * target.size()..][..target.size()]);
        }
        if collides {
            sim.violation("race within the transform: its output elements overlap");
        }
        sim.memory.write(&output, &bytes);
        Ok(())
    }
}
