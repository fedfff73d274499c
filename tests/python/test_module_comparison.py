"""What an export loses of a module: `compile` finds it, and leaves the module as it was."""

import collections
import copy
import functools
import itertools
import random
import threading
import time
import types

import numpy as np
import pytest
import torch
from torch import Tensor, nn
from torch.export import Dim

import rushlight
from harness import Call, assert_matches
from harness.modules import Function, Total
from rushlight._snapshot import SMALL_TENSOR_BYTES, Snapshot
from rushlight.pretrained._task import traced

pytestmark = pytest.mark.filterwarnings("ignore:The tensor attribute", "ignore:.*training mode")

ROWS = ({0: Dim.DYNAMIC},)
LARGE = SMALL_TENSOR_BYTES  # In floats, so four times as large.
global_calls = 0


class Stateful(nn.Module):
    """Its forward is `function(self, x)`, and it has these attributes."""

    def __init__(self, function, **attributes):
        super().__init__()
        self.function = function
        for name, value in attributes.items():
            setattr(self, name, value)

    def forward(self, x):
        return self.function(self, x)


def count(owner):
    owner.calls += 1
    return owner.calls


def periodic(period, calls=0):
    return Stateful(lambda s, x: x + (count(s) % period == 0), calls=calls)


def move(self, step):
    self.t = step(getattr(self, "t", 0.5))
    return self.t


def count_globally():
    global global_calls
    global_calls += 1
    return global_calls


def closure_counter():
    calls = 0

    def tick():
        nonlocal calls
        calls += 1
        return calls

    return Stateful(lambda _, x: x * tick())


def class_counter():
    class Counted(nn.Module):
        calls = 0

        def forward(self, x):
            return x * count(type(self))

    return Counted()


class Slotted:
    __slots__ = ("calls",)

    def __init__(self):
        self.calls = 0


def once(self, name, make):
    if getattr(self, name, None) is None:
        setattr(self, name, make())
    return getattr(self, name)


def toggle(self, x):
    self.flag = not self.flag
    return x if self.flag else -x


def accumulate(self, x):
    self.total = self.total + x
    return self.total


def write_at_position(self, x):
    self.cache[count(self) - 1] = x
    return self.cache.sum(0)


def reseed(_, x):
    torch.manual_seed(1)
    return x + torch.rand(3)


@torch.library.custom_op("tests::elsewhere", mutates_args=(), device_types="cuda")
def elsewhere(x: Tensor) -> Tensor:
    return x


elsewhere.register_fake(torch.empty_like)


@torch.library.custom_op("tests::clocked", mutates_args=())
def clocked(x: Tensor) -> Tensor:
    return x + time.perf_counter_ns() % 1000003


clocked.register_fake(torch.empty_like)

