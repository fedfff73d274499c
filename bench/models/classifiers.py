"""Image classifiers."""

# The libraries of models are partly untyped.
# mypy: disable-error-code="import-untyped, no-untyped-call"

from torch import nn

from bench.models.workload import FirstOutput, Workload, images, imitate_training, workload_of


def image_classifier(name: str) -> Workload:
    """A torchvision classifier on one 224 by 224 image."""
    import torchvision

    module = torchvision.models.get_model(name)
    has_statistics = any(isinstance(layer, nn.BatchNorm2d) for layer in module.modules())
    imitate_training(module, images(8) if has_statistics else None)
    return Workload(module, (images(1),), (images(1),))


def configured_classifier(name: str, batch: int, height: int, width: int) -> Workload:
    """A torchvision classifier of 100 classes, on images of any size."""
    import torchvision

    module = torchvision.models.get_model(name, num_classes=100)
    return workload_of(module, lambda: images(batch, height, width))


def densenet() -> Workload:
    """DenseNet-121's layers, with about half as many in each block."""
    import torchvision

    module = torchvision.models.DenseNet(block_config=(4, 6, 12, 8), num_classes=100)
    return workload_of(module, lambda: images(1))


def resnext() -> Workload:
    """ResNeXt's blocks of 32 groups, six of them."""
    from torchvision.models.resnet import Bottleneck, ResNet

    module = ResNet(Bottleneck, [1, 2, 2, 1], num_classes=100, groups=32, width_per_group=4)
    return workload_of(module, lambda: images(1, 193, 257))


def mobilevit() -> Workload:
    """MobileViT-XS, whose transformer blocks attend across patches, with 100 classes."""
    import transformers

    config = transformers.MobileViTConfig(
        hidden_sizes=[96, 120, 144],
        neck_hidden_sizes=[16, 32, 48, 64, 80, 96, 384],
        id2label={label: str(label) for label in range(100)},
    )
    module = FirstOutput(transformers.MobileViTForImageClassification(config))
    return workload_of(module, lambda: images(1, 256, 256))
