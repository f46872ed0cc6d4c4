import errno
import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK

import t1reg_classic as t1
from t1reg_classic import io, pipeline
from t1reg_classic.fitting import FitOptions
from t1reg_classic.registration import Settings
from t1reg_classic.simulate import simulate

FIT = t1.Options(method=None, report=False)


@pytest.fixture(scope="module")
def series():
    return simulate(3, shape=(72, 60), spacing_mm=(2.2, 2.6), breathing_mm=8).series


@pytest.fixture(scope="module")
def result(series, tmp_path_factory):
    return t1.process(series, tmp_path_factory.mktemp("out")).result


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_result_opens_as_what_the_library_computes(series, result):
    opened, motion = t1.open_result(result.folder), t1.register(series)
    field_mm = opened.motion.displacement_mm
    np.testing.assert_allclose(field_mm, motion.displacement_mm, rtol=0, atol=2.2 / 99)
    np.testing.assert_allclose(opened.corrected.frames, motion.apply(series).frames, rtol=2e-5)
    np.testing.assert_allclose(opened.corrected.times_ms, series.times_ms)
    maps = t1.fit(motion.apply(series))
    np.testing.assert_allclose(opened.maps.t1_ms, maps.t1_ms, rtol=0, atol=0.04)
    np.testing.assert_allclose(opened.maps.t1_sd_ms, maps.t1_sd_ms, rtol=5e-4)
    for name in ("t1_star_ms", "a", "b", "r_squared", "status"):
        np.testing.assert_allclose(getattr(opened.maps, name), getattr(maps, name), rtol=2e-5)
    assert (opened.corrected.scheme, opened.name) == (series.scheme, series.name)


def test_files_have_the_documented_shapes_and_the_sources_affine(series, result):
    shapes = {"t1": (), "t1_sd": (), "r_squared": (), "corrected": (8,), "displacement": (8, 2)}
    for name, tail in shapes.items():
        image = nibabel.load(result.folder / f"{name}.nii.gz")
        assert image.shape == (72, 60, 1, *tail)
        by_itk = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(image.get_filename())).T
        np.testing.assert_allclose(by_itk, np.nan_to_num(image.get_fdata()), rtol=1e-6)
        np.testing.assert_allclose(image.affine, series.geometry.affine, atol=1e-5)
    assert result.record["format_version"] == 2
    assert {"report.html", "before_after.png"} < set(result.record["files"])
    assert listing(result.folder) == sorted([*result.record["files"], "result.json"])


def test_a_real_result_is_small_and_keeps_its_t1(shared, tmp_path):
    (series,) = t1.read(shared / "yardstick/cases/stone/stone-s1-3/series")
    result = t1.process(series, tmp_path).result
    assert sum(file.stat().st_size for file in result.folder.iterdir()) < 5e6
    exact = t1.fit(t1.register(series).apply(series)).t1_ms
    np.testing.assert_allclose(result.maps.t1_ms, exact, rtol=0, atol=0.1)


def test_the_same_job_is_reused(series, result):
    written = (result.folder / "t1.nii.gz").stat().st_mtime_ns
    assert t1.process(series, result.folder.parent).reused
    assert (result.folder / "t1.nii.gz").stat().st_mtime_ns == written


@pytest.mark.parametrize(
    "options",
    [
        t1.Options(reference=1),
        t1.Options(settings=Settings(descriptor="mind")),
        t1.Options(fit=FitOptions(efficiency_factor=1.035)),
        t1.Options(method=None),
    ],
)
def test_other_settings_are_refused(series, result, options):
    with pytest.raises(t1.InputError, match="overwrite=True"):
        t1.process(series, result.folder.parent, options)


def test_other_input_is_refused(series, result):
    frames = series.frames.copy()
    frames[0, 0, 0, 0] += 1
    moved = t1.Geometry(series.geometry.shape, series.geometry.affine * [1, -1, 1, 1])
    changes = {"frames": frames, "times_ms": series.times_ms + 1, "geometry": moved}
    for name, value in changes.items():
        with pytest.raises(t1.InputError, match="another input"):
            t1.process(replace(series, **{name: value}), result.folder.parent)


def test_a_damaged_result_is_not_reused(series, tmp_path):
    folder = t1.process(series, tmp_path, FIT).result.folder
    (folder / "t1.nii.gz").write_bytes(b"")
    with pytest.raises(t1.InputError, match="missing or changed"):
        t1.process(series, tmp_path, FIT)
    assert t1.process(series, tmp_path, FIT, overwrite=True).result.is_whole()


