//! Shapes, ordering and errors of maps.

use super::{Strided, unravel};
use crate::support::*;
use cuguard::expr::*;
use cuguard::*;
use fastrand::Rng;

type C32 = Complex<f32>;

fn sum_of_two() -> Map<(u32, u32), u32> {
    Map::new(|a: Expr<u32>, b: Expr<u32>| a + b)
}

pub fn views_broadcast_as_in_numpy() -> Outcome {
    const GUARD: i8 = -77;
    let (stream, mut rng) = (Context::primary(0)?.new_stream()?, Rng::with_seed(3));
    for rank in [1, 2, 3, 5, 16] {
        let axis = rank / 2;
        let map = Map::new(|a: Expr<i16>, z: Expr<C32>| {
            (z * a.cast::<f32>(), (position(axis) + 10 * position(0)).cast::<i8>())
        });
        for _ in 0..effort(25, 200) {
            let lengths = [
                &[0, 1, 5, 700, 5000][..],
                &[0, 1, 3, 7, 70],
                &[1, 2, 3, 19],
                &[1, 2, 3, 4],
                &[1, 1, 2],
            ];
            let lengths = lengths[[1, 2, 3, 5, 16].iter().position(|&it| it == rank).unwrap()];
            let shape = Vec::from_iter((0..rank).map(|_| lengths[rng.usize(..lengths.len())]));
            let [a, z, product, place] =
                [true, true, false, false].map(|it| Strided::new(&mut rng, &shape, it));
            let wholes = Vec::from_iter((0..a.len).map(|_| rng.i16(..)));
            let parts = Vec::from_iter((0..2 * z.len + 1).map(|_| rng.f32()));
            // Rust aligns a complex number only as its parts.
            let [from, to] = [(); 2].map(|()| rng.usize(..2));
            let (inputs, mut outputs) = (
                (stream.upload(&wholes)?, stream.upload(&parts)?),
                (
                    stream.upload(&vec![9.0f32; 2 * product.len + 1])?,
                    stream.upload(&vec![GUARD; place.len])?,
                ),
            );
            let numbers = inputs.1.slice(from..from + 2 * z.len)?.cast()?;
            let products = outputs.0.slice_mut(to..to + 2 * product.len)?.cast()?;
            map.run(
                &stream,
                (
                    View::strided(&inputs.0, &a.shape, &a.strides)?,
                    View::strided(numbers, &z.shape, &z.strides)?,
                ),
                (
                    ViewMut::strided(products, &shape, &product.strides)?,
                    ViewMut::strided(&mut outputs.1, &shape, &place.strides)?,
                ),
            )?;

            let mut expected = (vec![9.0; 2 * product.len + 1], vec![GUARD; place.len]);
            for flat in 0..shape.iter().product() {
                for part in 0..2 {
                    expected.0[to + 2 * product.places[flat] + part] =
                        parts[from + 2 * z.places[flat] + part] * f32::from(wholes[a.places[flat]]);
                }
                let index = unravel(flat, &shape);
                expected.1[place.places[flat]] = (index[axis] + 10 * index[0]) as i8;
            }
            let actual = (stream.download(&outputs.0)?, stream.download(&outputs.1)?);
            assert!(actual == expected, "{shape:?} from {:?} and {:?}", a.shape, z.shape);
        }
    }
    Ok(())
}

pub fn plain_buffers_fill_the_last_axes() -> Outcome {
    let (stream, sum) = (Context::primary(0)?.new_stream()?, sum_of_two());
    let count = |len: u32, step: u32| stream.upload(&Vec::from_iter((0..len).map(|it| it * step)));
    let (whole, mut out) = (count(12, 100)?, stream.zeros(12)?);
    for len in [1, 2, 6, 12] {
        sum.run(&stream, (View::new(&whole, &[2, 3, 2])?, &count(len, 1)?), &mut out)?;
        assert_eq!(stream.download(&out)?, Vec::from_iter((0..12).map(|at| 100 * at + at % len)));
    }
    // A last axis of length 1 is no special case.
    sum.run(&stream, (View::new(whole.slice(..3)?, &[3, 1])?, &count(3, 1)?), out.slice_mut(..3)?)?;
    assert_eq!(stream.download(out.slice(..3)?)?, [0, 101, 202]);

    sum.run(&stream, (1, 2), &mut out)?;
    assert_eq!(stream.download(&out)?, [3; 12]);
    Map::new(|| position(1).cast::<u32>()).run(&stream, (), ViewMut::new(&mut out, &[6, 2])?)?;
    assert_eq!(stream.download(&out)?, [0, 1].repeat(6));
    Ok(sum.run(&stream, (&count(0, 1)?, 5), out.slice_mut(..0)?)?)
}

