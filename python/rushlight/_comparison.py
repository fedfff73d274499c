"""Finds what torch.export lost of a module, by running both from the same state."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from rushlight import _probes
from rushlight._counters import Counters
from rushlight._probes import DynamicSizes, Leaves, Sizes
from rushlight._rehearsal import CheckFailed, Rehearsal
from rushlight._snapshot import Snapshot

#: A module that changes Python's state is called up to this often, since a counter or a random
#: branch may not show at once. Once it has had each kind of input, it stops at so much work.
MAX_CALLS = 128
MAX_WORK = 100_000_000
#: At a small size, floats are also multiplied by these. A large model gets only the first two.
SCALES = (100, -100, -1, 10, -10, 1e4, -1e4, 1e6, -1e6, 1e-3, -1e-3, 1e-8)
#: The limit for a program that computes sizes from values, which could exhaust the memory.
MAX_SIZING_SCALE = 10
_SEEDED = torch.Tag.nondeterministic_seeded


@dataclasses.dataclass
class Findings:
    """Metadata for the compiler. src/compiler/import/pt2/findings.h reads it."""

    #: The program is wrong "where" the inputs have all of some sizes, "unless" they also have all
    #: of one of some longer lists.
    refused_sizes: list[dict[str, Any]]
    #: The inputs on which it is right only if they have the example's order in memory.
    fixed_layouts: list[str]
    #: True if training mode changed a result, and False if no part of the module is in that mode.
    is_training: bool | None


@dataclasses.dataclass
class Run:
    """Calls that were made one after another, up to the first that failed."""

    calls: list[Leaves] = dataclasses.field(default_factory=list)
    #: For each call its flat results, and then its arguments as it left them.
    results: list[Leaves] = dataclasses.field(default_factory=list)
    #: How often the first call wrote to each argument.
    writes: list[int] = dataclasses.field(default_factory=list)
    #: How many tensors the first call cloned, as `contiguous` does if it must.
    copies: int = 0
    #: What the first call to change anything in Python changed.
    python_changes: list[str] = dataclasses.field(default_factory=list)
    has_state: bool = False
    error: Exception | None = None


class Comparison:
    """`snapshot` must be of the module as it was exported, which is how each method leaves it."""

    def __init__(
        self,
        module: torch.nn.Module,
        example: tuple[tuple[Any, ...], dict[str, Any]],
        program: ExportedProgram,
        snapshot: Snapshot,
    ) -> None:
        self._module = module
        self._program = program
        self._snapshot = snapshot
        self._rehearsal = Rehearsal(snapshot)
        self._example, self._structure = pytree.tree_flatten(example)
        self._sizes = DynamicSizes(program)
        self._tolerance = _tolerance_of(program)
        held = {**program.constants, **program.state_dict}
        specs = program.graph_signature.input_specs
        self._weights = [held[spec.target] for spec in specs if spec.target is not None]
        snapshot.add({"the program's weights": self._weights})
        #: The module's run that `first_wrong_call` judged. It is empty if the module does not run.
        self.eager = Run()
        self._numbers: list[int] = []  # Which call of the module each of those stands for.
        #: Why `first_wrong_call` could not compare even one call.
        self.obstacle: Exception | None = None

    def first_wrong_call(self) -> int | None:
        """The first of a series of calls where program and module differ, counted from 1."""
        kinds: list[Callable[[Leaves], Leaves]] = [
            list,
            _probes.noisy,
            lambda leaves: _probes.with_other_integers(_probes.shrunk(leaves)),
            _probes.shrunk,
            self._at_other_size,
        ]
        obstacles = []
        while kinds:
            self.eager = self._run(self._call_module, self._series(kinds))
            exported = self._run(self._call_graph, self.eager.calls)
            if (wrong := self._first_wrong(self.eager, exported)) is not None:
                return self._numbers[wrong]
            obstacles.append(None if exported.calls else exported.error or self.eager.error)
            if self.eager.error is None or len(self.eager.calls) >= len(kinds):
                break
            del kinds[len(self.eager.calls)]  # The module does not take that kind of input.
        self.obstacle = None if None in obstacles else obstacles[0]
        return None

    def findings(self) -> Findings:
        """Call `first_wrong_call` first."""
        verdicts = [(sizes, self._is_right_at(sizes)) for sizes in self._sizes.small()]
        right = [sizes for sizes, is_right in verdicts if is_right]
        refused = [
            {
                "where": self._sizes.in_inputs(sizes),
                "unless": [self._sizes.in_inputs(x) for x in right if x.items() > sizes.items()],
            }
            for sizes, is_right in verdicts
            if is_right is False
        ]
        return Findings(refused, self._fixed_layouts(), self._is_training())

    def _series(self, kinds: list[Callable[[Leaves], Leaves]]) -> Iterator[Leaves]:
        inputs = map(functools.cache(lambda kind: kind(self._example)), itertools.cycle(kinds))
        start = self._rehearsal.work
        has_changed = False
        counters = Counters(self._snapshot.changed_places)
        self._numbers = []
        for number in range(1, MAX_CALLS + 1):
            self._numbers.append(number)
            yield next(inputs)
            has_changed = has_changed or bool(self._snapshot.python_changes())
            if number == 2 and not has_changed:
                return
            counters.observe()
            if number >= max(len(kinds), 2) and self._rehearsal.work - start > MAX_WORK:
                break
        usual_work = (self._rehearsal.work - start) / number
        for later in counters.later_calls(number):
            counters.skip(later - self._numbers[-1] - 1)
            self._numbers.append(later)
            start = self._rehearsal.work
            yield next(inputs)
            if self._rehearsal.work - start > 2 * usual_work + MAX_WORK:
                return  # Its calls grow with the count.

    def _at_other_size(self, leaves: Leaves) -> Leaves:
        return self._sizes.resized(_probes.noisy(leaves), self._sizes.other() or {})

    def _is_right_at(self, sizes: Sizes) -> bool | None:
        """None if the module does not take these sizes."""
        taken: list[Leaves] = []

        def series(kind: Callable[[Leaves], Leaves]) -> Iterator[Leaves]:
            first = kind(self._example)
            yield self._sizes.resized(first, sizes)
            if (
                self.eager.has_state or self._snapshot.has_changed()
            ):  # A branch may show only there.
                yield first

        for kind in (
            _probes.noisy,
            _probes.shrunk,
            lambda leaves: _probes.with_zero_integers(_probes.shrunk(leaves)),
        ):
            eager = self._run(self._call_module, series(kind))
            exported = self._run(self._call_graph, eager.calls)
            if self._first_wrong(eager, exported, must_run=True) is not None:
                return False
            if eager.results:
                taken = eager.calls
                if not any(map(_has_nan, eager.results[0])):  # Which could hide a difference.
                    break
        return not self._differs_when_scaled(taken) if taken else None

    def _differs_when_scaled(self, calls: list[Leaves]) -> bool:
        """Whether the program is wrong on larger, smaller or negated floats in the first call."""
        if not any(isinstance(x, Tensor) and x.is_floating_point() for x in calls[0]):
            return False
        computes_sizes = any(x.meta.get("unbacked_bindings") for x in self._program.graph.nodes)
        scales = [x for x in SCALES if abs(x) <= MAX_SIZING_SCALE or not computes_sizes]
        start = self._rehearsal.work
        for count, scale in enumerate(scales):
            if count >= 2 and self._rehearsal.work - start > MAX_WORK:
                break
            far = _probes.scaled(calls[0], scale)
            eager = self._run(self._call_module, [far, *calls[1:]])
            exported = self._run(self._call_graph, eager.calls)
            if self._first_wrong(eager, exported) is None:
                continue
            # Two equal paths also differ where the function magnifies rounding errors.
            near = _probes.nudged(far, min(16 * self._tolerance**2, self._tolerance / 8))
            nudged = self._run(self._call_graph, [near, *calls[1:]])
            if self._first_difference(exported, nudged) is None:
                return True
        return False

    def _fixed_layouts(self) -> list[str]:
        """`x.contiguous()` leaves no trace if the example is, so a write to it is a write to x."""
        if not any(node.target._schema.is_mutable for node in self._calls_in_graph()):
            return []
        calls = self.eager.calls[: 2 if self.eager.has_state else 1]
        other = self._run(self._call_module, calls, _probes.in_other_layout)
        if other.copies <= self.eager.copies:
            return []
        names = self._sizes.names
        counts = zip(names, self.eager.writes, other.writes, strict=False)
        if written := [name for name, usual, found in counts if usual != found]:
            return written
        # Random numbers are dealt out in the order of memory.
        is_random = any(_SEEDED in node.target.tags for node in self._calls_in_graph())
        return [] if is_random or self._first_difference(self.eager, other) is None else names

    def _calls_in_graph(self) -> list[Any]:
        nodes = self._program.graph.nodes
        return [node for node in nodes if isinstance(node.target, torch._ops.OpOverload)]

    def _is_training(self) -> bool | None:
        training = [module for module in self._snapshot.modules if vars(module).get("training")]
        if not training:
            return False
        for module in training:  # Not by eval(), which a module may extend to change its weights.
            vars(module)["training"] = False
        evaluated = self._run(self._call_module, self.eager.calls[:2])
        return True if self._first_difference(self.eager, evaluated) is not None else None

    def _first_wrong(self, eager: Run, exported: Run, must_run: bool = False) -> int | None:
        """With `must_run`, a graph that fails in PyTorch is wrong: compiled, it might not fail."""
        wrong = self._first_difference(eager, exported)
        if wrong is None:
            has_failed = not isinstance(exported.error, CheckFailed | None)
            return len(exported.calls) if must_run and has_failed else None
        # A graph that differs from itself calls a kernel with a state or a chance of its own.
        again = self._run(self._call_graph, eager.calls[: wrong + 1])
        return wrong if self._first_difference(exported, again) is None else None

    def _first_difference(self, expected: Run, found: Run) -> int | None:
        agree = functools.partial(_agree, tolerance=self._tolerance)
        for index, (one, other) in enumerate(zip(expected.results, found.results, strict=False)):
            if len(one) != len(other) or not all(map(agree, one, other)):
                return index
        return None

    def _run(
        self,
        function: Callable[[Leaves], Any],
        calls: Iterable[Leaves],
        copy: Callable[[Tensor], Tensor] = torch.clone,
    ) -> Run:
        run = Run()
        with self._snapshot.restored():
            try:
                for call in calls:
                    with torch.inference_mode(False):  # Or they would not count their writes.
                        arguments = pytree.tree_map_only(Tensor, copy, call)
                    versions = _versions(arguments)
                    result = self._rehearsal.call(functools.partial(function, arguments))
                    results = pytree.tree_map_only(Tensor, _kept, pytree.tree_leaves(result))
                    if not run.calls:
                        run.writes = list(map(int.__sub__, _versions(arguments), versions))
                        run.copies = self._rehearsal.copies
                    run.python_changes = run.python_changes or self._snapshot.python_changes()
                    run.calls.append(call)
                    run.results.append([*results, *arguments])
                    self._rehearsal.work += sum(x.numel() for x in call if isinstance(x, Tensor))
            except Exception as error:
                run.error = error.with_traceback(None)
            run.has_state = self._snapshot.has_changed()
        return run

    def _call_module(self, leaves: Leaves) -> Any:
        args, kwargs = pytree.tree_unflatten(leaves, self._structure)
        return self._module(*args, **kwargs)

    def _call_graph(self, leaves: Leaves) -> Any:
        # Calling the graph module itself would print a traceback for each failure.
        return self._program.graph_module.forward(*self._weights, *leaves)


def _versions(leaves: Leaves) -> list[int]:
    return [x._version if isinstance(x, Tensor) else 0 for x in leaves]


def _kept(result: Tensor) -> Tensor:
    """Copies a result, since it may be a view of state that the next call changes."""
    if isinstance(result, FakeTensor) or result.is_meta:
        raise ValueError("the result has no values")
    return result.detach().to_dense().clone()


def _has_nan(value: Any) -> bool:
    return isinstance(value, Tensor) and bool(value.isnan().any())


def _tolerance_of(program: ExportedProgram) -> float:
    """Half the digits of the least precise float type, since tracing may change the rounding."""
    values = (node.meta.get("val") for node in program.graph.nodes)
    dtypes = {x.dtype for x in values if isinstance(x, Tensor)}
    halves = dtypes & {torch.float16, torch.bfloat16}
    return float(max(torch.finfo(dtype).eps for dtype in {torch.float32, *halves}) ** 0.5)


def _agree(expected: Any, found: Any, tolerance: float) -> bool:
    if not isinstance(expected, Tensor) or not isinstance(found, Tensor):
        if isinstance(expected, float) and isinstance(found, float):
            return math.isclose(expected, found, rel_tol=tolerance) or repr(expected) == repr(found)
        is_mixed = isinstance(expected, Tensor) or isinstance(found, Tensor)
        return not is_mixed and (expected is found or bool(expected == found))
    if (expected.dtype, expected.shape) != (found.dtype, found.shape):
        return False
    if expected.equal(found):
        return True
    if not (expected.is_floating_point() or expected.is_complex()):
        return False
    wide = torch.complex128 if expected.is_complex() else torch.float64
    expected, found = expected.to(wide), found.to(wide)
    # The median, so that a mask's huge values hide nothing.
    magnitudes = expected[expected.isfinite() & (expected != 0)].abs()
    typical = float(magnitudes.median()) if len(magnitudes) else 0
    return bool(found.isclose(expected, tolerance, tolerance * typical, equal_nan=True).all())
