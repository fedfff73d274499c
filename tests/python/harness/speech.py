"""Audio to test with, and what transformers makes of it."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import rushlight
from bench.speaker import RATE

NOISES = ("hiss", "pink", "rumble", "hum")


class Parakeet:
    def __init__(self, name: str | Path) -> None:
        self._model = transformers.ParakeetForTDT.from_pretrained(name).eval()
        self._processor = transformers.AutoProcessor.from_pretrained(name)

    def steps(self, audio: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Each token, blanks too, and its duration."""
        output = self._model.generate(**self._processor(audio, sampling_rate=RATE))
        return output.sequences, output.durations

    def check(self, found: rushlight.Transcript, steps: tuple[torch.Tensor, torch.Tensor]) -> None:
        tokens, durations = steps
        [text], [timed] = self._processor.decode(
            tokens, durations=durations, skip_special_tokens=True
        )
        assert [t.id for t in found.tokens] == [
            t for t in tokens[0].tolist() if t != self._model.config.blank_token_id
        ]
        assert found.text == text.strip()
        shown = [token for token in found.tokens if token.text]
        assert [t.text for t in shown] == [t["token"] for t in timed]
        assert [(t.start, t.end) for t in shown] == [
            pytest.approx((t["start"], t["end"])) for t in timed
        ]


class Whisper:
    def __init__(self, name: str | Path) -> None:
        self._model = transformers.WhisperForConditionalGeneration.from_pretrained(name).eval()
        self._extractor = transformers.WhisperFeatureExtractor.from_pretrained(name)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer
        self._first_time = self._model.generation_config.no_timestamps_token_id + 1

    def tokens(self, audio: np.ndarray, **options: object) -> list[int]:
        features = self._extractor(audio, sampling_rate=RATE, return_tensors="pt").input_features
        output = self._model.generate(features, **{"task": "transcribe"} | options)
        return output[0].tolist()

    def text_of(self, tokens: list[int]) -> str:
        return self._tokenizer.decode([t for t in tokens if t < self._first_time]).strip(" ")

    def token_of(self, text: str) -> int:
        return self._tokenizer.token_to_id(text)

    def time_of(self, token: int) -> float:
        return round((token - self._first_time) * 0.02, 2)


def words_of(text: str) -> list[str]:
    return re.findall(r"[a-z0-9']+", text.lower())


def noise(kind: str, seconds: float, level: float) -> np.ndarray:
    """One of NOISES. `level` is its root mean square."""
    count = int(seconds * RATE)
    if kind == "hum":
        angles = 2 * np.pi * 50 * np.arange(count) / RATE
        samples = sum(np.sin(harmonic * angles) / harmonic for harmonic in (1, 2, 3, 5, 7))
    else:
        spectrum = np.fft.rfft(np.random.default_rng(0).normal(size=count))
        hertz = np.maximum(np.fft.rfftfreq(count, 1 / RATE), 20)
        slope = {"hiss": 0, "pink": 0.5, "rumble": 1}[kind]
        samples = np.fft.irfft(spectrum / hertz**slope, count)
    return (samples * level / np.std(samples)).astype(np.float32)


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *map(str, arguments)], check=True)


def save_with_settings(name: str, folder: Path, **settings: object) -> None:
    """A copy of a Whisper with these generation settings, as fine-tuning leaves it."""
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    for key, value in settings.items():
        setattr(model.generation_config, key, value)
    model.save_pretrained(folder)
    transformers.AutoProcessor.from_pretrained(name).save_pretrained(folder)
