"""Maps and corrected frames as MR images, which every archive shows and highdicom lacks."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.valuerep import format_number_as_ds

from ...geometry import Geometry
from ...io import Found
from ...io.formats.frames import Frame
from ...series import Series
from .header import NOTICE, Identity, Kind, dataset

_UNPREPARED_MS = 100_000
# The quantity, its UCUM unit, the value of one stored step, and the top of the window in steps.
_MAPS = {
    Kind.T1: ("T1", "ms", "millisecond", 1.0, 2000),
    Kind.T1_SD: ("T1 SD", "ms", "millisecond", 1.0, 120),
    Kind.ECV: ("ECV", "%", "percent", 0.1, 800),
}


def write_map(
    folder: Path,
    study: Dataset,
    found: Found,
    kind: Kind,
    description: str,
    values: NDArray[np.float32],
    geometry: Geometry,
    slices: Sequence[int],
) -> list[Dataset]:
    label, unit, unit_name, step, top = _MAPS[kind]
    stored = np.nan_to_num(np.rint(values / step).clip(1, 2**16 - 1)).astype("<u2")
    identity = Identity.of(found, kind, description, stored, np.array(slices))
    series = _series(study, identity, [f"{label} MAP"])
    series.DerivationDescription = (
        f"{label} in steps of {step:g} {unit}; 0 where there is no value. {NOTICE}"
    )
    series.WindowCenter, series.WindowWidth = top // 2, top
    code = dataset(CodeValue=unit, CodingSchemeDesignator="UCUM", CodeMeaning=unit_name)
    mapping = dataset(
        LUTLabel=label,
        LUTExplanation=f"{label} in {unit}",
        RealWorldValueSlope=step,
        RealWorldValueIntercept=0.0,
        MeasurementUnitsCodeSequence=[code],
    )
    mapping.add_new("RealWorldValueFirstValueMapped", "US", 0)
    mapping.add_new("RealWorldValueLastValueMapped", "US", 2**16 - 1)
    series.RealWorldValueMappingSequence = [mapping]
    return [
        _save(folder, series, identity, k + 1, stored[:, :, k], geometry, k, found.dicom_frames[k])
        for k in slices
    ]


def write_frames(
    folder: Path, study: Dataset, found: Found, description: str, corrected: Series, moved: bool
) -> None:
    identity = Identity.of(found, Kind.FRAMES, description, corrected.frames.T)
    series = _series(study, identity, ["R" if corrected.signed else "M", *["MOCO"] * moved])
    series.ProtocolName = "t1moco" if corrected.times_ms is None else corrected.scheme.facts.title
    what = "Motion-corrected frames; 0 outside the field of view" if moved else "Source frames"
    series.DerivationDescription = f"{what}. {NOTICE}"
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
            folder,
            series,
            identity,
            number,
            stored[:, :, index, frame],
            corrected.geometry,
            index,
            sources,
        )


def _series(study: Dataset, identity: Identity, image_type: list[str]) -> Dataset:
    series = deepcopy(study)
    series.SeriesInstanceUID, series.SeriesNumber = identity.uid(), identity.number
    series.ImageType = ["DERIVED", "SECONDARY", *image_type]
    identity.describe(series)
    return series


def _save(
    folder: Path,
    series: Dataset,
    identity: Identity,
    number: int,
    pixels: NDArray[Any],
    geometry: Geometry,
    slice_index: int,
    sources: tuple[Frame, ...],
) -> Dataset:
    lps = geometry.affine[:3] * [[-1], [-1], [1]]
    image = dataset(
        SOPInstanceUID=identity.uid(number),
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
        dataset(ReferencedSOPClassUID=source_class, ReferencedSOPInstanceUID=source)
        for source in dict.fromkeys(frame.uid for frame in sources)
    ]
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    folder.mkdir(parents=True, exist_ok=True)
    image.save_as(folder / f"{number:04d}.dcm", enforce_file_format=True)
    return image


def _decimals(values: Any) -> list[str]:
    return [format_number_as_ds(round(float(value), 9) + 0.0) for value in values]
