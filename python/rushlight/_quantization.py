"""Calibration data in the form that the compiler takes, and the progress of quantizing."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from rushlight import _native, _tensors
from rushlight._arguments import Signature
from rushlight._errors import Error, checked_path, describe


def show_progress(stage: str, done: int, total: int) -> None:
    """Draws a progress bar, but only in a terminal or a notebook."""
    if sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules):
        bar = _native.progress_bar(stage, done, total)
        print(f"\r{bar}", end="" if done < total else "\n", file=sys.stderr, flush=True)


def _is_array(value: object) -> bool:
    torch = sys.modules.get("torch")
    return isinstance(value, np.ndarray) or (torch is not None and isinstance(value, torch.Tensor))


def _to_numpy(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        return array
    return (array.float() if str(array.dtype) == "torch.bfloat16" else array).numpy(force=True)


class Calibration:
    """Gives the compiler each method's samples."""

    def __init__(self, option: str, data: Any, methods: Iterable[str], folder: str) -> None:
        """An empty name among `methods` stands for an archive whose methods are not yet known."""
        self._option, self._data = option, data
        self._folder = folder
        names = list(methods)
        self._is_by_method = isinstance(data, Mapping) and (
            data.keys() <= set(names) or not all(map(_is_array, data.values()))
        )
        if self._is_by_method and "" not in names and (unknown := data.keys() - names):
            found = describe(unknown.pop())
            raise Error(f"{option}: expected a method, one of {names}, found {found}")

    def __call__(self, method: str, signature: _native.Signature) -> str | Iterator[list[Any]]:
        data = self._data.get(method, ()) if self._is_by_method else self._data
        if _is_array(data) or isinstance(data, Mapping):  # Cut into samples as a file's arrays are.
            arrays = data if isinstance(data, Mapping) else {"0": data}
            path = os.path.join(self._folder, f"{self._option}.npz")
            np.savez(path, **{str(key): _to_numpy(value) for key, value in arrays.items()})
            return path
        if isinstance(data, str | bytes | os.PathLike):
            return checked_path(data)
        try:
            samples = iter(data)
        except TypeError:
            expected = "a path or an iterable of argument tuples"
            raise Error(f"{self._option}: expected {expected}, found {describe(data)}") from None
        return flat_samples(method, signature, samples, self._option)


def flat_samples(
    method: str, signature: _native.Signature, samples: Iterator[Any], option: str = "calibration"
) -> Iterator[list[Any]]:
    structure, fields, _ = signature
    inputs = [_tensors.Input(*each) for each in fields]
    arguments = Signature(method, json.loads(structure), inputs)
    for index, sample in enumerate(samples):
        try:
            yield list(map(_tensors.Input.view, inputs, arguments.flatten_sample(sample)))
        except Error as error:
            raise Error(f"{option} sample {index}: {error}") from None
