"""What the headers say of one image, in the same terms for every format."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...acquisition import Acquisition
from .vendors import UNKNOWN, Vendor

TRIGGER_TIME = "TriggerTime"
NAME_FIELDS = ("SeriesDescription", "ProtocolName", "SequenceName", "PulseSequenceName")
PATIENT_FIELDS = (
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "PatientAge",
    "PatientWeight",
    "PatientSize",
)
VISIT_FIELDS = ("StudyDate", "StudyTime", "AccessionNumber", "StudyID")
DAY_S = 86_400


class Part(StrEnum):
    MAGNITUDE = "magnitude"
    PHASE = "phase"
    REAL = "real"
    IMAGINARY = "imaginary"
    T1_MAP = "T1 map"
    MAP = "map"


class Grid(NamedTuple):
    """A DICOM image's plane, or a volume's grid. `affine` is the top three rows, in RAS mm."""

    shape: tuple[int, int, int]
    affine: tuple[float, ...]


class Identity(NamedTuple):
    """Whose image it is, and of which visit. It is never shown or stored.

    `patient` and `visit` start with the values of PATIENT_FIELDS and VISIT_FIELDS, "" if absent.
    """

    patient: tuple[str, ...]
    visit: tuple[str, ...]
    study_uid: str


class Protocol(NamedTuple):
    """How an image was made.

    Attributes:
        names: (field, text) pairs. The text may hold a patient's name, so it is never shown.
        sequence: The values of ScanningSequence, such as SE, GR and IR.
        prepared: Whether the header shows an inversion or saturation pulse.
        other: Whether the header shows another kind of scan, such as diffusion.
        derived: Whether its type says that it was computed from other images.
        settings: What must be equal for separate series to be one experiment.
        stripped: Whether the private tags that may hold the time are gone.
        with_maps: Whether the file holds the scanner's maps too.
        scheme, signed: As a sidecar states them.
        irt1: Whether the file has BIDS' suffix for inversion recovery.
    """

    names: tuple[tuple[str, str], ...] = ()
    sequence: tuple[str, ...] = ()
    vendor: Vendor = UNKNOWN
    prepared: bool = False
    t2_prepared: bool = False
    other: bool = False
    derived: bool = False
    moco: bool = False
    echo_ms: float | None = None
    settings: tuple[object, ...] = ()
    stripped: bool = False
    with_maps: bool = False
    scheme: str | None = None
    signed: bool | None = None
    irt1: bool = False

    def has_word(self, pattern: str) -> bool:
        return any(re.search(pattern, plain(text)) for _, text in self.names)


@dataclass(slots=True)
class Frame:
    """One 2-D image.

    Attributes:
        index: Its place among the file's images; in a volume, slices count first.
        series, study: Keys that are equal within one, unless an anonymiser has been at work.
            Results are named by their digests, so their form must not change.
        times_ms: Every candidate for its time, by source, best first. NaN stands for no value.
        acquisition: Its clock, and what else its own header says of the scan.
        slope, intercept: Turn stored values into the scanner's.
        divisor: Makes those comparable, where the vendor scales each frame by itself.
        gains: The receiver's settings.
        bits: How many a stored value has; 0 if that is unknown.
        self_contained: Whether its file holds its whole series and no other.
        stray: Whether nothing says that it is an MR image, as for a file with no sidecar.
    """

    path: Path
    index: int
    series: str
    study: str
    identity: Identity
    grid: Grid
    part: Part
    protocol: Protocol
    times_ms: Mapping[str, float]
    acquisition: Acquisition
    number: int | None = None
    instance: int = 0
    uid: str = ""
    slice: int = 0
    repetition_ms: float | None = None
    slope: float = 1.0
    intercept: float = 0.0
    divisor: float | None = None
    gains: tuple[float, ...] = ()
    bits: int = 0
    dicom: bool = False
    self_contained: bool = False
    stray: bool = False
    sidecars: tuple[Path, ...] = ()

    @property
    def clock_s(self) -> float | None:
        return self.acquisition.acquired_s


class Damaged(NamedTuple):
    """A file that should hold images but cannot be used, with what is known of its origin.

    Attributes:
        whole: Whether it is no part of any series but `series`.
        protocol: Given where the header was read and has no inversion time.
    """

    path: Path
    message: str
    series: str = ""
    uid: str = ""
    whole: bool = False
    protocol: Protocol | None = None


_PARTS = {
    **dict.fromkeys(["P", "PHASE", "PHASE MAP"], Part.PHASE),
    **dict.fromkeys(["R", "REAL", "CR"], Part.REAL),
    **dict.fromkeys(["I", "IMAG", "IMAGINARY"], Part.IMAGINARY),
}
_NOT_T1_IN_MS = r"t1moco|ecv|err|\bsd\b|conf|colou?r|synth|fit ?param|square|star|\br1\b"
_OTHER_TYPES = {"DIFFUSION", "ASL", "FMRI", "MOSAIC", "VFRAME", "ADC", "TRACEW"}


@lru_cache(maxsize=256)
def part_of(image_type: Sequence[str], description: str, comment: str, timed: bool) -> Part:
    """The kind of image, from the values of ImageType or FrameType, and else from its words."""
    values = [value.upper().replace("_", " ") for value in image_type[2:]]
    part = next((_PARTS[value] for value in values if value in _PARTS), Part.MAGNITUDE)
    description, comment = (plain(text.replace("T1*", "star")) for text in (description, comment))
    # A third value of T1 is only a contrast: Philips gives it to source frames too.
    is_t1 = "T1 MAP" in values or "T1MAP" in values or values[1:2] == ["T1"]
    if not timed:  # ShMOLLI's map has the type of phase, and some maps that of a magnitude
        is_t1 |= part is Part.PHASE and description.endswith("t1map")
        is_t1 |= image_type[:1] == ("DERIVED",) and description.endswith("moco t1")
    if is_t1:
        return Part.MAP if re.search(_NOT_T1_IN_MS, f"{description} {comment}") else Part.T1_MAP
    return Part.MAP if any(v.endswith("MAP") and v not in _PARTS for v in values) else part


def is_other_type(image_type: Sequence[str]) -> bool:
    return not _OTHER_TYPES.isdisjoint(image_type)


@lru_cache(maxsize=1024)
def plain(text: str) -> str:
    """In lower case, with single spaces for punctuation."""
    return " ".join(re.findall(r"[a-z0-9]+", text.lower()))


def clock_seconds(text: str) -> float | None:
    """The time of day in HHMM[SS.FFFFFF], or in HH:MM[:SS.FFFFFF]."""
    found = re.fullmatch(r"(\d\d?):?(\d\d)(?::?(\d\d?(?:\.\d*)?))?", text)
    return found and 3600 * int(found[1]) + 60 * int(found[2]) + float(found[3] or 0)


def seconds_after(clock_s: float, earlier_s: float) -> float:
    """The time between two times of day, the shorter way round the clock."""
    return (clock_s - earlier_s + DAY_S / 2) % DAY_S - DAY_S / 2


def describe_scan(
    clock: str,
    agent: str,
    injected: str,
    field_strength_t: float | None,
    vendor: str,
    model: str,
    heart_rate_bpm: float | None,
    lossy: bool,
) -> Acquisition:
    """One image's `Acquisition`, from its header's values, less those that are placeholders."""
    clock_s, injected_s = clock_seconds(clock), clock_seconds(injected)
    minutes = None
    after_contrast = True if plain(agent) not in {"", "none", "no", "n", "n a", "0"} else None
    if clock_s and injected_s:
        minutes = seconds_after(clock_s, injected_s) / 60
        after_contrast = minutes > 0
    if field_strength_t and field_strength_t > 100:  # older GE scanners give gauss
        field_strength_t /= 10_000
    return Acquisition(
        acquired_s=clock_s,
        after_contrast=after_contrast,
        minutes_since_contrast=round(minutes, 2) if minutes and after_contrast else None,
        field_strength_t=field_strength_t if 0 < (field_strength_t or 0) < 100 else None,
        vendor=vendor[:64],
        model=model[:64],
        heart_rate_bpm=heart_rate_bpm if 20 < (heart_rate_bpm or 0) < 1000 else None,
        lossy=lossy,
    )
