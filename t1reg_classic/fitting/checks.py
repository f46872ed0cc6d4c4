"""Refusing series that would give a wrong map."""

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..fit_options import FitOptions
from ..scheme import Scheme
from ..series import Series

_TYPICAL_TIME_MS = (20, 20_000)
_LEAST_SPREAD_MS = 50


def check(series: Series, options: FitOptions | None = None) -> None:
    """Raise the `InputError` that `fit` would, so that a caller can refuse before other work."""
    options = options or FitOptions()
    if series.times_ms is None:
        raise InputError("the series has no times, so T1 cannot be fitted; give them with --times")
    if series.scheme is Scheme.NONE:
        raise InputError("the scheme is none, which has no fit; name another with --scheme")
    for frame in options.exclude:
        if not 0 <= frame < series.n_frames:
            raise InputError(
                f"there is no frame {frame} to leave out; frames run from 0 to "
                f"{series.n_frames - 1}"
            )
    for times_ms in series.times_ms:
        _check_times(series, options, np.delete(times_ms, options.exclude))
        if series.scheme is Scheme.SHMOLLI:
            _check_shmolli(times_ms, options)
    if series.signed:
        return
    totals = series.frames.sum(axis=(0, 1), where=np.isfinite(series.frames))
    if totals.min() < -0.02 * totals.max():
        raise InputError(
            "a frame is mostly negative, yet the series is marked as magnitudes; "
            "if it is phase-sensitive, mark it as signed"
        )
    if series.scheme is Scheme.SASHA and (totals > totals.mean())[series.times_ms == 0].any():
        raise InputError(
            "a bright SASHA frame has the time 0; if it is the unsaturated one, give it as inf"
        )


def _check_times(series: Series, options: FitOptions, times_ms: NDArray[np.float64]) -> None:
    sasha = series.scheme is Scheme.SASHA
    parameters = options.sasha_parameters if sasha else 3
    remedy = "leave out fewer frames" if options.exclude else "check the series and its times"
    if times_ms.size <= parameters:
        raise InputError(
            f"a {parameters}-parameter fit needs at least {parameters + 1} frames, "
            f"not {times_ms.size}; {remedy}"
        )
    distinct = np.unique(times_ms)
    # Any signs fit three magnitudes exactly, so restoring polarity takes one time more.
    needed = parameters + (not sasha and not series.signed)
    listed = ", ".join(f"{time:g}" for time in distinct)
    if distinct.size < needed:
        raise InputError(f"the fit needs {needed} different times, but has only {listed}; {remedy}")
    typical_ms = distinct[(distinct.size - 1) // 2]
    if typical_ms < _TYPICAL_TIME_MS[0]:
        raise InputError(f"the times {listed} look like seconds; give milliseconds with --times")
    if typical_ms > _TYPICAL_TIME_MS[1]:
        raise InputError(f"the times {listed} are too long; give milliseconds with --times")
    if np.ptp(distinct) < _LEAST_SPREAD_MS:
        raise InputError(
            f"the times {listed} ms are too close to show a recovery; give the times since the "
            "preparation pulse with --times"
        )


def _check_shmolli(times_ms: NDArray[np.float64], options: FitOptions) -> None:
    order = np.argsort(times_ms)
    times = times_ms[order]
    is_shmolli = times.size == 7 and np.isfinite(times[-1]) and np.diff(times).all()
    # The three trains start within half a beat, and only the first runs on.
    if not (is_shmolli and times[2] - times[0] < (times[6] - times[0]) / 8 < times[3] - times[0]):
        raise InputError(
            f"ShMOLLI has trains of 5, 1 and 1 frames, which the times {times.tolist()} are not; "
            "choose another --scheme, or give all seven frames and leave some out by option"
        )
    lost = np.isin(order, options.exclude)
    if lost[0] or lost[3:].sum() > 1:
        raise InputError(
            f"ShMOLLI needs its first frame ({order[0]}) and three of the frames "
            f"{', '.join(map(str, order[3:]))}; leave out others, or repeat the scan"
        )
