//! Contexts, and each thread's stack of them.

use std::cell::Cell;

use crate::device;
use crate::ptr::Ptr;
use crate::state::{Id, Sim, checked};
use crate::status::{INVALID_CONTEXT, INVALID_VALUE, Status};
use crate::stream::Stream;

/// Left current by cuFFT. It can be popped, but not used.
const STRAY: Id = 0xBAD0;
const MAX_DEPTH: usize = 256;

#[derive(Clone, Copy)]
pub struct Context {
    /// Never reused, unlike a primary context's handle. It also names the legacy stream.
    pub id: Id,
    pub device: i32,
    retains: u32,
}

// No destructors, as calls arrive from other thread-local destructors and from exit handlers.
thread_local! {
    static STACK: [Cell<Id>; MAX_DEPTH] = const { [const { Cell::new(0) }; MAX_DEPTH] };
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

fn top() -> Option<Id> {
    DEPTH.get().checked_sub(1).map(|index| STACK.with(|stack| stack[index].get()))
}

fn pop() -> Option<Id> {
    top().inspect(|_| DEPTH.set(DEPTH.get() - 1))
}

fn push(handle: Id) {
    STACK.with(|stack| stack[DEPTH.get()].set(handle));
    DEPTH.set(DEPTH.get() + 1);
}

fn primary_handle(device: i32) -> Id {
    0x1000 + 16 * device as Id
}

impl Sim {
    pub fn context(&mut self, handle: Id) -> Status<Context> {
        self.contexts.get(&handle).copied().ok_or_else(|| {
            let text = match handle {
                0 => "no context is current".into(),
                STRAY => "the context is the one that cuFFT left current".into(),
                _ => format!("context {handle:#x} was destroyed or never existed"),
            };
            self.refuse(INVALID_CONTEXT, text)
        })
    }

    pub fn current(&mut self) -> Status<Context> {
        self.context(top().unwrap_or(0))
    }

    /// Runs `work` in the current context, or if there is none, in that of a stream that was created.
    pub fn in_context_of(&mut self, stream: Id, work: impl FnOnce(&mut Sim) -> Status) -> Status {
        self.fault.map_or(Ok(()), Err)?;
        let owner = self.streams.get(&stream).map(|stream| stream.context);
        match self.contexts.iter().find(|(_, context)| Some(context.id) == owner) {
            Some((&handle, _)) if top().is_none() => {
                push(handle);
                let result = work(self);
                pop();
                result
            }
            _ => self.current().and_then(|_| work(self)),
        }
    }

    /// Replaces the current context with another, as cuFFT can.
    pub fn misplace_context(&mut self) {
        let old = pop();
        let device = old.and_then(|old| self.contexts.get(&old)).map_or(0, |c| c.device);
        let primary = primary_handle(device);
        let usable = old != Some(primary) && self.contexts.contains_key(&primary);
        push(if usable { primary } else { STRAY });
    }

    fn check_stack_room(&mut self) -> Status {
        if DEPTH.get() < MAX_DEPTH {
            return Ok(());
        }
        Err(self.refuse(INVALID_VALUE, "the context stack keeps growing"))
    }

    fn create_context(&mut self, handle: Id, device: i32) {
        let id = self.new_id();
        self.contexts.insert(handle, Context { id, device, retains: 0 });
        self.streams.insert(id, Stream { context: id, priority: 0, blocking: false });
        self.order.open(id, id);
    }

    fn destroy_context(&mut self, handle: Id) {
        let Some(Context { id, .. }) = self.contexts.remove(&handle) else { return };
        let owned: Vec<_> = self.describe_objects(Some(id)).collect();
        if !owned.is_empty() {
            self.violation(format!("context {id} destroyed with live {}", owned.join(", ")));
        }
        let per_thread = self.per_thread_streams.range((id, 0)..(id + 1, 0)).map(|(_, &it)| it);
        for stream in per_thread.chain([id]) {
            self.streams.remove(&stream);
            self.order.close(stream);
        }
        self.order.close_context(id);
    }
}

entries!(
    #[needs(Init)]
    fn cuDevicePrimaryCtxRetain(sim: &mut Sim, out: Ptr<Id>, device: i32) -> Status {
        device::check(device)?;
        let handle = primary_handle(device);
        out.set(handle)?;
        if !sim.contexts.contains_key(&handle) {
            sim.create_context(handle, device);
        }
        checked(&mut sim.contexts, handle).retains += 1;
        Ok(())
    }

    #[needs(Init)]
    fn cuDevicePrimaryCtxRelease_v2(sim: &mut Sim, device: i32) -> Status {
        device::check(device)?;
        let handle = primary_handle(device);
        match sim.context(handle)?.retains {
            1 => sim.destroy_context(handle),
            _ => checked(&mut sim.contexts, handle).retains -= 1,
        }
        Ok(())
    }

    #[needs(Init)]
    fn cuCtxCreate_v2(sim: &mut Sim, out: Ptr<Id>, _flags: u32, device: i32) -> Status {
        sim.fault.map_or(Ok(()), Err)?;
        device::check(device)?;
        sim.check_stack_room()?;
        let handle = sim.new_id();
        out.set(handle)?;
        sim.create_context(handle, device);
        push(handle);
        Ok(())
    }

    #[needs(Init)]
    fn cuCtxDestroy_v2(sim: &mut Sim, handle: Id) -> Status {
        if sim.context(handle)?.retains > 0 {
            return Err(sim.refuse(INVALID_CONTEXT, "a primary context is released, not destroyed"));
        }
        sim.destroy_context(handle);
        if top() == Some(handle) {
            pop();
        }
        Ok(())
    }

    #[needs(Init)]
    fn cuCtxGetCurrent(_sim: &mut Sim, out: Ptr<Id>) -> Status {
        out.set(top().unwrap_or(0))
    }

    #[needs(Init)]
    fn cuCtxSetCurrent(sim: &mut Sim, handle: Id) -> Status {
        if handle != 0 {
            sim.context(handle)?;
        }
        pop();
        if handle != 0 {
            push(handle);
        }
        Ok(())
    }

    #[needs(Init)]
    fn cuCtxPushCurrent_v2(sim: &mut Sim, handle: Id) -> Status {
        sim.context(handle)?;
        sim.check_stack_room()?;
        push(handle);
        Ok(())
    }

    #[needs(Init)]
    fn cuCtxPopCurrent_v2(_sim: &mut Sim, out: Ptr<Id>) -> Status {
        out.set_optional(pop().ok_or(INVALID_CONTEXT)?);
        Ok(())
    }

    #[needs(Init)]
    fn cuCtxGetId(sim: &mut Sim, handle: Id, out: Ptr<u64>) -> Status {
        out.set(if handle == 0 { sim.current()? } else { sim.context(handle)? }.id)
    }

    #[needs(Context)]
    fn cuCtxGetDevice(sim: &mut Sim, out: Ptr<i32>) -> Status {
        out.set(sim.current()?.device)
    }

    #[needs(Context)]
    fn cuCtxSynchronize(sim: &mut Sim) -> Status {
        sim.invalidate_context_captures()?;
        let context = sim.current()?.id;
        sim.synchronise(sim.order.context_tail(context))
    }
);
