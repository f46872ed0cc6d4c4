"""Whatever was done to UIDs, numbers and clocks, scans and patients are told apart or refused."""

import hashlib
import tempfile
from pathlib import Path

import numpy as np
import pytest
from anonymisers import (
    CLOCKS,
    NUMBERS,
    PROTOCOLS,
    UIDS,
    anonymised,
    equal_series_numbers,
    equal_uids,
    no_clocks,
    no_numbers,
    no_uids,
    scan,
    series_numbers_change,
    series_per_frame,
    uids_change,
    uids_per_file,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scanner_files import MOLLI, PATIENT, dicom_series, save, save_image, seconds, signal

from t1reg_classic import InputError, io
from t1reg_classic.io.discovery.search import study_keys


def holds(series, values):
    return series.frames.shape == values.shape and np.array_equal(series.frames, values)


def assert_gives(folder, *scans):
    found = io.read(folder)
    assert len(found) == len(scans)
    for _, values, _ in scans:
        assert any(holds(series, values) for series in found)


def examinations(*folders):
    return [f.source.acquisition.examination for d in folders for f in io.scan(d).found]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    "steps",
    [
        (equal_uids, no_numbers, no_clocks),
        (uids_per_file, no_clocks),
        (uids_change, series_numbers_change),
        (series_per_frame, no_clocks),
    ],
    ids=lambda steps: steps[0].__name__,
)
def test_two_scans_in_one_folder(tmp_path, protocol, steps):
    scans = scan(protocol), scan(protocol, second=True)
    for files, _, _ in scans:
        save(tmp_path, anonymised(files, *steps))
    assert_gives(tmp_path, *scans)
    assert {found.scheme for found in io.scan(tmp_path).found} == {PROTOCOLS[protocol][0]}


@settings(max_examples=25, derandomize=True)
@given(*map(st.sampled_from, (list(PROTOCOLS), UIDS, NUMBERS, CLOCKS)), st.randoms())
def test_shuffled_files_give_whole_scans_or_a_refusal(protocol, uids, numbers, clocks, random):
    scans = scan(protocol), scan(protocol, second=True)
    files = [file for own, _, _ in scans for file in anonymised(own, uids, numbers, clocks)]
    random.shuffle(files)
    with tempfile.TemporaryDirectory() as folder:
        save(folder, files)
        found = io.scan(Path(folder)).found
        sound = [series.load() for series in found if not series.problem]
    assert len(sound) == 2 or len(sound) < len(found)
    for series in sound:
        frames = np.sort(series.frames, axis=-1)
        assert any(np.array_equal(frames, np.sort(values, axis=-1)) for _, values, _ in scans)


def test_halves_that_fit_either_scan_are_refused(tmp_path):
    for second in (False, True):
        steps = uids_change, equal_series_numbers, no_clocks
        save(tmp_path, anonymised(scan("repeat", second)[0], *steps))
    assert all("change half-way" in found.problem for found in io.scan(tmp_path).found)


def test_half_of_one_scan_and_half_of_another_are_refused(tmp_path):
    first, second = (scan("repeat", second)[0] for second in (False, True))
    save(tmp_path, anonymised(first[:4] + second[4:], equal_uids, equal_series_numbers))
    with pytest.raises(InputError, match="minutes apart"):
        io.read(tmp_path)


@pytest.mark.parametrize("step", [uids_per_file, uids_change, series_per_frame])
def test_slices_stay_one_series(tmp_path, step):
    whole = scan("post", slices=2)
    save(tmp_path, anonymised(whole[0], step))
    assert_gives(tmp_path, whole)


def sweep(times, first_number, first_minute, per_time):
    """Spin-echo IR, as one series or as a series for each time."""
    values = np.abs(signal(times))
    files = dicom_series(values, times, first_number, **PROTOCOLS["spin echo"][3])
    for at, file in enumerate(files):
        if per_time:
            file.SeriesNumber, file.InstanceNumber = first_number + at, 1
            file.SeriesInstanceUID += f".{at}"
        if first_minute is not None:
            file.AcquisitionTime = f"10{first_minute + 2 * at:02}00"
    return files, values, times


@pytest.mark.parametrize("evidence", ["series", "clock", "folder", None])
def test_two_ir_experiments_with_no_time_in_common(tmp_path, evidence):
    scans = [
        sweep(times, number, minute if evidence == "clock" else None, evidence != "series")
        for times, number, minute in (
            ((100, 400, 1000, 3000), 2, 0),
            ((200, 600, 1500, 2500), 6, 30),
        )
    ]
    for files, _, times in scans:
        save(tmp_path / str(evidence == "folder" and times[0]), files)
    if evidence:
        assert_gives(tmp_path, *scans)
        return
    with pytest.raises(InputError, match="start afresh"):
        io.read(tmp_path)
    assert holds(io.read(tmp_path, select=[6, 7, 8, 9])[0], scans[1][1])


