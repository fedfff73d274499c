"""The factor of a `quantize` moves back into constants, and the levels stay those of eager."""

import pytest
import torch
import torch.ao.quantization.fx._decomposed  # Defines the quantized_decomposed ops.
from torch.nn import functional as F

import rushlight
from harness.modules import Function
from harness.quantized import kernels, steps

ops = torch.ops.quantized_decomposed
CHANNELS = 24
INT8 = (-128, 127, torch.int8)
POSITIVE = torch.linspace(0.3, 1.9, CHANNELS)
SIGNED = torch.linspace(-1.3, 1.7, CHANNELS)

#: Each takes a layer's results, and another tensor that was dequantized.
EPILOGUES = {
    "relu": lambda y, other: y.relu(),
    "relu6": lambda y, other: F.relu6(y),
    "relu, positive factors": lambda y, other: y.relu() * POSITIVE,
    "relu, signed factors": lambda y, other: y.relu() * SIGNED,
    "relu, negative factor": lambda y, other: y.relu() * -0.7,
    "relu6, positive factors": lambda y, other: F.relu6(y) * POSITIVE,
    "relu6, signed factors": lambda y, other: F.relu6(y) * SIGNED,
    "relu, then a shift": lambda y, other: y.relu() + SIGNED,
    "leaky relu, factors": lambda y, other: F.leaky_relu(y, 0.2) * POSITIVE,
    "leaky relu, signed factors": lambda y, other: F.leaky_relu(y, 0.2) * SIGNED,
    "residual": lambda y, other: (y + other).relu(),
    "residual, factors": lambda y, other: (y + other) * POSITIVE,
    "residual after relu": lambda y, other: y.relu() + other,
    "read twice": lambda y, other: y.relu() + y * 0.3,
    "read twice, once by a function": lambda y, other: y + y.abs(),
    "hardswish, factors": lambda y, other: F.hardswish(y) * POSITIVE,
    "zero factor": lambda y, other: y.relu() * (POSITIVE > 1),
}


def compiled(epilogues, has_layer, zero_point):
    """Returns a program, and for each epilogue its input and eager's result."""
    torch.manual_seed(0)
    weight = torch.randint(-127, 128, (CHANNELS, CHANNELS), dtype=torch.int8)
    scales, bias = torch.rand(CHANNELS) / 300 + 1e-3, torch.randn(CHANNELS)

    def forward(*inputs):
        results = []
        for epilogue, levels in zip(epilogues, inputs, strict=True):
            x = ops.dequantize_per_tensor(levels, 0.0317, 5, *INT8)
            if has_layer:
                floats = ops.dequantize_per_channel(weight, scales, None, 0, *INT8)
                y = F.linear(x, floats, bias)
            else:
                y = x * POSITIVE + bias
            results.append(ops.quantize_per_tensor(epilogue(y, x), 0.0413, zero_point, *INT8))
        return results

    inputs = tuple(torch.randint(-128, 128, (70, CHANNELS), dtype=torch.int8) for _ in epilogues)
    program = rushlight.compile(torch.export.export(Function(forward), inputs))
    return program, inputs, forward(*inputs)


@pytest.mark.parametrize("zero_point", [-128, -31])
@pytest.mark.parametrize("has_layer", [True, False], ids=["layer", "map"])
def test_levels_match_eager(has_layer, zero_point):
    program, inputs, eager = compiled(EPILOGUES.values(), has_layer, zero_point)
    assert kernels(program).count("integer_linear") == has_layer * len(EPILOGUES)
    results = program.load()(*inputs)
    for name, result, expected in zip(EPILOGUES, results, eager, strict=True):
        errors = (torch.as_tensor(result).int() - expected.int()).abs()
        assert errors.max() <= 1, name
        assert errors.float().mean() < 0.005, name  # Only ties may go the other way.


@pytest.mark.parametrize(
    ("zero_point", "step"),
    [(-128, "integer_linear+quantize"), (-31, "integer_linear+relu+quantize")],
)
def test_factors_fold_into_the_layer_and_saturation_replaces_a_relu(zero_point, step):
    program, _, _ = compiled([EPILOGUES["relu, positive factors"]], True, zero_point)
    assert steps(program) == [step]
