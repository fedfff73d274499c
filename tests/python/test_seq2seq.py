"""Encoder-decoder text models give transformers' tokens, greedily and with beams."""

import json

import pytest
import torch
import transformers

import rushlight
from harness import checkpoints
from rushlight.pretrained import _architectures, _task

IDS = {"vocab_size": 400, "pad_token_id": 0, "eos_token_id": 397, "decoder_start_token_id": 0}
BART_SIZES = {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in (("layers", 2), ("attention_heads", 2), ("ffn_dim", 48))
}
T5 = {"d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 2, "initializer_factor": 3.0}
BART = {"max_position_embeddings": 48, "init_std": 0.25, **BART_SIZES}
PROMPTS = [[7], [5, 9, 33, 120, 397], list(range(200, 248))]


def saved(folder, family, **generation):
    torch.manual_seed(0)
    sizes = T5 if family.endswith("t5") else BART
    config = transformers.AutoConfig.for_model(family, d_model=32, **sizes, **IDS)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
    model.generation_config = transformers.GenerationConfig(
        eos_token_id=397, pad_token_id=0, decoder_start_token_id=0, **generation
    )
    model.save_pretrained(folder)
    checkpoints.text_tokenizer().save_pretrained(folder)
    return model


def their_tokens(model, prompt, **settings):
    tokens = torch.tensor([prompt])
    found = model.generate(tokens, attention_mask=torch.ones_like(tokens), **settings)
    return found[0, 1:].tolist()


def test_greedy_tokens(tmp_path):
    model = saved(tmp_path, "t5", encoder_no_repeat_ngram_size=2, repetition_penalty=1.5)
    generator = rushlight.Generator(rushlight.pretrained.export(tmp_path, context=48))
    for prompt in [*PROMPTS, PROMPTS[1]]:
        found = generator.generate(prompt, max_tokens=40)
        assert found.tokens == their_tokens(model, prompt, max_new_tokens=40)
        assert found.prompt_tokens == len(prompt)
    expected = their_tokens(model, PROMPTS[1], max_new_tokens=20, no_repeat_ngram_size=1)
    assert generator.generate(PROMPTS[1], max_tokens=20, no_repeat_ngram_size=1).tokens == expected
    with pytest.raises(rushlight.Error, match="49 tokens, and the context of 48"):
        generator.generate([1] * 49)
    with pytest.raises(rushlight.Error, match="cannot chat"):
        generator.chat("Hello")


def test_beam_search(tmp_path):
    usual = {"num_beams": 3, "max_length": 30, "no_repeat_ngram_size": 2}
    model = saved(tmp_path, "bart", **usual)
    request = _task.Request(str(tmp_path), None, "fp32", {}, False, "")
    task = _architectures.task_for(request)
    answers = set()
    for bias in (3.0, 4.5):  # The stop token then comes at various lengths.
        for more in (
            {},
            {"length_penalty": 2.0, "early_stopping": True, "min_length": 6},
            {"length_penalty": 0.5, "early_stopping": "never", "renormalize_logits": True},
            {"forced_bos_token_id": 11, "forced_eos_token_id": [397], "max_length": 7},
        ):
            more = more | {"sequence_bias": [[[397], bias]]}
            settings = task.settings | {"sampling": task.settings["sampling"] | more}
            attachments = {"task.json": json.dumps(settings).encode()}
            generator = rushlight.Generator(task.compiled(attachments=attachments))
            for prompt in PROMPTS:
                expected = their_tokens(model, prompt, **more)
                assert generator.generate(prompt).tokens == expected, (more, prompt)
                answers.add(len(expected))
    assert len(answers) > 4
    cut = generator.generate(PROMPTS[1], max_tokens=2)
    assert (cut.tokens, cut.ending) == ([11, 397], "max tokens")
    assert their_tokens(model, PROMPTS[1]) != their_tokens(model, PROMPTS[1], num_beams=1)
    with pytest.raises(rushlight.Error, match="--beams 1"):
        generator.generate(PROMPTS[0], temperature=0.7)


def test_a_translation_models_languages(tmp_path):
    model = saved(tmp_path, "m2m_100", max_length=12)
    vocabulary = {text: i for i, text in enumerate(["<s>", "<pad>", "</s>", "<unk>", *"\u2581abc"])}
    codes = ["eng_Latn", "deu_Latn", "fra_Latn"]
    tokenizer = transformers.NllbTokenizer(vocabulary, [], extra_special_tokens=codes)
    tokenizer.save_pretrained(tmp_path)
    with pytest.raises(rushlight.Error, match="expected the token of a language"):
        rushlight.pretrained.export(tmp_path, target_language="French")
    program = rushlight.pretrained.export(
        tmp_path, source_language="deu_Latn", target_language="fra_Latn"
    )
    tokenizer.src_lang = "deu_Latn"
    prompt, french = tokenizer("a cab").input_ids, tokenizer.convert_tokens_to_ids("fra_Latn")
    generator = rushlight.Generator(program)
    assert generator.tokenizer.encode("a cab") == prompt
    expected = their_tokens(model, prompt, forced_bos_token_id=french)
    assert generator.generate("a cab").tokens == expected


@pytest.mark.full
@pytest.mark.parametrize("family", ["umt5", "mbart", "pegasus", "m2m_100", "blenderbot"])
def test_other_families(tmp_path, family):
    model = saved(tmp_path, family, num_beams=2, max_length=30, no_repeat_ngram_size=2)
    generator = rushlight.Generator(rushlight.pretrained.export(tmp_path))
    for prompt in PROMPTS:
        assert generator.generate(prompt).tokens == their_tokens(model, prompt)


@pytest.mark.full
@pytest.mark.parametrize("options", [{}, {"beams": 4}, {"quantize": "int8-dynamic"}], ids=str)
def test_flan_t5_gives_transformers_text(options):
    name = "google/flan-t5-small"
    generator = rushlight.Generator(rushlight.pretrained.export(name, **options))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    for text in ("translate English to German: How old are you?", "Is the sky blue? Yes or no."):
        prompt = tokenizer(text).input_ids
        tokens = their_tokens(model, prompt, max_new_tokens=30, num_beams=options.get("beams", 1))
        expected = tokenizer.decode(tokens, skip_special_tokens=True)
        assert generator.generate(text, max_tokens=30).text == expected