def test_a_full_disk_leaves_the_old_result(series, tmp_path, monkeypatch):
    old = t1.process(series, tmp_path, FIT).result

    def fill(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(pipeline.making.files, "write_maps", fill)
    with pytest.raises(OSError, match="No space"):
        t1.process(series, tmp_path, overwrite=True)
    assert listing(tmp_path) == [series.name]
    assert t1.open_result(tmp_path).record == old.record
    assert old.is_whole()


def test_a_killed_run_leaves_no_result_and_the_next_cleans_up(series, tmp_path):
    io.write_series(series, tmp_path / "frames.nii.gz")
    script = (
        "import os, sys, t1reg_classic as t1; from t1reg_classic.io.results import folder\n"
        "folder.seal = lambda *_: os.kill(os.getpid(), 9)\n"
        "t1.process(t1.read(sys.argv[1])[0], sys.argv[2])"
    )
    out = tmp_path / "out"
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "frames.nii.gz", out])
    assert run.returncode != 0
    assert listing(out) and all(name.startswith(".") for name in listing(out))
    (found,) = io.scan(tmp_path / "frames.nii.gz").found
    assert not t1.process(found, out).reused
    assert listing(out) == [found.name]


def test_simultaneous_runs_do_the_work_once(series, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        outcomes = list(pool.map(lambda _: t1.process(series, tmp_path, FIT), range(3)))
    assert sorted(outcome.reused for outcome in outcomes) == [False, True, True]
    assert listing(tmp_path) == [series.name]


def test_a_job_and_its_outcome_cross_processes(series, tmp_path, capfd):
    io.write_series(series, tmp_path / "frames.nii.gz")
    job = (t1.process, io.scan(tmp_path).found[0], tmp_path / "out", FIT)
    function, *arguments = pickle.loads(pickle.dumps(job))
    outcome = pickle.dumps(function(*arguments))
    assert len(outcome) < 10_000
    assert pickle.loads(outcome).result.is_whole()
    assert capfd.readouterr() == ("", "")


def test_a_refit_keeps_the_name_and_the_motion(result, tmp_path):
    (found,) = io.scan(result.folder).found
    refit = t1.process(found, tmp_path, replace(FIT, fit=FitOptions(exclude=(4,)))).result
    assert (refit.name, refit.record["motion"]) == (result.name, result.record["motion"])
    assert refit.record["series"] == result.record["series"]
    np.testing.assert_array_equal(refit.motion.displacement_mm, result.motion.displacement_mm)
    expected = t1.fit(result.corrected, exclude=[4])
    np.testing.assert_allclose(refit.maps.t1_ms, expected.t1_ms, atol=0.04)


def test_a_refit_never_replaces_the_result_that_it_reads(result):
    with pytest.raises(t1.InputError, match="would replace the input"):
        t1.process(io.scan(result.folder).found[0], result.folder.parent, FIT, overwrite=True)


def test_a_series_without_times_gets_motion_but_no_map(series, tmp_path):
    untimed = replace(series, times_ms=None, scheme="none")
    result = t1.process(untimed, tmp_path).result
    assert result.motion.displacement_mm.any()
    assert "without a fit" in result.record["notes"][0]
    with pytest.raises(t1.InputError, match="no T1 map"):
        _ = result.maps
    with pytest.raises(t1.InputError, match=r"times_ms=|--times"):
        t1.process(untimed, tmp_path / "fit", FIT)


@pytest.mark.parametrize("name", ["../up", ".hidden", "", "a/b"])
def test_a_name_cannot_leave_the_output_folder(series, tmp_path, name):
    with pytest.raises(t1.InputError, match="plain folder name"):
        t1.process(replace(series, name=name), tmp_path / "out", FIT)
    assert listing(tmp_path) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "damaged"), ("[]", "damaged"), (json.dumps({"format_version": 99}), "upgrade")],
)
def test_a_record_that_cannot_be_understood_is_refused(tmp_path, text, cause):
    (tmp_path / "result.json").write_text(text)
    with pytest.raises(t1.InputError, match=cause):
        t1.open_result(tmp_path)


def test_without_its_library_the_baseline_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "itk", None)
    with pytest.raises(t1.InputError, match="needs itk-elastix"):
        t1.register(simulate(1, shape=(32, 32), spacing_mm=5).series, "elastix-mi")
