"""What the compiler folds, fuses, shares and matches, as `inspect` shows it."""

import collections
import copy
import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import rushlight
from harness import FORMS, Call, Case, Trial, assert_matches
from harness.modules import Function


def report_of(model, *example, form="default"):
    """Checks the results too, so that no optimisation passes by being wrong."""
    return Trial(Case(model, [example])).check(form, "cpu").inspect()


def kernels_of(report):
    return [step["kernel"] for step in report["methods"][0]["steps"]]


@pytest.mark.parametrize("form", FORMS)
def test_a_residual_block_is_its_convolutions(form):
    def conv_norm(inputs, **options):
        norm = nn.BatchNorm2d(8)
        norm.running_mean.normal_()
        norm.running_var.uniform_(0.5, 2)
        return nn.Sequential(nn.Conv2d(inputs, 8, 3, padding=1, **options), norm)

    def forward(m, x):
        y = F.hardswish(m[0](x))
        return (m[2](F.silu(m[1](y))) + y).relu().mean((2, 3))

    layers = nn.ModuleList([conv_norm(3), conv_norm(8, groups=8), conv_norm(8)]).eval()
    assert kernels_of(report_of(Call(layers, forward), torch.randn(2, 3, 6, 7), form=form)) == [
        "stem_conv2d+hardswish",
        "depthwise_conv2d+silu",
        "conv2d+add+relu",
        "reduce",
    ]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("norm", [nn.LayerNorm, nn.RMSNorm])
def test_a_transformer_layer_is_its_composites(form, norm):
    def forward(m, x, keep):
        q, k, v = (m[i](m[4](x)).unflatten(-1, (-1, 4)).transpose(1, 2) for i in range(3))
        k, v = (t[:, :, None].expand(-1, -1, 2, -1, -1).flatten(1, 2) for t in (k, v))
        heads = F.scaled_dot_product_attention(q, k, v, keep)
        return m[3](heads.transpose(1, 2).flatten(2)) + x

    layers = nn.ModuleList([*(nn.Linear(16, n) for n in (16, 8, 8, 16)), norm(16)])
    nn.init.normal_(layers[4].weight)
    keep = torch.ones(5, 5, dtype=torch.bool).tril(-1)
    report = report_of(Call(layers, forward), torch.randn(2, 5, 16), keep, form=form)
    assert collections.Counter(kernels_of(report)) == {
        "layer_norm" if norm is nn.LayerNorm else "rms_norm": 1,
        "linear": 3,
        "attention": 1,
        "linear+add": 1,
    }


def test_spelled_out_attention_keeps_its_nan_for_a_masked_row():
    model = Function(lambda q, k, mask: (q @ k.mT / 2 + mask).softmax(-1) @ k)
    mask = torch.tensor([[0.0], [-torch.inf], [1.0]])
    report = report_of(model, torch.randn(2, 3, 4), torch.randn(2, 5, 4), mask)
    assert kernels_of(report) == ["attention"]


@pytest.mark.parametrize("kinds", ["float float", "float bool", "bool float", "bool bool"])
def test_attention_under_two_masks_is_one_kernel(kinds):
    def masked(scores, mask):
        return scores.masked_fill(mask, -torch.inf) if mask.dtype == torch.bool else scores + mask

    def forward(q, k, by_head, by_window):
        scores = masked(q * 0.5 @ k.mT, by_head)
        return masked(scores.view(2, 3, 2, 5, 5), by_window).view(6, 2, 5, 5).softmax(-1) @ k

    masks = [
        torch.randn(shape) if kind == "float" else (torch.rand(shape) < 0.3) & ~torch.eye(5).bool()
        for kind, shape in zip(kinds.split(), [(2, 5, 5), (3, 1, 5, 5)], strict=True)
    ]
    kernels = kernels_of(report_of(Function(forward), *torch.randn(2, 6, 2, 5, 4), *masks))
    assert kernels[-1] == "attention"
    assert "softmax" not in kernels


@pytest.mark.parametrize(
    "flatten",
    [lambda x: x.flatten(1)[:, None], lambda x: x.transpose(1, 2).flatten(2)],
    ids=["whole image", "each line"],
)
def test_a_linear_layer_reads_a_flattened_convolution_in_place(flatten):
    x, convolution = torch.randn(2, 3, 6, 7), nn.Conv2d(3, 8, 3)
    layers = nn.ModuleList([convolution, nn.Linear(flatten(convolution(x)).shape[-1], 5)])
    report = report_of(Call(layers, lambda m, x: m[1](flatten(m[0](x).relu()))), x)
    assert kernels_of(report) == ["stem_conv2d+relu", "linear"]


