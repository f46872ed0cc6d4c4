"""From an examination's series to its row: levels, contrast, repeats, pairs and decisions."""

import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pydicom
import pytest
from cohorts import FIT_ONLY, examination, remember, run_here, table, with_true_contours
from scipy.spatial.transform import Rotation

import t1reg_classic as t1
from t1reg_classic import batch, decisions
from t1reg_classic.analysis import segments
from t1reg_classic.batch import refreshing
from t1reg_classic.io import write_series
from t1reg_classic.pipeline import making
from t1reg_classic.simulate import Lesion, Tissue, simulate
from t1reg_classic.simulate.examination import Examination, Scan
from t1reg_classic.verdict import Verdict


@pytest.fixture(autouse=True)
def _true_contours(monkeypatch):
    with_true_contours(monkeypatch)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A project with one patient, whose lesion lies in the inferior wall."""
    root, exam = tmp_path_factory.mktemp("project"), examination(1, lesion=Lesion(30, 150))
    exam.write(root / "scans" / "Quill")
    with pytest.MonkeyPatch.context() as patch:
        with_true_contours(patch)
        run_rows(root, "study,path,hct", f"P1,scans/Quill,{exam.haematocrit}")
    return root, exam


@pytest.fixture
def project(made, tmp_path):
    shutil.copytree(made[0], tmp_path / "copy")
    return tmp_path / "copy", made[1]


def run_rows(root, *lines):
    (root / "list.csv").write_text("\n".join(lines))
    return run_here(root / "list.csv", root / "out", FIT_ONLY)


def by_number(out):
    return {int(row["series_number"]): row for row in table(out / "summary.csv")}


def scan_of(exam, level, post=False):
    wanted = ("short-axis", level, post)
    cases = {scan.number: scan.truth.case for scan in exam.scans}
    return next(
        s
        for s in exam.scans
        if (c := cases[s.number]) and (c.view, c.level, c.post_contrast) == wanted
    )


def result_of(root, scan):
    return root / "out" / by_number(root / "out")[scan.number]["result"]


def again(scan, number, later_s, **changes):
    """Another scan of the same slice."""
    series, truth = simulate(scan.truth.seed, scan.truth.case, repeat=number, **changes)
    old = scan.series.source.acquisition
    facts = replace(old, numbers=(number,), acquired_s=old.acquired_s + later_s)
    source = replace(series.source, acquisition=facts)
    remember(series, truth)
    return Scan(replace(series, geometry=scan.series.geometry, source=source), truth)


def test_every_series_gets_its_level_contrast_and_partner(made):
    root, exam = made
    rows = by_number(root / "out")
    for level in ("basal", "mid", "apical"):
        native, post = (rows[scan_of(exam, level, is_post).number] for is_post in (False, True))
        assert [native["level"], native["contrast"], native["used"]] == [level, "native", "yes"]
        assert [post["level"], post["contrast"], post["used"]] == [level, "post", "yes"]
        assert (native["paired_with"], post["paired_with"]) == (post["result"], native["result"])
    long_axis = rows[exam.scans[0].number]
    assert (long_axis["used"], long_axis["why_not"]) == ("no", "no short-axis heart was found")


def test_the_patients_row_has_the_true_values_in_the_right_segments(made):
    root, exam = made
    (row,) = table(root / "out" / "patients.csv")
    native, post = (scan_of(exam, "mid", is_post).truth for is_post in (False, True))
    for name, truth in (("native_t1", native), ("post_t1", post)):
        healthy_ms = truth.tissue_t1_ms[Tissue.MYOCARDIUM]
        assert float(row[f"{name}_global_ms"]) == pytest.approx(healthy_ms, rel=0.05)
        assert float(row[f"{name}_septum_ms"]) == pytest.approx(healthy_ms, rel=0.05)
    assert float(row["ecv_global_pct"]) == pytest.approx(100 * native.case.ecv, abs=2)
    raised = {n for n in range(1, 17) if float(row[f"ecv_{n:02}_pct"]) > 45}
    assert {4, 10, 15} <= raised and not raised & {1, 2, 6, 7, 8, 12, 13}
    assert [row[f"{name}_segments"] for name in ("native_t1", "post_t1", "ecv")] == ["16"] * 3
    assert (row["study"], row["scheme"], row["haematocrit_from"]) == ("P1", "molli", "measured")
    assert float(row["native_t1_07_uncertainty_ms"]) > 0
    texts = ElementTree.parse(root / "out" / row["bullseye"]).iterfind(".//{*}text[@transform]")
    places = [
        (*map(float, t.get("transform")[10:-1].split()), float(t.text.strip("*"))) for t in texts
    ]
    assert len(places) == 48 and all(y > 0 or x > 0 for x, y, ecv in places[32:] if ecv > 45)
    assert max(places[32:], key=lambda place: place[1])[2] == pytest.approx(
        float(row["ecv_04_pct"]), abs=0.06
    )
    files = [file for file in (root / "out").rglob("*") if file.is_file()]
    assert [file.name for file in files if b"Quill" in file.read_bytes()] == ["sources.csv"]


def test_the_best_repeat_of_the_last_time_point_is_used(tmp_path):
    native, post = examination(2, 1, long_axis=False).scans
    noisy, early = again(native, 101, 60, snr=6), again(post, 102, -600, snr=200)
    Examination(2, (native, noisy, early, post)).write(tmp_path / "in")
    run_here(tmp_path / "in", tmp_path / "out", FIT_ONLY)
    rows = by_number(tmp_path / "out")
    assert [rows[s.number]["used"] for s in (native, noisy, early, post)] == [
        "yes",
        "no",
        "no",
        "yes",
    ]
    assert rows[101]["why_not"] == "another scan of the same slice was used"
    assert rows[native.number]["paired_with"] == rows[post.number]["result"]

    decisions.decide(result_of(tmp_path, native), decisions.Reject("ectopic beat"))
    decisions.decide(result_of(tmp_path, noisy), decisions.Pair(rows[102]["result"]))
    (row,) = batch.refresh(tmp_path / "out")
    assert (row["native_results"], row["post_results"]) == (
        rows[101]["result"],
        rows[102]["result"],
    )


def test_a_heart_that_was_found_in_a_long_axis_view_is_not_measured(tmp_path):
    long_axis, *scans = examination(2, 2, post_contrast=False).scans
    remember(long_axis.series, scans[0].truth)
    Examination(2, (long_axis, *scans)).write(tmp_path / "in")
    run_here(tmp_path / "in", tmp_path / "out", FIT_ONLY)
    row = by_number(tmp_path / "out")[long_axis.number]
    assert (row["why_not"], row["level"], row["measured"]) == ("it is a long-axis view", "", "")


def test_native_slices_of_two_stacks_are_not_pooled_for_having_the_same_headers(tmp_path):
    first, second = examination(2, 2, long_axis=False, post_contrast=False).scans
    tilt, grid = np.eye(4), second.series.geometry
    tilt[:3, :3] = Rotation.from_rotvec(0.2 * grid.affine[:3, 0] / 2.2).as_matrix()
    tilted = replace(second.series, geometry=t1.Geometry(grid.shape, tilt @ grid.affine))
    Examination(2, (first, Scan(tilted, second.truth))).write(tmp_path / "in")
    (row,) = run_here(tmp_path / "in", tmp_path / "out", FIT_ONLY).patients
    assert len(row["native_results"].split()) == 1 and "outside" in row["reason"]


def test_a_study_with_only_post_contrast_scans_has_no_native_t1(tmp_path):
    exam = examination(2, 1, long_axis=False)
    Examination(2, exam.scans[1:]).write(tmp_path / "in")
    (row,) = run_here(tmp_path / "in", tmp_path / "out", FIT_ONLY).patients
    assert "native_t1_global_ms" not in row and row["post_t1_global_ms"] < 700


def test_a_scan_from_before_the_native_one_is_not_its_partner(tmp_path):
    native, post = examination(2, 1, long_axis=False).scans
    Examination(2, (native, again(post, 101, -3600))).write(tmp_path / "in")
    (row,) = run_here(tmp_path / "in", tmp_path / "out", FIT_ONLY).patients
    assert "post_t1_global_ms" not in row
    assert "four hours" in by_number(tmp_path / "out")[101]["why_not"]


def test_image_files_of_two_patients_in_one_folder_give_two_rows(tmp_path):
    (tmp_path / "in").mkdir()
    for seed in (2, 3):
        for scan in examination(seed, 2, long_axis=False, post_contrast=False).scans:
            write_series(scan.series, tmp_path / "in" / f"{seed}-{scan.number}.nii.gz")
    rows = run_here(tmp_path / "in", tmp_path / "out", FIT_ONLY).patients
    assert [len(row["native_results"].split()) for row in rows] == [2, 2]


def test_the_tables_obey_a_readers_decisions(project):
    root, exam = project
    out, (before,) = root / "out", batch.refresh(root / "out")
    decisions.decide(result_of(root, scan_of(exam, "apical")), decisions.Reject("banding"))
    decisions.decide(
        result_of(root, scan_of(exam, "mid", True)), decisions.ExcludeSegment(8, "vein")
    )
    decisions.decide(
        result_of(root, scan_of(exam, "basal")), decisions.ExcludeFrame(1), reader="Ann"
    )
    (row,) = run_here(root / "scans", out, FIT_ONLY).patients
    assert (row["native_t1_segments"], row["post_t1_segments"], row["ecv_segments"]) == (12, 15, 11)
    assert row["post_t1_septum_ms"] == row["post_t1_09_ms"] and "post_t1_08_ms" not in row
    assert row["native_t1_01_ms"] != before["native_t1_01_ms"]
    assert by_number(out)[scan_of(exam, "basal").number]["reader"] == "Ann"
    assert not (result_of(root, scan_of(exam, "apical")) / "measured/ecv/ecv.nii.gz").exists()
    flow = [tuple(row.values()) for row in table(out / "exclusions.csv")]
    assert ("slice", "excluded", "reader", "banding", "1") in flow
    assert ("segment", "excluded", "reader", "vein", "1") in flow
    assert ("slice", "kept", "", "", "5") in flow


def test_a_manifest_makes_the_same_decisions_and_takes_them_back(project):
    root, exam = project
    header = "study,path,series,decision,reason,exclude_segments"
    apex = scan_of(exam, "apical").number
    lines = f"P1,scans/Quill,{apex},Reject,banding,", "P1,scans/Quill,,,fat,3 9"
    (row,) = run_rows(root, header, *lines).patients
    missing = {n for n in range(1, 17) if f"native_t1_{n:02}_ms" not in row}
    assert missing == {3, 9, 13, 14, 15, 16} and row["ecv_segments"] == 10
    assert run_rows(root, header, "P1,scans/Quill,,,,").patients[0]["native_t1_segments"] == 16


def test_a_users_level_and_mask_win_and_outlast_the_manifest(project):
    root, exam = project
    mid, (before,) = scan_of(exam, "mid"), batch.refresh(root / "out")
    labels = mid.truth.labels
    swollen = labels.copy()
    swollen[(labels == 1) & (np.roll(labels, 1, 0) == 2)] = 2
    t1.io.formats.nifti.write(root / "mask.nii.gz", swollen.astype(np.uint8), mid.series.geometry)
    apex = f"P1,scans/Quill,{scan_of(exam, 'apical').number},,mid"
    cohort = run_rows(root, "study,path,series,mask,level", apex, "P1,scans/Quill,,mask.nii.gz,")
    rows = by_number(root / "out")
    assert rows[scan_of(exam, "apical", True).number]["level"] == "mid"
    drawn = [row for row in table(root / "out" / "segments.csv") if row["contours"] == "mask"]
    assert {row["result"] for row in drawn} == {rows[mid.number]["result"]}
    assert {"mid anterior", "label 2"} <= {row["region"] for row in drawn}
    assert next(int(r["pixels"]) for r in drawn if r["region"] == "label 2") == (swollen == 2).sum()
    assert cohort.patients[0]["native_t1_segments"] == 12 != before["native_t1_segments"]
    (root / "mask.nii.gz").unlink()
    assert run_here(root / "scans", root / "out", FIT_ONLY).patients == cohort.patients


def test_a_failed_slice_is_empty_until_a_reader_accepts_it(tmp_path, monkeypatch):
    def assess(series, *arguments, assess=making.assess, **choices):
        quality = assess(series, *arguments, **choices)
        failed = replace(quality.slices[0], verdict=Verdict.FAIL, score=1.0)
        is_post = series.source.acquisition.numbers == (101,)
        return replace(quality, slices=(failed,)) if is_post else quality

    def judge(quality, *arguments, judge=segments.judge):
        return replace(judge(quality, *arguments), verdict=quality.verdict)

    monkeypatch.setattr(making, "assess", assess)
    monkeypatch.setattr(segments, "judge", judge)
    exam = examination(2, 1, long_axis=False)
    native, post = exam.scans[0], again(exam.scans[1], 101, 0)
    Examination(2, (native, post)).write(tmp_path / "scans")
    (row,) = run_rows(tmp_path, "path,hct", "scans,0.4").patients
    assert row["native_t1_segments"] == 6 and row["post_t1_segments"] == row["ecv_segments"] < 6
    decisions.decide(result_of(tmp_path, native), decisions.Accept())
    assert batch.refresh(tmp_path / "out")[0]["ecv_segments"] < 6
    decisions.decide(result_of(tmp_path, post), decisions.Accept())
    (row,) = batch.refresh(tmp_path / "out")
    assert (row["ecv_segments"], row["verdict"], row["review"]) == (6, "fail", "accepted")


def test_a_synthetic_haematocrit_serves_a_tree_and_is_kept(tmp_path):
    exam = examination(2, 1, long_axis=False)
    exam.write(tmp_path / "in")
    synthetic = t1.SyntheticHaematocrit(0, exam.haematocrit)
    for given in (synthetic, None):
        cohort = run_here(tmp_path / "in", tmp_path / "out", FIT_ONLY, synthetic_haematocrit=given)
        (row,) = cohort.patients
        assert row["ecv_global_pct"] == pytest.approx(100 * exam.scans[0].truth.case.ecv, abs=2)
    assert (row["haematocrit_from"], row["vendor"]) == ("synthetic", "Simulated")
    assert row["field_strength_t"] == exam.scans[0].series.source.acquisition.field_strength_t


def test_the_scanners_map_is_compared_with_ours(tmp_path):
    exam = examination(2, 1, long_axis=False, post_contrast=False)
    ((_, truth),) = exam.scans
    exam.write(tmp_path / "in")
    image = pydicom.dcmread(next(tmp_path.glob("in/*/01.dcm")))
    del image.InversionTime
    image.ImageType, image.SeriesNumber = ["DERIVED", "PRIMARY", "T1 MAP"], image.SeriesNumber + 1
    image.SeriesInstanceUID, image.SOPInstanceUID = "2.25.5", "2.25.6"
    image.PixelData = np.nan_to_num(truth.t1_ms[:, :, 0].T).round().astype("<u2").tobytes()
    image.save_as(tmp_path / "in" / "map.dcm")
    (row,) = run_here(tmp_path / "in", tmp_path / "out", FIT_ONLY).patients
    true_ms = truth.tissue_t1_ms[Tissue.MYOCARDIUM]
    assert row["scanner_native_t1_global_ms"] == pytest.approx(true_ms, abs=1)
    septum = next(r for r in table(tmp_path / "out" / "segments.csv") if r["region"] == "septum")
    assert float(septum["scanner_t1_median_ms"]) == pytest.approx(true_ms, abs=1)
    assert (tmp_path / "out" / "scanner_agreement.png").stat().st_size > 5000


def test_nothing_is_measured_twice(project, monkeypatch):
    root, _ = project
    first = table(root / "out" / "segments.csv")
    monkeypatch.setattr(refreshing, "examine", lambda *_: 1 / 0)
    cohort = run_rows(root, (root / "list.csv").read_text())
    assert (cohort.reused, cohort.unmeasured) == (7, 0)
    assert table(root / "out" / "segments.csv") == first


def test_a_plain_folder_of_results_gets_rows_and_a_queue(made, tmp_path):
    for folder in (made[0] / "out").glob("series-*"):
        shutil.copytree(folder, tmp_path / folder.name)
    batch.adopt(tmp_path)
    scores = [row.score for row in batch.queue(tmp_path)]
    assert len(scores) == 7 and scores == sorted(scores)
    (row,) = batch.refresh(tmp_path)
    assert row["native_t1_global_ms"] == batch.refresh(made[0] / "out")[0]["native_t1_global_ms"]
