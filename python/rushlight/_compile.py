"""Compiling. torch is imported only for a source that is already one of its objects."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from rushlight import _native
from rushlight._errors import Error, PathLike, UnsupportedOpsError, checked_path, describe
from rushlight._program import Program

if TYPE_CHECKING:
    import torch

    from rushlight._export import Export

    Source: TypeAlias = (
        PathLike | torch.export.ExportedProgram | tuple[torch.nn.Module, tuple[Any, ...]]
    )

#: A program from larger archives than this is kept in a nameless temporary file, not on the heap.
MAX_HEAP_BYTES = 512 << 20


def compile(
    source: Source | Mapping[str, Source] | torch.nn.Module,
    example_args: tuple[Any, ...] | None = None,
    *,
    backend: str = "cpu",
    quantize: None = None,
    calibration: None = None,
    fallback: bool = True,
    optimize: bool = True,
    share_state: bool = False,
) -> Program:
    """Compiles a PyTorch program.

    Args:
        source: An ExportedProgram, the path of a .pt2, a `(module, example_args)` pair to export,
            or a dict from method names to any of those.
        example_args: Given these, `source` is the module.
        backend: "cpu", or "reference" for the plain scalar kernels.
        quantize: Must be None: there are no quantization schemes.
        calibration: Must be None, likewise.
        fallback: If false, a step that the backend has no kernel for is an error.
        optimize: If false, nothing is folded or fused.
        share_state: Whether methods that mutate a buffer of the same name use one copy of it.
    """
    if not isinstance(backend, str):
        raise Error(f"backend: expected a name, found {describe(backend)}")
    if quantize is not None or calibration is not None:
        raise Error("quantize and calibration: expected None, as this version does not quantize")
    methods = _name_methods(source if example_args is None else (source, example_args))
    options = backend, bool(fallback), bool(optimize), bool(share_state)

    with tempfile.TemporaryDirectory(prefix="rushlight-") as folder:
        archives = []
        exports = []
        for index, (name, item) in enumerate(methods.items()):
            if isinstance(item, str | bytes | os.PathLike):
                path = checked_path(item)
                archives.append((name, path, path))
            else:
                export = _save_export(item, os.path.join(folder, f"{index}.pt2"))
                exports.append(export)
                archives.append((name, export.path, f"method '{name}'" if name else "the program"))

        size = sum(os.path.getsize(path) for _, path, _ in archives if os.path.isfile(path))
        spill = os.path.join(folder, "program.rush") if size > MAX_HEAP_BYTES else None
        while True:
            try:
                return Program(_native.compile(archives, *options, spill))
            except UnsupportedOpsError as error:
                progress = [export.decompose(error.ops) for export in exports]
                if not any(progress):
                    notes = [note for export in exports for note in export.explain(error.ops)]
                    message = "\n".join([str(error), *dict.fromkeys(notes)])
                    raise UnsupportedOpsError(message, error.ops) from None


def _name_methods(source: Any) -> Mapping[str, Any]:
    """The empty name leaves the choice to the compiler."""
    if not isinstance(source, Mapping):
        return {"": source}
    if not source:
        raise Error("expected at least one method, found an empty dict")
    for name in source:
        if not isinstance(name, str) or not name:
            raise Error(f"expected a method's name, found {describe(name)}")
    return source


def _save_export(source: Any, path: str) -> Export:
    if "torch" in sys.modules:
        from rushlight import _export

        if (program := _export.exported_program(source)) is not None:
            return _export.Export(program, path)
    raise Error(
        "expected an ExportedProgram, the path of a .pt2, or a module with a tuple of example "
        f"arguments, found {describe(source)}"
    )
