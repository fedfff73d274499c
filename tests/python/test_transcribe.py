"""Holds speech recognition to transformers, on small models with random weights."""

import json
import shutil

import numpy as np
import pytest
import soundfile

import rushlight
from bench.speaker import RATE, speech_of
from harness import assert_all_steps_tuned, checkpoints, speech
from rushlight.pretrained import _architectures, _task


class Exported:
    def __init__(self, folder, oracle):
        self.folder, self.theirs, self.path = folder, oracle(folder), folder / "model.rush"
        rushlight.pretrained.export(folder).save(self.path)
        self.ours = rushlight.Transcriber(self.path)


@pytest.fixture(scope="module")
def parakeet(tmp_path_factory):
    return Exported(checkpoints.parakeet(tmp_path_factory.mktemp("parakeet")), speech.Parakeet)


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return Exported(checkpoints.whisper(tmp_path_factory.mktemp("whisper")), speech.Whisper)


def noisy_speech(seconds):
    """With a floor of noise, since the logarithm of digital silence is all rounding."""
    samples = speech_of(seconds)
    return samples + np.random.default_rng(0).normal(0, 1e-3, len(samples)).astype(np.float32)


def test_parakeet_gives_transformers_tokens_and_durations(parakeet):
    assert_all_steps_tuned(rushlight.load(parakeet.path).inspect())
    for seconds in (0.1, 0.16, 0.473, 1.28, 3.3, 12):
        audio = noisy_speech(seconds)
        tokens, durations = parakeet.theirs.steps(audio)
        parakeet.theirs.check(parakeet.ours.transcribe(audio, RATE), (tokens, durations))
    is_blank = tokens[0, 1:] == 127
    assert 0.1 < is_blank.float().mean() < 0.9
    assert len(durations[0, 1:][~is_blank].unique()) >= 4


@pytest.mark.parametrize("backend", ["vulkan", pytest.param("webgpu", marks=pytest.mark.full)])
def test_parakeet_on_a_gpu(parakeet, backend):
    program = rushlight.pretrained.export(parakeet.folder, backend=backend, offload_all=True)
    for method in program.inspect()["methods"][1:]:
        assert {step["backend"] for step in method["steps"]} == {backend}
    ours = rushlight.Transcriber(program)
    for audio in map(noisy_speech, (0.9, 2.5)):
        parakeet.theirs.check(ours.transcribe(audio, RATE), parakeet.theirs.steps(audio))


def test_a_model_that_sticks_is_moved_on(tmp_path):
    program = rushlight.pretrained.export(checkpoints.parakeet(tmp_path, sticks=True))
    found = rushlight.Transcriber(program).transcribe(noisy_speech(0.8), RATE)
    assert len(found.tokens) == 10 * 10
    assert max(token.start for token in found.tokens) == pytest.approx(0.72)


def test_long_audio_goes_in_overlapping_windows(parakeet):
    audio, calls = np.tile(noisy_speech(13), 10), []
    found = parakeet.ours.transcribe(audio, RATE, progress=lambda *told: calls.append(told))
    assert calls == [(0, 130), (50, 130), (100, 130), (130, 130)]
    first = parakeet.ours.transcribe(audio[: 60 * RATE], RATE)
    early = [token for token in first.tokens if token.end < 50]
    assert early and found.tokens[: len(early)] == early
    starts = [word.start for word in found.words]
    assert starts == sorted(starts) and starts[-1] > 120


def test_lossless_files_are_heard_as_their_samples(parakeet, tmp_path):
    audio = np.round(noisy_speech(3) * 2**14) / 2**15
    steps = parakeet.theirs.steps(audio)
    three = np.stack([audio * 2, audio * 0, audio], 1)
    for name, subtype, samples in [
        ("a.wav", "PCM_16", audio),
        ("b.wav", "PCM_24", three),
        ("c.wav", "DOUBLE", three),
        ("d.flac", "PCM_16", three),
    ]:
        soundfile.write(tmp_path / name, samples, RATE, subtype)
        parakeet.theirs.check(parakeet.ours.transcribe(tmp_path / name), steps)
    for samples in (three, three.T, (audio * 2**15).astype(np.int16)):
        parakeet.theirs.check(parakeet.ours.transcribe(samples, RATE), steps)


@pytest.mark.parametrize(("name", "rate"), [("a.ogg", 44100), ("a.mp3", 48000), ("a.wav", 8000)])
def test_other_formats_and_rates_keep_their_length(parakeet, tmp_path, name, rate):
    soundfile.write(tmp_path / name, np.random.default_rng(0).normal(0, 0.1, (2 * rate, 2)), rate)
    assert parakeet.ours.transcribe(tmp_path / name).duration == pytest.approx(2, abs=2e-3)


