"""Recordings in the forms in which people have them are heard whole, or fail with the reason."""

import json
import os
import select
import socket
import struct
import subprocess

import numpy as np
import pytest
import soundfile

import rushlight
from bench.speaker import RATE, speech_of
from harness import checkpoints, speech

SECONDS = 4
PICTURE = ("-f", "lavfi", "-i", f"testsrc=size=160x120:rate=10:duration={SECONDS}")
FRAGMENTS = ("-movflags", "frag_keyframe+empty_moov", "-frag_duration", 500_000)
#: What follows the input in the FFmpeg command that makes each.
RECORDINGS = {
    "memo.m4a": (),
    "indexed.m4a": ("-movflags", "+faststart"),
    "fragments.mp4": FRAGMENTS,
    "clip.mp4": (*PICTURE, "-c:v", "mpeg4", "-q:v", 1, "-movflags", "+faststart"),
    "clip.mov": (*PICTURE, "-c:v", "mpeg4"),
    "call.3gp": ("-c:a", "aac"),
    "saved.webm": (),
    "live.webm": ("-live", 1),
    "lossless.mka": ("-c:a", "flac"),
    "bare.aac": (),
    "plain.caf": (),
    "plain.aiff": (),
    "plain.wav": (),
    "plain.flac": (),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = checkpoints.parakeet(tmp_path_factory.mktemp("parakeet"))
    rushlight.pretrained.export(folder).save(folder / "model.rush")
    return folder / "model.rush"


@pytest.fixture(scope="module")
def hear(model):
    return rushlight.Transcriber(model).transcribe


@pytest.fixture(scope="module")
def voice():
    """Samples that 16 bits hold exactly."""
    floor = speech.noise("hiss", SECONDS, 1e-3)
    return np.round((speech_of(SECONDS) + floor) * 2**14) / 2**15


@pytest.fixture(scope="module")
def record(voice, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    soundfile.write(folder / "source.wav", voice, RATE)

    def recorded(name, *options):
        if not (folder / name).exists():
            speech.ffmpeg(
                "-i", folder / "source.wav", *RECORDINGS.get(name, options), folder / name
            )
        return folder / name

    return recorded


def saved(folder, contents):
    (folder / "audio").write_bytes(contents)
    return folder / "audio"


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_is_heard_whole_and_so_are_two_joined(hear, record, tmp_path, name):
    assert hear(record(name)).duration == pytest.approx(SECONDS, abs=0.15)
    joined = saved(tmp_path, record(name).read_bytes() * 2)
    assert hear(joined).duration == pytest.approx(2 * SECONDS, abs=0.3)


def test_ffmpeg_gives_the_very_samples(hear, record, voice):
    assert hear(record("lossless.mka")).tokens == hear(voice, RATE).tokens != []


def test_amr(hear, tmp_path):
    """RFC 4867, section 5: after the signature, each 20 ms at 12.2 kbit/s takes 32 bytes."""
    contents = b"#!AMR\n" + (b"\x3c" + bytes(range(31))) * 100
    assert hear(saved(tmp_path, contents * 2)).duration == pytest.approx(4, abs=0.01)


def test_an_index_at_the_end_is_found_in_a_pipe(cli, model, record):
    contents = record("clip.mov").read_bytes()
    assert contents.index(b"moov") > contents.index(b"mdat")
    with subprocess.Popen(["cat", record("clip.mov")], stdout=subprocess.PIPE) as cat:
        found = json.loads(cli("transcribe", model, "-", "--json", stdin=cat.stdout).stdout)
    assert found["duration"] == pytest.approx(SECONDS, abs=0.15)


def test_sound_that_starts_after_the_picture_keeps_its_times(hear, record):
    late = record("late.mkv", *PICTURE, "-c:v", "mpeg4", "-af", "asetpts=PTS+2/TB", "-c:a", "flac")
    assert hear(late).duration == pytest.approx(SECONDS + 2, abs=0.05)


@pytest.mark.parametrize(
    "name",
    [
        "indexed.m4a",
        "fragments.mp4",
        "clip.mp4",
        "live.webm",
        "bare.aac",
        "plain.caf",
        "plain.aiff",
    ],
)
def test_a_recording_that_breaks_off_gives_what_it_has_and_fails(hear, record, tmp_path, name):
    contents = record(name).read_bytes()
    with pytest.raises(rushlight.DamagedAudioError, match="damaged or cut off") as caught:
        hear(saved(tmp_path, contents[: len(contents) * 2 // 3]))
    assert 1.5 < caught.value.so_far.duration < 3.5
    assert caught.value.so_far.text


@pytest.mark.full
def test_a_gap_of_hours_is_not_held_in_memory(hear, record):
    gap = record("gap.mka", "-af", "asetpts='PTS+gte(T,2)*20*3600/TB'", "-c:a", "flac")
    with pytest.raises(rushlight.DamagedAudioError, match="too long to fill"):
        hear(gap)


def test_what_cannot_be_heard_whole_is_refused(hear, record, tmp_path):
    with pytest.raises(rushlight.Error, match="expected one sound track, found several"):
        hear(record("two.mp4", "-map", 0, "-map", 0))
    with pytest.raises(rushlight.Error, match="expected a sound track, found none"):
        hear(record("mute.mp4", *PICTURE, "-c:v", "mpeg4", "-an"))
    with pytest.raises(rushlight.Error, match="moov atom not found"):
        hear(saved(tmp_path, record("memo.m4a").read_bytes()[:9000]))


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize(
    ("riff_size", "data_size"), [(36, 0), (0, 0), (2**32 - 1, 0), (2**32 - 1,) * 2, (2436, 2400)]
)
def test_a_wav_whose_sizes_were_never_filled_in(
    hear, voice, tmp_path, monkeypatch, subtype, riff_size, data_size
):
    monkeypatch.setenv("PATH", "")
    soundfile.write(tmp_path / "a.wav", np.stack([voice, voice], 1), RATE, subtype)
    contents = bytearray((tmp_path / "a.wav").read_bytes())
    struct.pack_into("<I", contents, 4, riff_size)
    struct.pack_into("<I", contents, contents.index(b"data") + 4, data_size)
    assert hear(saved(tmp_path, contents)) == hear(voice, RATE)


def test_what_follows_a_wavs_samples_is_not_sound(hear, record, tmp_path):
    for tail in (b"LIST" + struct.pack("<I", 4000) + b"INFO" * 1000, b"ID3\4" + bytes(4000)):
        assert hear(saved(tmp_path, record("plain.wav").read_bytes() + tail)).duration == SECONDS


def test_without_ffmpeg(hear, record, monkeypatch):
    own = [record(f"plain.{kind}") for kind in ("wav", "flac", "ogg", "mp3")]
    memo = record("memo.m4a")
    monkeypatch.setenv("PATH", "")
    for path in own:
        assert hear(path).duration == pytest.approx(SECONDS, abs=0.1)
    with pytest.raises(rushlight.Error, match="install FFmpeg"):
        hear(memo)


def test_a_files_name_means_nothing_to_ffmpeg(hear, record, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("-i", "concat:a|b.m3u8"):
        (tmp_path / name).write_bytes(record("memo.m4a").read_bytes())
        assert hear(name).duration == pytest.approx(SECONDS, abs=0.15)


def test_a_list_of_other_files_or_urls_is_not_followed(cli, model, record, tmp_path):
    other = record("bare.aac")
    (tmp_path / "other.aac").write_bytes(other.read_bytes())
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{}\n#EXT-X-ENDLIST\n"
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.aac"
        for name, text in [
            ("a.m3u8", playlist.format(other)),
            ("b.m3u8", playlist.format(url)),
            ("c.m4a", "ffconcat version 1.0\nfile other.aac\n"),
        ]:
            (tmp_path / name).write_text(text)
            done = cli("transcribe", model, name, status=1, cwd=tmp_path, timeout=60)
            assert done.stdout == "" and "expected WAV" in done.stderr
        assert select.select([server], [], [], 0)[0] == []


def test_a_movs_reference_to_another_file_is_not_followed(hear, record, tmp_path):
    """The QuickTime format's data reference becomes a Macintosh alias, which names a copy."""
    whole = record("reference.mov")
    path = os.fsencode(whole)
    record_start = bytes(130) + struct.pack(">hh", 1, 1) + bytes(16)
    alias = record_start + struct.pack(">hH", 2, len(path)) + path + bytes(len(path) % 2)
    alias += struct.pack(">hH", -1, 0)
    entry = struct.pack(">I4sI", 12 + len(alias), b"alis", 0) + alias
    contents = bytearray(whole.read_bytes())
    at = contents.rindex(b"dref") + 12
    for box in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        size_at = contents.rindex(box, 0, at) - 4
        [size] = struct.unpack_from(">I", contents, size_at)
        struct.pack_into(">I", contents, size_at, size + len(entry) - 12)
    contents[at : at + 12] = entry
    (tmp_path / "a.mov").write_bytes(contents)
    with pytest.raises(rushlight.Error, match="kept in another file"):
        hear(tmp_path / "a.mov")


@pytest.mark.parametrize("signs", [(1, -1), (1, 1, -1), (1, -1, -1, 1, 1, -1)])
def test_channels_out_of_phase_are_heard(hear, voice, tmp_path, signs):
    channels, wanted = voice[:, None] * signs, hear(voice, RATE)
    soundfile.write(tmp_path / "a.wav", channels, RATE)
    speech.ffmpeg("-i", tmp_path / "a.wav", "-c:a", "copy", tmp_path / "a.mka")
    assert hear(channels, RATE) == hear(channels.T, RATE) == wanted
    assert hear(tmp_path / "a.wav") == hear(tmp_path / "a.mka") == wanted


def test_an_mp3_out_of_phase_is_heard(hear, record):
    assert hear(record("opposed.mp3", "-af", "pan=stereo|c0=c0|c1=-1*c0")).text


@pytest.mark.parametrize("kind", speech.NOISES)
def test_steady_noise_gives_no_words(hear, kind):
    for seconds, level in ((0.5, 0.1), (5, 3e-5), (70, 3e-3)):
        assert hear(speech.noise(kind, seconds, level), RATE).text == ""
