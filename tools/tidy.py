"""Runs clang-tidy on the project's C++ files, skipping those that have passed as they are now.

A pass is remembered outside the checkout, under a hash of all that could change it: the tool, its
configuration, the flags, the file and everything that it includes. The checkout's own path is left
out, so a fresh clone finds the same results.

Most of clang-tidy's time goes to the standard headers, so files with the same flags are joined and
checked as one. A file fails only when it is checked alone: names that clash cost nothing but time.
"""

import argparse
import bisect
import collections
import functools
import hashlib
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rushlight/clang-tidy"
TIDY = ["clang-tidy-19", "--quiet"]
#: Only parses, which finds clashes in a fraction of the time.
PARSE = ["clang-check-19", "--extra-arg=-ferror-limit=0"]
GCC_ONLY = ["-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"]
#: Clang only warns of the other flags for GCC.
UNKNOWN_TO_CLANG = re.compile(r" -f(sched-pressure|no-thread-jumps)| --param=\S+")
MAX_BATCH_FILES = 16
ERROR = re.compile(r"^(.+?):(\d+):\d+: (?:fatal )?error: ", re.MULTILINE)

Command = dict[str, str]


class Source(NamedTuple):
    file: Path
    flags: tuple[str, ...]
    includes: list[Path]
    #: Exists once the file has passed.
    marker: Path


Batch = list[Source]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def project_files(pattern: str) -> list[Path]:
    names = output_of("git", "ls-files", "-z", "-co", "--exclude-standard", pattern).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def first_commands(build: Path) -> dict[Path, Command]:
    """One command a file, though kernels are compiled once for each instruction set."""
    commands: dict[Path, Command] = {}
    for command in json.loads((build / "compile_commands.json").read_text()):
        command["command"] = UNKNOWN_TO_CLANG.sub("", command["command"])
        commands.setdefault(Path(command["file"]).resolve(), command)
    return commands


def scan_includes(commands: list[Command], jobs: int) -> dict[Path, list[Path]]:
    """For each file, itself and all that it includes."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as database:
        print(json.dumps(commands), file=database, flush=True)
        options = "--compilation-database", database.name, "-j", str(jobs)
        rules = output_of("clang-scan-deps-19", *options)
    includes = {}
    for rule in rules.replace("\\\n", " ").splitlines():
        _, *files = shlex.split(rule)
        includes[Path(files[0]).resolve()] = [Path(file) for file in files]
    return includes


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def describe(command: Command, includes: list[Path], settings: str) -> Source:
    _, *words = shlex.split(command["command"])
    flags = (*words[: words.index("-o")], *GCC_ONLY)
    text = "\n".join([settings, *flags, *map(digest, includes)]).replace(str(ROOT), "")
    marker = PASSES / hashlib.sha256(text.encode()).hexdigest()
    return Source(Path(command["file"]).resolve(), flags, includes, marker)


def batches_of(sources: list[Source]) -> Iterator[Batch]:
    """Neighbours go together, as they include the same headers."""
    groups = collections.defaultdict(list)
    for source in sorted(sources):
        groups[source.flags].append(source)
    for group in groups.values():
        count = -(-len(group) // MAX_BATCH_FILES)
        for index in range(count):
            yield group[len(group) * index // count : len(group) * (index + 1) // count]


def run(tool: list[str], file: str | Path, flags: tuple[str, ...]) -> tuple[bool, str]:
    result = subprocess.run([*tool, file, "--", *flags], capture_output=True, text=True)
    return result.returncode == 0, result.stdout + result.stderr


def blamed_by(tool: list[str], batch: Batch) -> Batch:
    """The files that `tool` objects to when they are joined; all of them if it does not say."""
    texts = [source.file.read_text() + "\n" for source in batch]
    last_lines = list(itertools.accumulate(text.count("\n") for text in texts))
    folders = dict.fromkeys(f"-iquote{source.file.parent}" for source in batch)
    # Inside the checkout, where .clang-tidy applies.
    with tempfile.NamedTemporaryFile("w", suffix=".cpp", dir=ROOT / "build") as joined:
        print(*texts, sep="", end="", file=joined, flush=True)
        passed, output = run(tool, joined.name, (*folders, *batch[0].flags))
    if passed:
        return []
    blamed = []
    for file, line in ERROR.findall(output):
        if file == joined.name:
            blamed.append(batch[bisect.bisect_left(last_lines, int(line))])
        else:
            blamed += [source for source in batch if Path(file) in source.includes][:1]
    return [source for source in batch if source in blamed] or batch


def without(batch: Batch, part: Batch) -> Batch:
    return [source for source in batch if source not in part]


def without_clashes(batch: Batch) -> Batch:
    while len(batch) > 1:
        clashing = blamed_by(PARSE, batch)
        # Nothing comes before the first file, so its errors are its own.
        if not clashing or batch[0] in clashing:
            break
        batch = without(batch, clashing)
    return batch


def plan(sources: list[Source], pool: ThreadPoolExecutor) -> list[Batch]:
    """Batches that parse, largest first. Files that clash in one round are joined in the next."""
    batches: list[Batch] = []
    while sources:
        batches += pool.map(without_clashes, batches_of(sources))
        sources = without(sources, list(itertools.chain(*batches)))
    return sorted(batches, key=len, reverse=True)


def record_pass(batch: Batch) -> None:
    for source in batch:
        source.marker.touch()
    print("ok    ", *(source.file.relative_to(ROOT) for source in batch), flush=True)


def check_alone(source: Source) -> bool:
    passed, output = run(TIDY, source.file, source.flags)
    if passed:
        record_pass([source])
    else:
        print(f"FAILED {source.file.relative_to(ROOT)}\n{output}", flush=True)
    return passed


def check(batch: Batch) -> bool:
    """Once a file has failed, others of its batch may be left for the next run."""
    if len(batch) <= 1:
        return all(map(check_alone, batch))
    if suspects := blamed_by(TIDY, batch):
        verdicts = [check_alone(source) for source in suspects]
        return all(verdicts) and check(without(batch, suspects))
    record_pass(batch)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: every .cpp file")
    parser.add_argument("--build", type=Path, default=ROOT / "build/lint")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()

    files = [file.resolve() for file in arguments.files] or project_files("*.cpp")
    commands = first_commands(arguments.build)
    if unbuilt := [str(file) for file in files if file not in commands]:
        sys.exit(f"{arguments.build} has no command that compiles {', '.join(unbuilt)}")

    version = output_of(TIDY[0], "--version").splitlines()[0]
    settings = " ".join([*TIDY, version, *map(digest, project_files("*.clang-tidy"))])
    includes = scan_includes([commands[file] for file in files], arguments.jobs)
    sources = [describe(commands[file], includes[file], settings) for file in files]
    stale = [source for source in sources if not source.marker.exists()]
    for folder in PASSES, ROOT / "build":
        folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        verdicts = list(pool.map(check, plan(stale, pool)))

    passed = sum(source.marker.exists() for source in stale)
    unchanged = len(sources) - len(stale)
    print(f"clang-tidy: {passed} of {len(stale)} changed files passed; {unchanged} unchanged")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
