#!/usr/bin/env python3
"""Compares the spectrogram example's values for BUNDLE/speech.wav with SciPy's.

Usage: spectrogram.py BUNDLE [FOLDER_FOR_THE_PICTURE]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import signal
from scipy.io import wavfile

FRAME, HOP, LIMIT = 1024, 256, 1e-5


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    bundle = Path(sys.argv[1]).resolve()
    speech = bundle / "speech.wav"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[2] if len(sys.argv) == 3 else scratch)
        folder.mkdir(parents=True, exist_ok=True)
        raw = Path(scratch, "power")
        command = [
            bundle / "examples/spectrogram",
            speech,
            folder / "spectrogram.png",
            raw,
        ]
        if subprocess.run(command, check=False).returncode:
            sys.exit("the spectrogram example failed")
        power = np.fromfile(raw, np.float32).reshape(-1, FRAME // 2 + 1)

    _, samples = wavfile.read(speech)
    if samples.dtype != np.int16 or samples.ndim != 1:
        sys.exit(f"{speech} must be 16-bit mono, as espeak-ng writes it")
    window = signal.get_window("hann", FRAME)
    _, _, spectrum = signal.stft(
        samples / 2**15,
        window=window,
        nperseg=FRAME,
        noverlap=FRAME - HOP,
        boundary=None,
        padded=False,
    )
    # SciPy divides by the window's sum, and the example does not.
    expected = np.abs(spectrum.T * window.sum()) ** 2
    if power.shape != expected.shape:
        sys.exit(
            f"the spectrogram has shape {power.shape}, and SciPy's {expected.shape}"
        )
    error = np.linalg.norm(power - expected) / np.linalg.norm(expected)
    print(
        f"spectrogram against SciPy: relative L2 error {error:.2e} (limit {LIMIT:.0e})"
    )
    sys.exit(0 if error <= LIMIT else 1)


if __name__ == "__main__":
    main()
