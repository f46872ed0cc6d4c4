import gzip
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import t1reg_classic as t1
from t1reg_classic import io
from t1reg_classic.cli import main
from t1reg_classic.io.formats import nifti
from t1reg_classic.io.formats.tables import read_table
from t1reg_classic.registration import METHODS, Method
from t1reg_classic.simulate import simulate

SMALL = {"shape": (72, 60), "spacing_mm": 2.4}


def t1moco(call, status=0):
    run = CliRunner().invoke(main, shlex.split(call), catch_exceptions=False)
    assert run.exit_code == status, run.output
    return run


@pytest.fixture(scope="module")
def simulation():
    return simulate(5, **SMALL)


@pytest.fixture(autouse=True)
def workplace(simulation, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("Doe_Jane").mkdir()
    io.write_series(simulation.series, "Doe_Jane/Doe_Jane.nii.gz")


def test_commands_in_a_row_do_not_collide_and_a_rerun_is_reused():
    folders = [Path(t1moco(f"{name} Doe_Jane").stdout.strip()) for name in ("register", "fit")]
    assert [folder.parent.as_posix() for folder in folders] == [
        "t1moco-results/momind-opt",
        "t1moco-results/fit",
    ]
    assert not t1.open_result(folders[1]).motion.displacement_mm.any()
    assert "Reused" in t1moco("register Doe_Jane").stderr
    assert "--overwrite" in t1moco("register Doe_Jane --reference 2", 1).stderr
    t1moco("register Doe_Jane --reference 2 --overwrite")
    assert not t1.open_result(folders[0]).motion.displacement_mm[:, :, :, 2].any()


@pytest.mark.parametrize("preset", ["mi", "pca"])
def test_the_baseline_runs_its_preset_through_the_same_pipeline(preset, monkeypatch):
    def shift(problem):
        return np.ones((2, 8, 60, 72), np.float32)

    name = f"elastix-{preset}"
    monkeypatch.setitem(METHODS, name, replace(METHODS[name], function=shift))
    t1moco(f"baseline elastix Doe_Jane --preset {preset}")
    result = t1.open_result(f"t1moco-results/elastix-{preset}")
    assert np.allclose(result.motion.displacement_mm, 1, atol=0.03) and result.has_maps


def test_a_method_is_one_entry(monkeypatch):
    def shift(problem):
        step_mm = {"sparse": 1, "dense": 2}[problem.settings.region]
        return np.full((2, *problem.frames.shape), step_mm, np.float32)

    monkeypatch.setitem(METHODS, "toy", Method(shift, "Toy et al. 1999.", ("region",)))
    t1moco("register Doe_Jane --method toy --region dense")
    result = t1.open_result("t1moco-results/toy")
    assert np.allclose(result.motion.displacement_mm, 2, atol=0.03)
    assert "Toy et al. 1999." in (result.folder / "report.html").read_text("utf-8")
    assert "--region dense, not sparse" in t1moco("register Doe_Jane --method toy", 1).stderr
    assert "only for" in t1moco("register Doe_Jane --method toy --template pca", 2).stderr


def test_only_the_key_holds_the_inputs_path(simulation):
    nifti.write(Path("Doe_mask.nii.gz"), simulation.truth.labels, simulation.series.geometry)
    t1moco("register Doe_Jane --mask Doe_mask.nii.gz -o Doe_out")
    folder = t1.open_result("Doe_out").folder
    assert "Doe_" not in folder.name
    for file in folder.iterdir():
        content = file.read_bytes()
        assert b"Doe_" not in (gzip.decompress(content) if file.suffix == ".gz" else content)
    key = Path("Doe_out/sources.csv").read_text()
    assert f"{folder.name},{Path('Doe_Jane/Doe_Jane.nii.gz').absolute()}" in key


def test_options_reach_the_result(simulation):
    times = ",".join(str(time + 7) for time in simulation.series.times_ms[0])
    t1moco(
        f"register Doe_Jane -o out --times {times} --scheme IR --exclude 1,4 --no-report "
        "--template pca --descriptor mind"
    )
    result = t1.open_result("out")
    np.testing.assert_allclose(result.corrected.times_ms, simulation.series.times_ms + 7)
    assert result.record["series"]["scheme"] == "ir"
    assert result.record["settings"]["fit"]["exclude"] == [1, 4]
    assert result.record["settings"]["registration"]["template"] == "pca"
    assert not (result.folder / "report.html").exists()


def test_one_bad_series_does_not_stop_the_others(simulation):
    io.write_series(simulation.series, "Doe_Jane/Broken.nii.gz")
    broken = Path("Doe_Jane/Broken.nii.gz")
    broken.write_bytes(broken.read_bytes()[:20_000])
    run = t1moco("fit Doe_Jane -o out", 1)
    assert "Broken.nii.gz" in run.stderr and "1 of 2 series failed" in run.stderr
    assert t1.open_result("out").is_whole()


def test_a_series_without_times_is_registered_but_not_fitted(simulation):
    io.write_series(replace(simulation.series, times_ms=None, scheme="none"), "untimed.nii.gz")
    assert "without a fit" in t1moco("register untimed.nii.gz").stderr
    assert "--times" in t1moco("fit untimed.nii.gz", 1).stderr


def test_a_refit_changes_only_what_is_asked():
    t1moco("register Doe_Jane -o first --efficiency-factor 1.035 --exclude 3")
    t1moco("fit first -o same")
    t1moco("fit first -o all --exclude none")
    first, same, every = map(t1.open_result, ("first", "same", "all"))
    assert np.nanpercentile(np.abs(same.maps.t1_ms - first.maps.t1_ms), 95) < 0.1
    expected = t1.fit(first.corrected, efficiency_factor=1.035)
    np.testing.assert_allclose(every.maps.t1_ms, expected.t1_ms, atol=0.04)
    assert first.name in Path("all/sources.csv").read_text()


def test_output_inside_the_input_is_not_read_back():
    t1moco("fit Doe_Jane -o Doe_Jane/out")
    assert len(t1moco("fit Doe_Jane -o Doe_Jane/out").stdout.splitlines()) == 1


def test_overwrite_spares_a_folder_of_the_input():
    name = io.scan("Doe_Jane").found[0].name
    Path("Doe_Jane", name).mkdir()
    Path("Doe_Jane", name, "notes.txt").write_text("mine")
    assert "never replaced" in t1moco("fit Doe_Jane -o Doe_Jane --overwrite", 1).stderr
    assert Path("Doe_Jane", name, "notes.txt").read_text() == "mine"


def test_the_demo_ends_in_the_patients_table():
    run = t1moco("demo --threads 1")
    report = Path(run.stdout.strip()) / "report.html"
    assert report.is_file() and str(report) in run.stderr
    (row,) = read_table("t1moco-results/demo/patients.csv", ["study"])
    assert 20 < row.number("ecv_global_pct") < 32
    last = run.stderr.splitlines()[-1].split()
    assert last[:3] == ["segment", "16", f"{row.number('native_t1_16_ms'):.0f}"]
