"""Measures what `rushlight serve` adds to a request, against the same call in process."""

import http.client
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import rushlight
from bench import machine, options, perplexity, tables

#: Neither extends the other, so that the call in process also reads each prompt whole.
PROMPTS = ["Why is the sky blue?", "Name three rivers."]
#: Long enough for the other side's workers to have gone to sleep.
PAUSE_SECONDS = 0.005


def _in_process(generator: rushlight.Generator, tokens: int, prompt: str) -> str:
    return generator.chat(prompt, max_tokens=tokens, temperature=0).text


def _served(
    connection: http.client.HTTPConnection, model: str, tokens: int, streams: bool, prompt: str
) -> str:
    messages = [{"role": "user", "content": prompt}]
    request = {"messages": messages, "max_tokens": tokens, "temperature": 0, "stream": streams}
    connection.request("POST", "/v1/chat/completions", json.dumps(request | {"model": model}))
    response = connection.getresponse()
    body = response.read().decode()
    if response.status != 200:
        sys.exit(f"error: the server answered {body}")
    if not streams:
        return str(json.loads(body)["choices"][0]["message"]["content"])
    events = [json.loads(line[6:]) for line in body.splitlines() if line.startswith("data: {")]
    return "".join(event["choices"][0]["delta"].get("content", "") for event in events)


def _timed(call: Callable[[str], str], prompt: str) -> tuple[float, str]:
    time.sleep(PAUSE_SECONDS)
    start = time.perf_counter()
    text = call(prompt)
    return (time.perf_counter() - start) * 1e3, text


def _cells(direct: Callable[[str], str], served: Callable[[str], str], turns: int) -> list[str]:
    pairs = []
    for turn in range(turns + 2):
        prompt = PROMPTS[turn % 2]
        (alone, expected), (through, found) = _timed(direct, prompt), _timed(served, prompt)
        if found != expected:
            sys.exit(f"error: the server changed the reply to {prompt!r}")
        pairs.append((alone, through, through - alone))
    return [f"{statistics.median(column):.2f}" for column in zip(*pairs[2:], strict=True)]


def _rows(program: Path, path: Path, threads: int, turns: int) -> list[list[str]]:
    generator = rushlight.Generator(path, threads=threads)
    command = [str(program), "serve", str(path), "--port", "0", "--threads", str(threads)]
    environment = os.environ | {"RUSHLIGHT_API_KEY": ""}
    rows = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            assert server.stdout
            address = server.stdout.readline().split("/")[2]
            connection = http.client.HTTPConnection(address)
            for tokens, streams in ((1, False), (16, False), (16, True)):
                direct = partial(_in_process, generator, tokens)
                served = partial(_served, connection, path.stem, tokens, streams)
                reply = f"{tokens}, streamed" if streams else str(tokens)
                rows.append([path.stem, str(threads), reply, *_cells(direct, served, turns)])
        finally:
            server.terminate()
    return rows


def main() -> None:
    parser = options.parser("python -m bench.server", __doc__, "python -m bench.server --reuse")
    options.add_turns(parser, perplexity.MODELS[1:])
    parser.add_argument("--file", type=Path, help="a chat model's file, instead of --models")
    parser.set_defaults(turns=50)
    arguments = parser.parse_args()
    program = options.built_program(parser, arguments.build, "rushlight")
    exported = (perplexity.exported(name, "fp16", arguments) for name in arguments.models)
    rows = [
        row
        for path in ([arguments.file] if arguments.file else exported)
        for threads in arguments.threads
        for row in _rows(program, path, threads, arguments.turns)
    ]
    header = ["Model", "Threads", "Tokens", "In process, ms", "Served, ms", "Added, ms"]
    print(f"{machine.describe()}.\n\n{tables.table(header, rows)}")


if __name__ == "__main__":
    main()
