"""What must not change the map, and what damage may and may not do."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scanner_files import MOLLI, dicom_series, save, save_image, seconds, signal, true_t1

from t1reg_classic import InputError, fit, io

MAGNITUDE = np.abs(signal())
TISSUE = np.isfinite(true_t1())


def map_of(folder):
    return [fit(series).t1_ms[TISSUE] for series in io.read(folder)]


def write(folder, form, order=range(8), scale=1):
    values, times = MAGNITUDE[..., order], np.array(MOLLI)[order]
    if form == ".dcm":
        return save(folder, dicom_series(values, times, RescaleSlope=scale, RescaleIntercept=0))
    sidecar = {"SeriesDescription": "MOLLI", "InversionTime": seconds(times)}
    path = save_image(Path(folder, f"f{form}"), (values * scale).astype(np.float32), **sidecar)
    return [path, path.with_name("f.json")]


@cache
def expected():
    with tempfile.TemporaryDirectory() as folder:
        write(folder, ".nii")
        (t1,) = map_of(folder)
    np.testing.assert_allclose(t1, 0.9 * true_t1()[TISSUE], rtol=0.02)
    return t1


@given(
    st.sampled_from([".dcm", ".nii.gz"]), st.permutations(range(8)), st.sampled_from([1e-3, 1, 1e7])
)
def test_frame_order_and_scale(form, order, scale):
    with tempfile.TemporaryDirectory() as folder:
        write(folder, form, order, scale)
        np.testing.assert_allclose(map_of(folder), [expected()], rtol=1e-4)


@given(st.permutations(range(8)))
def test_file_order(order):
    with tempfile.TemporaryDirectory() as folder:
        for path, place in zip(write(folder, ".dcm"), order, strict=True):
            Path(folder, str(place % 3)).mkdir(exist_ok=True)
            path.rename(Path(folder, str(place % 3), str(place)))
        np.testing.assert_array_equal(map_of(folder), [expected()])


@pytest.mark.parametrize("form", [".dcm", ".nii", ".nii.gz", ".nrrd", ".mha"])
@given(which=st.integers(0, 7), share=st.floats(0, 0.999))
def test_truncation_is_refused(form, which, share):
    with tempfile.TemporaryDirectory() as folder:
        paths = write(folder, form)
        path = paths[which % len(paths)]
        path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
        try:
            maps = map_of(folder)
        except InputError as error:
            assert path.name in str(error)
        else:  # only a trailer was lost
            np.testing.assert_array_equal(maps, [expected()])


@settings(max_examples=80)
@given(st.sampled_from([".dcm", ".nii.gz"]), st.integers(0, 7), st.integers(0, 900))
def test_corruption_gives_a_refusal_or_the_right_map(form, which, start):
    """Uncompressed pixels have no checksum, so DICOM is damaged in its header only."""
    with tempfile.TemporaryDirectory() as folder:
        path = write(folder, form)[which if form == ".dcm" else 0]
        content = bytearray(path.read_bytes())
        start %= len(content) - 16 - (2 * TISSUE.size if form == ".dcm" else 0)
        content[start : start + 16] = np.random.default_rng(start + which).bytes(16)
        path.write_bytes(content)
        try:
            maps = map_of(folder)
        except InputError:
            return
        np.testing.assert_allclose(maps, [expected()], rtol=0.02)
