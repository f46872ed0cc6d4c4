"""Label maps as ITK-SNAP and 3D Slicer save them, placed on a series by patient geometry."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...geometry import Geometry
from . import images

_SLICE_TOLERANCE_MM = 1.0
_PIXEL_TOLERANCE = 0.1
_REDRAW = "draw it on this series, or on a NIfTI file of its result"


def read_mask(path: Path | str, geometry: Geometry) -> NDArray[np.int32]:
    """One label map as (X, Y, slices) on `geometry`. Slices that it does not reach are 0."""
    labels = read_masks(path, geometry)
    if (labels != labels[..., :1]).any():
        raise InputError(
            f"{path}: it has {labels.shape[3]} different frames, where one label map is needed; "
            "move one of them to the result with `t1moco apply` and `frame=`"
        )
    return labels[..., 0]


def read_masks(
    path: Path | str, geometry: Geometry, n_frames: int | None = None
) -> NDArray[np.int32]:
    """Label maps as (X, Y, slices, frames) on `geometry`; see `read_on_grid`."""
    values = read_on_grid(path, geometry, n_frames)
    if not is_whole_numbers(values):
        raise InputError(f"{path}: not a label map, as its values are not whole numbers from 0")
    if not values.any():
        raise InputError(f"{path}: it has no label in the slices of this series; {_REDRAW}")
    return np.rint(np.nan_to_num(values)).astype(np.int32)


def read_on_grid(path: Path | str, geometry: Geometry, n_frames: int | None = None) -> NDArray[Any]:
    """Any image as (X, Y, slices, frames) on `geometry`. A 3-D one has a single frame.

    It may be flipped, transposed, cropped or more finely sampled, but it must come from that grid.
    With `n_frames` there must be that many frames or one, and a single slice may be (X, Y, frames).
    """
    path = Path(path)
    data, own = images.read(path)
    fields = images.read_fields(path)
    if data.ndim > 4 and data.size != np.prod(data.shape[:3]) * max(data.shape[3:]):
        raise InputError(f"{path}: an image has at most four axes, but this one is {data.shape}")
    data = data.reshape((*own.shape, -1))
    if "Segment0_ID" in fields:
        data = _flattened(path, data, fields)
    if _has_no_place(geometry) and _is_itk_default(own, geometry):
        own = Geometry(own.shape, geometry.affine)
    plane = Geometry((*own.shape[:2], 1), own.affine)
    if data.shape[2:] == (n_frames, 1) and plane.matches(geometry):
        data, own = data.swapaxes(2, 3), plane
    return fit_to_grid(path, data, own, geometry, n_frames)


def fit_to_grid(
    path: Path, data: NDArray[Any], own: Geometry, geometry: Geometry, n_frames: int | None
) -> NDArray[Any]:
    """Take (X, Y, slices, frames) from the grid `own` to `geometry`, by nearest neighbours."""
    if n_frames is not None and data.shape[3] not in {1, n_frames}:
        raise InputError(f"{path}: it has {data.shape[3]} frames, but the series has {n_frames}")
    try:
        return _placed(data, own, geometry)
    except InputError as error:
        raise InputError(f"{path}: it does not fit the series: {error}; {_REDRAW}") from None


def is_whole_numbers(values: NDArray[Any]) -> bool:
    if np.iscomplexobj(values):
        return False
    known = np.nan_to_num(values.astype(np.float64))
    return bool(
        0 <= known.min() <= known.max() < 2**31 and np.abs(known - np.rint(known)).max() < 1e-3
    )


def _has_no_place(geometry: Geometry) -> bool:
    """Whether this is the grid that nibabel makes up for a file with no qform or sform."""
    (dx, dy), (x, y, _) = geometry.spacing_mm, geometry.shape
    centred = [[-dx, 0, 0, dx * (x - 1) / 2], [0, dy, 0, -dy * (y - 1) / 2]]
    return bool(np.allclose(geometry.affine[:2], centred, atol=1e-3))


def _is_itk_default(own: Geometry, geometry: Geometry) -> bool:
    """Whether `own` is the other grid that ITK makes up for that file, and gives its masks."""
    dx, dy = geometry.spacing_mm
    at_origin = np.allclose(own.affine[:2], [[-dx, 0, 0, 0], [0, -dy, 0, 0]], atol=1e-3)
    return bool(at_origin and own.shape[:2] == geometry.shape[:2])


def _placed(data: NDArray[Any], own: Geometry, geometry: Geometry) -> NDArray[Any]:
    if own.matches(geometry):
        return data
    to_own = np.linalg.solve(own.affine, geometry.affine)
    axes = [int(np.abs(to_own[:3, axis]).argmax()) for axis in (0, 1)]
    drift = np.abs(to_own[:3, :2]) * geometry.shape[:2]
    drift[axes, [0, 1]] = 0
    if axes[0] == axes[1] or drift.max() > 2 * _PIXEL_TOLERANCE:
        raise InputError("its slices are tilted or turned against those of the series")
    axes.append(3 - sum(axes))
    data, to_own = data.transpose(*axes, 3), to_own[axes]
    own_x, own_y = own.affine[:3, axes[0]], own.affine[:3, axes[1]]
    normal = np.cross(own_x, own_y)
    thickness_mm = abs(own.affine[:3, axes[2]] @ normal) / np.linalg.norm(normal)

    placed = np.zeros((*geometry.shape, data.shape[3]), data.dtype, order="F")
    gaps_mm, reach_mm = [], min(_SLICE_TOLERANCE_MM, 0.51 * thickness_mm)
    same_shape = data.shape[:2] == geometry.shape[:2]
    for index in range(geometry.shape[2]):
        start = to_own @ (0, 0, index, 1)
        nearest = int(np.clip(np.rint(start[2]), 0, data.shape[2] - 1))
        gaps_mm.append(abs(start[2] - nearest) * thickness_mm)
        if gaps_mm[-1] > reach_mm:
            continue
        image = data[:, :, nearest]
        for axis in (0, 1):
            image = _along(
                image, axis, start[axis], to_own[axis, axis], geometry.shape[axis], same_shape
            )
        placed[:, :, index] = image
    if min(gaps_mm) > reach_mm:
        raise InputError(f"its nearest slice lies {min(gaps_mm):.1f} mm away")
    return placed


def _along(
    image: NDArray[Any], axis: int, start: float, step: float, size: int, same_shape: bool
) -> NDArray[Any]:
    """Sample one axis at `start + step * index`, if the two grids are of one family."""
    own_size = image.shape[axis]
    edges = np.sort(start + step * np.array([-0.5, size - 0.5])) + 0.5
    same_view = np.abs(edges - (0, own_size)).max() <= max(
        _PIXEL_TOLERANCE, 0.51 * abs(abs(step) - 1)
    )
    ratio = round(abs(step))
    cropped = (
        abs(abs(step) - ratio) * size <= _PIXEL_TOLERANCE
        and abs(edges[0] - round(edges[0])) <= _PIXEL_TOLERANCE
    )
    # The same matrix in another place is another series, or an image that has lost its header.
    if not same_view and (same_shape or not cropped):
        raise InputError("its pixels have another size or position")
    filled = np.flatnonzero(np.nan_to_num(image).any(axis=(1 - axis, 2))) + 0.5
    if not same_view and ((filled < edges[0]) | (filled > edges[1])).any():
        raise InputError("part of it lies outside the field of view")
    at = np.floor(start + step * np.arange(size) + 0.5 + 1e-3).astype(int)
    sampled = image.take(at, axis, mode="clip")
    if not same_view:
        np.moveaxis(sampled, axis, 0)[(at < 0) | (at >= own_size)] = 0
    return sampled


def _flattened(path: Path, layers: NDArray[Any], fields: dict[str, str]) -> NDArray[np.int32]:
    """A Slicer segmentation's layers as one label map.

    Each layer numbers its segments by itself. Where numbers repeat, the order of the segments
    gives the labels, as in Slicer's own export.
    """
    count = sum(key.startswith("Segment") and key.endswith("_ID") for key in fields)
    labels = np.zeros((*layers.shape[:3], 1), np.int32)
    try:
        values = [int(fields.get(f"Segment{n}_LabelValue", 1)) for n in range(count)]
        places = [int(fields.get(f"Segment{n}_Layer", n)) for n in range(count)]
        regions = [layers[..., layer] == value for layer, value in zip(places, values, strict=True)]
    except ValueError, IndexError:
        raise InputError(f"{path}: its list of segments is damaged; save it again") from None
    for number, region in enumerate(regions):
        if shared := np.count_nonzero(labels[region]):
            raise InputError(
                f"{path}: its segments overlap in {shared} voxels; give each voxel to one segment"
            )
        labels[region] = values[number] if len(set(values)) == count else number + 1
    return labels
