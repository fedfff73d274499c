"""From a call's nested arguments to a method's flat inputs, as docs/format.md describes."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from rushlight._classes import pytree_registration
from rushlight._errors import Error, describe
from rushlight._tensors import Input

Node = dict[str, Any]
#: Checks a value against its node, and puts its tensors in their places in a list.
Flattener = Callable[[Any, list[Any]], None]


class Signature:
    """The arguments that a method was exported with."""

    def __init__(self, method: str, structure: Node, inputs: Sequence[Input]) -> None:
        self._method = method
        self._input_count = len(inputs)
        self._positional_count = len(structure["args"])
        self._names: list[str] = [*structure["arg_names"], *structure["kwargs"]]
        self._labels = [name or f"args[{i}]" for i, name in enumerate(self._names)]
        nodes = [*structure["args"], *structure["kwargs"].values()]
        self._flatteners = [
            _flattener(node, label, inputs) for node, label in zip(nodes, self._labels, strict=True)
        ]
        self._is_flat = nodes == [{"kind": "tensor", "index": i} for i in range(len(inputs))]

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        is_positional = not kwargs and len(args) == self._positional_count == len(self._names)
        values = args if is_positional else self._bind(args, kwargs)
        if self._is_flat:
            return values
        leaves = [None] * self._input_count
        for flatten, value in zip(self._flatteners, values, strict=True):
            flatten(value, leaves)
        return tuple(leaves)

    def flatten_sample(self, sample: Any) -> Sequence[Any]:
        """A tuple or list of all the arguments, a dict of them by name, or the only one."""
        if isinstance(sample, Mapping) and (len(self._names) != 1 or self._names[0] in sample):
            return self.flatten((), dict(sample))
        values = tuple(sample) if isinstance(sample, tuple | list) else (sample,)
        if len(values) != len(self._names):
            raise self._error(f"expected {len(self._names)} arguments, found {len(values)}")
        count = self._positional_count
        keywords = zip(self._names[count:], values[count:], strict=True)
        return self.flatten(values[:count], dict(keywords))

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """The arguments in the order of `_names`."""
        if len(args) > self._positional_count:
            # An export does not record where a keyword stood in the module's own signature.
            has_keywords = len(self._names) > self._positional_count
            hint = "; what was exported by keyword must be passed so" if has_keywords else ""
            raise self._error(
                f"expected {self._positional_count} positional arguments, found {len(args)}{hint}"
            )
        remaining = self._names[len(args) :]
        for name in kwargs:
            if not name or name not in remaining:
                problem = "is given twice" if name in self._names else "was not in the export"
                raise self._error(f"argument '{name}' {problem}")
        if len(kwargs) < len(remaining):
            labels = zip(remaining, self._labels[len(args) :], strict=True)
            missing = [f"'{label}'" for name, label in labels if name not in kwargs]
            raise self._error(f"missing {', '.join(missing)}")
        return (*args, *map(kwargs.__getitem__, remaining))

    def _error(self, problem: str) -> Error:
        return Error(f"{self}: {problem}")

    def __str__(self) -> str:
        labels = list(self._labels)
        if self._positional_count < len(labels):
            labels.insert(self._positional_count, "*")
        return f"{self._method}({', '.join(labels)})"


def _flattener(node: Node, path: str, inputs: Sequence[Input]) -> Flattener:
    match node["kind"]:
        case "tensor" if "order" in node:
            index = range(len(inputs))[node["index"]]
            return _laid_out(index, list(map(int, node["order"])), bool(node["is_dense"]), path)
        case "tensor":
            return _tensor(range(len(inputs))[node["index"]])
        case "number":
            return _number(node["index"], inputs[node["index"]].dtype, path)
        case "constant":
            return _constant(node["value"], path)
        case "tuple" | "list":
            items = enumerate(node["items"])
            return _sequence([_flattener(item, f"{path}[{i}]", inputs) for i, item in items], path)
        case "dict" | "namedtuple":
            fields = {
                key: _flattener(item, f"{path}[{key!r}]", inputs)
                for key, item in zip(node["keys"], node["items"], strict=True)
            }
            return _fields(fields, path, takes_tuple=node["kind"] == "namedtuple")
        case kind:
            raise ValueError(f"unknown kind {kind!r}")


def _mismatch(path: str, expected: str, found: str) -> Error:
    return Error(f"argument {path}: expected {expected}, found {found}")


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _tensor(index: int) -> Flattener:
    def flatten(value: Any, leaves: list[Any]) -> None:
        leaves[index] = value

    return flatten


def _laid_out(index: int, order: list[int], is_dense: bool, path: str) -> Flattener:
    """For a tensor whose strides decide what PyTorch computes, or what it writes to."""
    if not is_dense:
        wanted = "a tensor with gaps in memory"
    elif order == sorted(order):
        wanted = "a contiguous tensor"
    else:
        wanted = f"a tensor that is contiguous after permute{tuple(order)}"

    def flatten(value: Any, leaves: list[Any]) -> None:
        leaves[index] = value
        if len(getattr(value, "shape", ())) != len(order) or 0 in value.shape or not order:
            return  # It has no layout, or the runtime will refuse it.
        if isinstance(value, np.ndarray):
            is_contiguous = value.transpose(order).flags.c_contiguous
        else:
            is_contiguous = value.permute(order).is_contiguous()
        if is_contiguous != is_dense:
            expected = f"{wanted}, as the example was, since the model depends on its strides"
            raise _mismatch(path, expected, "another layout")

    return flatten


def _number(index: int, dtype: str, path: str) -> Flattener:
    kind = {"bool": bool, "int64": int, "float64": float}[dtype]

    def flatten(value: Any, leaves: list[Any]) -> None:
        number = _plain(value)
        if _kind_of(number) is not kind or (kind is int and not -(2**63) <= number < 2**63):
            raise _mismatch(path, f"a Python {kind.__name__} that fits {dtype}", describe(number))
        leaves[index] = np.array(number, dtype)

    return flatten


def _constant(frozen: Any, path: str) -> Flattener:
    # 2, 2.0 and True promote differently, and 0.0 and -0.0 divide differently, so each pair counts
    # as unequal. Comparing floats as text also makes a NaN equal to itself.
    kind = _kind_of(frozen)

    def flatten(value: Any, leaves: list[Any]) -> None:
        found = _plain(value)
        is_equal = _kind_of(found) is kind and (
            repr(float(found)) == repr(frozen) if kind is float else found == frozen
        )
        if not is_equal:
            raise _mismatch(path, f"{frozen!r}, as it was frozen at export", describe(found))

    return flatten


def _kind_of(value: Any) -> type:
    """The built-in type of a literal, which may be of a subclass such as an IntEnum."""
    return next((kind for kind in (bool, int, float, str) if isinstance(value, kind)), type(value))


def _sequence(items: list[Flattener], path: str) -> Flattener:
    def flatten(value: Any, leaves: list[Any]) -> None:
        if not isinstance(value, tuple | list) or len(value) != len(items):
            raise _mismatch(path, f"a tuple or list of {len(items)}", describe(value))
        for flatten_item, item in zip(items, value, strict=True):
            flatten_item(item, leaves)

    return flatten


def _fields(fields: dict[Any, Flattener], path: str, takes_tuple: bool) -> Flattener:
    expected = f"the fields {list(fields)}"

    def flatten(value: Any, leaves: list[Any]) -> None:
        found = _fields_of(value)
        if takes_tuple and type(value) in (tuple, list) and len(value) == len(fields):
            found = dict(zip(fields, value, strict=True))
        if found is None:
            raise _mismatch(path, expected, describe(value))
        if fields.keys() != set(found):
            raise _mismatch(path, expected, str(list(found)))
        for key, flatten_field in fields.items():
            flatten_field(found[key], leaves)

    return flatten


def _fields_of(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if registration := pytree_registration(type(value)):
        items, keys = registration.flatten_fn(value)
        if isinstance(keys, list) and len(keys) == len(items):
            return dict(zip(keys, items, strict=True))
    return None
