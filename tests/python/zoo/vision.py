"""Classifiers, segmenters and detectors."""

import torch
import transformers
from torch import nn
from torchvision import models
from torchvision.models import convnext as convnext_parts
from torchvision.models import efficientnet as efficientnet_parts
from torchvision.models import segmentation

from bench.models import imitate_training
from harness import Call, Case, case
from zoo import ONE_LAYER_EACH, dynamic_case


def _any_batch(model: nn.Module) -> Case:
    imitate_training(model, torch.randn(8, 3, 64, 64))
    return dynamic_case(model, [(torch.randn(n, 3, 64, 64),) for n in (2, 1, 5)], [(0,)])


def _any_image(model: nn.Module, side: int = 64) -> Case:
    imitate_training(model, torch.randn(8, 3, side, side))
    sizes = [(2, side, side), (1, side + 16, side + 32), (3, side + 9, side - 3)]
    return dynamic_case(model, [(torch.randn(n, 3, h, w),) for n, h, w in sizes], [(0, 2, 3)])


def _mobilenet_v3() -> models.MobileNetV3:
    blocks, _ = models.mobilenetv3._mobilenet_v3_conf("mobilenet_v3_small")
    return models.MobileNetV3(blocks[:5], 32, num_classes=10)


def _backbone(outputs: dict[str, str]) -> nn.Module:
    return models._utils.IntermediateLayerGetter(_mobilenet_v3().features, outputs)


@case
def mobilenet_v2() -> Case:
    return _any_batch(models.MobileNetV2(10, 0.25, [[1, 16, 1, 1], [6, 24, 2, 2]]))


@case
def mobilenet_v3() -> Case:
    return _any_batch(_mobilenet_v3())


@case
def resnet() -> Case:
    return _any_batch(models.ResNet(models.resnet.BasicBlock, [1, 1, 1, 1], 10))


@case
def efficientnet() -> Case:
    blocks = [
        efficientnet_parts.FusedMBConvConfig(1, 3, 1, 8, 8, 1),
        efficientnet_parts.MBConvConfig(4, 5, 2, 8, 16, 2),
    ]
    return _any_batch(models.EfficientNet(blocks, 0.2, num_classes=10))


@case
def convnext() -> Case:
    blocks = [convnext_parts.CNBlockConfig(8, 16, 1), convnext_parts.CNBlockConfig(16, None, 1)]
    return _any_batch(models.ConvNeXt(blocks, num_classes=10))


@case
def shufflenet() -> Case:
    return _any_batch(models.ShuffleNetV2([2, 1, 1], [8, 16, 32, 64, 64], 10))


@case
def vit() -> Case:
    return _any_batch(models.VisionTransformer(64, 16, 1, 2, 32, 64, num_classes=10))


@case
def swin() -> Case:
    return _any_batch(models.SwinTransformer([4, 4], 16, [2, 1], [2, 2], [7, 7], num_classes=10))


@case
def lraspp() -> Case:
    return _any_image(segmentation.LRASPP(_backbone({"1": "low", "5": "high"}), 16, 40, 5), 96)


@case
def deeplabv3() -> Case:
    head = segmentation.deeplabv3.DeepLabHead(40, 5)
    return _any_image(segmentation.DeepLabV3(_backbone({"1": "low", "5": "out"}), head), 96)


@case
def detr() -> Case:
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], out_features=["stage2"]
    )
    config = transformers.DetrConfig(backbone_config=backbone, num_queries=5, **ONE_LAYER_EACH)
    model = transformers.DetrForObjectDetection(config)
    return _any_image(Call(model, lambda model, pixels: model(pixel_values=pixels)[:2]))


@case
def dinov2() -> Case:
    config = transformers.Dinov2Config(
        hidden_size=32, num_hidden_layers=1, num_attention_heads=2, image_size=48, patch_size=8
    )
    model = transformers.Dinov2Model(config)
    return _any_image(Call(model, lambda model, pixels: model(pixel_values=pixels)[:1]))
