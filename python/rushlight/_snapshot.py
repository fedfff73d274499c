"""Saves all that a module's call could change, and puts it back. The module is never copied.

It follows attributes, containers and closures, and in the user's own code also classes and globals.
Of a library it enters only the modules, and the other objects of a package that defines one of
them. A logger or a connection is left alone, since other threads may be using it.
"""

import argparse
import collections
import contextlib
import functools
import operator
import pickle
import random
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from rushlight._counters import Place

#: A tensor's memory up to this size is copied at once, since not every write announces itself:
#: batch norm's does not.
SMALL_TENSOR_BYTES = 64 << 10
#: NumPy announces no write, so an array is copied at once or, above this size, not at all.
MAX_ARRAY_BYTES = 64 << 20

_ATOMS = {type(None), bool, int, float, complex, str, bytes}
_PLAIN_OBJECTS = (
    types.SimpleNamespace,
    argparse.Namespace,
    collections.UserDict,
    collections.UserList,
)
_ABSENT = object()


class _Saved(NamedTuple):
    #: The names of whatever differs from what was saved.
    changes: Callable[[], list[str]]
    put_back: Callable[[], object]
    #: For state that has named parts, what those hold now, and how one of them is set.
    read: Callable[[], Mapping[Any, Any]] = dict
    assign: Callable[[Any, Any], object] = lambda key, item: None


