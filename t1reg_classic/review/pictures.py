"""Images as the page fetches them, which then colours and windows them itself."""

import hashlib
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .remembering import Recent

_MISSING = 65535


class Pictures(Recent[tuple[str, bytes]]):
    """Packed images, by an address that changes when their pixels do, and only then."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def address(self, source: Hashable, images: Callable[[], NDArray[Any]]) -> str:
        """`images` is called only if the last answer had nothing from this `source`."""

        def named() -> tuple[str, bytes]:
            data = packed(images())
            return hashlib.sha256(data).hexdigest()[:20], data

        return self._prefix + self.get(source, named)[0]

    def named(self, name: str) -> bytes | None:
        return dict(self.values()).get(name)


def packed(images: NDArray[Any]) -> bytes:
    """(X, Y[, planes]) values as a float32 offset and step, then a uint16 each, with X fastest."""
    known = np.isfinite(images)
    low, high = (float(end(images, where=known, initial=0)) for end in (np.min, np.max))
    step = (high - low) / (_MISSING - 1) or 1.0
    codes = np.where(known, np.rint((images - low) / step), _MISSING)
    return np.array([low, step], "<f4").tobytes() + codes.astype("<u2").tobytes("F")
