"""Random patches of the examples, and the loss on them. All of it runs on the training device."""

from collections.abc import Sequence
from math import pi
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...contours import BLOOD, MYOCARDIUM
from ...heart.patches import CHANNELS, CLOSE_RADIUS, SIDE
from ...heart.tracing import Output
from . import examples
from .examples import OUTSIDE_CAVITY, Example
from .network import CLASSES

_CLOSE_SHARE = 0.66


class Batch(NamedTuple):
    """Patches with their labels' shares, and where each pixel lies from the ventricle's centre."""

    frames: Tensor
    labels: Tensor
    angle: Tensor
    radii: Tensor
    radius: Tensor
    facts: Tensor


class Bank:
    """The newest examples. Its tensors never move, so that a CUDA graph can draw from them."""

    def __init__(self, capacity: int, device: torch.device) -> None:
        grid = (examples.SIDE, examples.SIDE)
        self.channels = torch.empty(capacity, CHANNELS, *grid, dtype=torch.float16, device=device)
        self.labels = torch.empty(capacity, *grid, dtype=torch.uint8, device=device)
        self.facts = torch.empty(capacity, 6, device=device)
        self.added = torch.zeros((), dtype=torch.long, device=device)
        self.capacity, self.device = capacity, device

    def add(self, new: Sequence[Example]) -> None:
        places = (self.added + torch.arange(len(new), device=self.device)) % self.capacity
        stores = (self.channels, self.labels, self.facts)
        for store, parts in zip(stores, zip(*new, strict=True), strict=True):
            store[places] = torch.from_numpy(np.stack(parts)).to(self.device)
        self.added += len(new)

    def draw(self, count: int) -> Batch:
        dice = _Dice(count, self.device)
        # The older ones have been seen more often already.
        age = (dice.uniform(0, 1).flatten() ** 1.5 * self.added.clamp(max=self.capacity)).long()
        chosen = (self.added - 1 - age).clamp(min=0) % self.capacity
        facts = self.facts[chosen][:, :, None, None]
        points, step = _placed(dice, facts)
        # What registration leaves of the motion, in the example's pixels.
        left_over = dice.field(2 * CHANNELS, 4) * dice.uniform(-0.4, 1).clamp(min=0)
        moved = (points.repeat(1, CHANNELS, 1, 1) + left_over).view(-1, 2, SIDE, SIDE)
        images = self.channels[chosen].float().flatten(0, 1)[:, None]
        frames = _sampled(images, moved).view(count, CHANNELS, SIDE, SIDE)
        codes = torch.arange(1, OUTSIDE_CAVITY + 1, device=self.device)[:, None, None]
        labels = _sampled((self.labels[chosen][:, None] == codes).float(), points)
        labels = torch.cat([1 - labels.sum(1, keepdim=True), labels], 1)
        i, j = (points - facts[:, :2]).split(1, dim=1)
        radius = facts[:, 2:3]
        return Batch(
            _spoilt(dice, frames), labels, j.atan2(i), i.hypot(j) / radius, radius / step, facts
        )


class _Dice(NamedTuple):
    """Random numbers for each patch of a batch."""

    patches: int
    device: torch.device

    def uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(self.patches, channels, 1, 1, device=self.device)

    def normal(self, channels: int, side: int = 1) -> Tensor:
        return torch.randn(self.patches, channels, side, side, device=self.device)

    def chance(self, share: float, channels: int = 1) -> Tensor:
        return self.uniform(0, 1, channels) < share

    def field(self, channels: int, knots: int) -> Tensor:
        places = torch.linspace(0, knots - 1, SIDE, device=self.device)[:, None]
        weights = (1 - (places - torch.arange(knots, device=self.device)).abs()).clamp(min=0)
        return weights @ self.normal(channels, knots) @ weights.T


