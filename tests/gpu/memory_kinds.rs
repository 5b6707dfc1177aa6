//! Managed memory, buffers that grow, and memory that processes share.

mod processes;

use crate::support::*;
use cuguard::fft::FftPlan;
use cuguard::*;
use processes::*;

tests! {
    the_host_waits_for_work_on_managed_memory,
    managed_memory_is_prefetched_and_advised,
    a_graph_needs_its_managed_memory_lent,
    every_kind_goes_through_launches_transforms_and_foreign_calls,
    a_buffer_grows_in_place_behind_running_work,
    a_buffer_that_cannot_grow_stays_as_it_was,
    a_full_device_makes_room_for_growth_and_gets_it_back [Simulator],
    dropped_kinds_outlive_their_last_use,
    a_device_without_a_kind_says_so_on_use [Simulator],
    a_driver_without_a_call_says_so_on_use [Simulator],
    two_processes_take_turns_on_a_buffer,
    a_buffer_outlives_a_process_that_dies_using_it [NoSanitizer],
    the_buffer_of_a_dead_process_cannot_be_opened [NoSanitizer],
    wrong_handles_are_refused,
}

fn the_host_waits_for_work_on_managed_memory() -> Outcome {
    let rig = Rig::primary()?;
    let [a, b] = rig.streams();
    let (mut data, mut copy) = (rig.context.managed_from(&[1u32; 5000])?, a.zeros(5000)?);
    rig.hold(&a)?;
    rig.mix(&a, &mut data, None, 1)?;
    assert!(data.as_host_slice()? == [4; 5000] && a.is_done()?);

    rig.hold_for(&b, LONG_HOLD)?;
    b.copy(&data, &mut copy)?;
    assert_eq!(data.as_host_slice()?[0], 4);
    assert_busy(&b);
    data.as_host_mut_slice()?.fill(9);
    assert!(b.is_done()?);
    assert!(a.download(&copy)? == [4; 5000] && a.download(&data)? == [9; 5000]);
    assert_eq!(rig.context.managed_zeros::<u64>(300)?.as_host_slice()?, [0; 300]);
    Ok(())
}

fn managed_memory_is_prefetched_and_advised() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], context) = (rig.streams(), &rig.context);
    let (mut data, mut expected) = (context.managed_zeros::<u32>(10_000)?, 0);
    for side in [Residence::Device, Residence::Host] {
        for advice in [
            Advice::ReadMostly(true),
            Advice::ReadMostly(false),
            Advice::Prefer(Some(side)),
            Advice::Prefer(None),
            Advice::AccessedBy(side, true),
            Advice::AccessedBy(side, false),
        ] {
            data.advise(100.., advice)?;
            stream.prefetch(&data, ..9000, side)?;
            rig.mix(&stream, &mut data, None, 1)?;
            expected = 3 * expected + 1;
        }
    }
    assert!(data.as_host_slice()? == [expected; 10_000]);

    let empty = context.managed_zeros::<u32>(0)?;
    empty.advise(.., Advice::Prefer(None))?;
    stream.prefetch(&empty, .., Residence::Device)?;
    assert!(empty.is_empty() && empty.as_host_slice()?.is_empty());
    invalid(data.advise(..10_001, Advice::Prefer(None)), &["out of bounds"]);
    invalid(stream.prefetch(&data, 10_001.., Residence::Host), &["out of bounds"]);
    invalid(context.managed_zeros::<u64>(usize::MAX / 4), &["overflows"]);
    // The crate refuses this itself, so the driver never sees it.
    refused(context.managed_zeros::<u8>(1 << 50), ErrorKind::OutOfMemory, &["device has only"]);
    let other = Context::create(0)?.new_stream()?;
    crossed(other.prefetch(&data, .., Residence::Host), context, other.context());
    let recorded = context.record(|stream| stream.prefetch(&data, .., Residence::Host));
    refused(recorded, ErrorKind::Capture, &["prefetch"]);
    Ok(())
}

