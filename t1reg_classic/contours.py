"""The contours of a short-axis slice of the heart."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

BLOOD, MYOCARDIUM, RIGHT_VENTRICLE = 1, 2, 3

Level = Literal["basal", "mid", "apical"]
LEVELS: tuple[Level, ...] = ("basal", "mid", "apical")
Point = tuple[float, float]
Contour = tuple[Point, ...]

RAYS = 48


@dataclass(frozen=True)
class Heart:
    """Points are voxel positions (i, j) on the map's grid, and contours are closed polygons.

    Attributes:
        endocardium: Around the left ventricle's blood, with its papillary muscles.
        right_ventricle: Around its blood; empty where the slice shows none.
        level: By the look of this slice alone. An examination's other slices may overrule it.
        contour_doubt_mm: How far the wall's contours may lie from the true ones.
        swap_chance: The probability that the anterior insertion point is really the inferior.
    """

    endocardium: Contour
    epicardium: Contour
    rv_anterior: Point
    rv_inferior: Point
    right_ventricle: Contour = ()
    level: Level = "mid"
    contour_doubt_mm: float = 0.0
    swap_chance: float = 0.0

    @classmethod
    def from_labels(cls, labels: NDArray[Any], insertions: ArrayLike, level: Level = "mid") -> Self:
        """From an (X, Y) label map whose wall is a ring, and its (2, 2) insertion points."""
        ventricle = (labels == BLOOD) | (labels == MYOCARDIUM)
        centre = np.argwhere(labels == BLOOD).mean(axis=0)
        anterior, inferior = as_points(insertions)
        inner, outer = (_traced(part, centre) for part in (labels == BLOOD, ventricle))
        return cls(inner, outer, anterior, inferior, level=level)

    @property
    def centre(self) -> NDArray[np.float64]:
        return np.mean(self.endocardium, axis=0)

    def labels(self, shape: tuple[int, ...]) -> NDArray[np.uint8]:
        """The (X, Y) label map of the pixels whose centres the contours enclose."""
        labels = np.zeros(shape[:2], np.uint8)
        labels[enclosed(self.right_ventricle, shape)] = RIGHT_VENTRICLE
        labels[enclosed(self.epicardium, shape)] = MYOCARDIUM
        labels[enclosed(self.endocardium, shape)] = BLOOD
        return labels


def level_at(position: float) -> Level:
    """The level of a slice that lies `position` of the way from the base to the apex."""
    return LEVELS[min(int(3 * position), 2)]


def as_points(points: ArrayLike) -> Contour:
    """(n, 2) positions as they are stored, to a hundredth of a pixel."""
    return tuple((i, j) for i, j in np.round(np.asarray(points, float), 2).tolist())


def enclosed(contour: Contour, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """The (X, Y) pixels whose centres lie inside a closed polygon, by the even-odd rule."""
    start = np.array(contour, float).reshape(-1, 2)
    end = np.roll(start, -1, axis=0)
    rows = np.arange(shape[0])[:, None]
    row, edge = np.nonzero((start[:, 0] <= rows) != (end[:, 0] <= rows))
    step = (end - start)[edge]
    crossing = start[edge, 1] + (row - start[edge, 0]) * step[:, 1] / step[:, 0]
    column = np.clip(np.ceil(crossing), 0, shape[1]).astype(int)
    inside = np.zeros(shape[:2], bool)
    if row.size:  # only the contour's box is worked on, as a heart is a tenth of its image
        top, left = row[0], column.min()
        flips = np.zeros((row[-1] + 1 - top, column.max() + 1 - left), bool)
        np.logical_xor.at(flips, (row - top, column - left), True)
        box = np.logical_xor.accumulate(flips, axis=1)[:, :-1]
        inside[top : top + box.shape[0], left : left + box.shape[1]] = box
    return inside


def _traced(inside: NDArray[np.bool_], centre: NDArray[np.float64]) -> Contour:
    """The outline of a region that is star-shaped about `centre`."""
    from scipy.ndimage import map_coordinates

    step = 0.25
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)])
    radii = np.arange(
        step / 2, np.linalg.norm(np.argwhere(inside) - centre, axis=1).max() + 2, step
    )
    rays = centre[:, None, None] + directions[:, :, None] * radii
    reach = step * map_coordinates(inside.astype(np.float32), rays, order=1).sum(axis=1)
    return as_points(centre + (directions * reach).T)
