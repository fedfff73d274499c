"""Holds CTC speech models to transformers."""

import pytest
import torch
import transformers

import rushlight
from bench.speaker import RATE, speech_of
from harness import checkpoints, ctc, speech

FULL = pytest.mark.full


def noisy_speech(seconds):
    return speech_of(seconds) + speech.noise("hiss", seconds, 1e-3)


def exported(folder, **options):
    return rushlight.Transcriber(rushlight.pretrained.export(folder, **options))


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("wav2vec2", {}),
        pytest.param(
            "hubert",
            {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "normalizes": False},
            marks=FULL,
        ),
        pytest.param("wavlm", {}, marks=FULL),
        pytest.param("data2vec-audio", {}, marks=FULL),
        pytest.param("unispeech-sat", {}, marks=FULL),
        pytest.param("wav2vec2-conformer", {}, marks=FULL),
    ],
)
def test_text_and_word_times_are_transformers(tmp_path, kind, changes):
    ours = exported(ctc.checkpoint(tmp_path, kind, **changes))
    theirs = speech.Ctc(tmp_path)
    for audio in map(noisy_speech, (0.15, 1, 1.02, 4.321, 30)):
        found = ours.transcribe(audio, RATE)
        theirs.check(found, audio)
    assert len(found.words) > 20


@FULL
def test_an_adapter_makes_frames_longer(tmp_path):
    ours = exported(ctc.checkpoint(tmp_path, add_adapter=True, num_adapter_layers=1))
    audio = noisy_speech(5)
    speech.Ctc(tmp_path).check(ours.transcribe(audio, RATE), audio, frame=0.04)


def test_the_tokenizers_case_and_spacing(tmp_path):
    spelling = {"do_lower_case": True, "clean_up_tokenization_spaces": True}
    ours, audio = exported(ctc.checkpoint(tmp_path, spelling=spelling)), noisy_speech(30)
    theirs = speech.Ctc(tmp_path)
    assert ours.transcribe(audio, RATE).text == theirs.decoded(audio)
    assert theirs.decoded(audio) != theirs.decoded(audio, clean_up_tokenization_spaces=False)


@FULL
def test_parakeet_with_a_ctc_head(tmp_path):
    encoder = transformers.AutoConfig.from_pretrained(checkpoints.parakeet(tmp_path)).encoder_config
    config = transformers.ParakeetCTCConfig(vocab_size=127, pad_token_id=0, encoder_config=encoder)
    torch.manual_seed(0)
    transformers.ParakeetForCTC(config).save_pretrained(tmp_path)
    audio = noisy_speech(5.05)
    expected = speech.Ctc(tmp_path).decoded(audio).strip()
    assert exported(tmp_path).transcribe(audio, RATE).text == expected != ""


def test_what_is_not_supported_is_named(tmp_path):
    transformers.Wav2Vec2BertConfig(architectures=["Wav2Vec2BertForCTC"]).save_pretrained(tmp_path)
    transformers.SeamlessM4TFeatureExtractor().save_pretrained(tmp_path)
    with pytest.raises(rushlight.Error, match="with SeamlessM4TFeatureExtractor is not supported"):
        exported(tmp_path)
    with pytest.raises(rushlight.Error, match="sew with a squeeze_factor"):
        exported(ctc.checkpoint(tmp_path, "sew"))
    settings = ctc.checkpoint(tmp_path) / "preprocessor_config.json"
    checkpoints.edit_json(settings, processor_class="Wav2Vec2ProcessorWithLM")
    with pytest.raises(rushlight.Error, match="n-gram language model"):
        exported(tmp_path)


@FULL
@pytest.mark.parametrize("quantize", ["int8-dynamic", "int4"])
def test_quantizing_needs_no_recordings(tmp_path, quantize):
    program = rushlight.pretrained.export(ctc.checkpoint(tmp_path), quantize=quantize)
    assert rushlight.Transcriber(program).transcribe(noisy_speech(2), RATE).text


@FULL
def test_wav2vec2_gives_transformers_text():
    name = "facebook/wav2vec2-base-960h"
    ours, theirs = exported(name), speech.Ctc(name)
    for audio in map(speech_of, (0.9, 12)):
        theirs.check(ours.transcribe(audio, RATE), audio)
