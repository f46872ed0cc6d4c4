"""One slice, as every method takes it."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..scheme import Scheme
from ..series import Series
from .settings import Settings

_WIDEST_GAP = 12
_NEIGHBOURS = np.array([[-1, 1, 0, 0], [0, 0, -1, 1]])[..., np.newaxis]


@dataclass(frozen=True, eq=False)
class Problem:
    """Arrays are in the kernels' order, the transpose of a series': (frames, Y, X).

    Attributes:
        frames: Finite magnitudes.
        spacing_mm: Along X, then Y.
        mask: (Y, X), or None to align everything.
    """

    frames: NDArray[np.float32]
    spacing_mm: tuple[float, float]
    times_ms: NDArray[np.float64] | None = None
    scheme: Scheme = Scheme.NONE
    mask: NDArray[np.bool_] | None = None
    reference: int | None = None
    settings: Settings = field(default_factory=Settings)

    @classmethod
    def of_slice(
        cls,
        series: Series,
        index: int,
        mask: NDArray[np.bool_] | None,
        reference: int | None,
        settings: Settings,
    ) -> Self:
        return cls(
            frames=magnitudes(series.frames[:, :, index].T),
            spacing_mm=series.geometry.spacing_mm,
            times_ms=None if series.times_ms is None else series.times_ms[index],
            scheme=series.scheme,
            # A slice that the mask leaves blank is still corrected, as a whole.
            mask=mask[:, :, index].T if mask is not None and mask[:, :, index].any() else None,
            reference=reference,
            settings=settings,
        )


def magnitudes(images: NDArray[Any]) -> NDArray[np.float32]:
    """Absolute values of (..., Y, X). Missing samples, such as saturated ones, would be false
    edges as zeros, so gaps are filled from their rims inwards; the middle of a wide one is 0."""
    values = (
        np.abs(images, order="C").astype(np.float32, copy=False).reshape(-1, *images.shape[-2:])
    )
    frames, rows, columns = np.unravel_index(np.flatnonzero(~np.isfinite(values)), values.shape)
    values[frames, rows, columns] = np.nan
    for _ in range(_WIDEST_GAP // 2):
        near_rows = (rows + _NEIGHBOURS[0]).clip(0, values.shape[1] - 1)
        near_columns = (columns + _NEIGHBOURS[1]).clip(0, values.shape[2] - 1)
        filling = np.fmax.reduce(values[frames, near_rows, near_columns])
        values[frames, rows, columns] = filling
        frames, rows, columns = (index[np.isnan(filling)] for index in (frames, rows, columns))
    values[frames, rows, columns] = 0
    return values.reshape(images.shape)