fn a_graph_needs_its_managed_memory_lent() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], mut data) = (rig.streams(), rig.context.managed_zeros::<u32>(4)?);
    let graph = rig.context.record(|stream| {
        rig.hold(stream)?;
        rig.mix(stream, &mut data, None, 1)
    })?;
    let view = data.as_host_slice()?;
    invalid(graph.replay(&stream), &["replay_with"]);
    invalid(graph.replay_with(&stream, &data), &["`&mut`"]);
    assert_eq!(view, [0; 4]);
    graph.replay_with(&stream, &mut data)?;
    assert!(data.as_host_slice()? == [1; 4] && stream.is_done()?);
    Ok(())
}

fn every_kind_goes_through_launches_transforms_and_foreign_calls() -> Outcome {
    let rig = Rig::primary()?;
    let ([a, b], context) = (rig.streams(), &rig.context);
    let (plan, add_one) =
        (FftPlan::<Complex<f32>>::builder(&[64]).build(context)?, rig.module.function("add_one")?);
    let (mut managed, mut growable) = (context.managed_zeros(64)?, context.growable(1000)?);
    // SAFETY: no other process gets the handle.
    let (mut shared, _) = unsafe { a.zeros_for_ipc::<Complex<f32>>(64) }?;
    a.resize(&mut growable, 64)?;
    let all = LaunchConfig::for_elements(128);
    rig.hold(&a)?;
    // SAFETY: the buffer holds 128 floats.
    unsafe { add_one.launch(&a, all, (&mut managed, 128usize)) }?;
    plan.forward(&b, &managed, &mut growable)?;
    // SAFETY: as above.
    unsafe { add_one.launch(&a, all, (&mut growable, 128usize)) }?;
    // SAFETY: both buffers are lent and hold 512 bytes.
    b.with_pointers((&growable, &mut shared), |(from, to)| unsafe {
        driver!(cuMemcpyDtoDAsync_v2(to, from, 512usize, b.as_raw()))
    })?;
    a.copy(&shared, &mut managed)?;
    assert_eq!(managed.as_host_slice()?[..2], [Complex::new(65.0, 65.0), Complex::new(1.0, 1.0)]);
    Ok(())
}

fn a_buffer_grows_in_place_behind_running_work() -> Outcome {
    let rig = Rig::primary()?;
    let [a, b] = rig.streams();
    let mut data = rig.context.growable::<u32>(1 << 40)?;
    let (address, mut model) = (data.as_raw(), Vec::new());
    assert!(data.is_empty() && data.max_len() == 1 << 40 && a.download(&data)?.is_empty());
    // Within a granule, across several, back down, and up again over what was written.
    for (len, salt) in [1, 100, 600_000, 600_001, 1_700_000, 50, 0, 700_000].into_iter().zip(1..) {
        b.resize(&mut data, len)?;
        model.resize(len, 0u32);
        rig.hold_for(&a, 10_000)?;
        let tail = len.saturating_sub(1000);
        rig.mix(&a, data.slice_mut(tail..)?, None, salt)?;
        model[tail..].iter_mut().for_each(|value| *value = 3 * *value + salt);
        if salt % 2 == 1 {
            assert!(b.download(&data)? == model, "at a length of {len}");
        }
    }
    assert!(data.as_raw() == address && b.download(&b.duplicate(&data)?)? == model);
    Ok(())
}

fn a_buffer_that_cannot_grow_stays_as_it_was() -> Outcome {
    let (stream, other) = (Context::primary(0)?.new_stream()?, Context::create(0)?.new_stream()?);
    let context = stream.context();
    let (mut small, mut vast) = (context.growable::<u16>(3)?, context.growable::<u8>(1 << 50)?);
    stream.resize(&mut small, 2)?;
    stream.fill(&mut small, 7)?;
    invalid(stream.resize(&mut small, 4), &["4 elements", "made for 3"]);
    crossed(other.resize(&mut small, 3), context, other.context());
    refused(context.record(|stream| stream.resize(&mut small, 3)), ErrorKind::Capture, &["resize"]);
    refused(stream.resize(&mut vast, 1 << 49), ErrorKind::OutOfMemory, &["device has only"]);
    invalid(context.growable::<u64>(usize::MAX / 4), &["overflows"]);
    assert!(vast.is_empty() && context.growable::<u8>(0)?.is_empty());
    stream.resize(&mut small, 3)?;
    assert_eq!(stream.download(&small)?, [7, 7, 0]);
    Ok(())
}

