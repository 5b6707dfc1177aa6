//! The waits between streams. A slow kernel holds one stream back, so that a missing wait gives
//! wrong values on hardware; the simulator also reports it as a race.

use crate::support::*;
use cuguard::fft::{FftPlan, WorkArea};
use cuguard::*;

tests! {
    the_simulator_sees_a_race_between_raw_calls [Simulator],
    a_read_follows_a_write_on_another_stream,
    a_write_follows_reads_on_many_streams,
    memory_is_not_reused_while_another_stream_reads_it,
    a_pinned_buffer_waits_before_it_is_changed_read_or_freed,
    an_upload_is_done_with_its_slice_even_if_that_is_pinned,
    plans_that_share_a_work_area_run_from_two_threads,
    halves_go_to_two_threads_and_the_whole_to_a_third_stream,
    both_halves_go_into_one_launch,
    owned_pieces_overlap_and_are_freed_after_all_of_them,
    a_crossed_buffer_waits_only_for_its_own_use,
    a_read_is_not_lost_when_another_thread_crosses_its_buffer [Simulator],
    opposite_copies_do_not_deadlock,
    foreign_calls_are_ordered_even_if_they_panic,
    dropping_a_busy_module_or_plan_does_not_block [NoSanitizer],
    a_module_waits_for_each_stream_that_ran_it [Simulator],
    one_stream_needs_no_events [Simulator],
    readers_that_come_and_go_are_forgotten [Simulator],
}

const N: usize = 4096;
/// Long enough that the host is sure to look before it ends.
const A_LONG_TIME: u64 = 1_500_000;

fn the_simulator_sees_a_race_between_raw_calls() -> Outcome {
    let [a, b] = Rig::primary()?.streams();
    let data = a.upload(&[0u8; 16])?;
    let write = |stream: &Stream| {
        // SAFETY: the simulator runs the calls one after the other, and the buffer has 16 bytes.
        stream.context().with_current(|| unsafe {
            driver!(cuMemsetD8Async(data.as_raw(), 1u8, 16usize, stream.as_raw()))
        })
    };
    write(&a)?;
    b.wait_event(&a.record_event()?)?;
    write(&b)?;
    assert_eq!(simulator().unwrap().take_violations(), [""; 0]);
    write(&a)?;
    assert!(simulator().unwrap().take_violations()[0].contains("race"));
    Ok(a.context().synchronize()?)
}

fn a_read_follows_a_write_on_another_stream() -> Outcome {
    let rig = Rig::primary()?;
    let [a, b] = rig.streams();
    let mut data = a.zeros::<u32>(N)?;
    // The first round marks the tail; later ones use the event of the write.
    for value in 1..4 {
        rig.hold(&a)?;
        a.fill(&mut data, value)?;
        assert_eq!(b.download(&data)?, [value; N]);
    }
    Ok(())
}

fn a_write_follows_reads_on_many_streams() -> Outcome {
    let rig = Rig::primary()?;
    let [writer, readers @ ..] = rig.streams::<4>();
    let mut data = readers[0].upload(&[7u32; N])?;
    let mut copies = readers.iter().map(|reader| reader.zeros(N)).collect::<Result<Vec<_>>>()?;
    for ((reader, copy), delay) in readers.iter().zip(&mut copies).zip([20_000, 60_000, 40_000]) {
        rig.hold_for(reader, delay)?;
        reader.copy(&data, copy)?;
    }
    writer.fill(&mut data, 8)?;
    copies.iter().for_each(|copy| assert_eq!(writer.download(copy).unwrap(), [7; N]));
    assert_eq!(readers[1].download(&data)?, [8; N]);
    Ok(())
}

fn memory_is_not_reused_while_another_stream_reads_it() -> Outcome {
    let rig = Rig::primary()?;
    let [a, b] = rig.streams();
    let (data, mut copy) = (a.upload(&[7u32; N])?, b.zeros(N)?);
    rig.hold(&b)?;
    b.copy(&data, &mut copy)?;
    drop(data);
    let successor = a.zeros::<u32>(N)?;
    assert_eq!([b.download(&copy)?, a.download(&successor)?], [[7; N], [0; N]]);
    Ok(())
}

