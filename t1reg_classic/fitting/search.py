"""The Numba kernel: each pixel's least-squares recovery rate and polarity.

The samples y are matched to c + b f, where f = 1 - exp(-rate * time). Given the rate, c and b are
linear, so the best rate is the one whose centred f explains most of y. A scan over a grid of rates
ranks every polarity, then Newton's method on the log rate settles between the best two.

A polarity's cost is its squared error times a handicap, which is 1 for a curve that an inversion
can give and that the neighbours do not contradict. Whichever wins is fitted freely.

The inner loops run across a block of pixels, so that they vectorise.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .jit import kernel, part

RATES = 32
_LANES = 128

# Ours. B / A is 2 for a perfect inversion, falls towards 1 as the repetition time shortens, and
# reaches 3 for fluid under MOLLI's readouts. The handicap grows from none at the inner two values
# to its most at the outer two. Narrower limits would bias such fits near a null.
_RATIOS = (0.9, 1.2, 3.0, 4.0)
# Ours: the same for T1 over the neighbours', or its inverse. Below the first lie lesions, and the
# two signs of a sample near its null, which must be left to the data.
_CONTRASTS = (1.25, 1.5)
# Ours: how many times better an impossible curve, or a contradicted one, must fit. Noise seldom
# favours a wrong polarity by more; a true curve with a tenth of the error is beyond doubt.
_MOST_HANDICAPS = (10.0, 6.0)

# Sums over the samples. g and h are f's first and second derivatives by the log rate.
_RESULTS = (
    *("f", "g", "ff", "fg", "gg", "yy", "rate", "height", "level"),
    *("squared_error", "median_residual", "rival_gap_ms", "rival_cost"),
)
_NEWTON = ("h", "fh", "y", "yf", "yg", "yh", "explained", "rival_rate", "rival_explained")
# As fields of one record the rows have fixed offsets, which proves to LLVM that they are apart.
_BLOCK = np.dtype(
    [(name, "f8", _LANES) for name in (*_RESULTS, *_NEWTON)]
    + [(name, "f4", _LANES) for name in ("total", "peak", "shift", "negated", "neighbours")]
    + [(name, "f4", (3, _LANES)) for name in ("costs", "handicaps", "t1s", "places", "polarities")]
    + [("dots", "f4", (RATES, _LANES)), ("peak_key", "i4", _LANES)]
    + [("around", "f4", (4, _LANES)), ("curve", "f4", (5, _LANES))]
)
_NO_RIVAL = 2.0**20  # a cost above any real one
_f4 = np.float32
_Array = NDArray[Any]


def search(
    samples: _Array,
    times_ms: _Array,
    origin_ms: float,
    rates: _Array,
    polarities: _Array,
    neighbours_t1_ms: _Array | float,
    intercept: bool,
    look_locker: bool,
) -> dict[str, _Array]:
    """Each pixel's best rate per ms, with the line y = level + height f and its residuals.

    `f` and `g` are means, and the products are centred; `gg` is also made orthogonal to f.
    `rival_gap_ms` is how far the second polarity's T1 lies off, and `rival_cost` how many times
    the best one's cost it has.

    Args:
        samples: (times, pixels), finite and at most 1 in size.
        times_ms: Finite and ascending, counted from `origin_ms` after the pulse.
        rates: `RATES` values in geometric steps. The result lies between the first and the last.
        polarities: For each count of first samples to negate, from 0, whether to try it.
        neighbours_t1_ms: For each pixel; 0 where they have no say.
        intercept: Whether c is fitted, or zero.
    """
    curves = -np.expm1(-rates[:, None] * times_ms)
    means = intercept * curves.mean(axis=1)
    norms = np.linalg.norm(curves - means[:, None], axis=1)
    curves = ((curves - means[:, None]) / norms[:, None]).astype("f4")
    # At each rate: A and B per unit of the samples' product with the curve, their slopes, and T1*.
    weights = np.stack([1 - means, np.exp(rates * origin_ms)]) / norms
    grid = np.column_stack([*weights, *np.gradient(weights, axis=1), 1 / rates]).astype("f4")
    n, count = samples.shape
    padded = np.zeros((n + 1, count + -count % _LANES), np.float32)
    padded[:n, :count], padded[n, :count] = samples, neighbours_t1_ms
    stack = np.ascontiguousarray(padded.reshape(n + 1, -1, _LANES).swapaxes(0, 1))
    results = np.empty((len(_RESULTS), len(stack), _LANES), np.float32)
    block, scratch = np.zeros(1, _BLOCK), np.empty((n, _LANES), np.float32)
    rows = block.view("f8")[: results[:, 0].size].reshape(-1, _LANES)
    scheme = (polarities, intercept / n, look_locker)
    _search(results, stack, block, rows, scratch, times_ms, rates, curves, grid, *scheme)
    return dict(zip(_RESULTS, results.reshape(len(_RESULTS), -1)[:, :count], strict=True))


@part
def _scan(
    block: Any,
    samples: _Array,
    curves: _Array,
    grid: _Array,
    polarities: _Array,
    per_n: float,
    look_locker: bool,
) -> None:
    """Find the two polarities that cost least, each with its place on the grid of rates."""
    n, step = curves.shape[1], np.log(grid[0, 4] / grid[1, 4])
    for p in range(_LANES):
        block.costs[0, p] = block.costs[1, p] = _NO_RIVAL
        block.total[p], block.yy[p], block.neighbours[p] = 0, 0, samples[n, p]
    for r in range(RATES):
        for p in range(_LANES):
            block.dots[r, p] = 0
    for i in range(n):
        _add_sample(block, samples, curves, i, _f4(1))
        for p in range(_LANES):
            block.yy[p] += np.float64(samples[i, p]) * samples[i, p]
    for negated in range(polarities.size):
        if negated:
            _add_sample(block, samples, curves, negated - 1, _f4(-2))
        if polarities[negated]:
            _find_peak(block)
            _look_up(block, grid)
            _weigh_polarity(block, _f4(per_n), look_locker, step)
            _rank_polarity(block, _f4(negated))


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
    """A key's high bits hold the product's size and its low bits the place: one max finds both."""
    for p in range(_LANES):
        block.peak_key[p] = 0
    for r in range(RATES):
        for p in range(_LANES):
            bits = np.float32(block.dots[r, p]).view(np.int32)
            key = np.int32(np.int32(bits & (2**31 - RATES)) | r)
            block.peak_key[p] = max(block.peak_key[p], key)


@part
def _look_up(block: Any, grid: _Array) -> None:
    """What lies at and around each peak. This is the scan's only loop that cannot vectorise."""
    for p in range(_LANES):
        at = np.uint32(block.peak_key[p] & (RATES - 1))
        for k in range(4):
            block.around[k, p] = block.dots[np.uint32((at + k - 1) & (RATES - 1)), p]
        for k in range(5):
            block.curve[k, p] = grid[at, k]


