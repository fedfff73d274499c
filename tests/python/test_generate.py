"""Holds text generation to transformers, on small models with random weights."""

import collections
import json
import os
import signal
import sys
import threading

import pytest
import scipy.stats
import torch
import transformers

import rushlight
from harness import assert_all_steps_tuned, checkpoints

PROMPT = "The quick brown fox"


class Exported:
    def __init__(self, folder, kind, **changes):
        self.folder = checkpoints.language_model(folder, kind, **changes)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(folder)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.path = folder / "model.rush"
        rushlight.pretrained.export(folder).save(self.path)
        self.ours = rushlight.Generator(self.path)

    def expected(self, prompt, count, **options):
        ids = self.tokenizer(prompt).input_ids if isinstance(prompt, str) else prompt
        tokens = torch.tensor([ids])
        output = self.model.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            max_new_tokens=count,
            do_sample=False,
            **options,
        )
        return output[0, len(ids) :].tolist()


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return Exported(tmp_path_factory.mktemp("llama"), "llama")


def check_greedy(exported):
    long = torch.randint(390, (300,), generator=torch.Generator().manual_seed(0)).tolist()
    for prompt in (PROMPT, "a", long):  # The long one is read in chunks.
        expected = exported.expected(prompt, 64)
        found = exported.ours.generate(prompt, max_tokens=64)
        assert found.tokens == expected
        assert len(set(expected)) > 10 or expected[-1] == exported.tokenizer.eos_token_id
        assert found.text == exported.tokenizer.backend_tokenizer.decode(expected)


def test_greedy_tokens_of_llama(llama):
    check_greedy(llama)


@pytest.mark.parametrize(
    "kind",
    [
        "qwen3",
        "gpt2",
        *(
            pytest.param(k, marks=pytest.mark.full)
            for k in ("mistral", "qwen2", "gemma", "phi3", "granite", "olmo2")
        ),
    ],
)
def test_greedy_tokens(kind, tmp_path):
    check_greedy(Exported(tmp_path, kind))


@pytest.mark.full
@pytest.mark.parametrize(
    "rope",
    [
        {"rope_type": "dynamic"},
        {"rope_type": "yarn", "original_max_position_embeddings": 100},
        {
            "rope_type": "longrope",
            "original_max_position_embeddings": 380,
            "short_factor": [1.5] * 8,
            "long_factor": [4.0] * 8,
        },
    ],
    ids=lambda rope: rope["rope_type"],
)
def test_scaled_positions(rope, tmp_path):
    check_greedy(
        Exported(tmp_path, "llama", rope_parameters={"rope_theta": 1e4, "factor": 4.0, **rope})
    )


@pytest.mark.parametrize("backend", ["vulkan", pytest.param("webgpu", marks=pytest.mark.full)])
def test_on_a_gpu_with_a_half_size_cache(llama, backend):
    program = rushlight.pretrained.export(
        llama.folder, backend=backend, fallback=False, cache="fp16"
    )
    assert rushlight.Generator(program).generate(PROMPT, max_tokens=8).tokens == llama.expected(
        PROMPT, 8
    )


def test_the_cache_is_written_in_place_and_read_as_it_lies(llama):
    program = rushlight.pretrained.export(llama.folder, cache="fp16", context=2**8)
    report = program.inspect()
    assert_all_steps_tuned(report)
    assert report["state_bytes"] == 2 * 2 * 2 * 2**8 * 16 * 2
    kernels = [step["kernel"] for step in report["methods"][0]["steps"]]
    assert (kernels.count("attention"), kernels.count("le")) == (2, 0)
    layers = [step for step in report["methods"][0]["steps"] if ".layers." in step["source"]]
    assert [step["kernel"] for step in layers].count("copy") == 0
    assert rushlight.Generator(program).generate(PROMPT, max_tokens=8).tokens == llama.expected(
        PROMPT, 8
    )


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p"), [(1.5, 6, 1), (0.7, 0, 0.6), (2, 12, 0.7)]
)
def test_draws_from_transformers_distribution(llama, temperature, top_k, top_p):
    with torch.no_grad():
        scores = (
            llama.model(**llama.tokenizer("a", return_tensors="pt")).logits[:, -1] / temperature
        )
    scores = transformers.TopKLogitsWarper(top_k or 400)(None, scores)
    chances = transformers.TopPLogitsWarper(top_p)(None, scores).double().softmax(-1)[0]
    possible, draws = chances.nonzero()[:, 0].tolist(), 3000
    options = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "max_tokens": 1}
    counts = collections.Counter(
        llama.ours.generate("a", seed=seed, **options).tokens[0] for seed in range(draws)
    )
    assert len(possible) > 2 and sorted(counts) == possible
    assert (
        scipy.stats.chisquare([counts[t] for t in possible], chances[possible] * draws).pvalue
        > 1e-3
    )


