"""Each of Rushlight and ExecuTorch on the other's .pte, against ExecuTorch on its own."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench import machine, options
from bench.artifacts import INPUT_FILES, Cache, Compiled, Export, read_through
from bench.measure import measure
from bench.models import ROWS

QUANTIZED = ["mobilenet_v2_int8", "resnet50_int8", "bert_base_int8_dynamic"]


def write_ours(program: Path, export: Export, scheme: str | None) -> Compiled:
    """The median of three runs of the whole command."""
    source, path = export.folder / "model.pt2", export.folder / f"ours-{scheme or 'float32'}.pte"
    command = [program, "compile", source, "-o", path]
    if scheme:
        command += ["--quantize", scheme, "--no-report", "--min-snr", "0"]
        command += [f"--calibration={export.folder / name}" for name in INPUT_FILES]
    read_through(source)
    times = []
    for _ in range(3):
        path.unlink(missing_ok=True)
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return Compiled(path, scheme is not None, statistics.median(times), 0, cached=False)


def ratios(arguments: argparse.Namespace, cache: Cache, row: str) -> list[float]:
    """How many times as fast as ExecuTorch alone each of the columns is."""
    spec = ROWS[row]
    export = cache.export(spec.model, spec.size)
    theirs = cache.compile(export, "executorch", spec.scheme)
    ours = write_ours(arguments.program, export, spec.scheme)
    os.sync()
    files = {"executorch": theirs, "executorch/our file": ours, "rushlight/its file": theirs}
    found = [theirs.seconds / ours.seconds]
    for threads in arguments.threads:
        results, failures = measure(export, files, threads, arguments.turns)
        if failures:
            sys.exit(f"error: {failures}")
        alone, *crossed = (result.turn_seconds for result in results.values())
        found += [
            statistics.median(a / b for a, b in zip(alone, turns, strict=True)) for turns in crossed
        ]
    return found


def main() -> None:
    parser = options.parser(
        "python -m bench.interchange", __doc__, "python -m bench.interchange --models resnet50"
    )
    parser.add_argument(
        "--models", nargs="+", choices=ROWS, default=options.CORE_MODELS + QUANTIZED
    )
    parser.add_argument("--threads", nargs="+", type=options.positive, default=[1, 2])
    parser.add_argument("--turns", type=options.positive, default=15)
    arguments = parser.parse_args()
    arguments.program = options.built_program(parser, arguments.build, "rushlight")
    cache = Cache(arguments.cache, fresh=False)

    def show(name: str, figures: list[float]) -> None:
        cells = [f"{figures[0]:.0f}", *(f"{figure:.2f}" for figure in figures[1:])]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    titles = ["Writing"] + [
        f"{title}, {threads} thread{'s' * (threads > 1)}"
        for threads in arguments.threads
        for title in ("ExecuTorch running our .pte", "Rushlight running its .pte")
    ]
    print(f"Times as fast as ExecuTorch alone, on {machine.processor()}.\n")
    print(f"| Model | {' | '.join(titles)} |\n| --- {'| ---: ' * len(titles)}|")
    rows = []
    for name in arguments.models:
        rows.append(ratios(arguments, cache, name))
        show(name, rows[-1])
    show("Geometric mean", [statistics.geometric_mean(each) for each in zip(*rows, strict=True)])


if __name__ == "__main__":
    main()
