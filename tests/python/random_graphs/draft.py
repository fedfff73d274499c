"""A program that grows one statement at a time, each tried in eager before it is kept.

Rounding may differ between runtimes, and a comparison or a cast to integer would magnify that into
a false alarm. So each storage is either exact (it holds only small multiples of 1/16, which every
runtime must get to the bit) or not, and such steps read exact values only.
"""

import copy
import random
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from harness import Case, case

LARGEST_VALUE = 64
MOST_ELEMENTS = 20_000

TEMPLATE = """\
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional as F

from harness import Case


def quarters(*shape):
    return torch.randint(-8, 9, shape) / 4


class Model(nn.Module):
    def __init__(self):
        super().__init__(){members}

    def forward(self, {arguments}):
        {statements}
        return {outputs}


def build():
    calls = [({inputs},) for n in {sizes}]
    model = Model().eval().requires_grad_(False)
    return Case(model, calls, ({dynamic_shapes},), magnitude=1.0)
"""


class UnsuitableError(Exception):
    """The step does not fit the values at hand; another is tried instead."""


def load_case(source: str) -> Case:
    namespace = {"__name__": "random_graph"}
    exec(source, namespace)
    return case(namespace["build"])()


@dataclass
class Value:
    name: str
    exact: bool
    writable: bool = True
    read: bool = False
    #: What eager holds under this name at the end of each call.
    samples: list[Tensor] = field(default_factory=list)

    def __str__(self) -> str:
        return self.name

    @property
    def dtype(self) -> torch.dtype:
        return self.samples[0].dtype

    @property
    def rank(self) -> int:
        return self.samples[0].dim()

    @property
    def shape(self) -> list[int | None]:
        """None for a size that differs between calls."""
        axes = zip(*(sample.shape for sample in self.samples), strict=True)
        return [sizes[0] if len(set(sizes)) == 1 else None for sizes in axes]

    def aliases(self, other: "Value") -> bool:
        mine, theirs = (value.samples[0].untyped_storage() for value in (self, other))
        return mine.data_ptr() == theirs.data_ptr()


