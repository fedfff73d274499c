"""Each kind of state and of layer that a stock language model has, held to transformers."""

import functools
import json
import random

import pytest
import safetensors.torch
import torch
import transformers

import rushlight
from architectures import configs
from architectures.verdicts import Outcome, greedy, judge, ours, prompt_of, saved_model
from harness import assert_all_steps_tuned
from rushlight.pretrained import _cache, _weights

#: State that grows and rolls, with experts and an added mask; and state that grows and is replaced.
WINDOWED, RECURRENT = "gpt_oss", "qwen3_5_text"
#: What docs/language-models.md says is refused.
REFUSED = {
    *("aria_text", "blt", "cpmant", "dbrx", "deepseek_v4", "doge", "emu3", "git", "longcat_flash"),
    *("moshi", "prophetnet", "qwen4_exp", "qwen4_exp_text", "reformer", "xlm", "xlnet"),
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The stock model, its folder, and a program for a GPU and for the CPU."""

    @functools.cache
    def export(kind):
        folder = tmp_path_factory.mktemp(kind)
        model = saved_model(folder, kind)
        return model, rushlight.pretrained.export(folder, backend="vulkan,cpu", offload_all=True)

    return export


def on_the_cpu(program):
    return rushlight.Generator(program, device="cpu")


@pytest.mark.parametrize("kind", random.Random(0).sample(configs.KINDS, 4))
def test_a_slice_of_the_architectures(kind):
    outcome, detail = judge(kind)
    assert outcome is (Outcome.REFUSED if kind in REFUSED else Outcome.MATCHES), detail


@pytest.mark.parametrize("kind", [WINDOWED, RECURRENT])
def test_matches_on_the_cpu_and_on_vulkan(exported, kind):
    model, program = exported(kind)
    for length in (1, 3, 40, 300):
        assert ours(on_the_cpu(program), prompt_of(length), 30) == greedy(
            model, prompt_of(length), 30
        )
    steps = [step for method in program.inspect()["methods"] for step in method["steps"]]
    products = [step for step in steps if "linear" in step["kernel"]]
    assert {step["backend"] for step in products} == {"vulkan"}
    gpu = rushlight.Generator(program)
    first = prompt_of(70)
    assert ours(gpu, first) == greedy(model, first)
    assert ours(gpu, [*first, 5, 6]) == greedy(model, [*first, 5, 6])


@pytest.mark.parametrize("kind", [WINDOWED, RECURRENT])
def test_a_prompt_keeps_the_start_that_it_shares(exported, kind):
    model, program = exported(kind)
    generator = on_the_cpu(program)
    first = prompt_of(40)
    reply = ours(generator, first, 30)
    second = [*first, *reply[:3], 7, 8]  # It departs from the reply, long before that ended.
    third = [*second, *greedy(model, second), 9]
    for prompt, read in ((second, 5), (third, 2), (third[:30], 30), (third[:30], 30)):
        found = generator.generate(prompt, max_tokens=8, ignore_stop_tokens=True)
        assert (found.tokens, found.prompt_tokens) == (greedy(model, prompt), read)


@pytest.mark.parametrize("kind", [WINDOWED, RECURRENT])
def test_refuses_to_rewind_by_position(exported, kind):
    model = exported(kind)[1].load(device="cpu")
    token = torch.tensor([[5]])
    for position in (0, 1, 2, 0, 1):
        model.method("step")(tokens=token, position=torch.tensor(position))
    with pytest.raises(rushlight.Error, match="cannot be rewound"):
        model.method("step")(tokens=token, position=torch.tensor(1))


def test_a_window_is_all_that_its_layer_keeps(exported):
    model = exported(WINDOWED)[1].load(device="cpu")
    for position in range(0, 500, 10):
        model.method("step")(tokens=torch.arange(10)[None], position=torch.tensor(position))
    row = 2 * 2 * 16 * 4
    assert len(model.save_state("cache")) > 500 * row
    assert len(model.save_state("carried")) < 3 * configs.WINDOW * row


def test_a_recurrent_layer_reads_a_prompt_in_chunks(exported):
    model = exported(RECURRENT)[1].load(device="cpu")
    assert json.loads(model.attachments["task.json"])["carried"]
    [prefill] = [method for method in model.inspect()["methods"] if method["name"] == "prefill"]
    kernels = [step["kernel"] for step in prefill["steps"]]
    assert len(kernels) < 150 and "triangular_solve" in kernels
    model.method("prefill")(tokens=torch.arange(63)[None], position=torch.tensor(0))


def test_the_arena_holds_one_recurrent_layer_at_a_time(tmp_path):
    def arenas(layers):
        saved_model(tmp_path / str(layers), "mamba2", num_hidden_layers=layers, state_size=512)
        methods = rushlight.pretrained.export(tmp_path / str(layers)).inspect()["methods"]
        return [method["arena_bytes"] for method in methods]

    assert arenas(4) == pytest.approx(arenas(2), rel=0.05)


def test_experts_are_quantized_and_run_as_two_products(tmp_path):
    model = saved_model(tmp_path, "mixtral", torch.bfloat16, hidden_size=128, intermediate_size=200)
    with torch.no_grad():
        expected = model(torch.tensor([prompt_of(40)])).logits[0]
    program = rushlight.pretrained.export(tmp_path, quantize="int8-dynamic", report=True)
    report = program.inspect()
    assert_all_steps_tuned(report)
    kernels = [step["kernel"].split("+")[0] for step in report["methods"][0]["steps"]]
    assert (kernels.count("grouped_integer_linear"), kernels.count("linear")) == (4, 2)
    assert {each.scheme for each in program.report.layers if "gate" in each.module} == {"fp32"}
    score = program.load().method("_score")
    found = score(tokens=torch.tensor([prompt_of(40)]), position=torch.tensor(0))
    # Any noise sends a token that is near a tie to another expert.
    assert ((found - expected).norm(dim=1) / expected.norm(dim=1)).quantile(0.9) < 0.2


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        ("gpt2", torch.bfloat16),  # Its weights are transposed, and its head is its embedding.
        pytest.param("qwen3_moe", torch.bfloat16, marks=pytest.mark.full),  # They are joined.
        pytest.param("rwkv", torch.float16, marks=pytest.mark.full),  # It rescales them in place.
    ],
)
def test_a_half_width_checkpoint_gives_its_float32_tokens(kind, dtype, tmp_path):
    sizes = {"hidden_size": 256} | ({"rescale_every": 1} if kind == "rwkv" else {})
    model = saved_model(tmp_path, kind, dtype, **sizes)
    model.to(dtype).save_pretrained(tmp_path, max_shard_size="300kB")
    (tmp_path / "model.safetensors").unlink(missing_ok=True)
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    program = rushlight.pretrained.export(tmp_path)
    assert ours(rushlight.Generator(program), prompt_of(40)) == greedy(model, prompt_of(40))
    assert program.inspect()["weight_bytes"] < 1.05 * 4 * model.num_parameters()


def test_weights_are_found_where_they_lie(tmp_path):
    model = saved_model(tmp_path, "llama", torch.bfloat16)
    weights = _weights.state_dict_of(str(tmp_path))
    weights["model.norm.weight"][:3] *= 2
    places = _weights.locate(weights, str(tmp_path))
    for name, (path, offset, dtype, shape) in places.items():
        expected = model.state_dict()[name].clone()
        if is_changed := name == "model.norm.weight":
            expected[:3] *= 2
        assert (path.endswith(".safetensors"), dtype) == (
            (False, "float32") if is_changed else (True, "bfloat16")
        )
        with open(path, "rb") as file:
            found = torch.frombuffer(
                bytearray(file.read()),
                dtype=getattr(torch, dtype),
                count=expected.numel(),
                offset=offset,
            )
        assert torch.equal(found.view(shape).float(), expected)


@pytest.mark.parametrize("has_bias", [False, True])
def test_a_large_weight_is_widened_in_blocks(tmp_path, monkeypatch, has_bias):
    stored = {"weight": torch.randn(50, 16).bfloat16(), "bias": torch.randn(50).bfloat16()}
    safetensors.torch.save_file(stored, tmp_path / "model.safetensors")
    lazy = _weights.state_dict_of(str(tmp_path))
    sizes, read = [], _weights._Weight.stored
    monkeypatch.setattr(_weights, "_MOST_WIDENED", 120)
    monkeypatch.setattr(_weights._Weight, "stored", lambda x: sizes.append(x.numel()) or read(x))
    names = ["weight", "bias"] if has_bias else ["weight"]
    for x in (torch.randn(16), torch.randn(3, 16), torch.randn(2, 5, 16)[:, 1:3]):
        torch.testing.assert_close(
            torch.nn.functional.linear(x, *(lazy[name] for name in names)),
            torch.nn.functional.linear(x, *(stored[name].float() for name in names)),
        )
    assert 0 < max(sizes) <= 120


def test_a_damaged_checkpoint_is_named(tmp_path):
    saved_model(tmp_path, "llama")
    path = tmp_path / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(rushlight.Error, match="cannot load its weights"):
        rushlight.pretrained.export(tmp_path)


@pytest.mark.full
def test_experts_that_all_run_are_quantized_too(tmp_path):
    saved_model(tmp_path, "llama4_text", hidden_size=128, intermediate_size=256)
    floats = rushlight.pretrained.export(tmp_path)
    rounded = rushlight.pretrained.export(tmp_path, quantize="int8-dynamic", min_snr=0)
    assert rounded.inspect()["weight_bytes"] < 0.4 * floats.inspect()["weight_bytes"]
    call = {"tokens": torch.tensor([prompt_of(20)]), "position": torch.tensor(0)}
    expected = floats.load().method("step")(**call)
    assert (rounded.load().method("step")(**call) - expected).norm() < 0.2 * expected.norm()


@pytest.mark.full
def test_a_context_may_end_just_past_the_window(tmp_path):
    model = saved_model(tmp_path, "mistral")
    program = rushlight.pretrained.export(tmp_path, context=configs.WINDOW + 8)
    assert ours(rushlight.Generator(program), prompt_of(23)) == greedy(model, prompt_of(23))


@pytest.mark.full
def test_a_list_of_samples_calibrates_a_model_with_two_methods(tmp_path):
    saved_model(tmp_path, "mamba2", initializer_range=0.02)
    samples = [(torch.tensor([prompt_of(20)]), torch.tensor(0))]
    program = rushlight.pretrained.export(tmp_path, quantize="int8-dynamic", calibration=samples)
    assert {method["name"] for method in program.inspect()["methods"]} == {
        "prefill",
        "step",
        "_score",
    }


@pytest.mark.full
def test_the_self_check_finds_a_window_that_rolls_wrongly(tmp_path, monkeypatch):
    saved_model(tmp_path, "mistral")
    monkeypatch.setattr(_cache._Rows, "move_back", lambda *_: None)
    with pytest.raises(
        rushlight.Error, match="past its attention window; choose a context of at most 24"
    ):
        rushlight.pretrained.export(tmp_path, context=100)


@pytest.mark.full
def test_the_self_check_finds_a_state_that_outlives_its_text(tmp_path, monkeypatch):
    saved_model(tmp_path, "mamba2")
    monkeypatch.setattr(_cache, "_cleared_at_start", lambda state, _: state.clone())
    with pytest.raises(
        rushlight.Error, match="Mamba2ForCausalLM is not supported: its trace gives"
    ):
        rushlight.pretrained.export(tmp_path)


@pytest.mark.full
@pytest.mark.parametrize(
    ("kind", "note"), [("mamba", "a token at a time"), ("roformer", ""), ("openai-gpt", "")]
)
def test_a_model_that_cannot_go_on_in_chunks(kind, note):
    outcome, detail = judge(kind)
    assert outcome is Outcome.MATCHES and note in detail, detail


@pytest.mark.full
def test_static_int8_calibrates_both_methods(tmp_path):
    saved_model(tmp_path, "mamba2", initializer_range=0.02)
    samples = [(torch.tensor([prompt_of(20)]), torch.tensor(0))]
    program = rushlight.pretrained.export(tmp_path, quantize="int8", calibration=samples)
    static = {layer.method for layer in program.report.layers if layer.scheme == "int8"}
    assert static == {"prefill", "step"}
