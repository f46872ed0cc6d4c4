"""Runs what the manual shows, on a simulated examination in DICOM."""

import csv
import gzip
import re
import shlex
from pathlib import Path

import numpy as np
import pydicom
import pytest
from click.testing import CliRunner
from scanner_files import AFFINE, PATIENT, dicom_series, save

import t1reg_classic as t1
from t1reg_classic.cli import main
from t1reg_classic.io.formats import nifti
from t1reg_classic.review import Server
from t1reg_classic.simulate import simulate
from t1reg_classic.simulate.examination import simulate_examination

DOCS = Path(__file__).resolve().parents[2] / "docs"
SERIES = {13: "mid", 31: "mid"}


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def t1moco(words):
    expanded = [
        str(part) for word in words for part in (Path().glob(word) if "*" in word else [word])
    ]
    run = CliRunner().invoke(main, expanded, catch_exceptions=False)
    assert run.exit_code == 0, run.output
    return run


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scanner():
    Path("masks").mkdir()
    for number, level in SERIES.items():
        post = {"post_contrast": True, "hold_offset_mm": 6} if number == 31 else {}
        series, truth = simulate(6, shape=(128, 112), level=level, **post)
        affine = AFFINE * [1.5 / 1.25, 1.5 / 1.75, 1, 1]
        save("scanner", dicom_series(series.frames, series.times_ms, number, affine))
        if not post:
            geometry = t1.Geometry(truth.labels.shape, affine)
            nifti.write(Path(f"masks/{level}.nii.gz"), truth.labels, geometry)


def test_the_walkthrough_ends_in_the_patients_table(monkeypatch):
    examination = simulate_examination(
        3, shape=(128, 112), spacing_mm=1.8, haematocrit=0.42, ecv=0.26, lesion=None
    )
    examination.write("studies/001")
    Path("manifest.csv").write_text(*blocks("walkthrough.md", "csv"))
    monkeypatch.setattr(Server, "run", lambda self: None)
    monkeypatch.setattr("webbrowser.open", lambda address: None)
    for line in "".join(blocks("walkthrough.md", "sh")).splitlines():
        program, *words = shlex.split(line)
        assert program == "t1moco"
        t1moco(words)
    (row,) = rows_of("cohort/patients.csv")
    assert row["study"] == "P001"
    t1_ms = [float(row[f"native_t1_{number:02}_ms"]) for number in range(1, 17)]
    assert t1_ms == pytest.approx([float(row["native_t1_global_ms"])] * 16, rel=0.05)
    assert float(row["ecv_global_pct"]) == pytest.approx(26, abs=1.5)
    assert Path("bullseye.pdf").is_file() and Path("cohort/exclusions.csv").is_file()
    assert len(list(Path("for-pacs").glob("*/ecv/0001.dcm"))) == 3


def test_the_python_examples_run(scanner, monkeypatch):
    monkeypatch.setattr(t1, "set_threads", lambda count: None, raising=False)
    exec("\n".join(blocks("python.md", "python")), {})
    assert len(rows_of("from-python/sources.csv")) == 2
    assert float(rows_of("from-python/ecv/ecv.csv")[0]["ecv_median_pct"]) == pytest.approx(
        26, abs=2
    )


def test_only_the_dicom_output_holds_the_patients_details(scanner):
    run = t1moco(["register", "scanner", "--series", "13", "--dicom", "-o", "out"])
    result = t1.open_result("out")
    texts = [run.output.encode(), result.name.encode()]
    for file in filter(Path.is_file, result.folder.iterdir()):
        texts.append(
            gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        )
    for detail in ("Quill Ada", *PATIENT.values()):
        assert not any(detail.encode() in text for text in texts)
    written = pydicom.dcmread(next((result.folder / "dicom" / "t1").iterdir()))
    assert written.PatientID == PATIENT["PatientID"]
    np.testing.assert_allclose(
        written.pixel_array.T, np.nan_to_num(result.maps.t1_ms[..., 0]), atol=1
    )
