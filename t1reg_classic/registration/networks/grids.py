"""Images and fields on the networks' grids.

Tensors are (images, channels, Y, X), where the images are whole series of `count` frames, one
after another. A field has two channels, x then y, in mm, and follows `Motion`'s direction.
"""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

PIXEL_MM = 2.0
SCALES = 4
SIDE_STEP = 2**SCALES
_LEAST_SIDE, _MOST_SIDE = 2 * SIDE_STEP, 20 * SIDE_STEP


def to_working_grid(images: Tensor, spacing_mm: tuple[float, float]) -> tuple[Tensor, Tensor]:
    """Resample to about `PIXEL_MM`, with the brightest pixel at most 1.

    Also gives the true mm in a working mm along each axis, shaped to multiply a field.
    """
    extent_mm = [side * mm for side, mm in zip(images.shape[:1:-1], spacing_mm, strict=True)]
    sides = [
        min(max(SIDE_STEP * round(mm / PIXEL_MM / SIDE_STEP), _LEAST_SIDE), _MOST_SIDE)
        for mm in extent_mm
    ]
    stretch = images.new_tensor(extent_mm) / images.new_tensor(sides) / PIXEL_MM
    images = images / images.max().clamp(min=torch.finfo().tiny)
    resampled = F.interpolate(images, sides[::-1], mode="bilinear", antialias=True)
    return resampled, stretch.view(1, 2, 1, 1)


def pyramid(images: Tensor) -> list[Tensor]:
    """The images at each scale, finest first."""
    levels = [images]
    for _ in range(SCALES - 1):
        height, width = levels[-1].shape[2:]
        levels.append(resize(levels[-1], (height // 2, width // 2), 1.0))
    return levels


def resize(images: Tensor, shape: tuple[int, ...], sigma: float = 0.6) -> Tensor:
    """Gaussian means on another grid over the same area. `sigma` is in the source's pixels."""
    rows = _gaussian(images.shape[-2], shape[-2], sigma, images.device)
    columns = _gaussian(images.shape[-1], shape[-1], sigma, images.device)
    return rows @ (images @ columns.T)


def blur(images: Tensor, sigma: float) -> Tensor:
    return resize(images, images.shape, sigma)


@lru_cache(256)
def _gaussian(source: int, target: int, sigma: float, device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # the cache also serves training
        centres = (torch.arange(target) + 0.5) * source / target - 0.5
        weights = (-0.5 * ((centres[:, None] - torch.arange(source)) / sigma) ** 2).softmax(1)
        return weights.where(weights > 1e-6, 0).to(device)  # subnormal numbers are slow


def positions(like: Tensor) -> Tensor:
    """Each pixel's centre as a field, (1, 2, Y, X), where the image spans -1 to 1."""
    y, x = ((2 * torch.arange(side, device=like.device) + 1) / side - 1 for side in like.shape[2:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))[None]


def sample(images: Tensor, points: Tensor, mode: str = "bilinear") -> Tensor:
    """Values at points given as by `positions`. The edge pixels extend outwards."""
    grid = points.expand(len(images), -1, -1, -1).permute(0, 2, 3, 1)
    return F.grid_sample(images, grid, mode, "border", align_corners=False)


def warp(images: Tensor, field_mm: Tensor, pixel_mm: float) -> Tensor:
    """`images(x + field(x))`, for a field on the images' grid."""
    half_mm = field_mm.new_tensor(images.shape[:1:-1]).view(1, 2, 1, 1) * (pixel_mm / 2)
    return sample(images, positions(images) + field_mm / half_mm)


def series_mean(images: Tensor, count: int) -> Tensor:
    """For each image, the mean over its series."""
    series = images.unflatten(0, (-1, count))
    return series.mean(1, keepdim=True).expand_as(series).flatten(0, 1)


def centred(images: Tensor, count: int) -> Tensor:
    series = images.unflatten(0, (-1, count))
    return (series - series.mean(1, keepdim=True)).flatten(0, 1)


def normalise(frames: Tensor) -> Tensor:
    """Map each frame's 1st and 99th percentiles to 0 and 1."""
    values = frames[..., ::2, ::2].flatten(1)
    low, high = values.quantile(values.new_tensor([0.01, 0.99]), 1)[..., None, None, None]
    # A frame with only a few bright pixels has no spread between those percentiles.
    spread = torch.maximum(high - low, 0.02 * frames.amax((1, 2, 3), keepdim=True))
    return ((frames - low) / spread.clamp(min=1e-30)).clamp(0, 2)


def pca_template(frames: Tensor, count: int) -> Tensor:
    """For each frame, its series' first principal component, with pixels as observations."""
    series = frames.reshape(-1, count, frames[0].numel())
    deviations = series - series.mean(2, keepdim=True)
    weights = torch.linalg.eigh(deviations @ deviations.mT).eigenvectors[..., -1:].mT
    # An eigenvector's sign is arbitrary: take the one that makes the template bright.
    template = weights @ series
    template = template * template.sum(2, keepdim=True).sign()
    return normalise(template.view(-1, *frames.shape[1:])).repeat_interleave(count, 0)
