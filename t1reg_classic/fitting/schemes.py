"""From a series to its maps, by the fit that its scheme calls for."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..fit_options import FitOptions
from ..maps import Maps, Status
from ..scheme import Scheme
from ..series import Series
from ..threads import thread_count
from .checks import check
from .curves import Curves, fit_curves
from .shmolli import fit_shmolli

_CHUNK_PIXELS = 8192  # keeps NumPy's temporaries in the cache
_MAPS = ("t1_ms", "t1_sd_ms", "t1_star_ms", "a", "b", "r_squared")
# Resampling can leave a magnitude a little below zero. Past this share of the pixel's largest
# sample it is damage, such as an overflow.
_MOST_NEGATIVE = -0.25


def fit(series: Series, options: FitOptions | None = None, **changes: Any) -> Maps:
    """Fit every pixel. `changes` set fields of `FitOptions`, as in `fit(series, exclude=[3])`.

    Raises:
        InputError: The series has no times, too few, or implausible ones.
    """
    options = replace(options or FitOptions(), **changes)
    check(series, options)
    assert series.times_ms is not None
    times_ms, kept = series.times_ms, np.isin(range(series.n_frames), options.exclude, invert=True)
    if options.exclude:  # first, so that a frame left out is no reference for the phase
        series = replace(series, frames=series.frames[..., kept], times_ms=times_ms[:, kept])
    frames = series.real_frames().T.reshape(series.n_frames, series.n_slices, -1)
    values = np.empty((len(_MAPS), *frames.shape[1:]), np.float32)
    status = np.empty(frames.shape[1:], np.uint8)

    def fit_chunk(place: tuple[int, int]) -> None:
        index, pixels = place[0], slice(place[1], place[1] + _CHUNK_PIXELS)
        order = np.argsort(times_ms[index])
        samples = frames[np.argsort(times_ms[index, kept]), index, pixels]
        curves = _fit_pixels(samples, times_ms[index, order], kept[order], series, options)
        status[index, pixels] = curves.status
        with np.errstate(all="ignore"):  # failed fits may hold anything
            found = [getattr(curves, name) for name in _MAPS]
        values[:, index, pixels] = np.where(curves.status == Status.OK, found, np.nan)

    chunks = product(range(series.n_slices), range(0, frames.shape[2], _CHUNK_PIXELS))
    with ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(fit_chunk, chunks))
    shape = series.geometry.shape[::-1]
    maps = {name: image.reshape(shape).T for name, image in zip(_MAPS, values, strict=True)}
    return Maps(**maps, status=status.reshape(shape).T, geometry=series.geometry)


def preload() -> None:
    """Load Numba and the kernel now, say on another thread while a series is registered."""
    import_module(".search", __package__)


@np.errstate(all="ignore")
def _fit_pixels(
    samples: NDArray[np.float32],
    times_ms: NDArray[np.float64],
    kept: NDArray[np.bool_],
    series: Series,
    options: FitOptions,
) -> Curves:
    """`times_ms` is ascending, and `samples` has a row for each of them that is `kept`."""
    scale = np.abs(samples).max(axis=0)
    missing, dark = ~np.isfinite(scale), scale == 0
    samples = samples / scale
    if not series.signed:
        missing |= samples.min(axis=0) < _MOST_NEGATIVE
        np.abs(samples, out=samples)
    samples[:, missing | dark] = 0

    if series.scheme is Scheme.SHMOLLI:
        curves = fit_shmolli(samples, times_ms, kept, series.signed)
    elif series.scheme is Scheme.SASHA:
        intercept = options.sasha_parameters == 3
        curves = fit_curves(samples, times_ms[kept], least_negated=None, intercept=intercept)
        if not series.signed:
            curves.status[curves.a < 0] = Status.NO_RECOVERY
    else:
        curves = fit_curves(
            samples,
            times_ms[kept],
            least_negated=None if series.signed else 0,
            look_locker=series.scheme is Scheme.MOLLI,
        )
    curves.status[dark] = Status.NO_SIGNAL
    curves.status[missing] = Status.MISSING_SAMPLE
    factor = options.efficiency_factor if series.scheme in (Scheme.MOLLI, Scheme.SHMOLLI) else 1
    return curves._replace(
        t1_ms=factor * curves.t1_ms,
        sd_per_noise_ms=factor * curves.sd_per_noise_ms,
        a=scale * curves.a,
        b=scale * curves.b,
    )
