"""Audio to test with, and what transformers makes of it."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import soxr
import torch
import transformers
from huggingface_hub import hf_hub_download

import rushlight
from bench.pretrained import SENTENCES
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


class Ctc:
    def __init__(self, name: str | Path) -> None:
        self._model = transformers.AutoModelForCTC.from_pretrained(name).eval()
        self._extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    @torch.no_grad()
    def decoded(self, audio: np.ndarray, **options: object) -> Any:
        inputs = self._extractor(audio, sampling_rate=RATE, return_tensors="pt")
        return self._tokenizer.decode(self._model(**inputs).logits[0].argmax(-1), **options)

    def check(self, found: rushlight.Transcript, audio: np.ndarray, frame: float = 0.02) -> None:
        expected = self.decoded(audio, output_word_offsets=True)
        assert found.text == expected.text
        assert [(word.text, word.start, word.end) for word in found.words] == [
            (
                word["word"],
                pytest.approx(word["start_offset"] * frame),
                pytest.approx(word["end_offset"] * frame),
            )
            for word in expected.word_offsets
        ]


def fed_live(
    transcriber: rushlight.Transcriber, audio: np.ndarray, **options: Any
) -> tuple[rushlight.Transcript, list[tuple[rushlight.TimedText, float]]]:
    """In tenths of a second. Each word comes with the seconds that had been fed by then."""
    told: list[tuple[rushlight.TimedText, float]] = []
    fed = 0
    transcriber.start_live(
        RATE,
        audio[0].size,
        on_words=lambda words: told.extend((word, fed / RATE) for word in words),
        **options,
    )
    while len(piece := audio[fed : fed + RATE // 10]):
        fed += len(piece)
        transcriber.feed(piece)
    return transcriber.finish_live(), told


def natural_speech(seconds: int) -> np.ndarray:
    """From Piper. In espeak-ng's voice small models guess at many words, and never twice alike."""
    import onnxruntime

    voice = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    config = json.loads(Path(hf_hub_download(voice[0], f"{voice[1]}.json")).read_text())
    ids, rate = config["phoneme_id_map"], config["audio"]["sample_rate"]
    onnxruntime.set_seed(0)
    session = onnxruntime.InferenceSession(hf_hub_download(*voice))
    sentences, audio = iter(SENTENCES), np.zeros(0, np.float32)
    while len(audio) < seconds * rate:
        command = ["espeak-ng", "-q", "--ipa", "-v", config["espeak"]["voice"], next(sentences)]
        phones = ", ".join(subprocess.check_output(command, text=True).strip().splitlines())
        tokens = [i for x in f"^{phones}." if x in ids for i in ids[x] + ids["_"]] + ids["$"]
        scales = np.array([0.667, 1, 0.8], np.float32)
        inputs = {"input": [tokens], "input_lengths": [len(tokens)], "scales": scales}
        audio = np.append(audio, np.pad(session.run(None, inputs)[0].ravel(), (0, rate // 4)))
    return soxr.resample(audio, rate, RATE)[: seconds * RATE]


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