def test_centring_the_head_changes_nothing_but_its_rounding(llama):
    program = rushlight.pretrained.export(
        llama.folder, precision="fp16", cache="fp32", overrides={"model": None, "lm_head": None}
    )
    assert any("sub" in step["kernel"] for step in program.inspect()["methods"][0]["steps"][-2:])
    assert rushlight.Generator(program).generate(PROMPT, max_tokens=32).tokens == llama.expected(
        PROMPT, 32
    )


def test_a_seed_repeats_its_text(llama):
    first, again, other = (
        llama.ours.generate(PROMPT, temperature=1, max_tokens=20, seed=seed).tokens
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert llama.ours.generate(PROMPT, top_k=50, max_tokens=20, seed=1).tokens == first


def test_repetition_penalty(llama):
    expected = llama.expected(PROMPT, 64, repetition_penalty=1.7)
    assert expected != llama.expected(PROMPT, 64)
    assert llama.ours.generate(PROMPT, max_tokens=64, repetition_penalty=1.7).tokens == expected


def test_ends_at_the_models_stop_tokens(llama, tmp_path):
    expected = llama.expected(PROMPT, 12)
    folder = checkpoints.language_model(tmp_path, "llama")
    checkpoints.edit_json(folder / "generation_config.json", eos_token_id=[397, expected[5]])
    ours = rushlight.Generator(rushlight.pretrained.export(folder))
    found, kept = ours.generate(PROMPT), expected.index(expected[5])
    assert (found.tokens, found.ending) == (expected[: kept + 1], "stop token")
    assert found.text == llama.tokenizer.decode(expected[:kept])
    assert ours.generate(PROMPT, max_tokens=12, ignore_stop_tokens=True).tokens == expected


def test_streams_stops_and_cancels(llama):
    whole, pieces = llama.tokenizer.backend_tokenizer.decode(llama.expected(PROMPT, 40)), []
    stop = whole[20:25]
    found = llama.ours.generate(PROMPT, stop=[stop, "never"], on_text=pieces.append)
    assert found.ending == "stop text"
    assert "".join(pieces) == found.text == whole[: whole.index(stop)]
    assert llama.ours.generate(PROMPT, on_text=lambda text: False).ending == "cancelled"
    with pytest.raises(rushlight.Error, match="cannot use the model that is calling it"):
        llama.ours.generate(PROMPT, on_text=llama.ours.generate)
    assert llama.ours.generate(PROMPT, max_tokens=40).text == whole


def test_a_fork_in_the_middle_of_a_call_is_refused(llama):
    meeting = threading.Barrier(2)

    def pause(text):
        meeting.wait()
        meeting.wait()
        return False

    (thread := threading.Thread(target=lambda: llama.ours.generate(PROMPT, on_text=pause))).start()
    meeting.wait()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            llama.ours.generate(PROMPT)
        finally:
            os._exit(0 if "middle of a call" in str(sys.exception()) else 1)
    meeting.wait()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0


def test_a_conversation_follows_the_template_and_keeps_its_cache(llama):
    ends = llama.tokenizer.convert_tokens_to_ids(["<|endoftext|>", "<|im_end|>"])
    for messages in ([], [{"role": "system", "content": "Rhyme."}]):
        for turn in range(2):
            messages.append({"role": "user", "content": f"Question {turn}?"})
            prompt = llama.tokenizer.apply_chat_template(
                messages, add_generation_prompt=True
            ).input_ids
            found = llama.ours.chat(messages, max_tokens=10)
            assert found.tokens == llama.expected(prompt, 10, eos_token_id=ends)
            assert (found.prompt_tokens < len(prompt)) == (turn > 0)
            messages.append({"role": "assistant", "content": found.text})


def test_fills_its_context_and_no_more(llama):
    prompt = [5] * (checkpoints.CONTEXT - 3)
    found = llama.ours.generate(prompt)
    assert (found.tokens, found.ending) == (llama.expected(prompt, 3), "context full")
    with pytest.raises(rushlight.Error, match="the prompt has 400 tokens, and the context of 400"):
        llama.ours.generate([5] * checkpoints.CONTEXT)


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ("", {}, "the prompt is empty"),
        ("a\udc80", {}, "the prompt: expected UTF-8"),
        ([400], {}, "400"),
        (3, {}, "expected a list of tokens"),
        ("a", {"temperature": -1}, "temperature: expected 0 or more"),
        ("a", {"top_p": float("nan")}, "top_p: expected"),
        ("a", {"max_tokens": 1.5}, "max_tokens: expected an integer"),
        ("a", {"stop": ""}, "stop: expected some text"),
        ("a", {"max_new_tokens": 3}, "found 'max_new_tokens'"),
    ],
)
def test_bad_calls(llama, prompt, options, message):
    with pytest.raises(rushlight.Error, match=message):
        llama.ours.generate(prompt, **options)
    assert llama.ours.generate("a", max_tokens=3).tokens == llama.expected("a", 3)


