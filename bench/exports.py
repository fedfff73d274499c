"""Exports language models of given sizes with random weights, and measures that."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.process import call_apart


def random_model(sizes: dict[str, Any]) -> Any:
    import torch
    import transformers

    config = transformers.AutoConfig.for_model(**sizes, tie_word_embeddings=True)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)  # type: ignore[no-untyped-call]


def _write_checkpoint(sizes: dict[str, Any], folder: Path) -> None:
    """Random weights, and a tokenizer that knows only bytes."""
    import tokenizers
    import transformers

    random_model(sizes).save_pretrained(folder)
    bytes_alone = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    letters = {letter: i for i, letter in enumerate(sorted(bytes_alone.alphabet()))}
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(letters, []))
    backend.pre_tokenizer, backend.decoder = bytes_alone, tokenizers.decoders.ByteLevel()
    transformers.TokenizersBackend(tokenizer_object=backend).save_pretrained(folder)  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Run:
    seconds: float
    #: Resident, with the pages of mapped files.
    peak_bytes: int


def run(*command: object) -> Run:
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return Run(time.perf_counter() - start, usage.ru_maxrss * 1024)


def export(sizes: dict[str, Any], path: Path, *flags: str) -> Run:
    """At 4 bits with the command's defaults, so with its self-check, calibration and floor."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        call_apart(_write_checkpoint, sizes, Path(folder))
        return run(
            sys.executable, "-m", "rushlight.pretrained", folder, "-o", path, "-q", "int4", *flags
        )
