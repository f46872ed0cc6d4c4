"""The mo-MIND and MIND descriptors, differentiable. cpp/descriptor.hpp states the equations."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from .grids import constant, full_precision

RING = ((-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1))
_CROSS = ((1, 0), (-1, 0), (0, 1), (0, -1))
_PATCH_RADIUS = 2


def describe(
    images: Tensor,
    offsets: Sequence[tuple[int, int]] = RING,
    modified: bool = True,
    sharpness: float = 0.2,
    guard: float = 0.05,
) -> Tensor:
    """(count, 1, Y, X) images to (count, offsets, Y, X). Offsets are (x, y); MIND is unmodified."""
    if modified:
        variance = _variance_of_patch_means(images)
    else:
        variance = _patch_distances(images, _CROSS).mean(1, keepdim=True)
    floor = guard * variance.mean((2, 3), keepdim=True) + 1e-30
    exponent = (_patch_distances(images, offsets) + floor) * (-sharpness / (variance + floor))
    return exponent.clamp(min=-40).exp()


def _shifted(images: Tensor, offsets: Sequence[tuple[int, int]], reach: int) -> Tensor:
    """A channel per offset, each `reach` pixels smaller on every side."""
    height, width = images.shape[2:]
    views = [
        images[..., reach + y : height - reach + y, reach + x : width - reach + x]
        for x, y in offsets
    ]
    return torch.cat(views, 1)


def _patch_distances(images: Tensor, offsets: Sequence[tuple[int, int]]) -> Tensor:
    reach = max(abs(step) for offset in offsets for step in offset)
    padded = F.pad(images, [reach + _PATCH_RADIUS] * 4, mode="replicate")
    squares = (_shifted(padded, offsets, reach) - _shifted(padded, [(0, 0)], reach)).square()
    taps = constant((1, 4, 6, 4, 1), images.device).flatten().to(images.dtype) / 16
    weights = taps.outer(taps).expand(len(offsets), 1, -1, -1)
    with full_precision(images):
        return F.conv2d(squares, weights, groups=len(offsets))


def _variance_of_patch_means(images: Tensor) -> Tensor:
    means = F.avg_pool2d(F.pad(images, [2] * 4, mode="replicate"), 3, stride=1)
    # Moments about the centre lose no digits in bright, flat tissue.
    gaps = _shifted(means, RING, 1) - _shifted(means, [(0, 0)], 1)
    return (gaps.square().sum(1, keepdim=True) - gaps.sum(1, keepdim=True).square() / 9) / 9
