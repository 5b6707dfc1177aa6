//! Streams: enqueueing work, and the host's waits for it.

use std::sync::Arc;
use std::time::Instant;

use crate::order::{Op, Point};
use crate::ptr::Ptr;
use crate::state::{Id, Kind, Sim, Wait};
use crate::status::{INVALID_CONTEXT, NOT_READY, STREAM_CAPTURE_INVALIDATED, Status, require};

const GREATEST_PRIORITY: i32 = -5;

pub struct Stream {
    pub context: Id,
    pub priority: i32,
    /// Whether it synchronises with the legacy stream.
    pub blocking: bool,
}

impl Sim {
    /// Resolves a handle to a stream of the current context.
    pub fn stream(&mut self, handle: Id) -> Status<Id> {
        match handle {
            0 | 1 => Ok(self.current()?.id),
            2 => self.per_thread_stream(),
            _ => self.own(Kind::Stream, handle).map(|()| handle),
        }
    }

    /// Resolves a handle to a stream of any context.
    pub fn any_stream(&mut self, handle: Id) -> Status<Id> {
        match handle {
            0..=2 => self.stream(handle),
            _ => self.live(Kind::Stream, handle).map(|_| handle),
        }
    }

    fn per_thread_stream(&mut self) -> Status<Id> {
        let key @ (context, _) = (self.current()?.id, self.this_thread());
        if !self.per_thread_streams.contains_key(&key) {
            let id = self.new_id();
            self.streams.insert(id, Stream { context, priority: 0, blocking: true });
            self.order.open(id, context);
            self.per_thread_streams.insert(key, id);
        }
        Ok(self.per_thread_streams[&key])
    }

    /// Adds the implicit waits between the legacy stream and the blocking ones.
    fn join_legacy(&mut self, stream: Id) {
        let Stream { context, blocking, .. } = self.streams[&stream];
        if blocking {
            self.order.wait(stream, &self.order.tail(context));
        } else if stream == context {
            for (&other, _) in
                self.streams.iter().filter(|(_, s)| s.blocking && s.context == context)
            {
                self.order.wait(stream, &self.order.tail(other));
            }
        }
    }

    pub fn begin(&mut self, stream: Id) -> Op {
        self.join_legacy(stream);
        self.order.begin(stream, self.symbol)
    }

    pub fn tail(&mut self, stream: Id) -> Point {
        self.join_legacy(stream);
        self.order.tail(stream)
    }

    /// Runs `work` now, or keeps it for replay if the stream is capturing.
    pub fn submit(
        &mut self,
        handle: Id,
        work: impl Fn(&mut Sim, Op) -> Status + Send + Sync + 'static,
    ) -> Status {
        let stream = self.stream(handle)?;
        let Some(capture) = self.captures.get_mut(&stream) else {
            let op = self.begin(stream);
            return work(self, op);
        };
        capture.nodes.as_mut().ok_or(STREAM_CAPTURE_INVALIDATED)?.push(Arc::new(work));
        Ok(())
    }

    /// The host learns that everything up to `point` has finished.
    pub fn observe(&mut self, point: &Point) {
        self.order.observe(point);
        self.settle_transfers();
    }

    pub fn synchronise(&mut self, until: Point) -> Status {
        if self.awaits_other_ranks(&until) {
            self.violation("this wait would never end if another rank had died");
        }
        self.wait = Some(Wait { until, synchronises: true });
        Ok(())
    }

    pub fn query(&mut self, point: &Point) -> Status {
        let is_held = self.host_functions.iter().any(|&op| point.covers(op));
        if point.at > Instant::now() || is_held || self.awaits_other_ranks(point) {
            return Err(NOT_READY);
        }
        self.observe(point);
        Ok(())
    }

    fn tail_for_host(&mut self, handle: Id) -> Status<Point> {
        let stream = self.stream(handle)?;
        self.invalidate_captures(|id, _| id == stream)?;
        Ok(self.tail(stream))
    }
}

entries!(
    #[needs(Context)]
    fn cuCtxGetStreamPriorityRange(_sim: &mut Sim, least: Ptr<i32>, greatest: Ptr<i32>) -> Status {
        least.set_optional(0);
        greatest.set_optional(GREATEST_PRIORITY);
        Ok(())
    }

    #[needs(Context)]
    fn cuStreamCreateWithPriority(
        sim: &mut Sim,
        out: Ptr<Id>,
        flags: u32,
        priority: i32,
    ) -> Status {
        require(flags <= 1)?;
        let (id, context) = (sim.create(Kind::Stream)?, sim.current()?.id);
        let priority = priority.clamp(GREATEST_PRIORITY, 0);
        sim.streams.insert(id, Stream { context, priority, blocking: flags == 0 });
        sim.order.open(id, context);
        out.set(id)
    }

    #[needs(Context)]
    fn cuStreamDestroy_v2(sim: &mut Sim, stream: Id) -> Status {
        sim.own(Kind::Stream, stream)?;
        if sim.captures.remove(&stream).is_some() {
            sim.violation("the stream is still capturing");
        }
        sim.objects.remove(&stream);
        sim.streams.remove(&stream);
        sim.order.close(stream);
        Ok(())
    }

    #[needs(Context)]
    fn cuStreamSynchronize(sim: &mut Sim, stream: Id) -> Status {
        let tail = sim.tail_for_host(stream)?;
        sim.synchronise(tail)
    }

    #[needs(Context)]
    fn cuStreamQuery(sim: &mut Sim, stream: Id) -> Status {
        let tail = sim.tail_for_host(stream)?;
        sim.query(&tail)
    }

    #[needs(Context)]
    fn cuStreamGetPriority(sim: &mut Sim, stream: Id, out: Ptr<i32>) -> Status {
        let stream = sim.any_stream(stream)?;
        out.set(sim.streams[&stream].priority)
    }

    #[needs(Init)]
    fn cuStreamGetCtx(sim: &mut Sim, stream: Id, out: Ptr<Id>) -> Status {
        let stream = sim.any_stream(stream)?;
        let owner = sim.contexts.iter().find(|(_, c)| c.id == sim.streams[&stream].context);
        out.set(*owner.ok_or(INVALID_CONTEXT)?.0)
    }
);
