"""Compiling, saving, loading and sharing programs."""

import copy
import json
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.export import export

import rushlight
from harness.compare import assert_matches
from harness.modules import Function, Lookup, Total

MODULE = Lookup().requires_grad_(False)
EXAMPLE = torch.zeros(4, 3), torch.zeros(4, dtype=torch.int64)
ARGUMENTS = torch.randn(4, 3), torch.tensor([4, 0, 2, 1])


@pytest.fixture(scope="module")
def exported():
    return export(MODULE, EXAMPLE)


@pytest.fixture(scope="module")
def program(exported):
    return rushlight.compile(exported)


@pytest.fixture
def pt2(exported, tmp_path):
    path = tmp_path / "modèle 1.pt2"
    torch.export.save(exported, path)
    return path


def check(model):
    assert_matches(model(*ARGUMENTS), MODULE(*ARGUMENTS), "result")


def test_every_kind_of_source(program, pt2):
    check(program.load())
    for source in [(pt2,), (str(pt2),), ((MODULE, EXAMPLE),), (MODULE, EXAMPLE)]:
        check(rushlight.compile(*source).load())


def test_methods(pt2):
    model = rushlight.compile({"lookup": pt2, "total": (Total(), (torch.zeros(3),))}).load()
    assert model.methods == ("lookup", "total")
    check(model.method("lookup"))
    assert model.method("total")(torch.ones(3)).tolist() == [2, 2, 2]
    for call in (lambda: model(*ARGUMENTS), lambda: model.method("other")):
        with pytest.raises(rushlight.Error, match=r"lookup.*total"):
            call()


@pytest.mark.parametrize(("share_state", "expected"), [(False, 2), (True, 3)])
def test_state_between_methods(share_state, expected):
    total = export(Total(), (torch.zeros(3),))
    model = rushlight.compile({"a": total, "b": total}, share_state=share_state).load()
    model.method("a")(torch.ones(3))
    assert model.method("b")(torch.ones(3))[0] == expected


def test_state_is_each_models_own_until_reset():
    program = rushlight.compile(Total(), (torch.zeros(3),))
    first, second = program.load(), program.load()
    x = torch.ones(3)
    assert [first(x)[0], first(x)[0], second(x)[0]] == [2, 3, 2]
    first.reset()
    assert [first(x)[0], second(x)[0]] == [2, 3]


def test_a_program_outlives_its_source(pt2, tmp_path):
    program = rushlight.compile(pt2)
    pt2.write_bytes(b"")
    program.save(tmp_path / "model.rush")
    check(rushlight.load(tmp_path / "model.rush"))
    check(program.load())


