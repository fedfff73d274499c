"""The kinds of statement in a random program. Eager rejects whatever does not fit."""

import torch

from random_graphs.draft import Draft, Value

ACTIVATIONS = (
    "F.relu({})",
    "F.relu6({})",
    "F.gelu({})",
    "F.gelu({}, approximate='tanh')",
    "F.silu({})",
    "F.hardswish({})",
    "F.hardsigmoid({})",
    "F.leaky_relu({}, 0.1)",
    "torch.sigmoid({})",
    "torch.tanh({})",
)


def _is_float(value: Value) -> bool:
    return value.dtype == torch.float32


def _is_exact(value: Value) -> bool:
    return value.exact


def _with_axis(draft: Draft, suits=lambda _: True) -> tuple[Value, int]:
    x = draft.pick(lambda value: value.rank > 0 and suits(value))
    return x, draft.rng.randrange(-x.rank, x.rank)


def _broadcasts(a: Value, b: Value) -> bool:
    return all(m == n or 1 in (m, n) for m, n in zip(a.shape[::-1], b.shape[::-1], strict=False))


def _partner(draft: Draft, x: Value, suits=lambda _: True) -> str:
    """A value, a new weight or a number that broadcasts against `x`."""
    rng = draft.rng
    kind = rng.random()
    if kind < 0.65:
        return draft.pick(lambda y: y is not x and _broadcasts(x, y) and suits(y)).name
    if kind < 0.8:
        trailing = x.shape[rng.randint(0, x.rank) :]
        return draft.weight(*(rng.choice((size or 1, 1)) for size in trailing))
    return rng.choice(("2", "-1", "1", "0", "0.5", "-1.5", "1.0", f"{x}.numel() % 3"))


def view(draft: Draft) -> None:
    rng = draft.rng
    x, axis = _with_axis(draft)
    other = rng.randrange(x.rank)
    before = ":, " * (axis % x.rank)
    forms = (
        f"{x}.transpose({axis}, {other})",
        f"{x}.permute({rng.sample(range(x.rank), x.rank)})",
        f"{x}[{before}{rng.choice(('1:', ':-1', '::2', '1::2', '-2:'))}]",
        f"{x}.select({axis}, {rng.choice((0, 1, -1))})",
        f"{x}.unsqueeze({axis})",
        f"{x}.squeeze({axis})",
        f"{x}.flatten({other})",
        f"{x}.reshape(-1, {x}.shape[-1])",
        f"{x}.expand(2, *{x}.shape)",
        f"{x}.contiguous()",
    )
    fixed_size_forms = (
        f"{x}.unflatten({axis}, (2, -1))",
        f"{x}.chunk(2, {axis})[{rng.randrange(2)}]",
        f"{x}.unbind({axis})[-1]",
    )
    if None not in x.shape:
        fixed_size_forms += (f"{x}.diagonal({rng.randint(-1, 1)}, {axis}, {other})",)
    draft.define(rng.choice(forms + (fixed_size_forms if x.shape[axis] else ())))


def write(draft: Draft) -> None:
    _write_to(draft, draft.pick(lambda value: value.writable))


def write_through_view(draft: Draft) -> None:
    view(draft)
    _write_to(draft, draft.newest())


def _write_to(draft: Draft, x: Value) -> None:
    rng = draft.rng
    if rng.random() < 0.3:
        forms = ("relu_()", "neg_()", "zero_()", "fill_(1)", "clamp_(-1, 2)")
        draft.write(f"{x}.{rng.choice(forms if x.exact else (*forms, 'tanh_()', 'sigmoid_()'))}")
    elif rng.random() < 0.15:
        mask = draft.pick(lambda value: value.dtype == torch.bool)
        draft.write(f"{x}.masked_fill_({mask}, 1)")
    else:
        form = rng.choice(("{}.add_({})", "{}.mul_({})", "{}.sub_({}, alpha=2)", "{}[...] = {}"))
        draft.write(form.format(x, _partner(draft, x)))


def unary(draft: Draft) -> None:
    form = draft.rng.choice(("-{}", "{}.abs()", "{}.clamp(-1, 1)", "{}.square()", "{}.clone()"))
    draft.define(form.format(draft.pick()))


def activation(draft: Draft) -> None:
    form = draft.rng.choice((*ACTIVATIONS, "{}.sin()", "{}.exp()", "({}.abs() + 1).rsqrt()"))
    draft.define(form.format(draft.pick()), rounds=True)


def binary(draft: Draft) -> None:
    x = draft.pick()
    operands = [x.name, f"({_partner(draft, x)})"]
    draft.rng.shuffle(operands)
    form = draft.rng.choice(("{} + {}", "{} - {}", "{} * {}", "{} / (abs({}) + 1)"))
    draft.define(form.format(*operands), rounds="/" in form)


def discontinuous(draft: Draft) -> None:
    x = draft.pick(_is_exact)
    if draft.rng.random() < 0.5:
        dtype = draft.rng.choice(("bool", "int8", "int32", "int64", "half", "float", "double"))
        forms = (f"{x}.to(torch.{dtype})",) * 4 + (f"{x}.floor()", f"{x} // 2", f"{x} % 3")
        draft.define(draft.rng.choice(forms))
    else:
        operator = draft.rng.choice(("<", ">=", "==", "!="))
        draft.define(f"{x} {operator} {_partner(draft, x, _is_exact)}")


