"""Scaling is undone where it is known, and frames that are not on one curve are refused."""

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from scanner_files import (
    IR,
    MOLLI,
    assert_reads_as,
    dicom_series,
    private,
    save,
    save_image,
    seconds,
    signal,
    true_t1,
)

from t1reg_classic import InputError, fit, io
from t1reg_classic.io.formats.sidecar import read_series

MAGNITUDE = np.abs(signal())
TISSUE = np.isfinite(true_t1())
GAINS = np.array([1.0, 1.3, 0.8, 1.1, 1.6])
MSASHA = (np.inf, 300, 300, 600, 600, 600, 600, 600)


def only(folder, **options):
    (series,) = io.read(folder, **options)
    return series


def series_per_time(values, **tags):
    tags |= {"SeriesDescription": "se", "ScanningSequence": "IR"}
    return [dicom_series(values[..., [k]], [t], 3 + k, **tags)[0] for k, t in enumerate(IR)]


@pytest.mark.parametrize("form", ["dicom", "sidecar"])
def test_repetition_time_that_grows_with_the_inversion_time(tmp_path, form):
    repetition_ms = np.maximum(1000, 1.5 * np.array(IR) + 60)
    recovery = 1 - 2 * np.exp(-np.array(IR) / true_t1()[..., None])
    values = np.nan_to_num(
        np.abs(3000 * (recovery + np.exp(-repetition_ms / true_t1()[..., None])))
    )
    if form == "dicom":
        files = series_per_time(values)
        for file, time in zip(files, repetition_ms, strict=True):
            file.RepetitionTime = time
        save(tmp_path, files)
    for k, time in enumerate(seconds(IR) if form == "sidecar" else ()):
        fields = {"InversionTime": time, "RepetitionTime": repetition_ms[k] / 1000}
        save_image(tmp_path / f"sub-1_inv-{k}_IRT1.nii", values[..., k], **fields)
    series = only(tmp_path)
    np.testing.assert_allclose(fit(series).t1_ms[TISSUE], true_t1()[TISSUE], rtol=0.02)
    io.write_series(series, tmp_path / "again.nii.gz")
    for again in (only(tmp_path / "again.nii.gz"), read_series(tmp_path / "again.nii.gz")):
        np.testing.assert_allclose(again.repetition_ms, [repetition_ms])


@pytest.mark.parametrize("displayed", [False, True])
def test_philips_slopes_in_sidecars(tmp_path, displayed):
    values = np.abs(signal(IR))
    for k, time in enumerate(seconds(IR)):
        save_image(
            tmp_path / f"se_{k}01.nii",
            values[..., k] * (2 * GAINS[k] if displayed else 1),
            **{"Manufacturer": "Philips", "ScanningSequence": "IR", "SeriesNumber": 100 * k + 901},
            **{"PhilipsRescaleSlope": 2, "PhilipsScaleSlope": GAINS[k], "InversionTime": time},
            UsePhilipsFloatNotDisplayScaling=int(not displayed),
        )
    assert_reads_as(only(tmp_path), values, IR, "ir")


def test_philips_series_per_time_without_slopes(tmp_path):
    save(tmp_path, series_per_time(np.abs(signal(IR)) * GAINS, Manufacturer="Philips"))
    with pytest.raises(InputError, match=r"scale slope Philips \(2005,100E\)"):
        io.read(tmp_path)


@pytest.mark.parametrize("element", [0x95, 0x96])
def test_receiver_gain(tmp_path, element):
    for name, steps in (("equal", [9] * 5), ("unequal", [9, 9, 9, 9, 8])):
        files = series_per_time(np.abs(signal(IR)), Manufacturer="GE MEDICAL SYSTEMS")
        for file, step in zip(files, steps, strict=True):
            private(file, 0x0019, "GEMS_ACQU_01", element, "SS", step)
        save(tmp_path / name, files)
    assert_reads_as(only(tmp_path / "equal"), np.abs(signal(IR)), IR, "ir")
    with pytest.raises(InputError, match="receiver gain"):
        io.read(tmp_path / "unequal")


def eight_bits(values, **tags):
    files = dicom_series(values, BitsAllocated=8, BitsStored=8, HighBit=7, **tags)
    for k, file in enumerate(files):
        file.PixelData = values[:, :, 0, k].T.astype(np.uint8).tobytes()
    return files


