"""The penalties on roughness and on size, scaled to the motion that a series shows.

Breathing moves all frames in one pattern, by different amounts. So the penalties act on the
principal modes of the frames' strain, and are lighter for a mode that is already large. A series
with no large mode is held nearly still, and a deep breath is not held back.
"""

from dataclasses import dataclass

import numpy as np

from ... import _kernels
from ..grid import Array, Grid

_USUAL_STRAIN, _LEAST_STRAIN = 0.03, 0.002
# Stops one mode from being far freer than the rest.
_SHARED = 0.15


@dataclass(frozen=True)
class Penalty:
    """Half the integral of stretch |grad u|^2 + bending |laplacian u|^2 + size |u|^2, u in mm.

    Attributes:
        adaptivity: A mode of strain s is weighted by (usual strain / s) ^ (2 adaptivity).
        iterations: Of conjugate gradients in a step; stiffer penalties need more.
    """

    stretch: float
    bending: float
    size: float
    adaptivity: float = 0.0
    iterations: int = 7

    def step(
        self,
        control: Array,
        grid: Grid,
        gradient: Array,
        separate: Array | None,
        coupled: Array | None,
    ) -> Array:
        """One Gauss-Newton step on the data's terms and these. It keeps the frames' mean."""
        mixing = np.eye(control.shape[1], dtype=np.float32)
        if self.adaptivity:
            variances, modes = np.linalg.eigh(grid.strain_covariance(control))
            variances += _LEAST_STRAIN**2 + _SHARED * variances.mean()
            mixing = (modes * (_USUAL_STRAIN**2 / variances) ** self.adaptivity) @ modes.T
        area = grid.span_mm**2
        weights = (self.size * area, self.stretch, self.bending / area)
        return _kernels.newton_step(
            control, gradient, separate, coupled, mixing, weights, self.iterations
        )
