"""PyTorch's OpInfo samples, each with the result that eager gives."""

import copy
import functools
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

DTYPES = (torch.float32, torch.int64, torch.bool)


@functools.cache
def all_ops() -> dict[str, Any]:
    """The OpInfos by name. Importing them takes seconds, so it waits until they are needed."""
    from torch.testing._internal.common_methods_invocations import op_db

    return {op.full_name: op for op in op_db}


class _NoteRandomOps(TorchDispatchMode):
    """Notes whether any kernel advances the random generator."""

    has_drawn = False

    def __torch_dispatch__(self, op, _types, args=(), kwargs=None):
        before = torch.get_rng_state()
        result = op(*args, **(kwargs or {}))
        self.has_drawn |= not before.equal(torch.get_rng_state())
        return result


class Sample:
    """One call of an op, as a function of the tensors among its arguments."""

    def __init__(self, op: Any, dtype: torch.dtype, index: int, source: Any) -> None:
        self.op, self.dtype, self.index, self.source = op, dtype, index, source
        arguments = source.input, source.args, source.kwargs
        self._leaves, self._structure = pytree.tree_flatten(
            arguments, is_leaf=lambda x: isinstance(x, torch.Size)
        )
        self._tensors = [leaf for leaf in self._leaves if isinstance(leaf, Tensor)]

    def tensors(self) -> list[Tensor]:
        """Fresh copies with the same strides, since some ops write to their arguments."""
        tensors = map(Tensor.detach, self._tensors)
        return [copy.deepcopy(x) if x.layout == torch.strided else x.clone() for x in tensors]

    def __call__(self, tensors: Sequence[Tensor]) -> list[Any]:
        """The op's results in a flat list. A model returns complex tensors as pairs of reals."""
        given = iter(tensors)
        leaves = [next(given) if isinstance(leaf, Tensor) else leaf for leaf in self._leaves]
        first, args, kwargs = pytree.tree_unflatten(leaves, self._structure)
        results = pytree.tree_leaves(self.op(first, *args, **kwargs))
        return [
            torch.view_as_real(x.resolve_conj()) if isinstance(x, Tensor) and x.is_complex() else x
            for x in results
        ]

    @functools.cached_property
    def expected(self) -> list[Any] | None:
        """None if eager itself fails."""
        return self._run_eagerly(self.tensors())

    @functools.cached_property
    def precise(self) -> list[Any] | None:
        """Eager's results with the inputs in float64."""
        return self._run_in_float64(lambda x: x)

    @functools.cached_property
    def nudged(self) -> list[list[Any] | None]:
        """The same, several times, with each input moved by one float32 rounding at random."""
        generator = torch.Generator().manual_seed(0)

        def nudge(x: Tensor) -> Tensor:
            signs = torch.randint(2, x.shape, generator=generator) * 2 - 1
            return x + x.nan_to_num(0, 0, 0) * signs * 2.0**-24

        return [self._run_in_float64(nudge) for _ in range(8)]

    @functools.cached_property
    def depends_on_seed(self) -> bool:
        """Whether eager draws random numbers, as dropout does for some arguments only."""
        with _NoteRandomOps() as mode:
            self._run_eagerly(self.tensors())
        return mode.has_drawn

    def __str__(self) -> str:
        """Everything that decides the exported graph."""

        def describe(leaf: Any) -> str:
            if not isinstance(leaf, Tensor):
                return re.sub(r" at 0x\w+", "", repr(leaf))
            strides = (leaf.stride(), leaf.storage_offset()) if leaf.layout == torch.strided else ""
            return f"{leaf.dtype}{list(leaf.shape)}{strides}"

        arguments = pytree.tree_unflatten(map(describe, self._leaves), self._structure)
        return f"{self.op.full_name} #{self.index} {arguments}".replace("'", "")

    def _run_in_float64(self, change: Callable[[Tensor], Tensor]) -> list[Any] | None:
        # An op that gives floats for integers converts them first.
        converted = torch.float32, self.dtype
        tensors = [change(x.double()) if x.dtype in converted else x for x in self.tensors()]
        return self._run_eagerly(tensors)

    def _run_eagerly(self, tensors: Sequence[Tensor]) -> list[Any] | None:
        try:
            with torch.no_grad(), warnings.catch_warnings(action="ignore"):
                return self(tensors)
        except Exception:
            return None


def samples_of(name: str, dtype: torch.dtype) -> list[Sample]:
    """The op's samples, which are the same on every run."""
    op = all_ops()[name]
    if dtype not in op.supported_dtypes("cpu"):
        return []
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):
        torch.manual_seed(0)
        sources = list(op.sample_inputs("cpu", dtype, set_seed=True))
    return [Sample(op, dtype, index, source) for index, source in enumerate(sources)]
