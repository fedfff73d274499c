"""Runs a case in eager PyTorch and in Rushlight, and compares the two."""

import copy
import functools
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import pytest
import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

import rushlight
from harness.case import Case, CaseBuilder
from harness.compare import assert_matches, matches
from harness.gpu import GPU_TARGETS, STAYS_ON_CPU, is_sampled, placement, reasons

BACKENDS = ("reference", "cpu")
#: The graph as torch.export gives it, and after run_decompositions().
FORMS = ("default", "decomposed")


class Outcome(NamedTuple):
    """All that a caller can see after one call."""

    outputs: Any
    arguments: tuple[Any, ...]


class Trial:
    """A case with its eager results and its exports, each worked out once."""

    def __init__(self, case: Case, name: str = "") -> None:
        self.case, self.name = case, name
        # Exporting can leave traced tensors in a model's attributes, so eager has its own.
        self._untraced = copy.deepcopy(case.model)
        self.expected = self._run_eagerly(case.inputs)

    @functools.cached_property
    def default(self) -> ExportedProgram:
        case = self.case
        example = copy.deepcopy(case.inputs[0])
        return torch.export.export(
            case.model, example, dynamic_shapes=case.dynamic_shapes, strict=case.strict
        )

    @functools.cached_property
    def decomposed(self) -> ExportedProgram:
        if not self.case.decomposable:
            pytest.skip("PyTorch cannot decompose this program")
        return self.default.run_decompositions()

    def check(self, form: str, backend: str, **options: Any) -> rushlight.Program:
        """Compiles one of FORMS, and holds every call to eager, before and after a reset."""
        if backend in GPU_TARGETS:
            program = self.compile_for_gpu(form, **GPU_TARGETS[backend], **options)
        else:
            program = rushlight.compile(getattr(self, form), backend=backend, **options)
        if backend == "webgpu":
            on_vulkan = self.compile_for_gpu(form, backend="vulkan", **options)
            assert placement(program.inspect()) == placement(on_vulkan.inspect())
        model = program.load()
        self.check_calls(model, f"{form} graph on {backend}")
        model.reset()
        self.check_calls(model, f"{form} graph on {backend} after reset()")
        return program

    def compile_for_gpu(self, form: str, **options: Any) -> rushlight.Program:
        """Everything goes there, however small, except what STAYS_ON_CPU excuses."""
        source, excuse = getattr(self, form), STAYS_ON_CPU.get(self.name)
        program = rushlight.compile(source, fallback=bool(excuse), offload_all=True, **options)
        if excuse:
            given = reasons(program.inspect())
            assert given or form != "default", f"{self.name} no longer needs an excuse"
            assert [reason for reason in given if not re.search(excuse, reason)] == []
        return program

    def check_calls(self, model: Callable[..., Any], label: str) -> None:
        # Compared only after the last call, as outputs belong to the caller and must survive.
        outcomes = [Outcome(model(*args), args) for args in map(copy.deepcopy, self.case.inputs)]
        for index, (actual, expected) in enumerate(zip(outcomes, self.expected, strict=True)):
            assert_matches(actual, expected, f"{label}, call {index}", self.case.magnitude)

    def check_that_inputs_matter(self) -> None:
        """Shows that check() can fail: eager's output for other data does not pass it."""
        first, *rest = self.case.inputs[0]
        other = first.flip(-1) if first.shape[-1] > 1 else first + 1
        [outcome] = self._run_eagerly([(other, *rest)])
        assert not matches(outcome.outputs, self.expected[0].outputs, self.case.magnitude)

    @torch.no_grad()
    def _run_eagerly(self, inputs: Iterable[tuple[Any, ...]]) -> list[Outcome]:
        # The exported program shares the model's tensors, so eager advances a copy's state.
        model = copy.deepcopy(self._untraced)
        # An output may be a view of state that the next call overwrites, so it is cloned.
        return [
            Outcome(pytree.tree_map_only(torch.Tensor, torch.clone, model(*args)), args)
            for args in map(copy.deepcopy, inputs)
        ]


@functools.lru_cache(maxsize=1)
def trial_of(build: CaseBuilder) -> Trial:
    """Shares one trial between the variants of a case, which each_variant puts in a row."""
    return Trial(build(), build.name)


def each_variant(
    builders: Iterable[CaseBuilder],
    by_default: Callable[[str, str], bool] = lambda _name, _form: True,
) -> pytest.MarkDecorator:
    """Parametrizes a test by `build`, `form` and `backend`.

    A case and form that `by_default` turns down is marked `full`, as are most variants on the GPU.
    """

    def is_default(name: str, form: str, backend: str) -> bool:
        return by_default(name, form) and (backend in BACKENDS or is_sampled(name, form, backend))

    variants = [
        pytest.param(
            build,
            form,
            backend,
            id=f"{build.name}-{form}-{backend}",
            marks=() if is_default(build.name, form, backend) else pytest.mark.full,
        )
        for build in builders
        for form in FORMS
        for backend in (*BACKENDS, *GPU_TARGETS)
    ]
    return pytest.mark.parametrize(("build", "form", "backend"), variants)
