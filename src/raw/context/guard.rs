//! The one context guard: push, call, pop, then check and repair.
//!
//! [`Current`] is the only way to the calls that need a context, so none can be made outside it.
//!
//! The push and the pop are 4% of a launch when eight threads contend for the driver. So the common
//! submission [puts the push off](enter_on_demand) until a call needs it. A launch and a small upload
//! then skip it if the caller has the context current. They never run with none: CUDA promises that
//! only for a `CUkernel`, and asks for the stream's context in a copy of pool memory. A pool's
//! allocation and free may, since `cuda.h` has them need a context only on a default stream.

use super::cleanup::log_cleanup;
use super::fault;
use crate::error::{Error, Result};
use crate::sys::bindings::*;
use crate::sys::{ContextCalls, Cufft, CufftTables, Driver, OptionalCalls, fork};
use std::cell::Cell;
use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr::null_mut;

/// How many contexts a callee may leave pushed before we stop looking for the caller's.
const DEEPEST_REPAIR: usize = 64;

/// Who is called inside a guard.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Callee {
    /// Only the driver's enqueuing calls, which leave the stack alone, so nothing needs checking.
    Driver,
    /// Anything else: cuFFT, or the user's code.
    Anyone,
}

/// Proof that a context is current on this thread, or will be for each call that is made through it.
pub(crate) struct Current {
    driver: &'static Driver,
    context: CUcontext,
    device: c_int,
    is_pushed: Cell<bool>,
    /// The context to find again at the end, if the callee may disturb the stack.
    before: Option<CUcontext>,
    this_thread: PhantomData<*const ()>,
}

/// Makes a driver call under a [`Current`] and checks its status. One that the driver may lack is
/// named with its table, as in `current.managed.cuMemAllocManaged`.
macro_rules! cu {
    ($current:ident.$symbol:ident($($argument:expr),* $(,)?)) => {
        match $current.calls() {
            Ok(calls) => $current.check(stringify!($symbol), (calls.$symbol)($($argument),*)),
            Err(error) => Err(error),
        }
    };
    ($current:ident.$table:ident.$symbol:ident($($argument:expr),* $(,)?)) => {
        match $current.optional_calls(|tables| &tables.$table) {
            Ok(calls) => $current.check(stringify!($symbol), (calls.$symbol)($($argument),*)),
            Err(error) => Err(error),
        }
    };
}

/// Makes a driver call that needs no context and checks its status.
macro_rules! global {
    ($driver:ident.$symbol:ident($($argument:expr),* $(,)?)) => {
        $driver
            .check(stringify!($symbol), ($driver.calls.$symbol)($($argument),*))
            .map_err($crate::raw::fault::explain)
    };
}

pub(crate) use {cu, global};

impl Current {
    #[inline]
    fn new(
        driver: &'static Driver,
        context: CUcontext,
        device: c_int,
        callee: Callee,
    ) -> Result<Self> {
        fork::check()?;
        let before = (callee == Callee::Anyone).then(|| current(driver)).transpose()?;
        Ok(Self {
            driver,
            context,
            device,
            is_pushed: false.into(),
            before,
            this_thread: PhantomData,
        })
    }

    pub fn device(&self) -> c_int {
        self.device
    }

    #[inline]
    fn push(&self) -> Result<()> {
        if !self.is_pushed.get() {
            let driver = self.driver;
            // SAFETY: the context is valid while `self` is, and the guard pops it.
            unsafe { global!(driver.cuCtxPushCurrent_v2(self.context)) }?;
            self.is_pushed.set(true);
        }
        Ok(())
    }

    #[inline]
    pub fn calls(&self) -> Result<&ContextCalls> {
        // SAFETY: the context is pushed, and stays so while `self` lives.
        self.push().map(|()| unsafe { self.driver.in_context() })
    }

    pub fn optional_calls<T>(&self, table: fn(&OptionalCalls) -> &Result<T>) -> Result<&T> {
        self.push()?;
        // SAFETY: as above.
        table(unsafe { self.driver.optional() }).as_ref().map_err(Clone::clone)
    }

    /// Makes the call `name` with no push, if the caller has this context current already.
    #[inline(always)]
    pub fn call_in_place(
        &self,
        name: &str,
        call: impl FnOnce(&ContextCalls) -> CUresult,
    ) -> Result<()> {
        self.call_unpushed(name, false, call)
    }

