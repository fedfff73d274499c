"""The native program's commands, flags and exit statuses."""

import itertools
import json
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim, export
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import rushlight
from harness.modules import Function, Lookup, Total

MODULE = Lookup().requires_grad_(False)
SAMPLE = torch.randn(4, 3), torch.tensor([1, 2, 3, 4])
X, IDS = torch.randn(6, 3).numpy(), np.array([4, 0, 2, 1, 3, 0])


@pytest.fixture(scope="module")
def originals(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    rows = {0: Dim("rows", min=1, max=8)}
    torch.export.save(export(MODULE, SAMPLE, dynamic_shapes=(rows, rows)), folder / "model.pt2")
    torch.export.save(export(Total(), (torch.ones(3),)), folder / "total.pt2")
    cli("compile", "model.pt2", "-o", "model.rush", cwd=folder)
    np.save(folder / "x.npy", X)
    np.save(folder / "ids.npy", IDS)
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def assert_saved(*inputs):
    expected = MODULE(*map(torch.as_tensor, inputs))
    saved = np.load("out.npz")
    assert list(saved) == ["output_0", "output_1"]
    torch.testing.assert_close([torch.tensor(array) for array in saved.values()], list(expected))


@pytest.mark.parametrize(
    "command",
    [
        "run model.rush --input x.npy ids.npy --output out.npz",
        "run model.pt2 --input x.npy --input ids.npy --output out.npz --backend reference",
        "run -o out.npz --threads 3 --isa portable --method forward -i x.npy ids.npy model.rush",
    ],
)
def test_run(cli, command):
    cli(*command.split())
    assert_saved(X, IDS)


def test_a_pt2_runs_on_its_sample_inputs(cli):
    cli("run", "model.pt2", "--output", "out.npz")
    assert_saved(*SAMPLE)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("keys", [("ids", "x"), ("arr_1", "arr_0"), ("input_1", "X"), ("1", "0")])
def test_npz_keys_by_name_or_position(cli, save, keys):
    save("all.npz", **dict(zip(keys, (IDS, X), strict=True)))
    cli("run", "model.rush", "--input", "all.npz", "--output", "out.npz")
    assert_saved(X, IDS)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X}, "input 'ids' is missing"),
        ({"a": X, "b": IDS}, "'a' is not an input"),
        ({"x": X, "arr_0": X, "ids": IDS}, "input 'x' is given twice"),
    ],
)
def test_wrong_npz_keys(cli, arrays, message):
    np.savez("all.npz", **arrays)
    stderr = cli("run", "model.rush", "--input", "all.npz", status=1).stderr
    assert f"all.npz: {message}" in stderr
    assert "x: float32 [1..8, 3], ids: int64 [1..8]" in stderr


@pytest.mark.parametrize(("source", "name"), [("model.rush", "a.pt2"), ("model.pt2", "a.rush")])
def test_a_file_is_known_by_its_contents(cli, source, name):
    shutil.copy(source, name)
    cli("run", name, "--input", "x.npy", "ids.npy", "--output", "out.npz")
    assert_saved(X, IDS)


def test_summary(cli):
    x = torch.tensor([[1.5, float("nan"), -2], [0, 9, 4]])
    torch.export.save(export(Function(lambda x: x.add_(1)), (x,)), "mutates.pt2")
    assert cli("run", "mutates.pt2").stdout.splitlines() == [
        "output_0: float32 [2, 3]",
        "  2.5, nan, -1, 1, 10, 5",
        "  min -1, mean 3.5, max 10 at [1, 1], 1 NaN",
    ]


def test_several_methods(cli, folder):
    (folder / "lr=0.1").mkdir()
    shutil.copy("model.pt2", "lr=0.1/model.pt2")
    cli("compile", "lr=0.1/model.pt2", "sum=total.pt2", "-o", "both.rush")
    assert rushlight.load("both.rush").methods == ("forward", "sum")
    cli("run", "both.rush", "--input", "x.npy", "ids.npy", "--output", "out.npz")
    assert_saved(X, IDS)
    np.save("three.npy", np.arange(3, dtype=np.float32))
    assert "1, 2, 3" in cli("run", "both.rush", "--method", "sum", "--input", "three.npy").stdout


