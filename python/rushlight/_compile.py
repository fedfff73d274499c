"""Compiling. torch is imported only for a source that is already one of its objects."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeAlias

from rushlight import _native
from rushlight._errors import PathLike
from rushlight._job import Job
from rushlight._program import Program
from rushlight._quantization import show_progress
from rushlight._report import parse_report

if TYPE_CHECKING:
    import torch

    Source: TypeAlias = (
        PathLike | torch.export.ExportedProgram | tuple[torch.nn.Module, tuple[Any, ...]]
    )


def compile(
    source: Source | Mapping[str, Source] | torch.nn.Module,
    example_args: tuple[Any, ...] | None = None,
    *,
    dynamic_shapes: Any = None,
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
    data: Iterable[PathLike] | PathLike = (),
    target: str | None = None,
    vendor_compiler: bool = True,
    vendor_timeout: float = 600,
    simulation: bool = True,
    keep_known_outputs: bool = False,
) -> Program:
    """Compiles a PyTorch program.

    A module is exported, and is called a few times to find what the export lost. It is then put
    back as it was.

    Args:
        source: An ExportedProgram, the path of a .pt2 or a .pte, a `(module, example_args)` pair to
            export, or a dict from method names to any of those.
        example_args: Given these, `source` is the module.
        dynamic_shapes: The sizes of a module's arguments that may vary, as `torch.export.export`
            takes them. For several methods, a dict from their names to those.
        backend: "cpu", "vulkan" or "webgpu" for a GPU, "npu", or "reference" for the plain scalar
            kernels. "webgpu,cpu" adds a plan for the CPU, which runs where the GPU's cannot.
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
        data: The .ptd files that hold a .pte's weights. By default, the one beside it.
        target: The NPU: "imxrt700", which is the default, "ethos-u55-128" or "ethos-u65-256".
        vendor_compiler: If false, each NPU partition's payload stays a TFLite model.
        vendor_timeout: How many seconds the vendor's compiler may take on each partition.
        simulation: If false, the file has no plan that runs without the NPU.
        keep_known_outputs: If true, nodes whose outputs are known are not replaced by data.
    """
    settings = SimpleNamespace(**locals())
    with tempfile.TemporaryDirectory(prefix="rushlight-") as folder:
        job = Job(source if example_args is None else (source, example_args), settings, folder)
        image, costs, compiled = job.complete(
            lambda: _native.compile(job.archives, job.options, job.samples, show_progress)
        )
        for note in compiled.notes():
            warnings.warn(note, stacklevel=2)
        return Program(image, parse_report(*costs) if costs else None, compiled)
