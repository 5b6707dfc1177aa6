//! How the crate's own kernels get from PTX to the device.

use crate::support::products::*;
use crate::support::transforms::*;
use crate::support::*;
use cuguard::expr::*;
use cuguard::fft::*;
use cuguard::*;
use std::fs;

tests! {
    emitted_kernels_assemble_for_each_gpu [Toolkit],
    kernels_come_from_the_disk_cache_unless_it_is_damaged [Simulator],
    a_first_use_compiles_only_what_it_needs [Simulator],
    small_plans_of_many_shapes_share_a_few_kernels [Simulator],
    no_ptx_is_compiled_by_the_load_that_stalls_other_threads [Simulator],
    linked_ptx_keeps_what_nothing_refers_to,
}

fn compilations() -> u64 {
    simulator().unwrap().call_count("cuLinkComplete")
}

fn use_every_kind_of_kernel(stream: &Stream) -> Outcome {
    let mut bytes = stream.zeros::<[u8; 3]>(10)?;
    stream.fill(&mut bytes, [1, 2, 3])?;
    fftshift(stream, &[4, 8], &[0, 1], &stream.zeros::<[u64; 2]>(32)?, &mut stream.zeros(32)?)?;
    check_convolution::<Real<f32>>(stream, [&[9, 11], &[3, 2]], Mode::Full, true, Fusion::Off)?;
    check_convolution::<Real<f32>>(stream, [&[5000], &[33]], Mode::Same, false, GENERATED)?;
    check_convolution::<Complex<f64>>(stream, [&[9, 11], &[3, 2]], Mode::Full, true, Fusion::Auto)?;
    check_filter::<Real<f64>>(stream, (&[2, 60], &[1]), Fusion::Measured)?;
    check_filter::<Real<f32>>(stream, (&[2, 6, 37], &[1, 2]), GENERATED)?;
    let mixed =
        Map::new(|z: Expr<Complex<f64>>, n: Expr<i8>| z.exp().powf(((n / 3) >> n).cast::<f64>()));
    let (mut pairs, mut index) = (stream.zeros(16)?, stream.zeros(1)?);
    mixed.run(stream, (InPlace(0), 7), &mut pairs)?;
    let plan = FftPlan::<Complex<f64>>::builder(&[16]).fusion(GENERATED);
    plan.build_forward(stream.context(), &mixed, ())?.run(
        stream,
        ((InPlace(0), &stream.zeros(16)?), ()),
        &mut pairs,
    )?;
    let in_pieces = |z: Expr<Complex<f64>>| {
        (0..8).fold(z, |z, _| Expr::complex(z.im().tan(), z.re().powf(z.im()) / 3.0))
    };
    Map::new(in_pieces).run(stream, InPlace(0), &mut pairs)?;
    Reduce::argmax(|z: Expr<Complex<f64>>| z.arg().cast::<f32>().sin())
        .run(stream, &pairs, &mut index)?;
    Reduce::sum(|z: Expr<Complex<f64>>| z.cast::<Complex<f32>>().powf(0.3).re().cast::<i8>())
        .run(stream, &pairs, &mut index)?;
    #[cfg(feature = "half")]
    Map::new(|x: Expr<f64>, n: Expr<i64>| x.cast::<half::bf16>() + (n << n).cast::<half::bf16>())
        .run(stream, (0.1, &index), &mut stream.zeros(1)?)?;
    signal::Resampler::<Real<f32>>::builder(1, 3, 2).build(stream.context())?.resample(
        stream,
        &stream.zeros(64)?,
        &mut stream.zeros(96)?,
    )?;
    job::Job::new(|x: Expr<f32>, sos: Expr<f64>| {
        (x.sosfilt(0, sos.reshape([1, 6])), x.gt(0.0).cummax(0), x.cumprod(0))
    })
    .call(stream, (&stream.zeros::<f32>(100)?, &stream.zeros::<f64>(6)?))?;
    #[cfg(feature = "half")]
    for check in [check_filter::<Real<half::f16>>, check_filter::<Complex<half::bf16>>] {
        check(stream, (&[3, 16], &[1]), GENERATED)?;
    }
    Ok(())
}