fn a_full_device_makes_room_for_growth_and_gets_it_back() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (context, mut data) = (stream.context(), stream.context().growable::<u8>(1 << 30)?);
    let free = context.free_memory()?;
    context.set_pool_retention(free)?;
    // SAFETY: nothing reads it.
    let hog = unsafe { stream.uninit::<u8>(free - (4 << 20)) }?;
    stream.resize(&mut data, 1 << 20)?;
    refused(stream.resize(&mut data, 8 << 20), ErrorKind::OutOfMemory, &["grow a buffer"]);
    assert_eq!(data.len(), 1 << 20);
    drop(hog);
    stream.resize(&mut data, 8 << 20)?;
    drop(data);
    context.trim()?;
    assert_eq!(context.free_memory()?, free);
    Ok(())
}

fn dropped_kinds_outlive_their_last_use() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], context) = (rig.streams(), &rig.context);
    let (managed, mut growable, pinned) =
        (context.managed_from(&[1u32; 64])?, context.growable(64)?, context.pin(vec![3u32; 64])?);
    stream.resize(&mut growable, 64)?;
    stream.fill(&mut growable, 2)?;
    let mut sum = stream.zeros(64)?;
    rig.hold_for(&stream, LONG_HOLD)?;
    stream.upload_pinned(&pinned, 0, &mut sum)?;
    rig.mix(&stream, &mut sum, Some(managed.as_slice()), 0)?;
    rig.mix(&stream, &mut sum, Some(growable.as_slice()), 0)?;
    drop((managed, growable, pinned));
    assert_busy(&stream);
    assert_eq!(stream.download(&sum)?, [32; 64]);
    Ok(())
}

fn a_device_without_a_kind_says_so_on_use() -> Outcome {
    set_variable("CUGUARD_SIM_MEMORY_KINDS", "0");
    set_variable("CUGUARD_SIM_GPU", "sm_86");
    let stream = Context::primary(0)?.new_stream()?;
    let (context, data) = (stream.context(), stream.zeros::<f32>(4)?);
    let lacks = |result, what| refused(result, ErrorKind::Unsupported, &["device 0", what]);
    lacks(context.managed_zeros::<u8>(1).map(drop), "managed memory");
    lacks(context.growable::<u8>(1).map(drop), "virtual memory");
    lacks(stream.record_event_for_ipc().map(drop), "between processes");
    // SAFETY: no other process gets the handle.
    lacks(unsafe { stream.zeros_for_ipc::<u8>(1) }.map(drop), "between processes");
    lacks(TensorMap::builder(&[4], &[4]).build(context, &data).map(drop), "9.0");
    let refusal = context.try_pin(vec![1u8, 2]).unwrap_err();
    lacks(Err(refusal.error().clone()), "pinning");
    assert_eq!(refusal.into_inner(), [1, 2]);
    Ok(())
}

/// The driver is a copy of the simulator in which one symbol is misspelt.
fn a_driver_without_a_call_says_so_on_use() -> Outcome {
    let (mut library, folder) = (std::fs::read(cuguard_sim::library_path())?, tempfile::tempdir()?);
    let symbol = library.windows(12).position(|text| text == b"\0cuMemUnmap\0").unwrap();
    library[symbol + 1] = b'x';
    std::fs::write(folder.path().join("driver.so"), library)?;
    set_variable("CUGUARD_DRIVER_PATH", folder.path().join("driver.so"));
    let context = Context::primary(0)?;
    refused(context.growable::<u8>(1), ErrorKind::Unsupported, &["no symbol `cuMemUnmap`"]);
    assert_eq!(context.managed_from(&[5u8])?.as_host_slice()?, [5]);
    Ok(())
}
