"""Each site's mean recovery curve, and how its T1 would answer a change in any frame."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...fit_options import FitOptions
from ...fitting import fit
from ...geometry import Geometry
from ...maps import Maps
from ...series import Series
from ...signal_model import recovery
from .layout import Array, Layout, corners, nearest, row_medians, sample

_NUDGE = 1e-3


@dataclass(frozen=True, eq=False)
class FittedSlice:
    """One slice of a corrected series, with its fit."""

    series: Series
    maps: Maps
    index: int
    options: FitOptions

    @property
    def times_ms(self) -> Array:
        assert self.series.times_ms is not None
        return self.series.times_ms[self.index]

    def pixels(self, points: Array) -> tuple[Array, Array]:
        return nearest(points, self.maps.geometry.shape, self.maps.geometry.spacing_mm)

    def t1_ms(self, points: Array) -> Array:
        """The median of each row of points."""
        t1_ms = self.maps.t1_ms[:, :, self.index]
        return row_medians(sample(t1_ms, points, self.maps.geometry.spacing_mm))

    def signed(self, i: Array, j: Array) -> tuple[Array, Array]:
        """These pixels' samples with their fitted signs, and their residuals; 0 if unfitted."""
        maps, repetition_ms = self.maps, self.series.repetition_ms
        a, b, t1_star_ms = (m[i, j, self.index, None] for m in (maps.a, maps.b, maps.t1_star_ms))
        repetition_ms = None if repetition_ms is None else repetition_ms[self.index]
        curves = recovery(self.times_ms.astype("f4"), abs(a), abs(b), t1_star_ms, repetition_ms)
        samples = np.copysign(np.abs(self.series.frames[i, j, self.index]), curves)
        residuals = samples - curves
        unfitted = ~np.isfinite(residuals)
        samples[unfitted] = residuals[unfitted] = 0
        return samples, residuals

    def means(self, points: Array, weights: Array, exact: bool) -> tuple[Array, Array]:
        """`signed`, averaged over each site's fitted pixels. `exact` interpolates between them."""
        geometry = self.maps.geometry
        if exact:
            i, j, shares = corners(points, geometry.shape, geometry.spacing_mm)
            i, j, weights = (x.reshape(len(x), -1) for x in (i, j, shares * weights[..., None]))
        else:
            i, j = self.pixels(points)
        weights = weights * np.isfinite(self.maps.t1_ms[i, j, self.index])
        weights = (weights / (weights.sum(axis=1, keepdims=True) + 1e-9)).astype("f4")[:, None]
        samples, residuals = self.signed(i, j)
        return (weights @ samples)[:, 0], (weights @ residuals)[:, 0]

    def at(self, points: Array, without: tuple[int, ...] = ()) -> Maps:
        """The fit of the pixels at (rows, columns) of points, with more frames left out."""
        samples = self.series.frames[*self.pixels(points), self.index]
        return self.refit(samples, self.series.signed, without)

    def refit(self, samples: Array, signed: bool, without: tuple[int, ...] = ()) -> Maps:
        """The fit of (X, Y, frames) samples, by the series' own scheme and options."""
        repetition_ms = self.series.repetition_ms
        few = replace(
            self.series,
            frames=samples[:, :, None],
            geometry=Geometry.from_spacing((samples.shape[0], samples.shape[1], 1), 1),
            times_ms=self.times_ms,
            repetition_ms=None if repetition_ms is None else repetition_ms[self.index],
            signed=signed,
        )
        return fit(few, self.options, exclude=self.options.exclude + without)


@dataclass(frozen=True, eq=False)
class SiteCurves:
    """Arrays are (sites, frames), and zero for a frame that has no say in a site's T1.

    Signals are shares of each site's largest.

    Attributes:
        shared_misfit: The part of the pixels' mean residual that most sites have. It tells of the
            sequence or of a whole frame; `own_misfit`, the rest, of the place.
        leverage: The percentage by which T1 changes with a frame's signal.
        per_mm: The same when the frame moves across the wall.
    """

    shared_misfit: Array
    own_misfit: Array
    leverage: Array
    per_mm: Array

    @classmethod
    def of(cls, fitted: FittedSlice, layout: Layout) -> Self:
        samples, residuals = fitted.means(layout.points, layout.weights, layout.has_heart)
        size = np.abs(samples).max(axis=1, keepdims=True) + 1e-30
        # By refitting with each frame nudged, which holds for any scheme's rules.
        nudged = (samples / size)[:, None] + _NUDGE * np.eye(samples.shape[1] + 1)[:, 1:]
        t1_ms = fitted.refit(nudged, signed=True).t1_ms[..., 0]
        leverage = np.nan_to_num(100 * (t1_ms[:, 1:] / t1_ms[:, :1] - 1) / _NUDGE)
        # A nudge that tips a conditional fit into another is no slope.
        leverage[np.abs(leverage) * _NUDGE > 3] = 0
        per_mm = np.zeros_like(leverage)
        if layout.has_heart:
            step_mm = max(fitted.maps.geometry.spacing_mm) / 2
            outer, inner = (
                fitted.means(layout.points + mm * layout.normals, layout.weights, True)[0]
                for mm in (step_mm, -step_mm)
            )
            per_mm = leverage * (outer - inner) / (2 * step_mm * size)
        used, misfit = leverage != 0, residuals / size
        shared = np.median(misfit * used, axis=0)
        return cls(shared * used, (misfit - shared) * used, leverage, per_mm)

    def error_pct(self, misfit: Array) -> Array:
        """Each site's standard error of T1, were every frame as far off as `misfit` suggests."""
        freedom = np.maximum((self.leverage != 0).sum(axis=1) - 3, 1)
        return np.sqrt((self.leverage**2).sum(axis=1) * (misfit**2).sum(axis=1) / freedom)


def noise_of(fitted: FittedSlice, layout: Layout, curves: SiteCurves) -> tuple[float, float]:
    """The share of the residuals' variance that is noise, and how many pixels share each sample.

    The rest is a misfit that a whole site has. Interpolation and filters spread the noise.
    """
    every = slice(None, None, -(-len(layout.points) // 24))
    i, j = fitted.pixels(layout.points[every])
    last_i, last_j = (side - 1 for side in fitted.maps.geometry.shape[:2])
    places = (i, j), (np.minimum(i + 1, last_i), j), (i, np.minimum(j + 1, last_j))
    residuals = np.array([fitted.signed(*place)[1] for place in places], float)
    counted = (curves.leverage[every] != 0)[:, None] & (layout.weights[every] > 0)[..., None]
    counted = counted & residuals.all(axis=0)
    if not counted.any():
        return 1.0, 1.0
    residuals *= counted
    means = residuals.sum(axis=2, keepdims=True) / counted.sum(axis=1, keepdims=True).clip(1)
    noise = (residuals - means) * counted
    own, whole = ((x[0] ** 2).sum(axis=(1, 2)) for x in (noise, residuals))
    # From signs alone, so that edges do not decide. The correlation is taken to be Gaussian.
    agreement = np.sign(noise[0] * noise[1:]).sum(axis=(1, 2, 3)) / counted.sum()
    correlations = np.sin(np.pi / 2 * agreement.clip(0, 1))
    pixels = (correlations[:, None] ** (np.arange(-8, 9) ** 2)).sum(axis=1).prod()
    return float(np.median(own[whole > 0] / whole[whole > 0])), float(pixels)