#: Each builds a module, and has what the message must name.
LOST = {
    "counter": (lambda: Stateful(lambda s, x: x * count(s), calls=0), r"self\.calls"),
    "in a submodule": (
        lambda: nn.Sequential(Stateful(lambda s, x: x + count(s), calls=0)),
        r"self\.0\.calls",
    ),
    "late": (lambda: Stateful(lambda s, x: x + (count(s) > 50), calls=0), "call 51"),
    "warm-up": (lambda: Stateful(lambda s, x: x + (count(s) > 5000), calls=0), "call 24,000"),
    "long warm-up": (lambda: Stateful(lambda s, x: x + (count(s) > 10**5), calls=0), "calls"),
    "period": (lambda: periodic(200), r"self\.calls"),
    "period of a used module": (lambda: periodic(1024, calls=7), r"self\.calls"),
    "long list": (
        lambda: Stateful(lambda s, x: s.h.append(1) or x + (len(s.h) > 200), h=[]),
        r"self\.h",
    ),
    "period of a list": (
        lambda: Stateful(lambda s, x: s.h.append(x) or x + (len(s.h) % 500 == 0), h=[0]),
        r"self\.h",
    ),
    "float": (lambda: Stateful(lambda s, x: x + (move(s, lambda t: t + 0.01) > 2)), r"self\.t"),
    "decay": (lambda: Stateful(lambda s, x: x + (move(s, lambda t: t * 0.999) < 0.2)), r"self\.t"),
    "returned": (lambda: Stateful(lambda s, x: (x, count(s)), calls=0), "calls"),
    "written to the input": (lambda: Stateful(lambda s, x: x.add_(count(s))[:0], calls=0), "calls"),
    "list": (lambda: Stateful(lambda s, x: s.seen.append(x) or sum(s.seen), seen=[]), "seen"),
    "deque": (
        lambda: Stateful(lambda s, x: s.q.append(x) or s.q[0], q=collections.deque(maxlen=2)),
        r"self\.q",
    ),
    "dict": (
        lambda: Stateful(lambda s, x: s.d.update(n=s.d["n"] + 1) or x * s.d["n"], d={"n": 0}),
        r"self\.d\['n'\]",
    ),
    "flag": (lambda: Stateful(toggle, flag=False), "flag"),
    "object": (
        lambda: Stateful(lambda s, x: x * count(s.o), o=types.SimpleNamespace(calls=0)),
        r"self\.o\.calls",
    ),
    "slots": (lambda: Stateful(lambda s, x: x * count(s.o), o=Slotted()), r"self\.o\.calls"),
    "array": (
        lambda: Stateful(lambda s, x: x * int(np.add(s.a, 1, out=s.a)[0]), a=np.zeros(1)),
        r"self\.a",
    ),
    "closure": (closure_counter, "calls"),
    "class": (class_counter, r"Counted\.calls"),
    "tensor attribute": (lambda: Stateful(accumulate, total=torch.ones(3)), "total"),
    "first input": (lambda: Stateful(lambda s, x: x - once(s, "first", x.clone)), "first"),
    "position": (
        lambda: Stateful(write_at_position, calls=0, cache=nn.Buffer(torch.zeros(LARGE, 3))),
        "calls",
    ),
    "random": (lambda: Stateful(lambda _, x: x + random.random()), "Python's random"),
    "rare branch": (lambda: Stateful(lambda _, x: x + (random.random() < 0.1)), "Python's random"),
    "numpy": (lambda: Stateful(lambda _, x: x + np.random.rand()), "NumPy's random"),
    "own generator": (
        lambda: Stateful(lambda s, x: x + s.rng.random(), rng=np.random.default_rng(0)),
        r"self\.rng",
    ),
    "seed": (lambda: Stateful(reseed), "set a seed"),
}


def seed_all():
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)


def three_calls(module):
    results = [copy.deepcopy(module(x)) for x in torch.arange(9.0).view(3, 3)]
    return str(results), random.random(), np.random.rand(), torch.rand(1).item()


@pytest.mark.parametrize("name", LOST)
def test_python_state_is_refused_and_restored(name):
    build, named = LOST[name]
    seed_all()
    expected = three_calls(build())
    seed_all()
    module, example = build(), torch.zeros(3)
    with pytest.raises(rushlight.Error, match=named):
        rushlight.compile(module, (example,))
    assert three_calls(module) == expected
    assert not example.any()


def test_state_that_is_not_the_modules_own():
    with pytest.raises(rushlight.Error, match="global_calls"):
        rushlight.compile(Function(lambda x: x * count_globally()), (torch.ones(3),))
    assert global_calls == 0
    ticks = itertools.count(1)
    with pytest.raises(rushlight.Error, match="iterator"):
        rushlight.compile(Function(lambda x: x * next(ticks)), (torch.zeros(3),))


def test_state_that_shows_only_with_other_sizes_or_integers():
    rows = Stateful(lambda s, x: x / once(s, "rows", lambda: x.shape[0]))
    with pytest.raises(rushlight.Error, match=r"self\.rows"):
        rushlight.compile(rows, (torch.ones(4),), dynamic_shapes=ROWS)
    first = Stateful(lambda s, x: x - once(s, "first", x.clone))
    with pytest.raises(rushlight.Error, match=r"self\.first"):
        rushlight.compile(first, (torch.ones(4, dtype=torch.int64),))


def test_a_counter_behind_an_op_with_no_kernel():
    module = Stateful(lambda s, x: elsewhere(x * count(s)), calls=0)
    with pytest.raises(rushlight.Error, match=r"self\.calls"):
        rushlight.compile(module, (torch.ones(3),))


def test_every_way_in_is_checked():
    module, args = LOST["counter"][0](), (torch.ones(3),)
    for attempt in (
        lambda: rushlight.compile({"a": (module, args)}),
        lambda: rushlight.verify(module, args),
        lambda: traced(module, {"x": args[0]}),
    ):
        with pytest.raises(rushlight.Error, match=r"self\.calls"):
            attempt()
    # An export is taken at its word.
    model = rushlight.compile(torch.export.export(module, args)).load()
    assert model(*args).equal(model(*args))


