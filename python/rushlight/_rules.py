"""Finds PyTorch's decomposition of one call, and traces it on that call's symbolic sizes."""

import copy
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import fx
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import FakeTensorMode
from torch.export._trace import _ignore_backend_decomps
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils import _pytree as pytree

Rule = Callable[..., Any]
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


class NoDecomposition(Exception):
    """The message, if there is one, completes "PyTorch's decomposition of X ..."."""


class Trace(NamedTuple):
    graph: fx.Graph
    #: The nodes of the program that the placeholders stand for.
    operands: list[fx.Node]
    #: Each result's node, and whether the original call returned an operand's own memory.
    results: list[tuple[fx.Node, bool]]


class Tracer:
    def __init__(self) -> None:
        # What is known of the sizes, once a trace has added to it. The program's own is only read.
        self._shape_env: ShapeEnv | None = None

    def trace(self, node: fx.Node) -> Trace:
        """Tries each rule in turn. Raises NoDecomposition, with the first one's fault."""
        refusals = []
        for rule, is_exact in _rules(node.target):
            try:
                return self._trace_rule(node, rule, is_exact)
            except NoDecomposition as refusal:
                refusals.append(refusal)
        raise refusals[0] if refusals else NoDecomposition()

    def _trace_rule(self, node: fx.Node, rule: Rule, is_exact: bool) -> Trace:
        operands = node.all_input_nodes
        shape_env = _fork(self._shape_env or _shape_env_of(node.graph))
        assumed = _assumptions(shape_env)

        def call(*values: Any) -> list[Any]:
            value_of = dict(zip(operands, values, strict=True))
            args, kwargs = fx.map_arg((node.args, node.kwargs), value_of.__getitem__)
            # A graph's lists are immutable, and some rules change the lists that they are given.
            mutable_args = [list(arg) if isinstance(arg, list) else arg for arg in args]
            return pytree.tree_leaves(rule(*mutable_args, **kwargs))

        try:
            traced = _trace(call, operands, shape_env)
            if traced.graph.find_nodes(op="get_attr"):
                traced = _trace(_ConstantsAsCalls(traced).run, operands, shape_env)
        except Exception as error:
            first_line = str(error).strip().partition("\n")[0]
            raise NoDecomposition(f"failed: {type(error).__name__}: {first_line}") from error

        # Nothing would check such a condition at run time, and other sizes would go wrong.
        if added := _assumptions(shape_env) - assumed:
            raise NoDecomposition(f"holds only for some dynamic sizes ({min(map(str, added))})")
        results = _match_results(node, traced.graph, is_exact)
        self._shape_env = shape_env
        return Trace(traced.graph, operands, results)


def _rules(op: Any) -> Iterator[tuple[Rule, bool]]:
    """Each rule, and whether it is exact: the op's very definition, down to what it aliases."""
    if op._can_decompose():
        yield op.decompose, True
    if functional := _functional_variant(op):
        yield (lambda self, *args, **kwargs: self.copy_(functional(self, *args, **kwargs))), False
    if op in decomposition_table:
        yield decomposition_table[op], False
    # The rules in that table end in "prims", each of which is defined by an ATen call.
    if hasattr(op, "impl_aten"):
        yield op.impl_aten, False


def _functional_variant(op: Any) -> Any:
    """For an in-place op, the one that takes the same arguments and returns a new tensor."""
    name = op.overloadpacket.__name__
    if not name.endswith("_") or torch.Tag.inplace_view in op.tags:
        return None
    packet = getattr(getattr(torch.ops, op.namespace), name[:-1], None)
    overloads = [getattr(packet, overload) for overload in packet.overloads()] if packet else []

    def parameters(overload: Any) -> list[tuple[str, str]]:
        return [(argument.name, str(argument.type)) for argument in overload._schema.arguments]

    matches = [o for o in overloads if parameters(o) == parameters(op) and not o._schema.is_mutable]
    return matches[0] if matches else None


def _trace(function: Rule, operands: list[fx.Node], shape_env: ShapeEnv) -> fx.GraphModule:
    with FakeTensorMode(shape_env=shape_env, allow_non_fake_inputs=True), torch.no_grad():
        values = [_rebuild(operand.meta["val"], shape_env) for operand in operands]
        # As in an export. Choosing one of torch's own convolution kernels would test the sizes.
        with (
            enable_python_dispatcher(),
            _ignore_backend_decomps(),
            shape_env.ignore_fresh_unbacked_symbols(),
        ):
            return make_fx(function)(*values)


