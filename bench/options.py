"""The command-line options that the benchmarks share."""

import argparse
import os
from pathlib import Path
from typing import Literal

ROOT = Path(__file__).resolve().parents[1]
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rushlight"
#: The five models on which the headline figures rest.
CORE_MODELS = ["mobilenet_v2", "mobilenet_v3_large", "resnet50", "vit_b_16", "bert_base"]
#: The sets of rows that are reported apart. docs/performance.md describes them.
Group = Literal["classic", "apps", "held-out", "bf16", "int8", "int8-held-out"]


def parser(program: str, description: str, example: str) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(program, description=description, epilog=f"Example: {example}")
    for flag, default, meaning in (
        ("--build", ROOT / "build/dev", "the CMake build to take programs from"),
        ("--cache", USER_CACHE / "bench", "where models are kept; needs 20 GB"),
        ("--output", ROOT / "build/bench", "where results are written"),
    ):
        text = f"{meaning}; default: %(default)s"
        result.add_argument(flag, type=Path, default=default, metavar="DIR", help=text)
    return result


def add_turns(arguments: argparse.ArgumentParser, models: list[str]) -> None:
    """For a benchmark that writes a file for each of `models`, and times them in turns."""
    add = arguments.add_argument
    add("--models", nargs="+", choices=models, default=models)
    add("--threads", nargs="+", type=positive, default=[1, 2])
    add("--turns", type=positive, default=5, help="default: %(default)s")
    add("--reuse", action="store_true", help="keep the files of an earlier run")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, found {text!r}")
    return int(text)


def built_program(arguments: argparse.ArgumentParser, build: Path, name: str) -> Path:
    path = build / "bin" / name
    if not path.is_file():
        arguments.error(f"{path} is missing: run `make bench`, or name another build with --build")
    return path