def test_a_gate_is_the_epilogue_of_half_its_layer():
    def forward(layer, x):
        values, gates = layer(x).chunk(2, -1)
        return values * F.gelu(gates)

    layer = nn.Linear(24, 64)
    report = report_of(Call(layer, forward), torch.randn(2, 5, 24))
    assert kernels_of(report) == ["linear", "linear+gelu+mul"]
    assert report["weight_bytes"] < 1.1 * layer.weight.nbytes


def test_known_values_leave_no_steps_and_no_bytes():
    def forward(x):
        known = (torch.zeros_like(x) + 2).exp() * torch.full((500, 500), 0.5)
        return x * known + torch.ones(1, 500).expand(500, 500)

    report = report_of(Function(forward), torch.randn(500, 500))
    assert (kernels_of(report), report["weight_bytes"]) == (["mul+add"], 0)


@pytest.mark.parametrize(
    "grow",
    [
        lambda w: w.repeat(64, 1),
        lambda w: w.to(torch.int8).float() * 0.5,
        lambda w: (w.to(torch.uint8)[..., None] >> torch.arange(8, dtype=torch.uint8)) & 1,
    ],
    ids=["repeat", "dequantize", "unpack_bits"],
)
def test_folding_does_not_grow_the_file(grow):
    holder = nn.Module()
    holder.register_buffer("w", torch.randint(0, 100, (256, 256), dtype=torch.int8))
    report = report_of(Call(holder, lambda m, x: grow(m.w) * x), torch.randn(()))
    assert report["weight_bytes"] <= holder.w.nbytes + 64


def test_a_tied_embedding_is_stored_once():
    embed, head = nn.Embedding(2048, 32), nn.Linear(32, 2048, bias=False)
    head.weight = embed.weight
    report = report_of(nn.Sequential(embed, head), torch.tensor([[0, 2047, 31]]))
    assert report["weight_bytes"] < 1.05 * embed.weight.nbytes


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(64, 64)
        self.register_buffer("total", torch.randn(64))


def add_to_total(m, x):
    return m.total.add_(m.layer(x)) * 1


def read_total(m, x):
    return m.layer(x * m.total)


@pytest.mark.parametrize("share_state", [False, True])
def test_methods_share_weights_and_on_request_state(share_state):
    counter, x = Counter().requires_grad_(False), torch.randn(64)
    functions = {"read": read_total, "add": add_to_total}
    sources = {name: (Call(counter, function), (x,)) for name, function in functions.items()}
    program = rushlight.compile(sources, share_state=share_state)
    assert program.inspect()["weight_bytes"] < 1.1 * counter.layer.weight.nbytes

    model = program.load()
    for _ in range(2):
        writer = copy.deepcopy(counter)
        reader = writer if share_state else counter
        for _ in range(2):
            assert_matches(model.method("read")(x), read_total(reader, x), "read")
            assert_matches(model.method("add")(x), add_to_total(writer, x), "add")
        model.reset()


def test_a_rotary_embedding_is_one_loop():
    def rotate(x, cosines, sines):
        return x * cosines + torch.cat([-x[..., 4:], x[..., :4]], -1) * sines

    report = report_of(Function(rotate), torch.randn(3, 5, 8), torch.randn(5, 8), torch.randn(5, 8))
    assert kernels_of(report) == ["mul", "mul+mul+add"]


def test_a_reduction_stores_none_of_its_terms():
    x, y = torch.randn(2, 40, 300)
    report = report_of(Function(lambda x, y: (x - y).square().sum(1)), x, y)
    assert len(kernels_of(report)) == 1
    assert report["methods"][0]["arena_bytes"] < x.nbytes / 10


def test_a_dense_block_copies_no_features():
    def forward(m, x):
        features = [m[0](x)]
        for layer in m[1:]:
            features.append(layer(torch.cat(features, 1).sigmoid()))
        return torch.cat(features, 1).mean((2, 3))

    layers = nn.ModuleList(nn.Conv2d(inputs, 8, 3, padding=1) for inputs in (3, 8, 16, 24, 32))
    assert "copy" not in kernels_of(report_of(Call(layers, forward), torch.randn(2, 3, 6, 7)))


@pytest.mark.parametrize(
    "upsample",
    [
        lambda: nn.ConvTranspose2d(8, 8, 2, 2),
        lambda: nn.Sequential(nn.Conv2d(8, 32, 1), nn.PixelShuffle(2)),
    ],
)
def test_upsampling_between_convolutions_is_one_copy(upsample):
    layers = nn.Conv2d(3, 8, 1), upsample(), nn.ReLU(), nn.Conv2d(8, 8, 1), nn.AdaptiveAvgPool2d(1)
    kernels = kernels_of(report_of(nn.Sequential(*layers), torch.randn(1, 3, 6, 7)))
    assert kernels == ["stem_conv2d", "conv2d+relu", "copy", "conv2d", "reduce"]


