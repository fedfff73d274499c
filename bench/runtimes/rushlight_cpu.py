"""Rushlight with its default options."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def compiler(source: Path, scheme: str | None, samples: Sequence[Any]) -> Callable[[Path], None]:
    import rushlight

    options: dict[str, Any] = {}
    if scheme:
        options = (
            {"precision": scheme}
            if scheme == "bf16"
            else {"quantize": scheme, "calibration": samples}
        )
        # Random weights magnify rounding, so a floor would hold back what is to be timed.
        options |= {"report": False, "min_snr": 0}
    return lambda output: rushlight.compile(source, **options).save(output)


def loader() -> Callable[[Path, int], Callable]:
    import rushlight

    def load(path: Path, threads: int) -> Callable:
        if path.suffix == ".pte":
            model = rushlight.compile(path).load(threads=threads)
        else:
            model = rushlight.load(path, threads=threads)
        return lambda inputs: model(*inputs)

    return load
