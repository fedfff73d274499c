"""Programs that arrive quantized run on the integer kernels, and give PyTorch's results."""

import functools

import pytest
import torch
import torch.ao.quantization.fx._decomposed  # Defines the quantized_decomposed ops.
from torch import nn
from torchao import quantization as ao

import rushlight
from bench import recipes
from harness.modules import Function
from harness.quantized import Language, Network, kernels, outputs, snr, subject
from harness.steps import assert_all_steps_tuned

ops = torch.ops.quantized_decomposed
FLOAT_LAYERS = {"linear", "matmul", "conv2d", "stem_conv2d", "depthwise_conv2d", "pool2d"}


pytestmark = pytest.mark.usefixtures("seeded")


def on_image(layer):
    return layer, (2, 6, 9, 9)


def identity():
    """For ops that the quantizer takes only where their neighbours are quantized."""
    conv = nn.Conv2d(6, 6, 1, bias=False)
    nn.init.dirac_(conv.weight)
    return conv


#: Each a module, its input's shape, and a kernel that must run it.
OPS = {
    "conv": lambda: (*on_image(nn.Conv2d(6, 19, 3, 2, 1)), "integer_conv2d"),
    "conv_norm_relu": lambda: (
        *on_image(nn.Sequential(nn.Conv2d(6, 8, 3), nn.BatchNorm2d(8), nn.ReLU())),
        "integer_conv2d",
    ),
    "stem": lambda: (nn.Conv2d(3, 8, 5, 2, 2), (1, 3, 11, 11), "integer_stem_conv2d"),
    "depthwise": lambda: (*on_image(nn.Conv2d(6, 6, 3, groups=6)), "integer_depthwise_conv2d"),
    "transposed": lambda: (*on_image(nn.ConvTranspose2d(6, 5, 3, 2, 1)), "integer_conv2d"),
    "conv1d": lambda: (nn.Conv1d(6, 7, 3), (2, 6, 20), "integer_conv2d"),
    "linear": lambda: (nn.Sequential(nn.Linear(37, 21), nn.ReLU()), (2, 3, 37), "integer_linear"),
    "add": lambda: (*on_image(Function(lambda x: (x + x.flip(0)).relu())), "dequantize"),
    "mul": lambda: (*on_image(Function(lambda x: x * x[:, :1])), "dequantize"),
    "mean": lambda: (*on_image(nn.AdaptiveAvgPool2d(1)), "integer_pool2d"),
    "concat": lambda: (*on_image(Function(lambda x: torch.cat([x, x[:, :2]], 1))), "dequantize"),
    "max_pool": lambda: (
        *on_image(nn.Sequential(identity(), nn.MaxPool2d(3, 2, 1))),
        "integer_pool2d",
    ),
    "hardtanh": lambda: (*on_image(nn.Sequential(identity(), nn.Hardtanh())), "integer_conv2d"),
    "table": lambda: (*on_image(nn.Sequential(identity(), nn.GELU(), identity())), "lookup"),
}


def last_step(program):
    """The scale of the last tensor that is dequantized."""
    nodes = program.graph.find_nodes(op="call_function", target=ops.dequantize_per_tensor.default)
    return nodes[-1].args[1]


def check_within_a_step(quantized, x):
    expected = quantized.module()(x)
    for backend in ("reference", "cpu"):
        program = rushlight.compile(quantized, backend=backend)
        steps_off = (program.load()(x) - expected).abs() / last_step(quantized)
        assert steps_off.max() < 1.001
        assert (steps_off > 0.5).float().mean() < 0.02
    assert_all_steps_tuned(program.inspect())
    return program


@pytest.mark.parametrize("name", OPS)
def test_each_static_op_is_within_one_step(name):
    module, shape, kernel = OPS[name]()
    samples = [(torch.randn(shape),) for _ in range(3)]
    exported = torch.export.export(module.eval(), samples[0])
    quantized = recipes.with_pt2e(exported, samples[1:], is_per_channel=True)
    found = kernels(check_within_a_step(quantized, *samples[0]))
    assert kernel in found
    assert not FLOAT_LAYERS & set(found)


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"is_qat": True},
        {"is_qat": True, "is_per_channel": True},
        {"is_per_channel": True, "weight_qmin": -8, "weight_qmax": 7},
        {"act_qmin": -64, "act_qmax": 63},
    ],
    ids=str,
)
def test_other_configurations(config):
    module, shape, kernel = OPS["conv_norm_relu"]()
    samples = [(torch.randn(shape),) for _ in range(3)]
    exported = torch.export.export(module.train(config.get("is_qat", False)), samples[0])
    quantized = recipes.with_pt2e(exported, samples[1:], **config)
    assert kernel in kernels(check_within_a_step(quantized, *samples[0]))


def test_a_decomposed_graph():
    module, shape, kernel = OPS["linear"]()
    x = torch.randn(shape)
    quantized = recipes.with_pt2e(torch.export.export(module, (x,)), [(x,)], is_per_channel=True)
    assert kernel in kernels(check_within_a_step(quantized.run_decompositions(), x))


@pytest.mark.parametrize("name", ["linear", "conv"])
def test_dynamic_quantization_follows_the_graph(name):
    module, shape, kernel = OPS[name]()
    x = torch.randn(shape)
    exported = torch.export.export(module, (x,))
    quantized = recipes.with_pt2e(exported, [(x,)], is_dynamic=True, is_per_channel=True)
    program = rushlight.compile(quantized)
    assert kernel in kernels(program)
    for scaled in (x, x * 50, x * 0):
        torch.testing.assert_close(
            program.load()(scaled), quantized.module()(scaled), rtol=1e-4, atol=1e-4
        )


