//! What a tensor library's back end needs: pitched copies, pinned memory on demand, its thread's
//! default stream, and recordings that it opens and closes itself.

use crate::support::executor::block_on;
use crate::support::*;
use cuguard::fft::FftPlan;
use cuguard::*;
use fastrand::Rng;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

tests! {
    pitched_copies_match_a_model,
    pitched_copies_that_do_not_fit_are_refused,
    a_vec_is_pinned_where_it_is_and_given_back,
    pinned_memory_is_reused_only_after_its_last_copy,
    pinned_memory_is_kept_up_to_its_retention [Simulator],
    buffers_are_duplicated_and_cast,
    per_thread_streams_are_ordered_with_each_other,
    a_per_thread_stream_refuses_other_threads,
    a_loan_on_a_per_thread_stream_holds_up_no_other_part,
    a_thread_ends_with_its_default_stream_idle,
    a_thread_outlasts_its_work_in_a_context_that_is_being_dropped,
    buffers_that_another_thread_drops_are_reused,
    a_recording_is_begun_and_finished_or_abandoned,
    a_graph_goes_from_host_to_host,
    a_launch_pushes_its_context_unless_that_is_current [Simulator],
}

/// Each side ends with the copy's last element, and has odd pitches and offsets.
fn pitched_copies_match_a_model() -> Outcome {
    let rig = Rig::primary()?;
    let ([a, b], context, rng) = (rig.streams(), &rig.context, &mut Rng::with_seed(16));
    for case in 0..effort(60, 600) {
        let [planes, rows, columns] = [rng.usize(1..4), rng.usize(1..6), rng.usize(1..300)];
        let sides =
            [(); 2].map(|()| (rng.usize(..3), columns + rng.usize(..9), rows + rng.usize(..3)));
        let [(from, from_pitch, from_rows), (to, to_pitch, to_rows)] = sides;
        let layout =
            Pitched::new([rows, columns], from_pitch, to_pitch).planes(planes, from_rows, to_rows);
        let starts =
            |plane, row| sides.map(|(offset, pitch, rows)| offset + (plane * rows + row) * pitch);
        let [source, before]: [Vec<u16>; 2] = starts(planes - 1, rows - 1)
            .map(|last| (0..last + columns).map(|_| rng.u16(..)).collect());
        let mut expected = before.clone();
        for [from, to] in (0..planes * rows).map(|index| starts(index / rows, index % rows)) {
            expected[to..][..columns].copy_from_slice(&source[from..][..columns]);
        }

        rig.hold_for(&b, 1000)?;
        let (input, mut output) = (b.enqueue_upload(&source)?, b.enqueue_upload(&before)?);
        let (mut host, mut pinned) = (before.clone(), context.pinned_from(&before)?);
        match case % 5 {
            0 => a.copy_pitched(input.slice(from..)?, output.slice_mut(to..)?, layout),
            1 => a.upload_pitched(&source[from..], output.slice_mut(to..)?, layout),
            2 => a.upload_pinned_pitched(
                &context.pinned_from(&source)?,
                from,
                output.slice_mut(to..)?,
                layout,
            ),
            3 => a.download_pitched(input.slice(from..)?, &mut host[to..], layout),
            _ => a.download_pinned_pitched(input.slice(from..)?, &mut pinned, to, layout),
        }?;
        let actual = match case % 5 {
            0..3 => b.download(&output)?,
            3 => host,
            _ => pinned.into_vec()?,
        };
        assert!(actual == expected, "case {case}: {layout:?}");
    }
    Ok(())
}

