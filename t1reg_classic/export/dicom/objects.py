"""The contours as a Segmentation, and the page of results as a Secondary Capture."""

from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.sr.codedict import codes

from ... import __version__
from ...io import Found
from .header import Identity, Kind

# In the order of the labels.
_SEGMENTS = {
    "LV blood": codes.SCT.LeftVentricle,
    "LV myocardium": codes.SCT.LeftVentricleMyocardium,
    "RV blood": codes.SCT.RightVentricle,
}


def write_contours(
    folder: Path,
    found: Found,
    description: str,
    labels: NDArray[np.uint8],
    maps: list[Dataset],
    edited: bool,
) -> None:
    """`labels` is (X, Y, slices), with a slice for each of the T1 images `maps`."""
    identity = Identity.of(found, Kind.CONTOURS, description, labels, _uids(maps))
    algorithm = hd.AlgorithmIdentificationSequence(
        "t1moco", codes.DCM.ArtificialIntelligence, __version__
    )
    segments = [
        hd.seg.SegmentDescription(
            segment_number=number,
            segment_label=name,
            segmented_property_category=codes.SCT.AnatomicalStructure,
            segmented_property_type=code,
            algorithm_type="SEMIAUTOMATIC" if edited else "AUTOMATIC",
            algorithm_identification=algorithm,
        )
        for number, (name, code) in enumerate(_SEGMENTS.items(), 1)
    ]
    contours = hd.seg.Segmentation(
        source_images=maps,
        pixel_array=np.ascontiguousarray(labels.T),
        segmentation_type="BINARY",
        segment_descriptions=segments,
        manufacturer_model_name="t1moco",
        device_serial_number="none",
        content_label="T1MOCO",
        **_common(identity),
    )
    _save(folder, contours, identity, maps[0])


def write_page(
    folder: Path, found: Found, description: str, rgb: NDArray[np.uint8], like: Dataset
) -> None:
    identity = Identity.of(found, Kind.PAGE, description, rgb)
    page = hd.sc.SCImage.from_ref_dataset(
        like,
        pixel_array=np.ascontiguousarray(rgb),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        **_common(identity),
    )
    page.Laterality = None
    page.BurnedInAnnotation = "NO"  # it has numbers, but nothing that identifies the patient
    _save(folder, page, identity, like)


def _uids(images: list[Dataset]) -> NDArray[Any]:
    return np.array([str(image.SOPInstanceUID).encode() for image in images])


def _common(identity: Identity) -> dict[str, Any]:
    return {
        "series_instance_uid": identity.uid(),
        "series_number": identity.number,
        "sop_instance_uid": identity.uid(1),
        "instance_number": 1,
        "manufacturer": "t1moco",
        "software_versions": __version__,
    }


def _save(folder: Path, instance: Dataset, identity: Identity, like: Dataset) -> None:
    identity.describe(instance)
    for keyword in ("SpecificCharacterSet", "LossyImageCompression"):
        if keyword in like:
            instance[keyword] = like[keyword]
    folder.mkdir(parents=True, exist_ok=True)
    instance.save_as(folder / "0001.dcm", enforce_file_format=True)
