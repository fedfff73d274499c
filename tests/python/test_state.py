"""State that takes memory as it fills, and saving and restoring any state."""

import pytest
import torch
from torch import nn

import rushlight
from harness.gpu import GPU_TARGETS

HEADS, WIDTH = 3, 8
TARGETS = {
    "cpu": {},
    **{name: options | {"fallback": False} for name, options in GPU_TARGETS.items()},
}


class Memory(nn.Module):
    """A cache that is written at any position and read up to there, and a running total."""

    def __init__(self, rows=1000, dtype=torch.float32):
        super().__init__()
        self.register_buffer("rows", torch.zeros(HEADS, rows, WIDTH, dtype=dtype))
        self.register_buffer("total", torch.ones(WIDTH))

    def forward(self, new, position):
        start = position.item()
        end = start + new.shape[1]
        torch._check(start >= 0)
        torch._check(end <= self.rows.shape[1])
        self.rows.narrow(1, start, new.shape[1]).copy_(new)
        self.total += new.sum((0, 1))
        return self.rows.narrow(1, 0, end).float() + self.total


def exported(module):
    example = torch.zeros(HEADS, 5, WIDTH), torch.tensor(0)
    return torch.export.export(module, example, dynamic_shapes=({1: torch.export.Dim.AUTO}, None))


def call(position, count):
    new = torch.randn(HEADS, count, WIDTH, generator=torch.Generator().manual_seed(position))
    return new, torch.tensor(position)


def check_calls(model, module, calls):
    for each in calls:
        torch.testing.assert_close(model(*call(*each)), module(*call(*each)), rtol=1e-4, atol=1e-4)


#: It grows several times, goes back, skips rows that must then be zeros, and ends full.
CALLS = [(0, 3), (3, 70), (73, 2), (10, 2), (300, 5), (305, 600), (990, 10)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("target", TARGETS)
def test_a_cache_keeps_its_rows_as_it_grows(target, dtype):
    model = rushlight.compile(exported(Memory(dtype=dtype)), **TARGETS[target]).load()
    whole = HEADS * 1000 * WIDTH * dtype.itemsize
    for _ in range(2):
        module = Memory(dtype=dtype)
        is_new = len(model.save_state()) < whole
        check_calls(model, module, CALLS[:1])
        assert (len(model.save_state()) < whole / 10) == is_new
        check_calls(model, module, CALLS[1:])
        assert len(model.save_state()) > whole
        with pytest.raises(rushlight.Error, match="assertion failed"):
            model(*call(999, 2))
        model.reset()


@pytest.mark.parametrize("target", TARGETS)
def test_a_cache_holds_nothing_before_its_first_call(target):
    model = rushlight.compile(exported(Memory()), **TARGETS[target]).load()
    assert len(model.save_state("rows")) < 100


def test_a_cache_grows_in_webassembly(node):
    with node.load(rushlight.compile(exported(Memory())), "cpu") as model:
        check_calls(model, Memory(), CALLS)


def test_a_cache_that_the_whole_is_read_of_does_not_grow():
    class Summed(Memory):
        def forward(self, new, position):
            return super().forward(new, position).sum() + self.rows.amax(1)

    model = rushlight.compile(exported(Summed())).load()
    assert len(model.save_state("rows")) > HEADS * 1000 * WIDTH * 4
    check_calls(model, Summed(), CALLS[:3])


def test_a_cache_that_does_not_start_as_zeros_keeps_its_values():
    module = Memory()
    module.rows.fill_(2)
    check_calls(rushlight.compile(exported(module)).load(), module, CALLS)


@pytest.mark.parametrize("target", TARGETS)
def test_a_saved_state_comes_back_in_any_load(target):
    program = rushlight.compile(exported(Memory()), **TARGETS[target])
    model, module = program.load(), Memory()
    check_calls(model, module, CALLS[:2])
    saved, theirs = model.save_state(), {name: x.clone() for name, x in module.state_dict().items()}
    check_calls(model, module, CALLS[2:])
    for each in (model, program.load()):  # One holds more rows than were saved, and one none.
        each.restore_state(saved)
        module.load_state_dict(theirs)
        check_calls(each, module, [(200, 4)])


def test_a_prefix_saves_only_some_states():
    model, module = rushlight.compile(exported(Memory())).load(), Memory()
    saved = model.save_state("tot")
    check_calls(model, module, CALLS[:2])
    model.restore_state(saved)
    module.total.fill_(1)
    check_calls(model, module, CALLS[2:3])


def test_refuses_a_state_that_is_not_its_own():
    model, module = rushlight.compile(exported(Memory())).load(), Memory()
    check_calls(model, module, CALLS[:1])
    saved = model.save_state()
    another = Memory()
    another.total.fill_(2)
    others = rushlight.compile(exported(another)).load().save_state()
    for wrong in (b"", saved[:-1], saved + b"\0", saved[:40] + b"\1" + saved[41:], others):
        with pytest.raises(rushlight.Error, match="another's or a damaged one"):
            model.restore_state(wrong)
    with pytest.raises(rushlight.Error, match="expected the bytes"):
        model.restore_state("text")
    check_calls(model, module, CALLS[1:2])


class Recurrences(nn.Module):
    """Each layer replaces its state. The first one's old state is read after its new one exists."""

    def __init__(self):
        super().__init__()
        for layer in range(8):
            self.register_buffer(f"state{layer}", torch.full((64, 64), layer / 64))

    def forward(self, x):
        old = self.state0.clone()
        for state in self.buffers():
            state.copy_(torch.tanh(state @ x.outer(x) - state))
            x = state.mean(0) + x
        return x + old[0]


@pytest.mark.parametrize("target", TARGETS)
def test_replaced_states_do_not_wait_in_the_arena(target):
    module, inputs = Recurrences(), torch.randn(3, 64) / 8
    program = rushlight.compile(Recurrences(), (inputs[0],), **TARGETS[target])
    model = program.load()
    for x in inputs:
        torch.testing.assert_close(model(x), module(x), rtol=1e-3, atol=1e-3)
    assert program.inspect()["methods"][0]["arena_bytes"] < 5 * module.state0.nbytes


def test_a_map_into_a_slice_reads_the_old_contents_of_another_state():
    class Differences(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("previous", torch.ones(8))
            self.register_buffer("history", torch.zeros(3, 8))

        def forward(self, x):
            difference = x[0] - self.previous
            self.previous.copy_(x[1])
            self.history[0] = difference
            return self.history * 2

    module, x = Differences(), torch.randn(2, 8)
    model = rushlight.compile(module, (x,)).load()
    for _ in range(2):
        assert torch.equal(model(x), module(x))
