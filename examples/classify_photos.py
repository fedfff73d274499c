"""Names what is in photos, with a pretrained ResNet-18 compiled by Rushlight.

pip install timm scikit-image
python examples/classify_photos.py [PHOTO ...]
"""

import sys
import tempfile
from pathlib import Path

import skimage.data
import timm
import torch
from PIL import Image

import rushlight

SAMPLES = ("chelsea.png", "coffee.png", "motorcycle_left.png")
photos = sys.argv[1:] or [Path(skimage.data.__file__).with_name(name) for name in SAMPLES]

network = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
classes = timm.data.ImageNetInfo()

# Compile once. The file is all that a device needs: loading it takes neither timm nor PyTorch.
with tempfile.TemporaryDirectory() as folder:
    file = Path(folder, "resnet18.rush")
    rushlight.compile(torch.export.export(network, (torch.zeros(1, 3, 224, 224),))).save(file)
    model = rushlight.load(file)

for photo in photos:
    pixels = prepare(Image.open(photo).convert("RGB"))[None]
    logits = model(pixels)
    probability, index = logits[0].softmax(0).max(0)

    with torch.no_grad():
        expected = network(pixels)
    error = (logits - expected).abs().max() / expected.abs().max()
    print(f"{Path(photo).name}: {classes.index_to_description(int(index))}")
    print(f"  probability {probability:.0%}; differs from PyTorch by {error:.1e}")
