//! Futures, and closures that run in a stream's order.

use crate::support::executor::{self, block_on, park};
use crate::support::*;
use cuguard::fft::FftPlan;
use cuguard::*;
use std::pin::pin;
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::task::{Wake, Waker};
use std::time::Duration;

tests! {
    futures_finish_when_their_work_has,
    a_future_covers_only_the_work_before_it [NoSanitizer],
    the_latest_waker_is_woken_once [NoSanitizer],
    tokio_tasks_share_a_plan_and_get_their_own_results,
    cancelled_futures_leave_nothing_behind [NoSanitizer],
    forgotten_futures_only_leak [NoLeakCheck, NoSanitizer],
    a_pending_future_finishes_with_the_devices_fault [NoSanitizer],
    a_waker_that_panics_spoils_no_other_future [NoSanitizer],
    long_waits_cost_few_calls_and_none_afterwards [Simulator],
    futures_carry_their_refusals,
    host_functions_run_in_stream_order,
    a_host_function_that_panics_is_logged,
    a_host_function_cannot_call_cuda,
    a_host_function_can_drop_every_kind_of_handle,
    a_host_function_that_is_refused_is_dropped_unrun [Simulator],
}

const WATCHER: &str = "cuguard-watch";
const PATIENCE: Duration = Duration::from_secs(30);

fn await_watchers_end() {
    eventually("the watcher ended", || !has_thread(WATCHER));
}

fn futures_finish_when_their_work_has() -> Outcome {
    let rig = Rig::primary()?;
    let [a, b] = rig.streams();
    let mut data = a.zeros::<u32>(1000)?;
    rig.hold(&a)?;
    block_on(a.synchronize_async())?;
    assert!(a.is_done()?);

    rig.hold(&a)?;
    let event = a.record_event()?;
    let (first, second) = (event.synchronize_async(), event.synchronize_async());
    std::thread::scope(|scope| {
        scope.spawn(|| block_on(first).unwrap());
        block_on(second)
    })?;
    assert!(event.is_done()?);

    rig.hold_for(&a, LONG_HOLD)?;
    rig.mix(&a, &mut data, None, 7)?;
    let download = b.download_async(data.slice(1..)?);
    rig.mix(&a, &mut data, None, 1)?;
    drop(data);
    assert_busy(&a);
    assert_eq!(block_on(download)?, [7; 999]);
    assert_eq!(block_on(b.download_async(&b.zeros::<u8>(0)?))?, []);
    await_watchers_end();
    Ok(())
}

fn a_future_covers_only_the_work_before_it() -> Outcome {
    let rig = Rig::primary()?;
    let [stream] = rig.streams();
    rig.hold_for(&stream, 200_000)?;
    let early = stream.synchronize_async();
    rig.hold_for(&stream, 2 * LONG_HOLD)?;
    // The later one is watched first, and must not hide the earlier.
    let mut late = pin!(stream.synchronize_async());
    park(late.as_mut(), Waker::noop());
    block_on(early)?;
    assert_busy(&stream);
    block_on(late)?;
    await_watchers_end();
    Ok(())
}

fn the_latest_waker_is_woken_once() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], [(old, old_wakes), (new, wakes)]) =
        (rig.streams(), [(); 2].map(|()| executor::waker()));
    rig.hold_for(&stream, LONG_HOLD)?;
    let mut future = pin!(stream.synchronize_async());
    park(future.as_mut(), &old);
    park(future.as_mut(), &new);
    wakes.recv_timeout(PATIENCE)?;
    assert!(stream.is_done()?);
    await_watchers_end();
    assert!(old_wakes.try_recv().is_err() && wakes.try_recv().is_err());
    Ok(block_on(future)?)
}

