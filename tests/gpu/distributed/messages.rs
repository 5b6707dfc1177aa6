//! A communicator's calls, and what becomes of them when ranks differ or are lost.

use super::ranks::*;
use crate::support::*;
use cuguard::distributed::*;
use cuguard::*;
use std::sync::mpsc;
use std::time::{Duration, Instant};

pub fn ranks_pass_messages() -> Outcome {
    on_ranks(3, |world, stream| {
        let (rank, own) = (world.rank(), world.rank() as u32);
        let (next, previous) = ((rank + 1) % 3, (rank + 2) % 3);
        let long = |first: u32| Vec::from_iter(first..first + 300_001);
        let (sent, mut received) = (stream.upload(&long(own))?, stream.zeros(300_001)?);
        world.send_receive(stream, (&sent, next), (&mut received, previous))?;
        assert!(stream.download(&received)? == long(previous as u32));
        // Ranks 0 and 2 swap, and rank 1 copies.
        world.send_receive(stream, (&sent, 2 - rank), (&mut received, 2 - rank))?;
        assert!(stream.download(&received)? == long(2 - own));
        world.broadcast(stream, &mut received, 0)?;
        assert!(stream.download(&received)? == long(2));

        let (sent, mut all) =
            (stream.upload(&[0, 1, 2, 3, 4, 5].map(|it| 10 * own + it))?, stream.zeros(6)?);
        world.all_to_all(stream, &sent, &mut all)?;
        assert_eq!(stream.download(&all)?, [0, 1, 10, 11, 20, 21].map(|it| it + 2 * own));
        world.all_gather(stream, sent.slice(3..5)?, &mut all)?;
        assert_eq!(stream.download(&all)?, [3, 4, 13, 14, 23, 24]);
        world.all_to_all(stream, sent.slice(..0)?, all.slice_mut(..0)?)?;
        world.all_reduce(stream, all.slice_mut(..0)?, Combine::Sum)?;

        macro_rules! reduce {
            ($($type:ty),+) => {$(
                for (combine, expected) in [(Combine::Sum, 4), (Combine::Product, -30), (Combine::Max, 5), (Combine::Min, -3)] {
                    // NCCL reads whole words, so the fourth byte must exist for memcheck, and stay as it is.
                    let own = [2, -3, 5][rank] as $type;
                    let mut values = stream.upload(&[own; 4])?;
                    world.all_reduce(stream, values.slice_mut(..3)?, combine)?;
                    let all = expected as $type;
                    assert_eq!(stream.download(&values)?, [all, all, all, own]);
                }
            )+};
        }
        reduce!(i8, i32, i64, f32, f64);
        let mut greatest = stream.upload(&[[1, u64::MAX, 2][rank]])?;
        world.all_reduce(stream, &mut greatest, Combine::Max)?;
        let mut sum = stream.upload(&[Complex::new(1.0, rank as f32); 2])?;
        world.all_reduce(stream, &mut sum, Combine::Sum)?;
        assert_eq!(
            (stream.download(&greatest)?[0], stream.download(&sum)?[1]),
            (u64::MAX, Complex::new(3.0, 3.0))
        );

        // The sender leaves at once, which must not lose its message.
        match rank {
            1 => world.send(stream, &stream.upload(&long(7))?, 0)?,
            0 => world.receive(stream, &mut received, 1)?,
            _ => {}
        }
        assert!(rank > 0 || stream.download(&received)? == long(7));
        Ok(())
    })
}

