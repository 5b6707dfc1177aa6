//! Writes a scan's kernel.

use super::code::{OWN_ROWS, ScanCode, ScanVariant, THREADS};
use super::thread::{BYTES_IN_FLIGHT, Stack, Thread};
use super::tiles::go_by_tiles;
use crate::codegen::{Cells, Kernel, REGISTERS_PER_MULTIPROCESSOR};
use crate::expr::formula::Formula;
use crate::expr::walk::{IndexType, OperandWalk, Operands};
use crate::graph::ScanOutput;
use crate::shape::{Format, Primitive};

/// More coefficients than this are loaded in each step, and not held in registers.
const MOST_HELD: usize = 64;

/// The words of coefficients that uniform registers have room for.
const UNIFORM_WORDS: usize = 40;
/// Larger formulas want registers of their own.
const LARGEST_BOUNDED: usize = 16;

/// The blocks that should fit on a multiprocessor. ptxas turns to uniform registers only if it is short of others.
fn least_blocks(before: &Formula, code: &ScanCode, variant: &ScanVariant) -> usize {
    const FOR_ADDRESSES: usize = 32;
    let size = before.size + code.after.as_ref().map_or(0, |it| it.size);
    if !variant.shares_coefficients || variant.is_wide || size > LARGEST_BOUNDED {
        return 1;
    }
    let in_flight = BYTES_IN_FLIGHT / 4 * before.outputs().len();
    let held =
        (2 * code.recurrence.coefficients()).saturating_sub(UNIFORM_WORDS) + 2 * code.state.1;
    (REGISTERS_PER_MULTIPROCESSOR / THREADS / (FOR_ADDRESSES + in_flight + held)).max(1)
}

pub(super) fn write<I: IndexType>(
    k: Kernel,
    before: &Formula,
    code: &ScanCode,
    variant: &ScanVariant,
) {
    k.bound_launches(THREADS, least_blocks(before, code, variant));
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
    // The next scan reads the same runs from the first on, and so finds those in the cache.
    let is_backwards = code.output == ScanOutput::Ends;
    let block = if is_backwards { k.block_count() - 1 - k.block() } else { k.block() };
    let of_block = block.cast::<I>() * I::from(THREADS as u32 / team);
    let (index, member) = (of_block + (thread / team).cast::<I>(), thread % team);
    let walk = OperandWalk::read(k, variant.rank, rows);
    let offsets_of = |index| walk.advance(vec![k.constant(I::from(0)); rows], index);
    let mut offsets = offsets_of(index.min(count - I::from(1)));
    if variant.shares_coefficients {
        offsets[stacks[1].row] = offsets_of(of_block)[stacks[1].row];
    }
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
