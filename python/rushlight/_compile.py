"""Compiling. torch is imported only for a source that is already one of its objects."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from rushlight import _native, _quantization
from rushlight._errors import (
    Error,
    PathLike,
    UnsupportedOpsError,
    checked_integer,
    checked_path,
    describe,
)
from rushlight._program import Program
from rushlight._report import parse_report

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
    quantize: str | None = None,
    calibration: Iterable[Any] | PathLike | None = None,
    precision: str | None = None,
    group_size: int = 32,
    per_channel: bool = True,
    observer: str = "histogram",
    overrides: Mapping[Any, str | None] | None = None,
    min_snr: float | None = None,
    report: bool = True,
    fallback: bool = True,
    optimize: bool = True,
    share_state: bool = False,
    gpu_storage: str = "auto",
    attachments: Mapping[str, bytes] | None = None,
) -> Program:
    """Compiles a PyTorch program.

    Args:
        source: An ExportedProgram, the path of a .pt2, a `(module, example_args)` pair to export,
            or a dict from method names to any of those.
        example_args: Given these, `source` is the module.
        backend: "cpu", "vulkan" or "webgpu" for a GPU, or "reference" for the plain scalar kernels.
            "webgpu,cpu" adds a plan for the CPU, which runs where the GPU's cannot.
        quantize: "int8", "int8-dynamic", "int8-weights", "int4" or "int4-weights".
        calibration: Real inputs, which "int8" needs: an iterable of argument tuples, or the path
            of a .npz or of a folder of .npy. For several methods, a dict from their names to those.
        precision: "fp16" or "bf16", for the weights that stay floats.
        group_size: How many 4-bit weights share a scale.
        per_channel: If false, an int8 weight has one scale in all.
        observer: How calibration picks a range: "histogram" or "minmax".
        overrides: A scheme, a precision or None, by a module's name or class, or by "op:conv".
        min_snr: The fewest layers stay more precise that give each output this many decibels.
        report: If false, the model is not run to measure the ratios in `Program.report`.
        fallback: If false, every step is on that backend, however small, or compiling fails.
        optimize: If false, nothing is folded or fused.
        share_state: Whether methods that mutate a buffer of the same name use one copy of it.
        gpu_storage: How a GPU holds tensors: "auto", "buffer" or "texture".
        attachments: Bytes to store in the file by name, such as labels. See `Model.attachments`.
    """
    if not isinstance(backend, str):
        raise Error(f"backend: expected a name, found {describe(backend)}")
    if not isinstance(gpu_storage, str):
        raise Error(f"gpu_storage: expected a name, found {describe(gpu_storage)}")
    quantization = _native.Quantization(
        _quantization.checked_name("quantize", quantize, "none"),
        _quantization.checked_name("precision", precision, "fp32"),
        checked_integer("group_size", group_size),
        bool(per_channel),
        _quantization.checked_name("observer", observer, "histogram"),
        _quantization.checked_overrides(overrides),
        _quantization.checked_min_snr(min_snr),
        bool(report),
    )
    methods = _name_methods(source if example_args is None else (source, example_args))
    options = _native.Options(
        backend, bool(fallback), bool(optimize), bool(share_state), quantization, gpu_storage
    )
    for name, contents in (attachments or {}).items():
        if not isinstance(name, str) or not isinstance(contents, bytes):
            found = f"{describe(contents)} under {describe(name)}"
            raise Error(f"attachments: expected bytes under a name, found {found}")
        options.attach(name, contents)
    measures = bool(quantize or precision or overrides) and (report or min_snr is not None)

    with tempfile.TemporaryDirectory(prefix="rushlight-") as folder:
        samples = None
        if calibration is not None:
            samples = _quantization.Calibration(calibration, methods, folder)
        archives = []
        exports = []
        for index, (name, item) in enumerate(methods.items()):
            if isinstance(item, str | bytes | os.PathLike):
                path = checked_path(item)
                archives.append((name, path, path))
            else:
                export = _save_export(item, os.path.join(folder, f"{index}.pt2"), measures)
                exports.append(export)
                archives.append((name, export.path, f"method '{name}'" if name else "the program"))

        size = sum(os.path.getsize(path) for _, path, _ in archives if os.path.isfile(path))
        spill = os.path.join(folder, "program.rush") if size > MAX_HEAP_BYTES else None
        while True:
            try:
                image, costs = _native.compile(
                    archives, options, samples, _quantization.show_progress, spill
                )
                return Program(image, parse_report(*costs) if costs else None)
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


def _save_export(source: Any, path: str, needs_examples: bool) -> Export:
    if "torch" in sys.modules:
        from rushlight import _export

        if (program := _export.exported_program(source)) is not None:
            return _export.Export(program, path, needs_examples)
    raise Error(
        "expected an ExportedProgram, the path of a .pt2, or a module with a tuple of example "
        f"arguments, found {describe(source)}"
    )
