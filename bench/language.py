"""Times prefill and decoding at 4 bits against llama.cpp, on three language models' shapes."""

import argparse
import itertools
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bench import exports, llama_cpp, machine, options, tables
from bench.process import call_apart

MODELS: dict[str, dict[str, Any]] = {
    "SmolLM2-360M": {
        "model_type": "llama",
        "vocab_size": 49152,
        "hidden_size": 960,
        "intermediate_size": 2560,
        "num_hidden_layers": 32,
        "num_attention_heads": 15,
        "num_key_value_heads": 5,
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
    "Llama-3.2-1B": {
        "model_type": "llama",
        "vocab_size": 128256,
        "hidden_size": 2048,
        "intermediate_size": 8192,
        "num_hidden_layers": 16,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "head_dim": 64,
    },
}
PROMPT = 512
DECODED = 32
#: How many tokens come before those that are timed, where 0 stands for prefill.
DEPTHS = (0, 128, 2048)


def _sizes(model: str) -> dict[str, Any]:
    return MODELS[model] | {"max_position_embeddings": 4096}


def _write_theirs(model: str, path: Path) -> None:
    llama_cpp.write(exports.random_model(_sizes(model)), "Q4_0", path)


def _our_turn(path: Path, threads: int, depth: int) -> Callable[[], float]:
    """Each call of the result gives tokens a second."""
    import rushlight

    generator = rushlight.Generator(path, threads=threads)
    generate = partial(generator.generate, ignore_stop_tokens=True, speculation=False)
    if depth == 0:
        return lambda: PROMPT / generate(range(PROMPT), max_tokens=1).prefill_seconds
    # Each prompt goes on from the last by one token, so the context is read only once.
    lengths = itertools.count(depth)
    return lambda: DECODED / generate(range(next(lengths)), max_tokens=DECODED + 1).decode_seconds


def _bytes_per_token(model: str, path: Path, depth: int, cache: str) -> float:
    """The whole file, whose table is its head too, and the keys and values."""
    sizes = MODELS[model]
    vectors = 2 * sizes["num_hidden_layers"] * sizes["num_key_value_heads"] * (depth + DECODED / 2)
    each = sizes["head_dim"] + 4 if cache == "int8" else 2 * sizes["head_dim"]
    return float(path.stat().st_size + vectors * each)


def _rows(model: str, files: list[Path], arguments: argparse.Namespace) -> list[list[str]]:
    peer, rows = llama_cpp.Model(files[1]), []
    for depth in DEPTHS:
        work = (DECODED, 1) if depth else (1, PROMPT)
        contexts = [llama_cpp.Context(peer, depth, flash_attention=each) for each in (False, True)]
        for threads in arguments.threads:
            print(f"{model}: timing {tables.threads_label(threads)} at {depth}", file=sys.stderr)
            # This warms both up.
            speeds = [context.speed(*work, threads) for context in contexts]
            fastest = contexts[speeds.index(max(speeds))]
            (our_turn := _our_turn(files[0], threads, depth))()
            turns = [
                (
                    our_turn(),
                    machine.measure_limits(arguments.limits, threads),
                    fastest.speed(*work, threads),
                )
                for _ in range(arguments.turns)
            ]
            ours, limits, theirs = zip(*turns, strict=True)
            ratio = statistics.median(our / their for our, _, their in turns)
            share = ""
            if depth:
                size = _bytes_per_token(model, files[0], depth, arguments.kv_cache)
                part = statistics.median(our * size / limit.bandwidth for our, limit, _ in turns)
                bandwidth = statistics.median(limit.bandwidth for limit in limits)
                share = f"{part:.0%} of {bandwidth / 1e9:.1f} GB/s"
            name = f"decode at {depth:,}" if depth else f"prefill of {PROMPT}"
            figures = (f"{statistics.median(each):,.1f}" for each in (ours, theirs))
            rows.append([model, name, str(threads), *figures, f"{ratio:.2f}x", share])
    return rows


def main() -> None:
    parser = options.parser(
        "python -m bench.language", __doc__, "python -m bench.language --threads 2"
    )
    options.add_turns(parser, list(MODELS))
    parser.add_argument("--kv-cache", choices=["fp16", "int8"], default="fp16", help="ours")
    arguments = parser.parse_args()
    arguments.limits = options.built_program(parser, arguments.build, "rushlight_limits")
    arguments.cache.mkdir(parents=True, exist_ok=True)
    rows = []
    for model in arguments.models:
        files = [
            arguments.cache / f"{model}{end}" for end in (f"-{arguments.kv_cache}.rush", ".gguf")
        ]
        if not (arguments.reuse and files[0].exists()):
            run = exports.export(_sizes(model), files[0], "--cache", arguments.kv_cache)
            print(f"{model} was exported in {run.seconds:.0f} s and {run.peak_bytes / 1e9:.2f} GB")
        if not (arguments.reuse and files[1].exists()):
            call_apart(_write_theirs, model, files[1])
        rows += call_apart(_rows, model, files, arguments)
    header = ["Model", "Tokens a second", "Threads", "Rushlight", "llama.cpp", "Ratio", "Bandwidth"]
    print(f"{machine.describe()}.\n\n{tables.table(header, rows)}")


if __name__ == "__main__":
    main()
