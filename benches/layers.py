"""The PyTorch side of the cases grad/, with the sizes of speed/whole_jobs/layers.rs."""

from collections.abc import Callable
from functools import partial

import torch
import torchaudio
from libraries import Array
from torch.fft import irfft, irfft2, rfft, rfft2
from whole_jobs import DEVICE, Problem, complex_, real

# A layer, and the arguments that get gradients.
Layer = tuple[Callable[..., Array], list[Array]]


def gated_convolution(*shape: int) -> Layer:
    def layer(u: Array, gate: Array, kernel: Array) -> Array:
        n = 2 * u.shape[-1]
        # The scale goes on the smaller array.
        spectrum = rfft(u.float(), n) * rfft(kernel, n, norm="forward")
        return irfft(spectrum, norm="forward")[..., : n // 2].to(u.dtype) * gate

    return layer, [real(*shape).bfloat16(), real(*shape).bfloat16(), real(*shape[1:])]


def log_mel() -> Layer:
    mel = torchaudio.transforms.MelSpectrogram(16000, 400, hop_length=160, n_mels=80)
    mel = mel.to(DEVICE)
    return lambda clips: (mel(clips) + 1e-6).log(), [real(64, 1 << 17)]


def filter_2d() -> Layer:
    def layer(images: Array, response: Array) -> Array:
        return irfft2(rfft2(images) * response)

    return layer, [real(64, 512, 512), complex_(512, 257)]


def stft_loss() -> Layer:
    target = real(64, 1 << 17)
    windows = [torch.hann_window(n, device=DEVICE) for n in (512, 1024, 2048)]

    def levels(x: Array, window: Array) -> Array:
        n = len(window)
        spectra = torch.stft(x, n, n // 4, window=window, return_complex=True)
        return (spectra.abs() + 1e-5).log()

    def layer(clips: Array) -> Array:
        return sum(
            (levels(clips, it) - levels(target, it)).abs().mean() for it in windows
        )

    return layer, [real(64, 1 << 17)]


# Each with the tolerance between its two forms.
LAYERS: dict[str, tuple[Callable[[], Layer], float]] = {
    "grad/longconv-1024": (partial(gated_convolution, 64, 768, 1024), 8e-3),
    "grad/longconv-4096": (partial(gated_convolution, 8, 768, 4096), 8e-3),
    "grad/longconv-32768": (partial(gated_convolution, 2, 768, 32768), 8e-3),
    "grad/logmel": (log_mel, 1e-3),
    "grad/filter2d": (filter_2d, 2e-5),
    "grad/stft-loss": (stft_loss, 5e-2),
}


def checked(case: str) -> dict[str, Callable[[], Array]]:
    """The ways to run a layer forward and backward, if they agree."""
    torch.manual_seed(1)
    torch.compiler.reset()
    make, tolerance = LAYERS[case]
    layer, leaves = make()
    seed = torch.randn_like(layer(*leaves))

    def both_ways(form: Callable[..., Array], *inputs: Array) -> Array:
        result = form(*inputs)
        return (result.detach(), *torch.autograd.grad(result, inputs, seed))

    leaves = [it.requires_grad_() for it in leaves]
    eager, compiled = (
        Problem(partial(both_ways, form), leaves, tolerance)
        for form in (layer, torch.compile(layer, dynamic=False))
    )
    eager.compare(compiled.run(), eager.run())
    return {"eager": eager.run, "compiled": compiled.run}
