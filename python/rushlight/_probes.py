"""Inputs on which to compare a module with its export: its example, with other values and sizes."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind

#: A call's arguments, flattened.
Leaves = list[Any]
#: Values for some of the symbols of the dynamic sizes. The others keep the example's.
Sizes = dict[Any, int]

#: The tracer takes every dynamic size to be at least this, and records no guard that says so.
TRACED_MINIMUM = 2
#: How many arbitrary combinations of sizes are tried at 1. Four sizes have ten.
MAX_COMBINATIONS = 16


def noisy(leaves: Leaves) -> Leaves:
    """An example is often all zeros or all ones, on which different functions agree."""
    generator = torch.Generator().manual_seed(0)

    def vary(x: Tensor) -> Tensor:
        if not (x.is_floating_point() or x.is_complex()):
            return x if x.any() else torch.ones_like(x)
        return _laid_out_like(x, x + torch.randn(x.shape, generator=generator).to(x))

    return _map_tensors(vary, leaves)


def shrunk(leaves: Leaves) -> Leaves:
    """For a module that cannot take noise. Floats keep their sign, and stay within 0 to 1."""
    generator = torch.Generator().manual_seed(1)

    def vary(x: Tensor) -> Tensor:
        if not x.is_floating_point():
            return x
        factors = torch.rand(x.shape, generator=generator).to(x) / 2 + 0.25
        return _laid_out_like(x, torch.where(x == 0, 1, x) * factors)

    return _map_tensors(vary, leaves)


def scaled(leaves: Leaves, factor: float) -> Leaves:
    """A clamp or a relu shows only on values far from the example's, or of the other sign."""

    def vary(x: Tensor) -> Tensor:
        if not x.is_floating_point():
            return x
        limit = torch.finfo(x.dtype).max / 2
        return _laid_out_like(x, (x.double() * factor).clamp(-limit, limit))

    return _map_tensors(vary, leaves)


def nudged(leaves: Leaves, error: float) -> Leaves:
    """Perturbs each float by about this relative amount, to imitate different rounding."""
    generator = torch.Generator().manual_seed(2)

    def vary(x: Tensor) -> Tensor:
        if not x.is_floating_point():
            return x
        factors = 1 + error * torch.randn(x.shape, generator=generator).sign().double()
        return _laid_out_like(x, x.double() * factors.to(x.device))

    return _map_tensors(vary, leaves)


def with_other_integers(leaves: Leaves) -> Leaves:
    """Within their own range or below it, since they may be indices."""

    def vary(x: Tensor) -> Tensor:
        if x.is_floating_point() or x.is_complex():
            return x
        rolled = x.roll(1) if x.dim() else x
        return _laid_out_like(x, (x.long() - 1).abs() if rolled.equal(x) else rolled)

    return _map_tensors(vary, leaves)


def with_zero_integers(leaves: Leaves) -> Leaves:
    """Zero is the only index into a size of 1."""
    return _map_tensors(lambda x: x if x.is_floating_point() else torch.zeros_like(x), leaves)


def in_other_layout(x: Tensor) -> Tensor:
    """A non-contiguous copy, with its dimensions in the opposite order in memory."""
    order = (*reversed(x.dim_order()), x.dim())
    memory = torch.empty_permuted((*x.shape, 2), order, dtype=x.dtype, device=x.device)
    return memory[..., 0].copy_(x)


def _map_tensors(function: Any, leaves: Leaves) -> Leaves:
    return [function(x) if isinstance(x, Tensor) else x for x in leaves]


def _laid_out_like(example: Tensor, values: Tensor) -> Tensor:
    """The graph may `view` what only the example's order in memory lets it."""
    order = example.dim_order()
    memory = torch.empty_permuted(values.shape, order, dtype=example.dtype, device=example.device)
    return memory.copy_(values)


class _Size(NamedTuple):
    leaf: int
    #: None for an input that is an integer.
    dim: int | None
    expression: Any


