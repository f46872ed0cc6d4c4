"""Where a slice is examined: around the wall, or else all over its tissue.

Points are complex, in mm along the two array axes. Those of a heart are laid out from its own
contours, so they turn and move with it.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...contours import Contour, Heart

Array = NDArray[Any]
Spacing = tuple[float, float]

WALL_SITES, _RAYS_PER_SITE = 12, 8
_DEPTHS = np.array([0.275, 0.425, 0.575, 0.725])  # within the segments' usual margins
# A site's weights taper to zero 45 degrees away, which is about as wide as a segment.
_SPAN = np.arange(-11, 12)
_TAPER = np.cos(np.pi * _SPAN / 24) ** 2
# A patch holds few tissues, yet many more points than a series has frames.
PATCH_STEP_MM = 3.0
_SIDE = np.arange(11) - 5
_PATCH_MM = PATCH_STEP_MM * (_SIDE[:, None] + 1j * _SIDE).ravel()
_TILE_MM, _MOST_TILES_A_SIDE = 27.0, 16


@dataclass(frozen=True, eq=False)
class Layout:
    """The sites of one slice. A heart's go round its wall from the anterior insertion, and the
    last is its blood.

    Attributes:
        centres, reach_mm: (sites,).
        points, weights: (sites, points), where T1 counts for each site.
        normals: Like `points`: the direction across the wall, and zero elsewhere.
        patches: (sites, points), in which the frames are compared.
        outlines: (outlines, points), whose change of size tells of a frame from another plane.
        wall_mm: Each wall site's thickness; empty where there is no heart.
    """

    centres: Array
    reach_mm: Array
    points: Array
    weights: Array
    normals: Array
    patches: Array
    outlines: Array
    wall_mm: Array

    @property
    def has_heart(self) -> bool:
        return bool(self.wall_mm.size)

    @classmethod
    def of_heart(cls, heart: Heart, spacing_mm: Spacing, scale: float) -> Self:
        centre, anterior = in_mm([heart.centre, heart.rv_anterior], spacing_mm)
        turns = np.arange(WALL_SITES * _RAYS_PER_SITE) / (WALL_SITES * _RAYS_PER_SITE)
        rays = np.exp(1j * (np.angle(anterior - centre) + 2 * np.pi * turns))
        inner, outer = (
            _radii(contour, centre, rays, spacing_mm)
            for contour in (heart.endocardium, heart.epicardium)
        )
        # Sites lie between the segments' borders, so a mirror image has the same ones.
        own = np.arange(_RAYS_PER_SITE // 2, rays.size, _RAYS_PER_SITE)
        window = (own[:, None] + _SPAN) % rays.size
        radii = inner[:, None] + (outer - inner)[:, None] * _DEPTHS
        wall = (centre + rays[:, None] * radii)[window].reshape(WALL_SITES, -1)
        shares = np.sqrt(np.linspace(0.05, 0.5, _DEPTHS.size))
        blood = (centre + (rays * inner)[::4, None] * shares).ravel()
        middles = (inner + outer)[own] / 2
        centres = np.append(centre + rays[own] * middles, centre)
        weights = np.tile(np.append(np.repeat(_TAPER, _DEPTHS.size), [0] * 4), (WALL_SITES + 1, 1))
        weights[-1] = 1
        wall_mm = np.average((outer - inner)[window], axis=1, weights=_TAPER)
        normals = np.repeat(rays[window], _DEPTHS.size, axis=1)
        return cls(
            centres,
            np.append(np.hypot(0.26 * middles, wall_mm / 2), inner.mean()),
            np.vstack([np.pad(wall, ((0, 0), (0, 4)), "edge"), blood]),
            weights,
            np.pad(normals, ((0, 1), (0, 4))),
            centres[:, None] + scale * np.append(rays[own], rays[0])[:, None] * _PATCH_MM,
            (centre + rays * inner)[None, ::2],
            wall_mm,
        )

    @classmethod
    def of_region(cls, region: NDArray[np.bool_], spacing_mm: Spacing, scale: float) -> Self:
        """Overlapping squares over the (X, Y) pixels, weighted by how much of each they cover."""
        pixels = np.argwhere(region)
        low, high = pixels.min(axis=0) * spacing_mm, pixels.max(axis=0) * spacing_mm
        counts = np.clip((high - low) // (_TILE_MM * scale), 1, _MOST_TILES_A_SIDE).astype(int)
        steps = (high - low) / counts
        x, y = (low[axis] + steps[axis] * (np.arange(counts[axis]) + 0.5) for axis in (0, 1))
        centres = (x[:, None] + 1j * y).ravel()
        # A region smaller than a patch gets a smaller one, so that points fall inside it.
        size = min(scale, max(*steps, *spacing_mm) / _TILE_MM)
        points = centres[:, None] + size * _PATCH_MM
        weights = sample(np.pad(region, 1), points + complex(*spacing_mm), spacing_mm)
        covered = weights.mean(axis=1)
        chosen = covered >= 0.25 * covered.max()
        centres, points, weights = centres[chosen], points[chosen], weights[chosen]
        reach_mm = np.full(centres.shape, max(*steps, *spacing_mm))
        patches = centres[:, None] + scale * _PATCH_MM
        return cls(
            centres, reach_mm, points, weights, 0 * points, patches, patches[:, ::5], np.empty(0)
        )


def in_mm(positions: Any, spacing_mm: Spacing) -> Array:
    """(n, 2) voxel positions as points."""
    return np.asarray(positions, float) @ np.array([spacing_mm[0], 1j * spacing_mm[1]])


def corners(points: Array, shape: tuple[int, ...], spacing_mm: Spacing) -> tuple[Array, ...]:
    """The i, j and bilinear weight of the four pixels around each point, along a new last axis."""
    sides = []
    for along, size, mm in zip((points.real, points.imag), shape, spacing_mm, strict=False):
        at = np.clip(along / mm, 0, size - 1)
        below = at.astype(np.intp)
        sides.append((below, np.minimum(below + 1, size - 1), (at - below).astype(np.float32)))
    (i, next_i, s), (j, next_j, t) = sides
    weights = [(1 - s) * (1 - t), s * (1 - t), (1 - s) * t, s * t]
    return tuple(np.stack(four, -1) for four in ([i, next_i] * 2, [j, j, next_j, next_j], weights))


def nearest(points: Array, shape: tuple[int, ...], spacing_mm: Spacing) -> tuple[Array, Array]:
    """The i and j of the pixel at each point."""
    i = np.rint(points.real / spacing_mm[0]).astype(np.intp).clip(0, shape[0] - 1)
    return i, np.rint(points.imag / spacing_mm[1]).astype(np.intp).clip(0, shape[1] - 1)


def row_medians(values: Array) -> Array:
    """Of what is finite along the last axis; NaN where nothing is. NumPy's is slow, and warns."""
    ordered, count = np.sort(values, axis=-1), np.isfinite(values).sum(axis=-1, keepdims=True)
    middle = np.concatenate([np.maximum(count - 1, 0) // 2, count // 2], axis=-1)
    return np.take_along_axis(ordered, middle, -1).mean(axis=-1)


def sample(images: Array, points: Array, spacing_mm: Spacing) -> Array:
    """(X, Y, ...) images at the points, as (*points.shape, ...). Edges repeat."""
    i, j, weights = corners(points, images.shape, spacing_mm)
    values = images[i, j].reshape(*weights.shape, -1)
    return (weights[..., None, :] @ values).reshape(*points.shape, *images.shape[2:])


def _radii(contour: Contour, centre: complex, rays: Array, spacing_mm: Spacing) -> Array:
    corners_mm = in_mm(contour, spacing_mm) - centre
    # A drawn contour may have few corners, so its sides count too.
    line = np.linspace(corners_mm, np.roll(corners_mm, -1), 8, endpoint=False).ravel()
    return np.interp(np.angle(rays), np.angle(line), np.abs(line), period=2 * np.pi)
