"""One bound for every thread pool."""

import os
import sys

from .errors import InputError

_POOL_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


def thread_count() -> int:
    """The bound in force: `set_threads`, else OMP_NUM_THREADS, else the cores we may use."""
    from . import _kernels

    return _kernels.thread_count()


def set_threads(count: int) -> None:
    """Bound the kernels, the fitter, BLAS and ITK to `count` threads, for this process."""
    from . import _kernels

    if count < 1:
        raise InputError(f"the number of threads must be at least 1, not {count}")
    # Pools that start later read these; those that have started need telling.
    os.environ.update(dict.fromkeys(_POOL_VARIABLES, str(count)))
    _kernels.set_thread_count(count)
    if "numpy" in sys.modules:
        from threadpoolctl import threadpool_limits

        threadpool_limits(count)