    /// Like [`Self::call_in_place`], but also if no context is current, for a pool's allocation or free.
    /// On a default stream, which would refuse that, the check for a capture has pushed already.
    #[inline(always)]
    pub fn call_pool(
        &self,
        name: &str,
        call: impl FnOnce(&ContextCalls) -> CUresult,
    ) -> Result<()> {
        self.call_unpushed(name, true, call)
    }

    #[inline(always)]
    fn call_unpushed(
        &self,
        name: &str,
        runs_with_none: bool,
        call: impl FnOnce(&ContextCalls) -> CUresult,
    ) -> Result<()> {
        if !self.is_pushed.get() {
            let now = current(self.driver)?;
            if now != self.context && !(runs_with_none && now.is_null()) {
                self.push()?;
            }
        }
        // SAFETY: the context is current, or none is and the call takes it from its stream.
        self.check(name, call(unsafe { self.driver.in_context() }))
    }

    #[inline]
    pub fn cufft_calls<'a>(&'a self, cufft: &'a Cufft) -> &'a CufftTables {
        assert!(self.is_pushed.get(), "a library is called only under `Callee::Anyone`");
        // SAFETY: the context is pushed, and stays so while `self` lives.
        unsafe { cufft.in_context() }
    }

    #[inline]
    pub fn check(&self, call: &str, status: CUresult) -> Result<()> {
        if status == CUDA_SUCCESS {
            return Ok(());
        }
        Err(fault::explain(self.driver.failure(call, status, Some(self.device))))
    }

    /// The status of a query, where "not ready" is an answer.
    pub fn check_done(&self, call: &str, status: CUresult) -> Result<bool> {
        if status == CUDA_ERROR_NOT_READY {
            Ok(false)
        } else {
            self.check(call, status).map(|()| true)
        }
    }

    #[inline]
    pub fn check_cufft(&self, call: &str, status: cufftResult) -> Result<()> {
        if status == CUFFT_SUCCESS {
            return Ok(());
        }
        Err(self.cufft_failure(call, status))
    }

    #[cold]
    fn cufft_failure(&self, call: &str, status: cufftResult) -> Error {
        // cuFFT reports a faulted device as a failure of its own; the driver says what it is.
        // SAFETY: the context is valid while `self` is. cuFFT may have left another one current.
        let _ = unsafe {
            enter(self.driver, self.context, self.device, Callee::Driver, Self::memory_info)
        };
        fault::explain(Cufft::failure(call, status, self.device))
    }

    /// Free and total bytes.
    pub fn memory_info(&self) -> Result<(usize, usize)> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: both outputs are locals.
        unsafe { cu!(self.cuMemGetInfo_v2(&mut free, &mut total)) }?;
        Ok((free, total))
    }
}

/// Runs `work` with `context` current.
///
/// # Safety
/// `context` must stay valid throughout.
#[inline]
pub(in crate::raw) unsafe fn enter<R>(
    driver: &'static Driver,
    context: CUcontext,
    device: c_int,
    callee: Callee,
    work: impl FnOnce(&Current) -> Result<R>,
) -> Result<R> {
    let current = Current::new(driver, context, device, callee)?;
    current.push()?;
    work(&current)
}

/// Like [`enter`], but for [`Callee::Driver`] it pushes only when a call needs it. Until then `work`
/// must not use its `Current` inside another guard, or the pops would come in the wrong order.
///
/// # Safety
/// `context` must stay valid throughout.
#[inline(always)]
pub(in crate::raw) unsafe fn enter_on_demand<R>(
    driver: &'static Driver,
    context: CUcontext,
    device: c_int,
    callee: Callee,
    work: impl FnOnce(&Current) -> Result<R>,
) -> Result<R> {
    let current = Current::new(driver, context, device, callee)?;
    if callee == Callee::Anyone {
        current.push()?;
    }
    work(&current)
}

impl Drop for Current {
    #[inline(always)]
    fn drop(&mut self) {
        match self.before {
            _ if !self.is_pushed.get() => {}
            Some(before) => leave(self.driver, self.context, before),
            None => pop_unchecked(self.driver),
        }
    }
}

fn pop_unchecked(driver: &Driver) {
    log_cleanup("the current context", pop(driver).map(drop).inspect_err(|_| drop(pop(driver))));
}

