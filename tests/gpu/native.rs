//! The crate's own FFT kernels against the f64 reference. The simulator takes a share of each
//! sweep, and a GPU all of it.

mod answers;
mod chunks;
mod shapes;

use crate::support::products::*;
use crate::support::transforms::*;
use crate::support::*;
use answers::*;
use chunks::*;
use cuguard::fft::*;
use cuguard::*;
use fastrand::Rng;
use shapes::*;

tests! {
    short_0, short_1, short_2, short_3, short_4, short_5, short_6, short_7,
    layouts_0, layouts_1,
    powers_of_two,
    larger_lengths,
    real_rows_just_too_long_for_one_pass,
    filters_of_any_length,
    filters_over_several_axes,
    small_images_in_ragged_batches,
    a_filter_that_would_pad_beyond_any_array_is_refused,
    seeded_convolutions,
    long_padded_axes_beside_others,
    long_kernels_on_real_signals,
    halves_of_any_length [Half],
    on_sm_61 [Simulator], on_sm_70 [Simulator], on_sm_75 [Simulator], on_sm_80 [Simulator],
    on_sm_86 [Simulator], on_sm_89 [Simulator], on_sm_120 [Simulator],
    transforms_in_chunks,
    filters_and_convolutions_in_chunks,
    rows_of_a_batch_never_mix,
    a_real_inverse_ignores_what_numpy_does,
    slices_may_start_at_any_element,
    a_half_transform_whose_answer_fits_does_not_overflow [Half],
    lengths_pad_or_cut_the_signal,
    spectrum_lengths_pad_or_cut_the_spectrum,
    responses_broadcast_with_the_batch,
    kernels_broadcast_with_the_batch,
    a_plan_runs_on_its_first_rows,
    first_rows_have_only_their_plans_directions,
    a_stride_of_zero_repeats_an_element,
    strides_too_wide_to_pad_are_refused,
}

macro_rules! shards {
    ($($name:ident $check:ident $argument:literal;)+) => {$(
        fn $name() -> Outcome {
            $check($argument)
        }
    )+};
}

shards! {
    short_0 short 0; short_1 short 1; short_2 short 2; short_3 short 3;
    short_4 short 4; short_5 short 5; short_6 short 6; short_7 short 7;
    layouts_0 layouts 0; layouts_1 layouts 1;
    on_sm_61 on "sm_61"; on_sm_70 on "sm_70"; on_sm_75 on "sm_75"; on_sm_80 on "sm_80";
    on_sm_86 on "sm_86"; on_sm_89 on "sm_89"; on_sm_120 on "sm_120";
}

type FilterCheck = fn(&Stream, (&[usize], &[usize]), Fusion) -> Result<Fusion>;

const FILTERS: [FilterCheck; 4] = [
    check_filter::<Complex<f32>>,
    check_filter::<Real<f32>>,
    check_filter::<Complex<f64>>,
    check_filter::<Real<f64>>,
];

fn generated(real: bool, shape: &[usize], axes: &[usize]) -> Case {
    Case { fusion: GENERATED, scaling: Scaling::Ortho, ..Case::dense(real, shape, axes) }
}

/// Three rows or three columns of this length, in place or not.
fn lines(rng: &mut Rng, real: bool, len: usize) -> Case {
    let (shape, axis) = if rng.u8(..3) == 0 { ([len, 3], 0) } else { ([3, len], 1) };
    Case { in_place: rng.bool(), ..generated(real, &shape, &[axis]) }
}

/// Each length as complex and as real in f32, and as one of them in f64.
fn check_lengths(rng: &mut Rng, lengths: Vec<usize>) -> Outcome {
    let cases = lengths.iter().flat_map(|&len| {
        [(false, 0), (true, 0), (rng.bool(), 1)]
            .map(|(real, precision)| (lines(rng, real, len), PRECISIONS[precision]))
    });
    assert_eq!(check_all(cases)?, 3 * lengths.len());
    Ok(())
}

/// Spread evenly over the logarithms.
fn random_len(rng: &mut Rng, least: usize, most: usize) -> usize {
    (least as f64 * (most as f64 / least as f64).powf(rng.f64())) as usize
}

/// Most lengths have a large prime factor, so half of these are rounded up to one that has none.
fn mixed_len(rng: &mut Rng, least: usize, most: usize) -> usize {
    let (len, prime) = (random_len(rng, least, most), [1, 1, 11, 13, 17, 31][rng.usize(..6)]);
    if rng.bool() { len } else { prime * next_fast_len(len / prime).unwrap() }
}