pub fn bad_calls_leave_a_communicator_usable() -> Outcome {
    on_ranks(1, |world, stream| {
        let (context, elsewhere) = (stream.context(), Context::create(0)?.new_stream()?);
        invalid(Communicator::builder(&[0; 127], 0, 1).build(context), &["127 bytes"]);
        invalid(Communicator::builder(&[0; 128], 2, 2).build(context), &["rank 2 of 2"]);
        invalid(Communicator::builder(&[0; 128], 0, usize::MAX).build(context), &["65536"]);
        invalid(Communicator::builder(&[0; 128], 0, 2).build(context), &["not an id"]);
        let foreign = Communicator::builder(&[0; 128], 0, 1).build(elsewhere.context());
        refused(foreign, ErrorKind::WrongContext, &["`Context::primary`"]);

        let (one, mut two) = (stream.upload(&[7u32])?, stream.zeros::<u32>(2)?);
        invalid(world.send(stream, &one, 1), &["no rank 1"]);
        invalid(world.send(stream, &one, 0), &["reach itself"]);
        invalid(world.send_receive(stream, (&one, 0), (&mut two, 0)), &["one size"]);
        invalid(world.broadcast(stream, &mut two, 1), &["no rank 1"]);
        invalid(world.all_to_all(stream, &one, &mut two), &["send 1", "receive 2"]);
        invalid(world.all_gather(stream, &one, &mut two), &["into 2"]);
        let shorts = world.all_reduce(stream, &mut stream.zeros::<i16>(1)?, Combine::Sum);
        refused(shorts, ErrorKind::Unsupported, &["i16"]);
        let complex = world.all_reduce(stream, &mut stream.zeros::<Complex<f32>>(1)?, Combine::Max);
        refused(complex, ErrorKind::Unsupported, &["Complex<f32>", "Max"]);
        crossed(world.broadcast(&elsewhere, &mut two, 0), context, elsewhere.context());
        crossed(
            world.broadcast(stream, &mut elsewhere.zeros::<u8>(1)?, 0),
            context,
            elsewhere.context(),
        );
        context.record(|stream| {
            refused(world.broadcast(stream, &mut two, 0), ErrorKind::Capture, &["other ranks"]);
            Ok(())
        })?;
        world.all_gather(stream, &one, two.slice_mut(1..)?)?;
        assert_eq!(stream.download(&two)?, [0, 7]);
        Ok(())
    })
}

pub fn calls_that_differ_fail_on_both_sides() -> Outcome {
    on_ranks(2, |world, stream| {
        let rank = world.rank();
        let (sent, mut data) = (stream.upload(&[9u32; 4])?, stream.upload(&[rank as u32; 4])?);
        let differ = |result, words: &[&str]| drop(refused(result, ErrorKind::Disagreement, words));
        differ(
            match rank {
                0 => world.send(stream, &sent, 1),
                _ => world.receive(stream, data.slice_mut(..2)?, 0),
            },
            &["16 bytes from rank 0", "8 bytes from rank 0"],
        );
        differ(world.send(stream, &sent, 1 - rank), &["a message"]);
        differ(
            world.all_reduce(stream, data.slice_mut(rank..)?, Combine::Sum),
            &["4 u32", "3 u32"],
        );
        differ(
            world.all_reduce(stream, &mut data, [Combine::Sum, Combine::Max][rank]),
            &["Sum", "Max"],
        );
        differ(world.broadcast(stream, &mut data, rank), &["from rank 0", "from rank 1"]);
        differ(
            match rank {
                0 => world.all_gather(stream, sent.slice(..2)?, &mut data),
                _ => world.broadcast(stream, &mut data, 0),
            },
            &["all-gather", "broadcast"],
        );
        world.all_reduce(stream, &mut data, Combine::Sum)?;
        assert_eq!(stream.download(&data)?, [1; 4]);
        Ok(())
    })
}

fn send_amid_a_call_of_all(count: usize) -> Outcome {
    on_ranks(count, |world, stream| {
        let (sent, mut received) = (stream.zeros::<u32>(6)?, stream.zeros(6)?);
        world.all_to_all(stream, &sent, &mut received)?;
        world.set_timeout(2 * SHORT)?;
        if world.rank() == count - 1 {
            refused(world.send(stream, &sent, 0), ErrorKind::RankLost, &[]);
        }
        refused(world.all_to_all(stream, &sent, &mut received), ErrorKind::RankLost, &[]);
        Ok(())
    })
}

/// Rank 1 cannot see that the other two are now a call apart.
pub fn a_message_amid_a_call_of_all_ranks_closes_the_communicator() -> Outcome {
    send_amid_a_call_of_all(3)
}

pub fn a_message_amid_a_call_of_both_ranks_closes_the_communicator() -> Outcome {
    send_amid_a_call_of_all(2)
}

