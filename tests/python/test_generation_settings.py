"""A checkpoint's generation settings act as they do in transformers, or are refused by name."""

import collections

import pytest
import scipy.stats
import torch
import transformers

import rushlight
from harness import checkpoints
from harness.checkpoints import Variants

PROMPT = [5, 9, 33, 120]
COUNT = 40
END = 397


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    return Variants(tmp_path_factory.mktemp("settings"))


def expected(variants, prompt=PROMPT, **options):
    model = transformers.AutoModelForCausalLM.from_pretrained(variants.folder)
    tokens = torch.tensor([prompt])
    output = model.generate(tokens, attention_mask=torch.ones_like(tokens), **options)
    return output[0, len(prompt) :].tolist()


@pytest.fixture(scope="module")
def plain(variants):
    return variants.generator().generate(PROMPT, max_tokens=COUNT).tokens


#: Each gives the settings to try, and those without which they must change the tokens.
CASES = {
    "min_new_tokens": lambda p: ({"min_new_tokens": 3}, {"eos_token_id": [p[2], END]}),
    "min_length": lambda p: ({"min_length": 7}, {"eos_token_id": [p[2], END]}),
    "min_new_tokens over min_length": lambda p: (
        {"min_new_tokens": 2},
        {"min_length": 30, "eos_token_id": p[2]},
    ),
    "begin_suppress_tokens": lambda p: ({"begin_suppress_tokens": [p[0], 1000]}, {}),
    "suppress_tokens": lambda p: ({"suppress_tokens": p[3:9]}, {}),
    "sequence_bias": lambda p: ({"sequence_bias": [[p[1:3], -9.0], [[7], 99.0], [[7], 2.0]]}, {}),
    "bias before penalty": lambda p: ({"sequence_bias": [[[9], 9.0]]}, {"repetition_penalty": 2.0}),
    "bad_words_ids": lambda p: ({"bad_words_ids": [p[2:5], [p[0], p[9]]]}, {}),
    "an end is no bad word": lambda p: ({"eos_token_id": p[2]}, {"bad_words_ids": [[p[2]]]}),
    "no_repeat_ngram_size": lambda p: (
        {"no_repeat_ngram_size": 3},
        {"sequence_bias": [[[9], 9.0]]},
    ),
    "no repeated token": lambda p: ({"no_repeat_ngram_size": 1}, {"sequence_bias": [[[9], 9.0]]}),
    "encoder_repetition_penalty": lambda p: ({"encoder_repetition_penalty": 3.0}, {}),
    "encoder_no_repeat_ngram_size": lambda p: (
        {"encoder_no_repeat_ngram_size": 2},
        {"sequence_bias": [[[120, 5], 50.0], [[5, 9], 50.0]]},
    ),
    "forced_eos_token_id": lambda p: ({"forced_eos_token_id": [END, 3]}, {}),
    "decay": lambda p: ({"exponential_decay_length_penalty": [4, 1.3]}, {}),
}


@pytest.mark.parametrize("name", CASES)
def test_gives_transformers_tokens(variants, plain, name):
    tried, others = CASES[name](plain)
    without = variants.generator(**others).generate(PROMPT, max_tokens=COUNT).tokens
    found = variants.generator(**tried, **others).generate(PROMPT, max_tokens=COUNT).tokens
    assert found == expected(variants, max_new_tokens=COUNT)
    assert found != without


def test_a_forced_first_token_delays_the_suppression(variants):
    second = variants.generator().generate([5, 7], max_tokens=1).tokens
    generator = variants.generator(forced_bos_token_id=7, begin_suppress_tokens=second)
    for prompt in ([5], [5, 7], PROMPT):
        found = generator.generate(prompt, max_tokens=5).tokens
        assert found == expected(variants, prompt, max_new_tokens=5)


def test_biases_that_were_saved_as_a_dictionary(variants, plain):
    generator = variants.generator(sequence_bias={str(tuple(plain[1:3])): -50.0})
    wanted = expected(variants, max_new_tokens=9, sequence_bias=[[plain[1:3], -50.0]])
    assert generator.generate(PROMPT, max_tokens=9).tokens == wanted != plain[:9]


def test_the_checkpoints_lengths_yield_to_the_callers(variants, plain):
    for settings in ({"max_new_tokens": 7, "max_length": 6}, {"max_length": 9}):
        generator = variants.generator(**settings)
        found = generator.generate(PROMPT)
        assert (found.tokens, found.ending) == (expected(variants), "max tokens")
        assert generator.generate(PROMPT, max_tokens=COUNT).tokens == plain
    with pytest.raises(rushlight.Error, match="max_length of 9 must hold those"):
        generator.generate([5] * 9)


