"""From the arguments of `compile` to what the compiler takes."""

from __future__ import annotations

import os
import sys
import sysconfig
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeVar

from rushlight import _native, _quantization
from rushlight._errors import Error, UnsupportedOpsError, checked_integer, checked_path, describe

if TYPE_CHECKING:
    from rushlight._export import Export

Result = TypeVar("Result")


class Job:
    """Archives, with the options to compile them by. Those of exports are written to `folder`."""

    def __init__(self, source: Any, settings: SimpleNamespace, folder: str) -> None:
        self.options = _options(settings)
        methods = _name_methods(source)
        shapes = _shapes_by_method(settings.dynamic_shapes, methods)
        self.samples = None
        if settings.calibration is not None:
            self.samples = _quantization.Calibration(settings.calibration, methods, folder)
        measures = bool(settings.quantize or settings.precision or settings.overrides) and (
            settings.report or settings.min_snr is not None
        )
        self.archives = []
        self.exports = []
        for index, (name, item) in enumerate(methods.items()):
            if isinstance(item, str | bytes | os.PathLike):
                path = checked_path(item)
                self.archives.append((name, path, path))
            else:
                path = os.path.join(folder, f"{index}.pt2")
                export = _save_export(_exported(item, shapes.get(name)), path, measures)
                self.exports.append(export)
                label = f"method '{name}'" if name else "the program"
                self.archives.append((name, export.path, label))

    def complete(self, attempt: Callable[[], Result]) -> Result:
        """Tries until no op is missing. One that PyTorch can decompose needs no custom kernel."""
        self.options.allows_custom_ops = not self.exports
        while True:
            try:
                return attempt()
            except UnsupportedOpsError as error:
                if any([export.decompose(error.ops) for export in self.exports]):  # noqa: C419
                    continue
                if not self.options.allows_custom_ops:
                    self.options.allows_custom_ops = True
                    for export in self.exports:
                        export.refuse_impure_custom_ops(error.ops)
                    continue
                notes = [note for export in self.exports for note in export.explain(error.ops)]
                message = "\n".join([str(error), *dict.fromkeys(notes)])
                raise UnsupportedOpsError(message, error.ops) from None


def _options(given: SimpleNamespace) -> _native.Options:
    for name in ("backend", "gpu_storage"):
        if not isinstance(value := getattr(given, name), str):
            raise Error(f"{name}: expected a name, found {describe(value)}")
    quantization = _native.Quantization(
        _quantization.checked_name("quantize", given.quantize, "none"),
        _quantization.checked_name("precision", given.precision, "fp32"),
        checked_integer("group_size", given.group_size),
        bool(given.per_channel),
        _quantization.checked_name("observer", given.observer, "histogram"),
        _quantization.checked_overrides(given.overrides),
        _quantization.checked_min_snr(given.min_snr),
        bool(given.report),
    )
    options = _native.Options(
        given.backend,
        bool(given.fallback),
        bool(given.optimize),
        bool(given.share_state),
        quantization,
        given.gpu_storage,
    )
    for name, contents in (given.attachments or {}).items():
        if not isinstance(name, str) or not isinstance(contents, bytes):
            found = f"{describe(contents)} under {describe(name)}"
            raise Error(f"attachments: expected bytes under a name, found {found}")
        options.attach(name, contents)
    is_many = isinstance(given.data, Iterable) and not isinstance(given.data, str | bytes)
    options.data_files = list(map(checked_path, given.data if is_many else [given.data]))
    seconds: Any = given.vendor_timeout
    if not (isinstance(seconds, Real) and float(seconds) > 0):
        raise Error(f"vendor_timeout: expected a positive number, found {describe(seconds)}")
    options.npu = _native.Npu(
        _quantization.checked_name("target", given.target, ""),
        bool(given.vendor_compiler),
        float(seconds),
        [sysconfig.get_path("scripts")],
        bool(given.simulation),
        not given.keep_known_outputs,
    )
    return options


def _name_methods(source: Any) -> Mapping[str, Any]:
    """The empty name leaves the choice to the compiler."""
    if not isinstance(source, Mapping):
        return {"": source}
    if not source:
        raise Error("expected at least one method, found an empty dict")
    for name in source:
        if not isinstance(name, str) or not name:
            raise Error(f"expected a method's name, found {describe(name)}")
    return source


def _shapes_by_method(dynamic_shapes: Any, methods: Mapping[str, Any]) -> Mapping[str, Any]:
    if dynamic_shapes is None:
        return {}
    shapes = {"": dynamic_shapes} if "" in methods else dynamic_shapes
    if not isinstance(shapes, Mapping):
        raise Error(f"dynamic_shapes: expected a dict by method name, found {describe(shapes)}")
    for name in shapes:
        if name not in methods:
            raise Error(f"dynamic_shapes: expected one of {list(methods)}, found {describe(name)}")
        if shapes[name] is not None and not isinstance(methods[name], tuple | list):
            raise Error(
                "dynamic_shapes: expected a module with example arguments, found "
                f"{describe(methods[name])}; a program keeps the sizes that it was exported with"
            )
    return shapes


def _exported(source: Any, dynamic_shapes: Any) -> Any:
    if "torch" not in sys.modules:
        return source
    from rushlight import _export

    return _export.exported(source, dynamic_shapes)


def _save_export(program: Any, path: str, needs_examples: bool) -> Export:
    if "torch" in sys.modules:
        from rushlight import _export

        if isinstance(program, sys.modules["torch"].export.ExportedProgram):
            return _export.Export(program, path, needs_examples)
    raise Error(
        "expected an ExportedProgram, the path of a .pt2, or a module with a tuple of example "
        f"arguments, found {describe(program)}"
    )
