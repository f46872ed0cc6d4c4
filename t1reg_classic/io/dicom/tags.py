"""A quick reading of the few tags that tell series apart.

pydicom's element parser does the parsing. What is left out is its Dataset, whose building and
value checks take most of the time of a plain read.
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

from .vendors import PRIVATE_TAGS

Tags = dict[str, Any]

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


def read_tags(file: mmap.mmap, tags: Tags, classes: Iterable[str]) -> None:
    """Fill `tags` by keyword, so that what was read before any error is kept.

    Numbers are tuples of floats and the rest is text. Functional groups are flattened, each
    frame's into an item of "frames". "pixel_bytes" is set if the pixel data are all there.
    Reading stops early for a file that is of none of the SOP `classes`.
    """
    file.seek(132 if file[128:132] == b"DICM" else 0)
    meta = data_element_generator(file, False, True, stop_when=lambda tag, *_: tag >> 16 != 2)  # type: ignore[arg-type]
    _collect(meta, tags, file)
    if tags.get("MediaStorageSOPClassUID") not in {None, *classes}:
        return
    syntax = tags.get("TransferSyntaxUID")
    stream: Any = file
    content: Any = file
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(file.read(), _MAX_INFLATED_BYTES)
        stream = BytesIO(content)
    vr = content[stream.tell() + 4 : stream.tell() + 6]
    implicit = not (vr.isalpha() and vr.isupper())
    little = syntax != uid.ExplicitVRBigEndian
    _collect(data_element_generator(stream, implicit, little, defer_size=1024), tags, content)


def _collect(elements: Iterable[Any], tags: Tags, content: Any, standard: bool = True) -> None:
    creators = {}
    for element in elements:
        tag = int(element.tag)
        if tag not in _WANTED:
            continue
        if tag == _PIXEL_DATA:
            if element.length == _UNDEFINED_LENGTH or element.value_tell + element.length <= len(
                content
            ):
                tags["pixel_bytes"] = element.length
            return
        value = element.value
        if value is None and element.length:  # deferred
            value = content[element.value_tell : element.value_tell + element.length]
        if not value:
            continue
        if tag in _CREATORS:
            creators[tag] = value.strip(b" \0").upper()
            continue
        if tag in _STANDARD:
            if not standard:
                continue
            name, vr = _STANDARD[tag]
        else:
            creator = creators.get(tag & 0xFFFF0000 | tag >> 8 & 0xFF, b"")
            if (private := _PRIVATE.get((tag >> 16, creator, tag & 0xFF))) is None:
                continue
            name, vr = private.label if private.role == "time" else private.role, private.vr
        if vr != "SQ":
            stated = vr if element.VR in {None, "UN"} else element.VR
            tags[name] = _decode(value, stated, vr, element.is_little_endian)
        elif name == "PerFrameFunctionalGroupsSequence":
            tags["frames"] = []
            for item, source in _items(element, value):
                tags["frames"].append({})
                _collect(item, tags["frames"][-1], source)
        else:
            # Philips' private items repeat standard tags, with a position half a pixel off.
            for item, source in _items(element, value):
                _collect(item, tags, source, standard and name != "frame")


def _items(element: Any, value: Any) -> Iterator[tuple[Iterable[Any], bytes]]:
    """The elements of each item of a sequence, which pydicom may have parsed already."""
    if not isinstance(value, bytes):
        yield from ((item.values(), b"") for item in value)
        return
    implicit, little = element.VR != "SQ", element.is_little_endian
    stream = BytesIO(value)
    while len(head := stream.read(8)) == 8:
        (length,) = struct.unpack("<L" if little else ">L", head[4:])
        item = stream if length == _UNDEFINED_LENGTH else BytesIO(stream.read(length))
        yield list(data_element_generator(item, implicit, little)), value


@lru_cache(maxsize=4096)
def _decode(value: bytes, stated_vr: str, vr: str, little: bool) -> Any:
    if code := _BINARY.get(stated_vr):
        numbers = tuple(n for (n,) in struct.iter_unpack("><"[little] + code, value))
        return numbers if vr in _BINARY or vr in {"DS", "IS"} else ""
    text = value.decode("latin-1").strip(" \0")
    if vr in _BINARY or vr in {"DS", "IS"}:
        return tuple(float(n.replace(",", ".")) for n in text.split("\\") if n.strip())
    return text
