//! Values and gradients against those that `pytorch_cases.py` gets from PyTorch.

use crate::support::assert_close;
use candle_core::safetensors::load_buffer;
use candle_core::{DType, Device, Result, Tensor, Var};
use cuguard::fft::Scaling::{Forward, Ortho};
use cuguard::signal::{Centering, MelScale, Window};
use cuguard_candle::{Frames, LogMel, Spectral};
use libtest_mimic::Trial;
use std::collections::HashMap;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

type Function = fn(&[Tensor]) -> Result<Tensor>;

/// The script has each of these under the same name, with the shapes of its inputs.
const CASES: &[(&str, Function)] = &[
    ("fft", |x| x[0].fft(-1)),
    ("fft_prime", |x| x[0].fft((-1, Ortho))),
    ("fft_long", |x| x[0].fft((-1, Ortho))),
    ("fft_padded_image", |x| x[0].fft(([0, 1], [16, 9], Forward))),
    ("ifft", |x| x[0].ifft(0)),
    ("rfft_even", |x| x[0].rfft(-1)),
    ("rfft_odd", |x| x[0].rfft((-1, Ortho))),
    ("rfft_image", |x| x[0].rfft([-2, -1])),
    ("irfft_even", |x| x[0].irfft((-1, 100))),
    ("irfft_odd", |x| x[0].irfft((-1, 101, Ortho))),
    ("dct", |x| x[0].dct(-1, 2)),
    ("dct_4", |x| x[0].dct((0, Ortho), 4)),
    ("idct", |x| x[0].idct((-1, Ortho), 2)),
    ("stft", |x| x[0].stft(&hann(400, 160))),
    ("stft_options", |x| {
        x[0].stft(&hann(50, 17).fft_len(63).centering(Centering::None).normalized())
    }),
    ("istft", |x| x[0].istft(&hann(64, 16), 310)),
    ("log_mel", |x| x[0].log_mel(&LogMel::new(hann(400, 160), 16_000.0, 40))),
    ("log_mel_options", |x| {
        let mel = LogMel::new(hann(256, 100), 22_050.0, 20).range(50.0, 8000.0).exponent(1.0);
        x[0].log_mel(&mel.scale(MelScale::Slaney).equal_areas().offset(1e-3))
    }),
    ("whisper", |x| x[0].whisper_features(80)),
    ("long_conv", |x| x[0].long_conv(&x[1])),
    ("long_conv_short_kernel", |x| x[0].long_conv(&x[1])),
    ("long_conv_long_kernel", |x| x[0].long_conv(&x[1])),
    ("transposed", |x| x[0].t()?.narrow(1, 1, 21)?.rfft(-1)),
    ("broadcast", |x| x[0].broadcast_as((3, 20, 2))?.fft([0, 1])?.narrow(0, 0, 1)),
    ("planar", |x| x[0].permute((1, 2, 0))?.fft(-1)),
    ("odd_offset", |x| x[0].narrow(0, 1, 60)?.reshape((30, 2))?.ifft(-1)),
    ("odd_stride", |x| x[0].narrow(2, 1, 2)?.irfft((-1, 16))),
];

/// The halves are rounded once. A logarithm's slope magnifies the error of a faint band.
const TOLERANCES: [(DType, f64); 4] =
    [(DType::F64, 1e-12), (DType::F32, 2e-5), (DType::F16, 6e-4), (DType::BF16, 5e-3)];

static EXPECTED: LazyLock<HashMap<String, Tensor>> = LazyLock::new(|| {
    let script = include_str!("pytorch_cases.py");
    let output = Command::new("python3").args(["-c", script]).stderr(Stdio::inherit()).output();
    let output = output.expect("python3 runs");
    assert!(output.status.success(), "pytorch_cases.py has failed");
    load_buffer(&output.stdout, &Device::Cpu).expect("the script writes safetensors")
});

fn hann(len: usize, hop: usize) -> Frames {
    Frames::new(&Window::Hann.periodic(len), hop)
}

pub fn is_installed() -> bool {
    let imports = "import safetensors, scipy, torch, transformers";
    Command::new("python3").args(["-c", imports]).output().is_ok_and(|it| it.status.success())
}

pub fn trials() -> impl Iterator<Item = Trial> {
    CASES.iter().flat_map(|&(name, function)| {
        TOLERANCES.map(|(dtype, tolerance)| {
            let case = format!("{name}::{}", dtype.as_str());
            Trial::test(format!("pytorch::{case}"), move || Ok(check(&case, function, tolerance)?))
        })
    })
}

fn check(case: &str, function: Function, tolerance: f64) -> Result<()> {
    // One device, since each would compile candle's kernels again.
    static DEVICE: LazyLock<Device> =
        LazyLock::new(|| Device::new_cuda(0).expect("there is a GPU"));
    let expected = |what: &str| &EXPECTED[&format!("{case}/{what}")];
    let inputs = (0..).map_while(|index| EXPECTED.get(&format!("{case}/input{index}")));
    let inputs = inputs.map(|it| Ok(Var::from_tensor(&it.to_device(&DEVICE)?)?.into_inner()));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;

    let value = function(&inputs)?;
    assert_eq!(value.dtype(), inputs[0].dtype());
    let mut errors = vec![assert_close(&value, expected("value"), tolerance)?];
    let gradients = (value * expected("seed").to_device(&DEVICE)?)?.backward()?;
    for (index, input) in inputs.iter().enumerate() {
        let gradient = gradients.get(input).expect("each input has a gradient");
        errors.push(assert_close(gradient, expected(&format!("gradient{index}")), tolerance)?);
    }
    println!("{case}: {}", Vec::from_iter(errors.iter().map(|it| format!("{it:.1e}"))).join(" "));
    Ok(())
}
