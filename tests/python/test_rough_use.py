"""Files as people really have them, files past the limits, and processes that are interrupted."""

import copy
import io
import json
import os
import resource
import signal
import subprocess
import sys
import time
import zipfile

import numpy as np
import psutil
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import rushlight
from harness.modules import Function

X = np.arange(8, dtype="float32").reshape(2, 4)


@pytest.fixture(scope="module")
def archive():
    torch.manual_seed(0)
    torch.export.save(
        torch.export.export(nn.Linear(4, 300), (torch.tensor(X),)), file := io.BytesIO()
    )
    return file.getvalue()


@pytest.fixture
def source(archive, tmp_path):
    (tmp_path / "model.pt2").write_bytes(archive)
    return tmp_path / "model.pt2"


def rezipped(archive, path, method, **replacements):
    """`replacements` are new contents, by the ends of members' stems."""
    with (
        zipfile.ZipFile(io.BytesIO(archive)) as old,
        zipfile.ZipFile(path, "w", method, compresslevel=1) as new,
    ):
        for name in old.namelist():
            chosen = (x for end, x in replacements.items() if name.split(".")[0].endswith(end))
            new.writestr(name, next(chosen, None) or old.read(name))
    return path


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_renamed_and_zipped_again(cli, archive, source, tmp_path, method):
    (folder := tmp_path / "mes modèles").mkdir()
    other = rezipped(archive, folder / "copie (1) é.zip", method)
    cli("compile", source, "-o", tmp_path / "clean.rush")
    cli("compile", other, "-o", folder / "à lire.rush")
    assert (folder / "à lire.rush").read_bytes() == (tmp_path / "clean.rush").read_bytes()


@pytest.mark.parametrize("is_zipped_again", [False, True])
def test_a_flipped_bit_in_a_weight_is_noticed(cli, archive, source, is_zipped_again):
    if is_zipped_again:
        rezipped(archive, source, zipfile.ZIP_STORED)
    contents = bytearray(source.read_bytes())
    with zipfile.ZipFile(source) as opened:
        weight = max(opened.infolist(), key=lambda member: member.file_size == 4800)
        contents[contents.index(opened.read(weight)) + 1000] ^= 1
    source.write_bytes(contents)
    assert f"'{weight.filename}' is damaged" in cli("inspect", source, status=1).stderr


def long_pickle():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as inner:
        inner.writestr("archive/data.pkl", b"\x80\x02" + b"N" * 5_000_000 + b".")
    return file.getvalue()


@pytest.mark.parametrize(
    ("member", "contents", "message"),
    [
        ("models/model", lambda: b"[" * 100_000 + b"]" * 100_000, "nested too deeply"),
        ("models/model", lambda: b"[" + b"0," * 17_000_000 + b"0]", "values of JSON"),
        ("sample_inputs/model", long_pickle, "pickle of at most"),
        ("weight_0", lambda: bytes(300 << 20), "inflates to at most"),
    ],
    ids=["nesting", "values", "pickle", "inflation"],
)
def test_past_a_limit_refusal_is_cheap(cli, archive, source, member, contents, message):
    rezipped(archive, source, zipfile.ZIP_DEFLATED, **{member: contents()})
    assert message in cli("run", source, status=1, preexec_fn=cap).stderr


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (10,) * 2)


def test_past_the_limit_on_nodes_refusal_is_cheap(cli, source):
    """Each call becomes about a hundred nodes, so the JSON stays within its own limit."""
    program = torch.export.export(Function(torch.special.ndtri), (torch.ones(2, 2),))
    torch.export.save(program, file := io.BytesIO())
    model = json.loads(zipfile.ZipFile(file).read("archive/models/model.json"))
    nodes = model["graph_module"]["graph"]["nodes"]
    nodes[:] = [nodes[0] | {"metadata": {}}] * 20_000
    rezipped(file.getvalue(), source, zipfile.ZIP_STORED, **{"models/model": json.dumps(model)})
    assert "nodes in a graph" in cli("run", source, status=1, preexec_fn=cap).stderr


def test_a_rank_past_the_limit():
    with pytest.raises(rushlight.Error, match=r"rank|dimensions"):
        rushlight.compile(Function(torch.sin), (torch.ones([1] * 13),))


def test_a_stride_at_the_limit_and_past_it(source):
    def through_a_file(stride):
        torch.export.save(torch.export.export(nn.MaxPool1d(2, stride), (x,)), source)
        return rushlight.compile(source)

    x = torch.randn(1, 2, 5)
    assert torch.equal(through_a_file(2**26).load()(x), F.max_pool1d(x, 2, 2**26))
    with pytest.raises(rushlight.Error, match=f"at most {2**26}, found {2**26 + 1}"):
        through_a_file(2**26 + 1)


