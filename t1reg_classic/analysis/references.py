"""Reading the masks, landmarks and true motion that a result is measured against."""

from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..io.formats import nifti
from ..io.formats.tables import read_table
from ..motion import Motion


def read_motion(path: Path, like: Motion) -> Motion:
    """A displacement field, which must be on the grid of `like` and have as many frames."""
    field, geometry = nifti.read(path)
    if field.shape != like.displacement_mm.shape or not geometry.matches(like.geometry):
        raise InputError(
            f"{path}: this field of shape {field.shape} does not lie on the result's grid, of "
            f"shape {like.displacement_mm.shape}; give the true motion of this series"
        )
    if not np.isfinite(field).all():
        raise InputError(f"{path}: the field has missing values; give a displacement everywhere")
    return Motion(field, like.geometry)


def read_landmarks(path: Path, like: Motion) -> dict[tuple[str, int], NDArray[Any]]:
    """A table of landmark, frame, i, j and, for several slices, slice. See `Reference`."""
    width, height, slices = like.geometry.shape
    landmarks: dict[tuple[str, int], NDArray[Any]] = {}
    for row in read_table(path, ["landmark", "frame", "i", "j"] + ["slice"] * (slices > 1)):
        name = "_".join(normalize("NFC", row["landmark"]).lower().replace("-", " ").split())
        index, frame = row.number("slice") if row["slice"] or slices > 1 else 0, row.number("frame")
        if not name.isprintable() or not name:
            raise row.error("name the landmark, as in rv_anterior")
        if index not in range(slices) or frame not in range(like.n_frames):
            raise row.error(
                f"frames run from 0 to {like.n_frames - 1}, and slices from 0 to {slices - 1}"
            )
        point = row.number("i"), row.number("j")
        if not all(
            -0.5 <= at <= side - 0.5 for at, side in zip(point, (width, height), strict=True)
        ):
            raise row.error(f"{point} is outside the {width} x {height} image; give voxel indices")
        points = landmarks.setdefault((name, int(index)), np.full((like.n_frames, 2), np.nan))
        if np.isfinite(points[int(frame)]).any() and tuple(points[int(frame)]) != point:
            raise row.error(f"{name} is in two places on frame {frame:g}; keep one")
        points[int(frame)] = point
    return landmarks
