"""What the machine is, and the most that it can do."""

import json
import os
import platform
import re
import subprocess
from dataclasses import astuple, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Limits:
    """For one number of threads and the instruction set in use: see src/cli/machine.h."""

    #: float32 operations a second. A multiply-add counts as two.
    flops: float
    #: The same for exact int8 products.
    integer_ops: float
    #: Bytes read from main memory a second.
    bandwidth: float

    def best_with(self, other: "Limits") -> "Limits":
        return Limits(*map(max, astuple(self), astuple(other)))


def measure_limits(program: Path, threads: int) -> Limits:
    result = subprocess.run([program, str(threads)], check=True, stdout=subprocess.PIPE)
    return Limits(**json.loads(result.stdout))


def processor() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.M))
    if "model name" in fields and "cpu family" in fields:
        return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"
    return f"{platform.machine()} (part {fields.get('CPU part', 'unknown')})"


def has_bf16() -> bool:
    flags = Path("/proc/cpuinfo").read_text().split()
    return not {"avx512_bf16", "amx_bf16", "bf16"}.isdisjoint(flags)


def describe() -> str:
    cores = len(os.sched_getaffinity(0))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{processor()}, {cores} cores, {memory:.0f} GiB, Linux {platform.release()}"
