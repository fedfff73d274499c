"""Operators that become loops refuse what they could not do right, and the model stays usable."""

import pytest
import torch
from torchvision import ops

import rushlight
from harness import assert_matches
from harness.modules import Function


@pytest.mark.parametrize(
    ("region", "message"),
    [
        ([2.0, 0, 0, 3, 3], "index 2"),
        ([-1.0, 0, 0, 3, 3], "index -1"),
        ([0.0, 0, 0, 1e9, 3], "more than 65536 cells"),
        ([0.0, 0, 0, 3, torch.inf], "more than 65536 cells"),
    ],
)
def test_a_bad_region_fails_the_call(region, message):
    module = Function(lambda x, regions: ops.roi_align(x, regions, 2))
    x, good = torch.randn(2, 3, 5, 5), torch.tensor([[1.0, 0, 0, 3, 3]])
    model = rushlight.compile(torch.export.export(module, (x, good))).load()
    with pytest.raises(rushlight.Error, match=message):
        model(x, torch.tensor([region]))
    assert_matches(model(x, good), module(x, good), "the next call")


def test_a_write_to_a_result_of_vmap_is_refused():
    module = Function(lambda x: (torch.vmap(lambda row: row[:1])(x).add_(1), x * 2))
    with pytest.raises(rushlight.Error, match="result of vmap"):
        rushlight.compile(torch.export.export(module, (torch.randn(3, 2),)))
