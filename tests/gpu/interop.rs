//! Other libraries' contexts, streams, memory and captures.

use crate::support::driver::Handle;
use crate::support::*;
use cuguard::*;
use std::ptr::null_mut;

tests! {
    a_driver_function_can_be_looked_up,
    contexts_are_adopted_borrowed_or_owned,
    streams_are_adopted_borrowed_or_owned,
    default_streams_are_handled,
    an_owner_that_binds_its_context_does_not_disturb_the_callers,
    memory_is_adopted_and_released_after_its_last_use,
    a_stream_that_its_owner_is_capturing_is_handled,
    the_applications_capture_survives_our_releases [NoSanitizer],
}

fn a_driver_function_can_be_looked_up() -> Outcome {
    let (context, cuda, mut current) = (Context::primary(0)?, Version::new(12, 4), null_mut());
    // SAFETY: this is the function's type, and the output is a local.
    let status = unsafe {
        let get: unsafe extern "C" fn(*mut Handle) -> u32 =
            std::mem::transmute(driver_symbol("cuCtxGetCurrent", cuda)?);
        context.with_current(|| get(&mut current))?
    };
    assert_eq!((status, current), (0, context.as_raw()));
    refused(driver_symbol("cuNothing", cuda), ErrorKind::NotFound, &["`cuNothing`"]);
    refused(driver_symbol("cuInit", Version::new(99, 0)), ErrorKind::Unsupported, &["99.0"]);
    Ok(())
}

fn contexts_are_adopted_borrowed_or_owned() -> Outcome {
    let (device, owners, mut handle) =
        (Device::get(0)?, Owners::default(), null_mut::<std::ffi::c_void>());
    // SAFETY: the context is ours, and outlives its borrowing.
    unsafe {
        driver!(cuCtxCreate_v2(&raw mut handle, 0u32, device.as_raw()));
        driver::pop();
        let (first, second) = (
            Context::from_raw_borrowed(handle, ())?,
            Context::from_raw_borrowed(handle, owners.clone())?,
        );
        assert_eq!(first, second);
        let spare = Owners::default();
        drop(Context::from_raw_borrowed(handle, spare.clone())?);
        assert!(spare.all_dropped());
        let data = second.new_stream()?.upload(&[3u8])?;
        drop(second);
        assert!(!owners.all_dropped() && first.new_stream()?.download(&data)? == [3]);
        drop((first, data));
        assert!(owners.all_dropped());
        assert_eq!(Context::from_raw_owned(handle)?.device(), device);
        invalid(Context::from_raw_borrowed(null_mut(), ()), &["null"]);
    }
    Ok(())
}

fn streams_are_adopted_borrowed_or_owned() -> Outcome {
    let (rig, other, owners) = (Rig::primary()?, Context::create(0)?, Owners::default());
    let ([ours], handle) = (rig.streams(), driver::new_stream(&rig.context));
    // SAFETY: the stream is ours, and outlives its borrowing.
    unsafe {
        refused(
            Stream::from_raw_owned(&other, handle),
            ErrorKind::WrongContext,
            &[&format!("context {}", rig.context.id())],
        );
        let theirs = Stream::from_raw_borrowed(&rig.context, handle, owners.clone())?;
        let mut data = theirs.zeros::<u32>(8)?;
        rig.hold(&theirs)?;
        rig.mix(&theirs, &mut data, None, 4)?;
        assert_eq!(ours.download(&data)?, [4; 8]);
        drop((theirs, data, rig));
        ours.context().synchronize()?;
        assert!(owners.all_dropped());
        Stream::from_raw_owned(ours.context(), handle)?.synchronize()?;
    }
    Ok(())
}

/// As cudarc's handles do when they are dropped.
fn an_owner_that_binds_its_context_does_not_disturb_the_callers() -> Outcome {
    let (context, callers) = (Context::primary(0)?, Context::create(0)?);
    let (stream, handle) = (context.new_stream()?, context.as_raw().expose_provenance());
    // SAFETY: the context outlives each owner.
    let owner = || scopeguard::guard((), move |()| unsafe { driver!(cuCtxSetCurrent(handle)) });
    for expected in [null_mut(), callers.as_raw()] {
        // SAFETY: the handles outlive their borrowing, and the address is refused.
        unsafe {
            drop(Stream::from_raw_borrowed(&context, stream.as_raw(), owner())?);
            drop(Stream::from_raw_borrowed(&context, null_mut(), owner())?);
            drop(Context::from_raw_borrowed(context.as_raw(), owner())?);
            invalid(DeviceBuffer::<u32>::from_raw_borrowed(&stream, 1, 1, owner()), &["alignment"]);
        }
        assert_eq!(driver::current(), expected);
        driver::push(&callers);
    }
    assert_eq!(
        [driver::pop(), driver::pop(), driver::current()],
        [callers.as_raw(), callers.as_raw(), null_mut()]
    );
    Ok(())
}

fn default_streams_are_handled() -> Outcome {
    let rig = Rig::primary()?;
    let ([ours], per_thread) = (rig.streams(), std::ptr::without_provenance_mut(2));
    // SAFETY: the default streams always exist.
    let [legacy, refusal] = [null_mut(), per_thread]
        .map(|handle| unsafe { Stream::from_raw_borrowed(&rig.context, handle, ()) });
    invalid(refusal, &["per-thread", "each thread"]);
    let (legacy, mut data) = (legacy?, ours.zeros::<u32>(8)?);
    assert_eq!(legacy, rig.context.default_stream());
    rig.hold(&legacy)?;
    rig.mix(&legacy, &mut data, None, 4)?;
    assert_eq!(ours.download(&data)?, [4; 8]);
    Ok(())
}

