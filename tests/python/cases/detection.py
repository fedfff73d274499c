"""torchvision's operators."""

import torch
from torch.export import Dim
from torchvision import ops

from harness import Call, Case, case
from harness.modules import Function

COUNT = Dim("count", max=200)
IMAGES = {0: Dim("images", max=4), 2: Dim("height", max=20), 3: Dim("width", max=20)}


def boxes(count, size=16):
    corner = torch.rand(count, 2) * size
    return torch.cat([corner, corner + torch.rand(count, 2) * size], 1)


def region_calls(channels):
    """Beside ordinary regions, they have those that cross an edge, lie outside, hold the whole
    image, have no area, are inside out, and have corners that round from a half."""
    odd = [
        [-9.0, -5, 7, 8],
        [60, 70, 90, 80],
        [-40, -30, 70, 90],
        [4, 4, 4, 4],
        [15, 17, 3, 2],
        [-1, 1, 9, 13],
    ]
    calls = []
    for images, height, width, count in ((2, 9, 11, 3), (3, 14, 5, 40), (1, 2, 2, 1)):
        corners = torch.cat([boxes(count), torch.tensor(odd)])
        regions = torch.cat([torch.randint(images, (len(corners), 1)), corners], 1)
        calls.append((torch.randn(images, channels, height, width), regions))
    return [*calls, (calls[0][0], torch.zeros(0, 5))]


@case
def suppression_of_ties_and_of_no_boxes():
    """Whole coordinates give overlaps that equal the threshold, and rounded scores give ties."""
    calls = [(boxes(n, 5).round(), torch.rand(n).round(decimals=1)) for n in (30, 200, 1, 0)]
    calls.append((boxes(1).repeat(3, 1), torch.tensor([0.5, torch.nan, 0.5])))
    model = Function(lambda box, score: [ops.nms(box, score, limit) for limit in (0.5, 1 / 3, 0.0)])
    return Case(model, calls, (({0: COUNT}, {0: COUNT}),))


@case
def suppression_in_float64():
    calls = [(boxes(n, 5).round().double(), torch.rand(n).double()) for n in (60, 3)]
    model = Function(lambda box, score: [ops.nms(box, score, limit) for limit in (0.5, 1 / 3)])
    return Case(model, calls, (({0: COUNT}, {0: COUNT}),))


@case
def suppression_by_class_after_a_score_filter():
    def detect(box, logits):
        score, label = logits.sigmoid().max(1)
        by_class = ops.batched_nms(box, score, label, 0.3)
        good = score > 0.6
        kept = ops.nms(box[good], score[good], 0.4)
        return by_class, box[good][kept], kept[:5]

    calls = [(boxes(40), torch.randn(40, 3) + shift) for shift in (0, 1, -9)]
    return Case(Function(detect), calls)


@case
def aligned_regions():
    def pool(x, regions):
        return [
            ops.roi_align(x, regions, (3, 2), 0.5, ratio, aligned)
            for ratio, aligned in ((2, True), (1, False), (0, True), (-1, False))
        ]

    return Case(Function(pool), region_calls(5), ((IMAGES, {0: COUNT}),))


@case
def pooled_regions_and_the_places_of_their_maxima():
    def pool(x, regions):
        tied = x.round().masked_fill(x > 1.7, torch.nan)
        places = torch.ops.torchvision.roi_pool(tied, regions, 1.0, 2, 2)
        return ops.roi_pool(x, regions, (3, 2), 0.5), places

    return Case(Function(pool), region_calls(5), ((IMAGES, {0: COUNT}),))


@case
def position_sensitive_regions():
    def pool(x, regions):
        aligned = [ops.ps_roi_align(x, regions, (3, 2), 0.5, ratio) for ratio in (2, -1)]
        return aligned, torch.ops.torchvision.ps_roi_pool(x, regions, 0.5, 2, 3)

    return Case(Function(pool), region_calls(12), ((IMAGES, {0: COUNT}),))


@case
def deformable_convolutions():
    def forward(m, x):
        offsets, mask = m[0](x).split([24, 12], 1)
        return m[1](x, offsets * 5, mask.sigmoid()), m[3](x, m[2](x).round())

    window = {"kernel_size": (3, 2), "stride": (2, 1), "padding": (1, 2), "dilation": (1, 2)}
    layers = [
        torch.nn.Conv2d(6, 36, **window),
        ops.DeformConv2d(6, 9, groups=3, **window),
        torch.nn.Conv2d(6, 18, 3, padding=1),
        ops.DeformConv2d(6, 4, 3, padding=1, bias=False),
    ]
    calls = [(torch.randn(n, 6, h, w),) for n, h, w in ((2, 7, 6), (1, 13, 17), (3, 4, 4))]
    sizes = dict.fromkeys((0, 2, 3), Dim.DYNAMIC)
    return Case(Call(torch.nn.ModuleList(layers), forward), calls, ((sizes,),))
