"""Time `fit` against scipy's curve_fit on each pixel, on a simulated 256 x 256 x 11 MOLLI series.

curve_fit is timed on a random sample of pixels and scaled to the image. It gets every advantage:
one call per pixel, the true polarity, an analytic Jacobian and no SD map.
"""

import argparse
import time
import warnings
from contextlib import suppress

import numpy as np
from scipy.optimize import curve_fit

import t1reg_classic as t1
from t1reg_classic.signal_model import recovery
from t1reg_classic.simulate import simulate


def jacobian(times_ms, a, b, t1_star_ms):
    decay = np.exp(-times_ms / t1_star_ms)
    return np.column_stack([np.ones_like(decay), -decay, -b * decay * times_ms / t1_star_ms**2])


def scipy_t1(times_ms, samples):
    with suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
        start = (samples.max(), 2 * samples.max(), 1000)
        (a, b, t1_star_ms), _ = curve_fit(recovery, times_ms, samples, start, jac=jacobian)
        return t1_star_ms * (b / a - 1)
    return np.nan


def timed(function):
    """The result, the seconds on the clock and those of the processor."""
    start = np.array([time.perf_counter(), time.process_time()])
    result = function()
    return result, *([time.perf_counter(), time.process_time()] - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--sample", type=int, default=4000, help="pixels given to curve_fit")
    args = parser.parse_args()
    t1.set_threads(args.threads)

    case = {"shape": (256, 256), "pattern": "3(3)3(3)5", "breathing_mm": 0, "contraction": 0}
    series, truth = simulate(**case)
    maps, seconds, cpu_seconds = min(
        (timed(lambda: t1.fit(series)) for _ in range(10)), key=lambda run: run[1]
    )

    signed = simulate(**case, phase=True).series.real_frames().reshape(-1, series.n_frames)
    chosen = np.random.default_rng(0).choice(len(signed), args.sample, replace=False)
    theirs, *scipy_seconds = timed(
        lambda: [scipy_t1(series.times_ms[0], row) for row in signed[chosen].astype(float)]
    )
    slow, slow_cpu = np.multiply(scipy_seconds, len(signed) / args.sample)
    heart = truth.labels.ravel()[chosen] > 0
    gap = np.nanmedian(np.abs(maps.t1_ms.ravel()[chosen] / theirs - 1)[heart])

    print(f"{'':12}{'clock, s':>10}{'CPU, s':>10}")
    print(f"{'curve_fit':12}{slow:10.3f}{slow_cpu:10.3f}")
    print(f"{'fit':12}{seconds:10.3f}{cpu_seconds:10.3f}   on {args.threads} threads")
    print(f"{'speed-up':12}{slow / seconds:10.0f}{slow_cpu / cpu_seconds:10.0f}")
    print(f"Median difference of T1 in the heart: {100 * gap:.4f}%")


if __name__ == "__main__":
    main()