@pytest.mark.parametrize("model", ["parakeet", "whisper"])
def test_nothing_to_hear_gives_an_empty_result(model, request):
    ours = request.getfixturevalue(model).ours
    for audio in (
        np.zeros(0),
        np.ones(1),
        noisy_speech(0.05),
        np.zeros(70 * RATE),
        np.full(RATE, 0.3),
    ):
        found = ours.transcribe(audio, RATE)
        assert (found.text, found.segments, found.vtt()) == ("", [], "WEBVTT\n\n")


@pytest.mark.parametrize("model", ["parakeet", "whisper"])
def test_on_words_is_told_the_whole_text_once(model, request):
    ours, words = request.getfixturevalue(model).ours, []
    found = ours.transcribe(np.tile(noisy_speech(13), 5), RATE, on_words=words.extend)
    assert [word.text for word in words] == [word for word in found.text.split(" ") if word] != []
    found, told = speech.fed_live(ours, noisy_speech(5))
    assert "".join(word.text for word, _ in told) == found.text.replace(" ", "")
    assert told[0][1] < 5 and bool(found.words) == (model == "parakeet")


def test_bad_audio(parakeet, cli, tmp_path):
    def refusal(name):
        return cli("transcribe", parakeet.path, tmp_path / name, status=1)

    assert "absent.wav: cannot read it" in refusal("absent.wav").stderr
    (tmp_path / "empty.wav").touch()
    assert "found an empty file" in refusal("empty.wav").stderr
    (tmp_path / "text.wav").write_text("This is no sound. " * 50)
    assert "expected WAV, FLAC, Ogg or MP3" in refusal("text.wav").stderr
    soundfile.write(
        tmp_path / "nan.wav", np.where(np.arange(RATE) == 8000, np.nan, 0), RATE, "FLOAT"
    )
    assert "found nan near 0.50 s" in refusal("nan.wav").stderr
    soundfile.write(tmp_path / "slow.wav", np.zeros(9), 3)
    assert "within 256 times of 16000 Hz, found 3" in refusal("slow.wav").stderr


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg", "a.mp3"])
def test_a_file_that_is_cut_off_gives_what_it_has_and_fails(parakeet, cli, tmp_path, name):
    path = tmp_path / name
    soundfile.write(path, noisy_speech(8), RATE)
    with path.open("rb") as piped:
        whole = cli("transcribe", parakeet.path, "-", "--json", stdin=piped)
    assert json.loads(whole.stdout)["duration"] == 8
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(rushlight.DamagedAudioError, match="damaged or cut off") as caught:
        parakeet.ours.transcribe(path)
    assert 3 < caught.value.so_far.duration < 6
    assert (
        cli("transcribe", parakeet.path, path, status=1).stdout
        == caught.value.so_far.text + "\n"
        != "\n"
    )


@pytest.mark.parametrize(("name", "rates"), [("a.ogg", (RATE, 22050)), ("a.mp3", (RATE, RATE))])
def test_files_that_were_joined_are_heard_to_the_end(parakeet, tmp_path, name, rates):
    path, joined = tmp_path / name, b""
    for rate in rates:
        soundfile.write(path, np.resize(noisy_speech(3), 3 * rate), rate)
        joined += path.read_bytes()
    path.write_bytes(joined)
    assert parakeet.ours.transcribe(path).duration == pytest.approx(6, abs=0.2)


def test_an_mp3_that_does_not_state_its_length(parakeet, tmp_path):
    path = tmp_path / "a.mp3"
    soundfile.write(
        path,
        np.pad(noisy_speech(2), (0, 8 * RATE)),
        RATE,
        bitrate_mode="VARIABLE",
        compression_level=0,
    )
    contents = path.read_bytes()
    path.write_bytes(contents[contents.index(contents[:2], 200) :])  # Without the Xing frame.
    assert parakeet.ours.transcribe(path).duration == pytest.approx(10, abs=0.2)


def test_the_commands_formats(parakeet, cli, tmp_path):
    audio = tmp_path / "a.wav"
    soundfile.write(audio, noisy_speech(4), RATE)
    expected = parakeet.ours.transcribe(audio)

    def printed(*options):
        return cli("transcribe", parakeet.path, audio, *options).stdout

    assert printed() == expected.text + "\n"
    assert printed("--format", "vtt") == expected.vtt()
    assert json.loads(printed("--json"))["tokens"] == [vars(token) for token in expected.tokens]
    lines = [f"{word.start:.2f}\t{word.end:.2f}\t{word.text}" for word in expected.words]
    assert printed("--timestamps", "word").splitlines() == lines
    assert [word.text for word in expected.words] == expected.text.split()
    assert printed("-o", tmp_path / "a.SRT") == ""
    assert (tmp_path / "a.SRT").read_text() == expected.srt()
    cli("transcribe", parakeet.path, audio, "-o", tmp_path / "a.doc", status=2)
    assert (
        "cannot be told one"
        in cli("transcribe", parakeet.path, audio, "--language", "en", status=1).stderr
    )


