"""Small CTC checkpoints with seeded random weights."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn

from bench.speaker import RATE

LETTERS = ("<pad>", "<s>", "</s>", "<unk>", "|", *"ETAOINS'.É")


def checkpoint(
    folder: Path,
    kind: str = "wav2vec2",
    *,
    normalizes: bool = True,
    spelling: dict[str, Any] | None = None,
    **changes: Any,
) -> Path:
    """Biased so that blanks and delimiters are common."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=len(LETTERS),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        conv_dim=(16, 16, 16),
        conv_kernel=(16, 8, 5),
        conv_stride=(16, 4, 5),
        num_conv_pos_embeddings=4,
        num_conv_pos_embedding_groups=2,
        **changes,
    )
    model = transformers.AutoModelForCTC.from_config(config)
    with torch.no_grad():
        for layer in model.modules():
            if isinstance(layer, nn.Linear | nn.Conv1d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        logits = model.eval()(torch.randn(1, RATE)).logits[0]
        model.lm_head.bias -= logits.mean(0)
        model.lm_head.bias[[0, 4]] += logits.std(0).mean()
    model.save_pretrained(folder)
    vocabulary = folder / "vocab.json"
    vocabulary.write_text(json.dumps({letter: index for index, letter in enumerate(LETTERS)}))
    transformers.Wav2Vec2CTCTokenizer(str(vocabulary), **spelling or {}).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(do_normalize=normalizes).save_pretrained(folder)
    return folder
