"""Exports and compiles the models, and keeps the results between runs."""

import inspect
import json
import os
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench import machine
from bench.fingerprint import digest, fingerprint
from bench.process import Process, call_apart, memory_bytes
from bench.runtimes import OURS, RUNTIMES

#: The inputs that are timed, and others. Both serve to calibrate.
INPUT_FILES = ("inputs.npz", "other_inputs.npz")


@dataclass(frozen=True)
class Export:
    """A model's folder in the cache, which holds its `.pt2`, inputs and eager outputs."""

    folder: Path
    #: The folder within that for the sizes in question, or "" for those of the export.
    size: str
    #: Changes whenever the folder's contents might.
    key: str
    #: In convolutions, matrix products and attention, by their direct methods.
    flops: int
    #: What one inference must read: all parameters but embedding tables.
    weight_bytes: int

    def inputs(self) -> list[np.ndarray]:
        return list(np.load(self.folder / self.size / INPUT_FILES[0]).values())

    def outputs(self) -> tuple[np.ndarray, np.ndarray]:
        """Eager's output for inputs(), and for other inputs."""
        outputs = np.load(self.folder / self.size / "outputs.npz")
        return outputs["expected"], outputs["other"]


@dataclass(frozen=True)
class Compiled:
    path: Path
    #: Whether it computes in less than float32.
    is_quantized: bool
    #: What compiling took, or 0 for both if that was not measured.
    seconds: float
    peak_bytes: int
    #: Whether the file and its figures come from an earlier run.
    cached: bool


class Refusal(Exception):
    """A peer's converter does not take a model."""


class Cache:
    """If `fresh`, everything is made again, once.

    Each file is made in a new process, so that the time and memory that it takes are its own.
    Given a `worker`, all are made there instead, which saves the imports and measures nothing.
    """

    def __init__(self, folder: Path, *, fresh: bool, worker: Process | None = None) -> None:
        self._folder, self._fresh, self._is_timed = folder, fresh, worker is None
        self._call = worker.call if worker else call_apart
        self._made: dict[Path, dict[str, Any]] = {}

    def export(self, model: str, size: str = "") -> Export:
        from bench.models import MODELS  # It imports torch, which a contestant is spared.

        folder = self._folder / model
        folder.mkdir(parents=True, exist_ok=True)
        key = fingerprint(MODELS[model])
        facts, _ = self._obtain(folder / "model.pt2", key, _export, model)
        return Export(folder, size, key, **facts[size])

    def compile(self, export: Export, runtime: str, scheme: str | None) -> Compiled:
        """Raises Refusal."""
        entry = RUNTIMES[runtime]
        path = export.folder / f"{runtime}-{scheme or 'float32'}{entry.suffix}"
        if scheme == "bf16" and not entry.has_bf16:
            raise Refusal("it has no bf16 mode on a CPU")
        key = None
        if runtime != OURS:
            recipe = inspect.getsource(sys.modules[entry.compiler.__module__])
            recipe += Path(__file__).with_name("recipes.py").read_text()
            key = digest(export.key, recipe, entry.version(), machine.processor())
        runs = 3 if self._is_timed and runtime == OURS else 1
        facts, cached = self._obtain(
            path, key, _compile, runtime, scheme, self._is_timed, runs=runs
        )
        if "refusal" in facts:
            raise Refusal(facts["refusal"])
        return Compiled(path, scheme is not None, cached=cached, **facts)

    def _obtain(
        self,
        path: Path,
        key: str | None,
        make: Callable[..., dict[str, Any]],
        *arguments: Any,
        runs: int = 1,
    ) -> tuple[dict[str, Any], bool]:
        """What `make` said when it wrote `path`, and whether that was in an earlier run."""
        if path in self._made:
            return self._made[path], False
        record = path.with_name(path.name + ".json")
        if key and not self._fresh and record.exists() and path.exists():
            earlier = json.loads(record.read_text())
            lacks_time = self._is_timed and earlier["facts"].get("seconds") == 0
            if earlier["key"] == key and not lacks_time:
                return earlier["facts"], True
        print(f"{path.parent.name}: writing {path.name}", file=sys.stderr)
        record.unlink(missing_ok=True)
        found = []
        for _ in range(runs):
            path.unlink(missing_ok=True)
            found.append(self._call(make, *arguments, path))
        facts = self._made[path] = sorted(found, key=lambda each: each.get("seconds", 0))[runs // 2]
        record.write_text(json.dumps({"key": key, "facts": facts}))
        return facts, False


def read_through(path: Path) -> None:
    """Brings a file into the page cache, so that no timing includes the disk."""
    with path.open("rb", buffering=0) as file:
        while file.read(1 << 20):
            pass


def _export(model: str, path: Path) -> dict[str, Any]:
    import torch

    from bench import models

    workload = models.build(model)
    program = workload.export()
    torch.export.save(program, path)
    sizes = {"": workload, **workload.resized}
    return {size: _record(program, each, path.parent / size) for size, each in sizes.items()}


def _record(program: Any, workload: Any, folder: Path) -> dict[str, int]:
    """Saves the inputs and eager's outputs, and counts the work."""
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    folder.mkdir(exist_ok=True)
    for name, inputs in zip(INPUT_FILES, (workload.inputs, workload.other_inputs), strict=True):
        np.savez(folder / name, *(tensor.numpy() for tensor in inputs))
    expected, other = workload.eager_outputs()
    np.savez(folder / "outputs.npz", expected=expected, other=other)

    # The counter does not know the fused attention and LSTM, but sees the plain ones' products.
    with (
        torch.no_grad(),
        sdpa_kernel(SDPBackend.MATH),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        FlopCounterMode(display=False) as counter,
    ):
        program.module()(*workload.inputs)
    layers = [m for m in workload.module.modules() if not isinstance(m, torch.nn.Embedding)]
    weights = {weight for layer in layers for weight in layer.parameters(recurse=False)}
    return {"flops": counter.get_total_flops(), "weight_bytes": sum(w.nbytes for w in weights)}


def _cpu_seconds() -> float:
    """Of this process and its finished children."""
    return sum(os.times()[:4])


def _compile(runtime: str, scheme: str | None, is_timed: bool, path: Path) -> dict[str, Any]:
    source = path.with_name("model.pt2")
    read_through(source)
    samples = [list(np.load(path.with_name(name)).values()) for name in INPUT_FILES]
    write = RUNTIMES[runtime].compiler(source, scheme, samples)
    start, cpu_start = time.perf_counter(), _cpu_seconds()
    try:
        write(path)
    except Exception as failure:
        if runtime == OURS:
            raise
        path.write_bytes(b"")
        return {"refusal": f"{type(failure).__name__}: {str(failure).strip()}".splitlines()[0]}
    if not is_timed:
        return {"seconds": 0, "peak_bytes": 0}
    seconds = time.perf_counter() - start
    if runtime != OURS:  # Its figure is kept, so other work on the machine must not add to it.
        seconds = min(seconds, _cpu_seconds() - cpu_start)
    child_bytes = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return {"seconds": seconds, "peak_bytes": max(memory_bytes("VmHWM"), child_bytes)}
