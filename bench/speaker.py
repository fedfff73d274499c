"""Speech to test with, from espeak-ng."""

import subprocess
import tempfile

import numpy as np
import soundfile
import soxr

from bench.pretrained import SENTENCES

RATE = 16000


def spoken(text: str, rate: int = RATE, voice: str = "en-us") -> np.ndarray:
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        command = ["espeak-ng", "-v", voice, "-s", "150", "-w", file.name, "--stdin"]
        subprocess.run(command, input=text.encode(), check=True)
        samples, own_rate = soundfile.read(file.name, dtype="float32")
    return soxr.resample(samples, own_rate, rate)


def speech_of(seconds: float) -> np.ndarray:
    """It may end within a word."""
    return spoken(" ".join(SENTENCES[: int(seconds) + 1]))[: int(seconds * RATE)]