class DynamicSizes:
    """The sizes of a program's inputs that may vary."""

    def __init__(self, program: ExportedProgram) -> None:
        values = {node.name: node.meta.get("val") for node in program.graph.nodes}
        specs = program.graph_signature.input_specs
        #: The graph's name for each leaf.
        self.names = [spec.arg.name for spec in specs if spec.kind == InputKind.USER_INPUT]
        self._ranges = program.range_constraints
        self._sizes: list[_Size] = []
        self._example: Sizes = {}
        self._guards: list[Any] = []
        for leaf, value in enumerate(map(values.get, self.names)):
            sizes: Any = enumerate(value.shape) if isinstance(value, Tensor) else [(None, value)]
            for dim, size in sizes:
                if isinstance(size, torch.SymInt) and size.node.expr.free_symbols:
                    self._sizes.append(_Size(leaf, dim, size.node.expr))
                    tracer: Any = size.node.shape_env
        if self._sizes:
            symbols = [x for size in self._sizes for x in size.expression.free_symbols]
            self._example = {x: tracer.create_symintnode(x, hint=None).node.hint for x in symbols}
            self._guards = [tracer.replace(guard.expr) for guard in tracer.guards]

    def small(self) -> Iterator[Sizes]:
        """Where a branch may have been lost: each small size alone, and then together."""
        choices = {x: values for x in self._example if (values := self._small_values(x))}
        alone = [{symbol: value} for symbol, values in choices.items() for value in values]
        ones = {symbol: values[0] for symbol, values in choices.items()}
        # Sizes that are equal in the example, such as the batch of each input, usually stay so.
        alike = [
            {x: values[end] for x, values in choices.items() if self._example[x] == size}
            for size in sorted({self._example[symbol] for symbol in choices})
            for end in (0, -1)
        ]
        subsets = (
            dict(items)
            for count in range(2, len(ones))
            for items in itertools.combinations(ones.items(), count)
        )
        wanted = [*alone, *alike, *itertools.islice(subsets, MAX_COMBINATIONS), ones]
        for sizes in {frozenset(each.items()): each for each in wanted if each}.values():
            if all(self._value(size, sizes) >= 0 for size in self._sizes):
                yield sizes

    def other(self) -> Sizes | None:
        """Sizes near the example's for which the trace holds, if there are any."""
        for step in (-1, 1, 2, 4, 8):
            for symbols in [list(self._example), *([symbol] for symbol in self._example)]:
                sizes = {symbol: self._example[symbol] + step for symbol in symbols}
                if sizes and self._is_traced(sizes):
                    return sizes
        return None

    def resized(self, leaves: Leaves, sizes: Sizes) -> Leaves:
        result = list(leaves)
        for size in self._sizes:
            old, count = result[size.leaf], self._value(size, sizes)
            if size.dim is None:
                result[size.leaf] = count
            elif count != old.shape[size.dim]:
                kept = torch.arange(count, device=old.device) % old.shape[size.dim]
                new = old.index_select(size.dim, kept)
                result[size.leaf] = _laid_out_like(leaves[size.leaf], new)
        return result

    def in_inputs(self, sizes: Sizes) -> list[dict[str, Any]]:
        """The same condition, on the smallest of the inputs' sizes that each symbol decides."""
        conditions = []
        for symbol in sizes:
            size = min(self._decided_by(symbol), key=lambda size: self._value(size, sizes))
            name = self.names[size.leaf]
            conditions.append({"input": name, "dim": size.dim, "is": self._value(size, sizes)})
        return conditions

    def _decided_by(self, symbol: Any) -> list[_Size]:
        return [size for size in self._sizes if size.expression.free_symbols == {symbol}]

    def _value(self, size: _Size, sizes: Sizes) -> int:
        return int(size.expression.subs(self._example | sizes))

    def _small_values(self, symbol: Any) -> list[int]:
        """Those that make it, or a size derived from it, 1 or 0."""
        sizes = self._decided_by(symbol)
        values = {0, 1} if sizes else set()
        for size in sizes:
            offset = self._value(size, {symbol: 0})
            if scale := self._value(size, {symbol: 1}) - offset:
                values |= {(n - offset) // scale for n in (0, 1) if (n - offset) % scale == 0}
        lowest = self._ranges[symbol].lower if symbol in self._ranges else 0
        if lowest == TRACED_MINIMUM:  # The compiler reads that as 1, or as a derived size says.
            lowest = 1 if all(size.expression == symbol for size in sizes) else 0
        values -= {self._example[symbol]}
        return sorted((value for value in values if value >= lowest), reverse=True)

    def _is_traced(self, sizes: Sizes) -> bool:
        values = self._example | sizes
        ranges = [(x.subs(values), bounds) for x, bounds in self._ranges.items()]
        return (
            all(self._value(size, sizes) >= TRACED_MINIMUM for size in self._sizes)
            and min(values.values()) >= TRACED_MINIMUM
            and all(bounds.lower <= n <= bounds.upper for n, bounds in ranges if n.is_number)
            and all(guard.subs(values) == True for guard in self._guards)  # noqa: E712
        )
