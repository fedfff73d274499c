"""Runs the JavaScript package (`make wasm`), in Node or in a browser."""

import base64
import contextlib
import ctypes
import json
import subprocess
from pathlib import Path

import numpy as np

import rushlight
from bench.web.site import PACKAGE

BRIDGE = Path(__file__).with_name("bridge.mjs")


class Engine:
    def __init__(self, site):
        self.site = site

    def __call__(self, function, *arguments):
        """Awaits a JavaScript function, which may use what bridge.mjs puts in scope."""
        reply = json.loads(self._send(json.dumps([function, arguments])))
        if "error" not in reply:
            return reply.get("value")
        raise (rushlight.Error if reply["is_ours"] else RuntimeError)(reply["error"])

    @contextlib.contextmanager
    def load(self, program, backend):
        """Gives what can be called like the module, and has a `reset`."""
        url = self.site.publish(program)
        loading = "async (url, backend) => (kept.model = await load(url, {backend})).backend"
        assert self(loading, url, backend) == backend
        try:
            yield _Remote(self, program).method()
        finally:
            self("() => kept.model.dispose()")
            (self.site.folder / url.rsplit("/")[-1]).unlink()


class Node(Engine):
    def __enter__(self):
        command = ["node", BRIDGE, (PACKAGE / "dist/index.js").as_uri()]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, text=True, **pipes)
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def _send(self, request):
        print(request, file=self._process.stdin, flush=True)
        return self._process.stdout.readline()


class Page(Engine):
    def __init__(self, site, page):
        super().__init__(site)
        self._page = page
        page.goto(f"{site.url}/blank.html")

    def _send(self, request):
        call = "async (r) => (await import('/bridge.js')).answer('/package/index.js', r)"
        return self._page.evaluate(call, request)


class _Remote:
    """Stands in for the native model behind a rushlight.Method."""

    def __init__(self, engine, program):
        self._engine = engine
        native = program.load(device="none")._native
        self.method_names, self.signature = native.method_names, native.signature

    def method(self):
        method = rushlight.Method(self, 0)
        method.reset = lambda: self._engine("() => kept.model.reset()")
        return method

    def run_on_torch(self, index, leaves):
        """Declines the short cut, so that every call goes through `run`."""

    def run(self, index, views):
        inputs = self.signature(index)[1]
        arrays = [_as_array(view, spec[1]) for view, spec in zip(views, inputs, strict=True)]
        sent = [
            {"data": base64.b64encode(array.tobytes()).decode(), "shape": array.shape}
            for array in arrays
        ]
        outputs, changed = self._engine("(inputs) => runEncoded(kept.model, inputs)", sent)
        for array, tensor in zip(arrays, changed, strict=True):
            if tensor is not None:
                array[...] = _decoded(tensor)
        return [_decoded(tensor) for tensor in outputs]


def _numpy_dtype(name):
    return np.dtype("int16" if name == "bfloat16" else name)


def _as_array(view, dtype):
    """Shares the memory of a NumPy array, or of a torch tensor's address, sizes and strides."""
    if not isinstance(view, tuple):
        return np.asarray(view)
    address, sizes, strides, dtype = *view[:3], _numpy_dtype(dtype)
    if 0 in sizes:
        return np.empty(sizes, dtype)
    first = np.frombuffer((ctypes.c_char * dtype.itemsize).from_address(address), dtype)
    return np.lib.stride_tricks.as_strided(first, sizes, [s * dtype.itemsize for s in strides])


def _decoded(tensor):
    contents = bytearray(base64.b64decode(tensor["data"]))
    return np.frombuffer(contents, _numpy_dtype(tensor["dtype"])).reshape(tensor["shape"])
