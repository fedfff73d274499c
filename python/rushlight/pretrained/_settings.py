"""Sorts a checkpoint's generation settings into those applied, the harmless and the refused."""

import ast
import os
from collections.abc import Collection, Mapping
from typing import Any

import transformers

from rushlight._errors import Error
from rushlight.pretrained._task import Request, explained

#: The settings that LogitsProcessors applies.
PROCESSORS = (
    "sequence_bias",
    "repetition_penalty",
    "no_repeat_ngram_size",
    "bad_words_ids",
    "min_length",
    "min_new_tokens",
    "forced_bos_token_id",
    "forced_eos_token_id",
    "exponential_decay_length_penalty",
    "suppress_tokens",
    "begin_suppress_tokens",
    "eos_token_id",
)
#: Those that it applies correctly only if the prompt is the model's or its encoder's whole input.
OF_THE_PROMPT = ("encoder_repetition_penalty", "encoder_no_repeat_ngram_size")
#: The settings that Sampler applies.
SAMPLING = (
    "do_sample",
    "temperature",
    "top_h",
    "top_k",
    "top_p",
    "min_p",
    "typical_p",
    "epsilon_cutoff",
    "eta_cutoff",
)
LENGTHS = ("max_length", "max_new_tokens")

_HARMLESS = {
    # Records, and what `generate` returns beside the tokens.
    *("transformers_version", "return_dict_in_generate"),
    *("output_attentions", "output_hidden_states", "output_scores", "output_logits"),
    # Tokens that pad a batch, or that stand in for a missing prompt.
    *("pad_token_id", "bos_token_id", "decoder_start_token_id"),
    # How the same logits are computed.
    *("use_cache", "cache_config", "max_cache_len", "prefill_chunk_size", "low_memory"),
    *("compile_config", "disable_compile", "continuous_batching_config"),
    # Speculative decoding, whose drafts the model checks.
    *("use_mtp", "speculation_type", "prompt_lookup_num_tokens", "max_matching_ngram_size"),
    *("num_assistant_tokens", "num_assistant_tokens_schedule", "assistant_confidence_threshold"),
    *("assistant_early_exit", "assistant_lookbehind", "target_lookbehind"),
    # Only beam search reads these. Where it is not applied, num_beams is refused.
    *("early_stopping", "length_penalty", "num_beam_groups", "diversity_penalty"),
    # The first shifts all logits alike. The second hides a NaN, which is an error here.
    *("renormalize_logits", "remove_invalid_values"),
}
#: The value with which a setting does nothing, beside None and an empty list.
_NEUTRAL: dict[str, Any] = {
    **dict.fromkeys(("do_sample", "token_healing", "is_assistant"), False),
    **dict.fromkeys(("min_length", "no_repeat_ngram_size", "encoder_no_repeat_ngram_size"), 0),
    **dict.fromkeys(("min_p", "epsilon_cutoff", "eta_cutoff", "penalty_alpha"), 0),
    **dict.fromkeys(("num_beams", "num_return_sequences", "guidance_scale"), 1),
    **dict.fromkeys(("repetition_penalty", "encoder_repetition_penalty", "top_p", "typical_p"), 1),
}


def generation_config_of(name: str) -> Any:
    """As transformers finds it for a model: in its own file, or else in config.json."""
    try:
        return transformers.GenerationConfig.from_pretrained(name)
    except OSError:
        return transformers.GenerationConfig.from_pretrained(
            name, config_file_name="config.json", _from_model_config=True
        )


def applied_settings(
    request: Request, config: Any, supported: Collection[str], lacking: Mapping[str, Any] = {}
) -> dict[str, Any]:
    """The settings of a GenerationConfig that are to be applied, as LogitsProcessors reads them.

    Raises Error for any other that could change the tokens, unless the request says to go on.

    Args:
        supported: The settings that the caller applies, such as PROCESSORS.
        lacking: Settings that only this architecture's `generate` reads and that the caller does
            not apply, each with its neutral value. Any other name that transformers does not
            know is read by nothing, and so is harmless.
    """
    # Loading a model passes over this file in silence if it cannot be read.
    if os.path.exists(os.path.join(request.name, "generation_config.json")):
        with explained("cannot read its generation settings"):
            transformers.GenerationConfig.from_pretrained(request.name)
    neutral = _NEUTRAL | dict(lacking)
    known = {*vars(transformers.GenerationConfig()), *supported, *lacking}  # type: ignore[no-untyped-call]
    given = {
        name: value
        for name, value in vars(config).items()
        if name in known and not name.startswith("_") and value not in (None, [], neutral.get(name))
    }
    applied = [name for name in given if name in supported]
    refused = [
        f"{name}={value!r}"
        for name, value in given.items()
        if name not in applied and not _is_harmless(name, given)
    ]
    if refused and not request.ignores_unsupported_settings:
        raise Error(
            f"its generation settings have {', '.join(refused)}, which cannot be applied; to go on "
            "without, pass --ignore-unsupported-settings (ignore_unsupported_settings=True)"
        )
    return {name: _in_one_form(name, given[name]) for name in applied}


def _is_harmless(name: str, given: Mapping[str, Any]) -> bool:
    if name in SAMPLING:
        return "do_sample" not in given
    if name == "penalty_alpha":  # Contrastive search replaces only the greedy one.
        return "do_sample" in given or given.get("top_k", 50) <= 1
    if name == "cache_implementation":
        return bool(given[name] != "quantized")
    return name in _HARMLESS


def _in_one_form(name: str, value: Any) -> Any:
    if name in ("eos_token_id", "forced_eos_token_id", "stop_strings"):
        return value if isinstance(value, list) else [value]
    if name == "sequence_bias":
        with explained("sequence_bias: expected pairs of a list of tokens and a number"):
            if isinstance(value, dict):  # Saving it has turned each tuple into its text.
                value = [(ast.literal_eval(str(key)), bias) for key, bias in value.items()]
            # The last bias of a sequence is the one that counts.
            return list({tuple(tokens): bias for tokens, bias in value}.items())
    return value
