"""Keys for the cache, which change only when what made a file does."""

import ast
import functools
import hashlib
import importlib.metadata
import inspect
import sys
from collections.abc import Callable
from typing import Any

_LIBRARIES = ("torch", "torchvision", "transformers")


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def fingerprint(function: Callable[..., Any]) -> str:
    """Covers the code of a function or a partial, and all of its own package that it names.

    It follows global names, not attributes of modules. Comments and layout do not count. It also
    covers the versions of the libraries that this code names.
    """
    parts = []
    if isinstance(function, functools.partial):
        parts.append(repr((function.args, function.keywords)))
        function = function.func
    package = function.__module__.partition(".")[0]
    reached: list[Any] = [function]
    for definition in reached:
        code, names = _parse(definition)
        parts.append(code)
        scope = vars(sys.modules[definition.__module__])
        for value in (scope[name] for name in names if name in scope):
            is_code = inspect.isfunction(value) or inspect.isclass(value)
            if isinstance(value, int | float | str | tuple | list | dict):
                parts.append(repr(value))
            elif is_code and value.__module__.startswith(package) and value not in reached:
                reached.append(value)
    used = [name for name in _LIBRARIES if any(name in part for part in parts)]
    return digest(*parts, *map(importlib.metadata.version, used))


@functools.cache
def _parse(definition: Any) -> tuple[str, list[str]]:
    tree = ast.parse(inspect.getsource(definition))
    return ast.unparse(tree), sorted({n.id for n in ast.walk(tree) if isinstance(n, ast.Name)})
