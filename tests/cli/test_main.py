import subprocess
import sys

import pytest
from click.testing import CliRunner

from t1reg_classic import __version__
from t1reg_classic.cli import _COMMANDS, main
from t1reg_classic.io import write_series
from t1reg_classic.simulate import simulate


def loaded_by(*arguments):
    script = (
        "import sys; from t1reg_classic.cli import main\n"
        "main(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return set(run.stdout.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    heavy = {"numba", "scipy", "nibabel", "onnxruntime", "itk", "SimpleITK", "torch"}
    assert not loaded_by("--help") & {"numpy", *heavy}
    # It lists the tables of methods and schemes, which need NumPy.
    assert not loaded_by("register", "--help") & heavy


def test_the_main_job_imports_only_what_it_needs(tmp_path):
    series = tmp_path / "frames.nii.gz"
    write_series(simulate(1, shape=(112, 96)).series, series)
    unwanted = {"itk", "SimpleITK", "torch", "matplotlib", "scipy.ndimage"}
    assert not loaded_by("register", series, "-o", tmp_path / "out") & unwanted


@pytest.mark.parametrize("name", _COMMANDS)
def test_every_command_has_help(name):
    run = CliRunner().invoke(main, [name, "--help"])
    assert (run.exit_code, run.output[:6]) == (0, "Usage:")


def test_version():
    assert __version__ in CliRunner().invoke(main, ["--version"]).output


@pytest.mark.parametrize(
    "call", ["nonsense", "register", "fit x --scheme y", "fit x --threads 0", "fit x --exclude a"]
)
def test_a_wrong_call_exits_with_2(call):
    assert CliRunner().invoke(main, call).exit_code == 2


def test_a_refusal_exits_with_1_and_names_the_file(tmp_path):
    run = CliRunner().invoke(main, ["fit", str(tmp_path / "absent")], catch_exceptions=False)
    assert (run.exit_code, run.stdout) == (1, "")
    assert str(tmp_path / "absent") in run.stderr
