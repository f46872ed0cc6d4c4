"""Bringing a post-contrast slice onto a native one, which comes from another breath-hold."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from .. import fitting, registration
from ..errors import InputError
from ..geometry import Geometry
from ..io.results import Result
from ..series import Series

log = logging.getLogger(__name__)

MOST_TILT_DEG = 10.0
MOST_GAP_MM = 4.0  # half a usual slice
# Ours. Real frames of one slice scored 0.48 to 0.84, and those of two subjects 0.39 at most.
LEAST_LIKENESS, SURE_LIKENESS = 0.45, 0.7
_SURROUNDINGS_MM = 15.0


@dataclass(frozen=True, eq=False)
class Match:
    """A post-contrast slice's (X, Y) maps on the native grid.

    Attributes:
        shift_mm: The heart's mean displacement between the scans.
        likeness: How well the edges around the heart agree after alignment, from 0 to 1.
    """

    t1_ms: NDArray[np.float32]
    t1_sd_ms: NDArray[np.float32]
    slice_index: int
    shift_mm: float
    likeness: float
    title: str

    def verdict(self) -> str:
        """Pass or review. Raises InputError if the two do not show the same anatomy."""
        if self.likeness < LEAST_LIKENESS:
            raise InputError(
                f"{self.title} do not correspond: after alignment the hearts still differ "
                f"(likeness {self.likeness:.2f}); give the same slice of the same examination"
            )
        if self.likeness < SURE_LIKENESS:
            log.warning(
                "%s match poorly (likeness %.2f); see the overlay", self.title, self.likeness
            )
            return "review"
        return "pass"


def match_post(native: Result, post: Result, index: int, heart: NDArray[np.bool_]) -> Match:
    """Align by patient geometry, then by the images; resample the frames once and fit them."""
    title = f"the slices of {native.folder} and {post.folder}"
    centre = np.argwhere(heart).mean(axis=0)
    to_post, post_index = facing_slice(native.geometry, post.maps.geometry, index, centre, title)
    _warn_of_differences(native, post)
    spacing_mm = native.geometry.spacing_mm
    grid = np.indices(heart.shape, dtype=float)

    def sample(image: NDArray[Any], at: NDArray[Any]) -> NDArray[Any]:
        return _resample(image, np.tensordot(to_post[:, :2], at, 1) + to_post[:, 2, None, None])

    fixed, moving = _recovered(native.corrected, index), _recovered(post.corrected, post_index)
    near = ndimage.distance_transform_edt(~heart, spacing_mm) <= _SURROUNDINGS_MM
    field_mm = registration.align(sample(moving, grid), fixed, spacing_mm)
    at = grid + np.moveaxis(field_mm / spacing_mm, -1, 0)

    source = post.corrected
    assert source.times_ms is not None
    frames = np.stack([sample(frame.T, at) for frame in source.frames[:, :, post_index].T], axis=-1)
    aligned = Series.from_array(
        frames if source.signed else np.maximum(frames, 0),
        source.times_ms[post_index],
        spacing_mm,
        source.scheme,
        signed=source.signed,
    )
    maps = fitting.fit(aligned, **post.record["settings"]["fit"])
    return Match(
        maps.t1_ms[:, :, 0],
        maps.t1_sd_ms[:, :, 0],
        post_index,
        float(np.linalg.norm(field_mm[heart], axis=-1).mean()),
        _likeness(sample(moving, at), fixed, near, spacing_mm),
        title,
    )


def facing_slice(
    native: Geometry, post: Geometry, index: int, centre: NDArray[Any], title: str
) -> tuple[NDArray[np.float64], int]:
    """The post slice at voxel `centre`, and the 2 x 3 matrix from native (i, j, 1) to its own."""
    normals = [np.cross(*grid.affine[:3, :2].T) for grid in (native, post)]
    first, normal = (vector / np.linalg.norm(vector) for vector in normals)
    tilt_deg = np.degrees(np.arccos(min(abs(first @ normal), 1)))
    origins = post.affine[:3, 3] + np.outer(range(post.shape[2]), post.affine[:3, 2])
    gaps_mm = np.abs(((native.affine @ [*centre, index, 1])[:3] - origins) @ normal)
    nearest = int(gaps_mm.argmin())
    plane = np.column_stack(
        [native.affine[:3, :2], (native.affine @ [0, 0, index, 1])[:3] - origins[nearest]]
    )
    to_post = np.linalg.pinv(post.affine[:3, :2]) @ plane
    there = to_post @ [*centre, 1]
    if tilt_deg > MOST_TILT_DEG:
        cause = f"they are tilted by {tilt_deg:.0f} degrees"
    elif gaps_mm[nearest] > MOST_GAP_MM:
        cause = f"they lie {gaps_mm[nearest]:.1f} mm apart"
    elif (there < 0).any() or (there > post.shape[:2]).any():
        cause = "the heart is outside the second one"
    else:
        return to_post, nearest
    raise InputError(
        f"{title} do not correspond: {cause}; give the same slice of the same examination"
    )


def _warn_of_differences(native: Result, post: Result) -> None:
    schemes = [result.record["series"]["scheme"] for result in (native, post)]
    if schemes[0] != schemes[1]:
        log.warning("the schemes differ (%s and %s), which biases ECV", *schemes)
    factors = [result.record["settings"]["fit"]["efficiency_factor"] for result in (native, post)]
    if factors[0] != factors[1]:
        log.warning("the efficiency factors differ (%g and %g), which biases ECV", *factors)


def _recovered(series: Series, index: int) -> NDArray[np.float32]:
    """The mean of the latest frames, whose contrast depends least on T1."""
    assert series.times_ms is not None
    latest = np.argsort(series.times_ms[index])[-2:]
    return np.abs(series.frames[:, :, index, latest]).mean(axis=-1)


def _resample(image: NDArray[Any], at: NDArray[Any]) -> NDArray[Any]:
    """Cubic, and NaN outside the image or beside a missing sample."""
    known = np.isfinite(image)
    at = np.round(at, 4)  # so that the edge of an identical grid is not outside
    values = ndimage.map_coordinates(np.where(known, image, 0), at, order=3, mode="nearest")
    inside = ndimage.map_coordinates(known.astype(np.float32), at, order=1) > 0.999
    return np.where(inside, values, np.nan)


def _likeness(
    first: NDArray[Any], second: NDArray[Any], near: NDArray[Any], spacing_mm: tuple[float, float]
) -> float:
    """The correlation of the edges' directions, which contrast leaves as they are."""
    known = near & ndimage.binary_erosion(np.isfinite(first + second), iterations=3)
    if known.sum() < near.sum() / 4:
        return 0.0
    edges = []
    for image in (first, second):
        smooth = ndimage.gaussian_filter(np.nan_to_num(image), np.divide(1.5, spacing_mm))
        along, across = np.gradient(smooth.astype(float), *spacing_mm)
        slope = (along + 1j * across)[known]
        if not slope.any():
            return 0.0
        # Squaring makes an edge and its reverse the same; strong edges all count alike.
        edge = slope**2 / (np.abs(slope) ** 2 + np.abs(slope).mean() ** 2)
        edges.append(edge / np.linalg.norm(edge))
    return max(float(np.vdot(*edges).real), 0.0)
