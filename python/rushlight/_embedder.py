"""Vectors for texts and images."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight import _native
from rushlight._errors import Error, PathLike, describe
from rushlight._images import native_image
from rushlight._model import load_options
from rushlight._program import Program, source_of
from rushlight._tokenizer import encoded


def is_one_image(value: Any) -> bool:
    """An array holds several if it has a dimension for the batch, or holds paths."""
    if hasattr(value, "__array__"):
        return np.ndim(value) not in (1, 4)
    is_file = isinstance(value, str | bytes | bytearray | memoryview | os.PathLike)
    return is_file or not isinstance(value, Iterable)


class Embedder:
    """An encoder that `rushlight-export` wrote. Threads may share one: they take turns."""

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
        self._native = _native.Embedder(
            source_of(source), load_options(threads, isa, device, verify)
        )

    def embed(self, texts: Any) -> NDArray[np.float32]:
        """A row for each text, with the model's own truncation, pooling and normalisation.

        An image backbone takes images instead: paths, files' bytes, PIL images or uint8 arrays.
        One text or image that is not in a list gives one vector.
        """
        if self._native.takes_images():
            if is_one_image(texts):
                return self.embed([texts]).reshape(-1)
            # One at a time, since a decoded photo is far larger than its row.
            rows = [self._native.embed_images([native_image(image)]) for image in texts]
            return np.concatenate(rows) if rows else self._native.embed_images([])
        if isinstance(texts, str):
            return self.embed([texts]).reshape(-1)
        if isinstance(texts, bytes | Mapping) or not isinstance(texts, Iterable):
            raise Error(f"expected a list of texts, found {describe(texts)}")
        return self._native.embed_texts([encoded("a text", text) for text in texts])
