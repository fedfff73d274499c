"""What it means for a result to match eager's."""

from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

#: Allowed error, as a share of an element's size plus the typical size in its tensor. The half
#: types get four units in the last place, as eager rounds after every op and a fused loop once.
TOLERANCES = {
    torch.float64: 1e-10,
    torch.float32: 1e-4,
    torch.float16: 2.0**-8,
    torch.bfloat16: 2.0**-5,
}


def assert_matches(actual: Any, expected: Any, what: str, magnitude: float = 0.0) -> None:
    """Structure, types, dtypes, shapes and integers must be equal, and floats close.

    `what` names the value in a failure. For `magnitude`, see Case.
    """
    difference = _difference(actual, expected, magnitude)
    if difference is not None:
        raise AssertionError(what + difference)


def matches(actual: Any, expected: Any, magnitude: float = 0.0) -> bool:
    return _difference(actual, expected, magnitude) is None


def _difference(actual: Any, expected: Any, magnitude: float) -> str | None:
    actual_leaves, actual_structure = pytree.tree_flatten(actual)
    expected_leaves, expected_structure = pytree.tree_flatten_with_path(expected)
    if actual_structure != expected_structure:
        return f": expected the structure {expected_structure}, found {actual_structure}"
    for found, (path, wanted) in zip(actual_leaves, expected_leaves, strict=True):
        difference = _leaf_difference(found, wanted, magnitude)
        if difference is not None:
            return f"{pytree.keystr(path)}: {difference}"
    return None


def _leaf_difference(actual: Any, expected: Any, magnitude: float) -> str | None:
    if isinstance(actual, Tensor) and isinstance(expected, Tensor):
        return _tensor_difference(actual.detach(), expected.detach(), magnitude)
    if type(actual) is float and type(expected) is float:
        # It may have been read from a float32 tensor, so it is held to that type's tolerance.
        return _tensor_difference(torch.tensor(actual), torch.tensor(expected), magnitude)
    if type(actual) is not type(expected) or actual != expected:
        return f"expected {expected!r}, found {actual!r}"
    return None


def _tensor_difference(actual: Tensor, expected: Tensor, magnitude: float) -> str | None:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return (
            f"expected {expected.dtype} {list(expected.shape)}, "
            f"found {actual.dtype} {list(actual.shape)}"
        )
    if expected.is_floating_point():
        tolerance = TOLERANCES[expected.dtype]
        floor = tolerance * max(_typical_size(expected), magnitude)
        wrong = ~torch.isclose(actual.double(), expected.double(), tolerance, floor, equal_nan=True)
    else:
        wrong = actual != expected
    if not wrong.any():
        return None
    first = tuple(wrong.nonzero()[0].tolist())
    return (
        f"{int(wrong.sum())} of {wrong.numel()} elements differ; at {list(first)} "
        f"expected {expected[first].item()!r}, found {actual[first].item()!r}"
    )


def _typical_size(values: Tensor) -> float:
    """The median rather than the largest, so that one huge element cannot excuse the rest."""
    sizes = values[values.isfinite() & (values != 0)].abs().double()
    return sizes.median().item() if sizes.numel() else 0.0
