//! Uploads that do not wait for their stream, and the copies of their sources.

use crate::support::executor::block_on;
use crate::support::*;
use cuguard::*;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

tests! {
    enqueued_uploads_neither_wait_nor_look_back,
    small_uploads_keep_their_sources_until_they_have_run,
    the_sources_of_small_uploads_are_reused_only_when_they_have_run,
    threads_share_the_sources_of_a_stream,
    small_uploads_allocate_nothing_while_the_device_keeps_up,
    a_failure_between_two_chunks_leaves_the_stream_usable [Simulator],
    a_panic_during_an_upload_frees_no_source_early,
    the_sources_of_small_uploads_do_not_pile_up,
    the_sources_of_a_burst_of_uploads_are_given_back,
    an_enqueued_upload_into_managed_memory_does_not_wait,
    memory_of_any_stream_comes_and_goes_under_any_context,
    a_small_upload_pushes_its_context_only_where_cuda_needs_it [Simulator],
}

/// This many rows fill the largest chunk of sources several times.
const MANY: usize = 80;
const ROW: usize = 2500;

fn rows(first: u32) -> Vec<u32> {
    (first..).take(MANY).flat_map(|value| [value; ROW]).collect()
}

fn upload_rows(stream: &Stream, first: u32, data: &mut DeviceBuffer<u32>) -> Result<()> {
    rows(first).chunks(ROW).enumerate().try_for_each(|(index, row)| {
        stream.enqueue_upload_into(row, data.slice_mut(index * ROW..(index + 1) * ROW)?)
    })
}

fn own_and_adopted(context: &Context) -> Result<[Stream; 2]> {
    Ok([context.new_stream()?, driver::adopted_stream(context)?])
}

fn enqueued_uploads_neither_wait_nor_look_back() -> Outcome {
    let rig = Rig::primary()?;
    let [a, b] = rig.streams();
    // A pinned source is the one that the driver would read later.
    let (mut host, mut into) = (rig.context.pinned_zeros::<u32>(100_000)?, a.zeros(5)?);
    rig.hold_for(&a, 2 * LONG_HOLD)?;
    let mut uploads = Vec::new();
    for len in [0, 1, 4, 4096, 4097, 100_000] {
        host.as_mut_slice()?.fill(len as u32);
        uploads.push(a.enqueue_upload(&host.as_slice()?[..len])?);
    }
    host.as_mut_slice()?.fill(u32::MAX);
    a.enqueue_upload_into(&[1u32, 2, 3], into.slice_mut(1..4)?)?;
    invalid(a.enqueue_upload_into(&[1], &mut into), &["1 elements into 5"]);
    assert_busy(&a);
    for upload in &uploads {
        assert!(b.download(upload)? == vec![upload.len() as u32; upload.len()]);
    }
    assert_eq!(b.download(&into)?, [0, 1, 2, 3, 0]);

    let (graph, recorded) =
        rig.context.record_returning(|stream| stream.enqueue_upload(&[8u8; 3]))?;
    graph.replay(&a)?;
    assert_eq!(a.download(&recorded)?, [8; 3]);
    Ok(())
}

/// The stream's handle goes first, and other uploads then reuse whatever host memory has been freed.
fn small_uploads_keep_their_sources_until_they_have_run() -> Outcome {
    let rig = Rig::primary()?;
    let [other] = rig.streams();
    let values = |index: u32| vec![index; 1 + 97 * index as usize];
    let upload_all = |stream: &Stream, first| {
        (first..40).map(|index| stream.enqueue_upload(&values(index))).collect::<Result<Vec<_>>>()
    };
    for stream in own_and_adopted(&rig.context)? {
        rig.hold_for(&stream, LONG_HOLD)?;
        let uploads = upload_all(&stream, 0)?;
        drop(stream);
        upload_all(&other, 20)?;
        for (index, upload) in (0..).zip(&uploads) {
            assert!(other.download(upload)? == values(index));
        }
    }
    Ok(())
}

fn the_sources_of_small_uploads_are_reused_only_when_they_have_run() -> Outcome {
    let rig = Rig::primary()?;
    for stream in own_and_adopted(&rig.context)? {
        let mut data = stream.zeros::<u32>(MANY * ROW)?;
        for first in [0, MANY as u32] {
            rig.hold_for(&stream, LONG_HOLD)?;
            upload_rows(&stream, first, &mut data)?;
            assert!(stream.download(&data)? == rows(first));
        }
    }
    Ok(())
}

fn threads_share_the_sources_of_a_stream() -> Outcome {
    for stream in own_and_adopted(&Context::primary(0)?)? {
        on_threads(4, |thread| {
            let (first, mut data) = ((thread * MANY) as u32, stream.zeros(MANY * ROW)?);
            upload_rows(&stream, first, &mut data)?;
            assert!(stream.download(&data)? == rows(first));
            Ok(())
        })?;
    }
    Ok(())
}

fn small_uploads_allocate_nothing_while_the_device_keeps_up() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let mut data = stream.zeros(ROW)?;
    let mut allocations_of_a_round = || {
        (0..MANY).try_fold(0, |sum, _| {
            let before = allocations::count();
            stream.enqueue_upload_into(&[1u32; ROW], &mut data)?;
            let made = allocations::count() - before;
            stream.synchronize().map(|()| sum + made)
        })
    };
    assert!(allocations_of_a_round()? > 0);
    assert_eq!(allocations_of_a_round()?, 0);
    Ok(())
}

