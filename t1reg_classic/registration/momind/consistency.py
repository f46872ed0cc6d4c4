"""How far the frames are from a still series, as a term of the energy.

Descriptors alone read some changes of contrast as motion. This term knows what a still series
looks like: a small window holds few tissues, so its frames have a low rank, and each pixel follows
a recovery curve. cpp/consistency.hpp has the equations.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ... import _kernels
from ...signal_model import recovery
from ..grid import Array, Grid
from . import constants


@lru_cache(4)
def curve_bases(times_ms: tuple[float, ...]) -> Array:
    """For each T1*, the recovery and its change with T1*: (T1*, 2, frames), orthonormal, mean 0.

    With the second vector, a few values of T1* cover all between them.
    """
    t1_star_ms = np.geomspace(*constants.APPARENT_T1_MS)[:, None]
    curve, longer = (
        recovery(np.array(times_ms), 0, -1, t1_star_ms * factor) for factor in (1, 1.01)
    )
    orthonormal = np.linalg.qr(np.stack([np.ones_like(curve), curve, longer - curve], axis=-1)).Q
    return np.ascontiguousarray(orthonormal.mT[:, 1:], np.float32)


def consistency_term(
    images: Array,
    grid: Grid,
    focus: Array | None,
    times_ms: NDArray[np.float64] | None,
    weight: float = 1.0,
) -> Callable[[Array], tuple[Array, Array]]:
    """A function from control points to the term's gradient and its curvature across frames.

    The frames are in order of time, and at most `_kernels.MOST_COUPLED_FRAMES`.
    """
    bases = None if times_ms is None else curve_bases(tuple(times_ms))
    settings = (constants.RANK_FLOOR, constants.CURVE_WEIGHT, constants.CURVE_FLOOR)
    unknowns, relaxation = 2 * len(images), constants.CONSISTENCY_RELAXATION

    def linearise(control: Array) -> tuple[Array, Array]:
        cells = _kernels.linearise_consistency(images, *grid.spline(control), bases, settings)
        sums = grid.gather(cells, focus, weight / relaxation)
        gradient = sums[:unknowns].reshape(control.shape)
        return gradient * (relaxation * grid.pixel_mm), sums[unknowns:]

    return linearise
