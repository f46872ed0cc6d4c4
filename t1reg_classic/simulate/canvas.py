"""Painting tissues on a grid of body points."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .tissues import Tissue

Array = NDArray[Any]
Span = tuple[float, float]
Window = tuple[slice, slice]


class Textures(NamedTuple):
    """Smooth noise of unit variance, with grains of 2.5, 7 and 22 mm."""

    fine: Array
    medium: Array
    coarse: Array


@dataclass(frozen=True)
class Draw:
    """Random choices, each from a usual range or, for a varied subject, from a wide one."""

    rng: np.random.Generator
    varied: bool

    def __call__(self, usual: float | Span, wide: Span | None = None) -> float:
        span = wide if self.varied and wide else usual
        return self.rng.uniform(*span) if isinstance(span, tuple) else span

    def sometimes(self, chance: float, low: float, high: float) -> float:
        """The size of something that only some varied subjects have; 0 in the others."""
        return self(0, (low, high)) * (self(1, (0, 1)) < chance)


class Canvas:
    """Tissue shares on a grid of body points. What is painted first lies on top."""

    def __init__(self, s_mm: Array, y_mm: Array, edge_mm: float) -> None:
        self.s, self.y, self.edge_mm = s_mm[:, None], y_mm[None], edge_mm
        self.shares = np.zeros((len(Tissue), s_mm.size, y_mm.size), np.float32)
        self.labels = np.zeros(self.shares.shape[1:], np.uint8)
        self.shares[Tissue.AIR] = 1

    def window(self, centre: complex, reach_mm: float) -> Window:
        rows = np.searchsorted(self.s[:, 0], [centre.real - reach_mm, centre.real + reach_mm])
        columns = np.searchsorted(self.y[0], [centre.imag - reach_mm, centre.imag + reach_mm])
        return slice(*rows), slice(*columns)

    def points(self, window: Window = (slice(None), slice(None))) -> Array:
        return self.s[window[0]] + 1j * self.y[:, window[1]]

    def paint(self, tissue: Tissue, inside_mm: Any, window: Any = ..., share: Any = 1.0) -> None:
        """Fill where `inside_mm` is positive, with a soft edge for partial volume."""
        if not np.any(share):
            return
        free = self.shares[Tissue.AIR][window]
        taken = free * (smoothstep(inside_mm / self.edge_mm + 0.5) * share)
        self.shares[tissue][window] += taken
        free -= taken

    def noise(self, rng: np.random.Generator, size_mm: float) -> Array:
        """Smooth noise of unit variance. It is fixed to the body, whatever the grid."""
        count = 64
        knots = rng.standard_normal((count, count), np.float32)

        def weights(mm: Array) -> Array:
            gap = (mm.reshape(-1, 1) / size_mm - np.arange(count) + count / 2) % count - count / 2
            return np.exp(-np.minimum(gap**2, 20)).astype(np.float32) / np.float32(1.12)

        return weights(self.s) @ knots @ weights(self.y).T


def smoothstep(x: Any) -> Array:
    x = np.clip(x, 0, 1)
    return x * x * (3 - 2 * x)


def heading(angle: float) -> complex:
    return complex(np.exp(1j * angle))


def oval(points: Array, centre: complex, radius_mm: float, stretch: float, angle: float) -> Array:
    """About how far inside an ellipse points lie. It is `stretch` times longer along `angle`."""
    turned = (points - centre) * heading(-angle)
    return radius_mm - np.hypot(turned.real / stretch, turned.imag)


def rounded_minimum(first: Any, second: Any, reach_mm: float) -> Array:
    """The overlap of two shapes, with its corners rounded off."""
    near = np.maximum(1 - np.abs(first - second) / reach_mm, 0)
    return np.minimum(first, second) - reach_mm / 4 * near**2


def lobe(angle: Array, middle: float, width: float) -> Array:
    """1 at the angle `middle`, falling smoothly to a half at about `width` radians from it."""
    return np.exp((np.cos(angle - middle) - 1) * (1.4 / width**2))
