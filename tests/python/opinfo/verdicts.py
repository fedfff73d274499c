"""Takes samples through the compiler, and says what became of each."""

import enum
import re
import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import rushlight
from harness import BACKENDS
from opinfo.compare import difference
from opinfo.exports import Batch
from opinfo.samples import Sample

#: Larger programs save little more of an export's fixed cost.
BATCH_SIZE = 64
#: A line of an UnsupportedOpsError: the op, the position of the sample that calls it, and why.
_REFUSAL = re.compile(r"^  (\S+) \(.*?\bsample\.(\d+)\b.*?\): (.*)$", re.MULTILINE)


class Outcome(enum.Enum):
    MATCHES = "match"
    REFUSED = "refused"
    WRONG = "wrong"
    NO_EXPORT = "do not export"
    NO_EAGER = "fail in eager"


class Verdict(NamedTuple):
    sample: Sample
    outcome: Outcome
    detail: str = ""


def judge(samples: Sequence[Sample]) -> Iterator[Verdict]:
    runnable = [sample for sample in samples if sample.expected is not None]
    yield from (Verdict(s, Outcome.NO_EAGER) for s in samples if s.expected is None)
    for start in range(0, len(runnable), BATCH_SIZE):
        yield from _judge_together(runnable[start : start + BATCH_SIZE])


def _judge_together(samples: Sequence[Sample]) -> Iterator[Verdict]:
    if not samples:
        return
    batch = Batch(samples)
    with tempfile.TemporaryDirectory() as folder:
        failures = batch.export_failures(f"{folder}/batch.pt2")
    if failures is None:
        yield from _halve(samples, Outcome.NO_EXPORT, "")
    elif failures:
        yield from _set_aside(samples, Outcome.NO_EXPORT, dict.fromkeys(failures, ""))
    else:
        yield from _run(batch)


def _run(batch: Batch) -> Iterator[Verdict]:
    samples = batch.samples
    try:
        results = [batch.compile(backend).load(threads=1)(batch.inputs()) for backend in BACKENDS]
    except rushlight.Error as error:
        # Only a refusal by name will do. Failing in any other way, or at run time, is wrong.
        is_refusal = isinstance(error, rushlight.UnsupportedOpsError)
        lines = _REFUSAL.findall(str(error)) if is_refusal else []
        if refusals := {int(position): f"{op}: {why}" for op, position, why in reversed(lines)}:
            yield from _set_aside(samples, Outcome.REFUSED, refusals)
        elif len(samples) == 1 and batch.fails_in_pytorch():
            yield Verdict(samples[0], Outcome.NO_EXPORT)
        else:
            yield from _halve(samples, Outcome.WRONG, str(error))
        return
    for sample, *found in zip(samples, *results, strict=True):
        faults = [
            f"on {backend}, {fault}"
            for backend, outputs in zip(BACKENDS, found, strict=True)
            if (fault := difference(sample, outputs))
        ]
        yield Verdict(sample, Outcome.WRONG if faults else Outcome.MATCHES, "; ".join(faults))


def _set_aside(
    samples: Sequence[Sample], outcome: Outcome, details: dict[int, str]
) -> Iterator[Verdict]:
    yield from (Verdict(samples[at], outcome, detail) for at, detail in details.items())
    yield from _judge_together([s for at, s in enumerate(samples) if at not in details])


def _halve(samples: Sequence[Sample], outcome: Outcome, detail: str) -> Iterator[Verdict]:
    """For a failure that does not say which sample it comes from."""
    if len(samples) == 1:
        yield Verdict(samples[0], outcome, detail)
        return
    yield from _judge_together(samples[: len(samples) // 2])
    yield from _judge_together(samples[len(samples) // 2 :])
