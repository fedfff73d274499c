"""For native objects that take one call at a time."""

import contextlib
import threading
from collections.abc import Iterator

from rushlight._errors import Error


class Turns:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._is_taken = False

    @contextlib.contextmanager
    def take(self) -> Iterator[None]:
        """Waits for other threads. A callback would wait for itself, so it is refused."""
        with self._lock:
            if self._is_taken:
                raise Error("a callback cannot use the model that is calling it")
            self._is_taken = True
            try:
                yield
            finally:
                self._is_taken = False
