"""The inner loops of the Arm64 build (`make test-arm64`), read from its disassembly."""

import re
import subprocess

import pytest

from bench.options import ROOT

OBJECTS = ROOT / "build/arm64/src/runtime/cpu/CMakeFiles"
#: A load or a store of a vector register, on the stack.
SPILL = re.compile(r"(ld|st)\w* \{?[qv]\d.*\[sp\b")


def inner_loops(path):
    """The instructions of each loop that has no branch but its last."""
    listing = subprocess.check_output(
        ["aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", path], text=True
    )
    run = []
    for address, text in re.findall(r"^ +([0-9a-f]+):\t(.*)$", listing, re.M):
        run.append((int(address, 16), text.replace("\t", " ")))
        if branch := re.match(r"(?:b|bl|b\.\w+|cbn?z|tbn?z)\t.*?([0-9a-f]+) <|ret", text):
            start = int(branch[1] or "0", 16)
            if run[0][0] <= start < run[-1][0] and branch[1]:
                yield [instruction for at, instruction in run if at >= start]
            run = []


def tiles(isa, source, product, least):
    loops = inner_loops(OBJECTS / f"rushlight_cpu_{isa}.dir/{source}.cpp.o")
    found = [loop for loop in loops if sum(x.startswith(product) for x in loop) >= least]
    assert len(found) >= 4
    return found


@pytest.mark.parametrize(
    ("isa", "source", "product"),
    [
        ("neon", "gemm/float_micro_kernels", "fmla"),
        ("neon", "gemm/integer_micro_kernels", "sdot"),
        ("neon", "conv/depthwise", "fmla"),
        ("neon", "gemm/requantizing_tiles", "sdot"),
        ("neon", "attention/decode", "fmla"),
        ("neon", "attention/tiles", "fmla"),
    ],
)
def test_sums_stay_in_registers(isa, source, product):
    assert [x for loop in tiles(isa, source, product, 8) for x in loop if SPILL.match(x)] == []


@pytest.mark.parametrize(
    ("isa", "source", "product"),
    [("neon", "gemm/float_micro_kernels", "fmla"), ("neon", "gemm/integer_micro_kernels", "sdot")],
)
def test_the_large_tiles_multiply_by_lane(isa, source, product):
    products = [
        x for loop in tiles(isa, source, product, 36) for x in loop if x.startswith(product)
    ]
    assert [x for x in products if not x.endswith("]")] == []
