"""NIfTI, NRRD and MetaImage input, with sidecars as people, BIDS and dcm2niix write them."""

import gzip
import shutil
import subprocess

import nibabel
import numpy as np
import pytest
from scanner_files import (
    AFFINE,
    IR,
    MOLLI,
    SASHA,
    assert_reads_as,
    dicom_series,
    save,
    save_image,
    seconds,
    signal,
)

from t1reg_classic import Geometry, InputError, Series, io
from t1reg_classic.io.formats import nifti

MAGNITUDE = np.abs(signal(slices=2))
SIDECAR = {"SeriesDescription": "MOLLI", "InversionTime": seconds(MOLLI)}
SUFFIXES = [".nii.gz", ".nii", ".nrrd", ".mha", ".mhd", ".nhdr"]


def only(path, **options):
    (series,) = io.read(path, **options)
    return series


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_four_axes(tmp_path, suffix):
    path = save_image(tmp_path / f"Quill{suffix}", MAGNITUDE, **SIDECAR)
    for source in (path, tmp_path):
        assert_reads_as(only(source), MAGNITUDE, MOLLI, "molli")
    assert only(path).name == only(tmp_path).name
    assert "uill" not in only(path).name


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_frames_on_the_third_axis(tmp_path, suffix):
    save_image(tmp_path / f"frames{suffix}", MAGNITUDE[:, :, 0])
    assert_reads_as(only(tmp_path, times_ms=MOLLI), MAGNITUDE[:, :, :1], MOLLI, "molli")
    assert only(tmp_path).scheme == "none"


def test_one_list_per_slice(tmp_path):
    times = [MOLLI, np.add(MOLLI, 15)]
    save_image(tmp_path / "f.nii", MAGNITUDE, **SIDECAR | {"InversionTime": seconds(times)})
    assert_reads_as(only(tmp_path), MAGNITUDE, times, "molli")
    assert_reads_as(only(tmp_path, times_ms=times[::-1]), MAGNITUDE, times[::-1], "molli")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (0.11, "same inversion time"),
        (seconds(MOLLI[:7]), "need 8"),
        (list(MOLLI), "wrong unit"),
        ([None, *seconds(MOLLI[1:])], "1 of 8"),
        ([[0.1, 0.2], [0.3]], "unequal length"),
        ("soon", "text"),
    ],
)
def test_bad_sidecar_times_are_refused_until_given(tmp_path, value, cause):
    save_image(tmp_path / "f.nii", MAGNITUDE, **SIDECAR | {"InversionTime": value})
    with pytest.raises(InputError, match=cause):
        io.read(tmp_path)
    assert_reads_as(only(tmp_path, times_ms=MOLLI), MAGNITUDE, MOLLI, "molli")
    assert only(tmp_path, scheme="none").scheme == "none"


@pytest.mark.parametrize(("times", "cause"), [(MOLLI[1:], "need 8"), (seconds(MOLLI), "unit")])
def test_bad_given_times(tmp_path, times, cause):
    with pytest.raises(InputError, match=cause):
        io.read(save_image(tmp_path / "f.nii", MAGNITUDE), times_ms=times)


def test_bids_irt1_with_phase_and_a_map(tmp_path):
    times = np.geomspace(50, 4000, 11).round()
    values = signal(times, slices=2)
    turned = values * np.exp(0.35j * np.arange(20)[:, None, None, None])
    for subject in ("01", "02"):
        folder = tmp_path / f"sub-{subject}" / "anat"
        for frame, time in enumerate(times):
            for part, data in (("mag", abs(turned)), ("phase", np.angle(turned))):
                name = f"sub-{subject}_inv-{frame + 1}_part-{part}_IRT1.nii.gz"
                save_image(
                    folder / name, data[..., frame], InversionTime=time / 1000, SeriesNumber=frame
                )
        save_image(folder / f"sub-{subject}_T1map.nii.gz", values[..., 0], Units="s")
    first, second = io.read(tmp_path)
    assert first.name != second.name
    assert (first.scheme, first.signed, first.times_ms[1].tolist()) == ("ir", True, times.tolist())
    np.testing.assert_allclose(first.real_frames()[2:18, 3:12], values[2:18, 3:12], atol=0.01)


