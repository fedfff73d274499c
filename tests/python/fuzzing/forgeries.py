"""Calls of each operator that PyTorch would have refused. Chance takes too long to make them."""

import json
import math
from collections.abc import Iterator
from typing import Any

NUMBERS = (0, -7, 2**40, 2**63 - 1, -(2**63))
INT64, FLOAT32, BOOL = 5, 7, 12

Change = tuple[dict[str, Any], dict[str, Any]]


def _other_tensors(meta: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for dtype in {INT64, FLOAT32, BOOL} - {meta["dtype"]}:
        yield meta | {"dtype": dtype}
    sizes = [size.get("as_int", 2) for size in meta["sizes"]]
    for shape in ([], sizes[1:], [2, *sizes], [*sizes[:-1], 0], [0, *sizes[1:]], [*sizes[:-1], 7]):
        strides = [math.prod(shape[dim + 1 :]) for dim in range(len(shape))]
        yield meta | {
            "sizes": [{"as_int": size} for size in shape],
            "strides": [{"as_int": stride} for stride in strides],
        }


def _changes(node: dict[str, Any], tensors: dict[str, Any]) -> Iterator[Change]:
    """Each is an object of the graph, and other contents for it."""
    yield node, node | {"outputs": []}
    for argument in (each["arg"] for each in node["inputs"]):
        ((kind, value),) = argument.items()
        yield argument, {"as_none": True}
        if kind in ("as_int", "as_float"):
            yield from ((argument, {kind: number}) for number in NUMBERS)
        if kind == "as_ints":
            yield from ((argument, {kind: [number, *value[1:]]}) for number in NUMBERS)
        if isinstance(value, list):
            yield from ((argument, {kind: other}) for other in ([], value[1:], value * 2))
        for tensor in [value] if kind == "as_tensor" else value[:1] if kind == "as_tensors" else ():
            meta = tensors[tensor["name"]]
            yield from ((meta, other) for other in _other_tensors(meta))


def forgeries_of(program_json: bytes, done: set[tuple[str, ...]]) -> Iterator[bytes]:
    """Each changes one argument of a node, unless a node like it is in `done` already."""
    program = json.loads(program_json)
    graph = program["graph_module"]["graph"]
    for node in graph["nodes"]:
        if (form := (node["target"], *(each["name"] for each in node["inputs"]))) in done:
            continue
        done.add(form)
        for target, contents in list(_changes(node, graph["tensor_values"])):
            original = dict(target)
            target.clear()
            target.update(contents)
            yield json.dumps(program).encode()
            target.clear()
            target.update(original)
