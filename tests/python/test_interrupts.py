"""A signal whose Python handler raises, as Ctrl-C's does, ends a call."""

import signal
import threading

import pytest
import torch

import rushlight
from harness.modules import Function

X = torch.eye(64) / 2
#: Days of work.
ENDLESS = torch.tensor(10**12)


def iterate(x, steps):
    start = (torch.zeros((), dtype=torch.int64), x.clone())
    return torch.while_loop(lambda i, _: i < steps, lambda i, h: (i + 1, (h @ x).tanh()), start)[1]


@pytest.fixture(scope="module")
def program():
    return rushlight.compile(Function(iterate), (X, torch.tensor(3)))


@pytest.fixture
def model(program):
    """A call that ignores signals fails the test after a minute, and does not hang it."""
    model = program.load(threads=1)
    watchdog = threading.Timer(60, model.cancel)
    watchdog.start()
    yield model
    assert watchdog.is_alive()
    watchdog.cancel()


@pytest.fixture
def alarm():
    """Calls a handler every 50 ms, until the handler raises."""

    def start(handler):
        def handle(*_):
            handler()
            signal.setitimer(signal.ITIMER_REAL, 0.05)

        signal.signal(signal.SIGALRM, handle)
        signal.setitimer(signal.ITIMER_REAL, 0.05)

    before = signal.getsignal(signal.SIGALRM)
    yield start
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


def interrupt():
    raise KeyboardInterrupt


def test_a_call_ends_when_a_handler_raises_and_not_before(model, alarm):
    signals = []

    def third_time():
        signals.append(None)
        if len(signals) == 3:
            interrupt()

    alarm(third_time)
    with pytest.raises(KeyboardInterrupt):
        model(X, ENDLESS)
    assert len(signals) == 3
    torch.testing.assert_close(model(X, torch.tensor(1)), (X @ X).tanh())


def test_waiting_for_another_threads_call_ends_too(model, alarm):
    failures = []

    def call():
        try:
            model(X, ENDLESS)
        except rushlight.Error as error:
            failures.append(str(error))

    other = threading.Thread(target=call)
    other.start()
    other.join(0.2)
    alarm(interrupt)
    with pytest.raises(KeyboardInterrupt):
        model(X, ENDLESS)
    while other.is_alive():
        model.cancel()
        other.join(0.05)
    assert failures == ["the call was cancelled"]
