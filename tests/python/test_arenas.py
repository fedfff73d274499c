"""Operators whose plain definitions are large need memory only in proportion to their data."""

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional as F
from torch.utils._pytree import tree_leaves
from torchvision import ops

from cases.detection import boxes
from harness import Call, Case, Trial
from harness.modules import Function


def rows(*shapes):
    return lambda n: tuple(torch.randn(*shape[:-1], n, shape[-1]) for shape in shapes)


def bag(mode, **options):
    def call(n):
        ids = torch.randint(50, (n * 40,), dtype=torch.int32)
        offsets = torch.tensor([0, 7, 7, n, n * 40], dtype=torch.int32)
        return (ids, offsets, torch.randn(len(ids))) if mode == "sum" else (ids, offsets)

    return nn.EmbeddingBag(50, 64, mode=mode, **options), call


OPERATORS = {
    "cdist": lambda: (Function(lambda a, b: torch.cdist(a, b, 1)), rows((64,), (64,))),
    "batched_cdist": lambda: (Function(lambda a, b: torch.cdist(a, b, 3)), rows((3, 64), (3, 64))),
    "broadcast_cdist": lambda: (
        Function(lambda a, b: torch.cdist(a[:, None], b, torch.inf)),
        rows((64,), (64,)),
    ),
    "pdist": lambda: (Function(lambda x: F.pdist(x, 1.5)), rows((64,))),
    "bag_sum": lambda: bag("sum"),
    "bag_mean": lambda: bag("mean", padding_idx=3),
    "bag_max": lambda: bag("max", include_last_offset=True),
    "nms": lambda: (
        Function(lambda box, score: ops.nms(box, score, 0.5)),
        lambda n: (boxes(n * 9), torch.rand(n * 9)),
    ),
    "roi_align": lambda: (
        Function(lambda x, box: ops.roi_align(x[None], [box], 4, 1.0, 3)),
        lambda n: (torch.randn(8, n, 20), boxes(n)),
    ),
    "deform_conv2d": lambda: (
        Call(ops.DeformConv2d(32, 8, 3, padding=1), lambda m, x, offsets: m(x, offsets)),
        lambda n: (torch.randn(1, 32, n, 9), torch.randn(1, 18, n, 9)),
    ),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_the_arena_is_at_most_ten_times_the_data(name):
    torch.manual_seed(0)
    model, call = OPERATORS[name]()
    calls = [call(n) for n in (101, 67, 8)]
    sizes = torch.export.ShapesCollection()
    for first, second in zip(*calls[:2], strict=True):
        varying = [dim for dim in range(first.dim()) if first.shape[dim] != second.shape[dim]]
        sizes[first] = dict.fromkeys(varying, Dim.DYNAMIC)
    trial = Trial(Case(model, calls, sizes.dynamic_shapes(model, calls[0])))
    [method] = trial.check("default", "cpu").inspect()["methods"]
    assert method["arena_bytes"] <= 10 * sum(x.nbytes for x in tree_leaves(trial.expected[0]))
