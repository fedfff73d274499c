"""Pretrained models with real inputs. No photo or sentence serves both to calibrate and to test."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from bench.recipes import Arguments

# From those that scikit-image ships.
CALIBRATION_PHOTOS = "astronaut coffee motorcycle_left coins brick grass hubble_deep_field retina"
TEST_PHOTOS = "chelsea rocket camera clock_motion gravel moon ihc page"
SENTENCES = Path(__file__).with_name("sentences.txt").read_text().splitlines()
TOKENS = 32


@dataclass(frozen=True)
class Task:
    module: nn.Module
    calibration: list[Arguments]
    test: list[Arguments]


def image_classifier(name: str) -> Task:
    """On each photo, and on two of its corners."""
    import skimage.data
    import timm
    from PIL import Image

    module = timm.create_model(f"hf_hub:{name}", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(module))

    def views(photos: str) -> list[Arguments]:
        images = []
        for photo in photos.split():
            [file] = Path(skimage.data.__file__).parent.glob(f"{photo}.*")
            whole = Image.open(file).convert("RGB")
            right, bottom = whole.size
            images += [
                whole,
                whole.crop((0, 0, right * 2 // 3, bottom * 2 // 3)),
                whole.crop((right // 3, bottom // 3, right, bottom)),
            ]
        return [(prepare(image)[None],) for image in images]

    return Task(module, views(CALIBRATION_PHOTOS), views(TEST_PHOTOS))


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


def text_model(name: str, make: Callable[[str], nn.Module]) -> Task:
    """On sentences that are padded to one length."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    samples: list[Arguments] = []
    for sentence in SENTENCES:
        batch = tokenizer(sentence, padding="max_length", max_length=TOKENS, return_tensors="pt")
        samples.append((batch["input_ids"], batch["attention_mask"]))
    return Task(make(name).eval(), samples[::2], samples[1::2])


TASKS: dict[str, Callable[[], Task]] = {
    "resnet18": lambda: image_classifier("timm/resnet18.a1_in1k"),
    "resnet50": lambda: image_classifier("timm/resnet50.a1_in1k"),
    "distilbert_sst2": lambda: text_model(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english", _Classifier
    ),
    "minilm": lambda: text_model("sentence-transformers/all-MiniLM-L6-v2", _Embedder),
}


@torch.no_grad()
def outputs_of(model: Callable[..., Tensor], samples: list[Arguments]) -> Tensor:
    return torch.cat([model(*sample) for sample in samples])
