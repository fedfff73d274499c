"""Language and speech models with 4-bit weights, an int8 cache, and speculative decoding."""

import functools
import subprocess
import sys

import pytest
import torch
import transformers

import rushlight
from architectures.verdicts import prompt_of, saved_model
from bench.speaker import RATE, speech_of
from harness import assert_all_steps_tuned, checkpoints
from rushlight.pretrained import _samples, _texts, _voice

SIZES = {"hidden_size": 128, "intermediate_size": 192, "head_dim": 32}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return checkpoints.language_model(tmp_path_factory.mktemp("qwen3"), "qwen3", **SIZES)


@pytest.fixture(scope="module")
def exported(folder):
    return functools.cache(functools.partial(rushlight.pretrained.export, folder, quantize="int4"))


def read(method, tokens, position=0):
    return method(tokens=torch.tensor([tokens]), position=torch.tensor(position))


def kernels_of(program):
    return [step["kernel"] for step in program.inspect()["methods"][0]["steps"]]


def test_the_report_gives_the_divergence_on_a_text_that_was_not_fitted(folder, exported):
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(_samples.TEXT).input_ids[:256]
    with torch.no_grad():
        stock = transformers.AutoModelForCausalLM.from_pretrained(folder)
        expected = stock(torch.tensor([tokens])).logits[0].log_softmax(-1)
    found = read(exported().load().method("_score"), tokens).log_softmax(-1)
    [output] = exported().report.outputs
    assert output.kl == pytest.approx(
        float((expected.exp() * (expected - found)).sum(1).mean()), rel=0.05
    )
    same_top = (expected.argmax(1) == found.argmax(1)).float().mean()
    assert output.same_top == pytest.approx(float(same_top), abs=0.04)


def test_a_layer_is_eleven_steps_and_its_weights_are_stored_once(folder, exported):
    program = exported()
    assert_all_steps_tuned(program.inspect())
    steps = program.inspect()["methods"][0]["steps"]
    last = [step["kernel"].split("+")[0] for step in steps if ".layers.1" in step["source"]]
    # The norms that are left are those of the queries' and the keys' heads.
    assert (last.count("rms_norm"), last.count("quantize_rows"), last.count("copy")) == (2, 0, 0)
    assert len(last) <= 11 + any(layer.note for layer in program.report.layers)
    count = transformers.AutoModelForCausalLM.from_pretrained(folder).num_parameters()
    assert program.inspect()["weight_bytes"] < 0.7 * count


@pytest.mark.parametrize("cache", ["fp16", "int8"])
@pytest.mark.parametrize("isa", [None, "portable"])
def test_several_tokens_get_what_each_gets_alone(exported, cache, isa):
    model = (exported() if cache == "fp16" else exported(cache=cache, min_snr=0)).load(isa=isa)
    tokens = prompt_of(300)
    for start, count in ((1, 2), (40, 3), (252, 8), (290, 5)):  # One spans two blocks of keys.
        read(model, tokens[:start])
        alone = torch.cat([read(model, [tokens[i]], i) for i in range(start, start + count)])
        assert torch.equal(
            read(model.method("_score"), tokens[start : start + count], start), alone
        )


@pytest.mark.parametrize("export", [{}, {"cache": "int8", "min_snr": 0}], ids=str)
@pytest.mark.parametrize("sampling", [{}, {"temperature": 0.7, "seed": 3}], ids=str)
def test_speculation_changes_no_token(exported, export, sampling):
    # Such a penalty draws it to the tokens that it has seen, so that some guesses are right.
    options = {"repetition_penalty": 0.2, "ignore_stop_tokens": True, **sampling}
    ours = rushlight.Generator(exported(**export))
    found, expected = (
        ours.generate([5, 6, 7], speculation=each, max_tokens=1000, **options)
        for each in (True, False)
    )
    assert (found.tokens, found.ending) == (expected.tokens, "context full")
    assert found.guessed_tokens > 0 == expected.guessed_tokens


