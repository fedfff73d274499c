"""A small formant synthesizer, which gives a speech model something like speech to be fitted to."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

_HOP_SECONDS = 0.005

#: Milliseconds, three formants, voicing, breath, friction, and the friction's centre in hertz.
_Sound = tuple[float, ...]
_VOWELS = {
    "i": (280, 2250, 2900), "I": (400, 1900, 2570), "e": (550, 1770, 2490),
    "a": (690, 1660, 2490), "A": (730, 1100, 2500), "o": (570, 860, 2500),
    "U": (450, 1030, 2380), "u": (310, 920, 2250), "V": (620, 1220, 2500),
    "R": (480, 1330, 1600),
}  # fmt: skip
_GLIDES = {
    "w": (300, 650, 2200),
    "y": (290, 2150, 2900),
    "r": (330, 1060, 1380),
    "l": (360, 1000, 2850),
}
#: The second and third formants where the mouth closes, and the centre of the noise there.
_LIPS, _TEETH, _GUMS = (900, 2200, 1000), (1350, 2550, 6500), (1700, 2650, 5200)
_PALATE, _VELUM = (1900, 2600, 3000), (1900, 2300, 2000)
_NASALS = {"m": _LIPS, "n": _GUMS, "N": _VELUM}
_STOPS = {"p": _LIPS, "t": _GUMS, "k": _VELUM, "b": _LIPS, "d": _GUMS, "g": _VELUM}


def _stop(place: tuple[int, int, int], is_voiced: bool) -> list[_Sound]:
    second, third, centre = place
    closure, burst = (
        (55, 200, second, third, 0.1 * is_voiced, 0, 0, centre),
        (15, 300, second, third, 0, 0, 0.3, centre),
    )
    return [closure, burst] + (
        [] if is_voiced else [(40, 400, second, third, 0, 0.25, 0.03, centre)]
    )


def _fricative(place: tuple[int, int, int], friction: float, voicing: float = 0) -> list[_Sound]:
    return [(65 if voicing else 100, 260, *place[:2], voicing, 0, friction, place[2])]


_PHONES: dict[str, list[_Sound]] = {
    **{name: [(115, *formants, 1, 0.01, 0, 3000)] for name, formants in _VOWELS.items()},
    **{name: [(70, *formants, 0.65, 0, 0, 3000)] for name, formants in _GLIDES.items()},
    **{name: [(75, 250, *place[:2], 0.4, 0, 0, 3000)] for name, place in _NASALS.items()},
    **{name: _stop(place, name in "bdg") for name, place in _STOPS.items()},
    "@": [(55, 500, 1400, 2500, 0.8, 0.01, 0, 3000)],
    "h": [(65, 550, 1500, 2500, 0, 0.25, 0, 3000)],
    "f": _fricative((1000, 2200, 6000), 0.04), "v": _fricative((1000, 2200, 6000), 0.03, 0.3),
    "T": _fricative(_TEETH, 0.03), "D": _fricative(_TEETH, 0.02, 0.3),
    "s": _fricative((1500, 2600, 6000), 0.3), "z": _fricative((1500, 2600, 6000), 0.15, 0.3),
    "S": _fricative(_PALATE, 0.35),
    ".": [(350, 500, 1500, 2500, 0, 0, 0, 3000)],
}  # fmt: skip

#: A sentence takes one phrase from each. After the colon come its phones.
_PHRASES = (
    "My sister:mAysIstR|The old man:Diowldman|We:wi|Our teacher:AwRtitSR|Nobody:nowbAdi|They:Dey|"
    "A little girl:@lIt@lgRl|The doctor:D@dAktR|You:yu|His brother:hIzbrVDR|She:Si|I:Ay",
    "will buy:wIlbAy|wanted:wAntId|never saw:nevRso|can see:kansi|found:fawnd|left:left|"
    "was looking for:w@zlUkINfor|should bring:SUdbrIN|made:meyd|has lost:hazlost|sold:sowld",
    "a red car:@redkAr|some water:sVmwotR|three books:TribUks|the money:D@mVni|a new house:@nuhaws|"
    "seven apples:sev@nap@lz|the yellow boat:D@yelowbowt|my shoes:mAySuz|five horses:fAyvhorsIz",
    "in the morning:InD@mornIN|last week:lastwik|near the river:nIrD@rIvR|on Sunday:AnsVndey|"
    "after school:aftRskul|for you:foryu|again:@gen|at the station:atD@steyS@n|"
    "one more time:wVnmortAym",
)


@dataclass(frozen=True)
class Sentence:
    text: str
    #: In seconds.
    start: float
    end: float


def _smoothed(tracks: Tensor, frames: int) -> Tensor:
    padded = F.pad(tracks[None], (frames // 2, frames // 2), "replicate")
    return F.avg_pool1d(padded, frames, 1)[0]


def _said(phones: str, pitch: float, pace: float, rate: int, noise: torch.Generator) -> Tensor:
    """A buzz and a hiss are shaped frame by frame, in their spectra."""
    sounds = torch.tensor([sound for phone in phones for sound in _PHONES[phone]])
    frames = (sounds[:, 0] / 1000 / _HOP_SECONDS / pace).round().long()
    tracks = sounds.repeat_interleave(frames, 0).T
    # A higher voice comes from a shorter throat.
    formants = _smoothed(tracks[1:4], 11) * (pitch / 110) ** 0.2
    voicing, breath, friction = _smoothed(tracks[4:7], 3)
    hop, count = round(rate * _HOP_SECONDS), tracks.shape[1]
    window = torch.hann_window(4 * hop)
    hertz = torch.linspace(0, rate / 2, 2 * hop + 1)[:, None]
    throat = torch.ones(1, dtype=torch.complex64)
    for centre, width in zip((*formants, 3500, 4500), (70, 100, 150, 250, 300), strict=True):
        throat = throat / (1 - (hertz / centre) ** 2 + 1j * hertz * width / centre**2)
    # The resonances above those five lift the spectrum.
    throat = throat * ((hertz.clamp(max=5000) / 2200) ** 2).exp() / (1 + hertz / 250)
    hiss = (-(((hertz / tracks[7] + 1e-6).log() / 0.35) ** 2)).exp() + 0.05

    time = torch.linspace(0, 1, (count - 1) * hop, dtype=torch.float64)
    melody = pitch * (1.15 - 0.35 * time + 0.07 * (time * count * _HOP_SECONDS * 9).sin())
    turns = 2 * math.pi * (melody / rate).cumsum(0)
    harmonics = range(1, int(rate / 2.5 / pitch))
    buzz = (sum((turns * n).cos() for n in harmonics) + torch.zeros(1)).float() / 5
    buzzes, hisses = (
        torch.stft(each, 4 * hop, hop, window=window, return_complex=True)
        for each in (buzz, torch.randn(len(time), generator=noise))
    )
    spectra = throat * (buzzes * voicing + hisses * breath) + hisses * friction * hiss * 1.5
    audio = torch.istft(spectra, 4 * hop, hop, window=window)
    return audio / audio.abs().max()


def _sentences(choices: random.Random) -> Iterator[tuple[str, str]]:
    while True:
        phrases = [choices.choice(each.split("|")).split(":") for each in _PHRASES]
        yield (
            " ".join(text for text, _ in phrases) + ".",
            "".join(phones for _, phones in phrases) + ".",
        )


def recording(seed: int, rate: int, seconds: float) -> tuple[Tensor, list[Sentence]]:
    """English sentences that fill up to `seconds`. Each seed has its own voice, level and noise."""
    choices, noise = random.Random(seed), torch.Generator().manual_seed(seed)
    pitch, pace = choices.uniform(85, 220), choices.uniform(0.9, 1.3)
    audio = torch.zeros(round(rate * seconds))
    said: list[Sentence] = []
    start = 0
    for text, phones in _sentences(choices):
        sound = _said(phones, pitch, pace, rate, noise)[: len(audio)]
        if start + len(sound) > len(audio):
            break
        audio[start : start + len(sound)] = sound
        said.append(Sentence(text, start / rate, (start + len(sound)) / rate))
        start += len(sound)
    audio += torch.randn(len(audio), generator=noise) * 10 ** choices.uniform(-3.5, -2)
    return audio * 10 ** choices.uniform(-1.2, -0.1), said