fn tokio_tasks_share_a_plan_and_get_their_own_results() -> Outcome {
    let rig = Rig::primary()?;
    let plan = Arc::new(FftPlan::<Complex<f32>>::builder(&[16]).build(&rig.context)?);
    let serve = |task: u16| {
        let (rig, plan) = (rig.clone(), plan.clone());
        async move {
            let stream = rig.context.pooled_stream()?;
            for request in 0..effort(4u16, 100) {
                let value = Complex::from(f32::from(task * 100 + request));
                let mut data = stream.enqueue_upload(&[value; 16])?;
                rig.hold_for(&stream, u64::from(task * request) % 700)?;
                plan.forward_in_place(&stream, &mut data)?;
                assert_eq!(stream.download_async(&data).await?[..2], [16.0 * value, Complex::ZERO]);
            }
            Result::<()>::Ok(())
        }
    };
    // One request first, since the sanitizer cannot load code on two threads at once.
    block_on(serve(0))?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(3).build()?;
    for task in Vec::from_iter((0..64).map(|task| runtime.spawn(serve(task)))) {
        runtime.block_on(task)??;
    }
    await_watchers_end();
    Ok(())
}

fn cancelled_futures_leave_nothing_behind() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], (waker, wakes)) = (rig.streams(), executor::waker());
    let data = stream.upload(&[9u32; 64])?;
    rig.hold_for(&stream, 3 * LONG_HOLD)?;
    park(pin!(stream.download_async(&data)), &waker);
    park(pin!(stream.synchronize_async()), &waker);
    drop(stream.download_async(&data));
    // The copies are still to come, and must not land in the next buffers.
    let next = [rig.context.pinned_zeros::<u32>(64)?, rig.context.pinned_zeros(64)?];
    await_watchers_end();
    assert_busy(&stream);
    stream.synchronize()?;
    assert!(wakes.try_recv().is_err());
    assert!(next.iter().all(|buffer| buffer.as_slice().unwrap() == [0; 64]));
    Ok(())
}

fn forgotten_futures_only_leak() -> Outcome {
    let rig = Rig::created()?;
    let ([stream], (waker, wakes)) = (rig.streams(), executor::waker());
    let data = stream.upload(&[9u32; 64])?;
    rig.hold_for(&stream, LONG_HOLD)?;
    let mut download = Box::pin(stream.download_async(&data));
    park(download.as_mut(), &waker);
    std::mem::forget(download);
    drop((rig, stream, data));
    wakes.recv_timeout(PATIENCE)?;
    await_watchers_end();
    Ok(())
}

fn a_pending_future_finishes_with_the_devices_fault() -> Outcome {
    // Nothing can be released after a fault, and each drop says so.
    meet_a_fault().map(|()| drop(logs::take()))
}

fn meet_a_fault() -> Outcome {
    let rig = Rig::primary()?;
    let ([held, faulting], (waker, wakes)) = (rig.streams(), executor::waker());
    let (mut data, stray) = (faulting.zeros::<f32>(1)?, rig.module.function("write_far_away")?);
    let source = held.zeros::<u8>(1)?;
    rig.hold_for(&held, 20_000_000)?;
    let (mut idle, download) = (pin!(held.synchronize_async()), held.download_async(&source));
    park(idle.as_mut(), &waker);
    // SAFETY: not safe, on purpose: the address is unmapped, and the process ends with the test.
    unsafe { stray.launch(&faulting, ONE_THREAD, (&mut data,)) }?;
    wakes.recv_timeout(PATIENCE)?;
    refused(block_on(idle), ErrorKind::DeviceFault, &["`write_far_away`"]);
    refused(block_on(download), ErrorKind::DeviceFault, &["`write_far_away`"]);
    refused(block_on(held.synchronize_async()), ErrorKind::DeviceFault, &[]);
    await_watchers_end();
    Ok(())
}

fn a_waker_that_panics_spoils_no_other_future() -> Outcome {
    struct Panics;
    impl Wake for Panics {
        fn wake(self: Arc<Self>) {
            std::panic::resume_unwind(Box::new("on purpose"));
        }
    }
    let rig = Rig::primary()?;
    let [stream] = rig.streams();
    rig.hold_for(&stream, LONG_HOLD)?;
    let mut first = pin!(stream.synchronize_async());
    park(first.as_mut(), &Arc::new(Panics).into());
    rig.hold(&stream)?;
    block_on(stream.synchronize_async())?;
    await_watchers_end();
    assert!(matches!(&logs::take()[..], [line] if line.contains("on purpose")));
    Ok(())
}

