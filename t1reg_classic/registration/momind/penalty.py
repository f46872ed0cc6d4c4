"""The penalties on roughness and on size, scaled to the motion that a series shows.

Breathing moves all frames in one pattern, by different amounts. So the penalties act on the
principal modes of the frames' strain, and are lighter for a mode that is already large. A series
with no large mode is held nearly still, and a deep breath is not held back.
"""

import numpy as np

from ... import _kernels
from ..grid import Array, Grid
from .constants import LEAST_STRAIN, SHARED_STRAIN, USUAL_STRAIN, Penalty


def penalised_step(
    control: Array,
    grid: Grid,
    penalty: Penalty,
    gradient: Array,
    separate: Array | None,
    coupled: Array | None = None,
) -> Array:
    """One Gauss-Newton step on the data's terms and the penalties. It keeps the frames' mean."""
    mixing = np.eye(control.shape[1], dtype=np.float32)
    if penalty.adaptivity:
        variances, modes = np.linalg.eigh(grid.strain_covariance(control))
        variances += LEAST_STRAIN**2 + SHARED_STRAIN * variances.mean()
        mixing = (modes * (USUAL_STRAIN**2 / variances) ** penalty.adaptivity) @ modes.T
    area = grid.span_mm**2
    weights = (penalty.size * area, penalty.stretch, penalty.bending / area)
    return _kernels.newton_step(
        control, gradient, separate, coupled, mixing, weights, penalty.iterations
    )
