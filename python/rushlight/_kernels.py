"""Python functions as the kernels of custom ops."""

import functools
import inspect
import itertools
import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rushlight import _tensors
from rushlight._errors import Error, describe

Kernels = Mapping[str, Callable[..., Any]]
#: An array, and the name of the dtype that it stands for.
Typed = tuple[_tensors.Array, str]


def native_kernels(ops: object) -> dict[str, Callable[..., None]]:
    if not isinstance(ops, Mapping | None):
        raise Error(f"ops: expected a dict from names to functions, found {describe(ops)}")
    for name, function in (ops or {}).items():
        if not isinstance(name, str) or not callable(function):
            found = f"{describe(function)} under {describe(name)}"
            raise Error(f"ops: expected a function under a name, found {found}")
    return {name: functools.partial(_run, name, function) for name, function in (ops or {}).items()}


def _run(
    name: str,
    function: Callable[..., Any],
    arguments: str,
    inputs: list[Typed],
    integers: list[int],
    reals: list[float],
    outputs: list[Typed],
) -> None:
    originals = [
        _tensors.from_bfloat16_bits(array, False) if dtype == "bfloat16" else array
        for array, dtype in inputs
    ]
    copies = [array.copy() for array in originals]
    unshareable = []

    def value_of(node: dict[str, Any]) -> Any:
        match node["kind"]:
            case "tensor":
                if node.get("sharing_shows"):
                    unshareable.append(copies[node["index"]])
                return copies[node["index"]]
            case "integer":
                return integers[node["index"]]
            case "boolean":
                return bool(integers[node["index"]])
            case "real":
                return reals[node["index"]]
            case "list":
                return list(map(value_of, node["items"]))
        return node["value"]

    given = {key: value_of(node) for key, node in json.loads(arguments).items()}
    returned = _call(name, function, given)
    results = list(returned) if isinstance(returned, tuple | list) else [returned]
    # A .pt2 does not say that an op writes to an argument or returns a view of one, and the
    # program was compiled as if it did neither.
    if any(new.tobytes() != old.tobytes() for new, old in zip(copies, originals, strict=True)):
        raise Error(
            f"{name}: its kernel wrote to an argument, which the model would not see; expected "
            "one that returns new arrays and leaves its arguments as they are"
        )
    if any(np.may_share_memory(x, result) for x in unshareable for result in results):
        raise Error(
            f"{name}: its kernel returned an argument's memory, and the model goes on to write to "
            "one of the two; if the op returns a new tensor, return a copy"
        )
    if len(results) != len(outputs):
        raise Error(
            f"{name}: expected its kernel to give {len(outputs)} arrays, found {len(results)}"
        )
    for result, (output, dtype) in zip(map(np.asarray, results), outputs, strict=True):
        wanted = np.dtype(np.float32) if dtype == "bfloat16" else output.dtype
        if result.shape != output.shape or not np.can_cast(result.dtype, wanted, "same_kind"):
            raise Error(
                f"{name}: expected its kernel to give {dtype} {list(output.shape)}, "
                f"found {result.dtype} {list(result.shape)}"
            )
        is_rounded = dtype == "bfloat16"
        output[...] = _tensors.round_to_bfloat16(result).view(np.int16) if is_rounded else result


def _call(name: str, function: Callable[..., Any], given: dict[str, Any]) -> Any:
    """An export leaves out what has its default, so only the leading tensors have sure places."""
    names, values = list(given), list(given.values())
    leading = sum(1 for _ in itertools.takewhile(_holds_tensors, values))
    try:
        signature = inspect.signature(function)
    except ValueError:  # As for some of NumPy's.
        return function(*values[:leading], **dict(list(given.items())[leading:]))
    for count in range(leading + 1):
        try:
            bound = signature.bind(*values[:count], **dict(list(given.items())[count:]))
        except TypeError:
            continue
        return function(*bound.args, **bound.kwargs)
    raise Error(f"{name}: expected a kernel with the parameters {names}, found {signature}")


def _holds_tensors(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, np.ndarray)
