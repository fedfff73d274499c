"""The package's exceptions, and checks of arguments that raise them."""

import os
from collections.abc import Iterable
from numbers import Integral
from typing import Any

PathLike = str | os.PathLike[str]


class Error(RuntimeError):
    """Any failure to compile, save, load or run a model."""

    __module__ = "rushlight"


class UnsupportedOpsError(Error):
    """The model uses operators that cannot be compiled. The message says where each is called."""

    __module__ = "rushlight"

    def __init__(self, message: str, ops: Iterable[str] = ()) -> None:
        super().__init__(message)
        #: Each once, such as "aten.histc.default".
        self.ops = tuple(ops)


def describe(value: Any) -> str:
    """A short account of a value that was not what was expected."""
    if value is None or type(value) in (bool, int, float, str):
        return f"{value!r:.60}"
    if type(value) in (tuple, list):
        return f"a {type(value).__name__} of {len(value)}"
    return f"an object of type {type(value).__name__}"


def checked_integer(what: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or abs(int(value)) >= 2**63:
        raise Error(f"{what}: expected an integer, found {describe(value)}")
    return int(value)


def checked_path(path: object) -> str:
    if not isinstance(path, str | bytes | os.PathLike) or "\0" in os.fsdecode(path):
        raise Error(f"expected a path, found {describe(path)}")
    return os.fsdecode(path)
