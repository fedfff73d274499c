"""Preprocessing against transformers' image processors, and the models that take photos."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import skimage
import timm
import torch
import transformers
from PIL import Image
from transformers.image_utils import load_image

import rushlight
from rushlight import _native
from rushlight._images import native_image
from rushlight.pretrained._pixel_steps import pixel_steps

PHOTOS = Path(skimage.__file__).parent / "data"
ROCKET, CAT = PHOTOS / "rocket.jpg", PHOTOS / "chelsea.png"
SMALL = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 32,
}
RESNET = {"embedding_size": 8, "hidden_sizes": [16], "depths": [1]}
GREY = {"image_mean": [0.4], "image_std": [0.2]}


def timm_processor(**settings):
    return "TimmWrapper", {"pretrained_cfg": {"input_size": (3, 64, 64), **settings}}


PROCESSORS = [
    ("ViT", {}),
    *(("ViT", {"size": {"height": 50, "width": 90}, "resample": each}) for each in range(4)),
    ("ViT", {"do_resize": False, "do_rescale": False, "do_normalize": False}),
    ("ViT", GREY),
    ("Beit", {"do_center_crop": True, "size": 41, "crop_size": {"height": 30, "width": 56}}),
    ("Bit", {}),
    ("CLIP", {}),
    ("ConvNext", {}),
    ("ConvNext", {"size": {"shortest_edge": 224}, "crop_pct": 0.875}),
    ("DeiT", {}),
    ("DINOv3ViT", {}),
    ("EfficientNet", {"resample": 0, "size": 240}),
    ("EfficientNet", {"rescale_offset": True, "include_top": False}),
    ("Levit", {}),
    ("MobileNetV1", {}),
    ("MobileNetV2", {}),
    ("MobileViT", {}),
    ("PoolFormer", {}),
    ("PoolFormer", {"size": {"height": 224, "width": 224}}),
    ("Pvt", {}),
    ("Segformer", {}),
    ("Siglip", {}),
    *(timm_processor(interpolation=x) for x in ("nearest", "bilinear", "bicubic", "lanczos")),
    timm_processor(crop_mode="squash", crop_pct=0.9, input_size=(3, 48, 80)),
    timm_processor(input_size=(1, 64, 64), mean=(0.4,), std=(0.2,)),
]


def processor_of(family, settings):
    return getattr(transformers, f"{family}ImageProcessor")(**settings)


@pytest.mark.parametrize(("family", "settings"), PROCESSORS)
def test_the_processors_own_values(family, settings):
    """From its raw settings, which is all that a file of format 1 has."""
    processor = processor_of(family, settings)
    recorded = json.dumps({"preprocessing": json.loads(processor.to_json_string())})
    random = np.random.default_rng(0)
    for shape in ((427, 640), (903, 350), (224, 301), (37, 22), (5, 7)):
        image = Image.fromarray(random.integers(0, 256, (*shape, 3), np.uint8))
        found = _native.preprocess(recorded, native_image(image))
        given = image.convert("L") if settings is GREY or "(1, " in str(settings) else image
        expected = processor([given], return_tensors="pt")["pixel_values"][0]
        # A step of one byte is 4e-3 at the least.
        np.testing.assert_allclose(found, expected, rtol=0, atol=5e-4, err_msg=str(shape))


def test_an_unknown_class_is_checked_at_export_and_refused_in_an_old_file():
    class OtherImageProcessor(transformers.ViTImageProcessorPil):
        pass

    processor = OtherImageProcessor(size=32)
    assert pixel_steps(processor, 3)["resize"]["arithmetic"] == "pillow"
    old = json.dumps({"preprocessing": json.loads(processor.to_json_string())})
    with pytest.raises(
        rushlight.Error, match=r"OtherImageProcessor is not supported.*pixel_values"
    ):
        _native.preprocess(old, native_image(CAT))


@pytest.mark.parametrize(
    ("family", "settings"),
    [("Perceiver", {}), ("ViT", {"do_pad": True}), timm_processor(crop_mode="border")],
)
def test_what_differs_is_not_recorded(family, settings):
    with pytest.warns(UserWarning, match=f"{family}ImageProcessor cannot be reproduced"):
        assert pixel_steps(processor_of(family, settings), 3) is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"flip": True}, "flip.*not supported"),
        ({"channels": "YUV"}, "expected one of RGB, BGR, grey"),
        ({"mean": [0]}, "a number for each channel"),
        ({"std": [1, 0, 1]}, "no std of 0"),
        ({"crop": {"height": 10**9, "width": 1, "rounding": "down"}}, "from 1 to 4096 pixels"),
        ({"resize": {"shortest_edge": 999, "filter": "bicubic", "arithmetic": "torch"}}, "narrow"),
    ],
)
def test_bad_steps(change, message):
    steps = {"channels": "RGB", "rescale": 1, "mean": [0] * 3, "std": [1] * 3, **change}
    with pytest.raises(rushlight.Error, match=message):
        _native.preprocess(
            json.dumps({"pixel_steps": steps}), native_image(np.zeros((1, 60_000), np.uint8))
        )


def saved(model, folder):
    model.eval().save_pretrained(folder)
    processor = transformers.ConvNextImageProcessor(size={"shortest_edge": 32})
    processor.save_pretrained(folder)
    photos = [load_image(str(path)) for path in (ROCKET, CAT)]
    return processor(photos, return_tensors="pt")["pixel_values"]


def settings_of(model):
    return json.loads(model.attachments["task.json"])


@pytest.mark.parametrize("kind", ["ResNet", "Dinov2", "ViT without a pooler", "IJepa", "timm"])
def test_backbones(kind, tmp_path):
    if kind == "timm":
        model = timm.create_model("test_resnet", num_classes=0).eval()
        timm.models._hub.save_for_hf(model, tmp_path, safe_serialization=True)
        pixels = torch.randn(2, *model.pretrained_cfg["input_size"])
        expected = model(pixels)
    else:
        family = kind.split()[0]
        config = getattr(transformers, f"{family}Config")(**(RESNET if kind == "ResNet" else SMALL))
        options = {"add_pooling_layer": False} if family == "ViT" else {}
        model = getattr(transformers, f"{family}Model")(config, **options)
        pixels = saved(model, tmp_path)
        output = model(pixels)
        pooled = {"ViT": output[0][:, 0], "IJepa": output[0].mean(1)}
        expected = pooled[family] if family in pooled else output.pooler_output.flatten(1)
    ours = rushlight.pretrained.export(tmp_path).load()
    settings = settings_of(ours)
    assert settings["task"] == "image encoding" and settings["pixel_steps"]
    torch.testing.assert_close(ours(pixels)[settings["embedding"]], expected)


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    """Its folder, and its logits for the two photos."""
    folder = tmp_path_factory.mktemp("classifier")
    torch.manual_seed(0)
    config = transformers.ResNetConfig(problem_type="multi_label_classification", **RESNET)
    model = transformers.ResNetForImageClassification(config)
    pixels = saved(model, folder)
    return folder, pixels, model(pixels).logits.detach()


def test_run_takes_photos(classifier, cli, tmp_path):
    folder, _, logits = classifier
    program = rushlight.pretrained.export(folder)
    assert settings_of(program.load())["problem_type"] == "multi_label_classification"
    program.save(tmp_path / "m.rush")
    cli("run", tmp_path / "m.rush", "--input", ROCKET, CAT, "--output", tmp_path / "out.npz")
    torch.testing.assert_close(torch.from_numpy(np.load(tmp_path / "out.npz")["output_0"]), logits)
    cli("bench", tmp_path / "m.rush", "--input", ROCKET, "--runs", "1")
    gif = PHOTOS / "no_time_for_that_tiny.gif"
    assert "GIF is not supported" in cli("run", tmp_path / "m.rush", "-i", gif, status=1).stderr


def test_calibration_takes_a_folder_of_photos(classifier, tmp_path):
    folder, pixels, _ = classifier
    for name, photo in (("a/1.JPG", ROCKET), ("b/2.png", CAT), (".hidden/3.png", CAT)):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).symlink_to(photo)
    (tmp_path / "labels.txt").touch()

    def report(calibration, validation):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return rushlight.pretrained.export(
                folder, quantize="int8", calibration=calibration, validation=validation
            ).report

    assert report(tmp_path, [CAT]) == report([(x[None],) for x in pixels], [(pixels[1:],)])
    Image.open(CAT).save(tmp_path / "4.webp")
    with pytest.raises(rushlight.Error, match=r"calibration: .*4\.webp: WebP is not supported"):
        report(tmp_path, None)


def test_without_preprocessing_the_message_says_what_to_give(cli, tmp_path):
    exported = torch.export.export(torch.nn.Conv2d(3, 8, 1), (torch.randn(1, 3, 8, 8),))
    torch.export.save(exported, tmp_path / "m.pt2")
    (tmp_path / "photos/rockets").mkdir(parents=True)
    (tmp_path / "photos/rockets/1.jpg").symlink_to(ROCKET)
    settings = {"task": "image encoding", "pixel_steps": None, "preprocessing": {}}
    attachments = {"task.json": json.dumps(settings).encode()}
    rushlight.compile(exported, attachments=attachments).save(tmp_path / "differs.rush")
    quantize = ("compile", "m.pt2", "-o", "m.rush", "-q", "int8", "--calibration")
    for command in (
        ("run", "m.pt2", "--input", ROCKET),
        ("run", "differs.rush", "--input", ROCKET),
        ("verify", "m.pt2", "--input", ROCKET),
        (*quantize, "photos"),
        (*quantize, ROCKET),
    ):
        message = cli(*command, cwd=tmp_path, status=1).stderr
        assert "records no preprocessing" in message
        assert "give a .npy of float32 [1, 3, 8, 8] for input 'input'" in message


@pytest.mark.full
@pytest.mark.parametrize("name", ["microsoft/resnet-50", "timm/resnet18.a1_in1k"])
def test_a_published_classifier_gives_its_pipelines_top_five(name, cli, tmp_path):
    rushlight.pretrained.export(name).save(tmp_path / "m.rush")
    pipeline = transformers.pipeline("image-classification", name)
    for photo in (ROCKET, CAT):
        expected = pipeline(str(photo))
        found = rushlight.Classifier(tmp_path / "m.rush").classify(photo)[:5]
        assert [x.label for x in found] == [x["label"] for x in expected]
        assert [x.score for x in found] == pytest.approx([x["score"] for x in expected], abs=1e-4)
        printed = cli("classify", tmp_path / "m.rush", photo).stdout
        places = [printed.index(x["label"]) for x in expected]
        assert places == sorted(places)


@pytest.mark.full
def test_a_published_backbone():
    name = "facebook/dinov2-small"
    expected = transformers.pipeline("image-feature-extraction", name)(str(ROCKET), pool=True)
    found = rushlight.Embedder(rushlight.pretrained.export(name)).embed([ROCKET])
    np.testing.assert_allclose(found, expected, atol=1e-3)
