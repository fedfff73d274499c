"""Saves torch's objects as an archive for the compiler, without modifying the originals."""

import collections
import contextlib
import copy
import dataclasses
import threading
import warnings
from collections.abc import Collection, Iterator
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from rushlight._classes import named_by_compile
from rushlight._comparison import Comparison
from rushlight._decompose import Decomposer
from rushlight._errors import Error
from rushlight._snapshot import Snapshot

# Tracing and saving both change torch's global state.
_torch_lock = threading.RLock()


def exported(source: Any, dynamic_shapes: Any) -> Any:
    """Exports a `(module, example_args)` pair, and gives any other source as it is."""
    match source:
        case (torch.nn.Module() as module, tuple() | list() | torch.Tensor() as args):
            examples = (args,) if isinstance(args, torch.Tensor) else tuple(args)
            try:
                return checked_export(module, examples, {}, dynamic_shapes)
            except Error:
                raise
            except Exception as error:
                raise Error(f"torch.export failed on {type(module).__name__}: {error}") from error
    return source


def checked_export(
    module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], dynamic_shapes: Any
) -> ExportedProgram:
    """Exports the module, and raises Error if it lost something that every call needs.

    What only some calls need goes into the program's metadata, so that the compiler refuses them.
    """
    if isinstance(dynamic_shapes, torch.export.ShapesCollection):  # It knows tensors by identity.
        dynamic_shapes = dynamic_shapes.dynamic_shapes(module, args, kwargs)  # type: ignore[no-untyped-call]
    # Given one tensor twice, torch would trace a graph that reads one argument.
    example = pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs))
    with _torch_lock:
        # Tracing writes to no registered buffer, but it does to any other tensor that it meets.
        unwritten = [*module.buffers(), *pytree.tree_leaves(example)]
        snapshot = Snapshot({"self": module, "an argument": example}, unwritten)
        with snapshot.restored(), _assignments_kept(module) as dropped:
            program = torch.export.export(module, *example, dynamic_shapes=dynamic_shapes)
        comparison = Comparison(module, example, program, snapshot)
        wrong_call = comparison.first_wrong_call()
        if dropped and (wrong_call or len(comparison.eager.calls) < 2):
            raise Error(dropped[0])
        if wrong_call:
            raise Error(_what_was_lost(module, wrong_call, comparison.eager.python_changes))
        if comparison.obstacle is not None:
            warnings.warn(_why_not_compared(module, comparison.obstacle), stacklevel=2)
        findings = dataclasses.asdict(comparison.findings())
    program.graph_module.meta.setdefault("custom", {})["rushlight"] = findings
    return program


def _why_not_compared(module: torch.nn.Module, error: Exception) -> str:
    cause = str(error).partition("\n")[0]
    return (
        f"{type(module).__name__} was not compared with its export, since it does not run in "
        f"PyTorch ({type(error).__name__}: {cause}). Python state or a branch on a size of 1 "
        "may have been lost"
    )


def _what_was_lost(module: torch.nn.Module, call: int, python_changes: list[str]) -> str:
    if python_changes:
        cause = f"A call changes {', '.join(list(dict.fromkeys(python_changes))[:3])}"
    else:
        cause = "It may read an iterator or a clock, set a seed, or ask if it is being exported"
    return (
        f"{type(module).__name__} and its export give different results on call {call:,}. {cause}, "
        "and torch.export records only what happens to tensors. Keep state in a buffer, draw "
        "random numbers with torch, and fill a cache by calling the module first. To compile the "
        "export as it is, pass the result of torch.export.export"
    )


@contextlib.contextmanager
def _assignments_kept(root: torch.nn.Module) -> Iterator[list[str]]:
    """Turns `self.buffer = value` into a write. Gives a message for each that cannot be one.

    torch.export drops the assignment in a submodule. In the root it makes a write of its own, which
    for a buffer that was None goes to an input.
    """
    dropped: list[str] = []
    before: dict[str, torch.Tensor] = {}
    watchers = torch.nn.modules.module._global_buffer_registration_hooks
    users_watchers = set(watchers)

    def buffers() -> dict[str, torch.Tensor]:
        return dict(root.named_buffers(remove_duplicate=False))

    def note(_root: object, _args: object) -> None:
        before.update(buffers())
        for key in watchers.keys() - users_watchers:
            del watchers[key]

    def write(_root: object, _args: object, results: Any) -> Any:
        writes = []
        for name, new in buffers().items():
            old = before.get(name, new)
            if new is old:
                continue
            if (new.dtype, new.shape) != (old.dtype, old.shape):
                dropped.append(
                    f"buffer '{name}' must keep its type: expected {old.dtype} {list(old.shape)}, "
                    f"found {new.dtype} {list(new.shape)}. If it is a cache, call the module first"
                )
            else:
                writes.append((old, new.clone()))
        if writes:  # A result may be a buffer's old contents.
            results = pytree.tree_map_only(torch.Tensor, torch.clone, results)
        for old, new in writes:
            old.copy_(new)
        return results

    with root.register_forward_pre_hook(note), root.register_forward_hook(write):
        yield dropped


