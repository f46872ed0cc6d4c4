"""Pixels and points in a slice's plane."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Mask = NDArray[np.bool_]


def as_complex_mm(voxels: ArrayLike, spacing_mm: tuple[float, float]) -> NDArray[Any]:
    """(..., 2) voxel offsets as complex millimetres, which have lengths and angles."""
    return np.asarray(voxels) @ np.array([spacing_mm[0], 1j * spacing_mm[1]])


def grown(pixels: Mask) -> Mask:
    """With each pixel's four neighbours. Importing SciPy for it would slow every command."""
    padded = np.pad(pixels, 1)
    return pixels | padded[2:, 1:-1] | padded[:-2, 1:-1] | padded[1:-1, 2:] | padded[1:-1, :-2]
