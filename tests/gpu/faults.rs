//! Calls that fail, forks, and the end of the process.

use crate::support::executor::block_on;
use crate::support::*;
use cuguard::fft::{FftPlan, PlanCache, Real};
use cuguard::*;
use std::cell::RefCell;
use std::sync::Mutex;

tests! {
    each_call_of_a_workflow_can_fail [Simulator, NoLeakCheck],
    each_call_of_a_staged_transfer_can_fail [Simulator, NoLeakCheck],
    each_call_of_a_service_can_fail [Simulator, NoLeakCheck],
    each_call_on_each_kind_of_memory_can_fail [Simulator, Hopper, NoLeakCheck],
    a_failed_call_leaves_its_handles_usable [Simulator],
    a_forked_child_gets_an_error_and_exits_cleanly [NoSanitizer],
    handles_in_statics_and_thread_locals_survive_exit [NoLeakCheck],
    forgetting_handles_only_leaks [NoLeakCheck],
}

fn workflow() -> Result<()> {
    let rig = Rig::created()?;
    let (a, b, adopted) =
        (rig.context.new_stream()?, rig.context.pooled_stream()?, rig.context.default_stream());
    let (mut words, mut pinned) = (a.upload(&[1u32; 32])?, rig.context.pinned_zeros(32)?);
    let mut back = words.split_off(16)?;
    rig.mix(&b, &mut back, Some(words.as_slice()), 1)?;
    a.with_pointers(&mut back, drop)?;
    adopted.download_pinned(&back, &mut pinned, 0)?;
    let plan = FftPlan::<Real<f32>>::builder(&[32]).build(&rig.context)?;
    let (mut signal, mut spectrum) = (a.zeros(32)?, b.zeros(17)?);
    let graph = rig.context.record(|stream| {
        stream.upload_into(&[1.0; 32], &mut signal)?;
        plan.forward(stream, &signal, &mut spectrum)
    })?;
    graph.replay(&a)?;
    plan.inverse_preserving(&b, &spectrum, &mut signal)?;
    let elsewhere = Context::primary(1)?.new_stream()?;
    let mut copy = elsewhere.zeros(32)?;
    elsewhere.copy_peer(&signal, &mut copy)?;
    assert_eq!((elsewhere.download(&copy)?, pinned.as_slice()?[0]), (vec![1.0; 32], 5));
    Ok(())
}

/// Returns how many calls `work` makes.
fn fail_each_call(work: impl Fn() -> Result<()>) -> Result<u64> {
    let (simulator, foreign) = (simulator().unwrap(), Context::create(0)?);
    driver::push(&foreign);
    for nth in 0.. {
        simulator.fail_call(nth);
        let result = work();
        let Some(failed) = simulator.take_injected() else {
            driver::pop();
            return result.map(|()| nth);
        };
        assert!(
            !logs::take().is_empty() || result.is_err(),
            "the failure of call {nth}, {failed}, went unreported"
        );
        assert_eq!(driver::current(), foreign.as_raw(), "after call {nth}, {failed}");
        // What could not be released is leaked, and then goes with its context.
        let violations: Vec<_> = simulator
            .take_violations()
            .into_iter()
            .filter(|line| !line.contains("destroyed with live"))
            .collect();
        assert_eq!(violations, [""; 0], "after call {nth}, {failed}");
    }
    unreachable!()
}

fn each_call_of_a_workflow_can_fail() -> Outcome {
    assert!(fail_each_call(workflow)? > 500);
    Ok(())
}

fn each_call_of_a_service_can_fail() -> Outcome {
    let calls = fail_each_call(|| {
        let context = Context::create(0)?;
        let (stream, own) = (context.new_stream()?, context.per_thread_stream());
        let (input, mut output) = (context.pinned_from(&[1u32; 8])?, context.pin(vec![0; 8])?);
        let (mut data, large) = (own.enqueue_upload(&[2; 8])?, stream.enqueue_upload(&[3; 5000])?);
        let recorder = context.begin_recording()?;
        recorder.stream().upload_pinned_pitched(
            &input,
            0,
            &mut data,
            Pitched::new([2, 2], 2, 4),
        )?;
        recorder.stream().download_pinned(&data, &mut output, 0)?;
        recorder.finish()?.replay_with(&stream, (&input, &mut output))?;
        // A function that is still pending would make the number of calls vary.
        let ran = own.run_on_host_with(&mut output, |values| values.reverse());
        own.synchronize().inspect_err(|_| drop(own.synchronize())).and(ran)?;
        stream.download_pitched(
            &large,
            &mut output.as_mut_slice()?[..1],
            Pitched::new([1; 2], 1, 1),
        )?;
        assert_eq!(block_on(stream.download_async(&stream.duplicate(&data)?))?[..3], [1, 1, 2]);
        assert_eq!(output.into_vec()?[..3], [3, 2, 1]);
        Ok(())
    })?;
    assert!(calls > 300, "{calls}");
    Ok(())
}

