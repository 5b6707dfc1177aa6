//! Runs a few blocks at once, each padded to whole warps.
//!
//! Lanes that are at the same operation run together. After they diverge, the group that is
//! earliest in the code goes first, so that it catches up with the others and joins them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::launch::{Cause, Checked, Launch, coordinates, fault};
use super::memory::Memory;
use super::special::Surroundings;
use super::warp;
use crate::ptx::kernel::{Action, Collective, Kernel, Op};
use crate::ptx::mask::{Mask, WARP};
use crate::ptx::registers::Registers;

pub struct Machine<'a> {
    ops: &'a [Op],
    launch: &'a Launch<'a>,
    warps_per_block: usize,
    registers: Registers,
    pub memory: Memory<'a>,
    pub surroundings: Surroundings<'a>,
    /// The lanes that are threads, and those of them that have not exited.
    started: Mask,
    live: Mask,
    /// By their next operation, the lanes that can run, and those that wait there for others.
    runnable: BTreeMap<usize, Mask>,
    waiting: BTreeMap<usize, Mask>,
    /// The operation in hand.
    pub current: usize,
}

impl<'a> Machine<'a> {
    pub fn new(kernel: &'a Kernel, launch: &'a Launch<'a>, blocks: usize) -> Self {
        let lanes_per_block = launch.threads_per_block().next_multiple_of(WARP);
        let lanes = blocks * lanes_per_block;
        Machine {
            ops: &kernel.ops,
            launch,
            warps_per_block: lanes_per_block / WARP,
            registers: Registers::new(kernel.rows, lanes),
            memory: Memory::new(kernel, launch, lanes, lanes_per_block),
            surroundings: Surroundings::new(kernel, launch, lanes_per_block),
            started: Mask::default(),
            live: Mask::default(),
            runnable: BTreeMap::new(),
            waiting: BTreeMap::new(),
            current: 0,
        }
    }

    pub fn block_of(&self, lane: usize) -> usize {
        lane / WARP / self.warps_per_block
    }

    fn warps_of(&self, block: usize) -> Range<usize> {
        block * self.warps_per_block..(block + 1) * self.warps_per_block
    }

    /// Runs the blocks with these indices to their end.
    pub fn run(&mut self, blocks: Range<u64>) -> Checked {
        self.memory.first_block = blocks.start;
        self.surroundings.blocks.clear();
        self.surroundings.blocks.extend(blocks.map(|index| coordinates(index, self.launch.grid)));
        self.surroundings.elapsed = 0;
        self.memory.shared_races.start_blocks();
        self.started = Mask::default();
        for block in 0..self.surroundings.blocks.len() {
            for (index, warp) in self.warps_of(block).enumerate() {
                let threads = (self.launch.threads_per_block() - index * WARP).min(WARP);
                self.started.0[warp] = u32::MAX >> (WARP - threads);
            }
        }
        self.live = self.started;
        self.send(0, self.live)?;
        while let Some((start, group)) = self.runnable.pop_first() {
            self.advance(start, group)?;
        }
        self.check_none_waits()?;
        self.check_peeks()
    }

    fn check_peeks(&mut self) -> Checked {
        let Some(races) = &mut self.memory.global_races else { return Ok(()) };
        let Some(race) = races.unexcused_peek() else { return Ok(()) };
        self.current = race.own.op();
        races.report(race)
    }

    /// Runs a group until it parts, waits or meets another.
    fn advance(&mut self, start: usize, group: Mask) -> Checked {
        let meeting = self.runnable.first_key_value().map_or(self.ops.len(), |(&next, _)| next);
        let is_everyone = group == self.live;
        for (index, op) in (start..meeting).zip(&self.ops[start..]) {
            self.current = index;
            let chosen;
            // Lanes that are not live may be overwritten, which is quicker than sparing them.
            let (lanes, spares) = if op.is_guarded() {
                let holds = self.registers.holds(op.guard.0);
                chosen = if op.guard.1 { group & holds } else { group - holds };
                if chosen.is_empty() {
                    continue;
                }
                (&chosen, chosen != self.live)
            } else {
                (&group, !is_everyone)
            };
            let target = op.operands[0];
            match &op.action {
                Action::Compute(map) => {
                    map(&mut self.registers, op.inputs());
                    self.registers.commit(target, spares.then_some(lanes));
                }
                &Action::Read(special) => {
                    self.surroundings.read(special, &mut self.registers, target, lanes);
                    self.registers.commit(target, spares.then_some(lanes));
                }
                Action::Access(access) => {
                    self.memory.access(&mut self.registers, (index, op), access, lanes)?
                }
                Action::Sleep => {
                    let times = lanes.lanes().map(|lane| self.registers.get(target, lane));
                    self.surroundings.elapsed += times.max().unwrap_or(0);
                }
                Action::Trap => return fault(Cause::Other, first(lanes), "traps".into(), None),
                &Action::Branch(to) => {
                    self.send(to, *lanes)?;
                    return self.send(index + 1, group - *lanes);
                }
                Action::Exit => {
                    self.exit(*lanes)?;
                    return self.send(index + 1, group - *lanes);
                }
                Action::Barrier | Action::Warp(_) => {
                    let released = self.synchronise(op, *lanes)?;
                    return self.send(index + 1, (group - *lanes) | released);
                }
            }
        }
        self.send(meeting, group)
    }

