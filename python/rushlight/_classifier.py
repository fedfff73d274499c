"""Labels for images, texts and pairs of texts."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from rushlight import _native
from rushlight._embedder import is_one_image
from rushlight._errors import Error, PathLike, describe
from rushlight._images import native_image
from rushlight._model import load_options
from rushlight._program import Program, source_of
from rushlight._tokenizer import encoded


class LabelScore(NamedTuple):
    label: str
    score: float


def _text_input(value: object) -> tuple[bytes, bytes | None]:
    match value:
        case str():
            return encoded("a text", value), None
        case [str() as first, str() as second]:
            return encoded("a text", first), encoded("a text", second)
        case _:
            raise Error(f"expected a text or a pair of texts, found {describe(value)}")


def _is_one_text_input(value: object) -> bool:
    if isinstance(value, tuple):
        return len(value) == 2 and all(isinstance(each, str) for each in value)
    return isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable)


class Classifier:
    """A classifier that `rushlight-export` wrote. Threads may share one: they take turns."""

    __module__ = "rushlight"

    def __init__(
        self,
        source: PathLike | Program,
        *,
        threads: int | None = None,
        isa: str | None = None,
        device: int | str | None = None,
        verify: bool | None = None,
    ) -> None:
        self._native = _native.Classifier(
            source_of(source), load_options(threads, isa, device, verify)
        )

    def classify(self, input: Any) -> list[Any]:
        """A LabelScore for every label, best first. A list of inputs gives a list of such lists.

        A text model takes a text, or a tuple of two, such as a query and a passage to rank. An
        image model takes a path, a file's bytes, a PIL image or a uint8 array.
        """
        takes_images = self._native.takes_images()
        is_one = is_one_image(input) if takes_images else _is_one_text_input(input)
        inputs = [input] if is_one else input
        if takes_images:
            found = [self._native.classify_image(native_image(image)) for image in inputs]
        else:
            found = self._native.classify_texts([_text_input(each) for each in inputs])
        results = [[LabelScore(*entry) for entry in ranking] for ranking in found]
        return results[0] if is_one else results
