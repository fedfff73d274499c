"""ONNX Runtime's CPU provider, with every graph optimisation applied ahead of time."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

#: The first with an Attention operator, which then reaches the runtime whole. The separate
#: `onnxruntime.transformers` optimiser finds no attention in these graphs, and gains nothing.
OPSET = 23


def compiler(source: Path, scheme: str | None, samples: Sequence[Any]) -> Callable[[Path], None]:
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
            if scheme is not None:
                _quantize(plain, scheme, samples)
            onnxruntime.InferenceSession(plain, options, ["CPUExecutionProvider"])

    return convert


def _quantize(path: str, scheme: str, samples: Sequence[Any]) -> None:
    """In place. Unsigned activations by signed weights is the pair that it runs fastest on x86."""
    import onnx
    from onnxruntime import quantization

    quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
    # Without VNNI its products saturate, for which its documentation advises 7-bit weights.
    has_vnni = "vnni" in Path("/proc/cpuinfo").read_text()
    weights = {"per_channel": True, "reduce_range": not has_vnni}
    if scheme == "int8-dynamic":
        # By default it would also take the standard Attention for its own op of that name.
        ops = ["Conv", "Gather", "MatMul"]
        quantization.quantize_dynamic(path, path, ops, **weights)
        return
    names = [argument.name for argument in onnx.load(path).graph.input]
    feeds = (dict(zip(names, sample, strict=True)) for sample in samples)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Any:
            return next(feeds, None)

    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(path, path, Reader(), activation_type=unsigned, **weights)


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
