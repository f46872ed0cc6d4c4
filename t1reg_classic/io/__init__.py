"""Finding, reading and writing series."""

from collections.abc import Iterable
from pathlib import Path

from numpy.typing import ArrayLike

from ..scheme import Scheme
from ..series import Series
from .discovery.found import Found, Scan, Skipped
from .discovery.search import scan, verify
from .formats.sidecar import write_series
from .formats.typed_times import read_times
from .reasons import Reason

__all__ = [
    "Found",
    "Reason",
    "Scan",
    "Skipped",
    "read",
    "read_times",
    "scan",
    "verify",
    "write_series",
]


def read(
    path: Path | str,
    *,
    times_ms: ArrayLike | None = None,
    scheme: Scheme | str | None = None,
    select: Iterable[str | int] = (),
) -> list[Series]:
    """Every series under `path`. Raises InputError if any is refused; see `scan` to go on."""
    found = scan(path, times_ms=times_ms, scheme=scheme, select=select).found
    return [series.load() for series in found]
