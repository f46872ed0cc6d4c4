"""The Numba kernel: each pixel's least-squares recovery rate and polarity.

The samples y are matched to c + b f, where f = 1 - exp(-rate * time). Given the rate, c and b are
linear, so the best rate is the one whose centred f explains most of y. A scan over a grid of rates
ranks every polarity, then Newton's method on the log rate settles between the best two.

Every inner loop runs across a block of pixels, so that it vectorises.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .jit import kernel, part

RATES = 32
_LANES = 128

# Sums over the samples. g and h are f's first and second derivatives by the log rate.
_SUMS = ("f", "g", "ff", "fg", "gg", "y", "yy", "yf")
_RESULTS = (*_SUMS, "rate", "squared_error", "median_residual")
_NEWTON = ("h", "fh", "yg", "yh", "explained", "rival_rate", "rival_explained")
# As fields of one record the rows have fixed offsets, which proves to LLVM that they are apart.
_BLOCK = np.dtype(
    [(name, "f8", _LANES) for name in (*_RESULTS, *_NEWTON)]
    + [(name, "f4", _LANES) for name in ("total", "peak", "peak_at", "negated", "height", "level")]
    + [(name, "f4", (2, _LANES)) for name in ("scores", "places", "polarities")]
    + [("dots", "f4", (RATES, _LANES))]
)
_Array = NDArray[Any]


def search(
    samples: _Array, times_ms: _Array, rates: _Array, polarities: _Array, intercept: bool
) -> dict[str, _Array]:
    """Each pixel's best rate per ms, with the sums and the residuals' sizes at that rate.

    Args:
        samples: (times, pixels), finite and at most 1 in size.
        times_ms: Finite and ascending.
        rates: `RATES` values in geometric steps. The result lies between the first and the last.
        polarities: For each count of first samples to negate, from 0, whether to try it.
        intercept: Whether c is fitted, or zero.
    """
    curves = -np.expm1(-rates[:, None] * times_ms)
    curves -= intercept * curves.mean(axis=1, keepdims=True)
    curves /= np.linalg.norm(curves, axis=1, keepdims=True)
    n, count = samples.shape
    padded = np.zeros((n, count + -count % _LANES), np.float32)
    padded[:, :count] = samples
    stack = np.ascontiguousarray(padded.reshape(n, -1, _LANES).swapaxes(0, 1))
    blocks = np.zeros(len(stack), _BLOCK)
    scratch = np.empty((n, _LANES), np.float32)
    _search(blocks, stack, scratch, times_ms, rates, curves.astype("f4"), polarities, intercept / n)
    return {name: blocks[name].ravel()[:count] for name in _RESULTS}


@part
def _scan(block: Any, samples: _Array, curves: _Array, polarities: _Array, per_n: float) -> None:
    """Find the two polarities that explain most, each with its place on the grid of rates."""
    for p in range(_LANES):
        block.scores[0, p] = block.scores[1, p] = -1
    for i in range(samples.shape[0]):
        _add_sample(block, samples, curves, i, np.float32(1))
    for negated in range(polarities.size):
        if negated:
            _add_sample(block, samples, curves, negated - 1, np.float32(-2))
        if polarities[negated]:
            _find_peak(block)
            _rank_polarity(block, np.float32(negated), np.float32(per_n))


@part
def _add_sample(block: Any, samples: _Array, curves: _Array, i: int, weight: Any) -> None:
    for p in range(_LANES):
        block.peak[p] = weight * samples[i, p]
        block.total[p] += block.peak[p]
    for r in range(RATES):
        curve = curves[r, i]
        for p in range(_LANES):
            block.dots[r, p] += curve * block.peak[p]


@part
def _find_peak(block: Any) -> None:
    for p in range(_LANES):
        block.peak[p] = -1
    for r in range(RATES):
        for p in range(_LANES):
            size = abs(block.dots[r, p])
            block.peak_at[p] = _choose(size > block.peak[p], np.float32(r), block.peak_at[p])
            block.peak[p] = _choose(size > block.peak[p], size, block.peak[p])
    for p in range(_LANES):
        # A cubic through the peak and its neighbours, so that the grid favours no polarity.
        at, peak = int(block.peak_at[p]), block.peak[p]
        if 0 < at < RATES - 1:
            left, right = abs(block.dots[at - 1, p]), abs(block.dots[at + 1, p])
            shift = np.float32(0.5) * (right - left) / ((peak - left) + (peak - right))
            block.peak_at[p] += shift
            peak += np.float32(0.25) * (right - left) * shift
            if at < RATES - 2:
                third = abs(block.dots[at + 2, p]) - left + np.float32(3) * (block.peak[p] - right)
                peak += np.float32(1 / 6) * third * (shift * shift * shift - shift)
            block.peak[p] = peak


@part
def _rank_polarity(block: Any, negated: Any, per_n: Any) -> None:
    for p in range(_LANES):
        score = block.peak[p] * block.peak[p] + per_n * block.total[p] * block.total[p]
        first, second = score > block.scores[0, p], score > block.scores[1, p]
        _insert(block.scores, p, score, first, second)
        _insert(block.places, p, block.peak_at[p], first, second)
        _insert(block.polarities, p, negated, first, second)


@part
def _insert(pair: _Array, p: int, value: Any, first: bool, second: bool) -> None:
    pair[1, p] = _choose(first, pair[0, p], _choose(second, value, pair[1, p]))
    pair[0, p] = _choose(first, value, pair[0, p])


@part
def _choose(condition: bool, yes: Any, no: Any) -> Any:
    """By arithmetic, since LLVM turns a branch into a masked store, which is slow."""
    weight = np.float32(condition)
    return weight * yes + (np.float32(1) - weight) * no


@part
def _start_from(block: Any, rank: int, rates: _Array) -> None:
    step = rates[1] / rates[0] - 1
    for p in range(_LANES):
        block.rival_rate[p], block.rival_explained[p] = block.rate[p], block.explained[p]
        below = int(block.places[rank, p])
        beyond = block.places[rank, p] - below
        block.rate[p] = rates[below] * (1 + step * beyond * (1 + 0.5 * step * (beyond - 1)))
        block.negated[p] = block.polarities[rank, p]


@part
def _keep_better(block: Any) -> None:
    for p in range(_LANES):
        if not block.explained[p] > block.rival_explained[p] or block.scores[1, p] < 0:
            block.rate[p], block.negated[p] = block.rival_rate[p], block.polarities[0, p]


@part
def _sum_curves(block: Any, samples: _Array, times_ms: _Array, curve: _Array) -> None:
    for p in range(_LANES):
        block.f[p] = block.g[p] = block.h[p] = block.ff[p] = block.fg[p] = block.fh[p] = 0
        block.gg[p] = block.y[p] = block.yf[p] = block.yg[p] = block.yh[p] = 0
    for i in range(times_ms.size):
        time_ms = times_ms[i]
        for p in range(_LANES):
            y = -samples[i, p] if np.float32(i) < block.negated[p] else samples[i, p]
            x = time_ms * block.rate[p]
            x = x if x < 32 else 32.0
            decay = _exp_minus(x)
            f, g = 1 - decay, x * decay
            h = g - g * x
            curve[i, p] = f
            block.f[p] += f
            block.g[p] += g
            block.h[p] += h
            block.ff[p] += f * f
            block.fg[p] += f * g
            block.fh[p] += f * h
            block.gg[p] += g * g
            block.y[p] += y
            block.yf[p] += y * f
            block.yg[p] += y * g
            block.yh[p] += y * h


@part
def _exp_minus(x: float) -> float:
    """exp(-x) for x in [0, 32], within 1e-11. A call to the C library would not vectorise."""
    z = x * (-1 / 64)
    y = 1 + z * (1 + z * (1 / 2 + z * (1 / 6 + z * (1 / 24 + z * (1 / 120 + z * (1 / 720))))))
    for _ in range(6):
        y *= y
    return y


@part
def _newton_step(block: Any, per_n: float, rates: _Array) -> None:
    """Climb log(<y, f> / |f|), with every product centred."""
    slowest, fastest, reach = rates[0], rates[RATES - 1], rates[1] / rates[0] - 1
    for p in range(_LANES):
        mean_y, mean_f = per_n * block.y[p], per_n * block.f[p]
        yf, ff = block.yf[p] - mean_y * block.f[p], block.ff[p] - mean_f * block.f[p]
        per_yf, per_ff = 1 / yf, 1 / ff
        yg = (block.yg[p] - mean_y * block.g[p]) * per_yf
        yh = (block.yh[p] - mean_y * block.h[p]) * per_yf
        fg = (block.fg[p] - mean_f * block.g[p]) * per_ff
        fh = (block.fh[p] - mean_f * block.h[p]) * per_ff
        gg = (block.gg[p] - per_n * block.g[p] * block.g[p]) * per_ff
        slope, bend = yg - fg, yg * yg - yh + gg + fh - 2 * fg * fg
        step = _clip(slope / (bend if bend > 1e-12 else 1e-12), -reach, reach)
        rate = _clip(block.rate[p] * (1 + step + 0.5 * step * step), slowest, fastest)
        gain = (2 * slope - bend * step) * step if slowest < rate < fastest else 0.0
        block.rate[p] = rate
        block.explained[p] = yf * yf * per_ff * (1 + gain) + mean_y * block.y[p]


@part
def _clip(value: float, low: float, high: float) -> float:
    """NaN, from a pixel with no signal, becomes `high`."""
    value = value if value < high else high
    return value if value > low else low


@part
def _residuals(block: Any, samples: _Array, curve: _Array, per_n: float) -> None:
    """Replace the curve by the residuals' sizes."""
    for p in range(_LANES):
        mean_y, mean_f = per_n * block.y[p], per_n * block.f[p]
        height = (block.yf[p] - mean_y * block.f[p]) / (block.ff[p] - mean_f * block.f[p])
        block.height[p], block.level[p] = height, mean_y - height * mean_f
    for i in range(samples.shape[0]):
        for p in range(_LANES):
            y = -samples[i, p] if np.float32(i) < block.negated[p] else samples[i, p]
            residual = y - block.level[p] - block.height[p] * curve[i, p]
            curve[i, p] = abs(residual)
            block.squared_error[p] += residual * residual
            block.yy[p] += np.float64(y) * y


