//! Memory and calls that must not grow with the number of steps, handles or pending releases.

use crate::support::*;
use cuguard::fft::{Filter, Fusion, Real};
use cuguard::*;

tests! {
    a_recorded_filter_reuses_its_temporary,
    recorded_temporaries_of_varying_sizes_stay_within_twice_the_live_figure,
    kept_buffers_start_zeroed_and_hold_little_more_than_their_size,
    memory_that_a_live_stream_touched_is_not_reused_by_a_recording,
    filters_and_graphs_keep_no_streams [Simulator],
    a_stream_that_reuses_its_own_memory_does_not_poll_the_others [Simulator],
    a_download_looks_at_few_of_the_pending_releases [Simulator],
    a_wait_releases_its_own_streams_handles_among_many_pending [NoSanitizer],
    calls_grow_only_in_step_with_the_number_of_streams [Simulator],
    a_dropped_filter_does_not_hold_up_the_next [Simulator],
    the_simulator_trims_only_frees_that_were_waited_for [Simulator],
    a_module_loads_after_a_full_device_is_dropped_unsynchronised [Simulator],
    whatever_needs_memory_outside_the_pool_tries_again [Simulator],
    without_pools_memory_is_reused_in_order_and_never_freed_by_a_drop,
    without_pools_spare_memory_goes_back_only_when_that_stalls_nobody [NoSanitizer],
    a_device_without_pools_is_recognised [Simulator],
}

const MIB: usize = 1 << 20;
const OUT_OF_MEMORY: i32 = 2;

fn used(context: &Context) -> usize {
    context.pool_usage().unwrap().used
}

fn calls(prefix: &str) -> u64 {
    simulator().unwrap().call_count(prefix)
}

fn insist_on_pools() {
    set_variable("CUGUARD_SIM_POOLS", "1");
    set_variable("CUGUARD_NO_POOLS", "0");
}

/// A filter of rows of 256 that negates them. With cuFFT, it needs a temporary spectrum.
fn negation(stream: &Stream, rows: usize) -> Result<Filter<Real<f32>>> {
    let mut filter =
        Filter::builder(&[rows, 256]).axes(&[1]).fusion(Fusion::Off).build(stream.context())?;
    filter.set_response(stream, &stream.upload(&[-Complex::<f32>::ONE; 129])?)?;
    Ok(filter)
}

fn a_recorded_filter_reuses_its_temporary() -> Outcome {
    let (stream, rows) = (Context::primary(0)?.new_stream()?, effort(8, 16384));
    let (context, filter) = (stream.context(), negation(&stream, rows)?);
    let mut data = stream.upload(&vec![1.0; rows * 256])?;
    let live = used(context) + rows * 129 * 8;
    let graph = context
        .record(|stream| (0..301).try_for_each(|_| filter.apply_in_place(stream, &mut data)))?;
    assert!(used(context) <= 2 * live, "{} against {live}", used(context));
    graph.replay(&stream)?;
    assert!(stream.download(&data)?.iter().all(|value| (value + 1.0).abs() < 1e-3));
    Ok(())
}

fn recorded_temporaries_of_varying_sizes_stay_within_twice_the_live_figure() -> Outcome {
    let (stream, unit) = (Context::primary(0)?.new_stream()?, effort(64, 4096));
    let (context, mut rng) = (stream.context(), fastrand::Rng::with_seed(5));
    let rising: Vec<_> = (1..=300).map(|step| step * unit).collect();
    let (falling, mut shuffled) = (rising.iter().rev().copied().collect(), rising.clone());
    rng.shuffle(&mut shuffled);
    let ones = vec![1u32; 300 * unit];
    for lengths in [rising, falling, shuffled] {
        let mut data = stream.upload(&ones)?;
        let live = used(context) + 4 * data.len();
        let graph = context.record(|stream| {
            lengths.iter().try_for_each(|&len| {
                let mut temporary = stream.zeros(len)?;
                stream.copy(data.slice(1..len)?, temporary.slice_mut(1..)?)?;
                stream.copy(&temporary, data.slice_mut(..len)?)
            })
        })?;
        assert!(used(context) <= 2 * live, "{} against {live}", used(context));
        for _ in 0..2 {
            graph.replay(&stream)?;
        }
        let result = stream.download(&data)?;
        assert!(result[0] == 0 && result[1..] == ones[1..]);
        drop(graph);
        context.synchronize()?;
    }
    Ok(())
}

