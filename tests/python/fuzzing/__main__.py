"""Fuzzes the parsers. Fix what a finding shows, and copy it to tests/data/findings."""

import argparse
import os
import subprocess
import sys

from bench.options import ROOT, USER_CACHE

TARGETS = ("rush", "pt2", "pte", "arrays", "tokenizer", "ir")


def main() -> None:
    parser = argparse.ArgumentParser("make fuzz", description=__doc__)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--minutes", type=float, default=20, help="for each; default: 20")
    arguments = parser.parse_args()
    corpus, findings = USER_CACHE / "corpus", ROOT / "build/findings"
    if not corpus.exists():
        from fuzzing.seeds import write_seeds

        write_seeds(corpus)
    findings.mkdir(exist_ok=True)
    limits = ["-rss_limit_mb=2048", "-timeout=60", "-max_len=40000", "-print_funcs=0"]
    failed = [
        target
        for target in arguments.targets
        if subprocess.call(
            [
                ROOT / "build/fuzz/bin/fuzzer",
                corpus / target,
                f"-max_total_time={round(arguments.minutes * 60)}",
                f"-artifact_prefix={findings / target}-",
                *limits,
            ],
            env=os.environ | {"RUSHLIGHT_FUZZ": target},
        )
    ]
    if failed:
        sys.exit(f"error: there are findings for {', '.join(failed)} in {findings}")


if __name__ == "__main__":
    main()