class Snapshot:
    """The saved state of `roots`, keyed by their names in messages, and of the global RNGs."""

    def __init__(self, roots: Mapping[str, Any], announced: Iterable[Any] = ()) -> None:
        """A write to a large parameter, or to a large one of `announced`, needs `before_write`."""
        #: Every module that was reached, whether or not it is registered as a submodule.
        self.modules: list[torch.nn.Module] = []
        self._announced = set(map(id, announced))
        self._packages: set[str] = set()
        self._python: list[_Saved] = []
        self._tensors: list[tuple[torch.Tensor, torch.Tensor]] = []
        self._small: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        self._large: set[int] = set()
        self._overwritten: dict[object, tuple[torch.Tensor, torch.Tensor]] = {}
        self._seen: dict[int, object] = {}
        self._torch_random = torch.get_rng_state()
        self._save_value("Python's random numbers", random.getstate, random.setstate)
        self._save_value("NumPy's random numbers", np.random.get_state, np.random.set_state)
        self.add(roots)

    def add(self, roots: Mapping[str, Any]) -> None:
        pending = collections.deque(roots.items())
        while pending:
            name, value = pending.popleft()
            if type(value) not in _ATOMS and id(value) not in self._seen:
                self._seen[id(value)] = value
                pending.extend(self._save_contents(name, value))
                pending.extend(self._save_attributes(name, value))

    def before_write(self, tensor: torch.Tensor) -> None:
        """Keeps the elements of `tensor`, if it is a view of large memory that was reached."""
        if not _has_memory(tensor) or _address(tensor) not in self._large:
            return
        part = tensor.detach() if all(tensor.stride()) else _bytes(tensor)
        if (key := _view_of(part)) not in self._overwritten:
            self._overwritten[key] = part, part.clone()

    def python_changes(self) -> list[str]:
        """What has changed of all that an export does not record, such as "self.calls"."""
        return [name for saved in self._python for name in saved.changes()]

    def has_changed(self) -> bool:
        return bool(self._overwritten or self._changed_small() or self.python_changes())

    def changed_places(self) -> Iterator[Place]:
        """The parts of each object or container that has changed."""
        for index, saved in enumerate(self._python):
            if saved.changes():
                for key, item in saved.read().items():
                    yield Place((index, key), item, functools.partial(saved.assign, key))

    def restore(self) -> None:
        """What has not changed is not written to."""
        for saved in self._python:
            if saved.changes():
                saved.put_back()
        for tensor, original in self._tensors:
            if _view_of(tensor) != _view_of(original):
                tensor.data = original
        with torch.inference_mode():
            for part, contents in [*self._changed_small(), *reversed(self._overwritten.values())]:
                part.copy_(contents)
        self._overwritten.clear()
        torch.set_rng_state(self._torch_random)

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.restore()

    def _changed_small(self) -> list[tuple[torch.Tensor, torch.Tensor]]:
        return [pair for pair in self._small.values() if not torch.equal(*pair)]

    def _save_contents(self, name: str, value: Any) -> Iterable[tuple[str, Any]]:
        """Saves what `value` holds other than as attributes, and gives what is to be saved next."""
        match value:
            case torch.Tensor():
                self._save_tensor(value)
            case dict():
                return self._save_dict(value, lambda key: f"{name}[{key!r}]")
            case list() | set() | collections.deque() | bytearray():
                self._save_items(name, value)
                return ((name, item) for item in list(value))
            case tuple() | frozenset():
                return ((name, item) for item in value)
            case np.ndarray() if value.flags.writeable and value.nbytes <= MAX_ARRAY_BYTES:
                self._save_array(name, value)
            case random.Random() if not isinstance(value, random.SystemRandom):
                self._save_value(name, value.getstate, value.setstate)
            case np.random.RandomState():
                self._save_value(name, value.get_state, value.set_state)
            case np.random.Generator(bit_generator=bits):
                self._save_value(
                    name, lambda: bits.state, functools.partial(setattr, bits, "state")
                )
            case torch.Generator():
                self._save_value(
                    name,
                    lambda: value.get_state().numpy(),
                    lambda state: value.set_state(torch.from_numpy(state)),
                )
            case types.MethodType():
                return [(name, value.__self__), (name, value.__func__)]
            case types.BuiltinMethodType():
                return [(name, value.__self__)]
            case staticmethod() | classmethod():
                return [(name, value.__func__)]
            case property():
                return [(name, value.fget), (name, value.fset)]
            case functools.cached_property():
                return [(name, value.func)]
            case functools.partial():
                return [(name, part) for part in (value.func, value.args, value.keywords)]
            case functools._lru_cache_wrapper():
                self._save_cache(name, value)
                return [(name, value.__wrapped__)]
            case types.FunctionType() if _is_users(value.__globals__.get("__name__")):
                return self._save_function(value)
            case types.FunctionType():
                return [(name, vars(value).get("__wrapped__"))]
            case type() if _is_users(value.__module__):
                attributes = self._save_fields(
                    lambda: dict(vars(value)),
                    functools.partial(_set_attribute, value),
                    lambda key: f"{value.__name__}.{key}",
                )
                return [*attributes, *((name, base) for base in value.__bases__)]
        return ()

    def _save_attributes(self, name: str, value: Any) -> Iterator[tuple[str, Any]]:
        cls = type(value)
        package = str(cls.__module__).partition(".")[0]
        if isinstance(value, torch.nn.Module):
            self.modules.append(value)
            self._packages |= {package} - {"torch"}
        elif isinstance(value, type) or not (
            isinstance(value, (torch.Tensor, *_PLAIN_OBJECTS))
            or package in self._packages
            or _is_users(cls.__module__)
        ):
            return
        yield name, cls
        if cls.__dictoffset__:
            self._seen[id(vars(value))] = vars(value)
            for path, item in self._save_dict(vars(value), lambda key: f"{name}.{key}"):
                tables = (f"{name}._modules", f"{name}._buffers", f"{name}._parameters")
                if path in tables and isinstance(item, dict):
                    yield from self._save_dict(item, lambda key: f"{name}.{key}")
                    self._seen[id(item)] = item
                else:
                    yield path, item
        slots = [
            key
            for base in cls.__mro__
            if "__slots__" in vars(base)
            for key, member in vars(base).items()
            if isinstance(member, types.MemberDescriptorType)
        ]
        if slots:
            yield from self._save_fields(
                lambda: {key: getattr(value, key, _ABSENT) for key in slots},
                functools.partial(_set_attribute, value),
                lambda key: f"{name}.{key}",
            )

    def _save_function(self, function: types.FunctionType) -> Iterator[tuple[str, Any]]:
        yield function.__name__, (function.__defaults__, function.__kwdefaults__, vars(function))
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        yield from self._save_fields(
            lambda: {key: _cell_contents(cell) for key, cell in cells.items()},
            lambda key, item: _set_attribute(cells[key], "cell_contents", item),
            str,
        )
        names = _names_in(function.__code__)
        for name, value in self._save_globals(function.__globals__, names):
            yield name, value
            if isinstance(value, types.ModuleType) and _is_users(value.__name__):
                yield from self._save_globals(vars(value), names)

    def _save_globals(self, table: dict[str, Any], names: set[str]) -> list[tuple[str, Any]]:
        def assign(key: str, item: Any) -> None:
            if item is _ABSENT:
                del table[key]
            else:
                table[key] = item

        return self._save_fields(
            lambda: {key: table[key] for key in names & table.keys()}, assign, str
        )

    def _save_fields(
        self,
        read: Callable[[], dict[Any, Any]],
        assign: Callable[[Any, Any], None],
        name_of: Callable[[Any], str],
    ) -> list[tuple[str, Any]]:
        """For named places that are put back one by one."""
        saved = read()

        def changes() -> list[str]:
            return [*map(name_of, _changed_keys(saved, read()))]

        def put_back() -> None:
            for key in _changed_keys(saved, read()):
                assign(key, saved.get(key, _ABSENT))

        self._python.append(_Saved(changes, put_back, read, assign))
        return _named(saved, name_of)

    def _save_dict(
        self, table: dict[Any, Any], name_of: Callable[[Any], str]
    ) -> list[tuple[str, Any]]:
        # A subclass may refuse or reinterpret writes.
        base: Any = collections.OrderedDict if isinstance(table, collections.OrderedDict) else dict
        saved = dict(base.items(table))

        def changes() -> list[str]:
            found = dict(base.items(table))
            moved = (key for key, old in zip(found, saved, strict=True) if key is not old)
            return [*map(name_of, _changed_keys(saved, found) or moved)]

        def put_back() -> None:
            base.clear(table)
            for key, item in saved.items():
                base.__setitem__(table, key, item)

        assign = functools.partial(base.__setitem__, table)
        self._python.append(_Saved(changes, put_back, lambda: dict(base.items(table)), assign))
        return _named(saved, name_of)

    def _save_items(self, name: str, items: Any) -> None:
        saved = list(items)

        def put_back() -> None:
            items.clear()
            (items.update if isinstance(items, set) else items.extend)(saved)

        def changes() -> list[str]:
            is_same = len(items) == len(saved) and all(map(operator.is_, items, saved))
            return [] if is_same else [name]

        def read() -> dict[Any, Any]:
            """The list itself, and its items if it has kept its length."""
            has_places = isinstance(items, list) and len(items) == len(saved)
            return {None: items, **dict(enumerate(items if has_places else ()))}

        assign = functools.partial(operator.setitem, items)
        self._python.append(_Saved(changes, put_back, read, assign))

    def _save_array(self, name: str, array: Any) -> None:
        saved = array.copy()
        self._save(
            name, lambda: array.tobytes() != saved.tobytes(), lambda: np.copyto(array, saved)
        )

    def _save_value(self, name: str, get: Callable[[], Any], put: Callable[[Any], object]) -> None:
        saved = get()
        self._save(name, lambda: pickle.dumps(get()) != pickle.dumps(saved), lambda: put(saved))

    def _save_cache(self, name: str, function: Any) -> None:
        """Its entries cannot be reached, and one that tracing made would hold a fake tensor."""
        misses = function.cache_info().misses

        def put_back() -> None:
            nonlocal misses
            function.cache_clear()
            misses = 0

        self._save(name, lambda: function.cache_info().misses != misses, put_back)

    def _save(self, name: str, differs: Callable[[], bool], put_back: Callable[[], object]) -> None:
        self._python.append(_Saved(lambda: [name] if differs() else [], put_back))

    def _save_tensor(self, tensor: torch.Tensor) -> None:
        if not _has_memory(tensor):
            return
        self._tensors.append((tensor, tensor.detach()))
        address, memory = _address(tensor), _bytes(tensor)
        is_announced = isinstance(tensor, torch.nn.Parameter) or id(tensor) in self._announced
        if len(memory) > SMALL_TENSOR_BYTES and is_announced:
            self._large.add(address)
        elif address not in self._small:
            self._small[address] = memory, memory.clone()