def test_dcm2niix_files_split_by_trigger_time(tmp_path):
    for number, offset in ((4, 0), (21, 7)):
        for frame, time in enumerate(MOLLI):
            fields = {"SeriesNumber": number, "SeriesDescription": "MOLLI", "InversionTime": 0.11}
            data = MAGNITUDE[..., frame] + offset
            save_image(tmp_path / f"x_{number}_t{time}.nii", data, TriggerDelayTime=time, **fields)
    native, post = io.read(tmp_path)
    order = np.argsort(MOLLI)
    assert_reads_as(native, MAGNITUDE[..., order], sorted(MOLLI), "molli")
    assert_reads_as(post, MAGNITUDE[..., order] + 7, sorted(MOLLI), "molli")


@pytest.mark.skipif(not shutil.which("dcm2niix"), reason="dcm2niix is not installed")
def test_what_dcm2niix_makes_of_one_series_per_time(tmp_path):
    values = np.abs(signal(IR, slices=2))
    for frame, time in enumerate(IR):
        tags = {"SeriesDescription": f"se TI{time}", "ScanningSequence": ["SE", "IR"]}
        save(tmp_path / "in", dicom_series(values[..., [frame]], [time], frame + 2, **tags))
    subprocess.run(["dcm2niix", "-o", tmp_path, tmp_path / "in"], check=True, capture_output=True)
    shutil.rmtree(tmp_path / "in")
    series = only(tmp_path)
    assert (series.scheme, series.times_ms[0].tolist()) == ("ir", list(IR))
    np.testing.assert_array_equal(series.frames[:, ::-1], values)


def test_numbered_files_with_given_times(tmp_path):
    times = np.geomspace(50, 4000, 11).round()
    values = np.abs(signal(times, slices=2))
    for frame in range(11):
        save_image(tmp_path / f"frame{frame}.nii", values[..., frame])
    assert_reads_as(only(tmp_path, times_ms=times, scheme="ir"), values, times, "ir")


def test_masks_and_results_beside_a_series_are_not_input(tmp_path):
    save_image(tmp_path / "frames.nii", MAGNITUDE, **SIDECAR)
    save_image(tmp_path / "labels.nii", np.ones_like(MAGNITUDE))
    result = tmp_path / "out" / "one"
    save_image(result / "corrected.nii.gz", MAGNITUDE + 1, **SIDECAR)
    save_image(result / "t1.nii.gz", MAGNITUDE[..., 0])
    (result / "result.json").write_text("{}")
    save_image(tmp_path / "out" / ".two.partial" / "corrected.nii.gz", MAGNITUDE, **SIDECAR)
    assert_reads_as(only(tmp_path, times_ms=MOLLI), MAGNITUDE, MOLLI, "molli")
    for asked in (result, result.parent):
        assert_reads_as(only(asked), MAGNITUDE + 1, MOLLI, "molli")


def test_a_damaged_file_fails_alone(tmp_path):
    save_image(tmp_path / "a.nii.gz", MAGNITUDE, **SIDECAR)
    save_image(tmp_path / "b.nii.gz", MAGNITUDE, **SIDECAR).write_bytes(b"nonsense")
    save_image(tmp_path / "c.nii.gz", MAGNITUDE, **SIDECAR)
    (tmp_path / "c.json").write_text('{"InversionTime": [0.1,')
    problems = [found.problem for found in io.scan(tmp_path).found]
    assert ["b.nii.gz" in problems[0], "c.json" in problems[1], problems[2]] == [True, True, None]


