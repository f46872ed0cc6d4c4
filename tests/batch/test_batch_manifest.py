"""Manifests, pairing, segments and ECV, and the index page."""

import shutil

import numpy as np
import pytest
from cohorts import run_here, table
from pairs import outline_of
from scanner_files import dicom_series, save

from t1reg_classic.io import write_series
from t1reg_classic.io.formats import nifti
from t1reg_classic.report.index import write_index
from t1reg_classic.simulate import simulate

HEADER = "Study,Path,Mask,Level,rv_anterior_i,rv_anterior_j,rv_inferior_i,rv_inferior_j,Hct\n"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder with a native and a post-contrast series, and its row's cells but the last."""
    root = tmp_path_factory.mktemp("study")
    for post in (False, True):
        series, truth = simulate(2, shape=(80, 72), spacing_mm=2, post_contrast=post, snr=80)
        (root / "a" / str(post)).mkdir(parents=True)
        write_series(series, root / "a" / str(post) / "frames.nii.gz")
    outline = outline_of(truth)
    nifti.write(root / "a" / "mask.nii.gz", outline.mask.astype(np.uint8), series.geometry)
    points = ",".join(f"{x:.1f}" for x in (*outline.rv_anterior, *outline.rv_inferior))
    run_here(root / "a", root / "out")
    return root, f"=1+1,a,a/mask.nii.gz,mid,{points}"


def run_rows(root, *rows, **choices):
    (root / "list.csv").write_text(HEADER + "\n".join(rows))
    cohort = run_here(root / "list.csv", root / "out", **choices)
    return cohort, table(root / "out" / "summary.csv"), table(root / "out" / "segments.csv")


def ecv_of_wall(segments):
    return next(
        float(row["ecv_median_pct"])
        for row in segments
        if row["region"] == "wall" and row["post_result"]
    )


def test_a_manifest_measures_the_results_of_the_tree(study):
    root, row = study
    cohort, summary, segments = run_rows(root, f"{row},42%")
    assert (cohort.reused, cohort.unmeasured) == (2, 0)
    native, post = sorted(summary, key=lambda row: row["contrast"])
    assert (native["paired_with"], native["study"]) == (post["result"], "'=1+1")
    drawn = [row["segment"] for row in segments if row["contours"] == "mask"]
    assert drawn[:6] == ["7", "8", "9", "10", "11", "12"]
    assert ecv_of_wall(segments) == pytest.approx(26, abs=2)
    assert (root / "out" / native["result"] / "measured" / "ecv" / "ecv.nii.gz").is_file()
    changed = ecv_of_wall(run_rows(root, f"{row},0.5")[2])
    assert changed == pytest.approx(ecv_of_wall(segments) * 0.5 / 0.58, abs=0.02)
    assert {row["ecv_median_pct"] for row in run_rows(root, f"{row},NA")[2]} == {""}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("0.42", "4.2", "line 2: the haematocrit"), ("mask.", "lost.", "<file>: no such file")],
)
def test_a_bad_row_fails_alone(study, old, new, cause):
    root, row = study
    cohort, summary, _ = run_rows(root, f"{row},0.42".replace(old, new), "b,nowhere")
    assert (cohort.reused, cohort.failed, cohort.unmeasured) == (2, 1, 2)
    assert cause in summary[0]["measuring_problem"]
    assert (summary[2]["study"], summary[2]["reason"]) == ("b", "<file>: no such file or folder")


def test_a_mask_that_fits_two_native_series_is_not_guessed(study, tmp_path):
    shutil.copytree(study[0] / "a", tmp_path / "a")
    shutil.copytree(tmp_path / "a" / "False", tmp_path / "a" / "repeat")
    _, summary, segments = run_rows(tmp_path, f"{study[1]},0.42")
    assert "`series`" in summary[0]["measuring_problem"] and not segments
    name = next(row["result"] for row in summary if row["contrast"] == "native")
    text = (tmp_path / "list.csv").read_text().replace("Hct", "Hct,series")
    (tmp_path / "list.csv").write_text(f"{text},{name}")
    assert run_here(tmp_path / "list.csv", tmp_path / "out").unmeasured == 0
    rows = table(tmp_path / "out" / "segments.csv")
    assert {row["result"] for row in rows if row["contours"] == "mask"} == {name}


def test_a_tree_does_not_pair_files_for_sharing_a_folder(study, tmp_path):
    for file in (study[0] / "a").glob("*/frames.*"):
        shutil.copy(file, tmp_path / f"{file.parent.name}-{file.name}")
    run_here(tmp_path, tmp_path / "out")
    assert [row["paired_with"] for row in table(tmp_path / "out" / "summary.csv")] == ["", ""]


def test_studies_with_the_same_uids_do_not_collide(tmp_path):
    for name in "ab":
        save(tmp_path / name, dicom_series())
    cohort, summary, _ = run_rows(tmp_path, ",a", ",b")
    assert cohort.made == len({row["result"] for row in summary}) == 2


def test_the_index_is_worst_first_and_holds_one_page_of_12000_rows(study, tmp_path, browser):
    root, row = study
    run_rows(root, f"{row},0.42", "</script><b>x,nowhere")
    many = ({"result": f"series-{n}", "status": "failed"} for n in range(12_000))
    write_index(tmp_path / "index.html", many, 1, False)
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda fault: faults.append(fault))
    page.goto((root / "out" / "index.html").as_uri())
    assert "</script><b>x" in page.inner_text("#cases")
    assert page.locator("article").first.inner_text().startswith("No result")
    page.wait_for_function("[...document.images].filter(i => i.naturalWidth).length == 2")
    page.goto((tmp_path / "index.html").as_uri())
    page.click("#next")
    assert page.inner_text("#range") == "51 to 100 of 12000"
    assert page.locator("article").count() == 50
    page.fill("#search", "series-11999")
    assert page.locator("article").count() == 1
    assert faults == []
