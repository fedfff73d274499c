"""Small configurations of real architectures, each called at several sizes."""

from typing import Any

from torch import nn
from torch.export import Dim

from harness import Call, Case

#: One narrow transformer layer, in the words that most `transformers` configurations use.
ONE_LAYER = {
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}
#: The same in the words of the encoder-decoder configurations.
ONE_LAYER_EACH = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 64,
    "decoder_ffn_dim": 64,
}


def dynamic_case(
    model: nn.Module, calls: list[tuple[Any, ...]], axes: list[tuple[int, ...]], **options: Any
) -> Case:
    """A case whose argument `i` has Dim.AUTO on `axes[i]`."""
    shapes = tuple(dict.fromkeys(dynamic, Dim.AUTO) for dynamic in axes)
    # Call takes *args, which torch.export sees as one tuple.
    return Case(model.eval(), calls, (shapes,) if isinstance(model, Call) else shapes, **options)
