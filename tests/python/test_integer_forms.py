"""Products of int8 and fake-quantized layers run on the integer kernels."""

import torch
from torch import nn
from torch.ao.quantization import FusedMovingAvgObsFakeQuantize
from torchao.quantization import Int8DynamicActivationInt8WeightConfig, quantize_

import rushlight
from harness import Call, assert_matches


def checked_kernels(module, x):
    program = rushlight.compile(torch.export.export(module, (x,)))
    assert_matches(program.load()(x), module(x), "the result")
    return [step["kernel"].split("+")[0] for step in program.inspect()["methods"][0]["steps"]]


def test_torchaos_dynamic_int8(seeded):
    module = nn.Sequential(nn.Linear(1100, 32)).eval()
    quantize_(module, Int8DynamicActivationInt8WeightConfig())
    kernels = checked_kernels(module, torch.randn(20, 1100))
    assert "integer_linear" in kernels
    assert not {"linear", "matmul"} & set(kernels)


def test_a_fake_quantized_layer(seeded):
    def forward(m, x):
        weight = torch.fake_quantize_per_channel_affine(m.weight, m.scale, m.zero, 0, -127, 127)
        return nn.functional.linear(m.observer(x), weight, m.bias)

    layer = nn.Linear(32, 16)
    layer.scale = nn.Buffer(layer.weight.detach().abs().amax(1) / 127)
    layer.zero = nn.Buffer(torch.zeros(16, dtype=torch.int32))
    layer.observer = FusedMovingAvgObsFakeQuantize()
    layer.observer(torch.randn(99))
    layer.observer.disable_observer()
    assert "integer_linear" in checked_kernels(Call(layer, forward), torch.randn(5, 32))
