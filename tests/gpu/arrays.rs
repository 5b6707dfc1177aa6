//! Arrays, and random views of them against a list of each element's offset.

mod chains;

use crate::support::reference::{self, C64, assert_close};
use crate::support::transforms::{GENERATED, UNFUSED};
use crate::support::*;
use chains::Chain;
use cuguard::expr::*;
use cuguard::fft::{FftPlan, Filter, Real};
use cuguard::*;
use fastrand::Rng;

tests! {
    maps_read_and_write_random_views,
    reductions_read_random_views_and_write_flipped_ones,
    fused_jobs_read_and_write_random_views,
    a_flipped_output_holds_the_data_between_passes,
    flipped_rows_go_through_in_chunks [Simulator],
    reshaping_fails_only_where_no_strides_fit,
    arrays_of_no_axes_are_scalars,
    copies_of_views_keep_every_bit,
    bad_shapes_axes_and_indices_are_refused,
    extreme_strides_and_steps_do_not_overflow,
    flipped_offsets_reach_either_side_of_32_bits [NoSanitizer],
    adopted_memory_has_views,
    tensors_have_views_and_arrays_are_exported [Dlpack],
    host_arrays_of_any_layout_go_there_and_back [Ndarray],
}

type C32 = Complex<f32>;

/// What an output's buffer holds where nothing may be written.
const GUARD: i16 = -7777;

fn stream() -> Result<Stream> {
    Context::primary(0)?.new_stream()
}

fn counting(stream: &Stream, shape: &[usize]) -> Result<Array<i32>> {
    Array::upload(stream, &Vec::from_iter(0..shape.iter().product::<usize>() as i32), shape)
}

fn elements<T: Number>(stream: &Stream, view: View<T>) -> Result<Vec<T>> {
    stream.download(&view.to_array(stream)?)
}

fn maps_read_and_write_random_views() -> Outcome {
    let (stream, mut rng) = (stream()?, Rng::with_seed(1));
    let add = Map::new(|x: Expr<i32>, old: Expr<i32>| x + old);
    for _ in 0..effort(400, 4000) {
        let read = Chain::random(&mut rng, true);
        let source = counting(&stream, &read.whole)?;
        let view = read.view(source.view())?;
        assert_eq!(view.shape(), read.shape, "{read:?}");
        let expected = Vec::from_iter(read.offsets.iter().map(|&offset| offset as i32));
        assert_eq!(elements(&stream, view)?, expected, "{read:?}");

        let write = Chain::random(&mut rng, false);
        let mut expected = vec![i32::from(GUARD); write.whole.iter().product()];
        let mut target = Array::upload(&stream, &expected, &write.whole)?;
        let terms = counting(&stream, &write.shape)?;
        let arguments = (terms.view().flip(..)?, InPlace(0));
        add.run(&stream, arguments, write.view_mut(target.view_mut())?)?;
        write.offsets.iter().rev().zip(0..).for_each(|(&offset, term)| expected[offset] += term);
        assert_eq!(stream.download(&target)?, expected, "{write:?}");
    }
    Ok(())
}

fn reductions_read_random_views_and_write_flipped_ones() -> Outcome {
    let (stream, mut rng) = (stream()?, Rng::with_seed(2));
    let (sum, argmax) = (Reduce::sum(|x: Expr<i32>| x), Reduce::argmax(|x: Expr<i32>| x % 5));
    for _ in 0..effort(150, 1500) {
        let read = Chain::random(&mut rng, true);
        let source = counting(&stream, &read.whole)?;
        let (view, mut scalar) = (read.view(source.view())?, Array::zeros(&stream, &[])?);
        if let Some(most) = read.offsets.iter().map(|offset| offset % 5).max() {
            argmax.run(&stream, &view, &mut scalar)?;
            let first = read.offsets.iter().position(|offset| offset % 5 == most);
            assert_eq!(Some(stream.download(&scalar)?[0] as usize), first, "{read:?}");
        }
        let Some((&len, kept)) = read.shape.split_last() else { continue };
        let write = Chain::ending_in(&mut rng, kept);
        let mut expected = vec![i64::from(GUARD); write.whole.iter().product()];
        let mut target = Array::upload(&stream, &expected, &write.whole)?;
        sum.clone().axes(&[kept.len()]).run(&stream, view, write.view_mut(target.view_mut())?)?;
        for (row, &offset) in write.offsets.iter().enumerate() {
            expected[offset] = read.offsets[row * len..][..len].iter().sum::<usize>() as i64;
        }
        assert_eq!(stream.download(&target)?, expected, "{read:?} {write:?}");
    }
    // This takes two levels.
    let (long, mut index) = (counting(&stream, &[100_003])?, Array::zeros(&stream, &[])?);
    argmax.run(&stream, long.view().flip(0)?, &mut index)?;
    assert_eq!(stream.download(&index)?, [3]);
    Ok(())
}