@part
def _weigh_polarity(block: Any, per_n: Any, look_locker: bool, step: Any) -> None:
    for p in range(_LANES):
        # A cubic through the peak and its neighbours, so that the grid favours no polarity.
        at = _f4(block.peak_key[p] & (RATES - 1))
        left, dot, right = block.around[0, p], block.around[1, p], block.around[2, p]
        shift = _f4(0.5) * (right - left) / ((dot - left) + (dot - right))
        shift = _f4((at > 0) & (at < RATES - 1)) * _clip(shift, _f4(-1), _f4(1))
        third = _f4(at < RATES - 2) * (block.around[3, p] - left + _f4(3) * (dot - right))
        dot += shift * (_f4(0.25) * (right - left) + _f4(1 / 6) * third * (shift * shift - _f4(1)))
        block.peak[p], block.shift[p], block.places[2, p] = dot, shift, at + shift
    for p in range(_LANES):
        dot, shift, mean = block.peak[p], block.shift[p], per_n * block.total[p]
        ratio = dot * (block.curve[1, p] + shift * block.curve[3, p])
        ratio /= mean + dot * (block.curve[0, p] + shift * block.curve[2, p])
        t1_ms = block.curve[4, p] * (_f4(1) - shift * step)
        t1_ms = _clip(t1_ms * (ratio - _f4(1) if look_locker else _f4(1)), _f4(1), _f4(1e5))
        handicap = _handicap(ratio, t1_ms, block.neighbours[p])
        block.t1s[2, p], block.handicaps[2, p] = t1_ms, handicap
        block.costs[2, p] = handicap * abs(_f4(block.yy[p]) - mean * block.total[p] - dot * dot)


@part
def _rank_polarity(block: Any, negated: Any) -> None:
    for p in range(_LANES):
        block.polarities[2, p] = negated
    _insert(block, block.polarities)
    _insert(block, block.places)
    _insert(block, block.handicaps)
    _insert(block, block.t1s)
    _insert(block, block.costs)


@part
def _handicap(ratio: Any, t1_ms: Any, neighbours_ms: Any) -> Any:
    impossible = _ramp(ratio, _RATIOS[1], _RATIOS[0]) + _ramp(ratio, _RATIOS[2], _RATIOS[3])
    contrast = (t1_ms * t1_ms if t1_ms > neighbours_ms else neighbours_ms * neighbours_ms) / (
        t1_ms * neighbours_ms
    )
    contradicted = _f4(neighbours_ms > 0) * _ramp(contrast, _CONTRASTS[0], _CONTRASTS[1])
    by_physics = _f4(1) + _f4(_MOST_HANDICAPS[0] - 1) * impossible
    return by_physics * (_f4(1) + _f4(_MOST_HANDICAPS[1] - 1) * contradicted)


