"""Loading and calling models."""

from __future__ import annotations

import json
from collections.abc import Iterable
from itertools import repeat
from numbers import Integral
from typing import Any, NoReturn

from rushlight import _native, _tensors
from rushlight._arguments import Signature
from rushlight._errors import Error, PathLike, checked_integer, checked_path, describe
from rushlight._kernels import Kernels, native_kernels
from rushlight._results import result_builder


def load_options(
    threads: int | None,
    isa: str | None,
    device: int | str | None,
    verify: bool | None = None,
    seed: int | None = None,
) -> _native.LoadOptions:
    """As the native classes take them."""
    # The runtime knows its own limit; this one is a C int's.
    if threads is not None and not (isinstance(threads, Integral) and 0 < threads < 2**31):
        raise Error(f"threads: expected a positive integer or None, found {describe(threads)}")
    if not isinstance(isa, str | None):
        raise Error(f"isa: expected a name or None, found {describe(isa)}")
    if not isinstance(device, Integral | str | None) or isinstance(device, bool):
        raise Error(f"device: expected a number, a name or None, found {describe(device)}")
    return (
        int(threads or 0),
        isa or "",
        "" if device is None else str(device),
        None if verify is None else bool(verify),
        None if seed is None else checked_integer("seed", seed) % 2**64,
    )


class Method:
    """One entry point of a model. Call it like the module that it was exported from."""

    __module__ = "rushlight"

    def __init__(self, native: _native.Model, index: int) -> None:
        self.name = native.method_names()[index]
        self._native = native
        self._index = index
        structure_json, inputs, self._output_dtypes = native.signature(index)
        self._inputs = [_tensors.Input(*fields) for fields in inputs]
        self._mutated = [i for i, spec in enumerate(self._inputs) if spec.is_mutated]
        try:
            structure = json.loads(structure_json)
            self._signature = Signature(self.name, structure, self._inputs)
            self._build_result = result_builder(structure["result"], len(self._output_dtypes))
        except (LookupError, RecursionError, TypeError, ValueError) as error:
            raise Error(f"{self.name}: the file's call structure is damaged: {error!r}") from error

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(args, kwargs)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        leaves = self._signature.flatten(args, kwargs)
        outputs = self._native.run_on_torch(self._index, leaves)
        return self._build_result(self._run(leaves) if outputs is None else outputs)

    def _run(self, leaves: tuple[Any, ...]) -> list[Any]:
        views = list(map(_tensors.Input.view, self._inputs, leaves))
        outputs = self._native.run(self._index, views)
        for index in self._mutated:
            _tensors.note_mutation(leaves[index])
        as_torch = _tensors.any_is_torch(views)
        if not as_torch and "bfloat16" not in self._output_dtypes:
            return outputs
        return list(map(_tensors.from_output, outputs, self._output_dtypes, repeat(as_torch)))

    def __repr__(self) -> str:
        return f"<rushlight.Method {self._signature}>"


class Model:
    """A loaded program with its state. Threads may share one: their calls take turns."""

    __module__ = "rushlight"

    def __init__(
        self,
        source: _native.Image | str,
        options: _native.LoadOptions,
        ops: Kernels | None,
        plugins: Iterable[PathLike],
    ) -> None:
        if isinstance(plugins, str | bytes) or not isinstance(plugins, Iterable):
            raise Error(f"plugins: expected a list of paths, found {describe(plugins)}")
        paths = list(map(checked_path, plugins))
        self._native = _native.Model(source, options, native_kernels(ops), paths)
        self._methods: dict[str | None, Method] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Calls `forward`, or the only method there is."""
        return (self._methods.get(None) or self._find(None))._call(args, kwargs)

    def method(self, name: str) -> Method:
        if not isinstance(name, str):
            raise Error(f"expected a method's name, found {describe(name)}")
        return self._methods.get(name) or self._find(name)

    def _find(self, name: str | None) -> Method:
        method = self._methods[name] = Method(self._native, self._native.find_method(name))
        return method

    def reset(self) -> None:
        """Puts the model's state back to what it was at export."""
        self._native.reset()

    def save_state(self, prefix: str = "") -> bytes:
        """A copy of the model's state, or of the buffers whose names start with `prefix`."""
        if not isinstance(prefix, str):
            raise Error(f"prefix: expected a str, found {describe(prefix)}")
        return self._native.save_state(prefix)

    def restore_state(self, saved: bytes) -> None:
        """Puts back what `save_state` gave, here or in another load of the file on this backend."""
        if not isinstance(saved, bytes | bytearray | memoryview):
            raise Error(f"expected the bytes that save_state gave, found {describe(saved)}")
        self._native.restore_state(bytes(saved))

    def cancel(self) -> None:
        """Makes a call that another thread has in progress raise Error before its next step."""
        self._native.cancel()

    def inspect(self) -> dict[str, Any]:
        """What `rushlight inspect --json` prints."""
        description: dict[str, Any] = json.loads(self._native.inspect())
        return description

    @property
    def methods(self) -> tuple[str, ...]:
        return tuple(self._native.method_names())

    @property
    def attachments(self) -> dict[str, bytes]:
        """Copies of what was stored beside the methods."""
        return self._native.attachments()

    @property
    def threads(self) -> int:
        return self._native.threads()

    @property
    def isa(self) -> str:
        """The instruction set that the tuned kernels use."""
        return self._native.isa()

    @property
    def device(self) -> str | None:
        """The name of the GPU, if any step runs on one."""
        return self._native.device() or None

    @property
    def fallback_reason(self) -> str | None:
        """Why the CPU does what was compiled for a GPU, an NPU or a plug-in, if it does."""
        return self._native.fallback_reason() or None

    def __repr__(self) -> str:
        return f"<rushlight.Model {', '.join(self.methods)}; {self.isa}, threads={self.threads}>"

    def __reduce__(self) -> NoReturn:
        raise Error(
            "a Model cannot be copied or pickled; use its Program or its path, and load that"
        )


def load(
    path: PathLike,
    *,
    threads: int | None = None,
    isa: str | None = None,
    device: int | str | None = None,
    verify: bool | None = None,
    ops: Kernels | None = None,
    seed: int | None = None,
    plugins: Iterable[PathLike] = (),
) -> Model:
    """Maps a .rush file.

    Args:
        threads: By default, as many as the process may use.
        isa: An instruction set, such as "avx2". By default $RUSHLIGHT_ISA, or the fastest.
        device: A GPU's number, or part of its name, as `rushlight devices` lists them. By default
            $RUSHLIGHT_DEVICE, or the first. "cpu" picks a file's plan for the CPU.
        verify: By default each weight is compared with its checksum in the first call that reads
            it. True compares them all now, which reads the whole file, and False compares none.
        ops: A function for each custom op, by a name such as "mylib::blur". It takes the op's
            arguments, with NumPy arrays for tensors, and returns an array or a sequence of them.
        seed: Fixes the random operators. By default each load draws its own.
        plugins: The paths of the plug-ins that the model may use. One that the file needs and that
            is not here is simulated, and `Model.fallback_reason` says so.
    """
    return Model(checked_path(path), load_options(threads, isa, device, verify, seed), ops, plugins)
