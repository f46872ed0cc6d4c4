"""A cohort keeps every result, row and measurement, doubles none, and never mixes up patients."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from cohorts import FIT_ONLY, contents, run_here, table, whole_results, write_series, write_tree
from scanner_files import AFFINE, MOLLI, dicom_series, save, save_image, signal

import t1reg_classic as t1
from t1reg_classic import batch, pipeline
from t1reg_classic.batch import refreshing, run

STORED = Path(__file__).parents[1] / "stored" / "cohort-1"
TABLES = ("summary.csv", "segments.csv", "patients.csv")


def run_fit(source, out, **choices):
    return run_here(source, out, FIT_ONLY, **choices)


def tables(out):
    return [table(out / name) for name in TABLES]


def sources(out):
    return {row["result"]: Path(row["source"]) for row in table(out / "sources.csv")}


@pytest.fixture
def project(tmp_path):
    """Two patients with a mask each, run from a manifest."""
    root = tmp_path / "project"
    for number in (1, 2):
        write_series(root / "scans" / f"p{number}", 1000 + number)
    save_image(root / "mask.nii.gz", np.pad(np.ones((8, 6, 1), np.uint8), [(6, 6), (4, 4), (0, 0)]))
    rows = ["study,path,mask", "#1,scans/p1,mask.nii.gz", "P2,scans/p2,mask.nii.gz"]
    (root / "all.csv").write_text("\n".join(rows))
    (root / "one.csv").write_text("\n".join(rows[::2]))
    (root / "bare.csv").write_text("path\nscans/p1\nscans/p2")
    assert run_fit(root / "all.csv", root / "out").made == 2
    assert [row["study"] for row in table(root / "out" / "segments.csv")] == ["#1", "P2"]
    return root


@pytest.mark.parametrize("source", ["scans/p2", "scans", "one.csv", "bare.csv"])
def test_another_view_of_the_same_data_changes_nothing(project, source):
    before = tables(project / "out")
    assert run_fit(project / source, project / "out").made == 0
    assert tables(project / "out") == before


def test_another_output_option_or_version_changes_nothing(project, monkeypatch):
    before = tables(project / "out")
    for module in (run, refreshing, pipeline.making):
        monkeypatch.setattr(module, "__version__", "9.9")
    assert run_here(project / "all.csv", project / "out", t1.Options(None)).reused == 2
    assert tables(project / "out") == before


@pytest.mark.parametrize("how", ["move all", "copy all", "move the scans", "copy the scans"])
def test_a_moved_project_is_known_again(project, how):
    before, new = tables(project / "out"), project.with_name("new")
    part = project if how.endswith("all") else project / "scans"
    (shutil.move if how.startswith("move") else shutil.copytree)(part, new)
    scans, out = (new / "scans", new / "out") if how.endswith("all") else (new, project / "out")
    assert run_fit(scans, out).reused == len(whole_results(out)) == 2
    assert tables(out) == before
    assert all(path.is_relative_to(scans) for path in sources(out).values())


def test_data_that_are_away_keep_their_measurements(project):
    before = table(project / "out" / "segments.csv")
    (project / "scans").rename(project / "archive")
    assert run_fit(project / "all.csv", project / "out").failed == 2
    assert table(project / "out" / "segments.csv") == before
    assert len(table(project / "out" / "patients.csv")) == 2
    (project / "archive").rename(project / "scans")
    run_fit(project / "all.csv", project / "out")
    assert [row["status"] for row in table(project / "out" / "summary.csv")] == ["done"] * 2


def test_a_label_map_of_no_heart_says_nothing_of_contrast(project):
    labels = np.zeros((20, 14, 1), np.uint8)
    labels[2:4, 4:10], labels[4:6, 4:10] = 1, 2  # both have a T1 under 800 ms
    save_image(project / "mask.nii.gz", labels)
    run_fit(project / "all.csv", project / "out")
    assert [row["contrast"] for row in table(project / "out" / "segments.csv")] == [""] * 4


def test_an_edited_table_is_kept(project):
    file = project / "out" / "patients.csv"
    file.write_text(edited := file.read_text() + "my own note\n")
    run_fit(project / "all.csv", project / "out", overwrite=True)
    assert [f.read_text() for f in file.parent.glob("patients.kept*")] == [edited]


def test_every_row_of_a_manifest_gets_a_row_until_it_is_mended(project):
    listing, out = project / "more.csv", project / "out"
    listing.write_text("study,path,hct\nP3,scans/lost,\nP4,,0.4\n,scans/typo,")
    assert run_fit(listing, out).failed == 3
    reasons = [row["reason"] for row in table(out / "patients.csv")]
    assert "no such file" in reasons[2] and "line 3: path is empty" in reasons[3] and reasons[4]
    write_series(project / "scans" / "p3", 1003)
    listing.write_text("study,path\nP3,scans/p3")
    run_fit(listing, out)
    assert [row["study"] for row in table(out / "patients.csv")] == ["#1", "P2", "P3"]
    assert len(sources(out)) == 3


def test_a_label_that_is_used_again_does_not_merge_patients(project):
    write_series(project / "site" / "p2", 1300)
    (project / "site.csv").write_text("study,path\nP2,site/p2")
    rows = run_fit(project / "site.csv", project / "out").patients
    assert [row["study"] for row in rows] == ["#1", "P2", "P2"]


@pytest.mark.parametrize("runs", [["p1", "p2"], ["."], ["p1", "p2", "."]])
def test_patients_with_the_same_headers_stay_apart(tmp_path, runs):
    for name, gain in (("p1", 1000), ("p2", 1500)):
        for number in (8, 9):
            values = np.abs(signal(gain=gain + number))
            save(tmp_path / "in" / name, dicom_series(values, number=number))
    for name in runs:
        assert run_fit(tmp_path / "in" / name, tmp_path / "out").failed == 0
    key, studies = sources(tmp_path / "out"), {}
    for row in table(tmp_path / "out" / "summary.csv"):
        studies.setdefault(row["study"], []).append(key[row["result"]].parent.name)
        brightest = t1.open_result(tmp_path / "out" / row["result"]).corrected.frames.max()
        assert (brightest < 1200) == (key[row["result"]].parent.name == "p1")
    assert sorted(studies.values()) == [["p1", "p1"], ["p2", "p2"]]


@pytest.mark.parametrize(("gap_mm", "count"), [(0, 2), (20, 1)])
def test_folders_that_each_scan_the_same_slice_twice_are_two_patients(tmp_path, gap_mm, count):
    for index, numbers in enumerate([(8, 31), (9, 33)]):
        affine = AFFINE @ (np.eye(4) + index * gap_mm / 9 * np.eye(4, k=1) * [0, 0, 0, 1])
        for number in numbers:
            files = dicom_series(np.abs(signal(gain=999 + number)), number=number, affine=affine)
            save(tmp_path / "in" / str(index) / str(number), files)
    assert len(run_fit(tmp_path / "in", tmp_path / "out").patients) == count


@pytest.mark.parametrize(
    ("tilts_deg", "hours", "count"),
    [((0, 3), 0, 1), ((0, 15), 0, 2), ((0, 3, 6), 0, 3), ((0, 0), 5, 2), ((0, 90), 0, 1)],
)
def test_stacks_with_the_same_headers_are_parted_by_angle_or_clock(
    tmp_path, tilts_deg, hours, count
):
    for index, tilt in enumerate(np.radians(tilts_deg)):
        axes = AFFINE[:3, :3] / np.linalg.norm(AFFINE[:3, :3], axis=0)
        turn = [[1, 0, 0], [0, np.cos(tilt), -np.sin(tilt)], [0, np.sin(tilt), np.cos(tilt)]]
        affine = AFFINE.copy()
        affine[:3, :3] = axes @ turn @ axes.T @ AFFINE[:3, :3]
        for number in (10 * index + 2, 10 * index + 3):
            affine[:3, 3] += affine[:3, 2]
            clock = {"AcquisitionTime": f"{8 + hours * index:02}{number:02}00"}
            files = dicom_series(np.abs(signal(gain=999 + number)), MOLLI, number, affine, **clock)
            save(tmp_path / "in" / str(index) / str(number), files)
    assert len(run_fit(tmp_path / "in", tmp_path / "out").patients) == count


def test_a_folder_that_is_used_again_for_another_patient_replaces_nothing(tmp_path):
    for number in (1, 2):
        shutil.rmtree(tmp_path / "incoming", ignore_errors=True)
        tags = {"StudyInstanceUID": f"2.25.8{number}", "SeriesInstanceUID": f"2.25.9{number}"}
        save(tmp_path / "incoming", dicom_series(np.abs(signal(gain=999 * number)), **tags))
        cohort = run_fit(tmp_path / "incoming", tmp_path / "out", overwrite=True)
    assert len(whole_results(tmp_path / "out")) == len(cohort.patients) == 2


def test_one_label_for_two_examinations_is_refused_and_a_bare_path_parts_them(tmp_path):
    for number in (1, 2):
        tags = {"StudyInstanceUID": f"2.25.8{number}", "PatientID": f"ID{number}"}
        save(tmp_path / "in" / str(number), dicom_series(number=number, **tags))
    (tmp_path / "list.csv").write_text("path\nin")
    assert len(run_fit(tmp_path / "list.csv", tmp_path / "out").patients) == 2
    (tmp_path / "list.csv").write_text("path,hct\nin,0.4")
    (row,) = run_fit(tmp_path / "list.csv", tmp_path / "out").patients
    assert "several examinations" in row["reason"]


@pytest.mark.skipif(os.name != "posix", reason="it makes symbolic links")
def test_whatever_may_be_a_patient_gets_a_row_with_its_cause(tmp_path):
    tree, out = tmp_path / "in", tmp_path / "out"
    write_tree(tree, 1)
    save(tmp_path / "packed", dicom_series())
    archive = Path(shutil.make_archive(tree / "Quill", "zip", tmp_path / "packed"))
    (tree / "dead").symlink_to(tmp_path / "nowhere")
    (tree / "loop").symlink_to("loop")
    save_image(tree / "bare" / "frames.nii.gz", np.abs(signal()).astype(np.float32))
    (tree / "notes.txt").write_text("no patient")
    save_image(tree / "masks" / "wall.nii.gz", np.ones((20, 14, 1), np.uint8))
    for _ in range(2):
        run_fit(tree, out)
        reasons = {sources(out)[r["result"]].name: r["reason"] for r in table(out / "summary.csv")}
        assert len(table(out / "patients.csv")) == 5
        assert "archive" in reasons["Quill.zip"] and "link" in reasons["dead"] + reasons["loop"]
    shutil.unpack_archive(archive, tree / "unpacked")
    archive.unlink()
    assert run_fit(tree, out).made == 1 and len(table(out / "patients.csv")) == 5


def test_a_damaged_database_is_not_replaced(project):
    (file := project / "out" / "cohort.sqlite").write_bytes(b"damaged" * 999)
    with pytest.raises(t1.T1MocoError, match="restore it"):
        run_fit(project / "all.csv", project / "out")
    assert file.read_bytes() == b"damaged" * 999


@pytest.mark.parametrize("source", ["manifest.csv", "scans", None])
@pytest.mark.parametrize("is_moved", [False, True])
def test_a_cohort_of_the_first_release_opens_whole(tmp_path, monkeypatch, source, is_moved):
    out = shutil.copytree(STORED, tmp_path / "project") / "cohort"
    if not is_moved:
        text = (out / "sources.csv").read_text()
        (out / "sources.csv").write_text(text.replace("/data/project", out.parent.as_posix()))
    maps, (before,) = contents(out, "*/t1.nii.gz"), [table(out / "segments.csv")]
    monkeypatch.setattr(t1.registration, "register", lambda *_, **__: 1 / 0)
    if source:
        assert run_here(out.parent / source, out).reused == 2
    else:
        batch.refresh(out)
    assert contents(out, "*/t1.nii.gz") == maps
    assert [(r["study"], r["status"]) for r in table(out / "summary.csv")] == [
        ("P1", "done"),
        ("P1", "done"),
        ("P2", "failed"),
    ]
    after = [row for row in table(out / "segments.csv") if row["contours"] == "mask"]
    assert [(r["region"], r["t1_median_ms"]) for r in after[:8]] == [
        (r["region"], r["t1_median_ms"]) for r in before[:8]
    ]
    assert float(after[7]["ecv_median_pct"]) == pytest.approx(
        float(before[7]["ecv_median_pct"]), abs=1
    )