    fn send(&mut self, to: usize, lanes: Mask) -> Checked {
        if lanes.is_empty() {
            Ok(())
        } else if self.ops[to].always_exits() {
            self.exit(lanes)
        } else {
            let group = self.runnable.entry(to).or_default();
            *group = *group | lanes;
            Ok(())
        }
    }

    fn exit(&mut self, lanes: Mask) -> Checked {
        self.live = self.live - lanes;
        for (index, waiting) in std::mem::take(&mut self.waiting) {
            if !matches!(self.ops[index].action, Action::Barrier) {
                // They may have waited only for the lanes that have left.
                self.send(index, waiting)?;
                continue;
            }
            for waiter in waiting.lanes() {
                let passing = lanes.within(self.warps_of(self.block_of(waiter)));
                if !passing.is_empty() {
                    return self.missed_barrier(first(&passing), "exits", waiter, index);
                }
            }
            self.waiting.insert(index, waiting);
        }
        Ok(())
    }

    /// Adds lanes to those that wait at the operation in hand, and executes it for all that it can.
    fn synchronise(&mut self, op: &Op, lanes: Mask) -> Checked<Mask> {
        let arrived = lanes | self.waiting.remove(&self.current).unwrap_or_default();
        let mut ready = Mask::default();
        if let Action::Warp(collective) = op.action {
            ready = warp::ready(&self.registers, op, &arrived, &self.live)?;
            match collective {
                Collective::Barrier => warp::barrier(
                    &mut self.memory.shared_races,
                    &self.registers,
                    op,
                    &ready,
                    &self.started,
                ),
                Collective::Shuffle(shuffle) => {
                    warp::shuffle(&mut self.registers, op, shuffle, &ready)
                }
                Collective::Vote(vote) => warp::vote(&mut self.registers, op, vote, &ready),
            }
        } else {
            for block in 0..self.surroundings.blocks.len() {
                let warps = self.warps_of(block);
                if arrived.0[warps.clone()] == self.live.0[warps.clone()] {
                    ready = ready | arrived.within(warps.clone());
                    self.memory.shared_races.block_barrier(warps);
                }
            }
        }
        if ready != arrived {
            self.waiting.insert(self.current, arrived - ready);
        }
        Ok(ready)
    }

    /// Once nothing can run, a lane that waits does so for one that waits somewhere else.
    fn check_none_waits(&mut self) -> Checked {
        let Some((index, waiting)) = self.waiting.pop_first() else { return Ok(()) };
        let waiter = first(&waiting);
        let partners = match self.ops[index].action {
            Action::Barrier => self.warps_of(self.block_of(waiter)),
            _ => waiter / WARP..waiter / WARP + 1,
        };
        let mut elsewhere =
            self.waiting.iter().map(|(&at, lanes)| (at, lanes.within(partners.clone())));
        let (at, absent) =
            elsewhere.find(|(_, lanes)| !lanes.is_empty()).expect("a live lane is missing");
        self.current = at;
        self.missed_barrier(first(&absent), "waits here", waiter, index)
    }

    fn missed_barrier(&self, lane: usize, verb: &str, waiter: usize, barrier: usize) -> Checked {
        let deed = format!("{verb}, so not all live threads reach the barrier that holds");
        fault(Cause::Other, lane, deed, Some((waiter, self.ops[barrier].at)))
    }
}

fn first(lanes: &Mask) -> usize {
    lanes.lanes().next().expect("the mask is not empty")
}
