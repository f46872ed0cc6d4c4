"""The figures behind the quality verdict, for one slice.

Frames are averaged into bins of about 3 mm, and compared within overlapping windows of 36 mm.
Arrays are (frames, Y, X) as images and (windows, frames) as figures.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...maps import Maps
from ...motion import Motion
from ...scheme import Scheme
from ...series import Series
from ...signal_model import recovery

_BIN_MM, _WINDOW_MM = 3.0, 36.0
_LEAST_BINS = 24
_Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Binned:
    """One corrected slice in bins, scaled so that usual tissue is 1. Missing bins are 0.

    Attributes:
        misfit: The frames less the fitted curves, where there is a fit.
        field_mm: The displacement, (2, frames, Y, X).
        valid: The bins that every frame has.
        mask: Each bin's share of the user's mask.
    """

    frames: _Array
    misfit: _Array | None
    field_mm: _Array
    valid: _Array
    mask: _Array | None
    spacing_mm: tuple[float, float]

    @classmethod
    def of_slice(
        cls,
        series: Series,
        index: int,
        kept: _Array,
        motion: Motion | None,
        maps: Maps | None,
        mask: _Array | None,
    ) -> Self:
        pixel_mm, sides = series.geometry.spacing_mm, series.geometry.shape[:2]
        sizes = [
            max(min(round(_BIN_MM / mm), side // _LEAST_BINS), 1)
            for mm, side in zip(pixel_mm, sides, strict=True)
        ]
        magnitudes = np.abs(series.frames[:, :, index].T[kept])
        frames = _bin(magnitudes, *sizes)
        valid: Any = np.isfinite(frames).all(axis=0)
        frames[:, ~valid] = 0
        scale = tissue_level(frames.max(axis=0))
        misfit = None
        if maps is not None and series.times_ms is not None:
            times_ms = series.times_ms[index].astype(np.float32)
            a, b, t1_star_ms = (image[:, :, index].T for image in (maps.a, maps.b, maps.t1_star_ms))
            curves = recovery(times_ms[kept, None, None], a, b, t1_star_ms)
            residuals = np.copysign(magnitudes, curves) - curves
            if series.scheme is Scheme.SHMOLLI:
                # Its later trains lie off the curve by design, unless T1 is well within a beat.
                short = (maps.t1_ms[:, :, index] < 0.1 * np.ptp(times_ms)).T
                residuals[np.isin(kept, np.argsort(times_ms)[1:3])] *= short
            misfit = _bin(residuals, *sizes) / scale
            misfit[~np.isfinite(misfit)] = 0
        if motion is None:
            field_mm = np.zeros((2, *frames.shape), np.float32)
        else:
            field_mm = _bin(motion.displacement_mm[:, :, index].T, *sizes)[:, kept]
        share = None if mask is None else _bin(mask[:, :, index].T.astype(np.float32), *sizes)
        spacing_mm = (sizes[0] * pixel_mm[0], sizes[1] * pixel_mm[1])
        return cls(frames / scale, misfit, field_mm, valid, share, spacing_mm)

    def without(self, frame: int) -> Self:
        """The other frames. The fit saw this one, so it no longer counts."""
        frames, field_mm = np.delete(self.frames, frame, 0), np.delete(self.field_mm, frame, 1)
        return replace(self, frames=frames, field_mm=field_mm, misfit=None)


def tissue_level(brightest: _Array) -> float:
    """The upper quartile of what is not background, however much of an image that is."""
    values = brightest[brightest > 0]
    if not values.size:
        return 1.0
    return float(np.percentile(values[values >= 0.05 * np.percentile(values, 99)], 75))


class Windows:
    """The half-overlapping windows of a slice that hold enough data, and touch the mask if any."""

    def __init__(self, binned: Binned) -> None:
        # A window needs several bins for each frame that the regression draws on.
        least = int(np.ceil(np.sqrt(2 * len(binned.frames))))
        self.step = [max(round(_WINDOW_MM / 2 / mm), least) for mm in binned.spacing_mm[::-1]]
        self.cover = self._overlapped(self._tiles(binned.valid[None]).mean(axis=-1))
        self.chosen = self.cover[:, 0] >= 0.5
        if binned.mask is not None:
            share = self._overlapped(self._tiles(binned.mask[None]).mean(axis=-1))[:, 0]
            self.chosen &= share >= 0.1 * share.max()
        self.cover = self.cover[self.chosen]

    def mean(self, images: _Array) -> _Array:
        return self._overlapped(self._tiles(images).mean(axis=-1))[self.chosen] / self.cover

    def products(self, images: _Array) -> _Array:
        """The mean product of each pair of images, (windows, frames, frames)."""
        tiles = self._tiles(images).astype(np.float64)
        products = self._overlapped(tiles @ tiles.swapaxes(2, 3) / tiles.shape[-1])
        return products[self.chosen] / self.cover[..., None]

    def _tiles(self, images: _Array) -> _Array:
        (count, height, width), (dy, dx) = images.shape, self.step
        rows, columns = max(-(-height // dy), 2), max(-(-width // dx), 2)
        padded = np.zeros((count, rows * dy, columns * dx), np.float32)
        padded[:, :height, :width] = images
        tiles = padded.reshape(count, rows, dy, columns, dx).transpose(1, 3, 0, 2, 4)
        return tiles.reshape(rows, columns, count, -1)

    @staticmethod
    def _overlapped(tiles: _Array) -> _Array:
        pairs = tiles[1:] + tiles[:-1]
        return ((pairs[:, 1:] + pairs[:, :-1]) / 4).reshape(-1, *tiles.shape[2:])


def frame_features(binned: Binned) -> dict[str, _Array]:
    """How far each frame stands out from the others; empty where there is too little to tell."""
    windows, count = Windows(binned), len(binned.frames)
    if count < 4 or not windows.chosen.any():
        return {}
    # A window holds few tissues, so a sound frame is a linear mix of the others there, whatever
    # the sequence. Each regression's residual is scaled by the noise that its weights let in.
    products = windows.products(binned.frames)
    precision = np.linalg.inv(products + 1e-7 * np.eye(count))
    unexplained = np.einsum("wii->wi", precision) / (precision**2).sum(axis=2)
    powers = np.einsum("wii->wi", products)
    power = powers.mean(axis=1, keepdims=True) + 1e-6
    contrast = np.maximum(powers - windows.mean(binned.frames) ** 2, 0).mean(axis=1, keepdims=True)
    oddness = unexplained / (np.median(unexplained, axis=1, keepdims=True) + 0.003 * contrast)
    features = {"unlike": np.log(_worst(oddness, 4))}

    # Registration hides a heart of another size by scaling it every way at once. Sliding and its
    # errors shear instead, so each scaling counts against the strain that there is anyway.
    swell, shear = _strains(binned, windows)
    strain = 0.02 + _worst(np.hypot(swell, shear), 10)
    features["shrink"] = np.maximum(_worst(-swell - shear, 2), 0) / strain
    features["swell"] = np.maximum(_worst(swell - shear, 2), 0) / np.median(strain)

    if binned.misfit is not None:
        usual = np.median(windows.mean(binned.misfit**2), axis=1, keepdims=True) + 0.001 * power
        features["bias"] = np.log1p(_worst(windows.mean(binned.misfit) ** 2 / usual, 6))
        # A fault shows less where the frame is near its null, so the same oddness means more.
        there = np.take_along_axis(powers / power, oddness.argsort(axis=0)[-10:], 0).mean(axis=0)
        features["dimness"] = np.log((powers.mean(axis=0) / power.mean() + 0.01) / (there + 0.01))
    return features


def misalignment_mm(binned: Binned) -> float | None:
    """The shift that would explain the misfit at edges; None without fit or edges."""
    everywhere, windows = Windows(replace(binned, mask=None)), Windows(binned)
    lit = everywhere.mean(binned.frames).max(axis=1) > 0.3
    if binned.misfit is None or not lit.any() or not windows.chosen.any():
        return None
    squared = binned.misfit**2
    noise = np.percentile(everywhere.mean(squared)[lit].mean(axis=1), 10)
    misfit = windows.mean(squared).mean(axis=1)
    down, across = np.gradient(binned.frames, *binned.spacing_mm[::-1], axis=(1, 2))
    slopes = windows.mean((down**2 + across**2) * binned.valid).mean(axis=1)
    edged = slopes >= max(np.median(slopes), noise, 1e-6)
    if not edged.any():
        return None
    shifts_mm = np.sqrt(4 * np.maximum(misfit[edged] - noise, 0) / slopes[edged])
    return float(np.percentile(shifts_mm, 75))


def shrinkage_pct(binned: Binned) -> _Array:
    """Per frame, the most that a window is smaller than in the usual frame, in every direction."""
    windows = Windows(binned)
    if not windows.chosen.any():
        return np.zeros(len(binned.frames))
    swell, shear = _strains(binned, windows)
    return 100 * np.maximum(_worst(-swell - shear, 1), 0)


def _strains(binned: Binned, windows: Windows) -> tuple[_Array, _Array]:
    """The even and the shearing part of each frame's Jacobian in tissue, less the usual frame's."""
    relative_mm = binned.field_mm - np.median(binned.field_mm, axis=1, keepdims=True)
    (xy, yy), (xx, yx) = np.gradient(relative_mm, *binned.spacing_mm[::-1], axis=(2, 3))
    tissue = np.minimum(binned.frames.max(axis=0) / 0.5, 1) ** 2
    swell, *shears = (windows.mean(tissue * part / 2) for part in (xx + yy, xx - yy, xy + yx))
    return swell, np.hypot(*shears)


def _worst(figures: _Array, count: int) -> _Array:
    """Each frame's mean over its highest windows."""
    return np.sort(figures, axis=0)[-count:].mean(axis=0)


def _bin(images: _Array, across: int, down: int) -> _Array:
    height, width = images.shape[-2] // down * down, images.shape[-1] // across * across
    rows = reduce(np.add, (images[..., start:height:down, :] for start in range(down)))
    sums = reduce(np.add, (rows[..., start:width:across] for start in range(across)))
    return sums / (across * down)