/// Untold, rank 0 would take rank 1's next sum for the one that was refused.
pub fn a_call_of_all_ranks_in_a_host_function_closes_the_communicator() -> Outcome {
    on_ranks(2, |world, stream| {
        let mut data = stream.upload(&[1u32])?;
        world.all_reduce(stream, &mut data, Combine::Sum)?;
        world.set_timeout(SHORT)?;
        if world.rank() == 1 {
            let (mut held, (sender, receiver)) =
                ((world.clone(), stream.clone(), stream.duplicate(&data)?), mpsc::channel());
            stream.run_on_host(move || {
                let result = held.0.all_reduce(&held.1, &mut held.2, Combine::Sum);
                sender.send((result, held)).unwrap();
            })?;
            stream.synchronize()?;
            invalid(receiver.recv()?.0, &["host function"]);
        }
        let words = [&[][..], &["could not be told", "host function"]][world.rank()];
        refused(world.all_reduce(stream, &mut data, Combine::Sum), ErrorKind::RankLost, words);
        Ok(())
    })
}

pub fn ranks_pass_messages_on_default_streams() -> Outcome {
    on_ranks(2, |world, stream| {
        // A per-thread stream keeps its context until its thread ends.
        on_threads(1, |_| {
            let context = stream.context();
            world.move_to_this_thread()?;
            for stream in [&*context.per_thread_stream(), &context.default_stream()] {
                let mut data = stream.upload(&vec![1 + world.rank() as u32; 1 << 20])?;
                world.all_reduce(stream, &mut data, Combine::Sum)?;
                assert!(stream.download(&data)? == vec![3; 1 << 20]);
            }
            Ok(())
        })
    })
}

pub fn messages_follow_and_precede_other_work() -> Outcome {
    on_ranks(2, |world, stream| {
        let (rig, peer) = (Rig::of(stream.context().clone())?, 1 - world.rank());
        let ([writer, reader], [mut sent, mut received, mut old]) =
            (rig.streams(), [(); 3].map(|()| stream.zeros::<u32>(999).unwrap()));
        // The first round connects the ranks, which takes longer than a hold.
        for round in 1..=2 {
            rig.hold_for(&writer, LONG_HOLD / 2)?;
            writer.fill(&mut sent, 10 * round + world.rank() as u32)?;
            rig.hold_for(&reader, LONG_HOLD)?;
            reader.copy(&received, &mut old)?;
            world.send_receive(stream, (&sent, peer), (&mut received, peer))?;
        }
        assert_eq!(writer.download(&received)?, [20 + peer as u32; 999]);
        assert_eq!(writer.download(&old)?, [10 + peer as u32; 999]);
        rig.hold_for(&writer, LONG_HOLD / 2)?;
        writer.fill(&mut sent, 4)?;
        world.all_reduce(stream, &mut sent, Combine::Sum)?;
        assert_eq!(reader.download(&sent)?, [8; 999]);
        Ok(())
    })
}

/// Asserts that the call finds a rank lost, and that the process can go on.
#[track_caller]
fn finds_a_rank_lost<T: std::fmt::Debug>(
    stream: &Stream,
    call: impl FnOnce() -> Result<T>,
) -> Outcome {
    let start = Instant::now();
    let error = refused(call(), ErrorKind::RankLost, &[]);
    println!("after {:.1?}: {error}", start.elapsed());
    stream.context().synchronize()?;
    let id = Communicator::new_id(stream.context())?;
    let (alone, mut data) =
        (Communicator::builder(&id, 0, 1).build(stream.context())?, stream.upload(&[5u8])?);
    alone.all_reduce(stream, &mut data, Combine::Sum)?;
    assert_eq!(stream.download(&data)?, [5]);
    Ok(())
}

pub fn a_rank_that_never_comes_is_an_error() -> Outcome {
    as_ranks(3, |rank, builder, stream| match rank {
        2 => Ok(()),
        _ => finds_a_rank_lost(&stream, || builder.timeout(SHORT).build(stream.context())),
    })
}

/// Rank 1 takes part in one sum, and then does `instead` of the next.
fn lose_a_rank(count: usize, instead: fn() -> Outcome) -> Outcome {
    on_ranks(count, |world, stream| {
        let mut data = stream.upload(&[1u32; 1000])?;
        world.all_reduce(stream, &mut data, Combine::Sum)?;
        if world.rank() == 1 {
            return instead();
        }
        world.set_timeout(SHORT)?;
        finds_a_rank_lost(stream, || world.all_reduce(stream, &mut data, Combine::Sum))?;
        refused(world.broadcast(stream, &mut data, 0), ErrorKind::RankLost, &["closed"]);
        Ok(())
    })
}

