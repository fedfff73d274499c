"""Whisper, with real weights, on recordings that lead it to loop or to make words up."""

import numpy as np
import pytest

import rushlight
from bench.speaker import RATE, spoken
from harness import speech
from harness.speech import NOISES, noise, words_of

pytestmark = pytest.mark.full

WHISPER = "openai/whisper-tiny"
THANKS = "Thank you very much for your help, and have a wonderful day."
GRACIAS = "Muchas gracias por su ayuda, y que tenga un buen día."


@pytest.fixture(scope="module")
def hear():
    ours = rushlight.Transcriber(rushlight.pretrained.export(WHISPER))
    return lambda *parts, **options: ours.transcribe(np.concatenate(parts), RATE, **options)


@pytest.mark.parametrize("timestamps", [False, True])
@pytest.mark.parametrize(("word", "count"), [("no", 8), ("yes", 12), ("go", 20), ("okay", 10)])
def test_a_repeated_word_does_not_loop(hear, word, count, timestamps):
    audio = spoken(f"{word} " * count)
    found = hear(audio, timestamps=timestamps)
    assert 1 <= len(found.text.split()) <= 3 * count
    if word == "no":
        assert hear(audio, timestamps=timestamps) == found


def test_speech_after_a_loop_is_heard(hear):
    assert "wonderful day" in hear(spoken("no " * 16), np.zeros(RATE), spoken(THANKS)).text


@pytest.mark.parametrize("kind", NOISES)
def test_noise_gives_no_words_and_no_language(hear, kind):
    for seconds, level in ((0.2, 0.01), (1, 0.2), (5, 3e-5), (10, 2e-3), (70, 0.02)):
        found = hear(noise(kind, seconds, level))
        assert (found.text, found.language) == ("", None), (seconds, level)


def test_noise_that_changes_gives_no_words(hear):
    clicks = noise("hiss", 8, 1e-3)
    clicks[::11_000] = 0.5
    assert hear(clicks).text == ""
    assert hear(np.zeros(RATE), noise("pink", 1, 0.05), np.zeros(RATE)).text == ""
    assert hear(noise("hum", 5, 0.01), noise("hiss", 5, 0.05), noise("pink", 5, 1e-3)).text == ""
    assert hear(noise("pink", 10, 0.05) * np.hanning(10 * RATE)).text == ""


@pytest.mark.parametrize(("gain", "level"), [(0.02, 0), (0.003, 3e-5), (1, 0.02)])
def test_faint_speech_is_heard(hear, gain, level):
    voice = spoken(THANKS) * gain
    assert "very much" in hear(voice + noise("hiss", 10, level)[: len(voice)]).text


@pytest.mark.parametrize(("kind", "seconds"), [("hiss", 12), ("hum", 29), ("pink", 45)])
def test_noise_around_speech_adds_no_words(hear, kind, seconds):
    around, voice = noise(kind, seconds, 3e-3), spoken(THANKS)
    found = hear(around, voice, around, voice, around)
    assert words_of(found.text) == 2 * words_of(THANKS)
    assert found.segments[0].start == pytest.approx(seconds, abs=1)


@pytest.mark.parametrize("seconds", [3, 20, 29.5, 40])
def test_the_language_is_that_of_the_speech(hear, seconds):
    assert hear(noise("hiss", seconds, 2e-3), spoken(GRACIAS, voice="es")).language == "es"


def test_speech_out_of_phase_late_in_a_noisy_recording(hear):
    voice = np.concatenate([np.zeros(40 * RATE), spoken(THANKS)])
    hiss = np.random.default_rng(0).normal(0, 3e-3, (len(voice), 2))
    assert words_of(hear(voice[:, None] * (1, -1) + hiss).text) == words_of(THANKS)


def test_saved_language_and_task(tmp_path):
    speech.save_with_settings(WHISPER, tmp_path, language="Spanish", task="translate")
    audio, theirs = spoken(GRACIAS, voice="es"), speech.Whisper(tmp_path)
    found = rushlight.Transcriber(rushlight.pretrained.export(tmp_path)).transcribe(audio, RATE)
    assert (found.language, found.text) == ("es", theirs.text_of(theirs.tokens(audio, task=None)))
    assert "thank" in found.text.lower()