def test_a_large_program_lies_in_a_private_nameless_file(tmp_path, monkeypatch):
    """The weight is small in the archive, and 528 MiB once it is packed."""
    rows = torch.arange(33 << 10, dtype=torch.float32)[:, None]
    module = torch.nn.Linear(1, 1, bias=False)
    module.weight = torch.nn.Parameter(rows.expand(-1, 4096), requires_grad=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    program = rushlight.compile(module, (x := torch.eye(1, 4096),))
    assert program.load()(x).equal(rows.T)
    with open("/proc/self/maps") as maps:
        assert any(str(tmp_path) in line and "(deleted)" in line for line in maps)
    assert not list(tmp_path.iterdir())


def test_a_program_pickles_and_a_model_says_that_it_does_not(program):
    check(pickle.loads(pickle.dumps(program)).load())
    check(copy.deepcopy(program).load())
    with pytest.raises(rushlight.Error, match="Program"):
        pickle.dumps(program.load())


def test_errors_pickle():
    error = pickle.loads(pickle.dumps(rushlight.UnsupportedOpsError("text", ["aten.a.default"])))
    assert (str(error), error.ops) == ("text", ("aten.a.default",))


def test_python_and_the_native_program_agree(cli, pt2, tmp_path):
    program = rushlight.compile(pt2)
    program.save(tmp_path / "python.rush")
    cli("compile", pt2, "-o", tmp_path / "native.rush")
    assert (tmp_path / "python.rush").read_bytes() == (tmp_path / "native.rush").read_bytes()
    assert program.inspect() == json.loads(cli("inspect", pt2, "--json").stdout)
    assert cli("--version").stdout == f"rushlight {rushlight.__version__}\n"


def test_options(exported, program):
    model = program.load(threads=3, isa="portable")
    assert (model.threads, model.isa) == (3, "portable")
    check(model)
    (method,) = rushlight.compile(exported, backend="reference").inspect()["methods"]
    assert {step["backend"] for step in method["steps"]} == {"reference"}


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda program, pt2: rushlight.compile(pt2, backend="tpu"), "tpu"),
        (lambda program, pt2: rushlight.compile(pt2.parent / "absent.pt2"), "absent.pt2"),
        (lambda program, pt2: rushlight.compile(MODULE), "example arguments, found .* Lookup"),
        (lambda program, pt2: rushlight.compile(MODULE, (1, 2)), "torch.export failed on Lookup"),
        (lambda program, pt2: rushlight.compile({}), "at least one method"),
        (lambda program, pt2: rushlight.compile({1: pt2}), "a method's name, found 1"),
        (
            lambda program, pt2: program.save(pt2.with_suffix(".onnx")),
            "expected .rush, .pte or .tflite, found .onnx",
        ),
        (lambda program, pt2: program.save(pt2.parent / "absent/model.rush"), "absent/model.rush"),
        (lambda program, pt2: program.load(threads=0), "threads: .* found 0"),
        (lambda program, pt2: program.load(threads=10**6), "1000000"),
        (lambda program, pt2: program.load(isa="mmx"), "mmx"),
        (lambda program, pt2: rushlight.load(pt2), "modèle 1.pt2"),
        (lambda program, pt2: rushlight.load(None), "expected a path, found None"),
        (lambda program, pt2: rushlight.load("a\0b.rush"), "expected a path"),
    ],
)
def test_bad_requests(program, pt2, action, message):
    with pytest.raises(rushlight.Error, match=message):
        action(program, pt2)
    assert list(pt2.parent.iterdir()) == [pt2]


def test_threads_share_a_model():
    model = rushlight.compile(Total(), (torch.zeros(3),)).load(threads=2)
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda _: model(np.ones(3, np.float32)).tolist(), range(2000))
    assert sorted(totals) == [[total] * 3 for total in range(2, 2002)]


def test_other_threads_run_during_a_call():
    x = np.ones((64, 64), np.float32)
    function = Function(lambda x: x @ x)
    model = rushlight.compile(function, (torch.tensor(x),), backend="reference").load(threads=1)
    model(x)
    go, ran = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: go.wait() and ran.set())
    interval = sys.getswitchinterval()
    # The other thread can now get the GIL only if this one gives it up.
    sys.setswitchinterval(1000)
    try:
        thread.start()
        go.set()
        assert any(model(x) is not None and ran.is_set() for _ in range(10_000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_compiling_a_file_and_running_it_need_no_torch(pt2):
    script = """
import sys, numpy, rushlight
model = rushlight.compile(sys.argv[1]).load()
print(model(numpy.zeros((4, 3), "float32"), numpy.arange(4))[1].tolist(), "torch" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script, pt2], text=True)
    assert output == "[1, 2, 3, 4] False\n"


def test_one_example_tensor_for_two_arguments():
    x, y = torch.ones(2), torch.full((2,), 5.0)
    program = rushlight.compile(Function(lambda a, b: a - b * 2), (x, x), quantize=None)
    assert program.load()(x, y).tolist() == [-9, -9]


def test_a_submodule_may_assign_to_its_buffers():
    class Delay(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.older = torch.nn.Buffer(torch.randn(3))
            self.newer = torch.nn.Buffer(torch.randn(3))

        def forward(self, x):
            oldest, self.older, self.newer = self.older, self.newer, x + self.older
            return oldest

    module = torch.nn.Sequential(Delay())
    model = rushlight.compile(module, (torch.zeros(3),)).load()
    for x in torch.randn(5, 3):
        assert model(x).equal(module(x))


def test_a_buffer_that_grows_is_refused():
    class History(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.seen = torch.nn.Buffer(torch.ones(1))

        def forward(self, x):
            self.seen = torch.cat([self.seen, x])
            return self.seen.sum()

    with pytest.raises(rushlight.Error, match=r"buffer '0\.seen' must keep its type"):
        rushlight.compile(torch.nn.Sequential(History()), (torch.ones(2),))
