"""Shrinks each architecture's own default config, and keeps every kind of layer that it has."""

from typing import Any

import transformers
from transformers.models.auto import modeling_auto

KINDS = tuple(modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)
WINDOW = 24


def _each(value: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), value)


_LAYERS = "num_hidden_layers num_layers n_layer n_layers decoder_layers encoder_layers num_blocks "
_LAYERS += "num_decoder_layers num_encoder_layers depth"
#: Each applies where the default has a number of that name.
_SIZES = {
    **_each(400, "vocab_size vocab_size_per_layer_input"),
    **_each(512, "max_position_embeddings n_positions n_ctx max_seq_len max_target_positions"),
    **_each(512, "context_length original_max_position_embeddings"),
    **_each(64, "hidden_size d_model n_embd emb_dim embedding_dim embedding_size lru_width"),
    **_each(64, "word_embed_proj_dim input_embedding_size output_embedding_size"),
    **_each(96, "intermediate_size ffn_dim decoder_ffn_dim encoder_ffn_dim ffn_hidden_size dff"),
    **_each(96, "d_inner dim_ff dense_intermediate_size intermediate_size_mlp feed_forward_size"),
    **_each(32, "moe_intermediate_size expert_ffn_hidden_size shared_expert_intermediate_size"),
    **_each(32, "shared_intermediate_size moe_shared_expert_intermediate_size router_hidden_size"),
    **_each(4, "num_attention_heads n_head n_heads num_heads attention_heads num_kv_heads"),
    **_each(4, "decoder_attention_heads encoder_attention_heads swa_num_attention_heads"),
    **_each(4, "num_decoder_attention_heads num_encoder_attention_heads"),
    **_each(4, "linear_num_heads linear_num_value_heads"),
    **_each(2, "num_key_value_heads swa_num_key_value_heads linear_num_key_heads"),
    **_each(16, "head_dim d_head dim_head kv_channels swa_head_dim global_head_dim v_head_dim"),
    **_each(16, "linear_head_dim linear_key_head_dim linear_value_head_dim index_head_dim"),
    **_each(16, "q_lora_rank kv_lora_rank o_lora_rank qk_head_dim query_pre_attn_scalar"),
    **_each(8, "qk_nope_head_dim qk_rope_head_dim rotary_dim hidden_size_per_layer_input"),
    **_each(8, "num_experts num_local_experts n_routed_experts moe_num_experts zero_expert_num"),
    **_each(2, "num_experts_per_tok num_experts_per_token moe_k moe_topk n_group o_groups"),
    **_each(1, "topk_group n_groups"),
    **_each(16, "mamba_d_state ssm_state_size state_size mamba_d_head mamba_head_dim"),
    **_each(8, "mamba_n_heads mamba_num_heads mamba_dt_rank time_step_rank laurel_rank"),
    **_each(WINDOW, "sliding_window sliding_window_size window_size attention_window_size"),
    **_each(WINDOW, "attention_chunk_size local_attention index_topk"),
    # With few heads, many of an indexer's scores are 0, and torch.topk may break ties in any way.
    "index_n_heads": 32,
    **_each(2, _LAYERS),
}


def _layers(kinds: str) -> dict[str, Any]:
    return {"layer_types": kinds.split(), "num_hidden_layers": len(kinds.split())}


