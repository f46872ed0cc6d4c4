"""From a series to its maps, by the fit that its scheme calls for."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from itertools import product
from pkgutil import resolve_name
from typing import Any

import numpy as np

from ..fit_options import FitOptions
from ..maps import Maps, Status
from ..scheme import Facts
from ..series import Series
from ..threads import thread_count
from .checks import check
from .curves import Curves, Samples, fit_curves
from .neighbours import contradicted
from .repetition import fit_changing_repetition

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
    times_ms, repetition_ms = series.times_ms, series.repetition_ms
    kept = np.isin(range(series.n_frames), options.exclude, invert=True)
    if options.exclude:  # first, so that a frame left out is no reference for the phase
        frames = series.frames[..., kept]
        series = replace(series, frames=frames, times_ms=times_ms[:, kept], repetition_ms=None)
    frames = series.real_frames().T.reshape(series.n_frames, series.n_slices, -1)
    values = np.empty((len(_MAPS), *frames.shape[1:]), np.float32)
    status = np.empty(frames.shape[1:], np.uint8)
    shape = series.geometry.shape[::-1]

    def fit_chunk(index: int, pixels: Any, neighbours_t1_ms: Any = 0) -> None:
        order = np.argsort(times_ms[index], kind="stable")
        samples = Samples(
            frames[:, index, pixels][np.argsort(times_ms[index, kept], kind="stable")],
            times_ms[index, order],
            None if repetition_ms is None else repetition_ms[index, order],
            kept[order],
            series.signed,
            options,
            neighbours_t1_ms,
        )
        curves = _fit_pixels(samples, series.scheme.facts)
        status[index, pixels] = curves.status
        blank = np.where(curves.status == Status.OK, np.float32(1), np.float32("nan"))
        with np.errstate(all="ignore"):  # failed fits may hold anything
            for image, name in zip(values, _MAPS, strict=True):
                image[index, pixels] = blank * getattr(curves, name)

    def ask_neighbours(index: int) -> None:
        pixels, usual_ms = contradicted(*values[:2, index].reshape(2, *shape[1:]))
        for chunk in _chunks(pixels.size):
            fit_chunk(index, pixels[chunk], usual_ms[chunk])

    slices = range(series.n_slices)
    chunks = list(product(slices, _chunks(frames.shape[2])))
    with ThreadPoolExecutor(thread_count()) as pool:
        each = pool.map if min(len(chunks), thread_count()) > 1 else map
        list(each(lambda at: fit_chunk(*at), chunks))
        if not series.signed and series.scheme.facts.inverted:
            list(each(ask_neighbours, slices))
    maps = {name: image.reshape(shape).T for name, image in zip(_MAPS, values, strict=True)}
    return Maps(**maps, status=status.reshape(shape).T, geometry=series.geometry)


def preload() -> None:
    """Load Numba and the kernel now, say on another thread while a series is registered."""
    import_module(".search", __package__)


def _fit_plain(samples: Samples, facts: Facts) -> Curves:
    """The fit of a scheme that has none of its own."""
    if samples.repetition_ms is not None and facts.inverted and not facts.look_locker:
        return fit_changing_repetition(samples)
    curves = fit_curves(
        samples.values,
        samples.times_ms[samples.kept],
        least_negated=0 if facts.inverted and not samples.signed else None,
        look_locker=facts.look_locker,
        intercept=facts.inverted or samples.options.sasha_parameters == 3,
        neighbours_t1_ms=samples.neighbours_t1_ms,
    )
    if not samples.signed:
        curves.status[curves.a < 0] = Status.NO_RECOVERY
    return curves


def _chunks(count: int) -> list[slice]:
    return [slice(start, start + _CHUNK_PIXELS) for start in range(0, count, _CHUNK_PIXELS)]


@np.errstate(all="ignore")
def _fit_pixels(samples: Samples, facts: Facts) -> Curves:
    """Scale each pixel's values to at most 1, in place, and fit them by the scheme's rule."""
    values = samples.values
    least = values.min(axis=0)
    scale = np.maximum(values.max(axis=0), -least)
    missing, dark = ~np.isfinite(scale), scale == 0
    values /= scale
    if not samples.signed:
        missing |= least < _MOST_NEGATIVE * scale
        np.abs(values, out=values)
    values[:, missing | dark] = 0

    own_fit = resolve_name(facts.fit) if isinstance(facts.fit, str) else facts.fit
    curves: Curves = own_fit(samples) if own_fit else _fit_plain(samples, facts)
    curves.status[dark] = Status.NO_SIGNAL
    curves.status[missing] = Status.MISSING_SAMPLE
    factor = samples.options.efficiency_factor if facts.look_locker else 1
    return curves._replace(
        t1_ms=factor * curves.t1_ms,
        sd_per_noise_ms=factor * curves.sd_per_noise_ms,
        a=scale * curves.a,
        b=scale * curves.b,
    )
