"""A simulated examination lies in the patient as a real one does."""

import numpy as np
import pytest

import t1reg_classic as t1
from t1reg_classic.simulate.examination import simulate_examination

SMALL = {"shape": (48, 40), "spacing_mm": 3.0, "breathing_mm": 0}


@pytest.mark.parametrize("seed", range(4))
def test_the_stack_runs_to_the_apex_and_the_anterior_insertion_is_the_upper_one(seed):
    long_axis, *scans = simulate_examination(seed, post_contrast=False, **SMALL).scans
    centres = []
    for series, truth in sorted(scans, key=lambda scan: scan.truth.case.place):
        points = [*truth.insertions, np.argwhere(truth.labels[:, :, 0] == 1).mean(axis=0)]
        anterior, inferior, centre = [(series.geometry.affine @ [*at, 0, 1])[:3] for at in points]
        assert anterior[2] > inferior[2]
        centres.append(centre)
    assert np.sign(centres[2] - centres[0]).tolist() == [-1, 1, -1]
    normals = [scan.series.geometry.affine[:3, 2] for scan in (long_axis, scans[0])]
    assert np.dot(*normals) == pytest.approx(0, abs=1e-6)


def test_its_dicom_files_read_back(tmp_path):
    examination = simulate_examination(1, 1, **SMALL)
    read = t1.read(examination.write(tmp_path / "study"))
    for series, scan in zip(read, sorted(examination.scans, key=lambda s: s.number), strict=True):
        assert series.geometry.matches(scan.series.geometry)
        np.testing.assert_allclose(series.frames, scan.series.frames, atol=0.5)
        np.testing.assert_allclose(series.times_ms, scan.series.times_ms, atol=0.01)
