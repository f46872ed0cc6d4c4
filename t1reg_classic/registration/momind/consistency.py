"""How far the frames are from a still series, as a term of the energy.

Descriptors alone read some changes of contrast as motion. This term knows what a still series
looks like: a small window holds few tissues, so its frames have a low rank, and each pixel follows
a recovery curve. cpp/consistency.hpp has the equations.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ... import _kernels
from ...signal_model import recovery
from ..grid import Array, Grid

# All ours, for frames whose tissue has an intensity of about 1.
RANK_FLOOR = 0.003
RANK_RELATIVE_FLOOR = 1e-4
MODEL_WEIGHT = 0.45
MODEL_FLOOR = 1e-4
MODEL_SLACK_MM = 0.08
STRIDE = 1.45

_T1_STAR_MS = np.geomspace(120, 2500, 12)[:, None]


def curve_bases(times_ms: NDArray[np.float64]) -> Array:
    """For each T1*, the recovery and its change with T1*: (T1*, 2, frames), orthonormal, mean 0.

    With the second vector, a few values of T1* cover all between them.
    """
    curve, longer = (recovery(times_ms, 0, -1, _T1_STAR_MS * factor) for factor in (1, 1.01))
    orthonormal = np.linalg.qr(np.stack([np.ones_like(curve), curve, longer - curve], axis=-1)).Q
    return np.ascontiguousarray(orthonormal.mT[:, 1:], np.float32)


def consistency_term(
    images: Array,
    grid: Grid,
    focus: Array | None,
    times_ms: NDArray[np.float64] | None,
) -> Callable[[Array], tuple[Array, Array]]:
    """A function from control points to the term's gradient and its curvature across frames.

    The frames are in order of time, and at most `_kernels.MOST_COUPLED_FRAMES`.
    """
    bases = None if times_ms is None else curve_bases(times_ms)
    slack = (MODEL_SLACK_MM / grid.pixel_mm) ** 2
    constants = (RANK_FLOOR, RANK_RELATIVE_FLOOR, MODEL_WEIGHT, MODEL_FLOOR, slack)
    unknowns = 2 * len(images)

    def linearise(control: Array) -> tuple[Array, Array]:
        cells = _kernels.linearise_consistency(images, *grid.spline(control), bases, constants)
        sums = grid.gather(cells, focus, 1 / STRIDE)
        gradient = sums[:unknowns].reshape(control.shape)
        return gradient * (STRIDE * grid.pixel_mm), sums[unknowns:]

    return linearise
