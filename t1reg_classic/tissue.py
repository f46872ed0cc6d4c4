"""The one rule for what is tissue, and what is air."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_LEAST_SHARE = 0.2


def tissue_level(brightest: NDArray[Any]) -> float:
    """The upper quartile of what is not background, however much of an image that is."""
    values = brightest[brightest > 0]
    if not values.size:
        return 1.0
    return float(np.percentile(values[values >= 0.05 * np.percentile(values, 99)], 75))


def tissue(frames: NDArray[Any], axis: int = -1) -> NDArray[np.bool_]:
    """The pixels that are clearly brighter than air in some frame along `axis`."""
    brightest = np.nan_to_num(np.fmax.reduce(np.abs(frames), axis=axis))
    return brightest > _LEAST_SHARE * tissue_level(brightest[::2, ::2])
