"""The signal model that the fitter, the registration and the simulator share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def recovery(
    times_ms: ArrayLike, a: ArrayLike, b: ArrayLike, t1_star_ms: ArrayLike
) -> NDArray[Any]:
    """S = A - B exp(-t / T1*), signed (Messroghli 2004). The arguments broadcast."""
    return np.subtract(a, np.multiply(b, np.exp(-np.divide(times_ms, t1_star_ms))))
