"""Times Rushlight and its peers on the same models, and checks every result against eager."""

import argparse
import contextlib
import dataclasses
import importlib.metadata
import importlib.util
import json
import os
import sys
from typing import get_args

from bench import chart, machine, options, tables
from bench.artifacts import Cache, Compiled, Export, Refusal
from bench.measure import measure
from bench.models import ROWS, rows_of
from bench.process import Process
from bench.results import Entry, Results, Row
from bench.runtimes import RUNTIMES


def parse_arguments() -> argparse.Namespace:
    parser = options.parser(
        "python -m bench",
        __doc__,
        "python -m bench --models resnet50 --runtimes rushlight executorch --threads 1",
    )
    groups = {group: rows_of(group) for group in get_args(options.Group)}
    parser.add_argument(
        "--models",
        nargs="+",
        choices=[*groups, *ROWS],
        default=["classic", "apps", "bf16", "int8"],
        metavar="NAME",
        help="rows or groups; default: all but the held-out ones. "
        + " ".join(f"{group}: {', '.join(rows)}." for group, rows in groups.items()),
    )
    names = list(RUNTIMES)
    parser.add_argument(
        "--runtimes", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names)
    )
    parser.add_argument(
        "--threads", nargs="+", type=options.positive, default=[1, 2], help="default: 1 2"
    )
    parser.add_argument(
        "--turns", type=options.positive, default=9, help="for each runtime; default: %(default)s"
    )
    parser.add_argument(
        "--fresh", action="store_true", help="export and compile again, ignoring the cache"
    )
    parser.add_argument(
        "--compile-times",
        action="store_true",
        help="also measure compiling, which takes a new process for each file",
    )
    arguments = parser.parse_args()
    rows = dict.fromkeys(row for name in arguments.models for row in groups.get(name, [name]))
    arguments.models = [row for row in rows if ROWS[row].scheme != "bf16" or machine.has_bf16()]
    if len(arguments.models) < len(rows):
        print("This CPU has no bf16 instructions, so those rows are left out.", file=sys.stderr)
    if not arguments.models:
        parser.error("no row is left to run")
    arguments.limits = options.built_program(parser, arguments.build, "rushlight_limits")
    for runtime in (RUNTIMES[name] for name in arguments.runtimes):
        if importlib.util.find_spec(runtime.package) is None:
            parser.error(f"cannot import {runtime.package}: install it, or choose --runtimes")
    return arguments


def prepare(
    cache: Cache, row: str, runtimes: list[str]
) -> tuple[Export, dict[str, Compiled], dict[str, str]]:
    """The export, each runtime's file, and the reasons of those that give none."""
    spec = ROWS[row]
    export = cache.export(spec.model, spec.size)
    files, refusals = {}, {}
    for runtime in runtimes:
        try:
            files[runtime] = cache.compile(export, runtime, spec.scheme)
        except Refusal as refusal:
            refusals[runtime] = str(refusal)
    return export, files, refusals


def run(arguments: argparse.Namespace) -> Results:
    with contextlib.nullcontext() if arguments.compile_times else Process() as worker:
        cache = Cache(arguments.cache, fresh=arguments.fresh, worker=worker)
        prepared = {model: prepare(cache, model, arguments.runtimes) for model in arguments.models}
    os.sync()  # Or the kernel would write those files back during the timings.
    limits: dict[int, machine.Limits] = {}
    rows = {}
    for model, (export, files, refusals) in prepared.items():
        measurements = {}
        for threads in arguments.threads:
            print(f"{model}: timing {tables.threads_label(threads)}", file=sys.stderr)
            latest = machine.measure_limits(arguments.limits, threads)
            limits[threads] = latest.best_with(limits.get(threads, latest))
            measurements[threads], failures = measure(export, files, threads, arguments.turns)
            refusals |= failures
        entries = {
            runtime: Entry(
                compile_seconds=file.seconds,
                compile_peak_bytes=file.peak_bytes,
                compile_cached=file.cached,
                file_bytes=file.path.stat().st_size,
                by_threads={threads: found[runtime] for threads, found in measurements.items()},
            )
            for runtime, file in files.items()
            if runtime not in refusals
        }
        scheme, group = ROWS[model].scheme, ROWS[model].group
        rows[model] = Row(export.flops, export.weight_bytes, entries, scheme, refusals, group)
    versions = {RUNTIMES[name].title: RUNTIMES[name].version() for name in arguments.runtimes}
    versions["PyTorch"] = importlib.metadata.version("torch")
    return Results(machine.describe(), versions, limits, rows)


def main() -> None:
    arguments = parse_arguments()
    try:
        results = run(arguments)
    except AssertionError as failure:
        sys.exit(f"error: {failure}")
    report = tables.markdown(results)
    print(report)
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "results.md").write_text(report)
    (arguments.output / "results.json").write_text(
        json.dumps(dataclasses.asdict(results), indent=1)
    )
    chart.draw(results, arguments.output / "latency.png")
    print(f"Wrote results.md, results.json and latency.png in {arguments.output}", file=sys.stderr)


if __name__ == "__main__":
    main()
