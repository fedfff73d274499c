"""The results as Markdown."""

import dataclasses
from collections.abc import Callable, Sequence
from operator import truediv
from statistics import geometric_mean, median

from bench.accuracy import TOLERANCE
from bench.options import CORE_MODELS
from bench.results import Entry, Results, Row
from bench.runtimes import OURS, RUNTIMES

MIB = 2**20

LATENCY_METHOD = """\
Each runtime is called from Python in a process of its own, which is frozen while the others take
their turns. A latency is the median over turns of a turn's median call, with the median deviation
of the turns. In brackets is the share of the limit: the floor divided by the latency. The floor is
the time that the model's convolutions and matrix products need at the FMA or int8 limit by direct
methods, or that its weights need at the memory bandwidth if that is longer. A bf16 row has half
of float32's floor. A ratio is the peer's time divided by Rushlight's in the same turn, and the
median of that over turns, so above 1 Rushlight is ahead."""

COMPILE_METHOD = """\
Imports and `torch.export` are timed for nobody. Rushlight's time runs from the `.pt2` on disk to
the file on disk, and is the median of three processes: it is so short that a virtual machine's
first touch of a page can multiply it. A peer's starts later, with the program already loaded,
except that LiteRT's converter exports the module itself. It is the lesser of elapsed and CPU
time. A figure marked * comes from an earlier run; `--fresh` measures it again."""

LOAD_METHOD = "Once, in a new process, after imports, with the file in the page cache."

MEMORY_METHOD = """\
How far resident memory rose, mapped file pages included, while loading and running. The baseline is
the process with the interpreter, numpy, the runtime's library and the inputs, and no PyTorch."""


def markdown(results: Results) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    sections = [f"{results.machine}. {versions}.", _accuracy(results), *_refusals(results)]
    sections += ["## Machine limits", _limits(results), "## Latency", LATENCY_METHOD]
    for threads in results.limits_by_threads:
        for title, part in _parts(results).items():
            sections += [f"### {title}, {threads_label(threads)}, ms", _latency(part, threads)]
    if len(results.limits_by_threads) > 1:
        title = "## Speed on the most threads, over that on the fewest"
        sections += [title, _plain(results, _speedup, list(results.by_model))]
    if quantized := [model for model, row in results.by_model.items() if row.is_quantized]:
        errors = _plain(results, lambda entry: f"{entry.at_fewest_threads.error:.2f}", quantized)
        sections += ["## Error below float32, as a share of the largest output", errors]

    def add(title: str, method: str, value: Callable[[Entry], float], **options: bool) -> None:
        sections.extend(filter(None, [f"## {title}", method, _compare(results, value, **options)]))

    def first_result_ms(entry: Entry) -> float:
        start = entry.at_fewest_threads
        return (start.load_seconds + start.first_call_seconds) * 1e3

    if all(e.compile_seconds for row in results.by_model.values() for e in row.by_runtime.values()):
        add("Compile time, s", COMPILE_METHOD, lambda e: e.compile_seconds, mark_cached=True)
        add(
            "Peak memory while compiling, MiB",
            "The whole process, with whatever its compiler must import.",
            lambda e: e.compile_peak_bytes / MIB,
            mark_cached=True,
        )
    add("Load time, ms", LOAD_METHOD, lambda e: e.at_fewest_threads.load_seconds * 1e3)
    add("Load and first result, ms", "", first_result_ms)
    add("Peak memory, MiB", MEMORY_METHOD, lambda e: e.at_fewest_threads.peak_bytes / MIB)
    add("File size, MiB", "", lambda e: e.file_bytes / MIB)
    return "\n\n".join(sections) + "\n"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Padded, so that it reads well in a terminal too. All but the first column align right."""
    widths = [max(4, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(cells: Sequence[str]) -> str:
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *rows]))


def figure(value: float) -> str:
    """Three significant digits, or all the whole ones."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def threads_label(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def _parts(results: Results) -> dict[str, Results]:
    """Each group of rows, and then all those of a scheme that several groups have."""
    parts: dict[str, dict[str, Row]] = {}
    by_scheme: dict[str, dict[str, Row]] = {}
    for model, row in results.by_model.items():
        parts.setdefault(f"The {row.group} rows", {})[model] = row
        by_scheme.setdefault(f"All {row.scheme or 'float32'} rows", {})[model] = row
    for title, rows in by_scheme.items():
        if len({row.group for row in rows.values()}) > 1:
            parts[title] = rows
    return {title: dataclasses.replace(results, by_model=rows) for title, rows in parts.items()}


def _accuracy(results: Results) -> str:
    def worst(runtime: str) -> float:
        entries = [row.by_runtime[runtime] for row in rows if runtime in row.by_runtime]
        return max((run.error for e in entries for run in e.by_threads.values()), default=0)

    rows = [row for row in results.by_model.values() if not row.is_quantized]
    if not rows:
        return "Every result is nearer to eager's than to that for another input."

    errors = ", ".join(f"{RUNTIMES[name].title} {worst(name):.1e}" for name in results.runtimes)
    return (
        f"Every float32 result is within {TOLERANCE:.0e} of eager's, as a share of the largest "
        f"output, and another input's output is not. Worst errors: {errors}."
    )


