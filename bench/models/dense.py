"""Models that give a value for each pixel or place: detectors, segmenters and image generators."""

# Calling a module gives Any, and the libraries of models are partly untyped.
# mypy: disable-error-code="import-untyped, no-any-return, no-untyped-call"

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.models.workload import FirstOutput, Residual, Workload, images, workload_of


def _layer(
    inputs: int, outputs: int, size: int, stride: int = 1, activation: type[nn.Module] = nn.SiLU
) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


class _CrossStage(nn.Module):
    """Half of the channels go through residual blocks, and every stage of them is joined."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.split, self.join = _layer(inputs, outputs, 1), _layer((2 + depth) * half, outputs, 1)
        self.blocks = nn.ModuleList(
            Residual(_layer(half, half, 3), _layer(half, half, 3)) for _ in range(depth)
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.split(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(block(parts[-1]))
        return self.join(torch.cat(parts, 1))


class _PoolingPyramid(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.narrow = _layer(channels, channels // 2, 1)
        self.join = _layer(2 * channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.narrow(x)]
        for _ in range(3):
            parts.append(functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.join(torch.cat(parts, 1))


class _Detector(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()

        def stage(channels: int, depth: int) -> nn.Sequential:
            halve = _layer(channels // 2, channels, 3, 2)
            return nn.Sequential(halve, _CrossStage(channels, channels, depth))

        self.to_fine = nn.Sequential(_layer(3, 16, 3, 2), stage(32, 1), stage(64, 2))
        self.to_middle = stage(128, 2)
        self.to_coarse = nn.Sequential(stage(256, 1), _PoolingPyramid(256))
        self.up = nn.ModuleList([_CrossStage(384, 128), _CrossStage(192, 64)])
        self.halve = nn.ModuleList([_layer(64, 64, 3, 2), _layer(128, 128, 3, 2)])
        self.down = nn.ModuleList([_CrossStage(192, 128), _CrossStage(384, 256)])
        self.heads = nn.ModuleList(
            nn.Sequential(_layer(channels, 80, 3), _layer(80, 80, 3), nn.Conv2d(80, 4 + classes, 1))
            for channels in (64, 128, 256)
        )

    def forward(self, image: Tensor) -> Tensor:
        fine = self.to_fine(image)
        middle = self.to_middle(fine)
        coarse = self.to_coarse(middle)
        middle = self.up[0](torch.cat([functional.interpolate(coarse, scale_factor=2), middle], 1))
        fine = self.up[1](torch.cat([functional.interpolate(middle, scale_factor=2), fine], 1))
        middle = self.down[0](torch.cat([self.halve[0](fine), middle], 1))
        coarse = self.down[1](torch.cat([self.halve[1](middle), coarse], 1))
        levels = zip(self.heads, (fine, middle, coarse), strict=True)
        found = torch.cat([head(level).flatten(2) for head, level in levels], 2)
        return torch.cat([found[:, :4], found[:, 4:].sigmoid()], 1)


def detector() -> Workload:
    """One stage with SiLU, of about the size of a nano YOLO, up to the suppression of boxes."""
    return workload_of(_Detector(80), lambda: images(1, 352, 480))


def _two_layers(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        _layer(inputs, outputs, 3, activation=nn.ReLU),
        _layer(outputs, outputs, 3, activation=nn.ReLU),
    )


class _UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.down = nn.ModuleList(_two_layers(a, b) for a, b in pairwise((3, *widths)))
        steps = list(pairwise(reversed(widths)))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, 2) for a, b in steps)
        self.up = nn.ModuleList(_two_layers(2 * b, b) for _, b in steps)
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for layers in self.down:
            skips.append(layers(functional.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for enlarge, layers in zip(self.enlarge, self.up, strict=True):
            x = layers(torch.cat([skips.pop(), enlarge(x)], 1))
        return self.head(x).softmax(1)


def unet() -> Workload:
    """Four levels, with transposed convolutions and a softmax over two classes."""
    return workload_of(_UNet((16, 32, 64, 128)), lambda: images(1, 256, 256))


def upscaler() -> Workload:
    """Doubles a frame of 360 by 640, with 12 to 24 channels, PReLU and a pixel shuffle."""
    layers: list[nn.Module] = []
    for inputs, outputs, size in ((3, 24, 5), (24, 12, 1), (12, 12, 3), (12, 12, 3), (12, 24, 1)):
        layers += [nn.Conv2d(inputs, outputs, size, padding=size // 2), nn.PReLU(outputs)]
    module = nn.Sequential(*layers, nn.Conv2d(24, 12, 3, padding=1), nn.PixelShuffle(2))
    return workload_of(module, lambda: images(1, 360, 640))


class _TimedResidual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = (
            nn.Sequential(
                nn.GroupNorm(32, channels), nn.SiLU(), nn.Conv2d(channels, channels, 3, 1, 1)
            )
            for _ in range(2)
        )
        self.time = nn.Sequential(nn.SiLU(), nn.Linear(channels, channels))

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        return x + self.second(self.first(x) + self.time(time)[..., None, None])


class _Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.merge = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        parts = self.query(x), self.key(context), self.value(context)
        q, k, v = (part.unflatten(2, (-1, 64)).transpose(1, 2) for part in parts)
        return self.merge(
            functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        )


class _DiffusionBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.before, self.after = _TimedResidual(width), _TimedResidual(width)
        self.enter = nn.Sequential(nn.GroupNorm(32, width), nn.Conv2d(width, width, 1))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.to_itself, self.to_text = _Attention(width), _Attention(width)
        self.widen, self.narrow = nn.Linear(width, 8 * width), nn.Linear(4 * width, width)
        self.leave = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor, time: Tensor, text: Tensor) -> Tensor:
        x = self.before(x, time)
        tokens = self.enter(x).flatten(2).transpose(1, 2)
        normal = self.norms[0](tokens)
        tokens = tokens + self.to_itself(normal, normal)
        tokens = tokens + self.to_text(self.norms[1](tokens), text)
        values, gates = self.widen(self.norms[2](tokens)).chunk(2, -1)
        tokens = tokens + self.narrow(values * functional.gelu(gates))
        return self.after(x + self.leave(tokens.transpose(1, 2).reshape(x.shape)), time)


def diffusion_block() -> Workload:
    """Two residual blocks with group norm around attention to the image and to 77 tokens."""
    module = workload_of(_DiffusionBlock(192), lambda: torch.empty(0)).module
    shapes = (1, 192, 32, 32), (1, 192), (1, 77, 192)
    inputs, other_inputs = (tuple(map(torch.randn, shapes)) for _ in range(2))
    return Workload(module, inputs, other_inputs)


def segmenter() -> Workload:
    """LR-ASPP on a dilated MobileNetV3, with 21 classes at the image's size."""
    from torchvision.models import segmentation

    module = segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)
    return workload_of(FirstOutput(module, "out"), lambda: images(1, 321, 321))


