"""What a search of an input yields, before any pixel is read."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...geometry import Geometry
from ...scheme import Scheme
from ...series import Series, Source
from ..formats.frames import Frame
from ..reasons import Reason


@dataclass(frozen=True, eq=False)
class Found:
    """A series known by its headers. It can be pickled, and loaded in another process.

    Attributes:
        name: Safe as a folder name, unique in its scan, stable, and free of patient details.
        source: The files, and where the times and the scheme came from.
        problem: Why the series is refused, which `load` raises. The fields below may then be empty.
        times_ms: (slices, frames), or None where the series has no times.
        numbers: The scanner's series numbers.
        study: An opaque key that the series of one examination share within their scan. Folders
            decide it where the headers cannot.
        acquired_s: The time of day of the first frame, in seconds.
        dicom_frames: Each slice's frames, for the DICOM writer; empty for other formats.
    """

    name: str
    source: Source
    problem: str | None = None
    geometry: Geometry | None = None
    n_frames: int = 0
    times_ms: NDArray[np.float64] | None = None
    scheme: Scheme = Scheme.NONE
    numbers: tuple[int, ...] = ()
    study: str = ""
    acquired_s: float | None = None
    dicom_frames: tuple[tuple[Frame, ...], ...] = field(default=(), repr=False)
    loader: Callable[[Found], Series] | None = field(default=None, repr=False)
    map_loader: Callable[[], NDArray[np.float32] | None] | None = field(default=None, repr=False)

    def load(self) -> Series:
        """Read the pixels. Raises InputError if the series is refused."""
        if self.problem or self.loader is None:
            raise InputError(self.problem)
        return self.loader(self)

    def load_scanner_t1(self) -> NDArray[np.float32] | None:
        """The scanner's own map in ms, as (X, Y, slices) with NaN for no value, if there is one."""
        return self.map_loader() if self.map_loader else None


@dataclass(frozen=True)
class Skipped:
    """Files that are no T1 source series. `name` is set where selecting it would read them."""

    files: tuple[Path, ...]
    reason: Reason
    name: str | None = None
    numbers: tuple[int, ...] = ()
    study: str = ""


@dataclass(frozen=True)
class Scan:
    """Everything under an input: the series, refused ones included, and the rest."""

    found: tuple[Found, ...]
    skipped: tuple[Skipped, ...]


def digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:10]