def test_stop_strings(variants):
    tokenizer = checkpoints.text_tokenizer()
    bias = checkpoints.bias_towards([PROMPT[-1], *tokenizer.encode("No, STUB it")])
    generator = variants.generator(stop_strings="TUB", sequence_bias=bias)
    found = generator.generate(PROMPT, max_tokens=COUNT)
    assert found.tokens == expected(variants, max_new_tokens=COUNT, tokenizer=tokenizer)
    assert (found.text, found.ending) == ("No, S", "stop text")
    assert generator.generate(PROMPT, max_tokens=20, ignore_stop_tokens=True).ending == "max tokens"


def test_stop_texts_may_spell_special_tokens(variants):
    script = checkpoints.text_tokenizer().encode("12<|im_start|>34<|endoftext|>")
    generator = variants.generator(sequence_bias=checkpoints.bias_towards([PROMPT[-1], *script]))
    for stop, text, ending in [
        ("<|im_start|>", "12", "stop text"),
        ("2<|im_start|>3", "1", "stop text"),
        ("23", "1", "stop text"),
        ("4<|endoftext|>", "123", "stop token"),
        ("<|im_start|>4", "1234", "stop token"),
        ("start", "1234", "stop token"),
    ]:
        pieces = []
        found = generator.generate(PROMPT, stop=stop, on_text=pieces.append)
        assert (found.text, "".join(pieces), found.ending) == (text, text, ending), stop


@pytest.mark.parametrize(
    "settings",
    [
        {"min_p": 0.2},
        {"typical_p": 0.3},
        {"epsilon_cutoff": 0.02},
        {"eta_cutoff": 0.3},
        {"top_h": 0.4},
        {"top_h": 0.8, "top_k": 20, "top_p": 0.9, "min_p": 0.05, "typical_p": 0.7},
    ],
    ids=",".join,
)
def test_draws_from_transformers_distribution(variants, settings):
    generator = variants.generator(**{"do_sample": True, "temperature": 0.9, "top_k": 0} | settings)
    model = transformers.AutoModelForCausalLM.from_pretrained(variants.folder)
    output = model.generate(
        torch.tensor([PROMPT]), max_new_tokens=1, output_scores=True, return_dict_in_generate=True
    )
    chances, draws = output.scores[0][0].double().softmax(-1), 3000
    possible = chances.nonzero()[:, 0].tolist()
    counts = collections.Counter(
        generator.generate(PROMPT, max_tokens=1, seed=seed).tokens[0] for seed in range(draws)
    )
    assert len(possible) > 2 and sorted(counts) == possible
    test = scipy.stats.chisquare([counts[token] for token in possible], chances[possible] * draws)
    assert test.pvalue > 1e-3


def test_ignores_what_cannot_change_the_tokens(variants, plain):
    generator = variants.generator(
        num_beams=1,
        length_penalty=2.0,
        use_cache=False,
        cache_implementation="hybrid",
        prompt_lookup_num_tokens=3,
        renormalize_logits=True,
        min_p=0.5,
        bad_words_ids=[],
        chat_format="chatml",
    )
    assert generator.generate(PROMPT, max_tokens=COUNT).tokens == plain


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("num_beams", 4),
        ("guidance_scale", 1.5),
        ("penalty_alpha", 0.6),
        ("dola_layers", "high"),
        ("force_words_ids", [[3]]),
        ("token_healing", True),
        ("max_time", 2.0),
        ("watermarking_config", {"bias": 2.0}),
    ],
)
def test_refuses_the_rest_by_name(variants, plain, name, value):
    with pytest.raises(rushlight.Error, match=f"{name}=.*--ignore-unsupported-settings"):
        variants.generator(**{name: value})
    program = variants.exported(ignore_unsupported_settings=True)
    assert rushlight.Generator(program).generate(PROMPT, max_tokens=COUNT).tokens == plain


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sequence_bias": [[[400], 1.0]]}, "name the token 400"),
        ({"bad_words_ids": [[]]}, "bad_words_ids.*expected at least one token"),
        ({"min_p": 2}, "min_p: expected a number from 0 to 1"),
        ({"no_repeat_ngram_size": 1.5}, "no_repeat_ngram_size"),
    ],
)
def test_bad_settings(variants, settings, message):
    with pytest.raises(rushlight.Error, match=message):
        variants.generator(**settings).generate(PROMPT)


def test_settings_that_cannot_be_read_are_not_dropped(variants):
    (variants.folder / "generation_config.json").write_text('{"min_new_tokens": 5,}')
    with pytest.raises(rushlight.Error, match="cannot read its generation settings"):
        variants.exported()