fn kept_buffers_start_zeroed_and_hold_little_more_than_their_size() -> Outcome {
    let rig = Rig::primary()?;
    let ([live], len, mut kept, mut last) = (rig.streams(), 16384, Vec::new(), None);
    let graph = rig.context.record(|stream| {
        for step in 1..=200 {
            let mut temporary = stream.zeros::<u32>(len)?;
            stream.fill(&mut temporary, step)?;
            let mut result = stream.zeros(1)?;
            stream.copy(temporary.slice(len - 1..)?, &mut result)?;
            drop(temporary);
            kept.extend([result, stream.zeros(1)?]);
        }
        last = Some(stream.zeros::<u32>(len)?);
        Ok(())
    })?;
    assert!(used(&rig.context) <= 4 * len + 400 * 512, "{}", used(&rig.context));
    let mut others = Vec::new();
    let second = rig.context.record(|stream| {
        (0..20).try_for_each(|_| {
            drop(stream.zeros::<u32>(16 * len)?);
            stream.zeros::<u32>(len).map(|buffer| others.push(buffer))
        })
    })?;
    assert!(
        used(&rig.context) <= 4 * len * (1 + 2 * 16 + 20) + 400 * 512,
        "{}",
        used(&rig.context)
    );
    drop((second, others));
    for replays in 0..3 {
        for (step, pair) in (1..).zip(kept.chunks(2)) {
            let expected = if replays == 0 { 0 } else { step };
            assert_eq!([live.download(&pair[0])?, live.download(&pair[1])?], [[expected], [0]]);
        }
        assert!(live.download(last.as_ref().unwrap())? == vec![0; len]);
        graph.replay(&live)?;
    }
    Ok(())
}

fn memory_that_a_live_stream_touched_is_not_reused_by_a_recording() -> Outcome {
    let rig = Rig::primary()?;
    let ([live], mut kept) = (rig.streams(), Vec::new());
    let mut sum = live.zeros::<u32>(64)?;
    let graph = rig.context.record(|stream| {
        live.fill(&mut stream.zeros::<u32>(64)?, 9)?;
        kept.push(stream.zeros::<u32>(64)?);
        // SAFETY: the table is filled before the graph reads it.
        let mut table = unsafe { stream.uninit::<u32>(64) }?;
        live.fill(&mut table, 5)?;
        rig.mix(stream, &mut sum, Some(table.as_slice()), 0)?;
        drop(table);
        stream.fill(&mut stream.zeros::<u32>(64)?, 1)?;
        // SAFETY: this input is filled before each replay.
        kept.push(unsafe { stream.uninit(64) }?);
        rig.mix(stream, &mut sum, Some(kept[1].as_slice()), 0)
    })?;
    assert_eq!(live.download(&kept[0])?, [0; 64]);
    live.fill(&mut kept[1], 2)?;
    graph.replay(&live)?;
    graph.replay(&live)?;
    assert_eq!(live.download(&sum)?, [9 * 17 + 17; 64]);
    Ok(())
}

/// The driver polls each stream that has used the pool, in each large allocation.
fn filters_and_graphs_keep_no_streams() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let streams = || calls("cuStreamCreate") - calls("cuStreamDestroy");
    let make = || {
        let graph = stream.context().record(|stream| stream.upload(&[1u8]).map(drop))?;
        Result::<_>::Ok((negation(&stream, 1)?, graph))
    };
    let (_first, before) = (make()?, streams());
    let many = (0..50).map(|_| make()).collect::<Result<Vec<_>>>()?;
    assert_eq!(streams(), before);
    let made = calls("cuStreamCreate");
    drop(many);
    stream.context().synchronize()?;
    assert_eq!(calls("cuStreamCreate"), made);
    Ok(())
}

fn a_stream_that_reuses_its_own_memory_does_not_poll_the_others() -> Outcome {
    insist_on_pools();
    let [a, b] = Rig::primary()?.streams();
    let polls = |stream: &Stream| {
        let before = calls("cuMemPoolSetAttribute");
        // SAFETY: the memory is never read.
        unsafe { stream.uninit::<u8>(8 * MIB) }.map(|_| calls("cuMemPoolSetAttribute") > before)
    };
    let seen = [&a, &a, &a, &b, &a, &a].map(|stream| polls(stream).unwrap());
    assert_eq!(seen, [true, false, false, true, true, false]);
    Ok(())
}

/// Drops `count` borrowed buffers while work on `streams` reads them. It ends with the first stream's.
fn leave_pending(
    memory: &DeviceBuffer<u8>,
    streams: &[Stream],
    count: usize,
    owners: &Owners,
) -> Result<()> {
    let busy = streams[0].record_event()?;
    streams.iter().cycle().take(count).try_for_each(|stream| {
        stream.wait_event(&busy)?;
        // SAFETY: the memory outlives its borrowing, and nothing uses it.
        unsafe { DeviceBuffer::<u8>::from_raw_borrowed(stream, memory.as_raw(), 1, owners.clone()) }
            .map(drop)
    })
}