fn a_failure_between_two_chunks_leaves_the_stream_usable() -> Outcome {
    let (stream, simulator) = (Context::primary(0)?.new_stream()?, simulator().unwrap());
    let mut data = stream.zeros(MANY * ROW)?;
    upload_rows(&stream, 0, &mut data)?;
    for call in ["cuEventRecord", "cuEventQuery", "cuMemcpyHtoDAsync_v2"] {
        simulator.fail_next(call, 999);
        assert!(upload_rows(&stream, 0, &mut data).unwrap_err().to_string().contains(call));
        upload_rows(&stream, 7, &mut data)?;
        assert!(stream.download(&data)? == rows(7));
    }
    Ok(())
}

/// The last upload opens a third chunk, and replaces the last use that keeps the other stream's owner.
fn a_panic_during_an_upload_frees_no_source_early() -> Outcome {
    struct Owner(#[expect(dead_code)] Stream);
    impl Drop for Owner {
        fn drop(&mut self) {
            resume_unwind(Box::new(()));
        }
    }
    let rig = Rig::primary()?;
    let [stream, lent] = rig.streams();
    let mut data = stream.zeros::<u8>(64)?;
    // SAFETY: the owner keeps the stream.
    unsafe { Stream::from_raw_borrowed(&rig.context, lent.as_raw(), Owner(lent)) }?
        .fill(&mut data, 1)?;
    rig.hold_for(&stream, LONG_HOLD)?;
    let uploads = [stream.enqueue_upload(&[2u8; 4096])?, stream.enqueue_upload(&[2; 8192])?];
    catch_unwind(AssertUnwindSafe(|| stream.enqueue_upload_into(&[3; 64], &mut data))).unwrap_err();
    // These take the place of a chunk that has been freed.
    let _others = vec![vec![9u8; 8192]; 64];
    for upload in &uploads {
        assert!(stream.download(upload)? == vec![2; upload.len()]);
    }
    assert_eq!(stream.download(&data)?, [3; 64]);
    Ok(())
}

/// A service that only awaits makes no call that waits for a stream.
fn the_sources_of_small_uploads_do_not_pile_up() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let mut data = stream.zeros(8192)?;
    let mut live_after = |uploads| {
        for _ in 0..uploads {
            stream.enqueue_upload_into(&[1u8; 8192], &mut data)?;
            block_on(stream.synchronize_async())?;
        }
        Result::<_>::Ok(allocations::live_bytes())
    };
    let (warm, last) = (live_after(50)?, live_after(500)?);
    assert!(last <= warm + (256 << 10), "{warm} bytes became {last}");
    Ok(())
}

fn the_sources_of_a_burst_of_uploads_are_given_back() -> Outcome {
    let rig = Rig::primary()?;
    let [stream] = rig.streams();
    let mut data = stream.zeros(MANY * ROW)?;
    let live_after_a_calm = |data: &mut DeviceBuffer<u32>| {
        for _ in 0..MANY {
            stream.enqueue_upload_into(&[1; ROW], data.slice_mut(..ROW)?)?;
            block_on(stream.synchronize_async())?;
        }
        Result::<_>::Ok(allocations::live_bytes())
    };
    let warm = live_after_a_calm(&mut data)?;
    rig.hold_for(&stream, LONG_HOLD)?;
    upload_rows(&stream, 0, &mut data)?;
    let last = live_after_a_calm(&mut data)?;
    assert!(last <= warm + (128 << 10), "{warm} bytes became {last}");
    Ok(())
}

fn an_enqueued_upload_into_managed_memory_does_not_wait() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], mut managed) = (rig.streams(), rig.context.managed_from(&[1u32, 2])?);
    rig.hold_for(&stream, 2 * LONG_HOLD)?;
    stream.enqueue_upload_into(&[4u32, 5], &mut managed)?;
    assert_busy(&stream);
    assert_eq!(managed.as_host_slice()?, [4, 5]);
    Ok(())
}

/// The large buffer makes the pool grow.
fn memory_of_any_stream_comes_and_goes_under_any_context() -> Outcome {
    let (context, foreign) = (Context::create(0)?, Context::create(0)?);
    let ([own, adopted], per_thread) = (own_and_adopted(&context)?, context.per_thread_stream());
    for stream in [&own, &adopted, &context.default_stream(), &*per_thread] {
        let round = || -> Outcome {
            let (small, large) = (stream.enqueue_upload(&[7u8])?, stream.zeros::<u8>(40 << 20)?);
            assert!(context.pool_usage()?.used > large.len());
            assert_eq!(stream.download(&small)?, [7]);
            drop((small, large));
            stream.synchronize()?;
            context.trim()?;
            assert_eq!(context.pool_usage()?.reserved, 0);
            Ok(())
        };
        round()?;
        context.with_current(round)??;
        foreign.with_current(round)??;
        assert!(driver::current().is_null());
    }
    Ok(())
}

fn a_small_upload_pushes_its_context_only_where_cuda_needs_it() -> Outcome {
    let (context, foreign) = (Context::primary(0)?, Context::create(0)?);
    let stream = context.new_stream()?;
    let count = |call| simulator().unwrap().call_count(call);
    let pushes = || {
        let before = count("cuCtxPush");
        drop(stream.enqueue_upload(&[7u32]).unwrap());
        count("cuCtxPush") - before
    };
    pushes();
    // Without the driver's pools, the crate's own cache always pushes.
    let (usual, for_memory) = match count("cuMemAllocFromPoolAsync") {
        0 => (pushes() - 1, 0),
        _ => (0, 2),
    };
    assert_eq!(context.with_current(pushes)?, usual);
    assert_eq!(pushes(), usual + 1);
    assert_eq!(foreign.with_current(pushes)?, usual + 1 + for_memory);
    Ok(())
}