def test_the_module_is_restored_when_the_export_fails():
    def forward(self, x):
        self.seen.append(count(self) + random.random())
        return x if x.sum() > 0 else -x

    module = Stateful(forward, calls=0, seen=(seen := []))
    state = random.getstate()
    with pytest.raises(rushlight.Error, match=r"torch\.export failed"):
        rushlight.compile(module, (torch.ones(3),))
    assert (module.calls, seen, random.getstate()) == (0, [], state)
    assert module.seen is seen


def grow_cache(self, x):
    if len(self.table) < len(x):
        self.table = torch.arange(float(len(x)))
    return x + self.table


def fill_buffer(self, x):
    if not hasattr(self, "ramp"):
        self.register_buffer("ramp", torch.arange(3.0))
    return x + self.ramp


def memoized():
    ramp = functools.cache(lambda count: torch.arange(float(count)))
    return Stateful(lambda _, x: x + ramp(3))


def partly_filled(_, x):
    result = x.new_empty(2, 3)
    result[0] = x
    return result[0]


def keep_statistics(self, x):
    self.log.append(x)
    self.mean = torch.stack(self.log).mean() + move(self, lambda t: t + 0.01) / count(self)
    return x * 2


def fill_numbers(self, x):
    self.width, self.scale = self.width or 128, self.scale or 0.5
    return x * self.width + self.scale