def test_branches_in_a_pte_at_the_limit_and_past_it(source, tmp_path):
    """The archive is deepened by hand, as torch takes exponential time to trace such a program."""

    def branch(then):
        return lambda x: torch.cond(x.sum() > 0, then, lambda x: x * 3, (x,))

    def then_of(graph):
        (call,) = (node for node in graph["nodes"] if node["target"].endswith(".cond"))
        return call["inputs"][1]["arg"]["as_graph"]

    def read_back(depth):
        model = json.loads(zipfile.ZipFile(file).read("archive/models/model.json"))
        inner = then_of(model["graph_module"]["graph"])["graph"]
        for _ in range(depth - 2):
            then_of(inner)["graph"] = copy.deepcopy(inner)
        changed = {"models/model": json.dumps(model)}
        rezipped(file.getvalue(), source, zipfile.ZIP_STORED, **changed)
        rushlight.compile(source).save(tmp_path / "deep.pte")
        return rushlight.compile(tmp_path / "deep.pte").load()

    x = torch.ones(2)
    program = torch.export.export(Function(branch(branch(lambda x: x + 1))), (x,))
    torch.export.save(program, file := io.BytesIO())
    assert torch.equal(read_back(32)(x), x + 1)
    with pytest.raises(rushlight.Error, match="at most 32 nested"):
        read_back(33)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_compile_leaves_the_old_file(tmp_path, ending):
    torch.export.save(
        torch.export.export(nn.Linear(2048, 4096), (torch.ones(2048),)), tmp_path / "big.pt2"
    )
    (folder := tmp_path / "out").mkdir()
    (folder / "model.rush").write_bytes(b"old")
    command = [
        "rushlight",
        "compile",
        "big.pt2",
        "-o",
        "out/model.rush",
        "-q",
        "int4",
        "--no-report",
    ]
    restored = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with psutil.Popen(command, cwd=tmp_path, preexec_fn=restored) as child:
        # Stopped while it is looked at, so that it cannot finish in between.
        while True:
            child.suspend()
            os.waitpid(child.pid, os.WUNTRACED)
            if any(str(folder) in os.readlink(x) for x in os.scandir(f"/proc/{child.pid}/fd")):
                break
            child.resume()
            time.sleep(0.0005)
        child.send_signal(ending)
        child.resume()
        assert child.wait() == -ending
    assert [(path.name, path.read_bytes()) for path in folder.iterdir()] == [("model.rush", b"old")]


def test_compiling_over_a_file_that_is_in_use(cli, source, tmp_path):
    path = tmp_path / "model.rush"
    cli("compile", source, "-o", path)
    model = rushlight.load(path)
    before = model(X)
    rushlight.compile(Function(torch.neg), (torch.tensor(X),)).save(path)
    assert np.array_equal(model(X), before)
    assert np.array_equal(rushlight.load(path)(X), -X)


def test_memory_is_flat_over_many_loads(cli, source, tmp_path):
    cli("compile", source, "-o", tmp_path / "model.rush")

    def usage_after(count):
        for _ in range(count):
            rushlight.load(tmp_path / "model.rush", threads=2)(X)
        process = psutil.Process()
        return np.array([process.memory_info().rss >> 20, process.num_threads(), process.num_fds()])

    before = usage_after(50)
    assert (usage_after(1000) - before <= [1, 0, 0]).all()


FORK = """
import os, signal, sys, threading, numpy, rushlight
model, x = rushlight.load(sys.argv[1], threads=2), numpy.ones((256, 256), "float32")
expected = model(x)
def keep_busy():
    while True:
        model(x)
if sys.argv[2] == "busy":
    threading.Thread(target=keep_busy, daemon=True).start()
for _ in range(20):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            os._exit(0 if (model(x) == expected).all() else 1)
        except rushlight.Error as error:
            os._exit(0 if sys.argv[2] == "busy" and "middle of a call" in str(error) else 1)
    assert os.waitpid(child, 0)[1] == 0
os._exit(0)
"""


@pytest.mark.parametrize("parent", ["idle", "busy"])
def test_after_a_fork_a_model_works_or_says_why_not(tmp_path, parent):
    rushlight.compile(nn.Linear(256, 256), (torch.ones(256, 256),)).save(tmp_path / "model.rush")
    subprocess.run([sys.executable, "-c", FORK, tmp_path / "model.rush", parent], check=True)


@pytest.fixture(scope="module")
def volume_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("volume") / "model.pt2"
    sums, shapes = Function(lambda x: x.sum((1, 2))), (({0: torch.export.Dim.DYNAMIC},),)
    torch.export.save(
        torch.export.export(sums, (torch.ones(2, 512, 512),), None, dynamic_shapes=shapes), path
    )
    return path


def test_a_sparse_compressed_volume_is_read(cli, volume_model, tmp_path):
    volume = np.zeros((300, 512, 512), np.float32)
    volume[100:200, 200:300, 200:300] = 1
    np.savez_compressed(tmp_path / "volume.npz", volume)
    cli("run", volume_model, "--input", tmp_path / "volume.npz", "--output", tmp_path / "sums.npz")
    with np.load(tmp_path / "sums.npz") as saved:
        np.testing.assert_array_equal(saved["output_0"], volume.sum((1, 2)))


@pytest.mark.parametrize("flags", ["--input", "--quantize int8-dynamic --calibration"])
@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((1, 4096, 4096), "expected float32 [1.., 512, 512], found [1, 4096, 4096]"),
        ((1, 512, 512), "bytes of data, found 67108864"),
    ],
)
def test_an_array_that_the_input_cannot_take_is_not_inflated(
    cli, volume_model, tmp_path, flags, shape, message
):
    """Its checksum is wrong, which inflating it would have reported."""
    path = tmp_path / "large.npz"
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file,
        file.open("x.npy", "w") as member,
    ):
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f4", "fortran_order": False, "shape": shape}
        )
        member.write(bytes(64 << 20))
    with zipfile.ZipFile(path) as file:
        checksum = file.infolist()[0].CRC.to_bytes(4, "little")
    path.write_bytes(path.read_bytes().replace(checksum, b"1234"))
    assert message in cli("run", volume_model, *flags.split(), path, status=1).stderr
