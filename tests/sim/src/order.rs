//! The happens-before checker: a vector clock per stream, and one for what the host has seen.
//!
//! Whatever the host has seen to finish precedes all later work, so it is dropped from clocks and
//! histories. That keeps them small.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::state::{Id, checked};

/// Beyond this many accesses the oldest is forgotten, which can hide a race but not invent one.
const MAX_HISTORY: usize = 256;

/// The latest operation of each stream that precedes something.
pub type Clock = BTreeMap<Id, u64>;

/// One operation on one stream.
#[derive(Clone, Copy, PartialEq)]
pub struct Op {
    pub stream: Id,
    tick: u64,
    pub name: &'static str,
}

/// A place in the order of work, and when it is reached.
#[derive(Clone)]
pub struct Point {
    clock: Clock,
    pub at: Instant,
}

impl Point {
    /// A point of another process, which follows none of this one's work.
    pub fn foreign(at: Instant) -> Point {
        Point { clock: Clock::new(), at }
    }

    pub fn covers(&self, op: Op) -> bool {
        self.clock.get(&op.stream).is_some_and(|&tick| tick >= op.tick)
    }
}

struct Lane {
    context: Id,
    tick: u64,
    /// The last tick that the host has seen to finish.
    seen: u64,
    waited: Clock,
    done: Instant,
    closed: bool,
}

/// A destroyed stream keeps its lane until the host has seen all of its work.
#[derive(Default)]
pub struct Order(BTreeMap<Id, Lane>);

impl Order {
    pub fn open(&mut self, stream: Id, context: Id) {
        let (waited, done) = (Clock::new(), Instant::now());
        self.0.insert(stream, Lane { context, tick: 0, seen: 0, waited, done, closed: false });
    }

    pub fn close(&mut self, stream: Id) {
        checked(&mut self.0, stream).closed = true;
        self.observe_lane(stream, 0);
    }

    pub fn close_context(&mut self, context: Id) {
        self.0.retain(|_, lane| lane.context != context || !lane.closed);
    }

    pub fn begin(&mut self, stream: Id, name: &'static str) -> Op {
        let lane = checked(&mut self.0, stream);
        lane.tick += 1;
        lane.done = lane.done.max(Instant::now());
        Op { stream, tick: lane.tick, name }
    }

    pub fn take_time(&mut self, op: Op, duration: Duration) {
        checked(&mut self.0, op.stream).done += duration;
    }

    pub fn is_busy(&self, stream: Id) -> bool {
        self.0[&stream].done > Instant::now()
    }

    pub fn tail(&self, stream: Id) -> Point {
        let lane = &self.0[&stream];
        let mut clock = lane.waited.clone();
        clock.insert(stream, lane.tick);
        Point { clock, at: lane.done.max(Instant::now()) }
    }

    pub fn context_tail(&self, context: Id) -> Point {
        let mut point = Point { clock: Clock::new(), at: Instant::now() };
        for (&stream, lane) in self.0.iter().filter(|(_, lane)| lane.context == context) {
            join(&mut point.clock, &lane.waited);
            point.clock.insert(stream, lane.tick);
            point.at = point.at.max(lane.done);
        }
        point
    }

    pub fn wait(&mut self, stream: Id, point: &Point) {
        let mut waited = std::mem::take(&mut checked(&mut self.0, stream).waited);
        join(&mut waited, &point.clock);
        waited.retain(|&stream, &mut tick| !self.seen_tick(stream, tick));
        let lane = checked(&mut self.0, stream);
        lane.waited = waited;
        lane.done = lane.done.max(point.at);
    }

    pub fn observe(&mut self, point: &Point) {
        point.clock.iter().for_each(|(&stream, &tick)| self.observe_lane(stream, tick));
    }

    fn observe_lane(&mut self, stream: Id, tick: u64) {
        let Some(lane) = self.0.get_mut(&stream) else { return };
        lane.seen = lane.seen.max(tick);
        if lane.closed && lane.seen == lane.tick {
            self.0.remove(&stream);
        }
    }

    fn seen_tick(&self, stream: Id, tick: u64) -> bool {
        self.0.get(&stream).is_none_or(|lane| lane.seen >= tick)
    }

    pub fn seen(&self, op: Op) -> bool {
        self.seen_tick(op.stream, op.tick)
    }

    pub fn seen_all(&self, uses: &Clock) -> bool {
        uses.iter().all(|(&stream, &tick)| self.seen_tick(stream, tick))
    }

