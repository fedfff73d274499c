"""A .rush that is damaged, or that changes while it is loaded, never gives other numbers."""

import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

import rushlight
from harness.modules import Function

WIDTH = 512
X = torch.linspace(-1, 1, WIDTH)[None]


def linear(seed, outputs=2048):
    """By default, its file is too large to be copied whole at load."""
    torch.manual_seed(seed)
    return nn.Linear(WIDTH, outputs).requires_grad_(False)


def flip_a_bit(path, within):
    """The first element of `within` must occur once in the file."""
    contents = bytearray(path.read_bytes())
    needle = within.flatten()[:1].numpy().tobytes()
    assert contents.count(needle) == 1
    contents[contents.index(needle)] ^= 1
    path.write_bytes(contents)


class Reader(nn.Module):
    """Reads one tensor, in the way that `use` says."""

    def __init__(self, use):
        super().__init__()
        self.register_buffer("values", torch.randn(300, WIDTH))
        self.use = use

    def forward(self, x):
        return self.use(x, self.values)


USES = {
    "product": lambda x, values: x @ values.T,
    "elementwise": lambda x, values: x + values,
    "table": lambda x, values: values[(x[0, :3] > 2).long() + 7],
    "result": lambda x, values: (x + 1, values),
    "state": lambda x, values: values.add_(x).sum(0),
}


@pytest.mark.parametrize(
    ("use", "backend"),
    [*((use, "cpu") for use in USES), ("product", "vulkan"), ("state", "vulkan")],
)
def test_a_damaged_weight_fails_every_call(use, backend, tmp_path, seeded):
    module, path = Reader(USES[use]), tmp_path / "model.rush"
    rushlight.compile(module, (X,), backend=backend, fallback=backend == "cpu").save(path)
    flip_a_bit(path, module.values)
    with pytest.raises(rushlight.Error, match="checksum"):
        model = rushlight.load(path)
        with pytest.raises(rushlight.Error, match="checksum"):
            model(X)
        model.reset()
        model(X)
    rushlight.load(path, verify=False)(X)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("place", [0.01, 0.3, 0.6, 0.999])
def test_damage_is_found_anywhere_in_a_large_weight(threads, place, large_file, tmp_path):
    contents = bytearray(large_file)
    contents[int(place * len(contents))] ^= 1
    (path := tmp_path / "model.rush").write_bytes(contents)
    with pytest.raises(rushlight.Error, match="checksum"):
        rushlight.load(path, threads=threads)(X)


@pytest.fixture(scope="module")
def large_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "model.rush"
    rushlight.compile(linear(0, 7001), (X,)).save(path)
    return path.read_bytes()


def test_only_what_a_call_reads_is_compared(cli, tmp_path):
    sound, damaged, path = linear(0, 8), linear(1, 8), tmp_path / "model.rush"
    rushlight.compile({"sound": (sound, (X,)), "damaged": (damaged, (X,))}).save(path)
    flip_a_bit(path, damaged.weight)
    torch.testing.assert_close(rushlight.load(path).method("sound")(X), sound(X))
    np.save(tmp_path / "x.npy", X.numpy())
    run = ["run", path, "--input", tmp_path / "x.npy", "--method", "damaged"]
    assert "checksum" in cli(*run, status=1).stderr
    cli(*run, "--no-verify")


@torch.library.custom_op("integrity::pause", mutates_args=())
def pause(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


pause.register_fake(torch.empty_like)


class Live:
    """A loaded model, its file, and another of the same size. `during` runs within a call."""

    def __init__(self, files, folder):
        self.path, self.other, self.same = (folder / f"{x}.rush" for x in "abc")
        for path, contents in zip((self.path, self.other, self.same), files, strict=True):
            path.write_bytes(contents)
        self.during = lambda: None
        self.model = rushlight.load(self.path, ops={"integrity::pause": self._pause})
        self.first = self.model(X)

    def _pause(self, x):
        self.during()
        return x


def files_of(outputs, folder):
    files = []
    for seed in (0, 1):
        module = nn.Sequential(Function(pause), linear(seed, outputs))
        rushlight.compile(module, (X,), attachments={"a": b"text"}).save(folder / "model.rush")
        files.append((folder / "model.rush").read_bytes())
    return [*files, files[0]]


@pytest.fixture(scope="module")
def mapped_files(tmp_path_factory):
    return files_of(2048, tmp_path_factory.mktemp("mapped"))


@pytest.fixture
def live(mapped_files, tmp_path):
    return Live(mapped_files, tmp_path)


def write_in_place(live):
    with live.path.open("r+b") as file:
        file.write(live.other.read_bytes())


def write_and_restore_the_time(live):
    before = live.path.stat()
    write_in_place(live)
    os.utime(live.path, ns=(before.st_atime_ns, before.st_mtime_ns))


def write_through_a_mapping(live):
    np.memmap(live.path, np.uint8, "r+")[100_000:200_000] = 0


CHANGES = {
    "copy": lambda live: shutil.copyfile(live.other, live.path),
    "in place": write_in_place,
    "time restored": write_and_restore_the_time,
    "mapping": write_through_a_mapping,
    "emptied": lambda live: os.truncate(live.path, 0),
    "halved": lambda live: os.truncate(live.path, live.path.stat().st_size // 2),
}


@pytest.mark.parametrize("is_during", [False, True], ids=["between calls", "during a call"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_a_mapped_file_fails_the_call(live, change, is_during):
    description = live.model.inspect()
    if is_during:
        live.during = lambda: CHANGES[change](live)
    else:
        CHANGES[change](live)
    with pytest.raises(rushlight.Error, match=r"a\.rush: the file was overwritten or truncated"):
        live.model(X)
    live.model.reset()
    with pytest.raises(rushlight.Error, match="overwritten or truncated"):
        _ = live.model.attachments
    assert live.model.inspect() == description


def test_a_call_fails_even_if_the_file_is_put_back_before_it_ends(live):
    live.during = lambda: [shutil.copyfile(x, live.path) for x in (live.other, live.same)]
    with pytest.raises(rushlight.Error, match="written to during this call"):
        live.model(X)
    live.during = lambda: None
    assert live.model(X).equal(live.first)


@pytest.mark.parametrize(
    "change",
    [
        lambda live: live.other.replace(live.path),
        lambda live: live.path.unlink(),
        lambda live: live.path.chmod(0o400),
        lambda live: live.path.touch(),
        lambda live: shutil.copyfile(live.same, live.path),
    ],
    ids=["renamed over", "removed", "chmod", "touched", "same bytes"],
)
def test_what_leaves_the_weights_alone_changes_nothing(live, change):
    change(live)
    assert live.model(X).equal(live.first)
    assert live.model.attachments == {"a": b"text"}


def test_a_small_file_keeps_its_results(tmp_path):
    live = Live(files_of(16, tmp_path), tmp_path)
    for change in ("copy", "emptied"):
        CHANGES[change](live)
        assert live.model(X).equal(live.first)


OTHER_BUS_ERROR = """
import mmap, sys, rushlight
model = rushlight.load(sys.argv[1], device="none")
with open(sys.argv[2], "r+b") as file:
    mapping = mmap.mmap(file.fileno(), 0)
    file.truncate(0)
    mapping[5000]
"""


@pytest.mark.parametrize("has_handler", [False, True])
def test_anothers_bus_error_is_passed_on(live, has_handler):
    flags = ["-X", "faulthandler"] if has_handler else []
    command = [sys.executable, *flags, "-c", OTHER_BUS_ERROR, live.path, live.other]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == -signal.SIGBUS
    assert ("Bus error" in result.stderr) == has_handler