fn memory_is_adopted_and_released_after_its_last_use() -> Outcome {
    let (rig, owners) = (Rig::primary()?, Owners::default());
    let ([a, b], address) = (rig.streams(), driver::allocate(&rig.context, 32));
    let mut copy = b.zeros(8)?;
    rig.hold_for(&a, 1_000_000)?;
    // SAFETY: the memory is ours, has 8 words, and is filled on `a` before it is read.
    unsafe {
        rig.context
            .with_current(|| driver!(cuMemsetD32Async(address, 6u32, 8usize, a.as_raw())))?;
        invalid(DeviceBuffer::<u32>::from_raw_owned(&a, address + 1, 1), &["alignment"]);
        invalid(DeviceBuffer::<u32>::from_raw_owned(&a, address, 1 << 40), &["no allocation"]);
        b.copy(
            &DeviceBuffer::<u32>::from_raw_borrowed(&a, address, 8, owners.clone())?,
            &mut copy,
        )?;
        assert!(harness::wrapper().is_some() || !owners.all_dropped());
        assert_eq!(b.download(&copy)?, [6; 8]);
        assert!(owners.all_dropped());
        assert_eq!(a.download(&DeviceBuffer::<u32>::from_raw_owned(&a, address, 8)?)?, [6; 8]);
    }
    Ok(())
}

/// Captures `stream` in global mode, as PyTorch does, around `work`; then runs the graph twice.
fn capture_and_run_twice<R>(stream: &Stream, work: impl FnOnce() -> Result<R>) -> Result<()> {
    let (handle, mut graph, mut executable): (_, Handle, Handle) =
        (stream.as_raw(), null_mut(), null_mut());
    // SAFETY: the stream is adopted, and what `work` returns is kept until the graph has run.
    stream.context().with_current(|| unsafe {
        driver!(cuStreamBeginCapture_v2(handle, 0u32));
        let _kept = work()?;
        driver!(cuStreamEndCapture(handle, &raw mut graph));
        driver!(cuGraphInstantiateWithFlags(&raw mut executable, graph, 0u64));
        (0..2).for_each(|_| driver!(cuGraphLaunch(executable, handle)));
        driver!(cuStreamSynchronize(handle));
        driver!(cuGraphExecDestroy(executable));
        driver!(cuGraphDestroy(graph));
        Ok(())
    })?
}

fn a_stream_that_its_owner_is_capturing_is_handled() -> Outcome {
    let rig = Rig::primary()?;
    let ([ours], theirs) = (rig.streams(), driver::adopted_stream(&rig.context)?);
    let (mut data, earlier) = (theirs.zeros::<u32>(4)?, theirs.upload(&[8u32])?);
    // SAFETY: there is no capture to join.
    refused(
        unsafe { theirs.join_capture(|_| Ok(())) },
        ErrorKind::Capture,
        &["nobody is capturing"],
    );
    capture_and_run_twice(&theirs, || {
        assert!(theirs.is_capturing()?);
        for result in [
            rig.mix(&theirs, &mut data, None, 1),
            theirs.zeros::<u8>(1).map(drop),
            theirs.enqueue_upload_into(&[1; 4], &mut data),
            theirs.download(&data).map(drop),
            theirs.synchronize(),
        ] {
            refused(result, ErrorKind::Capture, &["owner is capturing", "join_capture"]);
        }
        assert_eq!(ours.download(&earlier)?, [8]);
        drop(earlier);
        // SAFETY: the stream is live and its capture open, and the result is kept while the graph runs.
        unsafe {
            let again = Stream::from_raw_borrowed(&rig.context, theirs.as_raw(), ())?;
            again.join_capture(|stream| {
                rig.mix(stream, &mut data, Some(stream.upload(&[2; 4])?.as_slice()), 0)
            })
        }
    })?;
    assert_eq!(ours.download(&data)?, [8; 4]);
    Ok(())
}

fn the_applications_capture_survives_our_releases() -> Outcome {
    let (rig, spare) = (Rig::primary()?, Rig::primary()?);
    let ([ours], theirs) = (rig.streams(), driver::adopted_stream(&rig.context)?);
    let (plan, mut data) =
        (fft::FftPlan::<Complex<f32>>::builder(&[131]).build(&rig.context)?, ours.zeros(131)?);
    let marker = ours.upload(&[0u32])?;
    capture_and_run_twice(&theirs, || {
        // SAFETY: nothing else uses the marker until the graph has run.
        unsafe { driver!(cuMemsetD32Async(marker.as_raw(), 9u32, 1usize, theirs.as_raw())) };
        plan.forward_in_place(&ours, &mut data)?;
        ours.download_pinned(&data, &mut rig.context.pinned_zeros(131)?, 0)?;
        drop((plan, data, spare, ours.upload(&[1u8])?));
        ours.record_event()?.synchronize()?;
        rig.context.trim()
    })?;
    assert_eq!(ours.download(&marker)?, [9]);
    Ok(())
}