fn long_waits_cost_few_calls_and_none_afterwards() -> Outcome {
    let (rig, simulator) = (Rig::primary()?, simulator().unwrap());
    let [stream] = rig.streams();
    block_on(stream.synchronize_async())?;
    assert!(!has_thread(WATCHER));
    rig.hold_for(&stream, 3 * LONG_HOLD)?;
    let mut futures = Vec::from_iter((0..100).map(|_| Box::pin(stream.synchronize_async())));
    futures.iter_mut().for_each(|future| park(future.as_mut(), Waker::noop()));
    let (start, before) = (std::time::Instant::now(), simulator.call_count("cuEventQuery"));
    stream.synchronize()?;
    // About one for each millisecond, and one for each future at the end.
    let queries = simulator.call_count("cuEventQuery") - before;
    assert!(u128::from(queries) < start.elapsed().as_millis() + 400, "{queries} queries");
    futures.into_iter().try_for_each(block_on)?;
    await_watchers_end();
    Ok(())
}

fn futures_carry_their_refusals() -> Outcome {
    let (ours, theirs) = (Context::primary(0)?.new_stream()?, Context::create(0)?.new_stream()?);
    let data = ours.upload(&[1u8])?;
    crossed(block_on(theirs.download_async(&data)), ours.context(), theirs.context());
    #[derive(Clone, Copy, Debug)]
    #[repr(C, align(512))]
    #[allow(dead_code, reason = "only its alignment counts")]
    struct Sector([u8; 512]);
    // SAFETY: it is only bytes, with no padding.
    unsafe impl bytemuck::Zeroable for Sector {}
    // SAFETY: as above.
    unsafe impl bytemuck::Pod for Sector {}
    let bytes = ours.zeros::<u8>(1024)?;
    let sectors = bytes.slice(bytes.as_raw() as usize % 512..)?.slice(..512)?.cast::<Sector>()?;
    invalid(block_on(ours.download_async(sectors)), &["256-byte alignment"]);
    ours.context().record(|stream| {
        refused(block_on(stream.synchronize_async()), ErrorKind::Capture, &["await"]);
        refused(block_on(stream.download_async(&data)), ErrorKind::Capture, &["download"]);
        refused(stream.run_on_host(|| ()), ErrorKind::Capture, &["host function"]);
        Ok(())
    })?;
    Ok(())
}

fn host_functions_run_in_stream_order() -> Outcome {
    let rig = Rig::primary()?;
    let ([a, b, c], (sender, order)) = (rig.streams(), channel());
    let (mut data, mut host) = (a.zeros::<u32>(8)?, rig.context.pinned_zeros(8)?);
    rig.hold_for(&a, LONG_HOLD)?;
    rig.mix(&a, &mut data, None, 5)?;
    a.download_pinned(&data, &mut host, 0)?;
    for number in 0..3 {
        let sender = sender.clone();
        a.run_on_host(move || sender.send(number).unwrap())?;
    }
    b.run_on_host_with(&mut host, |values| {
        std::thread::sleep(Duration::from_millis(30));
        values.iter_mut().for_each(|value| *value += 1);
    })?;
    assert_busy(&b);
    assert!(harness::wrapper().is_some() || order.try_recv().is_err());
    c.upload_pinned(&host, 0, &mut data)?;
    assert_eq!(c.download(&data)?, [6; 8]);
    a.synchronize()?;
    assert_eq!(Vec::from_iter(order.try_iter()), [0, 1, 2]);

    // Nothing but the function has used this one.
    let mut fresh = rig.context.pinned_zeros::<u8>(1)?;
    rig.hold(&b)?;
    b.run_on_host_with(&mut fresh, |values| values.fill(1))?;
    assert_eq!(fresh.as_slice()?, [1]);
    Ok(())
}