def _refusals(results: Results) -> list[str]:
    return [
        f"{RUNTIMES[runtime].title} does not take {model}: {reason}"
        for model, row in results.by_model.items()
        for runtime, reason in row.refusals.items()
    ]


def _limits(results: Results) -> str:
    limits = results.limits_by_threads.values()
    rows = [
        ["float32 FMA, GFLOP/s", *(figure(limit.flops / 1e9) for limit in limits)],
        ["Exact int8 products, GOP/s", *(figure(limit.integer_ops / 1e9) for limit in limits)],
        ["Memory reads, GB/s", *(figure(limit.bandwidth / 1e9) for limit in limits)],
    ]
    return table(["Limit", *map(threads_label, results.limits_by_threads)], rows)


def _latency(results: Results, threads: int) -> str:
    def cell(row: Row, entry: Entry) -> str:
        run = entry.by_threads[threads]
        share = results.floor_seconds(row, threads) / run.seconds
        return f"{figure(run.seconds * 1e3)} ±{run.spread:.0%} ({share:.0%})"

    return _with_ratios(results, cell, lambda entry: entry.by_threads[threads].turn_seconds)


def _compare(
    results: Results, value: Callable[[Entry], float], *, mark_cached: bool = False
) -> str:
    def cell(_row: Row, entry: Entry) -> str:
        return figure(value(entry)) + ("*" if mark_cached and entry.compile_cached else "")

    return _with_ratios(results, cell, lambda entry: [value(entry)])


def _mean_ratio(column: Sequence[float | None]) -> str:
    """It says how many rows it covers, if that is not all."""
    known = [ratio for ratio in column if ratio]
    count = "" if len(known) == len(column) else f" ({len(known)} of {len(column)})"
    return f"{figure(geometric_mean(known))}x{count}" if known else ""


def _worst_ratio(models: Sequence[str], column: Sequence[float | None]) -> str:
    known = [(ratio, model) for model, ratio in zip(models, column, strict=True) if ratio]
    return f"{figure(min(known)[0])}x ({min(known)[1]})" if known else ""


def _plain(results: Results, cell: Callable[[Entry], str], models: Sequence[str]) -> str:
    rows = []
    for model in models:
        entries = map(results.by_model[model].by_runtime.get, results.runtimes)
        rows.append([model, *(cell(entry) if entry else "" for entry in entries)])
    return table(["Model", *(RUNTIMES[name].title for name in results.runtimes)], rows)


def _speedup(entry: Entry) -> str:
    most = entry.by_threads[max(entry.by_threads)]
    return f"{entry.at_fewest_threads.seconds / most.seconds:.2f}x"


def _with_ratios(
    results: Results, cell: Callable[[Row, Entry], str], turns: Callable[[Entry], Sequence[float]]
) -> str:
    """A column of cells for each runtime, then ratios with their means and the worst.

    Ratios are taken turn by turn, which cancels the noise that lasts longer than a turn.
    """
    peers = [name for name in results.runtimes if name != OURS] if OURS in results.runtimes else []
    columns: dict[str, Sequence[str]] = {f"vs {RUNTIMES[peer].title}": [peer] for peer in peers}
    if len(peers) > 1:
        columns["vs the best peer"] = peers

    def ratio(row: Row, group: Sequence[str]) -> float | None:
        ours = turns(row.by_runtime[OURS])
        theirs = [turns(row.by_runtime[name]) for name in group if name in row.by_runtime]
        return min((median(map(truediv, each, ours)) for each in theirs), default=None)

    rows, ratios = [], []
    for model, row in results.by_model.items():
        entries = map(row.by_runtime.get, results.runtimes)
        ratios.append([ratio(row, group) for group in columns.values()])
        cells = [cell(row, entry) if entry else "" for entry in entries]
        rows.append([model, *cells, *(f"{figure(each)}x" if each else "" for each in ratios[-1])])
    blanks = [""] * len(results.runtimes)
    if columns:
        rows.append(["Geometric mean", *blanks, *map(_mean_ratio, zip(*ratios, strict=True))])
        worst = (_worst_ratio(list(results.by_model), each) for each in zip(*ratios, strict=True))
        rows.append(["Worst", *blanks, *worst])
    if columns and set(CORE_MODELS) < set(results.by_model):
        pairs = zip(results.by_model, ratios, strict=True)
        core = [each for model, each in pairs if model in CORE_MODELS]
        rows.append(["Of the first five", *blanks, *map(_mean_ratio, zip(*core, strict=True))])
    return table(["Model", *(RUNTIMES[name].title for name in results.runtimes), *columns], rows)
