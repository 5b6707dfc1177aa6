//! The caller's context is never disturbed, and a handle knows its own.

use crate::support::*;
use cuguard::fft::{Convolution, FftPlan, Filter, PlanCache, Real};
use cuguard::*;
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

tests! {
    devices_describe_themselves,
    primary_contexts_are_one_and_created_ones_differ,
    plan_run_sum_and_drop_repeat_in_each_kind_of_context,
    calls_and_drops_keep_the_current_context,
    dropping_a_plan_on_a_fresh_thread_leaves_it_without_a_context,
    with_current_repairs_what_the_callee_did,
    every_drop_order_is_right,
    handles_of_another_context_are_refused,
    launches_alternate_between_contexts_on_pooled_streams,
    streams_have_priorities,
    events_order_and_time_across_contexts,
    two_devices_run_side_by_side [TwoDevices],
}

type C32 = Complex<f32>;

fn devices_describe_themselves() -> Outcome {
    let (count, device) = (Device::count()?, Device::get(0)?);
    assert!(!device.name()?.is_empty() && device.uuid()? != [0; 16]);
    assert!(device.total_memory()? >= Context::primary(0)?.free_memory()?);
    assert!(device.compute_capability()? >= Version::new(5, 0));
    assert_eq!(device.attribute(DeviceAttribute::WARP_SIZE)?, 32);
    assert!(
        Library::Driver.version()? >= Version::new(12, 4)
            && Library::Cufft.version()?.major() >= 11
    );
    refused(Context::primary(count), ErrorKind::NoDevice, &[&format!("no device {count}")]);
    Ok(())
}

fn primary_contexts_are_one_and_created_ones_differ() -> Outcome {
    let (first, second, created) =
        (Context::primary(0)?, Context::primary(0)?, Context::create(0)?);
    assert!(first == second && first != created);
    let data = first.new_stream()?.upload(&[7u8])?;
    assert_eq!(second.new_stream()?.download(&data)?, [7]);
    Ok(())
}

fn plan_run_sum_and_drop_repeat_in_each_kind_of_context() -> Outcome {
    for rig in [Rig::primary()?, Rig::created()?] {
        let ([stream], count) = (rig.streams(), 128 * 128);
        for round in 1..=5u8 {
            let plan = FftPlan::<C32>::builder(&[128, 128]).build(&rig.context)?;
            let (mut data, mut total) = (stream.zeros(count)?, stream.zeros::<f32>(1)?);
            stream.fill(data.slice_mut(..1)?, C32::new(round.into(), 0.0))?;
            plan.forward_in_place(&stream, &mut data)?;
            let args = (&mut total, &data, 2 * count);
            // SAFETY: the data holds twice `count` floats.
            unsafe {
                rig.module.function("sum")?.launch(
                    &stream,
                    LaunchConfig::for_elements(2 * count),
                    args,
                )
            }?;
            drop(plan);
            // An impulse has a flat spectrum.
            assert_eq!(stream.download(&total)?, [f32::from(round) * count as f32]);
        }
    }
    Ok(())
}

/// Makes every kind of call, checking the current context after each and after each drop.
fn tour(make: fn(usize) -> Result<Context>) -> Outcome {
    let expected = driver::current();
    macro_rules! steps {
        ($($name:pat = $call:expr;)+) => {$(
            let ($name,) = ($call,);
            assert_eq!(driver::current(), expected, "{}", stringify!($call));
        )+};
    }
    steps! {
        context = make(0)?;
        stream = context.new_stream()?;
        pooled = context.pooled_stream()?;
        _ = (context.stream_priorities()?, context.free_memory()?, context.pool_usage()?, stream.priority()?);
        module = context.load_ptx(PTX)?;
        function = module.function("mix")?;
        _ = (function.best_block_size(0)?, module.function_names()?, module.global::<u32>("table")?);
        _ = module.function("missing").unwrap_err();
        _ = context.load_ptx("not ptx").unwrap_err();
        mut words = stream.upload(&[1u32; 64])?;
        _ = Rig { context: context.clone(), module: module.clone() }.mix(&pooled, &mut words, None, 1)?;
        mut pinned = context.pinned_zeros(64)?;
        _ = stream.download_pinned(&words, &mut pinned, 0)?;
        _ = pinned.as_slice()?;
        event = stream.record_event()?;
        _ = (pooled.wait_event(&event)?, event.synchronize()?, event.is_done()?, stream.is_done()?);
        plan = FftPlan::<Real<f32>>::builder(&[64]).build(&context)?;
        (mut signal, mut spectrum) = (stream.zeros(64)?, stream.zeros(33)?);
        _ = plan.forward(&stream, &signal, &mut spectrum)?;
        _ = plan.inverse_preserving(&stream, &spectrum, &mut signal)?;
        mut filter = Filter::<Real<f32>>::builder(&[64]).build(&context)?;
        _ = (filter.set_response(&stream, &spectrum)?, filter.apply_in_place(&stream, &mut signal)?);
        convolution = Convolution::<Real<f32>>::builder(&[64], &[3]).build(&context)?;
        graph = context.record(|stream| plan.forward(stream, &signal, &mut spectrum))?;
        _ = graph.replay(&stream)?;
        _ = stream.with_pointers(&mut words, |_| assert_eq!(driver::current(), context.as_raw()))?;
        _ = (stream.download(&words)?, stream.synchronize()?, context.synchronize()?, context.trim()?);
    }
    let handles: [Box<dyn Any>; 14] = [
        Box::new(graph),
        Box::new(convolution),
        Box::new(filter),
        Box::new(plan),
        Box::new(spectrum),
        Box::new(signal),
        Box::new(event),
        Box::new(pinned),
        Box::new(words),
        Box::new(function),
        Box::new(module),
        Box::new(pooled),
        Box::new(stream),
        Box::new(context),
    ];
    for (index, handle) in handles.into_iter().enumerate() {
        drop(handle);
        assert_eq!(driver::current(), expected, "drop {index}");
    }
    Ok(())
}