@part
def _ramp(value: Any, none: float, full: float) -> Any:
    return _clip((value - _f4(none)) * _f4(1 / (full - none)), _f4(0), _f4(1))


@part
def _insert(block: Any, rows: _Array) -> None:
    """Rows 0 and 1 are the best two polarities', and row 2 is the newcomer's."""
    for p in range(_LANES):
        first, second = block.costs[2, p] < block.costs[0, p], block.costs[2, p] < block.costs[1, p]
        rows[1, p] = _choose(first, rows[0, p], _choose(second, rows[2, p], rows[1, p]))
        rows[0, p] = _choose(first, rows[2, p], rows[0, p])


@part
def _choose(condition: bool, yes: Any, no: Any) -> Any:
    """By arithmetic, since LLVM turns a branch into a masked store, which is slow."""
    weight = _f4(condition)
    return weight * yes + (_f4(1) - weight) * no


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
        first = block.handicaps[0, p] * max(block.yy[p] - block.rival_explained[p], 0)
        second = block.handicaps[1, p] * max(block.yy[p] - block.explained[p], 0)
        has_rival = block.costs[1, p] < _NO_RIVAL
        if not (has_rival and second < first):
            block.rate[p], block.negated[p] = block.rival_rate[p], block.polarities[0, p]
        block.rival_gap_ms[p] = block.t1s[1, p] - block.t1s[0, p] if has_rival else 0
        block.rival_cost[p] = max(first, second) / min(first, second)


@part
def _sum_curves(block: Any, samples: _Array, times_ms: _Array, curve: _Array) -> None:
    for p in range(_LANES):
        block.f[p] = block.g[p] = block.h[p] = block.ff[p] = block.fg[p] = block.fh[p] = 0
        block.gg[p] = block.y[p] = block.yf[p] = block.yg[p] = block.yh[p] = 0
    for i in range(times_ms.size):
        time_ms = times_ms[i]
        for p in range(_LANES):
            y = -samples[i, p] if _f4(i) < block.negated[p] else samples[i, p]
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
        block.squared_error[p] = block.median_residual[p] = 0
    for i in range(curve.shape[0]):
        for p in range(_LANES):
            y = -samples[i, p] if _f4(i) < block.negated[p] else samples[i, p]
            residual = y - block.level[p] - block.height[p] * curve[i, p]
            curve[i, p] = abs(residual)
            block.squared_error[p] += residual * residual


@part
def _centre(block: Any, per_n: float, count: int) -> None:
    """Take the differences that need double precision, so that the results can be single."""
    for p in range(_LANES):
        f, g = block.f[p], block.g[p]
        block.f[p], block.g[p] = per_n * f, per_n * g
        block.ff[p] -= per_n * f * f
        block.fg[p] -= per_n * f * g
        block.gg[p] -= per_n * g * g + block.fg[p] * block.fg[p] / block.ff[p]
        block.yy[p] -= block.y[p] * block.y[p] / count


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
    np.zeros((1, 1, 1), "f4"),
    np.zeros((1, 1, 1), "f4"),
    np.zeros(1, _BLOCK),
    np.zeros((1, 1)),
    np.zeros((1, 1), "f4"),
    np.zeros(1),
    np.zeros(1),
    np.zeros((1, 1), "f4"),
    np.zeros((1, 1), "f4"),
    np.zeros(1, bool),
    0.0,
    False,
)
def _search(
    results: _Array,
    stack: _Array,
    blocks: _Array,
    rows: _Array,
    scratch: _Array,
    times_ms: _Array,
    rates: _Array,
    curves: _Array,
    grid: _Array,
    polarities: _Array,
    per_n: float,
    look_locker: bool,
) -> None:
    """One block serves all pixels in turn, and so stays in the cache. `rows` views its results."""
    block = blocks[0]
    for number in range(len(stack)):
        samples = stack[number]
        _scan(block, samples, curves, grid, polarities, per_n, look_locker)
        for rank in range(2 if polarities.size > 1 else 1):
            _start_from(block, rank, rates)
            _sum_curves(block, samples, times_ms, scratch)
            _newton_step(block, per_n, rates)
        if polarities.size > 1:
            _keep_better(block)
        _sum_curves(block, samples, times_ms, scratch)
        _newton_step(block, per_n, rates)
        _sum_curves(block, samples, times_ms, scratch)
        _residuals(block, samples, scratch, per_n)
        _centre(block, per_n, len(scratch))
        _median_residual(block, scratch, 3 if per_n else 2)
        for row in range(len(rows)):
            for p in range(_LANES):
                results[row, number, p] = rows[row, p]