/// CUDA 13 dropped the first GPU and 12.4 does not know the last, so CI runs this with both.
fn emitted_kernels_assemble_for_each_gpu() -> Outcome {
    let folder = tempfile::Builder::new().prefix("où est ").tempdir()?;
    set_variable("CUGUARD_DUMP_PTX", folder.path().join("new"));
    use_every_kind_of_kernel(&Context::primary(0)?.new_stream()?)?;
    let mut names = String::new();
    for file in fs::read_dir(folder.path().join("new"))? {
        let path = file?.path();
        let (text, is_old) =
            (fs::read_to_string(&path)?, Library::NvJitLink.version()?.major() == 12);
        for arch in if is_old { ["sm_61", "sm_75", "sm_90"] } else { ["sm_75", "sm_90", "sm_120"] }
        {
            let cubin = Linker::new(arch.parse()?).ptx(&text).link()?;
            assert!(cubin.as_bytes().starts_with(b"\x7fELF"));
        }
        names += &path.to_string_lossy();
    }
    for kind in [
        "copy",
        "multiply",
        "hermitian",
        "gather",
        "scatter",
        "random",
        "difference",
        "pass",
        "map",
        "argmax",
        "scan",
        "polyphase",
        "direct_sum",
        "non_finite_sum",
    ] {
        assert!(names.contains(&format!("cuguard_{kind}")), "no {kind} kernel among {names}");
    }
    Ok(())
}

fn halve_files(path: &std::path::Path) -> std::io::Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| halve_files(&entry?.path()));
    }
    fs::read(path).and_then(|bytes| fs::write(path, &bytes[..bytes.len() / 2]))
}

fn kernels_come_from_the_disk_cache_unless_it_is_damaged() -> Outcome {
    let in_a_new_context = || -> Result<u64> {
        let before = compilations();
        check_filter::<Complex<f32>>(&Context::create(0)?.new_stream()?, (&[48], &[0]), GENERATED)?;
        Ok(compilations() - before)
    };
    assert_eq!([in_a_new_context()?, in_a_new_context()?], [2, 0]);
    halve_files(std::env::var("CUGUARD_CACHE_DIR")?.as_ref())?;
    assert_eq!([in_a_new_context()?, in_a_new_context()?], [2, 0]);
    Ok(())
}

fn a_first_use_compiles_only_what_it_needs() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (builder, mut data) =
        (FftPlan::<Complex<f32>>::builder(&[9, 64]).axes(&[1]), stream.zeros(9 * 64)?);
    builder
        .clone()
        .scaling(Scaling::None)
        .build(stream.context())?
        .inverse_in_place(&stream, &mut data)?;
    assert_eq!(compilations(), 0);
    builder.build(stream.context())?.inverse_in_place(&stream, &mut data)?;
    assert_eq!(compilations(), 1);
    let generated = builder.only(Direction::Forward).fusion(GENERATED).build(stream.context())?;
    generated.first_rows(5)?.forward_in_place(&stream, data.slice_mut(..5 * 64)?)?;
    assert_eq!(compilations(), 2);
    Ok(())
}

fn small_plans_of_many_shapes_share_a_few_kernels() -> Outcome {
    let cases = (1..=100).map(|len| {
        let case =
            Case { fusion: Fusion::Auto, ..Case::dense(len % 3 == 0, &[1 + len % 7, len], &[1]) };
        (case, PRECISIONS[0])
    });
    check_all(cases)?;
    assert!((1..=8).contains(&compilations()), "{} kernels", compilations());
    Ok(())
}

fn no_ptx_is_compiled_by_the_load_that_stalls_other_threads() -> Outcome {
    let rig = Rig::primary()?;
    // SAFETY: the text is whole.
    unsafe { rig.context.load_image(PTX.as_bytes()) }?;
    use_every_kind_of_kernel(&rig.context.new_stream()?)?;
    assert!(compilations() > 10);
    assert_eq!(simulator().unwrap().call_count("compiled while loading"), 0);
    Ok(())
}

/// A linker may drop what it sees no use of.
fn linked_ptx_keeps_what_nothing_refers_to() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let module = stream.context().load_ptx(
        ".version 8.0\n.target sm_50\n.address_size 64
        .visible .global .u32 shown = 5;
        .global .u32 hidden = 6;
        .visible .const .u32 shown_constant = 7;
        .const .u32 hidden_constant = 8;
        .visible .entry first() { ret; }
        .entry second() { ret; }",
    )?;
    for (name, value) in
        ["shown", "hidden", "shown_constant", "hidden_constant"].into_iter().zip(5u32..)
    {
        assert_eq!(stream.download(&module.global::<u32>(name)?)?, [value]);
    }
    assert_eq!(module.function_names()?, ["first", "second"]);
    module.function("second")?;
    Ok(())
}
