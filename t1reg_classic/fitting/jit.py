"""How the kernels are compiled, cached and loaded."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

# The kernels allocate nothing, so they need no reference counts from Numba's runtime.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "nsz"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}

part = numba.njit(**_OPTIONS, no_cpython_wrapper=True)
"""Compiles a function that only kernels call."""


def kernel(*example_arguments: Any) -> Callable[[Callable[..., None]], Any]:
    """Compile a function for arguments of these types, or load it from Numba's cache."""
    signature = tuple(map(numba.typeof, example_arguments))

    def compiled(function: Callable[..., None]) -> Any:
        try:
            dispatcher = numba.njit(function, **_OPTIONS, cache=True)
        except RuntimeError:  # neither the install nor the user's cache folder can be written
            dispatcher = numba.njit(function, **_OPTIONS)
        _load_early(dispatcher, signature)
        with suppress(OSError):  # a cache that cannot be saved, say on a full disk
            dispatcher.compile(signature)
        return dispatcher

    return compiled


def _load_early(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    """Load from the cache without first importing all that Numba could compile, SciPy included.

    That is most of a fit's start-up. The calls are private to Numba; should they change, or the
    cache be empty, `compile` takes the ordinary way.
    """
    with suppress(AttributeError, ImportError, OSError, TypeError):
        from numba.core.compiler_lock import global_compiler_lock

        with global_compiler_lock:
            if cached := dispatcher._cache._load_overload(signature, dispatcher.targetctx):
                dispatcher.add_overload(cached)
