"""Child processes, which keep each runtime's libraries, threads and memory apart."""

import multiprocessing
import os
import re
import signal
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


class Process:
    """A fresh interpreter that is frozen except during a call.

    Runtimes spin for a while after an inference, in case another follows. Freezing lets each keep
    that habit, which makes it faster, without taking the cores from the next one's turn.
    """

    def __init__(self) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._pid = self._pool.submit(os.getpid).result()

    def call(self, function: Callable[..., T], *args: Any) -> T:
        os.kill(self._pid, signal.SIGCONT)
        result = self._pool.submit(function, *args).result()
        os.kill(self._pid, signal.SIGSTOP)
        return result

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_exception: object) -> None:
        for child in multiprocessing.active_children():
            if child.pid == self._pid:
                os.kill(self._pid, signal.SIGCONT)
        self._pool.shutdown()


def call_apart(function: Callable[..., T], *args: Any) -> T:
    with Process() as process:
        return process.call(function, *args)


def memory_bytes(field: str, pid: int | str = "self") -> int:
    """A field of /proc/PID/status, such as VmRSS; 0 for a process that has ended."""
    found = re.search(rf"^{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.M)
    return int(found[1]) * 1024 if found else 0


class PeakMemory:
    """How far this process's resident memory, mapped files included, has risen since creation."""

    def __init__(self) -> None:
        Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM; see proc(5).
        self._baseline = memory_bytes("VmRSS")

    def growth(self) -> int:
        return memory_bytes("VmHWM") - self._baseline
