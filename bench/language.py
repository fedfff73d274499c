"""Times prefill and decoding at 4 bits against llama.cpp, on the shapes of two language models."""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from bench import llama_cpp, machine, options, tables
from bench.process import call_apart

MODELS: dict[str, dict[str, Any]] = {
    "SmolLM2-135M": {
        "model_type": "llama",
        "vocab_size": 49152,
        "hidden_size": 576,
        "intermediate_size": 1536,
        "num_hidden_layers": 30,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
        "head_dim": 64,
    },
    "Qwen3-0.6B": {
        "model_type": "qwen3",
        "vocab_size": 151936,
        "hidden_size": 1024,
        "intermediate_size": 3072,
        "num_hidden_layers": 28,
        "num_attention_heads": 16,
        "num_key_value_heads": 8,
        "head_dim": 128,
    },
}
PROMPT = 512
DECODED = 32
DEPTHS = (128, 2048)
#: Each decoding turn repeats this often, since filling the context takes far longer.
RUNS = 3


def _config(model: str) -> Any:
    import transformers

    return transformers.AutoConfig.for_model(
        **MODELS[model], max_position_embeddings=4096, tie_word_embeddings=True
    )


def _write_theirs(model: str, path: Path) -> None:
    llama_cpp.write_q4_0(_config(model), path)


def _write_ours(model: str, path: Path) -> None:
    import tokenizers
    import transformers

    import rushlight

    backend = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")]))
    with tempfile.TemporaryDirectory() as folder:
        transformers.AutoModelForCausalLM.from_config(_config(model)).save_pretrained(folder)
        transformers.TokenizersBackend(tokenizer_object=backend).save_pretrained(folder)
        rushlight.pretrained.export(folder, quantize="int4", min_snr=0).save(path)


def _our_turn(path: Path, threads: int) -> dict[int, float]:
    """Tokens a second by depth, where 0 stands for prefill."""
    import rushlight

    generator = rushlight.Generator(path, threads=threads)
    generator.generate(range(PROMPT), max_tokens=2)  # llama-bench warms up too.
    speeds = {0: PROMPT / generator.generate(range(PROMPT), max_tokens=1).prefill_seconds}
    for depth in DEPTHS:
        # Each prompt goes on from the last by one token, so the context is read only once.
        runs = [
            generator.generate(
                [depth] * (depth + i), max_tokens=DECODED + 1, ignore_stop_tokens=True
            )
            for i in range(RUNS)
        ]
        speeds[depth] = DECODED / statistics.median(run.decode_seconds for run in runs)
    return speeds


def _their_turn(program: Path, path: Path, threads: int) -> dict[int, float]:
    speeds = {
        depth: llama_cpp.speed(program, path, threads, decoded=DECODED, depth=depth, runs=RUNS)
        for depth in DEPTHS
    }
    return {0: llama_cpp.speed(program, path, threads, prompt=PROMPT), **speeds}


def _bytes_per_token(model: str, depth: int) -> float:
    """4.5 bits of every matrix, and the float16 keys and values."""
    sizes = MODELS[model]
    width, layers = sizes["hidden_size"], sizes["num_hidden_layers"]
    queries, keys = (
        sizes[f"num_{kind}_heads"] * sizes["head_dim"] for kind in ("attention", "key_value")
    )
    rows = sizes["vocab_size"] + layers * (2 * queries + 2 * keys + 3 * sizes["intermediate_size"])
    return float(rows * width * 4.5 / 8 + layers * 2 * keys * 2 * (depth + DECODED / 2))


def _rows(
    model: str, files: list[Path], threads: int, arguments: argparse.Namespace
) -> list[list[str]]:
    ours, theirs, bandwidth = defaultdict(list), defaultdict(list), 0.0
    for _ in range(arguments.turns):
        bandwidth = max(bandwidth, machine.measure_limits(arguments.limits, threads).bandwidth)
        for speeds, turn in (
            (ours, call_apart(_our_turn, files[0], threads)),
            (theirs, _their_turn(arguments.peer, files[1], threads)),
        ):
            for depth, speed in turn.items():
                speeds[depth].append(speed)
    rows = []
    for depth in ours:
        our, their = statistics.median(ours[depth]), statistics.median(theirs[depth])
        share = (
            f"{our * _bytes_per_token(model, depth) / bandwidth:.0%} of {bandwidth / 1e9:.1f} GB/s"
            if depth
            else ""
        )
        work = f"decode at {depth:,}" if depth else f"prefill of {PROMPT}"
        rows.append(
            [
                model,
                str(threads),
                work,
                f"{our:,.1f}",
                f"{their:,.1f}",
                f"{our / their:.2f}x",
                share,
            ]
        )
    return rows


def main() -> None:
    parser = options.parser(
        "python -m bench.language", __doc__, "python -m bench.language --threads 2"
    )
    options.add_turns(parser, list(MODELS))
    parser.add_argument(
        "--peer", type=Path, default=llama_cpp.PROGRAM, help="a llama-bench; default: conda-forge's"
    )
    arguments = parser.parse_args()
    arguments.limits = options.built_program(parser, arguments.build, "rushlight_limits")
    if not arguments.peer.exists():
        parser.error(f"{arguments.peer} is missing: run `tools/setup.sh llama`")
    arguments.cache.mkdir(parents=True, exist_ok=True)
    rows = []
    for model in arguments.models:
        files = [arguments.cache / f"{model}{suffix}" for suffix in (".rush", ".gguf")]
        for path, write in zip(files, (_write_ours, _write_theirs), strict=True):
            if not (arguments.reuse and path.exists()):
                print(f"writing {path.name}", file=sys.stderr)
                call_apart(write, model, path)
        for threads in arguments.threads:
            print(f"{model}: timing {tables.threads_label(threads)}", file=sys.stderr)
            rows += _rows(model, files, threads, arguments)
    header = ["Model", "Threads", "Tokens a second", "Rushlight", "llama.cpp", "Ratio", "Bandwidth"]
    print(f"{machine.describe()}.\n\n{tables.table(header, rows)}")


if __name__ == "__main__":
    main()
