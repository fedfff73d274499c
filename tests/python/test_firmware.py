"""The keyword spotter on an emulated Cortex-M4, and the size of what it links."""

import re
import subprocess
import sys

import pytest

import rushlight
from bench.options import ROOT

pytestmark = pytest.mark.full
EXAMPLE = ROOT / "examples/keywords"


def output_of(*command, status=0):
    result = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1800,
    )
    assert result.returncode == status, result.stdout
    return result.stdout


def code_bytes(*files):
    """Of code and constants."""
    sections = [line.split() for line in output_of("size", "-A", *files).splitlines()]
    return sum(int(x[1]) for x in sections if x and x[0].startswith((".text", ".rodata", ".data")))


def core_bytes(build, tools=""):
    """What loading a program and running it links of the core, when it is given no kernels."""
    [core] = build.glob("**/librushlight_core.a")
    entries = re.findall(
        r" T (_ZNK?9rushlight(?:7Program4load|7Session|14FixedAllocator)\w+)",
        output_of(f"{tools}nm", core),
    )
    assert len(entries) > 10
    kept = [f"--undefined={name}" for name in entries]
    output_of(f"{tools}ld", "-r", "--gc-sections", *kept, core, "-o", build / "core.o")
    return code_bytes(build / "core.o")


def emulate(build, status=0):
    machine = ["-machine", "mps2-an386", "-nographic", "-semihosting"]
    return output_of("qemu-system-arm", *machine, "-kernel", build / "keywords", status=status)


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    """Its build, and the host's scores."""
    build = tmp_path_factory.mktemp("firmware")
    scores = subprocess.check_output([sys.executable, EXAMPLE / "make_model.py", build], text=True)
    toolchain = ["--toolchain", ROOT / "cmake/cortex-m.toolchain.cmake"]
    settings = ["-DCMAKE_BUILD_TYPE=MinSizeRel", f"-DMODEL_FOLDER={build}"]
    output_of("cmake", "-S", EXAMPLE, "-B", build, "-G", "Ninja", *toolchain, *settings)
    output_of("cmake", "--build", build)
    return build, scores


def test_it_gives_the_hosts_integers(firmware):
    build, scores = firmware
    assert len(set(scores.splitlines())) == 4
    assert emulate(build) == scores


def test_it_is_small_and_has_only_its_own_kernels(firmware):
    build, _ = firmware
    core, image = core_bytes(build, "arm-none-eabi-"), code_bytes(build / "keywords")
    print(f"Cortex-M4: core {core}, image without the model {image}")
    assert 0 < core < 32_000
    model = rushlight.load(build / "keywords.rush").inspect()
    assert image + model["file_bytes"] - model["weight_bytes"] < 100_000
    symbols = output_of("arm-none-eabi-nm", "-C", build / "keywords")
    assert "reference::integer_conv" in symbols
    for absent in ("reference::attention", " malloc", "__cxa_throw", " erf"):
        assert absent not in symbols


def test_the_core_is_small_on_this_cpu_too(tmp_path):
    settings = ["-DCMAKE_BUILD_TYPE=MinSizeRel", "-DRUSHLIGHT_BUILD_COMPILER=OFF"]
    output_of("cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", *settings)
    output_of("cmake", "--build", tmp_path, "--target", "rushlight_core")
    core = core_bytes(tmp_path)
    print(f"This CPU: core {core}")
    assert 0 < core < 32_000
