"""From a method's flat outputs to the module's nested result, as docs/format.md describes."""

import collections
import dataclasses
import keyword
import operator
from collections.abc import Callable
from typing import Any

from rushlight import _classes

Node = dict[str, Any]
#: Makes one value of a list of them.
Container = Callable[[list[Any]], Any]

_MAPPINGS: dict[str, type] = {
    "builtins.dict": dict,
    "collections.OrderedDict": collections.OrderedDict,
    "collections.defaultdict": dict,
}


class Record(dict[str, Any]):
    """Stands in for a result's class, such as a `transformers` output, that is not imported.

    A field is read by key, by attribute or by position.
    """

    __module__ = "rushlight"

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no field '{name}'; the fields are {list(self)}")
        return super().__getitem__(name)

    def __getitem__(self, key: str | int | slice) -> Any:
        return super().__getitem__(key) if isinstance(key, str) else self.to_tuple()[key]

    def to_tuple(self) -> tuple[Any, ...]:
        return tuple(self.values())


def result_builder(node: Node, output_count: int) -> Container:
    kind = node["kind"]
    if kind == "constant":
        value = node["value"]
        return lambda outputs: value
    if kind in ("tensor", "number"):
        pick = operator.itemgetter(range(output_count)[node["index"]])
        return pick if kind == "tensor" else lambda outputs: pick(outputs).item()

    make = _container(node)
    items = [result_builder(item, output_count) for item in node["items"]]
    return lambda outputs: make([build(outputs) for build in items])


def _container(node: Node) -> Container:
    match node["kind"]:
        case "tuple":
            return tuple
        case "list":
            return list
        case "namedtuple":
            return _named_tuple(node["type"], tuple(node["keys"]))
        case "dict":
            return _mapping(node["type"], node["keys"])
        case kind:
            raise ValueError(f"unknown kind {kind!r}")


def _named_tuple(name: str, keys: tuple[str, ...]) -> Container:
    cls: Any = _classes.find(name)
    if getattr(cls, "__match_args__", None) != keys or not issubclass(cls, tuple):
        short_name = name.rpartition(".")[2]
        is_usable = short_name.isidentifier() and not keyword.iskeyword(short_name)
        make_class: Any = collections.namedtuple
        cls = make_class(short_name if is_usable else "Result", keys, rename=True)
    # Those of torch.return_types have no _make, and are made from one sequence.
    make: Container = getattr(cls, "_make", cls)
    return make


def _mapping(name: str, keys: list[Any]) -> Container:
    mapping = _MAPPINGS.get(name, Record)
    cls = None if name in _MAPPINGS else _classes.find(name)
    if cls is not None and dataclasses.is_dataclass(cls):
        if {field.name for field in dataclasses.fields(cls) if field.init} >= set(keys):
            return lambda values: cls(**dict(zip(keys, values, strict=True)))
    elif registration := _classes.pytree_registration(cls):
        return lambda values: registration.unflatten_fn(values, list(keys))
    return lambda values: mapping(zip(keys, values, strict=True))
