"""Calibration data in each of its forms, good and bad, from Python and on the command line."""

import functools
import json
import os
import pty
import subprocess

import numpy as np
import pytest
import torch
from torch import nn

import rushlight
from harness.modules import Lookup
from harness.quantized import Subject, snr


@functools.cache
def one_input():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(6, 9), nn.ReLU(), nn.Linear(9, 2))
    return Subject(module, lambda: (torch.randn(2, 6),))


@functools.cache
def two_inputs():
    torch.manual_seed(0)
    return Subject(Lookup(), lambda: (torch.randn(2, 3), torch.randint(5, (2,))))


def file_bytes(each, calibration, folder):
    rushlight.compile(each.program, quantize="int8", calibration=calibration).save(
        folder / "a.rush"
    )
    return (folder / "a.rush").read_bytes()


def columns(each):
    return [np.stack(column) for column in zip(*each.calibration, strict=True)]


def in_one_buffer(samples):
    buffer = torch.empty_like(samples[0][0])
    return ((buffer.copy_(x),) for (x,) in samples)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda samples: (x for (x,) in samples),
        lambda samples: [[x.numpy()] for (x,) in samples],
        lambda samples: [{"input": x} for (x,) in samples],
        lambda samples: {"forward": reversed(samples)},
        in_one_buffer,
        lambda samples: torch.cat([x for (x,) in samples]),
        lambda samples: {"input": np.stack([x for (x,) in samples])},
    ],
)
def test_any_iterable_gives_the_same_file(arrange, tmp_path):
    each = one_input()
    expected = file_bytes(each, each.calibration, tmp_path)
    assert file_bytes(each, arrange(each.calibration), tmp_path) == expected
    assert file_bytes(each, each.calibration[:1], tmp_path) != expected


def save_stacked(folder, arrays):
    np.savez(folder / "all.npz", *arrays)
    return folder / "all.npz"


def save_joined(folder, arrays):
    np.savez_compressed(folder / "all.npz", *(np.concatenate(array) for array in arrays))
    return folder / "all.npz"


def save_by_input(folder, arrays):
    for position, array in enumerate(arrays):
        np.save(folder / f"input_{position}.npy", array)
    return folder


def save_by_sample(folder, arrays):
    (folder / "notes.txt").write_text("not data")
    for index, sample in enumerate(zip(*arrays, strict=True)):
        if len(sample) == 1:
            np.save(folder / f"{index}.npy", sample[0])
        else:
            np.savez(folder / f"{index}.npz", ids=sample[1], x=sample[0])
    return folder


@pytest.mark.parametrize("make", [one_input, two_inputs])
@pytest.mark.parametrize("save", [save_stacked, save_joined, save_by_input, save_by_sample])
def test_each_arrangement_of_files_gives_the_same_file(make, save, tmp_path, cli):
    each = make()
    (tmp_path / "data").mkdir()
    data = save(tmp_path / "data", columns(each))
    expected = file_bytes(each, each.calibration, tmp_path)
    assert file_bytes(each, data, tmp_path) == expected
    torch.export.save(each.program, tmp_path / "m.pt2")
    cli(
        "compile",
        "m.pt2",
        "-o",
        "b.rush",
        "--quantize",
        "int8",
        "--calibration",
        data,
        cwd=tmp_path,
    )
    assert (tmp_path / "b.rush").read_bytes() == expected


GOOD = (torch.ones(2, 3), torch.tensor([0, 1]))


@pytest.mark.parametrize(
    ("calibration", "message"),
    [
        (None, "int8 needs calibration data"),
        ([], "calibration data is empty"),
        (3, "expected a path or an iterable"),
        ("nowhere.npz", "nowhere.npz: expected calibration data, found no such file"),
        ({"encoder": [GOOD]}, "expected a method.*found 'encoder'"),
        ([GOOD, GOOD[:1]], "sample 1: .*expected 2 arguments, found 1"),
        ([GOOD, GOOD, (torch.ones(2, 4), GOOD[1])], "sample 2: input 'x': .*to be 3, found 4"),
        ([(GOOD[0].double(), GOOD[1])], "sample 0: input 'x': expected float32, found float64"),
        ([GOOD, (GOOD[0] / torch.tensor([1, 1, 0]), GOOD[1])], r"sample 1: .*'x'.*inf at \[0, 2\]"),
        ([GOOD, (GOOD[0] * torch.nan, GOOD[1])], "sample 1: input 'x': expected finite.*nan"),
        ([GOOD, (GOOD[0], torch.tensor([0, 7]))], "sample 1: .*7"),
    ],
)
def test_bad_calibration_is_named(calibration, message):
    with pytest.raises(rushlight.Error, match=message):
        rushlight.compile(
            {"forward": two_inputs().program}, quantize="int8", calibration=calibration
        )


