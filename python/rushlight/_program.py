"""The result of compiling."""

from collections.abc import Iterable
from typing import Any

from rushlight import _native
from rushlight._errors import Error, PathLike, checked_path
from rushlight._kernels import Kernels
from rushlight._model import Model, load_options
from rushlight._report import Report


class Program:
    """A compiled program, made by `compile`. Its .rush depends on no other file. It pickles."""

    __module__ = "rushlight"

    def __init__(
        self,
        image: _native.Image,
        report: Report | None,
        compiled: _native.Compiled | None = None,
    ) -> None:
        self._image = image
        self._compiled = compiled
        #: What quantizing cost. None unless something was to be quantized.
        self.report = report

    def save(self, path: PathLike) -> None:
        """Writes a .rush, a .pte or a .tflite. The path keeps its old contents if this fails."""
        name = checked_path(path)
        if not name.endswith((".pte", ".tflite")):
            return self._image.save(name)
        if self._compiled is None:
            raise Error(f"{name}: a Program that was pickled can be saved only as a .rush")
        return self._compiled.save(name)

    def load(
        self,
        *,
        threads: int | None = None,
        isa: str | None = None,
        device: int | str | None = None,
        verify: bool | None = None,
        ops: Kernels | None = None,
        seed: int | None = None,
        plugins: Iterable[PathLike] = (),
    ) -> Model:
        """As `rushlight.load`, without a file. Models share the weights, but not their state."""
        return Model(self._image, load_options(threads, isa, device, verify, seed), ops, plugins)

    def inspect(self) -> dict[str, Any]:
        """What `rushlight inspect --json` prints."""
        return self.load(threads=1, device="none").inspect()

    def __getstate__(self) -> tuple[bytes, Report | None]:
        return self._image.to_bytes(), self.report

    def __setstate__(self, state: tuple[bytes, Report | None]) -> None:
        contents, self.report = state
        self._image = _native.Image.from_bytes(contents)
        self._compiled = None


def source_of(model: PathLike | Program) -> _native.Image | str:
    return model._image if isinstance(model, Program) else checked_path(model)
