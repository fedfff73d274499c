"""Models of text."""

# Calling a module gives Any, and the libraries of models are partly untyped.
# mypy: disable-error-code="no-any-return, no-untyped-call"

import torch
from torch import Tensor, nn

from bench.models.workload import FirstOutput, Workload, imitate_training, workload_of

#: Smaller than a real one, which would add to the files and not to the time.
_VOCABULARY = 4096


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

    def inputs(length: int) -> tuple[tuple[Tensor, Tensor], tuple[Tensor, Tensor]]:
        mask = (torch.arange(length) < length - length // 8).long()[None]
        ids, other_ids = (torch.randint(1, config.vocab_size, (1, length)) for _ in range(2))
        return (ids * mask, mask), (other_ids * mask, mask)

    first, second = inputs(tokens)
    dynamic = {1: torch.export.Dim("tokens", min=2, max=config.max_position_embeddings)}
    resized = {str(length): Workload(module, *inputs(length)) for length in other_lengths}
    return Workload(module, first, second, (dynamic, dynamic) if resized else None, resized)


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
    module = FirstOutput(transformers.LlamaForCausalLM(config))
    imitate_training(module)
    ids, other_ids = torch.randint(config.vocab_size, (2, 1, tokens))
    return Workload(module, (ids.clone(),), (other_ids.clone(),))


class _MeanPooled(_Encoder):
    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        weights = attention_mask[..., None].float()
        total = (super().forward(input_ids, attention_mask) * weights).sum(1)
        return nn.functional.normalize(total / weights.sum(1), dim=-1)


def sentence_encoder() -> Workload:
    """MiniLM-L6 on 8 texts of 10 to 24 tokens, giving a unit vector for each."""
    import transformers

    config = transformers.BertConfig(
        vocab_size=_VOCABULARY, hidden_size=384, num_hidden_layers=6, intermediate_size=1536
    )
    module = _MeanPooled(transformers.BertModel(config, add_pooling_layer=False))
    imitate_training(module)
    mask = (torch.arange(24) < torch.arange(10, 25, 2)[:, None]).long()
    ids, other_ids = torch.randint(1, _VOCABULARY, (2, *mask.shape))
    return Workload(module, (ids * mask, mask), (other_ids * mask, mask))


def gpt2() -> Workload:
    """Four narrow layers of GPT-2 on 93 tokens, with no cache."""
    import transformers

    config = transformers.GPT2Config(
        vocab_size=_VOCABULARY,
        n_embd=384,
        n_layer=4,
        n_head=6,
        bos_token_id=0,
        eos_token_id=0,
        use_cache=False,
    )
    module = FirstOutput(transformers.GPT2LMHeadModel(config))
    return workload_of(module, lambda: torch.randint(_VOCABULARY, (1, 93)))


def t5_encoder() -> Workload:
    """Four narrow layers of T5 1.1, with its relative positions and gated GELU, on 8 texts."""
    import transformers

    config = transformers.T5Config(
        vocab_size=_VOCABULARY,
        d_model=256,
        d_ff=640,
        d_kv=32,
        num_layers=4,
        feed_forward_proj="gated-gelu",
    )
    config._attn_implementation = "eager"  # torch.onnx fails on T5's fused attention.
    module = FirstOutput(transformers.T5EncoderModel(config))
    return workload_of(module, lambda: torch.randint(_VOCABULARY, (8, 45)))


def clip_text() -> Workload:
    """Four layers of CLIP's text encoder, with its causal mask and sigmoid GELU, on 77 tokens."""
    import transformers

    config = transformers.CLIPTextConfig(
        vocab_size=_VOCABULARY, num_hidden_layers=4, bos_token_id=0, eos_token_id=2
    )
    module = FirstOutput(transformers.CLIPTextModel(config))
    return workload_of(module, lambda: torch.randint(_VOCABULARY, (1, 77)))
