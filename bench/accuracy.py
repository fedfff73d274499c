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


def signal_to_noise(actual: np.ndarray, expected: np.ndarray) -> float:
    """In decibels."""
    relative_error(actual, expected)
    exact = expected.astype(np.float64)
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(np.square(exact).sum() / np.square(actual - exact).sum()))


def check_quantized_output(actual: np.ndarray, expected: np.ndarray, other: np.ndarray) -> float:
    """Returns the error, having checked that it is nearer to `expected` than to `other`.

    Random weights magnify rounding far more than trained ones do, so this only shows that the model
    ran. bench.quantization measures accuracy.
    """
    if not np.linalg.norm(actual - expected) < np.linalg.norm(actual - other):
        raise AssertionError("the result is no nearer to eager's than to that for another input")
    return relative_error(actual, expected)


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
