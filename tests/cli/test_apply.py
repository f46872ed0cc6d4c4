from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from scanner_files import AFFINE, dicom_series, save, save_image, signal

from t1reg_classic import Geometry, Options, Series, process
from t1reg_classic.cli import main
from t1reg_classic.io.formats import images
from t1reg_classic.io.formats.tables import read_table
from t1reg_classic.pipeline import apply
from t1reg_classic.registration import METHODS

FRAMES = np.abs(signal())
LABELS = np.zeros((20, 14, 1), np.uint8)
LABELS[9:12, 4:8], LABELS[12, 4:8] = 1, 5


def run(*arguments, status=0):
    outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome


@pytest.fixture
def result(tmp_path, monkeypatch):
    """A result in which the anatomy of frame k lies k pixels further along the first axis."""
    monkeypatch.chdir(tmp_path)
    field = np.zeros((2, 8, 14, 20), np.float32)
    field[0] = 1.25 * np.arange(8)[:, None, None]
    monkeypatch.setitem(METHODS, "shift", replace(METHODS["momind-opt"], function=lambda _: field))
    series = Series(FRAMES, Geometry((20, 14, 1), AFFINE), name="one")
    return process(series, tmp_path, Options("shift", report=False)).result.folder


def test_python_moves_points_too(tmp_path, result):
    (tmp_path / "p.csv").write_text("i,j\n10,6\n")
    (row,) = read_table(apply(result, "p.csv", frame=4), ["i", "j"])
    assert (row.number("i"), row.number("j")) == (6, 6)


def test_mask_there_and_back(tmp_path, result):
    mask = save_image(tmp_path / "mask.nrrd", LABELS)
    assert "--frame" in run("apply", result, mask, status=1).stderr
    run("apply", result, mask, "--frame", 3)
    moved = "t1moco-results/apply/one-corrected.nii.gz"
    np.testing.assert_array_equal(images.read(moved)[0], np.roll(LABELS, -3, axis=0))
    run("apply", result, moved, "--inverse", "-o", "all.mha")
    back, geometry = images.read(tmp_path / "all.mha")
    np.testing.assert_array_equal(back[..., 3], LABELS)
    np.testing.assert_array_equal(back[..., 5], np.roll(LABELS, 2, axis=0))
    np.testing.assert_allclose(geometry.affine, AFFINE, atol=1e-4)


def test_other_frames_from_dicom(tmp_path, result):
    save(tmp_path / "dicom", dicom_series(ImageType=["ORIGINAL", "PRIMARY", "R"]))
    run("apply", result, "dicom", "-o", "moved.nii")
    moved = images.read(tmp_path / "moved.nii")[0]
    np.testing.assert_allclose(moved[:15, :, :, 4], FRAMES[4:19, :, :, 4], atol=0.05)
    assert np.isnan(moved[17:, :, :, 4]).all()


def test_points_there_and_back(tmp_path, result):
    (tmp_path / "p.csv").write_text("Name;I;J;Frame\napex;10,5;6;2\n")
    run("apply", result, "p.csv", "-o", "q.csv")
    run("apply", result, "q.csv", "--inverse", "-o", "r.csv")
    for name, i in (("q.csv", 8.5), ("r.csv", 10.5)):
        (row,) = read_table(name, ["i", "j"])
        assert (row["name"], row.number("i"), row.number("j")) == ("apex", i, 6)


def test_apply_refusals(tmp_path, result):
    mask = save_image(tmp_path / "mask.nii", LABELS)
    (tmp_path / "far.csv").write_text("i,j\n50,3\n")
    for arguments, cause in (
        ([mask, "--frame", 8], "no frame 8"),
        ([mask, "--frame", 1, "-o", mask, "--overwrite"], "replace the input"),
        ([save_image(tmp_path / "other.nii", LABELS, np.eye(4)), "--frame", 1], "does not fit"),
        (["far.csv", "--frame", 1], "line 2"),
        (["absent.nii"], "no such file"),
        (["absent"], "No such file"),
    ):
        assert cause in run("apply", result, *arguments, status=1).stderr