@pytest.mark.full
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("llama", {"quantize": "int4-weights"}),
        ("llama", {"precision": "fp16"}),
        ("bloom", {"quantize": "int4"}),  # Its attention has a mask.
        ("roformer", {"quantize": "int4"}),  # Its tokens see later ones.
    ],
    ids=str,
)
def test_a_model_whose_logits_depend_on_the_guesses_makes_none(kind, options, tmp_path):
    saved_model(tmp_path, kind)
    ours = rushlight.Generator(rushlight.pretrained.export(tmp_path, min_snr=0, **options))
    reply = ours.generate(
        [5, 6, 7], repetition_penalty=0.2, ignore_stop_tokens=True, max_tokens=200
    )
    assert reply.guessed_tokens == 0


@pytest.mark.parametrize("kind", ["llama", "mistral"])
def test_an_int8_cache_is_smaller_and_close_to_the_float_one(kind, tmp_path):
    stock = saved_model(tmp_path, kind)
    program = rushlight.pretrained.export(tmp_path, cache="int8", context=200, backend="vulkan,cpu")
    tokens = prompt_of(70)  # Past Mistral's window.
    with torch.no_grad():
        expected = stock(torch.tensor([tokens])).logits[0]
    for model in (program.load(device="cpu"), program.load()):
        for start, end in ((0, 20), (20, 21), (21, 40), (40, 60), (60, 69), (69, 70)):
            found = read(model, tokens[start:end], start)[0]
            assert 0 < (found - expected[end - 1]).norm() < 0.05 * expected[end - 1].norm()


def test_attention_reads_an_int8_cache_as_it_lies(exported):
    small = exported(cache="int8", min_snr=0)
    assert kernels_of(small).count("int8_attention") == 2
    assert small.inspect()["state_bytes"] == exported().inspect()["state_bytes"] * (32 + 4) // 64


@pytest.mark.full
def test_the_command_fits_the_users_text_and_gives_the_same_file_twice(folder, tmp_path):
    text = tmp_path / "notes.txt"
    files = []
    for contents in (
        "Grüße\nund mehr. " * 90,
        "\ufeff" + "Grüße\r\nund mehr. " * 90,
        "Other words. " * 90,
    ):
        text.write_bytes(contents.encode())
        command = [
            sys.executable,
            "-m",
            "rushlight.pretrained",
            folder,
            "-q",
            "int4",
            "--calibration",
            text,
        ]
        done = subprocess.run(
            [*command, "-o", tmp_path / "a.rush"], capture_output=True, text=True, check=True
        )
        assert "KL divergence 0." in done.stderr
        assert "the same top token at " in done.stderr
        files.append((tmp_path / "a.rush").read_bytes())
    assert files[0] == files[1] != files[2]


@pytest.mark.parametrize(
    ("contents", "message"), [(b" \n", "found none"), ("é".encode("utf-16"), "UTF-8")]
)
def test_a_bad_text_is_named(contents, message, tmp_path):
    (tmp_path / "a.txt").write_bytes(contents)
    with pytest.raises(rushlight.Error, match=f"calibration: .*{message}"):
        _texts._users_passages("calibration", tmp_path / "a.txt")


@pytest.mark.parametrize(
    "make", [checkpoints.whisper, pytest.param(checkpoints.parakeet, marks=pytest.mark.full)]
)
def test_a_speech_model_is_held_to_its_floor(make, tmp_path):
    source = make(tmp_path)
    figure = {"max_kl": 1e-3} if make is checkpoints.whisper else {"min_snr": 30}
    program = rushlight.pretrained.export(source, quantize="int4", cache="int8", **figure)
    worst = program.report.outputs[0]
    assert worst.kl <= 1e-3 if make is checkpoints.whisper else worst.snr >= 30
    # The methods that run, and not only one that is judged.
    assert any(
        layer.note == "kept for min SNR" and layer.method != "_score"
        for layer in program.report.layers
    )
    assert rushlight.Transcriber(program).transcribe(speech_of(2), RATE).duration == 2


@pytest.mark.full
def test_whisper_understands_the_voice_that_it_is_fitted_to():
    audio, said = _voice.recording(1, RATE, 10)
    heard = rushlight.Transcriber(rushlight.pretrained.export("openai/whisper-base")).transcribe(
        audio.numpy(), RATE
    )
    words = [word for sentence in said for word in sentence.text.split()]
    assert sum(word in heard.text.split() for word in words) > 0.6 * len(words)
