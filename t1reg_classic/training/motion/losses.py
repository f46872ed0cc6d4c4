"""What training minimises. Similarities take (images, 1, Y, X) from 0 to about 1."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ...registration.networks.descriptor import describe
from ...registration.networks.grids import (
    PIXEL_MM,
    normalise,
    pca_template,
    pyramid,
    resize,
    series_mean,
    warp,
)
from .batches import Batch
from .recipe import Recipe

# Which scale's field is judged on which scale's images. Coarse images reach distant matches, but
# contrast shifts their edges, so the final field is judged on the finest alone.
_JUDGED = ((0, 0), (1, 0), (2, 1), (3, 2))
# Ours: NMI and LNCC range more widely than the descriptor losses, but share their penalties.
_INTENSITY_WEIGHT = 0.3


def lncc(first: Tensor, second: Tensor, window: int = 9) -> Tensor:
    """One minus the squared local correlation, as in VoxelMorph."""
    stacked = torch.cat([first, second, first * first, second * second, first * second], 1)
    box = stacked.new_ones(5, 1, window, window)
    sums = F.conv2d(stacked, box, padding=window // 2, groups=5)
    counts = F.conv2d(torch.ones_like(first[:1]), box[:1], padding=window // 2)
    a, b, aa, bb, ab = (sums / counts).unbind(1)
    return 1 - ((ab - a * b).square() / ((aa - a * a) * (bb - b * b) + 1e-7)).mean()


def nmi(first: Tensor, second: Tensor, bins: int = 16) -> Tensor:
    """Two minus (H(a) + H(b)) / H(a, b), from histograms with Gaussian windows."""

    def memberships(images: Tensor) -> Tensor:
        places = images.clamp(0, 1).flatten(2) * (bins - 1)
        gaps = places - torch.arange(bins, device=images.device)[:, None]
        return (-2 * gaps.square()).clamp(min=-20).softmax(1)

    def entropy(shares: Tensor) -> Tensor:
        return -(shares * (shares + 1e-9).log()).flatten(1).sum(1)

    joint = memberships(first) @ memberships(second).mT / first[0].numel()
    return 2 - ((entropy(joint.sum(1)) + entropy(joint.sum(2))) / entropy(joint)).mean()


def roughness(field_mm: Tensor, cell_mm: float) -> Tensor:
    """The mean of |grad u|^2."""
    down, across = (field_mm.diff(dim=axis).square().mean() for axis in (2, 3))
    return (down + across) * 2 / cell_mm**2


def unsupervised(fields: list[Tensor], batch: Batch, recipe: Recipe, jitter: Tensor) -> Tensor:
    """The U-Net's loss: dissimilarity after warping, plus the two penalties.

    Interpolation blurs, which a similarity rewards. Sampling every image `jitter` pixels off its
    grid, (1, 2, 1, 1) and random, blurs them alike whether or not they move.
    """
    count, described = batch.n_frames, recipe.loss in ("momind", "mind")

    def features(images: Tensor) -> list[Tensor]:
        levels = pyramid(images)[:3]
        return (
            [describe(x, modified=recipe.loss == "momind") for x in levels] if described else levels
        )

    moving = features(normalise(batch.frames))
    to_others = described and recipe.template == "mean"
    templates = [] if to_others else features(pca_template(batch.frames, count)[::count])
    total = recipe.smallness * 2 * fields[0].square().mean()
    for scale, level in _JUDGED:
        pixel_mm = PIXEL_MM * 2**level
        field = resize(fields[scale], moving[level].shape) + jitter * pixel_mm
        moved = warp(moving[level], field, pixel_mm)
        if to_others:
            target = ((count * series_mean(moved, count) - moved) / (count - 1)).detach()
        else:
            target = warp(templates[level], jitter * pixel_mm, pixel_mm).repeat_interleave(count, 0)
        if described:
            mismatch = F.l1_loss(moved, target)
        else:
            mismatch = _INTENSITY_WEIGHT * {"nmi": nmi, "lncc": lncc}[recipe.loss](moved, target)
        penalty = recipe.smoothness * roughness(fields[scale], PIXEL_MM * 2 ** (scale + 1))
        total = total + (pixel_mm * mismatch + penalty) / 2**level
    return total


def error_mm(field_mm: Tensor, batch: Batch, outside: float = 0.0) -> Tensor:
    """The mean distance from the true field. Against the heart, the rest counts by `outside`."""
    gap = resize(field_mm, batch.field_mm.shape) - batch.field_mm
    weights = batch.heart + outside
    return (weights * (gap.square().sum(1, keepdim=True) + 1e-4).sqrt()).sum() / weights.sum()


def supervised(fields: list[Tensor], batch: Batch) -> Tensor:
    """MOCOnet's loss: the error at every scale, halved at each coarser one."""
    errors = [error_mm(field, batch, outside=0.1) / 2**scale for scale, field in enumerate(fields)]
    return torch.stack(errors).sum()
