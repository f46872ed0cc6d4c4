import csv
import json
import shlex
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK
from click.testing import CliRunner
from pairs import storage, stored
from PIL import Image

import t1reg_classic as t1
from t1reg_classic.cli import main
from t1reg_classic.export.style import Style
from t1reg_classic.io.formats import nifti
from t1reg_classic.report.bullseye import limits_around
from t1reg_classic.simulate import Case, Lesion, simulate

LEVELS = ("basal", "mid", "apical")
CASE = Case(shape=(96, 88), spacing_mm=1.8, breathing_mm=0, contraction=0, lesion=Lesion(24, 210))
HEADER = "result,mask,level,rv_anterior_i,rv_anterior_j,rv_inferior_i,rv_inferior_j"


def t1moco(call, status=0):
    run = CliRunner().invoke(main, shlex.split(call), catch_exceptions=False)
    assert run.exit_code == status, run.output
    return run


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder with a result and a mask for each level, and each level's insertion points."""
    folder, points, fit = tmp_path_factory.mktemp("study"), {}, t1.Options(None, report=False)
    for level in LEVELS:
        series, truth = simulate(4, CASE, level=level)
        t1.process(series, folder / level, fit)
        nifti.write(folder / f"{level}.nii.gz", truth.labels, series.geometry)
        points[level] = [f"{i},{j}" for i, j in truth.insertions.round().astype(int)]
    t1.process(simulate(4, CASE, post_contrast=True).series, folder / "post", fit)
    return folder, points


@pytest.fixture
def mid(study, tmp_path, monkeypatch):
    """The options for the mid slice, in a working folder that holds the study."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(study[0], tmp_path, dirs_exist_ok=True)
    anterior, inferior = study[1]["mid"]
    return f"--mask mid.nii.gz --rv-anterior {anterior} --rv-inferior {inferior} --level mid"


def test_one_slice_gives_a_table_and_a_bullseye_with_the_lesion_in_its_place(mid):
    assert "mid inferolateral" in t1moco(f"segments mid {mid} -o out/t.csv").stdout
    medians = {row["segment"]: float(row["t1_median_ms"]) for row in rows_of("out/t.csv")[:6]}
    assert list(medians) == ["7", "8", "9", "10", "11", "12"]
    assert max(medians, key=medians.get) == "11"
    assert Path("out/t_overlay.png").is_file()
    with Image.open("out/t_bullseye.png") as image:
        scale = Style().scale(limits_around(list(medians.values()), 0.1))
        colour = scale.to_rgba(medians["11"], bytes=True)[:3]
        alike = (np.abs(np.array(image, int) - colour) <= 1).all(axis=2)
        down, right = np.median(np.argwhere(alike), axis=0) / image.width
    assert right > 0.6 and down > 0.55  # lateral and inferior


def test_a_table_gives_all_sixteen_segments_also_as_a_spreadsheet_saves_it(mid, study):
    lines = [HEADER, *(",".join([x, f"{x}.nii.gz", x, *study[1][x]]) for x in LEVELS)]
    Path("plain.csv").write_text("\n".join(lines))
    saved = ["My slices", HEADER.upper().replace("_", " "), "", *lines[1:], ",,,"]
    Path("saved.csv").write_text("\r\n".join(saved).replace(",", ";"), encoding="utf-8-sig")
    t1moco("segments --table plain.csv -o a.csv")
    t1moco("segments basal mid apical --table saved.csv -o b.csv")
    assert [row["segment"] for row in rows_of("a.csv") if row["segment"]] == [
        str(number) for number in range(1, 17)
    ]
    assert rows_of("a.csv") == rows_of("b.csv")


def test_a_bad_row_is_refused_by_its_line(mid):
    Path("bad.csv").write_text(f"{HEADER}\nmid,mid.nii.gz,middle,1,2,3,4\n")
    assert "bad.csv, line 2" in t1moco("segments --table bad.csv", 1).stderr


def test_a_mask_is_matched_by_geometry_and_refused_if_it_lies_elsewhere(mid):
    labels, geometry = nifti.read(Path("mid.nii.gz"))
    turned = stored(labels, 5)
    affine = geometry.affine @ storage(5, labels.shape)
    nifti.write(Path("turned.nii"), turned, t1.Geometry(turned.shape, affine))
    SimpleITK.WriteImage(SimpleITK.ReadImage("turned.nii"), "turned.nrrd")
    t1moco(f"segments mid {mid} -o a.csv")
    t1moco(f"segments mid {mid} --mask turned.nrrd -o b.csv")
    assert rows_of("a.csv") == rows_of("b.csv")
    affine[2, 3] += 16
    nifti.write(Path("far.nii"), turned, t1.Geometry(turned.shape, affine))
    assert "far.nii" in t1moco(f"segments mid {mid} --mask far.nii -o c.csv", 1).stderr
    assert not Path("c.csv").exists()


def test_another_table_is_not_replaced_unasked(mid):
    t1moco(f"segments mid {mid}")
    t1moco(f"segments mid {mid}")
    assert "--overwrite" in t1moco(f"segments mid {mid} --endo-margin 0", 1).stderr
    t1moco("segments mid --mask mid.nii.gz --overwrite")
    assert [row["region"] for row in rows_of("segments.csv")] == ["label 1", "label 2"]
    assert not Path("segments_bullseye.png").exists()


def test_ecv_writes_a_map_in_percent_on_the_native_grid(mid):
    assert "measured haematocrit 0.420" in t1moco(f"ecv mid post {mid} --hct 42% -o out").stderr
    image, mask = nibabel.load("out/ecv.nii.gz"), nibabel.load("mid.nii.gz")
    np.testing.assert_allclose(image.affine, mask.affine)
    assert np.nanmedian(image.get_fdata()[mask.get_fdata() == 1]) == pytest.approx(58, abs=2)
    assert nibabel.load("out/ecv_sd.nii.gz").shape == mask.shape
    assert (
        max(rows_of("out/ecv.csv")[:6], key=lambda r: float(r["ecv_median_pct"]))["segment"] == "11"
    )


def test_a_synthetic_haematocrit_is_recorded_as_such(mid):
    t1moco("ecv mid post --mask mid.nii.gz --synthetic-hct 860 -0.12 -o out")
    record = json.loads(Path("out/ecv.json").read_text())
    assert record["synthetic_haematocrit"] == {"a_ms": 860, "b": -0.12}
    assert {row["haematocrit_from"] for row in rows_of("out/ecv.csv")} == {"synthetic"}


def test_swapped_results_leave_no_map(mid):
    assert "swapped" in t1moco(f"ecv post mid {mid} --hct 0.42 -o out", 1).stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "call",
    [
        "segments mid basal --mask mid.nii.gz",
        "segments mid --mask mid.nii.gz --rv-anterior 3,4",
        "segments mid --mask mid.nii.gz --rv-anterior 3",
        "segments --table t.csv --mask mid.nii.gz",
        "ecv mid post --mask mid.nii.gz",
        "ecv mid post --mask mid.nii.gz --hct 4.2",
        "ecv mid post --mask mid.nii.gz --hct 0.4 --synthetic-hct 800 0",
    ],
)
def test_wrong_calls(mid, call):
    assert "Usage" in t1moco(call, 2).stderr