fn calls_and_drops_keep_the_current_context() -> Outcome {
    let (primary, foreign) = (Context::primary(0)?, Context::create(0)?);
    tour(Context::primary)?;
    tour(Context::create)?;
    driver::push(&primary);
    tour(Context::primary)?;
    driver::push(&foreign);
    tour(Context::primary)?;
    tour(Context::create)?;
    assert_eq!(
        [driver::pop(), driver::pop(), driver::current()],
        [foreign.as_raw(), primary.as_raw(), std::ptr::null_mut()]
    );
    Ok(())
}

fn dropping_a_plan_on_a_fresh_thread_leaves_it_without_a_context() -> Outcome {
    for context in [Context::primary(0)?, Context::create(0)?] {
        let plan = FftPlan::<C32>::builder(&[128, 128]).build(&context)?;
        let thread = std::thread::spawn(|| {
            drop(plan);
            driver::current().is_null()
        });
        assert!(thread.join().unwrap());
    }
    Ok(())
}

fn with_current_repairs_what_the_callee_did() -> Outcome {
    let (ours, theirs, stray) = (Context::create(0)?, Context::primary(0)?, Context::create(0)?);
    let misdeeds: [&dyn Fn(); 5] = [
        &|| assert_eq!(driver::current(), ours.as_raw()),
        &|| assert_eq!(driver::pop(), ours.as_raw()),
        &|| driver::push(&stray),
        // SAFETY: the context is live.
        &|| unsafe { driver!(cuCtxSetCurrent(stray.as_raw())) },
        &|| std::panic::resume_unwind(Box::new("a panic in the callee")),
    ];
    for stack in [vec![], vec![&theirs], vec![&stray, &theirs]] {
        for (index, misdeed) in misdeeds.iter().enumerate() {
            stack.iter().for_each(|context| driver::push(context));
            assert_eq!(
                catch_unwind(AssertUnwindSafe(|| ours.with_current(misdeed).unwrap())).is_err(),
                index == 4
            );
            stack
                .iter()
                .rev()
                .for_each(|context| assert_eq!(driver::pop(), context.as_raw(), "misdeed {index}"));
            assert!(driver::current().is_null(), "misdeed {index}");
        }
    }
    Ok(())
}

fn every_drop_order_is_right() -> Outcome {
    // Making a context takes a real driver far too long to do 720 times, so most orders share one.
    let primary = Context::primary(0)?;
    for order in (0..720).step_by(if harness::wrapper().is_some() { 37 } else { 1 }) {
        let alone = simulator().is_some() || order % 120 == 0;
        let rig = Rig::of(if alone { Context::create(0)? } else { primary.clone() })?;
        let ([stream], function) = (rig.streams(), rig.module.function("mix")?);
        let (plan, mut buffer) =
            (FftPlan::<C32>::builder(&[64]).build(&rig.context)?, stream.zeros(64)?);
        rig.hold_for(&stream, 200)?;
        plan.forward_in_place(&stream, &mut buffer)?;
        rig.mix(&stream, buffer.as_mut_slice().cast()?, None, 1)?;
        let mut handles: Vec<Box<dyn Any + Send>> = vec![
            Box::new(rig.context),
            Box::new(stream),
            Box::new(rig.module),
            Box::new(function),
            Box::new(plan),
            Box::new(buffer),
        ];
        let mut rest = order;
        for left in (1..=6).rev() {
            let handle = handles.remove(rest % left);
            rest /= left;
            if (order + left) % 2 == 0 {
                std::thread::spawn(|| drop(handle)).join().unwrap()
            } else {
                drop(handle)
            }
        }
    }
    primary.synchronize()?;
    primary.synchronize()?;
    assert_eq!(primary.pool_usage()?.used, 0);
    Ok(())
}

