"""Puts the demo page, the JavaScript package and a pretrained classifier into one folder."""

import argparse
import json
import shutil
from pathlib import Path

import timm
import torch

import rushlight

HERE = Path(__file__).parent


def build(folder: Path, name: str) -> None:
    shutil.copytree(HERE.parent / "dist", folder / "rushlight", dirs_exist_ok=True)
    for file in ("index.html", "main.js", "style.css"):
        shutil.copy(HERE / file, folder)

    network = timm.create_model(f"hf_hub:{name}", pretrained=True).eval()
    training = timm.data.resolve_model_data_config(network)
    example = torch.zeros(1, *training["input_size"])
    rushlight.compile(network, (example,), backend="webgpu,cpu").save(folder / "model.rush")
    classes = timm.data.ImageNetInfo()
    card = {
        "name": name.split("/")[-1].split(".")[0],
        "size": example.shape[-1],
        "crop": training["crop_pct"],
        "mean": training["mean"],
        "std": training["std"],
        "labels": [
            classes.index_to_description(i).split(",")[0] for i in range(classes.num_classes())
        ],
    }
    (folder / "model.json").write_text(json.dumps(card))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="an ImageNet-1k model")
    arguments = parser.parse_args()
    build(arguments.folder, arguments.model)