pub fn several_outputs_are_updated_in_place() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let step = Map::new(|[a, b]: [Expr<u32>; 2], swaps: Expr<bool>| {
        let mut total = a;
        total += b;
        ([swaps.select::<u32>(b, a), total], total.gt(3000))
    });
    let values = Vec::from_iter(0..5000);
    let (mut a, mut b, mut flags) =
        (stream.upload(&values)?, stream.upload(&[7; 5000])?, stream.zeros(5000)?);
    step.run(&stream, ([InPlace(0), InPlace(1)], true), ([&mut a, &mut b], &mut flags))?;
    step.run(&stream, ([InPlace(0), InPlace(1)], InPlace(2)), ([&mut a, &mut b], &mut flags))?;
    let first = values.iter().map(|it| if it + 7 > 3000 { it + 7 } else { 7 });
    assert_eq!(stream.download(&a)?, Vec::from_iter(first));
    assert_eq!(stream.download(&b)?, Vec::from_iter(values.iter().map(|it| it + 14)));
    Ok(())
}

pub fn new_values_and_lengths_compile_nothing() -> Outcome {
    let (stream, sum) = (Context::primary(0)?.new_stream()?, sum_of_two());
    let (total, mut result) = (Reduce::sum(|a: Expr<u32>| a.max(0)), stream.zeros(1)?);
    for len in [5, 1, 2, 3, 1000, 4097, 70_001] {
        let mut data = stream.zeros(len + 1)?;
        sum.run(&stream, (InPlace(0), len as u32), data.slice_mut(len % 2..len + len % 2)?)?;
        total.run(&stream, &data, &mut result)?;
        assert_eq!(stream.download(&result)?, [(len * len) as u64]);
        assert_eq!(simulator().unwrap().call_count("cuLinkComplete"), 3);
    }
    Ok(())
}

pub fn maps_are_ordered_recorded_and_shared() -> Outcome {
    let (sum, total) = (sum_of_two(), Reduce::sum(|a: Expr<u32>| a));
    on_threads(3, |thread| {
        let _turn = one_at_a_time_if_sanitized();
        let rig = if thread == 0 { Rig::primary() } else { Rig::created() }?;
        let [first, second] = rig.streams();
        let (mut data, mut result) = (first.zeros(100_000)?, first.zeros(1)?);
        // The first use of each is in a recording.
        let graph = rig.context.record(|stream| {
            sum.run(stream, (InPlace(0), 1), &mut data)?;
            total.run(stream, &data, &mut result)
        })?;
        for round in 1..=2 {
            rig.hold(&first)?;
            sum.run(&first, (InPlace(0), 10), &mut data)?;
            graph.replay(&second)?;
            assert_eq!(first.download(&result)?, [1_100_000 * round]);
        }
        rig.hold(&first)?;
        total.run(&first, &data, &mut result)?;
        sum.run(&second, (0, 0), &mut data)?;
        assert_eq!(second.download(&result)?, [2_200_000]);
        Ok(())
    })
}

