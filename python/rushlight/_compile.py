"""Compiling. torch is imported only for a source that is already one of its objects."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from rushlight import _native
from rushlight._errors import PathLike
from rushlight._job import Job
from rushlight._options import OPTIONS, document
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
    **options: Any,
) -> Program:
    """Compiles a PyTorch program.

    A module is exported, and is called a few times to find what the export lost. It is then put
    back as it was.

    `calibration` and `validation` may also be iterables of argument tuples, and for several methods
    dicts from their names. `overrides` is a dict, whose keys may also be classes.

    Args:
        source: An ExportedProgram, the path of a .pt2 or a .pte, a `(module, example_args)` pair to
            export, or a dict from method names to any of those.
        example_args: Given these, `source` is the module.
        dynamic_shapes: The sizes of a module's arguments that may vary, as `torch.export.export`
            takes them. For several methods, a dict from their names to those.
    """
    if unknown := options.keys() - OPTIONS.keys():
        raise TypeError(f"compile() got an unexpected keyword argument {unknown.pop()!r}")
    with tempfile.TemporaryDirectory(prefix="rushlight-") as folder:
        whole = source if example_args is None else (source, example_args)
        job = Job(whole, folder, dynamic_shapes, options)
        image, costs, compiled = job.complete(
            lambda: _native.compile(job.archives, job.options, job.samples, show_progress)
        )
        for note in compiled.notes():
            warnings.warn(note, stacklevel=2)
        return Program(image, parse_report(*costs) if costs else None, compiled)


document(compile)
