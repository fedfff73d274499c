"""Fourier transforms, windows, and complex numbers inside a graph."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, fft, nn
from torch.export import Dim

from harness import Call, Case, case
from harness.modules import Function

FREE_ROWS = (({0: Dim.AUTO, 1: Dim.AUTO},),)


def with_real_results(forward: Callable[..., Iterable[Tensor]]) -> nn.Module:
    def real(z: Tensor) -> Tensor:
        return torch.view_as_real(z.resolve_conj()) if z.is_complex() else z

    return Function(lambda *args: [real(z) for z in forward(*args)])


@case
def fourier_transforms_of_every_kind() -> Case:
    def forward(x: Tensor) -> Iterable[Tensor]:
        z = torch.complex(x, x.flip(0) * 2)
        for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
            y = x if name in ("rfft", "ihfft") else z
            yield getattr(fft, name)(y)
            yield getattr(fft, name)(y, n=7, dim=0, norm="forward")
            yield getattr(fft, name + "2")(y, s=(3, 37), norm="ortho")
            yield getattr(fft, name + "n")(y, dim=(2, 0, 1))
        yield from (fft.ifft(x), fft.irfft(x, 3), fft.fftn(x, s=(-1, 2)), fft.fft(x.double()))
        yield from (fft.fftshift(z), fft.ifftshift(x, 1), fft.fftfreq(5, 0.3), fft.rfftfreq(6))

    return Case(with_real_results(forward), [(torch.randn(3, 5, 6),)])


@case
def fourier_convolution_at_any_length() -> Case:
    def forward(x: Tensor) -> Iterable[Tensor]:
        n = 2 * x.shape[1]
        yield fft.irfft(fft.rfft(x, n) * fft.rfft(x.cos(), n).conj(), n)
        yield fft.ifft2(x, norm="ortho")

    calls = [(torch.randn(*shape),) for shape in ((3, 12), (1, 41), (18, 7), (2, 64))]
    return Case(with_real_results(forward), calls, FREE_ROWS)


@case
def short_time_transforms() -> Case:
    def forward(x: Tensor) -> Iterable[Tensor]:
        window = torch.hamming_window(11)
        options = {"win_length": 11, "window": window, "return_complex": True}
        yield torch.stft(x, 14, 5, pad_mode="constant", normalized=True, **options)
        yield torch.stft(x[0], 13, center=False, onesided=False, **options)
        yield torch.stft(x * (1 + 2j), 11, 3, pad_mode="replicate", **options)
        yield torch.stft(x, 11, window=window, return_complex=False)

    return Case(with_real_results(forward), [(torch.randn(2, 45),)])


@case
def inverse_short_time_transforms() -> Case:
    def forward(x: Tensor) -> Iterable[Tensor]:
        z, window = torch.view_as_complex(x), torch.hamming_window(11)
        yield torch.istft(z, 16, 5, 11, window)
        yield torch.istft(z[0], 16, 4, 11, window, normalized=True, length=21)
        yield torch.istft(z, 9, 3, 9, window[:9], center=False, length=40, return_complex=True)

    # PyTorch's decomposition reads the window's values, which a trace does not have.
    return Case(with_real_results(forward), [(torch.randn(2, 9, 7, 2),)], decomposable=False)


@case
def log_mel_front_end() -> Case:
    def forward(filters: nn.Module, audio: Tensor) -> Tensor:
        spectra = torch.stft(audio, 40, 16, window=torch.hann_window(40), return_complex=True)
        mel = (filters.weight.abs() @ spectra[..., :-1].abs() ** 2).clamp(min=1e-10).log10()
        return torch.maximum(mel, mel.max() - 8)

    calls = [(torch.randn(*shape),) for shape in ((2, 200), (1, 77), (3, 431))]
    return Case(Call(nn.Linear(21, 8), forward), calls, FREE_ROWS)


@case
def window_functions() -> Case:
    def forward(x: Tensor) -> Iterable[Tensor]:
        for name in ("hann", "hamming", "blackman", "bartlett"):
            window = getattr(torch, name + "_window")
            yield from (x * window(7), window(8, periodic=False), window(1), window(0))
        yield torch.hamming_window(5, False, 0.3, 0.6, dtype=torch.float64)

    return Case(with_real_results(forward), [(torch.randn(7),)])


@case
def rotary_embedding_by_complex_numbers() -> Case:
    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            angles = torch.outer(torch.arange(20.0), torch.rand(3))
            self.register_buffer("turns", torch.polar(torch.ones_like(angles), angles))

        def forward(self, x: Tensor, positions: Tensor) -> tuple[Tensor, ...]:
            pairs = torch.view_as_complex(x.float().reshape(*x.shape[:-1], -1, 2))
            return tuple(
                torch.view_as_real(pairs * turns[None, :, None]).flatten(3).type_as(x)
                for turns in (self.turns[: x.shape[1]], self.turns[positions])
            )

    calls = [(torch.randn(2, n, 2, 6), torch.randint(20, (n,))) for n in (5, 1, 20)]
    length = Dim("length", max=20)
    return Case(Model(), calls, ({1: length}, {0: length}))


@case
def complex_arithmetic() -> Case:
    def forward(x: Tensor, y: Tensor) -> Iterable[Tensor]:
        a, b = torch.complex(x, y), torch.polar(y[0].abs() + 0.5, x[1])
        yield from (a + b, a - x, 2 - a, torch.add(x, a, alpha=3), -a, a * b, a * 2, x * 1j)
        yield from (a / b, y / b, a / 3, 1 / b, a**2, a**0.5, a**1.5, b**a, 2**a, a**0)
        yield from (a.exp(), b.log(), a.sqrt(), a.sin(), a.cos(), a.sgn(), a.square())
        yield from (a.abs(), a.angle(), x.angle(), a.real, a.imag, a.conj().imag, a.conj_physical())
        yield from (a == a[0], a != 0, torch.where(x > 0, a, y), a.masked_fill(y > 0, 2))
        yield from (a @ a.mH, a @ b, torch.einsum("ij,kj->ik", a, a), a.sum(0), a.mean())
        rows = (y[:, 0] > 0).long()
        yield from (a[rows], a.index_select(1, rows), a.gather(0, rows[None]), torch.cat([a, x]))
        yield from (x.to(torch.complex64), a.to(torch.complex128), torch.ones_like(a), a.roll(1))

    x, y = torch.randn(2, 3, 4)
    x[0, :2], y[0, 1:3] = 0, 0
    return Case(with_real_results(forward), [(x, y)])


@case
def writes_through_complex_views() -> Case:
    def forward(x: Tensor) -> Iterable[Tensor]:
        z = torch.view_as_complex(x)
        z.mul_(z[0].clone())
        z.imag[1] = 5
        x[2, :, 0] += 1
        z[3] = z[2] * 2
        yield z + 0

    return Case(with_real_results(forward), [(torch.randn(4, 3, 2),)])
