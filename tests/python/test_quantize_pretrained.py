"""With its default options, quantizing leaves a trained model that still does its job."""

import pytest
import torch

import rushlight
from bench.speaker import RATE, spoken

pytestmark = pytest.mark.full


def photo_crops(count):
    """Random crops of four photographs in turn, prepared for an ImageNet classifier."""
    import skimage.data
    from torchvision.transforms import v2

    prepare = v2.Compose(
        [
            v2.ToImage(),
            v2.RandomResizedCrop(224, (0.5, 1)),
            v2.RandomHorizontalFlip(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )
    photos = [
        getattr(skimage.data, name)() for name in ("chelsea", "coffee", "astronaut", "rocket")
    ]
    crops = [prepare(photos[i % len(photos)]) for i in range(count)]
    return [crop.as_subclass(torch.Tensor)[None].contiguous() for crop in crops]


def share_of_float32(program, module):
    return program.inspect()["weight_bytes"] / sum(w.nbytes for w in module.parameters())


@pytest.mark.parametrize("name", ["mobilenetv3_small_100.lamb_in1k", "efficientnet_b0.ra_in1k"])
def test_a_depthwise_network_keeps_its_classes_in_int8(name):
    import timm

    torch.manual_seed(0)
    crops = photo_crops(128)
    module = timm.create_model(name, pretrained=True).eval().requires_grad_(False)
    program = rushlight.compile(module, (crops[0],), quantize="int8", calibration=crops[:32])
    model = program.load()
    assert sum(model(x).argmax() == module(x).argmax() for x in crops[32:]) >= 0.85 * 96
    assert share_of_float32(program, module) <= 0.4


def test_wav2vec2_keeps_its_transcript_in_dynamic_int8():
    import transformers

    name = "facebook/wav2vec2-base-960h"
    processor = transformers.AutoProcessor.from_pretrained(name)
    module = transformers.Wav2Vec2ForCTC.from_pretrained(name).requires_grad_(False)
    speech = spoken("Thank you very much for your help, and have a wonderful day.")
    audio = processor(speech, sampling_rate=RATE, return_tensors="pt").input_values
    exported = torch.export.export(module, (audio,))
    program = rushlight.compile(exported, quantize="int8-dynamic", report=False)
    found, wanted = (
        processor.decode(m(audio).logits[0].argmax(-1)) for m in (program.load(), module)
    )
    assert found == wanted != ""
    assert share_of_float32(program, module) <= 0.5
