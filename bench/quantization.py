"""Measures what quantizing costs pretrained models, here, in NNCF and in ExecuTorch."""

import importlib.metadata
import json
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import rushlight
from bench import machine, options
from bench.pretrained import TASKS
from bench.pretrained_files import Pretrained, PretrainedCache, Sample, Score, outputs_on
from bench.process import Process
from bench.tables import figure, table

SCHEMES = ("int8", "int8-dynamic", "int4", "int4-weights")
PEERS = {"nncf": "NNCF", "executorch": "ExecuTorch"}
MIN_AGREEMENT = 0.9
MAX_SIZE = 0.5
TURNS = 15

METHOD = """\
Agreement is the share of top classes that are those of eager float32, on inputs that calibration
did not see. The ratio of signal to noise in dB follows it. Size and time are shares of our float32
file's, with the time on one thread, as the median of turns in which the files alternate. Two
figures in a cell are for the default options and for `auto`."""


@dataclass(frozen=True)
class Ours:
    score: Score
    #: These two are shares of float32's.
    size: float
    time: float
    layers: int
    #: How many of the layers the floor held back.
    kept: int
    compile_seconds: float


@dataclass(frozen=True)
class Row:
    model: str
    scheme: str
    default: Ours
    auto: Ours
    peers: dict[str, Score]

    def shortfalls(self) -> Iterator[str]:
        """Of the default options."""
        bounds = {f"{MIN_AGREEMENT:.0%}": MIN_AGREEMENT}
        bounds |= {PEERS[peer]: score.agreement for peer, score in self.peers.items()}
        for name, bound in bounds.items():
            if self.default.score.agreement < bound:
                yield f"{self.model} agrees less than {name}"
        if self.default.size > MAX_SIZE:
            yield f"{self.model} is over {MAX_SIZE} of float32's size"


def relative_times(files: Sequence[Path], sample: Sample) -> list[float]:
    """Each over the first's in the same turn, so that a drift in the machine's speed cancels."""
    models = [rushlight.load(file, threads=1) for file in files]

    def seconds(model: rushlight.Model) -> float:
        model(*sample)  # The one before has taken the caches.
        start = time.perf_counter()
        model(*sample)
        return time.perf_counter() - start

    turns = [list(map(seconds, models)) for _ in range(TURNS)]
    return [statistics.median(turn[i] / turn[0] for turn in turns) for i in range(len(files))]


def measure(cache: PretrainedCache, model: Pretrained, scheme: str) -> Row:
    test = model.samples("test")
    files, facts = zip(*(cache.ours(model, each) for each in (None, scheme, "auto")), strict=True)
    times = relative_times(files, test[0])

    def ours(i: int) -> Ours:
        loaded = rushlight.load(files[i])
        score = model.score(outputs_on(lambda sample: loaded(*sample), test))
        return Ours(score, files[i].stat().st_size / files[0].stat().st_size, times[i], **facts[i])

    peers = [peer for peer in PEERS if peer != "nncf" or scheme.startswith("int8")]
    scores = {peer: cache.peer(model, peer, scheme) for peer in peers}
    return Row(model.folder.name, scheme, ours(1), ours(2), scores)


def table_of(rows: Sequence[Row]) -> str:
    def accuracy(row: Row) -> list[str]:
        scores = [row.default.score, row.auto.score, *map(row.peers.get, PEERS)]
        return [f"{each.agreement:.1%} ({each.snr:.1f})" if each else "" for each in scores]

    def costs(row: Row) -> list[str]:
        both = (row.default, row.auto)
        return [
            " / ".join(f"{each.size:.2f}" for each in both),
            " / ".join(f"{each.time:.2f}" for each in both),
            f"{row.default.kept} of {row.default.layers}",
            " / ".join(figure(each.compile_seconds) for each in both),
        ]

    header = ["Model", "Scheme", "Default", "`auto`", *PEERS.values()]
    header += ["Size", "Time", "Layers kept", "Compiling, s"]
    return table(header, [[r.model, f"`{r.scheme}`", *accuracy(r), *costs(r)] for r in rows])


def main() -> None:
    name = "python -m bench.quantization"
    parser = options.parser(name, __doc__, f"{name} --models resnet18 minilm")
    models = list(TASKS)
    parser.add_argument(
        "--models", nargs="+", choices=models, default=models, metavar="NAME", help=", ".join(TASKS)
    )
    parser.add_argument("--scheme", choices=SCHEMES, help="in place of the one that suits each")
    parser.add_argument("--fresh", action="store_true", help="export and run the peers again")
    arguments = parser.parse_args()

    rows = []
    with Process() as worker:
        cache = PretrainedCache(
            arguments.cache / "pretrained", fresh=arguments.fresh, worker=worker
        )
        for model in map(cache.model, arguments.models):
            rows.append(measure(cache, model, arguments.scheme or model.scheme))
            print(table_of(rows[-1:]).splitlines()[-1], file=sys.stderr)

    packages = ("nncf", "openvino", "executorch", "torchao")
    peers = ", ".join(f"{each} {importlib.metadata.version(each)}" for each in packages)
    report = f"{machine.describe()}. {peers}.\n\n{METHOD}\n\n{table_of(rows)}\n"
    print(report)
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "quantization.md").write_text(report)
    (arguments.output / "quantization.json").write_text(json.dumps(list(map(asdict, rows))))
    if shortfalls := [each for row in rows for each in row.shortfalls()]:
        sys.exit(f"error: {'; '.join(shortfalls)}")


if __name__ == "__main__":
    main()