def test_times_that_one_scan_repeats(tmp_path):
    no_increment = (100, 1100, 2100, 3100, 4100, 100, 1100, 2100)
    mouse = [start + 120 * beat for start in (20, 55) for beat in range(8)]
    for number, times in enumerate((no_increment, mouse), 2):
        save(tmp_path / "molli", dicom_series(times=times, number=number))
    assert [series.n_frames for series in io.read(tmp_path / "molli")] == [8, 16]
    save(tmp_path / "ir", sweep(np.repeat([50, 300, 900, 2500], 2), 4, None, per_time=False)[0])
    with pytest.raises(InputError, match="times repeat"):
        io.read(tmp_path / "ir")
    assert io.read(tmp_path / "ir", scheme="ir")[0].n_frames == 8


def test_a_patient_that_changes_half_way_is_refused(tmp_path):
    files = scan("post")[0]
    for file in files[4:]:
        file.PatientID = "ANON"
    save(tmp_path, files)
    with pytest.raises(InputError, match="PatientID differs"):
        io.read(tmp_path)


@pytest.mark.parametrize(
    "tags",
    [
        {"PatientID": "B"},
        {"PatientName": "Other"},
        {"PatientBirthDate": "19500101"},
        {"PatientWeight": 71},
        {"StudyDate": "20240909"},
        {"SeriesDate": "20240909"},
        {"StudyInstanceUID": "2.25.77"},
    ],
    ids=lambda tags: next(iter(tags)),
)
def test_any_field_parts_two_patients(tmp_path, tags):
    scans = scan("post"), scan("post", second=True, **tags)
    for files, _, _ in scans:
        save(tmp_path, anonymised(files, equal_uids, equal_series_numbers))
    assert_gives(tmp_path, *scans)
    assert len(set(examinations(tmp_path))) == 2
    assert len({found.study for found in io.scan(tmp_path).found}) == 2


def test_folders_part_patients_whose_headers_are_equal(tmp_path):
    for gain, patient in enumerate(("a", "b")):
        for second in (False, True):
            files = scan("post", second, RescaleSlope=1 + gain, RescaleIntercept=0)[0]
            save(tmp_path / patient / str(second), files)
    studies = {}
    for found in io.scan(tmp_path).found:
        studies.setdefault(found.study, []).append({f.parts[-3] for f in found.source.files})
    assert sorted(studies.values(), key=str) == [[{"a"}, {"a"}], [{"b"}, {"b"}]]
    assert len(set(examinations(tmp_path))) == 2


@pytest.mark.parametrize("steps", [(), (uids_per_file,), (no_uids,)])
def test_an_examination_has_one_digest_in_any_folder(tmp_path, steps):
    for second in (False, True):
        save(tmp_path / str(second), anonymised(scan("post", second)[0], *steps))
    native, post, *together = examinations(tmp_path / "False", tmp_path / "True", tmp_path)
    assert native and {post, *together} == {native}
    assert set(study_keys(tmp_path / "False")) & set(study_keys(tmp_path / "True"))
    for guess in (*PATIENT.values(), f"2.25.1 {PATIENT['PatientID']}"):
        assert native[:8] not in hashlib.sha256(guess.encode()).hexdigest()


@pytest.mark.parametrize(("start", "count"), [("091437", 1), ("000000", 2)])
def test_a_study_uid_for_each_series(tmp_path, start, count):
    for second in (False, True):
        tags = {"StudyInstanceUID": f"2.25.{second + 4}", "StudyTime": start}
        save(tmp_path, scan("post", second, **tags)[0])
    assert len(set(examinations(tmp_path))) == count


def test_the_digest_is_empty_where_the_headers_cannot_tell(tmp_path):
    nobody = scan("post", **dict.fromkeys(PATIENT))[0]
    save(tmp_path / "a", anonymised(nobody, no_uids, no_clocks))
    save(tmp_path / "b", anonymised(scan("post")[0], uids_change))
    sidecar = {"SeriesDescription": "MOLLI", "InversionTime": seconds(MOLLI)}
    for name in ("scan", "sub-1_acq-pre_x", "sub-1_ses-post_x", "sub-2_x"):
        save_image(tmp_path / name / f"{name}.nii", np.abs(signal()), **sidecar)
    *silent, native, post, other = examinations(*sorted(tmp_path.iterdir()))
    assert silent == ["", "", ""]
    assert native == post != other


def test_names_are_those_of_the_first_release(tmp_path):
    save(tmp_path, scan("post")[0])
    (found,) = io.scan(tmp_path).found
    assert (found.name, found.study) == ("series-005-26b2e6a69a", "251dffb996")
