"""Exports many samples as one program, and remembers what PyTorch did.

Tracing takes nearly all of the suite's time, whether for the export or for the decompositions that
`rushlight.compile` asks for. Both are kept in ~/.cache/rushlight/opinfo, which may be deleted.
The compiler's own work is never kept.
"""

import contextlib
import functools
import hashlib
import io
import json
import os
import shutil
import warnings
import zlib
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torch.fx.config

import rushlight
from opinfo.samples import Sample
from rushlight import _decompose, _export, _job, _rules

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rushlight/opinfo"


class _Caller(torch.nn.Module):
    def __init__(self, sample: Sample) -> None:
        super().__init__()
        self.sample = sample

    def forward(self, tensors: Sequence[torch.Tensor]) -> list[Any]:
        return self.sample(tensors)


class _Together(torch.nn.Module):
    """Each sample has a module of its own, so the compiler's messages tell them apart."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        super().__init__()
        self.sample = torch.nn.ModuleList(map(_Caller, samples))

    def forward(self, inputs: Sequence[Sequence[torch.Tensor]]) -> list[list[Any]]:
        results, failed = [], []
        for position, (call, tensors) in enumerate(zip(self.sample, inputs, strict=True)):
            try:
                results.append(call(tensors))
            except Exception:
                failed.append(position)
        if failed:
            raise _Untraceable(failed)
        return results


class _Untraceable(Exception):
    """Holds the positions of the samples that torch.export cannot trace."""


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@functools.cache
def _front_end_version() -> str:
    files = __file__, *(module.__file__ for module in (_decompose, _export, _rules))
    return _digest(*(Path(file).read_text() for file in files))


class Batch:
    """Samples as one program. To `rushlight.compile`, it acts as that program's `Export`."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.samples = samples
        self._key = _digest(_front_end_version(), *map(str, samples))
        self._program: torch.export.ExportedProgram | None = None

    def inputs(self) -> list[list[torch.Tensor]]:
        return [sample.tensors() for sample in self.samples]

    def export_failures(self, path: str) -> list[int] | None:
        """The positions of the samples that do not export, or None if which is not known."""
        self._start(path)

        def export() -> list[int] | None:
            try:
                self._exported()
            except _Untraceable as error:
                return error.args[0]
            except Exception:
                return None
            try:
                self._catch_up()
            except rushlight.Error:  # PyTorch cannot save it.
                return None
            return []

        return self._remembered(self._key, export)

    def compile(self, backend: str) -> rushlight.Program:
        def begin(_source: object, path: str, _needs_examples: bool) -> Batch:
            assert self.export_failures(path) == []
            return self

        with mock.patch.object(_job, "_save_export", begin):
            return rushlight.compile(self, backend=backend)

    def fails_in_pytorch(self) -> bool:
        """Whether PyTorch cannot run its own export, as when that records a false assertion."""
        try:
            self._exported().module()(self.inputs())
        except RuntimeError:
            return True
        return False

    def decompose(self, ops: Collection[str]) -> bool:
        def step() -> bool:
            export = self._catch_up()
            self._done += 1
            return export.decompose(ops)

        key = _digest(self._key, self._requests, ops)
        changed = self._remembered(key, step)
        self._requests.append(ops)
        return changed

    def explain(self, _ops: Collection[str]) -> list[str]:
        return []

    def refuse_impure_custom_ops(self, _ops: Collection[str]) -> None:
        pass

    def _start(self, path: str) -> None:
        self.path = path
        self._requests: list[Collection[str]] = []
        self._export: _export.Export | None = None
        self._done = 0

    def _exported(self) -> torch.export.ExportedProgram:
        if self._program is None:
            with mock.patch.object(torch.fx.config, "do_not_emit_stack_traces", True):
                self._program = torch.export.export(_Together(self.samples), (self.inputs(),))
        return self._program

    def _catch_up(self) -> _export.Export:
        """Does for real the steps that were answered from the cache."""
        if self._export is None:
            self._export = _export.Export(self._exported(), self.path, needs_examples=False)
        for ops in self._requests[self._done :]:
            self._export.decompose(ops)
        self._done = len(self._requests)
        return self._export

    def _remembered(self, key: str, step: Callable[[], Any]) -> Any:
        """What `step` returns. It also leaves at `self.path` the archive that `step` would."""
        entry = CACHE / torch.__version__ / key
        if entry.exists():
            answer, _, archive = zlib.decompress(entry.read_bytes()).partition(b"\n")
            Path(self.path).write_bytes(archive)
            return json.loads(answer)
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            answer = step()
        archive = Path(self.path).read_bytes() if os.path.exists(self.path) else b""
        entry.parent.mkdir(parents=True, exist_ok=True)
        partial = entry.with_suffix(f".{os.getpid()}")
        partial.write_bytes(zlib.compress(json.dumps(answer).encode() + b"\n" + archive, 1))
        shutil.move(partial, entry)
        return answer