def test_an_iterables_own_failure_passes_through():
    def samples():
        yield GOOD
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        rushlight.compile(two_inputs().program, quantize="int8", calibration=samples())


@pytest.fixture
def folder(tmp_path):
    torch.export.save(one_input().program, tmp_path / "one.pt2")
    torch.export.save(two_inputs().program, tmp_path / "two.pt2")
    np.savez(tmp_path / "one.npz", *columns(one_input()))
    np.savez(tmp_path / "two.npz", *columns(two_inputs()))
    return tmp_path


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({}, "bad.npz: the calibration data is empty"),
        ({"x": np.ones((0, 2, 3), "f"), "ids": np.ones((0, 2), int)}, "data is empty"),
        ({"x": np.ones((4, 2, 3), "f")}, "input 'ids' is missing"),
        ({"x": np.ones((4, 2, 3), "f"), "ids": np.ones((3, 2), int)}, "expected 4 samples"),
        ({"x": np.ones((4, 2, 5), "f"), "ids": np.ones(2, int)}, "sample 0: input 'x'"),
        ({"x": np.ones((4, 2, 3), "f"), "ids": np.ones(2)}, "expected int64, found float64"),
        ({"x": np.float32([[1] * 3] * 5 + [[np.nan] * 3]), "ids": np.ones(2, int)}, "sample 2"),
    ],
)
def test_bad_files_are_named_and_nothing_is_written(arrays, message, folder, cli):
    np.savez(folder / "bad.npz", **arrays)
    command = "compile two.pt2 -o out.rush -q int8 --calibration bad.npz"
    assert message in cli(*command.split(), status=1, cwd=folder).stderr
    assert not (folder / "out.rush").exists()


def test_methods_flags_and_the_report_on_the_command_line(folder, cli):
    command = (
        "compile --calibration a=one.npz --calibration b=two.npz a=one.pt2 b=two.pt2 -o out.rush "
        "--quantize int8 --per-tensor --observer minmax --precision fp16 --group-size 8 "
        "--overrides 2=int4,type:Embedding=none --min-snr 5 --report out.json"
    )
    printed = cli(*command.split(), cwd=folder).stdout
    report = json.loads((folder / "out.json").read_text())
    schemes = {(row["method"], row["module"]): row["scheme"] for row in report["layers"]}
    assert schemes == {
        ("a", "0"): "int8",
        ("a", "2"): "int4",
        ("b", "table"): "fp32",
        ("b", "head"): "int8",
    }
    assert f"a: output_0  {report['outputs'][0]['snr']:.1f} dB" in printed
    method = rushlight.load(folder / "out.rush").method("b")
    assert snr(method(*GOOD)[0], two_inputs().module(*GOOD)[0]) > 25


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("-q int8", 1, "int8 needs calibration data"),
        ("--calibration one.npz", 1, "nothing is to be quantized"),
        ("-q int8 --calibration one.npz --calibration b=one.npz", 1, "no such method"),
        ("-q int4 --overrides 0", 2, "expected FILTER=SCHEME"),
        ("-q int4 --overrides fc=none", 1, "'fc' matches no module"),
        ("--report out.json", 2, "--report needs something"),
    ],
)
def test_bad_flags(flags, status, message, folder, cli):
    result = cli("compile", "one.pt2", "-o", "out.rush", *flags.split(), status=status, cwd=folder)
    assert message in result.stderr
    assert not (folder / "out.rush").exists()


def test_a_terminal_sees_the_bar_grow(folder):
    ours, theirs = pty.openpty()
    command = "rushlight inspect one.pt2 -q int8 --calibration one.npz"
    subprocess.run(
        command.split(),
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        check=True,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        shown = terminal.read(1 << 12).decode()
    assert f"Calibrating [{'#' * 12:24}] 6/12\r" in shown


def test_a_pipe_sees_nothing_of_it(cli, folder):
    assert (
        cli("inspect", "one.pt2", "-q", "int8", "--calibration", "one.npz", cwd=folder).stderr == ""
    )
