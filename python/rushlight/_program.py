"""The result of compiling."""

from typing import Any

from rushlight import _native
from rushlight._errors import PathLike, checked_path
from rushlight._model import Model
from rushlight._report import Report


class Program:
    """A compiled program, made by `compile`. It depends on no source file, and it pickles."""

    __module__ = "rushlight"

    def __init__(self, image: _native.Image, report: Report | None) -> None:
        self._image = image
        #: What quantizing cost. None unless something was to be quantized.
        self.report = report

    def save(self, path: PathLike) -> None:
        """Writes a .rush file. The path keeps its old contents if this fails."""
        self._image.save(checked_path(path))

    def load(
        self, *, threads: int | None = None, isa: str | None = None, device: int | str | None = None
    ) -> Model:
        """As `rushlight.load`, without a file. Models share the weights, but not their state."""
        return Model(self._image, threads, isa, device)

    def inspect(self) -> dict[str, Any]:
        """What `rushlight inspect --json` prints."""
        return self.load(threads=1, device="none").inspect()

    def __getstate__(self) -> tuple[bytes, Report | None]:
        return self._image.to_bytes(), self.report

    def __setstate__(self, state: tuple[bytes, Report | None]) -> None:
        contents, self.report = state
        self._image = _native.Image.from_bytes(contents)


def source_of(model: PathLike | Program) -> _native.Image | str:
    return model._image if isinstance(model, Program) else checked_path(model)