fn pitched_copies_that_do_not_fit_are_refused() -> Outcome {
    let (stream, other) = (Context::primary(0)?.new_stream()?, Context::create(0)?.new_stream()?);
    let (source, mut data) = (stream.upload(&[1u32; 12])?, stream.zeros(10)?);
    let (fits, mut pinned) = (Pitched::new([2, 3], 4, 7), stream.context().pinned_zeros(10)?);
    for (layout, words) in [
        (Pitched::new([2, 3], 2, 3), "source's pitch of 2"),
        (Pitched::new([2, 3], 4, 8), "spans 11 elements but the destination has only 10"),
        (fits.planes(1, 2, 1), "destination's planes of 1 rows"),
        (fits.planes(2, 2, 2), "the source has only 12"),
        (Pitched::new([2, 3], usize::MAX, 3), "2 GiB"),
        (Pitched::new([usize::MAX, 1], 1, 1).planes(usize::MAX, usize::MAX, usize::MAX), "2^31"),
    ] {
        invalid(stream.copy_pitched(&source, &mut data, layout), &[words]);
    }
    invalid(stream.upload_pitched(&[1; 6], &mut data, fits), &["source has only 6"]);
    invalid(stream.download_pitched(&source, &mut [0; 9], fits), &["destination has only 9"]);
    invalid(stream.download_pinned_pitched(&source, &mut pinned, 1, fits), &["only 9"]);
    invalid(stream.upload_pinned_pitched(&pinned, 11, &mut data, fits), &["out of bounds"]);
    crossed(other.copy_pitched(&source, &mut data, fits), stream.context(), other.context());
    stream.copy_pitched(&source, &mut data, Pitched::new([0, 99], 0, 0))?;
    let graph = stream.context().record(|stream| {
        refused(
            stream.upload_pitched(&[1; 7], &mut data, fits),
            ErrorKind::Capture,
            &["not pinned"],
        );
        stream.copy_pitched(&source, &mut data, fits)
    })?;
    assert_eq!(stream.download(&data)?, [0; 10]);
    graph.replay(&stream)?;
    assert_eq!(stream.download(&data)?, [1, 1, 1, 0, 0, 0, 0, 1, 1, 1]);
    Ok(())
}

fn a_vec_is_pinned_where_it_is_and_given_back() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], context) = (rig.streams(), &rig.context);
    let mut values = Vec::with_capacity(100_001);
    values.resize(100_000, 2u32);
    let (address, mut data) = (values.as_ptr(), stream.zeros(100_000)?);
    // Small ones share their pages.
    let neighbours = [context.pin(vec![1u8; 3])?, context.pin(vec![2u8; 5])?];
    let mut host = context.pin(values)?;
    rig.hold_for(&stream, LONG_HOLD)?;
    stream.upload_pinned(&host, 0, &mut data)?;
    rig.mix(&stream, &mut data, None, 1)?;
    stream.download_pinned(&data, &mut host, 0)?;
    assert_busy(&stream);
    let values = host.into_vec()?;
    assert!(values == [7; 100_000] && values.as_ptr() == address && values.capacity() == 100_001);
    assert_eq!(stream.download(&stream.upload(neighbours[1].as_slice()?)?)?, [2; 5]);

    // The graph keeps the memory, so what comes back is a copy.
    let host = context.pin(values)?;
    let graph = context.record(|stream| stream.upload_pinned(&host, 0, &mut data))?;
    let copy = host.into_vec()?;
    assert!(copy == [7; 100_000] && copy.as_ptr() != address);
    invalid(graph.replay(&stream), &["replay_with"]);
    assert!(context.pin(Vec::<u8>::new())?.into_vec()?.is_empty());
    assert_eq!(context.pin(vec![(); 4])?.into_vec()?.len(), 4);
    Ok(())
}

fn pinned_memory_is_reused_only_after_its_last_copy() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], context) = (rig.streams(), &rig.context);
    let (first, mut data) = (context.pinned_from(&[1u32; 1000])?, stream.zeros(1000)?);
    let address = first.as_raw();
    rig.hold_for(&stream, LONG_HOLD)?;
    stream.upload_pinned(&first, 0, &mut data)?;
    drop(first);
    let _second = context.pinned_from(&[2u32; 1000])?;
    assert_busy(&stream);
    assert_eq!(stream.download(&data)?, [1; 1000]);
    let third = context.pinned_zeros::<u32>(1000)?;
    assert!(third.as_raw() == address || harness::wrapper().is_some());
    assert_eq!(third.as_slice()?, [0; 1000]);
    Ok(())
}

