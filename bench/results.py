"""Everything that one run found."""

import math
from dataclasses import dataclass

from bench.machine import Limits
from bench.measure import Measurement


@dataclass(frozen=True)
class Entry:
    """One runtime on one model."""

    compile_seconds: float
    compile_peak_bytes: int
    #: Whether the two figures above come from an earlier run.
    compile_cached: bool
    file_bytes: int
    by_threads: dict[int, Measurement]

    @property
    def at_fewest_threads(self) -> Measurement:
        return self.by_threads[min(self.by_threads)]


@dataclass(frozen=True)
class Row:
    flops: int
    weight_bytes: int
    by_runtime: dict[str, Entry]
    is_quantized: bool = False


@dataclass(frozen=True)
class Results:
    machine: str
    versions: dict[str, str]
    limits_by_threads: dict[int, Limits]
    by_model: dict[str, Row]

    @property
    def runtimes(self) -> list[str]:
        return list(next(iter(self.by_model.values())).by_runtime)

    def floor_seconds(self, row: Row, threads: int) -> float:
        """NaN for a quantized row, as the limit of integer arithmetic is not measured."""
        if row.is_quantized:
            return math.nan
        return self.limits_by_threads[threads].floor_seconds(row.flops, row.weight_bytes)
