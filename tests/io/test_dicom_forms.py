"""Each kind of DICOM export reads as the frames, times, scheme and geometry that went in."""

import pickle

import numpy as np
import pydicom
import pytest
from pydicom import uid
from scanner_files import (
    AFFINE,
    IR,
    MOLLI,
    SASHA,
    SHMOLLI,
    assert_reads_as,
    dataset,
    dicom_series,
    enhanced,
    private,
    save,
    signal,
)

from t1reg_classic import InputError, io

MAGNITUDE = np.abs(signal())
SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
MOCO = ["ORIGINAL", "PRIMARY", "M", "MOCO"]


def kind(value):
    return ["ORIGINAL", "PRIMARY", value]


def only(folder, **options):
    (series,) = io.read(folder, **options)
    return series


def with_trigger_times(times, values=None, **tags):
    files = dicom_series(values, times, InversionTime=None, **tags)
    for file, time in zip(files, times, strict=True):
        file.TriggerTime = time
    return files


def cine(number=3, **tags):
    values = 900 + 20 * np.sin(np.arange(12)) * np.ones((20, 14, 1, 1))
    return with_trigger_times(
        range(0, 840, 70), values, number=number, ScanningSequence="GR", **tags
    )


@pytest.mark.parametrize("syntax", [*SYNTAXES, uid.DeflatedExplicitVRLittleEndian])
def test_classic(tmp_path, syntax):
    save(tmp_path, dicom_series(), syntax)
    series = only(tmp_path)
    assert_reads_as(series, MAGNITUDE, MOLLI, "molli")
    assert series.source.times_from == "InversionTime"
    assert not series.signed


def test_big_endian(tmp_path):
    files = dicom_series()
    for file in files:
        file.PixelData = np.frombuffer(file.PixelData, "<u2").astype(">u2").tobytes()
    save(tmp_path, files, uid.ExplicitVRBigEndian)
    assert_reads_as(only(tmp_path), MAGNITUDE, MOLLI, "molli")


def test_no_preamble(tmp_path):
    for number, file in enumerate(dicom_series()):
        pydicom.dcmwrite(tmp_path / str(number), file, implicit_vr=True, little_endian=True)
    assert_reads_as(only(tmp_path), MAGNITUDE, MOLLI, "molli")


def compressed(tmp_path, compressor):
    import SimpleITK as sitk

    files = dicom_series(RescaleSlope=2, RescaleIntercept=0)
    for frame, file in enumerate(files):
        image = sitk.GetImageFromArray(MAGNITUDE[:, :, 0, frame].T.astype(np.uint16))
        sitk.WriteImage(image, tmp_path / "coded.dcm", useCompression=True, compressor=compressor)
        coded = pydicom.dcmread(tmp_path / "coded.dcm")
        file.add(coded["PixelData"])
    assert coded.file_meta.TransferSyntaxUID.is_compressed
    return save(tmp_path / "in", files, coded.file_meta.TransferSyntaxUID)


@pytest.mark.parametrize("compressor", ["JPEG", "JPEG2000"])
def test_compressed(tmp_path, compressor):
    compressed(tmp_path, compressor)
    assert_reads_as(only(tmp_path / "in"), MAGNITUDE, MOLLI, "molli", gain=2)


def test_corrupt_jpeg_is_refused(tmp_path):
    path = compressed(tmp_path, "JPEG")[4]
    content = path.read_bytes()
    path.write_bytes(content[:-150] + b"\xff\xd9" + content[-148:])
    with pytest.raises(InputError, match=path.name):
        io.read(tmp_path / "in")


def test_disc_with_clutter_and_duplicates(tmp_path):
    files = dicom_series()
    save(tmp_path / "a" / "b", files[5:], suffix="")
    save(tmp_path / "c", files[:6], suffix="")
    files[1].SOPInstanceUID = "2.25.99"
    save(tmp_path / "resent", [files[1]])
    save(tmp_path / "c", [dataset(SOPClassUID=uid.RawDataStorage, SOPInstanceUID="2.25.5", Rows=4)])
    save(tmp_path / ".trash", dicom_series(number=9))
    (tmp_path / "c" / "notes.txt").write_text("hello")
    (tmp_path / "c" / "loop").symlink_to(tmp_path)
    assert_reads_as(only(tmp_path), MAGNITUDE, MOLLI, "molli")
    assert [len(s.files) for s in io.scan(tmp_path).skipped if s.reason == "duplicates"] == [2]


