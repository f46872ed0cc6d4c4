"""The two lattices of a level, its pixels and its control points, and the maps between them.

Both span the image's whole extent, so nothing depends on which way the image is stored.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _kernels

Array = NDArray[np.float32]

_FEWEST_PIXELS = 8
_FEWEST_PIXELS_PER_SPAN = 4
_BLUR_PIXELS = 0.5
# Pixels of this share of the size asked for are kept: shrinking would blur more than it saves.
_NEAR_ENOUGH = 0.85


@dataclass(frozen=True)
class Grid:
    """Pairs are (Y, X). A field is its control points, (2, frames, spans + 3...) in mm, x first."""

    pixels: tuple[int, int]
    spans: tuple[int, int]
    extent_mm: tuple[float, float]
    span_mm: float

    @classmethod
    def over(
        cls,
        shape: tuple[int, ...],
        spacing_mm: tuple[float, float],
        pixel_mm: float,
        span_mm: float,
    ) -> Self:
        """The grid nearest to these sizes, with square pixels no finer than the image's own."""
        height_mm, width_mm = shape[-2] * spacing_mm[1], shape[-1] * spacing_mm[0]
        pixel_mm = max(min(pixel_mm, min(height_mm, width_mm) / _FEWEST_PIXELS), *spacing_mm)
        if max(spacing_mm) > _NEAR_ENOUGH * pixel_mm:
            pixel_mm = max(spacing_mm)
        span_mm = max(span_mm, _FEWEST_PIXELS_PER_SPAN * pixel_mm)

        def count(size_mm: float, fewest: int) -> tuple[int, int]:
            return max(round(height_mm / size_mm), fewest), max(round(width_mm / size_mm), fewest)

        return cls(count(pixel_mm, 2), count(span_mm, 1), (height_mm, width_mm), span_mm)

    @property
    def pixel_mm(self) -> float:
        return (self.extent_mm[0] / self.pixels[0] + self.extent_mm[1] / self.pixels[1]) / 2

    def shrink(self, images: Array) -> Array:
        """Source images on this grid's pixels."""
        if images.shape[-2:] == self.pixels:
            return images
        return _kernels.separable(
            images, *map(_shrinking, images.shape[-2:], self.pixels, strict=True)
        )

    def zero(self, frames: int) -> Array:
        return np.zeros((2, frames, self.spans[0] + 3, self.spans[1] + 3), np.float32)

    def adopt(self, control: Array) -> Array:
        """The nearest field on this grid to one from another."""
        spans = (size - 3 for size in control.shape[-2:])
        return _kernels.separable(control, *map(_refitting, spans, self.spans, strict=True))

    def dense(self, control: Array, shape: tuple[int, ...]) -> Array:
        """The field at each pixel of an image of this extent, (2, frames, Y, X)."""
        return _kernels.separable(control, *map(_evaluating, shape[-2:], self.spans, strict=True))

    def warp(self, images: Array, control: Array) -> Array:
        """Images of this extent, moved by a field."""
        height, width = images.shape[-2:]
        spacing_mm = (self.extent_mm[1] / width, self.extent_mm[0] / height)
        return _kernels.resample(images, self.dense(control, images.shape), spacing_mm, False, True)

    def at_control_points(self, image: Array) -> Array:
        """The mean of an image of this extent around each control point, with B-spline weights."""
        return _kernels.separable(image, *map(_spreading, image.shape, self.spans, strict=True))

    def strain_covariance(self, control: Array) -> Array:
        """The mean product of two frames' field gradients, (frames, frames)."""
        fields = control.swapaxes(0, 1)
        steps = fields[..., 1:] - fields[..., :-1], fields[..., 1:, :] - fields[..., :-1, :]
        rows = np.concatenate([step.reshape(len(fields), -1) for step in steps], axis=1)
        return _kernels.mean_products(rows) / self.span_mm**2

    def spline(self, control: Array) -> tuple[Array, _kernels.Banded, _kernels.Banded]:
        """The field as the kernels take it: control points in pixels, and the two bases."""
        along_y, along_x = map(_evaluating, self.pixels, self.spans, strict=True)
        return control * self._pixels_per_mm, along_y, along_x

    @cached_property
    def _pixels_per_mm(self) -> Array:
        return np.divide(self.pixels, self.extent_mm, dtype=np.float32)[::-1, None, None, None]

    def gather(self, cells: Array, focus: Array | None, gain: float = 1.0) -> Array:
        """Sum the kernels' values per cell onto the control points, with B-spline weights.

        `gain` goes into the weights, which spares the sums a pass on one thread.
        """
        counts = cells.shape[-2:]
        if focus is not None:
            rows, columns = (
                np.minimum(_cell_centres(count).astype(int), size - 1)
                for count, size in zip(counts, self.pixels, strict=True)
            )
            cells = cells * focus[np.ix_(rows, columns)]
        weights = map(_gathering, self.pixels, self.spans, counts, (gain, 1), strict=True)
        return _kernels.separable(cells, *weights)


def gaussian_weights(size: int, count: int, sigma: float) -> _kernels.Banded:
    """Means of `size` pixels around `count` even positions; `sigma` is in those pixels."""
    distance = (np.arange(count)[:, None] + 0.5) * size / count - 0.5 - np.arange(size)
    weights = np.exp(-0.5 * np.minimum(np.abs(distance / sigma), 5) ** 2)
    weights[weights < 1e-3] = 0
    return _kernels.Banded(weights / weights.sum(axis=1, keepdims=True))


def _basis(positions: NDArray[Any], spans: int) -> NDArray[np.float64]:
    """Cubic B-spline weights, (positions, spans + 3), for positions from 0 to 1."""
    x = np.abs(positions[:, None] * spans - np.arange(-1, spans + 2))
    far, near = np.maximum(2 - x, 0), np.maximum(1 - x, 0)
    return (far * far * far - 4 * near * near * near) / 6


def _centres(count: int) -> NDArray[np.float64]:
    return (np.arange(count) + 0.5) / count


def _cell_centres(count: int) -> NDArray[np.float64]:
    return (np.arange(count) + 0.5) * _kernels.CELL


@lru_cache(64)
def _shrinking(size: int, count: int) -> _kernels.Banded:
    return gaussian_weights(size, count, _BLUR_PIXELS * max(size / count, 1))


@lru_cache(64)
def _evaluating(size: int, spans: int) -> _kernels.Banded:
    return _kernels.Banded(_basis(_centres(size), spans))


@lru_cache(64)
def _spreading(size: int, spans: int) -> _kernels.Banded:
    return _kernels.Banded(_basis(_centres(size), spans).T * (spans / size))


@lru_cache(64)
def _gathering(size: int, spans: int, count: int, gain: float) -> _kernels.Banded:
    return _kernels.Banded(gain * _basis(np.minimum(_cell_centres(count) / size, 1), spans).T)


@lru_cache(64)
def _refitting(old_spans: int, spans: int) -> _kernels.Banded:
    at = _centres(4 * spans)
    return _kernels.Banded(np.linalg.lstsq(_basis(at, spans), _basis(at, old_spans))[0])