class Export:
    """A program and its archive at `path`, which are kept in step."""

    def __init__(self, program: ExportedProgram, path: str, needs_examples: bool) -> None:
        self.path = path
        self.program = copy.copy(program)
        self._decomposer: Decomposer | None = None
        if needs_examples:
            with contextlib.suppress(Error):  # They may not pickle.
                self._save()
                return
        self.program.example_inputs = None
        self._save()

    def decompose(self, ops: Collection[str]) -> bool:
        """Replaces the calls of `ops` that PyTorch has a rule for. Returns whether it had any."""
        with _torch_lock:
            if self._decomposer is None:
                self.program._graph_module = _copy_with_names(self.program.graph_module)
                self._decomposer = Decomposer(self.program.graph_module)
            changed = self._decomposer.decompose(ops)
        if changed:
            self._save()
        return changed

    def explain(self, ops: Collection[str]) -> list[str]:
        """Sentences on why `ops` are still there."""
        return self._decomposer.explain(ops) if self._decomposer else []

    def custom_ops(self) -> dict[str, Any]:
        """The operators from outside ATen that it calls, by the names of their kernels."""
        return {
            node.target._name: node.target
            for module in self.program.graph_module.modules()
            if isinstance(module, torch.fx.GraphModule)
            for node in module.graph.nodes
            if isinstance(node.target, torch._ops.OpOverload) and node.target.namespace != "aten"
        }

    def refuse_impure_custom_ops(self, ops: Collection[str]) -> None:
        """An archive does not say which arguments such an op writes to, or shares with results."""
        for name, op in self.custom_ops().items():
            if str(op) in ops and any(each.alias_info for each in op._schema.arguments):
                raise Error(
                    f"the custom op {name} writes to an argument or returns a view of one; "
                    "expected one that returns new tensors"
                )

    def _save(self) -> None:
        try:
            with _torch_lock, _classes_named(self.program):
                torch.export.save(self.program, self.path)
        except Exception as error:
            raise Error(f"torch.export.save failed: {error}") from error


def _copy_with_names(module: torch.fx.GraphModule) -> torch.fx.GraphModule:
    """A plain deep copy renames a node called `input`, which the signature refers to by name."""
    duplicate = copy.deepcopy(module)
    for node, original in zip(duplicate.graph.nodes, module.graph.nodes, strict=True):
        node.name = original.name
    return duplicate


@contextlib.contextmanager
def _classes_named(program: ExportedProgram) -> Iterator[None]:
    """Temporarily registers the serialized names that torch needs to save these classes."""
    table = pytree.SUPPORTED_SERIALIZED_TYPES
    specs = [
        spec
        for entry in program.module_call_graph
        if entry.signature
        for spec in (entry.signature.in_spec, entry.signature.out_spec)
    ]
    before = {}
    names = set()
    try:
        while specs:
            spec = specs.pop()
            if spec.is_leaf():
                continue
            specs.extend(map(spec.child, range(spec.num_children)))
            cls = spec.context if spec.type is collections.namedtuple else spec.type
            entry = table.get(cls)
            if entry and entry.serialized_type_name != pytree.NO_SERIALIZED_TYPE_NAME_FOUND:
                continue
            name = f"{cls.__module__}.{cls.__qualname__}"
            while name in names:
                name += "_"
            names.add(name)
            before[cls] = entry
            table[cls] = (entry or table[spec.type])._replace(serialized_type_name=name)
            named_by_compile[name] = cls
        yield
    finally:
        for cls, entry in before.items():
            if entry is None:
                del table[cls]
            else:
                table[cls] = entry