class _ConstantsAsCalls(fx.Interpreter):
    """Spells out a rule's tensor literals, which would otherwise need new program inputs."""

    def get_attr(self, target: Any, args: Any, kwargs: Any) -> Any:
        with torch.utils._python_dispatch._disable_current_modes():
            constant = self.fetch_attr(target)
            values = constant.flatten().tolist()
        elements = [torch.full([1], value, dtype=constant.dtype) for value in values]
        return torch.cat(elements).view(constant.shape)


def _shape_env_of(graph: fx.Graph) -> ShapeEnv:
    for node in graph.nodes:
        value = node.meta.get("val")
        owner = value.node if isinstance(value, _SYMBOLIC) else getattr(value, "fake_mode", None)
        if isinstance(shape_env := getattr(owner, "shape_env", None), ShapeEnv):
            return shape_env
    return ShapeEnv()


def _fork(shape_env: ShapeEnv) -> ShapeEnv:
    """A copy that records what a trace assumes, and leaves the original as it is."""
    fork = copy.copy(shape_env)
    for name, value in vars(shape_env).items():
        if isinstance(value, dict | list | set):
            setattr(fork, name, copy.copy(value))
    fork.deferred_runtime_asserts = {k: list(v) for k, v in fork.deferred_runtime_asserts.items()}
    fork.fake_tensor_cache = {}
    fork.frozen = fork.runtime_asserts_frozen = False
    return fork


def _assumptions(shape_env: ShapeEnv) -> set[Any]:
    asserted = itertools.chain(*shape_env.deferred_runtime_asserts.values())
    return {guard.expr for guard in shape_env.guards} | {check.expr for check in asserted}


def _rebuild(value: Any, shape_env: ShapeEnv) -> Any:
    """The same fake tensor or symbolic number, in `shape_env` and the current fake mode."""
    if isinstance(value, _SYMBOLIC):
        node = value.node
        return type(value)(SymNode(node.expr, shape_env, node.pytype, node.hint))
    if isinstance(value, torch.Tensor):
        sizes = [_rebuild(size, shape_env) for size in value.shape]
        strides = [_rebuild(stride, shape_env) for stride in value.stride()]
        if type(value.storage_offset()) is int and value.storage_offset() == 0:
            return torch.empty_strided(sizes, strides, dtype=value.dtype)
        # A rule may pass the offset on to as_strided.
        offset = _rebuild(value.storage_offset(), shape_env)
        extent = sum(size * stride for size, stride in zip(sizes, strides, strict=True))
        storage = torch.empty(offset + extent + 1, dtype=value.dtype)
        return storage.as_strided(sizes, strides, offset).detach()
    return value


def _match_results(node: fx.Node, graph: fx.Graph, is_exact: bool) -> list[tuple[fx.Node, bool]]:
    """Checks the traced results against what the call itself gave when it was exported."""
    op: Any = node.target
    recorded = node.meta.get("val")
    if recorded is None and not op._schema.returns:
        return []
    expected = list(recorded) if isinstance(recorded, tuple | list) else [recorded]
    results = pytree.tree_leaves(graph.output_node().args)
    is_unpacked = isinstance(recorded, torch.Tensor) or all(
        user.target is operator.getitem for user in node.users
    )
    if not is_unpacked or len(results) != len(expected):
        raise NoDecomposition("does not give the tensors that the op does")

    operand_storages = {
        value.untyped_storage()._cdata
        for placeholder in graph.find_nodes(op="placeholder")
        if isinstance(value := placeholder.meta.get("val"), torch.Tensor)
    }
    matched = []
    for position, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        found = result.meta.get("val") if isinstance(result, fx.Node) else None
        if not _is_like(found, wanted):
            raise NoDecomposition("does not give the tensors that the op does")
        assert found is not None
        is_alias = found.untyped_storage()._cdata in operand_storages
        declared = op._schema.returns[min(position, len(op._schema.returns) - 1)].alias_info
        if not is_exact and declared and not is_alias:
            raise NoDecomposition("gives a copy where the op gives a view")
        matched.append((result, is_alias if is_exact else bool(declared)))
    return matched


def _is_like(found: Any, wanted: Any) -> bool:
    """Symbolic sizes are not compared: equal ones may be written differently."""
    if not isinstance(found, torch.Tensor) or not isinstance(wanted, torch.Tensor):
        return False
    if found.layout != torch.strided or wanted.layout != torch.strided:
        return False
    return (found.dtype, found.dim()) == (wanted.dtype, wanted.dim()) and all(
        a == b
        for a, b in zip(found.shape, wanted.shape, strict=True)
        if type(a) is int and type(b) is int
    )
