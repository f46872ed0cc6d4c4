"""Whether a series moves at all.

Descriptors read a change of contrast as up to a few millimetres of motion, and later steps cannot
undo all of that, since a shift that follows the contrast looks like another T1. But such motion
does not make the recovery curves fit better, and is small between frames of like contrast.
"""

import numpy as np
from numpy.typing import NDArray

from ... import _kernels
from ..grid import Array, Grid, gaussian_weights
from .consistency import curve_bases

# Ours: logarithms of the misfit's variance before over that after. Still series seldom reach the
# first. Below the second the motion is about a millimetre, which the fine level finds by itself.
NO_EVIDENCE, FULL_EVIDENCE = 0.35, 1.1
# The gain is taken where it is largest, so that a still body does not hide a moving heart.
_WINDOW_MM = 25.0
# A share of the mean misfit, which keeps empty windows from deciding.
_FLOOR = 0.3
# Ours: the usual shift between frames that are neighbours in time. It speaks where artefacts hide
# the gain in the fit.
NO_SHIFT_MM, FULL_SHIFT_MM = 2.0, 3.5


def supported_share(
    images: Array, grid: Grid, control: Array, times_ms: NDArray[np.float64]
) -> float:
    """How much of a field, from 0 to 1, to take as real. The frames are in order of time."""
    shifts_mm = np.hypot(*np.diff(control[..., 1:-1, 1:-1], axis=1))
    usual_mm = np.median(np.percentile(shifts_mm, 90, axis=(1, 2)))
    share = float(np.interp(usual_mm, (NO_SHIFT_MM, FULL_SHIFT_MM), (0, 1)))
    return share if share == 1 else max(share, _share_by_fit(images, grid, control, times_ms))


def _share_by_fit(
    images: Array, grid: Grid, control: Array, times_ms: NDArray[np.float64]
) -> float:
    bases = curve_bases(times_ms)
    fields = (np.zeros_like(control), control)
    misfits = np.array([_kernels.model_misfit(images, *grid.spline(u), bases) for u in fields])
    counted = (misfits >= 0).all(axis=0)
    errors = np.sqrt(misfits * counted)
    if not errors[0].any():
        return 0.0 if counted.any() else 1.0
    sigma = _WINDOW_MM / (_kernels.CELL * grid.pixel_mm)
    blurs = (gaussian_weights(size, size, sigma) for size in counted.shape)
    before, after = _kernels.separable(errors, *blurs) + _FLOOR * errors[0][counted].mean()
    gain = 2 * np.log((before / after).max())
    return float(np.interp(gain, (NO_EVIDENCE, FULL_EVIDENCE), (0, 1)))
