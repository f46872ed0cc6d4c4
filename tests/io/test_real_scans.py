"""Vendor files, against the scanners' own maps."""

import numpy as np
import pydicom

from t1reg_classic import fit, io


def test_siemens_shmolli_phantom(shared):
    folder = shared / "scans" / "siemens-shmolli-phantom"
    (series,) = io.read(folder)
    assert (series.scheme, series.signed) == ("shmolli", True)
    t1 = fit(series).t1_ms[..., 0]
    scanner = pydicom.dcmread(next(folder.glob("*T1MAP*/*0002.dcm"))).pixel_array.T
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
    last = series.frames[:, :, 0, -1]
    tissue = (scanner >= 200) & (scanner <= 2500) & (last > last.max() / 10)
    assert abs(np.nanmedian(fit(series).t1_ms[tissue, 0] / scanner[tissue]) - 1) < 0.005


def test_overflowed_kidney_is_not_signed(shared):
    (series,) = io.read(shared / "scans" / "kidney-molli-breathing")
    assert not series.signed
    assert np.nanmin(series.frames) >= 0
    assert np.nanmax(series.frames) > 2**15
