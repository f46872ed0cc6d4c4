"""The Numba kernel: each pixel's least-squares recovery rate and polarity.

The samples y are matched to c + b f, where f = 1 - exp(-rate * time). Given the rate, c and b are
linear, so the best rate is the one whose centred f explains most of y. A scan over a grid of rates
ranks every polarity, then Newton's method on the log rate finishes the best two.

Every inner loop runs across a block of pixels, so that it vectorises. The kernel allocates
nothing and holds no lock, so plain threads can share it.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

RATES = 40
_LANES = 128
_NEWTON_STEPS = 2

# As fields of one record the rows have fixed offsets, which proves to LLVM that they are apart.
_SUMS = ("f", "g", "h", "ff", "fg", "gg_fh", "y", "yf", "yg", "yh")
_BLOCK = np.dtype(
    [(name, "f8", _LANES) for name in (*_SUMS, "rate", "explained", "best")]
    + [(name, "f4", _LANES) for name in ("total", "peak", "peak_at")]
    + [(name, "f4", (2, _LANES)) for name in ("score", "place", "negated")]
    + [("dots", "f4", (RATES, _LANES))]
)
_Array = NDArray[Any]
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "nsz"}}
_part = numba.njit(**_OPTIONS, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def _cached(function: Callable[..., None]) -> Any:
    try:
        return numba.njit(function, **_OPTIONS, no_cfunc_wrapper=True, cache=True)
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return numba.njit(function, **_OPTIONS, no_cfunc_wrapper=True)


def search(
    samples: _Array, times_ms: _Array, rates: _Array, polarities: _Array, intercept: bool
) -> tuple[_Array, _Array]:
    """Each pixel's best rate per ms, and how many of its first samples to negate.

    Args:
        samples: (times, pixels), finite and at most 1 in size.
        times_ms: Finite and ascending.
        rates: `RATES` values in geometric steps. The result lies between the first and the last.
        polarities: For each count of negated samples, from 0, whether to try it.
        intercept: Whether c is fitted, or zero.
    """
    curves = -np.expm1(-rates[:, None] * times_ms)
    curves -= intercept * curves.mean(axis=1, keepdims=True)
    curves /= np.linalg.norm(curves, axis=1, keepdims=True)
    count = samples.shape[1]
    padded = np.zeros((times_ms.size, count + -count % _LANES), np.float32)
    padded[:, :count] = samples
    found = np.empty((2, padded.shape[1]))
    _search(
        padded,
        times_ms,
        rates,
        curves.astype(np.float32),
        polarities,
        2 if polarities.sum() > 1 else 1,
        intercept / times_ms.size,
        np.zeros(1, _BLOCK),
        found,
    )
    return found[0, :count], found[1, :count]


@_cached
def _search(
    samples: _Array,
    times_ms: _Array,
    rates: _Array,
    curves: _Array,
    polarities: _Array,
    finalists: int,
    per_n: float,
    scratch: _Array,
    found: _Array,
) -> None:
    block = scratch[0]
    step = rates[1] / rates[0] - 1
    for number in range(samples.shape[1] // _LANES):
        start = np.uint64(number * _LANES)
        _scan(block, samples, start, curves, polarities, per_n)
        for rank in range(finalists):
            for p in range(_LANES):
                below = int(block.place[rank, p])
                block.rate[p] = rates[below] * (1 + step * (block.place[rank, p] - below))
            for _ in range(_NEWTON_STEPS):
                _sum_curves(block, samples, start, times_ms, rank)
                _newton_step(block, per_n, step, rates[0], rates[RATES - 1])
            for p in range(_LANES):
                if rank == 0 or block.explained[p] > block.best[p]:
                    block.best[p] = block.explained[p]
                    found[0, start + np.uint64(p)] = block.rate[p]
                    found[1, start + np.uint64(p)] = block.negated[rank, p]


@_part
def _scan(
    block: Any, samples: _Array, start: Any, curves: _Array, polarities: _Array, per_n: float
) -> None:
    """Find the two polarities that explain most, each with its place on the grid of rates."""
    for p in range(_LANES):
        block.total[p] = 0
        block.score[0, p] = block.score[1, p] = -1
        for r in range(RATES):
            block.dots[r, p] = 0
    for i in range(samples.shape[0]):
        _add_sample(block, samples, start, curves, i, np.float32(1))
    for negated in range(polarities.size):
        if negated:
            _add_sample(block, samples, start, curves, negated - 1, np.float32(-2))
        if polarities[negated]:
            _rank_polarity(block, np.float32(negated), np.float32(per_n))


@_part
def _add_sample(
    block: Any, samples: _Array, start: Any, curves: _Array, i: int, weight: Any
) -> None:
    for p in range(_LANES):
        block.peak[p] = weight * samples[i, start + np.uint64(p)]
        block.total[p] += block.peak[p]
    for r in range(RATES):
        curve = curves[r, i]
        for p in range(_LANES):
            block.dots[r, p] += curve * block.peak[p]


@_part
def _rank_polarity(block: Any, negated: Any, per_n: Any) -> None:
    for p in range(_LANES):
        block.peak[p] = -1
    for r in range(RATES):
        for p in range(_LANES):
            size, peak, peak_at = abs(block.dots[r, p]), block.peak[p], block.peak_at[p]
            block.peak[p] = size if size > peak else peak
            block.peak_at[p] = np.float32(r) if size > peak else peak_at
    for p in range(_LANES):
        # A parabola through the peak and its neighbours, so that the grid favours no polarity.
        place, peak = block.peak_at[p], block.peak[p]
        at = np.uint64(place)
        if 0 < place < RATES - 1:
            left = abs(block.dots[at - np.uint64(1), p])
            right = abs(block.dots[at + np.uint64(1), p])
            shift = np.float32(0.5) * (right - left) / ((peak - left) + (peak - right))
            place += shift
            peak += np.float32(0.25) * (right - left) * shift
        block.peak_at[p], block.peak[p] = place, peak
    for p in range(_LANES):
        score = block.peak[p] * block.peak[p] + per_n * block.total[p] * block.total[p]
        first, second = score > block.score[0, p], score > block.score[1, p]
        _insert(block.score, p, score, first, second)
        _insert(block.place, p, block.peak_at[p], first, second)
        _insert(block.negated, p, negated, first, second)


@_part
def _insert(pair: _Array, p: int, value: Any, first: bool, second: bool) -> None:
    winner, runner_up = pair[0, p], pair[1, p]
    pair[1, p] = winner if first else value if second else runner_up
    pair[0, p] = value if first else winner


@_part
def _sum_curves(block: Any, samples: _Array, start: Any, times_ms: _Array, rank: int) -> None:
    """Sum the products of y, f, and f's first and second derivatives g and h by the log rate."""
    for p in range(_LANES):
        block.f[p] = block.g[p] = block.h[p] = block.ff[p] = block.fg[p] = block.gg_fh[p] = 0
        block.y[p] = block.yf[p] = block.yg[p] = block.yh[p] = 0
    for i in range(times_ms.size):
        time_ms = times_ms[i]
        for p in range(_LANES):
            y = samples[i, start + np.uint64(p)]
            y = -y if np.float32(i) < block.negated[rank, p] else y
            x = time_ms * block.rate[p]
            x = x if x < 32 else 32.0
            decay = _exp_minus(x)
            f, g = 1 - decay, x * decay
            h = g - g * x
            block.f[p] += f
            block.g[p] += g
            block.h[p] += h
            block.ff[p] += f * f
            block.fg[p] += f * g
            block.gg_fh[p] += g * g + f * h
            block.y[p] += y
            block.yf[p] += y * f
            block.yg[p] += y * g
            block.yh[p] += y * h


