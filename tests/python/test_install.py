"""Each way to install gives something that does the main job away from the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from bench.options import ROOT

BUILD = ROOT / "build/dev"
APP, DIGITS = ROOT / "examples/embed", ROOT / "examples/digits/digits.pt2"

SCRIPT = """
import importlib.metadata, importlib.resources, importlib.util, numpy, rushlight
assert importlib.util.find_spec("torch") is None
assert (importlib.resources.files(rushlight) / "py.typed").is_file()
assert importlib.metadata.version("rushlight") == rushlight.__version__
pixels = numpy.zeros((1, 1, 8, 8), "float32")
pixels[..., 3:5] = 16
print(f"The chance that it is a 1: {rushlight.load('digits.rush')(pixels)[0, 1]:.3f}")
"""


@pytest.fixture(scope="module")
def answer():
    """Eager's, in the words of the programs in examples/embed."""
    pixels = torch.zeros(1, 1, 8, 8)
    pixels[..., 3:5] = 16
    return f"The chance that it is a 1: {torch.export.load(DIGITS).module()(pixels)[0, 1]:.3f}\n"


@pytest.fixture
def run(tmp_path):
    """Runs a command in a clean folder, with nothing of the dev build on any path."""
    environment = os.environ | {
        "PATH": f"{tmp_path}/venv/bin:{tmp_path}/sdk/bin:{os.defpath}",
        "PYTHONPATH": "",
        "PKG_CONFIG_PATH": f"{tmp_path}/sdk/lib/pkgconfig",
        # With the dev preset's flags, ccache has most of the objects.
        "SKBUILD_CMAKE_DEFINE": "CMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG;"
        "RUSHLIGHT_WARNINGS_AS_ERRORS=ON",
        "CXX": "c++",
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CCACHE_BASEDIR": str(tmp_path),
        "CCACHE_NOHASHDIR": "1",
        "TMPDIR": str(tmp_path),
    }

    def run(*command, **changes):
        result = subprocess.run(
            command, cwd=tmp_path, env=environment | changes, text=True, capture_output=True
        )
        assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
        return result.stdout

    return run


def check_python_package(run, source, answer):
    run(sys.executable, "-m", "venv", "venv")
    run("pip", "install", source)
    assert "--quantize" in run("rushlight-export", "--help")
    run("rushlight", "compile", DIGITS, "-o", "digits.rush")
    assert run("python", "-c", SCRIPT) == answer


@pytest.mark.full
@pytest.mark.parametrize("source", [str(ROOT), f"git+{ROOT.as_uri()}"], ids=["folder", "git"])
def test_pip_install(run, source, answer, tmp_path):
    check_python_package(run, source, answer)
    assert (tmp_path / "venv/bin/rushlight").read_bytes().startswith(b"\x7fELF")


@pytest.mark.full
def test_the_wheel_from_the_sdist_is_self_contained(run, answer, tmp_path):
    run(ROOT / "tools/build_wheel.sh", "dist", PATH=f"{Path(sys.executable).parent}:{os.defpath}")
    [wheel] = tmp_path.glob("dist/*manylinux*.whl")
    assert len(list(tmp_path.glob("dist/*.tar.gz"))) == 1
    check_python_package(run, wheel, answer)
    [module] = tmp_path.glob("venv/lib/*/site-packages/rushlight/_native*.so")
    outside = re.findall(r"(\S+?)\.so\S* => /(?:usr/)?lib", run("ldd", module))
    assert set(outside) <= {"libc", "libm", "libgcc_s", "libstdc++", "libz", "libpthread", "libdl"}


@pytest.fixture
def installed(run, tmp_path):
    """In `sdk`, to which it is moved from where it was installed."""
    run("cmake", "--install", BUILD, "--prefix", "elsewhere")
    (tmp_path / "elsewhere").rename(tmp_path / "sdk")
    run("rushlight", "compile", DIGITS, "-o", "digits.rush")


@pytest.mark.parametrize("is_static", [False, True])
def test_c_through_pkg_config(run, installed, answer, tmp_path, is_static):
    if is_static:
        for library in tmp_path.glob("sdk/lib/*.so*"):
            library.unlink()
    flags = run("pkg-config", "--cflags", "--libs", *["--static"] * is_static, "rushlight").split()
    run("cc", "-std=c99", "-pedantic", "-Wall", "-Werror", APP / "classify.c", *flags)
    assert run("./a.out", LD_LIBRARY_PATH="sdk/lib") == answer


def check_app(run, answer, *settings):
    run("cmake", "-S", APP, "-B", "app", "-G", "Ninja", *settings)
    run("cmake", "--build", "app", "--parallel", str(os.cpu_count()))
    for name in ("c_runtime", "cpp_runtime", "c_runtime_shared", "cpp_runtime_shared"):
        assert run(f"app/classify_{name}") == answer


def test_find_package(run, installed, answer, tmp_path):
    check_app(run, answer, f"-DCMAKE_PREFIX_PATH={tmp_path}/sdk")
    run("app/compile", DIGITS, "again.rush")
    assert (tmp_path / "again.rush").read_bytes() == (tmp_path / "digits.rush").read_bytes()
    with pytest.raises(AssertionError, match=r"error: .*absent\.pt2"):
        run("app/compile", "absent.pt2", "again.rush")


@pytest.mark.full
def test_fetch_content_needs_none_of_the_compilers_dependencies(run, cli, answer, tmp_path):
    cli("compile", DIGITS, "-o", tmp_path / "digits.rush")
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    check_app(run, answer, f"-DREPOSITORY={ROOT.as_uri()}", f"-DTAG={commit}")
    settings = (tmp_path / "app/CMakeCache.txt").read_text()
    assert not re.search("fmt_DIR|simdjson|LibArchive|glslang|CLI11|EIGEN|PCRE2|SNDFILE", settings)


def test_the_archive_and_the_runtimes_size(run, answer, tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    [archive] = tmp_path.glob("rushlight-*.tar.gz")
    (tmp_path / "sdk").mkdir()
    run("tar", "xf", archive, "-C", "sdk", "--strip-components=1")
    run("rushlight", "compile", DIGITS, "-o", "digits.rush")
    run("cc", APP / "classify.c", *run("pkg-config", "--cflags", "--libs", "rushlight").split())
    assert run("./a.out", LD_LIBRARY_PATH="sdk/lib") == answer
    assert (tmp_path / "sdk/lib/librushlight.so").stat().st_size < 2 << 20  # With the GPU drivers.


def test_running_a_model_imports_no_torch(cli, answer, tmp_path):
    cli("compile", DIGITS, "-o", tmp_path / "digits.rush")
    script = "import sys, numpy, rushlight\n" + SCRIPT[SCRIPT.index("pixels =") :]
    script += "assert 'torch' not in sys.modules"
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == answer
    )


@pytest.mark.full
def test_make_demo(run):
    assert re.search(r"Same as PyTorch +100 of 100", run("make", "-C", ROOT, "demo"))
