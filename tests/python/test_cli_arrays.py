"""The native program reads what NumPy writes, and writes what NumPy reads."""

import numpy as np
import pytest
import torch

import rushlight
from harness.modules import Function

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
VALUES = np.arange(24).reshape(2, 3, 4) * 5


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """For a dtype, a model that returns a copy of its input."""
    folder = tmp_path_factory.mktemp("models")

    def model(dtype, shape=VALUES.shape):
        path = folder / f"{dtype}{shape}.rush"
        if not path.exists():
            example = torch.zeros(shape, dtype=getattr(torch, dtype))
            rushlight.compile(Function(torch.clone), (example,)).save(path)
        return path

    return model


@pytest.fixture
def run(cli, tmp_path):
    """Gives stderr and the output, if any, for an array or for the bytes of a file."""

    def run(model, contents, status=0, version=None):
        source, output = tmp_path / "in.npy", tmp_path / "out.npz"
        output.unlink(missing_ok=True)
        with source.open("wb") as file:
            if isinstance(contents, bytes):
                file.write(contents)
            else:
                np.lib.format.write_array(file, contents, version)
        stderr = cli("run", model, "--input", source, "--output", output, status=status).stderr
        assert output.exists() == (status == 0)
        return stderr, np.load(output)["output_0"] if status == 0 else None

    return run


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_order_and_version(models, run, dtype):
    array = VALUES.astype(dtype)
    swapped = array.astype(array.dtype.newbyteorder())
    for stored, version in [
        (array, (1, 0)),
        (np.asfortranarray(array), (2, 0)),
        (swapped, (3, 0)),
        (np.asfortranarray(swapped), (1, 0)),
    ]:
        stderr, result = run(models(dtype), stored, version=version)
        np.testing.assert_array_equal(result, array, strict=True)
        assert stderr == ""


@pytest.mark.parametrize("shape", [(), (1,), (0, 3), (1, 2, 1, 2, 1, 2, 1, 2)])
def test_shapes(models, run, shape):
    array = np.random.default_rng(0).random(shape, np.float32)
    np.testing.assert_array_equal(run(models("float32", shape), array)[1], array, strict=True)


@pytest.mark.parametrize(
    ("array", "wanted"),
    [
        (VALUES / 7, "float32"),
        (np.where(VALUES > 50, np.inf, np.nan), "float32"),
        (VALUES.astype("float16"), "float32"),
        (-VALUES.astype("int32"), "int64"),
        (VALUES, "int8"),
        (VALUES.astype(">u2") + 60000, "int32"),
        (np.asfortranarray(VALUES.astype("uint32") + 2**31), "int64"),
        (VALUES.astype("uint64") + 2**62, "int64"),
    ],
)
def test_conversions_come_with_a_note(models, run, array, wanted):
    stderr, result = run(models(wanted), array)
    np.testing.assert_array_equal(result, array.astype(wanted), strict=True)
    assert f"converted {array.dtype.name} to {wanted}" in stderr


def test_bfloat16_goes_in_and_out_as_float32(models, run):
    array = (VALUES / 7).astype("float32")
    expected = torch.tensor(array).bfloat16().float().numpy()
    np.testing.assert_array_equal(run(models("bfloat16"), array)[1], expected, strict=True)


@pytest.mark.parametrize(
    ("array", "wanted", "message"),
    [
        (VALUES + 2**31, "int32", "2147483648 does not fit in int32"),
        (VALUES - 1, "uint8", "-1 does not fit in uint8"),
        (VALUES.astype("uint64") + 2**63, "int64", "9223372036854775808 does not fit in int64"),
        (VALUES + 1e300, "float32", "1e+300 does not fit in float32"),
        (VALUES / 7, "int64", "expected int64, found float64"),
        (VALUES.astype("uint8"), "float32", "expected float32, found uint8"),
        (VALUES, "bool", "expected bool, found int64"),
        (VALUES * 1j, "float32", "complex"),
        (VALUES.astype(object), "float32", "pickled objects"),
        (VALUES.astype("U3"), "float32", "<U3"),
        (np.zeros(3, [("a", "f4")]), "float32", "records"),
        (np.zeros([1] * 20, "float32"), "float32", "found 20"),
    ],
)
def test_refusals(models, run, array, wanted, message):
    stderr, _ = run(models(wanted), array, status=1)
    assert "in.npy" in stderr
    assert message in stderr


def test_files_that_are_not_arrays(models, run, tmp_path):
    np.savez_compressed(tmp_path / "whole.npz", VALUES)
    np.save(tmp_path / "whole.npy", VALUES)
    for contents, message in [
        (b"", "numpy.save"),
        (b"1,2,3\n", "numpy.save"),
        ((tmp_path / "whole.npy").read_bytes()[:-1], "expected 192 bytes of data, found 191"),
        ((tmp_path / "whole.npz").read_bytes()[:100], "zip"),
    ]:
        stderr, _ = run(models("int64"), contents, status=1)
        assert "in.npy" in stderr
        assert message in stderr
