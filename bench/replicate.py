"""Writes a `.pt2` of many layers in a row, far larger than torch.export could trace in time.

One layer is exported, and its nodes are repeated under new names in the archive's JSON.
"""

import io
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.export.pt2_archive import PT2ArchiveReader, PT2ArchiveWriter

GRAPH = "models/model.json"
WEIGHTS = "data/weights/"
WEIGHT_TABLE = WEIGHTS + "model_weights_config.json"


def layers(make: Callable[[], nn.Module], count: int) -> Iterator[nn.Module]:
    """The layers that Stack.save writes, each with weights of its own."""
    for index in range(count):
        torch.manual_seed(index)
        yield make()


class Stack:
    """`make` gives a layer from one tensor to another like it, with parameters but no buffers."""

    def __init__(self, make: Callable[[], nn.Module], example: Tensor) -> None:
        self._make = make
        saved = io.BytesIO()
        torch.export.save(torch.export.export(make(), (example,)), saved)
        saved.seek(0)
        with PT2ArchiveReader(saved) as archive:
            self._members = {name: archive.read_bytes(name) for name in archive.get_file_names()}

    @property
    def nodes_per_layer(self) -> int:
        return len(json.loads(self._members[GRAPH])["graph_module"]["graph"]["nodes"])

    def save(self, path: Path, count: int) -> None:
        with PT2ArchiveWriter(str(path)) as archive:
            for name, data in self._members.items():
                if name.startswith("data/") and not name.startswith(WEIGHTS):
                    archive.write_bytes(name, data)
            archive.write_string(GRAPH, json.dumps(self._repeat_graph(count)))
            one_table, table = json.loads(self._members[WEIGHT_TABLE])["config"], {}
            for index, layer in enumerate(layers(self._make, count)):
                for name, weight in layer.named_parameters():
                    payload = f"weight_{len(table)}"
                    table[f"layer{index}.{name}"] = {**one_table[name], "path_name": payload}
                    archive.write_bytes(WEIGHTS + payload, weight.detach().numpy().tobytes())
            archive.write_string(WEIGHT_TABLE, json.dumps({"config": table}))

    def _repeat_graph(self, count: int) -> dict[str, Any]:
        document = json.loads(self._members[GRAPH])
        module = document["graph_module"]
        graph, signature = module["graph"], module["signature"]
        *weight_inputs, user_input = graph["inputs"]
        *weight_specs, user_spec = signature["input_specs"]
        source, result = (end["as_tensor"]["name"] for end in (user_input, graph["outputs"][0]))

        nodes, inputs, specs, values = [], [], [], {}
        names = {result: source}
        for index in range(count):
            previous_result = names[result]
            names = {name: f"{name}_l{index}" for name in graph["tensor_values"]}
            names[source] = previous_result
            nodes += _renamed(graph["nodes"], names)
            inputs += _renamed(weight_inputs, names)
            values |= {names[name]: meta for name, meta in graph["tensor_values"].items()}
            for spec in _renamed(weight_specs, names):
                parameter = spec["parameter"]
                parameter["parameter_name"] = f"layer{index}.{parameter['parameter_name']}"
                specs.append(spec)

        graph.update(nodes=nodes, inputs=[*inputs, user_input], tensor_values=values)
        graph["outputs"] = _renamed(graph["outputs"], names)
        signature["input_specs"] = [*specs, user_spec]
        signature["output_specs"] = _renamed(signature["output_specs"], names)
        return document


def _renamed(item: Any, names: dict[str, str]) -> Any:
    if isinstance(item, list):
        return [_renamed(element, names) for element in item]
    if not isinstance(item, dict):
        return item
    result = {key: _renamed(value, names) for key, value in item.items()}
    # With an "arg" beside it, a name is that of an operator's parameter and not of a value.
    if "name" in item and "arg" not in item:
        result["name"] = names.get(item["name"], item["name"])
    return result
