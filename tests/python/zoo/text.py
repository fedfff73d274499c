"""Text encoders and language models."""

from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

from bench.models import imitate_training
from harness import Call, Case, case
from zoo import ONE_LAYER, dynamic_case

_DECODER = {
    **ONE_LAYER,
    "vocab_size": 100,
    "num_key_value_heads": 1,
    "max_position_embeddings": 128,
    "head_dim": 16,
}
_BATCHES_AND_LENGTHS = [(2, 9), (1, 17), (3, 4), (1, 1)]


def tokens(batch: int, length: int) -> Tensor:
    return torch.randint(3, 90, (batch, length))


def _padded_tokens(batch: int, length: int) -> tuple[Tensor, Tensor]:
    """Each row is one token shorter than the row above."""
    mask = torch.arange(length) < length - torch.arange(batch)[:, None]
    return tokens(batch, length), mask.long()


def _whole_sequence(model: nn.Module, *, decomposable: bool = True, **arguments: Any) -> Case:
    def forward(model: nn.Module, ids: Tensor, mask: Tensor) -> Tensor:
        return model(input_ids=ids, attention_mask=mask, **arguments)[0]

    imitate_training(model)
    calls = [_padded_tokens(*size) for size in _BATCHES_AND_LENGTHS]
    return dynamic_case(Call(model, forward), calls, [(0, 1)] * 2, decomposable=decomposable)


def _static_cache(model: nn.Module, *, strict: bool) -> Case:
    """A prompt, then single tokens and a further chunk, all through one KV cache."""
    imitate_training(model)
    cache = {"batch_size": 1, "max_cache_len": 64}
    model.generation_config = transformers.GenerationConfig(
        use_cache=True, cache_implementation="static", cache_config=cache
    )
    step = Call(
        TorchExportableModuleWithStaticCache(model, **cache),
        lambda model, ids, positions: model(input_ids=ids, cache_position=positions),
    )
    chunks = torch.arange(27).split([5, 1, 1, 19, 1])
    calls = [(tokens(1, len(positions)), positions.clone()) for positions in chunks]
    return dynamic_case(step, calls, [(1,), (0,)], strict=strict, decomposable=strict)


def _llama() -> nn.Module:
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**_DECODER))


def _qwen3() -> nn.Module:
    return transformers.Qwen3ForCausalLM(transformers.Qwen3Config(**_DECODER))


def _gpt2(attention: str) -> nn.Module:
    config = transformers.GPT2Config(
        vocab_size=100,
        n_embd=32,
        n_layer=1,
        n_head=2,
        bos_token_id=1,
        eos_token_id=2,
        attn_implementation=attention,
    )
    return transformers.GPT2LMHeadModel(config)


@case
def bert() -> Case:
    config = transformers.BertConfig(vocab_size=100, **ONE_LAYER)
    return _whole_sequence(transformers.BertForSequenceClassification(config))


@case
def distilbert() -> Case:
    config = transformers.DistilBertConfig(
        vocab_size=100, dim=32, n_layers=1, n_heads=2, hidden_dim=64
    )
    return _whole_sequence(transformers.DistilBertModel(config))


@case
def gpt2() -> Case:
    return _whole_sequence(_gpt2("sdpa"), decomposable=False, use_cache=False)


@case
def gpt2_eager() -> Case:
    return _whole_sequence(_gpt2("eager"), use_cache=False)


@case
def qwen2() -> Case:
    model = transformers.Qwen2ForCausalLM(transformers.Qwen2Config(**_DECODER))
    return _whole_sequence(model, use_cache=False)


@case
def t5() -> Case:
    def forward(model: nn.Module, ids: Tensor, mask: Tensor, target: Tensor) -> Tensor:
        outputs = model(ids, attention_mask=mask, decoder_input_ids=target, use_cache=False)
        return outputs[0]

    config = transformers.T5Config(
        vocab_size=100, d_model=32, d_kv=16, d_ff=64, num_layers=1, num_heads=2
    )
    model = transformers.T5ForConditionalGeneration(config)
    sizes = [(2, 9, 5), (1, 17, 1), (3, 4, 12), (1, 1, 2)]
    calls = [(*_padded_tokens(n, source), tokens(n, target)) for n, source, target in sizes]
    return dynamic_case(Call(model, forward), calls, [(0, 1)] * 3)


@case
def llama_static() -> Case:
    return _static_cache(_llama(), strict=False)


@case
def llama_static_strict() -> Case:
    return _static_cache(_llama(), strict=True)


@case
def qwen3_static() -> Case:
    return _static_cache(_qwen3(), strict=False)


@case
def qwen3_static_strict() -> Case:
    return _static_cache(_qwen3(), strict=True)
