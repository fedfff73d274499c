"""Runs a module or its exported graph in a way that is bounded, repeatable and reversible."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from rushlight._snapshot import Snapshot

#: The `while_loop`s of one call end after this many iterations in all. The example may never end.
MAX_ITERATIONS = 32
#: What calling an operator costs, in elements.
_OPERATOR_WORK = 10_000
_UNINITIALIZED = {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty"}


class CheckFailed(Exception):
    """An assertion in the graph failed, as it would in the compiled program."""


class Rehearsal(TorchDispatchMode):
    """Intercepts ATen calls, and alters those of a module and of its graph in the same way."""

    supports_higher_order_operators = True

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        #: How many elements its calls have read or written, roughly.
        self.work = 0
        #: How many tensors the latest call cloned.
        self.copies = 0
        self._snapshot = snapshot
        self._iterations = 0

    def call(self, function: Callable[[], Any]) -> Any:
        self.copies = self._iterations = 0
        with _as_traced(), torch.no_grad(), self:
            return function()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if isinstance(op, torch._ops.HigherOrderOperator):
            args = [functools.partial(self._enter, x) if callable(x) else x for x in args]
            if op.__name__ == "while_loop":
                args[0] = functools.partial(self._goes_on, args[0])
            return op(*args, **kwargs)

        for position, parameter in enumerate(op._schema.arguments):
            if parameter.alias_info and parameter.alias_info.is_write:
                written = args[position] if position < len(args) else kwargs.get(parameter.name)
                pytree.tree_map_only(torch.Tensor, self._snapshot.before_write, written)
        name = op.overloadpacket.__name__
        try:
            result = op(*args, **kwargs)
        except Exception as error:
            if isinstance(error, NotImplementedError) and op.namespace != "aten":
                return _stand_in(op, args, kwargs)
            if name.startswith(("_assert_scalar", "_assert_async", "sym_constrain_range")):
                raise CheckFailed from error
            raise
        self.copies += name == "clone"
        tensors = [x for x in (*args, result) if isinstance(x, torch.Tensor)]
        self.work += _OPERATOR_WORK + sum(x.numel() for x in tensors)
        return result.zero_() if name in _UNINITIALIZED else result

    def _enter(self, body: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with self:
            return body(*args, **kwargs)

    def _goes_on(self, condition: Callable[..., Any], *args: Any) -> Any:
        self._iterations += 1
        return self._iterations <= MAX_ITERATIONS and condition(*args)


@contextlib.contextmanager
def _as_traced() -> Iterator[None]:
    """Tracing takes neither `torch.compile` nor attention's fast path, which zeroes padding."""
    was_fast = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with torch.compiler.set_stance("force_eager"), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_fast)


def _stand_in(op: Any, args: Any, kwargs: Any) -> Any:
    """For a custom op with no kernel here: results of its types that follow from its arguments."""
    phase = 0.0
    for leaf in pytree.tree_leaves((args, kwargs)):
        if isinstance(leaf, torch.Tensor | int | float):
            phase += float(torch.as_tensor(leaf).double().nan_to_num(0, 0, 0).mean().nan_to_num())

    def filled(like: torch.Tensor) -> torch.Tensor:
        wave = (torch.arange(like.numel()) + phase).sin().view(like.shape)
        return torch.empty_like(like, device="cpu").copy_(wave)

    args, kwargs = pytree.tree_map_only(torch.Tensor, lambda x: x.to("meta"), (args, kwargs))
    return pytree.tree_map_only(torch.Tensor, filled, op(*args, **kwargs))
