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


def _floats(audio: Any) -> Any:
    samples = np.asarray(audio)
    if samples.dtype.kind == "i" and samples.dtype.itemsize in (2, 4):
        samples = samples / -float(np.iinfo(samples.dtype).min)
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2):
        found = f"{describe(audio)} ({samples.dtype} {list(samples.shape)})"
        raise Error(f"audio: expected a path, or an array of floats, int16 or int32, found {found}")
    return samples


def _samples(audio: Any) -> Any:
    """As float32, with a row for each frame and a column for each channel."""
    samples = _floats(audio)
    if samples.ndim == 1 or samples.size == 0:
        samples = samples.reshape(-1, 1)
    elif samples.shape[0] < samples.shape[1]:  # Libraries differ on which has the channels.
        samples = samples.T
    return np.ascontiguousarray(samples, np.float32)


def _positive(name: str, value: Any, meaning: str) -> int:
    number = checked_integer(name, value)
    if not 0 < number < 2**31:
        raise Error(f"{name}: expected {meaning}, found {number}")
    return number


def _rate(sample_rate: Any) -> int:
    return _positive("sample_rate", sample_rate, "a number of samples a second")


def _listener(
    on_words: Callable[[list[TimedText]], object] | None,
) -> Callable[[list[tuple[str, float, float]]], object] | None:
    if on_words is None:
        return None
    if not callable(on_words):
        raise Error(f"on_words: expected a function, found {describe(on_words)}")
    # To the millisecond, as a transcript's times are.
    return lambda words: on_words([TimedText(t, round(a, 3), round(b, 3)) for t, a, b in words])


def _transcript(result: str, damage: str = "") -> Transcript:
    fields = json.loads(result)
    for name in ("segments", "words", "tokens"):
        fields[name] = [TimedText(**span) for span in fields[name]]
    if damage:
        raise DamagedAudioError(damage, Transcript(**fields))
    return Transcript(**fields)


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
        self._live_channels = 1
        self._live_listener = _listener(None)

    def transcribe(
        self,
        audio: Any,
        sample_rate: int | None = None,
        *,
        language: str | None = None,
        timestamps: bool = False,
        progress: Callable[[float, float], object] | None = None,
        on_words: Callable[[list[TimedText]], object] | None = None,
    ) -> Transcript:
        """Transcribes a file, or an array with its `sample_rate`.

        WAV, FLAC, Ogg and MP3 are always read. M4A, MP4, WebM and the like need `ffmpeg` on PATH.

        Args:
            language: For Whisper: a code such as "en". By default the checkpoint's saved
                language, or else the one that the model hears.
            timestamps: Whisper decodes in another way to give times. Without this, up to 30
                seconds are one segment.
            progress: Told how many seconds are done, out of a total that is 0 if unknown.
            on_words: Told of words as they are settled. Whisper's times for them are estimates.
        """
        if isinstance(audio, str | bytes | os.PathLike):
            if sample_rate is not None:
                raise Error("sample_rate: a file has its own; leave it out")
            source, rate = checked_path(audio), 0
        else:
            source, rate = _samples(audio), _rate(sample_rate)
        code, listener = encoded("language", language or ""), _listener(on_words)
        return _transcript(
            *self._native.transcribe(source, rate, code, bool(timestamps), progress, listener)
        )

    def transcribe_bytes(
        self,
        file: bytes,
        *,
        language: str | None = None,
        timestamps: bool = False,
        progress: Callable[[float, float], object] | None = None,
        on_words: Callable[[list[TimedText]], object] | None = None,
    ) -> Transcript:
        """As `transcribe`, for the contents of an audio file."""
        if not isinstance(file, bytes | bytearray | memoryview):
            raise Error(f"file: expected bytes, found {describe(file)}")
        code, listener = encoded("language", language or ""), _listener(on_words)
        return _transcript(
            *self._native.transcribe(bytes(file), 0, code, bool(timestamps), progress, listener)
        )

    def start_live(
        self,
        sample_rate: int,
        channels: int = 1,
        *,
        language: str | None = None,
        on_words: Callable[[list[TimedText]], object] | None = None,
        keep_transcript: bool = True,
    ) -> None:
        """Starts to transcribe sound as it arrives. Starting anything else abandons it.

        Args:
            on_words: Told of each word within 3 seconds of sound. None is ever taken back. If it
                raises, the transcription is abandoned.
            keep_transcript: Without it, the result has only the language and the duration, and
                nothing grows however long it runs.
        """
        channels, listener = _positive("channels", channels, "a count"), _listener(on_words)
        code = encoded("language", language or "")
        self._native.start_live(_rate(sample_rate), channels, code, bool(keep_transcript))
        self._live_channels, self._live_listener = channels, listener

    def feed(self, samples: Any) -> None:
        """Takes the next samples: interleaved, or with a row for each frame."""
        frames, channels = _floats(samples), self._live_channels
        if frames.ndim == 2 and frames.shape[1] != channels:
            raise Error(f"samples: expected [frames, {channels}], found {list(frames.shape)}")
        column = np.ascontiguousarray(frames, np.float32).reshape(-1, 1)
        self._native.feed(column, self._live_listener)

    def finish_live(self) -> Transcript:
        """Settles the last words."""
        return _transcript(self._native.finish_live(self._live_listener))
