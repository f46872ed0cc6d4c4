"""The result of a fit."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from .geometry import Geometry


class Status(IntEnum):
    """Why a pixel has no T1. The numbers are stored in results, so they never change."""

    OK = 0
    MISSING_SAMPLE = 1
    NO_SIGNAL = 2
    NO_RECOVERY = 3
    OUT_OF_RANGE = 4


@dataclass(frozen=True, eq=False, repr=False)
class Maps:
    """The fit of S = A - B exp(-t / T1*). Each map is (X, Y, slices), NaN unless `status` is OK."""

    t1_ms: NDArray[np.float32]
    t1_sd_ms: NDArray[np.float32]
    t1_star_ms: NDArray[np.float32]
    a: NDArray[np.float32]
    b: NDArray[np.float32]
    r_squared: NDArray[np.float32]
    status: NDArray[np.uint8]
    geometry: Geometry

    def __repr__(self) -> str:
        return f"<Maps on {self.geometry.shape}: {(self.status == Status.OK).mean():.0%} fitted>"

    def _repr_png_(self) -> bytes:
        """For notebooks: T1 in the middle slice."""
        from .pictures.drawing import map_png

        return map_png(self.t1_ms[:, :, self.geometry.shape[2] // 2], self.geometry)
