"""Times decoding with speculation and without, on rewriting a given text and on free text."""

import statistics
import sys
from pydoc_data.topics import topics

import rushlight
from bench import machine, options, perplexity, tables

_PASSAGE = " ".join(topics["objects"].split()[4:150])
_CODE = """def summary(rows):
    total = 0
    largest = None
    for row in rows:
        if row.amount is None:
            continue
        total += row.amount
        if largest is None or row.amount > largest.amount:
            largest = row
    return {"count": len(rows), "total": total, "largest": largest}"""
PROMPTS = {
    "rewriting prose": f"Correct the spelling of this text, and change nothing else.\n\n{_PASSAGE}",
    "rewriting code": f"Rename `row` to `entry` in this function.\n\n```python\n{_CODE}\n```",
    "a story": "Write a story about a girl who finds a key.",
    "an explanation": "Explain how vaccines work.",
}
TOKENS = 128


def _row(generator: rushlight.Generator, prompt: str, turns: int) -> list[str]:
    pairs = [
        [
            generator.chat(prompt, max_tokens=TOKENS, temperature=0, speculation=each)
            for each in (False, True)
        ]
        for _ in range(turns)
    ]
    if any(plain.tokens != guessed.tokens for plain, guessed in pairs):
        sys.exit(f"error: speculation changed the reply to {prompt!r}")
    reply = pairs[0][1]
    seconds = (
        statistics.median(each.decode_seconds for each in side) for side in zip(*pairs, strict=True)
    )
    ratio = statistics.median(
        plain.decode_seconds / guessed.decode_seconds for plain, guessed in pairs
    )
    return [
        f"{reply.guessed_tokens} of {len(reply.tokens)}",
        *(f"{(len(reply.tokens) - 1) / each:.0f}" for each in seconds),
        f"{ratio:.2f}x",
    ]


def main() -> None:
    parser = options.parser(
        "python -m bench.speculation", __doc__, "python -m bench.speculation --reuse"
    )
    options.add_turns(parser, perplexity.MODELS[1:])
    arguments = parser.parse_args()
    rows = []
    for name in arguments.models:
        path = perplexity.exported(name, "fp16", arguments)
        for threads in arguments.threads:
            generator = rushlight.Generator(path, threads=threads)
            rows += [
                [task, str(threads), *_row(generator, prompt, arguments.turns)]
                for task, prompt in PROMPTS.items()
            ]
    header = ["Reply", "Threads", "Tokens guessed", "Tokens a second without", "With", "Ratio"]
    print(f"{machine.describe()}.\n\n{tables.table(header, rows)}")


if __name__ == "__main__":
    main()
