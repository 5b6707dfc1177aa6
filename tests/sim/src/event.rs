//! Events: saved points in a stream's order.

use std::time::Instant;

use crate::order::Point;
use crate::ptr::Ptr;
use crate::state::{Id, Kind, Sim, checked};
use crate::status::{INVALID_HANDLE, NOT_READY, Status, require};

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

pub struct Event {
    pub timed: bool,
    pub is_shareable: bool,
    pub recorded: Option<Point>,
}

impl Sim {
    fn recorded(&mut self, event: Id) -> Status<Option<Point>> {
        self.live(Kind::Event, event)?;
        Ok(self.events[&event].recorded.clone())
    }

    fn event_time(&mut self, event: Id) -> Status<Instant> {
        let point = self.recorded(event)?.filter(|_| self.events[&event].timed);
        Some(point.ok_or(INVALID_HANDLE)?.at).filter(|&at| at <= Instant::now()).ok_or(NOT_READY)
    }
}

entries!(
    #[needs(Context)]
    fn cuEventCreate(sim: &mut Sim, out: Ptr<Id>, flags: u32) -> Status {
        let (timed, is_shareable) = (flags & DISABLE_TIMING == 0, flags & INTERPROCESS != 0);
        require(flags < 8 && !(timed && is_shareable))?;
        let id = sim.create(Kind::Event)?;
        sim.events.insert(id, Event { timed, is_shareable, recorded: None });
        out.set(id)
    }

    #[needs(Context)]
    fn cuEventDestroy_v2(sim: &mut Sim, event: Id) -> Status {
        sim.own(Kind::Event, event)?;
        sim.objects.remove(&event);
        sim.events.remove(&event);
        sim.exports.remove(&event);
        Ok(())
    }

    #[needs(Context)]
    fn cuEventRecord(sim: &mut Sim, event: Id, stream: Id) -> Status {
        sim.own(Kind::Event, event)?;
        let stream = sim.uncaptured_stream(stream)?;
        checked(&mut sim.events, event).recorded = Some(sim.tail(stream));
        Ok(())
    }

    #[needs(Context)]
    fn cuStreamWaitEvent(sim: &mut Sim, stream: Id, event: Id, _flags: u32) -> Status {
        let stream = sim.uncaptured_stream(stream)?;
        if let Some(point) = sim.recorded(event)? {
            sim.order.wait(stream, &point);
        }
        Ok(())
    }

    #[needs(Context)]
    fn cuEventQuery(sim: &mut Sim, event: Id) -> Status {
        sim.check_capture_mode()?;
        sim.recorded(event)?.map_or(Ok(()), |point| sim.query(&point))
    }

    #[needs(Context)]
    fn cuEventSynchronize(sim: &mut Sim, event: Id) -> Status {
        sim.check_capture_mode()?;
        sim.recorded(event)?.map_or(Ok(()), |point| sim.synchronise(point))
    }

    #[needs(Context)]
    fn cuEventElapsedTime(sim: &mut Sim, out: Ptr<f32>, start: Id, end: Id) -> Status {
        let (start, end) = (sim.event_time(start)?, sim.event_time(end)?);
        // One of the two differences saturates to zero.
        out.set(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
    }
);
