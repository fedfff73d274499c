"""Chooses a language model's context.

The exported step attends to all earlier tokens, with the frequencies that positions have in a short
text. The context must therefore end where the stock model would begin to do otherwise.
"""

import sys
import warnings
from typing import Any

from rushlight._errors import Error

USUAL_CONTEXT = 4096
#: What configs call the longest text that the model has positions for.
_LENGTHS = ("max_position_embeddings", "max_seq_len", "max_target_positions")
_WINDOWS = ("sliding_window", "attention_chunk_size")


def chosen_context(model: Any, cache: Any, requested: int | None) -> int:
    """`cache` is one that the model has made. Pins the frequencies that depend on the length."""
    config = model.config.get_text_config(decoder=True)
    longest = min(getattr(config, name, None) or sys.maxsize for name in _LENGTHS)
    windows = [getattr(config, name, None) for name in _WINDOWS]
    windows += [getattr(layer, "sliding_window", None) for layer in cache.layers]
    limits = [(longest, "")]
    limits += [(window, "its attention window") for window in windows if window]
    limits += [(length, "its scaling of positions") for length in _pin_frequencies(model)]
    limit, cause = min(limits)
    if requested is not None and requested > limit:
        reason = cause and f"; {cause} is not supported beyond that"
        raise Error(f"context: expected at most this model's {limit}, found {requested}{reason}")
    if requested is None and cause and limit < USUAL_CONTEXT:
        message = f"the context is {limit} tokens, since {cause} is not supported beyond that"
        warnings.warn(message, stacklevel=2)
    return requested or int(min(limit, USUAL_CONTEXT))


def _pin_frequencies(model: Any) -> list[int]:
    """Freezes length-dependent RoPE frequencies. Returns the lengths at which they would change."""
    lengths = []
    for module in model.modules():
        kinds = getattr(module, "rope_type", None)
        if kinds is None:
            continue
        # It has one kind, or one for each type of layer.
        for layer_type, kind in kinds.items() if isinstance(kinds, dict) else [(None, kinds)]:
            if "dynamic" in kind:
                lengths.append(module.max_seq_len_cached)
            elif kind == "longrope":
                rope = module.config.rope_parameters
                lengths.append(rope.get(layer_type, rope)["original_max_position_embeddings"])
        module.rope_type = dict.fromkeys(kinds, "default") if isinstance(kinds, dict) else "default"
    return lengths
