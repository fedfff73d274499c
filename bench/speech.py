"""Times full-size Parakeet, from samples to text, against eager PyTorch."""

import functools
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench import machine, options, tables
from bench.process import Process, call_apart
from bench.speaker import RATE, speech_of

MODEL = "nvidia/parakeet-tdt-0.6b-v3"
SCHEMES = {"float32": None, "int4": "int4"}


def _write(scheme: str | None, path: Path) -> None:
    import rushlight

    rushlight.pretrained.export(MODEL, quantize=scheme).save(path)


@functools.cache
def _loaded(path: Path | None, threads: int) -> Callable[[np.ndarray], str]:
    """Eager, if there is no path."""
    if path is not None:
        import rushlight

        ours = rushlight.Transcriber(path, threads=threads)
        return lambda audio: ours.transcribe(audio, RATE).text

    import torch
    import transformers

    torch.set_num_threads(threads)
    model = transformers.ParakeetForTDT.from_pretrained(MODEL)
    processor = transformers.AutoProcessor.from_pretrained(MODEL)

    @torch.inference_mode()
    def transcribe(audio: np.ndarray) -> str:
        tokens = model.generate(**processor(audio, sampling_rate=RATE)).sequences[0]
        return str(processor.decode(tokens, skip_special_tokens=True))

    return transcribe


def _turn(path: Path | None, threads: int, audio: np.ndarray) -> tuple[float, str]:
    transcribe = _loaded(path, threads)
    start = time.perf_counter()
    text = transcribe(audio)
    return time.perf_counter() - start, text


def _row(files: list[Path], threads: int, audio: np.ndarray, turns: int) -> list[str]:
    with ExitStack() as stack:
        processes = {path: stack.enter_context(Process()) for path in (None, *files)}
        rounds = [
            [process.call(_turn, path, threads, audio) for path, process in processes.items()]
            for _ in range(turns + 1)
        ]
    texts = [text for _, text in rounds[0]]
    if texts[1] != texts[0]:
        sys.exit(f"error: expected {texts[0]!r} in float32, found {texts[1]!r}")
    if texts[2] != texts[0]:
        print(f"note: float32 heard {texts[0]!r}, and int4 {texts[2]!r}", file=sys.stderr)
    # The first round loads and warms up.
    eager, *ours = (
        statistics.median(seconds for seconds, _ in each) for each in zip(*rounds[1:], strict=True)
    )
    return [
        str(threads),
        f"{eager:.2f}",
        *(f"{seconds:.2f} ({eager / seconds:.2f}x)" for seconds in ours),
    ]


def main() -> None:
    parser = options.parser(
        "python -m bench.speech", __doc__, "python -m bench.speech --seconds 30"
    )
    parser.add_argument(
        "--seconds", type=options.positive, default=10, help="of speech; default: 10"
    )
    options.add_turns(parser, [MODEL])
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    files = [arguments.cache / f"parakeet-{name}.rush" for name in SCHEMES]
    for path, scheme in zip(files, SCHEMES.values(), strict=True):
        if not (arguments.reuse and path.exists()):
            call_apart(_write, scheme, path)
    audio = speech_of(arguments.seconds)
    rows = [_row(files, threads, audio, arguments.turns) for threads in arguments.threads]
    print(f"{machine.describe()}. {arguments.seconds} s of speech.\n")
    print(
        tables.table(["Threads", "Eager, s", *(f"Rushlight {name}, s" for name in SCHEMES)], rows)
    )


if __name__ == "__main__":
    main()
