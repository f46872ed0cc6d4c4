"""The least-squares recovery curve of each of many pixels, with its uncertainty."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..maps import Status

MAX_T1_MS = 10_000.0
_UNPREPARED_MS = 1e7  # stands in for inf, which times zero is NaN
_Array = NDArray[Any]


class Curves(NamedTuple):
    """One value per pixel. Those of a failed pixel mean nothing, except `error`."""

    t1_ms: _Array
    t1_sd_ms: _Array
    t1_star_ms: _Array
    a: _Array
    b: _Array
    r_squared: _Array
    status: _Array
    error: _Array

    def replaced(self, where: _Array, other: "Curves") -> "Curves":
        return Curves(*(np.where(where, new, old) for old, new in zip(self, other, strict=True)))


@np.errstate(all="ignore")  # a pixel that divides by zero gets a status
def fit_curves(
    samples: _Array,
    times_ms: _Array,
    *,
    least_negated: int | None,
    look_locker: bool = False,
    intercept: bool = True,
) -> Curves:
    """Fit A - B exp(-t / T1*) to (times, pixels) samples that are finite and at most 1 in size.

    Args:
        times_ms: Ascending.
        least_negated: Restore polarity, negating at least this many samples; None keeps the signs.
        look_locker: Whether T1 is T1* (B / A - 1) rather than T1*.
        intercept: False sets B = A.
    """
    from .search import RATES, search

    n = len(times_ms)
    # Counting from the first frame keeps short T1* well conditioned.
    origin_ms = float(times_ms[0]) * intercept
    elapsed_ms = np.minimum(times_ms, _UNPREPARED_MS) - origin_ms
    # Faster recoveries are over before the times can tell them apart.
    shortest_ms = max(times_ms[0] / 5, elapsed_ms[elapsed_ms > 0][0] / 8, 1)
    rates = 1 / np.geomspace(MAX_T1_MS, min(shortest_ms, MAX_T1_MS / 2), RATES)
    polarities = np.ones(1, bool)
    if least_negated is not None:
        polarities = (np.diff(elapsed_ms, prepend=-1) > 0) & (np.arange(n) >= least_negated)
    rate, negated = search(samples, elapsed_ms, rates, polarities, intercept)
    in_range = (rates[0] < rate) & (rate < rates[-1])

    rate = rate.astype(np.float32)
    y = samples * np.sign(np.arange(0.5, n, dtype="f4")[:, None] - negated.astype("f4"))
    x = np.minimum(elapsed_ms.astype(np.float32)[:, None] * rate, 32)
    decay = np.exp(-x)
    mean_y = y.mean(axis=0)
    spread = _dot(y - mean_y, y - mean_y)
    # y = level + height * f, and g is f's derivative by the log rate.
    f, g = 1 - decay, x * decay
    level, mean_f, mean_g = (intercept * values.mean(axis=0) for values in (y, f, g))
    y, f, g = y - level, f - mean_f, g - mean_g
    ff = _dot(f, f)
    height = _dot(y, f) / ff
    residuals = y - height * f
    squared_error = _dot(residuals, residuals)

    growth = np.exp(rate * origin_ms)
    a, b, t1_star_ms = level + height * (1 - mean_f), height * growth, 1 / rate
    t1_ms = t1_star_ms * (b / a - 1) if look_locker else t1_star_ms

    # sigma^2 (J'J)^-1 for T1, from T1's slope along J's columns 1, f and g, made orthogonal.
    by_a, by_b = (-t1_star_ms * b / a**2, t1_star_ms / a) if look_locker else (0.0, 0.0)
    by_f = by_a * (1 - mean_f) + by_b * growth
    by_g = -by_a * mean_g + by_b * growth * rate * origin_ms - t1_ms / height
    overlap = _dot(f, g) / ff
    g -= overlap * f
    gain = by_a**2 / n + by_f**2 / ff + (by_g - overlap * by_f) ** 2 / _dot(g, g)
    t1_sd_ms = _noise(residuals, 2 + intercept) * np.sqrt(gain)

    status = np.full(rate.shape, Status.OK, np.uint8)
    status[~(in_range & (t1_ms <= MAX_T1_MS) & np.isfinite(t1_sd_ms))] = Status.OUT_OF_RANGE
    status[~((a * b > 0) & (t1_ms > 0) & (spread > 0))] = Status.NO_RECOVERY
    if least_negated is not None:  # magnitudes that all precede the null fit upside down
        a, b = np.abs(a), np.abs(b)
    error = np.sqrt(squared_error / (n - 1))
    return Curves(t1_ms, t1_sd_ms, t1_star_ms, a, b, 1 - squared_error / spread, status, error)


def _dot(first: _Array, second: _Array) -> _Array:
    return np.einsum("ij,ij->j", first, second)


def _noise(residuals: _Array, parameters: int) -> _Array:
    """Kellman 2013: the median absolute residual, less the smallest ones, which the fit forces."""
    kept = np.sort(np.abs(residuals.T, order="C"), axis=1)[:, parameters - 1 :]
    count = kept.shape[1]
    return (kept[:, (count - 1) // 2] + kept[:, count // 2]) / (2 * 0.6745)