fn a_pinned_buffer_waits_before_it_is_changed_read_or_freed() -> Outcome {
    let rig = Rig::primary()?;
    let [stream] = rig.streams();
    let (mut host, mut device) = (rig.context.pinned_from(&[1u32; N])?, stream.zeros(N)?);
    rig.hold(&stream)?;
    stream.upload_pinned(&host, 0, &mut device)?;
    host.as_mut_slice()?.fill(2);
    rig.hold(&stream)?;
    stream.download_pinned(&device, &mut host, 0)?;
    assert_eq!(host.as_slice()?, [1; N]);

    host.as_mut_slice()?.fill(3);
    rig.hold(&stream)?;
    stream.upload_pinned(&host, 0, &mut device)?;
    drop(host);
    let _successor = rig.context.pinned_from(&[4u32; N])?;
    assert_eq!(stream.download(&device)?, [3; N]);
    Ok(())
}

fn an_upload_is_done_with_its_slice_even_if_that_is_pinned() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], mut host) = (rig.streams(), rig.context.pinned_from(&[1u32; N])?);
    rig.hold(&stream)?;
    let device = stream.upload(host.as_slice()?)?;
    host.as_mut_slice()?.fill(2);
    rig.hold(&stream)?;
    stream.download_into(&device, host.as_mut_slice()?)?;
    assert_eq!(host.as_slice()?, [1; N]);
    Ok(())
}

fn plans_that_share_a_work_area_run_from_two_threads() -> Outcome {
    // A long prime length needs a work area.
    let (rig, n, batch) =
        (Rig::primary()?, if simulator().is_some() { 131 } else { 65_537 }, effort(1, 16));
    let area = WorkArea::new(&rig.context);
    let description = FftPlan::<Complex<f32>>::builder(&[batch, n]).axes(&[1]).work_area(&area);
    let plans = [description.build(&rig.context)?, description.build(&rig.context)?];
    assert!(area.bytes() > 0 && area.bytes() == plans[0].work_area_bytes());
    on_threads(2, |thread| {
        let ([stream], signal) = (
            rig.streams(),
            reference::random::<f32>(&mut fastrand::Rng::with_seed(thread as u64), batch * n, true),
        );
        let input = reference::upload::<f32, _>(&stream, &signal)?;
        let mut outputs = (0..8).map(|_| stream.zeros(batch * n)).collect::<Result<Vec<_>>>()?;
        rig.hold(&stream)?;
        for (round, output) in outputs.iter_mut().enumerate() {
            plans[round / 4 * thread].forward(&stream, &input, output)?;
        }
        let expected = reference::forward(&signal, &[batch, n], &[1], false);
        outputs.iter().for_each(|output| {
            reference::assert_close(
                &reference::download::<f32, _>(&stream, output).unwrap(),
                &expected,
                1e-6,
                thread,
            )
        });
        Ok(())
    })
}

fn halves_go_to_two_threads_and_the_whole_to_a_third_stream() -> Outcome {
    let rig = Rig::primary()?;
    let [a, b, c] = rig.streams();
    let mut data = c.zeros::<u32>(2 * N)?;
    let (front, back) = data.split_at_mut(N)?;
    std::thread::scope(|scope| {
        scope.spawn(|| rig.hold(&a).and_then(|()| rig.mix(&a, front, None, 1)).unwrap());
        scope.spawn(|| rig.hold(&b).and_then(|()| rig.mix(&b, back, None, 2)).unwrap());
    });
    assert_eq!(c.download(&data)?, [[1; N], [2; N]].concat());
    Ok(())
}

fn both_halves_go_into_one_launch() -> Outcome {
    let rig = Rig::primary()?;
    let [a, b] = rig.streams();
    let mut data = a.upload(&[1u32, 2, 10, 20])?;
    let (front, back) = data.split_at_mut(2)?;
    rig.hold(&b)?;
    rig.mix(&b, back, Some(front.as_slice()), 0)?;
    assert_eq!(a.download(&data)?, [1, 2, 31, 62]);
    Ok(())
}

