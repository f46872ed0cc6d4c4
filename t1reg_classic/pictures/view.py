"""Turning a slice the way a radiologist reads it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..geometry import Geometry

# The RAS directions of the screen's right and down in a sagittal, coronal and axial image.
_SCREENS = np.array([[[0, -1, 0], [0, 0, -1]], [[-1, 0, 0], [0, 0, -1]], [[-1, 0, 0], [0, -1, 0]]])
_LETTERS = ("LR", "PA", "FH")


@dataclass(frozen=True)
class View:
    """The flips and quarter turn that bring a slice nearest to a standard radiological view.

    Attributes:
        axes: The array axes that run to the right and down the screen.
        steps: 1 or -1 for each, where the index grows or falls that way.
        size: Columns and rows.
        size_mm: Width and height.
        edges: The patient's side at the left, right, top and bottom; empty without a position.
    """

    axes: tuple[int, int]
    steps: tuple[int, int]
    size: tuple[int, int]
    size_mm: tuple[float, float]
    edges: tuple[str, ...]

    @classmethod
    def of(cls, geometry: Geometry) -> Self:
        shape, spacing = geometry.shape, geometry.spacing_mm
        # A bare scaling is what arrays and converters get when the position is unknown. Their
        # pixels are mostly still in the scanner's order, which is already radiological.
        if (geometry.affine == np.diag(np.abs(np.diag(geometry.affine)))).all():
            return cls(
                (0, 1), (1, 1), shape[:2], (shape[0] * spacing[0], shape[1] * spacing[1]), ()
            )
        directions = geometry.affine[:3, :2].T / np.array(geometry.spacing_mm)[:, None]
        # Rounding keeps the choice the same for every storage order of a 45-degree slice.
        plane = np.abs(np.cross(*directions)).round(4).argmax()
        match = _SCREENS[plane] @ directions.T
        straight = abs(match[0, 0]) + abs(match[1, 1]) >= abs(match[0, 1]) + abs(match[1, 0])
        x, y = (0, 1) if straight else (1, 0)
        steps = (1 if match[0, x] >= 0 else -1, 1 if match[1, y] >= 0 else -1)
        right, down = steps[0] * directions[x], steps[1] * directions[y]
        edges = tuple(_side(direction) for direction in (-right, right, -down, down))
        size_mm = (shape[x] * spacing[x], shape[y] * spacing[y])
        return cls((x, y), steps, (shape[x], shape[y]), size_mm, edges)

    def turn(self, array: NDArray[Any]) -> NDArray[Any]:
        """An (X, Y, ...) array as (..., rows, columns)."""
        return np.moveaxis(array, self.axes, (-1, -2))[..., :: self.steps[1], :: self.steps[0]]

    def place(self, voxel: ArrayLike) -> NDArray[np.float64]:
        """The (column, row) of a voxel position (i, j)."""
        at = np.asarray(voxel, dtype=float)[..., list(self.axes)]
        return np.where(np.array(self.steps) > 0, at, np.array(self.size) - 1 - at)


def _side(direction: NDArray[np.float64]) -> str:
    order = np.argsort(-np.abs(direction).round(4), kind="stable")[:2]
    return "".join(_LETTERS[k][int(direction[k] > 0)] for k in order if abs(direction[k]) > 0.4)
