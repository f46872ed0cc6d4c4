"""How well a series was corrected: the papers' measures, and those that need labels or truth."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations, permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..maps import Maps
from ..motion import Motion

SD_CAP_MS = 300.0
_Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Reference:
    """What is known of a series besides its frames. Each part allows some of the measures.

    Attributes:
        labels: (X, Y, slices, frames) on the source frames, of which some may be empty; or
            (X, Y, slices, 1) at the corrected position.
        landmarks: By name and slice, a point's (frames, 2) voxel positions; NaN where unmarked.
        forward: The true motion, as `frame[k](x) = still[k](x + forward[k](x))`.
    """

    labels: _Array | None = None
    landmarks: Mapping[tuple[str, int], _Array] = field(default_factory=dict)
    forward: Motion | None = None
    blood_label: int = 1
    wall_label: int = 2


def measure(
    motion: Motion, maps: Maps | None = None, reference: Reference | None = None
) -> dict[str, float]:
    """Every measure that the inputs allow, by name. Slices are pooled."""
    reference = reference or Reference()
    figures: dict[str, float] = {}
    wall = None
    if reference.labels is not None:
        wall, figures = _label_measures(motion, reference.labels, reference)
    if wall is not None and maps is not None:
        figures = _fit_measures(maps, wall) | figures
    figures |= _landmark_measures(motion, reference.landmarks)
    if reference.forward is not None:
        figures["residual_mm"] = residual_mm(motion, reference.forward, wall)
    return figures | {"folded_pct": float(100 * (motion.jacobian() <= 0).mean())}


def residual_mm(motion: Motion, forward: Motion, region: _Array | None = None) -> float:
    """The mean distance of the anatomy that each corrected frame shows from the frames' mean."""
    shapes = forward.displacement_mm.shape, motion.displacement_mm.shape
    if shapes[0] != shapes[1]:
        raise InputError(f"the true motion has shape {shapes[0]}, but the result has {shapes[1]}")
    seen_mm = forward.then(motion).displacement_mm[... if region is None else region]
    return float(np.linalg.norm(seen_mm - seen_mm.mean(axis=-2, keepdims=True), axis=-1).mean())


def _fit_measures(maps: Maps, wall: _Array) -> dict[str, float]:
    """A failed pixel counts as the worst, so that a method cannot gain by losing pixels."""
    t1_ms = maps.t1_ms[wall]
    fitted = np.isfinite(t1_ms)
    return {
        "t1_median_ms": float(np.median(t1_ms[fitted])) if fitted.any() else np.nan,
        "t1_sd_ms": float(np.fmin(maps.t1_sd_ms[wall], SD_CAP_MS).mean()),
        "r_squared": float(np.nan_to_num(maps.r_squared[wall]).mean()),
        "fitted_pct": float(100 * fitted.mean()),
    }


def _label_measures(
    motion: Motion, labels: _Array, reference: Reference
) -> tuple[_Array, dict[str, float]]:
    """The wall at the corrected position, and how well the frames' own walls agree there."""
    if labels.shape not in {(*motion.geometry.shape, count) for count in (1, motion.n_frames)}:
        raise InputError(
            f"the labels have shape {labels.shape}, not {motion.displacement_mm.shape[:4]}"
        )
    drawn = labels == reference.wall_label
    if not drawn.any():
        raise InputError(f"no pixel has the wall's label {reference.wall_label}; see `wall_label=`")
    if labels.shape[3] == 1:
        return drawn[..., 0], {}
    blood = labels == reference.blood_label
    walls, cavities, hearts = (
        motion.warp(part, cubic=False) >= 0.5 for part in (drawn, blood, drawn | blood)
    )
    wall = np.zeros(motion.geometry.shape, bool)
    overlaps: list[float] = []
    distances_mm: list[float] = []
    for index in np.flatnonzero(drawn.any(axis=(0, 1, 3))):
        marked = drawn[:, :, index].any(axis=(0, 1))
        frames = walls[:, :, index].T[marked]
        votes = frames.mean(axis=0).T
        wall[:, :, index] = (votes > 0) & (votes >= min(0.5, votes.max()))
        overlaps += [
            2 * (a & b).sum() / max(a.sum() + b.sum(), 1) for a, b in combinations(frames, 2)
        ]
        for regions in (cavities, hearts):
            stack = regions[:, :, index].T[marked]
            distances_mm += _contour_distances(stack, motion.geometry.spacing_mm[::-1])
    if not wall.any():
        raise InputError("the correction moves the whole wall out of the image")
    lists = {"dice": overlaps, "contour_mm": distances_mm}
    figures = {name: float(np.mean(values)) for name, values in lists.items() if values}
    return wall, figures | {"wall_area_pct": float(100 * abs(walls.sum() / drawn.sum() - 1))}


def _contour_distances(regions: _Array, spacing_mm: tuple[float, float]) -> Iterator[float]:
    """For each ordered pair of regions, the mean distance from one's outline to the other's."""
    from scipy.ndimage import binary_erosion
    from scipy.spatial import KDTree

    outlines = [np.argwhere(r & ~binary_erosion(r)) * spacing_mm for r in regions if r.any()]
    for own, other in permutations(map(KDTree, outlines), 2):
        yield other.query(own.data)[0].mean()


def _landmark_measures(
    motion: Motion, landmarks: Mapping[tuple[str, int], _Array]
) -> dict[str, float]:
    """Yue 2025: the standard deviation of a point's position over the corrected frames."""
    if not landmarks:
        return {}
    inverse, spreads_mm = motion.inverse(), defaultdict(list)
    for (name, index), points in landmarks.items():
        marked = np.flatnonzero(np.isfinite(points).all(axis=1)).tolist()
        if len(marked) < 2:
            raise InputError(f"{name} is marked on fewer than two frames of slice {index}")
        moved = np.vstack([inverse.source_points(points[k], index, k) for k in marked])
        spreads_mm[name].append(np.linalg.norm(moved.std(axis=0) * motion.geometry.spacing_mm))
    return {f"{name}_spread_mm": float(np.mean(values)) for name, values in spreads_mm.items()}
