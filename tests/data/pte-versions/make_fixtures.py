"""Lowers one tiny model with the installed ExecuTorch, as OUT_DIR/executorch-X.Y.FORM.pte.

Usage: python make_fixtures.py OUT_DIR
The model, with its inputs and eager results, is that of ../pt2-versions.
"""

import importlib.metadata
import runpy
import sys
from pathlib import Path

import torch
from executorch import exir
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

FORMS = {"portable": [], "xnnpack": [XnnpackPartitioner()], "vulkan": [VulkanPartitioner()]}


@torch.no_grad()
def main(folder: Path) -> None:
    tiny = runpy.run_path(str(Path(__file__).parents[1] / "pt2-versions/make_fixtures.py"))
    # The Vulkan partitioner of release 0.7 fails on a mean that does not keep its dimension.
    torch.Tensor.mean = lambda x, dim: torch.mean(x, dim, keepdim=True).flatten(1)
    release = ".".join(importlib.metadata.version("executorch").split(".")[:2])
    for form, partitioners in FORMS.items():
        batch = torch.export.Dim("batch", min=1, max=8)
        program = torch.export.export(
            tiny["Tiny"]().eval(), (tiny["ramp"](0, 8, 2, 6, 6),), dynamic_shapes=({0: batch},)
        )
        lowered = exir.to_edge_transform_and_lower(program, partitioner=partitioners)
        (folder / f"executorch-{release}.{form}.pte").write_bytes(lowered.to_executorch().buffer)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
