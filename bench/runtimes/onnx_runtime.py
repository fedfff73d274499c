"""ONNX Runtime's CPU provider, with every graph optimisation applied ahead of time."""

import tempfile
from collections.abc import Callable
from pathlib import Path

#: The first with an Attention operator, which then reaches the runtime whole. The separate
#: `onnxruntime.transformers` optimiser finds no attention in these graphs, and gains nothing.
OPSET = 23


def compiler(source: Path) -> Callable[[Path], None]:
    import onnxruntime
    import onnxscript  # noqa: F401  torch.onnx would import it while being timed.
    import torch.onnx

    program = torch.export.load(source)

    def convert(output: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.optimized_model_filepath = str(output)
        options.log_severity_level = 3  # It warns that the result suits this processor only.
        with tempfile.TemporaryDirectory() as folder:
            plain = f"{folder}/plain.onnx"
            torch.onnx.export(
                program, f=plain, opset_version=OPSET, external_data=False, verbose=False
            )
            onnxruntime.InferenceSession(plain, options, ["CPUExecutionProvider"])

    return convert


def loader() -> Callable[[Path, int], Callable]:
    import onnxruntime

    def load(path: Path, threads: int) -> Callable:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.execution_mode = onnxruntime.ExecutionMode.ORT_SEQUENTIAL
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "1")
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        names = [argument.name for argument in session.get_inputs()]
        return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))[0]

    return load
