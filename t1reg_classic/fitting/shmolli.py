"""ShMOLLI's conditional fit (Piechnik 2010; US patent publication US20120078084A1).

The second and third inversions follow after one resting beat, so their samples hold only where T1
is short enough to have recovered by then.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..maps import Status
from .curves import Curves, fit_curves

_FIRST_TRAIN = [0, 3, 4, 5, 6]


@np.errstate(all="ignore")  # failed fits may hold anything
def fit_shmolli(
    samples: NDArray[Any], times_ms: NDArray[np.float64], kept: NDArray[np.bool_], signed: bool
) -> Curves:
    """`times_ms` holds all seven times, ascending; `samples` holds the rows that are `kept`."""
    beat_ms = float(times_ms[6] - times_ms[0]) / 4

    def fit_frames(frames: list[int], first_negative: bool = False) -> Curves:
        rows = np.isin(np.flatnonzero(kept), frames)
        chosen = samples[rows]
        if signed and first_negative:
            chosen[0] = np.copysign(chosen[0], chosen[0] - chosen[-1])
        least_negated = None if signed else int(first_negative)
        return fit_curves(
            chosen, times_ms[kept][rows], least_negated=least_negated, look_locker=True
        )

    five = fit_frames(_FIRST_TRAIN, first_negative=True)
    six, seven = fit_frames([*_FIRST_TRAIN, 1]), fit_frames([*_FIRST_TRAIN, 1, 2])
    has_five, has_six, has_seven = (fit.status == Status.OK for fit in (five, six, seven))

    short = ~has_five | ~has_six | (five.t1_ms <= beat_ms) | (six.t1_ms <= 0.4 * beat_ms)
    six_gains = six.error * six.t1_ms < five.error * beat_ms
    chosen = five.replaced(short & has_six & six_gains, six)
    failed = chosen.status != Status.OK
    seven_gains = seven.error * seven.t1_ms < 0.4 * six.error * beat_ms
    chosen = chosen.replaced(
        short & has_seven & seven_gains & (failed | (chosen.t1_ms < beat_ms)), seven
    )
    # Five samples a beat apart cannot resolve a very short T1, however small their error.
    chosen = chosen.replaced((chosen.status != Status.OK) & has_six & (six.t1_ms <= beat_ms), six)
    # A fit that won by its small residuals understates the noise, up to tenfold.
    rivals = np.fmax(five.noise * has_five, six.noise * has_six)
    return chosen._replace(noise=np.fmax(chosen.noise, short * rivals))
