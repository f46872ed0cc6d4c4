"""The least-squares recovery curve of each of many pixels, with its uncertainty."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..fit_options import FitOptions
from ..maps import Status

MAX_T1_MS = 10_000.0
_UNPREPARED_MS = 1e7  # stands in for inf, which times zero is NaN
_Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Samples:
    """What a scheme's fit is given: some pixels of one slice.

    Attributes:
        values: (kept frames, pixels) in order of time, finite and at most 1 in size.
        times_ms: Of all frames, ascending. `repetition_ms` and `kept` are in the same order.
        neighbours_t1_ms: Has a say in each pixel's polarity, unless it is 0.
    """

    values: _Array
    times_ms: _Array
    repetition_ms: _Array | None
    kept: _Array
    signed: bool
    options: FitOptions
    neighbours_t1_ms: _Array | float = 0


class Curves(NamedTuple):
    """One value per pixel. Those of a failed pixel mean nothing, except `error`.

    Attributes:
        rival_gap_ms: How far the T1 of the second best polarity lies off; 0 if none comes close.
        rival_cost: How many times worse that polarity fits.
    """

    t1_ms: _Array
    sd_per_noise_ms: _Array
    t1_star_ms: _Array
    a: _Array
    b: _Array
    r_squared: _Array
    status: _Array
    error: _Array
    noise: _Array
    rival_gap_ms: _Array
    rival_cost: _Array

    @property
    def t1_sd_ms(self) -> _Array:
        return self.noise * self.sd_per_noise_ms

    def replaced(self, where: _Array, other: Curves) -> Curves:
        return Curves(*(np.where(where, new, old) for old, new in zip(self, other, strict=True)))


def search_grid(times_ms: _Array, origin_ms: float, count: int) -> tuple[_Array, _Array]:
    """The finite times since `origin_ms`, and the rates 1 / T1* that they can tell apart."""
    elapsed_ms = np.minimum(times_ms, _UNPREPARED_MS) - origin_ms
    shortest_ms = min(max(times_ms[0] / 5, elapsed_ms[elapsed_ms > 0][0] / 8, 1), MAX_T1_MS / 2)
    return elapsed_ms, (MAX_T1_MS / shortest_ms) ** np.linspace(0, 1, count) / MAX_T1_MS


def polarities(elapsed_ms: _Array, least_negated: int | None) -> _Array:
    """For each count of first samples to negate, whether to try it. Equal times share a sign."""
    if least_negated is None:
        return np.ones(1, bool)
    return (np.diff(elapsed_ms, prepend=-1) > 0) & (np.arange(len(elapsed_ms)) >= least_negated)


def status_of(t1_ms: _Array, sd_ms: _Array, in_range: _Array, recovers: _Array) -> _Array:
    status = np.full(t1_ms.shape, Status.OK, np.uint8)
    status[~(in_range & (t1_ms <= MAX_T1_MS) & np.isfinite(sd_ms))] = Status.OUT_OF_RANGE
    status[~(recovers & (t1_ms > 0))] = Status.NO_RECOVERY
    return status


@np.errstate(all="ignore")  # a pixel that divides by zero gets a status
def fit_curves(
    samples: _Array,
    times_ms: _Array,
    *,
    least_negated: int | None,
    look_locker: bool = False,
    intercept: bool = True,
    neighbours_t1_ms: _Array | float = 0,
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
    elapsed_ms, rates = search_grid(times_ms, origin_ms, RATES)
    tried = polarities(elapsed_ms, least_negated)
    found = search(
        samples, elapsed_ms, origin_ms, rates, tried, neighbours_t1_ms, intercept, look_locker
    )
    # y = level + height * (f - mean_f), and the products are centred likewise.
    rate, height, mean_f, ff, fg = (found[k] for k in ("rate", "height", "f", "ff", "fg"))
    growth = np.exp(rate * origin_ms)
    a, b, t1_star_ms = found["level"] + height, height * growth, 1 / rate
    t1_ms = t1_star_ms * (b / a - 1) if look_locker else t1_star_ms

    # sigma^2 (J'J)^-1 for T1, from T1's slope along J's columns 1, f and g, made orthogonal.
    if look_locker:
        by_a, by_b = -t1_star_ms * b / a**2, t1_star_ms / a * growth
        by_f = by_a * (1 - mean_f) + by_b
        by_g = by_b * rate * origin_ms - by_a * found["g"] - t1_ms / height
        gain = by_a**2 / n + by_f**2 / ff + (by_g - by_f * fg / ff) ** 2 / found["gg"]
    else:
        gain = (t1_ms / height) ** 2 / found["gg"]
    sd_per_noise_ms, noise = np.sqrt(gain), found["median_residual"] / 0.6745

    in_range = (np.float32(rates[0]) < rate) & (rate < np.float32(rates[-1]))
    recovers = (a * b > 0) & (found["yy"] > 1e-10)
    status = status_of(t1_ms, noise * sd_per_noise_ms, in_range, recovers)
    if least_negated is not None:  # magnitudes that all precede the null fit upside down
        a, b = np.abs(a), np.abs(b)
    squared_error = found["squared_error"]
    r_squared, error = 1 - squared_error / found["yy"], np.sqrt(squared_error / (n - 1))
    rival = found["rival_gap_ms"], found["rival_cost"]
    return Curves(t1_ms, sd_per_noise_ms, t1_star_ms, a, b, r_squared, status, error, noise, *rival)
