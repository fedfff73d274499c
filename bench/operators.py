"""Times single operators against eager PyTorch on one thread, and checks each result."""

import argparse
import dataclasses
import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import rushlight
from bench import machine, options
from bench.accuracy import TOLERANCE
from bench.fingerprint import digest, fingerprint
from bench.operator_cases import CASES, Case, Operand
from bench.tables import figure, table

TURN_SECONDS = 0.01
#: As shares of the largest output. A 16-bit result may be off by one step. Other types are exact.
TOLERANCES = {
    torch.float64: 1e-12,
    torch.float32: TOLERANCE,
    torch.float16: 2**-10,
    torch.bfloat16: 2**-7,
}
WORST_SHOWN = 25


@dataclass(frozen=True)
class Result:
    #: The median over turns of a turn's median call.
    seconds: float
    eager_seconds: float
    #: The median over turns of our time over eager's.
    ratio: float
    #: The arena's size over that of the operands and results.
    arena: float


class _Expression(torch.nn.Module):
    def __init__(self, case: Case) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.operands = {name: operand.make() for name, operand in case.operands.items()}
        constants = {n: x for n, x in self.operands.items() if case.operands[n].is_constant}
        names = [name for name in self.operands if name not in constants]
        self.inputs = tuple(self.operands[name] for name in names)
        scope = {"torch": torch, "F": torch.nn.functional, **constants}
        self.function = eval(f"lambda {', '.join(names)}: {case.expression}", scope)

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def _export(case: Case, module: _Expression, folder: Path) -> Path:
    path = folder / f"{digest(repr(case), fingerprint(_Expression), fingerprint(Operand))}.pt2"
    if not path.exists():
        program = torch.export.export(module, module.inputs)
        program.example_inputs = None  # They would be nearly all of the file.
        partial = path.with_suffix(".partial.pt2")
        folder.mkdir(parents=True, exist_ok=True)
        torch.export.save(program, partial)
        partial.replace(path)
    return path


