"""Finds the sentence that answers a question, with all-MiniLM-L6-v2 compiled by Rushlight.

pip install transformers
python examples/search_sentences.py [QUESTION ...]
"""

import sys

import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

import rushlight

NAME = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "Knead the dough, let it rise for an hour, and bake it in a hot oven.",
    "The night train to Vienna leaves from platform nine.",
    "Cats sleep for most of the day.",
    "A compiler turns source code into instructions that a processor can run.",
]
QUESTIONS = sys.argv[1:] or ["How do I make bread?", "What is the way to get to Austria by rail?"]


class Embedder(torch.nn.Module):
    """The mean over real tokens, at unit length. The pooling is compiled with the encoder."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(NAME)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        tokens = self.encoder(input_ids, attention_mask).last_hidden_state
        return torch.nn.functional.normalize((tokens * attention_mask[..., None]).sum(1))


tokenizer = AutoTokenizer.from_pretrained(NAME)
embedder = Embedder().eval()


def tokenize(texts: list[str]) -> tuple[Tensor, Tensor]:
    batch = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
    return batch["input_ids"], batch["attention_mask"]


# One compiled model serves every batch size and every length.
sizes = {0: torch.export.Dim.AUTO, 1: torch.export.Dim.AUTO}
exported = torch.export.export(embedder, tokenize(SENTENCES), dynamic_shapes=(sizes, sizes))
model = rushlight.compile(exported).load()


def embed(texts: list[str]) -> Tensor:
    inputs = tokenize(texts)
    vectors = model(*inputs)
    with torch.no_grad():
        expected = embedder(*inputs)
    error = (vectors - expected).abs().max() / expected.abs().max()
    print(f"  tokens {list(inputs[0].shape)}; differs from PyTorch by {error:.1e}")
    return vectors


print(f"Embedding {len(SENTENCES)} sentences")
library = embed(SENTENCES)
for question in QUESTIONS:
    print(question)
    similarity, index = (library @ embed([question])[0]).max(0)
    print(f"  {SENTENCES[index]} (similarity {similarity:.2f})")
