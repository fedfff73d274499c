"""The check that the benchmark and the full-size model tests both apply."""

import numpy as np

#: The largest error allowed, as a share of the largest output.
TOLERANCE = 1e-4


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    """NaN if `actual` holds one, so compare with `<=`."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        raise AssertionError(
            f"expected {expected.dtype} {expected.shape}, found {actual.dtype} {actual.shape}"
        )
    return float(np.abs(actual - expected).max() / np.abs(expected).max())


def check_output(actual: np.ndarray, expected: np.ndarray, other: np.ndarray) -> float:
    """Returns the error against `expected`, having checked that it is within the tolerance.

    `other` is eager's output for another input. It must fail, or the check would prove nothing.
    """
    if not relative_error(other, expected) > 10 * TOLERANCE:
        raise AssertionError("the model gives nearly the same output for another input")
    error = relative_error(actual, expected)
    if not error <= TOLERANCE:
        raise AssertionError(f"off by {error:.2e} of the largest output; {TOLERANCE} is allowed")
    return error
