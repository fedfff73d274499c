"""Pretrained models with real inputs. No photo or sentence serves both to calibrate and to test."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from bench.models.workload import FirstOutput
from bench.recipes import Arguments

# Photos that Python packages ship.
CALIBRATION_PHOTOS = "astronaut coffee motorcycle_left coins brick grass hubble_deep_field retina"
TEST_PHOTOS = "chelsea rocket camera clock_motion gravel moon ihc page china flower grace_hopper"
_PHOTO_FOLDERS = ("skimage/data", "sklearn/datasets/images", "matplotlib/mpl-data/sample_data")
SENTENCES = Path(__file__).with_name("sentences.txt").read_text().splitlines()
TOKENS = 32


@dataclass(frozen=True)
class Task:
    module: nn.Module
    #: The one that docs/quantization.md recommends for this kind of model.
    scheme: str
    calibration: list[Arguments]
    test: list[Arguments]
    #: The class that stands for nothing, such as a blank frame.
    background: int | None = None
    #: Whether the outputs are embeddings, and not a score for each class.
    embeds: bool = False


def photo_crops(photos: str, each: int, size: int, mean: object, std: object) -> list[Arguments]:
    """`each` random crops of every photo, taking the photos in turn."""
    from PIL import Image
    from torchvision.transforms import v2

    def opened(name: str) -> Image.Image:
        for folder in _PHOTO_FOLDERS:
            package, _, within = folder.partition("/")
            root = Path(importlib.util.find_spec(package).origin).parent
            for file in (root / within).glob(f"{name}.*"):
                return Image.open(file).convert("RGB")
        raise FileNotFoundError(f"no photo {name!r} in {', '.join(_PHOTO_FOLDERS)}")

    steps = [v2.RandomResizedCrop(size, (0.4, 1)), v2.RandomHorizontalFlip(), v2.PILToTensor()]
    prepare = v2.Compose([*steps, v2.ToDtype(torch.float32, scale=True), v2.Normalize(mean, std)])
    images = [opened(name) for name in photos.split()]
    torch.manual_seed(0)
    return [(prepare(image)[None].contiguous(),) for image in images * each]


def image_classifier(name: str, scheme: str) -> Task:
    import timm

    module = timm.create_model(f"hf_hub:timm/{name}", pretrained=True).eval()
    config = timm.data.resolve_model_data_config(module)
    crops = partial(photo_crops, size=224, mean=config["mean"], std=config["std"])
    return Task(module, scheme, crops(CALIBRATION_PHOTOS, 4), crops(TEST_PHOTOS, 36))


def object_detector(name: str) -> Task:
    """The outputs are the class scores of each query."""
    import transformers

    model = transformers.AutoModelForObjectDetection.from_pretrained(name)
    config = transformers.AutoImageProcessor.from_pretrained(name)
    crops = partial(photo_crops, size=384, mean=config.image_mean, std=config.image_std)
    samples = crops(CALIBRATION_PHOTOS, 2), crops(TEST_PHOTOS, 8)
    module = FirstOutput(model, "logits").eval()
    return Task(module, "int8-dynamic", *samples, background=model.config.num_labels)


class _Classifier(nn.Module):
    def __init__(self, name: str) -> None:
        import transformers

        super().__init__()
        self.model = transformers.AutoModelForSequenceClassification.from_pretrained(name)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.model(input_ids=input_ids, attention_mask=attention_mask).logits


class _Embedder(nn.Module):
    def __init__(self, name: str) -> None:
        import transformers

        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(name, add_pooling_layer=False)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        tokens = self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        return nn.functional.normalize((tokens * attention_mask[..., None]).sum(1))


def text_model(name: str, embeds: bool) -> Task:
    """On sentences and pairs of them, which may disagree, padded to one length."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    options = {"padding": "max_length", "truncation": True, "max_length": TOKENS}

    def texts(sentences: list[str], pairings: int) -> list[Arguments]:
        pairs = [
            f"{sentences[i - distance]} {sentence}"
            for distance in range(1, pairings + 1)
            for i, sentence in enumerate(sentences)
        ]
        batches = [tokenizer(text, return_tensors="pt", **options) for text in sentences + pairs]
        return [(batch["input_ids"], batch["attention_mask"]) for batch in batches]

    module = (_Embedder if embeds else _Classifier)(name).eval()
    samples = texts(SENTENCES[::2], 1), texts(SENTENCES[1::2], 11)
    return Task(module, "int8-dynamic", *samples, embeds=embeds)


def speech_recognizer(name: str) -> Task:
    """On the first three seconds of synthetic speech. The outputs are each frame's scores."""
    import transformers

    from bench.speaker import RATE, spoken

    model = transformers.AutoModelForCTC.from_pretrained(name)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    options = {"padding": "max_length", "truncation": True, "max_length": 3 * RATE}
    clips: list[Arguments] = [
        (extractor(spoken(text), sampling_rate=RATE, return_tensors="pt", **options).input_values,)
        for text in SENTENCES
    ]
    module = FirstOutput(model, "logits").eval()
    return Task(module, "int8-dynamic", clips[::4], clips[1::2], model.config.pad_token_id)


TASKS: dict[str, Callable[[], Task]] = {
    "mobilenet_v3_small": partial(image_classifier, "mobilenetv3_small_100.lamb_in1k", "int8"),
    "mobilenet_v2": partial(image_classifier, "mobilenetv2_100.ra_in1k", "int8"),
    "efficientnet_b0": partial(image_classifier, "efficientnet_b0.ra_in1k", "int8"),
    "resnet18": partial(image_classifier, "resnet18.a1_in1k", "int8"),
    "resnet50": partial(image_classifier, "resnet50.a1_in1k", "int8"),
    "vit_small": partial(
        image_classifier, "vit_small_patch16_224.augreg_in21k_ft_in1k", "int8-dynamic"
    ),
    "detr": partial(object_detector, "facebook/detr-resnet-50"),
    "distilbert_sst2": partial(
        text_model, "distilbert/distilbert-base-uncased-finetuned-sst-2-english", embeds=False
    ),
    "minilm": partial(text_model, "sentence-transformers/all-MiniLM-L6-v2", embeds=True),
    "wav2vec2": partial(speech_recognizer, "facebook/wav2vec2-base-960h"),
}


@torch.no_grad()
def outputs_of(model: Callable[..., Tensor], samples: list[Arguments]) -> Tensor:
    return torch.cat([model(*sample) for sample in samples])
