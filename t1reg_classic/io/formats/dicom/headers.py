"""From a DICOM file's header to its frames."""

import math
import re
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import uid

from ....acquisition import Acquisition
from ...reasons import Reason
from .. import frames
from ..frames import TRIGGER_TIME, Damaged, Frame, Grid, Identity, Part, Protocol
from ..vendors import COMMENT_T2_PREPARATION, COMMENT_TIME, VENDORS, vendor_of
from .tags import UNDEFINED_LENGTH, Tags, read_tags

_MR_CLASSES = (
    uid.MRImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
)
_ALWAYS_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_MAYBE_LOSSY = (uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)
_PRIVATE_TIMES = [label for vendor in VENDORS for label in vendor.labels("time")]
_PRIVATE_GAINS = [label for vendor in VENDORS for label in vendor.labels("gain")]
_PRIVATE_PARTS = {1: Part.PHASE, 2: Part.REAL, 3: Part.IMAGINARY}
_ECHO_KINDS = {"SPIN": "SE", "GRADIENT": "GR"}
_MAX_FRAMES_IN_FILE = 100_000
_DAMAGED = "damaged DICOM file: {}; export or copy it again"


class _Unusable(Exception):
    """A cause in our own words. Other errors may quote the header, so their text is not shown."""


def read_frames(path: Path) -> list[Frame] | Damaged | Reason:
    """The frames of a DICOM file, or why it has none."""
    tags: Tags = {}
    try:
        read_tags(path, tags)
        return _other_object(tags) or _frames(path, tags)
    except Exception as error:  # damaged bytes can make the parser raise nearly anything
        cause = error if isinstance(error, _Unusable) else _DAMAGED.format("truncated or corrupt")
    whole = "Rows" in tags
    first = tags | (tags.get("frames") or [{}])[0]
    if reason := _other_object(tags):
        return reason
    if whole and _part(first) in {Part.MAP, Part.T1_MAP}:
        return Reason.MAP
    protocol = _protocol(first) if whole and not _is_timed(first) else None
    return Damaged(
        path, f"{path}: {cause}", _series_key(tags), _text(tags, "SOPInstanceUID"), whole, protocol
    )


def _other_object(tags: Tags) -> Reason | None:
    # A class counts once something after it has been read, since it may be cut short.
    after = {"MediaStorageSOPClassUID": "TransferSyntaxUID", "SOPClassUID": "SOPInstanceUID"}
    classes = {_text(tags, key) for key in after if after[key] in tags} - {"", *_MR_CLASSES}
    if any(f"{name}.".startswith(f"{uid.SecondaryCaptureImageStorage}.") for name in classes):
        return Reason.SECONDARY_CAPTURE
    return Reason.NOT_MR if classes or _first(tags, "SamplesPerPixel", 1) != 1 else None


def _frames(path: Path, tags: Tags) -> list[Frame]:
    count = int(_first(tags, "NumberOfFrames", 1))
    per_frame = tags.get("frames") or [{}] * min(count, _MAX_FRAMES_IN_FILE)
    if "pixel_bytes" not in tags:
        raise _Unusable(_DAMAGED.format("it is truncated, or has no pixel data"))
    image_bytes = tags["Rows"][0] * tags["Columns"][0] * tags["BitsAllocated"][0] // 8
    # Some writers leave a few bytes after the pixels. Many more mean that the size is wrong.
    spare = tags["pixel_bytes"] - count * image_bytes
    fits = tags["pixel_bytes"] == UNDEFINED_LENGTH or 0 <= spare < image_bytes
    if len(per_frame) != count or not count or not fits:
        cause = "its pixel data are incomplete, or not of the size that its header states"
        raise _Unusable(_DAMAGED.format(cause))
    return [_frame(path, index, tags | own) for index, own in enumerate(per_frame)]