_LATENT = {"num_key_value_heads": 4, "head_dim": 8}
#: What the table above cannot give: sizes that must agree, and layers that the default lacks.
_OWN: dict[str, dict[str, Any]] = {
    "bamba": {"attn_layer_indices": [1]},
    "blt": {"encoder_hash_byte_group_vocab": 97, "num_hidden_layers": 2},
    **_each({"hidden_size_global": 64}, "blt_local_encoder blt_local_decoder"),
    "cohere_compass_text": {
        "layer_types": ["sliding_attention", "full_attention"],
        "rope_parameters": {
            "sliding_attention": {
                "rope_type": "default",
                "rope_theta": 1e4,
                "mrope_section": [3, 3, 2],
            },
            "full_attention": None,
        },
    },
    "dbrx": {"attn_config": {"kv_n_heads": 2, "rope_theta": 1e4, "clip_qkv": 8.0}},
    "deepseek_v2": {"num_experts_per_tok": 2},
    "deepseek_v4": {"num_key_value_heads": 1, "partial_rotary_factor": 0.5},
    "dots1": {"n_routed_experts": 8, "n_shared_experts": 1, "num_experts_per_tok": 2},
    "emu3": {"vocabulary_map": {"<|extra_200|>": 398, "<image>": 399}},
    "emu3_vqgan": {"base_channels": 32, "channel_multiplier": [1], "codebook_size": 16},
    "falcon_h1": {"mamba_d_ssm": 128},
    "gemma3n_text": {
        **_layers("sliding_attention full_attention sliding_attention full_attention"),
        "num_kv_shared_layers": 2,
        "intermediate_size": 96,
        "activation_sparsity_pattern": [0.95, 0.95, 0.0, 0.0],
    },
    "gemma3n_vision": {"architecture": "test_resnet"},
    "git": {"max_position_embeddings": 1024},
    "granitemoehybrid": _layers("linear_attention full_attention"),
    "hrm_text": {"num_layers_per_stack": 1, "num_hidden_layers": 8},
    **_each({"head_dim": 16}, "hunyuan_v1_dense hunyuan_v1_moe ministral"),
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "lfm2": _layers("conv full_attention"),
    "lfm2_moe": _layers("conv full_attention") | {"num_dense_layers": 1},
    "llama4_vision_model": _each(16, "projector_input_dim projector_output_dim vision_output_dim"),
    "mamba2": {"num_heads": 8},
    "mllama_text_model": {"num_hidden_layers": 3, "cross_attention_layers": [1]},
    "nemotron": {"num_key_value_heads": 2},
    "pegasus": {"scale_embedding": True},
    "qwen4_exp_text": {
        **_each(2, "indexer_n_heads indexer_compress_ratio"),
        **_each(16, "indexer_head_dim indexer_budget hc_lowrank"),
        "indexer_kv_heads": 1,
    },
    "recurrent_gemma": {"num_hidden_layers": 3},
    "reformer": {"axial_pos_embds_dim": [32, 32], "attn_layers": ["local", "local"]},
    "roc_bert": _each(16, "shape_embed_dim pronunciation_embed_dim"),
    "xlstm": _each(128, "hidden_size embedding_dim"),
    "xmod": {"default_language": "en_XX"},
    "zamba": {
        "num_hidden_layers": 3,
        "layers_block_type": ["linear_attention", "hybrid", "hybrid"],
    },
    "zaya": {"num_experts_per_tok": 1},
}


def _layer_lists(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that have an entry for each layer, cut to one layer of each kind."""
    count = next((settings[name] for name in _LAYERS.split() if settings.get(name)), None)
    lists = {
        name: value
        for name, value in settings.items()
        if isinstance(value, list) and len(value) == count and name != "architectures"
    }
    kinds = list(zip(*lists.values(), strict=True))
    kept = sorted({kinds.index(kind) for kind in kinds})[:4] if kinds else []
    if len(kept) == 1:
        kept.append(kept[0] + 1)
    counts = {name: len(kept) for name in _LAYERS.split() if kept and settings.get(name) == count}
    return counts | {name: [value[i] for i in kept] for name, value in lists.items()}


def _shrunk(config: Any) -> dict[str, Any]:
    settings = config.to_dict()
    small = {
        name: _SIZES[name]
        for name in _SIZES
        if type(settings.get(name)) is int and settings[name] > 0
    }
    small |= _layer_lists(settings)
    for name, value in settings.items():
        if name.endswith(("token_id", "token_index")) and value is not None:
            small[name] = 0 if name == "pad_token_id" else 397
    if "kv_lora_rank" in small:
        small |= {name: value for name, value in _LATENT.items() if name in small}
    if settings.get("first_k_dense_replace"):
        small["first_k_dense_replace"] = 1
    for name in config.sub_configs:
        if (part := getattr(config, name, None)) is not None:
            own = _OWN.get(part.model_type, {})
            small[name] = (
                _shrunk(part) | own | ({"model_type": part.model_type} if part.model_type else {})
            )
    return small


def small_config(kind: str, **changes: Any) -> Any:
    default = transformers.AutoConfig.for_model(kind)
    settings = _shrunk(default) | _OWN.get(kind, {}) | changes
    if hasattr(default, "is_decoder"):
        settings["is_decoder"] = True
    return transformers.AutoConfig.for_model(kind, **settings)
