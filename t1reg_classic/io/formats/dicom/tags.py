"""A quick reading of the few tags that tell series apart.

Most of a plain pydicom read goes into building objects for elements that are never used. Here
ordinary elements are stepped over by their length (PS3.5, 7.1), and pydicom parses the others.
"""

import mmap
import struct
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from io import BytesIO
from typing import Any

from pydicom import uid
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.filereader import data_element_generator
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32, STANDARD_VR

from .vendors import PRIVATE_TAGS

Tags = dict[str, Any]
Element = tuple[int, str | None, Any, bool]  # tag, VR, value, whether little-endian

_KEYWORDS = """
    MediaStorageSOPClassUID TransferSyntaxUID SOPClassUID SOPInstanceUID StudyInstanceUID PatientID
    SeriesInstanceUID SeriesNumber InstanceNumber ImageType FrameType ComplexImageComponent
    SeriesDescription ProtocolName SequenceName PulseSequenceName ScanningSequence EchoPulseSequence
    InversionRecovery SaturationRecovery EchoTime EffectiveEchoTime EchoTrainLength FlipAngle
    ContrastBolusAgent InversionTime InversionTimes ImageComments FrameComments TriggerTime
    NominalCardiacTriggerDelayTime AcquisitionTime FrameAcquisitionDateTime ImagePositionPatient
    ImageOrientationPatient PixelSpacing SliceThickness Rows Columns NumberOfFrames SamplesPerPixel
    BitsAllocated RescaleSlope RescaleIntercept
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence MRImageFrameTypeSequence
    PlanePositionSequence PlaneOrientationSequence PixelMeasuresSequence FrameContentSequence
    PixelValueTransformationSequence CardiacSynchronizationSequence MRModifierSequence
    MREchoSequence MRTimingAndRelatedParametersSequence
    UnassignedSharedConvertedAttributesSequence UnassignedPerFrameConvertedAttributesSequence
"""
_STANDARD = {tag_for_keyword(word): (word, dictionary_VR(word)) for word in _KEYWORDS.split()}
_PRIVATE = {
    (tag.group, tag.creator.upper().encode(), tag.element & 0xFF): tag for tag in PRIVATE_TAGS
}
# Each tag that a wanted private element or its creator can have, in any block.
_CREATORS = {tag.group << 16 | block for tag in PRIVATE_TAGS for block in range(0x10, 0x100)}
_MAYBE_PRIVATE = {
    tag.group << 16 | block << 8 | tag.element & 0xFF
    for tag in PRIVATE_TAGS
    for block in range(0x10, 0x100)
}
_PIXEL_DATA = 0x7FE00010
_WANTED = {*_STANDARD, *_CREATORS, *_MAYBE_PRIVATE, _PIXEL_DATA}
_BINARY = {"US": "H", "SS": "h", "UL": "L", "SL": "l", "FL": "f", "FD": "d"}
_UNDEFINED_LENGTH = 0xFFFFFFFF
_MAX_INFLATED_BYTES = 2**30
_END = -1
_VRS = {vr.encode(): (vr.value, vr in EXPLICIT_VR_LENGTH_32) for vr in STANDARD_VR}
_LAYOUTS = [[struct.Struct(order + f).unpack_from for f in ("HH2sH", "HHL", "L")] for order in "><"]


def read_tags(file: mmap.mmap, tags: Tags, classes: Iterable[str]) -> None:
    """Fill `tags` by keyword, so that what was read before any error is kept.

    Numbers are tuples of floats and the rest is text. Functional groups are flattened, each
    frame's into an item of "frames". "pixel_bytes" is set if the pixel data are all there.
    Reading stops early for a file that is of none of the SOP `classes`.
    """
    end = _collect(_elements(file, 132 if file[128:132] == b"DICM" else 0, False, True, 2), tags)
    if tags.get("MediaStorageSOPClassUID") not in {None, *classes}:
        return
    syntax = tags.get("TransferSyntaxUID")
    content: Any = file
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        content, end = inflater.decompress(file[end:], _MAX_INFLATED_BYTES), 0
    implicit = content[end + 4 : end + 6] not in _VRS
    _collect(_elements(content, end, implicit, syntax != uid.ExplicitVRBigEndian), tags)