@pytest.mark.parametrize("delay_ms", [0, 15])
def test_different_images_under_one_identity_are_refused(tmp_path, delay_ms):
    save(tmp_path / "a", dicom_series())
    save(tmp_path / "b", dicom_series(MAGNITUDE + 5, np.add(MOLLI, delay_ms))[2:4])
    with pytest.raises(InputError, match="claim to be the same image"):
        io.read(tmp_path)


def test_time_in_comments(tmp_path):
    files = dicom_series(InversionTime=110)
    for file, time in zip(files, MOLLI, strict=True):
        file.ImageComments = f"TIeff {time} ms"
    save(tmp_path, files)
    assert_reads_as(only(tmp_path), MAGNITUDE, MOLLI, "molli")


@pytest.mark.parametrize("tags", [{}, {"SeriesDescription": "x", "ScanningSequence": "GR"}])
def test_trigger_time_with_a_pulse_in_the_header_or_the_signal(tmp_path, tags):
    save(tmp_path, with_trigger_times(MOLLI, **tags))
    assert_reads_as(only(tmp_path), MAGNITUDE, MOLLI, "molli")


def test_trigger_time_that_counts_from_the_r_wave_is_refused(tmp_path):
    save(tmp_path, with_trigger_times([time + 550 for time in MOLLI]))
    with pytest.raises(InputError, match="implausible"):
        io.read(tmp_path)


def test_philips_look_locker(tmp_path):
    times = range(30, 3000, 150)
    files = with_trigger_times(times, SeriesDescription="WIP", ScanningSequence="GR")
    for file in files:
        private(file, 0x2001, "Philips Imaging DD 001", 0x1C, "CS", "INV")
    save(tmp_path, files)
    assert_reads_as(only(tmp_path), np.abs(signal(times)), times, "molli")


@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.parametrize("per_file", [1, 16])
@pytest.mark.parametrize("undefined_length", [(), (True,), (True, False)])
def test_siemens_xa(tmp_path, syntax, per_file, undefined_length):
    def store(groups, time):
        item = dataset()
        private(item, 0x0021, "SIEMENS MR SDI 02", 0x89, "FD", time)
        private(groups, 0x0021, "SIEMENS MR SDI 02", 0xFE, "SQ", [item])
        groups.MRModifierSequence = [dataset(InversionTimes=[110.0])]

    values = np.abs(signal(slices=2))
    frames = dicom_series(values)
    files = [enhanced(frames[at : at + per_file], store) for at in range(0, 16, per_file)]
    for element in (e for file in files for e in file.iterall() if e.VR == "SQ"):
        element.is_undefined_length = element.tag.is_private in undefined_length
        for item in element.value:
            item.is_undefined_length_sequence_item = bool(undefined_length)
    save(tmp_path, files, syntax)
    assert_reads_as(only(tmp_path), values, MOLLI, "molli")


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_philips_classic_with_its_map_and_own_scale_slopes(tmp_path, syntax):
    gains = np.array([1, 2, 4, 1, 3, 2, 1, 5])
    files = dicom_series(MAGNITUDE * gains, InversionTime=0, RescaleSlope=1.7, RescaleIntercept=0)
    files += dicom_series(times=[0], ImageType=[*kind("T1 MAP"), "T1"], InstanceNumber=9)
    for file, time, gain in zip(files, [*MOLLI, 0], [*gains, 1], strict=True):
        private(file, 0x2005, "Philips MR Imaging DD 001", 0x0E, "FL", 0.25 * gain)
        private(file, 0x2005, "Philips MR Imaging DD 006", 0x72, "FL", time)
    save(tmp_path, files, syntax)
    assert_reads_as(only(tmp_path), MAGNITUDE, MOLLI, "molli", gain=4)


def test_philips_enhanced(tmp_path):
    def store(groups, time):
        item = dataset(InversionTime=0, ImagePositionPatient=[1, 2, 3])
        private(item, 0x2005, "Philips MR Imaging DD 006", 0x72, "FL", time)
        private(groups, 0x2005, "Philips MR Imaging DD 005", 0x0F, "SQ", [item])
        groups.PixelValueTransformationSequence = [dataset(RescaleSlope=3, RescaleIntercept=0)]

    frames = dicom_series(ImageType=[*kind("T1"), "M"])
    frames += dicom_series(times=[0], ImageType=[*kind("T1"), "T1"])
    save(tmp_path, [enhanced(frames, store)])
    assert_reads_as(only(tmp_path / "MR0000.dcm"), MAGNITUDE, MOLLI, "molli", gain=3)