def test_a_whole_network():
    each = subject(Network)
    quantized = recipes.with_pt2e(
        torch.export.export(each.module, each.test[0]), each.calibration[:2], is_per_channel=True
    )
    program = rushlight.compile(quantized)
    assert not {"linear", "conv2d", "stem_conv2d", "depthwise_conv2d"} & set(kernels(program))
    # A rare rounding that goes the other way is far less than all the rounding.
    theirs = outputs(quantized.module(), each.test)
    assert snr(outputs(program.load(), each.test), theirs) > each.snr(quantized.module()) + 6


@pytest.mark.parametrize(
    ("scheme", "kernel"), [("int4", "integer_linear"), ("int4-weights", "dequantizing_linear")]
)
def test_torchao_4_bit_layers_and_embeddings(scheme, kernel):
    module = nn.Sequential(nn.Embedding(300, 128), nn.Linear(128, 256))
    quantized = recipes.with_4_bits(module, scheme)
    (ids,) = Language.sample()
    sizes = ({1: torch.export.Dim.AUTO},)
    program = rushlight.compile(torch.export.export(quantized, (ids,), dynamic_shapes=sizes))
    assert {kernel, "dequantizing_take"} <= set(kernels(program))
    assert program.inspect()["weight_bytes"] < 0.17 * sum(p.nbytes for p in module.parameters())
    for some in (ids, ids[:, :3]):
        torch.testing.assert_close(program.load()(some), quantized(some), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "granularity"),
    [(torch.int4, ao.PerGroup(16)), (torch.int4, ao.PerGroup(4)), (torch.int8, ao.PerAxis(0))],
)
def test_torchao_asymmetric_weights(dtype, granularity):
    module, x = nn.Sequential(nn.Linear(64, 9)), torch.randn(3, 64)
    module[0].weight.data += 0.05
    mapping = ao.MappingType.ASYMMETRIC
    ao.quantize_(module, ao.IntxWeightOnlyConfig(dtype, granularity, mapping_type=mapping))
    torch.testing.assert_close(rushlight.compile(module, (x,)).load()(x), module(x))


def per_tensor(x, dtype, low, high):
    q = ops.quantize_per_tensor(x, 0.013, 3, low, high, dtype)
    return q, ops.dequantize_per_tensor(q, 0.013, 3, low, high, dtype)


def per_channel(x):
    steps = torch.linspace(0.01, 0.05, 3), torch.tensor([-2, 0, 7]), 1, -128, 127, torch.int8
    q = ops.quantize_per_channel(x, *steps)
    return q, ops.dequantize_per_channel(q, *steps)


def per_token(x, choose):
    steps = *choose(x, torch.int8), -128, 127, torch.int8
    q = ops.quantize_per_token(x, *steps)
    return *steps[:2], q, ops.dequantize_per_token(q, *steps, torch.float32)


def per_group(x):
    steps = torch.full((6, 2), 0.3), torch.ones(6, 2), -8, 7, torch.int8, 8
    q = ops.quantize_per_channel_group(x.flatten(0, 1), *steps)
    return q, ops.dequantize_per_channel_group(q, *steps, torch.float32)


def affine(x, mapping, block):
    steps = torch.ops.torchao.choose_qparams_affine(x, mapping, block, torch.int8)
    q = torch.ops.torchao.quantize_affine(x, block, *steps, torch.int8)
    return *steps, q, torch.ops.torchao.dequantize_affine(q, block, *steps, torch.int8)


@pytest.mark.parametrize(
    "function",
    [
        functools.partial(per_tensor, dtype=torch.int8, low=-128, high=127),
        functools.partial(per_tensor, dtype=torch.uint8, low=0, high=255),
        functools.partial(per_tensor, dtype=torch.uint8, low=0, high=127),
        functools.partial(per_tensor, dtype=torch.int16, low=-100, high=32767),
        per_channel,
        per_group,
        functools.partial(per_token, choose=ops.choose_qparams_per_token),
        functools.partial(per_token, choose=ops.choose_qparams_per_token_asymmetric),
        lambda x: ops.choose_qparams.tensor(x, -128, 127, 1e-5, torch.int8),
        lambda x: ops.choose_qparams_symmetric.tensor(x, 0, 255, 1e-5, torch.uint8),
        functools.partial(affine, mapping="ASYMMETRIC", block=[1, 3, 4]),
        functools.partial(affine, mapping="SYMMETRIC", block=[1, 1, 16]),
        functools.partial(affine, mapping="SYMMETRIC_NO_CLIPPING_ERR", block=[2, 3, 16]),
    ],
)
def test_the_ops_themselves(function):
    x = torch.randn(2, 3, 16)
    exported = torch.export.export(Function(function), (x,))
    # choose_qparams_per_token gives float32 when it runs, and float64 when it is traced.
    is_consistent = getattr(function, "keywords", {}).get("choose") != ops.choose_qparams_per_token
    for options in ({}, {"backend": "reference", "optimize": False}):
        actual = rushlight.compile(exported, **options).load()(x)
        torch.testing.assert_close(
            actual, function(x), rtol=1e-6, atol=1e-6, check_dtype=is_consistent
        )