fn short(shard: usize) -> Outcome {
    let mut rng = Rng::with_seed(shard as u64);
    let lengths =
        (1 + shard..=512).step_by(8).filter(|&len| effort(len <= 32 || rng.u8(..12) == 0, true));
    let lengths = lengths.collect();
    check_lengths(&mut rng, lengths)
}

fn layouts(shard: u64) -> Outcome {
    let count = effort(40, 80);
    assert_eq!(sweep(20 + shard, count, GENERATED)?, count);
    Ok(())
}

fn powers_of_two() -> Outcome {
    check_lengths(&mut Rng::with_seed(22), (6..=effort(15, 20)).map(|power| 1 << power).collect())
}

fn larger_lengths() -> Outcome {
    let mut rng = Rng::with_seed(23);
    let seeded = (0..effort(4, 12)).map(|_| mixed_len(&mut rng, 513, effort(20_000, 2_000_000)));
    let lengths = seeded.chain([1000, 1009, 1088, 4093]).collect();
    check_lengths(&mut rng, lengths)
}

/// Their inverses give a block lines from both ends, which may meet inside one.
fn real_rows_just_too_long_for_one_pass() -> Outcome {
    let cases =
        [65_536, 64 * 945, 64 * 1000].map(|len| (generated(true, &[2, len], &[1]), PRECISIONS[0]));
    assert_eq!(check_all(cases.into_iter())?, 3);
    Ok(())
}

fn filters_of_any_length() -> Outcome {
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, Rng::with_seed(24));
    let seeded = (0..effort(16, 32)).map(|_| mixed_len(&mut rng, 2, effort(9000, 300_000)));
    for (index, len) in seeded.chain([1009, 1024, 4096, 65_536, 65_536, 65_536]).enumerate() {
        FILTERS[index % 4](&stream, (&[2, len], &[1]), GENERATED)?;
    }
    Ok(())
}

fn filters_over_several_axes() -> Outcome {
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, Rng::with_seed(25));
    for index in 0..effort(20, 32) {
        let Case { shape, axes, .. } = Case::random(&mut rng, &LENGTHS, GENERATED);
        FILTERS[index % 4](&stream, (&shape, &axes), GENERATED)?;
    }
    let frames: &[usize] = effort(&[2, 64, 256], &[5, 1024, 1024]);
    Ok(FILTERS[..2]
        .iter()
        .try_for_each(|check| check(&stream, (frames, &[1, 2]), GENERATED).map(drop))?)
}

/// The last block of each batch has fewer images than it has room for.
fn small_images_in_ragged_batches() -> Outcome {
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, Rng::with_seed(28));
    let seeded = (0..effort(8, 40))
        .map(|index| Vec::from_iter((0..2 + index % 2).map(|_| rng.usize(2..[33, 14][index % 2]))));
    let usual = [&[8, 8][..], &[32, 32], &[64, 64], &[16, 16, 16], &[128, 128], &[17], &[31]];
    for (index, image) in seeded.chain(usual.map(Vec::from)).enumerate() {
        // A GPU also takes batches that are too large for its cache, which get other designs.
        let many = effort(5000, 2_500_000 * (index % 2)) / image.iter().product::<usize>();
        let (shape, axes) = ([&[many + 3], &image[..]].concat(), Vec::from_iter(1..=image.len()));
        FILTERS[index / 2 % 4](&stream, (&shape, &axes), GENERATED)?;
        check_all(
            [false, true].map(|real| (generated(real, &shape, &axes), PRECISIONS[0])).into_iter(),
        )?;
    }
    Ok(())
}

fn a_filter_that_would_pad_beyond_any_array_is_refused() -> Outcome {
    let filter = Filter::<Complex<f32>>::builder(&[37; 10]).fusion(GENERATED);
    invalid(filter.build(&Context::primary(0)?), &["overflows"]);
    Ok(())
}