/// Random values for a chain's whole array, and those that its view has.
fn random_source<T: Number>(
    stream: &Stream,
    rng: &mut Rng,
    chain: &Chain,
) -> Result<(Array<T>, Vec<C64>)> {
    let values = reference::random::<f32>(rng, chain.whole.iter().product(), size_of::<T>() == 8);
    let array = Array::new(reference::upload::<f32, T>(stream, &values)?, &chain.whole)?;
    Ok((array, chain.offsets.iter().map(|&offset| values[offset]).collect()))
}

/// Checks that `job` writes `expected` to the chain's view, and nothing around it.
fn check_written<T: Number>(
    stream: &Stream,
    chain: &Chain,
    expected: &[C64],
    job: impl FnOnce(ViewMut<T>) -> Result<()>,
) -> Result<()> {
    let guards = vec![C64::from(f64::from(GUARD)); chain.whole.iter().product()];
    let mut target = Array::new(reference::upload::<f32, T>(stream, &guards)?, &chain.whole)?;
    job(chain.view_mut(target.view_mut())?)?;
    let mut all = reference::download::<f32, T>(stream, &target.into_buffer())?;
    let take = |&offset: &usize| std::mem::replace(&mut all[offset], guards[0]);
    assert_close(&Vec::from_iter(chain.offsets.iter().map(take)), expected, 1e-5, chain);
    assert!(all == guards, "{chain:?}");
    Ok(())
}

fn fused_jobs_read_and_write_random_views() -> Outcome {
    let (stream, mut rng) = (stream()?, Rng::with_seed(3));
    let (context, weigh) = (stream.context(), Map::new(|z: Expr<C32>, by: Expr<C32>| z * by));
    for turn in 0..effort(24, 240) {
        let fusion = if turn % 4 == 3 { UNFUSED } else { GENERATED };
        let lengths = [1, 2, 3, 6, 8, 15, 16, 37];
        let shape = [(); 2].map(|()| lengths[rng.usize(..lengths.len())]);
        let axes: &[usize] = [&[0][..], &[1], &[0, 1]][turn % 3];
        let mut halved = shape;
        halved[axes[axes.len() - 1]] = shape[axes[axes.len() - 1]] / 2 + 1;
        let [signal, spectrum] = [shape, halved].map(|it| Chain::ending_in(&mut rng, &it));
        let (source, samples) = random_source::<f32>(&stream, &mut rng, &signal)?;
        let (gains, factors) = random_source::<C32>(&stream, &mut rng, &spectrum)?;
        let (source, gains) = (signal.view(source.view())?, spectrum.view(gains.view())?);

        let plan = FftPlan::<Real<f32>>::builder(&shape).axes(axes).fusion(fusion);
        let (plan, forward) = (
            plan.build_forward(context, (), ())?,
            reference::forward(&samples, &shape, axes, true),
        );
        let output = Chain::ending_in(&mut rng, &halved);
        check_written::<C32>(&stream, &output, &forward, |to| {
            plan.run(&stream, (&source, ()), to)
        })?;

        let filter = Filter::<Real<f32>>::builder(&shape).axes(axes).fusion(fusion);
        let filter = filter.build_fused(context, (), &weigh, ())?;
        let product = Vec::from_iter(forward.iter().zip(factors).map(|(z, by)| z * by));
        let points: usize = axes.iter().map(|&axis| shape[axis]).product();
        let filtered = reference::inverse(&product, &shape, axes, true);
        let filtered = reference::scaled(filtered, 1.0 / points as f64);
        check_written::<f32>(&stream, &Chain::ending_in(&mut rng, &shape), &filtered, |to| {
            filter.run(&stream, (&source, &gains, ()), to)
        })?;
    }
    Ok(())
}

