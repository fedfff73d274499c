"""What a .pte can hold besides plain calls, as ExecuTorch itself writes it."""

import copy

import pytest
import torch
from torch import nn
from torch.export import Dim, export

import rushlight
from bench import recipes
from harness import Call, assert_matches
from harness.executorch import Runner, lower, saved
from harness.modules import Function, Lookup, Total
from harness.quantized import Network, kernels, outputs, snr, subject

# Each lowers a program, which takes ExecuTorch seconds.
pytestmark = [pytest.mark.full, pytest.mark.usefixtures("seeded")]


@pytest.fixture
def through(tmp_path):
    """Lowers, and compiles the file."""
    return lambda *args, **settings: rushlight.compile(saved(lower(*args, **settings), tmp_path))


def test_partition_borders_leave_no_trace(through):
    module = nn.Sequential(nn.Conv2d(8, 8, 3), Function(torch.erf), nn.Conv2d(8, 8, 3)).eval()
    exported = export(module, (torch.randn(1, 8, 9, 9),))
    direct = kernels(rushlight.compile(exported))
    assert kernels(through(exported, "xnnpack")) == direct


def test_sizes_are_inferred(through):
    function = Function(
        lambda a, b: (a + b).reshape(a.shape[0] * 2, -1)[a.shape[0] :] @ a.new_ones(3, 2)
    )
    rows = {0: Dim("rows", min=2, max=9)}
    program = through(
        export(function, (torch.ones(4, 6), torch.ones(4, 6)), dynamic_shapes=((rows, rows),)),
        "portable",
    )
    for count in (2, 5, 9):
        a, b = torch.randn(2, count, 6)
        assert_matches(program.load()(a, b), function(a, b), f"{count} rows")
    for shapes in ([(10, 6), (10, 6)], [(3, 6), (4, 6)]):
        with pytest.raises(rushlight.Error, match="input"):
            program.load()(*map(torch.ones, shapes))


def scanned(x):
    from torch._higher_order_ops.scan import scan

    return scan(lambda total, row: (total + row, total * row), torch.ones(3), x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x * 2 + 1, (x,)),
        lambda x: torch._higher_order_ops.map(lambda row, y: row.cos() + y, x, x[0] * 2),
        scanned,
    ],
    ids=["cond", "map", "scan"],
)
def test_jumps(through, function):
    x = torch.rand(4, 3)
    model = through(export(Function(function), (x,)), "portable").load()
    for given in (x, -x):
        assert_matches(model(given), function(given), "result")


@pytest.mark.parametrize("lowering", ["portable", "xnnpack"])
def test_dim_order(through, lowering):
    module = Call(nn.Conv2d(3, 4, 3), lambda conv, x: conv(x).contiguous().flatten(1))
    x = torch.randn(2, 3, 5, 6).to(memory_format=torch.channels_last)
    assert_matches(through(export(module, (x,)), lowering).load()(x), module(x), "result")


def test_state(through):
    from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass

    x, eager = torch.arange(3.0), Total()
    passes = [InitializedMutableBufferPass(["total"])]
    model = through(export(Total(), (x,)), "portable", passes=passes).load()
    for _ in range(3):
        assert_matches(model(x), eager(x), "total")
    model.reset()
    assert_matches(model(x), Total()(x), "after a reset")


def test_several_methods_and_constant_ones(through):
    x = torch.randn(3)
    programs = {name: export(Function(getattr(torch, name)), (x,)) for name in ("sin", "exp")}
    constants = {"width": 7, "eps": 0.5, "is_causal": True, "name": "m", "table": torch.eye(2)}
    model = through(programs, "xnnpack", constants).load()
    assert set(model.methods) == {*programs, *constants}
    assert_matches(model.method("exp")(x), x.exp(), "exp")
    for name, value in constants.items():
        found = model.method(name)()
        assert_matches(torch.tensor(found) if name == "table" else found, value, name)