pub fn a_rank_that_dies_is_an_error() -> Outcome {
    lose_a_rank(3, || {
        std::thread::sleep(SHORT / 2);
        // SAFETY: the process ends here, with nothing released.
        unsafe { libc::_exit(0) }
    })
}

pub fn a_silent_rank_is_an_error() -> Outcome {
    lose_a_rank(2, await_rank_0)
}

/// Rank 1 comes only after rank 0's device has been idle, with rank 0 waiting in each kind of call.
pub fn a_late_rank_leaves_the_device_idle() -> Outcome {
    const FOLDER: &str = "CUGUARD_TEST_SIGNALS";
    let own = tempfile::tempdir()?;
    let folder = std::env::var_os(FOLDER).map_or(own.path().into(), std::path::PathBuf::from);
    set_variable(FOLDER, &folder);
    on_ranks(2, |world, stream| {
        let (rank, mut data) = (world.rank(), stream.upload(&[1 + world.rank() as u32; 4])?);
        // The first round connects the ranks, for which NCCL itself waits on the host.
        for (round, is_late) in [false, false, true, true].into_iter().enumerate() {
            let signal = folder.join(round.to_string());
            std::thread::scope(|scope| {
                if is_late && rank == 0 {
                    scope.spawn(|| {
                        std::thread::sleep(SHORT / 4);
                        stream.context().synchronize().unwrap();
                        std::fs::write(&signal, "").unwrap();
                    });
                } else if is_late {
                    eventually("rank 0's device was idle", || signal.exists());
                }
                match (round % 2, rank) {
                    (0, _) => world.all_reduce(stream, &mut data, Combine::Sum),
                    (_, 0) => world.receive(stream, &mut data, 1),
                    _ => world.send(stream, &data, 0),
                }
            })?;
        }
        assert_eq!(stream.download(&data)?, [6; 4]);
        Ok(())
    })
}

/// Both of rank 0's neighbours are in time, but rank 2, which is theirs, is not. The simulator reports a
/// wait for the device while NCCL is waiting on it.
pub fn a_late_rank_in_a_ring_leaves_far_devices_idle() -> Outcome {
    on_ranks(4, |world, stream| {
        let (rank, (sent, mut received)) =
            (world.rank(), (stream.upload(&[world.rank(); 4])?, stream.zeros(4)?));
        let (next, previous) = ((rank + 1) % 4, (rank + 3) % 4);
        std::thread::scope(|scope| {
            if rank == 2 {
                std::thread::sleep(3 * SHORT);
            } else {
                scope.spawn(|| {
                    std::thread::sleep(3 * SHORT / 2);
                    stream.context().synchronize().unwrap();
                });
            }
            world.send_receive(stream, (&sent, next), (&mut received, previous))
        })?;
        assert_eq!(stream.download(&received)?, [previous; 4]);
        Ok(())
    })
}

/// Rank 1 makes its call in time, but its buffer is not ready. The simulator reports a wait for the
/// device while NCCL is waiting on it.
pub fn a_rank_with_earlier_work_leaves_the_other_device_idle() -> Outcome {
    on_ranks(2, |world, stream| {
        let (rig, mut data) = (Rig::of(stream.context().clone())?, stream.upload(&[1u32; 4])?);
        let [writer] = rig.streams();
        world.all_reduce(stream, &mut data, Combine::Sum)?;
        std::thread::scope(|scope| {
            if world.rank() == 0 {
                scope.spawn(|| {
                    std::thread::sleep(SHORT / 4);
                    stream.context().synchronize().unwrap();
                });
            } else {
                rig.hold_for(&writer, 4 * LONG_HOLD)?;
                writer.fill(&mut data, 5)?;
            }
            world.all_reduce(stream, &mut data, Combine::Sum)
        })?;
        assert_eq!(stream.download(&data)?, [7; 4]);
        Ok(())
    })
}

