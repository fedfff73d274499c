"""The runtimes that are compared. Each is a module in this package and one entry in RUNTIMES.

A module imports its compiler or its runtime only inside `compiler()` and `loader()`, so that
imports are not timed and a process that only runs a model stays free of PyTorch.
"""

import importlib.metadata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.runtimes import executorch_xnnpack, litert, onnx_runtime, openvino_cpu, rushlight_cpu

#: Runs a loaded model and returns its first output.
Run = Callable[[Sequence[np.ndarray]], np.ndarray]


@dataclass(frozen=True)
class Runtime:
    title: str
    #: The importable package, and the distribution, that provides it.
    package: str
    suffix: str
    #: Takes a `.pt2`, a quantization scheme and calibration samples. Returns the function to time,
    #: which writes the compiled file.
    compiler: Callable[[Path, str | None, Sequence[Sequence[np.ndarray]]], Callable[[Path], None]]
    #: Returns the function to time, which loads a compiled file for a number of threads.
    loader: Callable[[], Callable[[Path, int], Run]]
    #: Whether `compiler` takes "bf16" for a scheme.
    has_bf16: bool = False

    def version(self) -> str:
        try:
            return importlib.metadata.version(self.package)
        except importlib.metadata.PackageNotFoundError:  # Imported from a build tree.
            return importlib.import_module(self.package).__version__


#: The runtime under development: never cached, and the one that ratios refer to.
OURS = "rushlight"

RUNTIMES = {
    OURS: Runtime(
        "Rushlight",
        "rushlight",
        ".rush",
        rushlight_cpu.compiler,
        rushlight_cpu.loader,
        has_bf16=True,
    ),
    "executorch": Runtime(
        "ExecuTorch", "executorch", ".pte", executorch_xnnpack.compiler, executorch_xnnpack.loader
    ),
    "onnxruntime": Runtime(
        "ONNX Runtime", "onnxruntime", ".onnx", onnx_runtime.compiler, onnx_runtime.loader
    ),
    "openvino": Runtime(
        "OpenVINO", "openvino", ".blob", openvino_cpu.compiler, openvino_cpu.loader, has_bf16=True
    ),
    "litert": Runtime("LiteRT", "ai_edge_litert", ".tflite", litert.compiler, litert.loader),
}
