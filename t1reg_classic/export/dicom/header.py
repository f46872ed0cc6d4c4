"""What derived DICOM objects take from their source, and how they are told apart."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from typing import Any, Self
from uuid import NAMESPACE_OID, uuid5

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, uid

from ... import __version__
from ...errors import InputError
from ...io import Found

# The MR Image IOD wants these even when they are empty (PS3.3, A.4). The rest of the source's
# header describes an acquisition that a derived image is not, so it is left behind.
_REQUIRED = """
    PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime StudyID AccessionNumber
    ReferringPhysicianName PatientPosition PositionReferenceIndicator MRAcquisitionType
    EchoTime EchoTrainLength RepetitionTime
"""
_OPTIONAL = """
    SpecificCharacterSet StudyInstanceUID FrameOfReferenceUID IssuerOfPatientID StudyDescription
    PatientAge MagneticFieldStrength AcquisitionDate AcquisitionTime
"""
NOTICE = "For research only; not for diagnosis."


class Kind(IntEnum):
    """The last digit of a series number."""

    T1 = 1
    T1_SD = 2
    FRAMES = 3
    ECV = 4
    CONTOURS = 5
    PAGE = 6


@dataclass(frozen=True)
class Identity:
    """A series' number and UIDs follow from its content.

    So two different maps do not share them, and an archive files a repeated export only once.
    """

    number: int
    description: str
    digest: str

    @classmethod
    def of(cls, found: Found, kind: Kind, description: str, *content: NDArray[Any]) -> Self:
        sources = [frame.uid for frames in found.dicom_frames for frame in frames]
        digest = hashlib.sha256(repr([int(kind), description, __version__, sources]).encode())
        for array in content:
            digest.update(np.ascontiguousarray(array).data)
        # The number must fit 31 bits, and stay clear of the scanner's own.
        number = 10 * (10**7 + int(digest.hexdigest(), 16) % (2 * 10**8)) + kind
        return cls(number, description, digest.hexdigest())

    def uid(self, instance: int = 0) -> str:
        """The series' own at 0, else that of one of its instances (PS3.5, B.2)."""
        return f"2.25.{uuid5(NAMESPACE_OID, f'{self.digest}.{instance}').int}"

    def describe(self, series: Dataset) -> None:
        """SeriesDescription holds 64 characters, so the comments repeat it whole."""
        series.SeriesDescription = self.description[:64]
        series.ImageComments = f"{self.description}. {NOTICE}"


def study_of(found: Found) -> Dataset:
    """The source's patient and study, and what else every derived image shares."""
    first = found.dicom_frames[0][0]
    common = Dataset()
    try:
        source = pydicom.dcmread(first.path, stop_before_pixels=True, force=True)
        for keyword in _REQUIRED.split():
            setattr(common, keyword, source.get(keyword))
        for keyword in filter(source.get, _OPTIONAL.split()):
            setattr(common, keyword, source.get(keyword))
        common.ReferencedSOPClassUID = source.get("SOPClassUID", uid.MRImageStorage)
    except Exception as error:  # damaged bytes can make pydicom raise nearly anything
        raise InputError(
            f"{first.path}: its patient or study tags are damaged; export it again"
        ) from error
    for keyword in ("StudyInstanceUID", "FrameOfReferenceUID"):
        common.setdefault(keyword, uid.generate_uid(None))
    if found.source.acquisition.lossy:  # once lossy, always so (PS3.3, C.7.6.1.1.5)
        common.LossyImageCompression = "01"
    now = datetime.now()
    kinds = [kind for kind in first.protocol.sequence if kind in {"SE", "GR", "EP"}]
    common.update(
        dataset(
            SOPClassUID=uid.MRImageStorage,
            Modality="MR",
            Manufacturer="t1moco",
            SoftwareVersions=__version__,
            SeriesDate=f"{now:%Y%m%d}",
            SeriesTime=f"{now:%H%M%S}",
            ContentDate=f"{now:%Y%m%d}",
            ContentTime=f"{now:%H%M%S}",
            Laterality=None,
            ScanningSequence=kinds[:1] or ["RM"],
            SequenceVariant="NONE",
            ScanOptions=None,
            BurnedInAnnotation="NO",
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=16,
            BitsStored=16,
            HighBit=15,
        )
    )
    return common


def dataset(**elements: Any) -> Dataset:
    made = Dataset()
    for keyword, value in elements.items():
        setattr(made, keyword, value)
    return made
