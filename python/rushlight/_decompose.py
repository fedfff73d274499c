"""Replaces calls of single operators by PyTorch's decompositions of them.

`run_decompositions()` retraces the whole graph, which fails on some real models. Here each call is
traced alone, and every other node stays as it is.
"""

import operator
from collections.abc import Collection
from typing import Any

import torch
from torch import fx

from rushlight._rules import NoDecomposition, Trace, Tracer

aten = torch.ops.aten

#: In a node's meta: the operators whose decompositions led to it, the model's own first.
_ANCESTORS = "rushlight_ancestors"
#: What a new node takes over from the one that it replaces, so that messages name the user's line.
_SOURCE_KEYS = ("stack_trace", "nn_module_stack", "source_fn_stack", "torch_fn", "custom")


class Decomposer:
    """Rewrites a graph module and its subgraphs in place."""

    def __init__(self, root: fx.GraphModule) -> None:
        self._graphs = [m.graph for m in root.modules() if isinstance(m, fx.GraphModule)]
        self._tracer = Tracer()
        self._refusals: dict[fx.Node, str] = {}

    def decompose(self, ops: Collection[str]) -> bool:
        """Returns whether any call was replaced. Repeating this ends, as no rule applies twice."""
        changed = False
        for node in self._calls(ops):
            if node in self._refusals or node.target in node.meta.get(_ANCESTORS, ()):
                continue
            try:
                _splice(node, self._tracer.trace(node))
                changed = True
            except NoDecomposition as refusal:
                self._refusals[node] = str(refusal)
        return changed

    def explain(self, ops: Collection[str]) -> list[str]:
        notes = []
        for node in self._calls(ops):
            origin = node.meta.get(_ANCESTORS, [node.target])[0]
            if origin != node.target:
                notes.append(f"{node.target} comes from PyTorch's decomposition of {origin}.")
            if reason := self._refusals.get(node):
                notes.append(f"PyTorch's decomposition of {node.target} {reason}.")
        return notes

    def _calls(self, ops: Collection[str]) -> list[fx.Node]:
        return [
            node
            for graph in self._graphs
            for node in graph.nodes
            if isinstance(node.target, torch._ops.OpOverload) and str(node.target) in ops
        ]


def _splice(node: fx.Node, trace: Trace) -> None:
    """Puts a copy of the traced graph before `node`, and takes the results from there."""
    graph = node.graph
    source = {key: node.meta[key] for key in _SOURCE_KEYS if key in node.meta}
    source[_ANCESTORS] = (*node.meta.get(_ANCESTORS, ()), node.target)

    copies = dict(zip(trace.graph.find_nodes(op="placeholder"), trace.operands, strict=True))
    with graph.inserting_before(node):
        for traced in trace.graph.nodes:
            if traced.op == "call_function":
                args: Any = fx.map_arg(traced.args, copies.__getitem__)
                kwargs: Any = fx.map_arg(traced.kwargs, copies.__getitem__)
                copies[traced] = graph.call_function(traced.target, args, kwargs)
                copies[traced].meta = {**source, "val": traced.meta.get("val")}

    # Each result passes through the node that gave it before. That node keeps its name, which the
    # program's signature may use, and the sizes and strides that later nodes were traced with.
    is_single = isinstance(node.meta.get("val"), torch.Tensor)
    for holder in [node] if is_single else list(node.users):
        assert is_single or holder.target is operator.getitem
        position: Any = 0 if is_single else holder.args[1]
        result, is_alias = trace.results[position]
        holder.target = aten.alias.default if is_alias else aten.clone.default
        holder.args = (copies[result],)
        holder.kwargs = {}
    if not is_single:
        graph.erase_node(node)