def test_eight_bits_are_read_only_with_slopes_that_undo_them(tmp_path):
    slopes = MAGNITUDE.max(axis=(0, 1, 2)) // 250 + 1
    files = eight_bits(MAGNITUDE // slopes)
    save(tmp_path / "lost", files)
    with pytest.raises(InputError, match="8 bits"):
        io.read(tmp_path / "lost")
    for file, slope in zip(files, slopes, strict=True):
        file.RescaleSlope, file.RescaleIntercept = slope, 0
    save(tmp_path / "known", files)
    np.testing.assert_allclose(only(tmp_path / "known").frames, MAGNITUDE, atol=slopes.max())


def test_frames_that_were_each_normalised(tmp_path):
    values = MAGNITUDE + np.random.default_rng(0).random(MAGNITUDE.shape)
    values /= values.max(axis=(0, 1))
    save_image(tmp_path / "f.nii", values, SeriesDescription="MOLLI", InversionTime=seconds(MOLLI))
    with pytest.raises(InputError, match="peak of 1,"):
        io.read(tmp_path)


@pytest.mark.parametrize("form", ["12 bits", "short of 16 bits", "converted", "signed"])
def test_saturated_samples_are_missing(tmp_path, form):
    top = 4095 if form == "12 bits" else 3500
    true = np.rint((signal() if form == "signed" else MAGNITUDE) * top / 1300)
    values = true.clip(-900 if form == "signed" else 0, top)
    if form == "converted":
        save_image(tmp_path / "f.nii", values * 0.37, Scheme="molli", InversionTime=seconds(MOLLI))
    else:
        bits = 12 if form == "12 bits" else 16
        save(tmp_path, dicom_series(values, BitsStored=bits, HighBit=bits - 1))
    series = only(tmp_path)
    assert np.isnan(series.frames[true != values]).all()
    assert np.isnan(series.frames).sum() <= (true != values).sum() + 20
    assert "saturated" in series.source.notes[-1]


def test_a_phantom_with_no_noise_is_not_saturated(tmp_path):
    values = np.zeros((20, 14, 1, 8))
    values[3:15, 3:12] = np.rint(np.abs(1000 * (1 - 2 * np.exp(-np.array(MOLLI) / 250))))
    save(tmp_path, dicom_series(values))
    assert_reads_as(only(tmp_path), values, MOLLI, "molli")


@pytest.mark.parametrize(
    ("syntax", "codec", "options", "lossy"),
    [
        (uid.JPEGLSLossless, "jpegls", {}, False),
        (uid.JPEGLSNearLossless, "jpegls", {"level": 2}, True),
        (uid.JPEGExtended12Bit, "jpeg8", {"level": 100, "bitspersample": 12}, True),
    ],
)
def test_lossy_compression_is_recorded(tmp_path, syntax, codec, options, lossy):
    import imagecodecs

    files = dicom_series(BitsStored=12, HighBit=11)
    for k, file in enumerate(files):
        image = np.ascontiguousarray(MAGNITUDE[:, :, 0, k].T, np.uint16)
        code = getattr(imagecodecs, f"{codec}_encode")(image, **options)
        file.add(pydicom.DataElement("PixelData", "OB", encapsulate([bytes(code)])))
    save(tmp_path, files, syntax)
    series = only(tmp_path)
    np.testing.assert_allclose(series.frames, MAGNITUDE, atol=3 * lossy)
    assert series.source.acquisition.lossy == lossy


@pytest.mark.parametrize("sign", ["name", "comment", "echo time", "signal"])
def test_t2_prepared_frames(tmp_path, sign):
    values = np.abs(signal(MSASHA, depth=1))
    values[..., 5:] = np.rint(values[..., 5:] * (0.4 if sign == "signal" else 0.9))
    files = dicom_series(values, MSASHA, SeriesDescription="mSASHA" if sign == "name" else "SASHA")
    for file in files[5:]:
        file.ImageComments = "T2 prep. duration = 55 ms" * (sign == "comment")
        file.EchoTime = 55 * (sign == "echo time")
    save(tmp_path, files)
    with pytest.raises(InputError, match="T2-prepared"):
        io.read(tmp_path)
    t1 = fit(only(tmp_path, scheme="sasha"), exclude=[5, 6, 7]).t1_ms
    assert abs(np.nanmedian(t1[TISSUE] / true_t1()[TISSUE]) - 1) < 0.01
