import json
import os

import numpy as np
import pytest
from click.testing import CliRunner
from scanner_files import MOLLI, PATIENT, dicom_series, save, signal

from t1reg_classic.cli import main


def run(*arguments, status=0):
    outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome


def test_inspect(tmp_path):
    files = dicom_series() + dicom_series(times=[300] * 8, number=9)
    save(
        tmp_path,
        files + dicom_series(times=[0], number=10, ImageType=["DERIVED", "PRIMARY", "T1_MAP"]),
    )
    text = run("inspect", tmp_path, status=1).output
    for words in ("names MOLLI", "from InversionTime", "110 1010", "REFUSED", "series 10: a map"):
        assert words in text
    listing = run("inspect", tmp_path, "--json", "--series", 8).stdout
    (series,) = json.loads(listing)["series"]
    assert (series["shape"], series["times_ms"]) == ([20, 14, 1, 8], [list(MOLLI)])
    assert not any(secret in text + listing for secret in ("Quill", *PATIENT.values()))


@pytest.mark.skipif(os.name != "posix", reason="Windows allows no such name")
def test_inspect_with_nothing_to_find(tmp_path):
    (tmp_path / "a\x1b[2Jb").write_text("x")
    outcome = run("inspect", tmp_path, status=1)
    assert "a?[2Jb" in outcome.stdout
    assert "no T1 series" in outcome.stderr


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (lambda: dicom_series(np.abs(signal()) * (np.arange(8) != 3)), "blank"),
        (lambda: dicom_series(times=[100, 900, 900, 2000], SeriesDescription="IR"), "4 different"),
    ],
)
def test_inspect_refuses_what_a_fit_would(tmp_path, files, cause):
    save(tmp_path / "in", files())
    assert cause in run("inspect", tmp_path / "in", status=1).stdout
    assert cause in run("fit", tmp_path / "in", "-o", tmp_path / "out", status=1).stderr
