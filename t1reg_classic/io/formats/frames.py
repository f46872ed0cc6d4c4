"""What the headers say of one image, in the same terms for every format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

TRIGGER_TIME = "TriggerTime"


class Part(StrEnum):
    MAGNITUDE = "magnitude"
    PHASE = "phase"
    REAL = "real"
    IMAGINARY = "imaginary"
    MAP = "map"


class Grid(NamedTuple):
    """A DICOM image's plane, or a volume's grid. `affine` is the top three rows, in RAS mm."""

    shape: tuple[int, int, int]
    affine: tuple[float, ...]


class Protocol(NamedTuple):
    """How an image was made.

    Attributes:
        names: (field, text) pairs. The text may hold a patient's name, so it is never shown.
        sequence: The values of ScanningSequence, such as SE, GR and IR.
        prepared: Whether the header shows an inversion or saturation pulse.
        settings: What must be equal for separate series to be one experiment.
        scheme, signed: As a sidecar states them.
    """

    names: tuple[tuple[str, str], ...] = ()
    sequence: tuple[str, ...] = ()
    prepared: bool = False
    moco: bool = False
    echo_ms: float | None = None
    settings: tuple[object, ...] = ()
    scheme: str | None = None
    signed: bool | None = None


@dataclass(slots=True)
class Frame:
    """One 2-D image.

    Attributes:
        index: Its place among the file's images; in a volume, slices count first.
        series, study: Keys that are equal within one. They are hashed before they are shown.
        times_ms: Every candidate for its time, by source, best first. NaN stands for no value.
        slope, intercept: Turn stored values into the scanner's.
        gain: Further divides magnitudes, where the vendor scales each frame by itself.
        stray: Whether nothing says that it is an MR image, as for a file with no sidecar.
        copies: Other images that claim to be this one.
    """

    path: Path
    index: int
    series: str
    study: str
    grid: Grid
    part: Part
    protocol: Protocol
    times_ms: Mapping[str, float]
    number: int | None = None
    instance: int = 0
    uid: str = ""
    slice: int = 0
    clock_s: float | None = None
    slope: float = 1.0
    intercept: float = 0.0
    gain: float | None = None
    dicom: bool = False
    stray: bool = False
    sidecar: Path | None = None
    copies: tuple["Frame", ...] = ()


class Damaged(NamedTuple):
    """A file that should hold images but cannot be read, with what is known of its origin.

    `whole` says that it is no part of any series but `series`.
    """

    path: Path
    message: str
    series: str = ""
    uid: str = ""
    whole: bool = False


_PARTS = {
    **dict.fromkeys(["P", "PHASE", "PHASE MAP"], Part.PHASE),
    **dict.fromkeys(["R", "REAL", "CR"], Part.REAL),
    **dict.fromkeys(["I", "IMAG", "IMAGINARY"], Part.IMAGINARY),
}


@lru_cache(maxsize=256)
def part_of(image_type: Sequence[str]) -> Part:
    """The kind of image, from the values of ImageType or FrameType."""
    values = [value.upper().replace("_", " ") for value in image_type[2:]]
    # A third value of T1 is only a contrast: Philips gives it to source frames too.
    if values[1:2] == ["T1"] or any(v.endswith("MAP") and v not in _PARTS for v in values):
        return Part.MAP
    return next((_PARTS[value] for value in values if value in _PARTS), Part.MAGNITUDE)


def clock_seconds(text: str) -> float | None:
    """The time of day in HHMMSS.FFFFFF, or in HH:MM:SS.FFFFFF."""
    try:
        hours, minutes, seconds = (
            text.split(":") if ":" in text else (text[:2], text[2:4], text[4:])
        )
        return 3600 * int(hours) + 60 * int(minutes) + float(seconds)
    except ValueError:
        return None
