"""Which pixels their neighbours contradict."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Ours. A pixel nearer than this to its neighbours' T1 has no polarity that would suit them better.
_CONTRAST = 1.3
# Ours. Neighbours whose SD is a larger share of their T1, as in air and lung, know nothing.
_MOST_NOISE = 0.6
_Array = NDArray[Any]


def contradicted(t1_ms: _Array, sd_ms: _Array) -> tuple[_Array, _Array]:
    """The flat indices of such pixels of one image, failed ones too, and their neighbours' T1."""
    t1_ms, noise = np.fmin(t1_ms, np.inf), np.fmin(sd_ms / t1_ms, np.inf)
    # A median keeps edges, so a pixel beside another tissue is not contradicted.
    usual_ms = _median(_median(t1_ms))
    apart = (t1_ms > _CONTRAST * usual_ms) | (_CONTRAST * t1_ms < usual_ms)
    pixels = np.flatnonzero(apart & (_median(noise) < _MOST_NOISE) & np.isfinite(usual_ms))
    return pixels, usual_ms.ravel()[pixels]


def _median(image: _Array) -> _Array:
    """Over 3 x 3 pixels, by Paeth's sorting network."""
    padded = np.pad(image, 1, "edge")
    low, middle, high = (
        (rows[:, :-2], rows[:, 1:-1], rows[:, 2:])
        for rows in _sorted(padded[:-2], padded[1:-1], padded[2:])
    )
    lows = np.maximum(np.maximum(low[0], low[1]), low[2])
    highs = np.minimum(np.minimum(high[0], high[1]), high[2])
    return _middle(lows, _middle(*middle), highs)


def _middle(a: _Array, b: _Array, c: _Array) -> _Array:
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def _sorted(a: _Array, b: _Array, c: _Array) -> tuple[_Array, _Array, _Array]:
    low, high = np.minimum(a, b), np.maximum(a, b)
    return np.minimum(low, c), np.maximum(low, np.minimum(high, c)), np.maximum(high, c)
