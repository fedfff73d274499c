"""Makes state of whatever cache a stock model returns, by watching what a token does to it.

A tensor that gets longer grows, as keys and values do, or rolls if its layer has a window. One that
changes and keeps its shape is replaced, as a convolution's or a recurrence's is. A number that goes
up by one counts the tokens.
"""

import copy
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedConfig
from transformers.cache_utils import CacheLayerMixin

from rushlight._errors import Error

#: The name of the states that cannot be rewound to an earlier position.
CARRIED = "carried"
#: The generator reads a prompt in pieces of at most this many tokens.
CHUNK = 256


def _members(node: Any) -> dict[Any, Any] | None:
    if isinstance(node, dict):
        return node
    if isinstance(node, list | tuple):
        return dict(enumerate(node))
    is_opaque = isinstance(node, nn.Module | PreTrainedConfig | type)
    return (
        vars(node) if type(node).__module__.startswith("transformers") and not is_opaque else None
    )


def _walk(node: Any, path: str = "", owner: Any = None) -> Iterator[tuple[str, Any, Any]]:
    """Each leaf's path, the leaf, and the object that holds it."""
    if (members := _members(node)) is None:
        yield path, node, owner
        return
    for key, member in members.items():
        name = re.sub(r"\W", "_", f"{path}_{key}".lstrip("_"))
        yield from _walk(member, name, owner if isinstance(node, dict | list | tuple) else node)


def _mapped(node: Any, replace: Callable[[str, Any], Any], path: str = "") -> Any:
    """A copy with `replace(path, leaf)` for each leaf."""
    if (members := _members(node)) is None:
        return replace(path, node)
    copies = {
        key: _mapped(member, replace, re.sub(r"\W", "_", f"{path}_{key}".lstrip("_")))
        for key, member in members.items()
    }
    if isinstance(node, dict | list | tuple):
        return copies if isinstance(node, dict) else type(node)(copies.values())
    twin = copy.copy(node)
    vars(twin).update(copies)
    return twin


def cloned(cache: Any) -> Any:
    return _mapped(cache, lambda _, leaf: leaf.clone() if isinstance(leaf, Tensor) else leaf)


def _lazy_zeros(shape: list[int], dtype: torch.dtype) -> Tensor:
    """Unlike torch's zeros, NumPy's take memory only once they are written."""
    count = math.prod(shape)
    return (
        torch.from_numpy(np.zeros((count + 1) * dtype.itemsize, np.uint8))
        .view(dtype)[:count]
        .view(shape)
    )


def add_store(owner: nn.Module, name: str, shape: list[int], dtype: torch.dtype) -> None:
    """State for keys or values. In int8, each vector along the last dimension has a scale."""
    owner.register_buffer(name, _lazy_zeros(shape, dtype))
    if dtype == torch.int8:
        owner.register_buffer(f"{name}_scales", _lazy_zeros([*shape[:-1], 1], torch.float32))


def stores_like(cache: Any, frames: int, dtype: torch.dtype) -> nn.ModuleList:
    """State for each layer's keys and values of an encoder's frames."""
    stores = nn.ModuleList(nn.Module() for _ in cache.layers)
    for store, layer in zip(stores, cache.layers, strict=True):
        _, heads, _, depth = layer.keys.shape
        for name in ("keys", "values"):
            add_store(store, name, [1, heads, frames, depth], dtype)
    return stores


def parts_of(owner: Any, name: str) -> list[Tensor]:
    """A state, and its scales if it has some."""
    return [getattr(owner, each) for each in (name, f"{name}_scales") if hasattr(owner, each)]


def store(parts: list[Tensor], new: Tensor) -> None:
    if len(parts) == 2:
        # A vector of zeros needs a scale above 0. A NaN or an infinity survives in the scale.
        scales = (new.abs().amax(-1, keepdim=True) / 127).clamp(min=torch.finfo().tiny)
        parts[1].copy_(scales)
        new = (new / scales).round()
    parts[0].copy_(new)


def stored(parts: list[Tensor], dtype: torch.dtype) -> Tensor:
    return parts[0].to(dtype) if len(parts) == 1 else (parts[0].float() * parts[1]).to(dtype)


