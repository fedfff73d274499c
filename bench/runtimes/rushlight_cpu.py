"""Rushlight with its default options."""

from collections.abc import Callable
from pathlib import Path


def compiler(source: Path) -> Callable[[Path], None]:
    import rushlight

    return lambda output: rushlight.compile(source).save(output)


def loader() -> Callable[[Path, int], Callable]:
    import rushlight

    def load(path: Path, threads: int) -> Callable:
        model = rushlight.load(path, threads=threads)
        return lambda inputs: model(*inputs)

    return load
