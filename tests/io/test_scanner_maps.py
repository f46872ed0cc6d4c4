"""The scanner's own map goes with the series that it was made from, or with none."""

import numpy as np
import pytest
from scanner_files import MOLLI, dicom_series, private, save, save_image, seconds, signal, true_t1

from t1reg_classic import InputError, io

T1 = np.rint(np.nan_to_num(true_t1()))
MAP = ["DERIVED", "PRIMARY", "T1 MAP", "MOCO", "T1"]


def t1_map(number, values=T1, **tags):
    return dicom_series(values[..., None], [np.inf], number, **{"ImageType": MAP} | tags)


def maps_of(folder, **options):
    maps = [found.load_scanner_t1() for found in io.scan(folder, **options).found]
    return [None if t1 is None else float(np.nanmedian(t1 / true_t1()).round(2)) for t1 in maps]


def test_each_repeat_gets_its_own_map(tmp_path):
    files = dicom_series(number=5) + dicom_series(np.abs(signal()) + 1, number=8)
    files += dicom_series(number=9, ImageType=["ORIGINAL", "PRIMARY", "M", "MOCO"])
    files += t1_map(7) + t1_map(10, T1 // 2) + t1_map(11, T1 // 9, SeriesDescription="T1 error")
    save(tmp_path, files)
    assert maps_of(tmp_path) == [1, 0.5]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"SeriesNumber": 7}, [None, 1]),
        ({"SeriesNumber": 30}, [None, None]),
        ({"SeriesNumber": None}, [None, None]),
        ({"SeriesNumber": None, "AcquisitionTime": "100003"}, [1, None]),
        ({"SeriesNumber": 7, "AcquisitionTime": "102500"}, [None, None]),
        ({"SeriesNumber": 7, "PatientID": "another"}, [None, None]),
    ],
)
def test_one_map_and_two_repeats(tmp_path, tags, expected):
    files = dicom_series(number=5, AcquisitionTime="100000")
    save(tmp_path, files + dicom_series(number=6, AcquisitionTime="100100") + t1_map(7, **tags))
    assert maps_of(tmp_path) == expected


def test_philips_map_is_not_divided_by_the_scale_slope(tmp_path):
    files = dicom_series() + t1_map(
        8, T1 // 2, InstanceNumber=9, RescaleSlope=2, RescaleIntercept=0
    )
    for file in files:
        private(file, 0x2005, "Philips MR Imaging DD 001", 0x0E, "FL", 0.25)
    save(tmp_path, files)
    assert maps_of(tmp_path) == [1]


def test_dcm2niix_map_file(tmp_path):
    fields = {"SeriesDescription": "MOLLI", "InversionTime": seconds(MOLLI), "SeriesNumber": 5}
    save_image(tmp_path / "a.nii", np.abs(signal()), **fields)
    save_image(tmp_path / "b.nii", T1, ImageType=MAP, SeriesNumber=7)
    assert maps_of(tmp_path) == [1]


def test_maps_that_dcm2niix_put_among_the_frames(tmp_path):
    values = np.insert(np.abs(signal()), [1, 2], T1[..., None], axis=3)
    kind = ["ORIGINAL", "PRIMARY", "T1", "MIXED"]
    save_image(tmp_path / "a.nii", values, SeriesDescription="MOLLI", ImageType=kind)
    with pytest.raises(InputError, match="maps among its frames"):
        io.read(tmp_path)
    np.testing.assert_array_equal(io.read(tmp_path, times_ms=MOLLI)[0].frames, np.abs(signal()))
    assert maps_of(tmp_path, times_ms=MOLLI) == [1]
