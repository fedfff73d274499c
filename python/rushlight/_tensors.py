"""Between NumPy arrays or torch tensors and the native module's views of them.

torch is never imported here: whoever passes a tensor has imported it already.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight._errors import Error, describe

Array = NDArray[Any]


class Input:
    """What a method expects of one input, apart from its shape, which the runtime checks."""

    def __init__(self, name: str, dtype: str, is_mutated: bool) -> None:
        self.name = name
        self.dtype = dtype
        self.is_mutated = is_mutated
        # An aligned array of this dtype needs no closer look.
        self._ready_dtype = None if is_mutated or dtype == "bfloat16" else np.dtype(dtype)

    def view(self, value: Any) -> Any:
        """`value` as _native.Model.run takes it, sharing its memory wherever that is possible."""
        if type(value) is np.ndarray and value.dtype is self._ready_dtype and value.flags.aligned:
            return value
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(value, torch.Tensor):
            return self._view_tensor(torch, value)
        if isinstance(value, np.ndarray | np.generic):
            return self._view_array(value)
        raise self._error("a NumPy array or a torch tensor", describe(value))

    def _view_array(self, value: Array | np.generic) -> Array:
        array = np.asarray(value)
        rounds = self.dtype == "bfloat16" and array.dtype.name == "float32"
        if array.dtype.name != self.dtype and not rounds:
            raise self._error(self.dtype, array.dtype.name)

        obstacle = None
        if rounds:
            obstacle = "is float32 and not bfloat16"
            array = round_to_bfloat16(array)
        elif not array.dtype.isnative:
            obstacle = "is in a foreign byte order"
            array = array.astype(array.dtype.newbyteorder("="))
        elif any(stride % array.itemsize for stride in array.strides):
            obstacle = "has strides that are not whole elements"
            array = array.copy()
        elif isinstance(value, np.generic) or not array.flags.writeable:
            obstacle = "is read-only"
        if self.is_mutated:
            self._check_writable(obstacle, array.shape, array.strides)
        return array.view(np.int16) if self.dtype == "bfloat16" else array

    def _view_tensor(self, torch: Any, tensor: Any) -> tuple[Any, ...]:
        if tensor.dtype is not getattr(torch, self.dtype):
            raise self._error(self.dtype, str(tensor.dtype).removeprefix("torch."))
        if not tensor.is_cpu:
            raise self._error("a tensor on the CPU", f"one on {tensor.device}")
        if tensor.layout is not torch.strided or tensor.is_nested:
            raise self._error("a dense tensor", "a sparse, nested or opaque one")

        # Such a view, like the imaginary part of a conjugate, stores values with the wrong sign.
        is_negated = tensor.is_neg()
        if is_negated:
            tensor = tensor.resolve_neg()
        try:
            address = tensor.data_ptr()
        except RuntimeError:
            address = 0
        if not address and tensor.numel():
            raise self._error("a tensor that holds data", f"a {type(tensor).__name__} with none")
        if self.is_mutated:
            obstacle = "is a negated view" if is_negated else None
            self._check_writable(obstacle, tensor.shape, tensor.stride())
        return address, tensor.shape, tensor.stride(), tensor

    def _check_writable(
        self, obstacle: str | None, sizes: tuple[int, ...], strides: tuple[int, ...]
    ) -> None:
        repeats = any(n > 1 and stride == 0 for n, stride in zip(sizes, strides, strict=True))
        if repeats and 0 not in sizes:
            obstacle = obstacle or "is broadcast, so its elements share memory"
        if obstacle:
            raise Error(f"input '{self.name}': the model writes to it, but it {obstacle}")

    def _error(self, expected: str, found: str) -> Error:
        return Error(f"input '{self.name}': expected {expected}, found {found}")


def any_is_torch(views: list[Any]) -> bool:
    """Whether any of these results of `Input.view` stands for a torch tensor."""
    return tuple in map(type, views)


def note_mutation(value: Any) -> None:
    """Lets autograd notice that a tensor which it may have saved has changed."""
    if not isinstance(value, np.ndarray):
        sys.modules["torch"].autograd.graph.increment_version(value)


def from_output(output: Array, dtype: str, as_torch: bool) -> Any:
    """A result of _native.Model.run. NumPy has no bfloat16, so it gets those values in float32."""
    if as_torch:
        torch = sys.modules["torch"]
        tensor = torch.from_numpy(output)
        return tensor.view(torch.bfloat16) if dtype == "bfloat16" else tensor
    if dtype != "bfloat16":
        return output
    widened = output.astype(np.int32)
    widened <<= 16
    return widened.view(np.float32)


def round_to_bfloat16(array: Array) -> Array:
    """The bits of the nearest bfloat16, with ties to even."""
    bits = array.astype(np.float32).view(np.uint32).astype(np.int64)
    rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return np.where(np.isnan(array), 0x7FC0, rounded).astype(np.uint16)