fn handles_of_another_context_are_refused() -> Outcome {
    let (a, b) = (Rig::created()?, Rig::created()?);
    let ([on_a], [on_b]) = (a.streams(), b.streams());
    let (mut words_a, mut words_b) = (on_a.zeros::<u32>(8)?, on_b.zeros::<u32>(8)?);
    let (mut data_a, mut data_b) = (on_a.zeros::<C32>(8)?, on_b.zeros::<C32>(8)?);
    let plan = FftPlan::<C32>::builder(&[8]).build(&a.context)?;
    let graph = a.context.record(|stream| stream.fill(&mut words_a, 1))?;
    let area = fft::WorkArea::new(&b.context);
    for result in [
        a.mix(&on_b, &mut words_b, None, 0),
        a.mix(&on_a, &mut words_b, None, 0),
        plan.forward_in_place(&on_b, &mut data_b),
        plan.forward(&on_a, &data_b, &mut data_a),
        plan.forward(&on_a, &data_a, &mut data_b),
        on_a.copy(&words_b, &mut words_a),
        on_a.fill(&mut words_b, 1),
        on_a.download(&words_b).map(drop),
        on_a.upload_into(&[0; 8], &mut words_b),
        on_a.with_pointers(&words_b, drop),
        graph.replay(&on_b),
        PlanCache::new(1, 0)
            .get(&a.context, &FftPlan::<C32>::builder(&[8]).work_area(&area))
            .map(drop),
    ] {
        crossed(result, &a.context, &b.context);
    }
    a.mix(&on_a, &mut words_a, None, 5)?;
    assert_eq!(on_a.download(&words_a)?, [5; 8]);
    Ok(())
}

fn alternate(rigs: [Rig; 2]) -> Outcome {
    let mut buffers =
        [rigs[0].context.pooled_stream()?.zeros(4)?, rigs[1].context.pooled_stream()?.zeros(4)?];
    let mut expected = [0u32; 2];
    for round in 0..1000 {
        let (side, salt) = (round % 2, round as u32);
        rigs[side].mix(&rigs[side].context.pooled_stream()?, &mut buffers[side], None, salt)?;
        expected[side] = expected[side].wrapping_mul(3).wrapping_add(salt);
    }
    for side in 0..2 {
        assert_eq!(
            rigs[side].context.pooled_stream()?.download(&buffers[side])?,
            [expected[side]; 4]
        );
    }
    Ok(())
}

fn launches_alternate_between_contexts_on_pooled_streams() -> Outcome {
    alternate([Rig::created()?, Rig::created()?])
}

fn two_devices_run_side_by_side() -> Outcome {
    assert_ne!(Device::get(0)?.uuid()?, Device::get(1)?.uuid()?);
    alternate([Rig::primary()?, Rig::of(Context::primary(1)?)?])
}

fn streams_have_priorities() -> Outcome {
    let context = Context::primary(0)?;
    let most_urgent = *context.stream_priorities()?.start();
    assert!(most_urgent < 0);
    assert_eq!(context.new_stream_with_priority(most_urgent - 10)?.priority()?, most_urgent);
    assert_eq!(context.new_stream()?.priority()?, 0);
    Ok(())
}

fn events_order_and_time_across_contexts() -> Outcome {
    let (a, b) = (Rig::primary()?, Rig::created()?);
    let ([on_a], [on_b]) = (a.streams(), b.streams());
    let start = on_a.record_timed_event()?;
    a.hold(&on_a)?;
    let end = on_a.record_timed_event()?;
    on_b.wait_event(&end)?;
    on_b.synchronize()?;
    assert!(end.is_done()? && on_a.is_done()?);
    assert!(end.elapsed_since(&start)?.as_millis() >= 39);
    invalid(on_a.record_event()?.elapsed_since(&start), &["record_timed_event"]);
    crossed(on_b.record_timed_event()?.elapsed_since(&start), &a.context, &b.context);
    Ok(())
}
