"""What a slice's place in the patient says of its insertion points."""

import numpy as np
from numpy.typing import ArrayLike

from ..geometry import Geometry

# A heart's short axis is oblique to all three of the patient's; a made-up affine is not.
_LEAST_OBLIQUITY = 0.2


def anterior_lead(geometry: Geometry, anterior: ArrayLike, inferior: ArrayLike) -> float | None:
    """The cosine between the line from `inferior` to `anterior` and the patient's up-and-forward.

    It is clearly positive for points in their right order, and None where the grid cannot tell.
    """
    axes = geometry.affine[:3, :2]
    if np.abs(np.cross(*(axes / geometry.spacing_mm).T)).min() < _LEAST_OBLIQUITY:
        return None
    line = axes @ np.subtract(anterior, inferior)
    return float((line[1] + line[2]) / (np.sqrt(2) * np.linalg.norm(line) or 1))