fn pinned_memory_is_kept_up_to_its_retention() -> Outcome {
    let (stream, simulator) = (Context::primary(0)?.new_stream()?, simulator().unwrap());
    let (context, data) = (stream.context(), stream.zeros::<u8>(4096)?);
    let counts = || ["cuMemHostAlloc", "cuMemFreeHost"].map(|call| simulator.call_count(call));
    for _ in 0..100 {
        block_on(stream.download_async(&data))?;
    }
    assert_eq!((counts(), context.pinned_retention()?), ([1, 0], 64 << 20));
    assert!(simulator.call_count("cuEventCreate") < 10);

    // The oldest goes first, and one that could never be kept displaces none.
    context.set_pinned_retention(10_000)?;
    for bytes in [8192, 20_000, 8192] {
        drop(context.pinned_zeros::<u8>(bytes)?);
    }
    stream.synchronize()?;
    assert_eq!(counts(), [3, 2]);
    context.trim()?;
    assert_eq!(counts(), [3, 3]);

    // Its events would keep the other context alive.
    let other = Context::create(0)?.new_stream()?;
    let name = format!("context {} ", other.context().id());
    other.upload_pinned(&context.pinned_zeros::<u8>(1)?, 0, &mut other.zeros(1)?)?;
    drop(other);
    context.release_finished();
    assert!(!simulator.live_objects().iter().any(|object| object.starts_with(&name)));
    Ok(())
}

fn buffers_are_duplicated_and_cast() -> Outcome {
    let rig = Rig::primary()?;
    let [a, b] = rig.streams();
    let mut data = a.zeros::<u32>(6)?;
    rig.hold(&a)?;
    a.fill(&mut data, 1.5f32.to_bits())?;
    let copy = b.duplicate(&data)?;
    rig.hold(&a)?;
    a.fill(&mut data, 2f32.to_bits())?;
    let address = data.as_raw();
    let pairs = data.cast::<Complex<f32>>()?;
    assert!(pairs.as_raw() == address && b.download(&pairs)? == [Complex::new(2.0, 2.0); 3]);

    let refusal = copy.try_cast::<[u32; 4]>().unwrap_err();
    invalid::<()>(Err(refusal.error().clone()), &["24 bytes"]);
    let mut bytes = refusal.into_inner().cast::<u8>()?;
    invalid(bytes.split_off(20)?.split_off(2)?.cast::<u32>(), &["whole number"]);
    invalid(b.zeros::<u8>(5)?.split_off(1)?.cast::<u32>(), &["alignment"]);
    assert_eq!(a.download(&bytes.cast::<f32>()?)?, [1.5; 5]);
    assert!(b.duplicate(pairs.slice(3..)?)?.is_empty());
    Ok(())
}

/// The buffer passes through threads that enqueue work and end, and is dropped on none of theirs.
fn per_thread_streams_are_ordered_with_each_other() -> Outcome {
    on_its_own_thread(|| {
        let rig = Rig::primary()?;
        let plan = FftPlan::<Complex<f32>>::builder(&[131]).build(&rig.context)?;
        let (mut data, mut signal) =
            (None, rig.context.default_stream().upload(&[Complex::ONE; 131])?);
        for salt in 1..=4 {
            let turn = || {
                let stream = rig.context.per_thread_stream();
                let data = data.get_or_insert_with(|| stream.zeros::<u32>(64).unwrap());
                rig.hold_for(&stream, 50_000 / u64::from(salt))?;
                rig.mix(&stream, data, None, salt)?;
                match salt % 2 {
                    1 => plan.forward_in_place(&stream, &mut signal),
                    _ => plan.inverse_in_place(&stream, &mut signal),
                }
            };
            std::thread::scope(|scope| scope.spawn(turn).join().unwrap())?;
        }
        let stream = rig.context.per_thread_stream();
        let mut copy = stream.duplicate(&data.take().unwrap())?;
        assert_eq!(stream.download(&copy)?, [58; 64]);
        assert!(stream.download(&signal)?.iter().all(|value| (value - 1.0).norm() < 1e-4));

        rig.hold(&stream)?;
        rig.mix(&stream, &mut copy, None, 0)?;
        on_threads(1, |_| {
            assert_eq!(rig.context.per_thread_stream().download(&copy)?, [174; 64]);
            Ok(())
        })?;

        // A large transfer would otherwise be shared among threads.
        rig.context.set_transfer_threads(2)?;
        let values = vec![3u8; 16 << 20];
        let mut large = stream.zeros(values.len())?;
        stream.upload_into(&values, &mut large)?;
        rig.hold(&stream)?;
        stream.fill(&mut large, 4)?;
        assert!(stream.download(&large)?.iter().all(|&byte| byte == 4));
        Ok(())
    })
}

