"""A checkpoint's weights, read where they lie and in their own dtype.

The model sees float32 tensors, but each is mapped and widened only for the op that reads it. The
compiler is told where they are, and reads the same files.
"""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree
from transformers.utils import SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME, hub

from rushlight._job import Located

aten = torch.ops.aten

#: By safetensors' names for them.
_FLOATS = {"F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}
#: Of one weight's elements in a product. A whole output layer would set the export's peak memory.
_MOST_WIDENED = 1 << 22


@dataclass
class _Storage:
    """Elements that are either in memory or in a file. A tensor's views share one."""

    dtype: torch.dtype
    count: int
    path: str = ""
    offset: int = 0
    memory: Tensor | None = None

    def elements(self) -> Tensor:
        """A mapping lasts only as long as the result, so its pages do not pile up."""
        if self.memory is not None:
            return self.memory
        size = self.count * self.dtype.itemsize
        mapped = np.memmap(self.path, np.uint8, "c", self.offset, (size,))
        return torch.from_numpy(mapped).view(self.dtype)


class _Weight(Tensor):
    """A view of a `_Storage` that acts as a float32 tensor."""

    source: _Storage

    @staticmethod
    def __new__(cls, source: _Storage, layout: Tensor) -> "_Weight":
        weight: _Weight = Tensor._make_wrapper_subclass(
            cls, layout.shape, layout.stride(), layout.storage_offset(), dtype=torch.float32
        )
        weight.source = source
        return weight

    def _laid_over(self, elements: Tensor) -> Tensor:
        return elements.as_strided(self.shape, self.stride(), self.storage_offset())

    def stored(self) -> Tensor:
        return self._laid_over(self.source.elements())

    def widened(self) -> Tensor:
        stored = self.stored()
        if stored.dtype == torch.float32:
            return stored
        # torch asks for aligned memory, which glibc cannot take from a freed block of the same
        # size, so the heap would grow with each weight.
        room = torch.from_numpy(np.empty(self.numel(), np.float32))
        strides = torch.empty_like(stored, device="meta").stride()
        return room.as_strided(self.shape, strides).copy_(stored)

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def __torch_dispatch__(cls, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        def called_on(convert: Any) -> Any:
            positional, named = pytree.tree_map_only(cls, convert, (args, kwargs or {}))
            return op(*positional, **named)

        first = args[0]
        if op.is_view and op is not aten.view.dtype:
            blank = torch.empty(first.source.count, device="meta")
            views = called_on(lambda weight: weight._laid_over(blank))
            return pytree.tree_map_only(Tensor, lambda view: cls(first.source, view), views)
        if op._schema.is_mutable and isinstance(first, cls):
            first.source.memory = first.source.elements().to(torch.float32)
            first.source.dtype = torch.float32
            called_on(cls.widened)
            return first
        operands = [each for each in pytree.tree_leaves(args) if isinstance(each, Tensor)]
        # transformers joins and reorders weights as it loads them, such as a mixture's experts.
        is_move = op in (aten.cat.default, aten.stack.default, aten.clone.default)
        if is_move and all(isinstance(each, cls) for each in operands):
            return _in_memory(called_on(cls.stored))
        if op in (aten.embedding.default, aten.index.Tensor, aten.index_select.default):
            return called_on(cls.stored).float()
        if op in (aten.mm.default, aten.bmm.default, aten.addmm.default):
            right = args[-1]
            if isinstance(right, cls) and right.numel() > _MOST_WIDENED and right.shape[-1] > 1:
                return _product_in_blocks(op, args, kwargs or {})
        return called_on(cls.widened)


def _product_in_blocks(op: Any, operands: Any, options: dict[str, Any]) -> Tensor:
    """Widens only some columns of the right operand at a time."""
    *biases, left, right = operands
    step = max(_MOST_WIDENED * right.shape[-1] // right.numel(), 1)
    wide = [bias.expand(*bias.shape[:-1], right.shape[-1]) for bias in biases]
    blocks = zip(*(each.split(step, -1) for each in (*wide, right)), strict=True)
    return torch.cat([op(*bias, left, block, **options) for *bias, block in blocks], -1)


def _in_memory(tensor: Tensor) -> _Weight:
    dense = tensor.contiguous()
    source = _Storage(dense.dtype, dense.numel(), memory=dense.view(-1))
    return _Weight(source, dense)


def _files(name: str) -> list[str]:
    quiet: dict[str, Any] = {"_raise_exceptions_for_missing_entries": False}
    if single := hub.cached_file(name, SAFE_WEIGHTS_NAME, **quiet):
        return [single]
    index = hub.cached_file(name, SAFE_WEIGHTS_INDEX_NAME, **quiet)
    return hub.get_checkpoint_shard_files(name, index)[0] if index else []  # type: ignore[no-untyped-call]


def state_dict_of(name: str) -> dict[str, Tensor] | None:
    """None unless the checkpoint is in safetensors files."""
    import safetensors

    weights: dict[str, Tensor] = {}
    for path in _files(name):
        # The library checks the header, but does not tell where a tensor is.
        with safetensors.safe_open(path, "pt") as checked, open(path, "rb") as file:
            header_size = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(header_size))
            for key in checked.keys():  # noqa: SIM118
                entry = header[key]
                layout = torch.empty(entry["shape"], device="meta")
                if entry["dtype"] in _FLOATS and layout.numel() > 0:
                    offset = 8 + header_size + entry["data_offsets"][0]
                    source = _Storage(_FLOATS[entry["dtype"]], layout.numel(), path, offset)
                    weights[key] = _Weight(source, layout)
                else:
                    weights[key] = checked.get_tensor(key).clone()
    return weights or None


def _slots(model: nn.Module, kind: str) -> Iterator[tuple[dict[str, Any], str, Tensor]]:
    """Each module's dict of `kind`, with a key and its tensor."""
    for module in model.modules():
        table = getattr(module, kind)
        yield from ((table, key, value) for key, value in table.items() if value is not None)


def read_buffers(model: nn.Module) -> None:
    """Makes plain tensors of the buffers, which a trace holds itself."""
    for table, key, buffer in _slots(model, "_buffers"):
        if isinstance(buffer, _Weight):
            table[key] = buffer.stored().to(torch.float32, copy=True)


@contextlib.contextmanager
def blank_parameters(model: nn.Module) -> Iterator[dict[int, Tensor]]:
    """Puts tensors that are never written, and so take no memory, in the parameters' place.

    Gives the parameters by the `id` of their stand-ins.
    """
    slots = list(_slots(model, "_parameters"))
    blanks = {
        id(each): nn.Parameter(torch.empty(each.shape, dtype=each.dtype), False)
        for *_, each in slots
    }
    try:
        for table, key, parameter in slots:
            table[key] = blanks[id(parameter)]
        yield {id(blanks[id(parameter)]): parameter for *_, parameter in slots}
    finally:
        for table, key, parameter in slots:
            table[key] = parameter


def _name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def zeros_like(tensor: Tensor) -> Located:
    return None, 0, _name_of(tensor.dtype), list(tensor.shape)


def _located(tensor: Tensor, spill: BinaryIO) -> Located:
    if isinstance(tensor, _Weight) and tensor.source.memory is None and tensor.is_contiguous():
        source = tensor.source
        offset = source.offset + int(tensor.storage_offset()) * source.dtype.itemsize
        return source.path, offset, _name_of(source.dtype), list(tensor.shape)
    elements = (tensor.stored() if isinstance(tensor, _Weight) else tensor).detach().contiguous()
    offset = spill.tell() + spill.write(bytes(-spill.tell() % 64))
    spill.write(elements.view(-1).view(torch.uint8).numpy().data)
    return spill.name, offset, _name_of(elements.dtype), list(tensor.shape)


def locate(tensors: Mapping[str, Tensor], folder: str) -> dict[str, Located]:
    """Where each tensor lies. One that is in no file is written to one in `folder`."""
    distinct = {id(tensor): tensor for tensor in tensors.values()}
    with open(os.path.join(folder, "weights"), "wb") as spill:
        places = {key: _located(tensor, spill) for key, tensor in distinct.items()}
    return {name: places[id(tensor)] for name, tensor in tensors.items()}
