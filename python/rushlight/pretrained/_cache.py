"""A static KV cache that stock models update in place, and read only up to its filled length."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.cache_utils import Cache, DynamicLayer


class Store(nn.Module):
    """One layer's keys and values, which become state."""

    keys: Tensor
    values: Tensor

    def __init__(self, layer: Any, length: int, dtype: torch.dtype) -> None:
        """`layer` is that of a transformers cache which a call has filled."""
        super().__init__()
        for name in ("keys", "values"):
            _, heads, _, depth = getattr(layer, name).shape
            self.register_buffer(name, torch.zeros(1, heads, length, depth, dtype=dtype))


def stores_like(cache: Any, length: int, dtype: torch.dtype) -> nn.ModuleList:
    return nn.ModuleList(Store(layer, length, dtype) for layer in cache.layers)


class _Layer(DynamicLayer):  # type: ignore[no-untyped-call]
    def __init__(self, store: Any, start: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._store, self._start = store, start

    def update(
        self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any
    ) -> tuple[Tensor, Tensor]:
        return self._add(self._store.keys, key_states), self._add(self._store.values, value_states)

    def _add(self, held: Tensor, new: Tensor) -> Tensor:
        held.narrow(2, self._start, new.shape[2]).copy_(new)
        return held.narrow(2, 0, self._start + new.shape[2]).to(new.dtype)

    def get_seq_length(self) -> int:
        return self._start


def step_arguments(stores: Any, tokens: Tensor, position: Tensor) -> dict[str, Any]:
    """What a decoder takes to read `tokens` [1, S], the first of which is at `position`."""
    start: Any = position.item()
    end = start + tokens.shape[1]
    torch._check(start >= 0)
    torch._check(end <= stores[0].keys.shape[2])
    positions = torch.arange(tokens.shape[1]) + start
    return {
        "input_ids": tokens,
        "position_ids": positions[None],
        "attention_mask": (torch.arange(end) <= positions[:, None])[None, None],
        "past_key_values": Cache(layers=[_Layer(store, start) for store in stores]),
        "use_cache": True,
    }


def step_example(context: int) -> tuple[dict[str, Tensor], dict[str, dict[int, Any]]]:
    """The inputs to trace a `step` method with, and their dynamic sizes."""
    inputs = {
        "tokens": torch.zeros(1, min(16, context // 2), dtype=torch.int64),
        "position": torch.tensor(0),
    }
    return inputs, {"tokens": {1: torch.export.Dim.DYNAMIC(min=1, max=context)}}