def check(family: str, actual: Tensor, expected: Tensor) -> None:
    """Raises AssertionError unless they match. Random numbers must match in distribution."""
    if family == "random":
        torch.testing.assert_close(actual.to("meta"), expected.to("meta"))
        ours, theirs = (x.flatten().sort().values for x in (actual, expected))
        places = theirs[:: max(1, len(theirs) // 100)].contiguous()
        ranks = [torch.searchsorted(x, places, right=True) for x in (ours, theirs)]
        # Two samples of one distribution pass Kolmogorov and Smirnov's bound but once in 10^7.
        if (ranks[0] - ranks[1]).abs().max() > 4.1 * len(theirs) ** 0.5:
            raise AssertionError("the numbers do not have eager's distribution")
        return
    share = 0 if family == "cast" else TOLERANCES.get(expected.dtype, 0)
    allowed = share * float(expected.abs().max()) if share else 0
    torch.testing.assert_close(actual, expected, rtol=0, atol=allowed)


def _turn(function: Callable[..., Any], inputs: Sequence[Tensor]) -> float:
    calls: list[float] = []
    deadline = time.perf_counter() + TURN_SECONDS
    while not calls or time.perf_counter() < deadline:
        start = time.perf_counter()
        function(*inputs)
        calls.append(time.perf_counter() - start)
    return statistics.median(calls)


def measure(family: str, case: Case, cache: Path, turns: int) -> Result:
    """Raises rushlight.Error if the case is refused, and AssertionError if its result is wrong."""
    module = _Expression(case)
    model = rushlight.compile(_export(case, module, cache)).load(threads=1)
    both = (model, module.function)
    outputs = (function(*module.inputs) for function in both)
    actual, expected = (x if isinstance(x, tuple) else (x,) for x in outputs)
    for pair in zip(actual, expected, strict=True):
        check(family, *pair)
    times = [[_turn(function, module.inputs) for function in both] for _ in range(turns)]
    data = sum(x.nbytes for x in (*module.operands.values(), *expected))
    return Result(
        statistics.median(ours for ours, _ in times),
        statistics.median(eager for _, eager in times),
        statistics.median(ours / eager for ours, eager in times),
        model.inspect()["methods"][0]["arena_bytes"] / data,
    )


def _cases_table(results: dict[str, Result], names: Sequence[str]) -> str:
    def cells(result: Result) -> list[str]:
        times = (result.seconds * 1e6, result.eager_seconds * 1e6, result.ratio)
        return [*map(figure, times), f"{result.arena:.1f}"]

    header = ["Case", "Rushlight, µs", "Eager, µs", "Over eager", "Arena over data"]
    return table(header, [[name, *cells(results[name])] for name in names])


def summary(results: dict[str, Result]) -> str:
    """Each family's figures, then the slowest cases and those with too large an arena."""

    def row(title: str, found: Sequence[Result]) -> list[str]:
        ratios = [result.ratio for result in found]
        shares = (f"{statistics.mean(r > bound for r in ratios):.1%}" for bound in (1.3, 2))
        mean, arena = statistics.geometric_mean(ratios), max(result.arena for result in found)
        return [title, str(len(found)), figure(mean), figure(max(ratios)), *shares, f"{arena:.1f}"]

    families: dict[str, list[Result]] = {}
    for name, result in results.items():
        families.setdefault(name.partition("/")[0], []).append(result)
    rows = [row(*each) for each in (*families.items(), ("All", list(results.values())))]
    header = ["Family", "Cases", "Geometric mean", "Worst", "Over 1.3", "Over 2", "Largest arena"]
    slowest = sorted(results, key=lambda name: -results[name].ratio)[:WORST_SHOWN]
    sections = ["## Our time over eager's", table(header, rows)]
    sections += ["## The slowest cases", _cases_table(results, slowest)]
    if wasteful := [name for name, result in results.items() if result.arena > 10]:
        sections += ["## Arenas of over 10 times the data", _cases_table(results, wasteful)]
    return "\n\n".join(sections)


def _parse_arguments() -> argparse.Namespace:
    program = "python -m bench.operators"
    parser = options.parser(program, __doc__, f"{program} --cases softmax 'fft/*/large'")
    parser.add_argument(
        "--cases",
        nargs="+",
        default=[""],
        metavar="PATTERN",
        help="parts of names, in which * matches anything; default: all",
    )
    parser.add_argument("--list", action="store_true", help="print the cases, and run nothing")
    parser.add_argument("--turns", type=options.positive, default=5, help="default: %(default)s")
    arguments = parser.parse_args()
    arguments.names = {}
    for pattern in arguments.cases:
        if not (names := [name for name in CASES if fnmatch(name, f"*{pattern}*")]):
            parser.error(f"no case matches {pattern!r}; --list prints them all")
        arguments.names |= dict.fromkeys(names)
    return arguments


def main() -> None:
    arguments = _parse_arguments()
    if arguments.list:
        for name in arguments.names:
            shapes = ", ".join(f"{k} {list(v.shape)}" for k, v in CASES[name].operands.items())
            print(f"{name}: {CASES[name].expression} of {shapes}")
        return
    torch.set_num_threads(1)
    cache = arguments.cache / "operators"
    results, failures = {}, {}
    for name in arguments.names:
        print(name, file=sys.stderr)
        try:
            results[name] = measure(name.partition("/")[0], CASES[name], cache, arguments.turns)
        except (rushlight.Error, AssertionError) as failure:
            kind = "wrong" if isinstance(failure, AssertionError) else "refused"
            failures[name] = f"{kind}: {' '.join(str(failure).split())}"
    sections = [f"{machine.describe()}. PyTorch {torch.__version__}."]
    if results:
        sections.append(summary(results))
    if failures:
        sections += [
            "## Not timed, and not counted above",
            "\n".join(f"- {n} is {why}" for n, why in failures.items()),
        ]
    print("\n\n".join(sections))
    sections += ["## All cases", _cases_table(results, list(results))]
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "operators.md").write_text("\n\n".join(sections) + "\n")
    found = {name: dataclasses.asdict(result) for name, result in results.items()}
    record = json.dumps({"results": found, "failures": failures}, indent=1)
    (arguments.output / "operators.json").write_text(record)
    print(f"Wrote operators.md and operators.json in {arguments.output}", file=sys.stderr)
    if wrong := [name for name, why in failures.items() if why.startswith("wrong")]:
        sys.exit(f"error: wrong results in {', '.join(wrong)}")


if __name__ == "__main__":
    main()
