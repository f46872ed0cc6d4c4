"""Figures and DICOM from stored results, as reviewed."""

import shutil
import subprocess

import highdicom
import numpy as np
import pydicom
import pytest
from click.testing import CliRunner
from PIL import Image
from scanner_files import AFFINE, PATIENT, dicom_series, save

import t1reg_classic as t1
from t1reg_classic import decisions
from t1reg_classic.cli import main
from t1reg_classic.export.agreement import bland_altman
from t1reg_classic.simulate import Lesion, simulate

CASE = {"shape": (112, 96), "snr": 80, "lesion": Lesion(24), "breathing_mm": 12}


def t1moco(*words, status=0):
    run = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert run.exit_code == status, run.output
    return run


@pytest.fixture(scope="module")
def examined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examined")
    for number, after in ((8, False), (31, True)):
        series = simulate(6, post_contrast=after, **CASE).series
        affine = AFFINE * [1.5 / 1.25, 1.5 / 1.75, 1, 1]
        tags = {"LossyImageCompression": "01", "AcquisitionTime": f"10{number:02}00"}
        save(
            folder / "scanner", dicom_series(series.frames, series.times_ms, number, affine, **tags)
        )
    t1moco("register", folder / "scanner", "-o", folder / "out", "--no-report")
    return folder


@pytest.fixture
def pair(examined, tmp_path):
    shutil.copytree(examined / "out", tmp_path / "out")
    return [t1.open_result(folder) for folder in sorted((tmp_path / "out").glob("series-*"))]


def series_in(folder):
    return {path.parent.name: pydicom.dcmread(path) for path in folder.rglob("0001.dcm")}


def test_a_result_gives_maps_contours_and_a_page_at_any_time(pair, tmp_path):
    native, post = pair
    t1moco("dicom", native.folder, "--post", post.folder, "--hct", "42%", "-o", tmp_path / "pacs")
    written = series_in(tmp_path / "pacs")
    assert set(written) == {"t1", "t1_sd", "corrected", "ecv", "contours", "page"}
    labels = native.labels()[:, :, 0]
    step = written["ecv"].RealWorldValueMappingSequence[0].RealWorldValueSlope
    assert np.median(step * written["ecv"].pixel_array.T[labels == 2]) == pytest.approx(27, abs=2)
    contours = highdicom.seg.Segmentation.from_dataset(written["contours"])
    drawn = contours.get_pixels_by_source_instance(
        [written["t1"].SOPInstanceUID], combine_segments=True
    )
    np.testing.assert_array_equal(drawn[0].T, labels)
    assert np.ptp(written["page"].pixel_array.astype(int), axis=2).max() > 100  # it is in colour
    level = native.hearts[0].level
    assert (
        f"native {level} {native.meta.quality.worst.verdict.upper()}"
        in written["t1"].SeriesDescription
    )
    for own in written.values():
        assert (own.PatientID, own.StudyInstanceUID) == (PATIENT["PatientID"], "2.25.1")
        assert own.LossyImageCompression == "01"
    if shutil.which("dciodvfy"):
        for path in (tmp_path / "pacs").rglob("0001.dcm"):
            report = subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr
            assert "Error" not in report, path


def test_a_reviewed_map_says_so_and_shares_no_number_or_uid(pair, tmp_path):
    _, post = pair
    first, again = (series_in(t1.save_dicom(post, tmp_path / name))["t1"] for name in "ab")
    assert (first.SeriesNumber, first.SOPInstanceUID) == (again.SeriesNumber, again.SOPInstanceUID)
    decisions.decide(post, decisions.ExcludeFrame(2), decisions.SetLevel("apical"))
    mended = series_in(t1.save_dicom(post, tmp_path / "c"))["t1"]
    assert all(word in mended.SeriesDescription for word in ("post-contrast apical", "no frame 2"))
    for keyword in ("SeriesNumber", "SeriesInstanceUID", "SOPInstanceUID"):
        assert mended[keyword].value != first[keyword].value
    wanted = np.nan_to_num(t1.fit(post.corrected, exclude=[2]).t1_ms[..., 0])
    np.testing.assert_allclose(mended.pixel_array.T, wanted, atol=1)
    decisions.decide(post, decisions.Reject("blurred"))
    with pytest.raises(t1.InputError, match="rejected"):
        t1.save_dicom(post, tmp_path / "d")


