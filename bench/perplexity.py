"""What 4 bits cost a language model: its divergence from float32, beside that of llama.cpp."""

import argparse
import math
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import torch
import transformers

import rushlight
from bench import llama_cpp, options, tables

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"]
#: Chapters of the Python language reference, which comes with Python.
CHAPTERS = ["execmodel", "objects", "types", "exceptions", "import", "calls", "comparisons", "try"]
LENGTH = 256


def exported(name: str, cache: str, arguments: argparse.Namespace) -> Path:
    path: Path = arguments.cache / f"{Path(name).name}-{cache}.rush"
    path.parent.mkdir(parents=True, exist_ok=True)
    if not (arguments.reuse and path.exists()):
        rushlight.pretrained.export(name, quantize="int4", cache=cache).save(path)
    return path


def _of_ours(path: Path, texts: torch.Tensor) -> torch.Tensor:
    score = rushlight.load(path).method("_score")
    return torch.stack([score(tokens=text[None], position=torch.tensor(0)) for text in texts])


def _of_theirs(path: Path, texts: torch.Tensor) -> torch.Tensor:
    context = llama_cpp.Context(llama_cpp.Model(path))
    return torch.stack([torch.from_numpy(context.logits(text.tolist())) for text in texts])


@torch.no_grad()
def _rows(name: str, arguments: argparse.Namespace) -> list[list[str]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    whole = torch.tensor(
        [
            tokenizer(" ".join(topics[chapter].split())).input_ids[: LENGTH + 1]
            for chapter in CHAPTERS
        ]
    )
    texts = whole[:, :-1]
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    exact = model(texts).logits.log_softmax(-1)

    def row(label: str, size: int, logits: torch.Tensor) -> list[str]:
        found = logits.log_softmax(-1)
        return [
            Path(name).name,
            label,
            f"{8 * size / model.num_parameters():.2f}",
            f"{(exact.exp() * (exact - found)).sum(-1).mean().abs():.3f}",
            f"{(exact.argmax(-1) == found.argmax(-1)).float().mean():.0%}",
            f"{math.exp(-found.gather(2, whole[:, 1:, None]).mean()):.1f}",
        ]

    rows = [row("float32", 4 * model.num_parameters(), exact)]
    for cache in arguments.kv_caches:
        path = exported(name, cache, arguments)
        size = rushlight.load(path).inspect()["weight_bytes"]
        rows.append(row(f"Rushlight `int4`, {cache} cache", size, _of_ours(path, texts)))
    for kind in ("Q4_0", "Q4_K_M"):
        path = arguments.cache / f"{Path(name).name}-{kind}.gguf"
        llama_cpp.write(model, kind, path)
        rows.append(row(f"llama.cpp {kind}", path.stat().st_size, _of_theirs(path, texts)))
    return rows


def main() -> None:
    parser = options.parser(
        "python -m bench.perplexity", __doc__, "python -m bench.perplexity --kv-caches fp16 int8"
    )
    parser.add_argument("--models", nargs="+", default=MODELS, metavar="NAME")
    parser.add_argument("--kv-caches", nargs="+", choices=["fp16", "int8"], default=["fp16"])
    parser.add_argument("--reuse", action="store_true", help="keep the files of an earlier run")
    arguments = parser.parse_args()
    header = ["Model", "Weights", "Bits", "KL divergence", "Same top token", "Perplexity"]
    print(
        tables.table(header, [row for name in arguments.models for row in _rows(name, arguments)])
    )


if __name__ == "__main__":
    main()