fn seeded_convolutions() -> Outcome {
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, Rng::with_seed(26));
    let checks = [check_convolution::<Real<f32>>, check_convolution::<Complex<f64>>];
    for index in 0..effort(12, 24) {
        let (rank, longest, widest) = [(1, 60_000, 600), (2, 300, 12), (3, 45, 5)][index % 3];
        let mut shape =
            |most| Vec::from_iter((0..rank).map(|_| random_len(&mut rng, 1 + most / 20, most)));
        let (signal, kernel) = ([vec![1 + index % 2], shape(longest)].concat(), shape(widest));
        let mode = [Mode::Full, Mode::Same][rng.usize(..2)];
        checks[usize::from(index % 4 == 3)](
            &stream,
            [&signal, &kernel],
            mode,
            rng.bool(),
            GENERATED,
        )?;
    }
    Ok(())
}

/// Such an axis is split, and its result is shifted to where the padding began.
fn long_padded_axes_beside_others() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    for shape in [[2053, 16], [4, 20_011]] {
        FILTERS[..2]
            .iter()
            .try_for_each(|check| check(&stream, (&shape, &[0, 1]), GENERATED).map(drop))?;
    }
    FILTERS[0](&stream, (&[2, 2053, 16], &[0, 1, 2]), GENERATED)?;
    for mode in [Mode::Same, Mode::Valid] {
        check_convolution::<Real<f32>>(&stream, [&[5000, 4], &[2999, 3]], mode, false, GENERATED)?;
    }
    Ok(())
}

fn long_kernels_on_real_signals() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    for (taps, mode) in [(16_385, Mode::Full), (9002, Mode::Same), (12_001, Mode::Valid)] {
        check_convolution::<Real<f32>>(&stream, [&[40_001], &[taps]], mode, false, GENERATED)?;
    }
    check_convolution::<Real<f64>>(&stream, [&[20_000], &[6000]], Mode::Full, true, GENERATED)?;
    Ok(())
}

fn halves_of_any_length() -> Outcome {
    #[cfg(feature = "half")]
    {
        use half::{bf16, f16};
        let (mut rng, checks): (_, [Check; 2]) =
            (Rng::with_seed(27), [Case::check::<f16>, Case::check::<bf16>]);
        let cases = (0..30)
            .map(|index| (Case::random(&mut rng, &LENGTHS, Fusion::Auto), checks[index % 2]));
        assert_eq!(check_all(cases)?, 30);
        let stream = Context::primary(0)?.new_stream()?;
        check_filter::<Real<f16>>(&stream, (&[3, 24, 50], &[1, 2]), Fusion::Auto)?;
        check_filter::<Complex<bf16>>(&stream, (&[3, 131], &[1]), Fusion::Auto)?;
        check_convolution::<Real<f16>>(&stream, [&[3000], &[21]], Mode::Full, false, Fusion::Auto)?;
    }
    Ok(())
}

/// These lengths are at the edge of some GPU's shared memory. The simulator refuses a launch that
/// is over the limits of the one that it presents.
fn on(gpu: &str) -> Outcome {
    set_variable("CUGUARD_SIM_GPU", gpu);
    let stream = Context::primary(0)?.new_stream()?;
    for len in [6144, 8192, 12_288, 16_384] {
        FILTERS[0](&stream, (&[len], &[0]), GENERATED)?;
    }
    FILTERS[2](&stream, (&[4096], &[0]), GENERATED)?;
    FILTERS[0](&stream, (&[1024, 17], &[0]), GENERATED)?;
    defaults_are_cautious(stream.context())?;
    Ok(check_all([(generated(true, &[16_384], &[0]), PRECISIONS[0])].into_iter()).map(drop)?)
}

/// The model was not fitted on this GPU, so the crate's kernels must save a pass at no more arithmetic.
fn defaults_are_cautious(context: &Context) -> Outcome {
    let filter = |len| {
        Filter::<Complex<f64>>::builder(&[512, len]).axes(&[1]).build(context).map(|it| it.fusion())
    };
    // 1184 is 32 times 37, which the crate would pad to twice the length.
    assert_eq!([filter(1024)?, filter(1184)?], [GENERATED, UNFUSED]);
    let plan = FftPlan::<Complex<f32>>::builder(&[512, 1024]).axes(&[1]).build(context)?;
    assert_eq!(plan.fusion(), Fusion::Exact { forward: Form::Unfused, inverse: Form::Generated });
    let job = job::Job::new(|z: expr::Expr<Complex<f64>>| z.fft(-1).powi(2).ifft(-1));
    let form = |len| job.plan(context, &[&[512, len]]).map(|it| it.fusion());
    assert_eq!([form(1024)?, form(1184)?], [GENERATED, UNFUSED]);
    Ok(())
}
