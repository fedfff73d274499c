"""Runs clang-tidy on the project's C++ files, skipping those that have passed as they are now.

A pass is remembered outside the checkout, under a hash of all that could change it: the tool, its
configuration, the flags, the file and everything that it includes. The checkout's own path is left
out, so a fresh clone finds the same results.
"""

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rushlight/clang-tidy"
TIDY = ["clang-tidy-19", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]

Command = dict[str, str]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def project_files(pattern: str) -> list[Path]:
    names = output_of("git", "ls-files", "-z", "-co", "--exclude-standard", pattern).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def first_commands(build: Path) -> dict[Path, Command]:
    """One command a file, though kernels are compiled once for each instruction set."""
    commands: dict[Path, Command] = {}
    for command in json.loads((build / "compile_commands.json").read_text()):
        commands.setdefault(Path(command["file"]).resolve(), command)
    return commands


def scan_includes(database: Path, jobs: int) -> dict[Path, list[Path]]:
    """For each file, itself and all that it includes."""
    rules = output_of("clang-scan-deps-19", "--compilation-database", database, "-j", str(jobs))
    includes = {}
    for rule in rules.replace("\\\n", " ").splitlines():
        _, *files = shlex.split(rule)
        includes[Path(files[0]).resolve()] = [Path(file) for file in files]
    return includes


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def pass_marker(settings: str, command: Command, includes: list[Path]) -> Path:
    text = "\n".join([settings, command["command"], *map(digest, includes)])
    return PASSES / hashlib.sha256(text.replace(str(ROOT), "").encode()).hexdigest()


def check(file: Path, database: Path, marker: Path) -> bool:
    result = subprocess.run([*TIDY, "-p", database.parent, file], capture_output=True, text=True)
    passed = result.returncode == 0
    if passed:
        marker.touch()
    details = "" if passed else f"\n{result.stdout}{result.stderr}"
    print(f"{'ok    ' if passed else 'FAILED'} {file.relative_to(ROOT)}{details}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: every .cpp file")
    parser.add_argument("--build", type=Path, default=ROOT / "build/dev")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()

    files = [file.resolve() for file in arguments.files] or project_files("*.cpp")
    commands = first_commands(arguments.build)
    if unbuilt := [str(file) for file in files if file not in commands]:
        sys.exit(f"{arguments.build} has no command that compiles {', '.join(unbuilt)}")

    version = output_of(TIDY[0], "--version").splitlines()[0]
    settings = " ".join([*TIDY, version, *map(digest, project_files("*.clang-tidy"))])
    PASSES.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(arguments.jobs) as pool:
        database = Path(folder, "compile_commands.json")
        database.write_text(json.dumps([commands[file] for file in files]))
        includes = scan_includes(database, arguments.jobs)
        markers = {file: pass_marker(settings, commands[file], includes[file]) for file in files}
        stale = [file for file in files if not markers[file].exists()]
        passed = list(pool.map(lambda file: check(file, database, markers[file]), stale))

    unchanged = len(files) - len(stale)
    print(f"clang-tidy: {len(stale)} checked, {passed.count(False)} failed, {unchanged} unchanged")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