@pytest.mark.parametrize("nonsense", [False, True])
def test_other_enhanced(tmp_path, nonsense):
    def store(groups, time):
        groups.MRModifierSequence = [dataset(InversionTimes=[time * 1e70 if nonsense else time])]

    save(tmp_path, [enhanced(dicom_series(), store)])
    if nonsense:
        with pytest.raises(InputError, match="implausible"):
            io.read(tmp_path)
    else:
        assert_reads_as(only(tmp_path), MAGNITUDE, MOLLI, "molli")


def ge_series(time, number):
    turned = signal([time]) * np.exp(0.7j + 0.2j * np.arange(20)[:, None, None, None])
    parts = np.concatenate([abs(turned), 1000 * np.angle(turned), turned.real, turned.imag], axis=3)
    tags = {"SeriesDescription": f"TI {time}", "ScanningSequence": ["SE", "IR"]}
    files = dicom_series(parts, [time] * 4, number, ImageType=kind("OTHER"), **tags)
    for part, file in enumerate(files):
        private(file, 0x0043, "GEMS_PARM_01", 0x2F, "SS", part)
    return files


def test_ge_one_series_per_time_with_four_components(tmp_path):
    for number, time in enumerate(IR, 2):
        save(tmp_path, ge_series(time, number), uid.ImplicitVRLittleEndian)
    series = only(tmp_path)
    assert (series.scheme, series.times_ms.tolist()) == ("ir", [list(IR)])
    expected = np.concatenate([signal([time]) for time in IR], axis=3)
    np.testing.assert_allclose(series.real_frames()[2:18, 3:12], expected[2:18, 3:12], atol=0.01)


def test_repeated_experiments_are_not_merged(tmp_path):
    for number, time in enumerate(IR * 2, 2):
        save(tmp_path, ge_series(time, number))
    assert [series.n_frames for series in io.read(tmp_path)] == [5, 5]
    save(tmp_path, ge_series(700, 20))
    with pytest.raises(InputError, match="repeated"):
        io.read(tmp_path)
    assert only(tmp_path, select=["2,3,5,6,20"]).times_ms.tolist() == [[60, 250, 1400, 3000, 700]]


@pytest.mark.parametrize(
    ("stored", "tags"),
    [
        (
            lambda radians: (radians / np.pi + 1) * 2048,
            {"RescaleSlope": 2, "RescaleIntercept": -4096},
        ),
        (lambda radians: (radians / np.pi + 1) * 2048, {}),
        (lambda radians: radians * 1000, {}),
    ],
)
def test_phase_gives_the_polarity(tmp_path, stored, tags):
    radians = np.angle(signal() * np.exp(0.4j * np.arange(20)[:, None, None, None]))
    save(
        tmp_path,
        dicom_series() + dicom_series(stored(radians), number=9, ImageType=kind("P"), **tags),
    )
    series = only(tmp_path)
    assert np.iscomplexobj(series.frames)
    np.testing.assert_allclose(series.real_frames()[2:18, 3:12], signal()[2:18, 3:12], atol=0.01)


def test_phase_that_misses_the_inversion_is_not_used(tmp_path):
    ramp = np.linspace(-3000, 3000, 20)[:, None, None, None] * np.ones_like(MAGNITUDE)
    save(tmp_path, dicom_series() + dicom_series(ramp, number=9, ImageType=kind("P")))
    series = only(tmp_path)
    assert_reads_as(series, MAGNITUDE, MOLLI, "molli")
    assert "magnitudes alone" in series.source.notes[0]


@pytest.mark.parametrize("with_magnitude", [False, True])
def test_signed_real_frames(tmp_path, with_magnitude):
    save(
        tmp_path,
        dicom_series(signal(), number=9, ImageType=kind("R")) + dicom_series() * with_magnitude,
    )
    series = only(tmp_path)
    assert_reads_as(series, signal(), MOLLI, "molli")
    assert series.signed


def test_real_frames_with_an_unknown_offset_are_refused(tmp_path):
    save(tmp_path, dicom_series(signal() + 2048, ImageType=kind("R")))
    with pytest.raises(InputError, match="never negative"):
        io.read(tmp_path)


