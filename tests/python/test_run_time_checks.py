"""What the export assumed is enforced on every call, and a failure says where."""

import inspect
from operator import add, mod, sub

import pytest
import torch
from torch.export import Dim
from torch.nn import functional as F

import rushlight
from harness import BACKENDS, assert_matches
from harness.gpu import GPU_BACKENDS
from harness.modules import Function


def load(function, example, *shapes, backend="cpu"):
    dynamic = (shapes,) if shapes else None
    exported = torch.export.export(Function(function), example, dynamic_shapes=dynamic)
    return rushlight.compile(exported, backend=backend, fallback=backend in BACKENDS).load()


def line_after(function, text):
    """Such as "test_x.py:12", for the line of `function` after the one that holds `text`."""
    lines, first = inspect.getsourcelines(function)
    offset = next(i for i, line in enumerate(lines) if text in line)
    return f"test_run_time_checks.py:{first + offset + 1}"


def test_torch_check_names_its_line():
    def forward(x, count):
        n = count.item()
        torch._check(n >= 1)
        torch._check(n <= x.shape[0])
        return x[:n] * 2

    x = torch.randn(4)
    model = load(forward, (x, torch.tensor(2)))
    for count in (0, 5):
        with pytest.raises(rushlight.Error, match=r"test_run_time_checks.py:\d+"):
            model(x, torch.tensor(count))
    assert_matches(model(x, torch.tensor(4)), x * 2, "after the failures")


@pytest.mark.parametrize("backend", [*BACKENDS, *GPU_BACKENDS])
@pytest.mark.parametrize(
    "kind", ["embedding", "index", "two_indices", "gather", "index_copy", "select"]
)
def test_an_index_out_of_bounds_names_its_line(kind, backend):
    # An export keeps only the frames of functions called `forward`.
    def forward(x, i):
        if kind == "embedding":
            return F.embedding(i, x)
        if kind == "index":
            return x[i]
        if kind == "two_indices":
            return x[i, i * 0]
        if kind == "gather":
            return x.gather(0, i[:, None])
        if kind == "index_copy":
            return x.index_copy(0, i, x[:1])
        assert kind == "select"
        return x.select(0, i.item())

    x, last = torch.randn(4, 3), torch.tensor([3])
    model = load(forward, (x, torch.tensor([1])), backend=backend)
    for index in (4, -5, 2**40):
        with pytest.raises(rushlight.Error, match=line_after(forward, f'"{kind}"')):
            model(x, torch.tensor([index]))
    assert_matches(model(x, last), forward(x, last), "the last row")


def test_sizes_that_share_a_dim_must_agree():
    n = Dim("n", min=1, max=8)
    example = (torch.ones(3), torch.ones(3), torch.ones(7))
    model = load(lambda a, b, c: (a + b, c * 2), example, {0: n}, {0: n}, {0: 2 * n + 1})
    with pytest.raises(rushlight.Error, match=r"dimension 0 of input 'args_1' to be 4.*found 1"):
        model(torch.ones(4), torch.ones(1), torch.ones(9))
    with pytest.raises(rushlight.Error, match=r"dimension 0 of input 'args_2' to be 9.*found 8"):
        model(torch.ones(4), torch.ones(4), torch.ones(8))
    with pytest.raises(rushlight.Error, match="from 1 to 8, found 9"):
        model(torch.ones(9), torch.ones(9), torch.ones(19))


def test_a_branch_taken_while_tracing_is_a_guard():
    model = load(lambda x: x * 2 if x.shape[0] % 4 == 0 else x, (torch.ones(8),), {0: Dim.AUTO})
    assert_matches(model(torch.ones(12)), torch.full((12,), 2.0), "a multiple of four")
    with pytest.raises(rushlight.Error, match=r"traced under the condition .*% 4.* is 6"):
        model(torch.ones(6))


def test_a_guard_on_float_arithmetic_rounds_as_python_does():
    def forward(x):
        return x * 2 if torch.sym_int(x.shape[0] * 0.7) % 2 == 0 else x

    model = load(forward, (torch.ones(6),), {0: Dim.AUTO})
    # 90 * 0.7 is just below 63.
    assert_matches(model(torch.ones(90)), forward(torch.ones(90)), "size 90")
    with pytest.raises(rushlight.Error, match="traced under the condition"):
        model(torch.ones(10))


def test_a_guard_may_truncate_a_negative_float():
    def forward(x):
        return x * 2 if torch.sym_int((5 - x.shape[0]) * 0.3) == 0 else x

    model = load(forward, (torch.ones(4),), {0: Dim.AUTO})
    for size in (2, 8):
        assert_matches(model(torch.ones(size)), forward(torch.ones(size)), f"size {size}")
    with pytest.raises(rushlight.Error, match="traced under the condition"):
        model(torch.ones(9))


def test_an_unbounded_size_is_not_capped():
    model = load(
        lambda x: (x * 2).cumsum(0)[-1], (torch.ones(4, dtype=torch.int64),), {0: Dim.AUTO}
    )
    for size in (1, 3_000_000, 2):
        assert model(torch.ones(size, dtype=torch.int64)).item() == 2 * size


def test_an_integer_argument_may_vary():
    def forward(x, n):
        return x.select(1, n) + n, x.new_ones(n + 1), n * 2

    x = torch.randn(2, 9)
    model = load(forward, (x, 3), None, Dim.DYNAMIC)
    for n in (3, 8, 2):
        assert_matches(model(x, n), forward(x, n), f"n = {n}")
    with pytest.raises(rushlight.Error, match="9"):
        model(x, 9)


def with_select_dim(make_dim):
    """PyTorch's own tracing freezes a dim, so the graph is edited as other producers leave it."""
    model = Function(lambda x: (x.select(1, 1), x.shape[0]))
    exported = torch.export.export(model, (torch.ones(3, 4),), dynamic_shapes=(({0: Dim.AUTO},),))
    graph = exported.graph
    [size] = graph.find_nodes(op="call_function", target=torch.ops.aten.sym_size.int)
    [select] = graph.find_nodes(op="call_function", target=torch.ops.aten.select.int)

    def apply(operation, *operands):
        with graph.inserting_before(select):
            node = graph.call_function(operation, operands)
        node.meta["val"] = operation(*(getattr(x, "meta", {"val": x})["val"] for x in operands))
        return node

    select.update_arg(1, make_dim(apply, size))
    return exported


def test_select_takes_a_symbolic_dim_that_cannot_vary():
    exported = with_select_dim(lambda apply, n: apply(sub, apply(add, n, 1), n))
    x = torch.randn(6, 4)
    assert_matches(rushlight.compile(exported).load()(x), (x[:, 1], 6), "dim n + 1 - n")


def test_select_refuses_a_dim_that_can_vary():
    with pytest.raises(rushlight.Error, match=r"aten.select.int.*'dim'.*same on every call"):
        rushlight.compile(with_select_dim(lambda apply, n: apply(mod, n, 2)))


def test_a_storage_offset_that_varies_is_refused():
    def forward(x, start):
        rest = x[start.item() :]
        return rest + rest.storage_offset()

    with pytest.raises(rushlight.UnsupportedOpsError, match="storage offset that varies"):
        rushlight.compile(Function(forward), (torch.ones(5), torch.tensor(2)))
