"""Where voxels lie in the patient."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError


@dataclass(frozen=True, eq=False)
class Geometry:
    """A voxel grid: `affine` takes (i, j, slice) to RAS millimetres, as in NIfTI."""

    shape: tuple[int, int, int]
    affine: NDArray[np.float64]

    def __post_init__(self) -> None:
        affine = np.array(self.affine, dtype=np.float64)
        if affine.shape != (4, 4) or not np.isfinite(affine).all() or not np.linalg.det(affine):
            raise InputError(f"the affine must be an invertible 4 x 4 matrix: {affine.tolist()}")
        object.__setattr__(self, "affine", affine)
        object.__setattr__(self, "shape", tuple(int(size) for size in self.shape))

    @classmethod
    def from_spacing(cls, shape: tuple[int, int, int], spacing_mm: ArrayLike) -> Self:
        """A grid with no place in a patient; `spacing_mm` is one pixel size, or one per axis."""
        spacing = np.asarray(spacing_mm, dtype=float)
        if spacing.shape not in {(), (2,), (3,)} or not (spacing > 0).all():
            raise InputError(f"spacing_mm must be one, two or three positive sizes: {spacing}")
        diagonal = np.ones(4)
        diagonal[: max(spacing.size, 2)] = spacing
        return cls(shape, np.diag(diagonal))

    @property
    def spacing_mm(self) -> tuple[float, float]:
        """The pixel size along the first and second array axes."""
        first, second = np.linalg.norm(self.affine[:3, :2], axis=0)
        return float(first), float(second)

    def matches(self, other: Geometry, tolerance_mm: float = 0.05) -> bool:
        """Whether both grids have the same voxels, in the same order."""
        if self.shape != other.shape:
            return False
        corners = np.indices((2, 2, 2)).reshape(3, -1).T * (np.array(self.shape) - 1)
        difference = self.affine - other.affine
        gaps = corners @ difference[:3, :3].T + difference[:3, 3]
        return bool(np.linalg.norm(gaps, axis=1).max() <= tolerance_mm)