def _frame(path: Path, index: int, tags: Tags) -> Frame:
    slope, intercept = _first(tags, "RescaleSlope", 1.0), _first(tags, "RescaleIntercept", 0.0)
    scale = _first(tags, "scale") or None
    if not (slope and math.isfinite(slope + intercept + (scale or 0))):
        raise _Unusable(_DAMAGED.format("its scaling is corrupt"))
    number = _first(tags, "SeriesNumber")
    return Frame(
        path,
        index,
        _series_key(tags),
        f"{tags.get('StudyInstanceUID')} {tags.get('PatientID')}",
        _identity(tags),
        _grid(
            (int(tags["Columns"][0]), int(tags["Rows"][0]), 1),
            tags.get("ImagePositionPatient", ()),
            tags.get("ImageOrientationPatient", ()),
            tags.get("PixelSpacing", ()),
            _first(tags, "SliceThickness") or 1.0,
        ),
        _part(tags),
        _protocol(tags),
        _times(tags),
        _acquisition(tags),
        number=None if number is None else int(number),
        instance=int(_first(tags, "InstanceNumber", 0)),
        uid=_text(tags, "SOPInstanceUID"),
        repetition_ms=_first(tags, "RepetitionTime"),
        slope=slope,
        intercept=intercept,
        divisor=scale and slope * scale,
        gains=tuple(_first(tags, label) for label in _PRIVATE_GAINS if label in tags),
        bits=int(_first(tags, "BitsStored", 0)),
        dicom=True,
    )


def _series_key(tags: Tags) -> str:
    # Careless anonymisers give the same UIDs to every patient, or to every series.
    fields = ("StudyInstanceUID", "PatientID", "SeriesInstanceUID", "SeriesNumber")
    return " ".join([str(tags.get(field)) for field in fields])


def _identity(tags: Tags) -> Identity:
    made = "" if "DERIVED" in _text(tags, "ImageType") else _text(tags, "SeriesDate")
    day = made or _text(tags, "AcquisitionDate")
    # The series' own date counts where the study's is a placeholder, but not just past midnight.
    if _days_between(_text(tags, "StudyDate"), day) in {0, 1}:
        day = ""
    patient, visit = (
        tuple(str(tags.get(field, "")).rstrip("^ ") for field in fields)
        for fields in (frames.PATIENT_FIELDS, frames.VISIT_FIELDS)
    )
    return _shared(Identity(patient, (*visit, day), _text(tags, "StudyInstanceUID")))


@lru_cache(maxsize=256)
def _days_between(first: str, second: str) -> int | None:
    try:
        return (date.fromisoformat(second) - date.fromisoformat(first)).days
    except ValueError:
        return None


def _acquisition(tags: Tags) -> Acquisition:
    moment = _text(tags, "FrameAcquisitionDateTime") or _text(tags, "AcquisitionDateTime")
    beat_ms = _first(tags, "NominalInterval") or _first(tags, "CardiacRRIntervalSpecified")
    syntax, lossy = tags.get("TransferSyntaxUID"), tags.get("LossyImageCompression")
    return frames.describe_scan(
        re.split(r"[+-]", moment[8:])[0] or _text(tags, "AcquisitionTime"),
        "" if tags.get("ContrastBolusAgentAdministered") == "NO" else _agent(tags),
        _text(tags, "ContrastBolusStartTime"),
        _first(tags, "MagneticFieldStrength"),
        _text(tags, "Manufacturer"),
        _text(tags, "ManufacturerModelName"),
        _first(tags, "HeartRate") or (beat_ms and round(60_000 / beat_ms, 1)),
        lossy == "01" or syntax in _ALWAYS_LOSSY or (syntax in _MAYBE_LOSSY and lossy != "00"),
    )


def _agent(tags: Tags) -> str:
    return _text(tags, "ContrastBolusAgent") or _text(tags, "ContrastBolusAgentAdministered")


def _part(tags: Tags) -> Part:
    part = frames.part_of(
        (*_image_type(tags), *_values(_text(tags, "ComplexImageComponent"))),
        _text(tags, "SeriesDescription"),
        _comment(tags),
        _is_timed(tags),
    )
    return _PRIVATE_PARTS.get(_first(tags, "part"), part) if part is Part.MAGNITUDE else part


