"""ExecuTorch with the XNNPACK delegate, and the passes and settings that backend recommends."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np


def compiler(source: Path) -> Callable[[Path], None]:
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.backends.xnnpack.utils import configs
    from executorch.exir import to_edge_transform_and_lower

    program = torch.export.load(source)

    def lower(output: Path) -> None:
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