fn a_per_thread_stream_refuses_other_threads() -> Outcome {
    on_its_own_thread(|| {
        let rig = Rig::primary()?;
        let (context, own) = (&rig.context, rig.context.per_thread_stream());
        let (escaped, mut data, event) =
            (Stream::clone(&own), own.zeros::<u32>(1)?, own.record_event()?);
        let graph = context.record(|_| Ok(()))?;
        assert!(own.as_raw().addr() == 2 && *own == *context.per_thread_stream());
        let misuse = || {
            assert!(escaped != *context.per_thread_stream());
            for result in [
                rig.mix(&escaped, &mut data, None, 1),
                escaped.zeros::<u8>(1).map(drop),
                escaped.download(&data).map(drop),
                escaped.with_pointers(&data, drop),
                escaped.synchronize(),
                escaped.is_done().map(drop),
                escaped.record_event().map(drop),
                escaped.wait_event(&event),
                escaped.run_on_host(|| ()),
                block_on(escaped.synchronize_async()),
                graph.replay(&escaped),
            ] {
                invalid(result, &["another thread's"]);
            }
        };
        std::thread::scope(|scope| scope.spawn(misuse).join().unwrap());
        assert_eq!(escaped.download(&data)?, [0]);
        Ok(())
    })
}

fn a_loan_on_a_per_thread_stream_holds_up_no_other_part() -> Outcome {
    on_its_own_thread(|| {
        let context = Context::primary(0)?;
        let (own, other) = (context.per_thread_stream(), context.new_stream()?);
        let mut data = own.zeros::<u32>(2)?;
        let (front, back) = data.split_at_mut(1)?;
        let fill_back =
            |_| std::thread::scope(|scope| scope.spawn(|| other.fill(back, 1)).join().unwrap());
        own.with_pointers(front, fill_back)??;
        assert_eq!(own.download(&data)?, [0, 1]);
        Ok(())
    })
}

/// The driver would hang it otherwise.
fn a_thread_ends_with_its_default_stream_idle() -> Outcome {
    /// What a thread-local that is destroyed late might hold.
    struct Late(PerThreadStream, DeviceBuffer<u32>);
    impl Drop for Late {
        fn drop(&mut self) {
            invalid(self.0.fill(&mut self.1, 1), &["is ending"]);
        }
    }
    thread_local!(static LATE: Cell<Option<Late>> = const { Cell::new(None) });

    for rig in [Rig::primary()?, Rig::created()?] {
        let work = || {
            // Thread-locals are destroyed in the reverse order of their first use.
            LATE.take();
            let stream = rig.context.per_thread_stream();
            LATE.set(Some(Late(stream.clone(), stream.zeros(1)?)));
            rig.hold(&stream)?;
            stream.record_event()
        };
        assert!(std::thread::scope(|scope| scope.spawn(work).join().unwrap())?.is_done()?);
    }
    Ok(())
}

fn a_thread_outlasts_its_work_in_a_context_that_is_being_dropped() -> Outcome {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    let (context, (sender, receiver)) = (Context::create(0)?, mpsc::channel::<Context>());
    let dropper = std::thread::spawn(move || drop(receiver.recv()));
    let worker = std::thread::spawn(move || {
        context.per_thread_stream().run_on_host(|| {
            std::thread::sleep(Duration::from_millis(600));
            IS_DONE.store(true, Ordering::Release);
        })?;
        sender.send(context).unwrap();
        std::thread::sleep(Duration::from_millis(200));
        Ok::<_, Error>(())
    });
    worker.join().unwrap()?;
    assert!(IS_DONE.load(Ordering::Acquire));
    dropper.join().unwrap();
    Ok(())
}

