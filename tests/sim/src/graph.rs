//! Stream capture and graphs. A graph is the list of closures that would have run.

use std::cell::Cell;
use std::sync::Arc;

use crate::order::{Op, Point};
use crate::ptr::Ptr;
use crate::state::{Id, Kind, Sim, checked};
use crate::status::{
    ILLEGAL_STATE, STREAM_CAPTURE_INVALIDATED, STREAM_CAPTURE_UNSUPPORTED,
    STREAM_CAPTURE_WRONG_THREAD, Status, require,
};

const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

type Node = Arc<dyn Fn(&mut Sim, Op) -> Status + Send + Sync>;

pub struct Capture {
    context: Id,
    thread: Id,
    mode: u32,
    /// `None` once invalidated.
    pub nodes: Option<Vec<Node>>,
}

/// A graph or a graph exec.
pub struct Graph {
    nodes: Arc<[Node]>,
    /// The driver runs the launches of one exec in order, whatever their streams.
    last_launch: Option<Point>,
}

thread_local! {
    static MODE: Cell<u32> = const { Cell::new(GLOBAL) };
}

impl Sim {
    /// Fails if any capture was chosen.
    pub fn invalidate_captures(&mut self, chosen: impl Fn(Id, &Capture) -> bool) -> Status {
        let mut result = Ok(());
        for (_, capture) in self.captures.iter_mut().filter(|(id, capture)| chosen(**id, capture)) {
            capture.nodes = None;
            result = Err(STREAM_CAPTURE_UNSUPPORTED);
        }
        result
    }

    pub fn invalidate_context_captures(&mut self) -> Status {
        let context = self.current()?.id;
        self.invalidate_captures(|_, capture| capture.context == context)
    }

    /// The driver's rule for calls that are unsafe while something is being captured.
    pub fn check_capture_mode(&mut self) -> Status {
        let (mode, thread) = (MODE.get(), self.this_thread());
        self.invalidate_captures(|_, capture| {
            let own = capture.thread == thread && capture.mode != RELAXED;
            mode != RELAXED && (own || (mode == GLOBAL && capture.mode == GLOBAL))
        })
    }

    /// Stricter than the driver: any capture at all calls for relaxed mode.
    pub fn check_blocking_release(&mut self) -> Status {
        if !self.captures.is_empty() && MODE.get() != RELAXED {
            self.violation("called during a capture by a thread that is not in relaxed mode");
        }
        self.check_capture_mode()
    }

    /// Resolves the stream for an operation that must not be captured.
    pub fn uncaptured_stream(&mut self, handle: Id) -> Status<Id> {
        let stream = self.stream(handle)?;
        match self.invalidate_captures(|id, _| id == stream) {
            Ok(()) => Ok(stream),
            Err(code) => Err(self.refuse(code, "the stream is capturing")),
        }
    }

    fn create_graph(&mut self, kind: Kind, nodes: Arc<[Node]>) -> Status<Id> {
        let id = self.create(kind)?;
        self.graphs.insert(id, Graph { nodes, last_launch: None });
        Ok(id)
    }
}

entries!(
    #[needs(Init)]
    fn cuThreadExchangeStreamCaptureMode(_sim: &mut Sim, mode: Ptr<u32>) -> Status {
        require(mode.get()? <= RELAXED)?;
        mode.set(MODE.replace(mode.get()?))
    }

    #[needs(Context)]
    fn cuStreamBeginCapture_v2(sim: &mut Sim, handle: Id, mode: u32) -> Status {
        require(mode <= RELAXED)?;
        let (stream, context) = (sim.stream(handle)?, sim.current()?.id);
        if stream == context {
            return Err(STREAM_CAPTURE_UNSUPPORTED);
        }
        if sim.captures.contains_key(&stream) {
            return Err(ILLEGAL_STATE);
        }
        let capture = Capture { context, thread: sim.this_thread(), mode, nodes: Some(Vec::new()) };
        sim.captures.insert(stream, capture);
        Ok(())
    }

    #[needs(Context)]
    fn cuStreamEndCapture(sim: &mut Sim, stream: Id, out: Ptr<Id>) -> Status {
        let stream = sim.stream(stream)?;
        out.set(0)?;
        let capture = sim.captures.remove(&stream).ok_or(ILLEGAL_STATE)?;
        if capture.mode != RELAXED && capture.thread != sim.this_thread() {
            return Err(STREAM_CAPTURE_WRONG_THREAD);
        }
        let nodes = capture.nodes.ok_or(STREAM_CAPTURE_INVALIDATED)?;
        out.set(sim.create_graph(Kind::Graph, nodes.into())?)
    }

    #[needs(Context)]
    fn cuStreamIsCapturing(sim: &mut Sim, stream: Id, out: Ptr<u32>) -> Status {
        let stream = sim.any_stream(stream)?;
        out.set(sim.captures.get(&stream).map_or(0, |c| if c.nodes.is_some() { 1 } else { 2 }))
    }

    #[needs(Context)]
    fn cuGraphInstantiateWithFlags(sim: &mut Sim, out: Ptr<Id>, graph: Id, _flags: u64) -> Status {
        sim.own(Kind::Graph, graph)?;
        out.set(sim.create_graph(Kind::GraphExec, sim.graphs[&graph].nodes.clone())?)
    }

    #[needs(Context)]
    fn cuGraphDestroy(sim: &mut Sim, graph: Id) -> Status {
        sim.own(Kind::Graph, graph)?;
        sim.objects.remove(&graph);
        sim.graphs.remove(&graph);
        Ok(())
    }

    #[needs(Context)]
    fn cuGraphExecDestroy(sim: &mut Sim, exec: Id) -> Status {
        sim.release(Kind::GraphExec, exec)?;
        sim.graphs.remove(&exec);
        Ok(())
    }

    #[needs(Context)]
    fn cuGraphLaunch(sim: &mut Sim, exec: Id, stream: Id) -> Status {
        sim.own(Kind::GraphExec, exec)?;
        let stream = sim.uncaptured_stream(stream)?;
        if let Some(previous) = &sim.graphs[&exec].last_launch {
            sim.order.wait(stream, previous);
        }
        let op = sim.begin(stream);
        sim.mark_used(Kind::GraphExec, exec, op)?;
        let result = sim.graphs[&exec].nodes.clone().iter().try_for_each(|node| node(sim, op));
        checked(&mut sim.graphs, exec).last_launch = Some(sim.order.tail(stream));
        result
    }
);
