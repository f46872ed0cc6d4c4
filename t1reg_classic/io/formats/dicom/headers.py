"""From a DICOM file's header to its frames."""

import math
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import uid

from ..frames import TRIGGER_TIME, Damaged, Frame, Grid, Part, Protocol, clock_seconds, part_of
from .tags import Tags, read_tags
from .vendors import COMMENT_TIME, PRIVATE_TAGS

_MR_CLASSES = (
    uid.MRImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
)
_NAME_FIELDS = ("SeriesDescription", "ProtocolName", "SequenceName", "PulseSequenceName")
_PRIVATE_TIMES = tuple(tag.label for tag in PRIVATE_TAGS if tag.role == "time")
_PRIVATE_PARTS = {1: Part.PHASE, 2: Part.REAL, 3: Part.IMAGINARY}
_ECHO_KINDS = {"SPIN": "SE", "GRADIENT": "GR"}
_MAX_FRAMES_IN_FILE = 100_000


class _Unusable(Exception):
    """A cause in our own words. Other errors may quote the header, so their text is not shown."""


def read_frames(path: Path) -> list[Frame] | Damaged:
    """The frames of an open DICOM file; none if it is not a greyscale MR image."""
    tags: Tags = {}
    try:
        read_tags(path, tags)
        # A class counts once something after it has been read, since it may be cut short.
        after = {"MediaStorageSOPClassUID": "TransferSyntaxUID", "SOPClassUID": "SOPInstanceUID"}
        if any(tags.get(key) not in {None, *_MR_CLASSES} and after[key] in tags for key in after):
            return []
        return _frames(path, tags) if _first(tags, "SamplesPerPixel", 1) == 1 else []
    except Exception as error:  # damaged bytes can make the parser raise nearly anything
        cause = error if isinstance(error, _Unusable) else "it is truncated or corrupt"
        message = f"{path}: damaged DICOM file: {cause}; export or copy it again"
        return Damaged(
            path, message, _series_key(tags), tags.get("SOPInstanceUID", ""), "Rows" in tags
        )


def _frames(path: Path, tags: Tags) -> list[Frame]:
    count = int(_first(tags, "NumberOfFrames", 1))
    per_frame = tags.pop("frames", None) or [{}] * min(count, _MAX_FRAMES_IN_FILE)
    if "pixel_bytes" not in tags:
        raise _Unusable("it is truncated, or has no pixel data")
    image_bytes = tags["Rows"][0] * tags["Columns"][0] * tags["BitsAllocated"][0] // 8
    compressed = tags["pixel_bytes"] == 0xFFFFFFFF
    if (
        len(per_frame) != count
        or not count
        or not (compressed or 0 <= tags["pixel_bytes"] - count * image_bytes <= 1)
    ):
        raise _Unusable("its pixel data are incomplete, or not of the size that its header states")
    return [_frame(path, index, tags | own) for index, own in enumerate(per_frame)]


def _frame(path: Path, index: int, tags: Tags) -> Frame:
    image_type = _values(tags.get("FrameType") or tags.get("ImageType", ""))
    part = part_of((*image_type, *_values(tags.get("ComplexImageComponent", ""))))
    if part is Part.MAGNITUDE:
        part = _PRIVATE_PARTS.get(_first(tags, "part"), part)
    slope, intercept = _first(tags, "RescaleSlope", 1.0), _first(tags, "RescaleIntercept", 0.0)
    gain = _first(tags, "gain") or None
    if not (slope and math.isfinite(slope + intercept + (gain or 0))):
        raise _Unusable("its scaling is corrupt")
    number = _first(tags, "SeriesNumber")
    clock = tags.get("FrameAcquisitionDateTime", "")[8:21] or tags.get("AcquisitionTime", "")
    return Frame(
        path,
        index,
        _series_key(tags),
        f"{tags.get('StudyInstanceUID')} {tags.get('PatientID')}",
        _grid(
            (int(tags["Columns"][0]), int(tags["Rows"][0]), 1),
            tags.get("ImagePositionPatient", ()),
            tags.get("ImageOrientationPatient", ()),
            tags.get("PixelSpacing", ()),
            _first(tags, "SliceThickness") or 1.0,
        ),
        part,
        _protocol(tags),
        _times(tags),
        number=None if number is None else int(number),
        instance=int(_first(tags, "InstanceNumber", 0)),
        uid=tags.get("SOPInstanceUID", ""),
        clock_s=clock_seconds(clock),
        slope=slope,
        intercept=intercept,
        gain=gain,
        dicom=True,
    )


def _series_key(tags: Tags) -> str:
    # Careless anonymisers give the same UIDs to every patient, or to every series.
    fields = ("StudyInstanceUID", "PatientID", "SeriesInstanceUID", "SeriesNumber")
    return " ".join([str(tags.get(field)) for field in fields])


def _times(tags: Tags) -> dict[str, float]:
    times = {name: tags[name][0] for name in (*_PRIVATE_TIMES, "InversionTime") if tags.get(name)}
    if match := re.search(COMMENT_TIME, tags.get("FrameComments") or tags.get("ImageComments", "")):
        times["TIeff in ImageComments"] = float(match[1])
    if len(tags.get("InversionTimes", ())) == 1:
        times["InversionTimes"] = tags["InversionTimes"][0]
    if trigger := tags.get("NominalCardiacTriggerDelayTime") or tags.get("TriggerTime"):
        times[TRIGGER_TIME] = trigger[0]
    return times


def _protocol(tags: Tags) -> Protocol:
    sequence = _values(
        tags.get("ScanningSequence") or _ECHO_KINDS.get(tags.get("EchoPulseSequence", ""), "")
    )
    return _shared(
        Protocol(
            names=tuple([(field, tags[field]) for field in _NAME_FIELDS if field in tags]),
            sequence=sequence,
            prepared="IR" in sequence
            or "YES" in (tags.get("InversionRecovery"), tags.get("SaturationRecovery"))
            or tags.get("pulse") in ("INV", "SAT"),
            moco="MOCO" in f"{tags.get('ImageType')} {tags.get('FrameType')}",
            echo_ms=_first(tags, "EffectiveEchoTime") or _first(tags, "EchoTime"),
            settings=tuple(map(tags.get, ("EchoTrainLength", "FlipAngle", "ContrastBolusAgent"))),
        )
    )


@lru_cache(maxsize=256)
def _shared(protocol: Protocol) -> Protocol:
    """One object for equal protocols, which saves memory in a cohort."""
    return protocol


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
        raise _Unusable("it lacks ImagePositionPatient, ImageOrientationPatient or PixelSpacing")
    (a, b, c), (d, e, f) = orientation[:3], orientation[3:]
    normal = (b * f - c * e, c * d - a * f, a * e - b * d)
    sizes = (spacing[1], spacing[0], abs(thickness), 1)
    lengths = [math.hypot(*axis) for axis in (orientation[:3], orientation[3:], normal)]
    if not (
        all(abs(length - 1) < 0.01 for length in lengths)
        and all(0 < size < 1e3 for size in sizes)
        and math.hypot(*position) < 1e5
    ):
        raise _Unusable("its geometry is corrupt")
    lps = np.array([orientation[:3], orientation[3:], normal, position]).T * sizes
    return Grid(shape, tuple((lps * [[-1], [-1], [1]]).ravel().tolist()))


def _first(tags: Tags, name: str, default: Any = None) -> Any:
    values = tags.get(name)
    return values[0] if values else default


@lru_cache(maxsize=256)
def _values(text: str) -> tuple[str, ...]:
    return tuple(value.strip() for value in text.split("\\") if value)