fn owned_pieces_overlap_and_are_freed_after_all_of_them() -> Outcome {
    let rig = Rig::primary()?;
    let [first, slow, quick] = rig.streams();
    let (mut front, mut copy) = (first.upload(&[1u32; 2 * N])?, slow.zeros(N)?);
    let mut back = front.split_off(N)?;
    rig.hold_for(&slow, A_LONG_TIME)?;
    slow.copy(&front, &mut copy)?;
    quick.fill(&mut back, 2)?;
    assert_eq!(quick.download(&back)?, [2; N]);
    assert!(harness::wrapper().is_some() || !slow.is_done()?);
    drop((front, back));
    let _successor = first.zeros::<u32>(2 * N)?;
    assert_eq!(slow.download(&copy)?, [1; N]);
    Ok(())
}

fn a_crossed_buffer_waits_only_for_its_own_use() -> Outcome {
    let rig = Rig::primary()?;
    let [a, b] = rig.streams();
    let mut data = b.zeros::<u32>(N)?;
    a.fill(&mut data, 1)?;
    rig.hold_for(&a, A_LONG_TIME)?;
    assert_eq!(b.download(&data)?, [1; N]);
    assert!(harness::wrapper().is_some() || !a.is_done()?);
    Ok(())
}

/// The second reader marks the first one's stream, and must not do so between its check and its work.
fn a_read_is_not_lost_when_another_thread_crosses_its_buffer() -> Outcome {
    let rig = Rig::primary()?;
    let [first, other, writer] = rig.streams();
    for round in 0..1500 {
        let mut shared = first.zeros::<u32>(1)?;
        on_threads(2, |thread| {
            let stream = [&first, &other][thread];
            let mut copy = stream.zeros(1)?;
            Ok((0..1 + round % 4).try_for_each(|_| stream.copy(&shared, &mut copy))?)
        })?;
        writer.fill(&mut shared, 1)?;
        assert_eq!(simulator().unwrap().take_violations(), [""; 0]);
    }
    Ok(())
}

fn opposite_copies_do_not_deadlock() -> Outcome {
    let rig = Rig::primary()?;
    let [stream] = rig.streams();
    let (mut x, mut y) = (stream.upload(&[1u32, 0])?, stream.upload(&[2u32, 0])?);
    let ((x_front, mut x_back), (y_front, mut y_back)) = (x.split_at_mut(1)?, y.split_at_mut(1)?);
    std::thread::scope(|scope| {
        for (from, to) in [(&x_front, &mut y_back), (&y_front, &mut x_back)] {
            let [stream] = rig.streams();
            scope.spawn(move || (0..2000).for_each(|_| stream.copy(from, &mut *to).unwrap()));
        }
    });
    assert_eq!([stream.download(&x)?, stream.download(&y)?], [[1, 2], [2, 1]]);
    Ok(())
}

fn foreign_calls_are_ordered_even_if_they_panic() -> Outcome {
    let rig = Rig::primary()?;
    let [a, b, c] = rig.streams();
    let (mut source, mut target) = (a.zeros::<u32>(N)?, a.zeros::<u32>(N)?);
    rig.hold(&a)?;
    a.fill(&mut source, 5)?;
    driver::copy(&b, &source, &mut target)?;
    assert_eq!(c.download(&target)?, [5; N]);

    // Another reader marks this stream's tail while the loan is open, before the call's own work.
    let (mut shared, mut copy) = (a.upload(&[1u32; N])?, a.zeros::<u32>(N)?);
    a.with_pointers((&shared, &mut copy), |(from, to)| {
        b.download(&shared).and_then(|_| rig.hold(&a)).unwrap();
        // SAFETY: both buffers are lent and have `N` words.
        unsafe { driver!(cuMemcpyDtoDAsync_v2(to, from, 4 * N, a.as_raw())) };
    })?;
    c.fill(&mut shared, 2)?;
    assert_eq!(c.download(&copy)?, [1; N]);

    let write_then_panic = |pointers: Vec<*mut u32>| {
        rig.hold(&b).unwrap();
        // SAFETY: the buffer is lent and has `N` words.
        unsafe { driver!(cuMemsetD32Async(pointers[0], 6u32, N, b.as_raw())) };
        std::panic::resume_unwind(Box::new(()))
    };
    assert!(
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(
            || b.with_pointers(vec![&mut target], write_then_panic)
        ))
        .is_err()
    );
    assert_eq!(c.download(&target)?, [6; N]);
    Ok(())
}

