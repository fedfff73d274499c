"""`rushlight-export`: its command line, its refusals, and the models that are one call."""

import json
import subprocess
import warnings

import pytest
import torch
import transformers

import rushlight
from architectures.verdicts import saved_model
from harness import checkpoints
from rushlight.pretrained import _samples

SMALL = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}


def run_export(*arguments):
    return subprocess.run(
        ["rushlight-export", *map(str, arguments)], capture_output=True, text=True
    )


def test_the_command_quantizes(tmp_path):
    folder = checkpoints.language_model(tmp_path, "llama")
    result = run_export(
        folder,
        "-o",
        tmp_path / "m.rush",
        "--quantize",
        "int4",
        "--context",
        64,
        "--overrides",
        "lm_head=none",
    )
    assert result.returncode == 0, result.stderr
    assert "torch" not in result.stderr
    steps = rushlight.load(tmp_path / "m.rush").inspect()["methods"][0]["steps"]
    assert steps[-1]["kernel"] == "linear"
    assert any(step["kernel"].startswith("dynamic_linear") for step in steps)
    assert rushlight.Generator(tmp_path / "m.rush").context == 64


def test_a_language_model_is_judged_by_its_divergence_on_text(tmp_path):
    folder = checkpoints.language_model(tmp_path, "llama")
    options = {"quantize": "int4", "context": 64, "report": True}
    report = rushlight.pretrained.export(folder, **options).report
    [output] = report.outputs
    assert report.samples > 1
    assert 0 < output.kl < 1
    assert {layer.scheme for layer in report.layers if "8 bits" not in layer.note} == {"int4"}
    with pytest.warns(UserWarning, match="more precise"):
        tighter = rushlight.pretrained.export(folder, max_kl=output.kl / 2, **options).report
    assert tighter.outputs[0].kl <= output.kl / 2


def test_the_command_looks_at_its_output_first(tmp_path):
    assert run_export("any", "-o", "model.onnx").returncode == 2
    result = run_export("any", "-o", tmp_path / "absent/m.rush")
    assert (result.returncode, "no such folder" in result.stderr) == (1, True)


def test_names_an_unsupported_architecture(tmp_path):
    with pytest.raises(rushlight.Error, match=r"a folder with a config\.json"):
        rushlight.pretrained.export(tmp_path)
    transformers.DetrConfig(architectures=["DetrForObjectDetection"]).save_pretrained(tmp_path)
    with pytest.raises(rushlight.Error, match="architecture DetrForObjectDetection is not"):
        rushlight.pretrained.export(tmp_path)


def test_names_a_model_that_cannot_be_traced_and_prints_nothing_else(tmp_path):
    saved_model(tmp_path, "dbrx")
    result = run_export(tmp_path, "-o", tmp_path / "m.rush")
    [line] = result.stderr.splitlines()
    assert "architecture DbrxForCausalLM is not supported: torch.export failed" in line


def test_refuses_what_would_be_wrong(tmp_path):
    folder = checkpoints.language_model(tmp_path, "mistral")
    with pytest.raises(rushlight.Error, match="at most this model's 400, found 401"):
        rushlight.pretrained.export(folder, context=401)
    checkpoints.edit_json(folder / "config.json", num_hidden_layers=3)
    with pytest.raises(rushlight.Error, match="lacks 9 of its weights"):
        rushlight.pretrained.export(folder)
    checkpoints.edit_json(folder / "tokenizer.json", normalizer={"type": "ByteLevel"})
    with pytest.raises(rushlight.Error, match="normalizer ByteLevel is not supported"):
        rushlight.pretrained.export(folder)


def assert_floor_is_measured(folder):
    """With no calibration data, on inputs that draw no warning of being missing or blank."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "what quantizing costs")
        report = rushlight.pretrained.export(folder, quantize="int8-dynamic", report=True).report
    assert report.samples == 1
    assert 15 < report.outputs[0].snr < 80


def test_the_inputs_for_the_floor_are_like_photos_and_texts():
    assert len(set(_samples.passages(4))) == 4
    pictures = _samples.pictures(2, 3, 256)
    assert torch.equal(pictures, _samples.pictures(2, 3, 256))
    values = pictures.float()
    # In noise, neighbours differ as much as any two pixels do.
    assert values.diff().std() < 0.5 * values.std() and values.std() > 20


def test_image_classifier(tmp_path):
    config = transformers.ViTConfig(image_size=32, id2label={0: "cat", 1: "dog"}, **SMALL)
    model = transformers.ViTForImageClassification(config).eval()
    model.save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size=32).save_pretrained(tmp_path)
    ours = rushlight.pretrained.export(tmp_path).load()
    assert json.loads(ours.attachments["task.json"])["labels"] == ["cat", "dog"]
    for batch in (1, 3):
        pixels = torch.randn(batch, 3, 32, 32)
        torch.testing.assert_close(ours(pixels).logits, model(pixels).logits)
    assert_floor_is_measured(tmp_path)


@pytest.mark.parametrize("kind", ["BertForMaskedLM", "BertForSequenceClassification"])
def test_text_encoder(kind, tmp_path):
    model = getattr(transformers, kind)(transformers.BertConfig(vocab_size=400, **SMALL)).eval()
    model.save_pretrained(tmp_path)
    tokenizer = checkpoints.text_tokenizer(None)
    tokenizer.pad_token = tokenizer.eos_token
    tokenizer.save_pretrained(tmp_path)
    ours = rushlight.pretrained.export(tmp_path).load()
    theirs = model.bert if kind == "BertForMaskedLM" else model
    for texts in (["a"], checkpoints.SENTENCES[:3]):
        inputs = tokenizer(texts, padding=True, return_tensors="pt")
        torch.testing.assert_close(dict(ours(**inputs)), dict(theirs(**inputs)))
    if kind == "BertForMaskedLM":
        assert_floor_is_measured(tmp_path)


def test_attachments_come_back_from_either_plan():
    stored = {"labels": b"a\0b\xff", "empty": b""}
    program = rushlight.compile(
        torch.nn.ReLU(), (torch.zeros(4),), backend="vulkan,cpu", fallback=False, attachments=stored
    )
    assert (
        program.load(device="none").attachments == program.load(device="cpu").attachments == stored
    )
