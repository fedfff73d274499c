"""Has ExecuTorch lower programs and run files."""

import copy
import functools
import hashlib
import importlib.metadata
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.export import Dim, ExportedProgram
from torch.utils import _pytree as pytree

from bench.options import ROOT, USER_CACHE
from harness.case import Call, Case
from harness.compare import assert_matches
from harness.trial import Trial

LOWERINGS = ("portable", "xnnpack", "vulkan")


class Refused(Exception):
    """ExecuTorch cannot lower the program."""


def bounded_export(case: Case) -> ExportedProgram:
    """A .pte plans memory ahead, so each size that varies gets the largest in the case's calls."""
    shapes = torch.export.ShapesCollection()
    example = copy.deepcopy(case.inputs[0])
    columns = zip(*map(pytree.tree_leaves, (example, *case.inputs)), strict=True)
    for first, *others in columns:
        if not isinstance(first, torch.Tensor) or case.dynamic_shapes is None:
            continue
        sizes = [{other.shape[dim] for other in others} for dim in range(first.dim())]
        shapes[first] = {
            dim: Dim.AUTO(max=max(found)) for dim, found in enumerate(sizes) if len(found) > 1
        }
    model = copy.deepcopy(case.model)
    if isinstance(model, Call):  # It takes *args, which torch.export sees as one tuple.
        dynamic = (shapes.dynamic_shapes(torch.nn.Identity(), (example,))["input"],)
    else:
        dynamic = shapes.dynamic_shapes(model, example)
    return torch.export.export(model, example, dynamic_shapes=dynamic, strict=case.strict)


@torch.no_grad()
def lower(programs: Any, lowering: str, methods: Any = None, **settings: Any) -> Any:
    """`settings` are for ExecutorchBackendConfig, and `methods` are constant ones."""
    from executorch import exir
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    partitioners = {
        "portable": list,
        "xnnpack": lambda: [XnnpackPartitioner()],
        "vulkan": lambda: [VulkanPartitioner()],
    }
    edge = exir.to_edge_transform_and_lower(
        programs,
        partitioner=partitioners[lowering](),
        constant_methods=methods,
        compile_config=exir.EdgeCompileConfig(_check_ir_validity=False),
    )
    return edge.to_executorch(exir.ExecutorchBackendConfig(**settings))


def saved(lowered: Any, folder: Path) -> Path:
    """Writes model.pte, and any .ptd beside it."""
    (folder / "model.pte").write_bytes(lowered.buffer)
    lowered.write_tensor_data_to_file(str(folder))
    return folder / "model.pte"


def assert_calls_match(trial: Trial, model: Callable[..., Any], label: str) -> None:
    """As Trial.check_calls, but of the results' leaves alone: ExecuTorch's runtime gives a list."""
    for index, (args, expected) in enumerate(zip(trial.case.inputs, trial.expected, strict=True)):
        found, wanted = map(pytree.tree_leaves, (model(*copy.deepcopy(args)), expected.outputs))
        assert_matches(found, wanted, f"{label}, call {index}", trial.case.magnitude)


def lowered_file(name: str, lowering: str, export: Callable[[], ExportedProgram]) -> Path:
    """Lowering takes up to minutes, so files are kept until what they are made from changes."""
    path = USER_CACHE / "pte" / _sources_digest() / f"{name}.{lowering}.pte"
    refusal = path.with_suffix(".txt")
    if not path.exists() and not refusal.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        program = export()
        try:
            contents = lower(program, lowering).buffer
        except Exception as failure:
            refusal.write_text(f"{type(failure).__name__}: {failure}"[:2000])
        else:
            partial = path.with_suffix(f".{os.getpid()}")
            partial.write_bytes(contents)
            partial.replace(path)
    if refusal.exists():
        raise Refused(refusal.read_text())
    return path


@functools.cache
def _sources_digest() -> str:
    sources = [*sorted((ROOT / "tests/python/zoo").glob("*.py")), ROOT / "bench/models/workload.py"]
    versions = map(importlib.metadata.version, ("executorch", "torch", "transformers"))
    text = "\0".join([*map(Path.read_text, sources), *versions])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class Runner:
    """A method of a .pte on ExecuTorch's own runtime, called with a module's arguments."""

    def __init__(self, path: Path, method: str = "forward") -> None:
        from executorch.runtime import Runtime, Verification

        verification = Verification.InternalConsistency
        self._program = Runtime.get().load_program(path, verification=verification)
        self._method = self._program.load_method(method)

    def __call__(self, *args: Any) -> list[Any]:
        outputs = self._method.execute(pytree.tree_leaves(args))
        return [x.clone() if isinstance(x, torch.Tensor) else x for x in outputs]
