"""Models for an NPU, and LiteRT as the judge of their TFLite form."""

import runpy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

import rushlight
from bench.models import imitate_training
from bench.options import ROOT


class Recurrent(nn.Module):
    """A GRU that starts from zeros, as one does when it is given no state."""

    def __init__(self) -> None:
        super().__init__()
        self.gru, self.head = nn.GRU(10, 24, batch_first=True), nn.Linear(24, 5)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.gru(x)[0][:, -1]).softmax(-1)


def _classifier(name: str) -> tuple[nn.Module, tuple[int, ...]]:
    import torchvision

    module = torchvision.models.get_model(name)
    imitate_training(module, torch.randn(2, 3, 224, 224))
    return module, (1, 3, 224, 224)


def _keyword_spotter() -> tuple[nn.Module, tuple[int, ...]]:
    example = runpy.run_path(str(ROOT / "examples/keywords/make_model.py"))
    return example["ds_cnn"](), example["CLIP"]


#: Each gives a module and its input's shape.
MODELS = {
    "mobilenet_v2": lambda: _classifier("mobilenet_v2"),
    "resnet18": lambda: _classifier("resnet18"),
    "ds_cnn": _keyword_spotter,
    "gru": lambda: (Recurrent(), (1, 6, 10)),
}


def for_npu(module: nn.Module, *shapes: tuple[int, ...], **options: Any) -> rushlight.Program:
    samples = [tuple(map(torch.randn, shapes)) for _ in range(2)]
    options = {"vendor_compiler": False, "report": False, "calibration": samples} | options
    return rushlight.compile(module.eval(), samples[0], backend="npu", quantize="int8", **options)


def steps_of(program: rushlight.Program) -> list[dict[str, Any]]:
    return program.inspect()["methods"][0]["steps"]


def partitions_of(program: rushlight.Program) -> list[str]:
    return [step["kernel"] for step in steps_of(program) if step["backend"] == "npu"]


class LiteRt:
    """A .tflite on LiteRT's reference kernels."""

    def __init__(self, contents: bytes) -> None:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        self.interpreter = Interpreter(
            model_content=contents, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
        )
        self.interpreter.allocate_tensors()
        self.inputs = self.interpreter.get_input_details()
        self.outputs = self.interpreter.get_output_details()

    def on_integers(self, *inputs: np.ndarray) -> list[np.ndarray]:
        for detail, x in zip(self.inputs, inputs, strict=True):
            self.interpreter.set_tensor(detail["index"], x)
        self.interpreter.invoke()
        return [self.interpreter.get_tensor(detail["index"]) for detail in self.outputs]

    def quantized(self, *inputs: torch.Tensor) -> list[np.ndarray]:
        steps = [detail["quantization"] for detail in self.inputs]
        return [
            (np.rint(x.numpy() / scale) + zero).clip(-128, 127).astype(np.int8)
            for x, (scale, zero) in zip(inputs, steps, strict=True)
        ]

    def __call__(self, *inputs: torch.Tensor) -> torch.Tensor:
        scale, zero = self.outputs[0]["quantization"]
        return (torch.tensor(self.on_integers(*self.quantized(*inputs))[0]).float() - zero) * scale


def steps_apart(tflite: Path, traced: Path, *inputs: torch.Tensor) -> list[tuple[str, int]]:
    """For each operator, how far LiteRT is from our simulation, given the simulation's operands."""
    from ai_edge_litert import schema_py_generated as schema
    from flatbuffers import Builder

    contents = tflite.read_bytes()
    whole = LiteRt(contents)
    integers = whole.quantized(*inputs)
    ours = dict(rushlight.load(traced).method("npu_trace")(*integers))
    traced_names = set(ours)
    ours |= {detail["name"]: x for detail, x in zip(whole.inputs, integers, strict=True)}

    model = schema.ModelT.InitFromPackedBuf(contents, 0)
    model.signatureDefs = None
    [graph] = model.subgraphs
    weights = [buffer.data for buffer in model.buffers]
    name_of = [tensor.name.decode() for tensor in graph.tensors]
    found = []
    for op in list(graph.operators):
        graph.operators, graph.outputs = [op], op.outputs
        graph.inputs = [i for i in dict.fromkeys(op.inputs) if i >= 0 and name_of[i] in ours]
        used = {graph.tensors[i].buffer for i in op.inputs}
        for index, buffer in enumerate(model.buffers):
            buffer.data = weights[index] if index in used else None
        builder = Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        [theirs] = LiteRt(bytes(builder.Output())).on_integers(
            *(ours[name_of[i]] for i in graph.inputs)
        )
        name = name_of[op.outputs[0]]
        if name not in ours:  # Padding, which in our simulation is part of the next operator.
            ours[name] = theirs
            continue
        assert theirs.shape == ours[name].shape, name
        found.append((name, int(np.abs(theirs.astype(int) - ours[name]).max())))
    assert {name for name, _ in found} == traced_names
    return found
