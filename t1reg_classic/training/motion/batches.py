"""Training batches: crops of examples, freshly turned, moved and given other contrasts.

They are made on the device that trains, several at once, so that a GPU never waits for them.
Tensors here are (series, frames, channels, Y, X), with 1 along any axis that is shared.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...registration.networks import grids
from ...registration.networks.grids import PIXEL_MM, blur, pca_template, positions, resize
from .examples import Example

# Yue's 7 x 7 knots and 20 pixels in 448, on a usual field of view.
_VIEW_MM = 360.0
KNOT_MM, PREDEFORM_MM = _VIEW_MM / 6, _VIEW_MM * 20 / 448
_HEART_MM = 45.0
_FRAME_COUNTS = (2, 3, 4, 6, 8, 8, 8, 8, 8, 12)
_PLACES = 32
# The U-Net must cope with a sharp template, as in training, and a blurred one, as in a first pass.
_SHARP_SHARE = 0.5


class Batch(NamedTuple):
    """Whole series of `n_frames`, one after another.

    Attributes:
        frames, template: What the network sees.
        clean: The frames before their contrast was changed and noise added, for a similarity.
        target: Each series' PCA template of the clean frames, taken before they were moved.
        jitter: A random offset for each frame's similarity, in pixels; a series shares one.
        field_mm, heart: What aligns the frames, and a weight near 1 on the heart; half as fine.
    """

    frames: Tensor
    template: Tensor
    clean: Tensor
    target: Tensor
    jitter: Tensor
    field_mm: Tensor
    heart: Tensor
    n_frames: int


class Dice:
    """Random tensors on a device. The `key` decides them all."""

    def __init__(self, device: torch.device, *key: int) -> None:
        self.device, self.rng = device, np.random.default_rng(key)
        self.generator = torch.Generator(device).manual_seed(int(self.rng.integers(2**63)))

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        """Axes of 1 follow `shape`, up to five."""
        values = torch.empty(*shape, *[1] * (5 - len(shape)), device=self.device)
        return values.uniform_(low, high, generator=self.generator)

    def normal(self, *shape: int) -> Tensor:
        return self.uniform(0, 1, *shape).normal_(generator=self.generator)

    def chance(self, share: float, *shape: int) -> Tensor:
        return (self.uniform(0, 1, *shape) < share).float()

    def smooth(self, shape: tuple[int, int, int], knots: int, side: int) -> Tensor:
        """Images of about unit variance, which vary over 1 / `knots` of their side."""
        return resize(2 * self.normal(*shape, knots, knots), (side, side))


class Bank:
    """Examples on one device, padded to one size, in half precision."""

    def __init__(self, examples: Sequence[Example], device: torch.device) -> None:
        height, width = np.max([example.frames.shape[2:] for example in examples], axis=0).tolist()
        self.device = device
        self.half_mm = torch.tensor([width, height], device=device).view(2, 1, 1) * PIXEL_MM / 2
        self.lengths = torch.tensor([len(example.frames) for example in examples], device=device)
        self.starts = self.lengths.cumsum(0) - self.lengths
        self.slots = torch.arange(int(self.lengths.max()), device=device)
        rng = np.random.default_rng(0)
        self.hearts_mm = torch.stack([_places_mm(rng, example) for example in examples]).to(device)

        def padded(images: Tensor, shrink: int) -> Tensor:
            margins = 0, width // shrink - images.shape[3], 0, height // shrink - images.shape[2]
            return F.pad(images.to(device), margins, mode="replicate").half()

        self.frames = torch.cat([padded(example.frames, 1) for example in examples])
        fields = [padded(e.field_mm, 2) for e in examples if e.field_mm is not None]
        self.fields_mm = torch.cat(fields) if len(fields) == len(examples) else None

    def draw(
        self,
        dice: Dice,
        number: int,
        total: int,
        side: int,
        depth: float = 1,
        *,
        predeform: bool,
        breathe: bool,
    ) -> list[Batch]:
        """`number` batches of about `total` frames, as series of one random length.

        `depth` scales the motion that is added to the examples' own.
        """
        count = min(int(dice.rng.choice(_FRAME_COUNTS)), total)
        n = number * (total // count)
        chosen, hearts_mm = self._choose(dice, n, count)
        to_source, to_crop = _turn_and_zoom(dice, n)
        shift_mm = dice.uniform(-0.22, 0.22, n, 1, 2) * side * PIXEL_MM

        def from_heart_mm(cells: int) -> Tensor:
            lattice = positions(shift_mm.new_empty(0, 0, cells, cells))
            return lattice * (side * PIXEL_MM / 2) - shift_mm

        def crop(images: Tensor, offsets_mm: Tensor, mode: str = "bilinear") -> Tensor:
            points = (hearts_mm + _transform(to_source, offsets_mm)) / self.half_mm - 1
            points = points.expand(-1, count, -1, -1, -1).flatten(0, 1)
            return grids.sample(images[chosen].float(), points, mode).unflatten(0, (n, count))

        pixels_mm, cells_mm = from_heart_mm(side), from_heart_mm(side // 2)
        field_mm = depth * _motion(dice, cells_mm, count, predeform, breathe)
        forward_mm = -field_mm
        for _ in range(5):  # the inverse, by fixed-point iteration
            forward_mm = -_warp(field_mm, forward_mm)
        if self.fields_mm is not None:
            own_mm = _transform(to_crop, crop(self.fields_mm, cells_mm))
            field_mm = own_mm + _warp(field_mm, own_mm)
        moved_mm = pixels_mm + F.interpolate(
            forward_mm.flatten(0, 1), scale_factor=2, mode="bilinear"
        ).unflatten(0, (n, count))
        # As two channels, the frames after and before they move get the same contrast.
        clean = torch.cat([crop(self.frames, at, "bicubic") for at in (moved_mm, pixels_mm)], 2)
        clean = clean.relu()
        frames, unmoved = _vary(dice, clean).split(1, 2)
        shown = frames.lerp(unmoved, dice.chance(_SHARP_SHARE, n))
        distance = _transform(to_source, cells_mm).norm(dim=2, keepdim=True) / _HEART_MM
        parts = (
            frames.flatten(0, 1),
            pca_template(shown.flatten(0, 1), count),
            clean[:, :, :1].flatten(0, 1),
            pca_template(clean[:, :, 1:].flatten(0, 1), count)[::count],
            dice.uniform(-0.5, 0.5, n, 1, 2)[:, 0].repeat_interleave(count, 0),
            grids.centred(field_mm.flatten(0, 1), count),
            (-(distance**4)).clamp(min=-20).exp()[:, 0].repeat_interleave(count, 0),
        )
        shares = zip(*(part.contiguous().chunk(number) for part in parts), strict=True)
        return [Batch._make((*tensors, count)) for tensors in shares]

    def _choose(self, dice: Dice, n: int, count: int) -> tuple[Tensor, Tensor]:
        """Frames of `n` examples, which repeat only if one has too few, and a heart in each."""
        examples = (dice.uniform(0, 1, n).flatten() * len(self.starts)).long() % len(self.starts)
        lengths = self.lengths[examples, None]
        keys = dice.uniform(0, 1, n, len(self.slots)).flatten(1) + (self.slots >= lengths)
        frames = keys.argsort(1).gather(1, torch.arange(count, device=self.device) % lengths)
        hearts_mm = self.hearts_mm[examples, int(dice.rng.integers(_PLACES))]
        return (self.starts[examples, None] + frames).flatten(), hearts_mm.view(n, 1, 2, 1, 1)


def predeformation(dice: Dice, from_heart_mm: Tensor, count: int) -> Tensor:
    """Yue's field in mm: a cubic B-spline whose 3 x 3 knots about the heart move at random."""
    knots = torch.arange(-1, 2, device=dice.device).view(3, 1, 1, 1)
    gap = (from_heart_mm / KNOT_MM - knots).abs()
    along_x, along_y = (((2 - gap).relu() ** 3 - 4 * (1 - gap).relu() ** 3) / 6).unbind(2)
    basis = (along_x[:, :, None] * along_y[:, None]).flatten(1, 2)
    moves = dice.uniform(-PREDEFORM_MM, PREDEFORM_MM, len(basis), count, 2, 9)[..., 0]
    return torch.einsum("sfck,skyx->sfcyx", moves, basis)


