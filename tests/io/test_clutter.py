"""Clutter never fails a run, and a refusal names its true cause."""

import os
import shutil

import numpy as np
import pytest
from pydicom import uid
from scanner_files import MOLLI, assert_reads_as, dicom_series, save, save_image, seconds, signal

from t1reg_classic import InputError, io
from t1reg_classic.io import Reason
from t1reg_classic.io.discovery.walk import walk

MAGNITUDE = np.abs(signal())
SIDECAR = {"SeriesDescription": "MOLLI", "InversionTime": seconds(MOLLI)}


def test_dicom_clutter(tmp_path):
    labelling = np.repeat([400, 800, 1200, 1600, 2400], 2)
    files = dicom_series(times=labelling, number=2, SeriesDescription="ep2d_pasl")
    files += dicom_series(times=labelling, number=3, SeriesDescription="x", ScanningSequence="EP")
    files += dicom_series(times=[700, 2500], number=4, SeriesDescription="mp2rage")
    tiled = {"InversionTime": None, "SeriesDescription": "dti", "ImagePositionPatient": None}
    files += dicom_series(number=5, **tiled)
    files += dicom_series(times=[0], ImageType=["DERIVED", "PRIMARY", "T1 MAP"], PixelSpacing=None)
    derived = {"ImageType": ["DERIVED", "SECONDARY", "M"], "SeriesDescription": "MOLLI fit"}
    files += dicom_series(times=[110] * 3, number=20, **derived)
    for number in (21, 22, 23):
        files += dicom_series(times=[110], number=number, SeriesDescription="T1 map")
    sound = dicom_series()
    for file in sound:
        file.PixelData += bytes(64)
        file.PatientWeight = "123456.789"
    for path in save(tmp_path, files + sound):
        path.write_bytes(path.read_bytes().replace(b"123456.789", b"ANONYMIZED"))
    (series,) = io.read(tmp_path)
    assert_reads_as(series, MAGNITUDE, MOLLI, "molli")


def test_nifti_clutter(tmp_path):
    save_image(tmp_path / "scan.nii", MAGNITUDE, **SIDECAR)
    save_image(tmp_path / "sub-1_dwi.nii", MAGNITUDE, PhaseEncodingDirection="j")
    save_image(tmp_path / "sub-1_asl.nii", MAGNITUDE, InversionTime=[0.5, 1])
    save_image(tmp_path / "sub-1_T1w.nii", MAGNITUDE[:, :, 0], EchoTime=0.003)
    save_image(tmp_path / "sub-1_T1map.nii", MAGNITUDE[..., 0], **SIDECAR)
    save_image(tmp_path / "t1map.nii", MAGNITUDE[..., 0], SeriesDescription="MOLLI")
    save_image(tmp_path / "b800.nii", MAGNITUDE, EchoTime=0.08)
    (tmp_path / "b800.bval").write_text("0 800")
    (tmp_path / "sub-1_bold.nii").write_text("a pointer to a file that was not fetched")
    (series,) = io.read(tmp_path)
    assert_reads_as(series, MAGNITUDE, MOLLI, "molli")


def test_a_name_that_ends_in_ph_is_no_phase(tmp_path):
    save_image(tmp_path / "scan.nii", MAGNITUDE, **SIDECAR)
    save_image(tmp_path / "scan_ph.nii", MAGNITUDE + 9, **SIDECAR)
    assert sorted(series.frames.min() for series in io.read(tmp_path)) == [0, 9]


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"Manufacturer": "Philips", "InversionTime": 0}, r"private tags.*2005,1572"),
        ({"Manufacturer": "Siemens", "InversionTime": None}, r"private tags.*0021,1189"),
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage}, "secondary capture"),
        ({"ImagePositionPatient": None}, r"dcm: it lacks ImagePositionPatient"),
    ],
)
def test_true_causes(tmp_path, tags, cause):
    save(tmp_path, dicom_series(**tags))
    with pytest.raises(InputError, match=cause):
        io.read(tmp_path)


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_an_archive_is_named(tmp_path, form):
    save(tmp_path / "scans", dicom_series())
    archive = shutil.make_archive(tmp_path / "in" / "a", form, tmp_path / "scans")
    for path in (archive, tmp_path / "in"):
        with pytest.raises(InputError, match="an archive"):
            io.read(path)


@pytest.mark.skipif(os.name != "posix", reason="links need privileges on Windows")
def test_broken_links_and_closed_folders_hide_nothing(tmp_path, monkeypatch):
    save_image(tmp_path / "p1" / "scan.nii", MAGNITUDE, **SIDECAR)
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "dead").symlink_to(tmp_path / "absent")
    (tmp_path / "closed").mkdir()
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda p: scandir(p / "x" if p.name == "closed" else p))
    scan = io.scan(tmp_path)
    assert [found.problem for found in scan.found] == [None]
    reasons = {file.name: part.reason for part in scan.skipped for file in part.files}
    assert reasons == {"closed": Reason.UNREADABLE} | dict.fromkeys(
        ["dead", "loop"], Reason.BROKEN_LINK
    )
    assert set(reasons) <= {path.name for path, files in walk([tmp_path], []) if not files}


def test_what_the_headers_say_of_the_scan(tmp_path):
    tags = {
        "MagneticFieldStrength": 1.5,
        "Manufacturer": "SIEMENS",
        "ManufacturerModelName": "Aera",
    }
    tags |= {"ContrastBolusAgent": "Gadovist", "ContrastBolusStartTime": "235000"}
    save(tmp_path, dicom_series(AcquisitionTime="234000", **tags))
    save(tmp_path, dicom_series(number=9, AcquisitionTime="000530", NominalInterval=800, **tags))
    native, post = (series.source.acquisition for series in io.read(tmp_path))
    assert (native.field_strength_t, native.vendor, native.model) == (1.5, "SIEMENS", "Aera")
    assert (native.after_contrast, native.minutes_since_contrast) == (False, None)
    assert (post.after_contrast, post.minutes_since_contrast, post.acquired_s) == (True, 15.5, 330)
    assert (native.heart_rate_bpm, post.heart_rate_bpm, post.numbers) == (66.7, 75, (9,))
