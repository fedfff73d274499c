"""JPEG and PNG against Pillow, as transformers' `load_image` uses it."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

import rushlight
from rushlight._images import native_image

ORIENTATION = 0x0112


def picture(height=75, width=101):
    coarse = np.random.default_rng(0).integers(0, 256, (9, 12, 4), np.uint8)
    return Image.merge("RGBA", [x.resize((width, height)) for x in Image.fromarray(coarse).split()])


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def assert_as_pillow(file):
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB")
    np.testing.assert_array_equal(native_image(file).pixels, expected)
    return expected


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width, height, depth, colour, rows, interlace=0, after=b""):
    """Pillow writes neither colour of 16 bits nor interlacing."""
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlace)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", data) + after + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def exif_with(orientation, endian="<"):
    exif = Image.Exif()
    exif.endian, exif[ORIENTATION] = endian, orientation
    return exif.tobytes()


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(
    ("mode", "options"),
    [("L", {}), ("CMYK", {}), ("RGB", {"keep_rgb": True})]
    + [("RGB", {"subsampling": each}) for each in range(3)],
)
def test_jpeg(mode, options, progressive):
    image = Image.merge(mode, picture().split()[: Image.getmodebands(mode)])
    assert_as_pillow(saved(image, "JPEG", progressive=progressive, **options))


def test_ycck():
    cmyk = saved(Image.merge("CMYK", picture().split()), "JPEG")
    ycck = bytearray(cmyk)
    ycck[cmyk.index(b"Adobe") + 11] = 2
    assert assert_as_pillow(bytes(ycck)) != assert_as_pillow(cmyk)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_png(mode):
    image = picture() if "A" in mode else picture().convert("RGB")
    assert_as_pillow(saved(image.convert(mode), "PNG"))


def test_png_with_a_small_palette_transparency_and_gamma():
    info = PngImagePlugin.PngInfo()
    info.add(b"gAMA", struct.pack(">I", 100_000))
    image = picture().convert("RGB").quantize(4)
    assert_as_pillow(saved(image, "PNG", bits=2, transparency=1, pnginfo=info))


@pytest.mark.parametrize(("colour", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_png_of_16_bits(colour, channels):
    values = np.random.default_rng(0).integers(0, 65536, (5, 7, channels)).astype(">u2")
    file = png(7, 5, 16, colour, values)
    expected = (values[..., :3] if channels > 2 else values[..., [0, 0, 0]]) >> 8
    # Pillow's own conversion makes nearly all of a grey picture white.
    for source in (file, Image.open(io.BytesIO(file))):
        np.testing.assert_array_equal(native_image(source).pixels, expected)


def test_interlaced_png():
    pixels = np.asarray(picture().convert("RGB"))
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2)]
    rows = [row for y, dy, x, dx in [*passes, (1, 2, 0, 1)] for row in pixels[y::dy, x::dx]]
    np.testing.assert_array_equal(assert_as_pillow(png(101, 75, 8, 2, rows, interlace=1)), pixels)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(10))
def test_orientation(kind, orientation):
    for endian in "<>":
        file = saved(picture().convert("RGB"), kind, exif=exif_with(orientation, endian))
        expected = assert_as_pillow(file)
        assert expected.size == ((75, 101) if 5 <= orientation <= 8 else (101, 75))
        np.testing.assert_array_equal(native_image(Image.open(io.BytesIO(file))).pixels, expected)


def test_orientation_in_other_places():
    image, exif, xmp = picture().convert("RGB"), exif_with(6), '<a tiff:Orientation="8"/>'
    profile, packet = PngImagePlugin.PngInfo(), PngImagePlugin.PngInfo()
    digits = exif.hex()
    profile.add_text(
        "Raw profile type exif", f"\nexif\n{len(exif)}\n{digits[:20]}\n{digits[20:]}\n", zip=True
    )
    packet.add_itxt("XML:com.adobe.xmp", xmp)
    for file in (
        saved(image, "JPEG", xmp=xmp.encode()),
        saved(image, "JPEG", xmp=xmp.encode(), exif=exif),
        saved(image, "PNG", pnginfo=profile),
        saved(image, "PNG", pnginfo=packet),
        png(101, 75, 8, 2, np.asarray(image), after=chunk(b"eXIf", exif[6:])),
    ):
        assert assert_as_pillow(file).size == (75, 101)


@pytest.mark.parametrize(
    ("kind", "options"), [("JPEG", {}), ("JPEG", {"progressive": True}), ("PNG", {})]
)
def test_a_file_that_is_cut_off_anywhere_is_refused(kind, options):
    file = saved(picture(20, 30).convert("RGB"), kind, **options)
    for size in range(4, len(file)):
        with pytest.raises(rushlight.Error, match=f"the {kind} is cut off"):
            native_image(file[:size])


def test_damage_is_refused_and_padding_is_not():
    jpeg = saved(picture().convert("RGB"), "JPEG")
    for damaged in (jpeg[:-600] + jpeg[-2:], jpeg[:-2] + jpeg[-600:]):
        with pytest.raises(rushlight.Error, match="cannot decode the JPEG: Corrupt"):
            native_image(damaged)
    assert_as_pillow(jpeg[:-2] + bytes(64) + jpeg[-2:])
    assert_as_pillow(jpeg + b"a video, as phones append")
    file = saved(picture(), "PNG", exif=exif_with(6))
    for place in (file.index(b"eXIf") + 20, len(file) // 2):
        with pytest.raises(rushlight.Error, match="cannot decode the PNG"):
            native_image(file[:place] + bytes([file[place] ^ 1]) + file[place + 1 :])


def test_limits():
    jpeg = saved(picture().convert("L"), "JPEG", progressive=True)
    sides = jpeg.index(b"\xff\xc2") + 5
    large = jpeg[:sides] + struct.pack(">HH", 12_000, 12_000) + jpeg[sides + 4 :]
    for file in (large, png(12_000, 12_000, 8, 2, []), png(2**31 - 1, 1, 8, 2, [])):
        with pytest.raises(rushlight.Error, match="at most 134217728 pixels and 65535 on a side"):
            native_image(file)
    # Without a refinement to follow it, a scan may be repeated.
    start = jpeg.index(b"\xff\xda")
    end = jpeg.index(b"\xff\xc4", start)
    scan = jpeg[start : start + 9] + b"\0" + jpeg[start + 10 : end]
    with pytest.raises(rushlight.Error, match="at most 100 scans"):
        native_image(jpeg[:start] + scan * 101 + b"\xff\xd9")


@pytest.mark.parametrize("kind", ["BMP", "GIF", "TIFF", "WebP"])
def test_another_format_is_named(kind, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(saved(picture(), kind))
    with pytest.raises(rushlight.Error, match=f"photo.jpg: {kind} is not supported; convert it"):
        native_image(tmp_path / "photo.jpg")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (b"\0\0\0\x18ftypheic", "HEIC is not supported"),
        (b"", "found an empty file"),
        (b"text", "expected a JPEG or a PNG"),
        ("missing.jpg", "missing.jpg"),
        (np.zeros((5, 6, 3)), r"found float64 \[5, 6, 3\]"),
        (np.zeros((5, 6, 2), np.uint8), "1, 3 or 4 channels"),
        (np.zeros((0, 6, 3), np.uint8), "found 6 x 0 pixels"),
        (Image.new("F", (2, 2)), "no fixed range"),
        (3, "expected an image"),
    ],
)
def test_what_is_no_image(given, message):
    with pytest.raises(rushlight.Error, match=message):
        native_image(given)


def test_arrays():
    rgba = np.asarray(picture())
    for array in (rgba, rgba[..., :3], rgba[..., :3].transpose(2, 0, 1)):
        np.testing.assert_array_equal(native_image(array).pixels, rgba[..., :3])
    np.testing.assert_array_equal(native_image(rgba[..., 0]).pixels, rgba[..., [0, 0, 0]])