@pytest.mark.parametrize(("flags", "expected"), [([], 2), (["--share-state"], 3)])
def test_share_state(cli, flags, expected):
    cli("compile", "a=total.pt2", "b=total.pt2", "-o", "both.rush", *flags)
    model = rushlight.load("both.rush")
    model.method("a")(torch.ones(3))
    assert model.method("b")(torch.ones(3))[0] == expected


def test_inspect(cli, folder):
    description = json.loads(cli("inspect", "model.rush", "--json").stdout)
    assert description["file_bytes"] == (folder / "model.rush").stat().st_size
    assert description["weight_bytes"] >= sum(p.nbytes for p in MODULE.parameters())
    (method,) = description["methods"]
    assert method["name"] == "forward"
    assert method["arena_bytes"] > 0
    assert method["inputs"][1] == {
        "name": "ids",
        "dtype": "int64",
        "dims": [{"min": 1, "max": 8, "example": 4}],
        "mutated": False,
    }
    assert {"table", "head"} <= {step["source"] for step in method["steps"]}
    text = cli("inspect", "model.rush").stdout
    assert "float32 [1..8, 3]" in text
    assert all(step["kernel"] in text and step["backend"] in text for step in method["steps"])


def test_names_from_a_model_stay_text(cli):
    name = 'a"b\\c\x1b[2J\n🕯'
    cli("compile", f"{name}=model.pt2", "-o", "odd.rush")
    assert json.loads(cli("inspect", "odd.rush", "--json").stdout)["methods"][0]["name"] == name
    assert json.loads(cli("bench", "odd.rush", "--runs", 1, "--json").stdout)["method"] == name
    assert 'a"b\\c\\x1b[2J\\x0a🕯' in cli("inspect", "odd.rush").stdout


@pytest.mark.parametrize(
    ("arguments", "origin"),
    [
        ("model.rush", "generated"),
        ("model.pt2", "sample"),
        ("model.rush -i x.npy ids.npy", "given"),
    ],
)
def test_bench(cli, arguments, origin):
    command = f"bench {arguments} --runs 7 --threads 2 --isa portable --json"
    report = json.loads(cli(*command.split()).stdout)
    assert [report[key] for key in ("inputs", "runs", "threads")] == [origin, 7, 2]
    assert report["isa"] == "portable"
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert report["load_ms"] > 0
    assert report["peak_memory_bytes"] > 0
    assert (report["compile_ms"] is not None) == (origin == "sample")


def test_profile(cli):
    steps = rushlight.load("model.rush").inspect()["methods"][0]["steps"]
    command = "bench", "model.rush", "--profile", "--seconds", 0
    profile = json.loads(cli(*command, "--json").stdout)["profile"]
    assert [{key: step[key] for key in steps[0]} for step in profile["steps"]] == steps
    assert sum(kernel["calls"] for kernel in profile["kernels"]) == len(steps)
    assert sum(kernel["share"] for kernel in profile["kernels"]) == pytest.approx(1, abs=1e-4)
    assert "head" in cli(*command, "--trace", "trace.json").stdout

    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [(event["name"], event["args"]["source"]) for event in events] == [
        (step["kernel"], step["source"]) for step in steps
    ]
    assert all(a["ts"] + a["dur"] <= b["ts"] + 0.002 for a, b in itertools.pairwise(events))


def test_profile_counts_work_as_pytorch_does(cli):
    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.linear = nn.Conv2d(6, 8, 3, groups=2), nn.Linear(7, 5)

        def forward(self, x):
            y = self.linear(self.conv(x))
            return nn.functional.scaled_dot_product_attention(y, y, y) @ y.mT

    module, x = Network(), torch.randn(2, 6, 9, 9)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        module(x)
    rushlight.compile(module, (x,)).save("counted.rush")
    report = cli("bench", "counted.rush", "--profile", "--seconds", 0, "--json")
    profile = json.loads(report.stdout)["profile"]
    assert sum(step["operations"] for step in profile["steps"]) == counter.get_total_flops()
    [linear] = (step for step in profile["steps"] if step["kernel"] == "linear")
    assert linear["bytes"] == 4 * (2 * 8 * 7 * (7 + 5) + 7 * 5 + 5)
    assert all(limit > 0 for limit in profile["limits"].values())


def test_bench_generates_valid_indices(cli):
    rushlight.compile(Lookup(rows=1), (SAMPLE[0], SAMPLE[1] * 0)).save("one_row.rush")
    cli("bench", "one_row.rush", "--runs", 2)