def _elements(
    content: Any, at: int, implicit: bool, little: bool, last_group: int = 0xFFFD
) -> Iterator[Element]:
    """The wanted elements from `at` on, then an `_END` whose value is where reading stopped."""
    explicit_head, implicit_head, long_length = _LAYOUTS[little]
    size, vr = len(content), None
    while at + 8 <= size:
        start = at + 8
        if implicit:
            group, number, length = implicit_head(content, at)
        else:
            group, number, code, length = explicit_head(content, at)
            vr, is_long = _VRS.get(code, (None, False))
            if is_long:
                (length,), start = long_length(content, start), start + 4
        if group > last_group:
            break
        if group == 0:
            raise ValueError("a run of zeros")
        tag = group << 16 | number
        if length == _UNDEFINED_LENGTH or not (implicit or vr):
            stream: Any = content if isinstance(content, mmap.mmap) else BytesIO(content)
            stream.seek(at)
            defer_size = 0 if tag == _PIXEL_DATA else None
            parsed = next(data_element_generator(stream, implicit, little, defer_size=defer_size))
            at = stream.tell()
            yield tag, parsed.VR, length if tag == _PIXEL_DATA else parsed.value, little
            continue
        at = start + length
        if tag in _WANTED and at <= size:
            yield tag, vr, length if tag == _PIXEL_DATA else content[start:at], little
    yield _END, None, at, little


def _collect(elements: Iterable[Element], tags: Tags, standard: bool = True) -> int:
    creators = {}
    for tag, stated_vr, value, little in elements:
        if tag == _END:
            return int(value)
        if tag == _PIXEL_DATA:
            tags["pixel_bytes"] = value
            break
        if not value:
            continue
        if tag in _STANDARD:
            if not standard:
                continue
            name, vr = _STANDARD[tag]
        elif tag in _CREATORS:
            creators[tag] = value.strip(b" \0").upper()
            continue
        else:
            creator = creators.get(tag & 0xFFFF0000 | tag >> 8 & 0xFF, b"")
            if (private := _PRIVATE.get((tag >> 16, creator, tag & 0xFF))) is None:
                continue
            name, vr = private.label if private.role == "time" else private.role, private.vr
        if vr != "SQ":
            tags[name] = _decode(value, stated_vr, vr, little)
        elif name == "PerFrameFunctionalGroupsSequence":
            tags["frames"] = []
            for item in _items(value, stated_vr != "SQ", little):
                tags["frames"].append({})
                _collect(item, tags["frames"][-1])
        else:
            # Philips' private items repeat standard tags, with a position half a pixel off.
            for item in _items(value, stated_vr != "SQ", little):
                _collect(item, tags, standard and name != "frame")
    return 0


def _items(value: Any, implicit: bool, little: bool) -> Iterator[Iterable[Element]]:
    """The elements of each item of a sequence, which pydicom may have parsed already."""
    if not isinstance(value, bytes):
        for item in value:
            yield ((int(e.tag), e.VR, e.value, little) for e in item.values())
        return
    at = 0
    while at + 8 <= len(value):
        *_, length = _LAYOUTS[little][1](value, at)
        # An item ends at the next item's tag, or at its own delimiter.
        elements = list(_elements(value, at + 8, implicit, little))
        at = elements[-1][2] + 8 if length == _UNDEFINED_LENGTH else at + 8 + length
        yield elements


@lru_cache(maxsize=4096)
def _decode(value: bytes, stated_vr: str | None, vr: str, little: bool) -> Any:
    if code := _BINARY.get(stated_vr if stated_vr and stated_vr != "UN" else vr):
        numbers = tuple(n for (n,) in struct.iter_unpack("><"[little] + code, value))
        return numbers if vr in _BINARY or vr in {"DS", "IS"} else ""
    text = value.decode("latin-1").strip(" \0")
    if vr in _BINARY or vr in {"DS", "IS"}:
        return tuple(float(n.replace(",", ".")) for n in text.split("\\") if n.strip())
    return text
