"""Runs PyTorch's OpInfo samples, and prints what matches eager and what is refused.

It fails on any wrong result, and if too few of the float32 samples export or run.
"""

import argparse
import collections
import gc
import logging
import random
import sys
from collections.abc import Iterator

import torch

from opinfo.samples import DTYPES, Sample, all_ops, samples_of
from opinfo.verdicts import Outcome, judge

#: Of the float32 samples that export.
LEAST_SHARE_RUN = 0.92
#: A slice gives a rare op as many samples as a common one.
LEAST_SHARE_RUN_IN_A_SLICE = 0.8
#: Of those that eager runs. A fault in the suite itself would make every sample fail to export.
LEAST_SHARE_EXPORTED = 0.9


def chosen_samples(options: argparse.Namespace) -> Iterator[list[Sample]]:
    """In groups that are exported together."""
    names = options.ops or list(all_ops())
    if options.slice is None:
        yield from (samples_of(name, dtype) for dtype in options.dtypes for name in names)
        return
    rng = random.Random(options.seed)
    for dtype in options.dtypes:
        groups = (samples_of(name, dtype) for name in rng.sample(names, options.slice))
        yield [sample for group in groups for sample in rng.sample(group, min(len(group), 3))]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="opinfo", description=__doc__)
    parser.add_argument("ops", nargs="*", help="such as nn.functional.pad.reflect; default: all")
    parser.add_argument("--slice", type=int, metavar="N", help="3 samples of N ops for each dtype")
    parser.add_argument("--seed", type=int, default=0, help="chooses the slice")
    named = {str(dtype).removeprefix("torch."): dtype for dtype in DTYPES}
    parser.add_argument("--dtype", choices=named, help="default: each in turn")
    options = parser.parse_args()
    options.dtypes = [named[options.dtype]] if options.dtype else DTYPES
    if unknown := set(options.ops) - set(all_ops()):
        parser.error(f"expected names of OpInfos, found {', '.join(sorted(unknown))}")
    return options


def main() -> int:
    options = parse_options()
    torch.set_num_threads(1)
    logging.disable()  # PyTorch logs each failure to trace.
    gc.freeze()  # Or every collection walks the whole database.

    counts = {dtype: collections.Counter() for dtype in options.dtypes}
    refusals = collections.defaultdict(collections.Counter)
    for samples in chosen_samples(options):
        for sample, outcome, detail in judge(samples):
            counts[sample.dtype][outcome] += 1
            if outcome is Outcome.WRONG:
                print(f"WRONG {sample}: {detail}", flush=True)
            elif outcome is Outcome.REFUSED:
                refusals[detail][sample.op.full_name] += 1

    for reason, ops in sorted(refusals.items()):
        print(f"{reason} ({', '.join(f'{count} of {name}' for name, count in ops.items())})")
    print(f"\n{'':14}" + "".join(f"{outcome.value:>15}" for outcome in Outcome))
    for dtype, count in counts.items():
        print(f"{dtype!s:14}" + "".join(f"{count[outcome]:15}" for outcome in Outcome))

    is_right = not any(count[Outcome.WRONG] for count in counts.values())
    is_partial = options.ops or torch.float32 not in counts
    least_run = LEAST_SHARE_RUN if options.slice is None else LEAST_SHARE_RUN_IN_A_SLICE
    return 0 if is_right and (is_partial or is_broad(counts[torch.float32], least_run)) else 1


def is_broad(count: collections.Counter, least_run: float) -> bool:
    exported = count[Outcome.MATCHES] + count[Outcome.REFUSED] + count[Outcome.WRONG]
    share_exported = exported / max(exported + count[Outcome.NO_EXPORT], 1)
    share_run = count[Outcome.MATCHES] / max(exported, 1)
    print(f"\nfloat32: {share_exported:.1%} export, and {share_run:.1%} of those run and match")
    return share_exported >= LEAST_SHARE_EXPORTED and share_run >= least_run


if __name__ == "__main__":
    sys.exit(main())
