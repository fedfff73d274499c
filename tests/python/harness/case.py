"""The shape of a test case, and how cases are declared and found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch


@dataclass(frozen=True)
class Case:
    """A model and the calls to make on it.

    `inputs[0]` is the export example. All of `inputs` run in order on one loaded model, so state
    carries over from call to call.
    """

    model: torch.nn.Module
    inputs: Sequence[tuple[Any, ...]]
    dynamic_shapes: Any = None
    #: Passed to torch.export.export.
    strict: bool = False
    #: False where PyTorch's own run_decompositions() fails.
    decomposable: bool = True
    #: The size of intermediate values, where an output may be the little that is left when they
    #: cancel. Rounding errors are judged against it.
    magnitude: float = 0.0


@dataclass(frozen=True)
class CaseBuilder:
    """Gives a fresh, equal case on every call."""

    name: str
    build: Callable[[], Case]

    def __call__(self) -> Case:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return self.build()


def case(build: Callable[[], Case]) -> CaseBuilder:
    """Declares a case, which takes the function's name."""
    return CaseBuilder(build.__name__, build)


def cases_in(*modules: ModuleType) -> list[CaseBuilder]:
    """The cases that `modules` declare, in order."""
    members = [member for module in modules for member in vars(module).values()]
    return [member for member in members if isinstance(member, CaseBuilder)]


class Call(torch.nn.Module):
    """A module whose forward is `function(inner, *args)`."""

    def __init__(self, inner: torch.nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.inner, self.function = inner, function

    def forward(self, *args: Any) -> Any:
        return self.function(self.inner, *args)


def row_calls(width: int, *counts: int) -> list[tuple[torch.Tensor]]:
    """One call for each count, whose only argument is a matrix of that many rows."""
    return [(torch.randn(count, width),) for count in counts]
