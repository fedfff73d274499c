"""Times Whisper from samples to text against whisper.cpp and faster-whisper, all greedy."""

import difflib
import functools
import re
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench import machine, options, tables
from bench.process import Process, call_apart
from bench.speaker import RATE, speech_of

OURS, CPP, FASTER = "Rushlight", "whisper.cpp", "faster-whisper"
#: What each runtime calls a precision. faster-whisper has no 16 or 4 bits on a CPU, and whisper.cpp
#: is given its usual 16-bit floats.
PRECISIONS = {
    "floats": {OURS: "none", CPP: "F16", FASTER: "float32"},
    "8 bits": {OURS: "int8-dynamic", CPP: "Q8_0", FASTER: "int8"},
    "4 bits": {OURS: "int4", CPP: "Q4_0", FASTER: "int8"},
}
SECONDS = 25


def _write(model: str, runtime: str, kind: str, path: Path) -> None:
    import transformers

    if runtime == OURS:
        import rushlight

        return rushlight.pretrained.export(model, quantize=kind).save(path)
    processor = transformers.AutoProcessor.from_pretrained(model)
    if runtime == CPP:
        from bench import whisper_cpp

        stock = transformers.WhisperForConditionalGeneration.from_pretrained(model)
        return whisper_cpp.write(stock, processor, kind, path)
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(model).convert(str(path), quantization=kind, force=True)
    processor.tokenizer.backend_tokenizer.save(str(path / "tokenizer.json"))
    return None


@functools.cache
def _loaded(runtime: str, path: Path, threads: int) -> Callable[[np.ndarray], str]:
    if runtime == OURS:
        import rushlight

        ours = rushlight.Transcriber(path, threads=threads)
        return lambda audio: ours.transcribe(audio, RATE, language="en").text
    if runtime == CPP:
        from pywhispercpp.model import Model

        cpp = Model(
            str(path),
            redirect_whispercpp_logs_to=None,
            n_threads=threads,
            language="en",
            no_timestamps=True,
            temperature_inc=0,
            print_progress=False,
        )
        return lambda audio: " ".join(segment.text for segment in cpp.transcribe(audio))
    from faster_whisper import WhisperModel

    transcribe = functools.partial(
        WhisperModel(str(path), "cpu", cpu_threads=threads).transcribe,
        language="en",
        beam_size=1,
        temperature=0,
        without_timestamps=True,
    )
    return lambda audio: "".join(segment.text for segment in transcribe(audio)[0])


def _turn(runtime: str, path: Path, threads: int, audio: np.ndarray) -> tuple[float, list[str]]:
    transcribe = _loaded(runtime, path, threads)
    start = time.perf_counter()
    text = transcribe(audio)
    return time.perf_counter() - start, re.findall(r"\w+", text.lower())


def _cells(files: dict[str, Path], threads: int, turns: int) -> list[str]:
    audio = speech_of(SECONDS).astype(np.float32)
    with ExitStack() as stack:
        processes = {runtime: stack.enter_context(Process()) for runtime in files}
        first, *rounds = [
            [
                processes[runtime].call(_turn, runtime, path, threads, audio)
                for runtime, path in files.items()
            ]
            for _ in range(turns + 1)
        ]
    ours, *peers = (
        statistics.median(seconds for seconds, _ in each) for each in zip(*rounds, strict=True)
    )
    # Times can be compared only if the runtimes wrote about the same.
    alike = min(difflib.SequenceMatcher(None, first[0][1], words).ratio() for _, words in first[1:])
    return [
        *(f"{each:.2f}" for each in (ours, *peers)),
        f"{min(peers) / ours:.2f}x",
        f"{alike:.0%}",
    ]


def main() -> None:
    parser = options.parser(
        "python -m bench.whisper", __doc__, "python -m bench.whisper --threads 2"
    )
    options.add_turns(parser, ["openai/whisper-base"])
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    rows = []
    for model in arguments.models:
        for precision, kinds in PRECISIONS.items():
            files = {
                runtime: arguments.cache / f"{Path(model).name}-{kind}{'.rush' * (runtime == OURS)}"
                for runtime, kind in kinds.items()
            }
            for runtime, path in files.items():
                if not (arguments.reuse and path.exists()):
                    call_apart(_write, model, runtime, kinds[runtime], path)
            rows += [
                [precision, str(threads), *_cells(files, threads, arguments.turns)]
                for threads in arguments.threads
            ]
    header = [
        "Weights",
        "Threads",
        *(f"{each}, s" for each in (OURS, CPP, FASTER)),
        "Ratio",
        "Same words",
    ]
    print(f"{machine.describe()}. {SECONDS} s of speech.\n\n{tables.table(header, rows)}")


if __name__ == "__main__":
    main()
