"""`t1moco train`, the networks in `t1moco register`, and what each may import."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from click.testing import CliRunner

from t1reg_classic import io
from t1reg_classic.cli import main
from t1reg_classic.registration.networks import weights_file
from t1reg_classic.series import Source
from t1reg_classic.simulate import simulate

needs_extra = pytest.mark.skipif(not find_spec("torch"), reason="the networks need the learn extra")
QUICK = ("--steps", 2, "--batch-frames", 4, "--crop", 32)


def t1moco(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    root = tmp_path_factory.mktemp("cohort")
    for seed, name in enumerate(["Jane_Doe/native", "Jane_Doe/post", "John_Roe/native"]):
        (root / name).mkdir(parents=True)
        series = simulate(seed, shape=(60, 50), spacing_mm=3).series
        io.write_series(series, root / name / "frames.nii.gz")
    return root


@needs_extra
@pytest.mark.parametrize("network", ["unet", "moconet"])
def test_fine_tuned_weights_register_and_name_nobody(network, cohort, tmp_path):
    run, hearts = tmp_path / "Jane_Doe-run", tmp_path / "hearts.csv"
    hearts.write_text(f"series,i,j\n{io.scan(cohort).found[0].name},30,25\n")
    train = ("train", cohort, "--method", network, "--fine-tune", "--hearts", hearts, "-o", run)
    assert t1moco(*train, *QUICK).stdout == f"{run / 'weights.safetensors'}\n"
    assert b'\\"slices\\": 3, \\"subjects\\": 2' in (run / "weights.safetensors").read_bytes()
    assert (run / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert "--resume" in t1moco(*train, *QUICK).stderr

    out = tmp_path / "out"
    register = ("register", cohort / "John_Roe", "--method", network, "-o", out, "--weights")
    assert t1moco(*register, run, "--device", "cpu").exit_code == 0
    (record,) = out.glob("*/result.json")
    assert json.loads(record.read_text())["motion"]["method"] == network
    for file in [*run.iterdir(), record, record.with_name("report.html")]:
        assert b"Jane_Doe" not in file.read_bytes()
    # Weights count by their content, wherever they lie.
    copy = shutil.copy(run / "weights.safetensors", tmp_path / "copy")
    assert "Reused" in t1moco(*register, copy).stderr
    shutil.copy(weights_file(network), copy)
    assert "other settings" in t1moco(*register, copy).stderr


@needs_extra
@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("nobody,1,1", "no series 'nobody'"),
        ("{0},60,1", "outside the image"),
        ("{0},1,1\n{0},2,2", "two different places"),
    ],
)
def test_a_wrong_table_of_hearts_is_refused(table, words, cohort, tmp_path):
    hearts = tmp_path / "hearts.csv"
    hearts.write_text("series,i,j\n" + table.format(io.scan(cohort).found[0].name))
    result = t1moco("train", cohort, "--hearts", hearts, "-o", tmp_path / "run", *QUICK)
    assert result.exit_code == 1
    assert words in result.stderr


@needs_extra
def test_a_shared_folder_or_study_makes_one_subject():
    from t1reg_classic.training.motion.cohort import subjects_of

    studies = {"a/1": "x", "a/2": "y", "b/1": "y", "c/1": "z", "loose": "w", "other": "w"}
    series = [io.Found(n, Source((Path("in", n),)), study=study) for n, study in studies.items()]
    subjects = subjects_of(series, Path("in"))
    assert [subjects.index(subject) for subject in subjects] == [0, 0, 0, 3, 4, 4]


@needs_extra
@pytest.mark.parametrize(
    "options", ["--method unet --plain", "--method moconet --plain --fine-tune", "--weights paper"]
)
def test_plain_trains_the_published_network(options, tmp_path):
    from t1reg_classic.registration.networks import weights

    assert t1moco("train", "--simulate", 2, *options.split(), *QUICK, "-o", tmp_path).exit_code == 0
    _, header = weights.read(tmp_path / "weights.safetensors")
    assert header["design"]["kind"] == "paper"
    unet = header["design"]["network"] == "unet"
    assert header["recipe"]["learning_rate"] == (8e-4 if unet else 1e-3)


@needs_extra
def test_training_ends_on_its_own_last_word(tmp_path):
    words = ["train", "--simulate", 2, *QUICK, "-o", tmp_path]
    program = [sys.executable, "-c", "from t1reg_classic.cli import main; main()"]
    done = subprocess.run([*program, *map(str, words)], capture_output=True, text=True, check=True)
    assert done.stderr.splitlines()[-1].startswith("Step 2:")


@needs_extra
def test_one_subject_is_too_few(cohort, tmp_path):
    result = t1moco("train", cohort / "John_Roe", "-o", tmp_path, *QUICK)
    assert "2 subjects or more" in result.stderr


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("train", "either series to read or --simulate"),
        ("train --simulate 2 --scheme ir", "--scheme needs series"),
        ("train --simulate 2 --method moconet --loss nmi", "only for --method unet"),
        ("train --simulate 2 --weights w --plain", "starting weights fix --plain"),
        ("train --simulate 2 --plain --passes 0", "passes must be"),
        ("train --simulate 2 --learning-rate nan", "learning rate must be"),
        ("train x --labels y", "only for --method contours"),
        ("train x --method contours --crop 32", "--crop is only for"),
        ("train --method contours", "give INPUT"),
        ("train --simulate 2 --crop 40", "multiple of 16"),
        ("train --simulate 2 --encoder 8,8", "4 widths"),
        ("register x --weights w", "only for --method unet or moconet"),
        ("register x --method unet --template pca", "only for --method momind-opt"),
    ],
)
def test_wrong_calls_are_refused(call, words):
    result = t1moco(*call.split())
    assert result.exit_code == 2
    assert words in result.stderr


@pytest.mark.parametrize("call", ["train --simulate 2", "register x --method moconet"])
def test_without_the_extra_the_error_gives_the_command(call, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    result = t1moco(*call.split())
    assert result.exit_code == 1
    assert "pip install 't1reg-classic[learn]'" in result.stderr


def test_nothing_else_imports_pytorch():
    python("""
import importlib, pathlib, sys, t1reg_classic
root = pathlib.Path(t1reg_classic.__file__).parent
for path in root.rglob("[a-z]*.py"):
    parts = path.relative_to(root).with_suffix("").parts
    if not {"networks", "training", "decoder"} & set(parts):  # the last is a program
        importlib.import_module(".".join([root.name, *parts]))
assert "torch" not in sys.modules
""")


@needs_extra
def test_pytorch_numba_and_the_kernels_share_a_process_without_itk_or_pydicom():
    python("""
import sys
sys.modules.update(itk=None, SimpleITK=None, pydicom=None)
import numpy as np, t1reg_classic as t1
from t1reg_classic.simulate import simulate
from t1reg_classic.threads import set_threads, thread_count
set_threads(2)
series = simulate(0, shape=(60, 50), spacing_mm=3).series
before = t1.register(series).displacement_mm
from t1reg_classic.training.motion import cohort, loop
assert np.isfinite(t1.fit(t1.register(series, "unet").apply(series)).t1_ms).any()
assert np.array_equal(t1.register(series).displacement_mm, before)
assert thread_count() == sys.modules["torch"].get_num_threads() == 2
""")
