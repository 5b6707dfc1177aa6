//! Modules, arguments and launch configurations.

use crate::support::*;
use cuguard::*;

tests! {
    bad_launches_are_refused_before_cuda_sees_them,
    an_empty_grid_launches_nothing,
    arguments_can_be_built_at_run_time,
    generic_code_can_append_arguments_as_in_the_first_release,
    structs_globals_and_indirect_buffers_are_ordered,
    dynamic_shared_memory_goes_up_to_the_gpus_limit,
    occupancy_and_attributes_are_reported,
    ptx_is_text_however_it_was_saved,
    a_warm_launch_makes_no_heap_allocation,
    cooperative_and_cluster_launches_synchronise [Gpu, Toolkit],
}

fn bad_launches_are_refused_before_cuda_sees_them() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], scale) = (rig.streams(), rig.module.function("scale_by")?);
    let (mut data, fine) = (stream.upload(&[2.0f32; 4])?, LaunchConfig::for_elements(4));
    // SAFETY: the data has 4 elements, and the launches that would break that are refused.
    unsafe {
        invalid(
            scale.launch(&stream, fine, (&mut data, 4usize, 0.5f64)),
            &["`scale_by`", "argument 3 has 8 bytes", "has 4"],
        );
        invalid(
            scale.launch(&stream, fine, (&mut data, 4usize)),
            &["takes 3 arguments", "given 2"],
        );
        invalid(scale.launch(&stream, fine, (&mut data, 4usize, 0.5f32, 1u8)), &["given 4"]);
        for (config, word) in [
            (LaunchConfig::new([1; 3], [2048, 1, 1]), "block"),
            (LaunchConfig::new([1; 3], [64, 64, 1]), "4096 threads"),
            (LaunchConfig::new([1; 3], [0, 1, 1]), "0 threads"),
            (LaunchConfig::new([1, 65536, 1], [1; 3]), "grid"),
            (LaunchConfig::new([(1 << 32) + 1, 1, 1], [1; 3]), "grid"),
            (LaunchConfig::for_elements(usize::MAX), "grid"),
            (fine.shared_memory(usize::MAX), "shared memory"),
            (fine.cluster([2, 1, 1]), "does not divide"),
            (LaunchConfig::for_elements(1 << 30).cooperative(), "cooperative"),
        ] {
            invalid(scale.launch(&stream, config, (&mut data, 4usize, 0.5f32)), &[word]);
        }
        assert!(simulator().is_none_or(|simulator| simulator.call_count("cuLaunch") == 0));
        scale.launch(&stream, fine, (&mut data, 4usize, 0.5f32))?;
    }
    assert_eq!(stream.download(&data)?, [1.0; 4]);
    Ok(())
}

fn an_empty_grid_launches_nothing() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], would_fault) = (rig.streams(), rig.module.function("write_far_away")?);
    let mut data = stream.upload(&[1.0f32])?;
    for grid in [[0, 0, 1], [5, 0, 1], [0, 1 << 40, 1]] {
        // SAFETY: no thread runs.
        unsafe { would_fault.launch(&stream, LaunchConfig::new(grid, [32, 1, 1]), (&mut data,)) }?;
    }
    assert_eq!(stream.download(&data)?, [1.0]);
    Ok(())
}

fn arguments_can_be_built_at_run_time() -> Outcome {
    let rig = Rig::primary()?;
    let ([stream], mix) = (rig.streams(), rig.module.function("mix")?);
    let (mut target, source) = (stream.upload(&[1u32; 3])?, stream.upload(&[10u32; 3])?);
    let mut first = Args::new();
    first
        .push(&mut target)
        .push(std::ptr::null::<u32>())
        .push_bytes(&3u64.to_ne_bytes())
        .push(1u32);
    // SAFETY: each array has 3 elements, and the raw address is declared.
    unsafe {
        mix.launch(&stream, LaunchConfig::for_elements(3), &first)?;
        mix.launch(&stream, LaunchConfig::for_elements(3), first)?;
        let mut second = Args::new();
        second
            .push(&mut target)
            .push(source.as_raw())
            .push(Indirect(&source))
            .push(3usize)
            .push(0u32);
        mix.launch(&stream, LaunchConfig::for_elements(3), second)?;
    }
    assert_eq!(stream.download(&target)?, [((3 + 1) * 3 + 1) * 3 + 10; 3]);
    Ok(())
}

