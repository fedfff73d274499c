"""Fast-forwards a module's Python counters to their values after many more calls."""

import collections
import itertools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from torch.utils import _pytree as pytree

#: A counter is brought to a multiple of each. Most periods that people choose divide one of them.
ROUND_COUNTS = (24_000, 1_000_000, 2**21, 7_207_200)
#: How many counters that are out of step with each other get calls of their own.
MAX_PHASES = 4
#: A cache moves once for each size that it sees. A counter moves at least this often.
MIN_MOVES = 3
#: A list grows by repeating its last item, but a module may stack it, so these bound its length.
MAX_LIST_ITEMS = 32_768
MAX_LIST_BYTES = 256 << 20

_LISTS = (list, collections.deque)


class Place(NamedTuple):
    """An attribute, a variable or an item, and what it holds now."""

    key: Hashable
    value: Any
    assign: Callable[[Any], object]


class Counters:
    """The numbers and list lengths that change monotonically from call to call."""

    def __init__(self, places: Callable[[], Iterable[Place]]) -> None:
        self._places = places
        self._histories: dict[Hashable, list[Any]] = collections.defaultdict(list)

    def observe(self) -> None:
        """Call it after each of a series of calls."""
        for key, value, _ in self._places():
            if (count := _count(value)) is not None:
                self._histories[key].append(count)

    def later_calls(self, calls_made: int) -> list[int]:
        """The calls that bring a counter to a round count, and those that start from there."""
        steps = self._steps()
        counts = [
            self._histories[key][-1] // int(step)
            for key, step in steps.items()
            if isinstance(self._histories[key][-1], int) and step.is_integer()
        ]
        phases = list(dict.fromkeys(counts or [calls_made]))[:MAX_PHASES] if steps else []
        landings = [calls_made + n - phase % n for n in ROUND_COUNTS for phase in phases]
        return sorted({call + after for call in landings for after in (0, 1)})

    def skip(self, calls: int) -> None:
        """All move by the same number of calls, since a module may rely on their being in step."""
        steps = self._steps()
        moving = [(place, _count(place.value)) for place in self._places() if place.key in steps]
        for (key, value, assign), count in moving:
            if count is None:
                continue
            distance = steps[key] * calls
            if isinstance(value, _LISTS):
                _grow(value, count + round(distance))
            else:
                assign(type(value)(count + distance))

    def _steps(self) -> dict[Hashable, float]:
        """How far each counter moves in a call, on average."""
        return {
            key: (history[-1] - history[0]) / (len(history) - 1)
            for key, history in self._histories.items()
            if _keeps_moving(history)
        }


def _count(value: Any) -> Any:
    if isinstance(value, _LISTS):
        return len(value)
    if isinstance(value, np.integer | np.floating):
        return value.item()
    return value if type(value) in (int, float) else None


def _keeps_moving(history: list[Any]) -> bool:
    rises = [new > old for old, new in itertools.pairwise(history) if new != old]
    has_settled = history[len(history) // 2] == history[-1]
    return len(rises) >= MIN_MOVES and len(set(rises)) == 1 and not has_settled


def _grow(items: Any, length: int) -> None:
    if items:
        item_bytes = sum(getattr(leaf, "nbytes", 0) for leaf in pytree.tree_leaves(items[-1]))
        length = min(length, MAX_LIST_ITEMS, MAX_LIST_BYTES // max(item_bytes, 1))
        items.extend([items[-1]] * (length - len(items)))
