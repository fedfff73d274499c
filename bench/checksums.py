"""What comparing the weights with their checksums adds to the time to a first result."""

import os
import statistics
import time
from pathlib import Path

from bench import options
from bench.artifacts import Cache, Export, read_through
from bench.process import Process
from bench.runtimes import OURS


def first_result_seconds(path: Path, export: Export, threads: int, verify: bool | None) -> float:
    import rushlight

    inputs = export.inputs()
    start = time.perf_counter()
    rushlight.load(path, threads=threads, verify=verify)(*inputs)
    return time.perf_counter() - start


def one_turn(path: Path, export: Export, threads: int) -> tuple[float, float]:
    """Without the comparison and with it, each in a new process."""
    times = []
    for verify in (False, None):
        with Process() as process:
            times.append(process.call(first_result_seconds, path, export, threads, verify))
    return times[0], times[1]


def main() -> None:
    from bench.models import ROWS, rows_of  # It imports torch, which each new process is spared.

    parser = options.parser(
        "python -m bench.checksums", __doc__, "python -m bench.checksums --models resnet50"
    )
    parser.add_argument(
        "--models", nargs="+", choices=ROWS, default=rows_of("classic"), metavar="NAME"
    )
    parser.add_argument("--turns", type=options.positive, default=7, help="default: %(default)s")
    arguments = parser.parse_args()
    cache = Cache(arguments.cache, fresh=False)
    print("| Model | Unchecked, 1 thread, ms | Added | Unchecked, 2 threads, ms | Added |")
    print("| --- | ---: | ---: | ---: | ---: |")
    ratios: dict[int, list[float]] = {1: [], 2: []}
    for name in arguments.models:
        export = cache.export(ROWS[name].model, ROWS[name].size)
        path = cache.compile(export, OURS, ROWS[name].scheme).path
        os.sync()
        read_through(path)
        cells = []
        for threads, found in ratios.items():
            turns = [one_turn(path, export, threads) for _ in range(arguments.turns)]
            found.append(statistics.median(checked / plain for plain, checked in turns))
            seconds = statistics.median(plain for plain, _ in turns)
            cells += [f"{1000 * seconds:.3g}", f"{found[-1] - 1:.0%}"]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    means = [f"{statistics.geometric_mean(found) - 1:.0%}" for found in ratios.values()]
    print(f"| Geometric mean | | {means[0]} | | {means[1]} |")


if __name__ == "__main__":
    main()
