//! Lets virtual registers that are never live together share a row, so that the rows stay in cache.
//!
//! Narrow and wide registers never share, since diverged threads may use one row for both.

use std::ops::RangeInclusive;

use crate::ptx::kernel::{Action, Op};
use crate::ptx::registers::Operand;

#[derive(Clone, Copy)]
struct Life {
    first: u32,
    last: u32,
    is_wide: bool,
    starts_with_write: bool,
}

fn lives(ops: &[Op], registers: usize) -> Vec<Option<Life>> {
    let mut lives = vec![None; registers];
    for (index, op) in (0..).zip(ops) {
        let mut mention = |operand, starts_with_write| {
            if let Operand::Narrow(number) | Operand::Wide(number) = operand {
                let is_wide = matches!(operand, Operand::Wide(_));
                let new = Life { first: index, last: index, is_wide, starts_with_write };
                lives[number as usize].get_or_insert(new).last = index;
            }
        };
        mention(op.guard.0, false);
        op.inputs().iter().for_each(|&input| mention(input, false));
        op.operands[..op.outputs.into()]
            .iter()
            .for_each(|&output| mention(output, !op.is_guarded()));
    }
    lives
}

fn branches(ops: &[Op]) -> impl Iterator<Item = (u32, u32)> {
    (0..).zip(ops).filter_map(|(from, op)| match op.action {
        Action::Branch(to) => Some((from, to as u32)),
        _ => None,
    })
}

/// The stretches that backward branches span, in order, with those that overlap joined.
fn loops(ops: &[Op]) -> Vec<RangeInclusive<u32>> {
    let mut loops: Vec<RangeInclusive<u32>> = Vec::new();
    for (end, mut start) in branches(ops).filter(|(from, to)| to <= from) {
        while let Some(inner) = loops.pop_if(|inner| *inner.end() >= start) {
            start = start.min(*inner.start());
        }
        loops.push(start..=end);
    }
    loops
}

/// Stretches each life over the loops that could carry its value from one turn to the next.
fn stretch(lives: &mut [Option<Life>], ops: &[Op]) {
    let loops = loops(ops);
    let around =
        |op: u32| loops.get(loops.partition_point(|l| *l.end() < op)).filter(|l| l.contains(&op));
    // Each branch as its target and its origin.
    let mut entries: Vec<_> = branches(ops).map(|(from, to)| (to, from)).collect();
    entries.sort_unstable();
    for life in lives.iter_mut().flatten() {
        // If every way to its uses leads through its first write, nothing is carried round.
        let inside = &entries[entries.partition_point(|&(to, _)| to <= life.first)..];
        let mut inside = inside.iter().take_while(|&&(to, _)| to <= life.last).enumerate();
        let is_own = |from| (life.first..=life.last).contains(&from);
        if !life.starts_with_write
            || inside.any(|(seen, &(_, from))| seen == MAX_ENTRIES || !is_own(from))
        {
            life.first = around(life.first).map_or(life.first, |l| *l.start());
            life.last = around(life.last).map_or(life.last, |l| *l.end());
        }
    }
}

/// A life with more branches into it is stretched unexamined, which keeps the work linear.
const MAX_ENTRIES: usize = 16;

/// Renumbers the registers as rows, and returns how many narrow and wide rows there are.
pub fn assign(ops: &mut [Op], registers: usize) -> [usize; 2] {
    let mut lives = lives(ops, registers);
    stretch(&mut lives, ops);
    let mut order: Vec<_> =
        lives.iter().enumerate().filter_map(|(number, life)| Some((number, (*life)?))).collect();
    order.sort_by_key(|(_, life)| life.first);

    // The lives that end at each operation form a list, linked through `next_to_end`.
    let (mut ending, mut next_to_end) = (vec![None; ops.len()], vec![None; order.len()]);
    let (mut rows, mut counts, mut free) = (vec![0; registers], [0; 2], [Vec::new(), Vec::new()]);
    let mut swept = 0;
    for (index, &(number, life)) in order.iter().enumerate() {
        for &head in &ending[swept..life.first as usize] {
            for ended in std::iter::successors(head, |&ended: &usize| next_to_end[ended]) {
                let (number, life) = order[ended];
                free[usize::from(life.is_wide)].push(rows[number]);
            }
        }
        swept = life.first as usize;
        let bank = usize::from(life.is_wide);
        rows[number] = free[bank].pop().unwrap_or_else(|| {
            counts[bank] += 1;
            counts[bank] as u32 - 1
        });
        next_to_end[index] = ending[life.last as usize].replace(index);
    }
    for op in ops {
        for operand in op.operands.iter_mut().chain([&mut op.guard.0]) {
            if let Operand::Narrow(number) | Operand::Wide(number) = operand {
                *number = rows[*number as usize];
            }
        }
    }
    counts
}
