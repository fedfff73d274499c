"""The result of compiling."""

from typing import Any

from rushlight import _native
from rushlight._errors import PathLike, checked_path
from rushlight._model import Model


class Program:
    """A compiled program, made by `compile`. It depends on no source file, and it pickles."""

    __module__ = "rushlight"

    def __init__(self, image: _native.Image) -> None:
        self._image = image

    def save(self, path: PathLike) -> None:
        """Writes a .rush file. The path keeps its old contents if this fails."""
        self._image.save(checked_path(path))

    def load(self, *, threads: int | None = None, isa: str | None = None) -> Model:
        """As `rushlight.load`, without a file. Models share the weights, but not their state."""
        return Model(self._image, threads, isa)

    def inspect(self) -> dict[str, Any]:
        """What `rushlight inspect --json` prints."""
        return self.load(threads=1).inspect()

    def __getstate__(self) -> bytes:
        return self._image.to_bytes()

    def __setstate__(self, contents: bytes) -> None:
        self._image = _native.Image.from_bytes(contents)
