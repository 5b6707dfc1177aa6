//! Writes a scan's kernel.

use super::code::{OWN_ROWS, ScanCode, ScanVariant, THREADS};
use super::thread::{Stack, Thread};
use super::tiles::go_by_tiles;
use crate::codegen::{Cells, Kernel};
use crate::expr::formula::Formula;
use crate::expr::walk::{IndexType, OperandWalk, Operands};
use crate::graph::ScanOutput;
use crate::shape::{Format, Primitive};

/// More coefficients than this are loaded in each step, and not held in registers.
const MOST_HELD: usize = 64;

pub(super) fn write<I: IndexType>(
    k: Kernel,
    before: &Formula,
    code: &ScanCode,
    variant: &ScanVariant,
) {
    k.bound_launches(THREADS, 1);
    let (reads, rows) = (Operands::new(k, before, &variant.roles[0]), variant.all_rows());
    let writes =
        code.after.as_ref().map(|after| Operands::carrying(k, after, &variant.roles[1], true));
    let [count, len, run] = [(); 3].map(|()| k.parameter::<I>());
    let stack = |at: usize| {
        let primitive = if at == 1 { Primitive::Float(Format::F64) } else { code.state.0 };
        Stack {
            cells: Cells::new(k.array(), primitive),
            stride: k.parameter(),
            row: rows - OWN_ROWS + at,
        }
    };
    let (stacks, strides) = ([0, 1, 2].map(stack), (0..rows).map(|_| k.parameter()).collect());
    let (team, thread) = (variant.threads_of_a_run() as u32, k.thread()[0]);
    let index =
        k.block().cast::<I>().mul_add(I::from(THREADS as u32 / team), (thread / team).cast::<I>());
    let member = thread % team;
    let zeros = vec![k.constant(I::from(0)); rows];
    let offsets =
        OperandWalk::read(k, variant.rank, rows).advance(zeros, index.min(count - I::from(1)));
    let has_run = index.is_below(count);
    let steps = has_run.select((len - offsets[rows - 1]).min(run).cast::<u32>(), 0);
    let first = |at: usize| stacks[0].value(&offsets, at).load(1, k.always())[0].variable();
    let state = (0..code.state.1).map(first).collect();
    let mut thread = Thread {
        k,
        before,
        code,
        variant,
        reads,
        writes,
        stacks,
        offsets,
        strides,
        steps,
        state,
        held: Vec::new(),
    };
    let coefficients = code.recurrence.coefficients();
    if coefficients <= MOST_HELD {
        thread.held = (0..coefficients).map(|at| thread.coefficient(at)).collect();
    }
    let end = (has_run & member.equals(0), thread.offsets.clone());
    match &variant.tile {
        Some(tile) => go_by_tiles(&mut thread, tile, run.cast()),
        None => thread.go_alone(),
    }
    if code.output == ScanOutput::Ends {
        stacks[2].store(&end, &thread.state);
    }
}
