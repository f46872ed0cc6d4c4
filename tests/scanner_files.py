"""Small imitations of what scanners and converters write, with known contents."""

import json
from copy import deepcopy
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid

from t1reg_classic import Geometry
from t1reg_classic.io.formats import images

MOLLI = (110, 1010, 1910, 2810, 3710, 190, 1090, 1990)
SHMOLLI = (110, 1010, 1910, 2810, 3710, 190, 270)
SASHA = (np.inf, 130, 130, 330, 330, 520, 700)
IR = (60, 250, 700, 1400, 3000)
PATIENT = {"PatientName": "Quill^Ada", "PatientID": "MRN77421", "PatientBirthDate": "19610423"}

# An oblique grid with unequal sides and pixels, so that any swap of axes shows.
_AXES = np.array([[2, -1, 2], [2, 2, -1], [-1, 2, 2]]) / 3
AFFINE = np.vstack([np.column_stack([_AXES * (1.25, 1.75, 9), (40, -25, 12)]), (0, 0, 0, 1)])
_TO_LPS = np.diag([-1, -1, 1, 1])


def true_t1(slices=1):
    t1 = np.full((20, 14, slices), np.nan)
    t1[2:18, 3:12] = np.linspace(400, 1700, 16)[:, None, None] + 60 * np.arange(slices)
    return t1


def signal(times=MOLLI, slices=1, depth=1.9, gain=1500):
    """Signed frames whose recovery time is `true_t1`; `times` may be one row per slice."""
    times = np.broadcast_to(times, (slices, np.shape(times)[-1]))
    values = gain * np.nan_to_num(1 - depth * np.exp(-times / true_t1(slices)[..., None]))
    return np.rint(values + np.random.default_rng(5).normal(0, 2, values.shape))


def dataset(**tags):
    made = Dataset()
    for keyword, value in tags.items():
        if value is not None:
            setattr(made, keyword, value)
    return made


def private(target, group, creator, element, vr, value):
    """Add a private tag in an unusual block, behind another creator's tag of the same number."""
    target.private_block(group, "SOMEBODY ELSE", create=True).add_new(element, "LO", "decoy")
    target.private_block(group, creator, create=True).add_new(element, vr, value)


def dicom_series(values=None, times=MOLLI, number=8, affine=AFFINE, **tags):
    """One classic image per slice and frame, with its time in InversionTime."""
    values = np.abs(signal(times)) if values is None else values
    times = np.broadcast_to(times, values.shape[2:])
    lps = _TO_LPS @ affine
    spacing = np.linalg.norm(lps[:3, :2], axis=0)
    files = []
    for instance, (z, frame) in enumerate(np.ndindex(values.shape[2:]), 1):
        usual = PATIENT | {
            "SOPClassUID": uid.MRImageStorage,
            "SOPInstanceUID": f"2.25.7{number:04}{instance:04}",
            "StudyInstanceUID": "2.25.1",
            "SeriesInstanceUID": f"2.25.2{number}",
            "FrameOfReferenceUID": "2.25.3",
            "Modality": "MR",
            "SeriesNumber": number,
            "InstanceNumber": instance,
            "SeriesDescription": "sax MOLLI Quill Ada",
            "ImageType": ["ORIGINAL", "PRIMARY", "M", "DIS2D"],
            "ScanningSequence": ["GR", "IR"],
            "InversionTime": f"{times[z, frame]:g}" if np.isfinite(times[z, frame]) else None,
            "TriggerTime": 610 + 2.5 * (frame % 3),
            "ImagePositionPatient": (lps @ (0, 0, z, 1))[:3].round(6).tolist(),
            "ImageOrientationPatient": (lps[:3, :2] / spacing).T.ravel().round(8).tolist(),
            "PixelSpacing": spacing[::-1].round(6).tolist(),
            "SliceThickness": 9,
            "Columns": values.shape[0],
            "Rows": values.shape[1],
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "BitsAllocated": 16,
            "BitsStored": 16,
            "HighBit": 15,
            "PixelRepresentation": int(values.min() < 0),
            "PixelData": np.rint(values[:, :, z, frame].T).astype(int).astype("<u2").tobytes(),
        }
        files.append(dataset(**usual | tags))
    return files


def enhanced(files, customise):
    """Join images into one Enhanced MR file; `customise(groups, time)` stores each frame's time."""
    joined = deepcopy(files[0])
    for keyword in ("InversionTime", "TriggerTime", "ScanningSequence", "ImagePositionPatient"):
        joined.pop(keyword, None)
    joined.SOPClassUID, joined.NumberOfFrames = uid.EnhancedMRImageStorage, len(files)
    joined.PixelData = b"".join(file.PixelData for file in files)
    measures = {key: joined.pop(key).value for key in ("PixelSpacing", "SliceThickness")}
    orientation = joined.pop("ImageOrientationPatient").value
    joined.SharedFunctionalGroupsSequence = [
        dataset(
            PixelMeasuresSequence=[dataset(**measures)],
            PlaneOrientationSequence=[dataset(ImageOrientationPatient=orientation)],
        )
    ]
    joined.PerFrameFunctionalGroupsSequence = []
    for file in files:
        groups = dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=file.ImagePositionPatient)],
            MRImageFrameTypeSequence=[dataset(FrameType=file.ImageType)],
        )
        customise(groups, float(file.get("InversionTime") or 0))
        joined.PerFrameFunctionalGroupsSequence.append(groups)
    return joined


def save(folder, files, syntax=uid.ExplicitVRLittleEndian, suffix=".dcm"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    start = len(list(Path(folder).iterdir()))
    paths = [Path(folder, f"MR{start + n:04}{suffix}") for n in range(len(files))]
    for path, file in zip(paths, files, strict=True):
        file.file_meta = pydicom.dataset.FileMetaDataset()
        file.file_meta.TransferSyntaxUID = syntax
        pydicom.dcmwrite(path, file, enforce_file_format=True)
    return paths


def save_image(path, values, affine=AFFINE, **sidecar):
    """A NIfTI, NRRD or MetaImage file, with a sidecar if any field is given."""
    path.parent.mkdir(parents=True, exist_ok=True)
    images.write(path, values, Geometry(values.shape[:3], affine))
    if sidecar:
        path.with_name(path.name.split(".")[0] + ".json").write_text(json.dumps(sidecar))
    return path


def seconds(times):
    return (np.array(times) / 1000).tolist()


def assert_reads_as(series, values, times, scheme, affine=AFFINE, gain=1):
    np.testing.assert_allclose(series.real_frames(), values * gain, rtol=1e-5, atol=1e-3)
    np.testing.assert_allclose(series.times_ms, np.broadcast_to(times, values.shape[2:]))
    np.testing.assert_allclose(series.geometry.affine, affine, atol=1e-4)
    assert series.scheme == scheme