fn each_call_on_each_kind_of_memory_can_fail() -> Outcome {
    let calls = fail_each_call(|| {
        let context = Context::create(0)?;
        let (a, b) = (context.new_stream()?, context.new_stream()?);
        let (mut managed, mut growable) =
            (context.managed_from(&[1u32; 8])?, context.growable(1 << 20)?);
        managed.advise(.., Advice::ReadMostly(true))?;
        a.prefetch(&managed, .., Residence::Device)?;
        a.resize(&mut growable, 8)?;
        b.copy(&managed, &mut growable)?;
        // A failure to grow leaves the buffer usable.
        let grown = a.resize(&mut growable, 20_000).inspect_err(|_| assert_eq!(growable.len(), 8));
        a.resize(&mut growable, 20_001).and(grown)?;
        // SAFETY: no other process gets the handle.
        let (mut shared, _) = unsafe { b.zeros_for_ipc(8) }?;
        b.copy(growable.slice(4..12)?, &mut shared)?;
        b.record_event_for_ipc()?;
        let _texture = Texture::builder(&[8]).build(&context, &shared)?;
        let _map = TensorMap::builder(&[8], &[4]).build_mut(&context, &mut shared)?;
        a.copy(&shared, &mut managed)?;
        assert_eq!(managed.as_host_slice()?, [1, 1, 1, 1, 0, 0, 0, 0]);
        Ok(())
    })?;
    assert!(calls > 300, "{calls}");
    Ok(())
}

fn each_call_of_a_staged_transfer_can_fail() -> Outcome {
    let (stream, values) = (Context::primary(0)?.new_stream()?, vec![7u8; 16 << 20]);
    stream.context().set_transfer_threads(2)?;
    let data = RefCell::new(stream.zeros(values.len())?);
    let round_trip = || {
        stream.upload_into(&values, &mut *data.borrow_mut())?;
        stream.download(&*data.borrow()).map(|back| assert!(back == values))
    };
    round_trip()?;
    assert!(fail_each_call(round_trip)? > 50);
    Ok(())
}

fn a_failed_call_leaves_its_handles_usable() -> Outcome {
    let rig = Rig::primary()?;
    let [a, b] = rig.streams();
    for call in ["cuEventRecord", "cuStreamWaitEvent", "cuLaunchKernelEx"] {
        let mut data = a.zeros::<u32>(1)?;
        simulator().unwrap().fail_next(call, 999);
        refused(
            rig.mix(&b, &mut data, None, 1),
            ErrorKind::Other,
            &["`mix`", call, "CUDA_ERROR_UNKNOWN (999)", "device 0"],
        );
        rig.mix(&b, &mut data, None, 2)?;
        assert_eq!(a.download(&data)?, [2]);
    }
    Ok(())
}

fn a_forked_child_gets_an_error_and_exits_cleanly() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], plans) = (rig.streams(), PlanCache::new(4, 1 << 20));
    let description = FftPlan::<Complex<f32>>::builder(&[8]);
    let (plan, mut data, pinned) = (
        plans.get(&rig.context, &description)?,
        stream.zeros(8)?,
        rig.context.pinned_zeros::<u8>(1)?,
    );
    // SAFETY: the child calls only the crate and the allocator before it exits.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let calls = simulator().map(|simulator| simulator.call_count(""));
        for result in [
            Context::primary(0).map(drop),
            stream.synchronize(),
            plan.forward_in_place(&stream, &mut data),
            plans.get(&rig.context, &description).map(drop),
            rig.module.function("mix").map(drop),
            pinned.as_slice().map(drop),
            block_on(stream.synchronize_async()),
            rig.context.managed_zeros::<u8>(1).map(drop),
        ] {
            refused(result, ErrorKind::Forked, &["fork"]);
        }
        drop((plan, data, pinned, plans, stream, rig));
        assert_eq!(
            (simulator().map(|simulator| simulator.call_count("")), logs::take()),
            (calls, vec![])
        );
        // SAFETY: exiting has no preconditions.
        unsafe { libc::_exit(0) };
    }
    let mut status = -1;
    // SAFETY: the output is a local.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0);
    plan.forward_in_place(&stream, &mut data)?;
    assert_eq!(stream.download(&data)?, [Complex::ZERO; 8]);
    Ok(())
}

/// One of each handle, with work still in flight.
fn busy_handles() -> Result<Box<dyn Send>> {
    let rig = Rig::primary()?;
    let ([stream], plan) =
        (rig.streams(), FftPlan::<Complex<f32>>::builder(&[131]).build(&rig.context)?);
    let (mut data, mut pinned) = (stream.zeros(131)?, rig.context.pinned_zeros(131)?);
    let graph = rig.context.record(|stream| plan.forward_in_place(stream, &mut data))?;
    rig.hold(&stream)?;
    graph.replay(&stream)?;
    stream.download_pinned(&data, &mut pinned, 0)?;
    Ok(Box::new((stream.record_event()?, rig, stream, plan, data, pinned, graph)))
}

/// The harness fails a test that crashes or logs after its end.
fn handles_in_statics_and_thread_locals_survive_exit() -> Outcome {
    static KEPT: Mutex<Vec<Box<dyn Send>>> = Mutex::new(Vec::new());
    thread_local!(static LOCAL: RefCell<Option<Box<dyn Send>>> = const { RefCell::new(None) });
    extern "C" fn drop_one() {
        KEPT.lock().unwrap().pop();
    }
    // Registered before CUDA's own handlers, so it runs after them.
    // SAFETY: the handler is a plain function.
    assert_eq!(unsafe { libc::atexit(drop_one) }, 0);
    KEPT.lock().unwrap().extend([busy_handles()?, busy_handles()?]);
    LOCAL.set(Some(busy_handles()?));
    on_threads(2, |_| {
        let _turn = one_at_a_time_if_sanitized();
        Ok(busy_handles().map(|handles| LOCAL.set(Some(handles)))?)
    })
}

fn forgetting_handles_only_leaks() -> Outcome {
    std::mem::forget(busy_handles()?);
    let stream = Context::primary(0)?.new_stream()?;
    let mut data = stream.upload(&[1u8, 2])?;
    let mut args = Args::new();
    args.push(&mut data);
    std::mem::forget(args);
    assert_eq!(stream.download(&data)?, [1, 2]);
    Ok(())
}
