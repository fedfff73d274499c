"""Each limit in a target's table, from both sides. Vela must take what Arm's tables allow."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import rushlight
from bench import recipes
from harness.modules import Function
from harness.npu import for_npu, partitions_of, steps_of

POOLS = {"max pool": F.max_pool2d, "average pool": F.avg_pool2d}
BINARY = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "maximum": torch.maximum,
    "minimum": torch.minimum,
}


def pooled(op, shape, *arguments, **options):
    pool = Function(lambda x: POOLS[op](x, *arguments, **options))
    return nn.Sequential(nn.Conv2d(1, 2, 1), pool, nn.Conv2d(2, 1, 1)), (1, 1, *shape)


def windowed(op, window, stride):
    shape = (1, window + stride)
    if op == "conv":
        return nn.Conv2d(1, 2, (1, window), (1, stride)), (1, 1, *shape)
    return pooled(op, shape, (1, window), (1, stride))


def softmax(*shape):
    """Its rows have peaks, as a flat one would stay in floats."""
    return Function(lambda x: (x * 20).softmax(-1)), shape


#: For each quantity: given an operator and an amount, a module and its inputs' shapes. Where that
#: amount cannot be had, `over` says on which side of the limit to stay.
CASES = {
    "rank": lambda op, n, over: (nn.Sigmoid(), (1,) + (2,) * (n - 1)),
    "window size": lambda op, n, over: windowed(op, n, 1),
    "stride": lambda op, n, over: windowed(op, 2, n),
    "dilation": lambda op, n, over: (nn.Conv2d(1, 2, (1, 2), dilation=(1, n)), (1, 1, 1, n + 2)),
    "stride when depthwise or dilated": lambda op, n, over: (
        nn.Conv2d(4, 4, 3, n, groups=4),
        (1, 4, 12, 12),
    ),
    "stride when padded": lambda op, n, over: (
        (nn.Conv2d(3, 8, 7, n, 3), (1, 3, 17, 17))
        if op == "conv"
        else pooled(op, (17, 17), 5, n, 2)
    ),
    "depthwise multiplier": lambda op, n, over: (nn.Conv2d(4, 4 * n, 3, groups=4), (1, 4, 5, 5)),
    "filter size": lambda op, n, over: (
        (nn.Conv2d(n, 2, 1), (1, n, 1, 2)) if op == "conv" else (nn.Linear(n, 2), (1, n))
    ),
    "filter size with channels rounded up to 8": lambda op, n, over: (
        nn.Conv2d(n - 7, 2, 1),
        (1, n - 7, 1, 2),
    ),
    "window height": lambda op, n, over: pooled(op, (n + 1, 2), (n, 1), 1),
    "window area": lambda op, n, over: pooled(op, (257, 258), (256, 256 + over), 1),
    "window size with padding left out": lambda op, n, over: pooled(
        op, (2 + over, 12 + over), (1, n), (1, 2), (0, (n - 1) // 2), count_include_pad=False
    ),
    "number of broadcast operands": lambda op, n, over: (
        Function(BINARY[op]),
        (1, 3, 1, 4),
        (1, 3, 5, 1 if over else 4),
    ),
    "row length": lambda op, n, over: softmax(1, n),
    "number of rows": lambda op, n, over: softmax(n, 2),
    "number of elements": lambda op, n, over: softmax(512 + over, 1024),
    "batch size": lambda op, n, over: (Function(lambda x: x.mean((2, 3), True)), (n, 2, 3, 3)),
    "reduced size": lambda op, n, over: (Function(lambda x: x.mean(3, True)), (1, 2, 2, n)),
}


def compile_case(target, op, quantity, amount, over):
    options = {"target": target, "vendor_compiler": target.startswith("ethos")}
    if quantity != "number of weight scales":
        return for_npu(*CASES[quantity](op, amount, over), min_snr=0, **options)
    # Only a model that arrives quantized can have more than the one that is allowed.
    x = (torch.randn(2, 8),)
    exported = torch.export.export(nn.Sequential(nn.Linear(8, 2)), x)
    quantized = recipes.with_pt2e(exported, [x], is_per_channel=over)
    return rushlight.compile(quantized, backend="npu", **options)


@pytest.mark.filterwarnings("ignore:no part of the model runs on")
@pytest.mark.parametrize(
    ("target", "op", "quantity", "most"),
    [
        pytest.param(
            target, op, quantity, most, marks=() if target == "imxrt700" else pytest.mark.full
        )
        for target, operators, quantity, most in rushlight._native.npu_limits()
        for op in operators.split(",")
    ],
)
def test_both_sides_of_a_limit(target, op, quantity, most):
    torch.manual_seed(0)
    [partition] = partitions_of(compile_case(target, op, quantity, most, over=False))
    assert op in partition
    steps = steps_of(compile_case(target, op, quantity, most + 1, over=True))
    reasons = "\n".join(step.get("reason", "") for step in steps)
    assert f"the {quantity} of this {op}" in reasons
    assert f"{target} takes at most {most}" in reasons