/// Both a transform of two axes and one that is too long for a block take several passes.
fn a_flipped_output_holds_the_data_between_passes() -> Outcome {
    let (stream, mut rng) = (stream()?, Rng::with_seed(4));
    for shape in [&[24, 20][..], &[1 << 16]] {
        let axes = Vec::from_iter(0..shape.len());
        let plan = FftPlan::<C32>::builder(shape).fusion(GENERATED);
        let (plan, chain) = (plan.build_forward(stream.context(), (), ())?, Chain::flipped(shape));
        let (source, samples) = random_source::<C32>(&stream, &mut rng, &chain)?;
        check_written::<C32>(
            &stream,
            &chain,
            &reference::forward(&samples, shape, &axes, false),
            |to| plan.run(&stream, (chain.view(source.view())?, ()), to),
        )?;
    }
    Ok(())
}

fn flipped_rows_go_through_in_chunks() -> Outcome {
    set_variable("CUGUARD_SIM_GPU", "sm_90");
    let (stream, shape) = (stream()?, [165, 256, 256]);
    let plan = FftPlan::<Real<f32>>::builder(&shape).axes(&[1, 2]).fusion(GENERATED);
    let plan = plan.build_forward(stream.context(), (), &Map::new(Expr::<C32>::re))?;
    let levels = Array::upload(&stream, &Vec::from_iter((0..165).map(|row| row as f32)), &[165])?;
    let mut spectra = Array::zeros(&stream, plan.output_shape())?;
    let images = levels.view().flip(0)?.reshape([-1, 1, 1])?.broadcast_to(shape)?;
    let launches = || simulator().expect("this needs the simulator").call_count("cuLaunchKernelEx");
    let start = launches();
    plan.run(&stream, (images, ()), spectra.view_mut().flip([0, 2])?)?;
    assert!(launches() - start >= 6);
    let sums = Vec::from_iter((0..165).map(|row| (row << 16) as f32));
    assert_eq!(elements(&stream, spectra.view().at(1, 0)?.at(1, -1)?)?, sums);
    Ok(())
}

fn reshaping_fails_only_where_no_strides_fit() -> Outcome {
    let (stream, mut rng, mut refusals) = (stream()?, Rng::with_seed(5), 0);
    for _ in 0..2000 {
        let chain = Chain::random(&mut rng, true);
        let source = Array::<u8>::zeros(&stream, &chain.whole)?;
        let shape = chains::random_factors(&mut rng, chain.offsets.len());
        let result = chain.view(source.view())?.reshape(&shape);
        assert_eq!(result.is_ok(), chain.has_strides_for(&shape), "{chain:?} to {shape:?}");
        if result.is_err() {
            invalid(result, &["without a copy", "to_array"]);
            refusals += 1;
        }
    }
    assert!(refusals > 100);
    Ok(())
}

fn arrays_of_no_axes_are_scalars() -> Outcome {
    let stream = stream()?;
    let (three, mut one) = (Array::upload(&stream, &[3.0f32], &[])?, stream.zeros(1)?);
    assert_eq!((three.shape(), three.len(), three.is_empty()), (&[][..], 1, false));
    let product = Map::new(|a: Expr<f32>, b: Expr<f32>| a * b);
    product.run(&stream, (&three, &three), ViewMut::new(&mut one, &[])?)?;
    let mut row = Array::upload(&stream, &[1.0f32, 2.0], &[2])?;
    product.run(&stream, (View::strided(&one, &[], &[])?, InPlace(0)), &mut row)?;
    assert_eq!(stream.download(&row)?, [9.0, 18.0]);
    invalid(product.run(&stream, (&row, 1.0), ViewMut::new(&mut one, &[])?), &["shape []"]);
    Reduce::sum(|x: Expr<f32>| x).run(&stream, &three, row.view_mut().at(0, -1)?)?;
    assert_eq!(stream.download(&row)?, [9.0, 3.0]);

    let scale = Map::new(|z: Expr<C32>, by: Expr<f32>| z.re() * by);
    let plan = FftPlan::<Real<f32>>::builder(&[2]).build_forward(stream.context(), (), &scale)?;
    let mut spectrum = Array::zeros(&stream, &[2])?;
    plan.run(&stream, (&row, &three), &mut spectrum)?;
    assert_eq!(stream.download(&spectrum)?, [36.0, 18.0]);
    assert_eq!(three.reshape([1, -1])?.reshape([0; 0])?.into_buffer().len(), 1);
    Ok(())
}

