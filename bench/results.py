"""Everything that one run found."""

from dataclasses import dataclass, field

from bench.machine import Limits
from bench.measure import Measurement
from bench.options import Group
from bench.runtimes import RUNTIMES


@dataclass(frozen=True)
class Entry:
    """One runtime on one model."""

    #: This and the next are 0 if they were not measured.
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
    #: None for float32.
    scheme: str | None = None
    #: What each peer that is missing from `by_runtime` said.
    refusals: dict[str, str] = field(default_factory=dict)
    group: Group = "classic"

    @property
    def is_quantized(self) -> bool:
        return self.scheme is not None


@dataclass(frozen=True)
class Results:
    machine: str
    versions: dict[str, str]
    limits_by_threads: dict[int, Limits]
    by_model: dict[str, Row]

    @property
    def runtimes(self) -> list[str]:
        rows = self.by_model.values()
        return [name for name in RUNTIMES if any(name in row.by_runtime for row in rows)]

    def floor_seconds(self, row: Row, threads: int) -> float:
        """The least time in which the row's arithmetic could be done, and its weights read."""
        limits = self.limits_by_threads[threads]
        if row.group == "bf16":  # No bf16 limit is measured, so this is float32's, doubled.
            return max(row.flops / limits.flops, row.weight_bytes / limits.bandwidth) / 2
        if row.is_quantized:
            return max(row.flops / limits.integer_ops, row.weight_bytes / 4 / limits.bandwidth)
        return max(row.flops / limits.flops, row.weight_bytes / limits.bandwidth)