def test_whole_study(tmp_path):
    one, many = MAGNITUDE[..., :1], np.repeat(MAGNITUDE[..., :1], 30, axis=3)
    files = dicom_series(one, [np.inf], 1, SeriesDescription="localizer")
    files += cine(2, SeriesDescription="4ch") + cine(3, SeriesDescription="cine sax")
    files += dicom_series() + dicom_series(MAGNITUDE + 9, number=9, ImageType=MOCO)
    files += dicom_series(one, [np.inf], 10, ImageType=["DERIVED", "PRIMARY", "T1 MAP"])
    files += dicom_series(MAGNITUDE, [np.inf] * 8, 11, ImageType=kind("P"))
    files += dicom_series(many, [120] * 30, 12, SeriesDescription="stress")
    files += dicom_series(many, range(90, 840, 25), 13, SeriesDescription="find null")
    for number, time in enumerate((260, 300, 600), 14):
        files += dicom_series(one, [time], number, SeriesDescription="viability")
    files += dicom_series(MAGNITUDE + 1, number=30)
    save(tmp_path, files)
    native, post = io.read(tmp_path)
    assert_reads_as(native, MAGNITUDE, MOLLI, "molli")
    assert_reads_as(post, MAGNITUDE + 1, MOLLI, "molli")
    skipped = {entry.numbers[0] for entry in io.scan(tmp_path).skipped}
    assert skipped == {1, 2, 3, 9, 10, 11, 12, 13, 14, 15, 16}
    assert_reads_as(only(tmp_path, select=[9]), MAGNITUDE + 9, MOLLI, "molli")
    assert only(tmp_path, select=[post.name]).name == post.name
    with pytest.raises(InputError, match="name or number 77"):
        io.read(tmp_path, select=[77])


def test_moco_copy_is_used_where_its_own_raw_series_is_missing(tmp_path):
    files = dicom_series(AcquisitionTime="101500")
    save(tmp_path, files + dicom_series(number=20, ImageType=MOCO, AcquisitionTime="103500"))
    raw, moco = io.read(tmp_path)
    assert not raw.source.notes
    assert "MOCO" in moco.source.notes[0]


def test_cine_is_read_only_on_request(tmp_path):
    save(tmp_path, cine(SeriesDescription="4ch"))
    with pytest.raises(InputError, match="cine"):
        io.read(tmp_path)
    assert only(tmp_path, scheme="none").times_ms is None


def test_slices_have_their_own_times(tmp_path):
    times = np.array(MOLLI) + np.outer([0, 70, -90], [0, 1, 2, 3, 4, 0, 1, 2])
    values = np.abs(signal(times, slices=3))
    files = dicom_series(values, times)
    save(tmp_path, files[16:] + files[:16])
    assert_reads_as(only(tmp_path), values, times, "molli")


@pytest.mark.parametrize(
    "last", [AFFINE @ np.eye(4)[[2, 1, 0, 3]] @ np.diag([1.25 / 9, 1, -9 / 1.25, 1]), AFFINE]
)
def test_slices_that_are_not_one_stack_get_a_series_each(tmp_path, last):
    affines = [AFFINE.copy(), AFFINE.copy(), last.copy()]
    files = []
    for z, (affine, steps) in enumerate(zip(affines, (0, 1, 3), strict=True)):
        affine[:3, 3] += steps * AFFINE[:3, 2]
        files += dicom_series(MAGNITUDE + z, affine=affine)
    for number, file in enumerate(files):
        file.InstanceNumber = number
    save(tmp_path, files)
    found = sorted(io.read(tmp_path), key=lambda series: series.frames.min())
    assert len({series.name for series in found}) == 3
    for z, series in enumerate(found):
        assert_reads_as(series, MAGNITUDE + z, MOLLI, "molli", affines[z])


@pytest.mark.parametrize("label", [np.inf, 0, 10_000, 1e6])
@pytest.mark.parametrize("description", ["SASHA", "T1Map"])
def test_sasha_unprepared_frame(tmp_path, label, description):
    values = np.abs(signal(SASHA, depth=1))
    save(tmp_path, dicom_series(values, [label, *SASHA[1:]], SeriesDescription=description))
    assert_reads_as(only(tmp_path), values, SASHA, "sasha")


def test_sasha_with_the_wrong_frame_unlabelled_is_refused(tmp_path):
    values = np.abs(signal(SASHA, depth=1))[..., ::-1]
    save(tmp_path, dicom_series(values, SASHA, SeriesDescription="SASHA"))
    with pytest.raises(InputError, match="too dark"):
        io.read(tmp_path)