    /// Whether `op`, the latest on its stream, comes after the given tick of `stream`.
    fn follows(&self, op: Op, stream: Id, tick: u64) -> bool {
        stream == op.stream
            || self.0[&op.stream].waited.get(&stream).is_some_and(|&waited| waited >= tick)
            || self.seen_tick(stream, tick)
    }

    /// Adds `op` to a resource's last uses, in place of those that it follows.
    pub fn note(&self, uses: &mut Clock, op: Op) {
        uses.insert(op.stream, op.tick);
        uses.retain(|&stream, &mut tick| stream == op.stream || !self.follows(op, stream, tick));
    }
}

fn join(clock: &mut Clock, other: &Clock) {
    for (&stream, &tick) in other {
        let entry = clock.entry(stream).or_default();
        *entry = tick.max(*entry);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Read,
    Write,
}

struct Access {
    op: Op,
    range: Range<usize>,
    mode: Mode,
}

impl std::fmt::Display for Access {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Access { op, range, mode } = self;
        let verb = if *mode == Mode::Write { "write" } else { "read" };
        write!(f, "{verb} of bytes {range:?} by {} on stream {:#x}", op.name, op.stream)
    }
}

/// The accesses to one allocation that a later one could still race with.
#[derive(Default)]
pub struct History {
    accesses: Vec<Access>,
    pub uses: Clock,
}

impl History {
    /// Records an access, and describes the first race that it is part of.
    pub fn add(
        &mut self,
        order: &Order,
        op: Op,
        range: Range<usize>,
        mode: Mode,
    ) -> Option<String> {
        let new = Access { op, range, mode };
        let mut race = None;
        self.accesses.retain(|old| {
            if order.follows(op, old.op.stream, old.op.tick) {
                let inside = new.range.start <= old.range.start && old.range.end <= new.range.end;
                let superseded = inside && (mode == Mode::Write || old.mode == Mode::Read);
                return !superseded && !order.seen(old.op);
            }
            let overlap = old.range.start < new.range.end && new.range.start < old.range.end;
            if overlap && (mode == Mode::Write || old.mode == Mode::Write) {
                race.get_or_insert_with(|| format!("{new} is not ordered after {old}"));
            }
            true
        });
        if self.accesses.len() == MAX_HISTORY {
            self.accesses.remove(0);
        }
        self.accesses.push(new);
        order.note(&mut self.uses, op);
        race
    }
}

#[cfg(test)]
mod tests {
    use super::Mode::{Read, Write};
    use super::*;

    struct Rig(Order, History);

    impl Rig {
        fn new() -> Rig {
            let mut order = Order::default();
            (1..=3).for_each(|stream| order.open(stream, 0));
            Rig(order, History::default())
        }

        fn races(&mut self, stream: Id, range: Range<usize>, mode: Mode) -> bool {
            let op = self.0.begin(stream, "test");
            self.1.add(&self.0, op, range, mode).is_some()
        }
    }

    #[test]
    fn only_overlaps_with_a_write_race() {
        let mut rig = Rig::new();
        assert!(!rig.races(1, 0..8, Read));
        assert!(!rig.races(2, 0..8, Read));
        assert!(!rig.races(3, 8..16, Write));
        assert!(rig.races(2, 7..8, Write));
        assert!(rig.races(1, 15..20, Read));
    }

    #[test]
    fn waits_are_transitive_and_stop_at_the_record() {
        let mut rig = Rig::new();
        rig.races(1, 0..8, Write);
        let recorded = rig.0.tail(1);
        rig.races(1, 8..16, Write);
        rig.0.wait(2, &recorded);
        rig.0.wait(3, &rig.0.tail(2));
        assert!(!rig.races(3, 0..8, Write));
        assert!(rig.races(3, 8..16, Read));
    }

    #[test]
    fn what_the_host_has_seen_is_ordered_and_forgotten() {
        let mut rig = Rig::new();
        for _ in 0..1000 {
            rig.races(1, 0..8, Write);
        }
        assert_eq!(rig.1.accesses.len(), 1);
        rig.0.close(1);
        assert!(!rig.0.seen_all(&rig.1.uses));
        rig.0.observe(&rig.0.context_tail(0));
        assert!(!rig.races(2, 0..4, Read));
        assert_eq!((rig.0.0.len(), rig.1.accesses.len()), (2, 1));
    }
}