@_part
def _newton_step(block: Any, per_n: float, reach: float, slowest: float, fastest: float) -> None:
    """Climb log(<y, f> / |f|), with every product centred."""
    for p in range(_LANES):
        mean_y, mean_f = per_n * block.y[p], per_n * block.f[p]
        yf, ff = block.yf[p] - mean_y * block.f[p], block.ff[p] - mean_f * block.f[p]
        yg = (block.yg[p] - mean_y * block.g[p]) / yf
        yh = (block.yh[p] - mean_y * block.h[p]) / yf
        fg = (block.fg[p] - mean_f * block.g[p]) / ff
        gg_fh = (block.gg_fh[p] - per_n * block.g[p] * block.g[p] - mean_f * block.h[p]) / ff
        bend = yg * yg - yh + gg_fh - 2 * fg * fg
        step = (yg - fg) / (bend if bend > 1e-12 else 1e-12)
        step = step if step < reach else reach
        step = step if step > -reach else -reach
        rate = block.rate[p] * (1 + step + 0.5 * step * step)
        block.rate[p] = slowest if rate < slowest else fastest if rate > fastest else rate
        block.explained[p] = yf * yf / ff + mean_y * block.y[p]


@_part
def _exp_minus(x: float) -> float:
    """exp(-x) for x in [0, 32], within 1e-11. A call to the C library would not vectorise."""
    z = x * (-1 / 64)
    y = 1 + z * (1 + z * (1 / 2 + z * (1 / 6 + z * (1 / 24 + z * (1 / 120 + z * (1 / 720))))))
    for _ in range(6):
        y *= y
    return y