@pytest.mark.parametrize(
    ("times", "tags", "scheme"),
    [
        (MOLLI, {}, "molli"),
        ((100, 760, 1420, 2090, 180, 835, 1485, 260, 903), {}, "molli"),
        ((100, 1100, 2100, 200, 1200, 2200, 350, 1350, 2350, 3350, 4350), {}, "molli"),
        (SHMOLLI, {}, "shmolli"),
        (IR, {"ScanningSequence": ["SE", "IR"]}, "ir"),
        ((130, 350, 1100, 1300, 2100, 2300, 30_000), {"ProtocolName": "stone_fb"}, "ir"),
        (IR, {}, None),
        ((100, 200, 400, 800, 1600, 3200), {}, None),
        ((100, 400, 700, 1000, 1300, 1600, 1900), {}, None),
        (MOLLI, {"ProtocolName": "T1 map Sasha Stone"}, None),
        (MOLLI, {"ProtocolName": "T1 map Mr Stone"}, None),
        (SHMOLLI, {"ProtocolName": "MOLLI"}, None),
    ],
)
def test_scheme_of_an_unnamed_series(tmp_path, times, tags, scheme):
    save(tmp_path, dicom_series(times=times, SeriesDescription="T1Map_LongT1", **tags))
    if scheme is None:
        with pytest.raises(InputError, match="scheme="):
            io.read(tmp_path)
    assert only(tmp_path, scheme=None if scheme else "ir").scheme == (scheme or "ir")


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ([300] * 8, "same inversion time"),
        ([*MOLLI[:7], np.inf], "1 of 8 frames have no"),
        ([*MOLLI[:7], 0], "1 of 8 frames have no"),
        (np.array(MOLLI) / 1000, "wrong unit"),
        ([*MOLLI[:7], 90_000], "implausible"),
        (range(600, 616, 2), "hardly vary"),
    ],
)
def test_bad_times_are_refused_until_given(tmp_path, times, cause):
    save(tmp_path, dicom_series(MAGNITUDE, times))
    with pytest.raises(InputError, match=f"{cause}.*times_ms="):
        io.read(tmp_path)
    assert_reads_as(only(tmp_path, times_ms=MOLLI), MAGNITUDE, MOLLI, "molli")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (lambda: dicom_series()[:2], "too few"),
        (lambda: dicom_series(times=sorted(MOLLI * 2)), "two acquisitions"),
        (lambda: dicom_series()[:1], "only one frame"),
        (lambda: dicom_series(np.abs(signal(slices=2)))[:-1], "unequal"),
        (lambda: dicom_series(times=SHMOLLI, SeriesDescription="ShMOLLI")[1:], "7 frames"),
        (lambda: dicom_series(MAGNITUDE * (np.arange(8) != 3)), "blank"),
        (lambda: dicom_series(Rows=60_000, Columns=60_000), "size that its header states"),
        (lambda: dicom_series(PixelSpacing=None), "PixelSpacing"),
    ],
)
def test_other_refusals(tmp_path, files, cause):
    save(tmp_path, files())
    with pytest.raises(InputError, match=cause):
        io.read(tmp_path)


def test_a_missing_file_is_noted(tmp_path):
    save(tmp_path, dicom_series())[2].unlink()
    assert "may be missing" in only(tmp_path).source.notes[0]


def test_no_times_at_all(tmp_path):
    save(tmp_path, dicom_series(InversionTime=None, SeriesDescription="joint T1 T2"))
    series = only(tmp_path)
    assert (series.times_ms, series.scheme) == (None, "none")
    with pytest.raises(InputError, match="times_ms="):
        io.read(tmp_path, scheme="molli")


@pytest.mark.parametrize("keep_bytes", [0, 140, 400, 900, -30])
def test_a_damaged_series_fails_alone(tmp_path, keep_bytes):
    path = save(tmp_path, dicom_series() + dicom_series(number=9))[3]
    path.write_bytes(path.read_bytes()[:keep_bytes])
    bad, good = io.scan(tmp_path).found
    assert path.name in bad.problem
    assert_reads_as(pickle.loads(pickle.dumps(good)).load(), MAGNITUDE, MOLLI, "molli")


def test_names_are_stable_distinct_and_anonymous(tmp_path):
    save(tmp_path / "Quill", dicom_series(SeriesDescription="../../MOLLI Quill"))
    save(tmp_path / "Other", dicom_series(PatientID="another"))
    names = {found.name for found in io.scan(tmp_path).found}
    assert len(names) == 2
    series = only(tmp_path / "Quill")
    assert series.name in names
    assert "quill" not in f"{series.name} {series.source.scheme_from}".lower()
