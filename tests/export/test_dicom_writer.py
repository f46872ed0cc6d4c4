import shutil
import subprocess

import numpy as np
import pydicom
import pytest
from scanner_files import MOLLI, PATIENT, SASHA, dataset, dicom_series, enhanced, save, signal

import t1reg_classic as t1
from t1reg_classic import io
from t1reg_classic.io.discovery.search import read_frames


def store(groups, time):
    groups.MRModifierSequence = [dataset(InversionTimes=[time])]


SOURCES = {
    "classic": lambda: dicom_series(np.abs(signal(slices=2))),
    "enhanced": lambda: [enhanced(dicom_series(), store)],
    "signed": lambda: dicom_series(signal(), MOLLI),
    "rescaled": lambda: dicom_series(RescaleSlope=1e4, RescaleIntercept=0),
    "sasha": lambda: dicom_series(np.abs(signal(SASHA, depth=1)), SASHA, SeriesDescription="SASHA"),
    "accented": lambda: dicom_series(SpecificCharacterSet="ISO_IR 192", PatientName="Żak^Zoë"),
}


@pytest.fixture(scope="module", params=SOURCES)
def written(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    save(folder / "source", SOURCES[request.param]())
    (found,) = io.scan(folder / "source").found
    options = t1.Options(None, dicom=True, report=False)
    result = t1.process(found, tmp_path_factory.mktemp("out"), options).result
    shutil.copytree(result.folder / "dicom", folder / "dicom")
    return folder, found.load(), result.maps


def test_maps_read_back(written):
    folder, series, maps = written
    for name, values in (("t1", maps.t1_ms), ("t1_sd", maps.t1_sd_ms)):
        stored, geometry = read_frames(folder / "dicom" / name)
        expected = np.nan_to_num(values.clip(1, 65_535))
        np.testing.assert_allclose(stored[..., 0], expected, atol=0.6)
        assert geometry.matches(series.geometry, 1e-4)


def test_frames_read_back_and_yield_to_their_source(written):
    folder, series, _ = written
    (back,) = io.read(folder / "dicom")
    np.testing.assert_allclose(back.frames, series.frames, atol=2e-4 * series.frames.max())
    np.testing.assert_array_equal(back.times_ms, series.times_ms)
    assert (back.scheme, back.signed) == (series.scheme, series.signed)
    assert [found.name for found in io.scan(folder).found] == [series.name]


def test_new_series_in_the_same_study(written):
    folder, series, _ = written
    source = pydicom.dcmread(series.source.files[0])
    files = [pydicom.dcmread(path) for path in (folder / "dicom").rglob("*.dcm")]
    assert len({file.SeriesInstanceUID for file in [source, *files]}) == 5
    assert len({file.SOPInstanceUID for file in files}) == len(files)
    for file in files:
        for keyword in (*PATIENT, "StudyInstanceUID"):
            assert file[keyword].value == source[keyword].value
        if file.Modality == "MR":
            assert file.FrameOfReferenceUID == source.FrameOfReferenceUID
        assert file.ImageType[:2] == ["DERIVED", "SECONDARY"]
        assert "research" in file.SeriesDescription


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dciodvfy (dicom3tools) is not installed")
def test_dciodvfy_finds_no_error(written):
    for path in (written[0] / "dicom").rglob("0001.dcm"):
        report = subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr
        assert ("SCImage" if path.parent.name == "page" else "MRImage") in report
        assert "Error" not in report