fn dropping_a_busy_module_or_plan_does_not_block() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], plan) =
        (rig.streams(), FftPlan::<Complex<f32>>::builder(&[4]).build(&rig.context)?);
    rig.context.set_pinned_retention(0)?;
    let (mut data, pinned) = (stream.zeros(4)?, rig.context.pinned_from(&[Complex::ONE; 4])?);
    plan.forward_in_place(&stream, &mut data)?;
    rig.hold_for(&stream, A_LONG_TIME)?;
    stream.upload_pinned(&pinned, 0, &mut data)?;
    plan.forward_in_place(&stream, &mut data)?;
    drop((rig, plan, pinned));
    assert!(!stream.is_done()?);
    assert_eq!(stream.download(&data)?, [4.0, 0.0, 0.0, 0.0].map(Complex::from));
    for release in ["cuModuleUnload", "cufftDestroy", "cuMemFreeHost"] {
        assert!(simulator().is_none_or(|simulator| simulator.call_count(release) == 1));
    }
    Ok(())
}

/// Streams remember the modules that wait for them in a small table, where these collide.
fn a_module_waits_for_each_stream_that_ran_it() -> Outcome {
    let context = Context::primary(0)?;
    let rigs = (0..40).map(|_| Rig::of(context.clone())).collect::<Result<Vec<_>>>()?;
    let [quick, slow] = rigs[0].streams();
    rigs[0].hold_for(&slow, A_LONG_TIME)?;
    for stream in [&quick, &slow, &quick] {
        rigs.iter().try_for_each(|rig| rig.hold_for(stream, 0))?;
    }
    drop(rigs);
    quick.synchronize()?;
    context.release_finished();
    assert_eq!(simulator().unwrap().call_count("cuModuleUnload"), 0);
    slow.synchronize()?;
    assert_eq!(simulator().unwrap().call_count("cuModuleUnload"), 40);
    Ok(())
}

/// A device without pools needs one for each free.
fn one_stream_needs_no_events() -> Outcome {
    set_variable("CUGUARD_SIM_POOLS", "1");
    set_variable("CUGUARD_NO_POOLS", "0");
    let rig = Rig::primary()?;
    let ([stream], plan) =
        (rig.streams(), FftPlan::<Complex<f32>>::builder(&[131]).build(&rig.context)?);
    assert!(plan.work_area_bytes() > 0);
    let counts = || {
        ["cuEvent", "cuStreamWaitEvent", "cuStreamSynchronize", "cuStreamQuery", "cuCtxSynchronize"]
            .map(|call| simulator().unwrap().call_count(call))
    };
    let before = counts();
    for _ in 0..10 {
        let (mut signal, mut spectrum) = (stream.zeros(131)?, stream.zeros(131)?);
        plan.forward(&stream, &signal, &mut spectrum)?;
        plan.inverse(&stream, &spectrum, &mut signal)?;
        rig.mix(&stream, signal.as_mut_slice().cast()?, Some(spectrum.as_slice().cast()?), 0)?;
    }
    assert_eq!(counts(), before);
    Ok(())
}

fn readers_that_come_and_go_are_forgotten() -> Outcome {
    let rig = Rig::primary()?;
    let shared = rig.context.new_stream()?.upload(&[1u32])?;
    for _ in 0..500 {
        let [stream] = rig.streams();
        rig.mix(&stream, &mut stream.zeros(1)?, Some(shared.as_slice()), 0)?;
    }
    assert!(simulator().unwrap().live_objects().len() < 200);
    Ok(())
}
