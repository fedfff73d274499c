"""Speech recognition."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rushlight import _native
from rushlight._errors import Error, PathLike, checked_integer, checked_path, describe
from rushlight._model import load_options
from rushlight._program import Program, source_of
from rushlight._tokenizer import encoded


@dataclass(frozen=True)
class TimedText:
    text: str
    #: In seconds.
    start: float
    end: float
    #: Only a token has one.
    id: int | None = None


@dataclass(frozen=True)
class Transcript:
    text: str
    #: Such as "en", if the model tells.
    language: str | None
    duration: float
    segments: list[TimedText]
    #: Whisper gives neither of these.
    words: list[TimedText]
    tokens: list[TimedText]

    def __str__(self) -> str:
        return self.text

    def srt(self) -> str:
        return _native.subtitles([(s.text, s.start, s.end) for s in self.segments], False)

    def vtt(self) -> str:
        return _native.subtitles([(s.text, s.start, s.end) for s in self.segments], True)


class DamagedAudioError(Error):
    """The audio cannot be read to its end."""

    __module__ = "rushlight"

    def __init__(self, message: str, so_far: Transcript | None = None) -> None:
        super().__init__(message)
        #: Of what came before the damage.
        self.so_far = so_far


def _samples(audio: Any) -> Any:
    """As float32, with a row for each frame and a column for each channel."""
    samples = np.asarray(audio)
    if samples.dtype.kind == "i" and samples.dtype.itemsize in (2, 4):
        samples = samples / -float(np.iinfo(samples.dtype).min)
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2):
        found = f"{describe(audio)} ({samples.dtype} {list(samples.shape)})"
        raise Error(f"audio: expected a path, or an array of floats, int16 or int32, found {found}")
    if samples.ndim == 1 or samples.size == 0:
        samples = samples.reshape(-1, 1)
    elif samples.shape[0] < samples.shape[1]:  # Libraries differ on which has the channels.
        samples = samples.T
    return np.ascontiguousarray(samples, np.float32)


class Transcriber:
    """A speech model that `rushlight-export` wrote. Threads may share one: they take turns."""

    __module__ = "rushlight"

    def __init__(
        self,
        source: PathLike | Program,
        *,
        threads: int | None = None,
        isa: str | None = None,
        device: int | str | None = None,
        verify: bool | None = None,
    ) -> None:
        self._native = _native.Transcriber(
            source_of(source), load_options(threads, isa, device, verify)
        )

    def transcribe(
        self,
        audio: Any,
        sample_rate: int | None = None,
        *,
        language: str | None = None,
        timestamps: bool = False,
        progress: Callable[[float, float], object] | None = None,
    ) -> Transcript:
        """Transcribes a file, or an array with its `sample_rate`.

        WAV, FLAC, Ogg and MP3 are always read. M4A, MP4, WebM and the like need `ffmpeg` on PATH.

        Args:
            language: For Whisper: a code such as "en". By default the checkpoint's saved
                language, or else the one that the model hears.
            timestamps: Whisper decodes in another way to give times. Without this, up to 30
                seconds are one segment.
            progress: Told how many seconds are done, out of a total that is 0 if unknown.
        """
        if isinstance(audio, str | bytes | os.PathLike):
            if sample_rate is not None:
                raise Error("sample_rate: a file has its own; leave it out")
            source, rate = checked_path(audio), 0
        else:
            source, rate = _samples(audio), checked_integer("sample_rate", sample_rate)
            if not 0 < rate < 2**31:
                raise Error(f"sample_rate: expected a number of samples a second, found {rate}")
        code = encoded("language", language or "")
        result, damage = self._native.transcribe(source, rate, code, bool(timestamps), progress)
        fields = json.loads(result)
        for name in ("segments", "words", "tokens"):
            fields[name] = [TimedText(**span) for span in fields[name]]
        if damage:
            raise DamagedAudioError(damage, Transcript(**fields))
        return Transcript(**fields)
