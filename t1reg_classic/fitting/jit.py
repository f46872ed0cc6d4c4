"""How the kernels are compiled and cached."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "nsz"}}

part = numba.njit(**_OPTIONS, forceinline=True)
"""Compiles a function that only kernels call."""


def kernel(*example_arguments: Any) -> Callable[[Callable[..., None]], Any]:
    """Compile a function for arguments of these types, or load it from Numba's cache."""
    signature = tuple(map(numba.typeof, example_arguments))

    def compiled(function: Callable[..., None]) -> Any:
        try:
            dispatcher = numba.njit(function, **_OPTIONS, cache=True)
        except RuntimeError:  # neither the install nor the user's cache folder can be written
            dispatcher = numba.njit(function, **_OPTIONS)
        with suppress(OSError):  # a cache that cannot be saved, say on a full disk
            dispatcher.compile(signature)
        return dispatcher

    return compiled
