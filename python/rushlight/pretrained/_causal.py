"""Calls a stock causal language model as `generate` does."""

import contextlib
import inspect
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
import transformers
from torch import Tensor
from transformers import masking_utils
from transformers.generation.utils import ALL_CACHE_NAMES
from transformers.integrations import moe

from rushlight.pretrained import _cache

#: Chunked recurrences do work in proportion to this for each token, and pad a short prompt to it.
_RECURRENCE_CHUNK = 64


def _sorted_experts(layer: Any, hidden: Tensor, chosen: Tensor, weights: Tensor) -> Tensor:
    """Each expert's rows are put together, so that its weights are read once."""
    count = chosen.shape[-1]
    experts, order = chosen.flatten().sort()
    rows = moe.batched_mm_experts_forward(
        layer, hidden[order // count], experts[:, None], weights.flatten()[order, None]
    )
    return torch.unflatten(rows[order.argsort()], 0, (-1, count)).sum(1)


moe.ALL_EXPERTS_FUNCTIONS.register("rushlight", _sorted_experts)


def _attributes(model: Any) -> dict[str, Tensor]:
    """The tensors that its modules hold outside their parameters and buffers."""
    return {
        f"{path}.{name}": value
        for path, module in model.named_modules()
        for name, value in vars(module).items()
        if isinstance(value, Tensor)
    }


class CausalModel:
    """Its cache is all that a call leaves for the next, as a dict.

    That has what the model returns under its own name, and under "self" any tensors that its
    modules keep. A model that returns no cache reads all earlier "tokens" again.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self._takes = inspect.signature(model.forward).parameters
        self._cache_name = next((name for name in ALL_CACHE_NAMES if name in self._takes), None)
        model.generation_config = transformers.GenerationConfig()  # type: ignore[no-untyped-call]
        model.set_experts_implementation("eager")
        for module in model.modules():
            if isinstance(size := vars(module).get("chunk_size"), int):
                module.chunk_size = min(size, _RECURRENCE_CHUNK)

    def whole_mask(self, length: int) -> dict[str, Tensor]:
        """What `generate` adds to `read`'s arguments. It should change nothing, and costs time."""
        takes_mask = "attention_mask" in self._takes and self._cache_name is not None
        return {"attention_mask": torch.ones(1, length, dtype=torch.int64)} if takes_mask else {}

    def sample_tokens(self, count: int, seed: int = 0) -> Tensor:
        """Ordinary ones: special tokens are at either end of most vocabularies."""
        size = self.model.config.get_text_config(decoder=True).vocab_size
        generator = torch.Generator().manual_seed(seed)
        return torch.randint(size // 4, size // 2 + 1, (1, count), generator=generator)

    def generate(self, prompt: Tensor, count: int) -> Any:
        """Greedily, with the logits and the cache."""
        return self.model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=count,
            eos_token_id=-1,
            pad_token_id=0,
            use_cache=True,
            return_dict_in_generate=True,
            output_logits=True,
        )

    def read(
        self, tokens: Tensor, cache: Any, positions: Tensor, scores_all: bool = False, **more: Any
    ) -> tuple[Tensor, Any]:
        """A row of logits after the last token, or after each, and the cache."""
        name, count = self._cache_name, tokens.shape[1]
        if name is None:
            tokens = torch.cat([cache["tokens"], tokens], 1)
            logits = self.model.forward(input_ids=tokens).logits
            return logits[0, -count:] if scores_all else logits[:, -1], {"tokens": tokens}
        optional = {"position_ids": positions[None], "logits_to_keep": 0 if scores_all else 1}
        more = (
            {key: value for key, value in optional.items() if key in self._takes}
            | self._masks(cache[name], positions)
            | more
        )
        with contextlib.ExitStack() as changes:
            for path, tensor in cache["self"].items():
                owner, _, attribute = path.rpartition(".")
                changes.enter_context(
                    mock.patch.object(self.model.get_submodule(owner), attribute, tensor)
                )
            output = self.model.forward(
                input_ids=tokens, use_cache=True, return_dict=True, **{name: cache[name]}, **more
            )
            kept = {
                path: tensor
                for path, tensor in _attributes(self.model).items()
                if path in cache["self"]
            }
        logits = output.logits[0] if scores_all else output.logits[:, -1]
        return logits, {name: output.get(name, cache[name]), "self": kept}

    def _masks(self, cache: Any, positions: Tensor) -> dict[str, Any]:
        """A model that also sees images would branch on the position to make their masks."""
        text = self.model.config.get_text_config(decoder=True)
        if text is self.model.config or not getattr(text, "layer_types", None):
            return {}
        blank = torch.empty(1, positions.shape[0], 0)
        return {
            "attention_mask": masking_utils.create_masks_for_generate(
                text, blank, None, cache, positions[None]
            )
        }

    def cache_layout(self) -> _cache.CacheLayout:
        length = 2
        tokens = self.sample_tokens(length + 1)
        earlier: dict[str, Any] = {"tokens": tokens[:, :length]}
        if self._cache_name is not None:
            own = self.generate(tokens[:, :length], 1).past_key_values
            earlier = {self._cache_name: own, "self": _attributes(self.model)}
        _, later = self.read(tokens[:, length:], _cache.cloned(earlier), torch.tensor([length]))
        return _cache.CacheLayout(earlier, later, length)

    @contextlib.contextmanager
    def made_to_trace(self) -> Iterator[None]:
        """Of the ways in which transformers can compute the same, picks those that compile best."""
        with contextlib.ExitStack() as changes:
            self.model.set_experts_implementation("rushlight")
            changes.callback(self.model.set_experts_implementation, "eager")
            # For an export, it would write out a triangular solve row by row.
            for source in {sys.modules[type(module).__module__] for module in self.model.modules()}:
                if hasattr(source, "is_torchdynamo_exporting"):
                    changes.enter_context(
                        mock.patch.object(source, "is_torchdynamo_exporting", bool)
                    )
            yield