fn generic_code_can_append_arguments_as_in_the_first_release() -> Outcome {
    fn joined<'a>(first: impl KernelArg<'a>, rest: impl KernelArgs<'a>) -> Args<'a> {
        let mut args = Args::new();
        first.append_to(&mut args);
        rest.append_all(&mut args);
        args
    }
    let rig = Rig::primary()?;
    let ([stream], scale) = (rig.streams(), rig.module.function("scale_by")?);
    let mut data = stream.upload(&[2.0f32; 4])?;
    let args = joined(&mut data, (4usize, 0.5f32));
    // SAFETY: the data has 4 elements.
    unsafe { scale.launch(&stream, LaunchConfig::for_elements(4), args) }?;
    assert_eq!(stream.download(&data)?, [1.0; 4]);
    Ok(())
}

fn structs_globals_and_indirect_buffers_are_ordered() -> Outcome {
    let rig = Rig::primary()?;
    let ([a, b, c], follow) = (rig.streams(), rig.module.function("follow_order")?);
    let (mut table, mut target) = (rig.module.global::<u32>("table")?, c.zeros::<u32>(4)?);
    rig.hold(&a)?;
    a.fill(&mut table, 100)?;
    let order = [target.as_raw(), 2 | 7 << 32];
    // A second lookup is the same memory, and is ordered with the first.
    let again = rig.module.global::<u32>("table")?;
    // SAFETY: the struct points at `target`, and both it and the table are declared.
    unsafe {
        follow.launch(&b, ONE_THREAD, (ByValue(order), Indirect(&mut target), Indirect(&again)))
    }?;
    assert_eq!(c.download(&target)?, [0, 0, 107, 0]);
    invalid(a.copy(&again, &mut table), &["overlap"]);
    invalid(rig.module.global::<[u8; 3]>("table"), &["16 bytes"]);
    refused(rig.module.global::<u32>("chair"), ErrorKind::NotFound, &["`chair`"]);
    drop((rig, follow));
    assert_eq!(c.download(&table)?, [100; 4]);
    Ok(())
}

fn most_shared_memory(rig: &Rig) -> Result<usize> {
    let attribute = DeviceAttribute::MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
    Ok(rig.context.device().attribute(attribute)? as usize)
}

/// That is above 48 KiB on every GPU after Pascal.
fn dynamic_shared_memory_goes_up_to_the_gpus_limit() -> Outcome {
    let rig = Rig::primary()?;
    let (bytes, reverse) =
        (most_shared_memory(&rig)?, rig.module.function("reverse_through_shared")?);
    let ([stream], words) = (rig.streams(), bytes as u32 / 4);
    let (values, config) = ((0..words).collect::<Vec<_>>(), LaunchConfig::for_elements(256));
    let mut data = stream.upload(&values)?;
    // SAFETY: the data and the shared memory both hold this many words.
    unsafe {
        invalid(
            reverse.launch(&stream, config.shared_memory(bytes + 1), (&mut data, words)),
            &["shared memory"],
        );
        reverse.launch(&stream, config.shared_memory(bytes), (&mut data, words))?;
    }
    assert!(stream.download(&data)?.iter().rev().eq(&values));
    Ok(())
}

