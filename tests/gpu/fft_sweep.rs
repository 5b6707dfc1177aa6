//! Seeded random transforms through cuFFT: kind, precision, shape, axes, layout, placement and
//! scaling. The module `native` does the same for the crate's own kernels, apart from the tables of long
//! axes, which are checked here.

use crate::support::reference::{C64, assert_close};
use crate::support::transforms::*;
use crate::support::*;
use cuguard::fft::*;

tests! {
    shard_0, shard_1, shard_2, shard_3,
    default_shard_0, default_shard_1,
    measured_forms,
    odd_real_rows_leave_their_padding_alone,
    prime_lengths,
    chirps_on_either_side_of_the_hosts_limit,
    a_chirp_whose_phases_outgrow_64_bits [Gpu],
    only_long_chirps_take_a_kernel_which_they_share [Simulator],
    an_impulse_gives_the_roots_of_a_long_axis,
    a_prime_above_a_million [Gpu],
    large_calls_repeat_over_a_second_batch_axis,
    half_precision [Half],
}

macro_rules! shards {
    ($($name:ident $seed:literal $fusion:ident;)+) => {$(
        fn $name() -> Outcome {
            // The default leaves such small jobs to cuFFT.
            assert_eq!(sweep($seed, effort(150, 600), Fusion::$fusion)?, 0);
            Ok(())
        }
    )+};
}

shards! {
    shard_0 0 Off; shard_1 1 Off; shard_2 2 Off; shard_3 3 Off;
    default_shard_0 4 Auto; default_shard_1 5 Auto;
}

fn measured_forms() -> Outcome {
    Ok(sweep(7, effort(4, 12), Fusion::Measured).map(drop)?)
}

/// cuFFT by itself writes the element after each such row, the last included.
fn odd_real_rows_leave_their_padding_alone() -> Outcome {
    let case = |(rows, n): (usize, usize)| Case {
        strides: [Some(vec![n + 1, 1]), None],
        ..Case::dense(true, &[rows, n], &[1])
    };
    let cases =
        [1, 2, 16].into_iter().flat_map(|rows| [3, 9, 31, 63, 131].map(|n| case((rows, n))));
    Ok(check_all(cases.flat_map(|case| PRECISIONS.map(|check| (case.clone(), check)))).map(drop)?)
}

fn in_each_kind(shapes: &[(&[usize], &[usize])], placements: &[bool]) -> Outcome {
    let kinds = placements.iter().flat_map(|&in_place| [(in_place, false), (in_place, true)]);
    let cases = kinds.flat_map(|(in_place, real)| {
        shapes.iter().map(move |(shape, axes)| Case { in_place, ..Case::dense(real, shape, axes) })
    });
    Ok(check_all(cases.flat_map(|case| PRECISIONS.map(|check| (case.clone(), check)))).map(drop)?)
}

fn prime_lengths() -> Outcome {
    in_each_kind(&[(&[3, 4093], &[1]), (&[4093, 2], &[0]), (&[131, 131], &[0, 1])], &[false, true])
}

fn a_prime_above_a_million() -> Outcome {
    in_each_kind(&[(&[1_000_003], &[0])], &[false])
}

fn check_generated(cases: &[(bool, usize)]) -> Outcome {
    let case = |&(real, len): &(bool, usize)| Case {
        fusion: GENERATED,
        ..Case::dense(real, &[len], &[0])
    };
    let all = cases.iter().map(case).flat_map(|case| PRECISIONS.map(|check| (case.clone(), check)));
    assert_eq!(check_all(all)?, 2 * cases.len());
    Ok(())
}

/// The device writes the tables above 8192 points. The chirp's sign at its ends follows the length's parity, and
/// those ends share a place if the padded length is `2 * len - 2`, as it is for 8193 and for 8506.
fn chirps_on_either_side_of_the_hosts_limit() -> Outcome {
    check_generated(&[(false, 8189), (false, 8193), (true, 8194), (false, 8506), (true, 20_011)])
}

fn a_chirp_whose_phases_outgrow_64_bits() -> Outcome {
    check_generated(&[(true, 4_194_303)])
}

fn only_long_chirps_take_a_kernel_which_they_share() -> Outcome {
    let (context, folder) = (cuguard::Context::primary(0)?, tempfile::tempdir()?);
    set_variable("CUGUARD_DUMP_PTX", folder.path());
    for (len, expected) in [(8189, 0), (8193, 1), (20_011, 1)] {
        FftPlan::<Real<f32>>::builder(&[len]).fusion(GENERATED).build(&context)?;
        let names = folder.path().read_dir()?.flatten().map(|file| file.file_name());
        let chirps = names.filter(|name| name.to_string_lossy().starts_with("cuguard_chirp"));
        assert_eq!(chirps.count(), expected, "after {len} points");
    }
    Ok(())
}

/// On a GPU the axis is long enough for its twiddles to come from three tables.
fn an_impulse_gives_the_roots_of_a_long_axis() -> Outcome {
    const SAMPLED: usize = 4096;
    let (stream, len) = (cuguard::Context::primary(0)?.new_stream()?, effort(1 << 16, 1 << 27));
    let plan = FftPlan::<C64>::builder(&[len]).only(Direction::Forward).fusion(GENERATED);
    let (mut data, place) = (stream.zeros::<C64>(len)?, len - 12_345);
    stream.fill(data.slice_mut(place..=place)?, C64::ONE)?;
    plan.build(stream.context())?.forward_in_place(&stream, &mut data)?;
    let root = |k: usize| C64::cis(-std::f64::consts::TAU * (k * place % len) as f64 / len as f64);
    for start in [0, len / 3, len - SAMPLED] {
        let actual = stream.download(data.slice(start..start + SAMPLED)?)?;
        assert_close(&actual, &Vec::from_iter((start..start + SAMPLED).map(root)), 5e-15, start);
    }
    Ok(())
}

fn large_calls_repeat_over_a_second_batch_axis() -> Outcome {
    let case = |real| {
        (Case { scaling: Scaling::None, ..Case::dense(real, &[5, 256, 1024], &[1]) }, PRECISIONS[0])
    };
    Ok(check_all([false, true].into_iter().take(effort(1, 2)).map(case)).map(drop)?)
}

fn half_precision() -> Outcome {
    #[cfg(feature = "half")]
    {
        use cuguard::{Context, ErrorKind};
        let (mut rng, checks): (_, [Check; 2]) =
            (fastrand::Rng::with_seed(5), [Case::check::<half::f16>, Case::check::<half::bf16>]);
        check_all((0..effort(100, 300)).map(|index| {
            (Case::random(&mut rng, &[1, 2, 4, 8, 16, 64], Fusion::Off), checks[index % 2])
        }))?;
        let odd = FftPlan::<Real<half::f16>>::builder(&[8, 12]).fusion(Fusion::Off);
        refused(
            odd.build(&Context::primary(0)?),
            ErrorKind::Unsupported,
            &["f16", "powers of two", "length 12"],
        );
    }
    Ok(())
}
