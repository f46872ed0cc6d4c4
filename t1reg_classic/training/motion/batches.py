"""Training batches: crops of examples, freshly turned, moved and given other contrasts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...registration.networks.grids import PIXEL_MM, blur, centred, positions, resize, sample, warp
from .examples import Example

KNOTS = 7
PREDEFORM_OF_WIDTH = 20 / 448
_HEART_MM = 45.0
_FRAME_COUNTS = (2, 3, 4, 5, 5, 8, 8, 8, 8, 8, 11)


class Batch(NamedTuple):
    """`field_mm` aligns the frames, and `heart` is near 1 on it; both are half as fine."""

    frames: Tensor
    field_mm: Tensor
    heart: Tensor
    n_frames: int

    def to(self, device: torch.device) -> "Batch":
        frames, field_mm, heart = (tensor.to(device) for tensor in self[:3])
        return Batch(frames, field_mm, heart, self.n_frames)


def draw_batch(
    rng: np.random.Generator,
    examples: Sequence[Example],
    total: int,
    side: int,
    *,
    predeform: bool,
    breathe: bool,
) -> Batch:
    """About `total` frames, as series of one random length."""
    count = min(int(rng.choice(_FRAME_COUNTS)), total)
    chosen = [examples[i] for i in rng.integers(len(examples), size=total // count)]
    count = min(count, *(len(example.frames) for example in chosen))
    crops = [_crop(rng, example, count, side, predeform, breathe) for example in chosen]
    frames, field_mm, heart = (torch.cat(parts) for parts in zip(*crops, strict=True))
    return Batch(frames, centred(field_mm, count), heart, count)


def predeformation(
    rng: np.random.Generator, points: Tensor, heart: tuple[float, float], count: int
) -> Tensor:
    """Yue's field for `count` frames at some points, all in units where the image spans -1 to 1.

    It is the cubic B-spline of 7 x 7 knots, of which the 3 x 3 nearest the heart move.
    """
    nearest = np.clip(np.rint((np.array(heart) + 1) / 2 * (KNOTS - 1)), 1, KNOTS - 2)
    knots = _tensor(nearest[:, None] + [-1, 0, 1]).view(2, 3, 1, 1)
    gap = ((points[0, :, None] + 1) / 2 * (KNOTS - 1) - knots).abs()
    along_x, along_y = ((2 - gap).relu() ** 3 - 4 * (1 - gap).relu() ** 3) / 6
    moves = _tensor(rng.uniform(-2, 2, (count, 2, 9)) * PREDEFORM_OF_WIDTH)
    return torch.tensordot(moves, (along_x[:, None] * along_y).flatten(0, 1), 1)


def _crop(
    rng: np.random.Generator,
    example: Example,
    count: int,
    side: int,
    predeform: bool,
    breathe: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    chosen = torch.from_numpy(rng.permutation(len(example.frames))[:count])
    centre = example.heart or _somewhere_in_tissue(rng, example.frames)
    half_mm = _tensor(example.frames.shape[:1:-1]) * PIXEL_MM / 2
    angle, mirror = rng.uniform(0, 2 * np.pi), rng.choice([-1, 1])
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [1, mirror]
    zoom = np.exp(rng.uniform(-0.2, 0.35) + rng.uniform(-0.1, 0.1, 2))
    to_source = _tensor(turn * zoom)  # from mm in the crop to mm in the example
    heart_mm = _tensor(rng.uniform(-0.22, 0.22, (1, 2, 1, 1)) * side * PIXEL_MM)

    def from_heart_mm(cells: int) -> Tensor:
        return positions(torch.empty(0, 0, cells, cells)) * (side * PIXEL_MM / 2) - heart_mm

    def source_points(offsets_mm: Tensor) -> Tensor:
        offsets = _transform(to_source / half_mm[:, None], offsets_mm)
        return _tensor(centre).view(1, 2, 1, 1) + offsets

    cells_mm = from_heart_mm(side // 2)
    cells = source_points(cells_mm)
    extra_mm = torch.zeros(count, *cells.shape[1:])
    if rng.random() < 0.2:  # a network must also learn to leave a still series alone
        predeform = breathe = False
    if predeform and rng.random() < 0.6:
        moves = rng.random() * predeformation(rng, cells, centre, count)
        extra_mm += _transform(to_source.inverse() * half_mm, moves)
    if breathe and rng.random() < 0.5:
        direction = _tensor(rng.normal(size=(1, 2, 1, 1))) + 0.5 * _noise(rng, (1, 2), 3, side // 2)
        extra_mm += (
            rng.uniform(0, 4) * _tensor(rng.uniform(-1.5, 1.5, (count, 1, 1, 1))) * direction
        )
    extra_mm = centred(extra_mm, count)

    fine_mm = F.interpolate(extra_mm, scale_factor=2, mode="bilinear")
    frames = sample(example.frames[chosen], source_points(from_heart_mm(side) + fine_mm), "bicubic")
    own_mm = torch.zeros_like(extra_mm)
    if example.field_mm is not None:
        own_mm = _transform(to_source.inverse(), sample(example.field_mm[chosen], cells))
    field_mm = own_mm - extra_mm
    for _ in range(4):  # u + extra(x + u) = own, by fixed-point iteration
        field_mm = own_mm - warp(extra_mm, field_mm, 2 * PIXEL_MM)
    distance = _transform(to_source, cells_mm).norm(dim=1, keepdim=True) / _HEART_MM
    heart = (-(distance**4)).clamp(min=-20).exp().expand(count, -1, -1, -1)
    return _vary(rng, frames.relu()), field_mm, heart


def _somewhere_in_tissue(rng: np.random.Generator, frames: Tensor) -> tuple[float, float]:
    """Where the heart's place is unknown, every bright place has its turn."""
    brightness = frames.mean(0).flatten().double().numpy() + 1e-12
    pixel = rng.choice(brightness.size, p=brightness / brightness.sum())
    x, y = positions(frames).flatten(2)[0, :, pixel].tolist()
    return x, y


def _vary(rng: np.random.Generator, frames: Tensor) -> Tensor:
    """Other shading, contrast, sharpness and noise, and detail that differs between frames."""
    count, side = len(frames), frames.shape[-1]
    gain = rng.uniform(0, 0.35) * _noise(rng, (1, 1), 5, side)
    gain = gain + rng.uniform(0, 0.15) * _noise(rng, (count, 1), 10, side)
    gain = gain + rng.uniform(0, 0.15) * _noise(rng, (count, 1), side // 3, side)
    frames = (frames / frames.mean().clamp(min=1e-9) * gain.exp()) ** np.exp(rng.uniform(-0.4, 0.3))
    if rng.random() < 0.3:
        frames = blur(frames, rng.uniform(0.4, 0.8))
    if rng.random() < 0.3:  # a faint ghost, as from aliasing
        frames = frames + rng.uniform(0, 0.12) * frames.roll(int(rng.integers(side)), 2).flip(3)
    noise = _tensor(rng.standard_normal(frames.shape, np.float32))
    return (frames + 0.12 * rng.random() ** 2 * noise).abs()


def _noise(rng: np.random.Generator, leading: tuple[int, int], knots: int, side: int) -> Tensor:
    return resize(_tensor(rng.normal(0, 1.5, (*leading, knots, knots))), (side, side))


def _transform(matrix: Tensor, field: Tensor) -> Tensor:
    return (matrix @ field.flatten(2)).view(field.shape)


def _tensor(values: Any) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