fn copies_of_views_keep_every_bit() -> Outcome {
    fn check<T: Number>(stream: &Stream, skipped: usize) -> Outcome {
        // Among these are NaNs with payloads.
        let bytes = Vec::from_iter((0..skipped + 6 * size_of::<T>()).map(|at| !(at as u8 / 2)));
        let buffer = stream.upload(&bytes)?;
        let view = View::new(buffer.slice(skipped..)?.cast::<T>()?, &[6])?;
        let copy = elements(stream, view.slice(0, 1..)?.flip(0)?)?;
        let expected = bytes[skipped..].chunks(size_of::<T>()).skip(1).rev().flatten();
        assert!(bytemuck::cast_slice::<T, u8>(&copy).iter().eq(expected));
        Ok(())
    }
    let stream = stream()?;
    check::<i8>(&stream, 1)?;
    check::<i16>(&stream, 2)?;
    check::<f32>(&stream, 0)?;
    check::<f64>(&stream, 0)?;
    for misaligned in [0, 1] {
        check::<C32>(&stream, 4 * misaligned)?;
        check::<C64>(&stream, 8 * misaligned)?;
        #[cfg(feature = "half")]
        check::<Complex<half::f16>>(&stream, 2 * misaligned)?;
    }
    Ok(())
}

fn bad_shapes_axes_and_indices_are_refused() -> Outcome {
    let stream = stream()?;
    let mut matrix = counting(&stream, &[2, 3])?;
    invalid(Array::upload(&stream, &[1, 2], &[]), &["has 2 elements", "needs 1"]);
    invalid(Array::<u8>::zeros(&stream, &[1; 17]), &["at most 16 axes"]);
    invalid(Array::<u8>::zeros(&stream, &[usize::MAX, 2]), &["overflows"]);
    invalid(matrix.view().slice(2, ..), &["axis 2", "[2, 3]"]);
    invalid(matrix.view().step_by(0, 0), &["step"]);
    invalid(matrix.view().at(1, -4), &["index -4", "axis 1"]);
    invalid(matrix.view_mut().at(0, 2), &["index 2"]);
    invalid(matrix.view().insert_axis(-4), &["new axis -4"]);
    invalid(matrix.view().reshape([4, -1]), &["cannot be reshaped"]);
    invalid(View::strided(&matrix, &[1; 16], &[0; 16])?.insert_axis(0), &["at most 16 axes"]);
    invalid(matrix.view().permute([0]), &["every axis"]);
    invalid(matrix.view().permute([1, -1]), &["repeated"]);
    invalid(matrix.view_mut().flip([0, -2]), &["repeated"]);
    invalid(matrix.view().reshape([-1, -1]), &["cannot be reshaped"]);
    invalid(matrix.view().broadcast_to([3]), &["does not broadcast"]);
    invalid(matrix.view().broadcast_to([usize::MAX, 2, 3]), &["overflows"]);
    invalid(View::strided(matrix.as_slice().slice(..0)?, &[], &[]), &["beyond"]);
    let elsewhere = Context::create(0)?.new_stream()?;
    for view in [matrix.view(), matrix.view().flip(0)?] {
        refused(view.to_array(&elsewhere), ErrorKind::WrongContext, &[]);
    }

    let buffer = matrix.try_reshape([4, -1]).unwrap_err().into_inner().into_buffer();
    let buffer = Array::try_new(buffer, &[5]).unwrap_err().into_inner();
    assert_eq!(stream.download(&buffer)?, [0, 1, 2, 3, 4, 5]);
    Ok(())
}

