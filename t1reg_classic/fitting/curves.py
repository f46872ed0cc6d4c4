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
    sd_per_noise_ms: _Array
    t1_star_ms: _Array
    a: _Array
    b: _Array
    r_squared: _Array
    status: _Array
    error: _Array
    noise: _Array

    @property
    def t1_sd_ms(self) -> _Array:
        return self.noise * self.sd_per_noise_ms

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
    sums = search(samples, elapsed_ms, rates, polarities, intercept)
    rate, squared_error = sums["rate"], sums["squared_error"]
    in_range = (rates[0] < rate) & (rate < rates[-1])

    # y = level + height * (f - mean_f), and the products below are centred likewise.
    level, mean_f, mean_g = (sums[name] * (intercept / n) for name in "yfg")
    ff, fg = sums["ff"] - mean_f * sums["f"], sums["fg"] - mean_f * sums["g"]
    gg, spread = sums["gg"] - mean_g * sums["g"], sums["yy"] - sums["y"] ** 2 / n
    height = (sums["yf"] - level * sums["f"]) / ff
    growth = np.exp(rate * origin_ms)
    a, b, t1_star_ms = level + height * (1 - mean_f), height * growth, 1 / rate
    t1_ms = t1_star_ms * (b / a - 1) if look_locker else t1_star_ms

    # sigma^2 (J'J)^-1 for T1, from T1's slope along J's columns 1, f and g, made orthogonal.
    by_a, by_b = (-t1_star_ms * b / a**2, t1_star_ms / a) if look_locker else (0.0, 0.0)
    by_f = by_a * (1 - mean_f) + by_b * growth
    by_g = -by_a * mean_g + by_b * growth * rate * origin_ms - t1_ms / height
    gain = by_a**2 / n + by_f**2 / ff + (by_g - by_f * fg / ff) ** 2 / (gg - fg**2 / ff)
    sd_per_noise_ms, noise = np.sqrt(gain), sums["median_residual"] / 0.6745

    status = np.full(rate.shape, Status.OK, np.uint8)
    has_sd = np.isfinite(noise * sd_per_noise_ms)
    status[~(in_range & (t1_ms <= MAX_T1_MS) & has_sd)] = Status.OUT_OF_RANGE
    status[~((a * b > 0) & (t1_ms > 0) & (spread > 1e-10))] = Status.NO_RECOVERY
    if least_negated is not None:  # magnitudes that all precede the null fit upside down
        a, b = np.abs(a), np.abs(b)
    r_squared, error = 1 - squared_error / spread, np.sqrt(squared_error / (n - 1))
    return Curves(t1_ms, sd_per_noise_ms, t1_star_ms, a, b, r_squared, status, error, noise)