@pytest.mark.parametrize("language", [None, "en", "de"])
@pytest.mark.parametrize("timestamps", [False, True])
def test_whisper_gives_transformers_text(whisper, language, timestamps):
    for audio in map(noisy_speech, (2, 30)):
        tokens = whisper.theirs.tokens(
            audio, language=language, return_timestamps=timestamps, force_unique_generate_call=True
        )
        found = whisper.ours.transcribe(audio, RATE, language=language, timestamps=timestamps)
        assert found.language == {302: "en", 303: "de"}[tokens[1]]
        assert found.text == whisper.theirs.text_of(tokens) != ""
    assert found.segments[0].start == (whisper.theirs.time_of(tokens[3]) if timestamps else 0)


def test_whisper_names_its_languages(whisper):
    with pytest.raises(rushlight.Error, match="expected one of de, en; found 'english'"):
        whisper.ours.transcribe(noisy_speech(1), RATE, language="english")


def with_settings(model, folder, **settings):
    shutil.copytree(model.folder, folder, dirs_exist_ok=True)
    checkpoints.edit_json(folder / "generation_config.json", _from_model_config=False, **settings)
    return folder


@pytest.mark.parametrize(
    "settings",
    [
        {"language": "German", "task": "translate", "no_repeat_ngram_size": 1, "max_length": 12},
        pytest.param({"language": "<|en|>", "repetition_penalty": 3.0}, marks=pytest.mark.full),
        pytest.param({"forced_decoder_ids": [[1, 303], [2, 304]]}, marks=pytest.mark.full),
        pytest.param(
            {"language": "de", "do_sample": True, "temperature": 0.7, "max_new_tokens": 5},
            marks=pytest.mark.full,
        ),
    ],
)
def test_whisper_applies_its_saved_settings(whisper, tmp_path, settings):
    tuned = Exported(with_settings(whisper, tmp_path, **settings), speech.Whisper)
    audio = noisy_speech(2)
    tokens = tuned.theirs.tokens(audio, task=None, force_unique_generate_call=True)
    found = tuned.ours.transcribe(audio, RATE)
    assert found.language == {302: "en", 303: "de"}[tokens[1]]
    assert found.text == tuned.theirs.text_of(tokens) != whisper.ours.transcribe(audio, RATE).text
    assert tuned.ours.transcribe(audio, RATE, language="en").language == "en"


def test_whisper_cuts_a_loop_that_every_retry_falls_into(whisper, tmp_path):
    letter = whisper.theirs.token_of("a")
    folder = with_settings(whisper, tmp_path, sequence_bias=[[[letter], 100.0]])
    ours = rushlight.Transcriber(rushlight.pretrained.export(folder))
    assert ours.transcribe(noisy_speech(2), RATE).text == "aaa"


@pytest.mark.full
def test_whisper_applies_its_saved_thresholds_and_temperatures(whisper, tmp_path):
    def heard(**settings):
        program = rushlight.pretrained.export(with_settings(whisper, tmp_path, **settings))
        ours = rushlight.Transcriber(program)
        [text] = {ours.transcribe(noisy_speech(2), RATE).text for _ in range(2)}
        return text

    greedy = whisper.ours.transcribe(noisy_speech(2), RATE).text
    assert heard(no_speech_threshold=0.0, logprob_threshold=0.0) == ""
    assert heard(temperature=[1.0]) not in ("", greedy)


@pytest.mark.parametrize(
    ("model", "name", "value"),
    [
        ("whisper", "num_beams", 5),
        ("whisper", "condition_on_prev_tokens", True),
        ("whisper", "forced_decoder_ids", [[1, 302], [2, 305], [3, 308], [4, 17]]),
        ("whisper", "language", "klingon"),
        ("whisper", "task", "summarize"),
        ("parakeet", "num_beams", 5),
        ("parakeet", "repetition_penalty", 1.3),
        ("parakeet", "suppress_tokens", [17, 128]),
    ],
)
def test_a_setting_that_cannot_be_applied_is_named(request, tmp_path, model, name, value):
    folder = with_settings(request.getfixturevalue(model), tmp_path / "copy", **{name: value})
    with pytest.raises(rushlight.Error, match=f"(have|saved) {name}"):
        rushlight.pretrained.export(folder)


@pytest.mark.full
def test_whisper_with_only_the_settings_of_format_1(whisper):
    request = _task.Request(str(whisper.folder), None, "fp32", {}, False, "")
    settings = _architectures.task_for(request).settings
    del settings["generation"], settings["translate"]
    attachments = {"task.json": json.dumps(settings).encode()}
    old = rushlight.Transcriber(
        rushlight.pretrained.export(whisper.folder, attachments=attachments)
    )
    assert old.transcribe(noisy_speech(2), RATE) == whisper.ours.transcribe(noisy_speech(2), RATE)
    assert old.transcribe(speech.noise("hiss", 2, 0.01), RATE).text == ""
