"""Whether a series can do without some of its frames."""

import numpy as np

from ...errors import InputError
from ...fitting import FitOptions, check, fit
from ...scheme import Scheme
from ...series import Series
from ...signal_model import recovery

# Ours: from myocardium after contrast to native blood, at an SNR of 50.
_T1_MS = np.geomspace(400, 1600, 512)[:, None, None]
_NOISE = 0.02
_MOST_ERROR_GROWTH = 3


def can_spare(series: Series, refit: FitOptions) -> bool:
    """Whether the series still gives about its T1 without the frames that `refit` leaves out.

    Enough frames are not enough: without its early ones, MOLLI cannot tell its polarity.
    """
    try:
        check(series, refit)
        probe = _noisy_curves(series)
        return _error(probe, refit, refit.exclude) <= _MOST_ERROR_GROWTH * _error(probe, refit, ())
    except InputError:
        return False


def _noisy_curves(series: Series) -> Series:
    assert series.times_ms is not None
    times_ms = series.times_ms[0]
    curves = recovery(times_ms, 1, 1 if series.scheme is Scheme.SASHA else 2, _T1_MS)
    # Drawn in order of time, so that the order of the frames decides nothing.
    noise = np.random.default_rng(0).normal(0, _NOISE, curves.shape)
    curves += noise[..., times_ms.argsort().argsort()]
    samples = curves if series.signed else np.abs(curves)
    return Series.from_array(samples, times_ms, 1, series.scheme, signed=series.signed)


def _error(probe: Series, options: FitOptions, exclude: tuple[int, ...]) -> float:
    t1_ms = fit(probe, options, exclude=exclude, efficiency_factor=1).t1_ms
    return float(np.percentile(np.fmin(np.abs(t1_ms / _T1_MS - 1), 1), 80))