fn a_host_function_that_panics_is_logged() -> Outcome {
    struct PanicsAgain;
    impl Drop for PanicsAgain {
        fn drop(&mut self) {
            std::panic::resume_unwind(Box::new(()));
        }
    }
    let stream = Context::primary(0)?.new_stream()?;
    stream.run_on_host(|| std::panic::resume_unwind(Box::new("on purpose")))?;
    stream.run_on_host(|| std::panic::resume_unwind(Box::new(PanicsAgain)))?;
    assert_eq!(stream.download(&stream.upload(&[3u8])?)?, [3]);
    let lines = logs::take();
    assert!(lines.len() == 2 && lines[0] == "a host function panicked: on purpose", "{lines:?}");
    Ok(())
}

fn a_host_function_cannot_call_cuda() -> Outcome {
    let (stream, (sender, results)) = (Context::primary(0)?.new_stream()?, channel());
    let (inner, data, host) =
        (stream.clone(), stream.upload(&[1u8])?, stream.context().pinned_zeros::<u8>(1)?);
    stream.run_on_host(move || {
        let context = inner.context();
        context.release_finished();
        let tried = [
            inner.synchronize(),
            inner.zeros::<u8>(1).map(drop),
            inner.download(&data).map(drop),
            inner.run_on_host(|| ()),
            block_on(inner.synchronize_async()),
            host.as_slice().map(drop),
            context.per_thread_stream().synchronize(),
            context.synchronize(),
            context.trim(),
            context.record(|_| Ok(())).map(drop),
            Context::primary(0).map(drop),
            Device::count().map(drop),
        ];
        sender.send(tried).unwrap();
    })?;
    stream.synchronize()?;
    results.try_recv()?.into_iter().for_each(|result| invalid(result, &["inside a host function"]));
    await_releases();
    Ok(())
}

fn await_releases() {
    // A new thread takes a moment to name itself.
    std::thread::sleep(Duration::from_millis(50));
    eventually("the releases ended", || !has_thread("cuguard-release"));
}

/// The function has the last references to everything, down to a context, and work that uses them is
/// still to come behind it.
fn a_host_function_can_drop_every_kind_of_handle() -> Outcome {
    let (ours, owners) = (Rig::primary()?, Owners::default());
    let [stream] = ours.streams();
    for rig in [ours.clone(), Rig::created()?] {
        let ([other], context) = (rig.streams(), &rig.context);
        let plan = FftPlan::<Complex<f32>>::builder(&[131]).build(context)?;
        let (mut data, mut pinned) = (other.zeros(131)?, context.pin(vec![Complex::ZERO; 131])?);
        let graph = context.record(|stream| plan.forward_in_place(stream, &mut data))?;
        // SAFETY: the memory lives as long as its borrowing, and nothing uses it through that.
        let borrowed = unsafe {
            DeviceBuffer::<u8>::from_raw_borrowed(&other, data.as_raw(), 1, owners.clone())
        }?;
        let kinds = (
            context.managed_zeros::<u8>(1)?,
            context.growable::<u8>(1)?,
            context.pinned_zeros::<u8>(1)?,
        );
        ours.hold(&stream)?;
        graph.replay(&other)?;
        other.download_pinned(&data, &mut pinned, 0)?;
        let (event, future) = (other.record_event()?, other.synchronize_async());
        let handles = (borrowed, plan, data, pinned, graph, kinds, event, future, other, rig);
        stream.run_on_host(move || drop(handles))?;
        ours.hold(&stream)?;
        stream.synchronize()?;
        await_releases();
    }
    ours.context.synchronize()?;
    assert!(owners.all_dropped());
    Ok(())
}

fn a_host_function_that_is_refused_is_dropped_unrun() -> Outcome {
    let (stream, owners) = (Context::primary(0)?.new_stream()?, Owners::default());
    let held = owners.clone();
    simulator().unwrap().fail_next("cuLaunchHostFunc", 999);
    let result = stream.run_on_host(move || panic!("it ran, with {:p}", &held));
    refused(result, ErrorKind::Other, &["cuLaunchHostFunc"]);
    assert!(owners.all_dropped());
    Ok(stream.synchronize()?)
}