def _has_memory(tensor: torch.Tensor) -> bool:
    """Whether it is a view of plain memory, unlike a sparse or a fake tensor."""
    return (
        type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and not torch.nn.parameter.is_lazy(tensor)
        and tensor.layout is torch.strided
        and not (tensor.is_nested or tensor.is_quantized or tensor.is_meta)
    )


def _address(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _view_of(tensor: torch.Tensor) -> object:
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def _is_users(module_name: object) -> bool:
    """Whether the Python module of that name is neither Python's own nor an installed library."""
    name = str(module_name)
    package = name.partition(".")[0]
    if package in ("numpy", "torch") or package in sys.stdlib_module_names:
        return False
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    return "site-packages" not in path and "dist-packages" not in path


def _names_in(code: types.CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*inner)


def _named(table: dict[Any, Any], name_of: Callable[[Any], str]) -> list[tuple[str, Any]]:
    return [(name_of(key), item) for key, item in table.items() if type(item) not in _ATOMS]


def _changed_keys(saved: dict[Any, Any], found: dict[Any, Any]) -> list[Any]:
    return [key for key in saved | found if saved.get(key, _ABSENT) is not found.get(key, _ABSENT)]


def _cell_contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has no value yet.
        return _ABSENT


def _set_attribute(owner: Any, name: str, value: Any) -> None:
    """Bypasses the owner's own `__setattr__`, which may refuse."""
    base: Any = type if isinstance(owner, type) else object
    if value is _ABSENT:
        base.__delattr__(owner, name)
    else:
        base.__setattr__(owner, name, value)
