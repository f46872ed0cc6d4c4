"""Rounding away the digits that mean nothing, so that a result compresses to a third."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...maps import Maps
from ...motion import Motion


def significant(values: NDArray[Any], bits: int = 16) -> NDArray[Any]:
    """Single-precision values to this many significant bits. A scanner's integers stay exact."""
    dropped = 24 - bits
    words = np.ascontiguousarray(values.T).view(np.uint32) + np.uint32(1 << (dropped - 1))
    words &= np.uint32(2**32 - 2**dropped)
    return words.view(values.dtype).T


def rounded_maps(maps: Maps) -> Maps:
    """T1 moves by at most 0.032 ms."""
    names = "t1_star_ms", "a", "b", "r_squared"
    images = {name: significant(getattr(maps, name)) for name in names}
    images |= {"t1_ms": np.rint(maps.t1_ms * 16) / 16, "t1_sd_ms": significant(maps.t1_sd_ms, 11)}
    return Maps(**images, status=maps.status, geometry=maps.geometry)


def whole_steps(motion: Motion) -> tuple[NDArray[np.int16], float]:
    """The displacement in steps of a fiftieth of a pixel, and the step in mm."""
    field = motion.displacement_mm
    largest_mm = max(field.max(), -field.min())
    finest_mm = max(min(motion.geometry.spacing_mm) / 50, largest_mm / 30_000)
    step_mm = float(f"{finest_mm:.2g}")  # so that a refit stores the same steps
    steps = np.empty_like(field, np.int16)
    for frame in range(motion.n_frames):  # a frame stays in the cache
        steps[:, :, :, frame] = np.rint(field[:, :, :, frame] * np.float32(1 / step_mm))
    return steps, step_mm