fn extreme_strides_and_steps_do_not_overflow() -> Outcome {
    let stream = stream()?;
    let row = counting(&stream, &[4])?;
    for huge in [usize::MAX, usize::MAX / 2, usize::MAX / 2 + 1] {
        let view = View::strided(&row, &[1, 4], &[huge, 1])?.flip(..)?.step_by(0, huge)?;
        assert_eq!(elements(&stream, view.clone().slice(0, 1..)?)?, []);
        assert_eq!(elements(&stream, view.clone().reshape([2, 2])?)?, [3, 2, 1, 0]);
        assert_eq!(elements(&stream, view.slice(1, ..huge)?.step_by(1, huge)?.at(0, 0)?)?, [3]);
        let empty = View::strided(&row, &[0, 9], &[huge, huge])?.flip(..)?.step_by(1, 4)?;
        assert_eq!(elements(&stream, empty.at(1, -1)?)?, []);
    }
    Ok(())
}

fn flipped_offsets_reach_either_side_of_32_bits() -> Outcome {
    set_variable("CUGUARD_SIM_MEMORY", "2560");
    let stream = stream()?;
    for len in [(1 << 31) - 1, (1 << 31) + 3] {
        let mut bytes = Array::<u8>::zeros(&stream, &[len])?;
        let ends = bytes.view_mut().flip(0)?.step_by(0, len / 2)?;
        Map::new(|| (position(0) + 1).cast::<u8>()).run(&stream, (), ends)?;
        assert_eq!(elements(&stream, bytes.view().step_by(0, len / 2)?)?, [3, 2, 1]);
        assert_eq!(elements(&stream, bytes.view().flip(0)?.step_by(0, len - 1)?)?, [1, 3]);
    }
    Ok(())
}

fn adopted_memory_has_views() -> Outcome {
    let stream = stream()?;
    let theirs = stream.upload(&[9, 1, 2, 3, 4, 9])?;
    // SAFETY: `theirs` has four elements from there, and is not used until the array's work has finished.
    let adopted = unsafe { DeviceBuffer::from_raw_borrowed(&stream, theirs.as_raw() + 4, 4, ()) }?;
    let mut array = Array::<i32>::new(adopted, &[2, 2])?;
    let mut column = array.view_mut().at(1, 1)?;
    let source = column.view().to_array(&stream)?;
    Map::new(|x: Expr<i32>| -x).run(&stream, &source, column.view_mut().flip(0)?)?;
    assert_eq!(elements(&stream, column.view())?, [-4, -2]);
    drop(array);
    assert_eq!(stream.download(&theirs)?, [9, 1, -4, 3, -2, 9]);
    Ok(())
}

#[cfg(feature = "dlpack")]
fn tensors_have_views_and_arrays_are_exported() -> Outcome {
    use cuguard::dlpack::Tensor;
    let stream = stream()?;
    for shape in [&[][..], &[0, 2], &[2, 3]] {
        let exported = Tensor::from(counting(&stream, shape)?).export(&stream)?;
        // SAFETY: the struct is a fresh export, ordered on this stream.
        let mut tensor = unsafe { Tensor::<i32>::import(&stream, exported.as_ptr()) }?;
        assert_eq!(tensor.view().shape(), shape);
        let source = counting(&stream, shape)?;
        Map::new(|x: Expr<i32>| x).run(&stream, &source, tensor.view_mut()?.flip(..)?)?;
        assert!(elements(&stream, tensor.view())?.into_iter().eq((0..source.len() as i32).rev()));
    }
    Ok(())
}

#[cfg(feature = "ndarray")]
fn host_arrays_of_any_layout_go_there_and_back() -> Outcome {
    use cuguard::ndarray::{Array3, ArrayD, arr0, s};
    let stream = stream()?;
    let host = Array3::from_shape_fn((2, 3, 4), |(i, j, k)| (100 * i + 10 * j + k) as i32);
    let scalar = arr0(5);
    for view in [
        host.view().into_dyn(),
        host.t().into_dyn(),
        host.slice(s![.., 1.., ..;-2]).into_dyn(),
        host.slice(s![.., ..0, 1]).into_dyn(),
        scalar.view().into_dyn(),
        scalar.broadcast((2, 2)).unwrap().into_dyn(),
    ] {
        let array = Array::from_ndarray(&stream, &view)?;
        assert!(stream.download(&array)?.iter().eq(&view));
        assert_eq!(array.to_ndarray(&stream)?, view);
    }
    invalid(Array::from_ndarray(&stream, &ArrayD::<u8>::zeros(&[1; 17][..])), &["at most 16"]);
    Ok(())
}
