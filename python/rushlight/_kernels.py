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
#: Checks a kernel's results, and writes them to the outputs that it is given.
Store = Callable[[list[Typed]], None]


def native_kernels(ops: object) -> dict[str, Callable[..., Store]]:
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
    inputs: list[_tensors.Array],
    integers: list[int],
    reals: list[float],
) -> Store:
    """Calls the kernel. The native caller checks that `inputs` are unchanged before it stores."""
    unshareable = []

    def value_of(node: dict[str, Any]) -> Any:
        match node["kind"]:
            case "tensor":
                if node.get("sharing_shows"):
                    unshareable.append(inputs[node["index"]])
                return inputs[node["index"]]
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
    return functools.partial(_store, name, results, unshareable)


def _store(
    name: str, results: list[Any], unshareable: list[_tensors.Array], outputs: list[Typed]
) -> None:
    # A .pt2 does not say that an op returns a view of an argument, and the program was compiled as
    # if it did not.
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
    """An export omits default arguments, so only the leading tensors can be passed by position."""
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
