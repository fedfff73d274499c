"""Exports each causal architecture of transformers, and compares greedy tokens.

It fails on any wrong result, and if too few of those that transformers runs match.
"""

import argparse
import collections
import logging
import multiprocessing
import os
import sys

import torch
import transformers

from architectures.configs import KINDS
from architectures.verdicts import Outcome, judge

LEAST_SHARE = 0.9


def main() -> int:
    parser = argparse.ArgumentParser(prog="architectures", description=__doc__)
    parser.add_argument("kinds", nargs="*", help="model types, such as llama; default: all")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="default: %(default)s")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(KINDS):
        parser.error(f"expected causal model types, found {', '.join(sorted(unknown))}")
    kinds = options.kinds or KINDS
    torch.set_num_threads(1)
    logging.disable()
    transformers.logging.disable_progress_bar()

    counts = collections.Counter()
    with multiprocessing.get_context("fork").Pool(options.jobs) as pool:
        for kind, (outcome, detail) in zip(kinds, pool.imap(judge, kinds), strict=True):
            counts[outcome] += 1
            print(f"{kind:28}{outcome.value:14}{detail}".rstrip(), flush=True)
    share = counts[Outcome.MATCHES] / max(len(kinds) - counts[Outcome.DOES_NOT_RUN], 1)
    print(f"\ntransformers {transformers.__version__}: ", end="")
    print(", ".join(f"{counts[outcome]} {outcome.value}" for outcome in Outcome), end="")
    print(f". Of those that run, {share:.1%} match.")
    return int(counts[Outcome.WRONG] > 0 or (not options.kinds and share < LEAST_SHARE))


if __name__ == "__main__":
    sys.exit(main())
