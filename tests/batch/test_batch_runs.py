"""Finding, resuming, and the faults that can be shown in one process."""

import errno
import os
import shutil
import struct
import tracemalloc

import numpy as np
import pytest
from cohorts import contents, numbers, run_here, table, whole_results, write_series, write_tree
from hypothesis import given
from hypothesis import strategies as st
from scanner_files import IR, dicom_series, save, save_image, signal

import t1reg_classic as t1
from t1reg_classic import io, pipeline
from t1reg_classic.batch import correcting
from t1reg_classic.failures import without_paths
from t1reg_classic.fitting import FitOptions


@pytest.fixture
def tree(tmp_path):
    write_tree(tmp_path / "in", 3)
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def forbid(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *_, **__: 1 / 0)


def test_finds_what_register_finds_and_gives_its_numbers(tree, out, tmp_path):
    for patient in "12":  # one description, and two studies in one folder
        save(tree / "flat", dicom_series(StudyInstanceUID=f"2.25.9{patient}"))
    for n, time in enumerate(IR):  # one series over five folders
        frame = np.abs(signal(IR))[..., [n]]
        tags = {"SeriesDescription": "T1 map", "ScanningSequence": ["SE", "IR"]}
        save(tree / "ir" / str(n), dicom_series(frame, [time], 20 + n, **tags))
    save_image(tree / "masks" / "heart.nii.gz", np.ones((20, 14, 3), np.uint8))
    cohort = run_here(tree, out)
    assert (cohort.made, cohort.failed, cohort.skipped) == (6, 0, 1)
    for found in io.scan(tree).found:
        t1.process(found, tmp_path / "one by one")
    assert contents(out, "*/*.nii.gz") == contents(tmp_path / "one by one", "*/*.nii.gz")


def test_a_bad_series_fails_alone_and_no_path_leaks(tree, out, caplog):
    cut, _, _ = sorted(tree.glob("*/frames.nii.gz"))
    cut.write_bytes(cut.read_bytes()[:2000])
    (tree / "Quill.dcm").write_text("not DICOM")
    cohort = run_here(tree, out)
    assert (cohort.made, cohort.failed) == (2, 2)
    rows = table(out / "summary.csv")
    assert all("<file>: damaged" in row["reason"] for row in rows if row["status"] == "failed")
    assert {row["result"] for row in table(out / "sources.csv")} == {r["result"] for r in rows}
    assert str(cut) in caplog.text
    assert [f.name for f in contents(out) if b"Quill" in (out / f).read_bytes()] == ["sources.csv"]
    write_series(cut.parent)
    assert run_here(tree, out).made == 1


@given(st.text("ab ;,.'()" + ":" * (os.name == "posix"), min_size=1, max_size=12), st.booleans())
def test_reasons_lose_any_path(tmp_path_factory, name, exists):
    folder = tmp_path_factory.mktemp("paths")
    file = folder / f"Q{name}Q" / f"Q{name}Q.nii"
    if exists:
        file.parent.mkdir()
        file.touch()
    assert without_paths(f"{file}: it is cut", folder / "out") == "<file>: it is cut"


def test_resuming_reads_no_source_and_does_only_what_is_missing(tree, out, monkeypatch):
    run_here(tree, out)
    first = numbers(out)
    with monkeypatch.context() as patch:
        forbid(patch, io.Found, "load")
        (out / "sources.csv").unlink()
        assert run_here(tree, out, overwrite=True).reused == 3
        assert len(table(out / "sources.csv")) == 3
        forbid(patch, correcting, "search")
        assert run_here(tree, out).reused == 3
    shutil.rmtree(whole_results(out)[1])
    assert (run_here(tree, out).made, numbers(out)) == (1, first)
    (out / "cohort.sqlite").unlink()
    assert (run_here(tree, out, overwrite=True).reused, numbers(out)) == (3, first)


def test_changed_inputs_and_settings_are_noticed(tree, out):
    run_here(tree, out)
    first = contents(out, "*/*")
    touched, edited, _ = sorted(tree.glob("*/frames.json"))
    touched.touch()
    before = edited.stat()
    edited.write_text(edited.read_text().replace("3.71", "3.91"))
    if os.name == "posix":  # whose status time shows even this
        os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    cohort = run_here(tree, out)
    assert (cohort.reused, cohort.failed, contents(out, "*/*")) == (2, 1, first)
    assert "--overwrite" in (out / "summary.csv").read_text()
    assert run_here(tree, out, overwrite=True).made == 1
    other = t1.Options(fit=FitOptions(efficiency_factor=1.035))
    assert run_here(tree, out, other).failed == 3
    rows = table(out / "summary.csv")
    assert all(row["status"] == "done" and "--efficiency-factor" in row["refusal"] for row in rows)
    assert run_here(tree, out, other, overwrite=True).made == 3


def test_a_full_disk_stops_the_run_and_leaves_whole_results(tree, out, tmp_path, monkeypatch):
    def find_hearts(*arguments, find=pipeline.making.find_hearts, **choices):
        if whole_results(out):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return find(*arguments, **choices)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(pipeline.making, "find_hearts", find_hearts)
        run_here(tree, out)
    assert len(whole_results(out)) == 1
    assert run_here(tree, out).made == 2
    run_here(tree, tmp_path / "clean")
    assert numbers(out) == numbers(tmp_path / "clean")


def test_sources_stay_as_they_are_and_out_is_not_read_back(tree):
    before = contents(tree)
    for part in (tree, next(tree.iterdir())):
        with pytest.raises(t1.InputError, match="part of the input"):
            run_here(tree, part, overwrite=True)
    assert [run_here(tree, tree / "out").reused for _ in range(2)] == [0, 3]
    assert len(table(tree / "out" / "summary.csv")) == 3
    shutil.rmtree(tree / "out")
    assert contents(tree) == before


def test_a_table_of_the_user_is_not_replaced(tree, out):
    out.mkdir()
    (out / "segments.csv").write_text(f"path\n{tree}\n")
    with pytest.raises(t1.InputError, match="overwrite=True"):
        run_here(tree, out)
    with pytest.raises(t1.InputError, match="replace the input"):
        run_here(out / "segments.csv", out, overwrite=True)


def test_an_absurd_size_is_refused_before_memory_is_taken(tmp_path, out):
    values = np.abs(signal()).astype(np.float32)
    huge = save_image(tmp_path / "in" / "huge.nii", values, InversionTime=[0.1] * 8)
    with huge.open("r+b") as file:
        file.seek(42)
        file.write(struct.pack("<3h", 30_000, 30_000, 9))
    tracemalloc.start()
    cohort = run_here(huge.parent, out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cohort.failed == 1 and peak < 50e6
    assert "past the limits" in table(out / "summary.csv")[0]["reason"]


def test_an_input_with_no_series_is_refused(tmp_path, out):
    (tmp_path / "in").mkdir()
    with pytest.raises(t1.InputError, match="no T1 series"):
        run_here(tmp_path / "in", out)
