"""Chooses a language model's context.

The exported step has the frequencies that positions have in a short text. So the context must
end where the stock model would begin to change them.
"""

import sys
import warnings
from typing import Any

from rushlight._errors import Error

_LONGEST_BY_DEFAULT = 32768
#: What configs call the longest text that the model has positions for.
_LENGTHS = ("max_position_embeddings", "max_seq_len", "max_target_positions")


def chosen_context(model: Any, requested: int | None) -> int:
    """Also pins the frequencies that depend on the length."""
    config = model.config.get_text_config(decoder=True)
    lengths = [getattr(config, name, None) or 0 for name in _LENGTHS]
    longest = min((length for length in lengths if length > 0), default=sys.maxsize)
    limit = min([longest, *_pin_frequencies(model)])
    cause = "its scaling of positions is not supported beyond that" if limit < longest else ""
    if requested is not None and requested > limit:
        reason = cause and f"; {cause}"
        raise Error(f"context: expected at most this model's {limit}, found {requested}{reason}")
    if requested is None and cause and limit < _LONGEST_BY_DEFAULT:
        warnings.warn(f"the context is {limit} tokens, since {cause}", stacklevel=2)
    return requested or int(min(limit, _LONGEST_BY_DEFAULT))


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
