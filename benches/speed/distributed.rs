//! The distributed plan on one rank, where it packs as it does on many but sends nothing.

use crate::bench::{Bench, CALLS, POISON, ROUNDS, per_call};
use crate::failure::Result;
use crate::race::{Outcome, Side, race};
use crate::reference::{C32, Probes};
use cuguard::DeviceBuffer;
use cuguard::distributed::{Communicator, DistributedPlan};
use cuguard::fft::FftPlan;
use std::cell::RefCell;
use std::time::Instant;

const SHAPE: [usize; 3] = [512; 3];

pub fn one_rank(bench: &Bench) -> Result<Vec<Outcome>> {
    let Bench { context, stream, data, .. } = bench;
    // The shared data is half as long. Repeating it would leave every other frequency empty.
    let values = Vec::from_iter(data.iter().chain(data.iter().rev()).copied());
    let probes = Probes::transform(&values, &SHAPE, &[0, 1, 2]);
    let (input, output) = (stream.upload(&values)?, RefCell::new(stream.zeros(values.len())?));
    let world = Communicator::builder(&Communicator::new_id(context)?, 0, 1).build(context)?;
    let distributed = DistributedPlan::<C32>::builder(&SHAPE).transposed().build(&world)?;
    let ordinary = FftPlan::<C32>::builder(&SHAPE).build(context)?;

    let time = |run: &dyn Fn(&mut DeviceBuffer<C32>) -> cuguard::Result<()>| {
        stream.synchronize()?;
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| run(&mut output.borrow_mut()))?;
        stream.synchronize()?;
        Ok(per_call(start.elapsed(), CALLS))
    };
    let sides = vec![
        Side::new("cuguard", || time(&|to| distributed.forward(stream, &input, to))),
        Side::new("cuguard-ordinary", || time(&|to| ordinary.forward(stream, &input, to))),
    ];
    race(bench, ROUNDS, sides, |side| {
        stream.fill(&mut *output.borrow_mut(), POISON)?;
        (side.sample)()?;
        probes.check_device::<f32>(stream, output.borrow().as_slice().cast()?, [1.0; 2])
    })
}
