import csv
import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import t1reg_classic as t1
from t1reg_classic.cli import main
from t1reg_classic.io.formats import nifti
from t1reg_classic.simulate import simulate

SMALL = ["--shape", 80, 72, "--spacing-mm", 2]


def run(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    run("simulate", "-o", folder / "sim", "--count", 3, *SMALL)
    run("register", folder / "sim/series", "-o", folder / "ours", "--no-report")
    run("fit", folder / "sim/series", "-o", folder / "none", "--no-report")
    return folder


@pytest.fixture
def first(study):
    """The result and the truth of the first series."""
    name = next(r for r in rows_of(study / "ours/sources.csv") if "ed-0" in r["source"])["result"]
    return study / "ours" / name, study / "sim/truth/simulated-0"


@pytest.mark.parametrize("scheme", ["shmolli", "sasha", "ir", "none"])
def test_files_hold_the_simulated_series(tmp_path, scheme):
    run("simulate", "-o", tmp_path, "--seed", 4, "--scheme", scheme, "--fault", "corrupt", *SMALL)
    made, truth = simulate(4, scheme=scheme, fault="corrupt", shape=(80, 72), spacing_mm=2)
    (series,) = t1.read(tmp_path / "series")
    assert series.scheme == scheme
    np.testing.assert_array_equal(series.frames, made.frames.round())
    folder = tmp_path / "truth/simulated-4"
    field, _ = nifti.read(folder / "displacement.nii.gz")
    np.testing.assert_array_equal(field, truth.motion.displacement_mm)
    assert json.loads((folder / "truth.json").read_text())["fault_frame"] == truth.fault_frame


def test_simulate_keeps_earlier_output(tmp_path):
    run("simulate", "-o", tmp_path, *SMALL)
    assert "--overwrite" in run("simulate", "-o", tmp_path, *SMALL, status=1)
    run("simulate", "-o", tmp_path, "--random", "--native", "--overwrite")
    assert "ecv must be" in run("simulate", "-o", tmp_path, "--ecv", 26, status=2)


def test_methods_are_compared_against_the_truth(study, tmp_path):
    words = ["evaluate", study / "none", study / "ours", "--truth", study / "sim"]
    assert "Wilcoxon" in run(*words, "-o", tmp_path / "table.csv")
    rows = rows_of(tmp_path / "table.csv")
    assert [row["method"] for row in rows] == ["none"] * 3 + ["ours"] * 3
    assert all((float(row["residual_mm"]) < 1) == (row["method"] == "ours") for row in rows)
    tests = {row["measure"]: row for row in rows_of(tmp_path / "table.wilcoxon.csv")}
    assert (tests["dice"]["pairs"], tests["dice"]["p"]) == ("3", "0.25")
    dice = np.array([float(row["dice"]) for row in rows]).reshape(2, 3)
    (summary,) = (
        row
        for row in rows_of(tmp_path / "table.summary.csv")
        if (row["method"], row["measure"]) == ("ours", "dice")
    )
    for row, values in ((summary, dice[1]), (tests["dice"], dice[1] - dice[0])):
        wanted = stats.ttest_1samp(values, 0).confidence_interval()
        assert [float(row["ci_low"]), float(row["ci_high"])] == pytest.approx(wanted, abs=1e-3)
    assert "--overwrite" in run(*words[:2], *words[3:], "-o", tmp_path / "table.csv", status=1)


def test_placeholders_and_either_direction_give_the_same_figures(study, tmp_path):
    own = "{folder}/../truth/{stem}"
    run("evaluate", study / "ours", "--truth", study / "sim", "-o", tmp_path / "a.csv")
    files = ["--mask", f"{own}/frame_labels.nii.gz", "--landmarks", f"{own}/landmarks.csv"]
    files += ["--motion", f"{own}/displacement.nii.gz"]
    run("evaluate", study / "ours", *files, "-o", tmp_path / "b.csv")
    for a, b in zip(rows_of(tmp_path / "a.csv"), rows_of(tmp_path / "b.csv"), strict=True):
        assert float(a.pop("residual_mm")) == pytest.approx(float(b.pop("residual_mm")), abs=0.02)
        assert a == b


def test_one_file_is_not_taken_for_several_series(study, first):
    mask = first[1] / "labels.nii.gz"
    assert "needs {name}" in run("evaluate", study / "ours", "--mask", mask, status=1)
    assert "t1_sd_ms" in run("evaluate", first[0], "--mask", mask)


def test_a_series_without_truth_fails_alone(study, tmp_path):
    shutil.copytree(study / "sim", tmp_path / "sim", ignore=shutil.ignore_patterns("*-1"))
    words = ["evaluate", study / "ours", "--truth", tmp_path / "sim", "-o", tmp_path / "a.csv"]
    assert "no truth for simulated-1" in run(*words, status=1)
    assert len(rows_of(tmp_path / "a.csv")) == 2


def test_landmarks_as_a_spreadsheet_saves_them(first, tmp_path):
    clean = first[1] / "landmarks.csv"
    text = clean.read_text().replace(",", ";").replace(".", ",").replace("rv_", "RV ").title()
    (tmp_path / "points.csv").write_text(f"My points\n\n{text}\n;;;;\n")
    outputs = [
        run("evaluate", first[0], "--landmarks", f) for f in (clean, tmp_path / "points.csv")
    ]
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("a,8,1,1", "frames run from 0 to 7"),
        ("a,0,100,1", "outside the 80 x 72"),
        ("a,0,1,1\na,0,2,2", "two places"),
        ("a,0,1,1", "fewer than two frames"),
        (",0,1,1", "name the landmark"),
    ],
)
def test_bad_landmarks_are_refused(first, tmp_path, lines, cause):
    (tmp_path / "points.csv").write_text(f"landmark,frame,i,j\n{lines}\n")
    assert cause in run("evaluate", first[0], "--landmarks", tmp_path / "points.csv", status=1)


def test_wrong_inputs_are_refused(first, tmp_path):
    assert "holds no result" in run("evaluate", tmp_path, status=1)
    assert "grid" in run("evaluate", first[0], "--motion", first[1] / "t1.nii.gz", status=1)
