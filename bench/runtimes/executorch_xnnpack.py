"""ExecuTorch with the XNNPACK delegate, and the passes and settings that backend recommends."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np


def compiler(source: Path, scheme: str | None, samples: Sequence[Any]) -> Callable[[Path], None]:
    import torch

    program = torch.export.load(source)
    tensors = [tuple(map(torch.from_numpy, sample)) for sample in samples]
    lower = lowering(scheme)
    return lambda output: lower(program, tensors, output)


def lowering(scheme: str | None) -> Callable[[Any, Sequence[Any], Path], None]:
    """Returns the function that takes a program and calibration samples to a file."""
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.backends.xnnpack.utils import configs
    from executorch.exir import to_edge_transform_and_lower

    from bench import recipes

    def lower(program: Any, samples: Sequence[Any], output: Path) -> None:
        if scheme is not None:
            is_dynamic = scheme == "int8-dynamic"
            needed = samples[:1] if is_dynamic else samples
            program = recipes.with_pt2e(program, needed, is_per_channel=True, is_dynamic=is_dynamic)
        edge = to_edge_transform_and_lower(
            program,
            partitioner=[XnnpackPartitioner()],
            transform_passes=configs.get_transform_passes(),
            compile_config=configs.get_xnnpack_edge_compile_config(),
        )
        lowered = edge.to_executorch(configs.get_xnnpack_executorch_backend_config())
        with output.open("wb") as file:
            lowered.write_to_file(file)

    return lower


def loader() -> Callable[[Path, int], Callable]:
    os.environ["EXECUTORCH_PYBINDINGS_TENSOR_OUTPUT"] = "executorch"  # Leaves PyTorch unimported.
    from executorch.extension.pybindings import portable_lib
    from executorch.runtime import Runtime, Verification

    def load(path: Path, threads: int) -> Callable:
        portable_lib._unsafe_reset_threadpool(threads)
        # Minimal is the default of its C++ API, and the faster to load.
        program = Runtime.get().load_program(path, verification=Verification.Minimal)
        method = program.load_method("forward")
        return lambda inputs: np.asarray(method.execute(inputs)[0])

    return load
