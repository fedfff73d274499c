"""The cases of the operator sweep: each is a PyTorch expression with its operands, at two sizes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
import torchvision  # noqa: F401  It registers its operators.
from torch import Tensor

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Operand:
    """A random tensor, uniform from `low` up to `high`."""

    shape: Shape
    dtype: torch.dtype = torch.float32
    low: float = -3
    high: float = 3
    #: Whether it is part of the model, as a weight is, and not an argument.
    is_constant: bool = False
    #: Added to each matrix's diagonal, to make it well conditioned.
    diagonal: float = 0

    def make(self) -> Tensor:
        if not self.dtype.is_floating_point:
            return torch.randint(int(self.low), int(self.high), self.shape, dtype=self.dtype)
        values = torch.empty(self.shape, dtype=self.dtype).uniform_(self.low, self.high)
        if self.diagonal:
            values.diagonal(dim1=-2, dim2=-1).add_(self.diagonal)
        return values


@dataclass(frozen=True)
class Case:
    #: Over the operands, `torch`, and `F` for `torch.nn.functional`.
    expression: str
    operands: dict[str, Operand]


Cases = Iterator[tuple[str, Case]]


def _case(name: str, expression: str, **operands: Operand | Shape) -> tuple[str, Case]:
    whole = {k: v if isinstance(v, Operand) else Operand(v) for k, v in operands.items()}
    return name, Case(expression, whole)


def _weight(*shape: int, dtype: torch.dtype = torch.float32) -> Operand:
    return Operand(shape, dtype, is_constant=True)


def _indices(shape: Shape, bound: int) -> Operand:
    return Operand(shape, torch.int64, 0, bound)


def _mask(shape: Shape) -> Operand:
    return Operand(shape, torch.bool, 0, 2)


def _name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _sequence(large: bool) -> Shape:
    """Batch, tokens and features."""
    return (8, 250, 768) if large else (4, 197, 256)


def _maps(large: bool) -> Shape:
    """Batch, channels, height and width."""
    return (1, 32, 180, 250) if large else (1, 64, 56, 56)


def _photo(large: bool) -> Shape:
    return (1, 3, 720, 1280) if large else (1, 3, 224, 224)


def _along_each_axis(shape: Shape, **expressions: str) -> Cases:
    for name, expression in expressions.items():
        for axis in range(len(shape)):
            yield _case(f"{name}_axis{axis}", expression.format(axis=axis), x=shape)


def elementwise(large: bool) -> Cases:
    x = _sequence(large)
    anywhere = "abs floor round exp exp2 expm1 sin cos atan sinh cosh asinh tanh erf erfc sigmoid"
    domains = {
        anywhere: Operand(x),
        "log log2 log1p sqrt rsqrt reciprocal": Operand(x, low=0.01, high=10),
        "tan asin acos atanh": Operand(x, low=-0.99, high=0.99),
    }
    for names, operand in domains.items():
        for name in names.split():
            yield _case(name, f"torch.{name}(x)", x=operand)
    for name in ("relu", "leaky_relu", "gelu", "silu", "mish", "elu", "selu", "softplus"):
        yield _case(name, f"F.{name}(x)", x=x)
    for name in ("logsigmoid", "hardswish", "glu"):
        yield _case(name, f"F.{name}(x)", x=x)
    positive = Operand(x, low=0.5, high=3)
    for name in ("add", "div", "maximum", "atan2", "remainder", "fmod", "hypot", "logaddexp", "lt"):
        yield _case(name, f"torch.{name}(x, y)", x=x, y=positive)
    yield _case("gelu_tanh", "F.gelu(x, approximate='tanh')", x=x)
    yield _case("pow", "x ** y", x=positive, y=x)
    yield _case("pow_scalar", "x ** 2.2", x=positive)
    yield _case("where", "torch.where(m, x, y)", m=_mask(x), x=x, y=x)
    yield _case("prelu", "F.prelu(x, w)", x=_maps(large), w=_weight(_maps(large)[1]))
    for axis in range(3):
        yield _case(f"broadcast_axis{axis}", "x * y", x=x, y=(*x[:axis], 1, *x[axis + 1 :]))
    for dtype in (torch.float64, torch.bfloat16, torch.float16, torch.int32, torch.int64):
        yield _case(f"mul_{_name(dtype)}", "x * y", x=Operand(x, dtype), y=Operand(x, dtype))
    yield _case("floor_divide_int64", "x // 7", x=_indices(x, 10**6))
    yield _case("exp_float64", "x.exp()", x=Operand(x, torch.float64))


def cast(large: bool) -> Cases:
    x = Operand(_sequence(large), low=0, high=200)
    for dtype in (torch.float16, torch.bfloat16, torch.float64, torch.uint8, torch.int64):
        yield _case(f"to_{_name(dtype)}", f"x.to({dtype})", x=x)
        yield _case(f"from_{_name(dtype)}", "x.float()", x=replace(x, dtype=dtype))
    yield _case("from_bool", "x.float()", x=_mask(x.shape))


def reduction(large: bool) -> Cases:
    x = _sequence(large)
    names = ("sum", "amax", "argmax", "var", "logsumexp")
    yield from _along_each_axis(x, **{name: f"x.{name}({{axis}})" for name in names})
    yield from _along_each_axis(x, l2="x.norm(dim={axis})", any="(x > 2.99).any({axis})")
    yield _case("mean_all", "x.mean()", x=Operand(x, low=0))
    yield _case("max_all", "x.max()", x=x)
    yield _case("squared_error", "(x - y).square().sum(-1)", x=x, y=x)
    yield _case("mean_spatial", "x.mean((2, 3))", x=_maps(large))


def scan(large: bool) -> Cases:
    x = _sequence(large)
    yield from _along_each_axis(x, cumsum="x.cumsum({axis})", cummax="x.cummax({axis})[0]")
    yield _case("cumprod", "x.cumprod(-1)", x=Operand(x, low=0.99, high=1.01))
    yield _case("cumsum_int64", "x.cumsum(-1)", x=_indices(x, 2))


def norm(large: bool) -> Cases:
    x, maps = _sequence(large), _maps(large)
    yield from _along_each_axis(x, softmax="x.softmax({axis})", log_softmax="x.log_softmax({axis})")
    yield _case("softmax_2_channels", "x.softmax(1)", x=(1, 2, *_photo(large)[2:]))
    yield _case("softmax_4_last", "x.softmax(-1)", x=(x[0] * x[1] * 64, 4))
    features, channels = _weight(x[-1]), _weight(maps[1])
    yield _case("layer", "F.layer_norm(x, w.shape, w, b)", x=x, w=features, b=features)
    yield _case("rms", "F.rms_norm(x, w.shape, w)", x=x, w=features)
    yield _case("unit", "F.normalize(x, dim=1)", x=maps)
    yield _case("group", "F.group_norm(x, 8, w, b)", x=maps, w=channels, b=channels)
    yield _case("instance", "F.instance_norm(x)", x=maps)
    variance = replace(channels, low=0.5)
    yield _case("batch", "F.batch_norm(x, m, v)", x=maps, m=channels, v=variance)


def sorting(large: bool) -> Cases:
    x = (16, 100, 300) if large else (8, 50, 100)
    yield from _along_each_axis(
        x,
        sort="tuple(x.sort(dim={axis}, stable=True))",
        topk="x.topk(5, {axis})[0]",
        median="x.median({axis})[0]",
    )
    yield _case("topk_vocabulary", "x.topk(50)[0]", x=(1, 151936 if large else 32000))
    yield _case("bucketize", "torch.bucketize(x, torch.arange(-128, 128) / 32)", x=x)


def indexing(large: bool) -> Cases:
    x = _sequence(large)
    for axis, size in enumerate(x):
        rows, each = _indices((size,), size), _indices(x, size)
        yield _case(f"select_axis{axis}", f"x.index_select({axis}, i)", x=x, i=rows)
        yield _case(f"gather_axis{axis}", f"x.gather({axis}, i)", x=x, i=each)
        yield _case(f"add_axis{axis}", f"x.index_add({axis}, i, y)", x=x, i=rows, y=x)
        yield _case(f"scatter_add_axis{axis}", f"x.scatter_add({axis}, i, y)", x=x, i=each, y=x)
    each = _indices(x, x[1])
    yield _case("scatter_max", "x.scatter_reduce(1, i, y, 'amax')", x=x, i=each, y=x)
    yield _case("masked_scatter", "x.masked_scatter(m, y)", x=x, m=_mask(x), y=x)
    yield _case("masked_select", "x[m]", x=x, m=_mask(x))
    yield _case("nonzero", "m.nonzero()", m=_mask(x))
    yield _case("embedding", "F.embedding(i, w)", i=_indices(x[:2], 2000), w=_weight(2000, x[2]))


def layout(large: bool) -> Cases:
    x, maps = _sequence(large), _maps(large)
    yield from _along_each_axis(
        x, flip="x.flip({axis})", roll="x.roll(3, {axis})", cat="torch.cat([x, x], {axis})"
    )
    yield _case("transpose", "x.mT.contiguous()", x=x)
    yield _case("triu", "x.triu()", x=x)
    yield _case("channels_last", "x.permute(0, 2, 3, 1).contiguous()", x=_photo(large))
    yield _case("pixel_shuffle", "F.pixel_shuffle(x, 2)", x=maps)
    yield _case("pixel_unshuffle", "F.pixel_unshuffle(x, 2)", x=maps)
    yield _case("unfold", "F.unfold(x, 3, stride=2)", x=maps)


def padding(large: bool) -> Cases:
    for mode in ("constant", "reflect", "replicate", "circular"):
        yield _case(f"{mode}_1d", f"F.pad(x, (3, 3), '{mode}')", x=_sequence(large))
        yield _case(f"{mode}_2d", f"F.pad(x, (1, 1, 1, 1), '{mode}')", x=_maps(large))


def resizing(large: bool) -> Cases:
    maps, photo = _maps(large), _photo(large)
    for mode in ("nearest", "bilinear", "bicubic"):
        yield _case(f"{mode}_up", f"F.interpolate(x, scale_factor=2, mode='{mode}')", x=maps)
    for mode in ("nearest", "bilinear", "bicubic", "area"):
        yield _case(f"{mode}_down", f"F.interpolate(x, (160, 160), mode='{mode}')", x=photo)
    smooth = "F.interpolate(x, (160, 160), mode='bilinear', antialias=True)"
    yield _case("antialiased_down", smooth, x=photo)
    yield _case("linear_up", "F.interpolate(x, scale_factor=2, mode='linear')", x=_sequence(large))


def sampling(large: bool) -> Cases:
    for name, x in (("maps", _maps(large)), ("photo", _photo(large))):
        grid = Operand((1, *x[2:], 2), low=-1.05, high=1.05)
        for mode, border in (("bilinear", "zeros"), ("bicubic", "border")):
            expression = f"F.grid_sample(x, g, '{mode}', '{border}', False)"
            yield _case(f"{mode}_{name}", expression, x=x, g=grid)


def pooling(large: bool) -> Cases:
    x = _maps(large)
    for kind in ("max", "avg"):
        yield _case(f"{kind}_2x2", f"F.{kind}_pool2d(x, 2)", x=x)
        yield _case(f"{kind}_3x3_stride2", f"F.{kind}_pool2d(x, 3, 2, 1)", x=x)
        yield _case(f"{kind}_1d", f"F.{kind}_pool1d(x, 4)", x=_sequence(large))
        yield _case(f"{kind}_3d", f"F.{kind}_pool3d(x[None], 2)", x=x)
        yield _case(f"{kind}_adaptive", f"F.adaptive_{kind}_pool2d(x, 6)", x=x)


def convolution(large: bool) -> Cases:
    x = _maps(large)
    c = x[1]
    signal, volume = (1, c, x[2] * x[3] // 2), (1, 16, 8, x[2] // 2, x[3] // 2)
    for name, expression, shape, weight in (
        ("1x1", "conv2d(x, w)", x, (c, c, 1, 1)),
        ("3x3", "conv2d(x, w, padding=1)", x, (c, c, 3, 3)),
        ("strided", "conv2d(x, w, stride=2, padding=1)", x, (c, c, 3, 3)),
        ("dilated", "conv2d(x, w, padding=2, dilation=2)", x, (c, c, 3, 3)),
        ("grouped", f"conv2d(x, w, padding=1, groups={c // 8})", x, (c, 8, 3, 3)),
        ("depthwise_3x3", f"conv2d(x, w, padding=1, groups={c})", x, (c, 1, 3, 3)),
        ("depthwise_7x7", f"conv2d(x, w, padding=3, groups={c})", x, (c, 1, 7, 7)),
        ("stem", "conv2d(x, w, stride=2, padding=1)", _photo(large), (16, 3, 3, 3)),
        ("blur", "conv2d(x, w, padding=7, groups=3)", _photo(large), (3, 1, 15, 15)),
        ("transposed", "conv_transpose2d(x, w, stride=2, padding=1)", x, (c, c // 2, 4, 4)),
        ("1d", "conv1d(x, w, padding=9, dilation=3)", signal, (c, c, 7)),
        ("depthwise_1d", f"conv1d(x, w, padding=15, groups={c})", signal, (c, 1, 31)),
        ("transposed_1d", "conv_transpose1d(x, w, stride=4, padding=2)", signal, (c, c // 2, 8)),
        ("3d", "conv3d(x, w, padding=1)", volume, (16, 16, 3, 3, 3)),
    ):
        yield _case(name, f"F.{expression}", x=shape, w=_weight(*weight))
    doubles = Operand((1, 16, x[2] // 2, x[3] // 2), torch.float64)
    yield _case(
        "float64", "F.conv2d(x, w)", x=doubles, w=_weight(16, 16, 3, 3, dtype=torch.float64)
    )


def product(large: bool) -> Cases:
    n = 768 if large else 256
    for dtype in (torch.float32, torch.float64, torch.bfloat16, torch.float16):
        for name, rows, width in (("linear", 64, n), ("one_row", 1, 2 * n)):
            x, w = Operand((rows, width), dtype), _weight(width, width, dtype=dtype)
            yield _case(f"{name}_{_name(dtype)}", "F.linear(x, w)", x=x, w=w)
    for dtype in (torch.float32, torch.int32, torch.int64):
        square = Operand((n // 2, n // 2), dtype)
        yield _case(f"matmul_{_name(dtype)}", "x @ y", x=square, y=square)
    bytes_ = Operand((n, n), torch.int8, -128, 128)
    yield _case("matmul_int8", "torch._int_mm(x, y)", x=bytes_, y=bytes_)
    yield _case("batched", "x @ y.mT", x=(12, n // 2, 64), y=(12, n // 2, 64))
    yield _case("batched_4x4", "x @ y", x=(40 * n, 4, 4), y=(40 * n, 4, 4))
    for name, heads in (("attention", (1, 4, n, 64)), ("attention_short", (n // 32, 12, 24, 32))):
        yield _case(name, "F.scaled_dot_product_attention(q, k, v)", q=heads, k=heads, v=heads)
    for p in (1, 2):
        yield _case(f"cdist_p{p}", f"torch.cdist(x, y, {p})", x=(n, 64), y=(n, 64))


def fft(large: bool) -> Cases:
    rows = 512 if large else 64
    spectrum = "torch.view_as_real(torch.fft.{})"
    for length in (400, 1024):
        yield _case(f"real_{length}", spectrum.format("rfft(x)"), x=(rows, length))
    yield _case("real_axis0", spectrum.format("rfft(x, dim=0)"), x=(512, rows))
    yield _case("real_2d", spectrum.format("rfft2(x)"), x=(rows // 16, 128, 128))
    yield _case("float64", spectrum.format("rfft(x)"), x=Operand((rows // 4, 512), torch.float64))
    yield _case("inverse", "torch.fft.irfft(torch.view_as_complex(x))", x=(rows, 257, 2))
    magnitudes = "torch.stft(x, 400, 160, window=w, return_complex=True).abs()"
    yield _case("stft_magnitudes", magnitudes, x=(1, 640 * rows), w=_weight(400))


def linalg(large: bool) -> Cases:
    n = 256 if large else 64
    one, many = Operand((n, n), diagonal=n), Operand((32 * n, 4, 4), diagonal=16)
    yield _case("solve", "torch.linalg.solve(a, b)", a=one, b=(n, 16))
    triangular = "torch.linalg.solve_triangular(a, b, upper=True)"
    yield _case("solve_triangular", triangular, a=one, b=(n, n))
    yield _case("inverse", "torch.linalg.inv(a)", a=one)
    yield _case("inverse_4x4", "torch.linalg.inv(a)", a=many)
    yield _case("determinant_4x4", "torch.linalg.det(a)", a=many)
    yield _case("cross", "torch.linalg.cross(x, y)", x=(400 * n, 3), y=(400 * n, 3))


def random(large: bool) -> Cases:
    x = Operand(_sequence(large), low=0, high=1)
    for name in ("rand_like", "randn_like", "bernoulli"):
        yield _case(name, f"torch.{name}(x)", x=x)
    yield _case("randint_like", "torch.randint_like(x, 100)", x=x)


def bag(large: bool) -> Cases:
    bags, table = (2048 if large else 128, 30), _weight(20000, 64)
    i = _indices(bags, 20000)
    for mode in ("sum", "mean", "max"):
        yield _case(mode, f"F.embedding_bag(i, w, mode='{mode}')", i=i, w=table)
    weighted = "F.embedding_bag(i, w, mode='sum', per_sample_weights=s)"
    yield _case("weighted", weighted, i=i, w=table, s=bags)


def regions(large: bool) -> Cases:
    x, count = _maps(large), 200 if large else 32
    # An image's number, a corner and a size, which become the two corners.
    rois = "torch.cat([p[:, :1] * 0, p, p + s], 1)"
    corners, sizes = Operand((count, 2), low=0, high=30), Operand((count, 2), low=4, high=24)
    for name, call in (
        ("align", f"roi_align(x, {rois}, 1.0, 7, 7, 2, True)"),
        ("align_adaptive", f"roi_align(x, {rois}, 1.0, 7, 7, -1, True)"),
        ("pool", f"roi_pool(x, {rois}, 1.0, 7, 7)[0]"),
    ):
        yield _case(name, f"torch.ops.torchvision.{call}", x=x, p=corners, s=sizes)
    boxes = (10 * count, 2)
    yield _case(
        "nms",
        "torch.ops.torchvision.nms(torch.cat([p, p + s], 1), c, 0.5)",
        p=Operand(boxes, low=0, high=200),
        s=Operand(boxes, low=10, high=60),
        c=boxes[:1],
    )


def attention(large: bool) -> Cases:
    n = 768 if large else 128
    heads, cache = (1, 8, n, 64), (1, 2, 4 * n, 64)
    call = "F.scaled_dot_product_attention(q, k, v, {})"
    yield _case("causal", call.format("is_causal=True"), q=heads, k=heads, v=heads)
    yield _case("biased", call.format("b"), q=heads, k=heads, v=heads, b=(1, 8, n, n))
    yield _case("masked", call.format("m"), q=heads, k=heads, v=heads, m=_mask((n, n)))
    yield _case("one_query", call.format("enable_gqa=True"), q=(1, 8, 1, 64), k=cache, v=cache)


def recurrence(large: bool) -> Cases:
    units = 512 if large else 128
    for name, gates, state in (("lstm", 4, "(h, h)"), ("gru", 3, "h")):
        call = f"torch.{name}(x, {state}, (w, u), False, 1, 0.0, False, False, False)[0]"
        weight = replace(_weight(gates * units, units), low=-0.05, high=0.05)
        for batch in (1, 8):
            x, h = (50, batch, units), (1, batch, units)
            yield _case(f"{name}_batch{batch}", call, x=x, h=h, w=weight, u=weight)


_FAMILIES = (
    *(elementwise, cast, reduction, scan, norm, sorting, indexing, layout, padding, resizing),
    *(sampling, pooling, convolution, product, fft, linalg, random, bag),
    *(regions, attention, recurrence),
)

#: By names such as "reduction/sum_axis0/large".
CASES = {
    f"{family.__name__}/{name}/{size}": case
    for family in _FAMILIES
    for size in ("small", "large")
    for name, case in family(size == "large")
}