/// A system error, as from a small /dev/shm, is rank 1's own, and ends rank 0's wait inside NCCL.
pub fn a_rank_that_fails_in_nccl_is_lost_at_once() -> Outcome {
    on_ranks(2, |world, stream| {
        let mut data = stream.upload(&[1u32; 4])?;
        world.set_timeout(Duration::from_secs(20))?;
        if world.rank() == 1 {
            simulator().unwrap().fail_next("ncclGroupStart", 2);
        }
        let result = world.all_reduce(stream, &mut data, Combine::Sum);
        match world.rank() {
            0 => refused(result, ErrorKind::RankLost, &["rank 1 has died, or has closed"]),
            _ => refused(result, ErrorKind::Other, &["/dev/shm", "--shm-size"]),
        };
        Ok(())
    })
}

pub fn an_old_nccl_is_refused() -> Outcome {
    set_variable("CUGUARD_SIM_NCCL_VERSION", "22203");
    let id = Communicator::new_id(&Context::primary(0)?);
    refused(id, ErrorKind::Unsupported, &["NCCL 2.22 is too old", "2.23 or later"]);
    Ok(())
}

/// The simulator would report any of these calls if it reached NCCL.
pub fn a_lone_rank_and_empty_messages_need_no_transfer() -> Outcome {
    on_ranks(2, |world, stream| {
        let (own, mut all, peer) = (stream.upload(&[3u32, 4])?, stream.zeros(2)?, 1 - world.rank());
        world.send_receive(stream, (own.slice(..0)?, peer), (all.slice_mut(..0)?, peer))?;
        world.all_gather(stream, own.slice(..0)?, all.slice_mut(..0)?)?;
        world.broadcast(stream, all.slice_mut(..0)?, 1)?;

        let alone = Communicator::builder(&Communicator::new_id(stream.context())?, 0, 1)
            .build(stream.context())?;
        alone.all_gather(stream, &own, &mut all)?;
        alone.all_reduce(stream, &mut all, Combine::Product)?;
        alone.broadcast(stream, &mut all, 0)?;
        assert_eq!(stream.download(&all)?, [3, 4]);
        Ok(())
    })
}

pub fn a_failure_to_join_leaks_nothing() -> Outcome {
    let join = || {
        let context = Context::primary(0)?;
        Communicator::builder(&Communicator::new_id(&context)?, 0, 1).build(&context).map(drop)
    };
    for call in ["ncclGetUniqueId", "ncclCommInitRankConfig", "ncclCommGetAsyncError"] {
        simulator().unwrap().fail_next(call, 999);
        refused(join(), ErrorKind::Other, &[call]);
        assert_eq!(simulator().unwrap().live_objects(), [""; 0], "after {call}");
    }
    Ok(join()?)
}

pub fn a_failed_call_between_ranks_leaks_nothing() -> Outcome {
    on_ranks(2, |world, stream| {
        let (context, mut data) = (stream.context(), stream.zeros::<f32>(9)?);
        let communicators = || {
            simulator()
                .unwrap()
                .live_objects()
                .iter()
                .filter(|it| it.contains("ommunicator"))
                .count()
        };
        for call in [
            "ncclGroupStart",
            "ncclAllReduce",
            "ncclGroupEnd",
            "ncclCommGetAsyncError",
            "cuEventQuery",
        ] {
            let mut id = stream.upload(&Communicator::new_id(context)?)?;
            world.broadcast(stream, &mut id, 0)?;
            let id = stream.download(&id)?;
            let other = Communicator::builder(&id, world.rank(), 2).build(context)?;
            assert_eq!(communicators(), 2);
            // A rank could see the other leave before it queries an event, so only one fails there.
            let (kind, words) = if call == "cuEventQuery" && world.rank() == 1 {
                (ErrorKind::RankLost, "rank 0")
            } else {
                simulator().unwrap().fail_next(call, 999);
                (ErrorKind::Other, call)
            };
            refused(other.all_reduce(stream, &mut data, Combine::Sum), kind, &[words]);
            assert_eq!(communicators(), 1, "after {call}");
            // A group must end although its only call has failed. That happens once, since the communicator closes.
            let violations = simulator().unwrap().take_violations();
            assert_eq!(violations.len(), usize::from(call == "ncclAllReduce"), "{violations:?}");
            assert!(violations.iter().all(|it| it.contains("moves nothing")), "{violations:?}");
        }
        Ok(())
    })
}
