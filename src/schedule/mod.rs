//! Turns a job's graph into the kernels that run it. Everything here is pure, so its choices are unit tests.
//!
//! | Stage | File | What it decides |
//! |---|---|---|
//! | 0 | `choices`, `filters` | which sums are part of a pass, and how far a filter pads its axes |
//! | 1 | `order`, `spectra`, `recompute` | the order of each transform's axes, which long ones stay split, and which are done twice |
//! | 2 | `loops` | where a loop's round begins, so that its last pass and its first are one |
//! | 3 | `cut` | which element-wise values are stored, and not computed again |
//! | 4 | `uses`, `groups`, `views`, `summing`, `images` | which nodes share a kernel |
//! | 5 | `operands`, `hazards`, `storage`, `placing`, `nesting` | where each array lies |
//! | 6 | `body`, `tasks`, `passes`, `chain_work`, `decks`, `ports`, `factors`, `reductions`, `tiling`, `scans`, `gridding`, `wholes` | each kernel's formulas, and the recipe that runs them |
//! | 7 | `memory` | which temporaries share memory |
//! | 8 | `dimensions`, `slabs` | whether all that is done again for a slab of a batch, to save memory |

mod body;
mod chain;
mod chain_work;
mod choices;
mod cut;
mod decks;
mod dimensions;
mod explain;
mod factors;
mod filters;
mod gridding;
mod groups;
mod hazards;
mod images;
mod loops;
mod memory;
mod nesting;
mod operands;
mod order;
mod outcome;
mod passes;
mod placing;
mod ports;
mod recompute;
mod reductions;
mod scans;
mod slabs;
mod spectra;
mod storage;
mod summing;
mod tasks;
mod tiling;
mod usage;
mod uses;
mod views;
mod wholes;

pub(crate) use memory::{Address, Base};
pub(crate) use operands::{ArrayLayout, CallOperand, Terms};
pub(crate) use outcome::Schedule;
pub(crate) use tasks::{Task, TaskTree};

use crate::engine::options::Form;
use crate::engine::recipe::Method;
use crate::error::{ErrorKind, Result, error};
use crate::graph::{ArrayGraph, FIXED_LEVEL, MAIN_LEVEL, NodeOp};
use rustc_hash::FxHashSet;

/// `operands` has the graph's arguments and then its results, whose shapes they have.
pub(crate) fn schedule(
    traced: &ArrayGraph,
    operands: &[CallOperand],
    method: Method,
) -> Result<Schedule> {
    match method.form {
        Form::Generated => slabs::in_slabs(traced, operands, |graph, operands| {
            schedule_whole(graph, operands, method)
        }),
        _ => schedule_whole(traced, operands, method),
    }
}

fn schedule_whole(
    traced: &ArrayGraph,
    operands: &[CallOperand],
    method: Method,
) -> Result<Schedule> {
    /// Taking back one choice can spoil another, but seldom.
    const MOST_ATTEMPTS: usize = 3;
    let mut engine = loops::Engine::new(method);
    if method.form == Form::Generated && filters::has_filters(traced) {
        return schedule_whole(&filters::spelled_out(traced, &mut engine)?, operands, method);
    }
    if !choices::has_choices(traced) {
        return schedule_chosen(traced, operands, &mut engine);
    }
    let mut unfused = FxHashSet::default();
    for _ in (0..MOST_ATTEMPTS).filter(|_| method.form == Form::Generated) {
        match schedule_chosen(
            &choices::chosen(traced, |tag| !unfused.contains(&tag)),
            operands,
            &mut engine,
        ) {
            Err(_) if !engine.unfused.is_empty() => unfused.extend(engine.unfused.drain(..)),
            Err(error) if error.kind() == ErrorKind::Unsupported => break,
            outcome => return outcome,
        }
    }
    schedule_chosen(&choices::chosen(traced, |_| false), operands, &mut engine)
}

/// It fails if some of the graph's choices are to be taken back, and leaves those in the engine.
fn schedule_chosen(
    traced: &ArrayGraph,
    operands: &[CallOperand],
    engine: &mut loops::Engine,
) -> Result<Schedule> {
    let method @ Method { form, .. } = engine.method;
    let graph = match form {
        Form::Generated => {
            let graph = spectra::split(order::by_axes(traced, &method.hardware), engine);
            &loops::rotated(recompute::recomputed(graph, engine), engine)
        }
        _ => traced,
    };
    let graph = &cut::with_stores(graph, operands, engine);
    let (blocks, uses) = groups::blocks_of(graph, [FIXED_LEVEL, MAIN_LEVEL], engine);
    if !engine.unfused.is_empty() {
        return Err(error!(Unsupported, "a sum has no pass to join"));
    }
    let mut storages = placing::Storages::new(graph, &uses, operands, form);
    let [setup, main] = blocks;
    let main = storages.place_main(main);
    let setup = storages.place_setup(setup);
    let mut lowering =
        tasks::Lowering { graph, uses: &uses, storages, method, reorderings: Vec::new() };
    let (mut setup, main) = (lowering.tasks_of(&setup)?, lowering.tasks_of(&main)?);
    setup.extend(lowering.reorderings.drain(..).map(TaskTree::Run));
    let mut memory = memory::Memory::new(graph, &lowering.storages.all);
    let [(setup, for_setup), (main, for_main)] = [setup, main].map(|it| memory.assign(it));
    let memory::Memory { tables, fixed_bytes, .. } = memory;
    let is_setting = |op: &NodeOp| matches!(op, NodeOp::Argument { level: FIXED_LEVEL, .. });
    let has_settings = traced.nodes.iter().any(|node| is_setting(&node.op));
    Ok(Schedule {
        method,
        has_settings,
        setup,
        main,
        tables,
        fixed_bytes,
        temporary_bytes: [for_setup, for_main],
    })
}
