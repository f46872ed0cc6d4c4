"""Images and fields on the networks' grids.

Tensors are (images, channels, Y, X), where the images are whole series of `count` frames, one
after another. A field has two channels, x then y, in mm, and follows `Motion`'s direction.
"""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

from ...scale import subject_scale

PIXEL_MM = 2.0
SCALES = 4
SIDE_STEP = 2**SCALES
_LEAST_SIDE, _MOST_SIDE = 2 * SIDE_STEP, 20 * SIDE_STEP


def to_working_grid(images: Tensor, spacing_mm: tuple[float, float]) -> tuple[Tensor, Tensor]:
    """Resample to about `PIXEL_MM`, with the brightest pixel at most 1.

    Also gives the true mm in a working mm along each axis, shaped to multiply a field.
    """
    shape = images.shape[:1:-1]
    extent_mm = [side * mm for side, mm in zip(shape, spacing_mm, strict=True)]
    step_mm = SIDE_STEP * PIXEL_MM * subject_scale(shape, spacing_mm)
    sides = [min(max(SIDE_STEP * round(mm / step_mm), _LEAST_SIDE), _MOST_SIDE) for mm in extent_mm]
    stretch = images.new_tensor(extent_mm) / images.new_tensor(sides) / PIXEL_MM
    images = images / images.max().clamp(min=torch.finfo().tiny)
    resampled = F.interpolate(images, sides[::-1], mode="bilinear", antialias=True)
    return resampled, stretch.view(1, 2, 1, 1)


def full_precision(like: Tensor) -> torch.autocast:
    """Mixed precision is for the learned layers alone: bfloat16 keeps under three digits."""
    return torch.autocast(like.device.type, enabled=False)


@lru_cache(256)
def constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """One value per channel. It is made once, since a CUDA graph cannot hold a copy to the GPU."""
    with torch.inference_mode(False):  # the cache also serves training
        return torch.tensor(values, dtype=torch.float32, device=device).view(1, -1, 1, 1)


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
    with full_precision(images):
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


def warp(images: Tensor, field_mm: Tensor, pixel_mm: float, mode: str = "bilinear") -> Tensor:
    """`images(x + field(x))`, for a field on the images' grid."""
    half_mm = constant(tuple(side * pixel_mm / 2 for side in images.shape[:1:-1]), images.device)
    return sample(images, positions(images) + field_mm / half_mm, mode)


def series_mean(images: Tensor, count: int) -> Tensor:
    """For each image, the mean over its series."""
    series = images.unflatten(0, (-1, count))
    return series.mean(1, keepdim=True).expand_as(series).flatten(0, 1)


def centred(images: Tensor, count: int) -> Tensor:
    return images - series_mean(images, count)


def normalise(frames: Tensor) -> Tensor:
    """Map each frame's 1st and 99th percentiles to 0 and 1."""
    values = frames[..., ::2, ::2].flatten(1)
    shares = constant((0.01, 0.99), frames.device).flatten()
    low, high = values.quantile(shares, 1)[..., None, None, None]
    # A frame with only a few bright pixels has no spread between those percentiles.
    spread = torch.maximum(high - low, 0.02 * frames.amax((1, 2, 3), keepdim=True))
    return ((frames - low) / spread.clamp(min=1e-30)).clamp(0, 2)


def pca_template(frames: Tensor, count: int) -> Tensor:
    """For each frame, its series' first principal component, with pixels as observations."""
    series = frames.reshape(-1, count, frames[0].numel())
    deviations = series - series.mean(2, keepdim=True)
    with full_precision(frames):
        # A high power of the covariance projects onto its first eigenvector. Unlike
        # `linalg.eigh`, this never waits for the GPU.
        power = deviations @ deviations.mT
        for _ in range(8):
            power = power / power.amax((1, 2), keepdim=True).clamp(min=1e-30)
            power = power @ power
        longest = power.diagonal(0, 1, 2).argmax(1).view(-1, 1, 1)
        template = power.take_along_dim(longest, 1) @ series
    # An eigenvector's sign is arbitrary: take the one that makes the template bright.
    template = template * template.sum(2, keepdim=True).sign()
    return normalise(template.view(-1, *frames.shape[1:])).repeat_interleave(count, 0)
