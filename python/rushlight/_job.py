"""From the arguments of `compile` to what the compiler takes."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from rushlight import _options, _quantization
from rushlight._errors import Error, UnsupportedOpsError, checked_path, describe

if TYPE_CHECKING:
    from rushlight._export import Export

Result = TypeVar("Result")
#: A row-major tensor's file, offset, dtype and shape. With no file it is zeros.
Located = tuple[str | None, int, str, list[int]]


class WithTensors(NamedTuple):
    """An ExportedProgram whose weights and buffers of these names the compiler finds elsewhere."""

    program: Any
    tensors: dict[str, Located]


class Job:
    """Archives, with the options to compile them by. Those of exports are written to `folder`."""

    def __init__(
        self, source: Any, folder: str, dynamic_shapes: Any, given: Mapping[str, Any]
    ) -> None:
        self.options = _options.native_options(given)
        methods = _name_methods(source)
        shapes = _shapes_by_method(dynamic_shapes, methods)
        self.samples = {
            key: _quantization.Calibration(key, data, methods, folder)
            for key, data in given.items()
            if data is not None and _options.OPTIONS[key].kind == "calibration"
        }
        measures = any(map(given.get, ("quantize", "precision", "overrides"))) and (
            given.get("report", True) or given.get("min_snr") != 0
        )
        self.archives: list[tuple[str, str, str, dict[str, Located]]] = []
        self.exports = []
        for index, (name, given_item) in enumerate(methods.items()):
            item, tensors = given_item if isinstance(given_item, WithTensors) else (given_item, {})
            if isinstance(item, str | bytes | os.PathLike):
                path = checked_path(item)
                self.archives.append((name, path, path, tensors))
            else:
                path = os.path.join(folder, f"{index}.pt2")
                export = _save_export(_exported(item, shapes.get(name)), path, measures)
                self.exports.append(export)
                label = f"method '{name}'" if name else "the program"
                self.archives.append((name, export.path, label, tensors))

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
