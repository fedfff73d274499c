"""Under `int8`, concatenated tensors share a scale, unless one would lose too much by it."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import rushlight
from harness import Call
from harness.quantized import Subject, kernels, steps


def skip_connection(m, x):
    skip = m[0](x).relu()
    inner = F.interpolate(m[1](F.max_pool2d(skip, 2)), scale_factor=2)
    return m[3](torch.cat([skip, inner], 1))


def cross_stage(m, x):
    half = F.silu(m[0](x))
    return m[3](torch.cat([*half.chunk(2, 1), half + F.silu(m[1](half))], 1))


def pooling_pyramid(m, x):
    first = m[0](x).relu()
    return m[3](torch.cat([first, F.max_pool2d(first, 3, 1, 1)], 1))


def dense_block(m, x):
    first = m[0](x)
    return m[3](F.hardswish(torch.cat([first, m[1](F.hardswish(first))], 1)))


def shuffle(m, x):
    first = m[0](x).relu()
    joined = torch.cat([first, m[1](first).relu()], 1)
    return m[3](joined.unflatten(1, (2, 16)).transpose(1, 2).flatten(1, 2))


def subject_of(forward):
    torch.manual_seed(0)
    layers = nn.ModuleList(nn.Conv2d(inputs, 16, 3, padding=1) for inputs in (8, 16, 8, 32))
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight)
    return layers, lambda: Subject(Call(layers, forward), lambda: (torch.randn(1, 8, 12, 12),))


def compiled(each):
    return rushlight.compile(each.program, quantize="int8", calibration=each.calibration, min_snr=0)


def requantizations(program):
    return [step for step in steps(program) if step in ("dequantize", "dequantize+quantize")]


@pytest.mark.parametrize(
    "forward", [skip_connection, cross_stage, pooling_pyramid, dense_block, shuffle]
)
def test_a_concatenation_takes_no_step_to_requantize(forward):
    each = subject_of(forward)[1]()
    program = compiled(each)
    assert not requantizations(program)
    assert each.snr(program.load()) > 28


def test_a_small_part_keeps_its_own_scale_for_its_other_reader():
    layers, make = subject_of(skip_connection)
    layers[1].weight.data *= 200
    each = make()
    assert each.snr(compiled(each).load()) > 28


def test_the_parts_of_a_concatenation_are_equalized_by_their_own_steps():
    layers, make = subject_of(lambda m, x: m[3](torch.cat([m[0](x).relu(), m[2](x).relu()], 1)))
    for parameter in layers[2].parameters():
        parameter.data /= 200
    layers[3].weight.data[:, 16:] *= 200
    each = make()
    program = compiled(each)
    assert not {"mul", "dequantize"} & set(kernels(program))
    assert each.snr(program.load()) > 28