/// The consumer only awaits, and drops each buffer while it is in use.
fn buffers_that_another_thread_drops_are_reused() -> Outcome {
    let (rig, size, (sender, receiver)) = (Rig::primary()?, 1 << 20, mpsc::sync_channel(0));
    let ([stream], context) = (rig.streams(), rig.context.clone());
    let producer = std::thread::spawn(move || {
        let stream = context.per_thread_stream();
        (0..200).try_for_each(|_| stream.zeros::<u8>(size).map(|it| sender.send(it).unwrap()))
    });
    let mut most_reserved = 0;
    for buffer in receiver {
        rig.hold_for(&stream, 300)?;
        let first = stream.download_async(buffer.slice(..1)?);
        drop(buffer);
        assert_eq!(block_on(first)?, [0]);
        most_reserved = most_reserved.max(rig.context.pool_usage()?.reserved);
    }
    assert!(most_reserved <= 64 * size, "{most_reserved}");
    Ok(producer.join().unwrap()?)
}

fn a_recording_is_begun_and_finished_or_abandoned() -> Outcome {
    let rig = Rig::primary()?;
    let ([live], context) = (rig.streams(), &rig.context);
    let mut data = live.zeros::<u32>(4)?;
    let abandoned = context.begin_recording()?;
    let escaped = abandoned.stream().clone();
    rig.mix(&escaped, &mut data, None, 100)?;
    refused(context.begin_recording(), ErrorKind::Capture, &["this thread is recording"]);
    refused(context.synchronize(), ErrorKind::Capture, &["this thread is recording"]);
    drop(abandoned);
    refused(escaped.fill(&mut data, 1), ErrorKind::Capture, &["has ended"]);
    context.synchronize()?;

    let recorder = context.begin_recording()?;
    rig.mix(recorder.stream(), &mut data, None, 1)?;
    rig.mix(&live, &mut data, None, 2)?;
    let step = recorder.finish()?;
    let (copy, output) = context.record_returning(|stream| stream.duplicate(&data))?;
    step.replay(&live)?;
    assert_eq!(live.download(&output)?, [0; 4]);
    copy.replay(&live)?;
    assert_eq!(live.download(&output)?, [7; 4]);
    Ok(())
}

fn a_graph_goes_from_host_to_host() -> Outcome {
    let rig = Rig::primary()?;
    let ([a, b], context) = (rig.streams(), &rig.context);
    let (mut input, mut output) = (context.pinned_zeros::<u32>(64)?, context.pin(vec![0; 64])?);
    let graph = context.record(|stream| {
        let mut data = stream.zeros(64)?;
        rig.hold(stream)?;
        stream.upload_pinned(&input, 0, &mut data)?;
        rig.mix(stream, &mut data, None, 1)?;
        stream.download_pinned(&data, &mut output, 0)
    })?;
    let mut stranger = context.pinned_zeros::<u32>(64)?;
    invalid(graph.replay(&a), &["replay_with"]);
    invalid(graph.replay_with(&a, &mut output), &["replay_with"]);
    invalid(graph.replay_with(&a, (&input, &output)), &["`&mut`"]);
    invalid(graph.replay_with(&a, (&input, &mut stranger)), &["replay_with"]);
    assert_eq!(output.as_slice()?, [0; 64]);
    for (value, stream) in [(1, &a), (2, &b), (3, &a)] {
        input.as_mut_slice()?.fill(value);
        graph.replay_with(stream, (&input, &mut output))?;
        if value == 2 {
            input.as_mut_slice()?.fill(99);
        }
        assert_eq!(output.as_slice()?, [3 * value + 1; 64]);
    }
    Ok(())
}

fn a_launch_pushes_its_context_unless_that_is_current() -> Outcome {
    let (rig, foreign, simulator) = (Rig::primary()?, Context::create(0)?, simulator().unwrap());
    let [stream] = rig.streams();
    let (mix, mut data) = (rig.module.function("mix")?, stream.zeros::<u32>(1)?);
    let mut pushes = || {
        let before = simulator.call_count("cuCtxPush");
        // SAFETY: the buffer has one element, and the source may be null.
        unsafe { mix.launch(&stream, ONE_THREAD, (&mut data, 0usize, 1usize, 1u32)) }.unwrap();
        simulator.call_count("cuCtxPush") - before
    };
    pushes();
    assert_eq!(pushes(), 1);
    assert_eq!(
        (rig.context.with_current(&mut pushes)?, foreign.with_current(&mut pushes)?),
        (0, 1)
    );
    assert!(driver::current().is_null());
    assert_eq!(stream.download(&data)?, [40]);
    Ok(())
}
