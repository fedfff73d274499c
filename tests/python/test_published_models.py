"""The tasks on models from the hub, with real weights."""

import difflib

import numpy as np
import pytest
import soundfile
import torch
import transformers

import rushlight
from bench.pretrained import SENTENCES
from bench.process import memory_bytes
from bench.speaker import RATE, speech_of, spoken
from harness import speech

pytestmark = pytest.mark.full

PARAKEET, WHISPER = "nvidia/parakeet-tdt-0.6b-v3", "openai/whisper-tiny"
PANGRAM = "The quick brown fox jumps over the lazy dog."


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_greedy_tokens_for_64_steps(name):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    ours = rushlight.Generator(rushlight.pretrained.export(name))

    def expected(inputs):
        output = model.generate(**inputs, max_new_tokens=64, do_sample=False)
        return output[0, inputs["input_ids"].shape[1] :].tolist()

    lengths = []
    for prompt in ("Once upon a time", "def fibonacci(n):", " ".join(SENTENCES[:30])):
        tokens = expected(tokenizer(prompt, return_tensors="pt"))
        assert ours.generate(prompt, max_tokens=64).tokens == tokens
        lengths.append(len(tokens))
    assert max(lengths) == 64
    if tokenizer.chat_template:
        messages = [{"role": "user", "content": "Why is the sky blue?"}]
        inputs = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        assert ours.chat(messages, max_tokens=64).tokens == expected(inputs)


@pytest.mark.parametrize(
    ("backend", "lengths"),
    [("cpu", (0.6, 3.21, 10, 31)), ("vulkan", (0.9, 2.5)), ("webgpu", (1.7,))],
)
def test_parakeet_gives_transformers_tokens_and_durations(backend, lengths):
    ours = rushlight.Transcriber(rushlight.pretrained.export(PARAKEET, backend=backend))
    theirs = speech.Parakeet(PARAKEET)
    for audio in map(speech_of, lengths):
        theirs.check(ours.transcribe(audio, RATE), theirs.steps(audio))


@pytest.mark.parametrize("backend", ["vulkan", "webgpu"])
def test_parakeet_in_4_bits_on_a_gpu(backend):
    program = rushlight.pretrained.export(PARAKEET, quantize="int4", backend=backend)
    assert speech.words_of(
        rushlight.Transcriber(program).transcribe(spoken(PANGRAM), RATE).text
    ) == speech.words_of(PANGRAM)


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
def test_whisper_gives_transformers_transcript(backend):
    ours = rushlight.Transcriber(rushlight.pretrained.export(WHISPER, backend=backend))
    theirs = speech.Whisper(WHISPER)
    clips = [
        spoken(PANGRAM),
        speech_of(25),
        spoken("Guten Morgen, wie geht es dir heute?", voice="de"),
    ]
    for audio in clips if backend == "cpu" else clips[:1]:
        for timestamps in (False, True):
            tokens = theirs.tokens(audio, return_timestamps=timestamps)
            found = ours.transcribe(audio, RATE, timestamps=timestamps)
            assert found.text == theirs.text_of(tokens) != ""


@pytest.fixture(scope="module")
def small_parakeet(tmp_path_factory):
    path = tmp_path_factory.mktemp("parakeet") / "model.rush"
    rushlight.pretrained.export(PARAKEET, quantize="int4").save(path)
    return path


def test_audio_as_people_have_it(small_parakeet, tmp_path):
    ours = rushlight.Transcriber(small_parakeet)
    for name, rate, channels, subtype in [
        ("a.wav", 8000, 1, "ULAW"),
        ("b.wav", 11025, 2, "PCM_U8"),
        ("c.flac", 96000, 6, "PCM_24"),
        ("d.ogg", 44100, 2, "VORBIS"),
        ("e.ogg", 48000, 1, "OPUS"),
        ("f.mp3", 44100, 2, None),
    ]:
        soundfile.write(
            tmp_path / name, np.tile(spoken(PANGRAM, rate)[:, None], channels), rate, subtype
        )
        # This voice is hard to make out in the poorer formats. A wrong rate gives no words.
        heard = ours.transcribe(tmp_path / name).text
        assert difflib.SequenceMatcher(None, heard, PANGRAM).ratio() > 0.7, (name, heard)


def lost_or_doubled(expected, found):
    """Runs of words that only one side has. A misheard word does not count."""
    edits = difflib.SequenceMatcher(None, expected, found, autojunk=False).get_opcodes()
    return [
        (expected[a:b], found[c:d]) for kind, a, b, c, d in edits if kind in ("insert", "delete")
    ]


def test_parakeet_loses_no_words_at_its_joins(small_parakeet):
    script = " ".join(SENTENCES)
    found = rushlight.Transcriber(small_parakeet).transcribe(spoken(script), RATE)
    assert found.duration > 200
    assert lost_or_doubled(speech.words_of(script), speech.words_of(found.text)) == []


@pytest.fixture(scope="module")
def whisper():
    return rushlight.Transcriber(rushlight.pretrained.export(WHISPER))


@pytest.mark.parametrize("first", range(0, 50, 11))
def test_whisper_loses_no_words_at_its_joins(whisper, first):
    """It adds or drops single words anywhere in this voice, so only longer runs count."""
    sentences = SENTENCES[first : first + 20]
    found = speech.words_of(whisper.transcribe(spoken(" ".join(sentences)), RATE).text)
    runs = lost_or_doubled(speech.words_of(" ".join(sentences)), found)
    assert [run for run in runs if len(run[0] + run[1]) > 1] == []


def test_whisper_goes_on_when_it_stops_short_of_the_end(whisper):
    for first in range(0, 50, 7):
        sentences = SENTENCES[first : first + 12]
        while len(audio := spoken(" ".join(sentences))) > 30 * RATE:
            sentences.pop()
        assert (
            whisper.transcribe(audio, RATE, timestamps=True).segments[-1].end
            > len(audio) / RATE - 2
        )


def test_whisper_hears_each_sentence_of_an_hour_once(tmp_path):
    ours = rushlight.Transcriber(rushlight.pretrained.export(WHISPER, quantize="int8-dynamic"))
    period = 45 * RATE
    soundfile.write(
        tmp_path / "a.flac", np.tile(np.pad(spoken(PANGRAM), (0, period))[:period], 80), RATE
    )
    resident = []
    found = ours.transcribe(
        tmp_path / "a.flac", progress=lambda *_: resident.append(memory_bytes("VmRSS"))
    )
    assert found.duration == pytest.approx(3600, abs=0.01)
    assert len(found.segments) == found.text.count("quick") == found.text.count("jump") == 80
    assert max(len(segment.text) for segment in found.segments) < 1.2 * len(PANGRAM)
    assert max(resident) - resident[5] < 8 << 20  # The samples alone would take 220 MiB.


@pytest.mark.parametrize("name", ["microsoft/resnet-50", "timm/resnet18.a1_in1k"])
def test_image_classifiers(name):
    pixels = torch.randn(1, 3, 224, 224)
    expected = transformers.AutoModelForImageClassification.from_pretrained(name)(pixels).logits
    found = rushlight.pretrained.export(name).load()(pixels).logits
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


def test_text_encoder():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    inputs = transformers.AutoTokenizer.from_pretrained(name)(
        SENTENCES[:5], padding=True, return_tensors="pt"
    )
    expected = transformers.AutoModel.from_pretrained(name)(**inputs)
    found = rushlight.pretrained.export(name).load()(**inputs)
    torch.testing.assert_close(dict(found), dict(expected), rtol=1e-4, atol=1e-4)
