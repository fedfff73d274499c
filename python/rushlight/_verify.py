"""Compares a compiled module with eager PyTorch."""

from __future__ import annotations

import dataclasses
import tempfile
from typing import TYPE_CHECKING, Any, NamedTuple

from rushlight import _native
from rushlight._job import Job
from rushlight._kernels import Kernels, native_kernels
from rushlight._model import load_options
from rushlight._quantization import flat_samples, show_progress

if TYPE_CHECKING:
    import torch


class Difference(NamedTuple):
    ok: bool
    #: Between any two elements.
    largest: float
    #: Signal to noise, in decibels.
    snr: float
    #: False only if it has no elements.
    judged: bool
    #: The share of the elements that are equal.
    agreement: float


class Divergence(NamedTuple):
    #: Such as "aten.conv2d.default".
    op: str
    module: str
    line: str
    difference: Difference


@dataclasses.dataclass(frozen=True)
class Verification:
    """True if every output agrees. Print it to read more."""

    __module__ = "rushlight"

    outputs: tuple[Difference, ...]
    #: The first layer after which the model, cut off there and compiled, is wrong.
    layer: Divergence | None
    _text: str = dataclasses.field(repr=False)

    def __bool__(self) -> bool:
        return self.layer is None

    def __str__(self) -> str:
        return self._text.rstrip()


def verify(
    module: torch.nn.Module,
    args: tuple[Any, ...],
    *,
    threads: int | None = None,
    isa: str | None = None,
    device: int | str | None = None,
    ops: Kernels | None = None,
    seed: int | None = None,
    **options: Any,
) -> Verification:
    """Compiles `module` with the `options` of `compile`, and compares one call with PyTorch's.

    The other arguments are those of `load`. A custom op that `ops` lacks runs in PyTorch.
    """
    from rushlight._oracle import Oracle

    machine = load_options(threads, isa, device, seed=seed)
    with tempfile.TemporaryDirectory(prefix="rushlight-") as folder:
        job = Job((module, args), folder, options.pop("dynamic_shapes", None), options)
        oracle = Oracle(module, args, job.exports[0])
        outputs, layer, text = job.complete(
            lambda: _native.verify(
                job.archives[0],
                job.options,
                job.samples,
                show_progress,
                machine,
                native_kernels(oracle.kernels()) | native_kernels(ops),
                lambda method, signature: flat_samples(method, signature, iter([oracle.inputs()])),
                oracle.values,
            )
        )
    divergence = layer and Divergence(*layer[:3], Difference(*layer[3]))
    return Verification(tuple(Difference(*each) for each in outputs), divergence, text)
