"""Words that come out while sound is still arriving."""

import difflib
import io
import json
import select
import subprocess

import numpy as np
import pytest
import soundfile

import rushlight
from bench.speaker import RATE, speech_of
from harness import ctc, speech


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = ctc.checkpoint(tmp_path_factory.mktemp("ctc"))
    rushlight.pretrained.export(folder).save(folder / "model.rush")
    return folder / "model.rush"


@pytest.fixture
def ours(model):
    return rushlight.Transcriber(model)


@pytest.fixture(scope="module")
def audio():
    return (speech_of(10) * 2**14).astype(np.int16)


def wav_of(samples, subtype="PCM_16"):
    file = io.BytesIO()
    soundfile.write(file, samples, RATE, subtype, format="WAVEX")
    return file.getvalue()


def test_words_come_within_three_seconds(ours, audio):
    found, told = speech.fed_live(ours, audio)
    assert "".join(word.text for word, _ in told) == found.text.replace(" ", "")
    assert len(told) > 20 and max(fed - word.start for word, fed in told) <= 3
    assert found.duration == 10
    assert speech.fed_live(ours, np.stack([audio, -audio], 1)) == (found, told)
    nothing, again = speech.fed_live(ours, audio, keep_transcript=False)
    assert (nothing.text, nothing.duration, again) == ("", 10, told)


def test_noise_gives_no_words(ours):
    assert speech.fed_live(ours, speech.noise("hiss", 10, 0.01))[1] == []


def test_a_long_file_tells_its_words_window_by_window(ours, audio):
    told = []
    found = ours.transcribe(np.tile(audio, 7), RATE, on_words=told.append)
    assert len(told) == 3
    assert [word for words in told for word in words] == found.words


def test_a_file_in_memory(ours, audio):
    assert ours.transcribe_bytes(wav_of(audio)) == ours.transcribe(audio, RATE)
    with pytest.raises(rushlight.Error, match="found an empty file"):
        ours.transcribe_bytes(b"")


def test_what_abandons_it(ours, audio):
    def cancel(_words):
        raise KeyError

    def assert_abandoned():
        with pytest.raises(rushlight.Error, match="call start_live first"):
            ours.finish_live()

    assert_abandoned()
    ours.start_live(RATE, on_words=cancel)
    with pytest.raises(KeyError):
        ours.feed(audio)
    assert_abandoned()
    ours.start_live(RATE)
    ours.transcribe(audio[:RATE], RATE)
    assert_abandoned()
    for samples, problem in (([0.0, 0.0, 0.0], "whole frames of 2"), ([0.0, np.nan], "found nan")):
        ours.start_live(RATE, 2)
        with pytest.raises(rushlight.Error, match=problem):
            ours.feed(samples)
        assert_abandoned()


@pytest.mark.parametrize("is_raw", [False, True])
def test_a_pipe_gives_words_while_it_is_open(model, audio, is_raw):
    samples = audio[: 5 * RATE // 2].tobytes()
    header = wav_of(audio[:0])[:-4] + b"\xff\xff\xff\xff"
    command = ["rushlight", "transcribe", model, "-", "--live", "--json"]
    command += ["--sample-rate", str(RATE)] * is_raw
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(samples if is_raw else header + samples)
        process.stdin.flush()
        is_ready = select.select([process.stdout], [], [], 30)[0]
        process.stdin.close()
        words = [json.loads(line) for line in process.stdout]
    assert is_ready and process.returncode == 0
    assert words[0]["start"] < 0.5 and words[-1]["end"] > 2


def test_the_commands_formats(model, ours, audio, cli, tmp_path):
    path, audio = tmp_path / "a.wav", audio[: 2 * RATE] // 256 * 256
    ours.start_live(RATE)
    ours.feed(audio)
    expected = ours.finish_live()

    def run(*options, **keywords):
        return cli("transcribe", model, path, "--live", *options, **keywords)

    path.write_bytes((np.repeat(audio, 2) / 2**15).astype("<f4").tobytes())
    assert "expected WAV, or raw samples" in run(status=1).stderr
    raw = run("--sample-rate", str(RATE), "--channels", "2", "--encoding", "f32le")
    assert raw.stdout.split() == expected.text.split()
    for subtype in ("PCM_U8", "PCM_24", "DOUBLE"):
        path.write_bytes(wav_of(audio / 2**15, subtype))
        assert run("-o", tmp_path / "a.srt").stdout == raw.stdout
        assert (tmp_path / "a.srt").read_text() == expected.srt()
    assert "add --output" in run("--format", "srt", status=2).stderr
    assert "found WAV" in run("--sample-rate", "8000", status=1).stderr
    path.write_bytes(path.read_bytes()[:-8000])
    cut = run(status=1)
    assert cut.stdout and "cut off after 1.94 s" in cut.stderr


@pytest.mark.full
@pytest.mark.parametrize("name", ["facebook/wav2vec2-base-960h", "openai/whisper-tiny"])
def test_a_minute_gives_the_words_of_the_whole_file(name):
    ours = rushlight.Transcriber(rushlight.pretrained.export(name))
    audio = speech.natural_speech(60)
    expected = speech.words_of(ours.transcribe(audio, RATE).text)
    _, told = speech.fed_live(ours, audio)
    found = speech.words_of(" ".join(word.text for word, _ in told))
    runs = difflib.SequenceMatcher(None, expected, found, autojunk=False).get_matching_blocks()
    assert sum(run.size for run in runs) >= 0.95 * max(len(expected), len(found))
    assert max(fed - word.end for word, fed in told) <= 3
