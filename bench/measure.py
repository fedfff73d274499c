"""Runs one model on several runtimes, which take turns so that all meet the same noise."""

import contextlib
import statistics
import time
from dataclasses import dataclass

import numpy as np

from bench.accuracy import check_output, check_quantized_output
from bench.artifacts import Compiled, Export, read_through
from bench.process import PeakMemory, Process
from bench.runtimes import OURS, RUNTIMES

#: A turn lasts this long and at least this many calls, after one untimed call that wakes the
#: runtime's threads and refills the caches.
TURN_SECONDS = 0.1
TURN_CALLS = 2


@dataclass(frozen=True)
class Measurement:
    """One runtime on one model at one number of threads."""

    #: The median call of each turn.
    turn_seconds: list[float]
    load_seconds: float
    first_call_seconds: float
    peak_bytes: int
    #: Against eager, as a share of the largest output.
    error: float

    @property
    def seconds(self) -> float:
        return statistics.median(self.turn_seconds)

    @property
    def spread(self) -> float:
        """How far a typical turn lies from the median, as a share of it."""
        return statistics.median(abs(turn / self.seconds - 1) for turn in self.turn_seconds)


def measure(
    export: Export, files: dict[str, Compiled], threads: int, turns: int
) -> tuple[dict[str, Measurement], dict[str, str]]:
    """The measurements, and why each peer that has none failed or differed from eager at the start.

    A key of `files` is a runtime's name, perhaps with a slash and a remark after it.
    Raises AssertionError if any other first or last result does not match eager's.
    """
    failures = {}
    with contextlib.ExitStack() as stack:
        processes = {runtime: stack.enter_context(Process()) for runtime in files}
        for runtime, file in files.items():
            read_through(file.path)
            try:
                processes[runtime].call(_start, runtime.partition("/")[0], file, threads, export)
            except (AssertionError, RuntimeError, ValueError) as failure:
                if runtime == OURS:
                    raise
                failures[runtime] = str(failure).splitlines()[0]
                del processes[runtime]
        order = list(processes.values())
        for _ in range(turns):
            for process in order:
                process.call(_take_turn)
            order.append(order.pop(0))
        return {name: process.call(_finish) for name, process in processes.items()}, failures


class _Contestant:
    """A loaded model, in the process that runs it."""

    def __init__(self, runtime: str, file: Compiled, threads: int, export: Export) -> None:
        self._label = f"{RUNTIMES[runtime].title} on {export.folder.name}, {threads} thread(s)"
        self._inputs, self._eager_outputs = export.inputs(), export.outputs()
        self._turn_seconds: list[float] = []
        self._check_output = check_quantized_output if file.is_quantized else check_output
        load = RUNTIMES[runtime].loader()
        self._memory = PeakMemory()
        start = time.perf_counter()
        self._run = load(file.path, threads)
        loaded = time.perf_counter()
        output = self._run(self._inputs)
        self._load_seconds, self._first_call_seconds = loaded - start, time.perf_counter() - loaded
        self._check(output)

    def take_turn(self) -> None:
        self._run(self._inputs)
        calls: list[float] = []
        deadline = time.perf_counter() + TURN_SECONDS
        while len(calls) < TURN_CALLS or time.perf_counter() < deadline:
            start = time.perf_counter()
            self._run(self._inputs)
            calls.append(time.perf_counter() - start)
        self._turn_seconds.append(statistics.median(calls))

    def finish(self) -> Measurement:
        peak_bytes = self._memory.growth()
        error = self._check(self._run(self._inputs))
        return Measurement(
            self._turn_seconds, self._load_seconds, self._first_call_seconds, peak_bytes, error
        )

    def _check(self, output: np.ndarray) -> float:
        try:
            return self._check_output(output, *self._eager_outputs)
        except AssertionError as failure:
            raise AssertionError(f"{self._label}: {failure}") from None


# Each child process holds one contestant, which the functions below reach by name.
_contestants: list[_Contestant] = []


def _start(runtime: str, file: Compiled, threads: int, export: Export) -> None:
    _contestants.append(_Contestant(runtime, file, threads, export))


def _take_turn() -> None:
    _contestants[0].take_turn()


def _finish() -> Measurement:
    return _contestants[0].finish()
