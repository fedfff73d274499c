"""An output that replaces a file gives no more access than that one did, and lasts."""

import os
import stat
import struct
import subprocess

import pytest
import torch
from torch import nn

import rushlight

ACCESS_LIST = "system.posix_acl_access"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "model.pt2"
    torch.export.save(torch.export.export(nn.Linear(4, 3), (torch.ones(1, 4),)), path)
    return path


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [None, 0o600, 0o640, 0o666])
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("compile -o", "out.rush"),
        ("compile -o", "out.pte"),
        ("run --output", "out.npz"),
        ("inspect --html", "out.html"),
        ("bench --runs 1 --trace", "out.json"),
    ],
)
def test_a_replaced_output_keeps_its_mode(cli, source, tmp_path, command, name, mode):
    output = tmp_path / name
    if mode is not None:
        output.touch()
        output.chmod(mode)
    cli(*command.split(), output, source)
    assert output.stat().st_size > 0
    assert mode_of(output) == (mode or 0o644)


def test_replaced_graphs_keep_their_mode(cli, source, tmp_path):
    for _ in range(2):
        for path in tmp_path.glob("*.ir"):
            path.chmod(0o600)
        cli("inspect", source, "--dump-ir", tmp_path)
    assert {mode_of(path) for path in tmp_path.glob("*.ir")} == {0o600}


def test_saving_through_a_link_keeps_the_targets_mode_and_owner(source, tmp_path):
    (target := tmp_path / "target.rush").touch(0o600)
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(target, *owner)
    (tmp_path / "link.rush").symlink_to(target)
    rushlight.compile(source).save(tmp_path / "link.rush")
    assert target.stat().st_size > 0
    assert (mode_of(target), target.stat().st_uid, target.stat().st_gid) == (0o600, *owner)


def list_for_one_reader():
    """As in Linux's posix_acl_xattr.h: the owner, user 1234, the group, the mask and others."""
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def test_access_lists_are_kept_and_not_inherited(cli, source, tmp_path):
    listed, plain = tmp_path / "listed.rush", tmp_path / "plain.rush"
    listed.touch()
    plain.touch(0o640)
    try:
        os.setxattr(listed, ACCESS_LIST, list_for_one_reader())
    except OSError as error:
        pytest.skip(f"this file system has no access lists: {error}")
    os.setxattr(tmp_path, "system.posix_acl_default", list_for_one_reader())
    for output in (listed, plain):
        cli("compile", source, "-o", output)
    assert os.getxattr(listed, ACCESS_LIST) == list_for_one_reader()
    assert ACCESS_LIST not in os.listxattr(plain)


FAILING_SYNC = "#include <errno.h>\nint fsync(int file) { errno = EIO; return -1; }"


def test_a_file_that_does_not_reach_the_disk_replaces_nothing(cli, source, tmp_path):
    library = tmp_path / "failing.so"
    compiler = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
    subprocess.run(compiler, input=FAILING_SYNC, text=True, check=True)
    (output := tmp_path / "out.rush").write_bytes(b"old")
    environment = os.environ | {"LD_PRELOAD": str(library)}
    assert "cannot write" in cli("compile", source, "-o", output, status=1, env=environment).stderr
    assert output.read_bytes() == b"old"
