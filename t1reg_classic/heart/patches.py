"""What the contour network is shown: square patches of a slice's frames, in a fixed number."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

CHANNELS = 8
SIDE = 112
# The left ventricle's outer radius in a close view, in its pixels.
CLOSE_RADIUS = 25.0

Array = NDArray[Any]


def channels_of(frames: Array, times_ms: Array | None) -> Array:
    """(X, Y, frames) as (CHANNELS, X, Y) magnitudes, in order of time or else of brightness.

    No fit is needed, so every scheme, and a series with no times, goes the same way.
    """
    images = np.abs(frames.T).astype(np.float32, copy=False)
    missing = ~np.isfinite(images)
    images[missing] = 0
    brightness = images.mean(axis=(1, 2))
    # A missing sample has saturated, or left the field; a hole there would look like an edge.
    np.copyto(images, images.max(axis=0), where=missing)
    order = np.argsort(brightness if times_ms is None else times_ms, kind="stable")
    order = order[brightness[order] > 0]
    edges = np.linspace(0, order.size, CHANNELS + 1)[:, None]
    shares = np.zeros((CHANNELS, len(images)), np.float32)
    shares[:, order] = np.diff(np.clip(edges - np.arange(order.size), 0, 1), axis=0)
    shares /= np.float32(max(order.size, 1) / CHANNELS * (brightness[order].max(initial=0) or 1))
    return np.tensordot(shares, images, 1).transpose(0, 2, 1)


@dataclass(frozen=True)
class Patch:
    """A square grid on a slice. Points are complex: mm along the first and second array axes."""

    centre: complex
    step_mm: float
    side: int = SIDE

    @property
    def offsets_mm(self) -> Array:
        return self.step_mm * (np.arange(self.side) - (self.side - 1) / 2)

    def sample(self, images: Array, spacing_mm: tuple[float, float]) -> Array:
        """(..., X, Y) images on this grid, smoothed where it is the coarser, and 0 outside them."""
        (rows, first), (columns, second) = (
            self._weights(middle_mm, pixel_mm, count)
            for middle_mm, pixel_mm, count in zip(
                (self.centre.real, self.centre.imag), spacing_mm, images.shape[-2:], strict=True
            )
        )
        return first @ images[..., rows, columns] @ second.T

    def read(self, images: Array, points: Array) -> Array:
        """The values of this grid's (..., side, side) images at points, interpolated linearly."""
        place = self.to_pixels(points)
        (u, i), (v, j) = (
            np.modf(np.clip(x, 0, self.side - 1.001)) for x in (place.real, place.imag)
        )
        flat, corner = images.reshape(*images.shape[:-2], -1), (i * self.side + j).astype(np.intp)
        a, b, c, d = (
            flat.take(corner + step, axis=-1) for step in (0, 1, self.side, self.side + 1)
        )
        u, v = u.astype(np.float32), v.astype(np.float32)
        return (1 - u) * (a + v * (b - a)) + u * (c + v * (d - c))

    def to_pixels(self, points: Any) -> Any:
        return (points - self.centre) / self.step_mm + (self.side - 1) / 2 * (1 + 1j)

    def _weights(self, middle_mm: float, pixel_mm: float, count: int) -> tuple[slice, Array]:
        wanted = (middle_mm + self.offsets_mm) / pixel_mm
        width = max(1, 0.7 * self.step_mm / pixel_mm)
        start, stop = np.clip([wanted[0] - width, wanted[-1] + width + 1], 0, count).astype(int)
        weights = np.maximum(1 - np.abs(wanted[:, None] - np.arange(start, stop)) / width, 0)
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 0.8 * width)
        return slice(start, stop), weights.astype(np.float32)
