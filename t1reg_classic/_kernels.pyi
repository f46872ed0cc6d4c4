"""The C++ kernels; cpp/*.hpp state their equations. Stacks are (count, Y, X)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Array = NDArray[np.float32]
_Pair = tuple[float, float]

def thread_count() -> int: ...
def set_thread_count(count: int, /) -> None: ...
def instruction_set() -> str: ...
def allow_avx2(allowed: bool, /) -> None: ...
def resample(
    images: _Array, field: _Array, spacing: _Pair, cubic: bool, extend: bool, /
) -> _Array: ...
def take(images: _Array, order: Sequence[int], gain: float, /) -> _Array: ...
def invert(field: _Array, spacing: _Pair, /) -> _Array: ...
def jacobian(field: _Array, spacing: _Pair, /) -> _Array: ...

CELL: int
MOST_COUPLED_FRAMES: int

class Banded:
    def __init__(self, matrix: ArrayLike, /) -> None: ...

def separable(images: _Array, along_y: Banded, along_x: Banded, /) -> _Array: ...
def describe(
    images: _Array,
    offsets: Sequence[tuple[int, int]],
    modified: bool,
    scale: float,
    noise_floor: float,
    /,
) -> _Array: ...
def linearise_similarity(
    descriptors: _Array,
    control: _Array,
    along_y: Banded,
    along_x: Banded,
    target: _Array | None,
    softness: float,
    /,
) -> _Array: ...
def linearise_consistency(
    frames: _Array,
    control: _Array,
    along_y: Banded,
    along_x: Banded,
    bases: _Array | None,
    settings: tuple[float, float, float],
    /,
) -> _Array: ...
def newton_step(
    control: _Array,
    gradient: _Array,
    separate: _Array | None,
    coupled: _Array | None,
    mixing: _Array,
    weights: tuple[float, float, float],
    iterations: int,
    /,
) -> _Array: ...
def mean_products(rows: _Array, /) -> _Array: ...
