"""The tags that tell series apart, as plain values by keyword."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.errors import BytesLengthException
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag

from ..frames import PATIENT_FIELDS, VISIT_FIELDS
from ..vendors import VENDORS

Tags = dict[str, Any]

_KEYWORDS = """
    MediaStorageSOPClassUID TransferSyntaxUID SOPClassUID SOPInstanceUID StudyInstanceUID
    SeriesInstanceUID SeriesNumber InstanceNumber ImageType FrameType ComplexImageComponent
    SeriesDescription ProtocolName SequenceName PulseSequenceName ScanningSequence EchoPulseSequence
    InversionRecovery SaturationRecovery EchoTime EffectiveEchoTime EchoTrainLength FlipAngle
    ContrastBolusAgent InversionTime InversionTimes ImageComments FrameComments TriggerTime
    NominalCardiacTriggerDelayTime AcquisitionTime FrameAcquisitionDateTime ImagePositionPatient
    ImageOrientationPatient PixelSpacing SliceThickness Rows Columns NumberOfFrames SamplesPerPixel
    BitsAllocated BitsStored RescaleSlope RescaleIntercept LossyImageCompression RepetitionTime
    SeriesDate AcquisitionDate AcquisitionDateTime Manufacturer ManufacturerModelName T2Preparation
    MagneticFieldStrength HeartRate NominalInterval CardiacRRIntervalSpecified
    ContrastBolusStartTime ContrastBolusAgentAdministered ContrastBolusUsageSequence
    ContrastBolusAgentSequence ContrastAdministrationProfileSequence
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence MRImageFrameTypeSequence
    PlanePositionSequence PlaneOrientationSequence PixelMeasuresSequence FrameContentSequence
    PixelValueTransformationSequence CardiacSynchronizationSequence MRModifierSequence
    MREchoSequence MRTimingAndRelatedParametersSequence
    UnassignedSharedConvertedAttributesSequence UnassignedPerFrameConvertedAttributesSequence
"""
_STANDARD = {int(Tag(word)): word for word in (*_KEYWORDS.split(), *PATIENT_FIELDS, *VISIT_FIELDS)}
# A private tag goes by its role, or by its label where a vendor may have several in that role.
_PRIVATE = {
    (tag.group, tag.creator.upper(), tag.element & 0xFF): (
        vendor.label(tag) if tag.role in {"time", "gain"} else tag.role,
        tag.vr,
    )
    for vendor in VENDORS
    for tag in vendor.tags
}
_BLOCKS = range(0x10, 0x100)  # a creator may have reserved any of them
_WANTED: list[BaseTag | int] = [
    Tag("PixelData"),
    *map(Tag, _STANDARD),
    *{Tag(group, block) for group, _, _ in _PRIVATE for block in _BLOCKS},
    *{Tag(group, block << 8 | number) for group, _, number in _PRIVATE for block in _BLOCKS},
    Tag(0x0029, 0x10),  # shows that Siemens' older scanners' private tags were kept
]
_SCALING = {"RescaleSlope", "RescaleIntercept", "scale"}
_NUMBERS = {"DS", "IS", "US", "SS", "UL", "SL", "FL", "FD"}
UNDEFINED_LENGTH = 0xFFFFFFFF


def read_tags(path: Path, tags: Tags) -> None:
    """Fill `tags`, so that what was read before any error is kept.

    Numbers are tuples of floats and the rest is text. Functional groups are flattened, each
    frame's into an item of "frames". "pixel_bytes" is set if the pixel data are all there.
    """
    with path.open("rb") as file:  # dcmread would check each wanted tag anew for each file
        dataset = read_partial(file, defer_size=2**16, force=True, specific_tags=_WANTED)
    _collect(dataset.file_meta, tags)
    _collect(dataset, tags)
    pixels = dataset.get_item("PixelData", keep_deferred=True)
    if isinstance(pixels, RawDataElement) and (
        pixels.length == UNDEFINED_LENGTH
        or tags.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian
        or pixels.value_tell + pixels.length <= path.stat().st_size
    ):
        tags["pixel_bytes"] = pixels.length


def _collect(dataset: Dataset, tags: Tags, standard: bool = True) -> None:
    creators = {}
    for tag, element in sorted((int(tag), element) for tag, element in dataset.items()):
        group, block, number = tag >> 16, tag >> 8 & 0xFF, tag & 0xFF
        if standard and tag in _STANDARD:
            name, vr = _STANDARD[tag], None
        elif group % 2 and not block and number in _BLOCKS:
            creators[group, number] = str(_value(element, "LO")).upper()
            tags["has_private"] = True
            continue
        elif private := _PRIVATE.get((group, creators.get((group, block), ""), number)):
            name, vr = private
        else:
            continue
        if isinstance(element, RawDataElement) and element.value is None and element.length:
            element = dataset[tag]  # it was too long to load at first
        try:
            value = _value(element, vr)
        except ValueError, OverflowError, BytesLengthException:
            if name in _SCALING:
                raise
            continue  # anonymisers write words into numbers; a tag that is needed is missed later
        if name == "PerFrameFunctionalGroupsSequence":
            tags["frames"] = [{} for _ in value or ()]
            for item, own in zip(value or (), tags["frames"], strict=True):
                _collect(item, own)
        elif isinstance(value, pydicom.Sequence):
            # Philips' private items repeat standard tags, with a position half a pixel off.
            for item in value:
                _collect(item, tags, standard and name != "frame")
        elif value:
            tags[name] = value


def _value(element: Any, vr: str | None) -> Any:
    """`vr` stands in where the file does not state one, as for private tags in implicit VR."""
    if not isinstance(element, RawDataElement):
        return _plain(element)
    stated = element.VR not in {None, "UN"}
    encoding = (element.VR if stated else vr, not stated, element.is_little_endian)
    # Most values recur in every file of a series, and converting them takes most of the time.
    convert = _converted if element.length < 256 else _converted.__wrapped__
    return convert(int(element.tag), element.value or b"", *encoding)


@lru_cache(maxsize=4096)
def _converted(tag: int, value: bytes, vr: str | None, implicit: bool, little: bool) -> Any:
    raw = RawDataElement(Tag(tag), vr, len(value), value, 0, implicit, little)
    return _plain(convert_raw_data_element(raw))


def _plain(element: pydicom.DataElement) -> Any:
    if element.VR == "SQ" or element.is_empty:
        return element.value or None
    values = element.value if isinstance(element.value, MultiValue | list) else [element.value]
    if element.VR in _NUMBERS:
        return tuple(float(str(value).replace(",", ".")) for value in values if value != "")
    return "\\".join(map(str, values)).strip(" \0")
