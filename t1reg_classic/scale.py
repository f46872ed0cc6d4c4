"""The subject's size beside a human's, by which every length in the methods is multiplied."""

import numpy as np

# A usual cardiac map of a human adult.
_HUMAN_PIXEL_MM, _HUMAN_FIELD_MM = 1.4, 360.0
# Humans are also scanned finely and cropped, so from the second size up the scale is exactly 1.
_ANIMAL, _HUMAN = 0.4, 0.6


def subject_scale(shape: tuple[int, ...], spacing_mm: tuple[float, float]) -> float:
    """1 for a human, and about 0.1 for a mouse. `shape` starts with X and Y.

    A subject is small only if both its pixels and its field of view are: cropping shrinks the one,
    and interpolation the other.
    """
    field_mm = max(shape[0] * spacing_mm[0], shape[1] * spacing_mm[1])
    size = max(max(spacing_mm) / _HUMAN_PIXEL_MM, field_mm / _HUMAN_FIELD_MM)
    return float(np.interp(size, (0, _ANIMAL, _HUMAN), (0, _ANIMAL, 1)))
