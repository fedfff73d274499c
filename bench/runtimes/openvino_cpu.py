"""OpenVINO's CPU plugin under its latency hint, with the compiled model exported ahead of time."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

# Left alone, it would use one thread for each pair that the system takes for hyper-threads.
_SETTINGS = {"PERFORMANCE_HINT": "LATENCY", "ENABLE_HYPER_THREADING": True}


def compiler(source: Path, scheme: str | None, samples: Sequence[Any]) -> Callable[[Path], None]:
    import nncf
    import openvino
    import torch

    program = torch.export.load(source)

    def convert(output: Path) -> None:
        # It silently loses writes through views, so those are made functional for it.
        targets = {str(node.target) for node in program.graph.nodes}
        writes_views = any(name.startswith(("aten.fill_.", "aten.copy_.")) for name in targets)
        model = openvino.convert_model(program.run_decompositions({}) if writes_views else program)
        if not program.range_constraints:  # Or it would take every size for dynamic.
            model.reshape({index: list(array.shape) for index, array in enumerate(samples[0])})
        settings = dict(_SETTINGS)
        if scheme == "int8":
            dataset = nncf.Dataset([tuple(sample) for sample in samples])
            model = nncf.quantize(model, dataset, subset_size=len(samples))
        elif scheme == "int8-dynamic":
            # The plugin quantizes the activations of compressed weights by itself, where it can.
            model = nncf.compress_weights(model)
        if scheme != "int8":  # It picks bfloat16 where the CPU has that.
            settings["INFERENCE_PRECISION_HINT"] = "bf16" if scheme == "bf16" else "f32"
        compiled = openvino.Core().compile_model(model, "CPU", settings)
        output.write_bytes(compiled.export_model().getvalue())

    return convert


def loader() -> Callable[[Path, int], Callable]:
    import numpy as np
    import openvino

    core = openvino.Core()

    def load(path: Path, threads: int) -> Callable:
        blob = openvino.Tensor(np.memmap(path, np.uint8, "c"), shared_memory=True)
        settings = {**_SETTINGS, "INFERENCE_NUM_THREADS": threads}
        if "int8." not in path.name:
            settings["INFERENCE_PRECISION_HINT"] = "bf16" if "bf16." in path.name else "f32"
        request = core.import_model(blob, "CPU", settings).create_infer_request()
        return lambda inputs, _=blob: request.infer(inputs, True, share_outputs=True)[0]

    return load
