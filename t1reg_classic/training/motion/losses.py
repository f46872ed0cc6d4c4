"""What training minimises. Similarities take (images, 1, Y, X) from 0 to about 1."""

from typing import Any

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
# For a hybrid: NMI and LNCC range more widely than the descriptor losses, but share the penalties.
_INTENSITY_WEIGHT = 0.3
_DESCRIPTORS = ("momind", "mind")
# Yue's region of 11 pixels in 448 is 5 x 5 working pixels, of which every other one is enough. The
# paper has no guard; this small one keeps the noise of air out.
_AS_PUBLISHED = {
    "offsets": [(x, y) for x in range(-2, 3) for y in range(-2, 3) if (x + y) % 2],
    "guard": 1e-3,
}


def lncc(first: Tensor, second: Tensor, window: int = 9) -> Tensor:
    """One minus the squared local correlation, as in VoxelMorph."""
    stacked = torch.cat([first, second, first * first, second * second, first * second], 1)
    rows, columns = (_box(side, window, first.device) for side in first.shape[2:])
    a, b, aa, bb, ab = (rows @ (stacked @ columns.T)).unbind(1)
    return 1 - ((ab - a * b).square() / ((aa - a * a) * (bb - b * b) + 1e-7)).mean()


def _box(side: int, window: int, device: torch.device) -> Tensor:
    """The matrix that takes means over a window, of which only the part in the image counts."""
    places = torch.arange(side, device=device)
    inside = (places[:, None] - places).abs() <= window // 2
    return inside / inside.sum(1, keepdim=True)


def nmi(first: Tensor, second: Tensor, bins: int = 16) -> Tensor:
    """Two minus (H(a) + H(b)) / H(a, b), from histograms with Gaussian windows."""

    def memberships(images: Tensor) -> Tensor:
        places = images.clamp(0, 1).flatten(2) * (bins - 1)
        gaps = places - torch.arange(bins, device=images.device)[:, None]
        return (-2 * gaps.square()).clamp(min=-20).softmax(1)

    def entropy(shares: Tensor) -> Tensor:
        return -(shares * (shares + 1e-9).log()).flatten(1).sum(1)

    # Row by row, since a GPU is slow at a few long, thin products.
    a, b = (memberships(x).unflatten(2, (x.shape[2], -1)).transpose(1, 2) for x in (first, second))
    joint = (a @ b.mT).sum(1) / first[0].numel()
    return 2 - ((entropy(joint.sum(1)) + entropy(joint.sum(2))) / entropy(joint)).mean()


def roughness(field_mm: Tensor, cell_mm: float) -> Tensor:
    """The mean of |grad u|^2."""
    down, across = (field_mm.diff(dim=axis).square().mean() for axis in (2, 3))
    return (down + across) * 2 / cell_mm**2


def unsupervised(
    fields: list[Tensor], batch: Batch, recipe: Recipe, coarse: Tensor | float = 0.0
) -> Tensor:
    """A U-Net's loss: dissimilarity after warping, plus the two penalties.

    The published U-Net has one field, which is also judged on coarser images with the weight
    `coarse`. A hybrid has a field and a loss for each scale.
    """
    published = len(fields) == 1
    mismatch = _Mismatch(batch, recipe, _AS_PUBLISHED if published else {})
    total = recipe.smallness * 2 * fields[0].square().mean()
    if published:
        similarity = mismatch(fields[0], 0) + coarse * sum(mismatch(fields[0], n) for n in (1, 2))
        return total + similarity + recipe.smoothness * roughness(fields[0], 2 * PIXEL_MM)
    weight = PIXEL_MM * (1 if recipe.loss in _DESCRIPTORS else _INTENSITY_WEIGHT)
    for scale, level in _JUDGED:
        penalty = recipe.smoothness * roughness(fields[scale], PIXEL_MM * 2 ** (scale + 1))
        total = total + weight * mismatch(fields[scale], level) + penalty / 2**level
    return total


class _Mismatch:
    """How unlike their target a field leaves the frames, at one level of their pyramid.

    Interpolation blurs, which a similarity rewards. Sampling every image a random `jitter` off
    its grid blurs them alike, whether or not they move.
    """

    def __init__(self, batch: Batch, recipe: Recipe, descriptor: dict[str, Any]) -> None:
        self.options = {"modified": recipe.loss == "momind", **descriptor}
        self.batch, self.loss, count = batch, recipe.loss, batch.n_frames
        self.moving, self.targets = self.features(normalise(batch.clean)), []
        if recipe.template == "before":
            self.targets = self.features(batch.target)
        elif recipe.template == "pca" or self.loss not in _DESCRIPTORS:
            self.targets = self.features(pca_template(batch.clean, count)[::count])

    def features(self, images: Tensor) -> list[Tensor]:
        levels = pyramid(images)[:3]
        if self.loss not in _DESCRIPTORS:
            return levels
        return [describe(x, **self.options) for x in levels]

    def __call__(self, field_mm: Tensor, level: int) -> Tensor:
        count, pixel_mm = self.batch.n_frames, PIXEL_MM * 2**level
        moving, jitter_mm = self.moving[level], self.batch.jitter * pixel_mm
        moved = warp(moving, resize(field_mm, moving.shape) + jitter_mm, pixel_mm)
        if self.targets:
            target = warp(self.targets[level], jitter_mm[::count], pixel_mm)
            target = target.repeat_interleave(count, 0)
        else:
            target = ((count * series_mean(moved, count) - moved) / (count - 1)).detach()
        return {"nmi": nmi, "lncc": lncc}.get(self.loss, F.l1_loss)(moved, target)


def error_mm(field_mm: Tensor, batch: Batch, outside: float = 0.0) -> Tensor:
    """The mean distance from the true field. Against the heart, the rest counts by `outside`."""
    gap = resize(field_mm, batch.field_mm.shape) - batch.field_mm
    weights = batch.heart + outside
    return (weights * (gap.square().sum(1, keepdim=True) + 1e-4).sqrt()).sum() / weights.sum()


def supervised(fields: list[Tensor], batch: Batch) -> Tensor:
    """MOCOnet's loss: the error at every scale, halved at each coarser one."""
    errors = [error_mm(field, batch, outside=0.1) / 2**scale for scale, field in enumerate(fields)]
    return torch.stack(errors).sum()