class Advance(torch.nn.Module):
    """Runs off the end of its table unless both its state and its input start afresh."""

    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(5, 3)
        self.register_buffer("position", torch.zeros(1, dtype=torch.int64))

    def forward(self, ids):
        return self.table(self.position.add_(1) + ids.add_(1))


def test_bench_repeats_the_same_call(cli):
    torch.export.save(export(Advance(), (torch.zeros(1, dtype=torch.int64),)), "advance.pt2")
    cli("bench", "advance.pt2", "--runs", 20)


@pytest.mark.parametrize(
    "command", [[], ["compile"], ["run"], ["bench"], ["inspect"], ["verify"], ["kernels"]]
)
def test_help_shows_examples(cli, command):
    examples = cli(*command, "--help").stdout.partition("Examples:\n")[2]
    assert examples.startswith(" ".join(["  rushlight", *command]))


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("", 2, "Examples:"),
        ("check model.pt2", 2, "serve, devices, kernels), found 'check'"),
        ("compile model.pt2", 2, "--output"),
        ("compile model.pt2 -o out.onnx", 2, "expected .rush, .pte or .tflite, found .onnx"),
        ("compile model.pt2 -o out.rush --backend tpu", 2, "tpu"),
        ("compile model.pt2 -o out.rush --quantize int3", 2, "--quantize"),
        ("compile =model.pt2 -o out.rush", 2, "NAME=MODEL.pt2"),
        ("run model.pt2 --output out.txt", 2, "expected .npz, found .txt"),
        ("run model.pt2 --threads 0", 2, "--threads"),
        ("run model.rush --backend reference", 2, "--backend applies to a .pt2"),
        ("inspect model.rush --no-fallback", 2, "--no-fallback applies to a .pt2"),
        ("bench model.rush --runs 2 --seconds 1", 2, "--runs"),
        ("bench model.rush --seconds nan", 2, "--seconds"),
        ("compile absent.pt2 -o out.rush", 1, "absent.pt2"),
        ("compile x.npy -o out.rush", 1, "x.npy"),
        ("compile model.pt2 total.pt2 -o out.rush", 1, "forward"),
        ("compile model.pt2 -o absent/out.rush", 1, "absent/out.rush"),
        ("inspect .", 1, "folder"),
        ("run model.pt2 --isa mmx", 1, "portable"),
        ("run model.pt2 --method other", 1, "forward"),
        ("run model.rush", 1, "Give --input for 2 inputs"),
        ("run model.rush --input x.npy", 1, "found 1 file"),
        ("run model.rush --input ids.npy x.npy", 1, "ids.npy: input 'x': expected float32"),
        ("run total.pt2 --input x.npy --output out.npz", 1, "[6, 3]"),
    ],
)
def test_failures_say_why_and_write_nothing(cli, folder, command, status, message):
    before = set(folder.iterdir())
    result = cli(*command.split(), status=status)
    assert message in result.stderr
    assert result.stdout == ""
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize("command", ["compile model.pt2 -o old.rush", "run model.pt2 -o old.npz"])
def test_a_failed_write_leaves_the_old_file(cli, folder, command):
    output = folder / command.split()[-1]
    output.write_bytes(b"old")
    before = set(folder.iterdir())

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    assert output.name in cli(*command.split(), status=1, preexec_fn=limit_file_size).stderr
    assert output.read_bytes() == b"old"
    assert set(folder.iterdir()) == before


def test_outputs_keep_their_names(cli, tmp_path):
    module = Function(lambda x: (x + 1, {"logits": x * 2, "states": [x - 1, None, x / 2]}))
    rushlight.compile(module, (torch.ones(2),)).save(tmp_path / "named.rush")
    names = ["output_0", "1.logits", "1.states.0", "1.states.2"]
    [method] = json.loads(cli("inspect", tmp_path / "named.rush", "--json").stdout)["methods"]
    assert [output["name"] for output in method["outputs"]] == names
    np.save(tmp_path / "x.npy", np.ones(2, np.float32))
    printed = cli("run", tmp_path / "named.rush", "--input", tmp_path / "x.npy").stdout
    assert [line.split(":")[0] for line in printed.splitlines() if line[0] != " "] == names