@part
def _median_residual(block: Any, sizes: _Array, parameters: int) -> None:
    """Kellman 2013: the median without the smallest residuals, which the fit forces down."""
    twice_middle = sizes.shape[0] + parameters - 2
    for rank in range((twice_middle + 1) // 2 + 1):
        for p in range(_LANES):
            block.peak[p] = sizes[rank, p]
        for i in range(rank + 1, sizes.shape[0]):
            for p in range(_LANES):
                least, size = block.peak[p], sizes[i, p]
                block.peak[p] = _choose(size < least, size, least)
                sizes[i, p] = _choose(size < least, least, size)
        weight = 0.5 * (rank == twice_middle // 2) + 0.5 * (rank == (twice_middle + 1) // 2)
        for p in range(_LANES):
            block.median_residual[p] += weight * block.peak[p]


@kernel(
    np.zeros(1, _BLOCK),
    np.zeros((1, 1, 1), "f4"),
    np.zeros((1, 1), "f4"),
    np.zeros(1),
    np.zeros(1),
    np.zeros((1, 1), "f4"),
    np.zeros(1, bool),
    0.0,
)
def _search(
    blocks: _Array,
    stack: _Array,
    scratch: _Array,
    times_ms: _Array,
    rates: _Array,
    curves: _Array,
    polarities: _Array,
    per_n: float,
) -> None:
    for number in range(blocks.size):
        block, samples = blocks[number], stack[number]
        _scan(block, samples, curves, polarities, per_n)
        for rank in range(2 if polarities.size > 1 else 1):
            _start_from(block, rank, rates)
            for _ in range(2):
                _sum_curves(block, samples, times_ms, scratch)
                _newton_step(block, per_n, rates)
        if polarities.size > 1:
            _keep_better(block)
        _sum_curves(block, samples, times_ms, scratch)
        _residuals(block, samples, scratch, per_n)
        _median_residual(block, scratch, 3 if per_n else 2)
