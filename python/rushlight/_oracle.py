"""Computes a module's outputs and intermediate values in PyTorch, without modifying it."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.export.graph_signature import ConstantArgument, OutputKind
from torch.utils import _pytree as pytree

from rushlight._export import Export
from rushlight._snapshot import Snapshot
from rushlight._tensors import Array


class Oracle:
    def __init__(self, module: torch.nn.Module, args: Any, export: Export) -> None:
        self._module = module
        self._args = (args,) if isinstance(args, torch.Tensor) else tuple(args)
        self._export = export

    def inputs(self) -> Any:
        """New ones each time, as a call may write to them."""
        return _cloned(self._args)

    def kernels(self) -> dict[str, Callable[..., Any]]:
        ops = self._export.custom_ops()
        return {name: functools.partial(_call_on_arrays, op) for name, op in ops.items()}

    def values(self, names: list[str]) -> list[Array]:
        """Of the exported graph's nodes, or with no names, of the module's own call."""
        with torch.no_grad():
            found = self._nodes(names) if names else self._outputs()
        return [_widened(x).contiguous().numpy(force=True) for x in found]

    def _outputs(self) -> list[Any]:
        with Snapshot({"self": self._module}).restored():
            leaves = pytree.tree_leaves(_cloned(self._module(*self.inputs())))
        specs = self._export.program.graph_signature.output_specs
        returned = [spec.arg for spec in specs if spec.kind == OutputKind.USER_OUTPUT]
        pairs = zip(leaves, returned, strict=True)
        return [leaf for leaf, arg in pairs if not isinstance(arg, ConstantArgument)]

    def _nodes(self, names: list[str]) -> list[Any]:
        program = self._export.program
        interpreter = torch.fx.Interpreter(program.graph_module)
        interpreter.args_iter = iter(_cloned(program._graph_module_flat_inputs(self._args, {})))
        values = {}
        for node in program.graph.nodes:  # No further, since a later node may write to them.
            values[node.name] = interpreter.env[node] = interpreter.run_node(node)
            if values.keys() >= set(names):
                break
        return [values[name] for name in names]


def _widened(value: Any) -> torch.Tensor:
    is_int64 = torch.as_tensor(value).dtype == torch.int64
    return torch.as_tensor(value, dtype=torch.int64 if is_int64 else torch.float64)


def _cloned(tree: Any) -> Any:
    return pytree.tree_map_only(torch.Tensor, lambda x: x.detach().clone(), tree)


def _call_on_arrays(op: Any, /, **arguments: Any) -> Any:
    tensors = pytree.tree_map(
        lambda x: torch.from_numpy(x) if hasattr(x, "__array__") else x, arguments
    )
    for parameter in op._schema.arguments:
        if "ScalarType" in str(parameter.real_type) and tensors.get(parameter.name):
            tensors[parameter.name] = getattr(torch, tensors[parameter.name])
    return pytree.tree_map_only(torch.Tensor, lambda x: x.numpy(force=True), op(**tensors))
