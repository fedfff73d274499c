"""Save small programs that exercise the reader, together, as OUT_DIR/features.pt2.

Usage: python make_features.py OUT_DIR
The committed file was written by torch 2.15.
"""

import dataclasses
import sys
import zipfile
from collections import namedtuple
from pathlib import Path

import torch
from torch import nn
from torch.export import Dim, export
from torch.export.pt2_archive._package import package_pt2

Pair = namedtuple("Pair", "a b")
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="m.Pair")


@dataclasses.dataclass
class Record:
    u: torch.Tensor
    v: torch.Tensor | None = None


torch.export.register_dataclass(Record, serialized_type_name="m.Record")


class Structured(nn.Module):
    def forward(self, pair, n, *rest, record, **extra):
        even = pair.b.shape[0] % 2 == 0 and rest[0]["k"].shape[0] > 3
        small = n < 9 and record.u.shape[0] != 5 and extra["z"].shape[0] <= 99
        y = pair.a if even and small else -pair.a
        return {"y": y, 7: [None, 2.0, n + 1]}, torch.max(pair.a, 0)


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        whole = torch.arange(12.0).reshape(3, 4)
        self.register_buffer("whole", whole)
        self.register_buffer("column", whole[1:, 2])
        self.register_buffer("count", torch.zeros(()))
        self.register_buffer("unused", torch.zeros(2, dtype=torch.float8_e5m2))

    def forward(self, x):
        self.count += 1
        x.add_(self.whole.sum() + self.column.sum())
        return x.clamp(min=float("-inf"))[1:] * 1j


class Branch(nn.Module):
    def forward(self, x, y):
        return torch.cond(y.sum() > 0, torch.sin, torch.cos, (x,))


def structured(strict: bool) -> torch.export.ExportedProgram:
    pair = Pair(torch.arange(6.0).reshape(2, 3).t(), torch.ones(4))
    pair.b.note = "a tensor with a Python attribute"
    args = (pair, 7, {"k": nn.Parameter(torch.ones(6))})
    kwargs = {"z": torch.ones(8, dtype=torch.bfloat16), "record": Record(torch.ones(10)), "s": 'a"'}
    auto = {0: Dim.AUTO}
    shapes = {
        "pair": Pair(None, auto),
        "n": Dim.DYNAMIC,
        "rest": ({"k": auto},),
        "record": [auto],
        "extra": {"z": auto, "s": None},
    }
    return export(Structured(), args, kwargs, dynamic_shapes=shapes, strict=strict)


def main(out: Path) -> None:
    n = Dim("n", max=30)
    derived = ({0: n + 1}, {0: 2 * n + 3})
    programs = {
        "structured": structured(strict=False),
        "strict": structured(strict=True),
        "stateful": export(Stateful(), (torch.ones(3),)).run_decompositions(),
        "branch": export(Branch(), (torch.ones(5), torch.ones(11)), dynamic_shapes=derived),
    }
    for program in programs.values():
        for module in program.graph_module.modules():
            for node in module.graph.nodes:
                node.meta.pop("stack_trace", None)  # holds absolute paths
    path = out / "features.pt2"
    package_pt2(str(path), exported_programs=programs)
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            assert b".py" not in archive.read(name), name


if __name__ == "__main__":
    main(Path(sys.argv[1]))
