"""A whole simulated examination, as a scanner would export it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple
from uuid import NAMESPACE_OID, uuid5

import numpy as np
from numpy.typing import NDArray

from ..acquisition import Acquisition
from ..errors import InputError
from ..geometry import Geometry
from ..series import Series
from .case import Case, Subject, random_case
from .render import Truth, simulate
from .tissues import Tissue

_VENTRICLE_MM = 80.0
_DAY_S = 86_400
_BLOOD_BETWEEN_FIELDS_MS = 1700


class Scan(NamedTuple):
    """`truth.case` has its view, level and contrast, and `series.source` its number and clock."""

    series: Series
    truth: Truth

    @property
    def number(self) -> int:
        return self.series.source.acquisition.numbers[0]


@dataclass(frozen=True, eq=False)
class Examination:
    """One patient's scans, in the order of their acquisition."""

    seed: int
    scans: tuple[Scan, ...]

    @property
    def haematocrit(self) -> float:
        return self.scans[0].truth.case.haematocrit

    def write(self, folder: Path | str) -> Path:
        """As DICOM files, with a folder for each series."""
        folder = Path(folder)
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty; choose a new folder")
        for scan in self.scans:
            _write_dicom(folder / f"{scan.number:03}", scan.series, self.seed)
        return folder


def simulate_examination(
    seed: int = 0,
    n_slices: int = 3,
    *,
    post_contrast: bool = True,
    long_axis: bool = True,
    **fixed: Any,
) -> Examination:
    """MOLLI in a doubly oblique short-axis stack, with a breath-hold and a series for each slice.

    The series numbers are shuffled, so that they tell neither the level nor the contrast.

    Args:
        post_contrast: Whether every slice is scanned again after contrast.
        long_axis: Whether there is a native long-axis series too.
        fixed: Fields of the `Case` that all scans share. The seed draws the rest.
    """
    if n_slices < 1:
        raise InputError(f"an examination needs at least one slice, not {n_slices}")
    rng = np.random.default_rng([seed, 3])
    usual = {"scheme": "molli", "pattern": None, "snr": rng.uniform(25, 60)}
    patient = random_case(seed, **usual | {"breathing_mm": rng.uniform(0, 8)} | fixed)
    to_apex = _unit(np.array([-0.65, 0.6, -0.47]) + rng.uniform(-0.25, 0.25, 3))
    down = _unit(np.cross(to_apex, np.cross((0, 0, -1), to_apex)))
    back = np.cross(to_apex, down) * np.sign(np.cross(to_apex, down) @ (-1, -1, 0))
    middle_mm = np.array([-35, 25, 0]) + rng.uniform(-25, 25, 3)
    reach = rng.uniform(0.33, 0.45) * (1 - 1 / n_slices)
    positions = 0.5 + rng.uniform(-0.03, 0.03) + np.linspace(-reach, reach, n_slices)

    cases = [replace(patient, post_contrast=False, view=Subject.LONG_AXIS)] * long_axis
    for is_post in (False, True)[: 1 + post_contrast]:
        for position in rng.permutation(positions).tolist():
            changes = {"hold_offset_mm": rng.uniform(-4, 4), "repeat": len(cases)}
            cases.append(replace(patient, post_contrast=is_post, position=position, **changes))  # type: ignore[arg-type]
    scans: list[Scan] = []
    start_s = rng.uniform(0, _DAY_S)
    for order, number in enumerate(rng.choice(np.arange(2, 99), len(cases), replace=False)):
        series, truth = simulate(seed, case := cases[order])
        centre_mm = middle_mm + (case.place - 0.5) * _VENTRICLE_MM * to_apex
        axes = (to_apex, back) if case.view == Subject.LONG_AXIS else (down, back)
        native = (scans[0].truth if scans else truth).tissue_t1_ms
        is_high_field = native[Tissue.BLOOD] > _BLOOD_BETWEEN_FIELDS_MS
        acquisition = Acquisition(
            numbers=(int(number),),
            acquired_s=round(start_s + 45 * order + 1200 * case.post_contrast) % _DAY_S,
            field_strength_t=3.0 if is_high_field else 1.5,
            heart_rate_bpm=round(case.heart_rate_bpm),
        )
        source = replace(series.source, acquisition=acquisition)
        geometry = _placed(series.geometry, case, centre_mm, *axes)
        scans.append(Scan(replace(series, geometry=geometry, source=source), truth))
    return Examination(seed, tuple(scans))


def _unit(vector: NDArray[Any]) -> NDArray[Any]:
    return vector / np.linalg.norm(vector)


def _placed(
    bare: Geometry, case: Case, centre_mm: NDArray[Any], along: NDArray[Any], back: NDArray[Any]
) -> Geometry:
    """The grid in the patient, given the directions there of the two body coordinates."""
    steps = np.array([1, 1j]) * np.exp(-1j * np.radians(case.rotation_deg))
    steps = -steps.conj() if case.mirrored else steps
    axes = np.outer(along, steps.real) + np.outer(back, steps.imag)
    heart_mm = (np.array(bare.shape[:2]) - 1) / 2 * bare.spacing_mm + case.off_centre_mm
    columns = [axes * bare.spacing_mm, 8 * np.cross(*axes.T), centre_mm - axes @ heart_mm]
    return Geometry(bare.shape, np.vstack([np.column_stack(columns), (0, 0, 0, 1)]))


def _write_dicom(folder: Path, series: Series, seed: int) -> None:
    from pydicom import Dataset, FileMetaDataset, uid

    facts, spacing_mm = series.source.acquisition, series.geometry.spacing_mm
    lps = series.geometry.affine[:3] * [[-1], [-1], [1]]
    minutes, seconds = divmod(int(facts.acquired_s or 0), 60)

    def named(*parts: object) -> str:
        return f"2.25.{uuid5(NAMESPACE_OID, repr((seed, parts))).int}"

    tags: Any = {
        "SOPClassUID": uid.MRImageStorage,
        "Modality": "MR",
        "Manufacturer": "Simulated",
        "PatientName": f"Simulated^{seed}",
        "PatientID": f"SIM{seed}",
        "StudyInstanceUID": named("study"),
        "FrameOfReferenceUID": named("place"),
        "SeriesInstanceUID": named(facts.numbers),
        "SeriesNumber": facts.numbers[0],
        "SeriesDescription": "MOLLI",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "ScanningSequence": ["GR", "IR"],
        "AcquisitionTime": f"{minutes // 60:02}{minutes % 60:02}{seconds:02}",
        "MagneticFieldStrength": facts.field_strength_t,
        "HeartRate": facts.heart_rate_bpm,
        "ImagePositionPatient": lps[:, 3].round(4).tolist(),
        "ImageOrientationPatient": (lps[:, :2] / spacing_mm).T.ravel().round(7).tolist(),
        "PixelSpacing": np.round(spacing_mm[::-1], 6).tolist(),
        "SliceThickness": 8,
    }
    folder.mkdir(parents=True)
    assert series.times_ms is not None
    for index, time_ms in enumerate(series.times_ms[0]):
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.update(tags | {"InstanceNumber": index + 1, "InversionTime": f"{time_ms:.2f}"})
        pixels = np.rint(np.abs(series.frames[:, :, 0, index]).T).astype(np.uint16)
        image.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
        image.SOPInstanceUID = named(facts.numbers, index)
        image.save_as(folder / f"{index + 1:02}.dcm", enforce_file_format=True)
