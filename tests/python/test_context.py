"""A language model's context ends at its last position, or where their scaling would begin."""

import pytest
import torch
import transformers

import rushlight
from harness import checkpoints
from rushlight.pretrained import _context

TEXT = {
    "vocab_size": 400,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "max_position_embeddings": 64,
    "initializer_range": 0.2,
    "eos_token_id": 397,
}
WINDOWED = TEXT | {"sliding_window": 24, "layer_types": ["sliding_attention", "full_attention"]}
VISION = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 28,
    "patch_size": 14,
}
LONGROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "factor": 4.0,
    "original_max_position_embeddings": 20,
    "short_factor": [1.5] * 8,
    "long_factor": [4.0] * 8,
}
GEMMA_4 = {"vocab_size_per_layer_input": 400, "hidden_size_per_layer_input": 8}
#: A config, and the context that it must get.
CASES = {
    "gemma3": ({"text_config": WINDOWED, "vision_config": VISION, "mm_tokens_per_image": 4}, 64),
    "gemma4": ({"text_config": WINDOWED | GEMMA_4 | {"global_head_dim": 16}}, 64),
    "gemma3_text": (
        WINDOWED
        | {
            "rope_parameters": {
                "sliding_attention": {"rope_type": "dynamic", "rope_theta": 1e4, "factor": 2.0},
                "full_attention": LONGROPE,
            }
        },
        20,
    ),
    # Its attention applies a window that its cache does not know of.
    "gpt_neo": (TEXT | {"attention_types": [[["global", "local"], 1]], "window_size": 12}, 64),
}


def saved(folder, kind, settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **settings, tie_word_embeddings=False)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(folder)
    checkpoints.text_tokenizer().save_pretrained(folder)
    return model


@pytest.mark.filterwarnings("ignore:the context is")
@pytest.mark.parametrize(
    "kind", [k if k == "gemma3_text" else pytest.param(k, marks=pytest.mark.full) for k in CASES]
)
def test_is_right_to_the_end_of_its_context(kind, tmp_path):
    settings, context = CASES[kind]
    model = saved(tmp_path, kind, settings)
    generator = rushlight.Generator(rushlight.pretrained.export(tmp_path))
    assert generator.context == context
    prompt = torch.randint(3, 390, (1, context - 10))
    expected = model.generate(prompt, max_new_tokens=10, do_sample=False)[0, -10:].tolist()
    found = generator.generate(prompt[0].tolist())
    assert (found.tokens, found.ending) == (expected, "context full")


@pytest.mark.parametrize("kind", CASES)
def test_refuses_a_longer_context(kind, tmp_path):
    settings, context = CASES[kind]
    saved(tmp_path, kind, settings)
    with pytest.raises(rushlight.Error, match=f"at most this model's {context}, found"):
        rushlight.pretrained.export(tmp_path, context=context + 1)


@pytest.mark.parametrize(("own", "context"), [(131072, 32768), (8192, 8192)])
def test_is_the_models_own_up_to_32768(own, context, tmp_path):
    model = saved(tmp_path, "mistral", TEXT | {"max_position_embeddings": own})
    assert _context.chosen_context(model, None) == context
    assert _context.chosen_context(model, own) == own
