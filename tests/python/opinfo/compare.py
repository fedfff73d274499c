"""Whether the results for a sample are right."""

import re
from typing import Any

import numpy as np
import torch
from torch import Tensor

from opinfo.samples import Sample

# For these, only dtypes and shapes are compared. test_random_ops.py tests the distributions.
UNINITIALISED = {
    "empty",
    "empty_like",
    "empty_permuted",
    "empty_strided",
    "new_empty",
    "new_empty_strided",
}
#: A sample counts as random only if eager does draw for it: dropout with p=0 does not.
RANDOM = re.compile(
    r"rand.*|.*dropout.*|bernoulli|cauchy|exponential|geometric|(log_)?normal|multinomial|uniform"
    r"|nn.functional.(rrelu|fractional_max_pool.d|scaled_dot_product_attention|multi_head_attention_forward)"
)
#: Ops that give positions of elements in their input, with their parameters. Unless a sort is
#: asked to be stable, which of several equal elements they name is unspecified.
SELECTING = {
    "argsort": ("dim", "descending"),
    "sort": ("dim", "descending"),
    "topk": ("k", "dim", "largest", "sorted"),
    "kthvalue": ("k", "dim"),
    "median": ("dim",),
    "nanmedian": ("dim",),
    "mode": ("dim",),
}

#: (relative, absolute), as in torch.testing.assert_close.
TOLERANCES = {
    torch.float64: (1e-7, 1e-7),
    torch.float32: (1.3e-6, 1e-5),
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
}


def difference(sample: Sample, found: list[Any]) -> str | None:
    """What is wrong with `found`, if anything."""
    expected = sample.expected
    # A model that is given no torch tensors returns numpy's.
    found = [torch.from_numpy(x) if isinstance(x, np.ndarray) else x for x in found]
    if (kinds := _kinds(found)) != (wanted := _kinds(expected)):
        return f"expected {wanted}, found {kinds}"
    if sample.op.name in UNINITIALISED or (
        RANDOM.fullmatch(sample.op.name) and sample.depends_on_seed
    ):
        return None
    gives_positions = len(found) == 2 or sample.op.name == "argsort"
    if sample.op.name in SELECTING and gives_positions and not sample.source.kwargs.get("stable"):
        return _selection_difference(sample, found)
    if sample.op.name in ("resize_", "resize_as_"):
        # The elements that they add are uninitialised.
        kept = sample.source.input.numel()
        found, expected = ([x.flatten()[:kept] for x in results] for results in (found, expected))
    for position, (a, b) in enumerate(zip(found, expected, strict=True)):
        if isinstance(b, Tensor) and (fault := _value_difference(sample, position, a, b)):
            return f"result {position}: {fault}"
    return None


def _kinds(results: list[Any]) -> list[str]:
    return [f"{x.dtype}{list(x.shape)}" if isinstance(x, Tensor) else repr(x) for x in results]


def _selection_difference(sample: Sample, found: list[Tensor]) -> str | None:
    """The positions must be distinct, and hold the values that eager's positions do."""
    x = torch.atleast_1d(sample.source.input)
    given = dict(zip(SELECTING[sample.op.name], sample.source.args, strict=False))
    given |= sample.source.kwargs
    dim = given.get("dim", -1)

    def in_lines(result: Tensor) -> Tensor:
        return result if result.dim() == x.dim() else result.unsqueeze(dim)

    positions = in_lines(found[-1])
    if (positions.sort(dim).values.diff(dim=dim) == 0).any():
        return "a position is given twice"
    values, wanted = x.gather(dim, positions), x.gather(dim, in_lines(sample.expected[-1]))
    if len(found) == 2 and _mismatches(in_lines(found[0]), values).any():
        return "the positions do not hold the values"
    if not given.get("sorted", True):
        values, wanted = values.sort(dim).values, wanted.sort(dim).values
    return _describe(_mismatches(values, wanted), values, wanted)


def _mismatches(a: Tensor, b: Tensor, relative: float = 0, absolute: float = 0) -> Tensor:
    if not b.is_floating_point():
        return a != b
    return ~torch.isclose(a.double(), b.double(), relative, absolute, equal_nan=True)


def _value_difference(sample: Sample, position: int, found: Tensor, wanted: Tensor) -> str | None:
    relative, absolute = TOLERANCES.get(wanted.dtype, (0, 0))
    wrong = _mismatches(found, wanted, relative, absolute)
    if wrong.any() and wanted.is_floating_point():
        wrong &= ~_is_within_rounding(sample, position, found)
    return _describe(wrong, found, wanted)


def _is_within_rounding(sample: Sample, position: int, found: Tensor) -> Tensor:
    """Where terms cancel, eager's own digits depend on the order of its sums.

    An element is then held to eager in float64, give or take four times the larger of two errors
    that no float32 kernel avoids: eager's own, and that from rounding the inputs.
    """
    nowhere = torch.zeros_like(found, dtype=torch.bool)
    results = [run and run[position] for run in (sample.precise, *sample.nudged, sample.expected)]
    if any(x is None or x.shape != found.shape for x in results):
        return nowhere
    precise, *others = (x.double() for x in results)
    noise = torch.stack([(x - precise).abs() for x in others]).amax(0).nan_to_num(0, 0, 0)
    # With more than half of the digits gone, the runs may not be of the same function at all.
    noise[noise > precise.nan_to_num(0, 0, 0).abs().max() * 2.0**-12] = 0
    relative, absolute = TOLERANCES[found.dtype]
    return (found - precise).abs() <= 4 * noise + absolute + relative * precise.abs()


def _describe(wrong: Tensor, found: Tensor, wanted: Tensor) -> str | None:
    if not wrong.any():
        return None
    first = tuple(wrong.nonzero()[0].tolist())
    return (
        f"{int(wrong.sum())} of {wrong.numel()} elements differ; at {list(first)} "
        f"expected {wanted[first].item()!r}, found {found[first].item()!r}"
    )
