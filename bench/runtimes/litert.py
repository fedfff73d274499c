"""LiteRT with its default XNNPACK delegate.

Its converter needs an older PyTorch, so it runs this file in an environment of its own, where it
builds the same seeded model again. Its time includes its own `torch.export`.
"""

import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bench.options import ROOT, USER_CACHE

_PYTHON = USER_CACHE / "litert/bin/python"
_READY = "ready to convert\n"


def compiler(source: Path, scheme: str | None, _samples: Sequence[Any]) -> Callable[[Path], None]:
    if not _PYTHON.exists():
        raise FileNotFoundError(f"{_PYTHON} is missing: run tools/setup.sh litert")
    command = [_PYTHON, "-W", "ignore", "-m", __name__, source.parent.name, scheme or ""]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    child = subprocess.Popen(command, cwd=ROOT, text=True, **pipes)
    if _READY not in child.stdout:
        raise RuntimeError(f"LiteRT's converter did not start: {' '.join(map(str, command))}")

    def convert(output: Path) -> None:
        log, _ = child.communicate(f"{output}\n")
        if child.returncode != 0:
            raise RuntimeError(log.strip().splitlines()[-1])

    return convert


def _convert_on_request(name: str, scheme: str) -> None:
    import litert_torch
    from ai_edge_quantizer import quantizer, recipe

    from bench import models

    workload = models.build(name)
    print(_READY, end="", flush=True)
    output = input()
    shapes = workload.dynamic_shapes
    litert_torch.convert(workload.module, workload.inputs, dynamic_shapes=shapes).export(output)
    if not scheme:
        return
    steps = recipe.static_wi8_ai8() if scheme == "int8" else recipe.dynamic_wi8_afp32()
    tool = quantizer.Quantizer(Path(output).read_bytes(), steps)
    for edge in ("INPUT", "OUTPUT"):  # Like the others, it takes and gives floats.
        tool.update_quantization_recipe(".*", edge, algorithm_key="no_quantize")
    ranges = None
    if tool.need_calibration:
        samples = (workload.inputs, workload.other_inputs)
        feeds = [{f"args_{i}": x.numpy() for i, x in enumerate(sample)} for sample in samples]
        ranges = tool.calibrate({"serving_default": feeds})
    Path(output).write_bytes(tool.quantize(ranges).quantized_model)


def loader() -> Callable[[Path, int], Callable]:
    from ai_edge_litert.interpreter import Interpreter

    def load(path: Path, threads: int) -> Callable:
        interpreter = Interpreter(str(path), num_threads=threads)
        interpreter.allocate_tensors()
        details = sorted(interpreter.get_input_details(), key=lambda detail: detail["name"])
        shapes = {detail["index"]: tuple(detail["shape"]) for detail in details}
        output = interpreter.get_output_details()[0]["index"]

        def run(inputs: Sequence[Any]) -> Any:
            given = {index: array.shape for index, array in zip(shapes, inputs, strict=True)}
            if given != shapes:
                shapes.update(given)
                for index, shape in shapes.items():
                    interpreter.resize_tensor_input(index, shape)
                interpreter.allocate_tensors()
            for detail, array in zip(details, inputs, strict=True):
                # Its converter narrows int64.
                interpreter.set_tensor(detail["index"], array.astype(detail["dtype"], copy=False))
            interpreter.invoke()
            return interpreter.get_tensor(output)

        return run

    return load


if __name__ == "__main__":
    _convert_on_request(*sys.argv[1:])
