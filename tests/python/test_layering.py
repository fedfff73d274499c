"""Includes point one way, down to the base, and only src/os knows the system."""

import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# Every folder, from the bottom up. A file may include its own folder and those before it.
FOLDERS = """
    base format os os/posix
    runtime runtime/contracts runtime/reference runtime/cpu runtime/cpu/simd
    runtime/cpu/elementwise runtime/cpu/gemm runtime/cpu/conv runtime/cpu/attention
    runtime/cpu/reduction runtime/cpu/fft runtime/cpu/sampling
    runtime/gpu runtime/gpu/vulkan runtime/gpu/webgpu runtime/gpu/webgpu/native
    runtime/delegate runtime/host
    support
    tasks tasks/text tasks/templates tasks/grammar tasks/generation tasks/image tasks/encoding
    tasks/speech tasks/c_api
    compiler compiler/ir compiler/ops compiler/text compiler/passes compiler/quantize
    compiler/partition compiler/lower compiler/plan compiler/write
    compiler/import/aten compiler/import/aten/ops compiler/import/pt2
    compiler/interchange/schemas compiler/interchange/network compiler/interchange/tflite
    compiler/interchange/pte/read compiler/interchange/pte/write
    compiler/backends compiler/backends/cpu compiler/backends/gpu compiler/backends/gpu/wgsl
    compiler/backends/delegate compiler/backends/npu compiler/backends/plugin
    compiler/driver
    frontend server cli/page cli python/native web/native
""".split()  # noqa: SIM905
#: The first may not include the second, though it comes later.
APART = [
    ("compiler", "tasks"),
    ("compiler/partition", "compiler/quantize"),
    ("compiler/lower", "compiler/passes"),
    ("compiler/lower", "compiler/quantize"),
    ("compiler/backends/delegate", "compiler/backends/gpu"),
    ("compiler/backends/npu", "compiler/backends/gpu"),
    ("compiler/backends/plugin", "compiler/backends/gpu"),
    ("compiler/backends/plugin", "compiler/backends/npu"),
    ("web", "os"),
    ("web", "runtime/host"),
    ("web", "support"),
]
PUBLIC_HEADERS = {
    "base": ["platform.h", "status.h", "tensor.h", "version.h"],
    "runtime": [
        "cpu.h",
        "custom.h",
        "firmware.h",
        "gpu.h",
        "host.h",
        "model.h",
        "npu.h",
        "plugin.h",
        "program.h",
        "rushlight.h",
        "session.h",
    ],
    "support": ["error.h", "shared.h"],
    "tasks": [
        "classifier.h",
        "embedder.h",
        "generator.h",
        "image.h",
        "tasks.h",
        "tokenizer.h",
        "transcriber.h",
    ],
    "compiler": ["compiler.h", "quantization.h", "verify.h"],
}

#: Any other header in C's style that is not the project's is taken to be the system's.
LIBRARY_HEADERS = re.compile(
    r"(CLI|SPIRV|flatbuffers|fmt|glslang|hwy|nanobind|vulkan)/.*|(\w*intrin|arm_neon|cpuid|wasm_simd128"
    r"|stddef|stdint|archive|archive_entry|libdeflate|mpg123|pcre2|samplerate|simdjson|sndfile"
    r"|utf8proc|httplib|jpeglib|jerror|png|libexif/exif-\w+)\.h"
)
PLATFORM_MACROS = re.compile(
    r"\b(?:__(?:linux|gnu_linux|unix|ANDROID|APPLE|MACH|\w+BSD|GLIBC|BIONIC|CYGWIN|MINGW)\w*"
    r"|_WIN(?:32|64)|_POSIX_\w+|TARGET_OS_\w+)"
)


def folder_of(path):
    """The folder of a file, given its path from the root."""
    match path.parts:
        case ("include", "rushlight", name):
            folders = [folder for folder, names in PUBLIC_HEADERS.items() if name in names]
            assert folders, f"add {name} to PUBLIC_HEADERS"
            return folders[0]
        case ("src", *parts, _) | (*parts, _):
            folder = "/".join(parts)
            assert folder in FOLDERS, f"add {folder} to FOLDERS"
            return folder


def resolve(includer, name):
    """The project's file that an include names, or None for another library's."""
    if name.endswith("_generated.h"):
        return Path("src", name)
    for folder in (includer.parent, "include", "src"):
        if (ROOT / folder / name).is_file():
            return Path(os.path.normpath(Path(folder, name)))
    return None


def violations(path, text):
    is_port = folder_of(path).startswith("os/")
    if not is_port:
        yield from (f"{path} tests {macro}" for macro in PLATFORM_MACROS.findall(text))
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
        included = resolve(path, name)
        if included is None:
            if not is_port and name.endswith(".h") and not LIBRARY_HEADERS.fullmatch(name):
                yield f"{path} includes {name}: use src/os, or add it to LIBRARY_HEADERS"
            continue
        ours, theirs = folder_of(path), folder_of(included)
        upward = FOLDERS.index(theirs) > FOLDERS.index(ours)
        exposes_private = path.parts[0] == "include" and included.parts[0] != "include"
        sideways = any(ours.startswith(a) and theirs.startswith(b) for a, b in APART)
        # The driver knows a backend only by its row in this file.
        names_a_backend = ours == "compiler/driver" and theirs.startswith("compiler/backends/")
        names_a_port = theirs.startswith("os/") and ours != theirs
        if upward or sideways or exposes_private or (names_a_backend and path.stem != "backends"):
            yield f"{path} includes {name}"
        if names_a_port:
            yield f"{path} includes {name}, which only one system has"


def test_includes_point_down():
    files = [
        file
        for folder in ("include", "src", "python", "web/native")
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".h", ".cpp", ".inc")
    ]
    assert {folder_of(file.relative_to(ROOT)) for file in files} == set(FOLDERS)
    assert [v for file in files for v in violations(file.relative_to(ROOT), file.read_text())] == []


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("src/runtime/x.cpp", '#include "support/error.h"'),
        ("src/runtime/x.cpp", "#include <rushlight/compiler.h>"),
        ("src/tasks/x.cpp", "#include <rushlight/compiler.h>"),
        ("src/compiler/x.cpp", "#include <rushlight/tokenizer.h>"),
        ("src/compiler/ir/x.cpp", '#include "compiler/ops/control.h"'),
        ("src/compiler/quantize/x.cpp", '#include "compiler/lower/lower.h"'),
        ("src/compiler/lower/x.cpp", '#include "compiler/backends/gpu/generate.h"'),
        ("src/compiler/driver/x.cpp", '#include "compiler/backends/npu/target.h"'),
        ("src/compiler/backends/plugin/x.cpp", '#include "compiler/backends/npu/target.h"'),
        ("src/runtime/cpu/x.cpp", '#include "runtime/cpu/simd/vector.h"'),
        ("src/base/x.cpp", '#include "../format/header.h"'),
        ("src/base/x.cpp", '#include "format/rush_generated.h"'),
        ("src/tasks/x.cpp", "#include <unistd.h>"),
        ("src/os/x.h", "#include <sys/stat.h>"),
        ("python/native/x.cpp", "#include <pthread.h>"),
        ("src/runtime/host/x.cpp", '#include "os/posix/cgroup.h"'),
        ("src/cli/x.cpp", "#ifdef __linux__"),
        ("src/runtime/gpu/x.cpp", "#if defined(__ANDROID__)"),
        ("include/rushlight/model.h", '#include "base/half.h"'),
    ],
)
def test_a_wrong_include_is_noticed(path, line):
    assert list(violations(Path(path), line))
