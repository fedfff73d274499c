"""How ExecuTorch's documentation and examples quantize a model, for each of our schemes."""

import copy
from collections.abc import Iterable
from typing import Any

import torch
from torch.export import ExportedProgram

Arguments = tuple[torch.Tensor, ...]


def with_pt2e(
    program: ExportedProgram, samples: Iterable[Arguments], **config: Any
) -> ExportedProgram:
    """Through the XNNPACK quantizer. `config` is for its `get_symmetric_quantization_config`."""
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from torchao.quantization.pt2e import move_exported_model_to_eval, quantize_pt2e

    quantizer = xnnpack.XNNPACKQuantizer()
    quantizer.set_global(xnnpack.get_symmetric_quantization_config(**config))
    prepare = quantize_pt2e.prepare_qat_pt2e if config.get("is_qat") else quantize_pt2e.prepare_pt2e
    module = prepare(program.module(), quantizer)
    with torch.no_grad():
        for sample in samples:
            module(*sample)
    module = quantize_pt2e.convert_pt2e(module)
    if config.get("is_qat"):
        move_exported_model_to_eval(module)
    return torch.export.export(module, program.example_inputs[0])


def with_4_bits(module: torch.nn.Module, scheme: str, group_size: int = 32) -> torch.nn.Module:
    """A copy with its linear layers and embeddings in 4 bits, by torchao, with searched scales."""
    from torchao import quantization as ao

    shared = {"weight_dtype": torch.int4, "intx_choose_qparams_algorithm": "hqq_scale_only"}
    groups = ao.PerGroup(group_size)
    weights_only = ao.IntxWeightOnlyConfig(granularity=groups, **shared)
    dynamic = ao.Int8DynamicActivationIntxWeightConfig(weight_granularity=groups, **shared)
    module = copy.deepcopy(module)
    ao.quantize_(module, weights_only, lambda layer, _: isinstance(layer, torch.nn.Embedding))
    ao.quantize_(module, dynamic if scheme == "int4" else weights_only)
    return module