fn occupancy_and_attributes_are_reported() -> Outcome {
    let rig = Rig::primary()?;
    let function = rig.module.function("reverse_through_shared")?;
    let bytes = most_shared_memory(&rig)?;
    assert!(
        function.blocks_per_multiprocessor(256, bytes)?
            < function.blocks_per_multiprocessor(256, 0)?
    );
    assert!((32..=1024).contains(&function.best_block_size(0)?));
    assert_eq!(function.attribute(FunctionAttribute::MAX_DYNAMIC_SHARED_SIZE_BYTES)?, bytes as i32);
    function.set_attribute(FunctionAttribute::PREFERRED_SHARED_MEMORY_CARVEOUT, 50)?;
    assert_eq!(function.attribute(FunctionAttribute::PREFERRED_SHARED_MEMORY_CARVEOUT)?, 50);
    let calls = simulator().map(|simulator| simulator.call_count(""));
    assert_eq!(rig.module.function("reverse_through_shared")?.as_raw(), function.as_raw());
    assert_eq!(simulator().map(|simulator| simulator.call_count("")), calls);
    Ok(())
}

fn ptx_is_text_however_it_was_saved() -> Outcome {
    let context = Context::primary(0)?;
    let names = context.load_ptx(PTX)?.function_names()?;
    assert!(names.contains(&"mix".into()));
    for saved in [format!("\u{feff}{}", PTX.replace('\n', "\r\n")), format!("{PTX}\0")] {
        assert_eq!(context.load_ptx(&saved)?.function_names()?, names);
    }
    invalid(context.load_ptx("one\ntwo\0three"), &["NUL", "line 2"]);
    for not_ptx in ["", "\x7fELF\x02\x01\x01 cut short"] {
        refused(context.load_ptx(not_ptx), ErrorKind::Build, &["load a module"]);
    }
    Ok(())
}

fn a_warm_launch_makes_no_heap_allocation() -> Outcome {
    let rig = Rig::primary()?;
    let streams = rig.streams::<2>();
    let (mut local, mut shared) = (streams[0].zeros::<u32>(8)?, streams[0].zeros::<u32>(8)?);
    let mut launch_many = || {
        let before = allocations::count();
        for round in 0..50 {
            rig.mix(&streams[0], &mut local, None, 1).unwrap();
            rig.mix(&streams[round % 2], &mut shared, None, 1).unwrap();
        }
        allocations::count() - before
    };
    assert!(launch_many() > 0);
    assert_eq!(launch_many(), 0);
    Ok(())
}

fn cooperative_and_cluster_launches_synchronise() -> Outcome {
    static KERNELS: Program = Program::from_source(
        r#"#include <cooperative_groups.h>
        namespace cg = cooperative_groups;
        extern "C" __global__ void read_neighbour(unsigned* out, unsigned* scratch) {
            scratch[blockIdx.x] = blockIdx.x + 1;
            cg::this_grid().sync();
            out[blockIdx.x] = scratch[(blockIdx.x + 1) % gridDim.x];
        }
        extern "C" __global__ void cluster_rank(unsigned* out) {
        #if __CUDA_ARCH__ >= 900
            out[blockIdx.x] = cg::this_cluster().block_rank();
        #endif
        }"#,
    );
    let stream = Context::primary(0)?.new_stream()?;
    let (mut out, mut scratch, config) =
        (stream.zeros::<u32>(8)?, stream.zeros::<u32>(8)?, LaunchConfig::new([8, 1, 1], [1; 3]));
    // SAFETY: each array has a word for each block.
    unsafe {
        KERNELS.launch("read_neighbour", &stream, config.cooperative(), (&mut out, &mut scratch))
    }?;
    assert_eq!(stream.download(&out)?, [2, 3, 4, 5, 6, 7, 8, 1]);
    // SAFETY: as above.
    let clustered =
        unsafe { KERNELS.launch("cluster_rank", &stream, config.cluster([4, 1, 1]), (&mut out,)) };
    if stream.context().device().attribute(DeviceAttribute::CLUSTER_LAUNCH)? == 0 {
        refused(clustered, ErrorKind::Unsupported, &["9.0"]);
    } else {
        assert_eq!(clustered.and_then(|()| stream.download(&out))?, [0, 1, 2, 3, 0, 1, 2, 3]);
    }
    Ok(())
}
