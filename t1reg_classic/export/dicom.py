"""Maps and corrected frames as new MR series in the source's study."""

import warnings
from copy import deepcopy
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.valuerep import format_number_as_ds

from .. import __version__
from ..errors import InputError
from ..geometry import Geometry
from ..io.discovery.found import Found
from ..io.formats.frames import Frame
from ..maps import Maps
from ..scheme import Scheme
from ..series import Series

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
_NOTICE = "For research only; not for diagnosis."
_SCHEME_NAMES = {Scheme.SHMOLLI: "ShMOLLI", Scheme.NONE: "t1moco"}
_UNPREPARED_MS = 100_000


def write_dicom(
    folder: Path, found: Found, corrected: Series, maps: Maps | None, *, moved: bool = True
) -> None:
    """Write `folder/t1`, `t1_sd` and `corrected`, which carry the source's patient details.

    Args:
        found: The source; it must be DICOM, which `found.dicom_frames` shows.
        moved: Whether the frames were registered, and so are marked MOCO.
    """
    if not found.dicom_frames:
        raise InputError(f"{found.source.files[0]}: --dicom needs a DICOM source; leave it out")
    with warnings.catch_warnings(action="ignore"):  # they quote the source's header
        common = _common(found)
        if maps is not None:
            _write_map(folder / "t1", common, found, maps.t1_ms, 1, "T1", maps.geometry)
            _write_map(folder / "t1_sd", common, found, maps.t1_sd_ms, 2, "T1 SD", maps.geometry)
        _write_frames(folder / "corrected", common, found, corrected, moved)


def _common(found: Found) -> Dataset:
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
    now = datetime.now()
    kinds = [kind for kind in first.protocol.sequence if kind in {"SE", "GR", "EP"}]
    common.update(
        _dataset(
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


def _write_map(
    folder: Path,
    common: Dataset,
    found: Found,
    values_ms: NDArray[np.float32],
    offset: int,
    label: str,
    geometry: Geometry,
) -> None:
    series = _series(common, found, offset, f"{label} map", [f"{label} MAP"])
    series.DerivationDescription = f"{label} in ms; 0 where there is no fit. {_NOTICE}"
    series.WindowCenter, series.WindowWidth = (1000, 2000) if label == "T1" else (60, 120)
    stored = np.nan_to_num(np.rint(values_ms).clip(1, 2**16 - 1)).astype("<u2")
    mapping = _dataset(
        LUTLabel=label,
        LUTExplanation=f"{label} in ms",
        RealWorldValueSlope=1.0,
        RealWorldValueIntercept=0.0,
        MeasurementUnitsCodeSequence=[
            _dataset(CodeValue="ms", CodingSchemeDesignator="UCUM", CodeMeaning="millisecond")
        ],
    )
    mapping.add_new("RealWorldValueFirstValueMapped", "US", 0)
    mapping.add_new("RealWorldValueLastValueMapped", "US", 2**16 - 1)
    series.RealWorldValueMappingSequence = [mapping]
    for index, sources in enumerate(found.dicom_frames):
        _save(folder, series, index + 1, stored[:, :, index], geometry, index, sources)


def _write_frames(
    folder: Path, common: Dataset, found: Found, corrected: Series, moved: bool
) -> None:
    kind = ["R" if corrected.signed else "M", *["MOCO"] * moved]
    series = _series(common, found, 3, "MOCO frames" if moved else "frames", kind)
    series.ProtocolName = _SCHEME_NAMES.get(corrected.scheme, corrected.scheme.upper())
    what = "Motion-corrected frames; 0 outside the field of view" if moved else "Source frames"
    series.DerivationDescription = f"{what}. {_NOTICE}"
    values = np.nan_to_num(corrected.real_frames())
    peak, limit = float(np.abs(values).max()), 2**15 - 1 if corrected.signed else 2**16 - 1
    # Viewers disagree about rescaling in MR, so it is used only for values that need it.
    slope = 1.0 if peak == 0 or 255 <= peak <= limit else 10.0 ** np.ceil(np.log10(peak / limit))
    if slope != 1:
        series.RescaleSlope, series.RescaleIntercept, series.RescaleType = f"{slope:g}", 0, "US"
    stored = np.rint(values / slope).astype("<i2" if corrected.signed else "<u2")
    if corrected.times_ms is not None:
        series.ScanningSequence = [series.ScanningSequence, "IR"]
    for number, (index, frame) in enumerate(np.ndindex(stored.shape[2:]), 1):
        if corrected.times_ms is not None:
            series.InversionTime = _decimals(
                [min(corrected.times_ms[index, frame], _UNPREPARED_MS)]
            )
        sources = found.dicom_frames[index][frame : frame + 1]
        _save(
            folder, series, number, stored[:, :, index, frame], corrected.geometry, index, sources
        )


def _series(common: Dataset, found: Found, offset: int, title: str, kind: list[str]) -> Dataset:
    series = deepcopy(common)
    series.SeriesInstanceUID = uid.generate_uid(None)
    series.SeriesNumber = (
        10_000 + 10 * (abs(found.numbers[0]) % 10**7 if found.numbers else 0) + offset
    )
    series.SeriesDescription = f"t1moco {title} (research)"
    series.ImageType = ["DERIVED", "SECONDARY", *kind]
    series.ImageComments = _NOTICE
    return series


def _save(
    folder: Path,
    series: Dataset,
    number: int,
    pixels: NDArray[Any],
    geometry: Geometry,
    slice_index: int,
    sources: tuple[Frame, ...],
) -> None:
    lps = geometry.affine[:3] * [[-1], [-1], [1]]
    image = _dataset(
        SOPInstanceUID=uid.generate_uid(None),
        InstanceNumber=number,
        ImagePositionPatient=_decimals(lps @ (0, 0, slice_index, 1)),
        ImageOrientationPatient=_decimals((lps[:, :2] / geometry.spacing_mm).T.ravel()),
        PixelSpacing=_decimals(geometry.spacing_mm[::-1]),
        SliceThickness=_decimals([np.linalg.norm(sources[0].grid.affine[2::4])]),
        Columns=pixels.shape[0],
        Rows=pixels.shape[1],
        PixelRepresentation=int(pixels.dtype.kind == "i"),
        PixelData=pixels.T.tobytes(),
    )
    image.update(series)
    source_class = image.pop("ReferencedSOPClassUID").value
    image.SourceImageSequence = [
        _dataset(ReferencedSOPClassUID=source_class, ReferencedSOPInstanceUID=source)
        for source in dict.fromkeys(frame.uid for frame in sources)
    ]
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    folder.mkdir(parents=True, exist_ok=True)
    image.save_as(folder / f"{number:04d}.dcm", enforce_file_format=True)


def _dataset(**elements: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in elements.items():
        setattr(dataset, keyword, value)
    return dataset


def _decimals(values: Any) -> list[str]:
    return [format_number_as_ds(round(float(value), 9) + 0.0) for value in values]
