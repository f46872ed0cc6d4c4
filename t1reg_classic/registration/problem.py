"""One slice, as every method takes it."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..scheme import Scheme
from ..series import Series
from .settings import Settings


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
    """Absolute values, with 0 for a missing sample."""
    if images.dtype == np.float32 and images.min() >= 0 and images.max() < np.inf:
        return np.ascontiguousarray(images)
    return np.nan_to_num(np.abs(images).astype(np.float32, order="C"), nan=0, posinf=0)