@pytest.mark.parametrize("lowering", ["portable", "xnnpack"])
def test_external_weights(cli, tmp_path, lowering):
    from executorch.exir.passes.external_constants_pass import (
        delegate_external_constants_pass_unlifted as keep_outside,
    )

    module, args = Lookup(), (torch.randn(2, 3), torch.tensor([1, 4]))
    unlifted = export(module, args).module()
    keep_outside(unlifted, lambda node: "_default_external_constant")
    path = saved(lower(export(unlifted, args), lowering, external_constants=True), tmp_path)
    assert_matches(rushlight.compile(path).load()(*args), module(*args), "beside it")

    [weights] = tmp_path.glob("*.ptd")
    contents = weights.read_bytes()
    moved = weights.rename(tmp_path / "elsewhere.bin")
    assert "--data" in cli("inspect", path, status=1).stderr
    assert_matches(rushlight.compile(path, data=moved).load()(*args), module(*args), "named")
    for size in (0, 7, 30, len(contents) // 2, len(contents) - 1):
        moved.write_bytes(contents[:size])
        assert "elsewhere.bin" in cli("inspect", path, "--data", moved, status=1).stderr


def test_another_models_weights_are_refused(tmp_path):
    def lowered(inputs, outputs):
        program = export(nn.Linear(inputs, outputs), (torch.ones(inputs),))
        return lower(program, "portable", external_constants=True)

    path = saved(lowered(4, 3), tmp_path)
    lowered(3, 4).write_tensor_data_to_file(str(tmp_path))
    with pytest.raises(
        rushlight.Error, match=r"'weight': expected float32 \[3, 4\].* found float32 \[4, 3\]"
    ):
        rushlight.compile(path)


class CachedAttention(nn.Module):
    def __init__(self, is_one_op):
        super().__init__()
        self.is_one_op = is_one_op
        self.register_buffer("keys", torch.zeros(1, 16, 2, 8))
        self.register_buffer("values", torch.zeros(1, 16, 2, 8))

    def forward(self, q, k, v, position):
        llama, start = torch.ops.llama, position[0].item()
        torch._check(start >= 0)
        if self.is_one_op:
            caches = self.keys, self.values
            return llama.sdpa_with_kv_cache(q, k, v, *caches, start, q.shape[1], None, 0, True)
        llama.update_cache(k, self.keys, start)
        llama.update_cache(v, self.values, start)
        return llama.custom_sdpa(q, self.keys, self.values, start, None, 0, True)


@pytest.mark.parametrize(
    ("is_one_op", "lowering"), [(False, "portable"), (True, "portable"), (False, "vulkan")]
)
def test_llama_ops(through, is_one_op, lowering):
    from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401

    def call(start, count):
        return torch.randn(1, count, 4, 8), *torch.randn(2, 1, count, 2, 8), torch.tensor([start])

    module, length = CachedAttention(is_one_op), {1: Dim("length", max=8)}
    example = [x.clone() for x in call(0, 3)]
    exported = export(copy.deepcopy(module), tuple(example), dynamic_shapes=(length,) * 3 + (None,))
    model = through(exported, lowering).load()
    for args in (call(0, 5), call(5, 1), call(6, 3)):
        assert_matches(model(*args), module(*args), f"at {args[3]}")


def perceptron():
    return nn.Sequential(nn.Linear(64, 96), nn.ReLU(), nn.Linear(96, 32)).eval()


@pytest.mark.parametrize("per_channel", [True, False])
def test_static_int8_matches_its_own_run(tmp_path, per_channel):
    network = subject(Network)
    quantized = recipes.with_pt2e(network.program, network.calibration, is_per_channel=per_channel)
    path = saved(lower(quantized, "xnnpack"), tmp_path)
    program = rushlight.compile(path)
    assert "integer_conv2d" in kernels(program)
    # Rounding that goes the other way in one layer changes that in all the later ones.
    expected = outputs(quantized.module(), network.test)
    noise = snr(expected, outputs(network.module, network.test))
    assert snr(outputs(program.load(), network.test), expected) > noise + 3


@pytest.mark.parametrize(
    ("scheme", "lowering", "mark"),
    [
        ("int8-dynamic", "xnnpack", b"XnnpackBackend"),
        ("int4", "xnnpack", b"XnnpackBackend"),
        ("int4", "vulkan", b"linear_dq8ca_q4gsw"),
        ("int4-weights", "vulkan", b"linear_q4gsw"),
    ],
)
def test_quantized_linear_layers(tmp_path, scheme, lowering, mark):
    x = torch.randn(1, 5, 64)
    if scheme == "int8-dynamic":
        quantized = recipes.with_pt2e(
            export(perceptron(), (x,)), [(x,)], is_per_channel=True, is_dynamic=True
        )
    else:
        quantized = export(recipes.with_4_bits(perceptron(), scheme), (x,))
    expected = quantized.module()(x)
    path = saved(lower(quantized, lowering), tmp_path)
    assert mark in path.read_bytes()
    if lowering == "xnnpack":
        [expected] = Runner(path)(x)
    program = rushlight.compile(path)
    assert {"integer_linear", "dequantizing_linear"} & set(kernels(program))
    assert snr(program.load()(x), expected) > 50


def rewrite_vulkan_blobs(monkeypatch, change):
    from executorch.backends.vulkan import vulkan_preprocess as backend

    serialize = backend.serialize_vulkan_graph
    monkeypatch.setattr(
        backend,
        "serialize_vulkan_graph",
        lambda graph, *rest: change(graph) or serialize(graph, *rest),
    )


@pytest.mark.parametrize("spelling", ["Double", "SymInt"])
def test_vulkan_integers_in_other_spellings(through, monkeypatch, spelling):
    from executorch.backends.vulkan.serialization import vulkan_graph_schema as schema

    def respell(graph):
        for slot in graph.values:
            if isinstance(slot.value, schema.Int):
                number = slot.value.int_val
                slot.value = getattr(schema, spelling)(
                    float(number) if spelling == "Double" else number
                )

    rewrite_vulkan_blobs(monkeypatch, respell)
    function, x = Function(lambda x: x.select(1, 2).softmax(1)[:, 1:3] + 1), torch.randn(2, 3, 4)
    assert_matches(through(export(function, (x,)), "vulkan").load()(x), function(x), "result")


@pytest.mark.parametrize("has_arithmetic", [False, True])
def test_vulkan_select_along_a_computed_dim(through, monkeypatch, has_arithmetic):
    from executorch.backends.vulkan.serialization import vulkan_graph_schema as schema

    def drive(graph):
        [select] = (call for call in graph.chain if "select" in call.name)
        x, dim = select.args[:2]
        size = len(graph.values)
        graph.values += [schema.VkValue(schema.SymInt(1)), schema.VkValue(schema.SymInt(1))]
        before = [("sym_size.int", [x, dim, size]), ("sub", [size, dim, size + 1])]
        place = graph.chain.index(select)
        graph.chain[place:place] = [schema.OperatorCall(0, *call) for call in before]
        select.args[1] = size + has_arithmetic

    rewrite_vulkan_blobs(monkeypatch, drive)
    exported = export(Function(lambda x: (x + 1).select(1, 0)), (torch.ones(2, 2, 2),))
    with pytest.raises(rushlight.Error, match=r"select.*computed at run time"):
        through(exported, "vulkan")
