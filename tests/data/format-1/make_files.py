"""Writes the .rush files beside it. Once their format is released, they must never be rewritten.

Each holds one call in its attachments: the bytes of `input_0` and so on, eager PyTorch's float32
`output`, and the `least_snr` in decibels that a run must reach.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import rushlight


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU())
        self.depthwise, self.mix = nn.Conv2d(8, 8, 3, 1, 1, groups=8), nn.Conv2d(8, 32, 1)
        self.norm, self.head = nn.LayerNorm(32), nn.Linear(32, 10)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        x = F.max_pool2d(self.mix(F.hardswish(self.depthwise(x)) + x), 2).flatten(2).mT[:, None]
        return self.head(self.norm(x + F.scaled_dot_product_attention(x, x, x, is_causal=True)))


class Total(nn.Module):
    """Adds rows to its state, and gives the total after each."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("total", torch.ones(3))

    def forward(self, rows: Tensor) -> Tensor:
        totals = rows.cumsum(0) + self.total
        self.total.add_(rows.sum(0))
        return totals


class Halve(nn.Module):
    """It never ends on an infinity."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.while_loop(lambda x: x.sum() > 1, lambda x: (x / 2,), (x,))[0]


@torch.library.custom_op("mylib::affine", mutates_args=())
def affine(x: Tensor, scale: float, shift: int) -> Tensor:
    return x * scale + shift


affine.register_fake(lambda x, scale, shift: torch.empty_like(x))


class Custom(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return affine(x.relu(), 0.5, 3) * 2


@torch.no_grad()
def write(
    name: str, module: nn.Module, x: Tensor, snr: int, shapes: Any = None, **options: Any
) -> None:
    program = torch.export.export(module.eval(), (x,), dynamic_shapes=shapes)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    before = {key: value.clone() for key, value in module.state_dict().items()}
    call = {"input_0": x.numpy().tobytes(), "output": module(x).numpy().tobytes()}
    module.load_state_dict(before)
    call["least_snr"] = str(snr).encode()
    compiled = rushlight.compile(program, attachments=call, report=False, **options)
    compiled.save(Path(__file__).with_name(f"{name}.rush"))


def main() -> None:
    torch.manual_seed(0)
    network, image = Network(), torch.randn(1, 3, 12, 12)
    for backend in ("cpu", "reference", "vulkan", "webgpu"):
        plans = backend if backend in ("cpu", "reference") else f"{backend},cpu"
        write(backend, network, image, 100, backend=plans, fallback=False)
    for precision, snr in (("fp16", 55), ("bf16", 38)):
        write(precision, network, image, snr, precision=precision)
    for scheme in ("int8", "int8-dynamic", "int8-weights", "int4", "int4-weights"):
        snr = 18 if "4" in scheme else 30
        write(scheme, network, image, snr, quantize=scheme, calibration=[(image,)])
    npu = {"backend": "npu", "target": "ethos-u55-128", "quantize": "int8"}
    write("npu", network.stem, image, 30, calibration=[(image,)], **npu)
    write("total", Total(), torch.randn(2, 3), 100, ({0: torch.export.Dim("rows", min=1, max=8)},))
    write("halve", Halve(), torch.rand(3) * 100, 100)
    write("custom", Custom(), torch.randn(3), 100)


if __name__ == "__main__":
    main()
