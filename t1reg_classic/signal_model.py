"""The signal model that the fitter, the registration and the simulator share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def recovery(
    times_ms: ArrayLike,
    a: ArrayLike,
    b: ArrayLike,
    t1_star_ms: ArrayLike,
    repetition_ms: ArrayLike | None = None,
) -> NDArray[Any]:
    """S = A - B exp(-t / T1*), signed (Messroghli 2004). The arguments broadcast.

    Where the repetition time TR changes between frames, A becomes A (1 + exp(-TR / T1*)).
    """
    if repetition_ms is not None:
        a = np.multiply(a, 1 + np.exp(-np.divide(repetition_ms, t1_star_ms)))
    return np.subtract(a, np.multiply(b, np.exp(-np.divide(times_ms, t1_star_ms))))
