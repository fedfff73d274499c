"""Full-size architectures with seeded random weights, shared by the benchmark and the tests."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Workload:
    """A module with two sets of inputs. The second shows that a check of the first can fail."""

    module: nn.Module
    inputs: tuple[Tensor, ...]
    other_inputs: tuple[Tensor, ...]
    dynamic_shapes: Any = None
    #: The same module on inputs of other sizes, which one export serves too.
    resized: dict[str, "Workload"] = field(default_factory=dict)

    def export(self) -> torch.export.ExportedProgram:
        return torch.export.export(self.module, self.inputs, dynamic_shapes=self.dynamic_shapes)

    @torch.no_grad()
    def eager_outputs(self) -> tuple[np.ndarray, np.ndarray]:
        return self.module(*self.inputs).numpy(), self.module(*self.other_inputs).numpy()


@torch.no_grad()
def imitate_training(module: nn.Module, batch: Tensor | None = None) -> None:
    """Gives a fresh module outputs that depend on its inputs and on every parameter.

    As initialised, ViT's head is zero, MobileNet's signal dies out under unit batch-norm
    statistics, and zero biases and unit gains would hide a runtime that dropped them.
    `batch`, if given, supplies the batch-norm statistics.
    """
    for layer in module.modules():
        if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        if isinstance(layer, nn.BatchNorm2d | nn.LayerNorm):
            layer.weight.uniform_(0.5, 1.0)
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    for name, parameter in module.named_parameters():
        if name.endswith(("bias", "class_token")):
            parameter.normal_(std=0.1)
        if name.endswith("layer_scale"):
            parameter.fill_(0.5)
    if batch is not None:
        module.train()(batch)
    module.eval()


def _images(count: int) -> Tensor:
    """Noise over coarse blotches, so that images still differ after global pooling."""
    blotches = nn.functional.interpolate(torch.randn(count, 3, 4, 4), size=224, mode="bilinear")
    return blotches + 0.5 * torch.randn(count, 3, 224, 224)


def image_classifier(name: str) -> Workload:
    """A torchvision classifier on one 224 by 224 image."""
    import torchvision

    module = torchvision.models.get_model(name)
    has_statistics = any(isinstance(layer, nn.BatchNorm2d) for layer in module.modules())
    imitate_training(module, _images(8) if has_statistics else None)
    return Workload(module, (_images(1),), (_images(1),))


class _Encoder(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def bert(tokens: int, other_lengths: tuple[int, ...] = ()) -> Workload:
    """BERT-base on one sequence, whose last eighth is padding. Other lengths make it dynamic."""
    import transformers

    config = transformers.BertConfig()
    module = _Encoder(transformers.BertModel(config, add_pooling_layer=False))
    imitate_training(module)

    def inputs(length: int) -> list[tuple[Tensor, Tensor]]:
        mask = (torch.arange(length) < length - length // 8).long()[None]
        return [(torch.randint(1, config.vocab_size, (1, length)) * mask, mask) for _ in range(2)]

    first, second = inputs(tokens)
    dynamic = {1: torch.export.Dim("tokens", min=2, max=config.max_position_embeddings)}
    resized = {str(length): Workload(module, *inputs(length)) for length in other_lengths}
    return Workload(module, first, second, (dynamic, dynamic) if resized else None, resized)


class _FirstOutput(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)[0]


def llama(tokens: int) -> Workload:
    """The shape of SmolLM2-135M, with no cache, giving every position's logits."""
    import transformers

    config = transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        tie_word_embeddings=True,
        use_cache=False,
    )
    module = _FirstOutput(transformers.LlamaForCausalLM(config))
    imitate_training(module)
    ids, other_ids = torch.randint(config.vocab_size, (2, 1, tokens))
    return Workload(module, (ids.clone(),), (other_ids.clone(),))


def whisper_encoder() -> Workload:
    """Whisper-tiny's encoder on its 30 seconds of features."""
    import transformers

    module = _FirstOutput(transformers.WhisperModel(transformers.WhisperConfig()).encoder)
    imitate_training(module)
    return Workload(module, (torch.randn(1, 80, 3000),), (torch.randn(1, 80, 3000),))


MODELS: dict[str, Callable[[], Workload]] = {
    "mobilenet_v2": lambda: image_classifier("mobilenet_v2"),
    "mobilenet_v3_large": lambda: image_classifier("mobilenet_v3_large"),
    "resnet50": lambda: image_classifier("resnet50"),
    "vit_b_16": lambda: image_classifier("vit_b_16"),
    "bert_base": lambda: bert(128),
    "efficientnet_b0": lambda: image_classifier("efficientnet_b0"),
    "convnext_tiny": lambda: image_classifier("convnext_tiny"),
    "swin_t": lambda: image_classifier("swin_t"),
    "whisper_tiny_encoder": whisper_encoder,
    "llama_135m": lambda: llama(128),
    "bert_base_dynamic": lambda: bert(128, (16, 384)),
}


class RowSpec(NamedTuple):
    model: str
    scheme: str | None = None
    #: One of the workload's `resized`, or "" for the sizes that it is exported with.
    size: str = ""


ROWS = {
    **{name: RowSpec(name) for name in MODELS if name != "bert_base_dynamic"},
    "bert_base_dynamic_16": RowSpec("bert_base_dynamic", size="16"),
    "bert_base_dynamic_384": RowSpec("bert_base_dynamic", size="384"),
    "mobilenet_v2_int8": RowSpec("mobilenet_v2", "int8"),
    "resnet50_int8": RowSpec("resnet50", "int8"),
    "bert_base_int8_dynamic": RowSpec("bert_base", "int8-dynamic"),
}


def build(name: str) -> Workload:
    """The same weights and inputs on every call."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return MODELS[name]()