@pytest.mark.parametrize(("size", "padding"), [(2, 0), (4, 1)])
def test_a_wide_transposed_convolution_is_written_in_place(size, padding):
    upsample = nn.ConvTranspose2d(8, 32, size, 2, padding)
    layers = nn.Conv2d(3, 8, 1), upsample, nn.ReLU(), nn.Conv2d(32, 8, 1), nn.AdaptiveAvgPool2d(1)
    kernels = kernels_of(report_of(nn.Sequential(*layers), torch.randn(2, 3, 6, 7)))
    assert kernels == ["stem_conv2d", "conv2d+relu", "conv2d+relu", "conv2d", "reduce"]


def test_upsampling_is_copied_straight_into_a_concatenation():
    def forward(m, x):
        skip = m[0](x)
        return m[2](torch.cat([m[1](F.max_pool2d(skip, 2)), skip], 1)).mean((2, 3))

    layers = nn.ModuleList(
        [nn.Conv2d(3, 8, 1), nn.ConvTranspose2d(8, 5, 2, 2), nn.Conv2d(13, 8, 1)]
    )
    assert kernels_of(report_of(Call(layers, forward), torch.randn(2, 3, 6, 10))).count("copy") == 1


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("size", [(9, 30), (41, 37)])
@pytest.mark.parametrize("after", [nn.Identity, lambda: nn.Conv2d(21, 1, 1)])
def test_resizing_writes_what_its_reader_wants(mode, size, after):
    layers = nn.Sequential(nn.Conv2d(3, 21, 1), nn.Upsample(size, mode=mode), after())
    assert "copy" not in kernels_of(report_of(layers, torch.randn(2, 3, 6, 7)))


def test_each_layer_of_a_gated_pair_has_its_own_epilogue():
    layers = nn.ModuleList(nn.Linear(24, 40) for _ in range(2))
    model = Call(layers, lambda m, x: F.silu(m[0](x)) * m[1](x))
    assert kernels_of(report_of(model, torch.randn(5, 24))) == ["linear+silu", "linear+mul"]


SLOPE = math.sqrt(2 / math.pi)


@pytest.mark.parametrize(
    ("kernel", "formula"),
    [
        ("gelu", lambda x: x * 0.5 * (1 + torch.erf(x / math.sqrt(2)))),
        ("gelu", lambda x: (torch.erf(x * 0.5**0.5) + 1) / 2 * x),
        ("gelu_tanh", lambda x: 0.5 * x * (1 + torch.tanh(SLOPE * (x + 0.044715 * x**3)))),
        ("gelu_tanh", lambda x: x * (1 + torch.tanh(x * SLOPE * (1 + 0.044715 * x * x))) * 0.5),
        (None, lambda x: 0.5 * x * (1 + torch.tanh(0.7979 * (x + 0.044715 * x**3)))),
        (None, lambda x: 0.5 * x * (1 + torch.tanh(SLOPE * (x + 0.044715 * x**2)))),
        (None, lambda x: 0.5 * x * (1 + torch.tanh(SLOPE * (x + 0.044715 * x**3 + x**4)))),
        (None, lambda x: 0.5 * x * (1 + torch.erf(x.flip(0) / math.sqrt(2)))),
        (None, lambda x: 0.25 * x * (1 + torch.erf(x / math.sqrt(2)))),
    ],
)
def test_a_spelled_out_gelu_is_one_function(kernel, formula):
    kernels = kernels_of(report_of(Function(formula), torch.linspace(-9, 9, 301)))
    assert kernels == [kernel] if kernel else "gelu" not in "".join(kernels)


@pytest.mark.parametrize(("shown", "hidden"), [(True, False), (0.0, -2.0)])
def test_a_constant_mask_is_kept_only_if_it_hides_something(shown, hidden):
    def weight_bytes(last):
        mask = torch.full((40, 30), shown)
        mask[-1, -1] = last
        model = Function(lambda q, k: F.scaled_dot_product_attention(q, k, k, mask))
        return report_of(model, torch.randn(1, 2, 40, 4), torch.randn(1, 2, 30, 4))["weight_bytes"]

    assert weight_bytes(shown) == 0 < weight_bytes(hidden)


def test_a_weight_that_float16_holds_exactly_is_stored_so(tmp_path):
    class Tied(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding(700, 256)

        def forward(self, tokens):
            return self.table(tokens) @ self.table.weight.T

    def size_of(model, tokens):
        rushlight.compile(model, (tokens,)).save(tmp_path / "tied.rush")
        found = rushlight.load(tmp_path / "tied.rush")(tokens)
        torch.testing.assert_close(found, model(tokens), rtol=1e-5, atol=1e-4)
        return (tmp_path / "tied.rush").stat().st_size / model.table.weight.numel()

    model, few = Tied().half().float().eval().requires_grad_(False), torch.tensor([3, 699])
    assert size_of(model, few) < 2.2
    assert size_of(model, torch.arange(100)) > 4
    model.table.weight[699, 255] = 1 + 2**-12
    assert size_of(model, few) > 4