fn a_download_looks_at_few_of_the_pending_releases() -> Outcome {
    let (rig, owners) = (Rig::primary()?, Owners::default());
    let ([ours], others) = (rig.streams(), rig.streams::<100>());
    let (data, mut counts) = (ours.upload(&[1u8])?, Vec::new());
    rig.hold_for(&others[0], 4_000_000)?;
    for pending in [5, 495] {
        leave_pending(&data, &others, pending, &owners)?;
        let before = calls("");
        ours.download(&data)?;
        counts.push(calls("") - before);
    }
    assert!(counts[0] == counts[1] && !others[0].is_done()?, "{counts:?}");
    rig.context.synchronize()?;
    assert!(owners.all_dropped());
    Ok(())
}

fn a_wait_releases_its_own_streams_handles_among_many_pending() -> Outcome {
    let (rig, slow, quick) = (Rig::primary()?, Owners::default(), Owners::default());
    let (ours, others) = (rig.streams::<1>(), rig.streams::<30>());
    let data = ours[0].upload(&[1u8])?;
    rig.hold_for(&ours[0], 300_000)?;
    leave_pending(&data, &ours, 20, &quick)?;
    rig.hold_for(&others[0], 1_500_000)?;
    leave_pending(&data, &others, 100, &slow)?;
    ours[0].synchronize()?;
    assert!(quick.all_dropped());
    rig.context.synchronize()?;
    assert!(slow.all_dropped());
    Ok(())
}

fn calls_grow_only_in_step_with_the_number_of_streams() -> Outcome {
    let context = Context::primary(0)?;
    let shared = context.new_stream()?.upload(&[1u8])?;
    let calls_for = |count| -> Result<u64> {
        let before = calls("");
        let streams = (0..count).map(|_| context.new_stream()).collect::<Result<Vec<_>>>()?;
        for stream in &streams {
            stream.copy(&shared, &mut stream.zeros(1)?)?;
            stream.synchronize()?;
        }
        drop(streams);
        Ok(calls("") - before)
    };
    let (few, many) = (calls_for(200)?, calls_for(2000)?);
    assert!(many <= 12 * few, "{many} against {few}");
    Ok(())
}

/// All plans get their memory on one stream, so nothing there may wait for a user's.
fn a_dropped_filter_does_not_hold_up_the_next() -> Outcome {
    let rig = Rig::primary()?;
    let [busy, free] = rig.streams();
    let (filter, mut data) = (negation(&busy, 1)?, busy.zeros(256)?);
    filter.apply_in_place(&busy, &mut data)?;
    rig.hold_for(&busy, 1_500_000)?;
    filter.apply_in_place(&busy, &mut data)?;
    drop(filter);
    let mut made = None;
    let _graph = rig.context.record(|stream| stream.upload(&[3u8]).map(|it| made = Some(it)))?;
    assert!(free.download(&made.unwrap())? == [0] && !busy.is_done()?);
    Ok(())
}

/// Allocates until not even a few bytes are left.
pub fn fill_the_device(stream: &Stream) -> Vec<DeviceBuffer<u8>> {
    // Small blocks would take a real device too long, and its pool grows by large ones anyway.
    let sizes = (effort(9, 21)..36).rev().map(|power| 1 << power);
    // SAFETY: the memory is never read.
    sizes.flat_map(|size| std::iter::from_fn(move || unsafe { stream.uninit(size) }.ok())).collect()
}

fn the_simulator_trims_only_frees_that_were_waited_for() -> Outcome {
    insist_on_pools();
    let stream = Context::primary(0)?.new_stream()?;
    let trimmed = || stream.context().trim().and_then(|()| stream.context().pool_usage());
    drop(stream.zeros::<u8>(MIB)?);
    assert_eq!(trimmed()?.reserved, MIB);
    stream.synchronize()?;
    assert_eq!(trimmed()?.reserved, 0);
    Ok(())
}

fn a_module_loads_after_a_full_device_is_dropped_unsynchronised() -> Outcome {
    let context = Context::primary(0)?;
    for rig in [Rig::primary()?, Rig::created()?] {
        let (adopted, [kept]) = (driver::adopted_stream(&rig.context)?, rig.streams());
        let (destroyed, legacy) = (rig.context.new_stream()?, rig.context.default_stream());
        for stream in [kept.clone(), destroyed, adopted, legacy] {
            let hogs = fill_the_device(&stream);
            refused(context.load_ptx(PTX), ErrorKind::OutOfMemory, &[]);
            // A launch on the stream itself would make the module keep it alive.
            rig.hold(&kept)?;
            stream.wait_event(&kept.record_event()?)?;
            drop((hogs, stream));
            assert_eq!(rig.context.free_memory()?, 0);
            context.load_ptx(PTX)?.function("mix")?;
        }
        // What a graph allocated waits on the host for its last replay.
        let graph =
            rig.context.record(|stream| rig.hold(stream).and(stream.zeros::<u8>(MIB).map(drop)))?;
        let _rest = fill_the_device(&kept);
        graph.replay(&kept)?;
        drop(graph);
        context.load_ptx(PTX)?.function("mix")?;
    }
    Ok(())
}

