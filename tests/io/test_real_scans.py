"""Vendor files, against the scanners' own maps."""

import numpy as np
import pydicom
import pytest

from t1reg_classic import fit, io, register


def scanner_t1(folder):
    return io.scan(folder).found[0].load_scanner_t1()[..., 0]


def test_siemens_shmolli_phantom(shared):
    folder = shared / "scans" / "siemens-shmolli-phantom"
    (series,) = io.read(folder)
    assert (series.scheme, series.signed) == ("shmolli", True)
    t1 = fit(series).t1_ms[..., 0]
    scanner = pydicom.dcmread(next(folder.glob("*T1MAP*/*0002.dcm"))).pixel_array.T
    np.testing.assert_array_equal(np.nan_to_num(scanner_t1(folder)), scanner)
    for i in (153, 185, 217):
        for j in (130, 163, 195):
            tube = np.s_[i - 3 : i + 4, j - 3 : j + 4]
            assert abs(np.median(t1[tube]) / np.median(scanner[tube]) - 1) < 0.005


def test_philips_enhanced_molli(shared):
    folder = shared / "scans" / "philips-enhanced-molli-kidney"
    (series,) = io.read(folder)
    source = pydicom.dcmread(folder / "IM_0001")
    scaling = source.PerFrameFunctionalGroupsSequence[8].PixelValueTransformationSequence[0]
    scanner = source.pixel_array[8].T * scaling.RescaleSlope + scaling.RescaleIntercept
    np.testing.assert_allclose(np.nan_to_num(scanner_t1(folder)), scanner.clip(0), atol=0.01)
    last = series.frames[:, :, 0, -1]
    tissue = (scanner >= 200) & (scanner <= 2500) & (last > last.max() / 10)
    assert abs(np.nanmedian(fit(series).t1_ms[tissue, 0] / scanner[tissue]) - 1) < 0.005


def test_overflowed_kidney_is_not_signed(shared):
    (series,) = io.read(shared / "scans" / "kidney-molli-breathing")
    assert not series.signed
    assert np.nanmin(series.frames) >= 0
    assert np.nanmax(series.frames) > 2**15


# Each sphere's column, row and T1 in ms, the longest first.
SPHERES = {
    "siemens": [
        (134, 104, 742),
        (120, 124, 504),
        (98, 133, 354),
        (75, 127, 256),
        (60, 108, 179),
        (60, 84, 132),
    ],
    "ge": [
        (173, 141, 692),
        (154, 166, 500),
        (124, 177, 352),
        (93, 167, 251),
        (75, 142, 175),
        (76, 110, 128),
    ],
    "philips": [
        (133, 109, 706),
        (118, 127, 500),
        (95, 133, 354),
        (73, 125, 252),
        (59, 105, 176),
        (61, 82, 130),
    ],
}


@pytest.mark.parametrize("vendor", SPHERES)
@pytest.mark.parametrize("registered", [False, True])
def test_spin_echo_phantoms(shared, vendor, registered):
    (series,) = io.read(shared / "scans" / "ir-phantoms" / vendor)
    t1 = fit(register(series).apply(series) if registered else series).t1_ms[..., 0]
    ratios = [np.median(t1[i - 2 : i + 3, j - 2 : j + 3]) / true for i, j, true in SPHERES[vendor]]
    assert (np.abs(np.subtract(ratios, 1)) < [0.06, *[0.03] * 5]).all()
