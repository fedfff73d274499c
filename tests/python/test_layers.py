"""What matching eager does not show: which kernels run a layer, and what is refused."""

import pytest
import torch
from torch import nn

import rushlight
from cases import convolutions, recurrent, resampling, signals
from harness import Call, Trial, assert_all_steps_tuned, assert_matches
from harness.modules import Function


def compiled(model, *args):
    return rushlight.compile(torch.export.export(model, args))


def kernels_of(program):
    return [step["kernel"] for step in program.inspect()["methods"][0]["steps"]]


@pytest.mark.parametrize(
    "build",
    [
        convolutions.three_dimensional_windows,
        convolutions.transposed_conv1d_and_3d,
        convolutions.sampling_on_affine_grids,
        convolutions.unfold_and_fold,
        recurrent.recurrent_layers,
        resampling.adaptive_pooling,
        resampling.antialiased_interpolation,
        resampling.interpolation_at_any_size,
        signals.log_mel_front_end,
        signals.rotary_embedding_by_complex_numbers,
    ],
    ids=lambda build: build.name,
)
def test_runs_on_tuned_kernels(build):
    assert_all_steps_tuned(rushlight.compile(Trial(build()).default).inspect())


def test_batch_norm_folds_into_a_transposed_convolution():
    layer, norm, x = nn.ConvTranspose2d(8, 5, 4, 2, 1), nn.BatchNorm2d(5), torch.randn(1, 8, 3, 3)
    norm.running_mean, norm.running_var = torch.randn(5), torch.rand(5) + 0.5
    model = nn.Sequential(layer, norm).eval()
    program = compiled(model, x)
    assert kernels_of(program) == kernels_of(compiled(layer, x))
    assert_matches(program.load()(x), model(x).detach(), "with batch norm")


def test_unused_pooling_indices_cost_nothing():
    x = torch.randn(1, 8, 5, 5)
    with_indices = Call(nn.MaxPool2d(3, return_indices=True), lambda pool, x: pool(x)[0])
    assert kernels_of(compiled(with_indices, x)) == kernels_of(compiled(nn.MaxPool2d(3), x))


def test_a_recurrent_layer_is_not_unrolled():
    short, long = (kernels_of(compiled(nn.GRU(3, 4), torch.randn(n, 2, 3))) for n in (3, 9))
    assert short == long
    assert long.count("recurrence") == 1


@pytest.mark.parametrize("share", [torch.view_as_real, torch.conj])
@pytest.mark.parametrize("written", [0, 1])
def test_a_write_that_a_complex_view_would_miss_is_refused(share, written):
    def forward(x):
        z = torch.complex(x, x)
        both = (z, share(z))
        both[written].mul_(2)
        return both[1 - written].abs()

    with pytest.raises(rushlight.Error, match="shared between two tensors"):
        compiled(Function(forward), torch.randn(3))