pub fn bad_calls_are_refused() -> Outcome {
    let (rig, sum) = (Rig::primary()?, sum_of_two());
    let [stream] = rig.streams();
    let (six, four, mut out) = (stream.zeros(6)?, stream.zeros(4)?, stream.upload(&[9; 6])?);
    let (wide, tall) = (View::new(&six, &[2, 3])?, View::new(&six, &[3, 2])?);
    invalid(
        sum.run(&stream, (&wide, &tall), &mut out),
        &["argument 1", "[3, 2]", "[2, 3]", "broadcast"],
    );
    invalid(
        sum.run(&stream, (&six, &four), &mut out),
        &["argument 1", "4 elements", "argument 0 has 6"],
    );
    invalid(sum.run(&stream, (&wide, six.slice(..2)?), &mut out), &["argument 1", "`View`"]);
    invalid(
        sum.run(&stream, (&wide, 1), out.slice_mut(..3)?),
        &["output 0", "3 elements", "[2, 3]"],
    );
    invalid(sum.run(&stream, (&six, 1), out.slice_mut(..1)?), &["output 0", "1 elements"]);
    invalid(
        sum.run(&stream, (&wide, 1), ViewMut::new(out.slice_mut(..3)?, &[1, 3])?),
        &["output 0", "[1, 3]"],
    );
    invalid(sum.run(&stream, (InPlace(1), 1), &mut out), &["InPlace(1)", "no such output"]);
    let widen = Map::new(|a: Expr<u8>| a.cast::<u32>());
    invalid(widen.run(&stream, InPlace(0), &mut out), &["u8", "u32"]);
    invalid(Map::new(|| position(1).cast::<u32>()).run(&stream, (), &mut out), &["axis 1", "[6]"]);

    invalid(View::new(&six, &[2, 2]), &["6 elements", "[2, 2]"]);
    invalid(View::new(&six, &[1; 17]), &["at most 16 axes"]);
    invalid(View::strided(&six, &[2, 3], &[4, 1]), &["beyond", "6 elements"]);
    invalid(View::strided(&six, &[3, 3], &[usize::MAX / 2 + 1, 1]), &["beyond"]);
    invalid(View::strided(&six, &[2, 3], &[1]), &["1 strides"]);
    invalid(ViewMut::strided(&mut out, &[2, 3], &[2, 1]), &["overlaps itself"]);
    let huge =
        [[1 << 40, 1], [1, 1 << 40]].map(|shape| View::strided(&six, &shape, &[0, 0]).unwrap());
    invalid(sum.run(&stream, (&huge[0], &huge[1]), &mut out), &["overflows"]);
    let many = Map::new(|all: [Expr<u32>; 20]| all[0]);
    let deep = View::new(six.slice(..1)?, &[1; 16])?;
    invalid(many.run(&stream, [&deep; 20], out.slice_mut(..1)?), &["16 axes", "at most 19"]);

    // Only two lookups of a global can overlap.
    let module = stream.context().load_ptx(
        ".version 8.0\n.target sm_50\n.address_size 64\n.visible .global .u32 words[4];",
    )?;
    let (one, mut other) = (module.global::<u32>("words")?, module.global::<u32>("words")?);
    invalid(
        sum.run(&stream, (one.slice(1..)?, 1), other.slice_mut(..3)?),
        &["output 0 overlaps argument 0"],
    );
    let elsewhere = Context::create(0)?.new_stream()?;
    crossed(sum.run(&elsewhere, (1, 1), &mut out), stream.context(), elsewhere.context());
    crossed(
        sum.run(&stream, (&elsewhere.zeros(6)?, 1), &mut out),
        stream.context(),
        elsewhere.context(),
    );

    sum.run(&stream, (InPlace(0), &wide), &mut out)?;
    assert_eq!(stream.download(&out)?, [9; 6]);
    Ok(())
}

pub fn errors_name_both_sides_of_a_mismatch() -> Outcome {
    let (stream, sum) = (Context::primary(0)?.new_stream()?, sum_of_two());
    let (eight, one, mut out) = (stream.upload(&[2; 8])?, stream.upload(&[1])?, stream.zeros(8)?);
    sum.run(&stream, (&eight, View::new(&one, &[1])?), &mut out)?;
    assert_eq!(stream.download(&out)?, [3; 8]);

    let column = View::new(eight.slice(..4)?, &[4, 1])?;
    invalid(
        sum.run(&stream, (&eight, &column), &mut out),
        &["[4, 1], from argument 1", "give argument 0 a `View`"],
    );
    sum.run(&stream, (View::new(&eight, &[4, 2])?, &column), &mut out)?;
    assert_eq!(stream.download(&out)?, [4; 8]);
    invalid(
        sum.run(&stream, (&eight, 1), ViewMut::new(out.slice_mut(..1)?, &[1])?),
        &["output 0 has the shape [1]", "[8]"],
    );
    Ok(())
}