class Draft:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self._members: list[str] = []
        self._statements: list[str] = []
        self._values: list[Value] = []
        self._operands: list[Value] = []
        self._sizes = (7, 5, 18) if rng.random() < 0.6 else (rng.choice((1, 2, 6)),) * 3
        self._inputs = self._choose_inputs()
        for _ in range(rng.randint(0, 2)):
            exact = rng.random() < 0.5
            shape = rng.choice([(), (self._width,), (3, self._width)])
            buffer = self.member(f"nn.Buffer({_filled(shape, exact)})")
            self._values.append(Value(buffer, exact))
        self._run()

    def attempt(self, step: Callable[["Draft"], None]) -> None:
        """Adds the whole step, or raises UnsuitableError and adds nothing."""
        before = [*self._members], [*self._statements], list(map(copy.copy, self._values))
        try:
            step(self)
        except UnsuitableError:
            self._members, self._statements, self._values = before
            raise
        finally:
            self._operands = []

    def pick(self, suits: Callable[[Value], object] = lambda _: True) -> Value:
        """An operand for the next statement. Recent values are likelier, to form chains."""
        candidates = list(filter(suits, self._values))
        if not candidates:
            raise UnsuitableError
        recent = self.rng.random() < 0.4
        return self.use(candidates[-1] if recent else self.rng.choice(candidates))

    def newest(self) -> Value:
        return self.use(self._values[-1])

    def use(self, value: Value) -> Value:
        value.read = True
        self._operands.append(value)
        return value

    def member(self, expression: str) -> str:
        name = f"self.m{len(self._members)}"
        self._members.append(f"{name} = {expression}")
        return name

    def weight(self, *shape: int) -> str:
        return self.member(f"nn.Parameter({_filled(shape, exact=True)})")

    def define(self, expression: str, *, rounds: bool = False) -> Value:
        """Adds `name = expression`. `rounds` says that even exact operands may give rounding."""
        value = Value(f"v{len(self._statements)}", exact=False)
        exact_operands = all(operand.exact for operand in self._operands)
        self._statements.append(f"{value} = {expression}")
        self._values.append(value)
        self._run()
        base = next(other for other in self._values if value.aliases(other))
        if base is value:
            value.exact = exact_operands and not rounds and all(map(_is_exact, value.samples))
        else:
            value.exact = base.exact
            value.writable = base.writable and 0 not in value.samples[0].stride()
        self._validate()
        return value

    def write(self, statement: str) -> None:
        """Adds a statement that changes its first operand in place."""
        target, *sources = self._operands
        # PyTorch leaves the result undefined where a source overlaps the target.
        if not target.writable or any(source.aliases(target) for source in sources):
            raise UnsuitableError
        if target.exact and not all(source.exact for source in sources):
            raise UnsuitableError
        for value in self._values:
            value.read = value.read and not value.aliases(target)
        self._statements.append(statement)
        self._run()
        self._validate()

    def source(self, outputs: list[Value] | None = None) -> str:
        """By default it returns every value that nothing has read since it last changed."""
        outputs = outputs or [value for value in self._values if not value.read]
        dynamic = len(set(self._sizes)) > 1
        shapes = [
            f"{{{shape.index('n')}: Dim.DYNAMIC}}" if dynamic and "n" in shape else "None"
            for shape, _ in self._inputs
        ]
        return TEMPLATE.format(
            members="".join(f"\n        {member}" for member in self._members),
            arguments=", ".join(f"x{index}" for index in range(len(self._inputs))),
            statements="\n        ".join(self._statements),
            outputs=f"({', '.join(map(str, outputs))},)",
            inputs=", ".join(expression for _, expression in self._inputs),
            sizes=self._sizes,
            dynamic_shapes=", ".join(shapes),
        )

    def _choose_inputs(self) -> list[tuple[tuple[int | str, ...], str]]:
        """Each input's shape and the expression that makes it."""
        rng = self.rng
        # Around the vector widths, so that kernels meet both whole tiles and tails.
        width = self._width = rng.choice((3, 4, 8, 16, 17, 33))
        image = rng.choice([("n", width, 5, 6), (1, width, "n", 8), (2, 3, "n", width)])
        others = [("n", width), (2, "n", width), ("n", 1), (width,), (3, width), ()]
        inputs = []
        for index, shape in enumerate([image, *rng.sample(others, rng.randint(1, 3))]):
            exact = rng.random() < 0.7
            casts = (".long()", ".int()", ".gt(0)", ".double()", "", "") if index else ("",)
            inputs.append((shape, _filled(shape, exact) + (rng.choice(casts) if exact else "")))
            self._values.append(Value(f"x{index}", exact))
        return inputs

    @torch.no_grad()
    def _run(self) -> None:
        """Makes all the calls afresh, as a new write to state changes what later calls see."""
        built = load_case(self.source(self._values))
        try:
            calls = [built.model(*arguments) for arguments in built.inputs]
        except (RuntimeError, IndexError, ValueError, TypeError) as refusal:
            raise UnsuitableError from refusal
        for value, *samples in zip(self._values, *calls, strict=True):
            value.samples = samples

    def _validate(self) -> None:
        self._operands = []
        if not all(map(_is_tame, self._values)):
            raise UnsuitableError


def _filled(shape: tuple[int | str, ...], exact: bool) -> str:
    sizes = ", ".join(map(str, shape))
    return f"quarters({sizes})" if exact else f"torch.randn([{sizes}])"


def _is_exact(tensor: Tensor) -> bool:
    return not (tensor.double() * 16).frac().any()


def _is_tame(value: Value) -> bool:
    # Only float32 may round: another type would be compared at the wrong tolerance.
    if not (all(map(_is_exact, value.samples)) if value.exact else value.dtype == torch.float32):
        return False
    dynamic_axes = [axis for axis, size in enumerate(value.shape) if size is None]
    return all(
        0 < sample.numel() <= MOST_ELEMENTS
        and sample.dim() <= 6
        and sample.double().abs().max() <= LARGEST_VALUE
        # torch.export assumes that a dynamic size is not 1 when it decides what is a view.
        and all(sample.shape[axis] > 1 for axis in dynamic_axes)
        for sample in value.samples
    )