def choose(draft: Draft) -> None:
    mask = draft.pick(lambda value: value.dtype == torch.bool)
    x = draft.pick(lambda value: _broadcasts(value, mask))
    draft.define(f"torch.where({mask}, {x}, {_partner(draft, x)})")


def reduction(draft: Draft) -> None:
    x, axis = _with_axis(draft)
    names = ("sum", "mean", "amax", "amin") + (("argmax", "any") if x.exact else ())
    name = draft.rng.choice(names)
    keep = draft.rng.random() < 0.5
    draft.define(f"{x}.{name}({axis}, keepdim={keep})", rounds=name == "mean")


def along_axis(draft: Draft) -> None:
    x, axis = _with_axis(draft)
    name = draft.rng.choice(("softmax", "log_softmax", "cumsum", "flip"))
    draft.define(f"{x}.{name}({axis})", rounds="softmax" in name)


def join(draft: Draft) -> None:
    x, axis = _with_axis(draft)

    def fits(y: Value) -> bool:
        others = (i for i in range(x.rank) if i != axis % x.rank)
        return y.rank == x.rank and all(x.shape[i] == y.shape[i] for i in others)

    parts = [x, *(draft.pick(fits) for _ in range(draft.rng.randint(1, 2)))]
    function = draft.rng.choice(("cat", "cat", "stack"))
    draft.define(f"torch.{function}([{', '.join(map(str, parts))}], {axis})")


def _layer(draft: Draft, x: Value, layer: str) -> Value:
    return draft.define(f"{draft.member(layer)}({draft.use(x)})", rounds=True)


def _epilogue(draft: Draft, start: Value, x: Value) -> None:
    """What tends to follow a layer, and so gets fused with it."""
    rng = draft.rng
    if rng.random() < 0.6 and x.shape == start.shape:
        x = draft.define(f"{draft.use(x)} + {draft.use(start)}")
    if rng.random() < 0.7:
        x = draft.define(rng.choice(ACTIVATIONS).format(draft.use(x)), rounds=True)
    if rng.random() < 0.2:
        _write_to(draft, draft.use(x))


def convolution(draft: Draft) -> None:
    rng = draft.rng
    x = draft.pick(lambda value: _is_float(value) and value.rank in (3, 4) and value.shape[1])
    channels, kind = x.shape[1], f"{x.rank - 2}d"
    outputs = rng.choice((channels, channels, 2 * channels, 5, 16))
    groups = channels if outputs % channels == 0 and rng.random() < 0.4 else 1
    size, stride = rng.choice((1, 1, 2, 3, 3, 5)), rng.choice((1, 1, 1, 2))
    shape = f"{channels}, {outputs}, {size}, {stride}, {rng.choice((0, size // 2, size // 2))}"
    y = _layer(draft, x, f"nn.Conv{kind}({shape}, groups={groups}, bias={rng.random() < 0.5})")
    if rng.random() < 0.5:
        mean, variance, gain, shift = (draft.weight(outputs) for _ in range(4))
        operands = f"{draft.use(y)}, {mean}, {variance}.abs() + 1, {gain}, {shift}"
        y = draft.define(f"F.batch_norm({operands})")
    _epilogue(draft, x, y)


def pooling(draft: Draft) -> None:
    x = draft.pick(lambda value: _is_float(value) and value.rank == 4)
    forms = ("F.max_pool2d({}, 3, 2, 1)", "F.avg_pool2d({}, 2)", "F.adaptive_avg_pool2d({}, 1)")
    draft.define(draft.rng.choice(forms).format(x), rounds=True)


def _with_features(draft: Draft) -> Value:
    return draft.pick(lambda value: _is_float(value) and value.rank > 0 and value.shape[-1])


def linear(draft: Draft) -> None:
    x = _with_features(draft)
    outputs = draft.rng.choice((x.shape[-1], x.shape[-1], 1, 7, 32))
    layer = f"nn.Linear({x.shape[-1]}, {outputs}, bias={draft.rng.random() < 0.7})"
    _epilogue(draft, x, _layer(draft, x, layer))


def norm(draft: Draft) -> None:
    x = _with_features(draft)
    gain, shift = (draft.weight(x.shape[-1]) for _ in range(2))
    # A large epsilon, as a row that is nearly constant would magnify its own rounding.
    forms = (
        f"F.layer_norm({x}, [{x.shape[-1]}], {gain}, {shift}, eps=0.1)",
        f"F.rms_norm({x}, [{x.shape[-1]}], {gain}, eps=0.1)",
    )
    _epilogue(draft, x, draft.define(draft.rng.choice(forms), rounds=True))


def product(draft: Draft) -> None:
    x = draft.pick(lambda value: _is_float(value) and value.rank >= 2)
    y = draft.pick(lambda value: _is_float(value) and value.shape[1:][-1:] == x.shape[-1:])
    forms = (f"{x} @ {y}.mT / 8", f"F.scaled_dot_product_attention({x}, {y}.tanh(), {y})")
    draft.define(draft.rng.choice(forms), rounds=True)


#: How often each is drawn.
STEPS = {
    view: 5,
    write: 3,
    write_through_view: 4,
    unary: 1,
    activation: 1,
    binary: 5,
    discontinuous: 3,
    choose: 1,
    reduction: 2,
    along_axis: 1,
    join: 1.5,
    convolution: 1.5,
    pooling: 0.5,
    linear: 1,
    norm: 0.5,
    product: 1,
}
