//! Shares a context, a stream and memory with cudarc, both ways and with no copy. Needs a real GPU.

mod common;

use common::Result;
use cudarc::cublas::{self, CudaBlas};
use cudarc::driver::{self, CudaContext, CudaStream, DevicePtr};
use cuguard::fft::FftPlan;
use cuguard::{Complex, Context, DeviceBuffer, Stream, bytemuck};
use std::process::ExitCode;
use std::sync::Arc;

const LEN: usize = 1 << 16;

fn main() -> ExitCode {
    common::exit_code(run())
}

fn run() -> Result {
    // cudarc panics on first using a library that is missing.
    // SAFETY: these only open NVIDIA's libraries.
    if !unsafe { driver::sys::is_culib_present() && cublas::sys::is_culib_present() } {
        return Err(
            "this example needs a real GPU, with the NVIDIA driver and cuBLAS on the library path"
                .into(),
        );
    }
    let their_context = CudaContext::new(0)?;
    let their_stream = their_context.new_stream()?;
    // SAFETY: the `Arc` that is passed as the owner keeps the context valid.
    let context = unsafe {
        Context::from_raw_borrowed(their_context.cu_ctx().cast(), their_context.clone())
    }?;
    // SAFETY: likewise for the stream, which nobody captures.
    let stream = unsafe {
        Stream::from_raw_borrowed(&context, their_stream.cu_stream().cast(), their_stream.clone())
    }?;
    println!("device: {}", context.device().name()?);

    our_fft_on_their_buffer(&their_stream, &stream)?;
    their_blas_on_our_buffer(&their_stream, &stream)
}

fn our_fft_on_their_buffer(their_stream: &Arc<CudaStream>, stream: &Stream) -> Result {
    let plan = FftPlan::<Complex<f32>>::builder(&[LEN]).build(stream.context())?;
    let signal = common::noise(LEN);
    let theirs = Arc::new(their_stream.clone_htod(bytemuck::cast_slice::<_, f32>(&signal))?);

    let address = theirs.device_ptr(their_stream).0;
    // SAFETY: the memory holds `LEN` complex numbers once this stream's upload is done, the owner
    // keeps it allocated, and cudarc next touches it after the wait below.
    let mut ours =
        unsafe { DeviceBuffer::from_raw_borrowed(stream, address, LEN, theirs.clone()) }?;
    plan.forward_in_place(stream, &mut ours)?;
    drop(ours);
    stream.synchronize()?;

    let spectrum = their_stream.clone_dtoh(&*theirs)?;
    let error = common::check_transform(&signal, bytemuck::cast_slice(&spectrum), LEN)?;
    println!("our FFT on cudarc's buffer and stream: relative error {error:.1e}");
    Ok(())
}

fn their_blas_on_our_buffer(their_stream: &Arc<CudaStream>, stream: &Stream) -> Result {
    let blas = CudaBlas::new(their_stream.clone())?;
    let values: Vec<_> = (0..LEN).map(|i| i as f32).collect();
    // The buffer lives on another stream, and `with_pointers` orders cuBLAS against it.
    let our_stream = stream.context().new_stream()?;
    let mut ours = our_stream.upload(&values)?;

    let factor = -2.5;
    // SAFETY: `data` has `LEN` floats, and the handle works on the stream that they are lent to.
    let scale =
        |data| unsafe { cublas::sys::cublasSscal_v2(*blas.handle(), LEN as i32, &factor, data, 1) };
    stream.with_pointers(&mut ours, scale)?.result()?;

    if !our_stream.download(&ours)?.into_iter().eq(values.iter().map(|value| value * factor)) {
        return Err("cuBLAS did not scale our buffer".into());
    }
    println!("cudarc's cuBLAS on our buffer: all {LEN} values are right");
    Ok(())
}
