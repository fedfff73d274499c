"""Exports the shapes of language models at 4 bits from bfloat16, and times each kind of state."""

import statistics
import sys
from pathlib import Path
from typing import Any

from bench import exports, language, machine, options, tables
from bench.process import call_apart

_QWEN3 = language.MODELS["Qwen3-0.6B"] | {"max_position_embeddings": 40960}
_GRANITE = {
    "vocab_size": 49152,
    "hidden_size": 1024,
    "num_hidden_layers": 24,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131072,
}
MIXTURE, DENSE_EQUAL = "Granite-1B-A400M", "its dense equal"
MODELS: dict[str, dict[str, Any]] = {
    "Qwen3-0.6B": _QWEN3,
    "Qwen3-4B": _QWEN3
    | {
        "hidden_size": 2560,
        "intermediate_size": 9728,
        "num_hidden_layers": 36,
        "num_attention_heads": 32,
    },
    MIXTURE: _GRANITE
    | {
        "model_type": "granitemoe",
        "intermediate_size": 512,
        "num_local_experts": 32,
        "num_experts_per_tok": 8,
    },
    DENSE_EQUAL: _GRANITE | {"model_type": "granite", "intermediate_size": 8 * 512},
    "Gemma3-270M": {
        "model_type": "gemma3_text",
        "vocab_size": 262144,
        "hidden_size": 640,
        "intermediate_size": 2048,
        "num_hidden_layers": 18,
        "num_attention_heads": 4,
        "num_key_value_heads": 1,
        "sliding_window": 512,
    },
    "LFM2-350M": {
        "model_type": "lfm2",
        "hidden_size": 1024,
        "intermediate_size": 6656,
        "num_hidden_layers": 16,
        "num_attention_heads": 16,
        "full_attn_idxs": [2, 5, 8, 10, 12, 14],
    },
    "Qwen3.5-0.8B": {
        "model_type": "qwen3_5_text",
        "hidden_size": 1024,
        "intermediate_size": 3584,
        "num_hidden_layers": 24,
        "num_attention_heads": 8,
        "num_key_value_heads": 2,
        "linear_num_value_heads": 16,
    },
    "Mamba2-130M": {
        "model_type": "mamba2",
        "vocab_size": 50288,
        "hidden_size": 768,
        "num_hidden_layers": 24,
        "num_heads": 24,
        "n_groups": 1,
        "initializer_range": 0.02,  # With its own, random weights are chaotic.
    },
}
PROMPT, DECODED, FEW_TOKENS = 512, 64, 16


def _peak_of_a_short_text(program: Path, path: Path) -> int:
    flags = ("--json", "--ignore-stop-tokens", "--max-tokens", FEW_TOKENS)
    return exports.run(program, "generate", path, "--prompt", "Once", *flags).peak_bytes


def _speeds(path: Path, threads: int) -> tuple[float, float]:
    """Tokens a second of prefill, and of decoding after it."""
    import rushlight

    generator = rushlight.Generator(path, threads=threads)
    generator.generate(range(PROMPT), max_tokens=2)
    reply = generator.generate(
        range(PROMPT), max_tokens=DECODED + 1, ignore_stop_tokens=True, speculation=False
    )
    return PROMPT / reply.prefill_seconds, DECODED / reply.decode_seconds


def main() -> None:
    parser = options.parser(
        "python -m bench.families", __doc__, "python -m bench.families --models Qwen3-0.6B"
    )
    options.add_turns(parser, list(MODELS))
    arguments = parser.parse_args()
    program = options.built_program(parser, arguments.build, "rushlight")
    arguments.cache.mkdir(parents=True, exist_ok=True)
    paths = {
        model: arguments.cache / f"family-{model.replace(' ', '-')}.rush"
        for model in arguments.models
    }

    rows = {}
    for model, path in paths.items():
        rows[model] = [model, "", ""]
        if not (arguments.reuse and path.exists()):
            print(f"exporting {model}", file=sys.stderr)
            run = exports.export(MODELS[model], path)
            rows[model][1:] = f"{run.seconds:.0f}", f"{run.peak_bytes / 1e9:.2f}"
        size = path.stat().st_size
        beyond = _peak_of_a_short_text(program, path) - size
        rows[model] += f"{size / 2**20:,.0f}", f"{beyond / 2**20:+.0f}"
    header = [
        "Shapes of",
        "Export, s",
        "Its peak, GB",
        "File, MiB",
        f"After {FEW_TOKENS} tokens, MiB more",
    ]
    ratios = []
    for threads in arguments.threads:
        turns = [
            {model: call_apart(_speeds, path, threads) for model, path in paths.items()}
            for _ in range(arguments.turns)
        ]
        header.append(f"Prefill / decode, {tables.threads_label(threads)}")
        for model, row in rows.items():
            speeds = zip(*(turn[model] for turn in turns), strict=True)
            row.append(" / ".join(f"{statistics.median(each):,.0f}" for each in speeds))
        if {MIXTURE, DENSE_EQUAL} <= paths.keys():
            ratio = statistics.median(turn[DENSE_EQUAL][1] / turn[MIXTURE][1] for turn in turns)
            ratios.append(f"{ratio:.2f} times on {tables.threads_label(threads)}")
    print(f"{machine.describe()}.\n\n{tables.table(header, list(rows.values()))}")
    if ratios:
        print(f"\nThe mixture's token takes its dense equal's time {' and '.join(ratios)}.")


if __name__ == "__main__":
    main()