def _motion(dice: Dice, cells_mm: Tensor, count: int, predeform: bool, breathe: bool) -> Tensor:
    """A field whose mean over the frames is zero. Most are small, as after a first pass."""
    n, side = len(cells_mm), cells_mm.shape[-1]
    field = cells_mm.new_zeros(n, count, 2, side, side)
    if predeform:
        share = dice.chance(0.6, n) * dice.uniform(0, 1, n) ** 2
        field += share * predeformation(dice, cells_mm, count)
    if breathe:
        direction = F.normalize(dice.normal(n, 1, 2), dim=2) + 0.25 * dice.smooth(
            (n, 1, 2), 3, side
        )
        # In some series a part of the body stays put, and in some only a few frames move.
        side_mm = (cells_mm * F.normalize(dice.normal(n, 1, 2), dim=2)).sum(2, keepdim=True)
        fixed = dice.chance(0.4, n) * ((side_mm - dice.uniform(30, 70, n)) / 10).sigmoid()
        moving = torch.maximum(dice.chance(0.75, n), dice.chance(0.3, n, count))
        depth_mm = dice.chance(0.75, n) * 16 * dice.uniform(0, 1, n) ** 2
        field += depth_mm * moving * dice.uniform(-1, 1, n, count) * (1 - fixed) * direction
        knots = max(round(2 * side * PIXEL_MM / 25), 2)
        field += 1.2 * dice.uniform(0, 1, n) ** 2 * dice.smooth((n, count, 2), knots, side)
    # A network must also learn to leave a still series alone.
    return dice.uniform(-0.15, 1.6, n).clamp(0, 1) * (field - field.mean(1, keepdim=True))


