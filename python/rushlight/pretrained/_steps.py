"""Traces the methods with which a language model reads tokens."""

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.utils._sympy.value_ranges import ValueRanges

from rushlight.pretrained import _cache, _weights
from rushlight.pretrained._causal import CausalModel
from rushlight.pretrained._task import Method, explained

#: Not a likely size of anything else, with which the trace would then compare it.
_EXAMPLE_TOKENS = 19


@dataclass(frozen=True)
class Step:
    """A traced method, which holds neither the parameters nor the state."""

    program: ExportedProgram
    #: How many tokens it takes.
    lengths: range
    parameters: dict[str, Tensor]

    def __call__(self, states: dict[str, Tensor], tokens: Tensor, position: int) -> Tensor:
        """Runs the traced graph in PyTorch."""
        program = self.program
        tensors = {**program.state_dict, **program.constants, **self.parameters, **states}
        given = iter((tokens, torch.tensor(position)))
        inputs = [
            next(given) if spec.kind is InputKind.USER_INPUT else tensors[str(spec.target)]
            for spec in program.graph_signature.input_specs
        ]
        return _AtAnyPrecision(program.graph_module).run(*inputs)[-1]  # type: ignore[no-any-return]


class _AtAnyPrecision(fx.Interpreter):
    """Lets a cache that was traced in float16 be run in float32."""

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        is_dtype_check = target is torch.ops.aten._assert_tensor_metadata.default
        return None if is_dtype_check else super().call_function(target, args, kwargs)


class Tracer:
    def __init__(
        self, model: CausalModel, layout: _cache.CacheLayout, context: int, dtype: torch.dtype
    ) -> None:
        self.model, self.layout, self.context = model, layout.within(context), context
        self._states = self.layout.states(context, dtype)

    def states(self) -> dict[str, Tensor]:
        return dict(self._states.named_buffers())

    def _read(
        self, scores_all: bool, /, tokens: Tensor, position: Tensor, **parts: nn.Module
    ) -> Any:
        call = partial(self.model.read, tokens, scores_all=scores_all)
        return self.layout.read(parts, position, tokens.shape[1], self.context, call)

    def one_token(self) -> Step:
        return self._traced(1, None)

    def many_tokens(self, *, scores_all: bool = False) -> Step:
        """It takes as many lengths as the model's code allows one trace to."""
        most = self.layout.most_tokens(self.context)
        varying = torch.export.Dim.AUTO(min=1, max=most)
        return self._traced(min(_EXAMPLE_TOKENS, self.context // 2), {1: varying}, scores_all)

    def _traced(self, count: int, dims: Any, scores_all: bool = False) -> Step:
        stock = self.model.model
        inputs = _cache.step_example(count)
        shapes = torch.export.ShapesCollection()  # type: ignore[no-untyped-call]
        shapes[inputs["tokens"]] = dims
        # With the model's parts as the method's own, modules keep the names that users know.
        method = Method(
            partial(self._read, scores_all), **self._states, **dict(stock.named_children())
        )
        with (
            explained("torch.export failed"),
            self.model.made_to_trace(),
            _weights.blank_parameters(stock) as real,
        ):
            parameters = {
                name: real[id(blank)]
                for name, blank in method.named_parameters(remove_duplicate=False)
            }
            program = torch.export.export(method, (), inputs, dynamic_shapes=shapes)
        for name in (*parameters, *self.states()):
            program.state_dict[name] = (
                nn.Parameter(torch.empty(0), False) if name in parameters else torch.empty(0)
            )
        return Step(
            program, _lengths(program, count, self.layout.most_tokens(self.context)), parameters
        )


def _lengths(program: ExportedProgram, example: int, most: int) -> range:
    """The lengths around `example` for which all holds that the trace assumed.

    The program is then made to take only those.
    """
    [tokens] = program.graph.find_nodes(op="placeholder", target="tokens")
    size = tokens.meta["val"].shape[1]
    if isinstance(size, int) or not size.node.expr.is_Symbol:
        return range(example, example + 1)
    symbol = size.node.expr
    bounds = program.range_constraints[symbol]
    guards = [
        guard.expr for guard in size.node.shape_env.guards if guard.expr.free_symbols == {symbol}
    ]

    def last_allowed(lengths: range) -> int:
        allowed = itertools.takewhile(
            lambda n: all(guard.subs(symbol, n) for guard in guards), lengths
        )
        return [example, *allowed][-1]

    highest = min(most, bounds.upper)
    # A trace always takes a size to be at least 2. The self-check shows if that mattered.
    low = last_allowed(range(example, int(bounds.lower) - 1 if bounds.lower > 2 else 0, -1))
    high = last_allowed(range(example, min(highest, _cache.CHUNK) + 1))
    # The compiler checks the guards in any longer call.
    high = int(highest) if high == _cache.CHUNK else high
    program.range_constraints[symbol] = ValueRanges(low, high)
    return range(low, high + 1)
