"""Keeping a displacement field one-to-one."""

import numpy as np

from .. import _kernels
from .grid import Array

LEAST_AREA = 0.1
_LOCAL_ROUNDS = 12


def unfold(field: Array, spacing_mm: tuple[float, float]) -> Array:
    """Smooth a (2, frames, Y, X) field wherever it shrinks an area to `LEAST_AREA` or less.

    All frames are treated alike, which keeps their mean. A sound field is returned as it is.
    """
    rounds = 0
    while (areas := _kernels.jacobian(field, spacing_mm)).min() <= LEAST_AREA:
        from scipy.ndimage import gaussian_filter, maximum_filter

        rounds += 1
        if rounds > _LOCAL_ROUNDS:
            field = 0.9 * field  # always ends, since no motion has an area of 1
            continue
        near = maximum_filter(areas.min(axis=0) <= LEAST_AREA, 4 * rounds + 3)
        share = gaussian_filter(near.astype(np.float32), rounds)
        smooth = gaussian_filter(field, rounds + 1, mode="nearest", axes=(2, 3))
        field = field + share * (smooth - field)
    return field