fn whatever_needs_memory_outside_the_pool_tries_again() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], context) = (rig.streams(), &rig.context);
    let mut data = stream.zeros::<u32>(1)?;
    let graph = context.record(|stream| rig.mix(stream, &mut data, None, 1))?;
    let cases: [(_, &dyn Fn() -> Result<()>); 11] = [
        ("cuLinkComplete", &|| context.load_ptx(PTX).map(drop)),
        ("cuModuleGetFunction", &|| context.load_ptx(PTX)?.function("spin").map(drop)),
        ("cuLaunchKernelEx", &|| rig.hold_for(&stream, 1)),
        ("cufftXtMakePlanMany", &|| {
            fft::FftPlan::<Real<f32>>::builder(&[8]).build(context).map(drop)
        }),
        ("cuCtxCreate_v2", &|| Context::create(0).map(drop)),
        ("cuDevicePrimaryCtxRetain", &|| Context::primary(0).map(drop)),
        ("cuStreamCreateWithPriority", &|| context.new_stream().map(drop)),
        ("cuEventCreate", &|| stream.record_event().map(drop)),
        ("cuMemHostAlloc", &|| context.pinned_zeros::<u8>(1).map(drop)),
        ("cuGraphInstantiateWithFlags", &|| context.record(|_| Ok(())).map(drop)),
        ("cuGraphLaunch", &|| graph.replay(&stream)),
    ];
    for (call, case) in cases {
        drop(stream.zeros::<u8>(8 * MIB)?);
        simulator().unwrap().fail_next(call, OUT_OF_MEMORY);
        case()?;
        assert_eq!(simulator().unwrap().take_injected().as_deref(), Some(call));
        assert!(context.pool_usage()?.reserved < MIB, "{call}");
    }
    assert_eq!(stream.download(&data)?, [1]);
    Ok(())
}

fn without_pools_memory_is_reused_in_order_and_never_freed_by_a_drop() -> Outcome {
    set_variable("CUGUARD_NO_POOLS", "1");
    let rig = Rig::primary()?;
    let ([a, b], len) = (rig.streams(), MIB / 4);
    let mut copy = a.zeros::<u32>(len)?;
    rig.hold_for(&a, 200_000)?;
    for value in 1..=100 {
        let mut data = a.zeros::<u32>(len - value as usize)?;
        a.fill(&mut data, value)?;
        a.copy(&data, copy.slice_mut(..data.len())?)?;
    }
    assert_eq!(rig.context.pool_usage()?.reserved, 2 * MIB);
    // The block is still in use on the first stream, so this one must get another.
    let successor = b.zeros::<u32>(len)?;
    assert_eq!(b.download(copy.slice(..len - 100)?)?, vec![100; len - 100]);
    assert!(b.download(&successor)? == vec![0; len]);
    a.synchronize()?;
    let (_taken_over, usage) = (b.zeros::<u32>(len)?, rig.context.pool_usage()?);
    assert_eq!((usage.used, usage.reserved), (3 * MIB, 3 * MIB));
    assert!(simulator().is_none() || calls("cuMemFree") + calls("cuMemPool") == 0);
    Ok(())
}

fn without_pools_spare_memory_goes_back_only_when_that_stalls_nobody() -> Outcome {
    set_variable("CUGUARD_NO_POOLS", "1");
    let rig = Rig::primary()?;
    let [busy, stream] = rig.streams();
    let reserved =
        || stream.synchronize().and_then(|()| rig.context.pool_usage()).map(|it| it.reserved);
    rig.context.set_pool_retention(2 * MIB)?;
    let buffers = (0..8).map(|_| stream.zeros::<u8>(MIB)).collect::<Result<Vec<_>>>()?;
    rig.hold_for(&busy, 1_500_000)?;
    drop(buffers);
    assert!(reserved()? == 8 * MIB && !busy.is_done()?);
    busy.synchronize()?;
    assert_eq!(reserved()?, 2 * MIB);
    rig.context.trim()?;
    assert_eq!(reserved()?, 0);
    Ok(())
}

fn a_device_without_pools_is_recognised() -> Outcome {
    set_variable("CUGUARD_SIM_POOLS", "0");
    set_variable("CUGUARD_NO_POOLS", "0");
    let stream = Context::primary(0)?.new_stream()?;
    assert_eq!(stream.download(&stream.upload(&[7u8])?)?, [7]);
    assert_eq!((calls("cuMemAlloc_v2"), calls("cuMemPool")), (1, 0));
    Ok(())
}