def segformer() -> Workload:
    """SegFormer-B0, with 19 classes."""
    import transformers

    config = transformers.SegformerConfig(id2label={label: str(label) for label in range(19)})
    module = FirstOutput(transformers.SegformerForSemanticSegmentation(config))
    return workload_of(module, lambda: images(1, 224, 288))


def style_transfer() -> Workload:
    """A narrow feed-forward stylizer, with reflected borders and instance norm."""

    def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
        return nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode="reflect")

    def layer(inputs: int, outputs: int, size: int, stride: int = 1) -> list[nn.Module]:
        norm = nn.InstanceNorm2d(outputs, affine=True)
        return [convolution(inputs, outputs, size, stride), norm, nn.ReLU()]

    layers = [*layer(3, 16, 9), *layer(16, 32, 3, 2), *layer(32, 64, 3, 2)]
    layers += [Residual(*layer(64, 64, 3), *layer(64, 64, 3)[:2]) for _ in range(4)]
    for channels in (64, 32):
        layers += [nn.Upsample(scale_factor=2), *layer(channels, channels // 2, 3)]
    return workload_of(nn.Sequential(*layers, convolution(16, 3, 9)), lambda: images(1, 180, 244))


class _Sine(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.sin(2 * x)


def siren() -> Workload:
    """A sine-activated MLP that gives the colours of an image at 5,001 places."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise((2, 128, 128, 128, 128)):
        layers += [nn.Linear(inputs, outputs), _Sine()]
    return workload_of(nn.Sequential(*layers, nn.Linear(128, 3)), lambda: torch.randn(5001, 2))


def pose_estimator() -> Workload:
    """ResNet-18 and three transposed convolutions, giving a heat map for each of 17 joints."""
    import torchvision

    layers = list(torchvision.models.resnet18().children())[:-2]
    for inputs in (512, 128, 128):
        layers += [nn.ConvTranspose2d(inputs, 128, 4, 2, 1), nn.BatchNorm2d(128), nn.ReLU()]
    return workload_of(nn.Sequential(*layers, nn.Conv2d(128, 17, 1)), lambda: images(1, 256, 192))


class _LineReader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for i, (inputs, outputs) in enumerate(pairwise((3, 32, 64, 128, 192))):
            layers += [_layer(inputs, outputs, 3, 1, nn.ReLU), nn.MaxPool2d((2, 2 if i < 2 else 1))]
        self.features = nn.Sequential(*layers)
        self.sequence = nn.LSTM(2 * 192, 96, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * 96, 97)

    def forward(self, lines: Tensor) -> Tensor:
        columns = self.features(lines).flatten(1, 2).transpose(1, 2)
        return self.head(self.sequence(columns)[0]).log_softmax(-1)


def line_reader() -> Workload:
    """A CRNN, which gives 97 characters' scores for each column of 4 lines of text."""
    return workload_of(_LineReader(), lambda: images(4, 32, 204))