def _placed(dice: _Dice, facts: Tensor) -> tuple[Tensor, Tensor]:
    """Each patch's pixels on its example, turned, mirrored and bent, and their size there."""
    close = dice.chance(_CLOSE_SHARE)
    close_step = facts[:, 2:3] / CLOSE_RADIUS * (0.14 * dice.normal(1)).exp()
    step = torch.where(close, close_step, examples.SIDE / SIDE * dice.uniform(-0.8, 0.25).exp())
    # Some close looks miss, as they do when a stomach has been taken for a ventricle.
    shift = torch.where(close & dice.chance(0.93), 9, 20) * step * dice.normal(2)
    centre = facts[:, :2] + shift

    line = torch.arange(SIDE, device=dice.device) - (SIDE - 1) / 2
    bend = dice.field(2, 6) * dice.uniform(0, 2) * torch.where(close, 1, 0.6)
    stretch = (0.06 * dice.normal(1)).exp()
    u = (line[:, None] + bend[:, :1]) * stretch * torch.where(dice.chance(0.5), 1, -1)
    v = (line + bend[:, 1:]) / stretch
    turn = dice.uniform(0, 2 * pi)
    turn = torch.where(dice.chance(0.25), (turn * 2 / pi).round() * pi / 2, turn)
    cos, sin = turn.cos(), turn.sin()
    return centre + step * torch.cat([cos * u - sin * v, sin * u + cos * v], 1), step


def _sampled(images: Tensor, points: Tensor) -> Tensor:
    grid = points.flip(1).permute(0, 2, 3, 1) * (2 / (examples.SIDE - 1)) - 1
    return functional.grid_sample(images, grid, align_corners=True)


def _spoilt(dice: _Dice, frames: Tensor) -> Tensor:
    """Another coil, grey scale, sharpness and noise; sometimes with fewer frames, or a bad one."""
    seen = frames > 0
    frames = frames / (frames.mean((1, 2, 3), keepdim=True) + 1e-6)
    frames = torch.where(dice.chance(0.05), frames[:, -1:], frames)
    frames = torch.where(dice.chance(0.1) & dice.chance(0.3, CHANNELS), frames.roll(1, 1), frames)
    blurred = functional.avg_pool2d(frames, 3, 1, 1)
    frames = frames.lerp(blurred, dice.uniform(-0.5, 1)).abs() ** (0.12 * dice.normal(1)).exp()
    texture = dice.field(1, 14) * dice.uniform(0, 0.08)
    gains = (dice.field(CHANNELS, 5) + dice.normal(CHANNELS)) * dice.uniform(0, 0.07)
    frames = frames * (texture + gains).exp()
    noise = dice.field(CHANNELS, 80) * dice.uniform(-5, -1.9).exp()
    return (frames + noise).abs() * (dice.field(1, 3) * dice.uniform(0, 0.6)).exp() * seen


def loss_terms(logits: Tensor, batch: Batch) -> Tensor:
    """Cross-entropies of the labels, the septum and the anterior side, and the position's error."""
    logs = logits[:, :CLASSES].log_softmax(1)
    # A partial label is met by any class that it allows.
    outside_wall = logs[:, :1].logaddexp(logs[:, 3:])
    logs = torch.cat([logs, outside_wall, outside_wall.logaddexp(logs[:, 2:3])], 1)
    # A small heart in a whole slice counts for nearly as much as one seen from close by.
    weight = 1 + (batch.radii < 1.4) * (2 * CLOSE_RADIUS / batch.radius).clamp(max=10)
    labels = -(weight * batch.labels * logs).sum(1).mean()

    anterior, inferior, position = batch.facts[:, 3:].split(1, dim=1)
    span = (inferior - anterior + pi) % (2 * pi) - pi
    turn = (batch.angle - anterior - span / 2 + pi) % (2 * pi) - pi
    ventricle = batch.labels[:, BLOOD : MYOCARDIUM + 1].sum(1, keepdim=True) * weight
    rim = ventricle * batch.radii.clamp(max=1) ** 2

    # The lung and the liver tell the side, so it is taught where they are, too.
    around = (batch.radii < 2) * weight.amax((2, 3), keepdim=True) * turn.sin().abs().nan_to_num()

    def entropy(output: Output, target: Tensor, where: Tensor) -> Tensor:
        logit, known = logits[:, output : output + 1], where * target.isfinite()
        return (known * (functional.softplus(logit) - logit * target.nan_to_num())).mean()

    septum = entropy(Output.SEPTUM, ((span.abs() / 2 - turn.abs()) * 30).sigmoid(), rim)
    side = entropy(Output.ANTERIOR, (-8 * turn.sin() * span / span.abs()).sigmoid(), around)
    error = logits[:, Output.POSITION :].sigmoid() - position.nan_to_num()
    level = (ventricle * position.isfinite() * error.abs()).mean()
    return torch.stack([labels, septum, 0.2 * side, 1.5 * level])
