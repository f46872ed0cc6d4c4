"""Inversion recovery whose repetition time TR changes between frames.

    S = A (1 + exp(-TR / T1)) - B exp(-TI / T1)

Given T1, A and B are still linear, but A's column is no longer constant, as the kernel needs it to
be. Such series are small spin-echo references, so this is plain NumPy.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .curves import Curves, Samples, polarities, search_grid, status_of

_RATES, _STEPS = 48, 3
_Array = NDArray[Any]


@np.errstate(all="ignore")  # a pixel that divides by zero gets a status
def fit_changing_repetition(samples: Samples) -> Curves:
    """The least-squares curve over every polarity."""
    assert samples.repetition_ms is not None
    times_ms = samples.times_ms[samples.kept]
    elapsed_ms, rates = search_grid(times_ms, times_ms[0], _RATES)
    timing = (times_ms[0] + elapsed_ms)[:, None], samples.repetition_ms[samples.kept, None]
    timing = timing[0], np.where(np.isfinite(timing[1]), timing[1], timing[0].max() * 1e6)
    best = None
    for negated in np.flatnonzero(polarities(elapsed_ms, None if samples.signed else 0)):
        signs = np.where(np.arange(len(times_ms)) < negated, -1.0, 1.0)[:, None]
        curves = _fit_signed(signs * samples.values, *timing, rates)
        best = curves if best is None else best.replaced(curves.error < best.error, curves)
    assert best is not None
    return best if samples.signed else best._replace(a=np.abs(best.a), b=np.abs(best.b))


def _fit_signed(y: _Array, times_ms: _Array, repetition_ms: _Array, rates: _Array) -> Curves:
    """A scan over the rates 1 / T1, then Gauss-Newton steps in their logarithm."""
    columns = np.stack([1 + np.exp(-repetition_ms * rates), np.exp(-times_ms * rates)])
    basis = np.linalg.qr(columns.T).Q
    rate = rates[((basis.mT @ y) ** 2).sum(axis=1).argmax(axis=0)]
    reach = np.log(rates[1] / rates[0])
    for step in range(_STEPS + 1):
        rest, decay = np.exp(-repetition_ms * rate), np.exp(-times_ms * rate)
        a, b, residuals = _regress(y, 1 + rest, -decay)
        slope = rate * (b * times_ms * decay - a * repetition_ms * rest)
        slope = _regress(slope, 1 + rest, -decay)[2]
        information = _dot(slope, slope)
        if step < _STEPS:
            change = np.nan_to_num(_dot(slope, residuals) / information).clip(-reach, reach)
            rate = (rate * np.exp(change)).clip(rates[0], rates[-1])
    t1_ms, squared_error, spread = 1 / rate, _dot(residuals, residuals), len(y) * y.var(axis=0)
    sd_per_noise_ms = t1_ms / np.sqrt(information)
    noise = np.median(np.sort(np.abs(residuals), axis=0)[2:], axis=0) / 0.6745
    in_range, recovers = (rates[0] < rate) & (rate < rates[-1]), (a * b > 0) & (spread > 1e-10)
    status = status_of(t1_ms, noise * sd_per_noise_ms, in_range, recovers)
    r_squared, error = 1 - squared_error / spread, np.sqrt(squared_error / (len(y) - 1))
    rival = np.zeros_like(rate), np.full_like(rate, np.inf)
    return Curves(t1_ms, sd_per_noise_ms, t1_ms, a, b, r_squared, status, error, noise, *rival)


def _regress(y: _Array, u: _Array, v: _Array) -> tuple[_Array, _Array, _Array]:
    """For each pixel, the a and b of y = a u + b v, and the residuals."""
    along = _dot(u, v) / _dot(u, u)
    across = v - along * u
    b = _dot(y, across) / _dot(across, across)
    a = _dot(y, u) / _dot(u, u) - along * b
    return a, b, y - a * u - b * v


def _dot(first: _Array, second: _Array) -> _Array:
    return np.einsum("ip,ip->p", first, second)
