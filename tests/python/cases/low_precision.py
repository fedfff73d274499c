"""Fake quantization, products of int8, and autocast."""

import torch
from torch import nn
from torch.ao.quantization import FusedMovingAvgObsFakeQuantize as Fused
from torch.ao.quantization import MovingAveragePerChannelMinMaxObserver as PerChannel
from torch.export import Dim
from torch.nn import functional as F

from harness import Call, Case, case, row_calls
from harness.modules import Function

aten = torch.ops.aten
ROWS = {0: Dim("rows", max=64)}


@case
def fake_quantization_of_ties_and_outliers():
    """PyTorch cannot export the form that takes numbers with dynamic sizes."""

    def forward(x, scale, zero, is_on):
        one = scale[:1], zero[:1]
        return [
            torch.fake_quantize_per_tensor_affine(x, 0.5, 3, 0, 255),
            torch.fake_quantize_per_tensor_affine(x.half(), 0.1, -1, -8, 7),
            torch.fake_quantize_per_tensor_affine(x, 0.001, 5, -32768, 32767),
            torch.fake_quantize_per_tensor_affine(x, *one, 0, 15),
            torch.fake_quantize_per_channel_affine(x, scale, zero, 1, -127, 127),
            torch.fake_quantize_per_channel_affine(x, scale, zero + 0.25, 1, 0, 15),
            aten.fake_quantize_per_tensor_affine_cachemask(x, 0.5, 3, 0, 6),
            aten.fake_quantize_per_channel_affine_cachemask(x, scale, zero, 1, 0, 15),
            aten._fake_quantize_per_tensor_affine_cachemask_tensor_qparams(x, *one, is_on, 0, 15),
            aten._fake_quantize_learnable_per_tensor_affine(x, one[0], one[1] + 1.5, 0, 15),
            aten._fake_quantize_learnable_per_channel_affine(x, scale, zero * 2.5, 1, 0, 15),
        ]

    ties = torch.arange(-30, 30).reshape(-1, 3) / 4
    special = torch.tensor([[torch.nan, -torch.inf, 1e9], [0, -1e9, 300]])
    levels = torch.tensor([0.5, 0.3, 1]), torch.tensor([3, 0, 9], dtype=torch.int32)
    calls = [
        (x, *levels, torch.tensor([is_on]))
        for x, is_on in ((ties, 1), (special.repeat(10, 1), 1), (torch.randn(20, 3) * 9, 0))
    ]
    return Case(Function(forward), calls)


@case
def fake_quantization_of_any_number_of_rows():
    model = Call(Fused(), lambda observer, x: observer(x))
    model(torch.randn(99))
    model.inner.disable_observer()
    return Case(model, row_calls(3, 4, 64, 1), ((ROWS,),))


@case
def fake_quantization_with_observers_on_and_off():
    signed = {"dtype": torch.qint8, "quant_min": -128, "quant_max": 127}
    observers = nn.ModuleList(
        [
            Fused(),
            Fused(qscheme=torch.per_tensor_symmetric, **signed),
            Fused(PerChannel, qscheme=torch.per_channel_symmetric, **signed),
            Fused(PerChannel, qscheme=torch.per_channel_symmetric, **signed | {"quant_min": -127}),
            Fused(PerChannel, quant_min=0, quant_max=15),
            Fused(averaging_constant=0.5),
            Fused(PerChannel, averaging_constant=0.25),
            Fused(),
        ]
    )
    for observer in observers:
        observer(torch.randn(4, 9) * torch.tensor([[1], [1e-4], [0], [5]]))
    for observer in observers[:5]:
        observer.disable_observer()
    observers[-1].disable_fake_quant()
    model = Call(observers, lambda m, x: [(each(x), each.scale * each.zero_point) for each in m])
    return Case(model, row_calls(9, 4, 4, 4))


@case
def products_of_int8_are_exact():
    """Sums of this depth are past the integers that float32 holds."""

    def forward(m, a, b):
        unsigned = (a.int() + 128).byte()
        return [torch._int_mm(x, y) for x in (a, unsigned) for y in (m.weight.t(), b)]

    def large(*shape):
        return torch.randint(100, 128, shape, dtype=torch.int8)

    holder = nn.Module()
    holder.weight = nn.Buffer(large(5, 2500))
    calls = [(a, large(2500, 3)) for a in (large(4, 2500), ~large(19, 2500))]
    return Case(Call(holder, forward), calls, ((ROWS, None),))


@case
def autocast_around_a_region_without_it():
    def forward(m, x):
        with torch.autocast("cpu", torch.bfloat16):
            narrow = m[0](x)
            with torch.autocast("cpu", enabled=False):
                wide = m[1](narrow.float())
            with torch.autocast("cpu", torch.float16):
                half = m[1](x)
            image = m[2](x[None, None])
            return (
                (narrow, wide, half, m[3](narrow), narrow + x, torch.cat([narrow, x]), image),
                F.scaled_dot_product_attention(x[None], narrow[None], wide[None]),
                (torch.einsum("ab,cb->ac", x, narrow), torch.addmm(x, narrow, m[0].weight)),
                (narrow.prod(1), torch.cdist(narrow, x, 1), F.pad(image, (1, 1, 1, 1), "reflect")),
            )

    layers = nn.ModuleList([nn.Linear(8, 8), nn.Linear(8, 8), nn.Conv2d(1, 2, 2), nn.LayerNorm(8)])
    return Case(
        Call(layers, forward), row_calls(8, 5, 9), (({0: Dim.DYNAMIC},),), decomposable=False
    )