def test_a_refit_and_a_moved_source_find_their_own_series(pair, examined, tmp_path):
    native, _ = pair
    t1moco("fit", native.folder, "--exclude", "3", "-o", tmp_path / "refit")
    refit = series_in(t1.save_dicom(tmp_path / "refit", tmp_path / "a"))["t1"]
    assert refit.PatientID == PATIENT["PatientID"]
    (tmp_path / "out" / "sources.csv").unlink()
    assert "--source" in t1moco("dicom", native.folder, "-o", tmp_path / "b", status=1).stderr
    other = simulate(7, **CASE).series
    save(tmp_path / "other", dicom_series(other.frames, other.times_ms, 8, native.geometry.affine))
    for file in (examined / "scanner").iterdir():
        renamed = pydicom.dcmread(file)
        renamed.PatientID, renamed.StudyInstanceUID = "OTHER", "2.25.9"
        renamed.save_as(tmp_path / "other" / f"copy-{file.name}")
    with pytest.raises(t1.InputError, match="source series is not under"):
        t1.save_dicom(native, tmp_path / "b", source=tmp_path / "other")
    assert series_in(t1.save_dicom(native, tmp_path / "b", source=examined / "scanner"))


def test_the_default_range_shows_the_wall_and_a_chosen_one_is_kept(pair):
    native, post = pair
    wall_ms = t1.segments(native).rows[-2]["t1_median_ms"]
    low, high = t1.figure(native).axes[0].images[0].get_clim()
    assert 0.55 * wall_ms < low < 0.8 * wall_ms and 1.2 * wall_ms < high < 1.6 * wall_ms
    assert len({axes.images[0].get_clim() for axes in t1.figure(pair).axes if axes.images}) == 2
    axes = t1.figure(post, limits=(100, 900), colours="gray", contours=False).axes[0]
    assert (axes.images[0].get_clim(), axes.images[0].cmap.name) == ((100, 900), "gray")
    assert not axes.patches and len(t1.figure(post).axes[0].patches) == 2


def test_before_and_after_shows_the_uncorrected_fit(pair):
    before, after = (a.images[0].get_array() for a in t1.figure(pair[0], "before-after").axes[:2])
    source = t1.read(t1.io.sources.read_sources(pair[0].folder.parent)[pair[0].name].parent)[0]
    for shown, maps in ((before, t1.fit(source)), (after, pair[0].maps)):
        np.testing.assert_allclose(
            np.sort(shown.compressed()), np.sort(maps.t1_ms[maps.status == 0])
        )


def test_the_command_writes_each_format_on_white(pair, tmp_path):
    native, post = (result.folder for result in pair)
    t1moco("figure", native, "--kind", "bullseye", "-o", tmp_path / "a.svg")
    value = t1.segments(native).rows[0]["t1_median_ms"]
    assert f">{value:.0f}" in (tmp_path / "a.svg").read_text("utf-8")
    t1moco("figure", native, "--kind", "ecv", "--post", post, "--hct", 42, "-o", tmp_path / "a.pdf")
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    t1moco("figure", native, "-o", tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        assert image.getpixel((0, 0))[:3] == (255, 255, 255)
        assert image.info["dpi"] == pytest.approx((600, 600), abs=1)
    for words, cause in (
        (["-o", tmp_path / "a.png"], "--overwrite"),
        (["-o", tmp_path / "a.bmp"], ".svg"),
        (["--colours", "plaid"], "unknown colours"),
        (["--kind", "ecv"], "--post"),
    ):
        assert cause in t1moco("figure", native, *words, status=1).stderr


def test_bland_altman_draws_the_bias_and_the_limits_of_agreement():
    lines = bland_altman([1010, 1020, 1030], [1000, 1000, 1000]).axes[0].lines
    assert [line.get_ydata()[0] for line in lines[1:]] == pytest.approx([20, 0.4, 39.6])