def _vary(dice: Dice, frames: Tensor) -> Tensor:
    """Other shading, contrast, sharpness and noise, and detail that differs between frames."""
    n, count, channels, side, _ = frames.shape

    def rescaled(images: Tensor) -> Tensor:
        return images / images.mean((1, 2, 3, 4), keepdim=True).clamp(min=1e-9)

    frames = rescaled(frames)
    ripple = (dice.uniform(1, 3, n, count) * frames + dice.uniform(0, 7, n, count)).sin()
    frames = frames * (1 + dice.chance(0.3, n) * dice.uniform(0, 0.5, n) * ripple)
    for knots in (10, side // 3):
        gain = dice.uniform(0, 0.12, n) * dice.smooth((n, count, channels), knots, side)
        frames = frames * gain.exp()
    frames = rescaled(frames ** dice.uniform(-0.4, 0.45, n).exp())
    frames = frames.lerp(blur(frames, 0.8), dice.chance(0.4, n) * dice.uniform(0, 1, n))
    ghost = frames.roll(int(dice.rng.integers(side)), 3).flip(4)  # as from aliasing
    frames = frames + dice.chance(0.3, n) * dice.uniform(0, 0.12, n) * ghost
    level = 0.2 * dice.uniform(0, 1, n) ** 4 * (0.4 * dice.smooth((n, 1, 1), 4, side)).exp()
    real, imaginary = (level * dice.normal(*frames.shape) for _ in range(2))
    shading = (dice.uniform(0, 0.45, n) * dice.smooth((n, 1, 1), 5, side)).exp()
    return shading * torch.hypot(frames + real, imaginary)


def _turn_and_zoom(dice: Dice, n: int) -> tuple[Tensor, Tensor]:
    """Matrices from mm in a crop to mm in its example, and back."""
    angle = dice.uniform(0, 2 * math.pi, n).flatten()
    mirror = 2 * dice.chance(0.5, n).flatten() - 1
    cos, sin = angle.cos(), angle.sin()
    turn = torch.stack([cos, -sin * mirror, sin, cos * mirror], 1).view(n, 2, 2)
    zoom = (dice.uniform(-0.2, 0.35, n) + dice.uniform(-0.1, 0.1, n, 2)).exp().view(n, 1, 2)
    return turn * zoom, (turn / zoom).mT


def _places_mm(rng: np.random.Generator, example: Example) -> Tensor:
    """Hearts from the image's corner. Where it is unknown, every bright place has its turn."""
    if example.heart is None:
        brightness = example.frames.mean(0).flatten().double().numpy() + 1e-12
        pixels = rng.choice(brightness.size, _PLACES, p=brightness / brightness.sum())
        places = positions(example.frames).flatten(2)[0, :, pixels].T
    else:
        places = torch.tensor(example.heart).expand(_PLACES, 2)
    return (places + 1) * torch.tensor(example.frames.shape[:1:-1]) * PIXEL_MM / 2


def _transform(matrices: Tensor, field: Tensor) -> Tensor:
    x, y = matrices[:, None, :, :, None, None].unbind(3)
    return x * field[:, :, :1] + y * field[:, :, 1:]


def _warp(images: Tensor, field_mm: Tensor) -> Tensor:
    return grids.warp(images.flatten(0, 1), field_mm.flatten(0, 1), 2 * PIXEL_MM).view_as(images)
