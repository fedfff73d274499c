"""Measures what Rushlight costs beyond its kernels: dynamic shapes, calls, threads and memory."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.export import Dim, export

import rushlight
from bench import models, options
from bench.artifacts import Cache, Compiled, Export
from bench.measure import measure
from bench.runtimes import OURS
from bench.tables import MIB, figure, table

#: Long enough for the workers of the last turn to have gone to sleep.
PAUSE_SECONDS = 0.01

Files = dict[str, tuple[Export, Compiled]]


def take_turns(calls: Sequence[Callable[[], Any]], seconds: float) -> list[float]:
    """The median time of each, after a call that wakes its threads and refills the caches."""
    times: list[list[float]] = [[] for _ in calls]
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        for call, own_times in zip(calls, times, strict=True):
            time.sleep(PAUSE_SECONDS)
            call()
            start = time.perf_counter()
            call()
            own_times.append(time.perf_counter() - start)
    return list(map(statistics.median, times))


def caller(file: Path, inputs: Sequence[Any], threads: int) -> Callable[[], Any]:
    model = rushlight.load(file, threads=threads)
    return lambda: model(*inputs)


def dynamic_shapes(folder: Path, seconds: float) -> str:
    bert, mobilenet = models.build("bert_base_dynamic"), models.build("mobilenet_v2")
    pair = torch.cat(mobilenet.inputs * 2)
    dynamic_mobilenet = export(mobilenet.module, (pair,), dynamic_shapes=[[Dim.AUTO] * 4])
    rows = []
    for name, program, workloads in (
        ("bert_base", bert.export(), [bert.resized["16"], bert]),
        ("mobilenet_v2", dynamic_mobilenet, [mobilenet]),
    ):
        files = folder / "static.rush", folder / "dynamic.rush"
        rushlight.compile(program).save(files[1])
        for workload in workloads:
            rushlight.compile(workload.module, workload.inputs).save(files[0])
            inputs = [tensor.numpy() for tensor in workload.inputs]
            static, dynamic = take_turns([caller(file, inputs, 1) for file in files], seconds)
            times = figure(static * 1e3), figure(dynamic * 1e3)
            rows.append([f"{name} {inputs[0].shape}", *times, f"{dynamic / static - 1:+.1%}"])
    return table(["Model and input", "Static, ms", "Dynamic, ms", "Cost"], rows)


def ask(*command: Any) -> Any:
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def smallest_call(program: Path, folder: Path) -> str:
    module = nn.Sequential(nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 4))
    rushlight.compile(module, (torch.randn(1, 16),)).save(folder / "small.rush")
    report = ask(program, "bench", folder / "small.rush", "--json")
    return f"Linear, ReLU and linear on 16 numbers, from C++: {report['median_ms'] * 1e6:.0f} ns."


def threads(files: Files, seconds: float) -> str:
    cores = len(os.sched_getaffinity(0))
    counts = [cores, 2 * cores, 16 * cores]
    rows = []
    for name, (exported, file) in files.items():
        calls = [caller(file.path, exported.inputs(), count) for count in counts]
        times = take_turns(calls, seconds)
        time.sleep(PAUSE_SECONDS)
        start = time.process_time()
        time.sleep(1)
        rows.append([name, *(figure(t * 1e3) for t in (*times, time.process_time() - start))])
    header = ["Model", *(f"{count} threads, ms" for count in counts), "CPU in an idle second, ms"]
    return table(header, rows)


def memory(program: Path, counter: Path, files: Files) -> str:
    rows = []
    for name, (exported, compiled) in files.items():
        file = compiled.path
        arena = ask(program, "inspect", file, "--json")["methods"][0]["arena_bytes"]
        peak = measure(exported, {OURS: compiled}, threads=2, turns=0)[0][OURS].peak_bytes
        sizes = [file.stat().st_size, arena, peak, peak - file.stat().st_size - arena]
        cells = [f"{size / MIB:.1f}" for size in sizes]
        rows.append([name, *cells, f"{arena / ask(counter, file):.2f}"])
    header = ["Model", "File, MiB", "Arena", "Peak", "Peak less those", "Arena over live tensors"]
    return table(header, rows)


def main() -> None:
    name = "python -m bench.overheads"
    parser = options.parser(name, __doc__, f"{name} --models mobilenet_v2 --seconds 1")
    rows = [row for row in models.rows_of("classic") if not models.ROWS[row].size]
    parser.add_argument(
        "--models", nargs="+", choices=rows, default=rows, metavar="NAME", help=", ".join(rows)
    )
    parser.add_argument(
        "--seconds", type=options.positive, default=10, help="for each row; default: %(default)s"
    )
    arguments = parser.parse_args()
    program = options.built_program(parser, arguments.build, "rushlight")
    counter = options.built_program(parser, arguments.build, "rushlight_live_bytes")

    cache = Cache(arguments.cache, fresh=False)
    files = {}
    for row in arguments.models:
        exported = cache.export(models.ROWS[row].model)
        files[row] = exported, cache.compile(exported, OURS, models.ROWS[row].scheme)
    os.sync()
    threaded = {row: files[row] for row in arguments.models[:3]}
    with tempfile.TemporaryDirectory(dir=arguments.cache) as folder:
        sections = {
            "Memory": memory(program, counter, files),
            "Threads": threads(threaded, arguments.seconds),
            "The cost of a call": smallest_call(program, Path(folder)),
            "Dynamic shapes": dynamic_shapes(Path(folder), arguments.seconds),
        }
    report = "\n".join(f"## {title}\n\n{text}\n" for title, text in sections.items())
    print(report)
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "overheads.md").write_text(report)


if __name__ == "__main__":
    main()
