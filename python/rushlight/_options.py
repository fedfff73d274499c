"""The keywords of `compile`, from the table in src/compiler/driver/options.cpp."""

import inspect
import os
import sysconfig
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

from rushlight import _native
from rushlight._errors import Error, checked_integer, checked_path, describe


def _name(what: str, value: object) -> str | None:
    if isinstance(value, os.PathLike):  # A plug-in's.
        return os.fsdecode(value)
    if not isinstance(value, str | None):
        raise Error(f"{what}: expected a name or None, found {describe(value)}")
    return value


def _number(what: str, value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, Real | None):
        raise Error(f"{what}: expected a number or None, found {describe(value)}")
    return None if value is None else float(value)


def _positive(what: str, value: object) -> float:
    if not (isinstance(value, Real) and float(value) > 0):
        raise Error(f"{what}: expected a positive number, found {describe(value)}")
    return float(value)


def _paths(_what: str, value: Any) -> list[str]:
    is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return list(map(checked_path, value if is_many else [value]))


def _overrides(what: str, value: object) -> list[tuple[str, str]]:
    if not isinstance(value, Mapping | None):
        raise Error(f"{what}: expected a dict from filters to schemes, found {describe(value)}")
    pairs = []
    for key, given in (value or {}).items():
        name = f"type:{key.__module__}.{key.__qualname__}" if isinstance(key, type) else key
        if not isinstance(name, str):
            raise Error(f"{what}: expected a module's name or class, found {describe(key)}")
        scheme = _name(f"override '{name}'", given)
        pairs.append((name, "none" if scheme is None else scheme))
    return pairs


def _attachments(what: str, value: Any) -> dict[str, bytes]:
    for name, contents in (value or {}).items():
        if not isinstance(name, str) or not isinstance(contents, bytes):
            found = f"{describe(contents)} under {describe(name)}"
            raise Error(f"{what}: expected bytes under a name, found {found}")
    return dict(value or {})


#: For each kind of option, its annotation and its check. A check gives None to keep the default.
_KINDS: dict[str, tuple[str, Callable[[str, Any], Any]]] = {
    "bool": ("bool", lambda _what, value: bool(value)),
    "integer": ("int", checked_integer),
    "positive": ("float", _positive),
    "number": ("float | None", _number),
    "name": ("str | None", _name),
    "paths": ("Iterable[PathLike] | PathLike", _paths),
    "overrides": ("Mapping[Any, str | None] | None", _overrides),
    "calibration": ("Iterable[Any] | PathLike | None", lambda _what, _value: None),
    "attachments": ("Mapping[str, bytes] | None", _attachments),
}


class Option(NamedTuple):
    keyword: str
    flag: str
    value_name: str
    kind: str
    help: str
    default: Any

    def parameter(self) -> inspect.Parameter:
        default = () if self.kind == "paths" else self.default
        if isinstance(default, float) and default.is_integer():
            default = int(default)
        place, annotation = inspect.Parameter.KEYWORD_ONLY, _KINDS[self.kind][0]
        return inspect.Parameter(self.keyword, place, default=default, annotation=annotation)

    def doc(self) -> str:
        condition = f"If {not self.default}, {self.help[0].lower()}{self.help[1:]}"
        return condition if self.kind == "bool" else self.help


OPTIONS = {row[0]: Option(*row) for row in _native.option_rows()}


def document(function: Any) -> None:
    """Shows each option in place of the function's `**options`, and at the end of its docstring."""
    signature = inspect.signature(function)
    own = list(signature.parameters.values())[:-1]
    added = [option.parameter() for option in OPTIONS.values()]
    function.__signature__ = signature.replace(parameters=own + added)
    lines = [f"\n    {option.keyword}: {option.doc()}." for option in OPTIONS.values()]
    function.__doc__ = inspect.cleandoc(function.__doc__ or "") + "".join(lines)


def native_options(given: Mapping[str, Any]) -> _native.Options:
    if unknown := given.keys() - OPTIONS.keys():
        raise Error(f"expected an option of compile, found {describe(unknown.pop())}")
    checked = {key: _KINDS[OPTIONS[key].kind][1](key, value) for key, value in given.items()}
    values = {key: value for key, value in checked.items() if value is not None}
    return _native.Options.of(values, sysconfig.get_path("scripts"))
