"""Refusing series that would give a wrong map."""

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..fit_options import FitOptions
from ..scheme import GIVE_TIMES, Scheme, check_times
from ..series import Series


def check(series: Series, options: FitOptions | None = None) -> None:
    """Raise the `InputError` that `fit` would, so that a caller can refuse before other work."""
    options = options or FitOptions()
    if series.times_ms is None:
        raise InputError(f"the series has no times, so T1 cannot be fitted; {GIVE_TIMES}")
    if series.scheme is Scheme.NONE:
        raise InputError("the scheme is none, which has no fit; name another with `scheme=`")
    for frame in options.exclude:
        if not 0 <= frame < series.n_frames:
            raise InputError(
                f"there is no frame {frame} to leave out; frames run from 0 to "
                f"{series.n_frames - 1}"
            )
    inverted = series.scheme.facts.inverted
    check_times(
        series.times_ms,
        series.scheme,
        signed=series.signed,
        parameters=3 if inverted else options.sasha_parameters,
        exclude=options.exclude,
    )
    if series.scheme is Scheme.SHMOLLI:
        for times_ms in series.times_ms:
            _check_shmolli(times_ms, options)
    if series.signed or (inverted and np.fmin.reduce(series.frames, axis=None) >= 0):
        return
    totals = series.frames.sum(axis=(0, 1), where=np.isfinite(series.frames))
    if totals.min() < -0.02 * totals.max():
        raise InputError(
            "a frame is mostly negative, yet the series is marked as magnitudes; "
            "if it is phase-sensitive, mark it as signed"
        )
    if not inverted and (totals > totals.mean())[series.times_ms == 0].any():
        raise InputError(
            f"a bright {series.scheme.facts.title} frame has the time 0; "
            "if it is the unsaturated one, give it as inf"
        )


def _check_shmolli(times_ms: NDArray[np.float64], options: FitOptions) -> None:
    order = np.argsort(times_ms)
    lost = np.isin(order, options.exclude)
    if lost[0] or lost[3:].sum() > 1:
        raise InputError(
            f"ShMOLLI needs its first frame ({order[0]}) and three of the frames "
            f"{', '.join(map(str, order[3:]))}; leave out others, or repeat the scan"
        )