@dataclass(frozen=True)
class _Rows:
    """A tensor with a row along `dim` for each token, or for each in a window."""

    dim: int
    window: int | None

    def first(self, position: Any) -> Any:
        """The earliest token that the one at `position` sees."""
        return 0 if self.window is None else position - torch.sym_min(position, self.window - 1)

    @property
    def stride(self) -> int:
        """A window's rows move back once in this many tokens, so that few calls copy them."""
        return -(-(self.window or 1) // 4)

    def base(self, position: Any) -> Any:
        """The token in the state's first row."""
        return self.first(position) // self.stride * self.stride

    def part(self, state: Tensor, start: Any, length: Any) -> Tensor:
        # Only if torch is told all of this does it keep `length` as the result's size.
        torch._check(length >= 0)
        for bound in (start, start + length):
            torch._check(bound >= 0)
            torch._check(bound <= state.shape[self.dim])
        return state.narrow(self.dim, start, length)

    def move_back(self, state: Tensor, start: Any, end: Any) -> None:
        """Ends a call that read the tokens from `start` to `end`. Mostly it copies no rows."""
        shift = self.base(end) - self.base(start)
        moved = torch.sym_min(shift, 1) * (end - self.base(end))
        self.part(state, 0, moved).copy_(self.part(state, shift, moved).clone())


class _Appending(TorchFunctionMode):
    """Turns `torch.cat([past, new])` into a write behind `past`, which stays where it is."""

    def __init__(self) -> None:
        super().__init__()
        #: By the `id` of each past: itself, its dimension, and what appends to it.
        self.pending: dict[int, tuple[Tensor, int, Callable[[Tensor], Tensor]]] = {}

    def __torch_function__(self, func: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.cat and args and len(args[0]) == 2 and id(args[0][0]) in self.pending:
            past, dim, append = self.pending[id(args[0][0])]
            if (args[1] if len(args) > 1 else kwargs.get("dim", 0)) % past.dim() == dim:
                del self.pending[id(past)]
                return append(args[0][1])
        return func(*args, **kwargs)


def _cleared_at_start(state: Tensor, start: Any) -> Tensor:
    """A new text starts from zeros. At any other position, the slice that is cleared is empty."""
    length = (1 - torch.sym_min(start, 1)) * state.numel()
    _Rows(0, None).part(state.view(-1), 0, length).zero_()
    return state.clone()


def _make_traceable(layer: Any, position: Any, first: Any) -> None:
    """The stock methods branch on the length, and a sliding layer's cuts its tensors by that."""

    def update(keys: Tensor, *args: Any, **kwargs: Any) -> Any:
        layer.get_seq_length = lambda: position + keys.shape[-2]
        with mock.patch.object(layer, "record_past", True, create=True):
            return type(layer).update(layer, keys, *args, **kwargs)

    layer.update = update
    layer.get_seq_length = lambda: position
    layer.get_mask_sizes = lambda queries: (position - first + queries, first)


class CacheLayout:
    """What kind of state each part of a model's cache is."""

    def __init__(self, earlier: Any, later: Any, length: int) -> None:
        """The same cache after `length` tokens, and after one more."""
        self._template, self._length = later, length + 1
        self._leaves = {path: leaf for path, leaf, _ in _walk(later)}
        self.rows: dict[str, _Rows] = {}
        self.replaced: list[str] = []
        self._counters: list[str] = []
        before = {path: leaf for path, leaf, _ in _walk(earlier)}
        for path, leaf, owner in _walk(later):
            old = before.get(path)
            if isinstance(leaf, Tensor) and isinstance(old, Tensor) and old.dim() == leaf.dim():
                self._add_tensor(path, old, leaf, owner)
            elif type(leaf) is int and old == leaf - 1:
                self._counters.append(path)
            elif (
                isinstance(leaf, Tensor)
                or isinstance(old, Tensor)
                or (old != leaf and not callable(leaf))
            ):
                raise Error(f"its cache has {path}, which neither grows nor keeps its shape")
        if not self.rows and not self.replaced:
            raise Error("it keeps no cache")

    def _add_tensor(self, path: str, old: Tensor, new: Tensor, owner: Any) -> None:
        changed = [dim for dim in range(new.dim()) if old.shape[dim] != new.shape[dim]]
        if not changed:
            if not torch.equal(old, new):
                self.replaced.append(path)
        elif (
            len(changed) == 1 and new.shape[changed[0]] == old.shape[changed[0]] + 1 == self._length
        ):
            self.rows[path] = _Rows(changed[0], getattr(owner, "sliding_window", None))
        else:
            raise Error(f"its cache has {path}, which neither grows nor keeps its shape")

    @property
    def windows(self) -> list[int]:
        return sorted({rows.window for rows in self.rows.values() if rows.window})

    def within(self, context: int) -> "CacheLayout":
        """A window that is never full is no window."""
        narrowed = copy.copy(self)
        narrowed.rows = {
            path: rows if (rows.window or context) < context else _Rows(rows.dim, None)
            for path, rows in self.rows.items()
        }
        return narrowed

    @property
    def is_carried(self) -> bool:
        return bool(self.replaced or self.windows)

    def most_tokens(self, context: int) -> int:
        """In one call. A window needs room for them beside its own."""
        return min(context, max(CHUNK, min(self.windows, default=context)))

    def _owner(self, path: str) -> str:
        return "cache" if path in self.rows and not self.rows[path].window else CARRIED

    def states(self, context: int, dtype: torch.dtype) -> nn.ModuleDict:
        """Modules whose buffers are the state, with keys and values in `dtype`."""
        modules = nn.ModuleDict({"cache": nn.Module(), CARRIED: nn.Module()})
        for path in (*self.rows, *self.replaced):
            leaf = self._leaves[path]
            shape = list(leaf.shape)
            if rows := self.rows.get(path):
                room = (rows.window or context) + rows.stride + self.most_tokens(context)
                shape[rows.dim] = min(context, room)
            owner = modules[self._owner(path)]
            if not (rows and leaf.is_floating_point()):
                owner.register_buffer(path, _lazy_zeros(shape, leaf.dtype))
            elif dtype == torch.int8 and rows.dim == leaf.dim() - 1:  # A token has no vector.
                add_store(owner, path, shape, torch.float16)
            else:
                add_store(owner, path, shape, dtype)
        if self.is_carried:
            modules[CARRIED].register_buffer("length", torch.tensor(0))
        return modules

    def _cache_at(self, position: Any, tensor: Callable[[str], Tensor]) -> Any:
        def replace(path: str, leaf: Any) -> Any:
            if path in self._counters:
                return leaf - self._length + position
            return tensor(path) if path in self.rows or path in self.replaced else leaf

        return _mapped(self._template, replace)

    def invented(self, position: int) -> tuple[Any, dict[str, Tensor]]:
        """A stock cache of random rows as if after `position` tokens, and the same as state.

        Each state is given by its name, and only as far as it is filled.
        """
        generator = torch.Generator().manual_seed(0)
        states = {f"{CARRIED}.length": torch.tensor(position)}

        def tensor(path: str) -> Tensor:
            held = seen = self._leaves[path].clone()
            if rows := self.rows.get(path):
                count = position - rows.base(position)
                held = held.index_select(rows.dim, torch.arange(count) % self._length)
                if held.is_floating_point():
                    held *= torch.randn(held.shape, generator=generator)
                skipped = rows.first(position) - rows.base(position)
                seen = held.narrow(rows.dim, skipped, count - skipped)
            states[f"{self._owner(path)}.{path}"] = held
            return seen  # type: ignore[no-any-return]

        return self._cache_at(position, tensor), states

    def read(
        self,
        states: dict[str, Any],
        position: Tensor,
        count: Any,
        context: int,
        call: Callable[[Any, Tensor], tuple[Any, Any]],
    ) -> Any:
        """Lets a model read `count` tokens at `position` into `states`.

        `call` gets a stock cache and the tokens' positions. It gives a result and the new cache.
        """
        start: Any = position.item()
        end = start + count
        torch._check(start >= 0)
        torch._check(end <= context)

        def state(path: str) -> Tensor:
            return getattr(states[self._owner(path)], path)  # type: ignore[no-any-return]

        if self.is_carried:
            length = states[CARRIED].length
            torch._assert_async(
                (position == 0) | (position == length),
                "position: expected 0 or the end of the last call, since this model's state "
                "cannot be rewound; save and restore the state instead",
            )
            length.copy_(position + count)
        appending = _Appending()

        def tensor(path: str) -> Tensor:
            if (rows := self.rows.get(path)) is None:
                return _cleared_at_start(state(path), start)
            first, base, dtype = rows.first(start), rows.base(start), self._leaves[path].dtype

            def parts(begin: Any, length: Any) -> list[Tensor]:
                whole = parts_of(states[self._owner(path)], path)
                return [rows.part(each, begin - base, length) for each in whole]

            def append(new: Tensor) -> Tensor:
                store(parts(start, count), new)
                return stored(parts(first, end - first), dtype)

            past = stored(parts(first, start - first), dtype)
            appending.pending[id(past)] = past, rows.dim, append
            return past

        cache = self._cache_at(start, tensor)
        for path, _, layer in list(_walk(cache)):
            if path in self.rows and isinstance(layer, CacheLayerMixin):
                _make_traceable(layer, start, self.rows[path].first(start))
        with appending:
            result, cache = call(cache, torch.arange(count) + start)
        if appending.pending:
            raise Error("its cache has a tensor that grows, but not by appending to it")

        for path, leaf, _ in _walk(cache):
            if path in self.replaced:
                state(path).copy_(leaf)
        for path, rows in self.rows.items():
            for part in parts_of(states[CARRIED], path) if rows.window else ():
                rows.move_back(part, start, end)
        return result


def step_example(count: int) -> dict[str, Tensor]:
    """The inputs to trace a method with, that reads so many tokens."""
    return {"tokens": torch.zeros(1, count, dtype=torch.int64), "position": torch.tensor(0)}
