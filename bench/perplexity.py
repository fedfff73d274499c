"""What 4 bits cost a language model, beside float32 and beside rounding to the nearest step."""

import argparse
import math
from pydoc_data.topics import topics
from typing import Any

import gguf
import numpy as np
import torch
import transformers

import rushlight
from bench import tables

MODELS = ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
SCHEMES = ["int8-dynamic", "int4-weights", "int4"]
#: Chapters of the Python language reference, which comes with Python.
CHAPTERS = ["execmodel", "objects", "types", "exceptions", "import", "calls", "comparisons", "try"]
LENGTH = 256


def _perplexity(logits: torch.Tensor, texts: torch.Tensor) -> float:
    return math.exp(torch.nn.functional.cross_entropy(logits.flatten(0, 1), texts[:, 1:].flatten()))


@torch.no_grad()
def _of_eager(model: Any, texts: torch.Tensor) -> float:
    return _perplexity(model(texts[:, :-1]).logits, texts)


def _of_ours(name: str, scheme: str, texts: torch.Tensor) -> float:
    """A token at a time, through the cache, as when it generates."""
    step = rushlight.pretrained.export(name, quantize=scheme, context=2 * LENGTH).load()
    logits = [
        step(tokens=text[None, i : i + 1], position=torch.tensor(i))
        for text in texts
        for i in range(LENGTH)
    ]
    return _perplexity(torch.stack(logits), texts)


@torch.no_grad()
def _round_to_nearest(model: Any) -> None:
    """As llama.cpp's Q4_0 does: the largest of 32 weights sets their step. Tied ones round once."""
    kind, seen = gguf.GGMLQuantizationType.Q4_0, set()
    for module in model.modules():
        is_transposed = isinstance(module, transformers.Conv1D)
        if is_transposed or isinstance(module, torch.nn.Linear | torch.nn.Embedding):
            rows = module.weight.T if is_transposed else module.weight
            if id(module.weight) not in seen:
                rows.copy_(
                    torch.from_numpy(
                        gguf.dequantize(gguf.quantize(np.array(rows, order="C"), kind), kind)
                    )
                )
            seen.add(id(module.weight))


def _row(name: str) -> list[str]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    texts = torch.tensor(
        [
            tokenizer(" ".join(topics[chapter].split())).input_ids[: LENGTH + 1]
            for chapter in CHAPTERS
        ]
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    figures = [_of_eager(model, texts), *(_of_ours(name, scheme, texts) for scheme in SCHEMES)]
    _round_to_nearest(model)
    return [name, *(f"{figure:.1f}" for figure in (*figures, _of_eager(model, texts)))]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.perplexity", description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS, metavar="NAME")
    header = ["Perplexity", "float32", *(f"`{scheme}`" for scheme in SCHEMES), "Round to nearest"]
    print(tables.table(header, [_row(name) for name in parser.parse_args().models]))


if __name__ == "__main__":
    main()