def test_the_command(llama, cli):
    expected = llama.expected(PROMPT, 20)
    result = cli("generate", llama.path, "--prompt", PROMPT, "--max-tokens", 20, "--temperature", 0)
    assert result.stdout.splitlines() == (llama.tokenizer.decode(expected) + "\n").splitlines()
    assert "decode: 19 tokens at" in result.stderr
    piped = cli("generate", llama.path, "-n", 20, "--json", input=PROMPT)
    assert json.loads(piped.stdout)["tokens"] == expected
    from_windows = cli("generate", llama.path, "-n", 9, "--json", input="\ufeffOne\r\ntwo\r\n")
    assert json.loads(from_windows.stdout)["tokens"] == llama.expected("One\ntwo\n", 9)

    messages = [{"role": "system", "content": "S"}, {"role": "user", "content": "U"}]
    prompt = llama.tokenizer.apply_chat_template(messages, add_generation_prompt=True).input_ids
    chat = cli("generate", llama.path, "--chat", "--system", "S", "-p", "U", "-n", 9, "--json")
    assert json.loads(chat.stdout)["tokens"] == llama.expected(prompt, 9)


def test_the_commands_refusals(llama, cli, tmp_path):
    assert (
        "byte 0xff at offset 1"
        in cli("generate", llama.path, "-p", os.fsdecode(b"a\xff"), status=1).stderr
    )
    assert "shorten it" in cli("generate", llama.path, "-p", "~" * 500, status=1).stderr
    cli("generate", llama.path, "-p", "a", "--temperature", -1, status=2)
    assert (
        "found one for text generation" in cli("transcribe", llama.path, "a.wav", status=1).stderr
    )
    rushlight.compile(torch.nn.ReLU(), (torch.zeros(1),)).save(tmp_path / "plain.rush")
    assert (
        "rushlight-export" in cli("generate", tmp_path / "plain.rush", "-p", "a", status=1).stderr
    )

    damaged = llama.path.read_bytes().replace(b'"byte_fallback"', b'"byte_fellback"')
    (tmp_path / "damaged.rush").write_bytes(damaged)
    assert (
        "of tokenizer.json at"
        in cli("generate", tmp_path / "damaged.rush", "-p", "a", status=1).stderr
    )
