"""A server on this machine for the JavaScript package (`make wasm`), and a browser to visit it."""

import contextlib
import functools
import http.server
import itertools
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.options import ROOT

PACKAGE = ROOT / "web"


class _Handler(http.server.SimpleHTTPRequestHandler):
    """Serves a folder. With `?cut`, it hangs up halfway through the file."""

    def copyfile(self, source: Any, output: Any) -> None:
        contents = source.read()
        with contextlib.suppress(ConnectionError):
            output.write(contents[: len(contents) // 2] if self.path.endswith("?cut") else contents)

    def log_message(self, *_: Any) -> None:
        pass


class Site:
    """A folder with the package in it, served on this machine while the context lasts."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "package").symlink_to(PACKAGE / "dist")
        (folder / "blank.html").write_text("<!doctype html><link rel=icon href=data:,>")
        handler = functools.partial(_Handler, directory=folder)
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self._names = (f"{number}.rush" for number in itertools.count())

    def __enter__(self) -> "Site":
        threading.Thread(target=self._server.serve_forever).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def publish(self, program: Any) -> str:
        """Returns the file's URL."""
        name = next(self._names)
        program.save(self.folder / name)
        return f"{self.url}/{name}"


@contextlib.contextmanager
def chromium(playwright: Any, *, has_webgpu: bool = True) -> Iterator[Any]:
    """Debian's, headless. Its WebGPU is SwiftShader."""
    flags = ["--enable-unsafe-webgpu"] if has_webgpu else []
    with playwright.chromium.launch(executable_path="/usr/bin/chromium", args=flags) as browser:
        yield browser