SOUND = {
    "statistics": lambda: Stateful(keep_statistics, log=[], calls=0),
    "cached numbers": lambda: Stateful(fill_numbers, width=0, scale=0.0),
    "idle counter": lambda: Stateful(lambda s, x: (count(s), x + 1)[1], calls=0),
    "idle draw": lambda: Stateful(lambda _, x: (random.random(), x + 1)[1]),
    "log": lambda: Stateful(lambda s, x: s.log.append(x) or x * 2, log=[]),
    "cache": lambda: Stateful(lambda s, x: x + once(s, "ramp", lambda: torch.arange(3.0))),
    "growing cache": lambda: nn.Sequential(Stateful(grow_cache, table=nn.Buffer(torch.ones(0)))),
    "new buffer": lambda: Stateful(fill_buffer),
    "buffer that grows": lambda: Stateful(grow_cache, table=nn.Buffer(torch.ones(0))),
    "memoized": memoized,
    "large attribute": lambda: Stateful(lambda s, x: s.t.add_(1)[:3] + x, t=torch.zeros(LARGE)),
    "buffer": Total,
    "large buffer": lambda: Stateful(
        lambda s, x: s.total[1:].add_(x).sum(0), total=nn.Buffer(torch.zeros(LARGE, 3))
    ),
    "large parameter": lambda: Stateful(
        lambda s, x: s.w.add_(1)[:3] + x, w=nn.Parameter(torch.zeros(LARGE), requires_grad=False)
    ),
    "batch norm": lambda: Call(
        nn.BatchNorm1d(1), lambda norm, x: norm(x[:, None]) + norm.running_mean
    ),
    "nan": lambda: Function(lambda x: (x - 100).log() + x / 0),
    "writes its input": lambda: Function(lambda x: x.mul_(2) + 1),
    "empty": lambda: Stateful(partly_filled),
    "no deep copy": lambda: Stateful(lambda _, x: x + 1, lock=threading.Lock()),
    "float16": lambda: Call(nn.Linear(3, 3).half(), lambda layer, x: layer(x.half())),
    "cond": lambda: Function(lambda x: torch.cond(x.sum() > 4, torch.sin, torch.cos, (x,))),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_module_compiles_and_stays_as_it_was(name, seeded):
    module, example = SOUND[name](), torch.ones(3)
    tensors = module.state_dict(keep_vars=True)
    contents = copy.deepcopy(tensors)
    state = torch.get_rng_state()
    model = rushlight.compile(module, (example,)).load()
    assert torch.get_rng_state().equal(state)
    assert example.tolist() == [1, 1, 1]
    for key, tensor in module.state_dict(keep_vars=True).items():
        assert tensor is tensors[key] and tensor.equal(contents[key])
    torch.manual_seed(0)
    untouched = SOUND[name]()
    for x in torch.arange(9.0).view(3, 3):
        ours, theirs = x.clone(), x.clone()
        expected = untouched(theirs)
        assert_matches((model(ours), ours), (expected, theirs), name)
        assert_matches(module(x.clone()), expected, name)


def test_weights_are_not_copied():
    module = nn.Sequential(nn.Linear(LARGE, 4), Total())
    module[1].total = torch.ones(LARGE)
    with torch.profiler.profile(profile_memory=True) as profile:
        Snapshot({"self": module}, module.buffers()).restore()
    assert 0 < max(event.cpu_memory_usage for event in profile.events()) <= SMALL_TENSOR_BYTES


def test_random_ops_and_kernels_that_cannot_be_compared():
    x = torch.ones(4, 3)
    noisy = Function(lambda x: nn.functional.dropout(x) + torch.rand_like(x))
    assert rushlight.compile(noisy, (x,), dynamic_shapes=(ROWS,)).load()(x[:1]).shape == (1, 3)
    for op in (elsewhere, clocked):
        program = rushlight.compile(Function(op), (x,), dynamic_shapes=(ROWS,))
        assert program.load(ops={op._qualname: np.negative})(x[:1]).equal(-x[:1])


@pytest.mark.filterwarnings("error:.*not compared")
def test_a_module_that_does_not_run_is_pointed_out():
    def only_traced(x):
        if not torch.compiler.is_exporting():
            raise RuntimeError("no such device")
        return x + 1

    x = torch.ones(3)
    with pytest.warns(UserWarning, match="Function was not compared.*no such device"):
        assert rushlight.compile(Function(only_traced), (x,)).load()(x).equal(x + 1)
    rushlight.compile(Function(torch.relu), (x,))


def test_attentions_fast_path_is_no_difference():
    layer = nn.TransformerEncoderLayer(4, 2, 4, batch_first=True)
    module = Call(nn.TransformerEncoder(layer, 1), lambda net, x, m: net(x, None, m)).eval()
    args = (torch.randn(2, 3, 4), torch.tensor([[False, False, True], [False, True, True]]))
    assert_matches(rushlight.compile(module, args).load()(*args), module(*args), "padded")


# Sizes


def centred(x):
    return x * 1 if x.shape[0] == 1 else x - x.mean(0)


def assert_refuses_only(function, example, shapes, right, wrong):
    """`right` and `wrong` have a list of the arguments' shapes for each call."""
    model = rushlight.compile(Function(function), example, dynamic_shapes=(shapes,)).load()
    for sizes in right:
        args = [torch.randn(size) for size in sizes]
        assert_matches(model(*args), function(*args), str(sizes))
    for sizes in wrong:
        with pytest.raises(rushlight.Error, match="another branch at that size"):
            model(*(torch.randn(size) for size in sizes))


@pytest.mark.parametrize("dim", [Dim.DYNAMIC, Dim.AUTO, Dim("n"), Dim("n", min=1, max=9)])
def test_a_branch_on_one_refuses_that_size(dim):
    right, wrong = [[(2, 3)], [(9, 1)]], [[(1, 3)], [(1, 1)]]
    assert_refuses_only(centred, (torch.zeros(4, 3),), ({0: dim, 1: Dim.DYNAMIC},), right, wrong)


def test_a_branch_on_two_sizes_together():
    def function(x):
        return -x if x.shape[1] * x.shape[2] == 1 and x.shape[0] != 1 else x + 1

    right = [[(2, 1, 2)], [(2, 2, 1)], [(1, 2, 2)], [(1, 1, 1)]]
    shapes = (dict.fromkeys(range(3), Dim.DYNAMIC),)
    assert_refuses_only(function, (torch.ones(2, 3, 4),), shapes, right, [[(5, 1, 1)]])


def test_a_branch_on_a_derived_size():
    def function(x, y):
        return centred(y) + x.sum()

    n = Dim("n", min=1)
    example, right = (torch.ones(5), torch.ones(4)), [[3, 2]]
    assert_refuses_only(function, example, ({0: n + 1}, {0: n}), right, [[2, 1]])


def test_a_branch_on_zero():
    def function(x):
        return x.new_ones(()) if x.shape[0] == 0 else x.sum()

    assert_refuses_only(function, (torch.ones(4),), ({0: Dim("n")},), [[1], [2]], [[0]])


def test_a_branch_that_avoids_a_failure_or_changes_nothing():
    def normed(x):
        return x if x.shape[0] == 1 else nn.functional.batch_norm(x, None, None, training=True)

    def shortcut(x):
        return x[0] if x.shape[0] == 1 else x.mean(0)

    assert_refuses_only(normed, (torch.ones(4, 3),), ROWS, [[(5, 3)]], [[(1, 3)]])
    assert_refuses_only(shortcut, (torch.ones(4, 3),), ROWS, [[(1, 3)]], [])


@pytest.mark.parametrize(
    "branch",
    [
        lambda x: x.clamp(-6, 6),
        lambda x: x.clamp(max=65504),
        torch.relu,
        nn.Hardshrink(1e-4),
    ],
)
def test_a_branch_that_shows_only_far_from_the_example(branch):
    def function(x):
        return x * 1 if x.shape[0] > 1 else branch(x)

    assert_refuses_only(function, (torch.full((4, 8), 3.0),), ROWS, [[(2, 8)]], [[(1, 8)]])


@pytest.mark.parametrize("then", [torch.sin, torch.exp, torch.tanh, lambda x: x.softmax(1)])
def test_an_equal_path_may_round_otherwise(then, seeded):
    weight = torch.randn(64, 64) / 8

    def function(x):
        return then(x @ weight if x.shape[0] > 1 else (x.T * weight).sum(0, keepdim=True))

    assert_refuses_only(function, (torch.randn(4, 64),), ROWS, [[(1, 64)]], [])


def test_a_branch_that_shows_only_in_the_state():
    def forward(self, x):
        result = x + self.spread
        if x.shape[0] > 1:
            self.spread.add_(1)
        return result

    module = Stateful(forward, spread=nn.Buffer(torch.zeros(())))
    model = rushlight.compile(module, (torch.ones(4),), dynamic_shapes=ROWS).load()
    with pytest.raises(rushlight.Error, match="another branch"):
        model(torch.ones(1))


def test_a_branch_among_indices():
    module = Function(lambda x, rows: centred(x)[rows])
    args = (torch.ones(4), torch.tensor([3, 2]))
    model = rushlight.compile(module, args, dynamic_shapes=((*ROWS, None),)).load()
    with pytest.raises(rushlight.Error, match="another branch"):
        model(torch.ones(1), torch.tensor([0, 0]))


def test_the_refusal_is_in_the_file(cli, tmp_path):
    # The compiler lacks this operator, so the program is also decomposed and saved again.
    module = Function(lambda x: torch.ops.aten.sigmoid_backward(centred(x), x))
    program = rushlight.compile(module, (torch.ones(4),), dynamic_shapes=(ROWS,))
    program.save(tmp_path / "m.rush")
    np.save(tmp_path / "x.npy", np.ones(1, np.float32))
    said = cli("run", tmp_path / "m.rush", "--input", tmp_path / "x.npy", status=1).stderr
    assert "dimension 0 of input 'args_0' is 1: the module takes another branch" in said


def test_dynamic_shapes_in_each_form():
    layer, x = nn.Linear(3, 2), torch.ones(4, 3)
    collection = torch.export.ShapesCollection()
    collection[x] = ROWS[0]
    for shapes in ({"input": ROWS[0]}, collection):
        model = rushlight.compile((layer, (x,)), dynamic_shapes=shapes).load()
        assert_matches(model(x[:1]), layer(x[:1]), "one row")
    assert rushlight.verify(layer, (x,), dynamic_shapes=ROWS)

    methods = {"any": (layer, (x,)), "four": (layer, (x,))}
    model = rushlight.compile(methods, dynamic_shapes={"any": ROWS}).load()
    assert_matches(model.method("any")(x[:2]), layer(x[:2]), "two rows")
    with pytest.raises(rushlight.Error, match="expected"):
        model.method("four")(x[:2])
    for source, shapes, message in [
        (methods, ROWS, "a dict by method name"),
        (methods, {"other": ROWS}, "found 'other'"),
        (torch.export.export(layer, (x,)), ROWS, "expected a module"),
        ("model.pt2", ROWS, "expected a module"),
    ]:
        with pytest.raises(rushlight.Error, match=f"dynamic_shapes: .*{message}"):
            rushlight.compile(source, dynamic_shapes=shapes)
