"""Writes the inputs, values and gradients of the cases in pytorch.rs, as safetensors.

Inputs are rounded to each type, and PyTorch then works on them in f64.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import safetensors.torch
import scipy.fft
import torch
from torch import Tensor, fft
from transformers.audio_utils import mel_filter_bank

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
TYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
}


def paired(x: Tensor) -> Tensor:
    return torch.complex(x[..., 0], x[..., 1])


def hermitian(x: Tensor, length: int, axis: int = -1) -> Tensor:
    """Drops the imaginary parts that a real inverse ignores, but that cuFFT may not."""
    z = paired(x).movedim(axis, -1)
    has_phase = 2 * torch.arange(z.shape[-1], device=DEVICE) % length != 0
    return torch.complex(z.real, z.imag * has_phase).movedim(-1, axis)


def table(values: Any) -> Tensor:
    return torch.tensor(values, dtype=torch.float64, device=DEVICE)


def hann(length: int) -> Tensor:
    return torch.hann_window(length, dtype=torch.float64, device=DEVICE)


def stft(x: Tensor, length: int, hop: int) -> Tensor:
    return torch.stft(x, length, hop, window=hann(length), return_complex=True)


def stft_options(x: Tensor) -> Tensor:
    return torch.stft(
        x, 63, 17, 50, hann(50), center=False, normalized=True, return_complex=True
    )


def cosines(x: Tensor, transform: Any, kind: int, norm: str) -> Tensor:
    return x @ table(transform(np.eye(x.shape[-1]), kind, norm=norm))


def log_mel(x: Tensor) -> Tensor:
    bank = table(mel_filter_bank(201, 40, 0, 8000, 16_000))
    return (bank.T @ stft(x, 400, 160).abs() ** 2 + 1e-6).log()


def log_mel_options(x: Tensor) -> Tensor:
    bank = table(mel_filter_bank(129, 20, 50, 8000, 22_050, "slaney", "slaney"))
    return (bank.T @ stft(x, 256, 100).abs() + 1e-3).log()


def whisper(x: Tensor) -> Tensor:
    bank = table(mel_filter_bank(201, 80, 0, 8000, 16_000, "slaney", "slaney"))
    clips = torch.nn.functional.pad(x, (0, 480_000 - x.shape[-1]))
    powers = bank.T @ stft(clips, 400, 160)[..., :-1].abs() ** 2
    levels = powers.clamp(min=1e-10).log10()
    return (torch.maximum(levels, levels.amax((-2, -1), keepdim=True) - 8) + 4) / 4


def long_conv(x: Tensor, kernel: Tensor) -> Tensor:
    """A direct sum, so that it shares no mistake in padding with a transform."""
    taps = kernel.shape[-1]
    windows = torch.nn.functional.pad(x, (taps - 1, 0)).unfold(-1, taps, 1)
    return (windows * kernel.flip(-1).unsqueeze(-2)).sum(-1)


CASES: dict[str, tuple[Callable[..., Tensor], list[tuple[int, ...]]]] = {
    "fft": (lambda x: fft.fft(paired(x)), [(3, 256, 2)]),
    "fft_prime": (lambda x: fft.fft(paired(x), norm="ortho"), [(2, 1019, 2)]),
    "fft_long": (lambda x: fft.fft(paired(x), norm="ortho"), [(100_003, 2)]),
    "fft_padded_image": (
        lambda x: fft.fft2(paired(x), (16, 9), norm="forward"),
        [(12, 14, 2)],
    ),
    "ifft": (lambda x: fft.ifft(paired(x), dim=0), [(45, 4, 2)]),
    "rfft_even": (fft.rfft, [(2, 3, 1000)]),
    "rfft_odd": (lambda x: fft.rfft(x, norm="ortho"), [(3, 131)]),
    "rfft_image": (fft.rfft2, [(2, 24, 35)]),
    "irfft_even": (lambda x: fft.irfft(hermitian(x, 100), 100), [(3, 51, 2)]),
    "irfft_odd": (
        lambda x: fft.irfft(hermitian(x, 101), 101, norm="ortho"),
        [(3, 51, 2)],
    ),
    "dct": (lambda x: cosines(x, scipy.fft.dct, 2, "backward"), [(3, 77)]),
    "dct_4": (lambda x: cosines(x.T, scipy.fft.dct, 4, "ortho").T, [(32, 5)]),
    "idct": (lambda x: cosines(x, scipy.fft.idct, 2, "ortho"), [(3, 40)]),
    "stft": (lambda x: stft(x, 400, 160), [(2, 3001)]),
    "stft_options": (stft_options, [(500,)]),
    "istft": (
        lambda x: torch.istft(
            hermitian(x, 64, -2), 64, 16, window=hann(64), length=310
        ),
        [(2, 33, 20, 2)],
    ),
    "log_mel": (log_mel, [(2, 4000)]),
    "log_mel_options": (log_mel_options, [(3000,)]),
    "whisper": (whisper, [(2, 20_000)]),
    "long_conv": (long_conv, [(2, 3, 1024), (3, 1024)]),
    "long_conv_short_kernel": (long_conv, [(2, 701), (33,)]),
    "long_conv_long_kernel": (long_conv, [(50,), (2, 90)]),
    "transposed": (lambda x: fft.rfft(x.T[:, 1:22]), [(25, 6)]),
    "broadcast": (lambda x: fft.fft2(paired(x.expand(3, 20, 2)))[:1], [(20, 2)]),
    "planar": (lambda x: fft.fft(paired(x.permute(1, 2, 0))), [(2, 3, 48)]),
    "odd_offset": (lambda x: fft.ifft(paired(x[1:61].reshape(30, 2))), [(64,)]),
    "odd_stride": (lambda x: fft.irfft(hermitian(x[..., 1:], 16), 16), [(4, 9, 3)]),
}


def main() -> None:
    torch.manual_seed(1)
    saved = {}
    for name, (function, shapes) in CASES.items():
        for type_name, dtype in TYPES.items():
            case = {f"input{i}": torch.randn(s).to(dtype) for i, s in enumerate(shapes)}
            inputs = [x.to(DEVICE, torch.float64, copy=True) for x in case.values()]
            value = function(*(x.requires_grad_() for x in inputs))
            value = torch.view_as_real(value) if value.is_complex() else value
            case |= {"value": value, "seed": torch.randn(value.shape).to(dtype)}
            gradients = torch.autograd.grad(value, inputs, case["seed"].to(value))
            case |= {f"gradient{i}": it for i, it in enumerate(gradients)}
            for key, tensor in case.items():
                saved[f"{name}::{type_name}/{key}"] = tensor.detach().cpu().contiguous()
    print(f"PyTorch {torch.__version__} on {DEVICE}", file=sys.stderr)
    sys.stdout.buffer.write(safetensors.torch.save(saved))


if __name__ == "__main__":
    main()