def test_checksum_is_verified(tmp_path):
    path = save_image(tmp_path / "f.nii.gz", MAGNITUDE, **SIDECAR)
    stored = bytearray(gzip.compress(gzip.decompress(path.read_bytes()), 0))
    stored[3000] ^= 0x10
    path.write_bytes(stored)
    with pytest.raises(InputError, match="damaged"):
        io.read(path)


@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nhdr", ".mhd"])
def test_damage_in_compressed_itk_formats_is_noticed(tmp_path, suffix):
    path = save_image(tmp_path / f"f{suffix}", MAGNITUDE, **SIDECAR)
    data = max(tmp_path.iterdir(), key=lambda file: file.stat().st_size)
    whole = data.read_bytes()
    for at in range(len(whole) - 2000, len(whole), 250):
        data.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        with pytest.raises(InputError, match="damaged"):
            io.read(path)


def test_absurd_size_is_refused_from_the_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((30_000, 30_000, 3000, 8))
    (tmp_path / "f.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(InputError, match="past the limit"):
        io.read(tmp_path / "f.nii")


def test_signedness(tmp_path):
    def read(values):
        return only(save_image(tmp_path / "f.nii", values, **SIDECAR))

    assert read(signal()).signed
    assert read((signal() * 21).astype(np.int16)).signed
    ringing = read(np.where(MAGNITUDE < 4, -MAGNITUDE, MAGNITUDE))
    assert not ringing.signed
    np.testing.assert_array_equal(ringing.frames, MAGNITUDE)
    spiked = MAGNITUDE.copy()
    spiked[5, 5, 0, 2] = -30_000
    assert not read(spiked).signed
    assert np.argwhere(np.isnan(read(spiked).frames)).tolist() == [[5, 5, 0, 2]]
    for gain in (23, 35):
        overflowed = read((MAGNITUDE * gain).astype(np.uint16).view(np.int16))
        assert not overflowed.signed
        np.testing.assert_array_equal(overflowed.frames, MAGNITUDE * gain)


@pytest.mark.parametrize(
    ("values", "times", "scheme", "signed"),
    [
        (signal() * np.exp(1j), MOLLI, "molli", True),
        (np.abs(signal()), MOLLI, "molli", True),
        (np.abs(signal(SASHA, depth=1)), SASHA, "sasha", False),
        (np.abs(signal()), [0, *MOLLI[1:]], "ir", False),
        (np.abs(signal()), MOLLI, "none", False),
        (np.abs(signal()), None, "none", False),
    ],
)
def test_written_series_reads_back(tmp_path, values, times, scheme, signed):
    values[0, 0] = np.nan
    series = Series(values, Geometry(values.shape[:3], AFFINE), times, scheme, signed)
    io.write_series(series, tmp_path / "s.nii.gz")
    back = only(tmp_path)
    np.testing.assert_array_equal(back.frames, series.frames)
    np.testing.assert_array_equal(back.times_ms, series.times_ms)
    assert (back.scheme, back.signed) == (scheme, signed)
    assert back.geometry.matches(series.geometry)


def test_nifti_agrees_with_nibabel(tmp_path):
    for kind in (nibabel.Nifti1Image, nibabel.Nifti2Image):
        image = kind(MAGNITUDE / 7, np.diag([1e-3, 1e-3, 1e-3, 1]) @ AFFINE, dtype=np.int16)
        image.header.set_xyzt_units("meter")
        image.header["descrip"] = b"Quill"
        nibabel.save(image, tmp_path / "scaled.nii.gz")
        data, geometry = nifti.read(tmp_path / "scaled.nii.gz")
        np.testing.assert_allclose(data, MAGNITUDE / 7, atol=0.01)
        nifti.write(tmp_path / "again.nii", data, geometry)
        np.testing.assert_allclose(nibabel.load(tmp_path / "again.nii").affine, AFFINE, atol=1e-4)
        assert b"Quill" not in (tmp_path / "again.nii").read_bytes()