pub fn bad_closures_are_refused() -> Outcome {
    let stream = Context::primary(0)?.new_stream()?;
    let (mut out, mut escaped) = (stream.zeros::<u32>(3)?, None);
    let _ = Map::new(|a: Expr<u32>| *escaped.insert(a + 1));
    let (escaped, early) = (escaped.unwrap(), Expr::from(1u32));
    for map in [
        Map::new(|a: Expr<u32>| a + escaped),
        Map::new(|_: Expr<u32>| escaped),
        Map::new(|a: Expr<u32>| a * early),
        Map::new(|a: Expr<u32>| std::thread::spawn(move || a + 1).join().unwrap()),
    ] {
        invalid(map.run(&stream, 1, &mut out), &["made outside"]);
    }
    let long = |steps| move |a: Expr<u32>| (0..steps).fold(a, |total, _| total + a);
    invalid(Map::new(long(1_000_000)).run(&stream, 1, &mut out), &["16384 operations"]);
    invalid(Reduce::max(long(16_385)).run(&stream, 1, &mut out), &["16384 operations"]);
    invalid(Map::new(|all: [Expr<u32>; 64]| all[0]).run(&stream, [1; 64], &mut out), &["65", "64"]);

    // Another trace inside a closure, even one that panics, leaves it whole.
    let outer = Map::new(|a: Expr<u32>| {
        let doubled = a + a;
        let gives_up = |_: Expr<u8>| -> Expr<u8> { std::panic::resume_unwind(Box::new(())) };
        assert!(std::panic::catch_unwind(|| drop(Map::new(gives_up))).is_err());
        long(16_000)(doubled)
    });
    outer.run(&stream, 1, &mut out)?;
    assert_eq!(stream.download(&out)?, [32_002; 3]);
    Ok(())
}

pub fn arrays_beyond_32_bits() -> Outcome {
    const ROW: usize = (1 << 31) + 5;
    let stream = Context::primary(0)?.new_stream()?;
    let (mut bytes, mut found) = (stream.zeros::<u8>(2 * ROW)?, stream.zeros(2)?);
    let mark = Map::new(|at: Expr<i64>| (position(1) + position(0)).eq(at).cast::<u8>());
    mark.run(&stream, ROW as i64 - 2, ViewMut::new(&mut bytes, &[2, ROW])?)?;
    assert_eq!(stream.download(bytes.slice(2 * ROW - 4..)?)?, [0, 1, 0, 0]);
    let argmax = Reduce::argmax(|byte: Expr<u8>| byte).axes(&[1]);
    argmax.run(&stream, View::new(&bytes, &[2, ROW])?, &mut found)?;
    assert_eq!(stream.download(&found)?, [ROW as i64 - 2, ROW as i64 - 3]);
    Ok(())
}

/// Few of the elements are touched, so the simulator can run the kernels with wide indices too.
pub fn strides_beyond_32_bits() -> Outcome {
    const STRIDE: usize = (1 << 30) + 3;
    set_variable("CUGUARD_SIM_MEMORY", "2200");
    let stream = Context::primary(0)?.new_stream()?;
    // SAFETY: only the elements that the map writes are read.
    let mut bytes = unsafe { stream.uninit::<u8>(2 * STRIDE + 3) }?;
    let mut view = ViewMut::strided(&mut bytes, &[3, 3], &[STRIDE, 1])?;
    Map::new(|| (10 * position(0) + position(1)).cast::<u8>()).run(&stream, (), &mut view)?;
    let mut sums = stream.zeros(3)?;
    Reduce::sum(|byte: Expr<u8>| byte).axes(&[0]).run(&stream, &view, &mut sums)?;
    assert_eq!(stream.download(&sums)?, [30, 33, 36]);
    assert_eq!(stream.download(bytes.slice(2 * STRIDE..)?)?, [20, 21, 22]);
    Ok(())
}