/// Runs `work` with whatever context is current, and puts that back if `work` binds another.
pub(in crate::raw) fn preserving(work: impl FnOnce()) {
    let saved = crate::sys::driver().and_then(|driver| Ok((driver, current(driver)?)));
    scopeguard::defer! {
        log_cleanup("the current context", saved.and_then(|(driver, before)| {
            let now = current(driver)?;
            if now != before && !now.is_null() {
                pop(driver)?;
            }
            if current(driver)? != before && !before.is_null() {
                // SAFETY: this is the context that the caller had current.
                unsafe { global!(driver.cuCtxPushCurrent_v2(before)) }?;
            }
            Ok(())
        }));
    }
    work();
}

/// A pushed context and a relaxed capture mode. The fields drop in order.
pub(in crate::raw) struct Entered {
    _mode: CaptureMode<'static>,
    pub current: Current,
}

/// [`enter`] and then [`relaxed`], in a form that is compiled once and not for each caller.
///
/// # Safety
/// `context` must stay valid until the result is dropped, which must be before any earlier guard ends.
pub(in crate::raw) unsafe fn enter_relaxed(
    driver: &'static Driver,
    context: CUcontext,
    device: c_int,
) -> Result<Entered> {
    let current = Current::new(driver, context, device, Callee::Anyone)?;
    current.push()?;
    Ok(Entered { _mode: CaptureMode::relax(driver)?, current })
}

/// Runs `work` in relaxed capture mode, so that a capture which the application has open, on this
/// thread or globally, survives our frees, queries and waits.
#[inline]
pub(in crate::raw) fn relaxed<R>(driver: &Driver, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let _restore = CaptureMode::relax(driver)?;
    work()
}

/// The thread's earlier capture mode, which a drop puts back.
struct CaptureMode<'a>(&'a Driver, CUstreamCaptureMode);

impl<'a> CaptureMode<'a> {
    #[inline]
    fn relax(driver: &'a Driver) -> Result<Self> {
        let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the call swaps a thread-local setting with a local.
        unsafe { global!(driver.cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
        Ok(Self(driver, mode))
    }
}

impl Drop for CaptureMode<'_> {
    #[inline]
    fn drop(&mut self) {
        let Self(driver, mode) = self;
        // SAFETY: the call swaps a thread-local setting with a field.
        if let Err(error) = unsafe { global!(driver.cuThreadExchangeStreamCaptureMode(mode)) } {
            log::error!("cannot restore the thread's capture mode: {error}");
        }
    }
}

#[inline]
pub(in crate::raw) fn current(driver: &Driver) -> Result<CUcontext> {
    let mut context = null_mut();
    // SAFETY: the output is a local.
    unsafe { global!(driver.cuCtxGetCurrent(&mut context)) }?;
    Ok(context)
}

#[inline]
fn pop(driver: &Driver) -> Result<CUcontext> {
    let mut context = null_mut();
    // SAFETY: the output is a local.
    unsafe { global!(driver.cuCtxPopCurrent_v2(&mut context)) }?;
    Ok(context)
}

/// Pops `ours`, and makes sure that `before` is current again.
#[inline(never)]
pub(in crate::raw) fn leave(driver: &Driver, ours: CUcontext, before: CUcontext) {
    if fork::in_child() {
        return;
    }
    let (popped, now) = (pop(driver), current(driver));
    if !matches!((&popped, &now), (Ok(_), Ok(now)) if *now == before) {
        log_cleanup("the current context", repair(driver, ours, before, popped, now));
    }
}

#[cold]
fn repair(
    driver: &Driver,
    ours: CUcontext,
    before: CUcontext,
    popped: Result<CUcontext>,
    now: Result<CUcontext>,
) -> Result<()> {
    let mut failure = now.err();
    let mut now = current(driver)?;
    let popped = match popped {
        Ok(popped) => popped,
        // The callee emptied the stack, so there was nothing to pop.
        Err(_) if now.is_null() => null_mut(),
        Err(error) => {
            failure = Some(error);
            let popped = pop(driver)?;
            now = current(driver)?;
            popped
        }
    };
    // If the callee popped ours, we have just taken the caller's, and what lies below is theirs
    // too. Otherwise the callee left extra contexts above the caller's.
    if popped != before || now == ours {
        for _ in 0..DEEPEST_REPAIR {
            if now == before || now.is_null() {
                break;
            }
            pop(driver)?;
            now = current(driver)?;
        }
    }
    if now != before && !before.is_null() {
        // SAFETY: this is the context that the caller had current.
        unsafe { global!(driver.cuCtxPushCurrent_v2(before)) }?;
    }
    failure.map_or(Ok(()), Err)
}