def _times(tags: Tags) -> dict[str, float]:
    names = (*_PRIVATE_TIMES, "InversionTime")
    times = {name: time for name in names if (time := _first(tags, name)) is not None}
    if match := re.search(COMMENT_TIME, _comment(tags)):
        times["TIeff in ImageComments"] = float(match[1])
    if len(tags.get("InversionTimes", ())) == 1:
        times["InversionTimes"] = _first(tags, "InversionTimes", math.nan)
    for name in ("TriggerTime", "NominalCardiacTriggerDelayTime"):
        if (trigger := _first(tags, name)) is not None:
            times[TRIGGER_TIME] = trigger
    return times


def _is_timed(tags: Tags) -> bool:
    return any(time for label, time in _times(tags).items() if label != TRIGGER_TIME)


def _protocol(tags: Tags) -> Protocol:
    sequence = _values(
        _text(tags, "ScanningSequence") or _ECHO_KINDS.get(_text(tags, "EchoPulseSequence"), "")
    )
    vendor = vendor_of(f"{tags.get('Manufacturer')} {tags.get('ImageType')}")
    return _shared(
        Protocol(
            names=tuple([(name, _text(tags, name)) for name in frames.NAME_FIELDS if name in tags]),
            sequence=sequence,
            vendor=vendor,
            prepared="IR" in sequence
            or "YES" in (tags.get("InversionRecovery"), tags.get("SaturationRecovery"))
            or tags.get("pulse") in ("INV", "SAT"),
            t2_prepared=tags.get("T2Preparation") == "YES"
            or bool(re.search(COMMENT_T2_PREPARATION, _comment(tags))),
            other=frames.is_other_type(_image_type(tags)),
            derived=_image_type(tags)[:1] == ("DERIVED",),
            moco="MOCO" in f"{tags.get('ImageType')} {tags.get('FrameType')}",
            echo_ms=_first(tags, "EffectiveEchoTime") or _first(tags, "EchoTime"),
            settings=(tags.get("EchoTrainLength"), tags.get("FlipAngle"), _agent(tags)),
            stripped=bool(vendor.labels("time")) and "has_private" not in tags,
        )
    )


@lru_cache(maxsize=256, typed=True)
def _shared[T](value: T) -> T:
    """One object for equal values, which saves memory in a cohort."""
    return value


@lru_cache(maxsize=4096)
def _grid(
    shape: tuple[int, int, int],
    position: tuple[float, ...],
    orientation: tuple[float, ...],
    spacing: tuple[float, ...],
    thickness: float,
) -> Grid:
    """The first array axis runs along a row, so it takes PixelSpacing's second value."""
    if (len(position), len(orientation), len(spacing)) != (3, 6, 2):
        raise _Unusable(
            "it lacks ImagePositionPatient, ImageOrientationPatient or PixelSpacing; "
            "export it again with these tags, and as one image a slice"
        )
    (a, b, c), (d, e, f) = orientation[:3], orientation[3:]
    normal = (b * f - c * e, c * d - a * f, a * e - b * d)
    sizes = (spacing[1], spacing[0], abs(thickness), 1)
    lengths = [math.hypot(*axis) for axis in (orientation[:3], orientation[3:], normal)]
    if not (
        all(abs(length - 1) < 0.01 for length in lengths)
        and all(0 < size < 1e3 for size in sizes)
        and math.hypot(*position) < 1e5
    ):
        raise _Unusable(_DAMAGED.format("its geometry is corrupt"))
    lps = np.array([orientation[:3], orientation[3:], normal, position]).T * sizes
    return Grid(shape, tuple((lps * [[-1], [-1], [1]]).ravel().tolist()))


def _image_type(tags: Tags) -> tuple[str, ...]:
    return _values(_text(tags, "FrameType") or _text(tags, "ImageType"))


def _comment(tags: Tags) -> str:
    return _text(tags, "FrameComments") or _text(tags, "ImageComments")


def _first(tags: Tags, name: str, default: Any = None) -> Any:
    values = tags.get(name)
    return values[0] if isinstance(values, tuple) else default


def _text(tags: Tags, name: str) -> str:
    return str(tags.get(name, ""))


@lru_cache(maxsize=256)
def _values(text: str) -> tuple[str, ...]:
    return tuple(value.strip() for value in text.split("\\") if value)
