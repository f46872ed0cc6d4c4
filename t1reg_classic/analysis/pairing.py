"""Bringing a post-contrast slice onto a native one, which comes from another breath-hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import fitting, registration
from ..errors import InputError
from ..geometry import Geometry
from ..heart.plane import Mask
from ..io.results import Result
from ..motion import resample
from ..series import Series

MOST_TILT_DEG = 10.0
MOST_GAP_MM = 4.0  # half a usual slice
# Ours. Real frames of one slice scored 0.48 to 0.84, and those of two subjects 0.39 at most.
LEAST_LIKENESS, SURE_LIKENESS = 0.45, 0.7
_SURROUNDINGS_MM = 15.0


@dataclass(frozen=True, eq=False)
class Alignment:
    """A post-contrast slice on the native grid. It does not depend on the contours.

    Attributes:
        shift_mm: (X, Y), how far each pixel moved between the scans.
        source: (2, X, Y), each pixel's voxel position in the post-contrast slice.
        images: The native and the aligned post-contrast image, each nearly recovered.
    """

    t1_ms: NDArray[np.float32]
    t1_sd_ms: NDArray[np.float32]
    shift_mm: NDArray[np.float32]
    source: NDArray[np.float64]
    images: tuple[NDArray[Any], NDArray[Any]]

    def in_post(self, pixels: Mask, shape: tuple[int, ...]) -> Mask:
        """The pixels of the post-contrast slice that these native ones show."""
        there = np.zeros(shape[:2], bool)
        i, j = np.rint(self.source[:, pixels]).astype(int)
        there[i.clip(0, shape[0] - 1), j.clip(0, shape[1] - 1)] = True
        return there

    def likeness(self, ventricle: Mask, spacing_mm: tuple[float, float]) -> float:
        """The correlation of the edges' directions around the heart, which contrast leaves be."""
        from scipy import ndimage

        marked, reach = np.argwhere(ventricle), int(1.5 * _SURROUNDINGS_MM / min(spacing_mm)) + 4
        box = tuple(
            map(slice, np.maximum(marked.min(0) - reach, 0), marked.max(0) + reach + 1, strict=True)
        )
        first, second = (image[box] for image in self.images)
        near = ndimage.distance_transform_edt(~ventricle[box], spacing_mm) <= _SURROUNDINGS_MM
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


def align_post(
    native: Result, index: int, post: Result, post_index: int, to_post: NDArray[np.float64]
) -> Alignment:
    """Align by patient geometry, then by the images; resample the frames once and fit them."""
    spacing_mm, series = native.geometry.spacing_mm, post.corrected
    assert series.times_ms is not None
    grid = np.indices(native.geometry.shape[:2], dtype=float)

    def in_post(at: NDArray[Any]) -> NDArray[Any]:
        return np.tensordot(to_post[:, :2], at, 1) + to_post[:, 2, None, None]

    frames, fixed = series.frames[:, :, post_index], native.corrected.frames[:, :, index]
    fixed = np.abs(fixed[..., _latest(native.corrected, index)]).mean(axis=-1)
    latest = _latest(series, post_index)
    moving = np.abs(resample(frames[..., latest], in_post(grid))).mean(axis=-1)
    field_mm = registration.align(moving, fixed, spacing_mm)
    source = in_post(grid + np.moveaxis(field_mm / spacing_mm, -1, 0))

    frames = resample(frames, source)
    aligned = Series.from_array(
        frames if series.signed else np.maximum(frames, 0),
        series.times_ms[post_index],
        spacing_mm,
        series.scheme,
        signed=series.signed,
    )
    maps = fitting.fit(aligned, post.meta.fit)
    images = fixed, np.abs(frames[..., latest]).mean(axis=-1)
    shift_mm = np.linalg.norm(field_mm, axis=-1)
    return Alignment(maps.t1_ms[:, :, 0], maps.t1_sd_ms[:, :, 0], shift_mm, source, images)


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


def _latest(series: Series, index: int) -> NDArray[np.intp]:
    """The two frames whose contrast depends least on T1."""
    assert series.times_ms is not None
    return np.argsort(series.times_ms[index])[-2:]
